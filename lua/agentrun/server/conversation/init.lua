-- A conversation on the server: it stores its runs' events, and holds a client to its limits.

local async = require("agentrun.base.async")
local drivers = require("agentrun.client.conversation")
local events = require("agentrun.events")
local failure = require("agentrun.base.failure")
local journals = require("agentrun.server.conversation.journal")
local json = require("agentrun.core.json")
local launch = require("agentrun.server.conversation.launch")
local pending = require("agentrun.server.conversation.pending")
local system = require("agentrun.core.system")
local tables = require("agentrun.base.tables")

local conversation = {}

local MAX_WAITING_PROMPTS, REMEMBERED_TURNS = 32, 100

--- A run reads no longer line.
local MAX_WAITING_BYTES = 64 << 20

---@class server.Prompt
---@field text string
---@field images? table[]
---@field id? string the client's; a prompt that repeats one is not run again
---@field finish? boolean the run ends after this prompt

---@class server.Conversation: acp.Conversation, client.Owner
---@field record server.Record
---@field state server.State
---@field journal server.Journal
---@field private server server.Server
local Conversation = {}
Conversation.__index = Conversation

---@param server server.Server
---@param record server.Record
---@return server.Conversation
function conversation.open(server, record)
  local self = { server = server, record = record, id = record.name, state = record.state }
  self.journal = journals.open(record)
  self.driver = drivers.drive(self, server.store:folder_of(record), server.options.linger_ms)
  function self.journal.watchers.own(event, entry)
    Conversation.observe(self, event, entry)
  end
  return setmetatable(self, Conversation)
end

---@package
---@param event agentrun.Event
---@param entry? server.Entry
function Conversation:observe(event, entry)
  if event.type == "end" then
    self.server.metrics:count_run(event)
    if entry then
      launch.keep_patch(self.server, self, entry.number)
    end
  elseif event.type == "permission_request" and entry and entry.is_automatic then
    self:reply(entry, { reply = "once" })
  end
end

--- Ends all that a server has left open.
function Conversation:recover()
  local changes, ending
  if pending.find(self.state.open, "start") then
    changes, ending = launch.outcome_of_orphan(self.state.run_id)
    local message = "what this run changed is unknown; look through its folder"
    local unknown =
      events.make("notice", { level = "warning", code = "changes", message = message })
    self.journal:add(changes or unknown)
  end
  self.journal:recover(ending)
end

-- What the driver asks and tells ------------------------------------------------------------------

---@return client.Launch
function Conversation:prepare()
  return launch.prepare(self.server, self)
end

--- While the store fails, the run is held back, so that none of its events is lost.
---@param batch agentrun.Event[]
---@param lines string[]
function Conversation:take(batch, lines)
  local store = self.server.store
  for index, event in ipairs(batch) do
    self.journal:add(event, lines[index])
  end
  self.server.metrics:count_events(#batch)
  if not store:commit() then
    async.first(store.recovered, self.driver.halting)
  end
end

---@param verdict client.Verdict
---@param is_rejected? boolean
function Conversation:run_ended(verdict, is_rejected)
  self.journal:close_run(verdict, is_rejected)
end

---@param event agentrun.Event
function Conversation:dropped(event)
  self.journal:add(event)
end

function Conversation:stopped()
  self.server.conversations.running[self] = nil
end

-- What a client asks for --------------------------------------------------------------------------

---@package
---@param prompt server.Prompt
---@return integer bytes about those of its command, and no fewer
function Conversation:check_size(prompt)
  local bytes = #json.encode({ prompt = prompt, rest = (" "):rep(100) })
  local total = bytes
  for _, waiting in ipairs(self.driver.prompts) do
    total = total + waiting.bytes
  end
  if total > MAX_WAITING_BYTES then
    local code = total == bytes and "payload_too_large" or "limit_reached"
    failure.raise(code, "a session's waiting prompts may have 64 MiB together; send less, or later")
  end
  return bytes
end

--- Returns once the prompt is stored as waiting.
---@param prompt server.Prompt
---@return client.Prompt? waiting nil for a prompt that has been sent before
function Conversation:prompt(prompt)
  local server, turn_ids = self.server, self.state.turn_ids
  if prompt.id and tables.index_of(turn_ids, prompt.id) then
    return nil
  elseif self.state.has_ended or self.record.is_removed then
    failure.raise("invalid_request", "the session has been terminated; create another")
  elseif self.driver.halting.done then
    failure.raise("conflict", "the session's run is being stopped; send this again in a moment")
  elseif #self.driver.prompts >= MAX_WAITING_PROMPTS then
    local refusal = "%d prompts are waiting; send this after a turn"
    failure.raise("limit_reached", refusal, MAX_WAITING_PROMPTS)
  end
  local bytes = self:check_size(prompt)
  server.conversations:check_room_for(self)

  local id = prompt.id or ("turn_" .. system.random_hex(6))
  self.journal:expect(id)
  table.insert(turn_ids, id)
  if not server.store:commit() then
    table.remove(self.state.open)
    table.remove(turn_ids)
    error(server.store.fault)
  elseif #turn_ids > REMEMBERED_TURNS then
    table.remove(turn_ids, 1)
  end
  server.conversations.running[self] = true
  return self.driver:prompt(tables.merge(prompt, { id = id, bytes = bytes }))
end

--- The permission modes that its agent can honour.
---@return table<string, boolean?>
function Conversation:possible_modes()
  local agent = launch.inspect(self.server, self.state.settings)
  local asks, supports = not launch.why_unasked(agent), agent.runtime.adapter.supports or {}
  return { default = asks, acceptEdits = asks, bypass = true, plan = supports.system_prompt }
end

--- The request that waits for a client under this id.
---@param entry_type "permission_request"|"question"
---@param id string
---@return server.Entry?
function Conversation:request(entry_type, id)
  return tables.find(self.state.open, function(entry)
    return entry.type == entry_type and pending.request_id(entry) == id and not entry.is_replied
  end)
end

--- Only the first reply counts, and none once the request has been withdrawn.
---@param entry server.Entry
---@param fields table those of a `permission` or an `answer` command
function Conversation:reply(entry, fields)
  if not entry.is_replied and tables.index_of(self.state.open, entry) then
    entry.is_replied = true
    self.record:touch()
    self.driver:reply(entry, fields)
  end
end

--- What takes another run to change does so from the next prompt on.
---@param changes table some of the settings; false unsets one
function Conversation:configure(changes)
  local before, after = self.state.settings, tables.merge(self.state.settings, changes)
  for name, value in pairs(changes) do
    after[name] = value or nil
  end
  launch.check_mode(launch.inspect(self.server, after), after)
  self.state.settings = after
  if not launch.is_same_run(before, after) then
    self.driver:renew()
  end
  self.record:touch()
end

--- Ends the conversation for good. A run that is idle is still judged, and one at work is stopped.
function Conversation:terminate()
  while self.driver:is_at_work() do
    self.driver:halt("the session was terminated before this prompt had its turn"):await()
  end
  self.driver:finish()
  self.journal:terminate()
end

return conversation
