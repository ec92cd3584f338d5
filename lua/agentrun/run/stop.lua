-- Stopping: on a signal, or on a finding that nothing can get past.

local async = require("agentrun.base.async")
local console = require("agentrun.base.console")
local failure = require("agentrun.base.failure")
local loop = require("agentrun.core.loop")
local signals = require("agentrun.base.signals")
local system = require("agentrun.core.system")

local stop = {}

---@class agentrun.Stop
---@field halted async.Future nothing more should start
---@field interrupted async.Future gives the signal
---@field deadline_ms? integer when --timeout runs out, once the agent has started
---@field package findings agentrun.Findings
---@field package processes table<agentrun.Process, true>
---@field package signal_watch agentrun.SignalWatch
local Stop = {}
Stop.__index = Stop

--- Has the process stopped when everything is.
---@param process agentrun.Process
function Stop:supervise(process)
  self.processes[process] = true
  if self.halted.done then
    process.job:stop(loop.SIGTERM)
  end
end

--- Records a finding that ends the run, and stops what is running. No check runs after that, so
--- no hook can lift the finding.
---@param finding agentrun.Finding
---@param signal? integer
function Stop:halt(finding, signal)
  finding.fixed = true
  self.findings:add(finding)
  self.halted:resolve()
  for process in pairs(self.processes) do
    process.job:stop(signal or loop.SIGTERM)
  end
end

---@param message string
function Stop:fail_script(message)
  self:halt({ status = "failed", reason = "script", detail = message })
end

--- Leaves the current steps after a halt. The finding is already recorded.
function Stop:check()
  async.sleep(0)
  if self.halted.done then
    failure.raise(failure.HALTED, "stopped")
  end
end

--- What is left of --timeout, which all the runtime's processes share. The first call starts it.
---@param timeout_ms? integer
---@return integer?
function Stop:time_left_ms(timeout_ms)
  if not timeout_ms then
    return nil
  end
  local now_ms = system.monotonic_ms()
  self.deadline_ms = self.deadline_ms or now_ms + timeout_ms
  return math.max(self.deadline_ms - now_ms, 1)
end

---@package
---@param signal integer
---@param passed_on integer what the processes are sent
function Stop:interrupt(signal, passed_on)
  self.interrupted:resolve(signal)
  local finding = { status = "interrupted", reason = "signal", signal = signal }
  finding.exit_code = signals.exit_code(signal)
  self:halt(finding, passed_on)
end

--- From now on a stop signal, or a reader that has gone, halts in place of killing.
---@param findings agentrun.Findings
---@return agentrun.Stop
function stop.new(findings)
  local self = setmetatable({
    findings = findings,
    halted = async.future(),
    interrupted = async.future(),
    processes = setmetatable({}, { __mode = "k" }),
  }, Stop)
  self.signal_watch = signals.on_stop(function(signal)
    -- Whatever has already been told to stop is killed at once.
    for process in pairs(self.processes) do
      if not process.job:is_running() then
        process.job:stop(loop.SIGKILL)
      end
    end
    self:interrupt(signal, signal)
  end)
  async.spawn(function()
    console.broken:await()
    self:interrupt(loop.SIGPIPE, loop.SIGTERM)
  end)
  return self
end

return stop
