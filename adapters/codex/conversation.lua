-- Conversations with Codex, through the JSON-RPC of `codex app-server`.

local failure = require("agentrun.adapter.failure")
local field = require("agentrun.adapter.field")
local json = require("agentrun.json")
local launch = require("agentrun.adapter.launch")
local tables = require("agentrun.tables")

local here = (...):match("^(.*)%.")
local codex = require(here)
local items = require(here .. ".items")
local login = require(here .. ".login")

local server = {}

local METHOD_NOT_FOUND = -32601
local END_COMMANDS = "thread/backgroundTerminals/clean"

--- The names that `codex exec` has for the items that are tool calls.
local EXEC_TYPES = {
  commandExecution = "command_execution",
  fileChange = "file_change",
  mcpToolCall = "mcp_tool_call",
  webSearch = "web_search",
  collabAgentToolCall = "collab_tool_call",
}

---@param task agentrun.Task
---@return agentrun.Command
function server.command(task)
  local exec = codex.command(task)
  local command = { "codex", "app-server", env = exec.env, files = exec.files }
  login.save_key(command)
  if task.conversation.has_user then
    launch.option(command, "--enable", "default_mode_request_user_input")
  end
  launch.append(command, task.args)
  return command
end

-- What we send. Each request's id is its method, which is all that its answer needs ---------------

---@param method string
---@param params table
---@param out agentrun.Out
local function request(method, params, out)
  out:send({ id = method, method = method, params = params })
end

---@param task agentrun.Task
---@param out agentrun.Out
local function open_thread(task, out)
  local is_trusted = task.context == "project"
  request(task.resume and "thread/resume" or "thread/start", {
    threadId = task.resume,
    excludeTurns = task.resume and true,
    cwd = task.cwd,
    model = task.model,
    sandbox = "danger-full-access",
    approvalPolicy = task.conversation.asks and "untrusted" or "never",
    config = is_trusted and { projects = { [task.cwd] = { trust_level = "trusted" } } } or nil,
  }, out)
end

---@param out agentrun.Out
---@param state table
local function start_turn(out, state)
  if state.thread and state.input then
    local schema = state.task.output_schema and json.decode(state.task.output_schema.text)
    request(
      "turn/start",
      { threadId = state.thread, input = state.input, outputSchema = schema },
      out
    )
    state.input = nil
  end
end

---@param out agentrun.Out
---@param state table
local function interrupt_turn(out, state)
  if state.turn and state.wants_interrupt then
    request("turn/interrupt", { threadId = state.thread, turnId = state.turn }, out)
  end
end

---@type table<string, agentrun.Input>
local inputs = {}

function inputs.start(command, out, state)
  state.task, state.requests = command.task, {}
  request("initialize", {
    clientInfo = { name = "agentrun", version = "1" },
    capabilities = { experimentalApi = true },
  }, out)
end

function inputs.prompt(command, out, state)
  state.input = tables.collect(command.images, function(image)
    return { type = "image", url = ("data:%s;base64,%s"):format(image.media_type, image.base64) }
  end)
  table.insert(state.input, { type = "text", text = command.text })
  state.wants_interrupt = false
  start_turn(out, state)
end

function inputs.interrupt(_, out, state)
  state.wants_interrupt = true
  interrupt_turn(out, state)
end

function inputs.permission(command, out, state)
  local asked, decision = state.requests[command.id], command.allowed and "accept" or "decline"
  if asked then
    local is_mcp = asked.method == "mcpServer/elicitation/request"
    out:send({ id = asked.id, result = { [is_mcp and "action" or "decision"] = decision } })
  end
end

function inputs.answer(command, out, state)
  local asked, answers = state.requests[command.id], {}
  if asked then
    for index, question in field.objects(command.answers and asked.params.questions) do
      answers[tostring(question.id)] = { answers = command.answers[index] }
    end
    out:send({ id = asked.id, result = { answers = answers } })
  end
end

---@type agentrun.Input
function server.input(command, out, state)
  inputs[command.type](command, out, state)
end

-- What it asks ------------------------------------------------------------------------------------

---@type table<string, fun(id: string, params: table, out: agentrun.Out, state: table): boolean?>
local requests = {}

requests["item/commandExecution/requestApproval"] = function(id, params, out)
  local line = field.string(params.command)
  local input = line and { command = items.script(line) }
  out:permission({ id = id, tool_id = field.string(params.itemId), input = input })
  return true
end

requests["item/fileChange/requestApproval"] = requests["item/commandExecution/requestApproval"]

-- It also asks this way before a tool of an MCP server. A server's own forms are not offered.
requests["mcpServer/elicitation/request"] = function(id, params, out, state)
  if field.table(params._meta).codex_approval_kind == "mcp_tool_call" then
    out:permission({ id = id, tool_id = state.mcp_call })
    return true
  end
end

requests["item/tool/requestUserInput"] = function(id, params, out)
  local questions = {}
  for _, asked in field.objects(params.questions) do
    questions[#questions + 1] = {
      text = field.string(asked.question) or "",
      header = field.string(asked.header),
      multiple = false,
      options = field.options(asked.options),
    }
  end
  out:question({ id = id, questions = questions })
  return true
end

-- What it tells. `parent` is the thread's id if that is a subagent's ------------------------------

---@type table<string, fun(params: table, out: agentrun.Out, state: table, parent?: string)>
local notices = {}

notices["serverRequest/resolved"] = function(params, out, state)
  state.requests[tostring(params.requestId)] = nil
  out:withdraw(tostring(params.requestId))
end

notices["turn/started"] = function(params, out, state, parent)
  if not parent then
    state.turn, state.answer = field.string(field.table(params.turn).id), nil
    out:turn()
    interrupt_turn(out, state)
  end
end

---@param item table
---@param out agentrun.Out
---@param state table
---@param parent? string
---@return table? item as `codex exec` has it, if it is a tool call
local function start_tool(item, out, state, parent)
  if not (EXEC_TYPES[item.type] and field.string(item.id)) then
    return nil
  end
  item.type, item.aggregated_output = EXEC_TYPES[item.type], item.aggregatedOutput
  item.exit_code = item.exitCode
  local call = items.describe(item, state.cwd)
  call.parent, state.answer = parent, parent and state.answer
  state.mcp_call = call.kind == "mcp" and call.id or state.mcp_call
  if not state.cut_off[item.id] then
    state.commands[item.id] = call.kind == "shell" and (parent or state.thread) or nil
    out:tool_start(call)
  end
  return item
end

notices["item/started"] = function(params, out, state, parent)
  local item = field.table(params.item)
  local agent = item.type == "subAgentActivity" and field.string(item.agentThreadId)
  if not agent then
    start_tool(item, out, state, parent)
  elseif item.kind == "started" then
    local model, description = field.string(item.model), field.string(item.agentPath)
    out:subagent_start({ id = agent, parent = parent, model = model, description = description })
  elseif item.kind == "completed" or item.kind == "interrupted" then
    out:subagent_end(agent, item.kind == "completed" and "finished" or "failed")
  end
end

notices["item/completed"] = function(params, out, state, parent)
  local item = field.table(params.item)
  if start_tool(item, out, state, parent) then
    state.commands[item.id] = nil
    if not state.cut_off[item.id] then
      out:tool_end(items.outcome(item))
    end
  elseif item.type == "agentMessage" and field.string(item.text) then
    if not parent then
      state.answer = item.text
    end
    out:text(item.text, parent)
  elseif item.type == "reasoning" and state.streamed ~= item.id then
    out:reasoning(
      table.concat(tables.collect(field.table(item.summary), field.string), "\n"),
      parent
    )
  elseif item.type == "userMessage" and not parent then
    out:prompt(field.text(item.content))
  end
end

notices["item/agentMessage/delta"] = function(params, out, _, parent)
  out:text_delta(field.string(params.delta) or "", parent)
end

notices["item/reasoning/summaryTextDelta"] = function(params, out, state, parent)
  state.streamed = params.itemId
  out:reasoning(field.string(params.delta) or "", parent)
end

notices["item/reasoning/textDelta"] = notices["item/reasoning/summaryTextDelta"]

-- It repeats the last call's counts when a thread is resumed or a turn is interrupted.
notices["thread/tokenUsage/updated"] = function(params, out, state, parent)
  local usage, thread = field.table(params.tokenUsage), parent or ""
  local last, total = field.table(usage.last), field.table(usage.total).totalTokens
  local input, cached = field.count(last.inputTokens), field.count(last.cachedInputTokens)
  local written = field.count(last.cacheWriteInputTokens)
  if total ~= state.totals[thread] and (parent or state.turn) then
    out:usage({
      parent = parent,
      model = state.model,
      input_tokens = input and math.max(input - (cached or 0) - (written or 0), 0),
      output_tokens = field.count(last.outputTokens),
      cache_read_tokens = cached,
      cache_write_tokens = written,
    })
  end
  state.totals[thread] = total
end

---@param problem any
---@return agentrun.Failure
local function cause_of(problem)
  problem = field.table(problem)
  local message = field.string(problem.additionalDetails) or field.string(problem.message)
  return failure.classify(message or "the turn failed")
end

notices["error"] = function(params, out)
  if params.willRetry == true then
    failure.retry(out, cause_of(params.error))
  end
end

--- An interrupt leaves Codex's commands running, so they are ended before the exchange is.
---@param out agentrun.Out
---@param state table
local function end_commands(out, state)
  local threads = { [state.thread or ""] = true } -- It tells of a command only after its start.
  for id, thread in pairs(state.commands) do
    state.cut_off[id], threads[thread] = true, true
  end
  state.commands = {}
  for thread in pairs(state.task and threads or {}) do -- A replay has nobody to ask.
    state.endings = (state.endings or 0) + 1
    request(END_COMMANDS, { threadId = thread }, out)
  end
end

notices["turn/completed"] = function(params, out, state, parent)
  local turn = field.table(params.turn)
  if parent then
    return
  elseif turn.status == "completed" then
    out:result(state.answer or "")
  elseif turn.status == "interrupted" then
    out:fail({ reason = "incomplete", message = "Codex was interrupted" })
    end_commands(out, state)
  else
    out:fail(cause_of(turn.error))
  end
  state.turn = nil
  if not state.endings then
    out:done()
  end
end

---@type agentrun.Map
local function commands_ended(record, out, state)
  if type(record.error) == "table" then
    local message = "Codex cannot end its commands: " .. cause_of(record.error).message
    out:fail({ reason = "crashed", message = message, fatal = true })
  end
  if state.endings == 1 then
    state.endings = nil
    out:done()
  elseif state.endings then
    state.endings = state.endings - 1
  end
end

---@type agentrun.Map
local function map_response(record, out, state)
  local result = field.table(record.result)
  local thread = field.string(field.table(result.thread).id)
  if record.id == END_COMMANDS then
    commands_ended(record, out, state)
  elseif type(record.error) == "table" and record.id ~= "turn/interrupt" then
    out:fail(tables.merge(cause_of(record.error), { fatal = not state.thread }))
    out:done()
  elseif record.id == "initialize" and state.task then
    out:send({ method = "initialized" })
    open_thread(state.task, out)
  elseif thread and not state.thread then
    state.thread, state.cwd = thread, field.string(result.cwd) or state.cwd
    state.model = field.string(result.model) or state.model
    out:session(thread)
    start_turn(out, state)
  end
end

---@type agentrun.Map
function server.map(record, out, state)
  state.requests, state.totals = state.requests or {}, state.totals or {}
  state.commands, state.cut_off = state.commands or {}, state.cut_off or {}
  local method, params = record.method, field.table(record.params)
  if method == nil then
    map_response(record, out, state)
  elseif record.id ~= nil then
    local id = tostring(record.id)
    if requests[method] and requests[method](id, params, out, state) then
      state.requests[id] = { id = record.id, method = method, params = params }
    else
      local refusal = { code = METHOD_NOT_FOUND, message = "agentrun does not offer this" }
      out:send({ id = record.id, error = refusal })
    end
  elseif notices[method] then
    local thread = field.string(params.threadId)
    notices[method](params, out, state, thread ~= state.thread and thread or nil)
  end
end

return server
