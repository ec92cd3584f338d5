-- The folders from which a repository borrows objects, as after `git clone --shared`.

local files = require("agentrun.base.files")
local fs = require("agentrun.core.fs")
local path = require("agentrun.base.path")
local tables = require("agentrun.base.tables")

local alternates = {}

local MAX_FILE_BYTES, MAX_FOLDERS = 1 << 20, 100

--- A path as a line of `objects/info/alternates`.
---@param name string
---@return string
function alternates.quote(name)
  if not name:find("%c") then
    return name
  end
  local escaped = name:gsub('[%c"\\]', function(character)
    return ("\\%03o"):format(character:byte())
  end)
  return '"' .. escaped .. '"'
end

--- The variables by which git, in a repository of ours, finds the objects of the user's.
---@param repository agentrun.Repository
---@return table<string, string>
function alternates.borrowing(repository)
  local lender = alternates.quote(repository.common_dir .. "/objects")
  return { GIT_ALTERNATE_OBJECT_DIRECTORIES = lender }
end

--- The file may be hostile, so it cannot name just any folder to be shown.
---@param folder string
---@return boolean
function alternates.holds_objects(folder)
  return path.base(folder) == "objects"
    and files.is_folder(folder .. "/pack")
    and fs.lstat(path.absolute("../HEAD", folder)) ~= nil
end

--- Real paths, with those that the lenders borrow from in turn.
---@param git_dirs string[]
---@return string[]
function alternates.of(git_dirs)
  local queue = tables.collect(git_dirs, function(git_dir)
    return git_dir .. "/objects"
  end)
  local found = {}
  for _, folder in ipairs(queue) do
    local text = files.read_beneath(folder, "info/alternates", MAX_FILE_BYTES) or ""
    for line in text:gmatch("[^\n%z]+") do
      local lender = fs.realpath(line:find("^/") and line or path.join(folder, line))
      local is_new = lender and #found < MAX_FOLDERS and not tables.index_of(queue, lender)
      if lender and is_new and alternates.holds_objects(lender) then
        table.insert(queue, lender)
        table.insert(found, lender)
      end
    end
  end
  return found
end

return alternates
