-- The runtime's processes in a conversation: how each is started, prompted and interrupted.
--
-- A two-way runtime stays up between prompts. Any other is started for each prompt, in the same
-- sandbox and with its transcript resumed.

local agent = require("agentrun.run.agent")
local encoding = require("agentrun.base.text.encoding")
local launches = require("agentrun.run.launch")
local loop = require("agentrun.core.loop")
local tables = require("agentrun.base.tables")

local processes = {}

--- How long a two-way runtime may take over an interrupt, before it is stopped.
local INTERRUPT_PATIENCE_MS = 10000

---@class agentrun.RuntimeProcesses
---@field job agentrun.Job
---@field current? agentrun.Process it may have exited, and not be judged yet
---@field private run agentrun.RunState
---@field private mode agentrun.ConversationMode
---@field private feed agentrun.Feed
---@field private impatience? core.Watch
---@field private told string[] the exchanges so far, for a runtime that cannot resume
local Processes = {}
Processes.__index = Processes

---@param run agentrun.RunState
---@param job agentrun.Job
---@param feed agentrun.Feed
---@return agentrun.RuntimeProcesses
function processes.new(run, job, feed)
  return setmetatable({ run = run, job = job, mode = job.mode, feed = feed, told = {} }, Processes)
end

---@return boolean
function Processes:is_up()
  return self.current ~= nil and self.current.job:is_running()
end

--- The command for a prompt, which goes on from the earlier ones.
---@private
---@param confined agentrun.RunSandbox
---@param prompt agentrun.Prompt
---@return agentrun.Launch
function Processes:relaunch(confined, prompt)
  local job = self.job
  job.resume = job.keep_session and self.run.ledger.session_id or job.resume
  job.prompt, job.images = prompt.text, self.mode.is_two_way and {} or prompt.images
  if self.told[1] and not job.resume then
    local earlier = table.concat(self.told, "\n\n")
    job.prompt = ("The conversation so far:\n\n%s\n\nUser: %s"):format(earlier, prompt.text)
  end
  return launches.build(self.run, job, confined, self.feed)
end

--- Runs one process to its end.
---@param confined agentrun.RunSandbox
---@param launch agentrun.Launch for a conversation that has no user
---@param prompt agentrun.Prompt
---@param raw? file*
---@param talker agentrun.Talker
---@return agentrun.AgentFacts
function Processes:attend(confined, launch, prompt, raw, talker)
  if self.mode.has_user then
    launch = self:relaunch(confined, prompt)
  end
  if self.mode.is_two_way then
    launch = tables.merge(launch, { input = "", interactive = true })
  end
  local facts = agent.attend(self.run, confined, launch, self.feed, raw, talker)
  self.current = nil
  return facts or {}
end

---@param process agentrun.Process
---@param prompt agentrun.Prompt the one that it was started for
function Processes:started(process, prompt)
  self.current = process
  if self.mode.is_two_way then
    self.feed:tell({ type = "start", task = self.feed.task })
    self:send_prompt(prompt)
  end
end

---@param prompt agentrun.Prompt
function Processes:send_prompt(prompt)
  local images = tables.collect(prompt.images, function(image)
    return { media_type = image.media_type, base64 = encoding.base64(image.bytes) }
  end)
  local text = launches.prompt(self.job, prompt.text)
  self.feed:tell({ type = "prompt", text = text, images = images })
end

function Processes:interrupt()
  local job = assert(self.current).job
  if self.mode.is_two_way then
    self.feed:tell({ type = "interrupt" })
    self.impatience = loop.timer(INTERRUPT_PATIENCE_MS, function()
      job:stop(loop.SIGTERM)
    end)
  else
    job:stop(loop.SIGINT)
  end
end

--- An interrupt has then had its effect.
function Processes:exchange_ended()
  if self.impatience then
    self.impatience:close()
  end
end

--- Tells a two-way runtime that no prompt will follow.
function Processes:let_go()
  self.run.ledger.done = true
  self.feed:nudge()
end

--- Keeps a finished exchange for the next process, unless the runtime will remember it.
---@param prompt agentrun.Prompt
function Processes:note_down(prompt)
  local run = self.run
  if self.job.keep_session and run.ledger.session_id then
    return
  elseif self.job.needs_session and run.ledger.run.answered and not self.told[1] then
    run.log:notice("warning", "session", "the session is not saved: the runtime keeps none")
  end
  local answer = run.ledger.run.result or "(no answer)"
  table.insert(self.told, ("User: %s\n\nYou: %s"):format(prompt.text, answer))
end

return processes
