-- Passes our streams through to a command. It never gets the user's terminal or files themselves,
-- through which it could type into the shell or reopen what it should only read.

local async = require("agentrun.base.async")
local clocks = require("agentrun.run.clocks")
local console = require("agentrun.base.console")
local failure = require("agentrun.base.failure")
local fd = require("agentrun.core.fd")
local fs = require("agentrun.core.fs")
local keyboard = require("agentrun.run.hosts.keyboard")
local loop = require("agentrun.core.loop")
local output = require("agentrun.core.output")
local signals = require("agentrun.base.signals")
local stream = require("agentrun.base.stream")

local relay = {}

local CANNOT_RUN, NOT_FOUND = 126, 127

---@param scope agentrun.Scope
---@param to agentrun.Stream
function relay.forward_input(scope, to)
  local input = scope.closers:own(stream.borrow(console.STDIN))
  async.spawn(function()
    for chunk in input:chunks() do
      if not (keyboard.takes(chunk) or to:send(chunk):await()) then
        break
      end
    end
    to:finish()
  end)
end

--- A pipe is passed as it is, so that the command takes no more from it than it reads.
---@return integer?
function relay.direct_input()
  return fd.is_pipe(console.STDIN) and console.STDIN or nil
end

--- Gives the command a terminal of the sandbox's, in place of each stream that is the user's.
---@param scope agentrun.Scope
---@param box agentrun.Box
---@param spawn agentrun.Spawn
---@return agentrun.Stream? ours, integer? theirs
local function attach_terminal(scope, box, spawn)
  if not fd.is_terminal(console.STDOUT) then
    return nil
  end
  local ours, theirs = failure.unless("sandbox", box.core:terminal())
  local terminal = scope.closers:own(stream.own(ours))
  output.copy_terminal_modes(console.STDOUT, theirs)
  output.copy_terminal_size(console.STDOUT, ours)
  scope.closers:own(loop.signal(loop.SIGWINCH, function()
    output.copy_terminal_size(console.STDOUT, ours)
  end))

  spawn.stdout, spawn.stderr = theirs, console.is_joined and theirs or nil
  if fd.is_terminal(console.STDIN) then
    spawn.stdin = theirs
    output.take_terminal(console.STDIN, "raw")
    console.is_raw = true
    relay.forward_input(scope, terminal)
  end
  return terminal, theirs
end

local function release_terminal()
  output.release_terminal()
  console.is_raw = false
end

---@param on_output fun()
---@param process agentrun.Process
---@param from? agentrun.Stream
---@param write fun(text: string)
---@return async.Future
local function copy(on_output, process, from, write)
  return async.spawn(function()
    for chunk in from and from.read or function() end, from do
      on_output()
      write(chunk)
      console.wait_for_room(process.ended)
    end
  end)
end

--- Runs the command to its end, and returns its exit code as a shell would.
---@param scope agentrun.Scope
---@param confined agentrun.Confinement
---@param argv string[]
---@param approvals? agentrun.Approvals
---@return integer
function relay.run(scope, confined, argv, approvals)
  local spawn = {
    argv = argv,
    env = confined.environment.variables,
    stderr = console.is_joined and "stdout" or nil,
  }
  local terminal, their_terminal = attach_terminal(scope, confined.box, spawn)
  spawn.stdin = spawn.stdin or relay.direct_input()
  local process <close>, message, code = confined.box:spawn(spawn)
  if their_terminal then
    fd.close(their_terminal)
  end
  if not process then
    release_terminal()
    scope.log:stderr(("agentrun: %s\n"):format(message))
    return code == fs.ENOENT and NOT_FOUND or CANNOT_RUN
  end
  scope.stop:supervise(process)
  process.job:set_clock("timeout", scope.config.values.timeout)
  local function restart_idle_clock()
    local is_excused = approvals and approvals:is_waiting()
    process.job:set_clock("idle", not is_excused and scope.config.values.idle_timeout or nil)
  end
  restart_idle_clock()
  local _ <close> = approvals and approvals:watch(restart_idle_clock)
  if process.stdin then
    relay.forward_input(scope, process.stdin)
  end

  process.stdout = process.stdout or terminal
  local outcome = process:wait(
    copy(restart_idle_clock, process, process.stdout, console.out),
    copy(restart_idle_clock, process, process.stderr, console.err)
  )
  if terminal then
    console.flush(scope.stop.halted, 1000)
    release_terminal()
  end
  if outcome.expired then
    scope.findings:add(clocks.timeout_finding(scope.config, outcome.expired))
  end
  return outcome.exit_code or signals.exit_code(outcome.signal)
end

return relay
