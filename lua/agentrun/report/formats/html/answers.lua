-- What a reader asks first of a run: on what evidence, what changed, and at what cost.

local markup = require("agentrun.report.formats.common.markup")
local parts = require("agentrun.report.formats.html.parts")
local units = require("agentrun.report.formats.common.units")
local wording = require("agentrun.report.formats.common.wording")

local tag = markup.tag

local NAMED_FILES = 3

---@class formats.Answer
---@field value any
---@field note? string
---@field tone? string

---@param run formats.Summary
---@return formats.Answer
local function evidence(run)
  local verdict, known = run.verdict, wording.evidence
  local answer = known[verdict.evidence] or known[verdict.reason] or known.other
  return { value = answer.value, note = verdict.shown or answer.note, tone = answer.tone }
end

---@param run formats.Summary
---@return formats.Answer
local function changes(run)
  if not run.file_count then
    return run.verdict.status == "rejected" and wording.never_started or wording.unmeasured
  elseif run.files.total == 0 then
    return wording.no_changes
  end
  local names = {}
  for index = 1, math.min(#run.files, NAMED_FILES) do
    names[index] = run.files[index].path
  end
  local totals = run.line_totals
  local has_lines = totals.added_lines + totals.removed_lines > 0
  local more = run.files.total - #names
  return {
    value = { run.file_count, has_lines and { " ", parts.line_counts(totals) } },
    note = table.concat(names, ", ") .. (more > 0 and (" and %d more"):format(more) or ""),
  }
end

---@param run formats.Summary
---@return formats.Answer
local function cost(run)
  local usage = run.ending.usage
  local figures, known_usd = units.figures(usage), units.known_cost_usd(usage)
  if figures.cost then
    return { value = figures.cost }
  elseif known_usd then
    return { value = ("$%.4f+"):format(known_usd), note = wording.partial_cost.note }
  end
  return run.verdict.status == "rejected" and wording.never_started or wording.unknown_cost
end

---@param name string
---@param answer formats.Answer
---@return formats.Markup
local function cell(name, answer)
  return tag(
    "div." .. (answer.tone or "neutral"),
    tag("dt", name),
    tag("dd.value", answer.value),
    tag("dd", answer.note)
  )
end

---@param run formats.Summary
---@return formats.Markup
return function(run)
  return tag(
    "dl.answers",
    cell("Evidence", evidence(run)),
    cell("Changes", changes(run)),
    cell("Cost", cost(run))
  )
end
