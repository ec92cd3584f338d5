--- Finds those of a run's changes that are known not to be the agent's.
local files = require("agentrun.base.files")
local metadata = require("agentrun.project.git_guard.metadata")
local paths = require("agentrun.base.path")
local records = require("agentrun.project.undo.record")
local ref_files = require("agentrun.project.git.ref_files")
local tables = require("agentrun.base.tables")

local authors = {}

local MAX_JOURNAL_BYTES = 64 << 20

--- The committer of the lines that we add when we mend a repository.
local OUR_COMMITTER = " agentrun <agentrun@localhost> "

--- A HEAD that was moved from outside the sandbox.
---@class undo.MovedHead
---@field git_dir string
---@field from? string the commit that it named in the snapshot
---@field by "user"|"both"|"user_first" in the last case, the record's steps begin after the move

---@class undo.Others
---@field closed string[] files and folders that the agent could not write
---@field refs string[] the paths of the refs that only the user has moved, and of their logs
---@field heads undo.MovedHead[]

---@class undo.Inquiry
---@field record undo.Record
---@field snapshot project.Snapshot
---@field disk project.Disk
---@field appends? table<string, integer> how many lines the sandbox has added to each reflog
local Inquiry = {}
Inquiry.__index = Inquiry

---@param repository agentrun.Repository
---@param read fun(path: string): string?
---@return string?
function authors.commit_at_head(repository, read)
  local own = ref_files.open(repository.git_dir, read)
  return ref_files.head(own, ref_files.open(repository.common_dir, read)).commit
end

---@param folder string the record's
---@return table<string, integer>?
local function count_appends(folder)
  local journal, counts = files.read_beneath(folder, records.JOURNAL, MAX_JOURNAL_BYTES), {}
  for path in (journal or ""):gmatch("[^\0]+") do
    counts[path] = (counts[path] or 0) + 1
  end
  return journal and counts or nil
end

--- Who has written the new lines of a reflog: nil for the sandbox alone, or if that is not known.
---@param log string its path
---@param commit string? the one that its ref names now
---@return "user"|"both"|nil
function Inquiry:writer_of(log, commit)
  if not self.appends then
    return nil
  end
  local now = metadata.parse_log(self.disk:read_file(log))
  local added = metadata.lines_beyond(now, metadata.parse_log(self.snapshot:read(log)), "key")
  added = tables.collect(added, function(line)
    return not line.key:find(OUR_COMMITTER, 1, true) and line
  end)
  if #added <= (self.appends[log] or 0) then
    return nil
  end
  return not self.appends[log] and added[#added].id == commit and "user" or "both"
end

---@return string[]
function Inquiry:users_refs()
  local found = {}
  for _, ref in ipairs(assert(self.record.refs)) do
    local log = ("%s/logs/%s"):format(ref.folder, ref.name)
    if ref.name ~= "HEAD" and self:writer_of(log, ref.after) == "user" then
      table.insert(found, ref.folder .. "/" .. ref.name)
      table.insert(found, log)
    end
  end
  return found
end

---@param repository undo.Repository
---@return undo.MovedHead?
function Inquiry:moved_head(repository)
  local git_dir, before, after = repository.git_dir, repository.before, repository.after
  local from = authors.commit_at_head(repository, function(path)
    return self.snapshot:read(path)
  end)
  local merged = git_dir == (self.snapshot.repository or {}).git_dir and self.record.merged_head
  local by
  if merged and merged ~= after.commit then
    by = "both"
  elseif from ~= before.commit then
    by = "user_first"
  elseif before.commit ~= after.commit or before.branch ~= after.branch then
    by = self:writer_of(git_dir .. "/logs/HEAD", after.commit)
  end
  return by and { git_dir = git_dir, from = from, by = by }
end

--- A path is closed by a mount, which would have gone with a folder that the agent moved.
---@return string[]
function Inquiry:still_closed()
  return tables.collect(self.record.closed or {}, function(path)
    local is_changed = tables.find(self.record.steps, function(step)
      return paths.within(step.path, path)
    end)
    local before = is_changed
      and self.snapshot:versions(paths.parent(path) or "/")[paths.base(path)]
    return before and before.inode == (self.disk:entry(path) or {}).inode and path
  end)
end

---@param record undo.Record with its steps
---@param folder string the record's
---@param snapshot project.Snapshot
---@param disk project.Disk
---@return undo.Others
function authors.find(record, folder, snapshot, disk)
  local fields = { record = record, snapshot = snapshot, disk = disk }
  local self = setmetatable(fields, Inquiry)
  self.appends = count_appends(folder)
  return {
    closed = self:still_closed(),
    refs = self:users_refs(),
    heads = tables.collect(assert(record.repositories), function(repository)
      return self:moved_head(repository)
    end),
  }
end

return authors
