-- Reads the patches that git writes.

local lpeg = require("lpeg")

local Cs, P, R = lpeg.Cs, lpeg.P, lpeg.R

local patch = {}

---@class agentrun.PatchLine
---@field kind "+"|"-"|" "
---@field text string
---@field old_number? integer nil for an added line
---@field new_number? integer nil for a removed line

---@class agentrun.PatchHunk
---@field header string the whole @@ line
---@field lines agentrun.PatchLine[]

---@class agentrun.PatchFile
---@field path string
---@field old_path? string where it was renamed or copied from
---@field old_mode? string with `new_mode`, if they differ
---@field new_mode? string
---@field binary boolean
---@field hunks agentrun.PatchHunk[]

local CONTROLS = { a = "\a", b = "\b", f = "\f", n = "\n", r = "\r", t = "\t", v = "\v" }

local octal = R("03")
  * R("07")
  * R("07")
  / function(digits)
    return string.char(tonumber(digits, 8))
  end
local quoted = '"' * Cs((P("\\") / "" * (octal + P(1) / CONTROLS) + (1 - P('"'))) ^ 0) * '"'

---@param name string
---@return string
local function unquote(name)
  return quoted:match(name) or name
end

--- The two names may hold spaces, but they are equal, so the second begins in the middle. If they
--- differ, a later "rename to" line has the path.
---@param names string what follows "diff --git "
---@return string
local function path_in_header(names)
  return (unquote(names:sub(#names // 2 + 2)):gsub("^b/", ""))
end

--- Starts a hunk, and returns a function that takes its lines. The header's counts say where it
--- ends, since a changed line can look like a header.
---@param file agentrun.PatchFile
---@param header string
---@return (fun(line: string): boolean)? take false for a line that is not the hunk's
local function open_hunk(file, header)
  local old_start, old_count, new_start, new_count =
    header:match("^@@ %-(%d+),?(%d*) %+(%d+),?(%d*) @@")
  if not old_start then
    return nil
  end
  local old, new = tonumber(old_start), tonumber(new_start)
  local old_end, new_end = old + (tonumber(old_count) or 1), new + (tonumber(new_count) or 1)
  local lines = {}
  file.hunks[#file.hunks + 1] = { header = header, lines = lines }

  return function(line)
    local kind = line == "" and " " or line:sub(1, 1)
    if (old >= old_end and new >= new_end) or not kind:find("[-+ ]") then
      return kind == "\\" -- "\ No newline at end of file"
    end
    local entry = { kind = kind, text = line:sub(2) }
    if kind ~= "+" then
      entry.old_number, old = old, old + 1
    end
    if kind ~= "-" then
      entry.new_number, new = new, new + 1
    end
    lines[#lines + 1] = entry
    return true
  end
end

---@param file agentrun.PatchFile
---@param line string
local function read_header(file, line)
  local side, name = line:match("^rename (%l+) (.+)")
  if not side then
    side, name = line:match("^copy (%l+) (.+)")
  end
  if side then
    file[side == "to" and "path" or "old_path"] = unquote(name)
  elseif line:find("^old mode ") or line:find("^new mode ") then
    file[line:sub(1, 3) .. "_mode"] = line:match("%d*$")
  elseif line == "GIT binary patch" or line:find("^Binary files ") then
    file.binary = true
  end
end

--- The files of a patch, in its order. One that was cut short gives what it has.
---@param text string
---@return agentrun.PatchFile[]
function patch.files(text)
  local files, file, take = {}, nil, nil
  for line in text:gmatch("([^\n]*)\n?") do
    if line:find("^diff %-%-git ") then
      file, take = { path = path_in_header(line:sub(12)), binary = false, hunks = {} }, nil
      files[#files + 1] = file
    elseif file and not (take and take(line)) then
      take = open_hunk(file, line)
      read_header(file, line)
    end
  end
  return files
end

return patch
