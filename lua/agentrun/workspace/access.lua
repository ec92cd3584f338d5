-- What a run or a service may touch. A run can steer a service, through its port or the files that
-- it loads, so no service may have more than a run beside it.

local environment = require("agentrun.sandbox.environment")
local fs = require("agentrun.core.fs")
local net = require("agentrun.core.net")
local rank = require("agentrun.config.rank")
local rules = require("agentrun.sandbox.rules")
local tables = require("agentrun.base.tables")

local access = {}

---@class workspace.Access
---@field reaches_all boolean every public host
---@field hosts string[]
---@field shows_home boolean
---@field allow_read string[] these five hold the real paths of what exists
---@field allow_write string[]
---@field writes string[] the workdir, unless it is read-only
---@field deny_read string[]
---@field protect string[]
---@field variables string[] the names of those that it was given
---@field rules? agentrun.Rule[] those of a run's plan
---@field withheld? string[] variables that a run must not learn

---@param entries agentrun.Entry[]
---@return string[]
local function resolved(entries)
  return tables.collect(entries, function(entry)
    return (fs.realpath(entry.value))
  end)
end

---@param config agentrun.Configuration
---@param layout agentrun.Layout
---@return workspace.Access
function access.of(config, layout)
  local values, asked, set = config.values, layout.asked, layout.plan.rules
  local with_tokens = tables.collect(config.grants.hidden, function(name)
    local rule = set:governing(fs.realpath(name) or "/")
    return rule and rule.intent == "hide" and rule.path == fs.realpath(name) and { value = name }
  end)
  return {
    reaches_all = values.network == "full",
    hosts = values.allow_hosts,
    shows_home = values.no_default_deny_read,
    allow_read = resolved(asked.allow_read),
    allow_write = resolved(asked.allow_write),
    writes = values.read_only and {} or { layout.workdir },
    deny_read = resolved(
      tables.concat(asked.deny_read, config.settings.entries.env_file, with_tokens)
    ),
    protect = tables.collect(layout.protected, fs.realpath),
    variables = tables.collect(config.variables, function(variable)
      return variable.name
    end),
  }
end

---@param listed table[] rules, as they have come over the wire
---@return agentrun.Rules
local function set_of(listed)
  local set = rules.new()
  for _, rule in ipairs(listed) do
    set:set(rule.intent, rule.path, rule.private_name)
  end
  return set
end

--- The first of some paths that the service's rules let it see or change, and the run's do not.
---@param names string[]
---@param test "shows"|"opens"
---@param service agentrun.Rules
---@param run agentrun.Rules
---@return string?
local function path_beyond(names, test, service, run)
  return tables.find(names, function(name)
    return service[test](service, name) and not run[test](run, name)
  end)
end

--- Whoever reaches every public host still does not reach a private address.
---@param service workspace.Access
---@param run workspace.Access
---@return string?
local function host_beyond(service, run)
  if service.reaches_all and not run.reaches_all then
    return "any public host"
  end
  return tables.find(service.hosts, function(host)
    local is_listed = tables.find(run.hosts, function(own)
      return rank.host_covers(own, host)
    end)
    return not is_listed and not (run.reaches_all and not assert(net.parse_rule(host)).private)
  end)
end

---@param verb string
---@param object? string|false
---@return string?
local function can(verb, object)
  return object and ("%s %s"):format(verb, object) or nil
end

--- Something that the service can do and the run must not, such as "reach example.com".
---@param spec workspace.ServiceSpec the service's
---@param run workspace.Access
---@return string?
function access.excess(spec, run)
  local service = spec.access
  local its, runs = set_of(spec.plan.rules), set_of(assert(run.rules))
  local read = tables.concat(run.deny_read, service.allow_read, service.allow_write)
  local written = tables.concat(service.writes, service.allow_write, run.protect)
  local secret = tables.find(spec.secrets, function(name)
    return environment.is_listed(name, run.withheld or {})
  end)
  return can("reach", host_beyond(service, run))
    or can("read the variable", secret)
    or can("read", service.shows_home and not run.shows_home and "your home")
    or can("change", path_beyond(written, "opens", its, runs))
    or can("read", path_beyond(read, "shows", its, runs))
end

return access
