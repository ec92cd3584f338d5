-- The agents, as the first root's configuration has them.

local json = require("agentrun.core.json")
local lazy_require = require("agentrun.base.lazy_require")
local tables = require("agentrun.base.tables")

local agents = lazy_require("agentrun.server.agents")
local folders = lazy_require("agentrun.server.folders")
local launch = lazy_require("agentrun.server.conversation.launch")
local runtimes = lazy_require("agentrun.runtime")

local BUILD = { id = "build", name = "Build", description = "The agent may change the project." }
local PLAN = { id = "plan", name = "Plan", description = "The project is read-only." }

---@param server server.Server
---@param request server.Request
---@return server.Agent
local function agent_of(server, request)
  local config = folders.configure(server)
  return { config = config, runtime = launch.find_runtime(request.params.agent, config) }
end

--- Sandbox Agent 0.1 answers 204, and its SDK of 0.4 reads a body. Both take a 200.
---@param server server.Server
---@param request server.Request
---@return table
local function install(server, request)
  local was_installed = agents.install(server, agent_of(server, request), request.body)
  return { already_installed = was_installed, artifacts = json.array() }
end

---@type server.Route[]
return {
  {
    method = "GET",
    path = "/v1/agents",
    summary = "The agents, with what each can do.",
    replies = { [200] = "Agents" },
    handle = function(server)
      local config = folders.configure(server)
      local described = tables.collect(runtimes.names(config.layers), function(name)
        return agents.describe({ config = config, runtime = launch.find_runtime(name, config) })
      end)
      return { agents = described }
    end,
  },
  {
    method = "GET",
    path = "/v1/agents/{agent}",
    summary = "One agent, with its version.",
    replies = { [200] = "Agent" },
    handle = function(server, request)
      local agent = agent_of(server, request)
      return tables.merge(agents.describe(agent), { version = agents.version(server, agent) })
    end,
  },
  {
    method = "POST",
    path = "/v1/agents/{agent}/install",
    summary = "Install an agent with npm, as agentrun install does.",
    body = "Install",
    replies = { [200] = "Installed" },
    handle = install,
  },
  {
    method = "GET",
    path = "/v1/agents/{agent}/modes",
    summary = "The values of a session's agentMode.",
    replies = { [200] = "Modes" },
    handle = function(server, request)
      local supports = agent_of(server, request).runtime.adapter.supports or {}
      return { modes = { BUILD, supports.system_prompt and PLAN or nil } }
    end,
  },
  {
    method = "GET",
    path = "/v1/agents/{agent}/models",
    summary = "The models that are known here. A session may name any other.",
    replies = { [200] = "Models" },
    handle = function(server, request)
      return agents.models(agent_of(server, request))
    end,
  },
}
