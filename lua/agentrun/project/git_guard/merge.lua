-- Brings what the agent did in its own git folder into the user's: a three-way merge of the state
-- at the start, the agent's, and the user's as it is now.

local checkout = require("agentrun.project.git_guard.checkout")
local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local folders = require("agentrun.project.git_guard.folder")
local fs = require("agentrun.core.fs")
local hooks = require("agentrun.project.git_guard.hooks")
local metadata = require("agentrun.project.git_guard.metadata")
local objects = require("agentrun.project.git_guard.objects")
local path = require("agentrun.base.path")
local refs = require("agentrun.project.git_guard.refs")
local settings = require("agentrun.project.git_guard.settings")
local stores = require("agentrun.project.git_guard.store")
local tables = require("agentrun.base.tables")

local merge = {}

local text = metadata.text

local OWNER_ABOVE = "../..\n"
local SHA256_CONFIG =
  "[core]\n\trepositoryformatversion = 1\n[extensions]\n\tobjectformat = sha256\n"

--- One git folder in its three states.
---@class git.Sides
---@field base git.Part
---@field agent git.Part
---@field user git.Part

---@class git.Merge
---@field private_folder git.Private
---@field job git.Job
---@field agent git.Metadata
---@field user git.Metadata
---@field new table<string, true> the prefixes of the git folders that the agent has added
local Merge = {}
Merge.__index = Merge

---@package
---@param prefix string
---@return git.Sides
function Merge:sides(prefix)
  local base = self.private_folder.base
  local agent, user = self.agent:part(prefix), self.user:part(prefix)
  return { base = base:part(prefix), agent = agent, user = user }
end

--- The user's path for one in a git folder.
---@package
---@param name string
---@return string
function Merge:real(name)
  return path.absolute(name, self.user.folder)
end

---@package
---@param name string
function Merge:refuse(name)
  table.insert(self.job.refused, self:real(name) .. " (not brought back)")
end

--- Names what would make git run a program, besides settings. None of it is ever copied.
---@package
---@param prefix string
function Merge:find_dangers(prefix)
  local sides = self:sides(prefix)
  local is_worktree = metadata.owner(prefix) ~= prefix
  for _, name in ipairs(metadata.differences(sides.base, sides.agent)) do
    local entry = sides.agent.entries[name]
    local is_redirection = name == "commondir"
      and not (is_worktree and text(sides.agent, name) == OWNER_ABOVE)
    local is_linked = entry and entry.target and (name == "hooks" or name:find("^config"))
    if entry and is_redirection or is_linked then
      self:refuse(prefix .. name)
    end
  end
  for _, name in ipairs(checkout.dangers(sides)) do
    self:refuse(prefix .. name)
  end
  local has_new_hooks = sides.agent.hooks and sides.agent.hooks ~= sides.base.hooks
  if has_new_hooks and prefix == "" then
    table.insert(self.job.notices, hooks.TAKEN_BACK)
  elseif has_new_hooks then
    self:refuse(prefix .. "hooks")
  end
end

--- Whether a worktree's files are the agent's to change. Only then are its HEAD and index.
---@package
---@param prefix string
---@param part git.Part
---@return boolean
function Merge:is_in_reach(prefix, part)
  local site = self.private_folder.site
  local git_dir, own = self:real(prefix), site.repository.git_dir
  if git_dir == own or metadata.owner(prefix) == prefix then
    return git_dir == own or path.within(git_dir, path.join(own, "modules"))
  end
  local dot_git = path.absolute((text(part, "gitdir") or "/"):match("[^\n]*"), self:real(prefix))
  return path.within(dot_git, site.workdir) and fs.lstat(dot_git) ~= nil
end

--- Gives a submodule or a worktree that the agent has added an empty git folder to merge into.
---@package
---@param prefix string
function Merge:lay_foundation(prefix)
  local agent, owner, root = self.agent:part(prefix), metadata.owner(prefix), self.user.folder
  local branch, commit = checkout.head(agent)
  local is_sound = (branch or commit) and (owner == prefix or self.user.parts[owner])
  if not (is_sound and self:is_in_reach(prefix, agent)) or fs.lstat(self:real(prefix)) then
    return
  end
  failure.need(files.make_folders(self:real(prefix), files.ORDINARY_FOLDER))
  local entries = { HEAD = "ref: refs/heads/agentrun-unborn\n" }
  if owner == prefix then
    for _, name in ipairs({ "objects/pack", "refs/heads" }) do
      failure.need(files.make_folders(self:real(prefix .. name), files.ORDINARY_FOLDER))
    end
    folders.write(root, prefix .. "objects/info/alternates", self.private_folder:lenders_of(prefix))
    entries.config = settings.hash(agent) == "sha256" and SHA256_CONFIG or ""
  else
    entries.commondir, entries.gitdir = OWNER_ABOVE, text(agent, "gitdir")
  end
  local part = { entries = {}, others = {} }
  for name, content in pairs(entries) do
    folders.write(root, prefix .. name, content)
    part.entries[name] = { content = content }
  end
  self.user.parts[prefix], self.private_folder.base.parts[prefix] = part, part
  self.new[prefix] = true
end

--- Moving a branch under a working tree that does not follow would show as changes there.
---@package
---@param owner string
---@return fun(ref: string): string?
function Merge:frozen_refs(owner)
  local elsewhere = {}
  for prefix, part in pairs(self.user.parts) do
    local is_bare = settings.get(part, "core.bare") == "true"
    if metadata.owner(prefix) == owner and not (is_bare or self:is_in_reach(prefix, part)) then
      elsewhere[checkout.head(part) or ""] = "is checked out in another worktree"
    end
  end
  return function(ref)
    return elsewhere[ref]
  end
end

---@package
---@param prefix string
---@param ref_merge git.RefMerge
function Merge:bring_part(prefix, ref_merge)
  local sides, site, git_dir = self:sides(prefix), self.private_folder.site, self:real(prefix)
  if not self.agent.parts[prefix] then
    ref_merge.store:notice(
      "the agent removed the worktree %s; git still has it",
      path.base(git_dir)
    )
    return
  end
  settings.bring_back({
    store = ref_merge.store,
    sides = sides,
    git_dir = git_dir,
    root = site.repository.root,
    is_submodule = metadata.owner(prefix) ~= "",
    is_new = self.new[prefix] == true,
    is_lifted = site.is_lifted,
  })
  if self:is_in_reach(prefix, sides.user) then
    checkout.bring_back({ refs = ref_merge, sides = sides, git_dir = git_dir })
  end
end

--- One repository, with its worktrees.
---@package
---@param owner string
function Merge:bring_repository(owner)
  local own, sides = self.private_folder, self:sides(owner)
  local store = stores.new(self.job, self.user.folder, owner)
  local is_replaced = not self.agent.parts[owner]
    or not text(sides.agent, "HEAD")
    or own:is_cut_off(owner)
  if is_replaced then
    store:notice("the agent removed its git folder; yours is whole")
    sides.base = { entries = {}, others = {} }
  end
  own.arrivals[owner] = own.arrivals[owner] or { made = {}, diverted = {} }
  local ref_merge = {
    store = store,
    sides = sides,
    arrivals = own.arrivals[owner],
    frozen = self:frozen_refs(owner),
    refused = {},
  }
  objects.bring_back(store, { root = self.agent.folder, prefix = owner, taken = own.taken }, sides)
  refs.bring_back(ref_merge)
  for _, prefix in ipairs(is_replaced and {} or tables.sorted_keys(self.user.parts)) do
    if metadata.owner(prefix) == owner and own.base.parts[prefix] then
      self:bring_part(prefix, ref_merge)
    end
  end
end

---@param private_folder git.Private
---@param agent git.Metadata what is in it now
---@param job git.Job
function merge.run(private_folder, agent, job)
  local base = private_folder.base
  local user = metadata.read(private_folder.site.repository.common_dir, base)
  local fields =
    { private_folder = private_folder, job = job, agent = agent, user = user, new = {} }
  local self, owners = setmetatable(fields, Merge), {}
  for _, name in ipairs(agent.strays) do
    if not tables.index_of(base.strays, name) then
      self:refuse(name)
    end
  end
  for _, prefix in ipairs(tables.sorted_keys(tables.merge(base.parts, agent.parts))) do
    self:find_dangers(prefix)
    if metadata.differences(base:part(prefix), agent:part(prefix))[1] then
      owners[metadata.owner(prefix)] = true
    end
    if not base.parts[prefix] then
      self:lay_foundation(prefix)
    end
  end
  for _, owner in ipairs(tables.sorted_keys(owners)) do
    if user.parts[owner] and base.parts[owner] then
      self:bring_repository(owner)
    end
  end
end

return merge
