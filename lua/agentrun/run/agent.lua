-- Runs the agent itself: its input, its output, its clocks and its limits.

local async = require("agentrun.base.async")
local clocks = require("agentrun.run.clocks")
local loop = require("agentrun.core.loop")
local pipe = require("agentrun.report.output.pipe")
local redact_pieces = require("agentrun.base.text.redact_pieces")
local shortage = require("agentrun.base.shortage")
local standard_verdict = require("agentrun.policies.default")
local tables = require("agentrun.base.tables")
local terminal = require("agentrun.base.text.terminal")
local way_out = require("agentrun.verdict.way_out")

local agent = {}

local LINGER_MS = 5000
local STDERR_KEPT_BYTES = 4096

--- An adapter's command, checked.
---@class agentrun.Launch: agentrun.Spawn
---@field input? string
---@field feed_input? fun(run: agentrun.RunState, to: agentrun.Stream) in place of `input`
---@field interactive? boolean
---@field protocol? string
---@field harmless_stderr? string[]

--- How a process of the runtime ended.
---@class agentrun.AgentFacts
---@field exit_code? integer
---@field lingered? boolean
---@field stderr? string

--- Somebody who talks to the process while it runs.
---@class agentrun.Talker
---@field started fun(self: agentrun.Talker, process: agentrun.Process)
---@field is_waiting fun(self: agentrun.Talker): boolean the user's move is next

---@class agent.Watch
---@field talker? agentrun.Talker
---@field run agentrun.RunState
---@field process agentrun.Process
---@field limit? agentrun.Limit
---@field idle_ms? integer what the idle clock was last set to
---@field is_held? boolean its output waits for our reader
---@field is_done? boolean it said so while it was still running freely

--- Waiting for the user is not idling. Nor, unless a limit was asked for, is waiting for a reader.
---@param watch agent.Watch
local function restart_idle_clock(watch)
  local run, job = watch.run, watch.process.job
  local is_excused = watch.is_held and not run.config.values.idle_timeout
  if
    is_excused
    or run.approvals and run.approvals:is_waiting()
    or watch.talker and watch.talker:is_waiting()
  then
    job:set_clock("idle", nil)
  elseif job:is_running() then
    watch.idle_ms = clocks.idle_limit_ms(run)
    job:set_clock("idle", watch.idle_ms)
  end
end

--- Until the result is closed, a response that is coming in is a sign of life.
---@param watch agent.Watch
---@return table?
local function follow_model(watch)
  local budget = watch.run.budget
  if not budget then
    return nil
  end
  function budget.on_progress()
    restart_idle_clock(watch)
  end
  return setmetatable({}, {
    __close = function()
      budget.on_progress = nil
    end,
  })
end

--- Acts on what the adapter has said so far.
---@param watch agent.Watch
local function steer(watch)
  local ledger, job, stdin = watch.run.ledger, watch.process.job, watch.process.stdin
  while stdin and ledger.outbox[1] do
    stdin:send(table.remove(ledger.outbox, 1))
  end
  if watch.talker or watch.idle_ms ~= clocks.idle_limit_ms(watch.run) then
    restart_idle_clock(watch)
  end
  if watch.run.budget and not watch.limit then
    watch.limit = watch.run.budget:crossed()
  end

  if ledger.done ~= (watch.is_done or false) and job:is_running() then
    watch.is_done = ledger.done
    job:set_clock("linger", ledger.done and LINGER_MS or nil)
    if ledger.done and stdin then
      stdin:finish()
    end
  end
  local is_hopeless = ledger.run.failure and ledger.run.failure.fatal
  if not watch.is_done and (is_hopeless or watch.limit) then
    job:stop(loop.SIGTERM)
  end
end

---@param watch agent.Watch
---@param feed agentrun.Feed
---@param raw? file*
local function pump_output(watch, feed, raw)
  local run, process = watch.run, watch.process
  local mask, mask_pieces = run.redactor:stream(), redact_pieces(run.redactor)
  local function write_raw(bytes)
    local cause = raw and select(2, pipe.write(raw, mask_pieces(bytes), process.ended))
    if cause then
      raw = nil
      run.log:notice("warning", "raw", "the --raw file cannot be written any further: " .. cause)
    end
  end
  local function pass(bytes)
    write_raw(bytes)
    feed:push(bytes)
  end
  for chunk in process.stdout:chunks() do
    watch.is_held = true
    restart_idle_clock(watch)
    pass(mask(chunk))
    run.log:wait_for_output(process.ended)
    watch.is_held = false
    restart_idle_clock(watch)
  end
  pass(mask())
  write_raw()
  feed:finish()
end

--- Leaves out each line that holds one of the marks. One split over two reads may get through.
---@param text string
---@param marks string[]
---@return string
local function without_lines(text, marks)
  return (
    text:gsub("[^\n]+\n?", function(line)
      return tables.find(marks, function(mark)
        return line:find(mark, 1, true)
      end) and ""
    end)
  )
end

--- Passes the runtime's stderr on, and returns its end.
---@param watch agent.Watch
---@param harmless string[]
---@return string
local function pump_errors(watch, harmless)
  local run, kept = watch.run, ""
  local mask, clean = run.redactor:stream(), terminal.cleaner()
  local function pass(text)
    run.log:stderr(text)
    kept = (kept .. text):sub(-STDERR_KEPT_BYTES)
  end
  for chunk in watch.process.stderr:chunks() do
    pass(without_lines(clean(mask(chunk)), harmless))
    run.log:wait_for_output(watch.process.ended)
  end
  pass(clean(mask()) .. clean())
  return kept
end

--- Runs one process of the runtime, and returns when nothing of its tree is left.
---@param run agentrun.RunState
---@param confined agentrun.RunSandbox
---@param launch agentrun.Launch
---@param feed agentrun.Feed
---@param raw? file*
---@param talker? agentrun.Talker
---@return agentrun.AgentFacts? facts nil if it could not start
---@return agentrun.Limit? limit the one that it was stopped for
function agent.attend(run, confined, launch, feed, raw, talker)
  confined.network:withhold_secrets()
  local process <close>, message = confined.box:spawn(launch)
  if not process then
    local reason = shortage.remedy(message) and "sandbox" or "executable"
    run.stop:halt({ status = "failed", reason = reason, detail = message })
    return
  end
  run.stop:supervise(process)
  process.job:set_clock("timeout", run.stop:time_left_ms(run.config.values.timeout))
  local watch = { run = run, process = process, talker = talker }
  watch.idle_ms = clocks.idle_limit_ms(run)
  process.job:set_clock("idle", watch.idle_ms)
  if process.stdin and launch.feed_input then
    launch.feed_input(run, process.stdin)
  elseif process.stdin then
    process.stdin:send(launch.input or "")
    if not launch.interactive then
      process.stdin:finish()
    end
  end

  function feed.on_progress()
    steer(watch)
  end
  local _ <close> = follow_model(watch)
  local _ <close> = run.approvals
    and run.approvals:watch(function()
      restart_idle_clock(watch)
    end)
  if talker then
    talker:started(process)
  end
  local errors = async.spawn(pump_errors, watch, launch.harmless_stderr or {})
  local outcome = process:wait(async.spawn(pump_output, watch, feed, raw), errors)
  run.secrets:mend()

  local lingered = outcome.expired and watch.is_done and run.ledger.done or nil
  if lingered then
    local name = run.ledger.run.runtime
    run.log:notice(
      "warning",
      "forced_stop",
      name .. " was done but did not exit, so it was stopped"
    )
  elseif outcome.expired and outcome.expired ~= "linger" then
    local limited = outcome.expired == "idle" and clocks.limit_finding(run)
    run.findings:add(limited or clocks.timeout_finding(run.config, outcome.expired, watch.idle_ms))
  end
  local facts = { exit_code = outcome.exit_code, lingered = lingered, stderr = errors:await() }
  feed:exited({ code = facts.exit_code, stderr = facts.stderr })
  return facts, watch.limit
end

--- Judges the runtime itself, once it has ended.
---@param run agentrun.RunState
---@param facts agentrun.AgentFacts
---@param limit? agentrun.Limit the one that it was stopped for
---@param trouble? string what the gateway knows about the last model call
function agent.judge(run, facts, limit, trouble)
  local summary, budget, findings = run.ledger.run, run.budget, run.findings
  summary.exit_code, summary.lingered = facts.exit_code, facts.lingered
  summary.stderr = facts.stderr or ""
  if budget then
    budget:settle()
    limit = limit or budget:crossed() or budget:overspent()
  end
  local standard = standard_verdict(summary)
  local has_finished = standard.status == "finished"
  if budget and has_finished then
    standard = budget:cut_answer() or standard
  elseif budget and summary.failure and standard.reason == "rate_limit" then
    standard.resets_at = budget:reset_time(summary.failure)
  end
  if run.may_give_up and standard.status == "finished" then
    standard = way_out.judge(run.ledger) or standard
  end
  -- A limit that the last call passed costs nothing if the agent finished with that call.
  if limit and (limit.is_certain or not has_finished) then
    findings:add(limit)
  elseif standard.status ~= "finished" then
    if trouble and standard.reason ~= "auth" and standard.reason ~= "gave_up" then
      standard.detail = ("%s (%s)"):format(standard.detail, trouble)
    end
    findings:add(standard)
  end
  if run.limits then
    run.limits:judge()
  end
  findings.agent = findings:decide()
end

return agent
