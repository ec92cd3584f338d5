local failure = require("agentrun.runtime.kit.failure")
local field = require("agentrun.runtime.kit.field")
local json = require("agentrun.core.json")
local toml = require("agentrun.base.text.toml")
local tool = require("agentrun.runtime.kit.tool")

describe("adapter.field", function()
  it("takes only whole, non-negative numbers as counts", function()
    assert.equal("integer", math.type(field.count(3.0)))
    assert.equal(0, field.count(0))
    for _, value in ipairs({ -1, 1.5, 1e300, "3", json.null, {} }) do
      assert.is_nil(field.count(value))
    end
  end)

  it("joins the text blocks of a message and passes over the rest", function()
    local content = {
      { type = "text", text = "one" },
      json.null,
      { type = "text", text = 2 },
      { type = "thinking", text = "hidden" },
      { type = "text", text = "two" },
    }
    assert.equal("one\ntwo", field.text(content))
    assert.equal("plain", field.text("plain"))
    assert.equal("", field.text(json.null))
  end)
end)

describe("adapter.failure", function()
  for _, case in ipairs({
    { '401: {"message":"no"}', "auth", false },
    { "unexpected status 403 Forbidden", "auth", false },
    { "Not logged in · Please run /login", "auth" },
    { "exceeded retry limit, last status: 429 Too Many Requests", "rate_limit", true },
    { "402 Payment Required", "credit", false },
    { "Quota exceeded. Check your plan.", "credit", false },
    { "API Error: 400 Your credit balance is too low", "credit", false },
    { '429 {"code":"insufficient_quota"}', "credit", false },
    { '{"code":429,"message":"Your prepayment credits are depleted."}', "credit", false },
    {
      "429 please check your plan and billing details. Quota exceeded for metric",
      "rate_limit",
      true,
    },
    { "400 You have reached your specified API usage limits.", "rate_limit", true },
    { "You've hit your usage limit. Purchase more credits or try again at 3:00 PM.", "rate_limit" },
    { "API Error: 502 Bad Gateway", "model", true },
    { "API Error: 502 agentrun: no response from api.example.com:443", "network" },
    { "API Error: 529 Overloaded", "model", true },
    { '{"error": {"code": 503}}', "model", true },
    { "API Error: 400 the api key field is unknown", "model", false },
    { "Incomplete response returned, reason: max_output_tokens", "incomplete" },
    { "Connection failed: error sending request to port 401", "network" },
    { "Stream ended without finish_reason", "network" },
    { "4010 tokens are too many", "model", false },
  }) do
    it(("calls %q %s"):format(case[1], case[2]), function()
      local expected = { message = case[1], reason = case[2], retryable = case[3] }
      assert.same(expected, failure.classify(case[1]))
    end)
  end

  it("believes a reported status more than the message", function()
    assert.equal("rate_limit", failure.classify("connection lost", 429).reason)
  end)
end)

describe("adapter.tool", function()
  local specs = { Read = { kind = "read", path = "file" }, Run = { kind = "shell", text = "line" } }

  local function summary(name, input)
    return tool.describe({ id = "1", name = name, input = input }, specs, "/project").summary
  end

  it("shortens only paths inside the workdir", function()
    assert.equal("Read: src/a.c", summary("Read", { file = "/project/src/a.c" }))
    assert.equal("Read: .", summary("Read", { file = "/project" }))
    assert.equal("Read: /project2/a.c", summary("Read", { file = "/project2/a.c" }))
  end)

  it("shows a command's first line, or else the bare name", function()
    assert.equal("Run: make", summary("Run", { line = "\n  make\nmake test" }))
    assert.equal("Run", summary("Run", { line = 7 }))
    assert.equal("Other", summary("Other", { line = "make" }))
  end)
end)

describe("adapter.toml", function()
  it("quotes keys and strings that need it", function()
    local text = toml.encode({ a = { ['/x "y"'] = { level = "1\\2\n" } }, on = false, size = 0 })
    assert.equal('a."/x \\"y\\"".level = "1\\\\2\\u000A"\non = false\nsize = 0\n', text)
  end)
end)
