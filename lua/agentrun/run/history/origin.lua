-- Which project a past run belongs to, and where its patch is.

local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local git = require("agentrun.project.git.tools")
local history = require("agentrun.run.history")
local path = require("agentrun.base.path")
local private_paths = require("agentrun.config.private_paths")
local repositories = require("agentrun.project.git.repository")
local tables = require("agentrun.base.tables")
local tool_box = require("agentrun.project.git.tool_box")

local origin = {}

--- The sandbox for our own use of git, outside a run.
---@param workdir string
---@param paths { read?: string[], write?: string[] }
---@return agentrun.Box?, string?
function origin.open_box(workdir, paths)
  return tool_box.open(workdir, paths, private_paths.built_in())
end

--- The folder that the paths of a run's patch start from.
---@param past agentrun.PastRun
---@return string
function origin.root(past)
  return past.root or (repositories.find(past.cwd) or { root = past.cwd }).root
end

--- The top of the checkout that a folder lies in, to which a run would be applied.
---@param past agentrun.PastRun
---@param folder string
---@return string
function origin.root_around(past, folder)
  local root, repository = origin.root(past), repositories.find(folder)
  local is_apart = repository and repository.root ~= root and path.within(repository.root, root)
  if path.within(folder, root) and not is_apart or not repository and path.within(root, folder) then
    return root
  end
  return repository and repository.root or folder
end

--- The run with this id, or else the newest in a folder's project, in any of its worktrees.
---@param id string?
---@param folder string
---@param fits? fun(past: agentrun.PastRun): boolean
---@return agentrun.PastRun?, string?
function origin.find(id, folder, fits)
  if id then
    return history.find(id)
  end
  local here = repositories.find(folder)
  for _, other in ipairs(history.recorded_ids()) do
    local past = history.inspect(other)
    if past and fits and not fits(past) then
      past = nil
    end
    local there = past and repositories.find(past.cwd)
    if past and here and there and here.common_dir == there.common_dir then
      return past
    elseif past and not here and path.within(folder, origin.root(past)) then
      return past
    end
  end
  return nil, ("no run is recorded for %s; agentrun runs lists them all"):format(folder)
end

--- The path of a run's patch.
---@param past agentrun.PastRun
---@return string?, string?
function origin.patch(past)
  local name = path.join(past.folder, history.PATCH)
  if past.status == "running" then
    return nil, ("run %s is still going; wait for it, or stop it"):format(past.id)
  elseif not files.is_file(name) then
    return nil, ("run %s has no patch: it ended before its changes were measured"):format(past.id)
  end
  return name
end

--- The commits with which a repository's history begins.
---@param repository agentrun.Repository
---@return string[]
local function first_commits(repository)
  local tools <close> = git.tools(function(paths)
    return origin.open_box(repository.root, paths)
  end)
  local command = git.command(repository.git_dir, { "rev-list", "--max-parents=0", "HEAD", "--" })
  local ids = {}
  for id in (failure.attempt("ask git", tools.try, tools, command) or ""):gmatch("%x+") do
    ids[#ids + 1] = id
  end
  return ids
end

--- Whether a checkout is the run's own, a worktree of it, or a clone with the same beginning.
---@param past agentrun.PastRun
---@param root string
---@return boolean
function origin.is_same_project(past, root)
  if root == origin.root(past) then
    return true
  end
  local here, there = repositories.find(root), repositories.find(past.cwd)
  if not (here and there) then
    return false
  elseif here.common_dir == there.common_dir then
    return true
  end
  local is_first = tables.set(first_commits(there))
  return nil ~= tables.find(first_commits(here), function(id)
    return is_first[id]
  end)
end

return origin
