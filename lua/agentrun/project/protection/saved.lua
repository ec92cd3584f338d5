-- A protected path as it was, on disk since it may be a large folder, and putting it back.
-- What the run's snapshot holds already is shared with it.

local disks = require("agentrun.project.disk")
local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local fs = require("agentrun.core.fs")
local packs = require("agentrun.project.snapshot.packs")
local path = require("agentrun.base.path")
local protection = require("agentrun.project.protection.paths")
local some_of = require("agentrun.base.text.some_of")
local tables = require("agentrun.base.tables")

local saved = {}

local MAX_NAMED = 5

--- Python writes it beside the tests that it runs, and would do without on a read-only mount.
local BYTECODE = "__pycache__"

---@class saved.Entry: snapshot.Version
---@field entries? table<string, saved.Entry> a folder's
---@field is_trusted? boolean an unchanged stamp means unchanged content

---@class saved.Source
---@field folder string where the content goes
---@field snapshot? project.Snapshot

---@class saved.Work
---@field top string the protected path
---@field rules agentrun.Rules
---@field disk project.Disk
---@field reader snapshot.Reader

--- A folder's entries, but for those that the user has made writable again.
---@param work saved.Work
---@param folder string
---@return string[]
local function guarded_names(work, folder)
  work.disk:unlock(folder)
  return tables.collect(files.names(folder), function(name)
    return not work.rules:opens(path.join(folder, name)) and name or nil
  end)
end

---@param work saved.Work
---@param writer snapshot.Writer
---@param snapshot? project.Snapshot
---@param name string
---@param version? snapshot.Version the snapshot's
---@return saved.Entry?
local function save(work, writer, snapshot, name, version)
  local entry = work.disk:entry(name) --[[@as saved.Entry?]]
  if not entry then
    return nil
  elseif entry.kind == "folder" then
    local versions, entries = snapshot and snapshot:versions(name) or {}, {}
    for _, inner in ipairs(guarded_names(work, name)) do
      entries[inner] = save(work, writer, snapshot, path.join(name, inner), versions[inner])
    end
    entry.entries = entries
    return entry
  end
  local content = version and version.stamp == entry.stamp and version.content
  if snapshot and content and snapshot:trusts(entry.ctime_ns) then
    local pack = path.base(content.pack)
    entry.is_trusted = true
    if writer:adopt(snapshot.folder, pack) then
      entry.content =
        { pack = path.join(writer.path, pack), offset = content.offset, size = content.size }
    end
  end
  entry.content = entry.content or failure.need(writer:add(work.disk, name, entry))
  return entry
end

---@param work saved.Work
---@param name string
---@param entry saved.Entry
---@return boolean whether the path itself is as it was, whatever is in a folder
local function is_same(work, name, entry)
  local now = work.disk:entry(name)
  if not now or now.kind ~= entry.kind then
    return false
  elseif not entry.content or entry.is_trusted and now.stamp == entry.stamp then
    return true
  end
  return now.mode == entry.mode
    and now.size == entry.size
    and work.reader:equals(entry.content, work.disk, name)
end

---@param work saved.Work
---@param name string where nothing is
---@param entry saved.Entry
local function restore(work, name, entry)
  local disk, content = work.disk, entry.content
  if not content then
    disk:call("make_folder", name)
    for inner, inner_entry in pairs(entry.entries or {}) do
      restore(work, path.join(name, inner), inner_entry)
    end
    disk:set_final_mode(name, entry.mode)
  elseif entry.kind == "link" then
    disk:call("make_link", name, work.reader:read(content))
  else
    local file <close> = disk:call("create", name)
    work.reader:copy(content, file, disk, true)
    failure.need(file:flush())
    disk:call("set_mode", name, entry.mode)
  end
  disk:try("set_owner", name, entry.owner)
end

---@class saved.Change
---@field path string
---@field entry? saved.Entry
---@field is_mode? boolean only a folder's mode differs

--- Finds the outermost paths that differ.
---@param work saved.Work
---@param name string
---@param entry? saved.Entry
---@param changes saved.Change[]
local function compare(work, name, entry, changes)
  if not (entry and is_same(work, name, entry)) then
    if entry or work.disk:entry(name) then
      table.insert(changes, { path = name, entry = entry })
    end
    return
  end
  local entries = entry.entries
  if not entries then
    return
  elseif assert(work.disk:entry(name)).mode ~= entry.mode then
    table.insert(changes, { path = name, entry = entry, is_mode = true })
  end
  local names = tables.concat(tables.sorted_keys(entries), guarded_names(work, name))
  for _, inner in ipairs(tables.unique(names)) do
    compare(work, path.join(name, inner), entries[inner], changes)
  end
end

--- Undoes one change. What stood in its place is kept under `aside`.
---@param work saved.Work
---@param change saved.Change
---@param aside? string
local function undo(work, change, aside)
  local name, entry = change.path, change.entry
  if entry and change.is_mode then
    work.disk:set_final_mode(name, entry.mode)
    return
  end
  if fs.lstat(name) then
    work.disk:unlock(assert(path.parent(name)))
    work.disk:unlock(name)
    work.disk:set_final_mode(name, nil)
    if aside then
      local place = aside .. name:sub(#work.top + 1)
      failure.need(files.make_folders(assert(path.parent(place))))
      failure.need(os.rename(name, place))
    else
      failure.need(fs.remove_tree(name))
    end
    work.disk:forget_folder()
  end
  if entry then
    restore(work, name, entry)
  end
end

---@param work saved.Work
---@param entry saved.Entry
---@return string[] changed relative to the protected path
---@return string? aside where the changed versions are
local function undo_all(work, entry)
  local changes, changed, aside = {}, {}, protection.aside_name(work.top)
  compare(work, work.top, entry, changes)
  for _, change in ipairs(changes) do
    local inside = change.path:sub(#work.top + 2)
    if ("/%s/"):format(inside):find("/" .. BYTECODE .. "/", 1, true) then
      undo(work, change)
    else
      undo(work, change, aside)
      table.insert(changed, inside)
    end
  end
  return changed, fs.lstat(aside) and aside or nil
end

---@class protection.Saved
---@field package top string
---@field package rules agentrun.Rules
---@field package entry? saved.Entry
local Saved = {}
Saved.__index = Saved

--- Undoes what has happened to the path, whose folder must be sound, and says what that was.
---@return string?
function Saved:put_back()
  local disk <close> = disks.open({ (assert(path.parent(self.top))) })
  local reader <close> = packs.reader()
  local work = { top = self.top, rules = self.rules, disk = disk, reader = reader }
  local report, message = failure.attempt("put it back", function()
    local changed, aside = undo_all(work, assert(self.entry))
    local what = aside and "put back, and the changes moved to " .. path.base(aside) or "put back"
    local named = some_of(changed, MAX_NAMED)
    return changed[1] and (named == "" and what or named .. ": " .. what) or ""
  end)
  if report ~= "" then
    return ("%s (%s)"):format(self.top, report or ("cannot be put back: %s"):format(message))
  end
end

--- Saves the paths, but for those that are neither file, link nor folder.
---@param names string[] real paths
---@param rules agentrun.Rules
---@param source saved.Source
---@return table<string, protection.Saved>
function saved.take(names, rules, source)
  local disk <close> = disks.open({})
  local reader <close> = packs.reader()
  local writer <close> = packs.writer(source.folder, true)
  local snapshot, all = source.snapshot, {}
  for _, name in ipairs(names) do
    local work = { top = name, rules = rules, disk = disk, reader = reader }
    local version = snapshot and snapshot:versions(assert(path.parent(name)))[path.base(name)]
    local entry = save(work, writer, snapshot, name, version)
    if entry then
      all[name] = setmetatable({ top = name, rules = rules, entry = entry }, Saved)
    end
  end
  -- Only this tells of a disk that has run full.
  writer:finish("complete", "")
  return all
end

return saved
