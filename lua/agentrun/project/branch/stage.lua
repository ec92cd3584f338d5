--- Turns a draft's files into git's trees, in a repository of ours that no agent sees and in which
--- no filter runs. Each function raises a failure.
local alternates = require("agentrun.project.git.alternates")
local disks = require("agentrun.project.disk")
local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local fs = require("agentrun.core.fs")
local git = require("agentrun.project.git.tools")
local git_config = require("agentrun.project.git.config")
local indexes = require("agentrun.project.git.index")
local path = require("agentrun.base.path")
local tables = require("agentrun.base.tables")
local tree = require("agentrun.core.tree")
local works = require("agentrun.project.branch.work")

local need = failure.need

local stages = {}

local OWNER_EXECUTE = tonumber("100", 8)
local USERS_ATTRIBUTES = "info/users-attributes"
local LFS_HEADER = "version https://git-lfs.github.com/spec/v1\n"

---@class branch.Stage
---@field base string the commit that the draft began as
---@field root string the draft's
---@field parent string the commit that the new ones follow
---@field blank string
---@field borrowing table<string, string> variables by which git finds the user's objects
---@field package advances? string the branch whose tip that is
---@field context project.Context
---@field package config git.Config the user's
---@field package needs_program table<string, true> the user's filters, but for Git LFS
---@field package run_folder string
---@field package tools? git.Tools while it is in use
local Stage = {}
Stage.__index = Stage

---@param names string[]
---@return string
local function separated(names)
  return table.concat(tables.concat(names, { "" }), "\0")
end

---@return git.Tools
function Stage:open_tools()
  local paths = { read = { self.root }, write = { self.context.store } }
  self.tools = self.tools or git.tools(self.context.open_box, paths)
  return self.tools
end

--- Closes its sandbox, until it is needed again.
function Stage:rest()
  if self.tools then
    self.tools:close()
  end
end
Stage.__close = Stage.rest

--- Line ends are converted as `git add` would.
---@param arguments git.Command
---@return string
function Stage:ask(arguments)
  local converts = self.config:is_true("core.autocrlf")
    or self.config:get("core.autocrlf") == "input"
  -- stylua: ignore
  local command = git.command(self.blank, tables.concat({
    "-C", self.root, "--work-tree=.", "-c", "core.fsync=none",
    "-c", "core.attributesFile=" .. path.join(self.blank, USERS_ATTRIBUTES),
    "-c", "core.autocrlf=" .. (converts and "input" or "false"),
  }, arguments))
  command.stdin, command.stdout_path = arguments.stdin, arguments.stdout_path
  return self:open_tools():run(command)
end

---@package
---@return git.Index
function Stage:index()
  return indexes.of({ root = self.root, git_dir = self.blank, common_dir = self.blank })
end

--- A regular file of the draft, reached through no link.
---@param name string from the repository's root
---@return file*?
function Stage:open_file(name)
  return (fs.open_beneath(self.root, name))
end

--- The paths at which the draft differs from the base, but for those that its own rules ignore.
---@return string[]
function Stage:stray_names()
  local listed, names = self:ask({ "ls-files", "-z", "-dmo", "--exclude-standard" }), {}
  local is_submodule = tables.set(self:index():submodules())
  for name in listed:gmatch("[^\0]+") do
    names[#names + 1] = not (is_submodule[name] or name:find("/$")) and name or nil
  end
  return tables.unique(names)
end

--- What the draft's own rules ignore. A folder stands for all that is in it.
---@return string[]
function Stage:ignored_names()
  local names = {}
  for name in
    self:ask({ "ls-files", "-z", "-oi", "--directory", "--exclude-standard" }):gmatch("[^\0]+")
  do
    table.insert(names, (name:gsub("/$", "")))
  end
  return names
end

--- Moves the draft's HEAD and index, but no file, to the tip of the branch that is advanced. The
--- agent then sees its earlier commits, and its new ones follow them.
function Stage:check_out_parent()
  local pack, git_dir = self.blank .. "/parent.pack", self.root .. "/.git"
  local wanted = ("%s\n^%s\n"):format(self.parent, self.base)
  self:ask({ "pack-objects", "--quiet", "--revs", "--stdout", stdin = wanted, stdout_path = pack })
  local tools <close> =
    git.tools(self.context.open_box, { read = { self.blank }, write = { self.root } })
  tools:run_all({
    git.with_input(pack, git.command(git_dir, { "unpack-objects", "-q" })),
    git.command(git_dir, { "read-tree", self.parent, env = self.borrowing }),
    git.command(git_dir, { "update-ref", "HEAD", self.parent }),
  })
end

--- Where `ident` is set git drops text from a file, so no change may set it for itself.
---@package
function Stage:forbid_ident()
  local name = self.blank .. "/info/attributes"
  need(files.write_atomic(name, (files.read(name) or "") .. "\n* -ident\n"))
end

--- Keeps a file's content for Git LFS, and stages its pointer.
---@package
---@param name string
---@param entry project.Entry
---@param disk project.Disk
---@return boolean is_staged false if Git LFS would leave the file as it is
function Stage:add_large(name, entry, disk)
  local file <close> = need(disk:open(path.join(self.root, name)))
  if entry.size == 0 or file:read(#LFS_HEADER) == LFS_HEADER then
    return false
  end
  file:seek("set")
  local id = need(tree.digest(file, entry.size))
  local lfs = assert(self.context.repository).common_dir .. "/lfs/objects"
  if not fs.lstat(("%s/%s/%s/%s"):format(lfs, id:sub(1, 2), id:sub(3, 4), id)) then
    local content <close> = need(disk:open(path.join(self.root, name)))
    local folder = path.join(self.run_folder, works.LARGE)
    need(files.make_folders(folder))
    need(files.write_atomic(path.join(folder, id), content))
  end
  local pointer = ("%soid sha256:%s\nsize %d\n"):format(LFS_HEADER, id, entry.size)
  local blob = self:ask({ "hash-object", "-w", "--stdin", stdin = pointer }):match("%x+")
  local mode = entry.mode & OWNER_EXECUTE ~= 0 and "100755" or "100644"
  self:ask({ "update-index", "--add", "--replace", "--cacheinfo", mode, blob, name })
  return true
end

--- Iterates over files, each with the name of its filter.
---@package
---@param names string[]
---@return fun(): string, string
function Stage:filters_of(names)
  local listed = self:ask({ "check-attr", "-z", "--stdin", "filter", stdin = separated(names) })
  return listed:gmatch("([^\0]+)\0filter\0([^\0]*)\0")
end

--- The places where a change could not be committed: submodules, and files that need a program.
---@return string[]
function Stage:closed_places()
  local index <close> = self:index()
  local places = index:submodules()
  if next(self.needs_program) then
    for name, filter in self:filters_of(index:paths()) do
      places[#places + 1] = self.needs_program[filter] and name or nil
    end
  end
  return places
end

--- Stages those of the files that git would pass through a filter.
---@package
---@param names string[]
---@param disk project.Disk
---@return string[] others
function Stage:add_filtered(names, disk)
  local others = {}
  for name, filter in self:filters_of(names) do
    local entry = assert(disk:entry(path.join(self.root, name)))
    if entry.kind == "file" and self.needs_program[filter] then
      local problem = "%s needs the git filter %s, and agentrun runs no program of a repository's"
      failure.raise(failure.SYSTEM, problem, name, filter)
    elseif not (entry.kind == "file" and filter == "lfs" and self:add_large(name, entry, disk)) then
      table.insert(others, name)
    end
  end
  return others
end

--- The tree that another becomes if some paths are as the draft has them now.
---@param start string a tree or a commit
---@param names string[] from the repository's root
---@return string tree
function Stage:tree_with(start, names)
  self:ask({ "read-tree", start })
  local disk <close> = disks.open({})
  local submodules, present, gone = self:index():submodules(), {}, {}
  for _, name in ipairs(names) do
    for _, submodule in ipairs(submodules) do
      local problem = "%s lies in the submodule %s, which one branch cannot change"
      need(not path.within(name, submodule), problem:format(name, submodule))
    end
    if path.base(name) == ".gitattributes" then
      self:forbid_ident()
    end
    local entry = disk:entry(path.join(self.root, name))
    table.insert(entry and entry.kind ~= "folder" and present or gone, name)
  end
  if gone[1] then
    self:ask({ "update-index", "--force-remove", "-z", "--stdin", stdin = separated(gone) })
  end
  if present[1] then
    local plain = separated(self:add_filtered(present, disk))
    self:ask({ "update-index", "--add", "--replace", "-z", "--stdin", stdin = plain })
  end
  local index = self:index()
  for _, name in ipairs(present) do
    need(index:tracks(name, false), "git takes no file named " .. name)
  end
  return (self:ask({ "write-tree" }):match("%x+"))
end

--- Saves commits in the run's record, in place of any earlier ones.
---@param commits branch.Step[]
---@param are_agents boolean
function Stage:keep(commits, are_agents)
  local wanted = tables.collect(commits, function(step)
    return step.tree .. "\n"
  end)
  local pack = path.join(self.run_folder, works.PACK)
  local command = { "pack-objects", "--quiet", "--revs", "--stdout", "--missing=allow-any" }
  command.stdin = ("%s^%s^{tree}\n"):format(table.concat(wanted), self.base)
  command.stdout_path = pack .. ".new"
  need(files.make_folders(assert(path.parent(pack))))
  self:ask(command)
  need(os.rename(pack .. ".new", pack))
  works.write(self.run_folder, {
    root = assert(self.context.repository).root,
    base = self.parent,
    advances = self.advances,
    commits = commits,
    are_agents = are_agents,
  })
end

---@param config git.Config
---@param context project.Context
---@return string?
local function users_attributes(config, context)
  local folder = context.env.XDG_CONFIG_HOME or context.home and context.home .. "/.config"
  return config:path("core.attributesfile") or folder and folder .. "/git/attributes"
end

---@param config git.Config
---@return table<string, true>
local function filters_with_program(config)
  return tables.set(tables.collect(config.settings, function(setting)
    local filter, key = setting.name:match("^filter%.(.+)%.(%l+)$")
    return (key == "clean" or key == "process") and filter ~= "lfs" and filter
  end))
end

--- Where a run's commits come from, and where they lead.
---@class branch.Site
---@field root string the draft's
---@field base string
---@field tip? string where the branch is, if it is to be advanced
---@field name string the branch's
---@field run_folder string

--- The stage that `new` has made in this context's store.
---@param context project.Context of the user's workdir
---@param site branch.Site
---@return branch.Stage
function stages.open(context, site)
  local repository = need(context.repository, context.workdir .. " is no longer in a repository")
  local config = need(git_config.read(repository, context.env, context.home))
  return setmetatable({
    context = context,
    config = config,
    needs_program = filters_with_program(config),
    root = site.root,
    base = site.base,
    parent = site.tip or site.base,
    advances = site.tip and site.name,
    blank = context.store .. "/stage.git",
    borrowing = alternates.borrowing(repository),
    run_folder = site.run_folder,
  }, Stage)
end

--- Call it before anything has run in the draft.
---@param context project.Context of the user's workdir
---@param site branch.Site
---@return branch.Stage
function stages.new(context, site)
  local self, repository = stages.open(context, site), assert(context.repository)
  local blank = git.make_blank(self.blank, indexes.hash_of(repository))
  local lender = self.borrowing.GIT_ALTERNATE_OBJECT_DIRECTORIES
  need(files.make_folders(blank .. "/objects/info"))
  need(files.write_atomic(blank .. "/objects/info/alternates", lender .. "\n"))
  need(files.make_folders(blank .. "/info"))
  local copied = {
    ["info/attributes"] = repository.common_dir .. "/info/attributes",
    [USERS_ATTRIBUTES] = users_attributes(self.config, context),
    shallow = repository.common_dir .. "/shallow",
    index = site.root .. "/.git/index",
  }
  for name, source in pairs(copied) do
    if files.is_file(source) then
      need(files.write_atomic(path.join(blank, name), need(files.read(source))))
    end
  end
  return self
end

return stages
