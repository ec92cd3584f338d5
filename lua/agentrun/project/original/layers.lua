--- Lays the files of one folder over another, either of which may be hostile.
local disks = require("agentrun.project.disk")
local failure = require("agentrun.base.failure")
local fs = require("agentrun.core.fs")
local path = require("agentrun.base.path")
local system = require("agentrun.core.system")
local tree = require("agentrun.core.tree")

local need = failure.need

local layers = {}

local CHUNK_BYTES = 256 << 10
local MILLISECOND_NS, SECOND_NS = 1000000, 1000000000
local FOLDER_MODE, OWNER_READ = tonumber("755", 8), tonumber("400", 8)

--- Whether two paths are the same kind of entry, with the same mode and content.
---@param disk project.Disk
---@param left string
---@param right string
---@return boolean
function layers.are_same(disk, left, right)
  local one, other = disk:entry(left), disk:entry(right)
  if not (one and other) or one.mode ~= other.mode or one.size ~= other.size then
    return false
  elseif one.size <= CHUNK_BYTES then
    local text = disk:read(left, one.size)
    return text ~= nil and text == disk:read(right, one.size)
  end
  local first <close> = disk:open(left)
  local second <close> = disk:open(right)
  if not (first and second) then
    return false
  end
  for chunk in first:lines(CHUNK_BYTES) do
    if chunk ~= second:read(CHUNK_BYTES) then
      return false
    end
  end
  return true
end

---@class original.Layer
---@field root string the folder that is written
---@field package disk project.Disk
---@field package is_made table<string, true>
local Layer = {}
Layer.__index = Layer

--- Removes whatever has a name.
---@param name string from the root
function Layer:remove(name)
  local target = path.join(self.root, name)
  local entry = self.disk:entry(target)
  if entry and entry.kind == "folder" then
    need(fs.remove_tree(target))
    self.disk:forget_folder()
    self.is_made = {}
  else
    self.disk:try("remove", target)
  end
end

--- Makes a folder and those above it, in place of whatever else has their names.
---@package
---@param folder string
function Layer:make_folder(folder)
  if folder == self.root or self.is_made[folder] then
    return
  end
  self:make_folder(assert(path.parent(folder)))
  if (self.disk:entry(folder) or {}).kind ~= "folder" then
    self.disk:try("remove", folder)
    self.disk:call("make_folder", folder)
    self.disk:call("set_mode", folder, FOLDER_MODE)
  end
  self.is_made[folder] = true
end

--- Copies a file, a link or a whole folder, with its times. One that is gone is left out.
---@param from string the folder that holds it under the same name
---@param name string from the root
---@param copier? draft.Copier needed for a folder; it notes the links
function Layer:put(from, name, copier)
  local source, target = path.join(from, name), path.join(self.root, name)
  local origin <close> = disks.open({ from })
  local entry, folder = origin:entry(source), assert(path.parent(target))
  if not entry then
    return
  end
  self:make_folder(folder)
  self:remove(name)
  if entry.kind == "folder" then
    self:make_folder(target)
    assert(copier):copy(source, target)
    return
  end
  self.disk:unlock(folder)
  local is_shut = entry.mode & OWNER_READ == 0
    and origin:try("set_mode", source, entry.mode | OWNER_READ)
  local parcel = { from = assert(path.parent(source)), to = folder, listing = entry.stamp }
  local copied, message = tree.copy({ parcel })
  if is_shut then
    origin:call("set_mode", source, entry.mode)
    self.disk:try("set_mode", target, entry.mode)
  end
  need(copied, message)
  if copier and entry.kind == "link" then
    table.insert(copier.links, target)
  end
end

--- Writes a file, a link or an empty folder as a snapshot has it.
---@param name string from the root
---@param version snapshot.Version
---@param snapshot project.Snapshot
function Layer:restore(name, version, snapshot)
  local disk, target = self.disk, path.join(self.root, name)
  if version.kind == "folder" then
    return self:make_folder(target)
  end
  local content = assert(snapshot:content_of(version))
  self:make_folder(assert(path.parent(target)))
  self:remove(name)
  if version.kind == "link" then
    disk:call("make_link", target, snapshot.reader:read(content))
    return
  end
  local file <close> = disk:call("create", target)
  snapshot.reader:copy(content, file, disk, true)
  need(file:flush())
  disk:call("set_mode", target, version.mode)
  disk:call("set_time", target, version.mtime_ns)
end

--- Makes a file newer than all that was built from it. Python's caches go by whole seconds, so
--- it also gets a second that no version of it has had.
---@param name string from the root
---@param earlier project.Entry[] its versions
function Layer:touch(name, earlier)
  local target, time_ns = path.join(self.root, name), (system.wall_ms() + 1) * MILLISECOND_NS
  local is_taken = {}
  for _, entry in ipairs(earlier) do
    is_taken[entry.mtime_ns // SECOND_NS] = true
  end
  while is_taken[time_ns // SECOND_NS] do
    time_ns = (time_ns // SECOND_NS + 1) * SECOND_NS
  end
  if (self.disk:entry(target) or {}).kind == "file" then
    self.disk:call("set_time", target, time_ns)
  end
end

--- As `put`, for a file that build tools must take for changed.
---@param from string
---@param name string
---@param copier? draft.Copier
function Layer:put_fresh(from, name, copier)
  local replaced = self.disk:entry(path.join(self.root, name))
  self:put(from, name, copier)
  self:touch(name, { replaced })
  if replaced then
    self.disk:try("set_owner", path.join(self.root, name), replaced.owner)
  end
end

function Layer:close()
  self.disk:close()
end
Layer.__close = Layer.close

---@param root string
---@return original.Layer
function layers.open(root)
  return setmetatable({ root = root, disk = disks.open({ root }), is_made = {} }, Layer)
end

return layers
