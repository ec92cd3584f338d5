-- A run in which a person works with the agent's own screen. Nothing on it is read for meaning, so
-- the gateway alone counts, and the runtime's files tell which conversation it was.

local async = require("agentrun.base.async")
local clocks = require("agentrun.run.clocks")
local console = require("agentrun.base.console")
local failure = require("agentrun.base.failure")
local keyboard = require("agentrun.run.hosts.keyboard")
local layer = require("agentrun.config.layer")
local loop = require("agentrun.core.loop")
local screens = require("agentrun.run.screen")
local script_hooks = require("agentrun.verdict.hooks")
local tables = require("agentrun.base.tables")

local session = {}

local HEADLESS = "give a prompt with -p, and leave out --interactive"

--- A screen reports nothing, so a limit holds only if the gateway can count it.
local UNREPORTED = { max_turns = false, max_tokens = false, max_cost = false }

--- Rejects what needs the runtime's output, or somebody between it and its tools.
---@param run agentrun.RunState
---@param runtime agentrun.Runtime
function session.check(run, runtime)
  local config, values = run.config, run.config.values
  if not (runtime.adapter.supports or {}).interactive then
    failure.raise("usage", "the adapter %s cannot open a screen; %s", runtime.name, HEADLESS)
  elseif run.request.input then
    failure.raise("usage", "--input and --interactive both need standard input; use one of them")
  elseif not (console.is_terminal() or values.dry_run) then
    failure.raise("usage", "--interactive needs a terminal as input and output; %s", HEADLESS)
  end
  runtime.adapter.supports = tables.merge(runtime.adapter.supports, UNREPORTED)
  local problem = "this cannot hold on the agent's own screen; " .. HEADLESS
  for _, source in ipairs(script_hooks.highest_first(config, "permission")) do
    layer.reject(source, "permission", problem)
  end
  for key, is_set in pairs({
    attempts = (values.attempts or 1) > 1,
    output_schema = values.output_schema,
    permissions = values.permissions == "ask",
    raw = values.raw,
  }) do
    if is_set then
      layer.reject(config.settings:origin(key), key, problem)
    end
  end
end

--- Opens the screen, and returns when the agent has left it.
---@param run agentrun.RunState
---@param confined agentrun.RunSandbox
---@param launch agentrun.Launch
---@return agentrun.AgentFacts? facts nil if it could not start
---@return agentrun.Limit? limit the one that it was stopped for
function session.attend(run, confined, launch)
  confined.network:withhold_secrets()
  local approvals = assert(run.approvals)
  approvals:withdraw() -- A question of the setup's must give the terminal back first.
  async.sleep(0)
  console.flush(run.stop.halted, console.PATIENCE_MS)
  local screen <close> = screens.open(confined.box)
  local process <close>, message = screen:start(confined.box, launch)
  if not process then
    run.stop:halt({ status = "failed", reason = "executable", detail = message })
    return
  end
  run.stop:supervise(process)
  process.job:set_clock("timeout", run.stop:time_left_ms(run.config.values.timeout))
  local budget, limit = assert(run.budget), nil
  function budget.on_refusal()
    limit = budget:crossed()
    process.job:stop(loop.SIGTERM)
  end

  approvals.asker = keyboard.on_screen(screen, process.ended)
  local outcome = process:wait(async.spawn(screen.relay, screen))
  approvals.asker, budget.on_refusal = nil, nil
  approvals:withdraw()
  run.secrets:mend()
  if outcome.expired then
    run.findings:add(clocks.timeout_finding(run.config, outcome.expired))
  end
  run.ledger.run.interactive = true
  return { exit_code = outcome.exit_code }, limit
end

--- What the user can do next, for the last lines.
---@param run agentrun.RunState
---@return string
function session.next_steps(run)
  local values, id, lines = run.config.values, assert(run.id):match("%x+$"), {}
  local function add(purpose, command)
    lines[#lines + 1] = ("To %s: agentrun %s %s\n"):format(purpose, command, id)
  end
  if run.history and run.ledger.run.changes[1] and not values.branch then
    add("see the changes", "diff")
    if values.copy then
      add("apply them", "apply")
    else
      add("undo them, with any that you made meanwhile", "undo")
    end
  end
  if run.history and run.history.can_continue then
    add("go on (the agent alone cannot resume this)", "continue")
  end
  return table.concat(lines)
end

return session
