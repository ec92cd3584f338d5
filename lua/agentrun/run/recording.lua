-- Plays our own events back. What was measured stands; what scripts decided is decided again.

local calls = require("agentrun.events.calls")
local check = require("agentrun.events.check")
local events = require("agentrun.events")
local failure = require("agentrun.base.failure")
local hooks = require("agentrun.verdict.hooks")
local json = require("agentrun.core.json")
local judge = require("agentrun.verdict.judge")
local judging = require("agentrun.run.judging")
local layer = require("agentrun.config.layer")
local ledger = require("agentrun.events.ledger")
local loop = require("agentrun.core.loop")
local records = require("agentrun.base.record")
local schema = require("agentrun.events.schema")
local signals = require("agentrun.base.signals")
local tables = require("agentrun.base.tables")
local time = require("agentrun.base.time")
local unfinished = require("agentrun.events.unfinished")
local usage = require("agentrun.events.usage")
local verdict = require("agentrun.verdict")

local recording = {}

local MAX_LINE_BYTES, MAX_DEPTH = 512 << 20, 1000
--- Room for a `changes` event of a million files.
local MAX_VALUES = 8000000

--- The key whose owner decides who may lift a recorded ending.
local LIMIT_KEYS = {
  timeout = "timeout",
  idle = "idle_timeout",
  turns = "max_turns",
  tokens = "max_tokens",
  cost = "max_cost",
  memory = "memory",
}

--- What can end a run after its agent has finished, without any script having a say.
local BREAKDOWNS = { crashed = true, setup = true, sandbox = true, usage = true }

local NO_END = { status = "failed", reason = "incomplete", detail = "the recording has no end" }

--- How a recording begins after a shell or a tool has saved it in another form.
local OTHER_FORMS = {
  { "^[\254\255][\254\255]", "is UTF-16; save it as UTF-8" },
  { "^\31\139", "is compressed; unpack it with gunzip" },
  { '^%s*%[%s*{%s*"', "is one JSON array; make a line of each item with jq -c '.[]'" },
  { '^{\r?\n%s+"', "has records that span lines; join them with jq -c ." },
  { "^[^\n]*}\r{", "has carriage returns for line ends; change them to newlines" },
}

--- Returns the function that reads on. It refuses a file that is not one JSON record a line.
---@param file agentrun.Stream
---@param name string
---@return fun(): string?
function recording.chunks(file, name)
  local forms = OTHER_FORMS
  return function()
    local chunk = file:read()
    for _, form in ipairs(forms) do
      failure.unless("usage", not (chunk or ""):find(form[1]), name .. " " .. form[2])
    end
    forms = {}
    return chunk
  end
end

--- A record as an event, if it is one.
---@param record table
---@return agentrun.Event?, record.Fault?
local function event_of(record)
  local is_known, _, fault = records.check("an event", record.schema, schema.VERSION)
  if fault == "newer" then
    return nil, fault
  elseif not is_known or type(record.type) ~= "string" then
    return nil
  end
  record.time = record.time or events.timestamp()
  local event, is_damaged = check(record)
  -- A wrong type in the others may be the work of a hook, and no verdict rests on them.
  if is_damaged and schema.row(event.type).fixed then
    return event, "damaged"
  end
  return event
end

--- Reads a file of events. A line that is no event is given as nil and its number.
---@param next_chunk fun(): string?
---@param take fun(event?: agentrun.Event, line: integer, fault?: record.Fault)
function recording.each_event(next_chunk, take)
  local reader = json.reader(MAX_LINE_BYTES, MAX_DEPTH, MAX_VALUES)
  repeat
    local chunk = next_chunk()
    if chunk then
      reader:feed(chunk)
    else
      reader:finish()
    end
    for record, line in reader.next, reader do
      local event, fault = event_of(record or {})
      take(event, line, fault)
    end
  until not chunk
end

--- A recorded check or limit is the project's only if today's project file has it too.
---@param run agentrun.RunState
---@param key? string
---@param matches fun(value: any): any
---@return agentrun.Layer
local function owner_of(run, key, matches)
  return tables.find(layer.with_extended({ run.config.own }), function(file)
    local value = key and file.declared[key]
    return value and matches(value)
  end) or run.config.command_line
end

---@param run agentrun.RunState
---@param event agentrun.Event
local function replay_check(run, event)
  if event.kind == "setup" then
    run.ledger:record(event)
  elseif event.kind ~= "policy" then
    local owner = owner_of(run, "checks", function(checks)
      return tables.find(checks, function(declared)
        return (declared.name or declared.line) == event.name
      end)
    end)
    event.kind = "check"
    judge.report(judging.case(run), event, owner)
  end
end

--- Whether the run was refused, stopped from outside or broken, rather than judged.
---@param last table
---@return boolean
local function was_cut_short(last)
  if last.status == "rejected" or last.status == "interrupted" or last.reason == "protected" then
    return true
  end
  -- The patch that was kept is masked, so no policy would find the secret again.
  if (last.detail or ""):find("^the patch would hold a secret") then
    return true
  end
  local broke_after_agent = last.agent ~= nil and last.agent.status == "finished"
  return broke_after_agent and BREAKDOWNS[last.reason] ~= nil and not last.overridden
end

--- Whether only a check or a policy kept the run from passing. Without its event, a replay would.
---@param last table
---@return boolean
local function blames_check(last)
  local has_finished = last.agent ~= nil and last.agent.status == "finished"
  return has_finished and last.reason == "check" and not last.overridden
end

--- Whether the run would have gone to review, had nothing else failed it.
---@param summary agentrun.Run
---@return boolean
local function has_doubts(summary)
  local evidence = summary.evidence
  if not evidence or evidence.accepted then
    return false
  end
  local doubted = tables.find(evidence.tests, function(test)
    return test.is_doubted
  end)
  -- An unknown runner names no tests.
  local has_shown_nothing = summary.checks_passed and evidence.files[1] and not evidence.evidence
  return doubted ~= nil or has_shown_nothing == true
end

--- A run that was cut short ends the same way again.
---@param run agentrun.RunState
---@param last agentrun.Event
local function replay_end(run, last)
  local is_fixed = was_cut_short(last)
  local agent = not is_fixed and last.agent or last
  local summary, total = run.ledger.run, usage.new()
  for model, counts in pairs(last.usage and last.usage.by_model or {}) do
    usage.add(total, counts, model)
  end
  summary.usage, summary.result, summary.exit_code =
    ledger.shaped(total), last.result, last.exit_code
  summary.answered = agent.status == "finished"
  run.ledger.session_id, run.recorded_end = last.session_id, last

  -- A memory kill can also come after the agent, in a check.
  local ended = last.reason == "memory" and last or agent
  if ended.status ~= "finished" then
    local status = verdict.is_status(ended.status) and ended.status or "failed"
    local key = LIMIT_KEYS[ended.reason]
    local signal = status == "interrupted" and math.tointeger(last.signal) or nil
    table.insert(run.findings.list, 1, {
      status = status,
      reason = calls.reason(ended.reason),
      detail = ended.detail or "",
      signal = signal,
      exit_code = status == "interrupted" and signals.exit_code(signal or loop.SIGINT) or nil,
      resets_at = time.parse_s(last.resets_at),
      fixed = is_fixed or ended.reason == "setup",
      owner = (key or status ~= "failed") and owner_of(run, key, function()
        return true
      end) or nil,
    })
  end
  if last.status == "review" and ended ~= last then
    local reason, detail = calls.reason(last.reason), last.detail
    run.findings:add({ status = "review", reason = reason, detail = detail, fixed = true })
  elseif last.status ~= "finished" and has_doubts(summary) then
    local detail = "the checks passed only because the agent changed what judges it"
    run.findings:add({ status = "review", reason = "tests_changed", detail = detail, fixed = true })
  end
  run.findings.agent = agent
end

--- Leaves out the last one, since the replay writes an `end` of its own.
---@param run agentrun.RunState
---@param closings agentrun.Event[]
local function record_closings(run, closings)
  for index = 1, #closings - 1 do
    run.ledger:record(closings[index])
  end
end

--- What a recording says besides the events that are played back.
---@class agentrun.Replayed
---@field run_id? string
---@field has_changes? boolean they were measured
---@field policies agentrun.Event[] their results in the last attempt

---@param replayed agentrun.Replayed
---@param event agentrun.Event
local function note(replayed, event)
  if event.type == "start" then
    replayed.run_id = event.run_id
  elseif event.type == "prompt" then
    replayed.policies = {}
  elseif event.type == "changes" then
    replayed.has_changes = true
  elseif event.type == "check" and event.kind == "policy" then
    table.insert(replayed.policies, event)
  end
end

---@param run agentrun.RunState
---@param file agentrun.Stream
---@param name string
---@return agentrun.Replayed
function recording.replay(run, file, name)
  local replayed = { policies = {} }
  local tracker, last, has_failed_check = unfinished.tracker(), nil, false
  local function take(event, line)
    local has_started = run.ledger.run.runtime ~= nil
    if
      not has_started and not (event and (event.type == "start" or event.type == "end"))
      or event and last
    then
      local remedy = last and "replay one run at a time"
        or "for a runtime's own output, name the runtime first"
      failure.raise("usage", "%s:%d is not what agentrun writes there; %s", name, line, remedy)
    elseif not event then
      run.log:notice(
        "warning",
        "skipped_line",
        ("skipped line %d, which is not an event"):format(line)
      )
    elseif event.type == "end" then
      last = event
    elseif event.type == "check" then
      has_failed_check = has_failed_check or not event.passed
      replay_check(run, event)
    elseif event.type == "prompt" then
      run.findings:forget_checks()
      run.ledger:record(event)
    elseif not (event.type == "notice" and event.code == "verdict") then
      local superseded = tracker:add(event)
      if superseded then
        record_closings(run, unfinished.close({ superseded }, NO_END))
      end
      run.ledger:record(event)
    end
  end

  for _, key in ipairs({ "max_turns", "max_tokens", "max_cost" }) do
    if run.config.command_line.values[key] then
      failure.raise(
        "usage",
        "a budget can be replayed only on a runtime's own output; name the runtime"
      )
    end
  end
  run.publisher.hooks = hooks.highest_first(run.config, "on_event")
  -- Also when the rest of the file is refused.
  local _ <close> = setmetatable({}, {
    __close = function()
      record_closings(run, tracker:close(last or NO_END))
    end,
  })
  local next_chunk = recording.chunks(file, name)
  recording.each_event(function()
    run.log:wait_for_output(run.stop.interrupted)
    return next_chunk()
  end, function(event, line, fault)
    if fault == "newer" then
      failure.raise("usage", "a newer agentrun wrote %s; upgrade this one", name)
    elseif fault then
      failure.raise("usage", "line %d of %s is damaged; replay what agentrun wrote", line, name)
    end
    take(event, line)
    note(replayed, event or {})
  end)
  failure.unless(
    "usage",
    last or run.ledger.run.runtime,
    name .. " is empty; name a file of events"
  )
  local remedy = " has lost the check that failed; replay what agentrun wrote"
  failure.unless("usage", has_failed_check or not (last and blames_check(last)), name .. remedy)
  replay_end(run, last or NO_END)
  return replayed
end

return recording
