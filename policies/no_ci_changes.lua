local arguments = require("agentrun.policy.arguments")
local author = require("agentrun.policy.author")
local offences = require("agentrun.policy.offences")

--- From the repository's root, in lower case. A folder stands for all that is in it.
local CI_FILES = {
  "{.github,.gitea,.forgejo}/{workflows,actions}",
  "**/{,*}.gitlab-ci.{yml,yaml}",
  ".gitlab/{ci,pipelines}",
  "{.circleci,.buildkite,.teamcity,.tekton,.semaphore,.woodpecker,.azure-pipelines,.builds,.ci}",
  "**/jenkinsfile{,.*}",
  "{,.}{azure-pipelines,buildspec,cloudbuild}*.{yml,yaml}",
  "{.travis,.drone,.cirrus,.woodpecker,.appveyor,appveyor,bitrise,codemagic}.{yml,yaml}",
  "{bitbucket-pipelines,buildkite}.{yml,yaml}",
  "{.drone,.cirrus}.{star,jsonnet}",
}

--- A link in the place of one of these folders can bring other workflows.
local PARENTS = { [".github"] = true, [".gitea"] = true, [".forgejo"] = true, [".gitlab"] = true }

---@param path string which may lead up with ..
---@param folder string where it starts, from the root
---@return string
local function from_root(path, folder)
  local parts = {}
  for part in (folder .. "/" .. path):gmatch("[^/]+") do
    if part == ".." then
      table.remove(parts)
    elseif part ~= "." then
      table.insert(parts, part)
    end
  end
  return table.concat(parts, "/")
end

--- Fails a run that added, changed or deleted a file that tells a CI service what to run.
---@param more? string|string[] globs of further such files, from the repository's root
---@return agentrun.Policy
return function(more, ...)
  arguments.no_more("no_ci_changes", ...)
  local is_usual = arguments.paths("no_ci_changes", CI_FILES)
  local is_named = more ~= nil and arguments.paths("no_ci_changes", more)
  return {
    name = "no_ci_changes",
    check = function(run)
      local paths = {}
      for _, change in ipairs(run.changes) do
        local path = from_root(change.path, run.folder)
        if is_usual(path:lower()) or PARENTS[path:lower()] or is_named and is_named(path) then
          table.insert(paths, path)
        end
      end
      return offences(author(run) .. " changed CI files", paths)
    end,
  }
end
