-- What has begun in a conversation and has not ended: its run, a turn, tools, requests, waiting
-- prompts. The list is stored with the events, so that a server can end what another has left open.

local encoding = require("agentrun.base.text.encoding")
local tables = require("agentrun.base.tables")
local unfinished = require("agentrun.events.unfinished")

local pending = {}

--- The list is written again with each commit, and the agent decides how long it grows. Tools
--- leave room for requests, since one without an entry cannot be replied to.
local MAX_ENTRIES =
  { tool_start = 1000, subagent_start = 1000, permission_request = 2000, question = 2000 }
local MAX_KEPT_BYTES = 500

--- Its `type` may also be "start", or "waiting" for a prompt.
---@class server.Entry: unfinished.Entry
---@field number integer that event's place in the log
---@field item? string the universal item that stands for it
---@field is_automatic? boolean the conversation's mode allows it, so no client hears of it
---@field is_replied? boolean

--- By the type that ends something, the type of its entry.
local BEGUN_BY = tables.merge(unfinished.BEGUN_BY, { ["end"] = "start", error = "waiting" })

---@param open server.Entry[]
---@param entry_type string
---@param id? string
---@return server.Entry?
local function take_out(open, entry_type, id)
  for index, entry in ipairs(open) do
    if entry.type == entry_type and entry.id == id then
      return table.remove(open, index)
    end
  end
end

---@param value any
---@return any
local function shortened(value)
  return type(value) == "string" and encoding.head(value, MAX_KEPT_BYTES) or value
end

--- Brings the list up to date, and returns the entry that the event begins or ends.
---@param open server.Entry[]
---@param event agentrun.Event
---@param number integer
---@return server.Entry?
function pending.note(open, event, number)
  if BEGUN_BY[event.type] then
    return take_out(open, BEGUN_BY[event.type], event.id)
  elseif event.type == "exchange_start" then
    take_out(open, "waiting", event.id)
  end
  ---@type any
  local entry = unfinished.entry(event)
  if event.type == "start" then
    entry = { type = "start", fields = {} }
  end
  if not entry or #open >= (MAX_ENTRIES[event.type] or math.huge) then
    return nil
  end
  for name, value in pairs(entry.fields) do
    entry.fields[name] = shortened(value)
  end
  entry.id, entry.number = shortened(entry.id), number
  entry.fields.question_count = event.type == "question" and #event.questions or nil
  table.insert(open, entry)
  return entry
end

---@param open server.Entry[]
---@param entry_type string
---@return server.Entry?
function pending.find(open, entry_type)
  return tables.find(open, function(entry)
    return entry.type == entry_type
  end)
end

--- A run numbers its requests from 1, so clients know them by their place in the conversation's
--- log.
---@param entry server.Entry
---@return string
function pending.request_id(entry)
  return "req_" .. entry.number
end

return pending
