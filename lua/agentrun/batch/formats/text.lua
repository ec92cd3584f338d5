-- A summary for people: what failed, what is missing, and the figures by runtime and model.

local aligned = require("agentrun.base.text.aligned")
local field = require("agentrun.report.formats.common.field")
local looks = require("agentrun.batch.formats.looks")
local tables = require("agentrun.base.tables")
local terminal = require("agentrun.base.text.terminal")
local units = require("agentrun.report.formats.common.units")

local MAX_FAILURES = 50
local LINE_COLUMNS, WHY_COLUMNS = 80, 200
local FIRST_NUMBER_COLUMN = 3

---@param summary batch.Summary
---@param view batch.View
---@param is_review boolean whether to list those for review, or the others
---@param total integer
local function write_failures(summary, view, is_review, total)
  local rows = {}
  for result in summary.results() do
    local is_listed = looks.outcome(result) == "failed" and (result.status == "review") == is_review
    if is_listed and #rows < MAX_FAILURES then
      local why = terminal.truncate(looks.why(result), WHY_COLUMNS)
      rows[#rows + 1] = { "", field.line(result.id), looks.label(result), why ~= "" and why or nil }
    end
  end
  local more = total - #rows
  local heading = is_review and "To review:" or "Failed:"
  view.write(looks.paint(heading, is_review and "warn" or "bad", view.color) .. "\n")
  view.write(table.concat(aligned(rows), "\n") .. "\n")
  view.write(more > 0 and ("  and %d more, which --format json lists\n\n"):format(more) or "\n")
end

---@param summary batch.Summary
---@param view batch.View
local function write_missing(summary, view)
  local column = LINE_COLUMNS
  view.write(looks.paint("Missing:", "warn", view.color))
  for result in summary.results() do
    if looks.outcome(result) == "missing" then
      local id = field.line(result.id)
      local is_full = column + terminal.width(id) + 2 > LINE_COLUMNS
      column = (is_full and 0 or column) + terminal.width(id) + 2
      view.write((is_full and "\n  " or "  ") .. id)
    end
  end
  view.write("\n\n")
end

---@type batch.Format
return function(summary, view)
  local totals = summary.totals
  if totals.failed > totals.review then
    write_failures(summary, view, false, totals.failed - totals.review)
  end
  if totals.review > 0 then
    write_failures(summary, view, true, totals.review)
  end
  if totals.missing > 0 then
    write_missing(summary, view)
  end
  local tallies = tables.concat(summary.groups, { summary.groups[2] and totals })
  local lines = aligned(
    tables.concat({ looks.HEADINGS }, tables.collect(tallies, looks.cells)),
    FIRST_NUMBER_COLUMN
  )
  lines[1] = looks.paint(lines[1], "dim", view.color)
  lines[#lines + 1] = looks.cost_note(totals)
  local verdict = units.join(
    ", ",
    looks.headline(totals),
    looks.breakdown(totals),
    totals.missing > 0 and totals.missing .. " missing"
  )
  local tone = totals.passed == totals.tasks and "good"
    or totals.failed > totals.review and "bad"
    or "warn"
  view.write(("%s\n\n%s: "):format(table.concat(lines, "\n"), field.line(summary.name)))
  view.write(looks.paint(verdict .. ".", tone, view.color))
  view.write(
    summary.folders[2] and "\n" or (" Results are in %s\n"):format(looks.place(summary.folders[1]))
  )
end
