-- Makes the branch of a --branch run from its record: at the run's end, or at any time after it.

local branch = require("agentrun.project.branch")
local failure = require("agentrun.base.failure")
local history = require("agentrun.run.history")
local path = require("agentrun.base.path")
local private_paths = require("agentrun.config.private_paths")
local record = require("agentrun.base.record")
local repositories = require("agentrun.project.git.repository")
local tool_box = require("agentrun.project.git.tool_box")
local works = require("agentrun.project.branch.work")

---@class agentrun.BranchOptions
---@field open_box? git.OpenBox

---@param past { folder: string }
---@param name string
---@param options agentrun.BranchOptions
---@return agentrun.Delivery
local function make(past, name, options)
  local work = works.read(past.folder)
  local repository = repositories.find(work.root)
  if not repository or repository.root ~= work.root then
    return failure.raise(failure.SYSTEM, "%s is no longer a git repository", work.root)
  end
  local function open_box(paths)
    return tool_box.open(work.root, paths, private_paths.built_in())
  end
  return branch.make({
    repository = repository,
    open_box = options.open_box or open_box,
    name = name,
    tip = work.advances == name and work.base or nil,
  }, work, past.folder)
end

--- The record of a run that is over then names the branch. A live one's hears of it by the event.
---@param past { id: string, folder: string }
---@param name string
---@param options? agentrun.BranchOptions
---@return agentrun.Delivery?, string?
return function(past, name, options)
  local made, message = failure.attempt("make the branch " .. name, make, past, name, options or {})
  local summary_path = path.join(past.folder, history.SUMMARY)
  local summary = not history.is_running(past.id) and record.read(summary_path, history.VERSION)
  if made and summary then
    summary.branch, summary.commit = name, made.commit
    record.write(summary_path, summary)
  end
  return made, message
end
