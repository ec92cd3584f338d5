--- The work of a --branch run, as its record keeps it until a branch is made, and afterwards.
---
---   branch/work.json      version, root, base, advances, commits, are_agents
---   branch/objects.pack   the trees and files of those commits that the base lacks
---   branch/lfs/ID         the content of each file for Git LFS
local exact_json = require("agentrun.project.exact_json")
local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local record = require("agentrun.base.record")
local tables = require("agentrun.base.tables")

local work = { PLAN = "branch/work.json", PACK = "branch/objects.pack", LARGE = "branch/lfs" }

local VERSION = 1

--- A commit that has yet to be made.
---@class branch.Step
---@field tree string
---@field message string

---@class branch.Work
---@field root string of the repository
---@field base string the commit that the first step follows
---@field advances? string the branch that was at that commit, and may be moved on
---@field commits branch.Step[] none if nothing has changed
---@field are_agents boolean

--- Call it once the objects are in place. Raises a failure.
---@param run_folder string
---@param plan branch.Work
function work.write(run_folder, plan)
  local text = exact_json.encode(tables.merge(plan, { version = VERSION }))
  failure.need(files.write_atomic(run_folder .. "/" .. work.PLAN, text .. "\n"))
end

--- Gives up an earlier attempt's work, which must not pass for the latest.
---@param run_folder string
function work.drop(run_folder)
  os.remove(run_folder .. "/" .. work.PLAN)
end

---@param run_folder string
---@return boolean
function work.is_kept(run_folder)
  return files.is_file(run_folder .. "/" .. work.PLAN)
end

--- Raises a failure.
---@param run_folder string
---@return branch.Work
function work.read(run_folder)
  local name = run_folder .. "/" .. work.PLAN
  local text = failure.need(files.read(name), "that run has kept no commits")
  local plan = exact_json.decode(text) or {}
  failure.need(record.check(name, plan.version, VERSION))
  return plan
end

return work
