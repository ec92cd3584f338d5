-- Turns path patterns into the paths that exist now.

local files = require("agentrun.base.files")
local fs = require("agentrun.core.fs")
local lazy_require = require("agentrun.base.lazy_require")
local path = require("agentrun.base.path")
local tables = require("agentrun.base.tables")

local glob = lazy_require("agentrun.base.text.glob")

local expand = {}

local SPECIAL = "[*?%[{]"

--- Links to folders are not followed.
---@param folder string
---@param depth number how many levels to go down
---@param visit fun(name: string): boolean whether to stop at this path
---@param on_enter? fun(folder: string)
local function walk(folder, depth, visit, on_enter)
  if on_enter then
    on_enter(folder)
  end
  for _, name in ipairs(files.names(folder)) do
    local child = path.join(folder, name)
    if not visit(child) and depth > 1 and (fs.lstat(child) or {}).type == "directory" then
      walk(child, depth - 1, visit, on_enter)
    end
  end
end

--- The longest start of a pattern that names a folder as it stands, and the rest.
---@param pattern string
---@return string, string
local function split(pattern)
  local folder = "/"
  for _, candidate in ipairs(path.descent("/", path.parent(pattern) or "/")) do
    folder = files.is_folder(candidate) and candidate or folder
  end
  return folder, assert(path.relative(pattern, folder))
end

---@param pattern string absolute
---@return boolean
function expand.is_glob(pattern)
  local _, rest = split((pattern:gsub("(.)/%*%*$", "%1")))
  return rest:find(SPECIAL) ~= nil
end

--- A path that exists as it is written is taken as it is, and so is one without a wildcard.
---@param pattern string absolute
---@param on_enter? fun(folder: string) called before a folder is listed
---@return string[]?, string?
function expand.one(pattern, on_enter)
  pattern = pattern:gsub("(.)/%*%*$", "%1")
  local folder, rest = split(pattern)
  if not rest:find(SPECIAL) or fs.lstat(pattern) then
    return { pattern }
  end
  local matches, message = glob.compile(rest)
  if not matches then
    return nil, message
  end

  local found = {}
  local depth = rest:find("**", 1, true) and math.huge or select(2, rest:gsub("/", "")) + 1
  -- Most names fail on the pattern's plain ending, which is far quicker to compare.
  local ending = rest:match("[%w._-]*$")
  walk(folder, depth, function(name)
    local matched = name:sub(#name - #ending + 1) == ending
      and matches(assert(path.relative(name, folder)))
    found[#found + 1] = matched and name or nil
    return matched
  end, on_enter)
  return found
end

---@param patterns string[] valid ones
---@param on_enter? fun(folder: string)
---@return string[]
function expand.all(patterns, on_enter)
  local found = {}
  for _, pattern in ipairs(patterns) do
    found = tables.concat(found, assert(expand.one(pattern, on_enter)))
  end
  return found
end

return expand
