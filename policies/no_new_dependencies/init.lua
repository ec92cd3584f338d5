local arguments = require("agentrun.policy.arguments")
local author = require("agentrun.policy.author")
local manifests = require("agentrun.policies.no_new_dependencies.manifests")
local offences = require("agentrun.policy.offences")
local read = require("agentrun.policies.no_new_dependencies.read")
local registries = require("agentrun.policies.no_new_dependencies.registries")
local tables = require("agentrun.tables")

--- A first lock file has nothing to be compared with, so only its unusual sources count.
---@param run agentrun.Run
---@param path string
---@param kind dependencies.Kind
---@param names string[]
---@return string[]
local function unusual_sources(run, path, kind, names)
  local usual
  return tables.collect(names, function(name)
    if not read.names_source(name) then
      return nil
    end
    usual = usual or kind.ecosystem == "npm" and registries.of_npm(run.before, path) or {}
    return not usual[name] and name or nil
  end)
end

--- What the changed manifests declare in one tree. They are taken together, so that a dependency
--- may move from one to another.
---@param run agentrun.Run
---@param changes agentrun.Change[]
---@param absent "added"|"deleted" the kind of change whose file that tree lacks
---@return table<string, string>? found a description, by ecosystem and name
---@return string? problem
local function declared_in(run, changes, absent)
  local tree, found = absent == "added" and run.before or run, {}
  for _, change in ipairs(changes) do
    local kind = change.kind ~= absent and manifests.kind_of(change.path)
    if kind then
      local bytes, problem = tree:read(change.path)
      local names
      if bytes then
        names, problem = manifests.declared(kind, bytes)
      end
      if not names then
        return nil, ("%s are unknown: %s"):format(change.path, problem)
      end
      if kind.is_lock and change.kind == "added" then
        names = unusual_sources(run, change.path, kind, names)
      end
      -- What was only locked before is new to a manifest.
      local group = kind.ecosystem .. (kind.is_lock and " lock " or " ")
      for _, name in ipairs(names) do
        found[group .. name] = ("%s (%s)"):format(name, change.path)
      end
    end
  end
  return found
end

---@param run agentrun.Run
---@param changes agentrun.Change[]
---@return boolean, string?
local function check(run, changes)
  local new, problem = declared_in(run, changes, "deleted")
  if not new then
    return false, "the dependencies in " .. problem
  end
  local old, old_problem = declared_in(run, changes, "added")
  if not old then
    return false, "the earlier dependencies in " .. old_problem
  end
  local added = {}
  for key, description in pairs(new) do
    added[#added + 1] = not old[key] and description or nil
  end
  table.sort(added)
  return offences(author(run) .. " added dependencies", added)
end

--- Fails a run after which a manifest or a lock file names a package that it did not name before,
--- or takes one from another place.
---@param except? string|string[] globs of files to overlook, such as test fixtures
---@return agentrun.Policy
return function(except, ...)
  arguments.no_more("no_new_dependencies", ...)
  local exempt = except ~= nil and arguments.paths("no_new_dependencies", except)
  return {
    name = "no_new_dependencies",
    check = function(run)
      local changes = {}
      for _, change in ipairs(run.changes) do
        changes[#changes + 1] = not (exempt and exempt(change.path)) and change or nil
      end
      return check(run, changes)
    end,
  }
end
