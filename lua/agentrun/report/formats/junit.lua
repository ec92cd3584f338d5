-- A JUnit XML report: one test case for the verdict, and one for each check and policy.

local evidence = require("agentrun.report.formats.common.evidence")
local field = require("agentrun.report.formats.common.field")
local hosts = require("agentrun.report.formats.common.hosts")
local markup = require("agentrun.report.formats.common.markup")
local summary = require("agentrun.report.formats.common.summary")
local tables = require("agentrun.base.tables")
local units = require("agentrun.report.formats.common.units")

local tag = markup.tag

local MAX_MESSAGE_BYTES = 300

-- A failure is work that fell short. Any other status is an error: the work was never judged.
local OUTCOMES = {
  finished = "passed",
  review = "failure",
  failed = "failure",
  timeout = "failure",
  limit = "failure",
  running = "skipped",
}

---@class formats.TestCase
---@field class string
---@field name string
---@field outcome "passed"|"failure"|"error"|"skipped"
---@field type string
---@field message string
---@field detail string
---@field output? string
---@field duration_ms? number

---@param duration_ms? number
---@return string
local function seconds(duration_ms)
  return ("%.3f"):format((duration_ms or 0) / 1000)
end

---@param run formats.Summary
---@return formats.TestCase
local function verdict_case(run)
  local verdict = run.verdict
  local advice = { verdict.advice }
  for _, host in ipairs(run.refused) do
    advice[#advice + 1] = hosts.refusal(host)
  end
  local changed = run.evidence and table.concat(evidence.lines(run.evidence), "\n")
  local shown = units.join("\n", verdict.shown, changed)
  local output = verdict.result
  if verdict.status == "finished" and run.evidence then
    output = units.join("\n\n", shown, output)
  end
  return {
    class = "agentrun",
    name = "verdict",
    outcome = OUTCOMES[verdict.status] or "error",
    type = verdict.reason or verdict.status,
    message = units.join(": ", verdict.status, field.word(verdict.detail)),
    detail = units.join("\n", verdict.detail, shown, table.concat(advice, "\n")),
    output = output,
    duration_ms = verdict.duration_ms,
  }
end

---@param check formats.Check
---@return string
local function why_failed(check)
  if check.kind == "policy" and field.word(check.detail) then
    return field.line(check.detail)
  end
  local names = tables.collect(check.failing, function(test)
    return test.id
  end)
  return units.join(": ", check.name .. " failed", table.concat(names, ", "))
end

---@param run formats.Summary
---@return formats.TestCase[]
local function cases_of(run)
  local cases, seen = { verdict_case(run) }, {}
  for _, check in ipairs((run:checks())) do
    -- Servers show only one of several cases with the same name.
    seen[check.name] = (seen[check.name] or 0) + 1
    cases[#cases + 1] = {
      class = "agentrun." .. check.kind,
      name = units.join(" #", check.name, seen[check.name] > 1 and tostring(seen[check.name])),
      outcome = check.passed and "passed" or "failure",
      type = check.kind,
      message = why_failed(check),
      detail = evidence.failure(check, math.maxinteger),
      output = check.passed and check.detail ~= "" and check.detail or nil,
      duration_ms = check.duration_ms,
    }
  end
  return cases
end

---@param case formats.TestCase
---@return any[]
local function case_element(case)
  local problem = { type = case.type, message = field.head(case.message, MAX_MESSAGE_BYTES) }
  local element = tag(
    "testcase",
    { classname = case.class, name = case.name, time = seconds(case.duration_ms) },
    case.outcome == "skipped" and tag("skipped"),
    (case.outcome == "failure" or case.outcome == "error")
      and tag(case.outcome, problem, case.detail),
    case.output and tag("system-out", case.output)
  )
  return { "  ", element, "\n" }
end

---@param run formats.Summary
---@return formats.Markup
local function properties(run)
  local usage = run.ending.usage
  local pairs_in_order = {
    { "status", run.verdict.status },
    { "reason", run.verdict.reason },
    { "evidence", run.verdict.evidence },
    { "runtime", run.start.runtime },
    { "model", run.model },
    { "run_id", run.start.run_id },
    { "input_tokens", units.input_total(usage) },
    { "output_tokens", usage.output_tokens },
    { "cost_usd", usage.cost_usd },
  }
  local elements = markup.each(pairs_in_order, function(pair)
    local value = field.word(pair[2])
    return value
      and tag("property", { name = pair[1], value = field.head(value, MAX_MESSAGE_BYTES) })
  end)
  return tag("properties", elements)
end

---@type agentrun.Render
return function(event, view)
  local run = summary.add(view.state, event)
  if event.type ~= "end" then
    return nil
  end
  local cases = cases_of(run)
  local counts = { passed = 0, failure = 0, error = 0, skipped = 0 }
  for _, case in ipairs(cases) do
    counts[case.outcome] = counts[case.outcome] + 1
  end
  local totals = {
    name = "agentrun",
    tests = #cases,
    failures = counts.failure,
    errors = counts.error,
    time = seconds(run.verdict.duration_ms),
  }
  local began = field.line(run.start.time or event.time):match("^%d+%-%d+%-%d+T%d+:%d+:%d+")
  local suite = tag(
    "testsuite",
    totals,
    { skipped = counts.skipped, timestamp = began },
    { "\n  ", properties(run), "\n" },
    markup.each(cases, case_element)
  )
  return '<?xml version="1.0" encoding="UTF-8"?>\n'
    .. tag("testsuites", totals, "\n", suite, "\n").source
    .. "\n"
end
