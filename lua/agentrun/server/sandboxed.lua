-- A client's commands. Each is an `agentrun exec` under the server's options, so it can read, write
-- and reach what an agent in that folder could, and no more.

local async = require("agentrun.base.async")
local failure = require("agentrun.base.failure")
local folders = require("agentrun.server.folders")
local gate = require("agentrun.server.gate")
local loop = require("agentrun.core.loop")
local options = require("agentrun.config.options")
local subcommand = require("agentrun.run.subcommand")
local system = require("agentrun.core.system")
local tables = require("agentrun.base.tables")

local sandboxed = { REFUSED = 125 }

local MAX_AT_ONCE = 16
local DEFAULT_TIMEOUT_MS, DEFAULT_MAX_BYTES = 300000, 1 << 20
local SHOWN_BYTES = 1000

local GROUPS = { limits = true, sandbox = true, network = true, variables = true, config = true }

---@class server.Command
---@field argv string[]
---@field input? string
---@field timeout_ms? integer
---@field max_bytes? integer of each stream; the rest is dropped
---@field take? fun(chunk: string): boolean gets the output instead, until it says to stop
---@field unless? async.Future stops it
---@field writable? string a folder of ours that it may also write
---@field read_only? boolean

---@class server.Result
---@field exit_code integer
---@field timed_out boolean
---@field duration_ms integer
---@field stdout string
---@field stderr string
---@field is_stdout_cut boolean
---@field is_stderr_cut boolean

local take_slot = gate(MAX_AT_ONCE)

---@param server server.Server
---@param directory string
---@param command server.Command
---@return string[]
local function words_for(server, directory, command)
  local config, given = folders.configure(server, directory, { read_only = command.read_only })
  if config.values.copy then
    failure.raise("conflict", "this project works on throwaway copies, so nothing would be kept")
  end
  for key in pairs(given) do
    given[key] = GROUPS[options.by_key[key].group] and given[key] or nil
  end
  -- A workspace's services may write, so it would turn away a command that must not.
  given.no_workspace = command.read_only or given.no_workspace
  given.allow_write = tables.concat(given.allow_write or {}, { command.writable })
  return tables.concat({ "exec" }, subcommand.words_of(given), { "--" }, command.argv)
end

---@param from agentrun.Stream
---@param max_bytes integer
---@return string, boolean is_cut
local function read_up_to(from, max_bytes)
  local chunks, size = {}, 0
  for chunk in from:chunks() do
    chunks[#chunks + 1], size = size < max_bytes and chunk or nil, size + #chunk
  end
  return table.concat(chunks):sub(1, max_bytes), size > max_bytes
end

---@param from agentrun.Stream
---@param take fun(chunk: string): boolean
---@param stop fun()
---@return string, boolean
local function pass_on(from, take, stop)
  for chunk in from:chunks() do
    if not take(chunk) then
      stop()
      break
    end
  end
  return read_up_to(from, 0)
end

--- Runs any command of agentrun's to its end.
---@param server server.Server
---@param words string[]
---@param command server.Command|{}
---@return server.Result
function sandboxed.capture(server, words, command)
  local _ <close> = take_slot()
  local started_ms, result = system.monotonic_ms(), { timed_out = false }
  local child <close> = failure.unless("unavailable", subcommand.start(words, true))
  local function stop()
    child:signal(loop.SIGTERM)
  end
  local _ <close> = loop.timer(command.timeout_ms or DEFAULT_TIMEOUT_MS, function()
    result.timed_out = true
    stop()
  end)
  child.input:send(command.input or "")
  child.input:finish()

  local max_bytes = command.max_bytes or DEFAULT_MAX_BYTES
  local errors = async.spawn(read_up_to, child.errors, max_bytes)
  local output = command.take and async.spawn(pass_on, child.output, command.take, stop)
    or async.spawn(read_up_to, child.output, max_bytes)
  if async.first(output, server.stopped, command.unless) ~= output then
    stop()
  end
  result.stdout, result.is_stdout_cut = output:await()
  result.stderr, result.is_stderr_cut = errors:await()
  result.exit_code, result.duration_ms = child:close(), system.monotonic_ms() - started_ms
  return result
end

---@param server server.Server
---@param directory string the sandbox's workdir
---@param command server.Command
---@return server.Result
function sandboxed.run(server, directory, command)
  for _, word in ipairs(command.argv) do
    failure.unless("invalid_request", not word:find("%z"), "a path or an argument holds a NUL")
  end
  return sandboxed.capture(server, words_for(server, directory, command), command)
end

--- Why a command has failed, in its own last words.
---@param result server.Result
---@return string
function sandboxed.complaint(result)
  return result.timed_out and "it took too long"
    or result.stderr:sub(-SHOWN_BYTES):match("%S.*%S")
    or ("it exited with %d"):format(result.exit_code)
end

return sandboxed
