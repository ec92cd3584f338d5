-- A connection to a workspace's warden: JSON messages, which may carry descriptors.

local async = require("agentrun.base.async")
local fd = require("agentrun.core.fd")
local files = require("agentrun.base.files")
local json = require("agentrun.core.json")
local loop = require("agentrun.core.loop")
local socket = require("agentrun.core.socket")

local wire = { VERSION = 1 }

local SOCKET = "live/control"
local RESUME_INTERVAL_MS = 500

---@class workspace.Wire
---@field fd? integer nil once it is closed
---@field package leads_to_warden? boolean
---@field private watch? core.Watch
---@field package closed async.Future
local Wire = {}
Wire.__index = Wire

---@param descriptor integer
---@return workspace.Wire
function wire.own(descriptor)
  return (setmetatable({ fd = descriptor, closed = async.future() }, Wire))
end

--- Listens at a workspace's socket, or connects to it.
---@param site workspace.Site
---@param open fun(name: string): integer?, string?
---@return integer?, string?
function wire.at(site, open)
  return files.at_socket(site.folder, SOCKET, open)
end

--- Nil if no warden is there.
---@param site workspace.Site
---@return workspace.Wire?
function wire.connect(site)
  local descriptor = wire.at(site, socket.connect)
  if not descriptor then
    return nil
  end
  local connection = wire.own(descriptor)
  connection.leads_to_warden = true
  return connection
end

--- A warden that somebody has stopped would hold up every command in its workspace.
---@private
function Wire:resume_warden()
  if self.leads_to_warden and self.fd then
    socket.resume_peer(self.fd)
  end
end

---@param message table
---@param descriptors? integer[]
---@return boolean
function Wire:send(message, descriptors)
  self:resume_warden()
  return self.fd ~= nil and socket.send(self.fd, json.encode(message), descriptors)
end

--- Nil if the other side is gone, or is silent for too long.
---@param timeout_ms? integer
---@return table? message
---@return integer[] descriptors
function Wire:receive(timeout_ms)
  if not self.fd then
    return nil, {}
  end
  local ready = async.future()
  local watch <close> = loop.readable(self.fd, function()
    ready:resolve(true)
  end)
  self.watch = watch
  local _ <close> = timeout_ms and loop.timer(timeout_ms, function()
    ready:resolve(false)
  end)
  if timeout_ms and self.leads_to_warden then
    async.spawn(function()
      while not ready:within(RESUME_INTERVAL_MS) and self.fd do
        self:resume_warden()
      end
    end)
  end
  if async.first(self.closed, ready) == self.closed or not ready:await() then
    return nil, {}
  end
  local text, descriptors = socket.receive(self.fd)
  local message = text and json.decode(text, true)
  return type(message) == "table" and message or nil, descriptors
end

function Wire:close()
  self.closed:resolve()
  if self.watch then
    self.watch:close()
  end
  if self.fd then
    fd.close(self.fd)
  end
  self.fd = nil
end
Wire.__close = Wire.close

return wire
