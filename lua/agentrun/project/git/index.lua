--- What a repository's index says, read without running git.
local disks = require("agentrun.project.disk")
local failure = require("agentrun.base.failure")
local git_config = require("agentrun.project.git.config")
local system = require("agentrun.core.system")
local tables = require("agentrun.base.tables")
local tree = require("agentrun.core.tree")

local indexes = {}

local SUBMODULE_MODE = tonumber("160000", 8)

--- A disk or a snapshot. An index is read from a file, since its text is as large again.
---@alias git.IndexSource { open_file: fun(self: any, path: string): file*?, integer? }

--- Of a split index, both halves count, so a file that has just been unstaged may seem tracked.
---@class git.Index
---@field package halves core.Index[]
local Index = {}
Index.__index = Index

---@param path string from the repository's root
---@param is_folder boolean
---@return boolean
function Index:tracks(path, is_folder)
  for _, half in ipairs(self.halves) do
    if half:find(path) or is_folder and half:holds(path .. "/") then
      return true
    end
  end
  return false
end

--- Whether git has the very content of all the files in a listing.
---@param prefix string their folder in the repository: "" or "src/"
---@param packed core.Listing
---@return boolean
function Index:confirms(prefix, packed)
  return #self.halves == 1 and self.halves[1]:unconfirmed(prefix, packed) == ""
end

--- Stays the same when git only refreshes the index.
---@return string
function Index:digest()
  return self.halves[1] and self.halves[1]:digest() or system.sha256("")
end

---@param mode? integer only the entries with this one
---@return string[]
function Index:paths(mode)
  local names = {}
  for _, half in ipairs(self.halves) do
    local staged, position = half:staged(mode), 1
    while position <= #staged do
      local _, _, _, name, stop = string.unpack("=I4I4zz", staged, position)
      if name ~= "" then
        table.insert(names, name)
      end
      position = stop
    end
  end
  return tables.unique(names)
end

---@return string[]
function Index:submodules()
  return self:paths(SUBMODULE_MODE)
end

--- Frees it now, since the collector does not know how large it is.
function Index:close()
  for _, half in ipairs(self.halves) do
    half:close()
  end
end
Index.__close = Index.close

--- The hash that names a repository's objects.
---@param repository agentrun.Repository
---@return core.HashName
function indexes.hash_of(repository)
  local config = git_config.of_folder(repository.common_dir)
  return config and config:get("extensions.objectFormat") == "sha256" and "sha256" or "sha1"
end

---@param path string
---@param hash core.HashName
---@param source git.IndexSource
---@return core.Index?
local function read_half(path, hash, source)
  local file <close>, size = source:open_file(path)
  if not (file and size) then
    return nil
  end
  system.make_room(size)
  local half, message = tree.read_index(file, size, hash, math.maxinteger)
  return (failure.need(half, ("%s: %s"):format(path, message)))
end

--- A repository without an index has an empty one.
---@param git_dir string
---@param hash core.HashName
---@param source git.IndexSource
---@return git.Index
function indexes.read(git_dir, hash, source)
  local halves = {}
  ---@type string?
  local name = "index"
  while name and #halves < 2 do
    local half = read_half(git_dir .. "/" .. name, hash, source)
    halves[#halves + 1] = half
    local shared_id = half and half:shared_id()
    name = shared_id and "sharedindex." .. shared_id
  end
  return setmetatable({ halves = halves }, Index)
end

--- As `read`, but nil if it is damaged.
---@param git_dir string
---@param hash core.HashName
---@param source git.IndexSource
---@return git.Index?
function indexes.try(git_dir, hash, source)
  return (failure.attempt("read the index", indexes.read, git_dir, hash, source))
end

--- A repository's index as it is now. One that cannot be read tracks nothing.
---@param repository agentrun.Repository
---@return git.Index
function indexes.of(repository)
  local disk <close> = disks.open({})
  return indexes.try(repository.git_dir, indexes.hash_of(repository), disk) or indexes.EMPTY
end

indexes.EMPTY = setmetatable({ halves = {} }, Index)

return indexes
