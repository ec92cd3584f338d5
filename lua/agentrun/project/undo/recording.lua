--- Keeps a run's undo record true while the run lasts, so that it serves however the run ends.
local authors = require("agentrun.project.undo.authors")
local compare = require("agentrun.project.compare")
local disks = require("agentrun.project.disk")
local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local fs = require("agentrun.core.fs")
local listing = require("agentrun.project.listing")
local packs = require("agentrun.project.snapshot.packs")
local paths = require("agentrun.base.path")
local records = require("agentrun.project.undo.record")
local snapshots = require("agentrun.project.snapshot")
local steps = require("agentrun.project.undo.steps")
local tables = require("agentrun.base.tables")
local take = require("agentrun.project.snapshot.take")

local need = failure.need

---@class undo.Recording
---@field snapshot project.Snapshot
---@field written_bytes integer what its snapshots have added to the disk
---@field package context project.Context
---@field package folder string
---@field package record undo.Record
---@field package git_base? project.Snapshot
local Recording = {}
Recording.__index = Recording

---@package
---@param order snapshot.Order
---@return project.Snapshot
function Recording:take(order)
  local snapshot = take(self.context, order)
  self.written_bytes = self.written_bytes + snapshot.written_bytes
  return snapshot
end

---@return string
function Recording:journal()
  return paths.join(self.folder, records.JOURNAL)
end

--- Call it before `arm`, with what will tell the agent's changes from the user's.
---@param closed string[] the paths under which the agent can write nothing
---@param keeps_journal? boolean whether the sandbox does
function Recording:expect(closed, keeps_journal)
  self.record.closed = closed
  if keeps_journal then
    files.write_atomic(self:journal(), "")
  end
end

--- From now on the run can be undone.
---@param is_git_private boolean
function Recording:arm(is_git_private)
  if not is_git_private then
    self.git_base, self.record.git_base = self.snapshot, records.SNAPSHOT
  end
  records.mark_only_copy(self.folder, true)
  records.write(self.folder, self.record)
end

---@return project.Snapshot
function Recording:renew()
  local folder, draft = self.snapshot.folder, self.snapshot.folder .. ".new"
  self:take({ folder = draft, earlier = { folder } }):close()
  self.snapshot:close()
  -- Without a snapshot in its place, the record must not claim to be one that can be undone.
  os.remove(paths.join(self.folder, records.NAME))
  need(os.rename(folder, folder .. ".old"))
  need(os.rename(draft, folder))
  need(fs.remove_tree(folder .. ".old"))
  self.snapshot, self.record.merged_head = snapshots.open(folder), nil
  if os.remove(self:journal()) then
    files.write_atomic(self:journal(), "")
  end
  if self.git_base then
    self.git_base, self.record.git_base = self.snapshot, records.SNAPSHOT
  end
  records.write(self.folder, self.record)
  return self.snapshot
end

--- Call it before the run can first change the user's git folder. Until then, whatever has happened
--- there is the user's own work, which no undo takes back.
function Recording:open_git()
  local roots = steps.git_roots(self.snapshot)
  if self.git_base or not roots[1] then
    return
  end
  local disk <close> = disks.open(roots)
  self.git_base, self.record.git_base = self.snapshot, records.SNAPSHOT
  if compare(self.snapshot, disk, { roots = roots, git = true })[1] then
    local folder = paths.join(self.folder, records.GIT)
    self.context = tables.merge(self.context, { pause = function() end })
    self.git_base =
      self:take({ folder = folder, roots = roots, earlier = { self.snapshot.folder } })
    self.record.git_base = records.GIT
  end
  records.write(self.folder, self.record)
end

--- Call it once the agent's work with git has arrived. Whoever moves HEAD after that is the user.
function Recording:note_merge()
  local disk <close> = disks.open({})
  self.record.merged_head = authors.commit_at_head(assert(self.snapshot.repository), function(path)
    return disk:read_file(path)
  end)
  failure.attempt("note it", records.write, self.folder, self.record)
end

--- Whether git's folders are compared with a snapshot of their own.
---@return boolean
function Recording:has_git_apart()
  return self.record.git_base == records.GIT
end

--- Call it when a conversation leaves the workdir to others, or comes back.
---@param snapshot project.Snapshot with their changes taken in
---@param left? string[][]
---@param doubts string[][]
function Recording:note_absence(snapshot, left, doubts)
  if self.git_base == self.snapshot then
    self.git_base = snapshot
  end
  self.snapshot, self.record.left, self.record.doubts = snapshot, left, doubts
  records.write(self.folder, self.record)
end

--- Gives each file that is too large to save another name in the record, so that it outlasts
--- being deleted.
---@param is_read_only table<string, true> those that need none
function Recording:link_unsaved(is_read_only)
  local disk <close> = disks.open(self.snapshot:root_paths(), self.context.pause)
  local writer <close> = packs.writer(self.snapshot.folder)
  local function link(path, entry)
    local linked, message, code = writer:link(disk, path, entry)
    -- What we can neither read nor link is another user's.
    if not linked and (code == fs.EXDEV or entry.size >= packs.LARGE_BYTES and disk:open(path)) then
      failure.raise(failure.SYSTEM, "%s, and it is too large to copy", message)
    end
  end
  local queue, git_roots = {}, steps.git_roots(self.snapshot)
  for _, path in ipairs(self.snapshot.unsaved) do
    local is_out_of_reach = is_read_only[path]
      or not self.git_base
        and tables.find(git_roots, function(root)
          return paths.within(path, root)
        end)
    local entry = not is_out_of_reach and disk:entry(path)
    if entry and entry.kind == "folder" then
      table.insert(queue, { path = path, depth = 0 })
    elseif entry then
      link(path, entry)
    end
  end
  disk:walk(queue, function(stop, packed)
    for _, entry in ipairs(listing.entries(packed or "")) do
      local path = stop.path .. "/" .. entry.name
      if entry.kind == "folder" then
        table.insert(queue, { path = path, depth = stop.depth + 1 })
      else
        link(path, entry)
      end
    end
  end)
end

--- Writes the steps that lead back.
---@param measured? agentrun.Change[] spares a second look into the rebuilt folders
function Recording:finish(measured)
  local snapshot = self.snapshot
  local disk <close> = disks.open(snapshot:root_paths())
  local options = { git = true, rebuilt = not measured }
  local fields, holds_only_copy = steps.collect(snapshot, self.git_base, disk, options)
  fields.others = authors.find(tables.merge(self.record, fields), self.folder, snapshot, disk)
  for _, change in ipairs(measured or {}) do
    if change.rebuilt and change.kind == "modified" then
      local path = paths.join(snapshot.workdir, change.path):gsub("/$", "")
      table.insert(fields.unsaved, steps.unsaved_rebuilt(snapshot, path))
    end
  end
  records.write(self.folder, tables.merge(self.record, fields))
  records.mark_only_copy(self.folder, holds_only_copy)
  if self.git_base then
    self.git_base:close()
  end
end

---@param context project.Context
---@param run_folder string
---@param earlier_runs string[]
---@return undo.Recording
local function begin(context, run_folder, earlier_runs)
  local folder = files.resolve(records.folder(run_folder))
  local record = { version = records.VERSION, workdir = context.workdir }
  local self = setmetatable(
    { context = context, folder = folder, record = record, written_bytes = 0 },
    Recording
  )
  self.snapshot = self:take({
    folder = paths.join(folder, records.SNAPSHOT),
    earlier = tables.collect(earlier_runs, function(earlier)
      return paths.join(records.folder(earlier), records.SNAPSHOT)
    end),
  })
  return self
end

return { begin = begin }
