-- A report for a pull-request comment. Whatever agentrun did not write itself is inside a code
-- span or a fenced block, where forges make no markup, mention, image or link of it.

local evidence = require("agentrun.report.formats.common.evidence")
local field = require("agentrun.report.formats.common.field")
local summary = require("agentrun.report.formats.common.summary")
local units = require("agentrun.report.formats.common.units")

-- GitHub refuses a comment of more than 65,536 characters. The rest is left for the caller's own.
local MAX_BYTES = 60 * 1000
local MAX_SPAN_BYTES = 200
local MAX_OUTPUT_BYTES = 3000
local MAX_ANSWER_BYTES = 12 * 1000
local MAX_LIST_ITEMS = 25
local MAX_OUTPUTS = 5
local MIN_DIFF_BYTES = 500
local WRAP_COLUMNS = 100
-- Parsers stop counting backticks at some point, and then any long run of them ends the code.
local MAX_BACKTICKS = 16

local LEFT_OUT = "*Some parts are left out to fit a comment.*"
local ICONS = {
  finished = "✅",
  review = "👀",
  running = "⏳",
  timeout = "⏱️",
  limit = "🛑",
  interrupted = "⏹️",
}

--- Clean text that is safe between backticks, and a run of backticks that it does not hold.
---@param text string
---@param at_least integer
---@return string text
---@return string delimiter
local function quoted(text, at_least)
  text = text:gsub(("`"):rep(MAX_BACKTICKS), "%0\u{200b}")
  local length = at_least
  for run in text:gmatch("`+") do
    length = math.max(length, #run + 1)
  end
  return text, ("`"):rep(length)
end

---@param line string
---@return string
local function span(line)
  local text, delimiter = quoted(field.head(line, MAX_SPAN_BYTES), 1)
  local padding = (text == "" or text:find("^[` ]") or text:find("[` ]$")) and " " or ""
  return delimiter .. padding .. text .. padding .. delimiter
end

--- The block is indented by a space, which readers do not see, so that no line can begin with
--- one of GitLab's slash commands.
---@param text string
---@param language? string
---@return string
local function block(text, language)
  local content, fence = quoted(text:match("^.*[^\n]") or "", 3)
  return (" %s%s\n %s\n %s"):format(fence, language or "text", content:gsub("\n", "\n "), fence)
end

--- Breaks long lines at spaces, since a block does not wrap.
---@param text string
---@return string
local function wrapped(text)
  return (
    text:gsub("[^\n]+", function(line)
      local row_start = 1
      return (
        line:gsub(" ()[^ ]+()", function(first, stop)
          if stop - row_start > WRAP_COLUMNS then
            row_start = first
            return "\n" .. line:sub(first, stop - 1)
          end
        end)
      )
    end)
  )
end

---@param title string
---@param body string
---@return string
local function folded(title, body)
  return ("<details><summary>%s</summary>\n\n%s\n\n</details>"):format(title, body)
end

---@generic T
---@param items T[]
---@param total integer
---@param render fun(item: T): string
---@return string
local function list(items, total, render)
  local lines = {}
  for index = 1, math.min(#items, MAX_LIST_ITEMS) do
    lines[index] = "- " .. render(items[index])
  end
  lines[#lines + 1] = total > #lines and ("- and %d more"):format(total - #lines) or nil
  return table.concat(lines, "\n")
end

---@param run formats.Summary
---@return string
local function heading(run)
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
local function facts(run)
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
local function test_changes(run)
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
local function checks(run)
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
local function answer(run)
  local result = run.verdict.result
  return result and "#### Answer\n\n" .. block(wrapped(field.head(result, MAX_ANSWER_BYTES)))
end

---@param run formats.Summary
---@return string?
local function refused_hosts(run)
  local items = list(run.refused, run.refused.total, function(host)
    return units.join(": allow it with ", span(host.address), host.remedy and span(host.remedy))
  end)
  return run.refused[1] and "#### Refused hosts\n\n" .. items
end

---@param run formats.Summary
---@return string?
local function warnings(run)
  return run.warnings[1] and "#### Warnings\n\n" .. list(run.warnings, run.warnings.total, span)
end

---@param run formats.Summary
---@return string?
local function changes(run)
  local count, totals = run.file_count, units.line_counts(run.line_totals)
  local items = list(run.files, run.files.total, function(file)
    return ("%s %s (%s)"):format(file.kind, span(file.path), units.line_counts(file))
  end)
  return run.files[1] and ("#### Changes: %s, %s\n\n%s"):format(count, totals, items)
end

--- As much of the patch as fits in `room` bytes.
---@param patch string
---@param room integer
---@return string?
local function diff(patch, room)
  local length = room
  while length >= MIN_DIFF_BYTES do
    local is_whole = #patch <= length
    local text = field.text(is_whole and patch or patch:sub(1, length):match("^.*\n"))
    local section = folded(is_whole and "Diff" or "Diff (only its beginning)", block(text, "diff"))
    if #section <= room then
      return section
    end
    length = length * 9 // 10
  end
end

local SECTIONS = { heading, facts, test_changes, checks, answer, refused_hosts, warnings, changes }

---@type agentrun.Format
return {
  wants_diff = true,
  event = function(event, view)
    local run = summary.add(view.state, event)
    if event.type ~= "end" then
      return nil
    end
    local parts, room, is_whole = {}, MAX_BYTES - #LEFT_OUT - 1, true
    local function add(section)
      if section and #section + 2 <= room then
        parts[#parts + 1], room = section, room - #section - 2
      else
        is_whole = false
      end
    end
    for _, make in ipairs(SECTIONS) do
      local section = make(run)
      if section and section ~= "" then
        add(section)
      end
    end
    if view.diff and view.diff ~= "" then
      add(diff(view.diff, room - 2))
    end
    parts[#parts + 1] = not is_whole and LEFT_OUT or nil
    return table.concat(parts, "\n\n") .. "\n"
  end,
}
