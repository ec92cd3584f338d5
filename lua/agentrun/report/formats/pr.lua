-- A pull request: its title, a blank line, and its body.

local field = require("agentrun.report.formats.common.field")
local gfm = require("agentrun.report.formats.common.gfm")
local inert = require("agentrun.base.text.inert")
local secrets = require("agentrun.base.text.secrets")
local sections = require("agentrun.report.formats.common.sections")
local summary = require("agentrun.report.formats.common.summary")

-- GitHub takes 256 characters, and `plain` and `inert` at most double them.
local MAX_TITLE_BYTES = 120
local ZERO_WIDTH_SPACE = "\u{200b}"
-- What begins a mention, a reference, a link, a tag, an entity or "[skip ci]".
local OPENERS = { "[@#<&%[]%f[^%s@#<&%[]", "%]%f[(:]", ":%f[/]", "[Gg][Hh]%-", "[Ww][Ww][Ww]%f[.]" }

--- A title cannot be set as code.
---@param line string
---@return string
local function plain(line)
  for _, opener in ipairs(OPENERS) do
    line = line:gsub(opener, "%0" .. ZERO_WIDTH_SPACE)
  end
  return line
end

--- A pull request is published, and only the run's own secrets are masked in it.
---@param text string
---@return string
local function prose(text)
  local kind = secrets.find(text)
  return kind and ("*Left out, as it holds a secret (%s).*"):format(kind) or sections.prose(text)
end

--- The first line that has a word, without the marks of a heading.
---@param text? string
---@return string?
local function first_line(text)
  for line in (text or ""):gsub("\u{feff}", ""):gmatch("[^\n]+") do
    if secrets.find(line) then
      return nil
    elseif line:find("[%w\x80-\xff]") then
      return line:gsub("%s+", " "):gsub("^ ?#+ ", ""):match("^ ?(.-) ?$")
    end
  end
end

---@param run formats.Summary
---@return string
local function title(run)
  local line = first_line(run.prompt) or first_line(run.verdict.result) or "Changes by agentrun"
  return inert(plain(field.head(line, MAX_TITLE_BYTES)))
end

---@param run formats.Summary
---@return string?
local function work(run)
  local result = run.verdict.result
  return result and "#### What was done, in the agent's words\n\n" .. prose(result)
end

--- A reviewer wants to know of changed tests even if the verdict does not rest on them.
---@param run formats.Summary
---@return string?
local function test_changes(run)
  local files = run.evidence and run.evidence.changed or { total = 0 }
  local items = gfm.list(files, files.total, function(file)
    return ("%s (%s)"):format(gfm.span(file.path), gfm.span(file.kind .. " " .. file.role))
  end)
  return sections.test_changes(run) or files[1] and "#### Test changes\n\n" .. items
end

---@param run formats.Summary
---@return string
local function checks(run)
  return sections.checks(run) or "#### Checks\n\nNone ran, so nothing shows that this works."
end

---@param run formats.Summary
---@return string?
local function task(run)
  return run.prompt and gfm.folded("Task", prose(run.prompt))
end

local BODY = {
  sections.heading,
  sections.facts,
  work,
  test_changes,
  checks,
  sections.refused_hosts,
  sections.warnings,
  sections.changes,
  task,
}
-- Section by section, so that each is measured as it is sent.
for index, section in ipairs(BODY) do
  BODY[index] = function(run)
    return inert(section(run) or "")
  end
end

---@type agentrun.Format
return {
  event = function(event, view)
    local run = summary.add(view.state, event)
    return event.type == "end" and title(run) .. "\n\n" .. sections.join(run, BODY) or nil
  end,
}
