--- Writes a commit's files into a draft, with those of its submodules and of Git LFS that are on
--- this machine. Nothing is fetched.
local disks = require("agentrun.project.disk")
local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local find_submodule = require("agentrun.project.git.submodule")
local fs = require("agentrun.core.fs")
local git = require("agentrun.project.git.tools")
local indexes = require("agentrun.project.git.index")
local path = require("agentrun.base.path")
local pristine = require("agentrun.project.draft.pristine")
local range = require("agentrun.project.git.range")
local tables = require("agentrun.base.tables")
local tree = require("agentrun.core.tree")

local need = failure.need

local revisions = {}

local MAX_POINTER_BYTES = 1024
local MAX_MODULES_BYTES = 1 << 20
local CHUNK_BYTES = 1 << 20
local POINTER = "^version https://git%-lfs%.github%.com/spec/v1\noid sha256:((%x%x)(%x%x)%x+)\n"

---@class draft.Checkout
---@field context project.Context
---@field draft project.Draft
---@field tools git.Tools
---@field sealed_store? string where a history that ends at the commit is kept, if one is wanted

--- Puts the content of large files in place of their pointers.
---@param location agentrun.Repository
---@param root string
---@param names string[]
---@return string[] objects those that were used, from the git folder
function revisions.replace_pointers(location, root, names)
  local store, used = location.common_dir .. "/lfs/objects", {}
  for _, name in ipairs(fs.lstat(store) and names or {}) do
    local text = files.read_beneath(root, name, MAX_POINTER_BYTES) or ""
    local id, first, second = text:match(POINTER)
    local object = id and ("lfs/objects/%s/%s/%s"):format(first, second, id)
    local from <close> = object and fs.open_beneath(location.common_dir, object) or nil
    if from then
      local to <close> = need(io.open(path.join(root, name), "wb"))
      if not tree.clone(from, to) then
        for chunk in from:lines(CHUNK_BYTES) do
          need(to:write(chunk))
        end
        need(to:flush())
      end
      table.insert(used, object)
    end
  end
  return tables.unique(used)
end

--- A sealed history needs the large files of its last commit, so that git can put them back.
---@param draft project.Draft
---@param objects string[]
---@param from string
---@param to string
local function copy_large_files(draft, objects, from, to)
  local disk <close> = disks.open({})
  for _, object in ipairs(objects) do
    local folder = assert(path.parent(path.join(to, object)))
    need(files.make_folders(folder))
    local source = path.join(from, object)
    draft.copier:add(assert(path.parent(source)), folder, { disk:entry(source) })
  end
  draft.copier:flush()
end

--- Where the user has the history of a checkout's submodule.
---@param location agentrun.Repository
---@param root string the checkout
---@param name string the submodule's path
---@return agentrun.Repository?
function revisions.find_submodule(location, root, name)
  local modules = files.read_beneath(root, ".gitmodules", MAX_MODULES_BYTES)
  return find_submodule(location, modules or "", name)
end

--- The files are written by a repository with no settings, so that no filter of this one runs.
---@param job draft.Checkout
---@param location agentrun.Repository
---@param commit string
---@param root string
local function check_out(job, location, commit, root)
  local git_dir, hash = root .. "/.git", indexes.hash_of(location)
  local blank = git.make_blank(job.context.store .. "/blank/" .. hash, hash)
  local function read_tree(...)
    local options = { "-c", "checkout.workers=0", "--work-tree=" .. root, "read-tree", ... }
    local command = git.command(blank, tables.concat(options, { commit }))
    command.env =
      { GIT_OBJECT_DIRECTORY = git_dir .. "/objects", GIT_INDEX_FILE = git_dir .. "/index" }
    job.tools:run(command)
  end
  local folders = job.draft.git
  if job.sealed_store then
    folders:copy_sealed(location, git_dir, commit, job.tools, job.sealed_store)
  else
    folders:copy_history(location.common_dir, git_dir, { commit = commit }, job.tools)
    folders:copy_modules(location.git_dir, git_dir)
  end
  read_tree("-um")
  if root == job.draft.root then
    job.draft.origin = pristine.note(job.draft, job.context.store .. "/pristine.git", hash)
  end
  local index = indexes.of({ root = root, git_dir = git_dir, common_dir = git_dir })
  local names, copier = index:paths(), job.draft.copier
  copier.files = copier.files + #names -- The count decides whether anybody waits for their removal.
  local large = revisions.replace_pointers(location, root, names)
  if large[1] then
    read_tree() -- git would take the new sizes for changes.
  end
  if job.sealed_store then
    copy_large_files(job.draft, large, location.common_dir, folders.lenders[git_dir])
  end
  for _, name in ipairs(index:submodules()) do
    local inner = revisions.find_submodule(location, root, name)
    local id =
      job.tools:run(git.command(git_dir, { "rev-parse", commit .. ":" .. name })):match("%x+")
    if inner and job.tools:try(git.command(inner.git_dir, { "cat-file", "-e", id })) then
      check_out(job, inner, id, path.join(root, name))
    end
  end
end

---@param context project.Context
---@param draft project.Draft
---@param revision string
---@param is_sealed? boolean no later commit is to be readable
function revisions.write(context, draft, revision, is_sealed)
  local location = need(context.repository, context.workdir .. " is in no git repository")
  local blanks = context.store .. "/blank"
  local sealed_store = is_sealed and files.resolve(context.store) .. "/sealed" or nil
  need(files.make_folders(blanks))
  if sealed_store then
    need(files.make_folders(sealed_store))
  end
  local tools <close> =
    git.tools(context.open_box, { read = { blanks }, write = { draft.root, sealed_store } })
  local job = { context = context, draft = draft, tools = tools, sealed_store = sealed_store }
  check_out(job, location, range.commit_of(tools, location, revision), draft.root)
end

return revisions
