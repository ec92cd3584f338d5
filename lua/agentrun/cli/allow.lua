-- agentrun allow: gives a host to a run that is under way, and keeps those that are always allowed.

local approvals = require("agentrun.run.hosts")
local console = require("agentrun.base.console")
local door = require("agentrun.run.hosts.door")
local failure = require("agentrun.base.failure")
local host = require("agentrun.base.host")
local outcome = require("agentrun.cli.outcome")
local path = require("agentrun.base.path")
local rank = require("agentrun.config.rank")
local remembered = require("agentrun.run.hosts.remembered")
local repository = require("agentrun.project.git.repository")
local scopes = require("agentrun.run.scope")
local tables = require("agentrun.base.tables")
local terminal = require("agentrun.base.text.terminal")

---@param format string
---@param ... any
local function say(format, ...)
  console.out(terminal.clean(format:format(...)) .. "\n")
end

--- The run with this id, or else the one of the project that we are in.
---@param id? string
---@param root string
---@return hosts.LiveRun?
local function find_run(id, root)
  local function those(fits)
    return tables.collect(door.runs(), function(run)
      return fits(run) and run
    end)
  end
  local runs = those(function(run)
    if id then
      return run.id:sub(1, #id) == id or run.id:sub(-#id) == id
    end
    return run.root == root or root == host.cwd and path.within(root, run.root)
  end)
  if runs[2] then
    local ids = tables.collect(runs, function(run)
      return run.id
    end)
    failure.raise("usage", "several runs are under way; name one: %s", table.concat(ids, ", "))
  elseif id and not runs[1] then
    failure.raise("usage", "no run %s is under way; agentrun runs lists them", id)
  end
  return runs[1]
end

---@param request agentrun.Request
---@param root string
local function give(request, root)
  local rule, run = request.host, find_run(request.id, root)
  if run then
    failure.unless("usage", door.call(run.id, { host = rule, always = request.always }))
    say("Run %s may now reach %s.", run.id, rule)
  elseif request.always then
    failure.unless("config", remembered.set(root, rule, true))
  else
    failure.raise("usage", "no run is under way in %s; give a run's id, or pass --always", root)
  end
  if request.always then
    say("Under --network ask, %s is always allowed in %s.", rule, run and run.root or root)
  end
end

--- A name without a port also removes what was answered for its ports 80 and 443.
---@param rule string
---@param root string
local function remove(rule, root)
  local covered = tables.collect(failure.unless("config", remembered.list(root)), function(other)
    return rank.host_covers(rule, other) and other or nil
  end)
  if not covered[1] then
    failure.raise("usage", "%s is not on the list; agentrun allow --list shows it", rule)
  end
  for _, other in ipairs(covered) do
    failure.unless("config", remembered.set(root, other, false))
    say("%s is no longer always allowed in %s.", other, root)
  end
end

---@param request agentrun.Request
local function carry_out(request)
  local root = repository.project_root(repository.find(host.cwd)) or host.cwd
  if request.mistake then
    failure.raise("usage", "%s", request.mistake)
  elseif request.list and (request.host or request.always or request.remove) then
    failure.raise("usage", "--list takes no host and no other option")
  elseif request.remove and (request.always or request.id) then
    failure.raise("usage", "--remove takes only a host")
  elseif request.list then
    for _, rule in ipairs(failure.unless("config", remembered.list(root))) do
      say("%s", rule)
    end
    return
  end
  local rule = failure.unless("usage", request.host, "name a host: agentrun allow example.com")
  local problem = approvals.problem_of(rule)
  if problem then
    failure.raise("usage", "%s", problem)
  elseif request.remove then
    remove(rule, root)
  else
    give(request, root)
  end
end

---@param request agentrun.Request
---@return integer
return function(request)
  local scope = scopes.new(request)
  scope:attempt(carry_out, request)
  return scope:leave(outcome(scope))
end
