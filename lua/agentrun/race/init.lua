-- A race: one task for several agents, of which the verdict picks one. `hold` is the whole of it.

local console = require("agentrun.base.console")
local contestants = require("agentrun.race.contestant")
local deliver = require("agentrun.race.deliver")
local failure = require("agentrun.base.failure")
local heat = require("agentrun.race.heat")
local history = require("agentrun.run.history")
local hooks = require("agentrun.verdict.hooks")
local outputs = require("agentrun.race.outputs")
local ranking = require("agentrun.race.ranking")
local scopes = require("agentrun.run.scope")
local scratches = require("agentrun.base.scratch")
local task = require("agentrun.run.task")

---@class race.Race: agentrun.Scope
---@field scratch agentrun.Scratch
---@field contestants race.Contestant[] as they were named
---@field sorted? race.Contestant[] the best first, once they have run
---@field is_spent? boolean one was not run, for want of budget
---@field winner? race.Contestant
---@field why? string it has won, or nobody has
---@field delivered? race.Delivered

---@param config agentrun.Configuration
local function expect_history(config)
  local problem = "a race keeps its runs in the history, and delivers from there; "
  failure.unless("usage", history.folder, problem .. "set HOME or XDG_STATE_HOME")
  failure.unless("usage", not config.values.no_history, problem .. "leave out no_history")
end

--- Without checks, whoever did least would win.
---@param config agentrun.Configuration
local function expect_judge(config)
  if not (config.values.checks[1] or hooks.highest_first(config, "pick")[1]) then
    failure.raise("usage", "a race needs a check to pick its winner by; pass --check COMMAND")
  end
end

--- Nothing is delivered after a signal: the best may not have ended yet.
---@param race race.Race
local function pick_and_deliver(race)
  race.stop:check()
  local sorted = assert(race.sorted)
  race.winner, race.why = ranking.pick(race.config, sorted)
  race.stop:check()
  if race.winner then
    race.delivered = deliver(race, race.winner)
  elseif sorted[1]:may_win() then
    failure.raise("check", "%s", race.why)
  end
end

---@param race race.Race
---@return boolean? is_dry
local function hold(race)
  outputs.set_old_aside(race)
  local config = race:configure()
  outputs.open(race)
  expect_history(config)
  race.contestants = contestants.read(race.request.contestants, config.layers)
  expect_judge(config)
  race.scratch = race.closers:own(failure.unless("usage", scratches.create(config.tree.root)))

  heat.assign(race, task.prompt(config, race.stop))
  heat.rehearse(race)
  if config.values.dry_run then
    return true
  end
  heat.freeze(race)
  race.outputs:discard_old()
  race.is_spent = heat.run(race)
  race.sorted = ranking.sort(race.contestants)

  -- What goes wrong from here on fails the race, and does not reject it.
  ---@type boolean, any
  local completed, raised = xpcall(pick_and_deliver, failure.trace, race)
  if failure.is(raised) and not failure.is(raised, failure.HALTED) then
    race.findings:add({ status = "failed", reason = raised.code, detail = raised.detail })
  elseif not completed then
    error(raised, 0)
  end
end

---@param request agentrun.Request
---@return integer exit_code
return function(request)
  local race = scopes.new(request) --[[@as race.Race]]
  local _, is_dry = race:attempt(hold, race)
  if is_dry then
    console.out(("All %d are ready to race.\n"):format(#race.contestants))
    return race:leave(0)
  end
  return outputs.conclude(race)
end
