-- What a report needs to know of a whole run, gathered from its events in bounded space.

local check = require("agentrun.events.check")
local evidence = require("agentrun.report.formats.common.evidence")
local field = require("agentrun.report.formats.common.field")
local hosts = require("agentrun.report.formats.common.hosts")
local units = require("agentrun.report.formats.common.units")
local wording = require("agentrun.report.formats.common.wording")

local MAX_ITEMS = 500
local MAX_LINE_BYTES = 1000
local MAX_OUTPUT_BYTES = 8 * 1024
local MAX_TEXT_BYTES = 100 * 1000

--- The first items of a list. `total` also counts those that were not kept.
---@class formats.List<T>: { [integer]: T, total: integer }

---@class formats.Check
---@field kind "setup"|"check"|"policy"
---@field name string
---@field passed boolean
---@field detail string
---@field excerpt? string the lines of its output that look like failures
---@field output? string all of it, where `detail` is only its end
---@field failing formats.List<formats.Test>
---@field duration_ms? number

---@class formats.Host
---@field address string
---@field reason? string
---@field remedy? string

---@class formats.File
---@field path string
---@field kind string
---@field added_lines? number
---@field removed_lines? number
---@field ignored? boolean
---@field rebuilt? boolean
---@field unread? boolean

---@class formats.Verdict
---@field status string
---@field title? string nil for a status that this version does not know
---@field reason? string
---@field detail? string
---@field advice? string
---@field overridden? string
---@field evidence? string
---@field shown? string what the checks have shown, unless `detail` says it
---@field result? string
---@field duration_ms? number

--- Every string in it is clean, except in `start` and `ending`, which are the events themselves.
---@class formats.Summary
---@field start table
---@field ending table
---@field verdict formats.Verdict
---@field prompt? string the first
---@field setup formats.List<formats.Check>
---@field failed formats.List<formats.Check> of the last attempt, and any failed setup
---@field passed formats.List<formats.Check> of the last attempt
---@field evidence? formats.Evidence of the last attempt
---@field attempts integer
---@field files formats.List<formats.File>
---@field file_count? string in words
---@field line_totals { added_lines: number, removed_lines: number }
---@field refused formats.List<formats.Host>
---@field allowed formats.List<formats.Host>
---@field warnings formats.List<string>
---@field tools integer
---@field model? string
---@field commit? string the tip of the branch that the run made, if it has commits
---@field agent_was_last boolean no check has run since the agent last did something
local Summary = {}
Summary.__index = Summary

---@param list table
---@param item any
local function append(list, item)
  list.total = list.total + 1
  if #list < MAX_ITEMS then
    list[#list + 1] = item
  end
end

---@param value? string
---@return string?
local function short_line(value)
  local line = field.word(value)
  return line and field.head(line, MAX_LINE_BYTES)
end

---@param value? string
---@param max_bytes integer
---@return string?
local function short_text(value, max_bytes)
  local text = field.text(value)
  return text:find("%S") and field.head(text, max_bytes) or nil
end

local summary = {}

---@param event agentrun.Event
---@return formats.Check
function summary.check(event)
  return {
    kind = (event.kind == "setup" or event.kind == "policy") and event.kind or "check",
    name = short_line(event.name) or "(unnamed)",
    passed = event.passed,
    detail = field.tail(field.text(event.detail), MAX_OUTPUT_BYTES),
    excerpt = short_text(event.excerpt, MAX_OUTPUT_BYTES),
    output = event.output and field.text(event.output),
    failing = evidence.failing(event),
    duration_ms = event.duration_ms,
  }
end

---@param event agentrun.Event
---@return formats.Host
function summary.host(event)
  return {
    address = field.head(hosts.address(event), MAX_LINE_BYTES),
    reason = short_line(event.reason),
    remedy = hosts.remedy(event),
  }
end

---@type table<string, fun(run: formats.Summary, event: agentrun.Event)>
local take = {}

function take.start(run, event)
  run.start, run.model = event, short_line(event.model)
  for _, note in ipairs(event.notes) do
    append(run.warnings, short_line(note) or "")
  end
end

function take.prompt(run, event)
  run.prompt = run.prompt or short_text(event.text, MAX_TEXT_BYTES)
  run.agent_was_last = true
end

function take.text(run)
  run.agent_was_last = true
end

function take.tool(run)
  run.tools = run.tools + 1
  run.agent_was_last = true
end

function take.usage(run, event)
  if not event.parent then
    run.model = short_line(event.model) or run.model
  end
end

function take.network(run, event)
  append(event.allowed and run.allowed or run.refused, summary.host(event))
end

function take.notice(run, event)
  if event.level == "warning" or event.level == "error" then
    append(run.warnings, short_line(event.message) or "")
  end
end

--- When the agent has worked since the last check, a new attempt is being judged.
function take.check(run, event)
  local result = summary.check(event)
  if result.kind == "setup" then
    return append(result.passed and run.setup or run.failed, result)
  end
  if run.agent_was_last then
    run.failed, run.passed, run.evidence = { total = 0 }, { total = 0 }, nil
    run.attempts, run.agent_was_last = run.attempts + 1, false
  end
  append(result.passed and run.passed or run.failed, result)
end

function take.tests(run, event)
  run.evidence = evidence.read(event, run.failed.total > 0)
end

function take.changes(run, event)
  local files, count = units.changed_files(event.files)
  run.file_count = count
  run.files, run.line_totals = { total = #files }, units.line_totals(files)
  for index = 1, math.min(#files, MAX_ITEMS) do
    local file = files[index]
    run.files[index] = {
      path = short_line(file.path) or "",
      kind = (file.kind == "added" or file.kind == "deleted") and file.kind or "modified",
      added_lines = file.added_lines,
      removed_lines = file.removed_lines,
      ignored = file.ignored,
      rebuilt = file.rebuilt,
      unread = file.unread,
    }
  end
end

function take.delivery(run, event)
  run.commit = event.commit ~= event.base and short_line(event.commit) or nil
end

take["end"] = function(run, event)
  local shown = short_line(event.evidence_detail) or run.evidence and run.evidence.summary
  run.ending = event
  run.verdict = {
    status = short_line(event.status) or "unknown",
    title = (wording.statuses[event.status] or {}).title,
    reason = short_line(event.reason),
    detail = short_text(event.detail, MAX_OUTPUT_BYTES),
    advice = short_line(event.advice),
    overridden = short_line(event.overridden),
    evidence = short_line(event.evidence),
    shown = shown and not event.detail:find(shown, 1, true) and shown or nil,
    result = short_text(event.result, MAX_TEXT_BYTES),
    duration_ms = event.duration_ms,
  }
end

--- Every check that was kept, the failed ones first.
---@return formats.Check[] checks
---@return integer left_out
function Summary:checks()
  local checks, total = {}, 0
  for _, list in ipairs({ self.failed, self.setup, self.passed }) do
    table.move(list, 1, #list, #checks + 1, checks)
    total = total + list.total
  end
  return checks, total - #checks
end

--- The headline figures that are known, each as its name and its value.
---@return { [1]: string, [2]: string }[]
function Summary:figures()
  local usage, figures = units.figures(self.ending.usage), {}
  for _, figure in ipairs({
    { "Duration", units.duration(self.verdict.duration_ms) },
    { "Attempts", self.attempts > 1 and tostring(self.attempts) },
    { "Tool calls", self.tools > 0 and tostring(self.tools) },
    { "Tokens in", usage.input },
    { "Tokens out", usage.output },
    { "Cached", usage.cached },
    { "Cost", usage.cost },
  }) do
    figures[#figures + 1] = figure[2] and figure or nil
  end
  return figures
end

--- Adds an event to the summary that is kept in a format's state.
---@param state table
---@param event agentrun.Event
---@return formats.Summary
function summary.add(state, event)
  state.summary = state.summary
    or setmetatable({
      start = check({ type = "start" }),
      ending = check({ type = "end" }),
      verdict = { status = "running", title = wording.statuses.running.title },
      setup = { total = 0 },
      failed = { total = 0 },
      passed = { total = 0 },
      attempts = 0,
      files = { total = 0 },
      line_totals = units.line_totals({}),
      refused = { total = 0 },
      allowed = { total = 0 },
      warnings = { total = 0 },
      tools = 0,
      agent_was_last = false,
    }, Summary)
  if take[event.type] then
    take[event.type](state.summary, event)
  end
  return state.summary
end

return summary
