--- Takes the work of earlier runs out of a new original, so that it counts as the agent's.
local compare = require("agentrun.project.compare")
local disks = require("agentrun.project.disk")
local layers = require("agentrun.project.original.layers")
local listing = require("agentrun.project.listing")
local path = require("agentrun.base.path")
local tables = require("agentrun.base.tables")

--- Replaces an entry in its folder's listing, or takes it out.
---@param listings table<string, core.Listing>
---@param edits table<string, table<string, string|false>> stamps, by folder and name
local function edit_listings(listings, edits)
  for folder, edited in pairs(edits) do
    local by_name = {}
    for _, entry in ipairs(listing.entries(listings[folder] or "")) do
      by_name[entry.name] = entry.stamp
    end
    by_name = tables.merge(by_name, edited)
    listings[folder] = listings[folder]
      and table.concat(tables.collect(tables.sorted_keys(by_name), function(name)
        return by_name[name]
      end))
  end
end

--- Leaves no trace of a new folder.
---@param original project.Original
---@param stamps original.Stamps
---@param folder string
local function forget(original, stamps, folder)
  for name in pairs(stamps.listings) do
    if path.within(name, folder) then
      stamps.listings[name] = nil
    end
  end
  local function is_outside(lent)
    return not path.within(lent.lower, folder) and lent
  end
  original.borrowed = tables.collect(original.borrowed, is_outside)
  original.draft.overlaid = tables.collect(original.draft.overlaid, is_outside)
end

--- What is to be taken back. A built file's old content is unknown, so it counts as added.
---@param before project.Before
---@param disk project.Disk
---@return project.Difference[]
local function differences_of(before, disk)
  local snapshot = before.snapshot
  local all = compare(snapshot, disk, { roots = { snapshot.workdir } })
  local found = tables.collect(all, function(one)
    local is_known = not one.before or one.is_folder or snapshot:content_of(one.before)
    local is_unsaved = one.before and (one.is_rebuilt or one.is_closed)
    local is_only_mode = one.is_folder and one.before and one.after
    return is_known and not (one.in_git or is_unsaved or is_only_mode) and one
  end) --[[@as project.Difference[] ]]
  for _, built in ipairs(before.built) do
    local entry = disk:entry(built.path)
    if entry and entry.ctime_ns == built.ctime_ns then
      table.insert(found, { path = built.path, after = entry })
    end
  end
  return found
end

--- Raises a failure.
---@param original project.Original
---@param stamps original.Stamps its own
---@param before project.Before
return function(original, stamps, before)
  local snapshot, edits = before.snapshot, {}
  local disk <close> = disks.open({ original.live })
  local layer <close> = layers.open(original.root)
  local differences = differences_of(before, disk)
  local function relist(name, stamp)
    local folder = assert(path.parent(name))
    edits[folder] = edits[folder] or {}
    edits[folder][path.base(name)] = stamp
  end

  for _, added in ipairs(differences) do
    if not added.before then
      layer:remove(assert(path.relative(added.path, original.live)))
      relist(added.path, false)
      if added.is_folder then
        forget(original, stamps, added.path)
      end
    end
  end
  for _, difference in ipairs(differences) do
    local name, old = difference.path, difference.before
    if old then
      relist(name, old.stamp)
      stamps.listings[name] = difference.is_folder and "" or nil
      local is_left_out = original.selection.without_ignored
        and snapshot.ignores:is_ignored(name, difference.is_folder)
      if not is_left_out then
        layer:restore(assert(path.relative(name, original.live)), old, snapshot)
      end
    end
  end
  edit_listings(stamps.listings, edits)
end
