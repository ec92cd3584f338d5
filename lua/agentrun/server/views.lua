-- The parts of the HTML report that the inspector shows, made of a conversation's stored events.

local async = require("agentrun.base.async")
local changes = require("agentrun.report.formats.html.changes")
local check = require("agentrun.events.check")
local failure = require("agentrun.base.failure")
local json = require("agentrun.core.json")
local logs = require("agentrun.server.store.logs")
local markup = require("agentrun.report.formats.common.markup")
local overview = require("agentrun.report.formats.html.overview")
local parts = require("agentrun.report.formats.html.parts")
local summary = require("agentrun.report.formats.common.summary")
local test_changes = require("agentrun.report.formats.html.tests")

local tag = markup.tag

local OPEN_LINES = 80
--- That command would go on outside the session, whose timeline would never show it.
local CONTINUE_COMMAND = "agentrun continue %w+ [%l -]*%-p TEXT"

local views = {}

---@param record server.Record
---@param first integer
---@param last integer
---@return formats.Summary
local function summary_of(record, first, last)
  local state, after = {}, first - 1
  while after < last do
    async.sleep(0) -- A long run must not hold up the other sessions.
    local lines = record:read(logs.RUN, after)
    failure.unless("session_not_found", lines[1], "the session has been deleted")
    for index = 1, math.min(#lines, last - after) do
      summary.add(state, (check(json.decode(lines[index]))))
    end
    after = after + #lines
  end
  return state.summary
end

---@param section? formats.Section
---@return formats.Markup?
local function element_of(section)
  return section and tag("section." .. section.id, parts.heading(section), section.content)
end

--- What failed in a `check`; or for an `end`, its run's tests in doubt, changes and verdict.
---@param record server.Record
---@param sequence integer the event's
---@param start? integer that of its run's `start`, which a rejected run lacks
---@param patch? file*
---@return string html
function views.render(record, sequence, start, patch)
  local line = sequence > 0 and record:read(logs.RUN, sequence - 1)[1]
  local event = check(line and json.decode(line) or { type = "none" })
  if event.type == "check" then
    return tag("body", overview.check_body(summary.check(event))).source
  end
  local first = start or sequence
  local is_end = event.type == "end" and first > 0 and first <= sequence
  failure.unless("not_found", is_end, "only a check and a run's end have a view")
  local run = summary_of(record, first, sequence)
  local advice, diff = run.verdict.advice, patch and patch:read(changes.MAX_PATCH_BYTES)
  run.verdict.advice = advice and advice:gsub(CONTINUE_COMMAND, "send another prompt")
  return tag(
    "body",
    element_of(test_changes(run)),
    element_of(changes.section(run, diff, OPEN_LINES)),
    overview.verdict(run)
  ).source
end

return views
