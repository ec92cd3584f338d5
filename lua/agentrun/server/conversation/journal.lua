-- All that a conversation remembers of its runs: each event as it came, its universal form, and
-- what is still open.

local drivers = require("agentrun.client.conversation")
local encoding = require("agentrun.base.text.encoding")
local json = require("agentrun.core.json")
local logs = require("agentrun.server.store.logs")
local pending = require("agentrun.server.conversation.pending")
local tables = require("agentrun.base.tables")
local unfinished = require("agentrun.events.unfinished")
local universal = require("agentrun.server.conversation.universal")

local journal = {}

local TITLE_BYTES = 200

--- A conversation's stored state.
---@class server.State
---@field settings server.Settings
---@field created_ms integer
---@field open server.Entry[]
---@field flows server.Flow[]
---@field turn_ids string[] the latest
---@field has_ended? boolean
---@field native_id? string the runtime's own id for the conversation
---@field run_id? string the latest run's
---@field first_prompt? string its first line
---@field verdict? { status: string, number: integer, start?: integer, [string]: any } the
---latest `end`, with its place in the log and that of its `start`

---@alias server.Watcher fun(event: agentrun.Event, entry?: server.Entry)

---@class server.Journal
---@field watchers table<any, server.Watcher>
---@field private record server.Record
---@field private state server.State
---@field private universal server.Universal
local Journal = {}
Journal.__index = Journal

---@param settings server.Settings
---@param created_ms integer
---@return server.State
function journal.first_state(settings, created_ms)
  local lists = { open = json.array(), flows = json.array(), turn_ids = json.array() }
  return tables.merge(lists, { settings = settings, created_ms = created_ms })
end

---@param record server.Record
---@return server.Journal
function journal.open(record)
  local fields = { record = record, state = record.state, watchers = {} }
  return setmetatable(tables.merge(fields, { universal = universal.new(record) }), Journal)
end

---@alias server.Remember fun(state: server.State, event: table, n: integer, entry?: server.Entry)

---@type table<string, server.Remember>
local REMEMBER = {}

function REMEMBER.start(state, event)
  state.run_id = event.run_id
end

function REMEMBER.prompt(state, event)
  local line = event.text:match("%S[^\r\n]*")
  state.first_prompt = state.first_prompt or line and encoding.head(line, TITLE_BYTES)
end

function REMEMBER.permission_request(state, event, _, entry)
  local mode = state.settings.permissionMode
  local is_waived = mode == "bypass" or mode == "acceptEdits" and event.kind == "edit"
  if entry and is_waived and event.kind ~= "host" then
    entry.is_automatic = true
  end
end

function REMEMBER.exchange_end(state, event)
  state.native_id = event.session_id or state.native_id
end

REMEMBER["end"] = function(state, event, number, entry)
  state.verdict = { status = event.status, reason = event.reason, number = number }
  state.verdict.evidence, state.verdict.evidence_detail = event.evidence, event.evidence_detail
  state.verdict.start = entry and entry.number
end

---@param event agentrun.Event
---@param line? string as the run wrote it; nil if the server made it up, for a run that could not
function Journal:add(event, line)
  local record, state = self.record, self.state
  local number = record:next_number(logs.RUN)
  local unclosed = (line or json.encode(event)):sub(1, -2)
  record:append(logs.RUN, unclosed .. ',"sequence":' .. json.encode(number) .. "}")

  local entry = pending.note(state.open, event, number)
  record.is_open = state.open[1] ~= nil
  if REMEMBER[event.type] then
    REMEMBER[event.type](state, event, number, entry)
  end
  if not state.has_ended then
    self.universal:take(event, number, entry, not line)
  end
  for _, watch in pairs(self.watchers) do
    watch(event, entry)
  end
end

--- Notes a prompt that waits for its turn.
---@param id string
function Journal:expect(id)
  table.insert(self.state.open, { type = "waiting", id = id, number = 0, fields = {} })
  self.record.is_open = true
  self.record:touch()
end

--- Ends what a run has left open, as it would have itself.
---@param verdict unfinished.Verdict
---@param is_rejected? boolean it gets an `end` although it has had no `start`
function Journal:close_run(verdict, is_rejected)
  local needs_end = is_rejected or pending.find(self.state.open, "start")
  for _, event in ipairs(unfinished.close(self.state.open, verdict)) do
    if needs_end or event.type ~= "end" then
      self:add(event)
    end
  end
end

--- Ends all that a server has left open.
---@param recorded? agentrun.Event the `end` that the history has of the run
function Journal:recover(recorded)
  self:close_run({
    status = "interrupted",
    reason = "signal",
    detail = "cut off: the server stopped before this had ended",
    usage = recorded and recorded.usage,
    duration_ms = recorded and recorded.duration_ms,
  })
  for _, entry in ipairs(tables.concat(self.state.open)) do
    local why = "the server stopped before this prompt had its turn"
    self:add(drivers.undelivered(assert(entry.id), why))
  end
end

function Journal:begin()
  local settings = self.state.settings
  local metadata = { agent = settings.agent, model = settings.model, variant = settings.variant }
  metadata.agentMode, metadata.permissionMode = settings.agentMode, settings.permissionMode
  self.universal:announce("session.started", { metadata = metadata })
end

--- No universal event follows this one. A run's own events still do, up to its verdict.
function Journal:terminate()
  if not self.state.has_ended then
    self.universal:announce("session.ended", { reason = "terminated", terminated_by = "daemon" })
    self.state.has_ended = true
  end
end

return journal
