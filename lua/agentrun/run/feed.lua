-- Carries a runtime's output to its adapter in a worker, and the adapter's calls to a ledger.

local async = require("agentrun.base.async")
local calls = require("agentrun.events.calls")
local failure = require("agentrun.base.failure")

local feed = {}

--- So many chunks may be on their way, so that neither process waits out a pause of the other.
local CHUNKS_IN_FLIGHT = 4

---@class agentrun.Feed
---@field on_progress? fun() called after each batch of calls has been applied
---@field mode? agentrun.TaskConversation
---@field task? agentrun.Task the latest
---@field private worker agentrun.Worker
---@field private ledger agentrun.Ledger
---@field private redactor agentrun.Redactor
---@field private stop agentrun.Stop
---@field private selection table what makes the worker begin its mapping
---@field private wants_exit boolean
---@field private is_broken? boolean the adapter has raised
---@field private has_finished? boolean a process's output has ended
---@field private in_flight async.Future[]
local Feed = {}
Feed.__index = Feed

---@param run agentrun.RunState
---@param runtime agentrun.Runtime
---@param cwd? string
---@return agentrun.Feed
function feed.open(run, runtime, cwd)
  local numbers, worker = {}, nil
  for name, handle in pairs(runtime.handles) do
    numbers[name], worker = handle.number, handle.worker
  end
  worker = worker or run.workers:start()
  local mapping = runtime.two_way and runtime.two_way.module
    or runtime.builtin and "agentrun.adapters." .. runtime.builtin
  local protocol = runtime.two_way and runtime.two_way.protocol
  local state = { cwd = cwd, model = run.config.values.model, protocol = protocol }
  local selection = { mapping = mapping, handles = numbers, state = state }
  worker:post("adapter.select", selection)
  local wants_exit = runtime.handles.exited ~= nil
    or mapping ~= nil and require(mapping).exited ~= nil
  return setmetatable({
    worker = worker,
    ledger = run.ledger,
    redactor = run.redactor,
    stop = run.stop,
    selection = selection,
    wants_exit = wants_exit,
    in_flight = {},
  }, Feed)
end

--- Asks the adapter for the command that carries out a task. Each process is mapped afresh.
---@param task agentrun.Task
---@return any
function Feed:command(task)
  self.task, task.conversation = task, self.mode
  if self.has_finished or task.resume then
    self.selection.state.resumed = task.resume ~= nil
    self.worker:post("adapter.select", self.selection)
    self.ledger:restart()
  end
  self.has_finished = false
  local succeeded, command = self.worker:call("adapter.command", task)
  failure.unless("script", succeeded and command, command)
  if type(command) == "table" and command.refusal then
    failure.raise("usage", "%s", command.refusal)
  end
  return command
end

--- The output was masked as it came, but an adapter may have joined the pieces of a secret.
---@param account agentrun.Ledger
---@param made any
---@param redactor agentrun.Redactor
---@return any failure what the adapter raised after these calls
local function apply_all(account, made, redactor)
  local list, position = made.calls, 1
  while list[position] ~= nil do
    local call
    call, position = calls.unpack(list, position)
    if call.call == "text" or call.call == "result" then
      call.text = redactor:text(call.text)
    end
    account:enter(call)
  end
  return made.failure
end

---@private
---@param method string
---@param chunk? string
---@param request? table
function Feed:carry(method, chunk, request)
  local succeeded, made = self.worker:call(method, request, chunk)
  if self.is_broken then
    return
  end
  local fault = not succeeded and made
  if succeeded then
    fault = select(2, pcall(apply_all, self.ledger, made, self.redactor))
  end
  if fault then
    self.is_broken = true
    self.stop:fail_script(tostring(fault))
  else
    self:nudge()
  end
end

--- Has the process steered anew, after something that it may be waiting for.
function Feed:nudge()
  if self.on_progress then
    self.on_progress()
  end
end

--- Gives a two-way adapter a command to pass on, without waiting.
---@param command agentrun.InputCommand
function Feed:tell(command)
  if not (self.has_finished or self.is_broken) then
    table.insert(self.in_flight, async.spawn(self.carry, self, "adapter.input", nil, command))
  end
end

---@private
---@param method string
---@param chunk? string
---@param allowed integer how many may still be in flight on return
function Feed:send(method, chunk, allowed)
  if not self.is_broken then
    table.insert(self.in_flight, async.spawn(self.carry, self, method, chunk))
  end
  while #self.in_flight > allowed do
    table.remove(self.in_flight, 1):await()
  end
end

---@param chunk string
function Feed:push(chunk)
  self:send("adapter.feed", chunk, CHUNKS_IN_FLIGHT - 1)
end

--- Says that the output has ended, and closes what the runtime left open.
function Feed:finish()
  self.has_finished = true
  self:send("adapter.finish", nil, 0)
  self.ledger:close()
end

--- Says how the runtime ended, to an adapter that asks.
---@param exit agentrun.Exit
function Feed:exited(exit)
  self.on_progress = nil
  if self.wants_exit and not self.is_broken then
    self:carry("adapter.exited", nil, exit)
  end
end

return feed
