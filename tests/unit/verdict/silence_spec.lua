local async = require("agentrun.base.async")
local checks = require("agentrun.verdict.checks")
local patience = require("agentrun.run.forms.patience")
local redact = require("agentrun.base.text.redact")

local SECOND, TIMEOUT = 1000, 600 * 1000

local function tried(seconds, fields)
  fields = fields or {}
  fields.result = { duration_ms = seconds * SECOND }
  return fields
end

describe("a check's silence", function()
  it("may last ten times its longer run, and a share of its timeout", function()
    assert.equal(50 * SECOND, patience.limit(TIMEOUT, tried(5), tried(1)))
    assert.equal(50 * SECOND, patience.limit(TIMEOUT, tried(1), tried(5)))
    assert.equal(30 * SECOND, patience.limit(TIMEOUT, tried(1), tried(600, { has_expired = true })))
    assert.equal(10 * SECOND, patience.limit(60 * SECOND, tried(0), tried(0)))
  end)

  it("has no limit after a failure, or without a run on the old tree", function()
    assert.is_nil(patience.limit(TIMEOUT, tried(1, { problem = "exited with code 1" }), tried(1)))
    assert.is_nil(patience.limit(TIMEOUT, tried(1)))
  end)

  it("is timed anew whenever it prints", function()
    local clocks, silence = {}, async.future()
    silence:resolve(30 * SECOND)
    local chunks = { "one", "two" }
    local process = setmetatable({
      ended = async.future(),
      stdin = { close = function() end },
      stdout = {
        chunks = function()
          return function()
            clocks[#clocks + 1] = chunks[1]
            return table.remove(chunks, 1)
          end
        end,
      },
      job = {
        set_clock = function(_, name)
          clocks[#clocks + 1] = name
        end,
      },
      wait = function(_, reading)
        reading:await()
        return { expired = "idle" }
      end,
    }, { __close = function() end })
    local function spawn()
      return process
    end
    local entry = { value = { line = "make" }, layer = { rank = 0 } }
    local limits = { timeout_ms = TIMEOUT, silence = silence }
    local hung = async.run(checks.run, entry, spawn, redact.new({}), limits)
    assert.matches("one idle two idle", table.concat(clocks, " "))
    assert.equal("hung: it printed nothing for 30s", hung.problem)
  end)
end)
