--- Sorts the differences in git's own folders. Objects only ever come back. Refs are followed by
--- their values, since git moves them between files. The user's work in another worktree stays.
local paths = require("agentrun.base.path")
local ref_files = require("agentrun.project.git.ref_files")
local states = require("agentrun.project.undo.state")
local tables = require("agentrun.base.tables")

local git_steps = {}

--- At the top of a repository's folder, these serve all its worktrees.
-- stylua: ignore
local SHARED = tables.set({
  "config", "description", "hooks", "info", "lfs", "logs", "modules", "objects", "packed-refs",
  "refs", "reftable", "rr-cache", "shallow", "worktrees",
})

local BEGINNINGS = { pack = "^PACK", idx = "^\255tOc", loose = "^[\x08\x18(8HXhx]" }
local MIN_OBJECT_BYTES = 12

--- What has a path as it was before the run.
---@alias undo.SourceBefore fun(path: string): project.Snapshot|project.Disk

---@class undo.GitSorter
---@field refs undo.Ref[]
---@field package disk project.Disk
---@field package workdir string
---@field package repositories snapshot.Repository[]
---@field package source_before undo.SourceBefore
---@field package read_before fun(path: string): string?
---@field package read_now fun(path: string): string?
---@field package ref_files table<string, { before: git.RefFiles, now: git.RefFiles }>
---@field package ref_at table<string, undo.Ref> by path
---@field package is_users table<string, true> the git folders and branches of their other worktrees
local Sorter = {}
Sorter.__index = Sorter

--- The innermost known git folder around a path, the rest of the path, and its repository.
---@param path string
---@return string? folder
---@return string name
---@return snapshot.Repository?
function Sorter:locate(path)
  local found, owner
  for _, repository in ipairs(self.repositories) do
    for _, folder in ipairs({ repository.git_dir, repository.common_dir }) do
      if #folder > #(found or "") and paths.within(path, folder) then
        found, owner = folder, repository
      end
    end
  end
  return found, found and paths.relative(path, found) or "", owner
end

--- The git folder of the other worktree that a path belongs to, if any.
---@package
---@param path string
---@return string?
function Sorter:other_worktree(path)
  local folder, name, repository = self:locate(path)
  local linked = name:match("^worktrees/[^/]+")
  if linked then
    return folder .. "/" .. linked
  end
  local is_mains = repository and folder ~= repository.git_dir and name ~= "."
  if is_mains and (name == "logs/HEAD" or not SHARED[name:match("^[^/]*")]) then
    return folder
  end
end

--- The agent cannot reach another worktree's files, so git at work there is the user's.
---@package
---@param difference project.Difference
function Sorter:notice_user(difference)
  local path, before, after = difference.path, difference.before, difference.after
  local git_dir = after and self:other_worktree(path)
  if not (git_dir and after) then
    return
  end
  local name, _, _, repository = paths.relative(path, git_dir), self:locate(path)
  assert(repository)
  local is_active = name == "logs/HEAD" and before and after.size > before.size
  if name == "index" and before then
    local staged = states.staged(path, repository.hash, self.disk)
    is_active = staged ~= states.DAMAGED
      and staged ~= states.staged(path, repository.hash, self.source_before(path))
  end
  if name == "gitdir" and not before then
    local checkout = paths.absolute((self.read_now(path) or ""):match("[^\n\0]*"), git_dir)
    is_active = not paths.within(checkout, self.workdir) and self.disk:entry(checkout) ~= nil
  end
  if is_active then
    self.is_users[git_dir] = true
    local branch = ref_files.branch_in(self.read_now(git_dir .. "/HEAD") or "")
    if branch and self:refs_in(repository.common_dir).now:value(branch) then
      self.is_users[repository.common_dir .. "/" .. branch] = true
      self.is_users[repository.common_dir .. "/logs/" .. branch] = true
    end
  end
end

---@package
---@param folder string
---@return { before: git.RefFiles, now: git.RefFiles }
function Sorter:refs_in(folder)
  self.ref_files[folder] = self.ref_files[folder]
    or {
      before = ref_files.open(folder, self.read_before),
      now = ref_files.open(folder, self.read_now),
    }
  return self.ref_files[folder]
end

---@package
---@param folder string
---@param name string
---@param is_checked_out? true it is noted even if it has not moved
function Sorter:add_ref(folder, name, is_checked_out)
  local path, both = folder .. "/" .. name, self:refs_in(folder)
  local ref = self.ref_at[path]
    or {
      folder = folder,
      name = name,
      before = both.before:value(name),
      after = both.now:value(name),
    }
  ref.is_checked_out = ref.is_checked_out or is_checked_out
  local is_ours = not ref.before and name:find("^refs/agentrun/")
  local counts = ref.before ~= ref.after and not (is_ours or self.is_users[path])
  if (counts or is_checked_out) and not self.ref_at[path] then
    self.ref_at[path] = ref
    table.insert(self.refs, ref)
  end
end

---@param name string in a git folder
---@return boolean
function git_steps.is_object(name)
  return name:find("^objects/%x%x/%x+$") ~= nil
    or name:find("^objects/pack/pack%-%x+%.%a+$") ~= nil
    or name:find("^lfs/objects/") ~= nil
end

--- Whether a new file among the objects is plainly none. git would complain of it for ever.
---@package
---@param path string
---@return boolean
function Sorter:is_junk(path)
  local beginning =
    BEGINNINGS[path:match("%.(%a+)$") or path:find("/objects/%x%x/%x+$") and "loose"]
  local file <close> = beginning and not path:find("/lfs/objects/") and self.disk:open(path) or nil
  local text = file and file:read(MIN_OBJECT_BYTES) or ""
  return file ~= nil and (#text < MIN_OBJECT_BYTES or not text:find(beginning))
end

--- Notes the refs in a file that holds some. Only an odd mode or kind of that file is then a step.
---@package
---@param difference project.Difference
---@param folder string
---@param name string
---@return undo.Role?
function Sorter:sort_refs(difference, folder, name)
  if name == "packed-refs" then
    local both = self:refs_in(folder)
    for _, packed in
      ipairs(tables.sorted_keys(tables.merge(both.before:packed(), both.now:packed())))
    do
      self:add_ref(folder, packed)
    end
  else
    self:add_ref(folder, name)
  end
  local before, after = difference.before, difference.after
  if after and after.kind == "link" then
    difference.before = nil
    return "git"
  end
  return before and after and before.mode ~= after.mode and "mode" or nil
end

--- The role of a difference's step, if it needs one.
---@param difference project.Difference
---@return undo.Role?
function Sorter:role_of(difference)
  local path = difference.path
  local folder, name, repository = self:locate(path)
  if not folder or name == "." then
    -- A repository that the run made goes as a whole, unless the user has worked in it since.
    return path:find("/%.git/index$") and not difference.is_folder and "index" or "file"
  elseif self.is_users[path] or self.is_users[self:other_worktree(path) or ""] then
    return nil
  elseif difference.is_folder then
    return "git"
  elseif git_steps.is_object(name) then
    if difference.before then
      return "object"
    end
    return self:is_junk(path) and "git" or nil
  elseif name == "index" and folder == assert(repository).git_dir then
    return "index"
  end
  local holds_refs = name == "HEAD" or name == "packed-refs" or name:find("^refs/")
  if holds_refs and not name:find("%.lock$") and not name:find("/%.") then
    return self:sort_refs(difference, folder, name)
  end
  return "git"
end

--- HEAD before and now.
---@param repository snapshot.Repository
---@return git.Head, git.Head
function Sorter:heads(repository)
  local own, shared = self:refs_in(repository.git_dir), self:refs_in(repository.common_dir)
  return ref_files.head(own.before, shared.before), ref_files.head(own.now, shared.now)
end

--- Lets no undo go on if HEAD or its branch moves again.
---@param repository snapshot.Repository
function Sorter:guard_head(repository)
  self:add_ref(repository.git_dir, "HEAD", true)
  for _, head in ipairs({ self:heads(repository) }) do
    if head.branch then
      self:add_ref(repository.common_dir, head.branch, true)
    end
  end
end

---@param workdir string
---@param repositories snapshot.Repository[]
---@param disk project.Disk
---@param differences project.Difference[]
---@param source_before undo.SourceBefore
---@return undo.GitSorter
function git_steps.sorter(workdir, repositories, disk, differences, source_before)
  local self = setmetatable({
    refs = {},
    disk = disk,
    workdir = workdir,
    repositories = repositories,
    source_before = source_before,
    read_before = function(path)
      local source = source_before(path)
      if source == disk then
        return disk:read_file(path)
      end
      return source:read(path)
    end,
    read_now = function(path)
      return disk:read_file(path)
    end,
    ref_files = {},
    ref_at = {},
    is_users = {},
  }, Sorter)
  for _, difference in ipairs(differences) do
    if difference.in_git then
      self:notice_user(difference)
    end
  end
  return self
end

return git_steps
