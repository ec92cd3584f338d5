-- Where the user has a submodule's history: kept under its name, or checked out at its path.

local fs = require("agentrun.core.fs")
local path = require("agentrun.base.path")
local repository = require("agentrun.project.git.repository")
local syntax = require("agentrun.project.git.config_syntax")

---@param outer agentrun.Repository
---@param modules string the text of its .gitmodules, in the commit that is being read
---@param name string the submodule's path
---@return agentrun.Repository?
return function(outer, modules, name)
  local inner = path.join(outer.root, name)
  for _, setting in ipairs(syntax.file(modules) or {}) do
    local module = setting.value == name and setting.name:match("^submodule%.(.+)%.path$")
    local git_dir = module and ("%s/modules/%s"):format(outer.git_dir, module)
    if git_dir and fs.realpath(git_dir) == git_dir and repository.is_git_dir(git_dir) then
      return { root = inner, git_dir = git_dir, common_dir = git_dir }
    end
  end
  local found = fs.realpath(inner) == inner and repository.find(inner)
  return found and found.root == inner and found or nil
end
