-- Turns what an adapter says into events, and keeps them consistent whatever it says: each tool
-- and subagent that starts also ends, and the totals add up.

local json = require("agentrun.core.json")
local lazy_require = require("agentrun.base.lazy_require")
local summary = require("agentrun.events.summary")
local system = require("agentrun.core.system")
local tables = require("agentrun.base.tables")
local usage = require("agentrun.events.usage")

local calls = lazy_require("agentrun.events.calls")
local events = lazy_require("agentrun.events")
local schema = lazy_require("agentrun.events.schema")

local ledger = {}

---@class ledger.Open
---@field event agentrun.Event the one that started it
---@field started_ms integer
---@field order integer
---@field usage? agentrun.Usage a subagent's, with its descendants'
---@field parent? ledger.Open
---@field ended? boolean
---@field denied? boolean its permission was refused

--- A command or an edit of the main agent.
---@class ledger.Action
---@field input? any
---@field output? string

---@class agentrun.Ledger
---@field run agentrun.Run
---@field turns integer the main agent's model calls
---@field tokens integer
---@field second agentrun.Usage that of the agents which policies have asked
---@field session_id? string
---@field on_session? fun(id: string) hears when the runtime names another session
---@field last_action? ledger.Action since the last prompt
---@field done boolean the runtime has said that nothing more will come
---@field outbox string[] what is still to be sent to the runtime
---@field observer? fun(call: table): boolean? sees each call first; true keeps it from the ledger
---@field complete_side_call? fun(counts: agentrun.Counts) may correct a subagent's usage
---@field halted? async.Future done once the runtime is being stopped, which makes its tools fail
---@field subagent_count integer
---@field ended_subagent_count integer
---@field package publish fun(event: agentrun.Event)
---@field package tools table<string, ledger.Open>
---@field package subagents table<string, ledger.Open>
---@field package started integer
---@field package total? agentrun.Usage the runtime's own
---@field package earlier? agentrun.Usage that of the runtime's earlier processes
---@field package uncorrected? agentrun.Usage what `run.usage` was before `correct`
---@field package last_text? string
local Ledger = {}
Ledger.__index = Ledger

---@param publish fun(event: agentrun.Event)
---@return agentrun.Ledger
function ledger.new(publish)
  return setmetatable({
    run = summary.new(),
    turns = 0,
    tokens = 0,
    second = usage.new(),
    done = false,
    outbox = {},
    publish = publish,
    tools = {},
    subagents = {},
    started = 0,
    subagent_count = 0,
    ended_subagent_count = 0,
  }, Ledger)
end

--- A usage as events write it.
---@param total agentrun.Usage
---@return agentrun.Usage
function ledger.shaped(total)
  for _, counts in pairs(total.by_model) do
    events.part("counts", counts)
  end
  return events.part("usage", total)
end

---@param event agentrun.Event
function Ledger:record(event)
  summary.add(self.run, event)
  self.publish(event)
end

--- Makes an event of a checked call.
---@param book agentrun.Ledger
---@param event_type string
---@param call table
---@return agentrun.Event
local function emit(book, event_type, call)
  call.call, call.parent = nil, book.subagents[call.parent] and call.parent
  book:record(events.make(event_type, call))
  return call
end

---@param book agentrun.Ledger
---@param event agentrun.Event
---@return ledger.Open
local function open(book, event)
  book.started = book.started + 1
  return { event = event, started_ms = system.monotonic_ms(), order = book.started }
end

---@param book agentrun.Ledger
local function take_back_answer(book)
  book.run.answered, book.run.result = false, book.last_text
end

---@type table<string, fun(book: agentrun.Ledger, call: table)>
local APPLY = {}

function APPLY.prompt(book, call)
  if not book.run.prompt then
    emit(book, "prompt", { text = call.text, images = json.array() })
  end
end

function APPLY.session(book, call)
  if book.on_session and call.id ~= book.session_id then
    book.on_session(call.id)
  end
  book.session_id = call.id
end

function APPLY.turn(book)
  book.turns, book.done = book.turns + 1, false
  take_back_answer(book)
end

function APPLY.text(book, call)
  if call.text ~= "" and not emit(book, "text", call).parent then
    book.last_text = call.text
  end
end

function APPLY.tool_start(book, call)
  if not book.tools[call.id] then
    call.kind, call.summary = call.kind or "other", call.summary or call.name
    book.tools[call.id] = open(book, emit(book, "tool_start", call))
  end
end

function APPLY.tool_end(book, call)
  local tool = book.tools[call.id]
  if tool then
    local started = tool.event
    call.parent, call.name, call.summary = started.parent, started.name, started.summary
    call.kind, call.duration_ms = started.kind, system.monotonic_ms() - tool.started_ms
    call.denied = call.denied or tool.denied or false
    call.error = not call.denied and call.error
    call.cut_off = call.cut_off or call.error and book.halted and book.halted.done or nil
    book.tools[call.id] = nil
    if not call.parent and (call.kind == "shell" or call.kind == "edit") then
      book.last_action = { input = started.input, output = call.output }
    end
    emit(book, "tool", call)
  end
end

function APPLY.subagent_start(book, call)
  if not book.subagents[call.id] then
    book.subagent_count = book.subagent_count + 1
    call.number, call.kind = book.subagent_count, call.kind or "agent"
    call.description = call.description or ""
    local subagent = open(book, emit(book, "subagent_start", call))
    subagent.usage, subagent.parent = usage.new(), book.subagents[call.parent]
    book.subagents[call.id] = subagent
  end
end

function APPLY.subagent_end(book, call)
  local subagent = book.subagents[call.id]
  if subagent and not subagent.ended then
    call.duration_ms = system.monotonic_ms() - subagent.started_ms
    call.usage = ledger.shaped(subagent.usage)
    subagent.ended, subagent.usage = true, usage.new()
    book.ended_subagent_count = book.ended_subagent_count + 1
    emit(book, "subagent_end", call)
  end
end

function APPLY.usage(book, call)
  if call.parent and book.complete_side_call then
    book.complete_side_call(call)
  end
  local read, written = call.cache_read_tokens, call.cache_write_tokens
  call.context_tokens = call.input_tokens
    and read
    and written
    and call.input_tokens + read + written
  local subagent = book.subagents[call.parent]
  while subagent do
    usage.add(subagent.usage, call, call.model)
    subagent = subagent.parent
  end
  emit(book, "usage", call)
  book.tokens = math.max(book.tokens, usage.tokens(book.run.usage))
end

function APPLY.total_usage(book, call)
  book.total = usage.sum(book.earlier or usage.new(), { by_model = call.by_model })
  book.tokens = math.max(book.tokens, usage.tokens(book.total))
end

--- Once we are stopping the runtime for a failure, what it says while it dies does not count.
---@param book agentrun.Ledger
---@return boolean?
local function has_failed_for_good(book)
  return book.run.failure and book.run.failure.fatal
end

function APPLY.result(book, call)
  if not has_failed_for_good(book) then
    book.run.answered, book.run.result, book.run.failure = true, call.text, nil
  end
end

function APPLY.fail(book, call)
  if not has_failed_for_good(book) then
    call.call, book.run.failure = nil, call
    take_back_answer(book)
  end
end

function APPLY.send(book, call)
  table.insert(book.outbox, call.message)
end

function APPLY.done(book)
  book.done = true
end

--- Applies a call that has been checked.
---@param call table
function Ledger:enter(call)
  local apply = APPLY[call.call]
  if self.observer and self.observer(call) then
    return
  elseif apply then
    apply(self, call)
  elseif schema.row(call.call).from_adapter then -- The rest mean something only in a conversation.
    emit(self, call.call, call)
  end
end

--- Checks a call and applies it. Raises if it is none.
---@param raw table
function Ledger:apply(raw)
  self:enter(assert(calls.check(raw.call, raw)))
end

--- The event that started a tool which has not ended.
---@param id? string
---@return agentrun.Event?
function Ledger:open_tool(id)
  return self.tools[id] and self.tools[id].event
end

--- Whether a tool is running, or the agent has answered and waits for work in the background.
---@return boolean
function Ledger:awaits_tools()
  return next(self.tools) ~= nil or self.run.answered and not self.done
end

--- Has a tool end as denied, however the runtime puts it.
---@param id? string
function Ledger:deny(id)
  if self.tools[id] then
    self.tools[id].denied = true
  end
end

---@return agentrun.Usage
function Ledger:usage()
  return self.total or self.run.usage
end

--- The usage by the runtime's own word.
---@return agentrun.Usage
function Ledger:reported()
  return self.uncorrected or self:usage()
end

--- Puts a better count in the place of the runtime's, once its process has ended.
---@param counted agentrun.Usage
function Ledger:correct(counted)
  self.uncorrected, self.total, self.run.usage = self:reported(), nil, counted
end

--- Forgets the last answer or failure, before another prompt.
function Ledger:begin_exchange()
  self.run.failure, self.last_text, self.last_action = nil, nil, nil
  take_back_answer(self)
end

--- Makes ready for another process of the runtime. The totals go on.
function Ledger:restart()
  self.run.usage, self.uncorrected = self:reported(), nil
  self.earlier, self.total = usage.sum(self.run.usage), nil
  self.done, self.outbox = false, {}
  self:begin_exchange()
end

--- Ends what the runtime has left open: tools first, then subagents, the innermost first.
function Ledger:end_open()
  local function in_order(opened, direction)
    local list = {}
    for _, item in pairs(opened) do
      list[#list + 1] = item
    end
    return ipairs(tables.sorted_by(list, function(item)
      return item.order * direction
    end))
  end
  for _, tool in in_order(self.tools, 1) do
    APPLY.tool_end(self, { id = tool.event.id, cut_off = true })
  end
  for _, subagent in in_order(self.subagents, -1) do
    APPLY.subagent_end(self, { id = subagent.event.id, status = "failed" })
  end
end

function Ledger:close()
  self:end_open()
  self.run.usage = self:usage()
end

return ledger
