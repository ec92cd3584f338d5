local arguments = require("agentrun.policy.arguments")
local author = require("agentrun.policy.author")
local offences = require("agentrun.policy.offences")

--- Fails a run that added, changed or deleted a file that none of the globs matches.
---@param globs string|string[]
---@return agentrun.Policy
return function(globs, ...)
  arguments.no_more("only_paths", ...)
  local allowed = arguments.paths("only_paths", globs)
  return {
    name = "only_paths",
    check = function(run)
      local paths = {}
      for _, change in ipairs(run.changes) do
        if not allowed(change.path) then
          paths[#paths + 1] = change.path
        end
      end
      return offences(author(run) .. " changed files outside the allowed paths", paths)
    end,
  }
end
