-- The parts of a report in Markdown, which a comment and a pull request share.

local evidence = require("agentrun.report.formats.common.evidence")
local field = require("agentrun.report.formats.common.field")
local gfm = require("agentrun.report.formats.common.gfm")
local units = require("agentrun.report.formats.common.units")

local block, list, span, wrapped = gfm.block, gfm.list, gfm.span, gfm.wrapped

-- GitHub refuses a text of more than 65,536 characters. The rest is left for the caller's own.
local MAX_BYTES = 60 * 1000
local MAX_OUTPUT_BYTES = 3000
local MAX_PROSE_BYTES = 12 * 1000
local MAX_OUTPUTS = 5

local LEFT_OUT = "*Some parts are left out to fit GitHub's limit.*"
local ICONS = {
  finished = "✅",
  review = "👀",
  running = "⏳",
  timeout = "⏱️",
  limit = "🛑",
  interrupted = "⏹️",
}

---@alias formats.SectionMaker fun(run: formats.Summary, room: integer): string?

local sections = {}

--- The beginning of what a person or an agent wrote.
---@param text string
---@return string
function sections.prose(text)
  return block(wrapped(field.head(text, MAX_PROSE_BYTES)))
end

---@param run formats.Summary
---@return string
function sections.heading(run)
  local verdict = run.verdict
  local title = verdict.title and verdict.title:lower() or span(verdict.status)
  local reason = verdict.reason and "(" .. span(verdict.reason) .. ")"
  local explanation = units.join("\n\n", verdict.detail, verdict.shown, verdict.advice)
  return units.join(
    "\n\n",
    units.join(" ", "###", ICONS[verdict.status] or "❌", "agentrun:", title, reason),
    explanation ~= "" and block(wrapped(field.head(explanation, MAX_OUTPUT_BYTES))),
    verdict.overridden and "A script changed the verdict from " .. span(verdict.overridden) .. "."
  )
end

---@param run formats.Summary
---@return string
function sections.facts(run)
  local runtime = field.word(run.start.runtime)
  local parts = { runtime and units.join(" ", span(runtime), run.model and span(run.model)) }
  for _, figure in ipairs(run:figures()) do
    parts[#parts + 1] = ("%s **%s**"):format(figure[1]:lower(), figure[2])
  end
  return table.concat(parts, " · ")
end

--- The tests in doubt, and the changed lines of what judges the work.
---@param run formats.Summary
---@return string?
function sections.test_changes(run)
  local shown = run.evidence
  if not shown or shown.doubted.total + shown.files.total == 0 then
    return nil
  end
  local parts = { shown.accepted and "#### Test changes, accepted" or "#### Test changes" }
  parts[2] = shown.doubted[1]
    and list(shown.doubted, shown.doubted.total, function(test)
      return span(test.id) .. " " .. test.note
    end)
  for index = 1, math.min(#shown.files, MAX_OUTPUTS) do
    local file = shown.files[index]
    parts[#parts + 1] = ("%s (%s):"):format(span(file.path), span(file.kind .. " " .. file.role))
    parts[#parts + 1] = file.diff ~= "" and block(field.head(file.diff, MAX_OUTPUT_BYTES), "diff")
      or nil
  end
  if shown.files.total > MAX_OUTPUTS then
    parts[#parts + 1] = ("And %s."):format(
      units.plural(shown.files.total - MAX_OUTPUTS, "more file")
    )
  end
  return table.concat(parts, "\n\n")
end

---@param run formats.Summary
---@return string?
function sections.checks(run)
  local all, left_out = run:checks()
  local parts = {
    "#### Checks",
    list(all, #all + left_out, function(check)
      local duration = check.kind ~= "policy" and units.duration(check.duration_ms)
      local outcome = check.passed and "passed" or "**failed**"
      local icon = check.passed and "✅" or "❌"
      return units.join(
        " ",
        icon,
        check.kind,
        span(check.name),
        outcome,
        duration and "in " .. duration
      )
    end),
  }
  for index = 1, math.min(#run.failed, MAX_OUTPUTS) do
    local check = run.failed[index]
    local failure = evidence.failure(check, MAX_OUTPUT_BYTES)
    if failure:find("%S") then
      parts[#parts + 1] = "From " .. span(check.name) .. ":"
      parts[#parts + 1] = block(failure)
    end
  end
  return all[1] and table.concat(parts, "\n\n")
end

---@param run formats.Summary
---@return string?
function sections.answer(run)
  local result = run.verdict.result
  return result and "#### Answer\n\n" .. sections.prose(result)
end

---@param run formats.Summary
---@return string?
function sections.refused_hosts(run)
  local items = list(run.refused, run.refused.total, function(host)
    return units.join(": allow it with ", span(host.address), host.remedy and span(host.remedy))
  end)
  return run.refused[1] and "#### Refused hosts\n\n" .. items
end

---@param run formats.Summary
---@return string?
function sections.warnings(run)
  return run.warnings[1] and "#### Warnings\n\n" .. list(run.warnings, run.warnings.total, span)
end

---@param run formats.Summary
---@return string?
function sections.changes(run)
  local count, totals = run.file_count, units.line_counts(run.line_totals)
  local items = list(run.files, run.files.total, function(file)
    return ("%s %s (%s)"):format(file.kind, span(file.path), units.line_counts(file))
  end)
  return run.files[1] and ("#### Changes: %s, %s\n\n%s"):format(count, totals, items)
end

--- The sections that fit, in their order, and a note if one does not.
---@param run formats.Summary
---@param makers formats.SectionMaker[] each is told how many bytes are left
---@return string
function sections.join(run, makers)
  local parts, room, is_whole = {}, MAX_BYTES - #LEFT_OUT - 1, true
  for _, make in ipairs(makers) do
    local section = make(run, room - 2) or ""
    if section ~= "" and #section + 2 <= room then
      parts[#parts + 1], room = section, room - #section - 2
    elseif section ~= "" then
      is_whole = false
    end
  end
  parts[#parts + 1] = not is_whole and LEFT_OUT or nil
  return table.concat(parts, "\n\n") .. "\n"
end

return sections
