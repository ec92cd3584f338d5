-- The OpenAI Responses protocol.
local chat = require("support.model.chat")
local json = require("support.model.json")
local usage = require("support.model.usage")

local responses = { error = chat.error }

-- The parent's requests name the task too, in the call that started it.
function responses.task(request, body)
  return request.headers["x-openai-subagent"] and json.encode(body.input) or ""
end

local function call_item(call)
  local item = {
    id = "fc_" .. call.id,
    call_id = "call_" .. call.id,
    name = call.name,
    namespace = call.namespace,
    status = "completed",
  }
  if type(call.input) == "string" then
    item.type, item.input = "custom_tool_call", call.input
  else
    item.type, item.arguments = "function_call", json.encode(call.input)
  end
  return item
end

local function message_item(reply, status, content)
  return {
    type = "message",
    id = "msg_" .. reply.id,
    role = "assistant",
    status = status,
    content = json.list(content),
  }
end

local function items_of(reply)
  local items = {}
  if reply.think then
    local summary = { { type = "summary_text", text = reply.think } }
    table.insert(items, { type = "reasoning", id = "rs_" .. reply.id, summary = summary })
  end
  if reply.say then
    local part = { type = "output_text", text = reply.say, annotations = json.list({}) }
    table.insert(items, message_item(reply, "completed", { part }))
  end
  for _, call in ipairs(reply.calls) do
    table.insert(items, call_item(call))
  end
  return items
end

local function response(reply, status, items)
  return {
    object = "response",
    id = "resp_" .. reply.id,
    model = reply.model,
    status = status,
    output = json.list(items),
  }
end

function responses.whole(reply)
  local cause = reply.filter and "content_filter" or reply.limit and "max_output_tokens"
  local whole = response(reply, cause and "incomplete" or "completed", items_of(reply))
  whole.incomplete_details = cause and { reason = cause } or nil
  whole.usage = {
    input_tokens = usage.input + usage.cache_read,
    input_tokens_details = { cached_tokens = usage.cache_read },
    output_tokens = usage.output,
    output_tokens_details = { reasoning_tokens = usage.reasoning },
    total_tokens = usage.input + usage.cache_read + usage.output,
  }
  for name, value in pairs(reply.usage) do
    whole.usage[name] = value
  end
  return whole
end

function responses.stream(reply)
  local events = { { type = "response.created", response = response(reply, "in_progress", {}) } }
  for position, item in ipairs(items_of(reply)) do
    local function add(name, event)
      event.type, event.output_index, event.item_id = "response." .. name, position - 1, item.id
      table.insert(events, event)
    end
    if item.type == "message" then
      local part = { type = "output_text", text = "", annotations = json.list({}) }
      add("output_item.added", { item = message_item(reply, "in_progress", {}) })
      add("content_part.added", { content_index = 0, part = part })
      add("output_text.delta", { content_index = 0, delta = reply.say })
    else
      add("output_item.added", { item = item })
    end
    add("output_item.done", { item = item })
  end
  local whole = responses.whole(reply)
  return events, { { type = "response." .. whole.status, response = whole } }
end

return responses
