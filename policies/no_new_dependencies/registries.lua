-- The registries that npm takes a project's packages from, as npm itself names them.

local read = require("agentrun.policies.no_new_dependencies.read")
local shell = require("agentrun.text.shell")

local registries = {}

--- Its own default is listed too, as a comment, where the project's settings override it.
local LIST_SETTINGS = "npm config ls -l --no-workspaces --no-update-notifier"

--- It asks on the old tree, so the agent's settings have no say. Without npm there are none.
---@param before agentrun.Before
---@param lock_path string
---@return table<string, true> names as `read.registry` gives them
function registries.of_npm(before, lock_path)
  local folder = shell.quote("./" .. lock_path:match("^(.-)[^/]*$"))
  local has_run, result = pcall(before.exec, before, ("cd %s\n%s"):format(folder, LIST_SETTINGS))
  local names = {}
  for key, url in (has_run and result.stdout or ""):gmatch('(%S+) = "([^"\n]*)"') do
    if key == "registry" or key:find("^@.*:registry$") then
      names[read.registry(url)] = true
    end
  end
  return names
end

return registries
