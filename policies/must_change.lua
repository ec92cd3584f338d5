local arguments = require("agentrun.policy.arguments")
local author = require("agentrun.policy.author")

--- Fails a run in which the agent changed no file, or none that the globs match.
---@param globs? string|string[]
---@return agentrun.Policy
return function(globs, ...)
  arguments.no_more("must_change", ...)
  local counts = globs ~= nil and arguments.paths("must_change", globs)
  return {
    name = "must_change",
    check = function(run)
      for _, change in ipairs(run.changes) do
        if not counts or counts(change.path) then
          return true
        end
      end
      local wanted = type(globs) == "table" and table.concat(globs, ", ") or globs
      return false, author(run) .. " changed no file" .. (wanted and " in " .. wanted or "")
    end,
  }
end
