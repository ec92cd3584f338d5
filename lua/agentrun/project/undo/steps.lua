--- Works out the steps that lead from the project as it is now back to its snapshot. What the agent
--- wrote is only described, so the history holds no secret of its making.
local compare = require("agentrun.project.compare")
local git_steps = require("agentrun.project.undo.git_steps")
local paths = require("agentrun.base.path")
local remedy_for = require("agentrun.project.undo.rebuilding")
local states = require("agentrun.project.undo.state")
local tables = require("agentrun.base.tables")

local steps = {}

steps.REBUILT = "a tool rebuilds it"

--- Past these, a file is known by its size and time. A sparse one costs the agent nothing to make.
local MAX_DIGESTED_BYTES, MAX_DIGESTED_TOTAL_BYTES = 64 << 20, 1 << 30

---@class undo.Found: project.Difference
---@field snapshot project.Snapshot the one that it differs from

---@class undo.Collector
---@field snapshot project.Snapshot
---@field disk project.Disk
---@field git undo.GitSorter
---@field source_before undo.SourceBefore
---@field steps undo.Step[]
---@field unsaved undo.Unsaved[]
---@field index_steps table<string, undo.Step> by git folder
---@field is_touched table<snapshot.Repository, true>
---@field holds_only_copy boolean
---@field digested_bytes integer
---@field is_gone table<string, true> as `gone_unsaved` gives it
local Collector = {}
Collector.__index = Collector

--- What a folder keeps when it is moved. An inode's number alone is soon used again.
---@param entry project.Entry
---@return string
local function identity(entry)
  return ("%d %d"):format(entry.inode, entry.mtime_ns)
end

--- The folders that are gone and were not saved. One that has only moved is the only copy.
---@param differences undo.Found[]
---@return table<string, true> by identity
local function gone_unsaved(differences)
  return tables.set(tables.collect(differences, function(found)
    local is_gone = (found.is_rebuilt or found.is_closed) and not found.after
    return is_gone and identity(assert(found.before))
  end))
end

---@param snapshot project.Snapshot
---@param path string a folder that a tool makes, and that has changed
---@return undo.Unsaved
function steps.unsaved_rebuilt(snapshot, path)
  return { path = path .. "/", why = steps.REBUILT, remedy = remedy_for(snapshot, path) }
end

---@param found undo.Found
---@return undo.Role?
function Collector:role_of(found)
  if found.is_rebuilt or found.is_closed then
    if found.before or self.is_gone[identity(assert(found.after))] then
      local item = found.is_rebuilt and steps.unsaved_rebuilt(self.snapshot, found.path)
        or { path = found.path .. "/", why = "it is closed to us" }
      table.insert(self.unsaved, item)
      return nil
    end
    return "whole"
  elseif found.in_git then
    return self.git:role_of(found)
  elseif found.path ~= self.snapshot.workdir then
    if self.snapshot.ignores:is_ignored(found.path, found.is_folder) then
      return "ignored"
    end
    self.is_touched[self.snapshot.ignores:locate(found.path).repository or false] = true
  end
  return "file"
end

--- Whether git has a file's earlier content too.
---@param found undo.Found
---@return boolean
function Collector:is_in_git(found)
  local ignores = self.snapshot.ignores
  local scope = not found.in_git and ignores:locate(found.path)
  return scope
      and scope.repository ~= nil
      and ignores:index_of(scope.repository):confirms(scope.prefix, assert(found.before).stamp)
    or false
end

---@param step undo.Step
---@param hash core.HashName
function Collector:describe_index(step, hash)
  step.hash = hash
  self.snapshot.ignores:release_index(assert(paths.parent(step.path)))
  if step.before then
    step.before.staged = states.staged(step.path, hash, self.source_before(step.path))
  end
  if step.after then
    step.after.staged = states.staged(step.path, hash, self.disk)
  end
end

---@param found undo.Found
---@param role undo.Role
---@return undo.Step?
function Collector:step_for(found, role)
  local before, after = found.before, found.after
  ---@type undo.Step
  local step = { path = found.path, role = role, is_folder = found.is_folder or nil }
  step.before, step.after = before and states.of(before), after and states.of(after)
  if found.is_folder or role == "mode" then
    return step
  end
  if before then
    step.before.content = found.snapshot:content_of(before)
    if not step.before.content then
      local why, remedy = "it was too large to save", "take it from a backup"
      table.insert(self.unsaved, { path = found.path, why = why, remedy = remedy })
      return nil
    end
    step.before.size = step.before.content.size
  end
  local is_worth_digest = role == "file" or role == "git"
  local max_bytes = math.min(MAX_DIGESTED_BYTES, MAX_DIGESTED_TOTAL_BYTES - self.digested_bytes)
  if after and is_worth_digest and after.size <= max_bytes then
    self.digested_bytes = self.digested_bytes + after.size
    step.after.digest = states.digest(self.disk, found.path, after)
  end
  return step
end

---@param found undo.Found
function Collector:add(found)
  local role = self:role_of(found)
  local step = role and self:step_for(found, role)
  if not step then
    return
  elseif role == "index" then
    local _, _, repository = self.git:locate(found.path)
    self:describe_index(step, repository and repository.hash or "sha1")
    if repository then
      self.index_steps[repository.git_dir] = step
      return
    end
  end
  table.insert(self.steps, step)
  if found.before and not found.is_folder and not self.holds_only_copy then
    self.holds_only_copy = role == "object" or role ~= "git" and not self:is_in_git(found)
  end
end

--- A step for an index that has not changed, which only guards against a later change.
---@param repository snapshot.Repository
---@return undo.Step
function Collector:index_guard(repository)
  local path = repository.git_dir .. "/index"
  local entry = states.entry(self.disk, path)
  local step = { path = path, role = "index" }
  step.before, step.after = entry and states.of(entry), entry and states.of(entry)
  self:describe_index(step, repository.hash)
  return step
end

--- A repository that the run had nothing to do with is left out, so that it cannot block an undo.
---@param repository snapshot.Repository
---@return undo.Repository?
function Collector:add_repository(repository)
  local before, after = self.git:heads(repository)
  local index = self.index_steps[repository.git_dir]
  local is_staged = index ~= nil
    and not (
      index.before
      and index.after
      and index.before.staged == index.after.staged
      and index.before.mode == index.after.mode
    )
  local has_moved = before.branch ~= after.branch or before.commit ~= after.commit
  if not (self.is_touched[repository] or is_staged or has_moved) then
    return nil
  end
  self.holds_only_copy = self.holds_only_copy or is_staged and not has_moved
  self.git:guard_head(repository)
  table.insert(self.steps, index or self:index_guard(repository))
  local root, git_dir, common_dir = repository.root, repository.git_dir, repository.common_dir
  return { root = root, git_dir = git_dir, common_dir = common_dir, before = before, after = after }
end

--- The workdir's own git folders, of which one may lie in the other.
---@param snapshot project.Snapshot
---@return string[]
function steps.git_roots(snapshot)
  local repository = snapshot.repository
  if not repository then
    return {}
  end
  local is_inner = paths.within(repository.git_dir, repository.common_dir)
  return { repository.common_dir, not is_inner and repository.git_dir or nil }
end

---@param snapshot project.Snapshot
---@param disk project.Disk
---@param options project.Comparison
---@return undo.Found[]
local function differences_from(snapshot, disk, options)
  local found = compare(snapshot, disk, options) --[[@as undo.Found[] ]]
  for _, difference in ipairs(found) do
    difference.snapshot = snapshot
  end
  return found
end

--- The steps that put back the objects which git has dropped since a snapshot. An earlier commit or
--- index may need any of them.
---@param snapshot project.Snapshot
---@param git_folder string
---@param disk project.Disk
---@return undo.Step[]
function steps.lost_objects(snapshot, git_folder, disk)
  local roots = { git_folder .. "/objects", git_folder .. "/lfs/objects" }
  return tables.collect(compare(snapshot, disk, { roots = roots, git = true }), function(found)
    local is_lost = found.before and git_steps.is_object(found.path:sub(#git_folder + 2))
    local content = is_lost and snapshot:content_of(assert(found.before))
    return content
      and {
        path = found.path,
        role = "object",
        before = tables.merge(states.of(found.before), { content = content }),
      }
  end)
end

--- The repositories whose earlier state is known. A nested one may have its git folder outside the
--- snapshot, or in a part that was too large to save, and all its refs would then seem to be new.
---@param snapshot project.Snapshot
---@return snapshot.Repository[]
local function saved_repositories(snapshot)
  return tables.collect(snapshot:repositories(), function(repository)
    local is_saved = snapshot:read(repository.git_dir .. "/HEAD")
      and snapshot:read(repository.common_dir .. "/HEAD")
    return (is_saved or repository == snapshot.repository) and repository
  end)
end

--- What a record says once its run has ended, and whether it holds the only copy of anything.
---@param snapshot project.Snapshot
---@param git_base project.Snapshot? what the workdir's own repository is compared with, if anything
---@param disk project.Disk
---@param options project.Comparison
---@return table fields of undo.Record
---@return boolean holds_only_copy
function steps.collect(snapshot, git_base, disk, options)
  local git_roots = git_base ~= snapshot and steps.git_roots(snapshot) or {}
  local function is_set_apart(path)
    return tables.find(git_roots, function(root)
      return paths.within(path, root)
    end)
  end
  ---@type undo.Found[]
  local differences = tables.collect(differences_from(snapshot, disk, options), function(found)
    return not is_set_apart(found.path) and found
  end)
  if git_base and git_roots[1] then
    differences = tables.concat(differences, differences_from(git_base, disk, { git = true }))
  end
  local function source_before(path)
    return not is_set_apart(path) and snapshot or git_base or disk
  end

  local self =
    setmetatable({ snapshot = snapshot, disk = disk, source_before = source_before }, Collector)
  self.steps, self.unsaved, self.index_steps, self.is_touched = {}, {}, {}, {}
  self.holds_only_copy, self.digested_bytes, self.is_gone = false, 0, gone_unsaved(differences)
  local saved = saved_repositories(snapshot)
  self.git = git_steps.sorter(snapshot.workdir, saved, disk, differences, source_before)
  for _, found in ipairs(differences) do
    self:add(found)
  end
  local repositories = tables.collect(saved, function(repository)
    return self:add_repository(repository)
  end)
  local fields = {
    steps = self.steps,
    refs = self.git.refs,
    repositories = repositories,
    unsaved = self.unsaved,
  }
  return fields, self.holds_only_copy
end

return steps
