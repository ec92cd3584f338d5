-- Drives a conversation: its prompts wait in line, and go one at a time to an ordinary run.
--
-- A run starts with a prompt, and takes the next ones for as long as it lasts. It ends, with its
-- checks and its verdict, when it is asked to or has been idle for too long. The next prompt then
-- starts another, which resumes the runtime's transcript.

local async = require("agentrun.base.async")
local check = require("agentrun.events.check")
local events = require("agentrun.events")
local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local json = require("agentrun.core.json")
local log = require("agentrun.client.log")
local loop = require("agentrun.core.loop")
local path = require("agentrun.base.path")
local remote = require("agentrun.client.remote")
local subcommand = require("agentrun.run.subcommand")
local tables = require("agentrun.base.tables")
local transcripts = require("agentrun.run.transcripts.store")

--- The names of what the driver keeps in a conversation's folder.
local conversation = { TRANSCRIPTS = "saved" }
local MCP_CONFIG = "mcp.json"

local UNEXPECTED = { status = "failed", reason = "crashed", detail = "the run ended unexpectedly" }

---@alias client.Verdict { status: string, reason?: string, detail: string }

---@class client.Prompt
---@field id string
---@field text string
---@field images? table[]
---@field finish? boolean the run ends after this prompt
---@field bytes? integer for an owner that limits what waits
---@field outcome? async.Future gives its `exchange_end`, or what stands in for one: the `error`
---with which the run refused it, or the verdict of a run that ended first
---@field run? agentrun.Remote once it has been sent
---@field has_begun? boolean
---@field is_cancelled? boolean

--- What the next run is to be.
---@class client.Launch
---@field runtime agentrun.Runtime
---@field given table<string, any> its options
---@field args? string[] for the runtime itself
---@field mcp_config? table
---@field scratch? agentrun.Scratch closed when the run has ended

--- Whoever shows and stores a conversation. Each of these is called as a method, and may wait.
---@class client.Owner
---@field prepare fun(self: any): client.Launch raises a failure if there can be no run
---@field take fun(self: any, batch: agentrun.Event[], lines: string[]) the run's events that
---arrived together, and each as the run wrote it
---@field run_ended fun(self: any, verdict: client.Verdict, is_rejected?: boolean) the verdict is
---for a run that has not written its own; a rejected one was never started
---@field dropped? fun(self: any, event: agentrun.Event) the `error` for a prompt that no run took
---@field stopped? fun(self: any) no run is left, and no prompt

---@class client.Driver
---@field prompts client.Prompt[] the first is under way, or next
---@field halting async.Future done while the run is being stopped
---@field private owner client.Owner
---@field private folder string
---@field private linger_ms? integer
---@field private task? async.Future set from the first waiting prompt until the last run is gone
---@field private run? agentrun.Remote
---@field private ending? client.Verdict that run's `end`
---@field private changed async.Future
---@field private has_exchange? boolean one is open, perhaps of the agent's own accord
---@field private should_finish? boolean once no prompt is waiting
---@field private is_finishing? boolean the run has been told that no prompt will follow
---@field private is_stale? boolean the run was started with other settings
local Driver = {}
Driver.__index = Driver

---@param owner client.Owner
---@param folder string where its files are kept
---@param linger_ms? integer how long an idle run lasts; by default until it is finished
---@return client.Driver
function conversation.drive(owner, folder, linger_ms)
  local self = { owner = owner, folder = folder, linger_ms = linger_ms, prompts = {} }
  self.changed, self.halting = async.future(), async.future()
  return setmetatable(self, Driver)
end

--- The `error` for a prompt that no run has taken up.
---@param id string
---@param message string
---@return agentrun.Event
function conversation.undelivered(id, message)
  return events.make("error", { code = "not_delivered", message = message, id = id })
end

--- The id of the transcript that the next run would resume.
---@param runtime agentrun.Runtime
---@return string?
function Driver:transcript(runtime)
  if (runtime.adapter.supports or {}).resume then
    return transcripts.latest(path.join(self.folder, conversation.TRANSCRIPTS), runtime.name)
  end
end

-- Prompts -----------------------------------------------------------------------------------------

---@private
---@param prompt client.Prompt
---@param outcome agentrun.Event|client.Verdict
function Driver:settle(prompt, outcome)
  table.remove(self.prompts, tables.index_of(self.prompts, prompt))
  self.should_finish = self.should_finish or prompt.finish
  prompt.outcome:resolve(outcome)
  self.changed:resolve()
end

--- Gives up a prompt that has had no `exchange_end`.
---@private
---@param prompt client.Prompt
---@param verdict client.Verdict
function Driver:drop(prompt, verdict)
  if prompt.outcome.done then
    return
  end
  self:settle(prompt, verdict)
  if self.owner.dropped and not prompt.has_begun then
    self.owner:dropped(conversation.undelivered(prompt.id, verdict.detail))
  end
end

---@private
---@param prompt client.Prompt
---@return boolean
function Driver:is_sent(prompt)
  return self.run ~= nil and prompt.run == self.run
end

---@private
---@param event agentrun.Event
function Driver:observe(event)
  local prompt = self.prompts[1]
  local is_its_own = prompt and prompt.id == event.id and self:is_sent(prompt)
  if event.type == "start" then
    os.remove(path.join(self.folder, MCP_CONFIG)) -- It has been read, and may hold secrets.
  elseif event.type == "end" then
    self.ending = event --[[@as client.Verdict]]
  elseif event.type == "exchange_start" then
    self.has_exchange = true
    if is_its_own then
      prompt.has_begun = true
    end
  elseif event.type == "exchange_end" then
    self.has_exchange = false
    self.changed:resolve()
    if is_its_own then
      self:settle(prompt, event)
    end
  elseif event.type == "error" and is_its_own and not prompt.has_begun then
    self:settle(prompt, event)
  end
end

--- The run has checked its events, so this is for their nulls. A burst is nearly all pieces of
--- text, which have only one and are not worth a copy.
---@param record table
---@return agentrun.Event
local function event_of(record)
  if record.type ~= "text_delta" and record.type ~= "reasoning" then
    return (check(record))
  elseif record.parent == json.null then
    record.parent = nil
  end
  return record
end

---@private
---@param lines string[]
function Driver:take(lines)
  local batch, kept = {}, {}
  for _, line in ipairs(lines) do
    local record = json.decode(line)
    -- Whether a prompt is lost is for us to say: another run may yet take it.
    if record and not (record.type == "error" and record.code == "not_delivered") then
      batch[#batch + 1], kept[#kept + 1] = event_of(record), line
    end
  end
  self.owner:take(batch, kept)
  for _, event in ipairs(batch) do
    self:observe(event)
  end
end

-- Runs --------------------------------------------------------------------------------------------

--- A project's `attempts` is for runs that nobody attends, and would be rejected here.
---@private
---@param launch client.Launch
---@return string[]
function Driver:arguments(launch)
  local runtime, given = launch.runtime, tables.merge(launch.given, { attempts = 1 })
  if (runtime.adapter.supports or {}).resume then
    given.session_dir = path.join(self.folder, conversation.TRANSCRIPTS)
    given.resume = self:transcript(runtime)
  end
  if launch.mcp_config then
    local name = path.join(self.folder, MCP_CONFIG)
    failure.need(files.write_atomic(name, json.encode(launch.mcp_config)))
    -- Of two servers with one name the later counts, and that should be the operator's.
    given.mcp_config = tables.concat({ name }, given.mcp_config or {})
  end
  return tables.concat({ runtime.name }, subcommand.words_of(given), { "--" }, launch.args or {})
end

--- Gives the run each prompt in turn, and returns when it should end or has ended.
---@private
---@param run agentrun.Remote
function Driver:converse(run)
  while not run.ended.done do
    local prompt = self.prompts[1]
    self.changed = async.future()
    if prompt and prompt.run == run then
      async.first(prompt.outcome, run.ended)
    elseif self.is_stale or self.should_finish and not prompt then
      return
    elseif prompt then
      prompt.run = run
      run:send({ type = "prompt", id = prompt.id, text = prompt.text, images = prompt.images })
    else
      local _ <close> = self.linger_ms
        and loop.timer(self.linger_ms, function()
          self.should_finish = not self.has_exchange
          self.changed:resolve()
        end)
      async.first(self.changed, run.ended)
    end
  end
end

--- Sees one run through, unless every prompt is withdrawn while it is prepared.
---@private
function Driver:run_once()
  local launch = self.owner:prepare()
  local _ <close> = launch.scratch
  if not self.prompts[1] then
    return
  end
  self.run = failure.need(remote.start(self:arguments(launch), function(lines)
    self:take(lines)
  end))
  self:converse(self.run)
  self.is_finishing = true
  self.run:finish()
  self.run.ended:await()
end

--- A prompt that a run has not taken up waits for the next run, unless this one was started for it.
---@private
function Driver:attend()
  local first = self.prompts[1]
  self.is_stale, self.ending = false, nil
  local succeeded, raised = xpcall(self.run_once, failure.trace, self)
  local has_started, verdict = self.run ~= nil, self.ending or UNEXPECTED
  self.run, self.has_exchange, self.is_finishing = nil, false, false
  self.should_finish = self.prompts[1] and self.should_finish
  os.remove(path.join(self.folder, MCP_CONFIG))
  if not succeeded then
    local detail = "agentrun has a bug; its log has the details"
    if failure.is(raised) then
      ---@cast raised base.Failure
      detail = raised.detail
    else
      log("internal error: %s", raised)
    end
    local rejected = { status = "rejected", reason = "config" }
    verdict = tables.merge(has_started and UNEXPECTED or rejected, { detail = detail })
  elseif not has_started then
    return
  end
  self.owner:run_ended(verdict, not has_started)
  for _, prompt in ipairs(tables.concat(self.prompts)) do
    local has_had_its_run = prompt == first and (prompt.run or not succeeded)
    if has_had_its_run or prompt.has_begun or prompt.is_cancelled then
      self:drop(prompt, verdict)
    end
  end
end

---@private
function Driver:attend_all()
  while self.prompts[1] do
    self:attend()
  end
  self.task, self.should_finish, self.halting = nil, false, async.future()
  if self.owner.stopped then
    self.owner:stopped()
  end
end

-- What a user asks for ----------------------------------------------------------------------------

--- Puts a prompt in line, and gives it its `outcome`.
---@param prompt client.Prompt
---@return client.Prompt
function Driver:prompt(prompt)
  prompt.outcome = async.future()
  table.insert(self.prompts, prompt)
  self.task = self.task or async.spawn(self.attend_all, self)
  self.changed:resolve()
  return prompt
end

--- Marks a prompt as cancelled, and drops it if no run has it.
---@private
---@param prompt client.Prompt
---@param why string
function Driver:withdraw(prompt, why)
  prompt.is_cancelled = true
  if not self:is_sent(prompt) then
    self:drop(prompt, { status = "interrupted", detail = why })
  end
end

--- Interrupts a prompt, or by default whatever the agent is doing.
---@param prompt? client.Prompt
function Driver:interrupt(prompt)
  prompt = prompt or self.prompts[1]
  if prompt and not prompt.outcome.done then
    self:withdraw(prompt, "the prompt was withdrawn before it had its turn")
  end
  if self.run and not (prompt and prompt.outcome.done) then
    self.run:interrupt()
  end
end

--- Answers a `permission_request` or a `question`.
---@param request { type: string, id: string }
---@param fields table those of a `permission` or an `answer` command
function Driver:reply(request, fields)
  local command_type = request.type == "question" and "answer" or "permission"
  if self.run then
    self.run:send(tables.merge(fields, { type = command_type, id = request.id }))
  end
end

--- The next prompt that is sent gets a new run.
function Driver:renew()
  self.is_stale = true
end

--- Lets the run go on to its checks once no prompt is waiting. The future is done at its end.
---@return async.Future
function Driver:finish()
  self.should_finish = self.task ~= nil
  self.changed:resolve()
  return self.task or async.spawn(function() end)
end

--- Stops the run without its checks, and drops the prompts that wait.
---@param why string
---@param signal? integer SIGTERM by default
---@return async.Future
function Driver:halt(why, signal)
  if self.task then
    self.halting:resolve()
  end
  for _, prompt in ipairs(tables.concat(self.prompts)) do
    self:withdraw(prompt, why)
  end
  if self.run then
    self.run:signal(signal or loop.SIGTERM)
  end
  return self:finish()
end

--- Whether a run is under way or about to be, if only an idle one.
---@return boolean
function Driver:has_run()
  return self.task ~= nil
end

--- How the run is on its way to its end, if it is.
---@return "stopping"|"checking"|nil
function Driver:closing()
  if self.run and not self.ending and self.halting.done then
    return "stopping"
  end
  return self.is_finishing and not (self.ending or self.has_exchange) and "checking" or nil
end

---@return boolean
function Driver:is_at_work()
  return self.prompts[1] ~= nil or self.has_exchange == true
end

return conversation
