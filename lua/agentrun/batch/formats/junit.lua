-- A summary as JUnit XML: a suite for each runtime and model, and a test case for each task.

local field = require("agentrun.report.formats.common.field")
local looks = require("agentrun.batch.formats.looks")
local markup = require("agentrun.report.formats.common.markup")
local units = require("agentrun.report.formats.common.units")

local tag = markup.tag

local MAX_MESSAGE_BYTES = 300

-- A failure is work that fell short. Any other status is an error: the work was never judged.
local FAILURES = { review = true, failed = true, timeout = true, limit = true }

---@param duration_ms number
---@return string
local function seconds(duration_ms)
  return ("%.3f"):format(duration_ms / 1000)
end

---@param result batch.Result
---@param class string
---@return formats.Markup
local function test_case(result, class)
  local message = units.join(": ", looks.label(result), looks.why(result))
  local problem =
    { type = result.reason or result.status, message = field.head(message, MAX_MESSAGE_BYTES) }
  return tag(
    "testcase",
    { classname = class, name = result.id, time = seconds(result.duration_ms) },
    result.status ~= "finished"
      and tag(FAILURES[result.status] and "failure" or "error", problem, result.detail),
    result.folder
      and tag(
        "system-out",
        units.join("\n", looks.shown(result), "Its files are in " .. looks.place(result.folder))
      )
  )
end

---@param tally batch.Tally
---@param failures integer
---@return table
local function counts(tally, failures)
  local errors = tally.tasks - tally.passed - failures
  return {
    tests = tally.tasks,
    failures = failures,
    errors = errors,
    time = seconds(tally.duration_ms),
  }
end

---@param group batch.Tally
---@return formats.Markup
local function properties(group)
  local keys = { "runtime", "model", "pass_rate", "cost_usd", "tokens" }
  return tag(
    "properties",
    markup.each(keys, function(key)
      return group[key] and tag("property", { name = key, value = group[key] })
    end)
  )
end

---@type batch.Format
return function(summary, view)
  local suites, failures = {}, 0
  for _, group in ipairs(summary.groups) do
    suites[group] = { name = units.join(" ", group.runtime, group.model), failures = 0, cases = {} }
  end
  for result in summary.results() do
    local suite, failure = suites[summary.group_of(result)], FAILURES[result.status] and 1 or 0
    suite.failures, failures = suite.failures + failure, failures + failure
    table.insert(suite.cases, { "  ", test_case(result, suite.name), "\n" })
  end
  local elements = markup.each(summary.groups, function(group)
    local suite = suites[group]
    local head = { "\n  ", properties(group), "\n" }
    return {
      tag("testsuite", { name = suite.name }, counts(group, suite.failures), head, suite.cases),
      "\n",
    }
  end)
  local root =
    tag("testsuites", { name = summary.name }, counts(summary.totals, failures), "\n", elements)
  view.write('<?xml version="1.0" encoding="UTF-8"?>\n' .. root.source .. "\n")
end
