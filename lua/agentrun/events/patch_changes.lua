-- Reads a patch that a user has saved, in place of changes that were measured.

local encoding = require("agentrun.base.text.encoding")
local patch = require("agentrun.base.text.patch")

local patch_changes = {}

local REMEDY = "make it with git diff --no-color --src-prefix=a/ --dst-prefix=b/"

---@param file agentrun.PatchFile
---@param kind string
---@return integer?
local function count_lines(file, kind)
  local count = 0
  for _, hunk in ipairs(file.hunks) do
    for _, line in ipairs(hunk.lines) do
      count = count + (line.kind == kind and 1 or 0)
    end
  end
  return not file.binary and count or nil
end

--- Under other prefixes, as diff.mnemonicPrefix gives, a policy would be shown the wrong path.
---@param section string
---@param file agentrun.PatchFile
---@return boolean
local function has_usual_header(section, file)
  local names = section:match("^diff %-%-git ([^\n]*)")
  if file.old_path or names:find('^"') then
    return names:find('^"?a/.* "?b/.*%S$') ~= nil
  end
  return names == ("a/%s b/%s"):format(file.path, file.path)
end

---@param section string one file's part of a patch
---@param file agentrun.PatchFile
---@param list agentrun.Change[]
local function add_changes(section, file, list)
  local kind = "modified"
  if section:find("\nrename from ", 1, true) then
    list[#list + 1] = { path = file.old_path, kind = "deleted", added_lines = 0, removed_lines = 0 }
  end
  if file.old_path or section:find("\nnew file mode ", 1, true) then
    kind = "added"
  elseif section:find("\ndeleted file mode ", 1, true) then
    kind = "deleted"
  end
  local added, removed = count_lines(file, "+"), count_lines(file, "-")
  list[#list + 1] = { path = file.path, kind = kind, added_lines = added, removed_lines = removed }
end

--- The patch as git wrote it, and what it changes; or nil and what is wrong with it.
---@param bytes string
---@return { text: string, changes: agentrun.Change[] }?, string?
function patch_changes.read(bytes)
  -- A patch may hold lines in any encoding.
  local text = encoding.decode(bytes) or bytes
  if text:find("%f[^\n%z]diff %-%-git [^\n]*\r\n") then
    text = text:gsub("\r\n", "\n")
  end
  local starts, changes = {}, {}
  for start in ("\n" .. text):gmatch("()\ndiff %-%-git ") do
    starts[#starts + 1] = start
  end
  if not starts[1] and text:find("%S") then
    return nil, "it has no line that begins with diff --git; " .. REMEDY
  end
  for index, start in ipairs(starts) do
    local section = text:sub(start, (starts[index + 1] or 0) - 1)
    local file = patch.files(section)[1]
    if not has_usual_header(section, file) then
      return nil, ("its header %d is not diff --git a/PATH b/PATH; %s"):format(index, REMEDY)
    end
    add_changes(section, file, changes)
  end
  return { text = text, changes = changes }
end

return patch_changes
