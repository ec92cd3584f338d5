--- The project as it was before the runs that one continues in place, so that all their work is
--- judged as one. Whatever else has changed since is taken in, as if it had always been there.
---
--- It lies in the folder `before` of the later run's record, which so needs no other: a snapshot,
--- and the paths that the earlier runs have changed.
local amend = require("agentrun.project.snapshot.amend")
local compare = require("agentrun.project.compare")
local disks = require("agentrun.project.disk")
local exact_json = require("agentrun.project.exact_json")
local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local packs = require("agentrun.project.snapshot.packs")
local paths = require("agentrun.base.path")
local records = require("agentrun.project.undo.record")
local snapshots = require("agentrun.project.snapshot")
local stamps = require("agentrun.project.original.stamps")
local steps = require("agentrun.project.undo.steps")
local tables = require("agentrun.base.tables")

local need = failure.need

local before = { FOLDER = "before" }

local TRACES = "traces.json"

--- What the earlier runs have left.
---@class before.Traces
---@field changed string[] files and folders
---@field built { path: string, ctime_ns: integer }[] files in folders that no snapshot holds

---@class project.Before: before.Traces
---@field snapshot project.Snapshot

--- Adds the files that a run wrote in a folder which a tool rebuilds.
---@param traces before.Traces
---@param folder string
---@param undo_folder string
local function note_built(traces, folder, undo_folder)
  local own <close> = snapshots.open(paths.join(undo_folder, records.SNAPSHOT))
  stamps.take(folder):each_file(folder, function(name, entry)
    if entry.ctime_ns >= own.ended_ns then
      table.insert(traces.built, { path = name, ctime_ns = entry.ctime_ns })
    end
  end)
end

--- Those of a run, and of the ones that it has continued.
---@param run_folder string
---@return before.Traces
local function read_traces(run_folder)
  local undo_folder, traces = records.folder(run_folder), { changed = {}, built = {} }
  local inherited = paths.join(run_folder, before.FOLDER)
  if files.is_folder(inherited) then
    local name = paths.join(inherited, TRACES)
    traces = need(exact_json.decode(need(files.read(name))), name .. " is damaged")
  end
  local record = records.read(undo_folder) or {}
  for _, step in ipairs(need(record.steps, "its record does not say what it changed")) do
    table.insert(traces.changed, step.path)
  end
  for _, unsaved in ipairs(record.unsaved or {}) do
    local name = unsaved.path:gsub("/$", "")
    if unsaved.why ~= steps.REBUILT then
      table.insert(traces.changed, name)
    elseif files.is_folder(name) then
      note_built(traces, name, undo_folder)
    end
  end
  return { changed = tables.unique(traces.changed), built = traces.built }
end

--- Gives a snapshot's packs a name in another folder.
---@param from string
---@param to string
---@return project.Snapshot
local function share(from, to)
  local writer <close> = packs.writer(to)
  for _, name in ipairs(files.names(from)) do
    need(name == TRACES or writer:adopt(from, name), "cannot link " .. paths.join(from, name))
  end
  return snapshots.open(to)
end

--- The differences in which the earlier runs had no part.
---@param snapshot project.Snapshot
---@param disk project.Disk
---@param changed string[]
---@return project.Difference[]
local function by_others(snapshot, disk, changed)
  local is_changed, holds_changed, root = {}, {}, snapshot.workdir
  for _, name in ipairs(changed) do
    local inner = name ~= root and paths.relative(name, root)
    if inner then
      is_changed[inner] = true
      for _, folder in ipairs(paths.folders_of(inner)) do
        holds_changed[folder] = true
      end
    end
  end
  return tables.collect(compare(snapshot, disk, { roots = { root } }), function(difference)
    local inner = assert(paths.relative(difference.path, root))
    local is_theirs = is_changed[inner]
      or holds_changed[inner] and not (difference.is_folder and difference.after)
      or tables.find(paths.folders_of(inner), function(folder)
        return is_changed[folder]
      end)
    return not is_theirs and difference
  end)
end

--- Raises a failure.
---@param context project.Context
---@param earlier string the folder of the continued run's record
---@param later string that of the new one's
---@return project.Before
function before.carry(context, earlier, later)
  earlier = files.resolve(earlier)
  local traces, folder = read_traces(earlier), paths.join(later, before.FOLDER)
  local source = paths.join(earlier, before.FOLDER)
  if not files.is_folder(source) then
    source = paths.join(records.folder(earlier), records.SNAPSHOT)
  end
  local snapshot = share(source, folder)
  need(snapshot.workdir == context.workdir, "it was of another folder, " .. snapshot.workdir)
  snapshot.excluded = tables.unique(tables.concat(snapshot.excluded, context.exclude))
  local disk <close> = disks.open({ snapshot.workdir }, context.pause)
  snapshot = amend(snapshot, by_others(snapshot, disk, traces.changed), disk)
  need(files.write_atomic(paths.join(folder, TRACES), exact_json.encode(traces)))
  return { snapshot = snapshot, changed = traces.changed, built = traces.built }
end

return before
