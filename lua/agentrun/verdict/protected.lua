-- Protected paths in a change that was made elsewhere, where nothing kept them from being written.

local path = require("agentrun.base.path")
local some_of = require("agentrun.base.text.some_of")
local tables = require("agentrun.base.tables")

local protected = {}

--- Real paths, each with all that is under it.
---@class agentrun.ProtectedPaths
---@field asked string[] those of --protect
---@field all string[] the built-in ones too: the rules, and git's hooks
---@field permitted string[]

---@param name string
---@param places string[]
---@return boolean
local function lies_in_any(name, places)
  return nil ~= tables.find(places, function(place)
    return path.within(name, place)
  end)
end

--- What the user has protected fails the change, as it would an agent. But a pull request is how
--- the rules themselves are meant to change, so that only needs a person's eyes.
---@param changes agentrun.Change[]
---@param work_root string
---@param paths agentrun.ProtectedPaths
---@return agentrun.Finding?
function protected.judge(changes, work_root, paths)
  local function changed_in(places)
    return tables.collect(changes, function(change)
      local name = path.absolute(change.path, work_root)
      return not change.ignored
        and lies_in_any(name, places)
        and not lies_in_any(name, paths.permitted)
        and change.path
    end)
  end
  local forbidden, steering = changed_in(paths.asked), changed_in(paths.all)
  if forbidden[1] then
    return {
      status = "failed",
      reason = "protected",
      detail = "the change touches a protected path: " .. some_of(forbidden),
      advice = "Take that out of the change, or lift the protection on the base first.",
    }
  elseif steering[1] then
    return {
      status = "review",
      reason = "autorun",
      detail = "the change edits the rules or hooks for later runs: " .. some_of(steering),
      advice = "Read those files before you merge; --allow-write PATH permits one.",
      fixed = true,
    }
  end
  return nil
end

return protected
