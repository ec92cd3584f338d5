-- ACP over HTTP, as Sandbox Agent's SDK speaks it. What it calls a server is a channel here.

local acp = require("agentrun.server.acp")
local failure = require("agentrun.base.failure")
local json = require("agentrun.core.json")
local lazy_require = require("agentrun.base.lazy_require")
local logs = require("agentrun.server.store.logs")
local schemas = require("agentrun.server.schemas")
local tables = require("agentrun.base.tables")

local follow = lazy_require("agentrun.server.follow")

---@param request server.Request
---@param media_type string
local function check_accepts(request, media_type)
  local accept = request.headers.accept or "*/*"
  if not (accept:find(media_type, 1, true) or accept:find("/*", 1, true)) then
    failure.raise("not_acceptable", "the answer is %s; put that in Accept", media_type)
  end
end

---@param server server.Server
---@param request server.Request
---@return server.Channel
local function channel_for(server, request)
  local channel, agent = server.channels:find(request.params.server), request.query.agent
  if not channel then
    failure.unless("invalid_request", agent, "the first message needs ?agent=NAME")
    return server.channels:create(request.params.server, agent)
  elseif agent and agent ~= channel.record.state.agent then
    failure.raise("conflict", "this id is one of %s; choose another", channel.record.state.agent)
  end
  return channel
end

--- A client that reads the stream gets a prompt's result only there: after the turn's updates, and
--- without a request that a proxy could time out.
---@param server server.Server
---@param request server.Request
---@return table?
local function post(server, request)
  if not (request.headers["content-type"] or ""):lower():find("^application/json") then
    failure.raise("unsupported_media_type", "send the message as application/json")
  end
  check_accepts(request, "application/json")
  local channel, message = channel_for(server, request), request.body
  local response = channel:receive(message)
  local is_streamed = message.method == "session/prompt" and channel.record.state.has_reader
  if not response or is_streamed and not response.done then
    return request:reply(202)
  end
  local answer = response:await()
  server.store:commit()
  return answer
end

--- The SDK opens the stream at the same time as it sends its first message, so this waits.
---@param server server.Server
---@param request server.Request
local function stream(server, request)
  check_accepts(request, "text/event-stream")
  local name, after = request.params.server, follow.last_event_id(request) or 0
  follow.begin(request)
  while not server.channels:find(name) do
    if not follow.wait(server, request, server.channels.created) then
      return request:finish()
    end
  end
  local record = assert(server.channels:find(name)).record
  if not record.state.has_reader then
    record.state.has_reader = true
    record:touch()
  end
  -- A number that the log has not reached is from an earlier channel of this name.
  after = after <= record:count(logs.ACP) and after or 0
  follow.stream(
    server,
    request,
    { record = record, log = logs.ACP, after = after, event_name = "message" }
  )
end

---@type server.Route[]
return {
  {
    method = "GET",
    path = "/v1/acp",
    summary = "The ACP servers that clients have opened.",
    replies = { [200] = "AcpServers" },
    handle = function(server)
      local servers = tables.collect(server.store:list(acp.KIND), function(record)
        local state = record.state
        return { serverId = record.name, agent = state.agent, createdAtMs = state.created_ms }
      end)
      return { servers = json.array(servers) }
    end,
  },
  {
    method = "POST",
    path = "/v1/acp/{server}",
    summary = "Send one JSON-RPC message. The first names the agent.",
    query = { agent = schemas.STRING },
    body = "JsonRpc",
    replies = { [200] = "JsonRpc", [202] = true },
    handle = post,
  },
  {
    method = "GET",
    path = "/v1/acp/{server}",
    summary = "All messages to the client, or those after Last-Event-ID, and then each new one.",
    replies = { [200] = { "text/event-stream", "JsonRpc" } },
    handle = stream,
  },
  {
    method = "DELETE",
    path = "/v1/acp/{server}",
    summary = "Cancel its prompts, end its sessions' runs, and forget its messages.",
    replies = { [204] = true },
    handle = function(server, request)
      server.channels:remove(request.params.server)
    end,
  },
}
