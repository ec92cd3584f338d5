-- One ACP client's connection over HTTP. Its conversations are the server's own, so the session API
-- and the inspector show them too.

local agents = require("agentrun.server.agents")
local asking = require("agentrun.client.acp.asking")
local async = require("agentrun.base.async")
local check = require("agentrun.events.check")
local failure = require("agentrun.base.failure")
local folders = require("agentrun.server.folders")
local json = require("agentrun.core.json")
local launch = require("agentrun.server.conversation.launch")
local logs = require("agentrun.server.store.logs")
local methods = require("agentrun.client.acp.methods")
local modes = require("agentrun.server.acp.modes")
local peers = require("agentrun.client.acp.peer")
local schemas = require("agentrun.server.schemas")
local system = require("agentrun.core.system")
local tables = require("agentrun.base.tables")
local translate = require("agentrun.client.acp.translate")

local channel = {}

--- The SDK confuses a request of ours with one of its own that has the same id.
local FIRST_ID = 1000000
local MAX_OPEN_REQUESTS, MAX_ID_BYTES = 256, 200

---@class server.Channel: acp.Connection
---@field server server.Server
---@field record server.Record its state has `agent`, `created_ms`, `has_forms`, `has_reader`, and
---the ids of the client's `open` requests
---@field conversations table<server.Conversation, true> those that it is shown
local Channel = {}
Channel.__index = Channel

---@param server server.Server
---@param record server.Record
---@return server.Channel
function channel.open(server, record)
  local self = { server = server, record = record, state = record.state }
  self.conversations, self.prompts = {}, {}
  local function write(line, answered_id)
    local index = answered_id and tables.index_of(record.state.open, answered_id)
    if index then
      table.remove(record.state.open, index)
      record.is_open = record.state.open[1] ~= nil
    end
    record:append(logs.ACP, line)
  end
  local last_id = FIRST_ID + record:count(logs.ACP)
  self.peer = peers.new(write, methods.bind(self, modes.METHODS), last_id)
  return setmetatable(self, Channel)
end

--- Takes a client's message. For a request, the future gives the response.
---@param message table
---@return async.Future?
function Channel:receive(message)
  local open, id = self.record.state.open, message.id
  if type(message.method) ~= "string" or id == nil then
    self.peer:receive(message)
    return nil
  elseif not (type(id) == "number" or type(id) == "string" and #id <= MAX_ID_BYTES) then
    failure.raise("invalid_request", "a request's id is a number or a short string")
  end

  local is_full = #open >= MAX_OPEN_REQUESTS
  if not is_full then
    table.insert(open, id)
    self.record.is_open = true
    self.record:touch()
  end
  -- The SDK hangs on an HTTP error, so a refusal is a response too.
  local _, fault = self.server.store:commit()
  if is_full or fault then
    local cause = fault and fault.detail or "too many requests are open; wait for their responses"
    local response = { id = id, error = { code = peers.INTERNAL_ERROR, message = cause } }
    self.peer:send(response)
    local refusal = async.future()
    refusal:resolve(response)
    return refusal
  end
  return self.peer:receive(message)
end

--- Its conversations stay, and their runs go on to their verdicts.
function Channel:leave_all()
  for conversation in pairs(self.conversations) do
    methods.leave(self, conversation)
    self:forget(conversation)
  end
end

-- What ACP's methods ask --------------------------------------------------------------------------

--- A request goes to a channel only during its own prompt: the SDK refuses what nobody listens for.
---@private
---@param conversation server.Conversation
---@return server.Conversation
function Channel:watch(conversation)
  self.conversations[conversation] = true
  conversation.journal.watchers[self] = function(event, entry)
    local prompt, chunk_kind = self.prompts[conversation], translate.chunk_kind(event)
    if chunk_kind then
      self.peer:chunk(conversation.id, chunk_kind, event.text)
    elseif not asking[event.type] then
      methods.show(self, conversation, translate.update(event))
    elseif entry and not entry.is_automatic and prompt and prompt.run then
      methods.ask(self, conversation, event, function(fields)
        conversation:reply(entry, fields)
      end)
    end
  end
  return conversation
end

---@param conversation server.Conversation
function Channel:forget(conversation)
  self.conversations[conversation], conversation.journal.watchers[self] = nil, nil
end

---@param cwd any
---@param mcp_config? table
---@return server.Conversation
function Channel:create(cwd, mcp_config)
  if type(cwd) ~= "string" then
    peers.refuse(peers.INVALID_PARAMS, "cwd must be the path of a folder")
  end
  local server = self.server
  local settings = { agent = self.record.state.agent, directory = folders.directory(server, cwd) }
  settings.agentMode, settings.permissionMode = "build", "default"
  if mcp_config then
    for _, mcp_server in pairs(mcp_config.mcpServers) do
      mcp_server.type = "local"
    end
    settings.mcp = schemas.check("McpServers", mcp_config.mcpServers)
  end
  local agent = launch.inspect(server, settings)
  settings.permissionMode = launch.usual_mode(agent)
  agents.provide(server, agent)
  return self:watch(server.conversations:create(system.random_hex(16), settings))
end

--- Any stored conversation can be named, so a client goes on after the server has restarted.
---@param id any
---@return server.Conversation?
function Channel:find(id)
  local conversation = type(id) == "string" and self.server.conversations:find(id)
  return conversation and self:watch(conversation) or nil
end

---@param params table
---@return server.Conversation
function Channel:reopen(params)
  return methods.named(self, params)
end

---@return acp.Listed[]
function Channel:list()
  return tables.collect(self.server.conversations:describe_all(), function(one)
    return one.agent == self.record.state.agent
      and { id = one.sessionId, cwd = one.directory, title = one.title, updated_ms = one.updatedAt }
  end)
end

---@param conversation server.Conversation
function Channel:replay(conversation)
  for lines in conversation.record:pages(logs.RUN) do
    for _, line in ipairs(lines) do
      local event = check(json.decode(line))
      local said = event.type == "prompt" and translate.chunk("user_message_chunk", event.text)
      methods.show(self, conversation, said or translate.update(event))
    end
    self.server.store:must_commit()
    async.sleep(0)
  end
end

---@param conversation server.Conversation
---@return table
function Channel.describe(_, conversation)
  return modes.describe(conversation)
end

return channel
