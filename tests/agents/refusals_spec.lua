-- How a run ends when the vendor refuses a call, or stops an answer, in its own words.
local model = require("support.model")
local runtimes = require("support.runtimes")
local tables = require("agentrun.base.tables")
local time = require("agentrun.base.time")

local BASE_PATHS = { codex = "/v1", pi = "/v1", opencode = "/v1" }

local function ending_after(runtime, step)
  local options = runtimes.impatient(0)
  options.server = model.start({ step }, { key = runtimes.key })
  local base_url = options.server.url .. (BASE_PATHS[runtime.name] or "")
  options.args = tables.concat(options.args, { "--base-url", base_url, "--timeout", "40" })
  return runtime:run(nil, options):expect(1).ending
end

local chosen = runtimes.exhaustive and { "claude-code", "codex", "pi", "dsh", "opencode", "gemini" }
  or { "claude-code", "codex", "pi" }

for _, name in ipairs(chosen) do
  describe(name, function()
    it("says that no credit is left", function()
      local ending = ending_after(runtimes[name], { refuse = "no_credit" })
      assert.same({ "credit", false }, { ending.reason, ending.retryable }, ending.detail)
    end)

    it("says when a usage limit resets", function()
      local resets_at = os.time() + 3600
      local ending = ending_after(runtimes[name], { refuse = "usage_limit", resets_at = resets_at })
      if name == "gemini" then -- Google gives no time in a header, and the CLI passes none on.
        return assert.same({ "rate_limit", false }, { ending.reason, ending.retryable })
      end
      assert.same({ "rate_limit", true }, { ending.reason, ending.retryable }, ending.detail)
      assert.near(resets_at, assert(time.parse_s(ending.resets_at), ending.detail), 60)
    end)

    it("does not finish with an answer that a filter stopped", function()
      local ending = ending_after(runtimes[name], { say = "Hal", filter = true })
      assert.same({ "model", false }, { ending.reason, ending.retryable }, ending.detail)
    end)
  end)
end
