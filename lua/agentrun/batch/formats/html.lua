-- A summary as one page, in the look of a run's report, with links to each task's own.

local field = require("agentrun.report.formats.common.field")
local fs = require("agentrun.core.fs")
local looks = require("agentrun.batch.formats.looks")
local markup = require("agentrun.report.formats.common.markup")
local page = require("agentrun.report.formats.html.page")
local parts = require("agentrun.report.formats.html.parts")
local path = require("agentrun.base.path")
local runs = require("agentrun.batch.run")
local style = require("agentrun.batch.formats.batch.css")
local tables = require("agentrun.base.tables")
local units = require("agentrun.report.formats.common.units")

local tag = markup.tag

local MAX_ROWS = 2000
local RATE_CELL = 4
local FILES = {
  { "Report", runs.REPORT },
  { "Patch", runs.PATCH },
  { "Events", "events.jsonl" },
  { "stderr", runs.STDERR },
}
local SECTIONS = {
  { "failed", "Failed" },
  { "review", "To review" },
  { "missing", "Missing" },
  { "passed", "Passed" },
}
local ROW_CLASSES = { good = "task", bad = "task.problem", warn = "task.problem.mild" }

---@param totals batch.Tally
---@return formats.Markup
local function verdict(totals)
  local status = totals.failed > totals.review and "failed"
    or totals.review > 0 and "review"
    or totals.missing > 0 and "interrupted"
    or "finished"
  local trouble = units.join(
    ", ",
    looks.breakdown(totals),
    totals.missing > 0 and totals.missing .. " without a result"
  )
  local cells, figures = looks.cells(totals), {}
  for index, name in ipairs({ "Pass rate", "Cost", "Tokens", "Time of all runs", "Mean run" }) do
    local value = cells[RATE_CELL + index - 1]
    figures[#figures + 1] = value ~= "-" and { name, value } or nil
  end
  local note = looks.cost_note(totals)
  local words = {
    tag("h1", looks.headline(totals)),
    trouble ~= "" and tag("p.prose", trouble),
    note and tag("p.aside", note),
  }
  return parts.verdict(status, words, figures)
end

---@param tally batch.Tally
---@return formats.Markup
local function bar(tally)
  local passed, failed = tally.passed * 100 / tally.tasks, tally.failed * 100 / tally.tasks
  return tag(
    "svg.rate",
    { viewBox = "0 0 100 1", preserveAspectRatio = "none", ["aria-hidden"] = "true" },
    tag("rect.good", { width = ("%.2f"):format(passed), height = 1 }),
    tag("rect.bad", { x = ("%.2f"):format(passed), width = ("%.2f"):format(failed), height = 1 })
  )
end

---@param summary batch.Summary
---@return formats.Section
local function comparison(summary)
  local rows = tables.collect(summary.groups, function(group)
    ---@type any[]
    local cells = looks.cells(group)
    cells[RATE_CELL] = { bar(group), tag("span.percent", cells[RATE_CELL]) }
    return cells
  end)
  return {
    id = "runtimes",
    title = "By runtime and model",
    content = parts.table(looks.HEADINGS, rows),
  }
end

--- A relative link, so that the page can be published together with the results.
---@param name string
---@param from string
---@return string
local function link_to(name, from)
  local up = "./"
  while not path.within(name, from) do
    up, from = up .. "../", assert(path.parent(from))
  end
  return up
    .. assert(path.relative(name, from)):gsub("[^%w/._-]", function(byte)
      return ("%%%02X"):format(byte:byte())
    end)
end

---@param result batch.Result
---@param view batch.View
---@return formats.Markup
local function task_row(result, view)
  local changes = field.table(result.changes)
  local has_changes = (field.number(changes.files) or 0) > 0
  local cost = looks.cost(result.cost_usd, looks.is_unpriced(result))
  local line = {
    tag("span.title", result.id),
    result.runs > 1 and tag("span.meta", units.plural(result.runs, "run")),
    has_changes and parts.line_counts(changes),
    tag("span.meta.runtime", units.join(" · ", result.runtime, field.word(result.model))),
    tag("span.badge", looks.label(result)),
    tag("span.meta.figure", cost, cost == "unknown" and " cost"),
    tag("span.meta.figure", result.folder and units.duration(result.duration_ms)),
  }
  local why = result.over_budget and looks.why(result) or looks.shown(result) or result.detail
  local links = markup.each(result.folder and FILES or {}, function(file)
    local name = path.join(result.folder, file[2])
    local has_content = ((fs.stat(name) or {}).size or 0) > 0
    return has_content and tag("a", { href = link_to(name, view.folder) }, file[1])
  end)
  local body = result.folder
    and tag("div.body", why ~= "" and tag("pre", why), tag("p.links", links))
  return parts.row(ROW_CLASSES[looks.tone(result)], line, body, looks.outcome(result) == "failed")
end

---@type batch.Format
return function(summary, view)
  local rows, sections =
    { failed = {}, review = {}, missing = {}, passed = {} }, { comparison(summary) }
  for result in summary.results() do
    local list = rows[result.status == "review" and "review" or looks.outcome(result)]
    list[#list + 1] = #list < MAX_ROWS and task_row(result, view) or nil
  end
  local totals =
    tables.merge(summary.totals, { failed = summary.totals.failed - summary.totals.review })
  for _, section in ipairs(SECTIONS) do
    local id, total = section[1], totals[section[1]]
    local content = tag("div.card", rows[id], parts.left_out(total - #rows[id], "task"))
    sections[#sections + 1] = total > 0
        and { id = id, title = section[2], note = units.plural(total, "task"), content = content }
      or nil
  end
  view.write(page({
    title = looks.headline(summary.totals),
    about = "Batch " .. summary.name,
    verdict = verdict(summary.totals),
    sections = sections,
    style = style,
  }))
end
