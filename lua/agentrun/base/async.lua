-- Tasks that read as straight code: each is a coroutine that waits on the event loop.

local failure = require("agentrun.base.failure")
local loop = require("agentrun.core.loop")

local async = {}

---@type thread[]
local ready = {}

--- Suspended tasks, held here so that the watches on their stacks are not collected.
---@type table<thread, true>
local waiting = {}

--- What a task raised while nobody was waiting for it.
---@type any
local unhandled

--- A value that arrives later. Only the first `resolve` counts.
---@class async.Future
---@field done boolean
---@field private values? table
---@field private listeners table<function, true>
---@field package failure? any
local Future = {}
Future.__index = Future

---@return async.Future
function async.future()
  return setmetatable({ done = false, listeners = {} }, Future)
end

function Future:resolve(...)
  if not self.done then
    self.done, self.values = true, table.pack(...)
    for listener in pairs(self.listeners) do
      listener()
    end
  end
end

--- Waits until one of the futures is done, and returns it.
---@param ... async.Future
---@return async.Future
function async.first(...)
  local futures, task = { ... }, coroutine.running()
  local function wake()
    if waiting[task] then
      waiting[task], ready[#ready + 1] = nil, task
    end
  end
  while true do
    for _, future in ipairs(futures) do
      if future.done then
        return future
      end
    end
    Future.listen(futures, wake, true)
    waiting[task] = true
    coroutine.yield()
    Future.listen(futures, wake, nil)
  end
end

---@package
---@param futures async.Future[]
---@param listener function
---@param listening true?
function Future.listen(futures, listener, listening)
  for _, future in ipairs(futures) do
    future.listeners[listener] = listening
  end
end

--- Returns the values, or raises what the future's task raised.
---@return any ...
function Future:await()
  if not self.done then
    async.first(self)
  end
  if self.failure ~= nil then
    unhandled = unhandled ~= self.failure and unhandled or nil
    error(self.failure, 0)
  end
  return table.unpack(self.values, 1, self.values.n)
end

--- Waits for at most this long, and says whether the future is done.
---@param timeout_ms integer
---@return boolean
function Future:within(timeout_ms)
  local expired = async.future()
  local _ <close> = loop.timer(timeout_ms, function()
    expired:resolve()
  end)
  async.first(self, expired)
  return self.done
end

--- Starts a task. If it raises and nobody is awaiting it, `async.run` raises.
---@param body function
---@param ... any
---@return async.Future
function async.spawn(body, ...)
  local future, arguments = async.future(), table.pack(...)
  local function settle(succeeded, ...)
    if not succeeded then
      future.failure = ...
      unhandled = unhandled or future.failure
    end
    future:resolve(...)
  end
  ready[#ready + 1] = coroutine.create(function()
    settle(xpcall(body, failure.trace, table.unpack(arguments, 1, arguments.n)))
  end)
  return future
end

--- Starts a task, and returns a function that waits for its value. What it raises is raised only
--- there, so nobody has to wait for it.
---@generic T
---@param body fun(): T
---@return fun(): T wait
---@return async.Future ended
function async.later(body)
  local task = async.spawn(xpcall, body, failure.trace)
  return function()
    local succeeded, result = task:await()
    if not succeeded then
      error(result, 0)
    end
    return result
  end,
    task
end

---@param delay_ms integer
function async.sleep(delay_ms)
  local task = coroutine.running()
  local _ <close> = loop.timer(delay_ms, function()
    waiting[task], ready[#ready + 1] = nil, task
  end)
  waiting[task] = true
  coroutine.yield()
end

local function run_ready()
  while #ready > 0 do
    local tasks = ready
    ready = {}
    for _, task in ipairs(tasks) do
      assert(coroutine.resume(task))
    end
  end
end

--- Runs `body` as a task, and the event loop until it has returned.
---@param body function
---@param ... any
---@return any ...
function async.run(body, ...)
  local main = async.spawn(body, ...)
  while true do
    run_ready()
    if unhandled ~= nil then
      local fault = unhandled
      unhandled = nil
      error(fault, 0)
    elseif main.done then
      return main:await()
    end
    assert(loop.step(), "every task is waiting for another")
  end
end

return async
