-- Reads a record's events as they were written, and closes one that has no end.

local check = require("agentrun.events.check")
local events = require("agentrun.events")
local failure = require("agentrun.base.failure")
local fs = require("agentrun.core.fs")
local history = require("agentrun.run.history")
local json = require("agentrun.core.json")
local path = require("agentrun.base.path")
local system = require("agentrun.core.system")
local tables = require("agentrun.base.tables")
local time = require("agentrun.base.time")
local unfinished = require("agentrun.events.unfinished")

local KILLED = {
  status = "interrupted",
  reason = "signal",
  detail = "agentrun was killed before the run had ended",
  advice = "Look through the workdir: what the agent changed was never measured or checked.",
}
local KILLED_ON_DRAFT = "The agent worked on a copy, and its work has no verdict. "
  .. "`agentrun diff %s` shows it; then `apply` or `continue` it."

--- `line` is the event's exact text. An event that was added to close the record has none.
---@alias history.Take fun(event: agentrun.Event, line?: string)

--- Whether a killed run's work lies in a draft, or has been recovered from one.
---@param past agentrun.PastRun
---@return boolean
local function has_draft(past)
  local has_patch = fs.stat(path.join(past.folder, history.PATCH)) ~= nil
  return history.needs_rescue(past) or has_patch and not past.has_snapshot
end

--- What stands in for a missing `end`.
---@param past agentrun.PastRun
---@param last_time string that of the last event
---@return unfinished.Verdict
local function verdict_of(past, last_time)
  local fields = { status = past.status, reason = past.reason, duration_ms = past.duration_ms }
  if past.status == "running" then
    fields.detail, last_time = "", events.timestamp()
  elseif past.status == "killed" then
    fields =
      tables.merge(KILLED, { advice = has_draft(past) and KILLED_ON_DRAFT:format(past.id) or nil })
  else
    fields.detail = "the end of this run's record is lost"
  end
  local ended_ms = time.parse_ms(last_time) or system.wall_ms()
  fields.duration_ms = fields.duration_ms or ended_ms - (time.parse_ms(past.started) or ended_ms)
  fields.time = last_time
  return fields
end

---@param line string
---@return agentrun.Event?
local function decode(line)
  local record = json.decode(line)
  local is_event = type(record) == "table" and type(record.type) == "string"
  return is_event and check(record) or nil
end

--- Gives each event to `take`. The last one is always an `end`.
---@param past agentrun.PastRun
---@param take history.Take
return function(past, take)
  local file <close>, message = fs.open_beneath(past.folder, history.EVENTS)
  if not file then
    failure.raise("usage", "the record of run %s is damaged: %s", past.id, message)
  end
  ---@cast file file*
  local tracker, last_time = unfinished.tracker(), past.started

  for line in file:lines("L") do
    -- A line without its end is still being written, or was when agentrun was killed.
    if line:sub(-1) ~= "\n" then
      break
    end
    local event = decode(line)
    if event then
      take(event, line)
      if event.type == "end" then
        return
      end
      tracker:add(event)
      last_time = event.time
    else
      local skipped = "skipped a damaged line of the record"
      local notice = { time = last_time, level = "warning", code = "history", message = skipped }
      take(events.make("notice", notice))
    end
  end

  for _, event in ipairs(tracker:close(verdict_of(past, last_time))) do
    if event.type == "end" or past.status ~= "running" then
      take(event)
    end
  end
end
