-- The git folder that the agent gets in place of the user's: a copy of its metadata, which borrows
-- the real objects through a read-only mount.

local alternates = require("agentrun.project.git.alternates")
local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local folders = require("agentrun.project.git_guard.folder")
local fs = require("agentrun.core.fs")
local metadata = require("agentrun.project.git_guard.metadata")
local path = require("agentrun.base.path")
local tables = require("agentrun.base.tables")

local private = {}

local need = failure.need

--- Where the real objects show. It is as deep as `objects`, for alternates that are relative.
local BORROWED = "agentrun-objects"

--- Git LFS looks for more objects in the `lfs` beside each alternate.
local LFS_LENDER = "agentrun-lfs"

local ALTERNATES = "objects/info/alternates"
local MAX_ALTERNATES_BYTES = 1 << 20
local SETTINGS = { "config", "config.worktree" }

---@class git.Private
---@field folder string
---@field site git.Site
---@field base git.Metadata what it held when it last agreed with the user's
---@field taken table<string, true> the object files that have been brought back
---@field arrivals table<string, git.Arrivals> by the repository's prefix
---@field package borrowers table<string, true> the prefixes of those that borrow objects
---@field package stand_in agentrun.StandIn
local Private = {}
Private.__index = Private

--- Shows a folder of the user's read-only.
---@package
---@param name string its path in the user's git folder
---@param place? string where, if not at the same
function Private:lend(name, place)
  local common_dir = self.site.repository.common_dir
  need(files.make_folders(path.join(self.folder, place or name)))
  self.stand_in.lent[path.join(common_dir, place or name)] = path.join(common_dir, name)
end

--- The line with the real path is idle in the sandbox. It serves whoever opens this folder from
--- outside, and a clone that the agent makes. Git LFS cannot follow a relative line.
---@package
---@param prefix string
function Private:borrow_objects(prefix)
  local git_dir = path.absolute(prefix, self.site.repository.common_dir)
  local lines = { path.join(git_dir, BORROWED), git_dir .. "/objects" }
  self:lend(prefix .. "objects", prefix .. BORROWED)
  if fs.realpath(git_dir .. "/lfs/objects") == git_dir .. "/lfs/objects" then
    self:lend(prefix .. "lfs/objects", prefix .. LFS_LENDER .. "/lfs/objects")
    need(files.make_folders(path.join(self.folder, prefix .. LFS_LENDER .. "/objects")))
    table.insert(lines, ("%s/%s/objects"):format(git_dir, LFS_LENDER))
  end
  lines = tables.collect(lines, alternates.quote)
  folders.create(self.folder, prefix .. ALTERNATES, table.concat(lines, "\n") .. "\n")
  need(fs.mkdir(path.join(self.folder, prefix .. "objects/pack")))
  self.borrowers[prefix] = true
end

---@package
---@param prefix string
---@param part git.Part
function Private:copy_part(prefix, part)
  local common_dir = self.site.repository.common_dir
  need(files.make_folders(path.join(self.folder, prefix .. "refs")))
  for name, entry in pairs(part.entries) do
    local copy = path.join(self.folder, prefix .. name)
    if entry.target then
      need(files.make_folders(assert(path.parent(copy))))
      need(fs.symlink(entry.target, copy))
    else
      local content = entry.spilled and entry.spilled:rewound() or entry.content or ""
      folders.create(self.folder, prefix .. name, content, entry.modified_s)
    end
  end
  for _, name in ipairs(SETTINGS) do
    local file = path.join(common_dir, prefix .. name)
    self.stand_in.unprotected[file] = not self.site.is_protected_on_request(file)
  end
  local hooks = path.join(common_dir, prefix .. "hooks")
  local has_own_hooks = prefix == ""
    and not (self.site.is_lifted(hooks) or self.site.is_protected_on_request(hooks))
  for _, name in ipairs(part.others) do
    if name == "objects" then
      self:borrow_objects(prefix)
    elseif name == "hooks" and has_own_hooks then
      local copy = path.join(self.folder, name)
      if part.hooks then
        need(fs.copy_tree(hooks, copy))
      else
        need(fs.mkdir(copy)) -- git's samples are not worth the copying.
      end
      self.stand_in.unprotected[hooks] = true
    elseif
      name == "hooks" or name ~= "lfs" and files.names(path.join(common_dir, prefix .. name))[1]
    then
      self:lend(prefix .. name)
    end
  end
  if not has_own_hooks then
    part.hooks = nil -- They are a mount, which shows only in the sandbox.
  end
end

--- Raises a failure.
---@param site git.Site
---@param folder string a free name
---@param state git.Metadata the user's
---@return git.Private
function private.create(site, folder, state)
  local self = setmetatable({
    folder = folder,
    site = site,
    base = state,
    taken = {},
    arrivals = {},
    borrowers = {},
    stand_in = { path = site.repository.common_dir, source = folder, lent = {}, unprotected = {} },
  }, Private)
  for _, prefix in ipairs(tables.sorted_keys(state.parts)) do
    self:copy_part(prefix, state.parts[prefix])
  end
  for _, name in ipairs(state.strays) do
    local copy = path.join(folder, name)
    need(files.make_folders(assert(path.parent(copy))))
    need(fs.symlink(need(fs.readlink(path.join(state.folder, name))), copy))
  end
  return self
end

--- For a sandbox's plan.
---@return agentrun.StandIn
function Private:mounts()
  return tables.merge(self.stand_in, { source = self.folder })
end

--- Whether a repository has lost the user's objects, and with them its history.
---@param prefix string
---@return boolean
function Private:is_cut_off(prefix)
  return self.borrowers[prefix] and not fs.lstat(path.join(self.folder, prefix .. ALTERNATES))
end

--- A local clone takes over its origin's alternates. These are the user's own among them.
---@param prefix string
---@return string? lines
function Private:lenders_of(prefix)
  local text = files.read_beneath(self.folder, prefix .. ALTERNATES, MAX_ALTERNATES_BYTES) or ""
  local lines = tables.collect(tables.sorted_keys(self.borrowers), function(borrower)
    local line = path.join(self.site.repository.common_dir, borrower .. "objects\n")
    return ("\n" .. text):find("\n" .. line, 1, true) and line
  end)
  return lines[1] and table.concat(lines)
end

--- What is in it now, or nil if the agent has changed nothing.
---@return git.Metadata?
function Private:news()
  local now, base = metadata.read(self.folder, self.base), self.base
  local changed = tables.find(
    tables.sorted_keys(tables.merge(base.parts, now.parts)),
    function(prefix)
      local old, new = base:part(prefix), now:part(prefix)
      return old.hooks ~= new.hooks or metadata.differences(old, new)[1]
    end
  )
  return (changed or #now.strays ~= #base.strays) and now or nil
end

--- Shows the agent what the user has done with git since. Its own work must be back already.
function Private:catch_up()
  local user = metadata.read(self.site.repository.common_dir, self.base)
  for prefix, old in pairs(self.base.parts) do
    local new = user.parts[prefix]
    local is_shared = new and self.borrowers[metadata.owner(prefix)] and not self:is_cut_off(prefix)
    for _, name in ipairs(is_shared and metadata.differences(old, new) or {}) do
      local entry = new.entries[name] or {}
      local content = metadata.text(new, name)
      fs.remove_beneath(self.folder, prefix .. name .. ".lock")
      folders.write(self.folder, prefix .. name, content, entry.modified_s)
      old.entries[name] = content and entry
    end
    folders.remove_ended_operations(self.folder, prefix)
  end
end

return private
