-- The server: its parts, how it starts, and how it stops.

local acp = require("agentrun.server.acp")
local async = require("agentrun.base.async")
local conversations = require("agentrun.server.conversations")
local core = require("agentrun.core.http")
local failure = require("agentrun.base.failure")
local fs = require("agentrun.core.fs")
local host = require("agentrun.base.host")
local http = require("agentrun.server.http")
local lazy_require = require("agentrun.base.lazy_require")
local log = require("agentrun.client.log")
local metrics = require("agentrun.server.metrics")
local options = require("agentrun.server.options")
local problem = require("agentrun.server.problem")
local roots = require("agentrun.server.roots")
local router = require("agentrun.server.router")
local sources = require("agentrun.config.sources")
local stores = require("agentrun.server.store")
local system = require("agentrun.core.system")

local folders = lazy_require("agentrun.server.folders")

local server = {}

local SWEEP_MS, LAST_ANSWERS_MS = 3600000, 6000

--- A run has two pipes. The spare ones are for the store, commands and scripts.
local DESCRIPTORS_PER_RUN, SPARE_DESCRIPTORS = 2, 256

---@class server.Server
---@field options server.Options
---@field routes fun(): fun(): server.Route?
---@field listener server.Listener
---@field store server.Store
---@field conversations server.Conversations
---@field channels server.Channels
---@field metrics server.Metrics
---@field stopped async.Future done once the runs have ended, and the streams should
---@field private is_draining? boolean
local Server = {}
Server.__index = Server

function Server:check_taking_work()
  if self.is_draining then
    failure.raise("unavailable", "the server is stopping; try again once it is back")
  end
end

---@package
function Server:sweep()
  local retention_ms = self.options.retention_ms
  repeat
    local swept, fault = pcall(function()
      self.conversations:remove_unused(system.wall_ms() - retention_ms)
      self.channels:remove_unused(system.wall_ms() - retention_ms)
    end)
    if not swept then
      log("old sessions were not removed: %s", problem.from(fault).detail)
    end
  until self.stopped:within(math.min(retention_ms, SWEEP_MS))
end

--- Rejects a mistake of the operator's now, before a client meets it.
---@package
function Server:check_configuration()
  local settled, own_folder = self.options, host.config_folder and fs.stat(host.config_folder)
  local has_files = own_folder or sources.has_machine_rules()
  if settled.has_options or has_files or host.env.AGENTRUN_SANDBOX then
    local without_project = { no_config = not settled.given.profile or nil }
    local config = folders.configure(self, nil, without_project)
    if config.values.sandbox ~= "on" then
      log("without a sandbox, agents and clients can read the token, the keys and the store")
    end
  end
end

---@param settled server.Options
---@return server.Server
function server.start(settled)
  local self = setmetatable({ options = settled, routes = router.routes }, Server)
  self.stopped = async.future()
  core.reserve_descriptors(
    settled.max_connections + DESCRIPTORS_PER_RUN * settled.max_runs + SPARE_DESCRIPTORS
  )
  roots.leave_search_path(settled.roots)
  self.listener = http.listen(settled.host, settled.port)
  local folder = options.choose_store(settled, self.listener.port)
  self:check_configuration()
  self.store, self.metrics = stores.open(folder), metrics.new()
  if settled.is_token_new then
    settled.token = self.store:keep_token(assert(settled.token))
  end
  self.conversations, self.channels = conversations.new(self), acp.new(self)
  self.conversations:recover()
  self.channels:recover()
  for _, unfinished in ipairs(self.store:list(conversations.IMPORT_KIND)) do
    self.store:remove(unfinished)
  end
  self.store:commit()

  self.listener:serve(settled.max_connections, function(request)
    router.dispatch(self, request)
  end)
  async.spawn(self.sweep, self)
  return self
end

--- Takes no new work, and lets the runs reach their verdicts for as long as --drain allows. Clients
--- can still read and reply meanwhile.
---@param hurry async.Future stops the runs at once
function Server:drain(hurry)
  self.is_draining = true
  local finished = self.conversations:ask_all(function(conversation)
    return conversation.driver:finish()
  end)
  async.spawn(async.first, finished, hurry):within(self.options.drain_ms)
  self.conversations
    :ask_all(function(conversation)
      return conversation.driver:halt("the server stopped before this prompt had its turn")
    end)
    :await()
  async.sleep(0) -- Whoever waited for a turn can still answer.
  self.store:commit()
  self.stopped:resolve()
  self.listener:close(LAST_ANSWERS_MS)
  self.store:close()
end

return server
