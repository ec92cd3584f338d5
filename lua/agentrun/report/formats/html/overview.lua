-- The parts of the page that come straight from the summary: verdict, checks, hosts and facts.

local answers = require("agentrun.report.formats.html.answers")
local field = require("agentrun.report.formats.common.field")
local markup = require("agentrun.report.formats.common.markup")
local parts = require("agentrun.report.formats.html.parts")
local tables = require("agentrun.base.tables")
local units = require("agentrun.report.formats.common.units")
local wording = require("agentrun.report.formats.common.wording")

local tag = markup.tag

local MAX_OUTPUTS = 20
local MAX_WARNINGS = 5
local MAX_FACT_BYTES = 2000

local overview = {}

---@param run formats.Summary
---@return formats.Markup
function overview.verdict(run)
  local verdict = run.verdict
  local warnings = markup.each(run.warnings, function(warning, index)
    return index <= MAX_WARNINGS and tag("p.aside", tag("b", "Note"), tag("span", warning))
  end)
  local reason = verdict.reason and { " ", tag("code", verdict.reason) }
  local figures = tables.collect(run:figures(), function(figure)
    return figure[1] ~= "Cost" and figure
  end)
  return parts.verdict(verdict.status, {
    tag("h1", verdict.title or verdict.status, reason),
    verdict.detail and parts.detail(verdict.detail) or false,
    verdict.advice and tag("p.aside", tag("b", "Next"), tag("span", verdict.advice)) or false,
    verdict.overridden and tag(
      "p.aside",
      tag("b", "Script"),
      tag("span", "changed the verdict from ", verdict.overridden)
    ) or false,
    warnings,
    run.warnings.total > MAX_WARNINGS
      and tag("p.aside", tag("b"), "More notes are in the timeline."),
  }, figures, answers(run))
end

--- What failed comes first. The output follows, scrolled to its end.
---@param check formats.Check
---@return (formats.Markup|false)[]|false
function overview.check_body(check)
  local tests = markup.each(check.failing, function(test)
    return tag("li", tag("b", test.id), test.note and tag("span", test.note))
  end)
  local more = parts.left_out(check.failing.total - #tests, "test")
  local failures = tests[1] and tag("ul.failures", tests, more and tag("li", more))
    or check.excerpt and tag("pre.failures", check.excerpt)
  local output = check.detail ~= ""
    and tag("div.ending", { tabindex = 0 }, tag("pre", check.detail))
  local whole = check.output
    and tag("details.whole", tag("summary", "Whole output"), tag("pre", check.output))
  return (failures or output) and { failures or false, output, whole or false }
end

---@param run formats.Summary
---@return formats.Section?
function overview.checks(run)
  local checks, left_out = run:checks()
  local rows = markup.each(checks, function(check, index)
    local line = {
      tag("span.kind", check.kind),
      tag("span.title", check.name),
      tag("span.badge", check.passed and "passed" or "failed"),
      tag("span.meta", units.duration(check.duration_ms)),
    }
    local body = index <= MAX_OUTPUTS and overview.check_body(check)
    local classes = check.passed and "check" or "check.problem"
    return parts.row(classes, line, body and tag("div.body", body), not check.passed)
  end)
  local total = #checks + left_out
  return rows[1]
    and {
      id = "checks",
      title = "Checks",
      note = run.failed[1] and ("%d of %d failed"):format(run.failed.total, total)
        or total .. " passed",
      content = tag(
        "div.card",
        rows,
        parts.left_out(#checks - MAX_OUTPUTS, "output"),
        parts.left_out(left_out, "check")
      ),
    }
end

---@param run formats.Summary
---@return formats.Section?
function overview.task(run)
  local function block(title, text)
    return text and tag("div.exchange", tag("h3", title), tag("p.prose", { tabindex = 0 }, text))
  end
  local content = tag("div.card", block("Prompt", run.prompt), block("Answer", run.verdict.result))
  return (run.prompt or run.verdict.result) and { id = "task", title = "Task", content = content }
end

---@param run formats.Summary
---@return formats.Section?
function overview.hosts(run)
  local refused = markup.each(run.refused, function(host)
    return parts.row("host.problem", {
      tag("span.title", host.address),
      host.remedy and tag("code.remedy", { title = "The option that would allow it" }, host.remedy)
        or false,
      tag("span.badge", units.join(": ", "refused", wording.refusals[host.reason] or host.reason)),
    })
  end)
  local allowed = markup.each(run.allowed, function(host)
    return parts.row("host", { tag("span.title", host.address), tag("span.badge", "allowed") })
  end)
  local total = run.refused.total + run.allowed.total
  return total > 0
      and {
        id = "hosts",
        title = "Hosts",
        note = ("%d refused, %d allowed"):format(run.refused.total, run.allowed.total),
        content = tag(
          "div.card",
          refused,
          allowed,
          parts.left_out(total - #refused - #allowed, "host")
        ),
      }
    or nil
end

---@param values string[]
---@return string
local function listed(values)
  return table.concat(markup.each(values, field.line), ", ")
end

--- The names of the flags that have this value.
---@param flags table<string, boolean>
---@param wanted boolean
---@return string
local function flags_that_are(flags, wanted)
  local names = {}
  for name, value in pairs(flags) do
    names[#names + 1] = value == wanted and field.line(name) or nil
  end
  table.sort(names)
  return table.concat(names, ", ")
end

---@param run formats.Summary
---@return formats.Section?
function overview.facts(run)
  local start, network, credentials = run.start, run.start.network, run.start.credentials
  -- A run that was rejected has no `start`, and says nothing of isolation.
  local isolation = start.sandbox ~= "" and start.isolation or {}
  local facts = {
    { "Run", start.run_id },
    { "Folder", start.cwd },
    { "Branch", run.ending.branch },
    { "Sandbox", start.sandbox },
    { "Isolated", flags_that_are(isolation, true) },
    { "Not isolated", flags_that_are(isolation, false) },
    { "Network", units.join(": ", field.word(network.mode), listed(network.allow)) },
    {
      "Credentials",
      units.join(", from ", field.word(credentials.mode), field.word(credentials.source)),
    },
    { "Variables removed", listed(start.env_removed) },
    { "Session", run.ending.session_id },
    { "Runtime's exit code", run.ending.exit_code },
    { "agentrun", start.version },
  }
  local rows = {}
  for _, fact in ipairs(facts) do
    local value = field.word(fact[2])
    rows[#rows + 1] = value and { tag("dt", fact[1]), tag("dd", field.head(value, MAX_FACT_BYTES)) }
  end
  return rows[1] and { id = "run", title = "Run", content = tag("dl.card.facts", rows) }
end

return overview
