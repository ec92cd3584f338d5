-- What an open sandbox keeps from being written, as opposed to what an audit puts back.

local path = require("agentrun.base.path")
local tables = require("agentrun.base.tables")

local barriers = {}

--- Those of some paths that the agent cannot write.
---@param confined agentrun.RunSandbox
---@param names string[]
---@return table<string, true>
function barriers.read_only(confined, names)
  return tables.set(tables.collect(names, function(name)
    return confined.box.isolation.protected and not confined.plan.rules:opens(name) and name
  end))
end

--- The paths in a folder under which the agent can write nothing.
---@param confined agentrun.RunSandbox
---@param folder string
---@return string[]
function barriers.closed_paths(confined, folder)
  local rules = confined.box.isolation.protected and confined.plan.rules:list() or {}
  return tables.collect(rules, function(rule)
    return (rule.intent == "protect" or rule.intent == "hide")
      and path.within(rule.path, folder)
      and not tables.find(rules, function(inner)
        return inner.intent == "write" and path.within(inner.path, rule.path)
      end)
      and rule.path
  end)
end

--- Whether the agent can write no protected path that exists, and none of git's own files.
---@param confined agentrun.RunSandbox
---@return boolean
function barriers.prevent_all(confined)
  local box, guarded = confined.box, confined.guarded
  return box.can.mount == true
    and box.isolation.protected
    and (guarded.git.is_private or not guarded.git.site)
    and not guarded.branches:releases_any()
end

return barriers
