-- What verdict/ is given of a run: plain data, and functions that run a command in its sandbox.

local checks = require("agentrun.verdict.checks")
local judge = require("agentrun.verdict.judge")
local lazy_require = require("agentrun.base.lazy_require")
local shell = require("agentrun.base.text.shell")
local system = require("agentrun.core.system")
local tables = require("agentrun.base.tables")

local causes = lazy_require("agentrun.verdict.causes")
local test_watch = lazy_require("agentrun.run.test_watch")

local judging = {}

local NOT_FOUND = 127

local TOO_SLOW = "Raise --check-timeout, or see in the output what the command was waiting for."

---@param run agentrun.RunState
---@return agentrun.Case
function judging.case(run)
  return {
    config = run.config,
    summary = run.ledger.run,
    findings = run.findings,
    interrupted = run.stop.interrupted,
    duration_ms = function()
      local recorded = run.recorded_end or {}
      return recorded.duration_ms or system.monotonic_ms() - run.started_ms
    end,
    emit = function(event_type, fields)
      run.log:emit(event_type, fields)
    end,
    masked = function(value)
      return run.log:masked(value)
    end,
  }
end

--- Who made the changes, as the subject of a sentence.
---@param run agentrun.RunState
---@return string
function judging.author(run)
  return run.commits and "the author" or "the agent"
end

---@param confined agentrun.RunSandbox
---@param command agentrun.SandboxCommand
---@return agentrun.Spawn
function judging.spawn_of(confined, command)
  return {
    argv = command.argv,
    env = command.is_operators and confined.environment.trusted or confined.environment.variables,
    cwd = command.folder and confined.guarded:translate(command.folder),
  }
end

--- A check's own timeout counts, but not beyond a --check-timeout that a higher rank has set.
---@param config agentrun.Configuration
---@param entry agentrun.Entry
---@return integer
local function timeout_of(config, entry)
  local own, general = entry.value.timeout, config.values.check_timeout
  if own and config.settings:origin("check_timeout").rank > entry.layer.rank then
    return math.min(own, general)
  end
  return own or general
end

--- Runs a setup command or a check, and looks for the causes if it fails. It tells nobody.
---@param run agentrun.RunState
---@param confined agentrun.RunSandbox
---@param entry agentrun.Entry
---@param kind "setup"|"check"
---@param silence? async.Future as in checks.Limits
---@return agentrun.Tried
function judging.try(run, confined, entry, kind, silence)
  local watch <close> = kind == "check" and test_watch.new(run, confined) or nil
  local function spawn(command)
    local spec = tables.merge(judging.spawn_of(confined, command), { stderr = "stdout" })
    local process, message = confined.box:spawn(watch and watch:prepare(command, spec) or spec)
    if process then
      run.stop:supervise(process)
    end
    return process, message
  end
  local list_refused = run.log:watch_refusals()
  local limits = { timeout_ms = timeout_of(run.config, entry), silence = silence }
  local tried = checks.run(entry, spawn, run.redactor, limits, watch and watch.on_output)
  tried.result.kind = kind
  if watch and not run.stop.halted.done then
    tried.report = watch:report(tried.exit_code)
    tried.result.failing = checks.failing(tried.report)
  end
  if tried.problem and not run.stop.halted.done then
    tried.causes = causes.find({ config = run.config, confined = confined }, {
      commands = shell.commands(entry.value.line),
      output = tried.output,
      refused = list_refused(),
      is_not_found = tried.exit_code == NOT_FOUND,
      is_setup = kind == "setup",
    })
  end
  return tried
end

---@param tried agentrun.Tried
---@return string?
function judging.advice_for(tried)
  if tried.has_expired and not tried.causes[1] then
    return TOO_SLOW
  end
  return causes.advice(tried.causes)
end

--- Runs the setup commands, up to the first that fails. That ends the run.
---@param run agentrun.RunState
---@param confined agentrun.RunSandbox
function judging.setup(run, confined)
  confined.network:allow_setup_hosts(true)
  for _, entry in ipairs(run.config.settings.entries.setup) do
    run.log:notice("info", "setup", entry.value.line)
    local tried = judging.try(run, confined, entry, "setup")
    if tried.problem and not run.stop.halted.done then
      run.log:emit("check", tried.result)
      local detail = ("the setup command `%s` %s"):format(tried.result.name, tried.problem)
      run.stop:halt({
        status = "failed",
        reason = "setup",
        detail = detail,
        advice = judging.advice_for(tried),
      })
    end
    run.stop:check()
  end
  confined.network:allow_setup_hosts(false)
  if run.config.settings.entries.setup[1] then
    confined.guarded.guard:accept_matches()
  end
end

--- Gives the `verdict` hooks their say, once the limits and the `on_event` hooks have had theirs.
---@param run agentrun.RunState
function judging.apply_hooks(run)
  if run.limits then
    run.limits:judge()
  end
  run.publisher:settle()
  judge.apply_hooks(judging.case(run))
end

return judging
