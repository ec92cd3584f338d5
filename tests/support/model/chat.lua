-- The OpenAI Chat Completions protocol.
local json = require("support.model.json")
local usage = require("support.model.usage")

local chat = { task = require("support.model.anthropic").task }

local ERROR_CODES = { [401] = "invalid_api_key", [429] = "rate_limit_exceeded" }

local BILL = {
  prompt_tokens = usage.input + usage.cache_read,
  prompt_tokens_details = { cached_tokens = usage.cache_read },
  completion_tokens = usage.output,
  completion_tokens_details = { reasoning_tokens = usage.reasoning },
  total_tokens = usage.input + usage.cache_read + usage.output,
}

function chat.error(status, message)
  local kind = status >= 500 and "server_error" or "invalid_request_error"
  local code = ERROR_CODES[status] or json.null
  return { error = { message = message, type = kind, param = json.null, code = code } }
end

local function message_of(reply)
  local message = { role = "assistant", content = reply.say, reasoning_content = reply.think }
  for position, call in ipairs(reply.calls) do
    message.tool_calls = message.tool_calls or {}
    message.tool_calls[position] = {
      index = position - 1,
      id = "call_" .. call.id,
      type = "function",
      ["function"] = { name = call.name, arguments = json.encode(call.input) },
    }
  end
  return message
end

local function finish_reason(reply)
  return reply.filter and "content_filter"
    or reply.limit and "length"
    or #reply.calls > 0 and "tool_calls"
    or "stop"
end

local function completion(reply, object, choices, bill)
  return {
    object = object,
    id = "chatcmpl-" .. reply.id,
    created = os.time(),
    model = reply.model,
    choices = json.list(choices),
    usage = bill,
  }
end

function chat.whole(reply)
  local choice = { index = 0, message = message_of(reply), finish_reason = finish_reason(reply) }
  return completion(reply, "chat.completion", { choice }, BILL)
end

function chat.stream(reply)
  local function chunk(choices, bill)
    return completion(reply, "chat.completion.chunk", choices, bill)
  end
  return { chunk({ { index = 0, delta = message_of(reply), finish_reason = json.null } }) }, {
    chunk({ { index = 0, delta = {}, finish_reason = finish_reason(reply) } }),
    chunk({}, BILL),
    "[DONE]",
  }
end

return chat
