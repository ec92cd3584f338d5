-- A conversation from the user's side: an ordinary run in a process of its own.

local async = require("agentrun.base.async")
local claims = require("agentrun.project.claims")
local events = require("agentrun.events")
local json = require("agentrun.core.json")
local lines = require("agentrun.base.text.lines")
local loop = require("agentrun.core.loop")
local subcommand = require("agentrun.run.subcommand")
local tables = require("agentrun.base.tables")

local remote = {}

local WAIT_POLL_MS = 500

--- Whoever takes a batch may wait for the disk, so one that has fallen behind gets larger ones.
local BATCH_BYTES = 128 * 1024

---@class agentrun.Remote
---@field ended async.Future its process is gone, and all its events have been taken
---@field package command agentrun.Subcommand
---@field package has_spoken async.Future
local Remote = {}
Remote.__index = Remote

--- A run has no events until it has its workdir, so its wait for that is told from here.
---@param self agentrun.Remote
---@param take fun(lines: string[])
local function tell_wait(self, take)
  while not self.has_spoken:within(WAIT_POLL_MS) do
    local other = claims.awaited_by(self.command.pid)
    if other then
      local notice = { level = "warning", code = "workdir", message = claims.describe_wait(other) }
      take({ json.encode(events.make("notice", notice)) })
      return
    end
  end
end

--- Starts a run that shares our standard error. `take` gets its events as whole lines, as many as
--- arrived together. It may wait, which holds the run back.
---@param arguments string[] the runtime and its options
---@param take fun(lines: string[])
---@return agentrun.Remote?, string?
function remote.start(arguments, take)
  local words = tables.concat({ "run", "--input=jsonl", "--format=jsonl" }, arguments)
  local command, message = subcommand.start(words)
  if not command then
    return nil, message
  end
  local self = setmetatable({ command = command, has_spoken = async.future() }, Remote)
  local telling = async.spawn(tell_wait, self, take)
  self.ended = async.spawn(function()
    local _ <close> = command
    local function next_chunk()
      local chunk = command.output:read_arrived(BATCH_BYTES)
      self.has_spoken:resolve()
      telling:await()
      return chunk
    end
    for batch in lines.batches(next_chunk) do
      take(batch)
    end
  end)
  return self, nil
end

---@param command table
function Remote:send(command)
  self.command.input:send(json.encode(command) .. "\n")
end

--- A run that still waits for its workdir reads no command, and has done nothing, so it is ended.
function Remote:interrupt()
  self:send({ type = "interrupt" })
  async.spawn(function()
    while not self.has_spoken.done do
      if claims.awaited_by(self.command.pid) then
        return self:signal(loop.SIGINT)
      end
      self.has_spoken:within(WAIT_POLL_MS)
    end
  end)
end

--- Ends its input, so that it finishes its exchange and goes on to its checks.
function Remote:finish()
  self.command.input:finish()
end

---@param number integer
function Remote:signal(number)
  self.command:signal(number)
end

return remote
