--- The original: a private copy of the project as the agent found it, with its ignored files, which
--- a snapshot does not all hold. Drafts with any part of the agent's work are made from it.
---
--- A huge ignored folder is not copied. If a build makes it, drafts start without it. Any other is
--- borrowed from the project, and serves for as long as its old files are not needed back.
local disks = require("agentrun.project.disk")
local drafts = require("agentrun.project.draft")
local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local fs = require("agentrun.core.fs")
local ignores = require("agentrun.project.ignores")
local layers = require("agentrun.project.original.layers")
local path = require("agentrun.base.path")
local rewind = require("agentrun.project.original.rewind")
local stamps = require("agentrun.project.original.stamps")
local tables = require("agentrun.base.tables")
local uppers = require("agentrun.project.original.uppers")

local originals = {}

local MAX_READ_BYTES = 8 << 20

---@class original.Change
---@field path string from the work root; a new folder's ends in a slash, and stands for its files
---@field kind "added"|"modified"|"deleted"
---@field ignored? boolean it is not in the patch
---@field is_empty? boolean a new folder with nothing in it

--- The agent's work at the end of an attempt.
---@class original.Delivery
---@field changes original.Change[] sorted by path
---@field by_path table<string, original.Change>
---@field versions table<original.Change, project.Entry[]> the file before and after
---@field folder string holds a copy of the changed files that are not ignored

---@class project.Original
---@field draft project.Draft no sandbox ever opens on it
---@field root string its folder that stands for the work root
---@field live string the work root that the agent changes
---@field context project.Context
---@field selection draft.Selection
---@field borrowed draft.Overlaid[] those of its overlays that the agent can write under
---@field inherited draft.Overlaid[] the overlays through which the agent works
---@field outputs table<string, true> the files and folders that the checks make on the old tree
---@field package stamps original.Stamps
---@field package snapshot project.Snapshot
---@field package old_files? string[]
local Original = {}
Original.__index = Original

--- Makes it the project as it was before earlier runs. Call it first of all. Raises a failure.
---@param before project.Before
function Original:rewind(before)
  self.snapshot = before.snapshot
  rewind(self, self.stamps, before)
end

--- The files that git did not ignore, sorted.
---@return string[]
function Original:list()
  if not self.old_files then
    local rules, names = self.snapshot.ignores, {}
    local is_excluded = tables.set(self.snapshot.excluded)
    self.stamps:each_file(self.live, function(name)
      if not (is_excluded[name] or rules:is_ignored(name, false)) then
        table.insert(names, path.relative(name, self.live))
      end
    end, function(folder)
      return self.snapshot.nodes[folder] ~= nil and not rules:is_ignored(folder, true)
    end)
    table.sort(names)
    self.old_files = names
  end
  return self.old_files
end

--- The files that no check may change: those that git tracks, and those of the agent's patch.
---@param changes original.Change[] those that are in place
---@param delivered? string the folder that holds them
---@return original.Judged
function Original:judged(changes, delivered)
  local judged = {}
  for _, name in ipairs(self:list()) do
    local is_tracked = self.snapshot.ignores:is_tracked(path.join(self.live, name), false)
    judged[name] = is_tracked and self.root or nil
  end
  for _, change in ipairs(changes) do
    local counts = change.kind ~= "deleted" and not change.ignored
    -- The agent leaves the checks' outputs behind when it runs them.
    local is_output = ignores.is_in_cache(change.path) or path.is_listed(change.path, self.outputs)
    judged[change.path] = counts and not is_output and delivered or nil
  end
  return judged
end

--- Where the old content of a path of the project lies, if it was kept.
---@package
---@param name string
---@param disk project.Disk
---@return string?
function Original:source_of(name, disk)
  local copy = path.absolute(assert(path.relative(name, self.live)), self.root)
  return disk:entry(copy) and copy or uppers.below(self.inherited, name)
end

--- A regular file's content, unless it is too large.
---@param name string
---@param delivery? original.Delivery without it, as it was before
---@return string?
function Original:read(name, delivery)
  local changes = delivery and delivery.by_path or {}
  local change = changes[name]
  for _, folder in ipairs(path.folders_of(name)) do
    change = change or changes[folder .. "/"]
  end
  local disk <close> = disks.open({})
  local source = path.absolute(name, self.live) ---@type string?
  if not path.within(assert(source), self.live) then
    return nil
  elseif not (delivery and change) then
    source = self:source_of(assert(source), disk)
  elseif not change.ignored then
    source = path.absolute(name, delivery.folder)
  end
  local entry = source and disk:entry(source)
  return source and entry and entry.size <= MAX_READ_BYTES and disk:read_file(source) or nil
end

--- The borrowed folder that a path of the project lies in.
---@param name string
---@return draft.Overlaid?
function Original:lender_of(name)
  return tables.find(self.borrowed, function(folder)
    return path.within(name, folder.lower)
  end)
end

---@package
---@param suspect original.Suspect
---@param disk project.Disk
---@return boolean
function Original:has_changed(suspect, disk)
  local before, after = suspect.before, suspect.after
  if not (before and after) then
    return true
  end
  local copy = self:source_of(suspect.path, disk)
  if not copy then
    return before.stamp ~= after.stamp
  end
  return before.mode ~= after.mode or not layers.are_same(disk, suspect.path, copy)
end

--- What may have changed. A new folder is opened if it holds a part of the patch.
---@package
---@param measured project.Changes
---@return original.Suspect[]
function Original:suspects(measured)
  local holds_patched = {}
  for _, difference in ipairs(measured.differences) do
    for _, outer in ipairs(path.descent(self.live, assert(path.parent(difference.path)))) do
      holds_patched[outer] = true
    end
  end
  local suspects = self.stamps:suspects(function(name)
    local lower = uppers.below(self.inherited, name)
    return holds_patched[name] or lower ~= nil and (fs.lstat(lower) or {}).type == "directory"
  end)
  uppers.amend(self.inherited, self.stamps, suspects)
  return suspects
end

--- Finds what has changed, and keeps that from later writes. Nothing may be running.
---@param measured project.Changes
---@param folder string an empty one of ours
---@return original.Delivery
function Original:delivery(measured, folder)
  local is_patched = {}
  for _, difference in ipairs(measured.differences) do
    is_patched[difference.path] = true
  end
  local delivery = { changes = {}, by_path = {}, versions = {}, folder = files.resolve(folder) }
  local is_excluded = tables.set(self.snapshot.excluded)
  local disk <close> = disks.open({ self.live })
  local saved <close> = layers.open(delivery.folder)
  for _, suspect in ipairs(self:suspects(measured)) do
    local counts = is_patched[suspect.path]
      or not (is_excluded[suspect.path] or self.selection.without_ignored)
    if counts and self:has_changed(suspect, disk) then
      local before, after = suspect.before, suspect.after
      local name = assert(path.relative(suspect.path, self.live))
      local is_folder = after ~= nil and after.kind == "folder"
      local change = {
        path = name .. (is_folder and "/" or ""),
        kind = not before and "added" or after and "modified" or "deleted",
        ignored = is_folder or not is_patched[suspect.path] or nil,
        is_empty = suspect.is_empty or nil,
      }
      table.insert(delivery.changes, change)
      delivery.by_path[change.path] = change
      delivery.versions[change] = tables.concat({ before }, { after })
      if after and not change.ignored then
        saved:put(self.live, name)
      end
    end
  end
  table.sort(delivery.changes, function(left, right)
    return left.path < right.path
  end)
  return delivery
end

--- Copies the project. Nothing may be running in it. Raises a failure.
---@param context project.Context
---@param folder string an empty one of ours
---@param snapshot project.Snapshot of the same moment
---@param selection draft.Selection
---@return project.Original
function originals.take(context, folder, snapshot, selection)
  context = tables.merge(context, { skips_closed = true })
  local live, is_excluded = context.workdir, tables.set(snapshot.excluded)
  local taken = stamps.take(live, function(name)
    return not is_excluded[name]
  end, context.pause)
  local function copies(name)
    return path.within(name, live)
  end
  local whole = tables.merge(selection, { copies = copies, listings = taken.listings })
  local draft = drafts.make(context, folder, whole)
  local borrowed, is_rebuilt = {}, tables.set(snapshot.rebuilt)
  draft.overlaid = tables.collect(draft.overlaid, function(lent)
    if is_rebuilt[lent.lower] and not ignores.holds_packages(lent.lower) then
      failure.need(fs.remove_tree(lent.upper))
      return nil
    end
    borrowed[#borrowed + 1] = path.within(lent.lower, live) and lent or nil
    return lent
  end)
  return setmetatable({
    draft = draft,
    root = draft.workdir,
    live = live,
    context = context,
    selection = selection,
    borrowed = borrowed,
    inherited = selection.parent and selection.parent.overlaid or {},
    outputs = {},
    stamps = taken,
    snapshot = snapshot,
  }, Original)
end

return originals
