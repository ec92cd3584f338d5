-- An open sandbox, and the commands that run in it.

local async = require("agentrun.base.async")
local fd = require("agentrun.core.fd")
local loop = require("agentrun.core.loop")
local moves = require("agentrun.sandbox.move")
local stream = require("agentrun.base.stream")
local tables = require("agentrun.base.tables")

local box = {}

local STREAMS = { "stdin", "stdout", "stderr" }

--- How long output may stay open after a command's tree is gone. Without a sandbox, the command
--- can have handed its pipes to a process that is not its own.
local DRAIN_MS = 1000

local STDERR_KEPT_BYTES = 1 << 20

---@class agentrun.Box
---@field core core.Sandbox
---@field backend string
---@field can sandbox.Abilities its back end's
---@field isolation core.Isolation
---@field workdir string
---@field home string these three are the paths that commands see
---@field tmp string
---@field state_dir string
---@field env table<string, string> what every command gets
---@field tool_env table<string, string> what the toolchains need, unless it is set on purpose
---@field is_closed? boolean
---@field is_over? boolean it is closed, or has been told to end
---@field note? string why there is no sandbox
---@field gaps table<string, string> why a promise of `isolation` does not hold for this plan
---@field mirrored? integer the entries that stand in for caches
---@field caveats string[] what else the user should know
---@field reservation? string why `--sandbox on` does not take it, even without a gap
---@field refusals? agentrun.Refusal[] the back ends that were tried and did not hold
---@field lapses_in? fun(folder: string): boolean whether replacing an entry there ends its rule
---@field shares_loopback? boolean other programs of the host can reach its listeners
---@field keeps_journal? boolean it heeds the option `journal`
---@field stand_in_rules? agentrun.Rules what it has mounted, if it shows the stand-in
---@field move? sandbox.Move its plan's, if it has made it
---@field workspace? string the id of the one whose network it is in
---@field container? container.Container if an engine has made it
local Box = {}
Box.__index = Box

---@class agentrun.Spawn
---@field argv string[]
---@field env? table<string, string> added to the box's
---@field cwd? string the workdir by default
---@field files? table<string, string>
---@field stdin? integer a descriptor to pass on; by default each stream is a new pipe
---@field stdout? integer
---@field stderr? integer|"stdout"

---@class agentrun.Process
---@field job core.Job
---@field ended async.Future gives a core.Outcome when nothing of its tree is left
---@field stdin agentrun.Stream each is there if it is a new pipe
---@field stdout agentrun.Stream
---@field stderr agentrun.Stream
local Process = {}
Process.__index = Process

---@param fields table
---@return agentrun.Box
function box.new(fields)
  return setmetatable(fields, Box)
end

--- Where commands find a path of the plan's.
---@param name string
---@return string
function Box:place_of(name)
  return moves.place_of(self.move, name)
end

--- Gives the process our ends of new pipes, and returns the command's.
---@param process agentrun.Process
---@param spec table
---@return integer[] theirs
---@return string? message
local function connect(process, spec)
  local theirs = {}
  for _, name in ipairs(STREAMS) do
    if not spec[name] then
      local reader, writer = fd.pipe()
      if not reader then
        return theirs, tostring(writer)
      end
      ---@cast writer integer
      local ours, other = reader, writer
      if name == "stdin" then
        ours, other = writer, reader
      end
      process[name], spec[name], theirs[#theirs + 1] = stream.own(ours), other, other
    end
  end
  spec.stderr = spec.stderr == "stdout" and spec.stdout or spec.stderr
  return theirs
end

---@param spawn agentrun.Spawn
---@return agentrun.Process?, string?, integer? errno
function Box:spawn(spawn)
  local process = setmetatable({ ended = async.future() }, Process)
  local spec = tables.merge({ cwd = self.workdir }, spawn)
  spec.cwd = self:place_of(spec.cwd)
  spec.env = tables.merge(self.env, { PWD = spec.cwd }, spawn.env or {})

  local theirs, message = connect(process, spec)
  local job, code
  if not message then
    job, message, code = self.core:spawn(spec, function(outcome)
      process.ended:resolve(outcome)
    end)
  end
  for _, descriptor in ipairs(theirs) do
    fd.close(descriptor)
  end
  if not job then
    process:close()
    return nil, message, code
  end
  process.job = job
  return process
end

--- Waits until the tree is gone and the tasks that read its output have returned.
---@param ... async.Future
---@return core.Outcome
function Process:wait(...)
  local outcome = self.ended:await()
  for _, name in ipairs(STREAMS) do
    if self[name] then
      self[name]:give_up_after(DRAIN_MS)
    end
  end
  for _, reader in ipairs({ ... }) do
    reader:await()
  end
  return outcome
end

--- Kills it if it is still running.
function Process:close()
  for _, name in ipairs({ "job", table.unpack(STREAMS) }) do
    if self[name] then
      self[name]:close()
    end
  end
end
Process.__close = Process.close

---@class agentrun.Capture
---@field argv string[]
---@field env? table<string, string>
---@field cwd? string
---@field stdin? string
---@field stdout_path? string a file of the host that takes the output instead of memory
---@field max_bytes? integer the command is killed if its output grows beyond this
---@field timeout_ms? integer
---@field on_start? fun(process: agentrun.Process)

---@class agentrun.Captured: core.Outcome
---@field stdout string
---@field stderr string

---@param process agentrun.Process
---@param max_bytes? integer
---@return string?, string?
local function output_to_memory(process, max_bytes)
  local chunks, size = {}, 0
  for chunk in process.stdout:chunks() do
    chunks[#chunks + 1], size = chunk, size + #chunk
    if size > (max_bytes or size) then
      return nil, ("the output is larger than %d bytes"):format(max_bytes)
    end
  end
  return table.concat(chunks)
end

---@param process agentrun.Process
---@param name string
---@return string?, string?
local function output_to_file(process, name)
  local file <close>, failure = io.open(name, "wb")
  if not file then
    return nil, "cannot write " .. failure
  end
  file:setvbuf("no")
  for chunk in process.stdout:chunks() do
    local written, message = file:write(chunk)
    if not written then
      return nil, ("cannot write %s: %s"):format(name, message)
    end
  end
  return ""
end

---@param process agentrun.Process
---@param capture agentrun.Capture
---@return string?, string?
local function collect_output(process, capture)
  local output, failure
  if capture.stdout_path then
    output, failure = output_to_file(process, capture.stdout_path)
  else
    output, failure = output_to_memory(process, capture.max_bytes)
  end
  if failure then
    process.job:stop(loop.SIGKILL)
  end
  return output, failure
end

--- Runs a command to its end and returns what it wrote.
---@param capture agentrun.Capture
---@return agentrun.Captured?, string?
function Box:capture(capture)
  local process <close>, message =
    self:spawn({ argv = capture.argv, env = capture.env, cwd = capture.cwd })
  if not process then
    return nil, message
  end
  process.job:set_clock("timeout", capture.timeout_ms)
  if capture.on_start then
    capture.on_start(process)
  end
  process.stdin:send(capture.stdin or "")
  process.stdin:finish()
  local output = async.spawn(collect_output, process, capture)
  local errors = async.spawn(process.stderr.read_all, process.stderr, STDERR_KEPT_BYTES)

  local outcome = process:wait(output, errors)
  local stdout, failure = output:await()
  local stderr = errors:await()
  if #stderr == STDERR_KEPT_BYTES then
    stderr = "[the last 1 MiB]\n" .. stderr
  end
  return stdout and tables.merge(outcome, { stdout = stdout, stderr = stderr }), failure
end

--- Tells it to end, without waiting. It must still be closed.
function Box:dismiss()
  self.is_over = true
  self.core:dismiss()
end

--- Returns when every process in it is gone.
function Box:close()
  self.is_closed, self.is_over = true, true
  self.core:close()
end
Box.__close = Box.close

return box
