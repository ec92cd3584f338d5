-- The review policy with real runtimes.
local runtimes = require("support.runtimes")

describe("review", function()
  for _, name in ipairs({ "claude-code", "codex" }) do
    it("sends an objection back to " .. name .. ", and counts both agents' calls", function()
      local run, calls = runtimes[name]:run({
        { say = "Nothing to do." },
        { say = '{"objections":["it is missing"]}' },
        { shell = "echo content > made" },
        { say = "Fixed." },
        { say = '{"objections":[]}' },
      }, { args = { "--attempts=2", "--policy=review" } })
      assert.equal("Fixed.", run:expect(0).ending.result)
      assert.matches("Nothing to do.*it is missing", calls[3].text)
      assert.matches("Review another agent.*%+content", calls[5].text)
      assert.same(runtimes.bill(calls), runtimes.tokens(run.ending.usage))
    end)
  end
end)
