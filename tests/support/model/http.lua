-- A small HTTP/1.1 server on loopback: a coroutine for each connection, one request on each.
local socket = require("socket")

local http = {}

-- Raised to unwind a connection's coroutine when the client has gone.
local CLOSED = {}

local Connection = {}
Connection.__index = Connection

--- Gives way to other connections until a call that could not finish is worth repeating.
local function await(problem, direction)
  if problem == "timeout" then
    coroutine.yield(direction)
  elseif problem == "wantread" or problem == "wantwrite" then
    coroutine.yield(problem:sub(5))
  else
    error(CLOSED)
  end
end

--- `what` is "*l" or a number of bytes.
function Connection:receive(what)
  local data, problem, partial = self.socket:receive(what)
  while not data do
    await(problem, "read")
    data, problem, partial = self.socket:receive(what, partial)
  end
  return data
end

function Connection:send(data)
  local sent, problem, last = self.socket:send(data)
  while not sent do
    await(problem, "write")
    sent, problem, last = self.socket:send(data, last + 1)
  end
end

function Connection:start_tls(identity)
  self.socket = assert(require("ssl").wrap(self.socket, {
    mode = "server",
    protocol = "any",
    certificate = identity.certificate,
    key = identity.key,
  }))
  self.socket:settimeout(0)
  local done, problem = self.socket:dohandshake()
  while not done do
    await(problem, "read")
    done, problem = self.socket:dohandshake()
  end
end

function Connection:read_body(headers)
  if headers["transfer-encoding"] ~= "chunked" then
    local length = tonumber(headers["content-length"]) or 0
    return length > 0 and self:receive(length) or ""
  end
  local chunks = {}
  repeat
    local size = tonumber(self:receive("*l"):match("^%x+"), 16)
    table.insert(chunks, size > 0 and self:receive(size) or "")
    self:receive("*l")
  until size == 0
  return table.concat(chunks)
end

function Connection:read_request()
  local method, path = self:receive("*l"):match("^(%u+) (%S+)")
  if not method then
    error(CLOSED)
  end
  local headers = {}
  local line = self:receive("*l")
  while line ~= "" do
    local name, value = line:match("^([^:]*):?%s*(.*)$")
    name = name:lower()
    headers[name] = headers[name] and headers[name] .. ", " .. value or value
    line = self:receive("*l")
  end
  if headers.expect == "100-continue" then
    self:send("HTTP/1.1 100 Continue\r\n\r\n")
  end
  return { method = method, path = path, headers = headers, text = self:read_body(headers) }
end

--- With a `packer` of support.model.gzip, the connection compresses JSON and chunks.
function Connection:send_head(status, headers)
  local lines = { ("HTTP/1.1 %d Scripted"):format(status), "connection: close" }
  if self.packer then
    table.insert(lines, "content-encoding: gzip")
  end
  for name, value in pairs(headers) do
    table.insert(lines, name .. ": " .. value)
  end
  self:send(table.concat(lines, "\r\n") .. "\r\n\r\n")
end

function Connection:send_json(status, text, headers)
  headers = headers or {}
  if self.packer then
    text = self.packer:pack(text) .. self.packer:finish()
  end
  headers["content-type"] = "application/json"
  headers["content-length"] = #text
  self:send_head(status, headers)
  self:send(text)
end

function Connection:begin_stream()
  self:send_head(200, { ["content-type"] = "text/event-stream", ["transfer-encoding"] = "chunked" })
end

--- An empty chunk ends the stream.
function Connection:send_chunk(data)
  local is_last = data == ""
  if self.packer then
    data = is_last and self.packer:finish() or self.packer:pack(data)
  end
  local chunk = data ~= "" and ("%x\r\n"):format(#data) .. data .. "\r\n" or ""
  self:send(is_last and chunk .. "0\r\n\r\n" or chunk)
end

--- Says nothing more for as long as the client stays.
function Connection:stall()
  while true do
    self:receive(1)
  end
end

function Connection:sleep(seconds)
  coroutine.yield("time", socket.gettime() + seconds)
end

local Server = {}
Server.__index = Server

--- `handle(request, connection)` answers a request. `identity` names the files for TLS, if any.
function http.new(handle, identity)
  return setmetatable({ handle = handle, identity = identity, listeners = {}, open = {} }, Server)
end

--- Returns the port.
function Server:listen(port, is_tls)
  local listener = assert(socket.bind("127.0.0.1", port, 128))
  listener:settimeout(0)
  self.listeners[listener] = { is_tls = is_tls }
  return (select(2, listener:getsockname()))
end

-- As a proxy, the server is itself the far end of every tunnel: it never connects anywhere.
function Server:serve(connection, is_tls)
  if is_tls then
    connection:start_tls(self.identity)
  end
  local request = connection:read_request()
  if request.method == "CONNECT" then
    connection:send("HTTP/1.1 200 Connected\r\n\r\n")
    return self:serve(connection, self.identity and request.path:find(":443$"))
  end
  self.handle(request, connection)
end

function Server:resume(connection, ...)
  local succeeded, awaits, wake_time = coroutine.resume(connection.thread, ...)
  if not succeeded and awaits ~= CLOSED then
    error(debug.traceback(connection.thread, awaits), 0)
  end
  connection.awaits, connection.wake_time = awaits, wake_time
  if coroutine.status(connection.thread) == "dead" then
    connection.socket:close()
    self.open[connection] = nil
  end
end

function Server:accept(listener, is_tls)
  local client = listener:accept()
  if client then
    client:settimeout(0)
    client:setoption("tcp-nodelay", true)
    local connection =
      setmetatable({ socket = client, thread = coroutine.create(self.serve) }, Connection)
    self.open[connection] = true
    self:resume(connection, self, connection, is_tls)
  end
end

--- Waits until something can go on. Returns the sets of sockets that are ready.
function Server:poll()
  local sockets, timeout_seconds = { read = {}, write = {} }, nil
  for listener in pairs(self.listeners) do
    table.insert(sockets.read, listener)
  end
  for connection in pairs(self.open) do
    if connection.wake_time then
      local left_seconds = math.max(connection.wake_time - socket.gettime(), 0)
      timeout_seconds = math.min(timeout_seconds or left_seconds, left_seconds)
    else
      table.insert(sockets[connection.awaits], connection.socket)
    end
  end
  return socket.select(sockets.read, sockets.write, timeout_seconds)
end

function Server:run()
  while true do
    local readable, writable = self:poll()
    for connection in pairs(self.open) do
      local is_due = connection.wake_time and connection.wake_time <= socket.gettime()
      if is_due or readable[connection.socket] or writable[connection.socket] then
        self:resume(connection)
      end
    end
    for listener, settings in pairs(self.listeners) do
      if readable[listener] then
        self:accept(listener, settings.is_tls)
      end
    end
  end
end

return http
