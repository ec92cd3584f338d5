-- A run as one self-contained page.

local changes = require("agentrun.report.formats.html.changes")
local field = require("agentrun.report.formats.common.field")
local markup = require("agentrun.report.formats.common.markup")
local overview = require("agentrun.report.formats.html.overview")
local page = require("agentrun.report.formats.html.page")
local summary = require("agentrun.report.formats.common.summary")
local test_changes = require("agentrun.report.formats.html.tests")
local timeline = require("agentrun.report.formats.html.timeline")
local units = require("agentrun.report.formats.common.units")
local usage = require("agentrun.report.formats.html.usage")

local tag = markup.tag

local MAX_NAME_BYTES = 100
--- From a task's folder.
local BATCH_PAGE = "../../batch.html"

---@param run formats.Summary
---@param view agentrun.View
---@return formats.Section[]
local function sections_of(run, view)
  local sections = {}
  local function add(section)
    sections[#sections + 1] = section
  end
  add(test_changes(run))
  add(overview.checks(run))
  add(changes.section(run, view.diff))
  add(overview.task(run))
  add(view.state.timeline:section())
  add(overview.hosts(run))
  add(view.state.usage:section(run))
  add(overview.facts(run))
  return sections
end

---@param run formats.Summary
---@return string
local function about(run)
  local day, time = field.line(run.start.time or run.ending.time):match("^([%d-]+)T(%d+:%d+)")
  return units.join(
    " · ",
    field.head(field.line(run.start.runtime), MAX_NAME_BYTES),
    run.model and field.head(run.model, MAX_NAME_BYTES),
    day and ("%s %s UTC"):format(day, time)
  )
end

---@type agentrun.Format
return {
  wants_diff = true,
  event = function(event, view)
    local state = view.state
    if not state.timeline then
      state.timeline, state.usage = timeline.new(), usage.new()
    end
    state.timeline:add(event)
    state.usage:add(event)
    local run = summary.add(state, event)
    if event.type == "end" then
      local task = field.word(event.task)
      local place = task
        and { tag("a", { href = BATCH_PAGE }, "Batch"), " / ", tag("b", task), " · " }
      return page({
        title = units.join(": ", task, run.verdict.title or "report"),
        about = { place or false, about(run) },
        verdict = overview.verdict(run),
        sections = sections_of(run, view),
      })
    end
  end,
}
