local clocks = require("agentrun.run.clocks")
local ledger = require("agentrun.events.ledger")
local values = require("agentrun.config.values")

local MINUTE_MS = 60 * 1000

local function run_with(given, awaits_tools)
  return {
    config = { values = { idle_timeout = given and assert(values.parse.duration_or_off(given)) } },
    ledger = ledger.new(function() end),
    budget = {
      distant_reset = function() end,
      may_await_tools = function()
        return awaits_tools
      end,
    },
  }
end

describe("the default idle limit", function()
  it("is longer while a tool runs", function()
    local run = run_with()
    assert.equal(30 * MINUTE_MS, clocks.idle_limit_ms(run))
    run.ledger:apply({ call = "tool_start", id = "t", name = "Bash" })
    assert.equal(240 * MINUTE_MS, clocks.idle_limit_ms(run))
    run.ledger:apply({ call = "tool_end", id = "t" })
    assert.equal(30 * MINUTE_MS, clocks.idle_limit_ms(run))
  end)

  it("is longer if only the gateway has seen the tool's call", function()
    assert.equal(240 * MINUTE_MS, clocks.idle_limit_ms(run_with(nil, true)))
  end)

  it("gives way to the option", function()
    assert.equal(MINUTE_MS, clocks.idle_limit_ms(run_with("1m", true)))
    assert.is_nil(clocks.idle_limit_ms(run_with("off")))
  end)

  it("does not hold for a command that is no agent", function()
    local run = run_with()
    run.budget = nil
    assert.is_nil(clocks.idle_limit_ms(run))
  end)

  it("is named as the default when it is reached", function()
    local config = { values = {}, settings = { origin = function() end } }
    local finding = clocks.timeout_finding(config, "idle", 30 * MINUTE_MS)
    assert.equal("--idle-timeout 30m (the default) reached", finding.detail)
  end)
end)
