-- ACP over HTTP. A client names a channel, posts its JSON-RPC messages to it, and reads ours from
-- the channel's log, which is stored like a conversation's.

local async = require("agentrun.base.async")
local failure = require("agentrun.base.failure")
local json = require("agentrun.core.json")
local lazy_require = require("agentrun.base.lazy_require")
local system = require("agentrun.core.system")

local channels = lazy_require("agentrun.server.acp.channel")
local peers = lazy_require("agentrun.client.acp.peer")

local acp = { KIND = "channel" }

local MAX_ID_BYTES = 200

---@class server.Channels
---@field created async.Future done, and replaced, whenever there is a new channel
---@field private server server.Server
---@field private loaded table<string, server.Channel> weak
local Channels = {}
Channels.__index = Channels

---@param server server.Server
---@return server.Channels
function acp.new(server)
  local loaded = setmetatable({}, { __mode = "v" })
  return setmetatable({ server = server, loaded = loaded, created = async.future() }, Channels)
end

---@param name string
---@return server.Channel?
function Channels:find(name)
  local record = not self.loaded[name] and self.server.store:find(acp.KIND, name)
  if record then
    record.owner = channels.open(self.server, record)
    self.loaded[name] = record.owner
  end
  return self.loaded[name]
end

---@param name string
---@param agent string
---@return server.Channel
function Channels:create(name, agent)
  local store, most = self.server.store, self.server.options.max_sessions
  if #name > MAX_ID_BYTES or not utf8.len(name) or #agent > MAX_ID_BYTES then
    failure.raise("invalid_request", "an id is text of at most %d bytes", MAX_ID_BYTES)
  elseif store:count(acp.KIND) >= most then
    failure.raise("limit_reached", "there are %d ACP servers; delete some", most)
  end
  store:create(
    acp.KIND,
    name,
    { agent = agent, created_ms = system.wall_ms(), open = json.array() }
  )
  self.created:resolve()
  self.created = async.future()
  return assert(self:find(name))
end

---@param name string
function Channels:remove(name)
  local channel = self:find(name)
  if channel then
    channel:leave_all()
    self.server.store:remove(channel.record)
    self.loaded[name] = nil
  end
end

--- Answers the requests that the last server on this store has left open.
function Channels:recover()
  local cause = "cut off: the server stopped before it had answered; the session can go on"
  for _, record in ipairs(self.server.store:list(acp.KIND, "is_open")) do
    local channel = assert(self:find(record.name))
    for _, id in ipairs(record.state.open) do
      channel.peer:send({ id = id, error = { code = peers.INTERNAL_ERROR, message = cause } })
    end
  end
end

---@param before_ms integer
function Channels:remove_unused(before_ms)
  local unused = "NOT is_open AND updated_ms < ?"
  for _, record in ipairs(self.server.store:list(acp.KIND, unused, before_ms)) do
    self:remove(record.name)
  end
end

return acp
