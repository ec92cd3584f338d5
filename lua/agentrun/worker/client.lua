-- The supervisor's side of a script worker. Nothing that comes from it is trusted.

local async = require("agentrun.base.async")
local child = require("agentrun.core.child")
local fd = require("agentrun.core.fd")
local json = require("agentrun.core.json")
local loop = require("agentrun.core.loop")
local stream = require("agentrun.base.stream")
local system = require("agentrun.core.system")
local wire = require("agentrun.worker.wire")

local client = {}

--- Whether the user has turned the sandbox off. Only then does a worker start on a system that has
--- no seccomp. A script cannot say so, as it takes a worker to read one.
client.is_sandbox_off = false

--- A worker stops itself after 5 s of computing, but a script shares its Lua state and can keep it
--- from that, or leave it waiting. So a call also has this many seconds by our own clock.
local PATIENCE_S, HURRIED_PATIENCE_S = 120, 3

--- No worker has the memory for a longer one.
local MAX_FRAME_BYTES = 512 << 20
--- In one message: a script's tables may share parts, which JSON writes out each time.
local MAX_VALUES = 8000000

--- Answers a question from the worker, with raw bytes if need be. Raise a string to refuse it.
---@alias agentrun.Answerer fun(argument: any, asker: agentrun.Worker): any, string?

---@class agentrun.Worker
---@field answerers table<string, agentrun.Answerer?>
---@field failure? string why it is gone
---@field allowance_ms? integer for how long one call may keep asking
---@field known_checks? table the list of checks of the run that it was last given
---@field known_tests? agentrun.Test[] likewise
---@field is_judging? boolean whether a policy or a `verdict` hook is running in it
---@field may_ask? agentrun.SecondAgent whom the policy that is running may still ask
---@field is_projects? boolean whether a project's script runs in it
---@field private process core.Child
---@field private socket agentrun.Stream
---@field private stderr agentrun.Stream
---@field private calls async.Future[] oldest first
---@field private asking? async.Future
---@field private asking_since_ms integer
---@field private received string
---@field private taken integer how much of `received` has been read
---@field private is_answering? boolean
---@field private waited_s integer for the oldest call, without the time of our own answers
---@field private patience_s integer
---@field package clock core.Watch
local Worker = {}
Worker.__index = Worker

--- One of a script's functions, which lives in its worker.
---@class agentrun.Handle
---@field worker agentrun.Worker
---@field number integer
local Handle = {}

---@param value any
---@return boolean
function client.is_handle(value)
  return getmetatable(value) == Handle
end

---@private
---@param length integer
---@return string?
function Worker:read(length)
  local size = #self.received - self.taken
  if size < length then
    local chunks = { size > 0 and self.received:sub(self.taken + 1) or nil }
    while size < length do
      local chunk = self.socket:read()
      if not chunk then
        return nil
      end
      chunks[#chunks + 1], size = chunk, size + #chunk
    end
    self.received, self.taken = chunks[2] and table.concat(chunks) or chunks[1], 0
  end
  self.taken = self.taken + length
  return self.received:sub(self.taken - length + 1, self.taken)
end

---@private
---@param message table
---@param bytes? string
function Worker:send(message, bytes)
  self.socket:send(wire.head(message, bytes or ""))
  self.socket:send(bytes or "")
end

---@private
---@return string?
function Worker:read_frame()
  local header = self:read(string.packsize(wire.LENGTH))
  local length = header and string.unpack(wire.LENGTH, header)
  return length and length <= MAX_FRAME_BYTES and self:read(length) or nil
end

---@private
---@param message { question: any, argument: any }
function Worker:answer(message)
  self.is_answering = true
  local answered, answer, bytes = pcall(self.answerers[message.question] or function()
    error("this is not possible here", 0)
  end, message.argument, self)
  self.is_answering = false
  local refusal = type(answer) == "table" and answer.detail or tostring(answer)
  self:send(answered and { answer = answer } or { error = refusal }, bytes)
end

--- A call's time starts with its first question: only those can make it last without computing.
---@private
---@return number
function Worker:deadline_ms()
  if self.asking ~= self.calls[1] then
    self.asking, self.asking_since_ms = self.calls[1], system.monotonic_ms()
  end
  return self.asking_since_ms + (self.allowance_ms or math.huge)
end

---@private
---@param succeeded boolean
---@param result any
function Worker:settle_oldest(succeeded, result)
  self.waited_s = 0
  table.remove(self.calls, 1):resolve(succeeded, result)
end

--- Seconds are counted, not read off a clock, so that a suspended run is not taken for a stuck one.
---@package
function Worker:count_second()
  if self.calls[1] and not self.is_answering then
    self.process:resume()
    self.waited_s = self.waited_s + 1
    if self.waited_s > self.patience_s then
      self:close(("a script did not answer within %d s"):format(self.patience_s))
    end
  end
end

--- From now on, a call is not waited for long.
function Worker:hurry()
  self.patience_s = HURRIED_PATIENCE_S
end

---@package
function Worker:listen()
  while true do
    local text = self:read_frame()
    local message = text and self:read_frame() and json.decode(text, false, MAX_VALUES)
    if type(message) ~= "table" or not self.calls[1] then
      break
    elseif message.question and system.monotonic_ms() > self:deadline_ms() then
      self.failure = "a script used the sandbox for longer than --check-timeout in one call"
      break
    elseif message.question then
      self:answer(message)
    elseif message.error then
      self:settle_oldest(false, tostring(message.error))
    else
      self:settle_oldest(true, message.result)
    end
  end
  self.process:close()
  local last_words = self.stderr:read_all(1000)
  self:close(last_words ~= "" and last_words or "the script's process ended unexpectedly")
end

---@return agentrun.Worker?, string?
function client.start()
  local ours, theirs = fd.socket_pair()
  local errors, their_errors = fd.pipe()
  if not ours or not errors then
    return nil, tostring(ours and their_errors or theirs)
  end
  ---@cast theirs integer
  ---@cast their_errors integer
  local arguments = { "__worker", client.is_sandbox_off and "optional" or "required" }
  local process, message =
    child.start({ arguments = arguments, socket = theirs, stderr = their_errors })
  fd.close(theirs)
  fd.close(their_errors)
  if not process then
    return nil, message
  end
  local worker = setmetatable({
    process = process,
    socket = stream.own(ours),
    stderr = stream.own(errors),
    calls = {},
    received = "",
    taken = 0,
    answerers = {},
    waited_s = 0,
    patience_s = PATIENCE_S,
  }, Worker)
  worker.clock = loop.timer(1000, function()
    worker:count_second()
  end, true)
  async.spawn(worker.listen, worker)
  return worker
end

--- Starts a call without waiting for it.
---@param method string
---@param arguments? any
---@param bytes? string
---@return async.Future
function Worker:post(method, arguments, bytes)
  local answer = async.future()
  if self.failure then
    answer:resolve(false, self.failure)
  else
    self:send({ method = method, arguments = arguments }, bytes)
    table.insert(self.calls, answer)
  end
  return answer
end

--- Like pcall: true and the result, or false and a message.
---@param method string
---@param arguments? any
---@param bytes? string
---@return boolean, any
function Worker:call(method, arguments, bytes)
  return self:post(method, arguments, bytes):await()
end

--- Calls a method that describes a script's value, and rebuilds the value with handles in it.
---@param method string
---@param arguments? any
---@param bytes? string
---@return boolean, any
function Worker:fetch(method, arguments, bytes)
  local succeeded, description = self:call(method, arguments, bytes)
  if not succeeded then
    return false, description
  end
  return pcall(self.rebuild, self, description)
end

--- The value that this worker has described, with handles for its functions.
---@param description any
---@return any
function Worker:rebuild(description)
  return wire.rebuild(description, function(number)
    return setmetatable({ worker = self, number = number }, Handle)
  end)
end

--- Kills the worker. Calls that are under way fail with `why`.
---@param why? string
function Worker:close(why)
  self.failure = self.failure or why or "the script was stopped"
  self.clock:close()
  self.process:close()
  self.socket:close()
  self.stderr:close()
  while self.calls[1] do
    table.remove(self.calls, 1):resolve(false, self.failure)
  end
end

return client
