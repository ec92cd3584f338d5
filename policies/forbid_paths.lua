local arguments = require("agentrun.policy.arguments")
local author = require("agentrun.policy.author")
local offences = require("agentrun.policy.offences")

--- A name that no glob spells out.
local ANY_NAME = "\1"

--- Tests and builds leave new ignored files all over, so such a file, or a folder that a tool
--- rebuilds, counts only if the glob singles it out: if it would not match any name in its place.
---@param glob string
---@param matches fun(path: string): boolean
---@param change agentrun.Change
---@return boolean
local function forbids_ignored(glob, matches, change)
  local parent, name, slash = change.path:match("^(.-)([^/]*)(/?)$")
  local function covers(path)
    return matches(path) or slash == "/" and matches(path .. "/" .. ANY_NAME)
  end
  if slash == "/" and glob:gsub("^%./", ""):sub(1, #change.path) == change.path then
    return true
  elseif change.kind == "added" or change.rebuilt then
    return covers(parent .. name) and not covers(parent .. ANY_NAME)
  end
  return covers(parent .. name)
end

--- Fails a run that added, changed or deleted a file that one of the globs matches.
---@param globs string|string[]
---@return agentrun.Policy
return function(globs, ...)
  arguments.no_more("forbid_paths", ...)
  local forbidden = arguments.paths("forbid_paths", globs)
  local each = {}
  for _, glob in ipairs(arguments.strings("forbid_paths", globs, "globs")) do
    each[glob] = arguments.paths("forbid_paths", glob)
  end
  return {
    name = "forbid_paths",
    check = function(run)
      local paths = {}
      for _, change in ipairs(run.changes) do
        if forbidden(change.path) then
          paths[#paths + 1] = change.path
        end
      end
      for _, change in ipairs(run.ignored_changes) do
        for glob, matches in pairs(each) do
          if forbids_ignored(glob, matches, change) then
            paths[#paths + 1] = change.path
          end
        end
      end
      return offences(author(run) .. " changed forbidden files", paths)
    end,
  }
end
