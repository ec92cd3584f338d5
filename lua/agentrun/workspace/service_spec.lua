-- All that a service's sandbox is made of, as plain data for the warden. It is worked out once, by
-- the command or run that asks for the service, and no script is read for it afterwards.

local access = require("agentrun.workspace.access")
local clients = require("agentrun.sandbox.network.clients")
local company = require("agentrun.sandbox.network.company")
local environment = require("agentrun.sandbox.environment")
local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local fs = require("agentrun.core.fs")
local host = require("agentrun.base.host")
local path = require("agentrun.base.path")
local secrets = require("agentrun.base.text.secrets")
local tables = require("agentrun.base.tables")

local service_spec = {}

local MAX_NAME_BYTES = 40

--- Where development servers keep what they build.
-- stylua: ignore
local BUILD_FOLDERS = {
  "node_modules", ".next", ".nuxt", ".svelte-kit", ".astro", ".angular", ".parcel-cache", ".venv",
  ".gradle", "target",
}

---@class workspace.ServiceSpec
---@field name string
---@field argv string[]
---@field cwd string
---@field env table<string, string>
---@field secrets string[] the names in `env` that look secret
---@field mode agentrun.SandboxMode
---@field path string[]
---@field plan table an agentrun.Plan whose rules are a list
---@field public protected string[] those of the protected paths that lie outside git's folders
---@field watching protection.Watched[] those of them that were absent or links when its run began
---@field repository? agentrun.Repository
---@field guarded string[] these and the hidden ones: a mount is lost if its file is replaced
---@field access workspace.Access
---@field network table the plain part of an agentrun.NetworkSpec

--- The name that was given, or that of the program. It names a file too.
---@param name any
---@param argv string[]
---@return string
function service_spec.name(name, argv)
  name = name or path.base(argv[1]):gsub("[^%w._-]", "-"):match("%w.*") or "service"
  local is_valid = type(name) == "string" and #name <= MAX_NAME_BYTES and name:find("^%w[%w._-]*$")
  local problem = "a service's name has up to %d letters, digits, dots, dashes and underscores; "
    .. "give one with --service"
  failure.unless("usage", is_valid, problem:format(MAX_NAME_BYTES))
  return name
end

---@param config agentrun.Configuration
---@param name string
---@return boolean
local function is_in_git_folder(config, name)
  return config.repository ~= nil and path.within(name, config.repository.common_dir)
end

--- A service lasts while the user works with git, which replaces its files and so frees them from
--- their mounts. So all of git's folder is read-only.
---@param config agentrun.Configuration
---@param plan agentrun.Plan
---@return table
local function flatten(config, plan)
  local listed = tables.collect(plan.rules:list_all({}), function(rule)
    local is_closed = rule.intent == "write" and is_in_git_folder(config, rule.path)
    local intent = is_closed and "protect" or rule.intent
    return { intent = intent, path = rule.path, private_name = rule.private_name }
  end)
  return tables.merge(plan, { rules = listed })
end

---@param config agentrun.Configuration
---@return table
local function network_of(config)
  local proxy = company.proxy(config.steering)
  local env = { https_proxy = proxy.https, http_proxy = proxy.http, no_proxy = proxy.no_proxy }
  for _, name in ipairs(company.BUNDLE_VARIABLES) do
    local file = config.steering[name] or ""
    if file ~= "" then
      env[name] = path.absolute(file, host.cwd)
    end
  end
  return {
    mode = config.values.network,
    allow = tables.collect(config.settings.entries.allow_hosts, function(entry)
      return { rule = entry.value, may_be_private = entry.trusted }
    end),
    env = env,
    ca_files = config.grants.ca_files,
    home_files = config.grants.home_files,
  }
end

--- The secrets in the user's own files are meant for agentrun, as the model's key is.
---@param config agentrun.Configuration
---@param layout agentrun.Layout
---@param withheld string[] variables that stay out even if they were given
---@return table<string, string>
local function variables_of(config, layout, withheld)
  withheld = tables.concat(withheld, config.grants.withheld, clients.OVERRIDING_VARIABLES)
  local meant = tables.collect(config.variables, function(variable)
    local is_users = variable.steers and not variable.is_typed
    return not (is_users and secrets.looks_secret(variable.name, variable.value)) and variable
  end)
  local request = { inherited = host.env, given = meant, withhold = withheld }
  local built = environment.build(request, layout.plan)
  if not tables.index_of(built.given, "PATH") then
    built.variables.PATH = nil
  end
  return built.variables
end

--- For a service that the user starts.
---@param config agentrun.Configuration
---@param layout agentrun.Layout
---@param argv string[]
---@param name? string
---@param withheld? string[]
---@return workspace.ServiceSpec
function service_spec.make(config, layout, argv, name, withheld)
  local granted, env = access.of(config, layout), variables_of(config, layout, withheld or {})
  granted.variables = tables.collect(granted.variables, function(variable)
    return env[variable] and variable
  end)
  local protected = tables.collect(layout.protected, function(each)
    return not is_in_git_folder(config, files.resolve(each)) and each
  end)
  return {
    name = service_spec.name(name, argv),
    argv = argv,
    cwd = layout.workdir,
    env = env,
    secrets = tables.collect(tables.sorted_keys(env), function(variable)
      return secrets.looks_secret(variable, env[variable]) and variable
    end),
    mode = config.values.sandbox == "on" and "on" or "partial",
    path = config.values.path,
    plan = flatten(config, layout.plan),
    protected = protected,
    watching = {},
    repository = config.repository,
    guarded = tables.collect(tables.concat(protected, granted.deny_read), fs.realpath),
    access = granted,
    network = network_of(config),
  }
end

--- Makes the checkout read-only for a service, which could otherwise change what has been judged.
--- It keeps the paths of `allow_write`, and the build folders that exist in the workdir.
---@param made workspace.ServiceSpec
---@param root string
---@param plan agentrun.Plan the run's
local function close_checkout(made, root, plan)
  for _, rule in ipairs(made.plan.rules) do
    local is_checkouts = path.within(rule.path, root) and not rule.private_name
    local is_allowed = tables.find(made.access.allow_write, function(allowed)
      return path.within(rule.path, allowed)
    end)
    if rule.intent == "write" and is_checkouts and not is_allowed then
      rule.intent = "protect"
    end
  end
  for _, name in ipairs(BUILD_FOLDERS) do
    local folder = path.join(plan.workdir, name)
    if (fs.lstat(folder) or {}).type == "directory" and plan.rules:opens(folder) then
      table.insert(made.plan.rules, { intent = "write", path = folder })
    end
  end
end

--- For a service that a run starts. It outlasts the run, so it gets the run's restrictions and none
--- of its grants: no host, and no variable or mount from the run's command line.
---@param caller workspace.Caller
---@param argv string[]
---@param name? string
---@return workspace.ServiceSpec
function service_spec.for_run(caller, argv, name)
  local config = caller.config
  for _, key in ipairs({ "allow_read", "allow_write", "no_default_deny_read" }) do
    local problem = "a service would keep this run's --%s beyond its end; set it in agentrun.lua"
    local is_own = config.command_line.values[key]
    failure.unless("usage", not is_own, problem:format((key:gsub("_", "-"))))
  end
  local lasting = tables.collect(config.variables, function(variable)
    return not variable.is_typed and variable
  end)
  local plain = tables.merge(config, { variables = lasting })
  local made = service_spec.make(plain, caller.layout, argv, name, caller.opened.withheld)
  made.watching = tables.collect(caller.guard.watching, function(watched)
    return not is_in_git_folder(config, watched.path) and watched
  end)
  close_checkout(made, config.tree.root, caller.layout.plan)
  made.access.hosts, made.access.reaches_all = {}, false
  made.network = { mode = "none", allow = {}, env = {}, ca_files = {}, home_files = {} }
  return made
end

return service_spec
