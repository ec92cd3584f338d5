--- Fills a draft from the project as it stands. A large ignored folder is left for later, since a
--- sandbox may be able to show it at no cost.
local copiers = require("agentrun.project.draft.copier")
local disks = require("agentrun.project.disk")
local fs = require("agentrun.core.fs")
local git_folders = require("agentrun.project.draft.git_folders")
local ignores = require("agentrun.project.ignores")
local indexes = require("agentrun.project.git.index")
local listing = require("agentrun.project.listing")
local path = require("agentrun.base.path")
local tables = require("agentrun.base.tables")
local tree = require("agentrun.core.tree")

local working_tree = {}

--- A folder is large if it holds more than this.
local SMALL_ENTRIES, SMALL_BYTES = 500, 16 << 20

--- A folder is huge if it holds more than this.
working_tree.HUGE_BYTES = 1 << 30

--- Each takes a mount.
local MAX_DEFERRED = 64

--- By these a snapshot knows that a folder is ignored, or that a tool makes it.
local MARKS = tables.concat(ignores.REBUILT_MARKS, { ".gitignore" })

---@class draft.Selection
---@field revision? string a checkout of this, in place of the files that are not ignored
---@field is_sealed? boolean its history ends at that revision
---@field except? string[] folders to leave out
---@field named? string[] real paths that a sandbox has rules for, and must find in the draft
---@field copies? fun(folder: string): boolean whether to copy an ignored one, unless it is huge
---@field listings? table<string, core.Listing> of folders that have just been listed
---@field without_ignored? boolean
---@field parent? project.Draft the one to copy, in place of the user's project

---@class draft.Walk
---@field package draft project.Draft
---@field package disk project.Disk
---@field package rules project.Ignores
---@field package is_left_out table<string, true>
---@field package holds_named table<string, true>
---@field package is_upper table<string, true> the folders of the parent that lie over another
---@field package copies? fun(folder: string): boolean
---@field package listings table<string, core.Listing>
local Walk = {}
Walk.__index = Walk

--- It looks no further than it takes to tell.
---@param folder string
---@param max_entries number
---@param max_bytes integer
---@param known table<string, core.Listing>
---@return boolean
local function exceeds(folder, max_entries, max_bytes, known)
  local queue, entries, bytes = { folder }, 0, 0
  for _, name in ipairs(queue) do
    entries = entries + (max_entries < math.huge and #(fs.list(name) or {}) or 0)
    local opened <close> = entries <= max_entries and not known[name] and tree.open(name) or nil
    local inner, _, own_bytes = tree.summarize(opened and opened:list() or known[name] or "")
    bytes = bytes + own_bytes
    if entries > max_entries or bytes > max_bytes then
      return true
    end
    for _, child in ipairs(inner) do
      table.insert(queue, path.join(name, child))
    end
  end
  return false
end

---@param location agentrun.Repository
---@return snapshot.Repository
local function describe(location)
  return tables.merge(location, { hash = indexes.hash_of(location), uses_lfs = false })
end

---@param context project.Context
---@param workdir string
---@param location? agentrun.Repository
---@param disk project.Disk
---@return project.Ignores
local function rules_of(context, workdir, location, disk)
  return ignores.new({
    workdir = workdir,
    repository = location and describe(location),
    nested = {},
    user_ignores = ignores.of_user(context.repository, context),
  }, function(name)
    return disk:read_file(name)
  end, disk)
end

--- Those of a folder's marks that are there, as a listing.
---@package
---@param folder string
---@return core.Listing
function Walk:marks_in(folder)
  return table.concat(tables.collect(MARKS, function(name)
    local entry = self.disk:entry(path.join(folder, name))
    return entry and entry.kind == "file" and entry.stamp or nil
  end))
end

--- Whether git ignores an entry, be it by a rule inside it. Notes a repository on the way.
---@package
---@param rules project.Ignores
---@param name string
---@param entry project.Entry
---@return boolean
function Walk:is_ignored(rules, name, entry)
  if entry.kind ~= "folder" then
    return rules:is_ignored(name, false)
  end
  local is_ignored = not rules:holds_tracked(name)
    and (rules:is_ignored(name, true) or rules:is_rebuilt(name, self:marks_in(name)))
  local inner = not is_ignored and fs.lstat(name .. "/.git") and git_folders.repository_at(name)
  if inner then
    rules:add_repository(describe(inner))
  end
  return is_ignored
end

--- Leaves an ignored folder for later, if that is worth it. Only its marks are copied.
---@package
---@param entry project.Entry
---@param stop draft.Stop
---@return boolean is_deferred
function Walk:defer(entry, stop)
  local from, to = path.join(stop.path, entry.name), path.join(stop.to, entry.name)
  local deferred = self.draft.overlaid
  local max_entries, max_bytes = SMALL_ENTRIES, SMALL_BYTES ---@type number, integer
  if self.copies and self.copies(from) then
    max_entries, max_bytes = math.huge, working_tree.HUGE_BYTES
  end
  if self.holds_named[from] or #deferred >= MAX_DEFERRED then
    return false
  elseif not exceeds(from, max_entries, max_bytes, self.listings) then
    return false
  end
  copiers.make_folder(to, entry.mode)
  self.draft.copier:add(from, to, listing.entries(self:marks_in(from)))
  table.insert(deferred, { lower = from, upper = to })
  return true
end

--- Chooses inside what is ignored.
---@package
---@return draft.Choose
function Walk:ignored_chooser()
  local function choose(entry, stop)
    if entry.kind ~= "folder" then
      return true
    end
    local from = path.join(stop.path, entry.name)
    if self.is_left_out[from] then
      return false
    elseif self.is_upper[from] then
      return true
    elseif entry.name == ".git" then
      return self.draft.git:chooser()
    end
    return not (self.holds_named[stop.path] and self:defer(entry, stop)) and choose
  end
  return choose
end

---@param context project.Context
---@param draft project.Draft
---@param selection draft.Selection
---@param disk project.Disk
---@return draft.Walk
local function new_walk(context, draft, selection, disk)
  local except, holds_named = tables.collect(selection.except or {}, fs.realpath), {}
  local uppers = tables.collect(
    selection.parent and selection.parent.overlaid or {},
    function(folder)
      return folder.upper
    end
  )
  local named = tables.concat(selection.named or {}, except, uppers, { context.workdir })
  for _, name in ipairs(named) do
    for _, folder in ipairs(path.descent("/", name)) do
      holds_named[folder] = true
    end
  end
  return setmetatable({
    draft = draft,
    disk = disk,
    rules = rules_of(context, context.workdir, context.repository, disk),
    is_left_out = tables.set(except),
    holds_named = holds_named,
    is_upper = tables.set(uppers),
    copies = selection.copies,
    listings = selection.listings or {},
  }, Walk)
end

---@param context project.Context
---@param draft project.Draft
---@param selection draft.Selection
function working_tree.copy_all(context, draft, selection)
  local disk <close> = disks.open({})
  local walk = new_walk(context, draft, selection, disk)
  local function choose(entry, stop)
    local from = path.join(stop.path, entry.name)
    if entry.kind ~= "folder" then
      return not (selection.without_ignored and walk:is_ignored(walk.rules, from, entry))
    elseif walk.is_left_out[from] then
      return false
    elseif entry.name == ".git" then
      return draft.git:chooser()
    elseif walk:is_ignored(walk.rules, from, entry) then
      if selection.without_ignored or walk:defer(entry, stop) then
        return false
      end
      return walk.is_upper[from] or walk:ignored_chooser()
    end
    return choose
  end
  draft.copier:copy(selection.parent and selection.parent.root or draft.of, draft.root, choose)
  if context.repository then
    draft.git:detach(context.repository, draft.root, draft.root)
  end
end

--- Adds to a checkout what both it and the project ignore, in the folders that it has.
---@param context project.Context
---@param draft project.Draft
---@param selection draft.Selection
function working_tree.copy_ignored(context, draft, selection)
  local disk <close> = disks.open({})
  local walk = new_walk(context, draft, selection, disk)
  local its_rules = rules_of(context, draft.workdir, git_folders.repository_at(draft.root), disk)
  local function choose(entry, stop)
    local from, to = path.join(stop.path, entry.name), path.join(stop.to, entry.name)
    if entry.name == ".git" or walk.is_left_out[from] then
      return false
    end
    local is_ignored = walk:is_ignored(walk.rules, from, entry)
    local taken = (is_ignored or entry.kind == "folder") and fs.lstat(to)
    if taken then
      local is_shared = entry.kind == "folder" and taken.type == "directory"
      return is_shared and not walk:is_ignored(its_rules, to, entry) and choose
    elseif not is_ignored then
      return false
    end
    local ignores_itself = entry.kind == "folder" and not walk.rules:is_ignored(from, true)
    if not (ignores_itself or its_rules:is_ignored(to, entry.kind == "folder")) then
      return false
    end
    return entry.kind ~= "folder" or not walk:defer(entry, stop) and walk:ignored_chooser()
  end
  local index = walk.rules:index_of(describe(assert(context.repository)))
  draft.copier:copy(draft.of, draft.root, choose, function(stop, packed)
    local prefix = path.relative(stop.path, draft.of) .. "/"
    return not tree.summarize(packed)[1] and index:confirms(prefix, packed)
  end)
end

return working_tree
