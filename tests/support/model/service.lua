-- Answers each HTTP request with the script's next step.
--
-- A protocol is a module with
--   task(request, body)     the text in which a subagent's request names its task
--   error(status, message)  the body of a failure
--   whole(reply)            the body of an answer that is not streamed
--   stream(reply)           the events of the content, and those that close the stream
-- where a reply has `id`, `model`, `think`, `say`, `calls` (each with an `id`), `limit`
-- and `usage`.
local gzip = require("support.model.gzip")
local json = require("support.model.json")
local refusals = require("support.model.refusals")
local script = require("support.model.script")
local tools = require("support.model.tools")

local service = {}

local PROTOCOL_BY_ENDPOINT = {
  messages = "anthropic",
  responses = "responses",
  completions = "chat",
  generateContent = "gemini",
  streamGenerateContent = "gemini",
}

local MISTRAL_EXTRA_FIELD = {
  detail = {
    {
      type = "extra_forbidden",
      loc = { "body", "stream_options", "include_usage" },
      msg = "Extra inputs are not permitted",
    },
  },
}

local DEFAULT_RESET_SECONDS = 3600

local function send_error(connection, protocol, step)
  local message = step.message or ("scripted failure %d"):format(step.status)
  local body = json.encode(protocol.error(step.status, message))
  connection:send_json(step.status, body, { ["retry-after"] = step.retry_after })
end

local function send_refusal(connection, protocol_name, step)
  local resets_at = step.resets_at or os.time() + (step.retry_after or DEFAULT_RESET_SECONDS)
  local status, body, headers = refusals[step.refuse][protocol_name](resets_at)
  connection:send_json(status, json.encode(body), headers)
end

local function event_text(event)
  local data = type(event) == "table" and json.encode(event) or event
  local name = event.type and ("event: %s\n"):format(event.type) or ""
  return ("%sdata: %s\n\n"):format(name, data)
end

local function send_events(connection, events, step)
  for _, event in ipairs(events) do
    connection:send_chunk(event_text(event))
    if step.drip_seconds then
      connection:sleep(step.drip_seconds)
    end
  end
end

local function send_stream(connection, protocol, step, reply)
  local content, closing = protocol.stream(reply)
  connection:begin_stream()
  send_events(connection, content, step)
  if step.stall then
    connection:stall()
  end
  if not step.cut then
    send_events(connection, closing, step)
  end
  if step.cut ~= true then
    connection:send_chunk("")
  end
end

local function send_whole(connection, protocol, step, reply)
  if step.stall then
    connection:stall()
  elseif not step.cut then
    connection:send_json(200, json.encode(protocol.whole(reply)))
  end
end

--- Such a call comes at no fixed place among the others, so it takes no step.
local function asks_for_title(request)
  local about = request.headers["x-codex-turn-metadata"] or ""
  local is_claudes = request.text:find("Capitalize the first letter of a new title", 1, true)
  return is_claudes or about:find('"thread_title"')
end

local Service = {}
Service.__index = Service

function Service:record(request)
  if self.log then
    assert(self.log:write(json.encode(request), "\n"))
    assert(self.log:flush())
  end
end

function Service:accepts(headers)
  return not self.key
    or headers["x-api-key"] == self.key
    or headers["x-goog-api-key"] == self.key
    or headers.authorization == "Bearer " .. self.key
end

function Service:reply(step, lane, body)
  self.reply_count = self.reply_count + 1
  local reply = {
    id = "scripted" .. self.reply_count,
    model = body.model,
    think = step.think,
    say = step.say,
    limit = step.limit,
    filter = step.filter,
    usage = step.usage or {},
    calls = {},
  }
  local calls, follow_up = tools.calls(step, body)
  for index, call in ipairs(calls) do
    reply.calls[index] = {
      id = ("%s_%d"):format(reply.id, index),
      name = call.name,
      namespace = call.namespace,
      input = call.input or {},
    }
  end
  if follow_up then
    self.script:insert_next(lane, follow_up)
  end
  return reply
end

function Service:__call(request, connection)
  local body = request.method == "POST" and json.decode(request.text)
  request.protocol = body and PROTOCOL_BY_ENDPOINT[request.path:match("^[^?]*"):match("%w*$")]
    or nil
  if not request.protocol or asks_for_title(request) then
    request.protocol = nil
    self:record(request)
    -- 426 makes a client that tried a WebSocket fall back at once.
    local status = request.headers.upgrade and 426 or 404
    return connection:send_json(status, json.encode({ error = { message = "not scripted" } }))
  end

  local protocol = require("support.model." .. request.protocol)
  request.lane = self.script:lane_for(protocol.task(request, body), body.model)
  self:record(request)
  if not self:accepts(request.headers) then
    return send_error(connection, protocol, { status = 401, message = "invalid key" })
  end

  if (request.headers.host or ""):find("^api%.mistral%.ai") and body.stream_options then
    return connection:send_json(422, json.encode(MISTRAL_EXTRA_FIELD))
  end

  local step = self.script:next_step(request.lane)
  local is_offered = (request.headers["accept-encoding"] or ""):find("gzip")
  if step.gzip == "always" or is_offered and step.gzip ~= false then
    connection.packer = gzip.new()
  end
  connection:sleep(step.pause_seconds or 0)
  if step.refuse then
    return send_refusal(connection, request.protocol, step)
  elseif step.status then
    return send_error(connection, protocol, step)
  end
  body.model = body.model or request.path:match("/models/([^:]+)")
  local send = (body.stream == true or request.path:find("alt=sse")) and send_stream or send_whole
  send(connection, protocol, step, self:reply(step, request.lane, body))
end

--- Returns a handler for support.model.http. `options` may have `key` and `log`.
function service.new(steps, options)
  return setmetatable({
    script = script.new(steps),
    key = options.key,
    log = options.log and assert(io.open(options.log, "a")),
    reply_count = 0,
  }, Service)
end

return service
