-- What has happened in a conversation: its universal events, its runs' own, their verdict and
-- patch.

local failure = require("agentrun.base.failure")
local fs = require("agentrun.core.fs")
local json = require("agentrun.core.json")
local lazy_require = require("agentrun.base.lazy_require")
local logs = require("agentrun.server.store.logs")
local schemas = require("agentrun.server.schemas")
local tables = require("agentrun.base.tables")

local follow = lazy_require("agentrun.server.follow")
local launch = lazy_require("agentrun.server.conversation.launch")
local messages = lazy_require("agentrun.server.conversation.message")
local universal = lazy_require("agentrun.server.conversation.universal")
local views = lazy_require("agentrun.server.views")

local CHUNK_BYTES = 64 * 1024

local OFFSET, LIMIT = { offset = schemas.INTEGER }, { limit = schemas.INTEGER }
local RAW = { includeRaw = schemas.BOOLEAN, include_raw = schemas.BOOLEAN }

--- A turn's stream ends where the client has something to do.
local ENDS_TURN_STREAM = {
  ["turn.ended"] = true,
  ["session.ended"] = true,
  ["error"] = true,
  ["permission.requested"] = true,
  ["question.requested"] = true,
}

--- Fills in each universal event's `raw` with the run's event that it stands for.
---@param record server.Record
---@return fun(lines: string[])
local function adding_raw(record)
  local page, before = {}, 0
  return function(lines)
    for index, line in ipairs(lines) do
      local event = json.decode(line)
      local number = math.type(event.run_sequence) and event.run_sequence
      if number and number > 0 then
        if not page[number - before] then
          page, before = record:read(logs.RUN, number - 1), number - 1
        end
        event.raw = json.decode(page[number - before] or "null")
        lines[index] = json.encode(event)
      end
    end
  end
end

---@param conversation server.Conversation
---@param request server.Request
---@param log string
---@return server.Reading
local function reading_of(conversation, request, log)
  local query = request.query
  local wants_raw = log == logs.UNIVERSAL and (query.includeRaw or query.include_raw)
  return {
    record = conversation.record,
    log = log,
    after = math.tointeger(query.offset) or 0,
    limit = math.tointeger(query.limit),
    refine = wants_raw and adding_raw(conversation.record) or nil,
  }
end

---@param log string
---@return fun(server: server.Server, request: server.Request)
local function listing(log)
  return function(server, request)
    follow.list(request, reading_of(server.conversations:get(request.params.id), request, log))
  end
end

---@param log string
---@return fun(server: server.Server, request: server.Request)
local function following(log)
  return function(server, request)
    local reading = reading_of(server.conversations:get(request.params.id), request, log)
    reading.after = follow.last_event_id(request) or reading.after
    follow.begin(request)
    follow.stream(server, request, reading)
  end
end

---@param server server.Server
---@param request server.Request
local function stream_turn(server, request)
  local conversation = server.conversations:get(request.params.id)
  local turn = conversation:prompt(messages.prompt_of(server, conversation, request.body))
  local repeated = "a prompt with this id has been sent; read its events by their offset"
  local id = failure.unless("conflict", turn, repeated).id
  request.reply_headers["Turn-Id"] = id
  local reading = reading_of(conversation, request, logs.UNIVERSAL)
  reading.after = conversation.record:count(logs.UNIVERSAL)
  function reading.is_first(line)
    return universal.type_of(line) == "turn.started" and json.decode(line).data.turn_id == id
  end
  function reading.is_last(line)
    return ENDS_TURN_STREAM[universal.type_of(line)]
  end
  follow.begin(request)
  follow.stream(server, request, reading)
end

---@param server server.Server
---@param conversation server.Conversation
---@param request server.Request
local function send_verdict(server, conversation, request)
  server.store:must_commit()
  local verdict = conversation.state.verdict
  local line = verdict and conversation.record:read(logs.RUN, verdict.number - 1)[1]
  failure.unless("not_found", line, "no run of this session has ended; send a message, and finish")
  request:reply(200, "application/json", line .. "\n")
end

---@param server server.Server
---@param conversation server.Conversation
---@param start? integer
---@return file*?
local function open_patch(server, conversation, start)
  local folder = server.store:folder_of(conversation.record)
  return (fs.open_beneath(folder, launch.patch_name(start or 0)))
end

---@param server server.Server
---@param request server.Request
local function send_view(server, request)
  local conversation, query = server.conversations:get(request.params.id), request.query
  local patch <close> = open_patch(server, conversation, query.run)
  local html = views.render(conversation.record, query.event or 0, query.run, patch)
  request.reply_headers["Content-Security-Policy"] = "default-src 'none'; sandbox"
  request:reply(200, "text/html; charset=utf-8", html)
end

---@param server server.Server
---@param request server.Request
local function send_patch(server, request)
  local conversation = server.conversations:get(request.params.id)
  local start = request.query.run or (conversation.state.verdict or {}).start
  local file <close> = open_patch(server, conversation, start)
  failure.unless("not_found", file, "there is no such patch; a run has one once it has ended")
  request:begin("text/x-diff")
  for chunk in assert(file):lines(CHUNK_BYTES) do
    if not request:write(chunk) then
      break
    end
  end
  request:finish()
end

---@type server.Route[]
return {
  {
    method = "GET",
    path = "/v1/sessions/{id}/events",
    summary = "The universal events whose sequence is above offset.",
    query = tables.merge(OFFSET, LIMIT, RAW),
    replies = { [200] = "Events" },
    handle = listing(logs.UNIVERSAL),
  },
  {
    method = "GET",
    path = "/v1/sessions/{id}/events/sse",
    summary = "The same, and then each new one. Last-Event-ID takes the place of offset.",
    query = tables.merge(OFFSET, RAW),
    replies = { [200] = { "text/event-stream", "Event" } },
    handle = following(logs.UNIVERSAL),
  },
  {
    method = "POST",
    path = "/v1/sessions/{id}/messages/stream",
    summary = "Send a prompt, and get the events up to the turn's end, an error or a request.",
    query = RAW,
    body = "Message",
    replies = { [200] = { "text/event-stream", "Event" } },
    handle = stream_turn,
  },
  {
    method = "GET",
    path = "/v1/sessions/{id}/run/events",
    summary = "agentrun's own events whose sequence is above offset.",
    query = tables.merge(OFFSET, LIMIT),
    replies = { [200] = "RunEvents" },
    handle = listing(logs.RUN),
  },
  {
    method = "GET",
    path = "/v1/sessions/{id}/run/events/sse",
    summary = "The same, and then each new one. Last-Event-ID takes the place of offset.",
    query = OFFSET,
    replies = { [200] = { "text/event-stream", "RunEvent" } },
    handle = following(logs.RUN),
  },
  {
    method = "POST",
    path = "/v1/sessions/{id}/finish",
    summary = "Wait for the prompts, end the run with its checks, and give its end event.",
    replies = { [200] = "RunEvent" },
    handle = function(server, request)
      local conversation = server.conversations:get(request.params.id)
      conversation.driver:finish():await()
      send_verdict(server, conversation, request)
    end,
  },
  {
    method = "GET",
    path = "/v1/sessions/{id}/verdict",
    summary = "The end event of the latest run that has ended.",
    replies = { [200] = "RunEvent" },
    handle = function(server, request)
      send_verdict(server, server.conversations:get(request.params.id), request)
    end,
  },
  {
    method = "GET",
    path = "/v1/sessions/{id}/patch",
    summary = "What that run changed; or another, named by the sequence of its start event.",
    query = { run = schemas.INTEGER },
    replies = { [200] = "text/x-diff" },
    handle = send_patch,
  },
  {
    method = "GET",
    path = "/v1/sessions/{id}/view",
    summary = "For the inspector: a check, or the end of a run, as the HTML report shows it.",
    query = { event = schemas.INTEGER, run = schemas.INTEGER },
    replies = { [200] = "text/html" },
    handle = send_view,
  },
}
