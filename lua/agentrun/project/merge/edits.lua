--- Splits a run's patch into what it does to each file, and refuses one that cannot be merged.
local failure = require("agentrun.base.failure")
local patch = require("agentrun.base.text.patch")
local quote = require("agentrun.project.git.quote")

local edits = {}

--- How a masked secret begins.
edits.MASK = "[redacted"

local KINDS = { ["100644"] = "file", ["100755"] = "file", ["120000"] = "link" }

--- A file before the run, or after it.
---@class merge.Side
---@field kind project.Kind
---@field is_executable boolean
---@field id? string how the id of its blob begins; none if only the mode changes

---@class merge.Edit
---@field name string from the project's root
---@field former_name? string the one that the run knew, if the file has moved since
---@field old? merge.Side
---@field new? merge.Side
---@field hunks string as git wrote them
---@field is_fresh boolean they start from nothing

--- Raises the reason why a patch cannot be merged anywhere.
---@param problem string with a place for the name
---@param name string
function edits.refuse(problem, name)
  failure.raise(failure.SYSTEM, problem, quote(name))
end

---@param name string
function edits.refuse_masked(name)
  edits.refuse("its patch has a secret masked in %s, so it is not what the agent wrote", name)
end

---@param name string
local function check_name(name)
  for part in (name .. "/"):gmatch("(.-)/") do
    if part == "" or part == "." or part == ".." or part:lower() == ".git" or part:find("\0") then
      edits.refuse("its patch names %s, which is no file of the project", name)
    end
  end
  if name:find(edits.MASK, 1, true) then
    edits.refuse_masked(name)
  end
end

---@param mode string?
---@param id string?
---@param name string
---@return merge.Side
local function side(mode, id, name)
  if not KINDS[mode] then
    edits.refuse("its patch has %s as neither a file nor a link", name)
  end
  return { kind = KINDS[mode], is_executable = mode == "100755", id = id }
end

---@param section string
---@return merge.Edit
local function read_section(section)
  local start = section:find("\n@@ ", 1, true) or section:find("\nGIT binary patch\n", 1, true)
  local header = section:sub(1, start)
  local file = patch.files(header)[1]
  local name = file.path
  check_name(name)
  if file.binary then
    edits.refuse("its patch lacks the content of %s, which was too large or held a secret", name)
  end
  local old_id, new_id, mode = header:match("\nindex (%x+)%.%.(%x+) ?(%d*)\n")
  local added = header:match("\nnew file mode (%d+)")
  local deleted = header:match("\ndeleted file mode (%d+)")
  local old_mode = deleted or header:match("\nold mode (%d+)") or mode
  local new_mode = added or header:match("\nnew mode (%d+)") or mode
  if file.old_path or not old_id and (start or added or deleted) then
    edits.refuse("its patch is damaged at %s", name)
  end
  return {
    name = name,
    old = not added and side(old_mode, old_id, name) or nil,
    new = not deleted and side(new_mode, new_id, name) or nil,
    hunks = start and section:sub(start + 1) or "",
    is_fresh = added ~= nil,
  }
end

--- git writes a file that becomes a link, or the reverse, as two sections. They give one edit.
---@param text string
---@return merge.Edit[]
function edits.read(text)
  failure.need(text == "" or text:find("^diff %-%-git "), "its patch is damaged")
  local list, start = {}, 1
  while start <= #text do
    local stop = text:find("\ndiff --git ", start, true) or #text
    local edit, last = read_section(text:sub(start, stop)), list[#list]
    if last and last.name == edit.name then
      edit.old, list[#list] = last.old, edit
    else
      list[#list + 1] = edit
    end
    start = stop + 1
  end
  return list
end

return edits
