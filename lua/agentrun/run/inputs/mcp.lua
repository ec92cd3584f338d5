-- A run's MCP servers. Local ones run in the sandbox; remote ones are routes of the gateway.

local async = require("agentrun.base.async")
local causes = require("agentrun.verdict.causes")
local failure = require("agentrun.base.failure")
local json = require("agentrun.core.json")
local loop = require("agentrun.core.loop")
local mcp_remote = require("agentrun.run.inputs.mcp_remote")
local probe = require("agentrun.runtime.mcp.probe")
local system = require("agentrun.core.system")
local tables = require("agentrun.base.tables")

local mcp = {}

--- Long enough for a launcher such as npx to fetch the server.
local START_TIMEOUT_MS = 60000
local MAX_LINE_BYTES = 1 << 20
local STDERR_KEPT_BYTES = 500

local ADVICE =
  "Check the server's entry in --mcp-config; agentrun exec tries a command in the sandbox."

--- One request for each era of the protocol, since a server may keep silent at the other's.
local GREETINGS = json.encode({
  jsonrpc = "2.0",
  id = 1,
  method = "initialize",
  params = {
    protocolVersion = "2025-06-18",
    capabilities = {},
    clientInfo = { name = "agentrun", version = system.version },
  },
}) .. ("\n%s\n"):format(probe.request(2, "server/discover"))

---@class agentrun.Mcp: agentrun.GatewayGuest
---@field package run agentrun.RunState
---@field package servers config.McpServer[]
---@field package placeholder string
---@field package remotes table<string, inputs.McpRemote> by server
---@field private ports table<string, integer> by server
local Mcp = {}
Mcp.__index = Mcp

--- Sees to the remote servers' addresses and logins, before there is a gateway.
function Mcp:connect()
  local waits = tables.collect(tables.sorted_keys(self.remotes), function(name)
    return (async.later(function()
      self.remotes[name]:connect()
      return true
    end))
  end)
  for _, wait in ipairs(waits) do
    wait()
  end
end

---@param proxy core.Proxy
---@param box agentrun.Box
---@param closed async.Future
function Mcp:attach(proxy, box, closed)
  self.ports = {}
  for name, remote in pairs(self.remotes) do
    local listener, port = failure.unless("sandbox", box.core:listen())
    proxy:listen_route(listener, remote.route.name)
    remote:attach(proxy, closed)
    self.ports[name] = port
  end
end

--- The servers as the runtime gets to know them.
---@param variables string[] the names of those in the sandbox
---@return agentrun.McpServer[]
function Mcp:for_task(variables)
  return tables.collect(self.servers, function(server)
    if not server.url then
      return {
        name = server.name,
        command = server.command,
        args = server.args,
        env = server.env,
        inherits = variables,
      }
    end
    local rest = self.remotes[server.name].url:match("^%a+://[^/?]*(.*)")
    return {
      name = server.name,
      url = ("http://127.0.0.1:%d%s"):format(self.ports[server.name], rest),
      headers = { Authorization = "Bearer " .. self.placeholder },
    }
  end)
end

--- Runtimes go on without a server that failed, and the agent would then work without its tools.
---@private
---@param server config.McpServer
---@param cause string
function Mcp:fail(server, cause)
  if not self.run.stop.halted.done then
    local detail = ("the MCP server %s failed to start: %s"):format(server.name, cause)
    self.run.log:notice("error", "mcp", detail)
    self.run.stop:halt({ status = "failed", reason = "setup", detail = detail, advice = ADVICE })
  end
end

---@param event core.ProxyEvent
function Mcp:observe(event)
  for _, remote in pairs(self.remotes) do
    local cause = event.route == remote.route.name and remote:observe(event)
    if cause then
      self:fail(remote.server, cause)
    end
  end
end

--- Any reply counts: one that is an error still comes from a server that is running.
---@param process agentrun.Process
---@return boolean
local function answers(process)
  local reader = json.reader(MAX_LINE_BYTES)
  process.stdin:send(GREETINGS)
  for chunk in process.stdout:chunks() do
    reader:feed(chunk)
    for record in reader.next, reader do
      if record and (record.id == 1 or record.id == 2) and (record.result or record.error) then
        return true
      end
    end
  end
  return false
end

---@private
---@param confined agentrun.RunSandbox
---@param server config.McpServer
---@param list_refused fun(): table[]
function Mcp:try_local(confined, server, list_refused)
  local argv = tables.concat({ server.command }, server.args)
  local function explain(output)
    local site = { config = self.run.config, confined = confined }
    local failed = { commands = { argv }, output = output, refused = list_refused() }
    return causes.advice(causes.find(site, failed))
  end
  local process <close>, message = confined.box:spawn({
    argv = argv,
    env = tables.merge(confined.environment.variables, server.env),
  })
  if not process then
    return self:fail(server, explain("") or assert(message))
  end
  self.run.stop:supervise(process)
  process.job:set_clock("timeout", START_TIMEOUT_MS)
  local errors = async.spawn(process.stderr.read_all, process.stderr, MAX_LINE_BYTES)
  local has_answered = answers(process)
  process.job:stop(has_answered and loop.SIGKILL or loop.SIGTERM)
  local outcome = process:wait(errors)
  if not has_answered then
    local said = self.run.redactor:text(errors:await())
    local why = explain(said) or said:sub(-STDERR_KEPT_BYTES):match("^%s*(.*%S)")
    local cause = outcome.expired and "it gave no answer in a minute"
      or "it ended without an answer"
    self:fail(server, table.concat({ cause, why }, ": "))
  end
end

--- Starts each local server once, before any token is spent, and ends the run if one fails.
---@param confined agentrun.RunSandbox
function Mcp:try(confined)
  local list_refused = self.run.log:watch_refusals()
  local trials = tables.collect(self.servers, function(server)
    return server.command and async.spawn(self.try_local, self, confined, server, list_refused)
  end)
  for _, trial in ipairs(trials) do
    trial:await()
  end
end

---@param run agentrun.RunState
---@param servers config.McpServer[]
---@return agentrun.Mcp
function mcp.new(run, servers)
  local placeholder = "agentrun-" .. system.random_hex(20)
  local self = { run = run, servers = servers, placeholder = placeholder }
  self.routes, self.remotes = {}, {}
  for _, server in ipairs(servers) do
    if server.url then
      self.remotes[server.name] = mcp_remote.new(run, server, placeholder)
      table.insert(self.routes, self.remotes[server.name].route)
    end
  end
  return setmetatable(self, Mcp)
end

return mcp
