-- Ends a run: the `end` event, the files, and the exit code.

local advice = require("agentrun.verdict.advice")
local async = require("agentrun.base.async")
local config = require("agentrun.config")
local console = require("agentrun.base.console")
local events = require("agentrun.events")
local fd = require("agentrun.core.fd")
local lazy_require = require("agentrun.base.lazy_require")
local ledger = require("agentrun.events.ledger")
local system = require("agentrun.core.system")
local tables = require("agentrun.base.tables")
local time = require("agentrun.base.time")
local usage = require("agentrun.events.usage")
local values = require("agentrun.config.values")

local evidence = lazy_require("agentrun.report.formats.common.evidence")
local screen_session = lazy_require("agentrun.run.screen.session")
local units = lazy_require("agentrun.report.formats.common.units")

local ending = {}

--- These tell a person how the run ended, so stderr need not.
local TELLING_FORMATS = { text = true, rich = true, github = true }

--- A rejection may have come before the outputs were open. It still goes to those that the
--- command line names, as far as they can be opened.
---@param run agentrun.RunState
---@return agentrun.Target? patch
local function open_remaining_outputs(run)
  local given, command_line = run.request.given, config.command_line({})
  if
    not run.publisher.console
    and not pcall(run.outputs.open_console, run.outputs, given.format, {})
  then
    run.outputs:open_console(nil, {})
  end
  for _, text in ipairs(not given.dry_run and given.report or {}) do
    local report = values.parse.report(text, command_line)
    if report and not run.outputs.targets[report.file] then
      pcall(run.outputs.open_report, run.outputs, report, {})
    end
  end
  local patch = not given.dry_run and given.patch and values.parse.output(given.patch, command_line)
  if patch and not run.outputs.targets[patch] then
    pcall(run.outputs.claim, run.outputs, patch, "--patch")
  end
  return run.outputs.targets[run.config and run.config.values.patch or patch]
end

--- A run that changed nothing has an empty patch. One whose changes are unknown has none.
---@param run agentrun.RunState
---@param target agentrun.Target
local function write_patch(run, target)
  local patch_path = run.checkout and run.checkout.masked_patch_path
  if patch_path == false then
    return
  end
  local patch <close> = patch_path and assert(io.open(patch_path, "rb")) or nil
  local written, message = target:write(patch or "")
  if not written then
    run.findings:add({ status = "failed", reason = "usage", detail = message, fixed = true })
  end
  for _, outlet in ipairs(run.publisher.outlets) do
    outlet.view.patch_path = written and target.path
  end
end

--- What a finished run has shown. Nothing is claimed for checks whose failure a hook has lifted.
---@param summary agentrun.Run
---@return string? evidence
---@return string? detail
local function evidence_of(summary)
  if summary.evidence then
    return summary.evidence.evidence, summary.evidence.summary
  end
  local has_checks = tables.find(summary.checks, function(check)
    return check.kind == "check"
  end)
  if not has_checks then
    return "none", "there were no checks"
  end
end

---@param run agentrun.RunState
---@param decided agentrun.Finding
---@return agentrun.Event
local function end_event(run, decided)
  local summary, agent = run.ledger.run, run.findings.agent
  local gateway = run.budget and agent and run.budget:gateway_report()
  local recorded, can_continue = run.recorded_end or {}, run.history and run.history.can_continue
  local grade, evidence_detail
  if decided.status == "finished" then
    grade, evidence_detail = evidence_of(summary)
  end
  return events.make("end", {
    status = decided.status,
    exit_code = summary.exit_code,
    detail = decided.detail,
    duration_ms = system.monotonic_ms() - run.started_ms,
    usage = ledger.shaped(usage.plus(summary.usage, run.ledger.second)),
    result = summary.result ~= "" and summary.result or nil,
    session_id = run.ledger.session_id,
    reason = decided.reason,
    retryable = decided.retryable,
    overridden = run.findings.overridden ~= decided.status and run.findings.overridden or nil,
    advice = advice(decided, {
      is_judge = run.commits ~= nil,
      run_id = can_continue and run.id or nil,
      batch_caps = run.request.batch_caps,
    }),
    task = run.request.batch_task,
    agent = agent and events.part(
      "verdict",
      { status = agent.status, reason = agent.reason, detail = agent.detail }
    ),
    gateway = gateway or recorded.gateway,
    reported_usage = gateway and ledger.shaped(run.ledger:reported()) or recorded.reported_usage,
    evidence = grade,
    evidence_detail = evidence_detail,
    branch = summary.delivery and summary.delivery.branch,
    resets_at = decided.resets_at and time.utc(decided.resets_at),
    signal = decided.signal,
  })
end

--- A script can still fail on the `end` event itself, which changes that event.
---@param run agentrun.RunState
---@return agentrun.Decision
---@return agentrun.Event
local function publish_end(run)
  while true do
    local decided = run.findings:decide()
    local event = end_event(run, decided)
    local write = run.publisher:prepare({ event })
    local now = run.findings:decide()
    if now.status == decided.status and now.reason == decided.reason then
      write()
      return decided, event
    end
  end
end

---@param run agentrun.RunState
---@param event agentrun.Event
local function explain(run, event)
  local format = run.publisher.console.name
  local is_told = TELLING_FORMATS[format] or format == "jsonl" and event.status ~= "rejected"
  if event.status == "rejected" and format ~= "github" then
    is_told = is_told and fd.is_terminal(console.STDOUT) and fd.is_terminal(console.STDERR)
  end
  if is_told then
    return
  end
  local tests = run.ledger.run.evidence
  local shown = tests and evidence.read(tests, event.reason == "check")
  local headline = event.detail
  if shown and not headline:find(shown.summary, 1, true) then
    headline = units.join("; ", headline, shown.summary)
  end
  if headline ~= "" then
    local lines = tables.concat({ "agentrun: " .. headline }, shown and evidence.lines(shown) or {})
    run.log:stderr(table.concat(lines, "\n    ") .. "\n")
    if event.advice then
      run.log:stderr(("agentrun: %s\n"):format(event.advice))
    end
  end
end

--- Writes the `end` event and the files, and returns the exit code.
---@param run agentrun.RunState
---@return integer
function ending.conclude(run)
  if run.approvals then
    run.approvals:close()
  end
  -- A signal that has arrived may be the cause of what went wrong, so it must be seen first.
  async.sleep(0)
  if run.checkout and run.checkout.note then
    run.checkout.note:conclude(run)
  end
  run.ledger:close()
  run.publisher:settle()
  local patch_target = open_remaining_outputs(run)
  for _, target in pairs(run.outputs.targets) do
    target.hurry = run:hurry()
  end
  if patch_target then
    write_patch(run, patch_target)
  end

  local decided, event = publish_end(run)
  explain(run, event)
  if run.ledger.run.interactive then
    console.err(screen_session.next_steps(run))
  end
  if decided.status == "finished" or decided.status == "failed" then
    run.outputs:discard_old()
  end
  local failures = run.publisher:close()
  for _, message in ipairs(failures) do
    run.log:stderr(("agentrun: %s\n"):format(message))
  end
  return run:leave(failures[1] and decided.exit_code == 0 and 1 or decided.exit_code)
end

return ending
