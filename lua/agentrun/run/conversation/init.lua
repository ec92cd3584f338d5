-- Holds a conversation with the agent: a prompt at a time, until the user's input ends.
--
-- One task that needs a two-way protocol, for a `permission` hook or because the runtime has no
-- other, is a conversation with no user.

local agent = require("agentrun.run.agent")
local async = require("agentrun.base.async")
local clocks = require("agentrun.run.clocks")
local console = require("agentrun.base.console")
local deltas = require("agentrun.run.conversation.deltas")
local exchanges = require("agentrun.run.conversation.exchange")
local git_keeping = require("agentrun.run.git_keeping")
local input = require("agentrun.run.conversation.input")
local loop = require("agentrun.core.loop")
local processes = require("agentrun.run.conversation.processes")
local requests = require("agentrun.run.conversation.requests")
local signals = require("agentrun.base.signals")
local stream = require("agentrun.base.stream")
local system = require("agentrun.core.system")
local tables = require("agentrun.base.tables")

local conversation = {}

local MAX_WAITING_PROMPTS = 1000

---@class agentrun.Conversation: agentrun.Talker
---@field package run agentrun.RunState
---@field package mode agentrun.ConversationMode
---@field package job agentrun.Job
---@field package processes agentrun.RuntimeProcesses
---@field package requests agentrun.Requests
---@field package deltas agentrun.Deltas
---@field package prompts agentrun.Prompt[] those that wait for their exchange
---@field package exchange? agentrun.Exchange
---@field package interruption? agentrun.Verdict that of the last exchange, if the user ended it
---@field package exchange_count integer
---@field package image_count integer
---@field package is_attending? boolean a process is being started, runs, or is being judged
---@field package input_has_ended boolean
---@field package changed async.Future
---@field package git git.Guard
---@field package closing? async.Future an exchange that ends once its commits have arrived
---@field package queued? { over: async.Future, cancelled: async.Future } a wait for the workdir
local Conversation = {}
Conversation.__index = Conversation

---@param run agentrun.RunState
---@param job agentrun.Job
---@param feed agentrun.Feed
---@return agentrun.Conversation
function conversation.new(run, job, feed)
  local mode = assert(job.mode)
  local can_resume = (job.runtime.adapter.supports or {}).resume
  job.keep_session = job.keep_session or mode.has_user and can_resume
  feed.mode = { has_user = mode.has_user, asks = mode.asks_user or mode.hooks[1] ~= nil }
  return setmetatable({
    run = run,
    mode = mode,
    job = job,
    processes = processes.new(run, job, feed),
    requests = requests.new(run, mode, feed),
    deltas = deltas.new(run),
    prompts = {},
    exchange_count = 0,
    image_count = #job.images,
    input_has_ended = not mode.has_user,
    changed = async.future(),
  }, Conversation)
end

--- Replaces the task of a conversation that has no user, for another attempt.
---@param job agentrun.Job
function Conversation:take(job)
  self.job, self.processes.job = job, job
end

-- Exchanges ---------------------------------------------------------------------------------------

---@package
---@param prompt? agentrun.Prompt
function Conversation:begin(prompt)
  self.exchange_count = self.exchange_count + 1
  self.exchange = exchanges.begin(self.run, self.exchange_count, prompt, self.mode.has_user)
end

---@package
---@param facts agentrun.AgentFacts
---@param cause? agentrun.Verdict
function Conversation:finish(facts, cause)
  local exchange = assert(self.exchange)
  self.exchange = nil
  self.processes:exchange_ended()
  self.deltas:flush_all()
  self.requests:withdraw()
  if self.mode.has_user and self.job.transcript then
    -- Whoever hears of the exchange's end can count on it.
    self.job.transcript:checkpoint(self.run.ledger.session_id)
  end
  if self:is_idle() then
    self.run.turn:leave() -- Whatever is done on hearing of the end is not the exchange's.
  end
  local judged = exchange:finish(facts, cause)
  self.interruption = not cause and judged.status == "interrupted" and judged or nil
end

--- Whether the user's next prompt is all that there is to wait for.
---@package
---@return boolean
function Conversation:is_idle()
  return not (self.exchange or self.prompts[1] or self.input_has_ended or self:is_over())
end

---@package
function Conversation:send_interrupt()
  self.requests:withdraw()
  self.processes:interrupt()
end

--- Whether the run has met something that no further prompt can get past.
---@package
---@return boolean
function Conversation:is_over()
  local run, failure = self.run, self.run.ledger.run.failure
  return run.findings:any()
    or failure ~= nil and (failure.fatal or failure.reason == "auth")
    or run.budget:crossed() ~= nil
end

--- Hands the open exchange to the runtime, or to the one that will be started for it.
---@package
function Conversation:deliver()
  git_keeping.catch_up(self.run, self.git)
  if self.processes:is_up() then
    self.processes:send_prompt(assert(self.exchange.prompt))
  end
end

--- Holds the open exchange back until the run that works in the workdir has finished its turn.
---@package
function Conversation:queue()
  local cancelled = async.future()
  local over = async.spawn(function()
    local has_turn = self.run.turn:come_back(cancelled)
    self.queued = nil
    if has_turn and not cancelled.done then
      self:deliver()
      self.changed:resolve()
    else
      self:end_turn()
    end
  end)
  self.queued = { over = over, cancelled = cancelled }
end

--- Between exchanges: begins the next one, or lets the runtime go.
---@package
function Conversation:advance()
  local is_up = self.processes:is_up()
  if self.exchange or self.is_attending and not is_up then
    return
  elseif self.prompts[1] and not self:is_over() then
    self:begin(table.remove(self.prompts, 1))
    if self.run.turn:try_come_back() then
      self:deliver()
    else
      self:queue()
    end
  elseif is_up and (self.input_has_ended or self:is_over()) then
    self.processes:let_go()
  end
  self.changed:resolve()
end

-- What the user says ------------------------------------------------------------------------------

---@type table<string, fun(talk: agentrun.Conversation, command: table): string?, string?>
local COMMANDS = {}

function COMMANDS.prompt(talk, command)
  local runtime, images = talk.job.runtime, command.images or {}
  if images[1] and not (runtime.adapter.supports or {}).image then
    return "unsupported", runtime.name .. " takes no images"
  elseif #talk.prompts >= MAX_WAITING_PROMPTS then
    return "too_many_prompts", "too many prompts are waiting; send this after an exchange_end"
  end
  for _, image in ipairs(images) do
    talk.image_count = talk.image_count + 1
    image.name, image.data = ("image-%d.%s"):format(talk.image_count, image.kind), nil
  end
  if talk.exchange_count == 0 and not talk.prompts[1] then
    images = tables.concat(talk.job.images, images)
  end
  table.insert(talk.prompts, { id = command.id, text = command.text, images = images })
  talk:advance()
end

function COMMANDS.interrupt(talk)
  if not talk.exchange then
    return "no_exchange", "there is nothing to interrupt"
  elseif not talk.exchange.is_interrupted then
    talk.exchange.is_interrupted = true
    if talk.queued then
      talk.queued.cancelled:resolve()
    elseif talk.processes.current then
      talk:send_interrupt()
    end
  end
end

function COMMANDS.permission(talk, command)
  if command.type == "permission" and talk.run.approvals:reply(command.id, command.reply) then
    return
  end
  return talk.requests:reply(command)
end

COMMANDS.answer = COMMANDS.permission

---@package
---@param from agentrun.Stream
function Conversation:listen(from)
  input.each_command(from, function(command, line, problem)
    if not from.fd then -- The run has moved on, and an event could land after its end.
      return
    end
    ---@type string?
    local code = "bad_command"
    if not problem then
      code, problem = COMMANDS[command.type](self, command)
    end
    if problem then
      local id = type(command.id) == "string" and command.id or nil
      self.run.log:emit("error", { code = code, message = problem, line = line, id = id })
    end
  end)
  if from.fd then
    self.input_has_ended = true
    self.requests:abandon()
    self.run.approvals:set_client(false)
    self:advance()
  end
end

-- What the adapter says ---------------------------------------------------------------------------

--- Each sees a call before the ledger does, and returns true to keep it from the ledger.
---@type table<string, fun(talk: agentrun.Conversation, call: table): boolean?>
local CALLS = {}

function CALLS.prompt()
  return true
end

function CALLS.turn(talk)
  if not talk.exchange then
    talk.run.turn:try_come_back()
    talk:begin()
  end
end

function CALLS.text_delta(talk, call)
  if talk.mode.has_user then
    talk.deltas:add(call.call, call.text, call.parent)
  end
end

CALLS.reasoning = CALLS.text_delta

function CALLS.text(talk, call)
  if talk.mode.has_user then
    talk.deltas:complete(call.text, call.parent)
  end
end

function CALLS.tool_start(talk, call)
  talk.deltas:flush("reasoning", call.parent)
end

--- One runtime reports a command that it has aborted as failed, and another as a success.
function CALLS.tool_end(talk, call)
  if talk.exchange and talk.exchange.is_interrupted then
    call.cut_off, call.error = true, call.error or nil
  end
end

function CALLS.permission(talk, call)
  talk.requests:permission(call)
end

function CALLS.question(talk, call)
  talk.requests:question(call)
end

function CALLS.withdraw(talk, call)
  talk.requests:withdraw(call.id)
end

---@package
function Conversation:end_turn()
  local cause = self.run.stop.halted.done and self.run.findings:decide()
  self:finish({ exit_code = 0 }, cause or self.run.budget:crossed())
  self:advance()
end

--- Whoever hears of the exchange's end finds its commits. That takes a wait, which a call cannot.
function CALLS.done(talk)
  local is_ending = talk.mode.is_two_way and talk.exchange and not (talk.closing or talk.queued)
  if is_ending and talk.mode.has_user and talk.git:has_news() then
    talk.closing = async.spawn(function()
      git_keeping.after_turn(talk.run, talk.git)
      talk.closing = nil
      talk:end_turn()
    end)
  elseif is_ending then
    talk:end_turn()
  end
  return talk.mode.is_two_way
end

-- From first to last ------------------------------------------------------------------------------

---@param process agentrun.Process
function Conversation:started(process)
  self.processes:started(process, assert(self.exchange.prompt))
  if self.exchange.is_interrupted then
    self:send_interrupt()
  end
end

---@return boolean
function Conversation:is_waiting()
  return not self.exchange or self.queued ~= nil or self.requests:waits_for_user()
end

--- Waits for an exchange that has no process yet, and says whether there is one.
---@package
---@return boolean
function Conversation:await_exchange()
  self:advance()
  while self.queued or not (self.exchange or self.input_has_ended or self:is_over()) do
    if self.queued then
      self.queued.over:await()
    else
      self:await_prompt()
    end
  end
  return self.exchange ~= nil
end

---@package
function Conversation:await_prompt()
  local run = self.run
  run.turn:leave()
  self.changed = async.future()
  local left_ms = run.stop.deadline_ms and run.stop.deadline_ms - system.monotonic_ms()
  local _ <close> = left_ms
    and loop.timer(math.max(left_ms, 0), function()
      run.findings:add(clocks.timeout_finding(run.config, "timeout"))
      self.changed:resolve()
    end)
  async.first(self.changed, run.stop.halted)
end

--- Runs one process of the runtime, and ends the exchange that it leaves open.
---@package
---@param confined agentrun.RunSandbox
---@param launch agentrun.Launch
---@param raw? file*
---@return agentrun.AgentFacts
function Conversation:attend(confined, launch, raw)
  local run, prompt = self.run, assert(self.exchange.prompt)
  self.is_attending = true
  local facts = self.processes:attend(confined, launch, prompt, raw, self)
  if self.queued then
    self.queued.over:await()
  end
  if self.closing then
    self.closing:await()
  end
  if self.exchange and self.mode.has_user and self.git:has_news() then
    git_keeping.after_turn(run, self.git)
  end
  if self.exchange then
    local cause = run.findings:any() and run.findings:decide()
    self:finish(facts, cause or run.budget:crossed())
  end
  self.processes:note_down(prompt)
  self.is_attending = false
  return facts
end

---@package
function Conversation:drop_waiting_prompts()
  for _, prompt in ipairs(self.prompts) do
    local message = "the conversation ended before this prompt had its turn"
    self.run.log:emit("error", { code = "not_delivered", message = message, id = prompt.id })
  end
end

--- Returns when the conversation is over, with the agent judged by its last exchange.
---@param confined agentrun.RunSandbox
---@param launch agentrun.Launch
---@param raw? file*
function Conversation:hold(confined, launch, raw)
  local run, given = self.run, self.run.request.given
  self.git = confined.guarded.git
  function run.ledger.observer(call)
    return CALLS[call.call] and CALLS[call.call](self, call)
  end
  local from <close> = stream.borrow(console.STDIN)
  if not self.mode.has_user then
    self:begin({ text = self.job.prompt, images = self.job.images })
  else
    if given.prompt or given.prompt_file then
      self.prompts[1] = { text = self.job.prompt, images = self.job.images }
    end
    run.approvals:set_client(true)
    async.spawn(self.listen, self, from)
  end

  local facts
  while self:await_exchange() do
    facts = self:attend(confined, launch, raw)
    if self.mode.is_two_way and not self.job.keep_session then
      break -- Another process would know nothing of what has been said.
    end
  end
  run.ledger.observer = nil
  run.approvals:set_client(false)
  if not facts then
    run.ledger.run.failure = { reason = "incomplete", message = "there was no prompt" }
  end
  self:drop_waiting_prompts()
  local limit = run.budget:crossed()
  if limit and (self.prompts[1] or not self.input_has_ended) then
    run.findings:add(limit) -- Even if the last exchange finished, the next was denied.
  end
  if self.interruption then
    run.findings:add(
      tables.merge(self.interruption, { exit_code = signals.exit_code(loop.SIGINT) })
    )
  end
  agent.judge(run, facts or {}, limit, confined.network.trouble)
end

return conversation
