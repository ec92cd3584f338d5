--- The listings of a tree at one moment, by which its changes are found later without reading it.
local disks = require("agentrun.project.disk")
local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local listing = require("agentrun.project.listing")
local path = require("agentrun.base.path")
local snapshots = require("agentrun.project.snapshot")
local system = require("agentrun.core.system")
local tree = require("agentrun.core.tree")

local stamps = {}

local MILLISECOND_NS = 1000000

--- An entry that may have changed. A new folder stands for all that is in it.
---@class original.Suspect
---@field path string
---@field before? project.Entry
---@field after? project.Entry
---@field is_empty? boolean a new folder with nothing in it

---@class original.Stamps
---@field root string
---@field listings table<string, core.Listing> by folder
---@field package covers fun(folder: string): boolean
---@field started_ns integer
---@field package stamps_writes boolean
local Stamps = {}
Stamps.__index = Stamps

---@param packed? core.Listing
---@return table<string, project.Entry>
local function by_name(packed)
  local entries = {}
  for _, entry in ipairs(listing.entries(packed or "")) do
    entries[entry.name] = entry
  end
  entries[".git"] = nil
  return entries
end

---@package
---@param ctime_ns integer
---@return boolean
function Stamps:trusts(ctime_ns)
  return self.stamps_writes and snapshots.is_settled(ctime_ns, self.started_ns)
end

--- Calls `visit` for each file and link that was in or below a folder.
---@param folder string
---@param visit fun(name: string, entry: project.Entry)
---@param enters? fun(folder: string): boolean
function Stamps:each_file(folder, visit, enters)
  for name, entry in pairs(by_name(self.listings[folder])) do
    local inner = path.join(folder, name)
    if entry.kind ~= "folder" then
      visit(inner, entry)
    elseif not enters or enters(inner) then
      self:each_file(inner, visit, enters)
    end
  end
end

--- The files and folders that have since been added to the listed folders.
---@return table<string, true> by path from the root
function Stamps:added()
  local added = {}
  for folder, packed in pairs(self.listings) do
    local old = by_name(packed)
    for _, name in ipairs(files.names(folder)) do
      added[assert(path.relative(path.join(folder, name), self.root))] = not old[name] or nil
    end
  end
  return added
end

---@package
---@param name string
---@param before? project.Entry
---@param after? project.Entry
---@param found original.Suspect[]
function Stamps:compare_entry(name, before, after, found)
  if before and before.kind == "folder" and not (after and after.kind == "folder") then
    self:each_file(name, function(gone, entry)
      table.insert(found, { path = gone, before = entry })
    end)
    before = nil
  elseif before and after and before.kind ~= "folder" and after.kind == "folder" then
    table.insert(found, { path = name, before = before })
    before = nil
  end
  local is_same = before and after and before.stamp == after.stamp and self:trusts(after.ctime_ns)
  local is_of_file = (after or before or { kind = "folder" }).kind ~= "folder"
  if is_of_file and not is_same then
    table.insert(found, { path = name, before = before, after = after })
  end
end

--- What may have changed since. A folder that can no longer be listed has lost its files.
---@param opens fun(folder: string): boolean whether to name the files of a new folder one by one
---@return original.Suspect[]
function Stamps:suspects(opens)
  local disk <close> = disks.open({ self.root })
  local found, queue = {}, { { path = self.root, depth = 0 } }
  disk:walk(queue, function(stop, packed)
    local old = self.listings[stop.path]
    local folders, newest_ctime_ns = tree.summarize(packed or "")
    if not (old or opens(stop.path)) then
      local entry = disk:entry(stop.path)
      found[#found + 1] = entry and { path = stop.path, after = entry, is_empty = packed == "" }
      return
    elseif old ~= packed or not self:trusts(newest_ctime_ns) then
      local before, after = by_name(old), by_name(packed)
      for name, entry in pairs(after) do
        self:compare_entry(path.join(stop.path, name), before[name], entry, found)
        before[name] = nil
      end
      for name, entry in pairs(before) do
        self:compare_entry(path.join(stop.path, name), entry, nil, found)
      end
    end
    for _, name in ipairs(folders) do
      local folder = path.join(stop.path, name)
      if name ~= ".git" and self.covers(folder) then
        table.insert(queue, { path = folder, depth = stop.depth + 1 })
      end
    end
  end)
  return found
end

---@param root string
---@param covers? fun(folder: string): boolean all by default, but never git's own
---@param pause? fun()
---@return original.Stamps
function stamps.take(root, covers, pause)
  covers = covers or function()
    return true
  end
  local top <close> = failure.need(tree.open(root))
  local self = { root = root, covers = covers, listings = {}, stamps_writes = top:stamps_writes() }
  self.started_ns = system.wall_ms() * MILLISECOND_NS
  local disk <close> = disks.open({ root }, pause)
  local queue = { { path = root, depth = 0 } }
  disk:walk(queue, function(stop, packed)
    self.listings[stop.path] = packed or ""
    for _, name in ipairs((tree.summarize(packed or ""))) do
      local folder = path.join(stop.path, name)
      if name ~= ".git" and covers(folder) then
        table.insert(queue, { path = folder, depth = stop.depth + 1 })
      end
    end
  end)
  return setmetatable(self, Stamps)
end

return stamps
