--- A change that was made elsewhere, and how it is laid over a draft of the commit where it began.
--- It is copied file by file and not applied as a patch, so that it cannot fail to fit.
local disks = require("agentrun.project.disk")
local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local fs = require("agentrun.core.fs")
local git = require("agentrun.project.git.tools")
local git_folders = require("agentrun.project.draft.git_folders")
local ignores = require("agentrun.project.ignores")
local indexes = require("agentrun.project.git.index")
local path = require("agentrun.base.path")
local revisions = require("agentrun.project.draft.revision")
local system = require("agentrun.core.system")
local tables = require("agentrun.base.tables")

local need = failure.need

local change = {}

local SUBMODULE, ABSENT = "160000", "000000"
local NO_SUBMODULE = "the change moves the submodule %s, whose commit %s is not here; "
  .. "run git submodule update --init --recursive, and git fetch in it"

--- What changes in one repository, between two commits or from one to the working tree.
---@class change.Step
---@field location agentrun.Repository the user's
---@field root string its checkout in the draft
---@field commit? string what is checked out afterwards
---@field source string the folder that holds the new files
---@field names string[] from the repository's root; one that the source lacks is removed

---@class change.Row
---@field name string
---@field old_mode string
---@field new_mode string
---@field old_id string
---@field new_id string

---@class project.Change
---@field package context project.Context
---@field package draft project.Draft
---@field package left_out string[]
---@field package steps change.Step[]
local Change = {}
Change.__index = Change

--- git works in a repository with no settings, so that no filter of the user's runs.
---@package
---@param location agentrun.Repository
---@param name string
---@return string
function Change:blank(location, name)
  local folder = ("%s/%s-%d"):format(self.context.store, name, #self.steps)
  return git.make_blank(folder, indexes.hash_of(location))
end

--- The rows of a raw diff.
---@param output string
---@return change.Row[]
local function rows_of(output)
  local rows = {}
  for old_mode, new_mode, old_id, new_id, name in
    output:gmatch(":(%d+) (%d+) (%x+) (%x+) %w+\0([^\0]+)\0")
  do
    table.insert(
      rows,
      { name = name, old_mode = old_mode, new_mode = new_mode, old_id = old_id, new_id = new_id }
    )
  end
  return rows
end

--- A submodule that only moves is changed file by file, so that what is built in it stays.
---@param rows change.Row[]
---@return string[]
local function names_of(rows)
  return tables.collect(rows, function(row)
    return not (row.old_mode == SUBMODULE and row.new_mode == SUBMODULE) and row.name
  end)
end

---@param tools git.Tools
---@param blank string
---@param work_tree string
---@param env table<string, string>
---@return fun(arguments: git.Command): string
local function asker(tools, blank, work_tree, env)
  return function(arguments)
    local command =
      git.command(blank, tables.concat({ "-C", work_tree, "--work-tree=." }, arguments))
    command.env, command.stdin = env, arguments.stdin
    return tools:run(command)
  end
end

---@param ask git.AskGit
---@return string
local function empty_tree(ask)
  return (ask({ "hash-object", "-t", "tree", "--stdin", stdin = "" }):match("%x+"))
end

---@package
---@param tools git.Tools
---@param step change.Step that of the repository around it
---@param row change.Row
function Change:add_submodule(tools, step, row)
  local old = row.old_mode == SUBMODULE and row.old_id or nil
  local inner = revisions.find_submodule(step.location, step.source, row.name)
  for _, id in ipairs({ row.new_id, old }) do
    if not (inner and tools:try(git.command(inner.git_dir, { "cat-file", "-e", id }))) then
      failure.raise(failure.SYSTEM, NO_SUBMODULE, row.name, id)
    end
  end
  self:add_commits(tools, assert(inner), path.join(step.root, row.name), old, row.new_id)
end

---@package
---@param tools git.Tools
---@param location agentrun.Repository
---@param root string
---@param old? string
---@param new string
function Change:add_commits(tools, location, root, old, new)
  local blank = self:blank(location, "commits")
  local source = blank .. "-files"
  need(files.make_folders(source))
  local objects = { GIT_OBJECT_DIRECTORY = location.common_dir .. "/objects" }
  local ask = asker(tools, blank, source, objects)
  ask({ "read-tree", new }) -- It refuses a name such as ".." or ".git".
  local rows = rows_of(ask({ "diff-tree", "-r", "-z", old or empty_tree(ask), new }))
  local written = tables.collect(rows, function(row)
    return row.new_mode ~= ABSENT and row.name
  end)
  local has_modules =
    indexes.of({ root = source, git_dir = blank, common_dir = blank }):tracks(".gitmodules", false)
  local wanted = tables.unique(tables.concat(written, { has_modules and ".gitmodules" or nil }))
  if wanted[1] then
    ask({ "checkout-index", "-z", "--stdin", stdin = table.concat(wanted, "\0") .. "\0" })
  end
  revisions.replace_pointers(location, source, written)

  local step =
    { location = location, root = root, commit = new, source = source, names = names_of(rows) }
  table.insert(self.steps, step)
  for _, row in ipairs(rows) do
    if row.new_mode == SUBMODULE then
      self:add_submodule(tools, step, row)
    end
  end
end

--- The files of an index, which may be split.
---@param git_dir string
---@return string[]
local function index_files(git_dir)
  return tables.collect(files.names(git_dir), function(name)
    return (name == "index" or name:find("^sharedindex%.")) and name
  end)
end

--- A blank repository with the index and the ignore rules of the user's.
---@package
---@param location agentrun.Repository
---@return string
function Change:blank_like(location)
  local blank = self:blank(location, "working")
  for _, name in ipairs(index_files(location.git_dir)) do
    -- A copy would be newer, and git would then miss an edit made just after it was written.
    need(fs.symlink(path.join(location.git_dir, name), path.join(blank, name)))
  end
  local disk <close> = disks.open({})
  local rules = (ignores.of_user(location, self.context) or "")
    .. "\n"
    .. (disk:read_file(location.common_dir .. "/info/exclude") or "")
  need(files.make_folders(blank .. "/info"))
  need(files.write_atomic(blank .. "/info/exclude", rules))
  return blank
end

--- Adds what is not committed, in a repository and in those inside it.
---@package
---@param tools git.Tools
---@param location agentrun.Repository
---@param root string
---@param commit? string what the draft has of it by now
function Change:add_working_tree(tools, location, root, commit)
  local objects = { GIT_OBJECT_DIRECTORY = location.common_dir .. "/objects" }
  local ask = asker(tools, self:blank_like(location), location.root, objects)
  local names = names_of(
    rows_of(ask({ "diff-index", "-z", "--ignore-submodules=dirty", commit or empty_tree(ask) }))
  )
  local nested = indexes.of(location):submodules()
  for name in ask({ "ls-files", "-z", "--others", "--exclude-standard" }):gmatch("[^\0]+") do
    local is_left_out = tables.find(self.left_out, function(place)
      return path.within(path.join(location.root, name), place)
    end)
    if not is_left_out then
      table.insert(name:find("/$") and nested or names, (name:gsub("/$", "")))
    end
  end
  table.insert(
    self.steps,
    { location = location, root = root, source = location.root, names = names }
  )

  for _, name in ipairs(nested) do
    local folder = path.join(location.root, name)
    local inner = fs.realpath(folder) == folder and git_folders.repository_at(folder)
    if inner then
      local lookup = git.command(location.git_dir, { "ls-tree", commit, "--", name })
      local id = commit and tools:run(lookup):match("^160000 commit (%x+)")
      self:add_working_tree(tools, inner, path.join(root, name), id)
    end
  end
end

--- Removes a path of the draft, and as git does, the folders that this leaves empty.
---@package
---@param name string
function Change:remove(name)
  local disk <close> = disks.open({})
  if disk:entry(name) then
    need(fs.remove_tree(name))
    local folder = assert(path.parent(name))
    while not path.within(self.draft.workdir, folder) and os.remove(folder) do
      folder = assert(path.parent(folder))
    end
  end
end

--- Makes a folder of the draft, in place of any link or file on the way.
---@package
---@param folder string
function Change:make_way(folder)
  for _, name in ipairs(path.descent(self.draft.root, folder)) do
    if (fs.lstat(name) or {}).type ~= "directory" then
      need(fs.remove_tree(name))
      need(files.make_folders(name, files.ORDINARY_FOLDER))
    end
  end
end

---@package
---@param step change.Step
function Change:copy_files(step)
  for _, name in ipairs(step.names) do
    self:remove(path.join(step.root, name))
  end
  local disk <close> = disks.open({})
  local copier <close> = self.draft.copier
  local written = {}
  for _, name in ipairs(tables.unique(step.names)) do
    local from, to = path.join(step.source, name), path.join(step.root, name)
    local entry = disk:entry(from)
    if entry and entry.kind ~= "folder" then
      self:make_way(assert(path.parent(to)))
      copier:add(assert(path.parent(from)), assert(path.parent(to)), { entry })
      table.insert(written, to)
    end
  end
  copier:flush()
  -- A build must take them for newer than whatever the setup has made.
  local now_ns = system.file_clock_ms() * 1000000
  for _, name in ipairs(written) do
    disk:call("set_time", name, now_ns)
  end
end

--- Gives the draft's repository the HEAD and the index that go with the files.
---@package
---@param tools git.Tools
---@param step change.Step
function Change:move_git(tools, step)
  local git_dir = step.root .. "/.git"
  if not (self.draft.git.lenders[git_dir] and fs.realpath(git_dir) == git_dir) then
    return
  elseif step.commit then
    local env =
      { GIT_OBJECT_DIRECTORY = git_dir .. "/objects", GIT_INDEX_FILE = git_dir .. "/index" }
    asker(tools, self:blank(step.location, "draft"), step.root, env)({
      "read-tree",
      "--reset",
      step.commit,
    })
    tools:run(git.command(git_dir, { "update-ref", "--no-deref", "HEAD", step.commit }))
    return
  end
  local disk <close> = disks.open({})
  for _, name in ipairs(index_files(step.location.git_dir)) do
    local content = disk:read_file(path.join(step.location.git_dir, name))
    need(files.write_atomic(path.join(git_dir, name), content or ""))
  end
end

--- Lays the change over the draft, in which nothing may be running.
---@return true?, string?
function Change:lay()
  return failure.attempt("apply the change", function()
    local writable = { self.context.store, self.draft.root }
    local tools <close> = git.tools(self.context.open_box, { write = writable })
    for _, step in ipairs(self.steps) do
      self:copy_files(step)
      self:move_git(tools, step)
    end
    return true
  end)
end

--- Finds what changes, and fetches it from git. Raises a failure.
---@param context project.Context
---@param draft project.Draft one of the commit where the change begins
---@param commits git.Commits
---@param left_out string[] real paths that are no part of it unless git tracks them
---@return project.Change
function change.gather(context, draft, commits, left_out)
  local self =
    setmetatable({ context = context, draft = draft, left_out = left_out, steps = {} }, Change)
  local location = assert(context.repository)
  local tools <close> = git.tools(context.open_box, { write = { context.store } })
  self:add_commits(tools, location, draft.root, commits.start, commits.head)
  if commits.has_working_tree then
    self:add_working_tree(tools, location, draft.root, commits.head)
  end
  return self
end

return change
