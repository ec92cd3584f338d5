-- One end of a JSON-RPC 2.0 connection, with a message on each line.

local async = require("agentrun.base.async")
local failure = require("agentrun.base.failure")
local json = require("agentrun.core.json")

local peer = {
  PARSE_ERROR = -32700,
  INVALID_REQUEST = -32600,
  METHOD_NOT_FOUND = -32601,
  INVALID_PARAMS = -32602,
  INTERNAL_ERROR = -32603,
  NOT_FOUND = -32002,
}

--- Nearly every message is an update, and nearly every update a piece of text. They are written
--- from their parts, at half the cost of tables.
local UPDATE = '{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":'
local CHUNK = ',"update":{"content":{"type":"text","text":'

--- Returns the result, and may wait for it. It fails a request with `peer.refuse`.
---@alias acp.Method fun(params: table): table?

--- Gets a message as JSON, without a line break. For a response, it also gets the request's id.
---@alias acp.Writer fun(line: string, answered_id?: any)

---@class acp.Peer
---@field private write acp.Writer
---@field private methods table<string, acp.Method>
---@field private awaited table<integer, async.Future> our requests, by id
---@field private answering table<table, async.Future> the other side's, by their messages
---@field private last_id integer
local Peer = {}
Peer.__index = Peer

---@param write acp.Writer
---@param methods table<string, acp.Method>
---@param last_id? integer our requests are numbered from the next on
---@return acp.Peer
function peer.new(write, methods, last_id)
  local fields = { write = write, methods = methods, awaited = {}, answering = {} }
  fields.last_id = last_id or 0
  return setmetatable(fields, Peer)
end

--- Ends the current method with an error.
---@param code integer
---@param message string
---@param data? table
---@return any never
function peer.refuse(code, message, data)
  error(failure.new(code, message, data))
end

--- The JSON-RPC error for whatever a method has raised.
---@param raised any
---@return table
local function error_of(raised)
  if not failure.is(raised) then
    return { code = peer.INTERNAL_ERROR, message = "internal error in agentrun: " .. raised }
  elseif math.type(raised.code) then
    return { code = raised.code, message = raised.detail, data = raised.data }
  end
  return { code = peer.INTERNAL_ERROR, message = raised.detail, data = { status = "rejected" } }
end

---@param message table
function Peer:send(message)
  message.jsonrpc = "2.0"
  self.write(json.encode(message), not message.method and message.id or nil)
end

--- Sends a `session/update`.
---@param session_id string
---@param update table
function Peer:update(session_id, update)
  self.write(UPDATE .. json.encode(session_id) .. ',"update":' .. json.encode(update) .. "}}")
end

--- The same as `update` with `translate.chunk(kind, text)`.
---@param session_id string
---@param kind string
---@param text string
function Peer:chunk(session_id, kind, text)
  local id, piece = json.encode(session_id), json.encode(text)
  self.write(UPDATE .. id .. CHUNK .. piece .. '},"sessionUpdate":"' .. kind .. '"}}}')
end

--- The future gives the result, which is empty after an error.
---@param method string
---@param params table
---@return async.Future
function Peer:request(method, params)
  self.last_id = self.last_id + 1
  self.awaited[self.last_id] = async.future()
  self:send({ id = self.last_id, method = method, params = params })
  return self.awaited[self.last_id]
end

---@private
---@param message table
---@return table response
function Peer:answer(message)
  local method = self.methods[message.method]
    or function()
      peer.refuse(peer.METHOD_NOT_FOUND, "agentrun does not offer " .. message.method)
    end
  ---@type boolean, any
  local succeeded, result =
    xpcall(method, failure.trace, type(message.params) == "table" and message.params or {})
  if not succeeded then
    result = error_of(result)
  end
  local response = { id = message.id, [succeeded and "result" or "error"] = result or {} }
  if message.id ~= nil then
    self:send(response)
  end
  self.answering[message] = nil
  return response
end

--- For a request or a notification, the future gives the response once it has been sent.
---@param message table|false
---@return async.Future?
function Peer:receive(message)
  if not message then
    local problem = { code = peer.PARSE_ERROR, message = "the line is not a JSON object" }
    self:send({ id = json.null, error = problem })
  elseif type(message.method) == "string" then
    self.answering[message] = async.spawn(self.answer, self, message)
    return self.answering[message]
  elseif self.awaited[message.id] then
    self.awaited[message.id]:resolve(type(message.result) == "table" and message.result or {})
    self.awaited[message.id] = nil
  elseif message.result == nil and message.error == nil then
    local problem = { code = peer.INVALID_REQUEST, message = "the message has no method" }
    self:send({ id = message.id or json.null, error = problem })
  end
end

--- Returns when the stream ends. Each request is answered by a task of its own.
---@param from agentrun.Stream
function Peer:serve(from)
  from:each_record(function(message)
    self:receive(message)
  end)
  async.sleep(0) -- The last requests have not begun yet.
end

--- Waits until every request so far has been answered.
function Peer:settle()
  while next(self.answering) do
    select(2, next(self.answering)):await()
  end
end

return peer
