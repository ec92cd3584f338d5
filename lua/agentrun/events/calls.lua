-- What an adapter may say. A worker checks each call to name the line at fault, and the
-- supervisor checks it again, because it does not trust the worker. On the way, calls are one flat
-- list: each name is followed by the values of its fields.

local form = require("agentrun.core.form")
local json = require("agentrun.core.json")
local schema = require("agentrun.events.schema")
local tables = require("agentrun.base.tables")

local calls = {}

local SUMMARY_CHARACTERS = 120
local OUTPUT_BYTES = 8192
local MAX_COUNT = 1 << 50

local null, tointeger, type = json.null, math.tointeger, type

--- Each returns the value to keep, or nil for one that is wrong.
---@alias calls.Accept fun(value: any): any

---@type calls.Accept
local function text(value)
  return type(value) == "string" and value or type(value) == "number" and tostring(value) or nil
end

---@type calls.Accept
local function line(value)
  value = text(value)
  local first = value and json.repair_utf8(value:match("^%s*([^\r\n]*)"))
  if first and #first > SUMMARY_CHARACTERS and utf8.len(first) > SUMMARY_CHARACTERS then
    return first:sub(1, utf8.offset(first, SUMMARY_CHARACTERS) - 1) .. "…"
  end
  return first
end

--- The last 8 KiB, with the ellipsis that marks a cut.
---@param value any
---@return string?
function calls.ending(value)
  value = text(value)
  if value and #value > OUTPUT_BYTES then
    return "…" .. value:match("^[\128-\191]*(.*)", #"…" - OUTPUT_BYTES)
  end
  return value
end

---@type calls.Accept
local function document(value)
  return type(value) == "table" and json.encode(value) or text(value)
end

---@type calls.Accept
local function json_line(value)
  return type(value) == "table" and json.encode(value) .. "\n" or text(value)
end

---@type calls.Accept
local function flag(value)
  if type(value) == "boolean" then
    return value
  end
end

---@type calls.Accept
local function amount(value)
  return type(value) == "number" and value >= 0 and value <= MAX_COUNT and value or nil
end

---@type calls.Accept
local function count(value)
  return amount(value) and tointeger(value)
end

---@type calls.Accept
local function anything(value)
  return value
end

---@param words string
---@return calls.Accept
local function one_of(words)
  local known = {}
  for word in words:gmatch("%S+") do
    known[word] = word
  end
  return function(value)
    return known[value]
  end
end

calls.reason = one_of([[
  usage config executable sandbox setup auth credit rate_limit model network incomplete crashed
  check script protected timeout idle turns tokens cost memory signal autorun shared
  tests_changed gave_up delivery
]])

---@type calls.Accept
local function counts_by_model(value)
  local by_model = type(value) == "table" and {} or nil
  for model, counts in pairs(by_model and value or {}) do
    by_model[model] = type(model) == "string" and calls.check("usage", counts) or nil
  end
  return by_model
end

--- Accepts a list of objects, and keeps of each the fields that it knows.
---@param accepts table<string, calls.Accept>
---@param required string
---@return calls.Accept
local function list_of(accepts, required)
  return function(value)
    local list = json.array()
    for index, item in ipairs(type(value) == "table" and value or { {} }) do
      item = type(item) == "table" and item or {}
      list[index] = {}
      for field, accept in pairs(accepts) do
        list[index][field] = accept(item[field])
      end
      if list[index][required] == nil then
        return nil
      end
    end
    return list
  end
end

local options = list_of({ label = text, description = text }, "label")

--- By call and by field. Those in REQUIRED must be there. The schema adds its own, below.
---@type table<string, table<string, calls.Accept>>
calls.FIELDS = {
  prompt = { text = text },
  session = { id = text },
  turn = {},
  tool_start = {
    id = text,
    name = text,
    kind = one_of("shell read edit search fetch mcp other"),
    summary = line,
    input = anything,
    parent = text,
  },
  tool_end = { id = text, error = flag, denied = flag, output = calls.ending },
  subagent_start = { id = text, kind = line, model = line, description = line, parent = text },
  subagent_end = { id = text, status = one_of("finished failed") },
  usage = {
    parent = text,
    model = line,
    input_tokens = count,
    output_tokens = count,
    cache_read_tokens = count,
    cache_write_tokens = count,
    cost_usd = amount,
  },
  total_usage = { by_model = counts_by_model },
  notice = { level = one_of("info warning error"), code = line, message = text },
  result = { text = document },
  fail = {
    reason = calls.reason,
    message = text,
    retryable = flag,
    resets_at = count,
    fatal = flag,
  },
  send = { message = json_line },
  done = {},
  text_delta = { text = text, parent = text },
  reasoning = { text = text, parent = text },
  permission = { id = text, tool_id = text, tool_name = text, input = anything },
  question = {
    id = text,
    questions = list_of({ text = text, header = line, options = options, multiple = flag }, "text"),
  },
  withdraw = { id = text },
}

-- stylua: ignore
local REQUIRED = {
  id = true, name = true, text = true, questions = true, status = true, by_model = true,
  level = true, code = true, reason = true, message = true,
}

local BY_TYPE = { text = text, number = amount, flag = flag, any = anything }

--- By call, the fields that must be there.
---@type table<string, table<string, boolean>>
local required = {}
for name in pairs(calls.FIELDS) do
  required[name] = REQUIRED
end
for name, row in pairs(schema.EVENTS) do
  if row.from_adapter and not calls.FIELDS[name] then
    calls.FIELDS[name], required[name] = {}, {}
    for _, field in ipairs(row.fields) do
      calls.FIELDS[name][field.name] = assert(BY_TYPE[field.type])
      required[name][field.name] = not field.is_optional
    end
  end
end

--- What each of these would keep as it is, and so need not be asked about.
local PLAIN = {
  [text] = { plain = "string" },
  [line] = { plain = "line", max = SUMMARY_CHARACTERS },
  [calls.ending] = { plain = "string", max = OUTPUT_BYTES },
  [flag] = { plain = "boolean" },
  [amount] = { plain = "integer", max = MAX_COUNT },
  [count] = { plain = "integer", max = MAX_COUNT },
}

--- By call. The fields are sorted, so the first fault that is found is always the same.
---@type table<any, core.Form?>
local forms = {}
for name, accepts in pairs(calls.FIELDS) do
  local fields = {}
  for index, field in ipairs(tables.sorted_keys(accepts)) do
    local own = { name = field, accept = accepts[field], is_required = required[name][field] }
    fields[index] = tables.merge(own, PLAIN[accepts[field]] or {})
  end
  forms[name] = form.new(fields)
end

---@param field string
---@param value any
---@return string
local function fault(field, value)
  if value == nil or value == null then
    return field .. " is missing"
  end
  local shown = type(value) == "table" and "a table" or tostring(value):sub(1, 40)
  return ("%s cannot be %s"):format(field, shown)
end

--- Adds a call to a list, with only its known fields, each in its proper form.
---@param list any[]
---@param name any
---@param fields any
---@return true?, string?
function calls.pack(list, name, fields)
  local known = forms[name]
  if not known or type(fields) ~= "table" then
    return nil, "it takes a table of fields"
  end
  local is_packed, field, value = known.pack(fields, list, name)
  return is_packed, field and fault(field, value)
end

--- The call that begins at a position, and where the next one does. Raises if it is none.
---@param list any[]
---@param position integer
---@return table, integer
function calls.unpack(list, position)
  local name = list[position]
  local known = forms[name] or error("there is no such call", 0)
  local call, following, value = known.unpack(list, position)
  if not call then
    error(fault(following, value), 0)
  end
  call.call = name
  return call, following
end

--- The call as it would come out of a list.
---@param name any
---@param fields any
---@return table?, string?
function calls.check(name, fields)
  local list = {}
  local is_packed, message = calls.pack(list, name, fields)
  return is_packed and calls.unpack(list, 1), message
end

return calls
