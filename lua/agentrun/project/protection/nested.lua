-- Repositories that appear or change inside the workdir. `git status` on the host looks into them
-- and obeys their settings, so none may be left with a hook or a setting that runs a program.

local alternates = require("agentrun.project.git.alternates")
local async = require("agentrun.base.async")
local dangers = require("agentrun.project.protection.git_dangers")
local files = require("agentrun.base.files")
local fs = require("agentrun.core.fs")
local git_config = require("agentrun.project.git.config")
local host = require("agentrun.base.host")
local path = require("agentrun.base.path")
local protection = require("agentrun.project.protection.paths")
local repository = require("agentrun.project.git.repository")
local system = require("agentrun.core.system")
local tables = require("agentrun.base.tables")
local tree = require("agentrun.core.tree")

local nested = {}

local MAX_INDEX_BYTES = 1 << 30
local ALTERNATES = "objects/info/alternates"
local LONGEST_TICK_MS = 10
local GITLINK = tonumber("160000", 8)

--- What makes a folder a repository, and what can make that dangerous.
local GIT_DIR_PARTS =
  { "HEAD", "objects", "refs", "commondir", "config", "config.worktree", "hooks" }

---@class protection.Nested
---@field package workdir string
---@field package outer? agentrun.Repository
---@field package guarded string[] the git folders that were protected from the start
---@field package indexes? table<string, { stamp: string, found: string[] }> for a lasting watch
---@field package since_ms integer
---@field package configs? table<string, string> by git folder, for those that the agent found
---@field package folders string[] where a .git is known to be
---@field package bare table<string, true> folders that may have become repositories without one
local Nested = {}
Nested.__index = Nested

--- What was written to a `.git` in the clock's present tick would count as the agent's.
---@param workdir string
---@param is_just_made boolean as a draft's is, deep inside too
function nested.outwait_new_git(workdir, is_just_made)
  local status = fs.lstat(path.join(workdir, ".git"))
  if not (is_just_made or status and status.changed_ms >= system.file_clock_ms()) then
    return
  end
  local now_ms = system.wall_ms()
  for _ = 1, 2 * LONGEST_TICK_MS do
    async.sleep(1)
    if system.file_clock_ms() > now_ms then
      return
    end
  end
end

---@param workdir string
---@param outer? agentrun.Repository
---@return protection.Nested
function nested.watch(workdir, outer)
  return setmetatable({
    workdir = workdir,
    outer = outer,
    guarded = outer and protection.git_dirs(outer) or {},
    since_ms = system.file_clock_ms(),
    folders = { workdir },
    bare = {},
  }, Nested)
end

--- For a workspace's service, which cannot write the outer repository's git folder. It is audited
--- time and again, without a baseline, while the user goes on working with git.
---@param workdir string
---@param outer? agentrun.Repository
---@return protection.Nested
function nested.watch_lasting(workdir, outer)
  local self = nested.watch(workdir, outer)
  self.indexes = {}
  return self
end

--- Notes the repositories that were there before the agent. Any other is looked at in full.
---@param repositories agentrun.Repository[]
function Nested:know(repositories)
  self.configs = {}
  for _, known in ipairs(repositories) do
    self.configs[known.git_dir] = dangers.read(known.git_dir, "config") or ""
    table.insert(self.folders, known.root)
  end
end

---@param changes agentrun.Change[]
function Nested:consider(changes)
  for _, change in ipairs(changes) do
    if path.base(change.path):lower() == ".git" then
      table.insert(self.folders, path.absolute(change.path .. "/..", self.workdir))
    end
    for start, part in change.path:gmatch("()([^/]+)") do
      if tables.index_of(GIT_DIR_PARTS, part) then
        self.bare[path.absolute(change.path:sub(1, start - 1), self.workdir)] = true
      end
    end
  end
end

---@package
---@param name string
---@return boolean
function Nested:has_changed(name)
  local status = fs.lstat(name)
  return status ~= nil and status.changed_ms >= self.since_ms
end

--- The paths that an index file names as repositories.
---@param git_dir string
---@param name string
---@return string[]
local function gitlinks_in(git_dir, name)
  local is_sha256 = repository.setting(git_dir, "extensions.objectformat") == "sha256"
  local content = files.read_beneath(git_dir, name, MAX_INDEX_BYTES) or ""
  local index = tree.parse_index(content, is_sha256 and "sha256" or "sha1", 0)
  local staged, found, position = index and index:staged(GITLINK) or "", {}, 1
  while position <= #staged do
    local _, _, _, entry, following = string.unpack("=I4I4zz", staged, position)
    table.insert(found, entry)
    position = following
  end
  return found
end

--- The folders that a repository's index names as repositories. They may be ignored ones.
---@package
---@param root string
---@param git_dir string
---@return string[]
function Nested:linked_folders(root, git_dir)
  local index = fs.lstat(git_dir .. "/index") or {}
  local stamp = ("%s %s %s"):format(index.inode, index.size, index.changed_ms)
  local known = self.indexes and self.indexes[root]
  if known and known.stamp == stamp then
    return known.found
  elseif
    not (self.indexes or self:has_changed(git_dir .. "/index") or fs.lstat(root .. "/.gitmodules"))
  then
    return {}
  end
  local found = gitlinks_in(git_dir, "index")
  for _, name in ipairs(files.names(git_dir)) do
    if name:find("^sharedindex%.") then
      found = tables.concat(found, gitlinks_in(git_dir, name))
    end
  end
  found = tables.collect(found, function(entry)
    return path.absolute(entry, root)
  end)
  if self.indexes then
    self.indexes[root] = { stamp = stamp, found = found }
  end
  return found
end

--- What to look at in a git folder: all of a new one, and what has changed in any other.
---@package
---@param git_dir string
---@param is_new boolean
---@return dangers.Suspect
function Nested:suspicion(git_dir, is_new)
  return function(name)
    local part = path.join(git_dir, name)
    return is_new and fs.lstat(part) ~= nil or self:has_changed(part)
  end
end

---@package
---@param name string
---@return boolean
function Nested:is_in_reach(name)
  if self.outer and path.within(name, self.outer.common_dir) then
    return not self.indexes
  end
  return path.within(name, self.workdir)
end

--- The new index files that are too large to be searched for the repositories that they name.
---@package
---@param git_dir string
---@return string[]
function Nested:unreadable_indexes(git_dir)
  local names = self:has_changed(git_dir .. "/index") and files.names(git_dir) or {}
  return tables.collect(names, function(name)
    local status = (name == "index" or name:find("^sharedindex%."))
      and fs.stat(git_dir .. "/" .. name)
    return status and status.size > MAX_INDEX_BYTES and name
  end)
end

--- A later run is shown the objects that a repository borrows, so the agent may not choose them.
---@package
---@param git_dir string
---@return boolean
function Nested:borrows_from_outside(git_dir)
  if not self:suspicion(git_dir, false)(ALTERNATES) then
    return false
  end
  local own = tables.concat({ self.workdir }, self.guarded)
  for _, lender in ipairs(alternates.of({ git_dir })) do
    local is_own = tables.find(own, function(folder)
      return path.within(lender, folder)
    end)
    if not is_own then
      return true
    end
  end
  return false
end

---@package
---@param git_dir string
---@return string[] findings
function Nested:disarm(git_dir)
  local before = self.configs and self.configs[git_dir]
  local found = dangers.in_rebase(git_dir, self:suspicion(git_dir, false))
  found = tables.concat(found, self:unreadable_indexes(git_dir))
  if self:borrows_from_outside(git_dir) then
    table.insert(found, ALTERNATES)
  end
  if not tables.index_of(self.guarded, git_dir) then
    local is_suspect = self:suspicion(git_dir, self.configs ~= nil and not before)
    found = tables.concat(dangers.in_settings(git_dir, is_suspect, before), found)
  end
  return tables.collect(found, function(name)
    local finding = protection.move_aside(path.join(git_dir, name))
    if name == "config" and before then
      files.write_atomic(git_dir .. "/config", before, files.ORDINARY_FILE)
    end
    return finding
  end)
end

--- A relative core.hooksPath of the user's also holds in a repository inside the workdir.
---@package
---@param found agentrun.Repository
---@return string[] findings
function Nested:disarm_hooks_path(found)
  local is_inner = found.git_dir == found.common_dir
    and not (self.indexes or tables.index_of(self.guarded, found.git_dir))
  local config = is_inner and git_config.read(found, host.env, host.home)
  local folders = config and protection.hook_folders(config, found.root) or {}
  return tables.collect(tables.unique(folders), function(hooks)
    local is_new = tables.find(tables.concat({ "." }, files.names(hooks)), function(name)
      return self:has_changed(path.absolute(name, hooks))
    end)
    local is_inside = hooks ~= found.root and path.within(hooks, found.root)
    local parent = path.parent(hooks) or "/"
    return is_new and is_inside and files.resolve(parent) == parent and protection.move_aside(hooks)
  end)
end

--- Disarms a repository with its worktrees and submodules.
---@package
---@param found agentrun.Repository
---@param seen table<string, boolean>
---@return string[] findings
function Nested:disarm_all(found, seen)
  local git_dirs, links = protection.git_dirs(found)
  local findings = tables.collect(links, function(link)
    return self:is_in_reach(link) and self:has_changed(link) and protection.move_aside(link)
  end)
  for _, git_dir in ipairs(git_dirs) do
    if not seen[git_dir] and self:is_in_reach(git_dir) then
      seen[git_dir], findings = true, tables.concat(findings, self:disarm(git_dir))
    end
  end
  return findings
end

--- Git takes any folder with a repository's files for one, unless it has a sound `.git`. The other
--- files may be the project's own, so only HEAD is moved.
---@package
---@return string[] findings
function Nested:disarm_bare()
  self.bare[self.workdir] = tables.find(GIT_DIR_PARTS, function(part)
    return self:has_changed(path.join(self.workdir, part))
  end) and true
  return tables.collect(tables.sorted_keys(self.bare), function(folder)
    local is_bare = path.base(folder) ~= ".git"
      and files.resolve(folder) == folder
      and repository.is_git_dir(folder)
    return is_bare
      and dangers.in_settings(folder, self:suspicion(folder, true))[1]
      and protection.move_aside(path.join(folder, "HEAD"))
  end)
end

--- Even a `.git` folder that git would not take for sound now is looked into.
---@param folder string
---@param dot_git core.Status
---@return agentrun.Repository?
local function repository_at(folder, dot_git)
  if dot_git.type ~= "directory" then
    return repository.find(folder)
  end
  local git_dir = path.join(folder, ".git")
  return { root = folder, git_dir = git_dir, common_dir = git_dir }
end

--- Moves aside what is dangerous, and says what that was. Nothing may be running.
---@return string[]
function Nested:audit()
  local findings, seen = self:disarm_bare(), {}
  local folders = tables.concat(self.folders, { self.outer and self.outer.root })
  for _, folder in ipairs(folders) do
    local dot_git = path.join(folder, ".git")
    local status = not seen[folder] and files.resolve(folder) == folder and fs.lstat(dot_git)
    seen[folder] = true
    local found = status and repository_at(folder, status)
    if found then
      findings =
        tables.concat(findings, self:disarm_all(found, seen), self:disarm_hooks_path(found))
      for _, linked in ipairs(self:linked_folders(folder, found.git_dir)) do
        folders[#folders + 1] = path.within(linked, self.workdir) and linked or nil
      end
    elseif status and path.within(folder, self.workdir) and self:has_changed(dot_git) then
      table.insert(findings, protection.move_aside(dot_git))
    end
  end
  return findings
end

return nested
