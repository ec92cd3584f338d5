-- Drives what the run is about: an agent with one task, a conversation, or a plain command.

local agent = require("agentrun.run.agent")
local feeds = require("agentrun.run.feed")
local launches = require("agentrun.run.launch")
local lazy_require = require("agentrun.base.lazy_require")
local line_feed = require("agentrun.run.lines")
local relay = require("agentrun.run.relay")

local conversations = lazy_require("agentrun.run.conversation")
local screen_session = lazy_require("agentrun.run.screen.session")

local driver = {}

---@class agentrun.Driver
---@field runtime string
---@field protocol? string
---@field job? agentrun.Job the first; nil for a plain command
---@field launch agentrun.Launch
---@field run agentrun.RunState
---@field package feed agentrun.Feed
---@field package conversation? agentrun.Conversation
local Driver = {}
Driver.__index = Driver

--- Asks the adapter for its command. Nothing starts yet.
---@param run agentrun.RunState
---@param job agentrun.Job
---@param confined agentrun.RunSandbox
---@return agentrun.Driver
function driver.for_agent(run, job, confined)
  if job.transcript then
    job.transcript:check_workdir(confined.box.workdir)
  end
  local feed = feeds.open(run, job.runtime, confined.box.workdir)
  local conversation = job.mode and conversations.new(run, job, feed)
  function run.budget.on_refusal()
    feed:nudge()
  end
  local launch = launches.build(run, job, confined, feed)
  return setmetatable({
    runtime = job.runtime.name,
    protocol = run.config.values.interactive and "terminal"
      or launch.protocol
      or job.runtime.adapter.protocol,
    job = job,
    launch = launch,
    run = run,
    feed = feed,
    conversation = conversation,
  }, Driver)
end

---@param run agentrun.RunState
---@param argv string[]
---@param confined agentrun.RunSandbox
---@return agentrun.Driver
function driver.for_command(run, argv, confined)
  return setmetatable({
    runtime = "exec",
    launch = {
      argv = argv,
      env = confined.environment.variables,
      stdin = relay.direct_input(),
      feed_input = relay.forward_input,
    },
    run = run,
    feed = line_feed(run.ledger),
  }, Driver)
end

--- Replaces the task, for another attempt.
---@param job agentrun.Job
---@param confined agentrun.RunSandbox
function Driver:take(job, confined)
  if self.conversation then
    self.conversation:take(job)
  end
  self.launch = launches.build(self.run, job, confined, self.feed)
end

--- Returns when the agent has ended and has been judged.
---@param confined agentrun.RunSandbox
---@param raw? file* gets its output as it comes
function Driver:drive(confined, raw)
  self.run.publisher:settle()
  self.run.stop:check()
  if self.conversation then
    self.conversation:hold(confined, self.launch, raw)
    return
  end
  local facts, limit
  if self.run.config.values.interactive then
    facts, limit = screen_session.attend(self.run, confined, self.launch)
    local transcript = assert(self.job).transcript
    if transcript and self.job.runtime.adapter.maps_session then
      self.feed:push(transcript:new_lines())
      self.feed:finish()
    end
    self.run.ledger.session_id = transcript and transcript:newest_id() or self.feed.task.session_id
  else
    facts, limit = agent.attend(self.run, confined, self.launch, self.feed, raw)
  end
  if facts then
    agent.judge(self.run, facts, limit, confined.network.trouble)
  end
end

return driver
