-- The client's side of the Agent Client Protocol, version 1, for any agent that speaks it.
--
-- We offer no file or terminal capability, so the agent uses its own tools, inside the sandbox.

local failure = require("agentrun.runtime.kit.failure")
local field = require("agentrun.runtime.kit.field")
local gatherer = require("agentrun.base.text.gatherer")
local json = require("agentrun.core.json")
local tables = require("agentrun.base.tables")
local tool = require("agentrun.runtime.kit.tool")

local acp = {}

local VERSION = 1
local METHOD_NOT_FOUND, AUTH_REQUIRED = -32601, -32000

---@type table<string, agentrun.ToolKind>
-- stylua: ignore
local KINDS = {
  execute = "shell", read = "read", edit = "edit", delete = "edit", move = "edit",
  search = "search", fetch = "fetch",
}

---@type table<string, agentrun.Failure>
local STOPS = {
  cancelled = { reason = "incomplete", message = "the agent was interrupted" },
  max_tokens = { reason = "incomplete", message = "the answer reached the model's output limit" },
  max_turn_requests = { reason = "turns", message = "the agent reached its own limit of turns" },
  refusal = { reason = "model", message = "the model refused to go on", retryable = false },
}

-- What we send. Each request's id is its method, since one of each is open at a time --------------

---@param message table
---@param out agentrun.Out
local function send(message, out)
  message.jsonrpc = "2.0"
  out:send(message)
end

---@param method string
---@param params table
---@param out agentrun.Out
local function request(method, params, out)
  send({ id = method, method = method, params = params }, out)
end

---@param map? table<string, string>
---@return { name: string, value: string }[]
local function name_value_list(map)
  return json.array(tables.collect(tables.sorted_keys(map or {}), function(name)
    return { name = name, value = assert(map)[name] }
  end))
end

---@param server agentrun.McpServer
---@return table
local function describe_server(server)
  if server.url then
    local headers = name_value_list(server.headers)
    return { type = "http", name = server.name, url = server.url, headers = headers }
  end
  local args, env = json.array(tables.concat(server.args or {})), name_value_list(server.env)
  return { name = server.name, command = server.command, args = args, env = env }
end

---@param message string
---@param out agentrun.Out
local function give_up(message, out)
  out:fail({ reason = "usage", message = message, fatal = true })
end

---@param out agentrun.Out
---@param state table
local function open_session(out, state)
  local task, offers = state.task, state.offers
  local servers = json.array(tables.collect(task.mcp_servers or {}, describe_server))
  local remote = tables.find(servers, function(server)
    return server.url
  end)
  local params = { sessionId = task.resume, cwd = task.cwd, mcpServers = servers }
  if remote and field.table(offers.mcpCapabilities).http ~= true then
    give_up(("the agent takes no remote MCP server, such as %s"):format(remote.name), out)
  elseif not task.resume then
    request("session/new", params, out)
  elseif type(field.table(offers.sessionCapabilities).resume) == "table" then
    request("session/resume", params, out)
  elseif offers.loadSession == true then
    request("session/load", params, out)
  else
    give_up("the agent cannot load a session", out)
  end
end

---@param out agentrun.Out
---@param state table
local function send_prompt(out, state)
  local blocks = state.is_open and state.blocks
  if not blocks then
    return
  elseif blocks[2] and field.table(state.offers.promptCapabilities).image ~= true then
    out:fail({ reason = "usage", message = "the agent takes no images" })
    out:done()
  else
    out:turn()
    request(
      "session/prompt",
      { sessionId = state.task.resume or state.session, prompt = blocks },
      out
    )
  end
  state.blocks = nil
end

---@param asked table
---@param outcome table
---@param out agentrun.Out
local function reply(asked, outcome, out)
  send({ id = asked.id, result = { outcome = outcome } }, out)
end

---@type table<string, agentrun.Input>
local inputs = {}

function inputs.start(command, out, state)
  state.task = command.task
  request("initialize", { protocolVersion = VERSION, clientCapabilities = {} }, out)
end

function inputs.prompt(command, out, state)
  state.blocks = tables.collect(command.images, function(image)
    return { type = "image", mimeType = image.media_type, data = image.base64 }
  end)
  -- A leading / would run one of the agent's commands.
  table.insert(state.blocks, { type = "text", text = (command.text:gsub("^/", " /")) })
  send_prompt(out, state)
end

function inputs.interrupt(_, out, state)
  if state.blocks then
    state.blocks = nil
    out:fail(STOPS.cancelled)
    return out:done()
  end
  send({ method = "session/cancel", params = { sessionId = state.session } }, out)
  for _, asked in pairs(state.requests) do
    reply(asked, { outcome = "cancelled" }, out)
  end
  state.requests = {}
end

-- Agents name their options as they like, so one is chosen by its kind. One that is allowed for
--- good would not ask again.
function inputs.permission(command, out, state)
  local asked, by_kind = state.requests[command.id], {}
  if asked then
    for _, option in field.objects(asked.options) do
      by_kind[field.string(option.kind) or ""] = option.optionId
    end
    by_kind.allow_always = not state.task.conversation.asks and by_kind.allow_always or nil
    local verb = command.allowed and "allow" or "reject"
    local chosen = by_kind[verb .. "_once"] or by_kind[verb .. "_always"]
    state.requests[command.id] = nil
    reply(asked, { outcome = chosen and "selected" or "cancelled", optionId = chosen }, out)
  end
end

-- What the agent says -----------------------------------------------------------------------------

--- Reports the message whose pieces have come so far.
---@param out agentrun.Out
---@param state table
local function end_message(out, state)
  if state.pieces then
    state.answer, state.pieces = state.pieces:text(), nil
    out:text(state.answer)
  end
end

--- A call arrives in parts, so it is reported only once it runs or asks to.
---@param update table
---@param is_due boolean
---@param out agentrun.Out
---@param state table
---@return table? call what is known of it
local function note_tool(update, is_due, out, state)
  local id = field.string(update.toolCallId)
  if not id then
    return nil
  end
  end_message(out, state)
  local call = state.tools[id] or {}
  for name, value in pairs(update) do
    call[name] = value ~= json.null and value or call[name]
  end
  state.tools[id], state.answer = call, nil
  if is_due and not call.is_reported then
    local kind, title = KINDS[call.kind], field.string(call.title)
    local name = kind and call.kind or title or "tool"
    call.is_reported = true
    call.input = call.rawInput or kind == "shell" and { command = title } or nil
    local summary = kind and tool.summary(name, title and tool.relative(title, state.cwd))
    out:tool_start({ id = id, name = name, kind = kind, summary = summary, input = call.input })
  end
  return call
end

---@type table<string, agentrun.Map>
local updates = {}

function updates.agent_message_chunk(update, out, state)
  local text = field.string(field.table(update.content).text)
  if update.messageId ~= state.message_id then
    end_message(out, state)
    state.message_id = update.messageId
  end
  if text then
    state.pieces = state.pieces or gatherer.new()
    state.pieces:add(text)
    out:text_delta(text)
  end
end

function updates.agent_thought_chunk(update, out)
  out:reasoning(field.string(field.table(update.content).text) or "")
end

function updates.tool_call(update, out, state)
  local status = field.string(update.status) or "pending"
  local call = note_tool(update, status ~= "pending", out, state)
  if call and (status == "completed" or status == "failed") then
    local blocks = {}
    for _, part in field.objects(call.content) do
      blocks[#blocks + 1] = part.content
    end
    local id, output = update.toolCallId, field.text(blocks)
    state.tools[id] = nil
    out:tool_end({ id = id, error = status == "failed", output = output })
  end
end

updates.tool_call_update = updates.tool_call

-- The cost is the whole session's, so that of a resumed one would count earlier runs again.
function updates.usage_update(update, _, state)
  local cost = field.table(update.cost)
  if cost.currency == "USD" and not (state.task and state.task.resume) then
    state.cost_usd = field.amount(cost.amount) or state.cost_usd
  end
end

--- Agents differ on whether the input includes what came from a cache. The total tells.
---@param usage table
---@param out agentrun.Out
---@param state table
local function report_usage(usage, out, state)
  local input, output = field.count(usage.inputTokens), field.count(usage.outputTokens)
  local read, written = field.count(usage.cachedReadTokens), field.count(usage.cachedWriteTokens)
  local added_usd = (state.cost_usd or 0) - (state.reported_usd or 0)
  local cost_usd = added_usd > 0 and added_usd or nil
  state.reported_usd = cost_usd and state.cost_usd or state.reported_usd
  if input and output and input + output > 0 then
    local cached = usage.totalTokens == input + output and (read or 0) + (written or 0) or 0
    out:usage({
      model = state.model,
      input_tokens = math.max(input - cached, 0),
      output_tokens = output,
      cache_read_tokens = read,
      cache_write_tokens = written,
      cost_usd = cost_usd,
    })
  elseif cost_usd then
    out:usage({ model = state.model, cost_usd = cost_usd })
  end
end

---@type table<string, agentrun.Map>
local results = {}

function results.initialize(result, out, state)
  state.offers = field.table(result.agentCapabilities)
  if result.protocolVersion ~= VERSION then
    give_up("the agent does not speak version 1 of the Agent Client Protocol", out)
  elseif state.task then
    open_session(out, state)
  end
end

results["session/new"] = function(result, out, state)
  state.is_open = true
  state.session = field.string(result.sessionId) or state.task and state.task.resume
  if state.session then
    out:session(state.session)
  end
  send_prompt(out, state)
end

results["session/load"], results["session/resume"] = results["session/new"], results["session/new"]

results["session/prompt"] = function(result, out, state)
  end_message(out, state)
  report_usage(field.table(result.usage), out, state)
  if STOPS[result.stopReason] then
    out:fail(STOPS[result.stopReason])
  else
    out:result(state.answer or "")
  end
  state.answer, state.tools = nil, {}
  out:done()
end

---@type agentrun.Map
local function map_error(problem, out, state)
  local code, details = problem.code, field.string(field.table(problem.data).details)
  local message = field.string(problem.message) or "the agent reported an error"
  local status = code == AUTH_REQUIRED and 401 or field.count(code)
  local cause = failure.classify(details and message .. ": " .. details or message, status)
  cause.fatal = not state.is_open or cause.reason == "auth"
  end_message(out, state)
  out:fail(cause)
  out:done()
end

---@type agentrun.Map
local function map_request(record, out, state)
  local params, id = field.table(record.params), tostring(record.id)
  if record.method == "session/request_permission" then
    local call = note_tool(field.table(params.toolCall), true, out, state) or {}
    state.requests[id] = { id = record.id, options = params.options }
    out:permission({ id = id, tool_id = call.toolCallId, input = call.rawInput })
  else
    local refusal = { code = METHOD_NOT_FOUND, message = "agentrun does not offer this" }
    send({ id = record.id, error = refusal }, out)
  end
end

---@param state table
local function prepare(state)
  if not state.requests then
    state.requests, state.tools, state.offers = {}, {}, {}
  end
end

---@type agentrun.Input
function acp.input(command, out, state)
  prepare(state)
  inputs[command.type](command, out, state)
end

-- Updates before the session is open are the history of one that is being loaded.
---@type agentrun.Map
function acp.map(record, out, state)
  prepare(state)
  local update = field.table(field.table(record.params).update)
  if record.method == "session/update" then
    if state.is_open and updates[update.sessionUpdate] then
      updates[update.sessionUpdate](update, out, state)
    end
  elseif record.method ~= nil then
    if record.id ~= nil then
      map_request(record, out, state)
    end
  elseif results[record.id] and type(record.error) == "table" then
    map_error(record.error, out, state)
  elseif results[record.id] then
    results[record.id](field.table(record.result), out, state)
  end
end

---@param out agentrun.Out
---@param state table
function acp.finish(out, state)
  prepare(state)
  end_message(out, state)
end

--- The mapping for a built-in runtime, whose own configuration already names the MCP servers.
---@param command fun(task: agentrun.Task): agentrun.Command?, string?
---@return agentrun.Adapter
function acp.around(command)
  local function input(given, out, state)
    if given.task then
      given.task.mcp_servers = {}
    end
    acp.input(given, out, state)
  end
  return { command = command, input = input, map = acp.map, finish = acp.finish }
end

return acp
