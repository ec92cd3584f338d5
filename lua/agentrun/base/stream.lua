-- A descriptor that tasks can read and write without holding up the event loop.

local async = require("agentrun.base.async")
local fd = require("agentrun.core.fd")
local json = require("agentrun.core.json")
local loop = require("agentrun.core.loop")
local system = require("agentrun.core.system")

local stream = {}

---@class agentrun.Stream
---@field fd? integer nil once it is closed
---@field failure? string why a write failed
---@field private borrowed boolean
---@field private waits table<core.Watch, async.Future>
---@field private queue string[]
---@field private deadline_ms? integer
---@field private flushed? async.Future set while the queue is being written
local Stream = {}
Stream.__index = Stream

--- Takes a descriptor that no other process shares.
---@param descriptor integer
---@return agentrun.Stream
function stream.own(descriptor)
  fd.set_nonblocking(descriptor)
  return setmetatable({ fd = descriptor, borrowed = false, waits = {}, queue = {} }, Stream)
end

--- Reads a descriptor that stays somebody else's.
---@param descriptor integer
---@return agentrun.Stream
function stream.borrow(descriptor)
  return setmetatable({ fd = descriptor, borrowed = true, waits = {}, queue = {} }, Stream)
end

---@private
---@param watch_for fun(fd: integer, callback: fun()): core.Watch
function Stream:wait(watch_for)
  local ready = async.future()
  local watch <close> = watch_for(self.fd, function()
    ready:resolve()
  end)
  self.waits[watch] = ready
  if not self.deadline_ms then
    ready:await()
  elseif not ready:within(self.deadline_ms - system.monotonic_ms()) then
    self:close()
  end
  self.waits[watch] = nil
end

--- From then on, the stream ends as soon as it would have to wait. What has arrived is not lost.
---@param delay_ms integer
function Stream:give_up_after(delay_ms)
  self.deadline_ms = system.monotonic_ms() + delay_ms
  for _, ready in pairs(self.waits) do
    ready:resolve()
  end
end

--- The next bytes, or nil at the end.
---@return string?
---@return string? message
function Stream:read()
  while self.fd do
    local chunk, message = fd.read(self.fd)
    if chunk then
      -- A stream that is always ready must not starve the clocks and the signals.
      async.sleep(0)
      return chunk
    elseif chunk == nil then
      return nil, message
    end
    self:wait(loop.readable)
  end
end

--- Like `read`, with whatever else has arrived by then, until that makes `enough_bytes`.
---@param enough_bytes integer
---@return string?
function Stream:read_arrived(enough_bytes)
  local chunks, size, chunk = {}, 0, self:read()
  while chunk do
    chunks[#chunks + 1], size = chunk, size + #chunk
    chunk = size < enough_bytes and self.fd and fd.read(self.fd) or nil
  end
  return chunks[1] and table.concat(chunks)
end

--- The rest, for `for chunk in stream:chunks()`.
---@return fun(stream: agentrun.Stream): string?
---@return agentrun.Stream
function Stream:chunks()
  return self.read, self
end

--- Gives each line of JSON to `take` until the stream ends. A line that is no object comes as
--- false, with a code that says why.
---@param take fun(record: table|false, line: integer, code?: core.SkipCode)
function Stream:each_record(take)
  local reader = json.reader()
  local function next_record()
    return reader:next(true)
  end
  repeat
    local chunk = self:read()
    if chunk then
      reader:feed(chunk)
    else
      reader:finish()
    end
    for record, line, code in next_record do
      take(record, line, code)
    end
  until not chunk
end

--- Reads to the end, and keeps only the last `keep_bytes` if that is given.
---@param keep_bytes? integer
---@return string
function Stream:read_all(keep_bytes)
  local chunks, size = {}, 0
  for chunk in self:chunks() do
    chunks[#chunks + 1], size = chunk, size + #chunk
    while keep_bytes and size - #chunks[1] >= keep_bytes do
      size = size - #table.remove(chunks, 1)
    end
  end
  return table.concat(chunks):sub(-(keep_bytes or size))
end

---@private
---@param bytes string
---@return boolean
function Stream:write_now(bytes)
  local written = 0
  while self.fd and written < #bytes do
    local count, message = fd.write(self.fd, bytes, written)
    if count == nil then
      self.failure = message
      return false
    elseif count then
      written = written + count
    else
      self:wait(loop.writable)
    end
  end
  return written == #bytes
end

--- Queues bytes behind those sent before. The future says whether the reader took them all.
---@param bytes string
---@return async.Future
function Stream:send(bytes)
  table.insert(self.queue, bytes)
  self.flushed = self.flushed
    or async.spawn(function()
      local taken = true
      while taken and #self.queue > 0 do
        taken = self:write_now(table.remove(self.queue, 1))
      end
      self.queue, self.flushed = {}, nil
      return taken
    end)
  return self.flushed
end

--- Closes the stream once everything that was sent is written.
function Stream:finish()
  async.spawn(function()
    self:send(""):await()
    self:close()
  end)
end

--- A task that is reading it sees the end.
function Stream:close()
  for watch, ready in pairs(self.waits) do
    watch:close()
    ready:resolve()
  end
  if self.fd and not self.borrowed then
    fd.close(self.fd)
  end
  self.fd = nil
end
Stream.__close = Stream.close

return stream
