local agentrun = require("support.agentrun")
local fs = require("support.fs")
local runtimes = require("support.runtimes")

local WHY = "GIVING UP: the tests contradict each other"
local SCHEMA = [[{"type":"object","properties":{"count":{"type":"integer"}},
  "required":["count"],"additionalProperties":false}]]

for _, name in ipairs({ "claude-code", "codex", "pi" }) do
  describe(name, function()
    it("is told that it may give up, and its own output replays to that verdict", function()
      local raw = fs.temp_dir() .. "/raw.jsonl"
      local args = { "--check=true", "--raw", raw }
      local run, calls = runtimes[name]:run({ { say = WHY } }, { args = args })
      assert.matches("You may give up", calls[1].text)
      assert.same({ "gave_up", WHY }, { run:expect(1).ending.reason, run.ending.result })
      assert.equal("gave_up", agentrun.run({ "replay", name, raw }):expect(1).ending.reason)
    end)

    it("gives up by a command when its answer must fit a schema", function()
      local answer = name == "claude-code"
          and { tool = { name = "StructuredOutput", input = { count = 0 } } }
        or { say = '{"count":0}' }
      local steps = { { shell = ('echo "%s"'):format(WHY) }, answer, { say = "Done." } }
      local args = { "--check=true", "--output-schema", fs.temp_file(SCHEMA) }
      local run, calls = runtimes[name]:run(steps, { args = args })
      assert.matches("as your last command", calls[1].text)
      assert.same({ "gave_up", WHY }, { run:expect(1).ending.reason, run.ending.result })
    end)
  end)
end

describe("claude-code with its own addition to the system prompt", function()
  it("gets both", function()
    local args = { "--check=true", "--", "--append-system-prompt", "Say ahoy." }
    local run, calls = runtimes["claude-code"]:run({ { say = "Done." } }, { args = args })
    run:expect(0)
    assert.matches("Say ahoy.", calls[1].text)
    assert.matches("You may give up", calls[1].text)
  end)
end)
