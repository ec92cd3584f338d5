--- For a draft that cannot have the project's path: leads what names that path to the draft.
local expand = require("agentrun.sandbox.expand")
local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local fs = require("agentrun.core.fs")
local path = require("agentrun.base.path")

local need = failure.need

local relocate = {}

local MAX_FILE_BYTES = 1 << 20

--- Beside one of these, a path is only a part of a longer one.
local IN_NAME = "[%w_.+~\128-\255-]"

--- Replaces a folder's path wherever it stands whole, or begins one inside it.
---@param text string
---@param from string
---@param to string
---@return string
function relocate.text(text, from, to)
  return (
    text:gsub("()" .. from:gsub("%p", "%%%0") .. "()", function(start, stop)
      local before = text:sub(math.max(start - 3, 1), start - 1)
      local follows_option = before:find("^%s?%-%a$") -- as in -I/project/include
      local is_part = before:sub(-1):find(IN_NAME) and not follows_option
        or text:sub(stop, stop):find(IN_NAME)
      return not is_part and to or nil
    end)
  )
end

--- Repoints those of the links that lead into the project by its full path.
---@param links string[]
---@param from string
---@param to string
function relocate.links(links, from, to)
  for _, link in ipairs(links) do
    local target = fs.readlink(link) or ""
    local inside = target:find("^/") and path.relative(target, from)
    local folder = assert(path.parent(link))
    if inside and fs.realpath(folder) == folder then
      need(os.remove(link))
      need(fs.symlink(path.absolute(inside, to), link))
    end
  end
end

--- Rewrites the text files that match, and that lie in the draft with no link on their way.
---@param globs string[]
---@param from string
---@param to string
function relocate.files(globs, from, to)
  for _, name in ipairs(expand.all(globs)) do
    local inside = path.relative(name, to)
    local text = inside and files.read_beneath(to, inside, MAX_FILE_BYTES)
    if text and text:find(from, 1, true) and not text:find("\0", 1, true) then
      need(files.write_atomic(name, relocate.text(text, from, to), need(fs.lstat(name)).mode))
    end
  end
end

return relocate
