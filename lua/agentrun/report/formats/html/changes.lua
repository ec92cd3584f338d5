-- The changed files, each with its part of the diff.

local field = require("agentrun.report.formats.common.field")
local markup = require("agentrun.report.formats.common.markup")
local parts = require("agentrun.report.formats.html.parts")
local patch = require("agentrun.base.text.patch")
local path = require("agentrun.base.path")

local tag = markup.tag

local MAX_MARKUP_BYTES = 2 * 1024 * 1024
local MAX_FILE_LINES = 1500
local MAX_LINE_BYTES = 500
local OPEN_LINES = 400

local LINE_TAGS = { ["+"] = "ins", ["-"] = "del" }

---@class formats.DiffRoom
---@field bytes integer
---@field open_lines integer

local changes = { MAX_PATCH_BYTES = 4 * 1024 * 1024 }

---@param line table
---@return formats.Markup
function changes.line(line)
  return tag(
    LINE_TAGS[line.kind] or "div",
    tag("i", line.old_number),
    tag("i", line.new_number),
    tag("span", field.head(field.line(line.text), MAX_LINE_BYTES))
  )
end

--- The lines of a file's hunks that there is room for, and what must be said of the others.
---@param file formats.File
---@param hunks table[]
---@param room formats.DiffRoom
---@return formats.Markup? body
---@return integer lines
local function diff_element(file, hunks, room)
  local elements, unseen = {}, (file.added_lines or 0) + (file.removed_lines or 0)
  local function add(element)
    elements[#elements + 1], room.bytes = element, room.bytes - #element.source
  end
  local function has_room()
    return #elements < MAX_FILE_LINES and room.bytes > 0
  end
  for _, hunk in ipairs(hunks) do
    if has_room() then
      add(tag("div.hunk", field.head(field.line(hunk.header), MAX_LINE_BYTES)))
    end
    for _, line in ipairs(hunk.lines) do
      if not has_room() then
        break
      end
      add(changes.line(line))
      unseen = unseen - (LINE_TAGS[line.kind] and 1 or 0)
    end
  end
  local note = parts.left_out(math.floor(unseen), "changed line")
  return (elements[1] or note) and tag("div", tag("div.diff", elements), note) or nil, #elements
end

--- A patch's names start at the repository's root, and the run's paths at the workdir. That is the
--- end of its path from which they reach the most names.
---@param names table<string, any>
---@param run formats.Summary
---@return string workdir as if the root were /
local function workdir_in(names, run)
  local best, most = "/", 0
  local cwd = field.line(run.start.cwd) .. "/"
  for at in cwd:gmatch("()/") do
    local workdir, seen, reached = path.absolute(cwd:sub(at --[[@as integer]]), "/"), {}, 0
    for _, file in ipairs(run.files) do
      local name = path.absolute(file.path, workdir):sub(2)
      if names[name] and not seen[name] then
        seen[name], reached = true, reached + 1
      end
    end
    if reached >= most then
      best, most = workdir, reached
    end
  end
  return best
end

--- The section, or nil if nothing changed. Without a patch it only lists the files.
---@param run formats.Summary
---@param diff? string
---@param open_lines? integer files start open until this many lines are in sight
---@return formats.Section?
function changes.section(run, diff, open_lines)
  local hunks_by_path = {}
  for _, file in ipairs(diff and patch.files(diff:sub(1, changes.MAX_PATCH_BYTES)) or {}) do
    -- A file that became a link is in the patch twice.
    local name = field.line(file.path)
    local hunks = hunks_by_path[name] or {}
    if file.old_mode and file.new_mode then
      local header = ("Mode %s → %s"):format(file.old_mode:sub(-3), file.new_mode:sub(-3))
      table.insert(hunks, { header = header, lines = {} })
    end
    hunks_by_path[name] = table.move(file.hunks, 1, #file.hunks, #hunks + 1, hunks)
  end
  local workdir = workdir_in(hunks_by_path, run)
  local room = { bytes = MAX_MARKUP_BYTES, open_lines = open_lines or OPEN_LINES }
  local is_among_tests = {} -- That section has its lines open already.
  for _, file in ipairs(run.evidence and run.evidence.files or {}) do
    is_among_tests[file.path] = true
  end
  local rows = markup.each(run.files, function(file)
    local body, lines = nil, 0
    if diff then
      body, lines =
        diff_element(file, hunks_by_path[path.absolute(file.path, workdir):sub(2)] or {}, room)
    end
    local is_open = lines > 0 and lines <= room.open_lines and not is_among_tests[file.path]
    room.open_lines = room.open_lines - (is_open and lines or 0)
    local line =
      { tag("span.kind", file.kind), tag("span.title", file.path), parts.line_counts(file) }
    return parts.row("file", line, body, is_open)
  end)
  return rows[1]
    and {
      id = "changes",
      title = "Changes",
      note = { run.file_count, " ", parts.line_counts(run.line_totals) },
      content = tag("div.card", rows, parts.left_out(run.files.total - #rows, "file")),
    }
end

return changes
