--- Finds what an agent has changed through an overlay, whose upper folder holds only what was
--- written: a file that is new up there may be an old one, and what was removed has left a mark.
local disks = require("agentrun.project.disk")
local fs = require("agentrun.core.fs")
local listing = require("agentrun.project.listing")
local path = require("agentrun.base.path")
local stamps = require("agentrun.project.original.stamps")
local tables = require("agentrun.base.tables")
local tree = require("agentrun.core.tree")

local uppers = {}

--- The path that lies under one of an upper folder.
---@param folders draft.Overlaid[]
---@param name string
---@return string?
function uppers.below(folders, name)
  for _, folder in ipairs(folders) do
    local inside = path.relative(name, folder.upper)
    if inside then
      return path.absolute(inside, folder.lower)
    end
  end
end

--- Notes as deleted a lower entry, or all the files in it.
---@param upper string
---@param lower string
---@param entry project.Entry
---@param found table<string, project.Entry>
local function note_gone(upper, lower, entry, found)
  if entry.kind ~= "folder" then
    found[upper] = entry
    return
  end
  stamps.take(lower):each_file(lower, function(name, file)
    found[upper .. name:sub(#lower + 1)] = file
  end)
end

--- The lower files that no longer show, by their upper paths.
---@param folder draft.Overlaid
---@param earlier original.Stamps
---@param disk project.Disk
---@return table<string, project.Entry>
local function removals(folder, earlier, disk)
  local found, queue = {}, { { path = folder.upper, lower = folder.lower, depth = 0 } }
  disk:walk(queue, function(stop, packed)
    local opened <close> = tree.open(stop.lower)
    local is_marked = tables.set(listing.devices_since(packed or "", earlier.started_ns))
    local is_opaque = stop.is_opaque or not earlier.listings[stop.path] and fs.is_opaque(stop.path)
    local kinds = {}
    for _, entry in ipairs(listing.entries(packed or "")) do
      kinds[entry.name] = entry.kind
    end
    for _, entry in ipairs(listing.entries(opened and opened:list() or "")) do
      local upper, lower = path.join(stop.path, entry.name), path.join(stop.lower, entry.name)
      local kind, is_folder = kinds[entry.name], entry.kind == "folder"
      if kind == "folder" and is_folder then
        local depth = stop.depth + 1
        table.insert(queue, { path = upper, lower = lower, depth = depth, is_opaque = is_opaque })
      elseif kind and (kind == "folder" or is_folder) then
        note_gone(upper, lower, entry, found)
      elseif not kind and (is_opaque or is_marked[entry.name]) then
        note_gone(upper, lower, entry, found)
      end
    end
  end)
  return found
end

--- Makes the suspects of the upper folders true of what commands saw.
---@param folders draft.Overlaid[]
---@param earlier original.Stamps
---@param suspects original.Suspect[] is changed
function uppers.amend(folders, earlier, suspects)
  local disk <close> = disks.open({})
  local is_deleted = {}
  for _, suspect in ipairs(folders[1] and suspects or {}) do
    local lower = not suspect.before and uppers.below(folders, suspect.path)
    local before = lower and disk:entry(lower)
    if before and before.kind ~= "folder" and assert(suspect.after).kind ~= "folder" then
      suspect.before = before
    end
    is_deleted[suspect.path] = is_deleted[suspect.path] or not suspect.after
  end
  for _, folder in ipairs(folders) do
    local is_covered = earlier.listings[folder.upper] ~= nil
    for name, before in pairs(is_covered and removals(folder, earlier, disk) or {}) do
      suspects[#suspects + 1] = not is_deleted[name] and { path = name, before = before } or nil
    end
  end
end

return uppers
