-- What the gateway does with a path that is not the model's, and with a vendor's quirks.
local hosts = require("support.hosts")
local model = require("support.model")
local probe = require("support.probe_agent")

local PROVIDER = [[provider = {
  name = "probe", base_url = "https://model.example.com", credentials = {},
  paths = { "/chat/completions" }, web_paths = { "/search" },
  refused_paths = { ["/files"] = "it stores files" },
}]]

local ASK = [[ask() { curl -s -o /dev/null -X "$1" -H "Authorization: Bearer $KEY" "$URL$2"; }; ]]

--- Returns the notices, and the paths that reached the vendor.
local function run(script, ...)
  local server = model.start({ { say = "Hello." } })
  local arguments = { "--base-url=" .. server.url .. "/v1", ... }
  local result = probe.run(ASK .. script, arguments, { adapter = PROVIDER }):expect(0)
  local reached = {}
  for index, request in ipairs(server:requests()) do
    reached[index] = request.path
  end
  return result:all("notice", "message"), reached
end

describe("a refused path", function()
  it("is told once with its reason, unless it is a read that the adapter expects", function()
    local notices, reached =
      run("ask POST /files/a; ask POST /files/a; ask GET /files; ask GET /filesystem; call small")
    assert.same({
      "the gateway refused POST /v1/files/a: it stores files",
      "the gateway refused GET /v1/filesystem: the adapter does not list this path",
    }, notices)
    assert.same({ "/v1/chat/completions" }, reached)
  end)
end)

describe("a path that sends the vendor out", function()
  it("passes only under --network full", function()
    assert.same({ {}, { "/v1/search" } }, { run("ask POST /search", "--network=full") })
    local notices, reached = run("ask POST /search")
    assert.matches("POST /v1/search: .*%-%-network full allows it", notices[1])
    assert.same({}, reached)
  end)
end)

describe("Mistral under a budget", function()
  it("is not sent stream_options, and is counted", function()
    hosts.add("api.mistral.ai")
    local server = model.start({ { say = "Hello." } }, { tls = { "api.mistral.ai" } })
    local arguments =
      { "--base-url=https://api.mistral.ai:" .. server.tls_port, "--max-tokens=999" }
    local result = probe.run("call small", arguments, { env = { SSL_CERT_FILE = server.ca_file } })
    assert.equal(model.usage.output, result:expect(0).ending.usage.output_tokens)
    assert.is_nil(server:calls()[1].body.stream_options)
  end)
end)
