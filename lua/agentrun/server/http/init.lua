-- An HTTP/1.1 server: a task for each connection, which takes its requests in turn.

local async = require("agentrun.base.async")
local connections = require("agentrun.server.http.connection")
local failure = require("agentrun.base.failure")
local fd = require("agentrun.core.fd")
local log = require("agentrun.client.log")
local loop = require("agentrun.core.loop")
local problem = require("agentrun.server.problem")
local requests = require("agentrun.server.http.request")
local socket = require("agentrun.core.socket")
local system = require("agentrun.core.system")

local http = {}

local ACCEPT_RETRY_MS, CLOSE_POLL_MS = 100, 10

--- So many may be told at once that there is no room. Any more are only hung up on.
local MAX_SURPLUS = 64

--- Stands in for the head of a request that was not read.
local NO_HEAD = { method = "GET", target = "/", headers = {}, minor_version = 1 }

---@class server.Listener
---@field port integer
---@field count integer the open connections
---@field answered table<integer, integer> how many requests have had each status
---@field private descriptor integer
---@field private max_connections integer
---@field private handle fun(request: server.Request)
---@field private idle table<server.Connection, integer> since when each may be closed to make room
---@field private watch? core.Watch
---@field private is_closing? boolean
local Listener = {}
Listener.__index = Listener

---@param host string
---@param port integer
---@return server.Listener
function http.listen(host, port)
  local descriptor, cause, code = socket.listen(host, port)
  local remedy = "choose another --host or --port"
  if code == socket.EINVAL then
    failure.raise("usage", "%s is not an IP address; %s", host, remedy)
  elseif not descriptor then
    failure.raise("usage", "cannot listen on %s, port %d: %s; %s", host, port, cause, remedy)
  end
  ---@cast descriptor integer
  fd.set_nonblocking(descriptor)
  local bound = socket.port(descriptor)
  local fields = { descriptor = descriptor, port = bound, count = 0, answered = {}, idle = {} }
  return setmetatable(fields, Listener)
end

--- Reads and answers one request. Nil if there was none.
---@private
---@param connection server.Connection
---@param is_surplus boolean
---@return server.Request?
function Listener:exchange(connection, is_surplus)
  local request
  local succeeded, fault = xpcall(function()
    if is_surplus then
      local full = "the server has its %d connections; close some, or raise --max-connections"
      failure.raise("unavailable", full, self.max_connections)
    end
    self.idle[connection] = system.monotonic_ms()
    local head = connection:read_head()
    request = head
      and requests.new(connection, head, function()
        self.idle[connection] = nil
      end)
    return request and self.handle(request)
  end, failure.trace)

  if not succeeded then
    if not failure.is(fault) then
      log("internal error: %s", fault)
    end
    request = request or requests.new(connection, NO_HEAD)
    request:refuse(problem.from(fault))
  end
  if request and request.status then
    self.answered[request.status] = (self.answered[request.status] or 0) + 1
  end
  return request
end

---@private
---@param connection server.Connection
---@param is_surplus boolean
function Listener:converse(connection, is_surplus)
  local _ <close> = connection
  local request
  repeat
    request = self:exchange(connection, is_surplus)
  until not (request and request:is_answered() and request:keeps_alive()) or self.is_closing
  self.idle[connection] = system.monotonic_ms()
  connection:finish(request and request.hung_up)
  self.idle[connection] = nil
  self.count = self.count - 1
end

--- Connections that ask for nothing, or have no token, must not keep out the others.
---@private
---@return boolean
function Listener:drop_longest_idle()
  local longest
  for connection, since_ms in pairs(self.idle) do
    longest = (not longest or since_ms < self.idle[longest]) and connection or longest
  end
  if longest then
    self.idle[longest] = nil
    longest:close()
  end
  return longest ~= nil
end

---@private
function Listener:accept()
  local descriptor, _, code = socket.accept(self.descriptor)
  if descriptor and self.count >= self.max_connections + MAX_SURPLUS then
    self:drop_longest_idle()
    fd.close(descriptor)
  elseif descriptor then
    local is_surplus = self.count >= self.max_connections and not self:drop_longest_idle()
    self.count = self.count + 1
    fd.set_nonblocking(descriptor)
    socket.send_at_once(descriptor)
    async.spawn(self.converse, self, connections.new(descriptor), is_surplus)
  end
  local function again()
    self:accept()
  end
  if descriptor or code == socket.EAGAIN then
    self.watch = loop.readable(self.descriptor, again)
  else
    -- Without a free descriptor the socket stays readable, and waiting for that would spin.
    self.watch = loop.timer(ACCEPT_RETRY_MS, again)
  end
end

--- Takes requests from now on. `handle` answers one, or raises a problem.
---@param max_connections integer
---@param handle fun(request: server.Request)
function Listener:serve(max_connections, handle)
  self.max_connections, self.handle = max_connections, handle
  self:accept()
end

--- Takes no more requests, and gives those under way this long.
---@param patience_ms integer
function Listener:close(patience_ms)
  self.is_closing = true
  if self.watch then
    self.watch:close()
  end
  fd.close(self.descriptor)
  for connection in pairs(self.idle) do
    connection:stop_waiting()
  end
  local deadline_ms = system.monotonic_ms() + patience_ms
  while self.count > 0 and system.monotonic_ms() < deadline_ms do
    async.sleep(CLOSE_POLL_MS)
  end
end

return http
