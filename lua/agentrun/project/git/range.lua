--- Finds the commits of BASE..HEAD.
local failure = require("agentrun.base.failure")
local fs = require("agentrun.core.fs")
local git = require("agentrun.project.git.tools")

local range = {}

local DEEPEN = "this clone is shallow, so run git fetch --unshallow, "
  .. "or give actions/checkout fetch-depth: 0"

--- A range as it was typed. Without a head it ends at the working tree.
---@class git.Range
---@field base string
---@field head? string

---@class git.Commits
---@field base string
---@field head string the one that is checked out, for the working tree
---@field start string the last one that both have
---@field has_working_tree boolean

---@param location agentrun.Repository
---@return boolean
local function is_shallow(location)
  return fs.lstat(location.common_dir .. "/shallow") ~= nil
end

--- The id of a revision's commit. Raises a failure.
---@param tools git.Tools
---@param location agentrun.Repository
---@param revision string
---@return string
function range.commit_of(tools, location, revision)
  local lookup = { "rev-parse", "--verify", "--end-of-options", revision .. "^{commit}" }
  local output, message = tools:try(git.command(location.git_dir, lookup))
  local commit = output and output:match("^(%x+)\n$")
  if not commit then
    local cause = is_shallow(location) and DEEPEN or message or "no such id"
    failure.raise(failure.SYSTEM, "%s is not a commit here; fetch it first (%s)", revision, cause)
  end
  return commit
end

--- Raises a failure.
---@param context project.Context
---@param typed git.Range
---@return git.Commits
function range.resolve(context, typed)
  local location, head_name = assert(context.repository), typed.head or "HEAD"
  local tools <close> = git.tools(context.open_box)
  local base = range.commit_of(tools, location, typed.base)
  local head = range.commit_of(tools, location, head_name)
  local start = tools:try(git.command(location.git_dir, { "merge-base", base, head }))
  if not start then
    local remedy = is_shallow(location) and DEEPEN or "name the branch that the change began from"
    local problem = "%s and %s have no commit in common; %s"
    failure.raise(failure.SYSTEM, problem, typed.base, head_name, remedy)
  end
  return {
    base = base,
    head = head,
    start = assert(start):match("%x+"),
    has_working_tree = typed.head == nil,
  }
end

return range
