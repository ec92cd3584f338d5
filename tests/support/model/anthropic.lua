-- The Anthropic Messages protocol.
local json = require("support.model.json")
local usage = require("support.model.usage")

local anthropic = {}

local ERROR_TYPES = {
  [400] = "invalid_request_error",
  [401] = "authentication_error",
  [403] = "permission_error",
  [404] = "not_found_error",
  [429] = "rate_limit_error",
  [529] = "overloaded_error",
}

function anthropic.task(_, body)
  for _, message in ipairs(body.messages or {}) do
    if message.role == "user" then
      return json.encode(message)
    end
  end
  return ""
end

function anthropic.error(status, message)
  local kind = ERROR_TYPES[status] or "api_error"
  return { type = "error", error = { type = kind, message = message } }
end

local function blocks_of(reply)
  local blocks = {}
  if reply.think then
    table.insert(blocks, { type = "thinking", thinking = reply.think, signature = "scripted" })
  end
  if reply.say then
    table.insert(blocks, { type = "text", text = reply.say })
  end
  for _, call in ipairs(reply.calls) do
    local id = "toolu_" .. call.id
    table.insert(blocks, { type = "tool_use", id = id, name = call.name, input = call.input })
  end
  return blocks
end

local function stop_reason(reply)
  return reply.filter and "refusal"
    or reply.limit and "max_tokens"
    or #reply.calls > 0 and "tool_use"
    or "end_turn"
end

local function bill(reply, output_tokens)
  local billed = {
    input_tokens = usage.input,
    output_tokens = output_tokens,
    cache_read_input_tokens = usage.cache_read,
    cache_creation_input_tokens = usage.cache_write,
    service_tier = "standard",
  }
  for name, value in pairs(reply.usage) do
    billed[name] = value
  end
  billed.cache_creation = billed.cache_creation
    or {
      ephemeral_5m_input_tokens = billed.cache_creation_input_tokens,
      ephemeral_1h_input_tokens = 0,
    }
  return billed
end

local function message(reply, blocks, reason, output_tokens)
  return {
    type = "message",
    id = "msg_" .. reply.id,
    role = "assistant",
    model = reply.model,
    content = json.list(blocks),
    stop_reason = reason,
    stop_sequence = json.null,
    usage = bill(reply, output_tokens),
  }
end

function anthropic.whole(reply)
  return message(reply, blocks_of(reply), stop_reason(reply), usage.output)
end

--- The block as it opens, and the deltas that fill it.
local function split(block)
  if block.type == "text" then
    return { type = "text", text = "" }, { { type = "text_delta", text = block.text } }
  elseif block.type == "thinking" then
    return { type = "thinking", thinking = "", signature = "" }, {
      { type = "thinking_delta", thinking = block.thinking },
      { type = "signature_delta", signature = block.signature },
    }
  end
  return { type = "tool_use", id = block.id, name = block.name, input = {} }, {
    { type = "input_json_delta", partial_json = json.encode(block.input) },
  }
end

function anthropic.stream(reply)
  -- As with the real service, the opening count of output tokens is not the final one.
  local events = { { type = "message_start", message = message(reply, {}, json.null, 1) } }
  for position, block in ipairs(blocks_of(reply)) do
    local index = position - 1
    local opening, deltas = split(block)
    table.insert(events, { type = "content_block_start", index = index, content_block = opening })
    for _, delta in ipairs(deltas) do
      table.insert(events, { type = "content_block_delta", index = index, delta = delta })
    end
    table.insert(events, { type = "content_block_stop", index = index })
  end
  local ending = { stop_reason = stop_reason(reply), stop_sequence = json.null }
  -- The closing counts repeat the opening ones, and must not be added to them.
  local closing = bill(reply, usage.output)
  closing.cache_creation, closing.service_tier = nil, nil
  return events,
    {
      { type = "message_delta", delta = ending, usage = closing },
      { type = "message_stop" },
    }
end

return anthropic
