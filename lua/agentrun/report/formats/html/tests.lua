-- The tests in doubt, and the changed lines of what judges the work.

local changes = require("agentrun.report.formats.html.changes")
local evidence = require("agentrun.report.formats.common.evidence")
local markup = require("agentrun.report.formats.common.markup")
local parts = require("agentrun.report.formats.html.parts")

local tag = markup.tag

local OPEN_FILES = 10

---@param file formats.JudgingFile
---@param index integer
---@return formats.Markup
local function file_row(file, index)
  local line =
    { tag("span.kind", file.kind), tag("span.title", file.path), tag("span.meta", file.role) }
  local lines = markup.each(evidence.hunks(file), function(hunk)
    return { tag("div.hunk", hunk.header), markup.each(hunk.lines, changes.line) }
  end)
  -- What follows the hunks, or stands for them, says why there are no more.
  local remark = file.diff:match("([^\n]*)\n?$", -200)
  local note = remark:find("^[^-+ @\\]") and tag("div.hunk", remark)
  local body = (lines[1] or note) and tag("div.diff", lines, note)
  return parts.row("file", line, body, index <= OPEN_FILES)
end

--- The section, or nil if nothing is in doubt.
---@param run formats.Summary
---@return formats.Section?
return function(run)
  local shown = run.evidence
  if not shown or shown.doubted.total + shown.files.total == 0 then
    return nil
  end
  local tests = markup.each(shown.doubted, function(test)
    return parts.row(
      "check.problem.mild",
      { tag("span.title", test.id), tag("span.badge", test.note) }
    )
  end)
  local files = markup.each(shown.files, file_row)
  return {
    id = "tests",
    title = "Test changes",
    note = shown.accepted and "accepted" or "a person must look",
    content = {
      tests[1] and tag("div.card", tests, parts.left_out(shown.doubted.total - #tests, "test"))
        or false,
      files[1] and tag("div.card", files, parts.left_out(shown.files.total - #files, "file")),
    },
  }
end
