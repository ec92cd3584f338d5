-- Conversations, and what a client says to one.

local failure = require("agentrun.base.failure")
local json = require("agentrun.core.json")
local lazy_require = require("agentrun.base.lazy_require")
local schemas = require("agentrun.server.schemas")
local tables = require("agentrun.base.tables")

local agents = lazy_require("agentrun.server.agents")
local archive = lazy_require("agentrun.server.conversation.archive")
local describe = lazy_require("agentrun.server.conversation.describe")
local folders = lazy_require("agentrun.server.folders")
local launch = lazy_require("agentrun.server.conversation.launch")
local messages = lazy_require("agentrun.server.conversation.message")

local DEFAULTS = { agentMode = "build", permissionMode = "default" }

---@param server server.Server
---@param request server.Request
---@return table
local function create(server, request)
  local id, asked, settings = request.params.id, request.body, tables.merge(DEFAULTS)
  server.conversations:check_new(id)
  for field in pairs(schemas.SETTINGS) do
    local name = field:gsub("%?$", "")
    settings[name] = asked[name] or settings[name]
  end
  for name, schema in pairs(schemas.MODES) do
    if not tables.index_of(schema.enum, settings[name]) then
      local detail = ("%s must be one of %s"):format(name, table.concat(schema.enum, ", "))
      error(failure.new("mode_not_supported", detail, { agent = asked.agent }))
    end
  end
  settings.directory = folders.directory(server, asked.directory)
  local agent = launch.inspect(server, settings)
  settings.permissionMode = asked.permissionMode or launch.usual_mode(agent)
  launch.check_mode(agent, settings)
  agents.provide(server, agent, asked.agentVersion)
  server.conversations:create(id, settings)
  return { healthy = true }
end

--- Sandbox Agent answers 400 for a request that is not open, and its clients expect that.
---@param server server.Server
---@param request server.Request
---@param entry_type "permission_request"|"question"
---@return server.Conversation, server.Entry
local function open_request(server, request, entry_type)
  local conversation = server.conversations:get(request.params.id)
  local entry = conversation:request(entry_type, request.params.request)
  local missing = "nothing waits for a reply under this id; it has had one, or its turn has ended"
  return conversation, failure.unless("invalid_request", entry, missing)
end

--- A client that knows of one question at a time leaves the others without an answer.
---@param server server.Server
---@param request server.Request
local function answer(server, request)
  local conversation, entry = open_request(server, request, "question")
  local answers, count = request.body.answers, entry.fields.question_count or 1
  if #answers > count or not answers[1] then
    failure.raise("invalid_request", "answers must hold a list for each of %d questions", count)
  end
  for index = #answers + 1, count do
    answers[index] = json.array()
  end
  conversation:reply(entry, { answers = answers })
end

--- The run is ended first, since only then has the runtime saved all of its conversation.
---@param server server.Server
---@param request server.Request
local function export(server, request)
  local conversation = server.conversations:get(request.params.id)
  if conversation.driver:is_at_work() then
    failure.raise("conflict", "a turn is under way; wait for its end, or interrupt it")
  end
  conversation.driver:finish():await()
  server.store:must_commit()
  request:begin("application/jsonl")
  archive.export(server, conversation, function(text)
    failure.unless("conflict", request:write(text), "the client has left")
  end)
  request:finish()
end

---@type server.Route[]
return {
  {
    method = "GET",
    path = "/v1/sessions",
    summary = "The sessions, the oldest first. A search looks in their prompts too.",
    query = { search = schemas.STRING },
    replies = { [200] = "Sessions" },
    handle = function(server, request)
      return { sessions = server.conversations:describe_all(request.query.search) }
    end,
  },
  {
    method = "POST",
    path = "/v1/sessions/{id}",
    summary = "Create a session. Its sandbox starts with the first message.",
    body = "NewSession",
    replies = { [200] = "Created" },
    handle = create,
  },
  {
    method = "GET",
    path = "/v1/sessions/{id}",
    summary = "One session.",
    replies = { [200] = "Session" },
    handle = function(server, request)
      return describe(server.conversations:get(request.params.id).record)
    end,
  },
  {
    method = "DELETE",
    path = "/v1/sessions/{id}",
    summary = "Stop a session's run, and delete all that is stored of the session.",
    replies = { [204] = true },
    handle = function(server, request)
      server.conversations:remove(server.conversations:get(request.params.id))
    end,
  },
  {
    method = "PUT",
    path = "/v1/sessions/{id}/model",
    summary = "Choose the model from the next prompt on. Without one, it is the default.",
    body = "ModelChoice",
    replies = { [204] = true },
    handle = function(server, request)
      server.conversations:get(request.params.id):configure({ model = request.body.model or false })
      server.store:must_commit()
    end,
  },
  {
    method = "POST",
    path = "/v1/sessions/{id}/messages",
    summary = "Send a prompt. Its turn runs on after the answer, whose Turn-Id header names it.",
    body = "Message",
    replies = { [204] = true },
    handle = function(server, request)
      local conversation = server.conversations:get(request.params.id)
      local turn = conversation:prompt(messages.prompt_of(server, conversation, request.body))
      request.reply_headers["Turn-Id"] = turn and turn.id or request.body.id
    end,
  },
  {
    method = "POST",
    path = "/v1/sessions/{id}/permissions/{request}/reply",
    summary = "Allow or reject what the agent has asked for.",
    body = "PermissionReply",
    replies = { [204] = true },
    handle = function(server, request)
      local conversation, entry = open_request(server, request, "permission_request")
      conversation:reply(entry, { reply = request.body.reply, message = request.body.message })
    end,
  },
  {
    method = "POST",
    path = "/v1/sessions/{id}/questions/{request}/reply",
    summary = "Answer the agent's questions, with a list of strings for each.",
    body = "Answers",
    replies = { [204] = true },
    handle = answer,
  },
  {
    method = "POST",
    path = "/v1/sessions/{id}/questions/{request}/reject",
    summary = "Decline to answer.",
    replies = { [204] = true },
    handle = function(server, request)
      local conversation, entry = open_request(server, request, "question")
      conversation:reply(entry, {})
    end,
  },
  {
    method = "POST",
    path = "/v1/sessions/{id}/interrupt",
    summary = "End the open turn. The run and the waiting prompts stay.",
    replies = { [204] = true },
    handle = function(server, request)
      server.conversations:get(request.params.id).driver:interrupt()
    end,
  },
  {
    method = "POST",
    path = "/v1/sessions/{id}/stop",
    summary = "Stop the run without its checks, and drop the waiting prompts. The session stays.",
    replies = { [204] = true },
    handle = function(server, request)
      local conversation = server.conversations:get(request.params.id)
      conversation.driver:halt("the run was stopped before this prompt had its turn"):await()
    end,
  },
  {
    method = "POST",
    path = "/v1/sessions/{id}/terminate",
    summary = "End a session for good. Its events stay.",
    replies = { [204] = true },
    handle = function(server, request)
      server.conversations:get(request.params.id):terminate()
      server.store:must_commit()
    end,
  },
  {
    method = "GET",
    path = "/v1/sessions/{id}/export",
    summary = "End the idle run, and give the session as a file.",
    replies = { [200] = "application/jsonl" },
    handle = export,
  },
  {
    method = "POST",
    path = "/v1/sessions/{id}/import",
    summary = "Create a session from an exported one, in its own directory or in another.",
    query = { directory = schemas.STRING },
    body = "application/jsonl",
    replies = { [200] = "Session" },
    handle = function(server, request)
      archive.import(server, request, request.params.id, request.query.directory)
      return describe(server.conversations:get(request.params.id).record)
    end,
  },
}
