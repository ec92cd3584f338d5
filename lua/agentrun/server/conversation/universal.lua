-- Writes a conversation's events a second time, as the "universal" ones of Sandbox Agent's session
-- API.

local events = require("agentrun.events")
local gatherer = require("agentrun.base.text.gatherer")
local items = require("agentrun.server.conversation.items")
local json = require("agentrun.core.json")
local logs = require("agentrun.server.store.logs")
local pending = require("agentrun.server.conversation.pending")
local tables = require("agentrun.base.tables")

local universal = {}

local AGENT, DAEMON = "agent", "daemon"

local ORIGINS = {
  [AGENT] = '"synthetic":false,"source":"agent"',
  [DAEMON] = '"synthetic":true,"source":"daemon"',
}

local ITEM =
  json.shape({ "item_id", "native_item_id", "parent_id", "kind", "role", "status", "content" })
local ERROR = json.shape({ "message", "code", "details" })
local PERMISSION = json.shape({ "permission_id", "action", "status", "metadata" })
local QUESTION = json.shape({ "question_id", "prompt", "options", "response", "status" })
local REPLIES = { once = "accept", run = "accept_for_session", always = "accept_for_session" }

--- How much of a message is remembered, for the case that its whole text never comes.
local MAX_GATHERED_BYTES = 1 << 20

--- A message or some reasoning that is arriving in pieces.
---@class server.Flow
---@field type "text_delta"|"reasoning"
---@field parent? string
---@field item? string

---@class server.Universal
---@field package record server.Record
---@field package flows server.Flow[] stored with the conversation
---@field package pieces table<server.Flow, text.Gatherer>
---@field package source string
---@field package run_sequence? integer that of the event which is being written again
local Universal = {}
Universal.__index = Universal

---@param record server.Record
---@return server.Universal
function universal.new(record)
  local fields = { record = record, flows = record.state.flows, pieces = {}, source = DAEMON }
  return setmetatable(fields, Universal)
end

---@param line string
---@return string? type
function universal.type_of(line)
  return line:match('^{"type":"([^"]*)"')
end

--- A burst is nearly all deltas, which would cost twice as much if they were built as tables first.
---@package
---@param event_type string
---@param data table|string a string is JSON
---@param source? string
function Universal:write(event_type, data, source)
  local record, number = self.record, json.encode(self.record:next_number(logs.UNIVERSAL))
  -- stylua: ignore
  local line = '{"type":"' .. event_type .. '","event_id":"evt_' .. number
    .. '","sequence":' .. number .. ',"time":"' .. events.timestamp()
    .. '","session_id":' .. json.encode(record.name)
    .. ',"native_session_id":' .. json.encode(record.state.native_id)
    .. "," .. ORIGINS[source or self.source]
    .. ',"data":' .. (type(data) == "string" and data or json.encode(data))
    .. ',"run_sequence":' .. json.encode(self.run_sequence) .. ',"raw":null}'
  record:append(logs.UNIVERSAL, line)
end

--- An event of the server's own, which no event of a run stands behind.
---@param event_type string
---@param data table
function Universal:announce(event_type, data)
  self.run_sequence = nil
  self:write(event_type, data, DAEMON)
end

-- Items -------------------------------------------------------------------------------------------

---@package
---@param subagent? string
---@return string?
function Universal:item_of(subagent)
  local entry = subagent
    and tables.find(self.record.state.open, function(open)
      return open.type == "subagent_start" and open.id == subagent
    end)
  return entry and entry.item or nil
end

--- An item is named after the event that starts it.
---@package
---@param item table
---@param source? string
---@return string item_id
function Universal:start_item(item, source)
  item.item_id = "itm_" .. self.record:next_number(logs.UNIVERSAL)
  local started = tables.merge(item, { status = "in_progress" })
  self:write("item.started", { item = setmetatable(started, ITEM) }, source)
  return item.item_id
end

---@package
---@param item table
---@param has_failed? boolean
---@param source? string
function Universal:complete_item(item, has_failed, source)
  item.status = has_failed and "failed" or "completed"
  self:write("item.completed", { item = setmetatable(item, ITEM) }, source)
end

--- An item that is whole from the start.
---@package
---@param item table
---@param has_failed? boolean
---@param source? string
---@return string item_id
function Universal:write_item(item, has_failed, source)
  self:start_item(item, source)
  self:complete_item(item, has_failed, source)
  return item.item_id
end

---@package
---@param flow server.Flow
---@param text string
---@return table
function Universal:message(flow, text)
  local part = flow.type == "reasoning" and items.reasoning(text) or items.text(text)
  local item = { item_id = flow.item, kind = "message", role = "assistant", content = { part } }
  return tables.merge(item, { parent_id = self:item_of(flow.parent) })
end

--- An agent has one flow at a time.
---@package
---@param parent? string
---@return server.Flow?
function Universal:flow_of(parent)
  for _, flow in ipairs(self.flows) do
    if flow.parent == parent then
      return flow
    end
  end
end

--- A message that ends without its whole text was cut off.
---@package
---@param flow? server.Flow
---@param text? string
function Universal:end_flow(flow, text)
  if flow then
    local gathered = self.pieces[flow] and self.pieces[flow]:text() or ""
    self.pieces[table.remove(self.flows, tables.index_of(self.flows, flow))] = nil
    self:complete_item(self:message(flow, text or gathered), not text and flow.type ~= "reasoning")
  end
end

---@package
---@param flow_type "text_delta"|"reasoning"
---@param event agentrun.Event
---@param source? string
---@return server.Flow
function Universal:add_piece(flow_type, event, source)
  local flow = self:flow_of(event.parent)
  if not flow or flow.type ~= flow_type then
    self:end_flow(flow)
    flow = { type = flow_type, parent = event.parent }
    flow.item = self:start_item(self:message(flow, ""), DAEMON)
    table.insert(self.flows, flow)
  end
  self.pieces[flow] = self.pieces[flow] or gatherer.new() -- A stored flow has none.
  if self.pieces[flow].bytes < MAX_GATHERED_BYTES then
    self.pieces[flow]:add(event.text)
  end
  local item, delta = json.encode(flow.item), json.encode(event.text)
  local data = '{"item_id":' .. item .. ',"native_item_id":null,"delta":' .. delta .. "}"
  self:write("item.delta", data, source)
  return flow
end

-- The run's events --------------------------------------------------------------------------------

---@type table<string, fun(writer: server.Universal, event: agentrun.Event, entry?: server.Entry)>
local ON = {}

function ON.text_delta(writer, event)
  writer:add_piece(event.type, event)
end

ON.reasoning = ON.text_delta

function ON.text(writer, event)
  local flow = writer:flow_of(event.parent)
  if not flow or flow.type ~= "text_delta" then
    flow = writer:add_piece("text_delta", event, DAEMON)
  end
  writer:end_flow(flow, event.text)
end

function ON.prompt(writer, event)
  local item = { kind = "message", role = "user", content = { items.text(event.text) } }
  writer:write_item(item, false, DAEMON)
end

function ON.tool_start(writer, event, entry)
  local flow = writer:flow_of(event.parent)
  if flow and flow.type == "reasoning" then
    writer:end_flow(flow)
  end
  local content = (event.type == "tool_start" and items.tool_call or items.subagent_call)(event)
  local item = { kind = "tool_call", role = "assistant", content = content }
  item.native_item_id, item.parent_id = event.id, writer:item_of(event.parent)
  local item_id = writer:write_item(item)
  if entry then
    entry.item = item_id
  end
end

ON.subagent_start = ON.tool_start

function ON.tool(writer, event, entry)
  local item = { kind = "tool_result", role = "tool", content = items.tool_result(event) }
  item.parent_id = entry and entry.item
  writer:write_item(item, event.status ~= "finished" and (event.error ~= false or event.denied))
end

function ON.subagent_end(writer, event, entry)
  writer:end_flow(writer:flow_of(event.id))
  ON.tool(writer, event, entry)
end

function ON.exchange_start(writer, event)
  writer:write("turn.started", { phase = "started", turn_id = event.id }, DAEMON)
end

function ON.exchange_end(writer, event)
  while writer.flows[1] do
    writer:end_flow(writer.flows[1])
  end
  local outcome = { status = event.status, reason = event.reason, detail = event.detail }
  if event.status ~= "finished" and (event.status ~= "interrupted" or writer.source == DAEMON) then
    local failure = { message = event.detail, code = event.reason, details = outcome }
    writer:write("error", setmetatable(failure, ERROR))
  end
  local metadata = tables.merge(outcome, { result = event.result, usage = event.usage })
  writer:write("turn.ended", { phase = "ended", turn_id = event.id, metadata = metadata })
end

--- A prompt that never had its turn gets one that fails, since a client is waiting for its end.
function ON.error(writer, event, entry)
  if entry then
    ON.exchange_start(writer, event)
    local failure = { status = "failed", reason = event.code, detail = event.message }
    ON.exchange_end(writer, tables.merge(failure, { id = event.id }))
  end
end

function ON.permission_request(writer, event, entry)
  if entry and not entry.is_automatic then
    local is_asked = event.type == "permission_request"
    local data = { permission_id = pending.request_id(entry), action = event.name }
    data.status = is_asked and "requested" or REPLIES[event.reply] or "reject"
    data.metadata = { toolCallId = event.tool_id, summary = event.summary, input = event.input }
    local event_type = is_asked and "permission.requested" or "permission.resolved"
    writer:write(event_type, setmetatable(data, PERMISSION))
  end
end

ON.permission = ON.permission_request

function ON.question(writer, event, entry)
  local function each(list, name)
    return json.array(tables.collect(list or {}, function(item)
      return item[name]
    end))
  end
  if entry then
    local data = { question_id = pending.request_id(entry), status = "requested" }
    data.prompt = table.concat(each(event.questions, "text"), "\n")
    data.options = each((event.questions[1] or {}).options, "label")
    entry.fields.asked = { prompt = data.prompt, options = data.options }
    data.questions = event.questions
    writer:write("question.requested", setmetatable(data, QUESTION))
  end
end

function ON.answer(writer, event, entry)
  if entry then
    local data = tables.merge(entry.fields.asked, { question_id = pending.request_id(entry) })
    data.status = event.answers and "answered" or "rejected"
    data.response = event.answers and table.concat(tables.concat(table.unpack(event.answers)), ", ")
    writer:write("question.resolved", setmetatable(data, QUESTION))
  end
end

for event_type, describe in pairs(items.findings) do
  ON[event_type] = function(writer, event)
    local content, has_failed = describe(event)
    if content then
      writer:write_item({ kind = "status", role = "system", content = content }, has_failed, DAEMON)
    end
  end
end

---@param event agentrun.Event
---@param number integer its place in the run's log
---@param entry? server.Entry what it begins or ends
---@param is_ours? boolean the server has made it up, for a run that could not
function Universal:take(event, number, entry, is_ours)
  if ON[event.type] then
    self.source, self.run_sequence = is_ours and DAEMON or AGENT, number
    ON[event.type](self, event, entry)
  end
end

return universal
