-- The Gemini API's generateContent protocol. The model and the wish to stream are in the path.
local json = require("support.model.json")
local usage = require("support.model.usage")

local gemini = {}

local STATUS_NAMES = {
  [400] = "INVALID_ARGUMENT",
  [401] = "UNAUTHENTICATED",
  [403] = "PERMISSION_DENIED",
  [404] = "NOT_FOUND",
  [429] = "RESOURCE_EXHAUSTED",
}

local BILL = {
  promptTokenCount = usage.input + usage.cache_read,
  cachedContentTokenCount = usage.cache_read,
  candidatesTokenCount = usage.output - usage.reasoning,
  thoughtsTokenCount = usage.reasoning,
  totalTokenCount = usage.input + usage.cache_read + usage.output,
}

function gemini.task(_, body)
  return json.encode(body.contents and body.contents[1] or {})
end

function gemini.error(status, message)
  local name = STATUS_NAMES[status] or "INTERNAL"
  return { error = { code = status, message = message, status = name } }
end

local function parts_of(reply)
  local parts = {}
  parts[#parts + 1] = reply.think and { text = reply.think, thought = true }
  parts[#parts + 1] = reply.say and { text = reply.say }
  for _, call in ipairs(reply.calls) do
    table.insert(parts, { functionCall = { id = call.id, name = call.name, args = call.input } })
  end
  return parts
end

local function response(reply, parts, is_last)
  local candidate = { index = 0, content = { role = "model", parts = json.list(parts) } }
  candidate.finishReason = is_last
      and (reply.filter and "SAFETY" or reply.limit and "MAX_TOKENS" or "STOP")
    or nil
  return {
    candidates = { candidate },
    usageMetadata = is_last and BILL or nil,
    modelVersion = reply.model,
    responseId = reply.id,
  }
end

function gemini.whole(reply)
  return response(reply, parts_of(reply), true)
end

function gemini.stream(reply)
  local content = {}
  for index, part in ipairs(parts_of(reply)) do
    content[index] = response(reply, { part })
  end
  return content, { response(reply, { { text = "" } }, true) }
end

return gemini
