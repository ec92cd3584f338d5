--- A large ignored folder that is not copied. The draft's own folder at that path is the upper
--- layer of an overlay, and so holds just what has been written there.
local disks = require("agentrun.project.disk")
local fd = require("agentrun.core.fd")
local fs = require("agentrun.core.fs")
local listing = require("agentrun.project.listing")
local path = require("agentrun.base.path")
local tables = require("agentrun.base.tables")
local tree = require("agentrun.core.tree")

local overlaid = {}

---@class draft.Overlaid
---@field lower string the user's folder
---@field upper string the draft's
---@field handle? file* open on the upper one

--- Where the upper folder is now, since a command may have renamed a folder above it.
---@param folder draft.Overlaid
---@return string
function overlaid.locate(folder)
  folder.handle = folder.handle or io.open(folder.upper)
  return folder.handle and fd.path(fs.descriptor(folder.handle)) or folder.upper
end

--- Copies what the upper folder lacks, so that it needs no overlay.
---@param folder draft.Overlaid
---@param copier draft.Copier
---@param is_left_out? table<string, true> paths in the lower one
function overlaid.fill(folder, copier, is_left_out)
  local function choose(entry, stop)
    local taken = fs.lstat(path.join(stop.to, entry.name))
    if is_left_out and is_left_out[path.join(stop.path, entry.name)] then
      return false
    elseif entry.kind ~= "folder" then
      return not taken
    elseif taken then
      return taken.type == "directory" and choose
    end
    return not is_left_out or choose
  end
  copier:copy(folder.lower, folder.upper, choose)
end

--- What the user's folder has in place of a path of the upper one.
---@param folder draft.Overlaid
---@param disk project.Disk
---@param name string
---@return snapshot.Version?
local function below(folder, disk, name)
  local inside = path.relative(name, folder.upper)
  return inside and disk:entry(path.absolute(inside, folder.lower)) --[[@as snapshot.Version?]]
end

--- An overlay notes a removal as a device in the upper folder.
---@param folder draft.Overlaid
---@param snapshot project.Snapshot
---@param disk project.Disk
---@return project.Difference[]
local function removals(folder, snapshot, disk)
  if tables.set(snapshot.rebuilt)[folder.upper] then
    return {}
  end
  local found, queue = {}, { { path = folder.upper, depth = 0 } }
  disk:walk(queue, function(stop, packed)
    for _, name in ipairs((tree.summarize(packed or ""))) do
      table.insert(queue, { path = path.join(stop.path, name), depth = stop.depth + 1 })
    end
    local versions = snapshot:versions(stop.path)
    for _, name in ipairs(listing.devices_since(packed or "", snapshot.started_ns)) do
      local gone = path.join(stop.path, name)
      local before = not versions[name] and below(folder, disk, gone)
      if before then
        local is_folder = before.kind == "folder"
        local difference = { path = gone, before = before, is_folder = is_folder, in_git = false }
        difference.is_closed = is_folder or nil
        table.insert(found, difference)
      end
    end
  end)
  return found
end

--- Makes a comparison of upper folders true of what commands saw: a file that is new up there may
--- be a changed one, and what was removed has left only a mark.
---@param folders draft.Overlaid[]
---@param snapshot project.Snapshot
---@param differences project.Difference[] is changed, and left in no order
function overlaid.amend(folders, snapshot, differences)
  local disk <close> = disks.open({})
  for _, folder in ipairs(folders) do
    for _, difference in ipairs(differences) do
      local before = not difference.before and below(folder, disk, difference.path)
      if before and (before.kind == "folder") == difference.is_folder then
        difference.before = before
      end
    end
    if path.within(folder.upper, snapshot.workdir) then
      local removed = removals(folder, snapshot, disk)
      table.move(removed, 1, #removed, #differences + 1, differences)
    end
  end
end

return overlaid
