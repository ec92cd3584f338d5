-- The agents that a server offers: what each can do, and installing one.

local environment = require("agentrun.config.environment")
local failure = require("agentrun.base.failure")
local installed = require("agentrun.config.installed")
local json = require("agentrun.core.json")
local launch = require("agentrun.run.launch")
local login = require("agentrun.runtime.login")
local redact = require("agentrun.base.text.redact")
local runtimes = require("agentrun.runtime")
local sandboxed = require("agentrun.server.sandboxed")
local session_launch = require("agentrun.server.conversation.launch")
local tables = require("agentrun.base.tables")

local agents = {}

local INSTALL_TIMEOUT_MS, VERSION_TIMEOUT_MS = 900000, 30000

--- The protocols in which a runtime asks questions.
local QUESTIONING = { control = true, ["app-server"] = true, rpc = true }

---@class server.Agent
---@field config agentrun.Configuration
---@field runtime agentrun.Runtime

--- Sandbox Agent's clients know Claude Code by its short name.
---@param runtime agentrun.Runtime
---@return string
function agents.id_of(runtime)
  return runtime.builtin and (runtime.adapter.aliases or {})[1] or runtime.name
end

--- An adapter that names no program counts as installed.
---@param agent server.Agent
---@return boolean is_installed
---@return string? path
local function locate(agent)
  installed.look_again()
  local search_path = environment.search_path(agent.config)
  local is_installed, found = pcall(launch.find_executable, agent.runtime.adapter, search_path)
  return is_installed, is_installed and found or nil
end

---@param agent server.Agent
---@return table<string, boolean>
local function capabilities_of(agent)
  local runtime = agent.runtime
  local supports, two_way = runtime.adapter.supports or {}, runtime.two_way
  local capabilities = {
    planMode = supports.system_prompt == true,
    permissions = not session_launch.why_unasked(agent),
    questions = two_way ~= nil and QUESTIONING[two_way.protocol] == true,
    images = supports.image == true,
    mcpTools = supports.mcp_config == true,
    reasoning = two_way ~= nil,
    streamingDeltas = two_way ~= nil,
    sharedProcess = false,
  }
  local common = "toolCalls toolResults textMessages fileAttachments sessionLifecycle errorEvents "
    .. "status commandExecution fileChanges itemStarted"
  for name in common:gmatch("%S+") do
    capabilities[name] = true
  end
  return capabilities
end

--- A script's functions are gone by now, so a login that only they can find counts as there.
---@param agent server.Agent
---@return boolean
local function has_login(agent)
  runtimes.settle_model(agent.runtime, agent.config)
  local found, raised = pcall(login.find, agent.runtime, agent.config, redact.new())
  return found or failure.is(raised, "script")
end

---@param agent server.Agent
---@return table
function agents.describe(agent)
  local is_installed, program = locate(agent)
  return {
    id = agents.id_of(agent.runtime),
    installed = is_installed,
    credentialsAvailable = has_login(agent),
    path = program,
    capabilities = capabilities_of(agent),
  }
end

--- Asks the program, in a sandbox.
---@param server server.Server
---@param agent server.Agent
---@return string?
function agents.version(server, agent)
  local _, program = locate(agent)
  local command =
    { argv = { program, "--version" }, read_only = true, timeout_ms = VERSION_TIMEOUT_MS }
  local result = program and sandboxed.run(server, agent.config.workdir, command)
  return result and result.stdout:match("%d+%.%d+%.%d+[%w.+-]*") or nil
end

--- The models that are known here: the default, and those with a price. Any other may work too.
---@param agent server.Agent
---@return table
function agents.models(agent)
  runtimes.settle_model(agent.runtime, agent.config)
  local default = agent.config.values.model
  local names = tables.concat({ default }, tables.sorted_keys(agent.runtime.adapter.prices or {}))
  local models = tables.collect(tables.unique(names), function(name)
    return not name:find("*", 1, true) and { id = name }
  end)
  return { models = json.array(models), defaultModel = default }
end

--- Installs the runtime if it is missing, or anyway.
---@param server server.Server
---@param agent server.Agent
---@param wanted { reinstall?: boolean, agentVersion?: string }
---@return boolean was_installed
function agents.install(server, agent, wanted)
  local runtime = agent.runtime
  local fields = { agent = agents.id_of(runtime) }
  if locate(agent) and not wanted.reinstall then
    return true
  elseif not (server.options.installs and runtime.builtin) then
    local detail = ("this server does not install %s; ask its operator"):format(runtime.name)
    local code = locate(agent) and "permission_denied" or "agent_not_installed"
    error(failure.new(code, detail, fields))
  end
  local asked = runtime.name .. (wanted.agentVersion and "@" .. wanted.agentVersion or "")
  local result = sandboxed.capture(
    server,
    { "install", asked },
    { timeout_ms = INSTALL_TIMEOUT_MS }
  )
  if result.exit_code ~= 0 then
    fields.details = { stderr = sandboxed.complaint(result) }
    local detail = ("cannot install %s: %s"):format(asked, fields.details.stderr)
    error(failure.new("install_failed", detail, fields))
  end
  return false
end

--- Makes sure that a new conversation's agent is there, in the version that is asked for.
---@param server server.Server
---@param agent server.Agent
---@param version? string
function agents.provide(server, agent, version)
  local was_installed = agents.install(server, agent, { agentVersion = version })
  local found = was_installed and version and version:find("^%d") and agents.version(server, agent)
  if found and found ~= version then
    local refusal = "%s %s is installed, not %s; install that with reinstall and agentVersion"
    failure.raise("invalid_request", refusal, agent.runtime.name, found, version)
  end
end

return agents
