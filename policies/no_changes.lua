local arguments = require("agentrun.policy.arguments")
local author = require("agentrun.policy.author")
local offences = require("agentrun.policy.offences")

--- Fails a run in which the agent changed any file.
---@return agentrun.Policy
return function(...)
  arguments.no_more("no_changes", ...)
  return {
    name = "no_changes",
    check = function(run)
      local paths = {}
      for index, change in ipairs(run.changes) do
        paths[index] = change.path
      end
      return offences(author(run) .. " changed files", paths)
    end,
  }
end
