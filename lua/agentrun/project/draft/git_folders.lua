--- A draft's git folders. Each is a copy of the metadata, and borrows the real objects.
local alternates = require("agentrun.project.git.alternates")
local disks = require("agentrun.project.disk")
local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local fs = require("agentrun.core.fs")
local git = require("agentrun.project.git.tools")
local indexes = require("agentrun.project.git.index")
local locations = require("agentrun.project.git.repository")
local path = require("agentrun.base.path")
local ref_files = require("agentrun.project.git.ref_files")
local rewind = require("agentrun.project.git.rewind")
local sealed = require("agentrun.project.draft.sealed")
local tables = require("agentrun.base.tables")
local tree = require("agentrun.core.tree")

local need = failure.need

local git_folders = {}

--- What all the worktrees of a repository share.
-- stylua: ignore
local SHARED_PARTS = tables.set({
  "config", "hooks", "info", "objects", "packed-refs", "refs", "reftable", "shallow",
})

--- Those of them that hold no history.
local SETTINGS_PARTS = tables.set({ "config", "hooks", "info", "shallow" })

--- What ties a git folder to checkouts in other places, or to a command that is running there.
local TIES = tables.set({ "commondir", "gitdir", "locked", "worktrees", "gc.pid" })

--- Where the real objects show when the draft has taken their path. It is as deep as `objects`,
--- for alternates that are relative.
local BORROWED = "agentrun-objects"

local ALTERNATES = "objects/info/alternates"

---@class draft.GitFolders
---@field lenders table<string, string> for each of its git folders, the user's that lends to it
---@field sealed_off string[] the user's folders that hold more history than it may see
---@field package context project.Context
---@field package copier draft.Copier
---@field package inherited table<string, string> the `lenders` of the draft that is being copied
---@field own? string the project's git folder. An agent could have made any other
local GitFolders = {}
GitFolders.__index = GitFolders

--- A regular file's content, reached through no link.
---@param name string
---@return string?
local function read_file(name)
  local disk <close> = disks.open({})
  return disk:read_file(name)
end

--- The repository whose root is this very folder.
---@param folder string
---@return agentrun.Repository?
function git_folders.repository_at(folder)
  local location = locations.find(folder)
  return location and location.root == folder and location or nil
end

--- HEAD, from git itself where the refs are not in plain files.
---@param location agentrun.Repository
---@param read fun(path: string): string?
---@return git.Head
function GitFolders:head_of(location, read)
  if not files.is_folder(location.common_dir .. "/reftable") then
    local own, shared =
      ref_files.open(location.git_dir, read), ref_files.open(location.common_dir, read)
    return ref_files.head(own, shared)
  end
  local tools <close> = git.tools(self.context.open_box)
  local function ask(...)
    return (tools:try(git.command(location.git_dir, { ... })) or ""):match("[^\n]+")
  end
  return {
    branch = ask("symbolic-ref", "HEAD"),
    commit = ask("rev-parse", "--quiet", "--verify", "HEAD"),
  }
end

--- The line with the real path serves outside a sandbox, and in one that cannot move the draft.
--- In one that can, it is idle.
---@package
---@param git_dir string
---@param lender string
function GitFolders:borrow(git_dir, lender)
  for _, name in ipairs({ "objects/info", "objects/pack", BORROWED }) do
    need(files.make_folders(path.join(git_dir, name)))
  end
  local lines = ("../%s\n%s\n"):format(BORROWED, alternates.quote(lender .. "/objects"))
  need(files.write_atomic(path.join(git_dir, ALTERNATES), lines))
  self.lenders[git_dir] = lender
end

--- Chooses among a draft's own objects. The agent has had that folder, and a link in it must not
--- take the place of one of ours.
---@param entry project.Entry
---@return boolean
local function is_own_object(entry)
  return entry.name ~= "info" and entry.kind == "folder"
end

--- Chooses in a git folder, or in one that holds those of submodules. A draft's own objects are
--- few, and are copied.
---@param parts? table<string, true> all by default
---@return draft.Choose
function GitFolders:chooser(parts)
  return function(entry, stop)
    local name = entry.name
    if parts and not parts[name] or name:find("%.lock$") then
      return false
    elseif not locations.is_git_dir(stop.path) then
      return self:chooser()
    elseif name == "objects" then
      local inherited = self.inherited[stop.path]
      self:borrow(stop.to, inherited or fs.realpath(stop.path) or stop.path)
      return inherited ~= nil and entry.kind == "folder" and is_own_object
    elseif name == "modules" then
      return self:chooser()
    end
    return not (TIES[name] or name == "lfs" or name == BORROWED)
  end
end

--- Makes a copied git folder serve the folder around it, and no other.
---@param git_dir string
local function cut_ties(git_dir)
  for _, name in ipairs({ "config", "config.worktree" }) do
    local config = read_file(path.join(git_dir, name))
    if config then
      config = config:gsub("\n[ \t]*worktree[ \t]*=[^\n]*", "")
      config = config:gsub("(\n[ \t]*bare[ \t]*=)[^\n]*", "%1 false")
      need(files.write_atomic(path.join(git_dir, name), config))
    end
  end
end

---@package
---@param from string
---@param git_dir string
---@param parts? table<string, true>
function GitFolders:copy(from, git_dir, parts)
  need(files.make_folders(git_dir))
  self.copier:copy(from, git_dir, self:chooser(parts))
  if self.inherited[from] and not self.lenders[git_dir] then
    self:borrow(git_dir, self.inherited[from]) -- The agent has spoilt that folder.
  end
end

--- Makes a repository of a folder that has been given a part of another's.
---@param git_dir string
---@param head git.Head
---@param tools git.Tools
local function complete(git_dir, head, tools)
  cut_ties(git_dir)
  need(files.make_folders(git_dir .. "/refs"))
  need(files.write_atomic(git_dir .. "/HEAD", "ref: refs/heads/main\n"))
  tools:run_all(rewind.head(git_dir, head))
end

--- Gives a new folder the repository's history, and a HEAD.
---@param common_dir string
---@param git_dir string
---@param head git.Head
---@param tools git.Tools
function GitFolders:copy_history(common_dir, git_dir, head, tools)
  self:copy(common_dir, git_dir, SHARED_PARTS)
  complete(git_dir, head, tools)
end

--- Gives a new folder the repository's history up to a commit, which becomes its HEAD.
---@param location agentrun.Repository
---@param git_dir string
---@param commit string
---@param tools git.Tools
---@param store string a folder outside the draft, in which the objects can be kept
function GitFolders:copy_sealed(location, git_dir, commit, tools, store)
  local refs, tips, requests = sealed.refs(tools, location, commit), { commit }, {}
  for name, id in pairs(refs) do
    table.insert(tips, id)
    table.insert(requests, ("create %s\0%s\0"):format(name, id))
  end
  local lender = path.join(store, tostring(#files.names(store)))
  sealed.pack(tools, location, tips, lender)
  self.sealed_off = tables.concat(self.sealed_off, sealed.sources(location))

  self:copy(location.common_dir, git_dir, SETTINGS_PARTS)
  need(fs.remove_tree(git_dir .. "/info/refs"))
  if files.is_folder(location.common_dir .. "/reftable") then
    need(files.make_folders(git_dir .. "/reftable"))
  end
  self:borrow(git_dir, lender)
  complete(git_dir, { commit = commit }, tools)
  tools:run(git.command(git_dir, { "update-ref", "-z", "--stdin", stdin = table.concat(requests) }))
end

--- Adds the git folders of a repository's submodules.
---@param from string
---@param git_dir string
function GitFolders:copy_modules(from, git_dir)
  self:copy(from, git_dir, { modules = true })
end

--- Makes one git folder of what a linked worktree or a submodule keeps elsewhere.
---@package
---@param repository agentrun.Repository
---@param git_dir string
function GitFolders:gather(repository, git_dir)
  local is_linked = repository.git_dir ~= repository.common_dir
  need(fs.remove_tree(git_dir))
  if is_linked then
    self:copy(repository.common_dir, git_dir, SHARED_PARTS)
  end
  self:copy(repository.git_dir, git_dir)
  cut_ties(git_dir)
  if is_linked and files.is_folder(repository.common_dir .. "/reftable") then
    -- The worktree's table, which holds only its HEAD, has replaced the one with the branches.
    self:copy(repository.common_dir, git_dir, { reftable = true })
    local tools <close> = git.tools(self.context.open_box, { write = { git_dir } })
    tools:run_all(rewind.head(git_dir, self:head_of(repository, read_file)))
  end
end

--- Gives a copied checkout, and its submodules, git folders inside the draft.
---@param location agentrun.Repository the original
---@param root string its copy
---@param top string the whole draft
function GitFolders:detach(location, root, top)
  local copied = git_folders.repository_at(root)
  if not (copied and path.within(copied.common_dir, top)) then
    self:gather(location, root .. "/.git")
  elseif copied.git_dir == root .. "/.git" then
    cut_ties(copied.git_dir)
  end
  for _, name in ipairs(indexes.of(location):submodules()) do
    -- Opening the copy proves that the path has no link and no "..".
    local folder <close> = tree.open(path.join(root, name))
    local inner = folder and git_folders.repository_at(path.join(location.root, name))
    if inner then
      self:detach(inner, path.join(root, name), top)
    end
  end
end

--- Git LFS looks for more objects in the `lfs` beside each alternate, but cannot follow a relative
--- line. So it gets an alternate outside the draft, whose path is the same in any sandbox.
---@param git_dir string
---@param folder string
local function add_lfs_alternate(git_dir, folder)
  need(files.make_folders(folder .. "/objects"))
  need(files.make_folders(folder .. "/lfs/objects"))
  local name = path.join(git_dir, ALTERNATES)
  local line = alternates.quote(folder .. "/objects") .. "\n"
  need(files.write_atomic(name, need(files.read(name)) .. line))
end

--- The user's folders that are borrowed, by the place where each can be shown.
---@param outside string a folder for the places that are not in the draft
---@return table<string, string>
function GitFolders:lend(outside)
  local lent = {}
  for number, git_dir in ipairs(tables.sorted_keys(self.lenders)) do
    local lender = self.lenders[git_dir]
    local objects, large = fs.realpath(lender .. "/objects"), lender .. "/lfs/objects"
    local is_users_link = objects and lender == self.own and alternates.holds_objects(objects)
    if objects == lender .. "/objects" or is_users_link then
      lent[path.join(git_dir, BORROWED)] = objects
    end
    if fs.realpath(large) == large then
      local folder = path.join(outside, tostring(number))
      add_lfs_alternate(git_dir, folder)
      lent[folder .. "/lfs/objects"] = large
    end
  end
  return lent
end

---@param context project.Context
---@param copier draft.Copier
---@param parent? draft.GitFolders those of the draft that is being copied
---@return draft.GitFolders
function git_folders.new(context, copier, parent)
  local inherited = parent and parent.lenders or {}
  local own = context.repository and context.repository.common_dir
  if parent then
    own = parent.own
  end
  return setmetatable({
    context = context,
    copier = copier,
    inherited = inherited,
    lenders = {},
    own = own,
    sealed_off = parent and parent.sealed_off or {},
  }, GitFolders)
end

return git_folders
