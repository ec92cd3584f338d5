-- The agent's side of the Agent Client Protocol, version 1, whatever carries its messages.
--
-- Nothing that the client offers is passed on: its files and terminals are outside the sandbox.

local asking = require("agentrun.client.acp.asking")
local json = require("agentrun.core.json")
local peers = require("agentrun.client.acp.peer")
local tables = require("agentrun.base.tables")
local time = require("agentrun.base.time")
local translate = require("agentrun.client.acp.translate")

local methods = {}

--- What ACP calls a session.
---@class acp.Conversation
---@field id string
---@field driver client.Driver
---@field left_out? table<string, string> why the agent lacks each of these MCP servers
---@field prompt fun(self: any, prompt: { text: string, images: table[] }): client.Prompt?

---@alias acp.Listed { id: string, cwd: string, title?: string, updated_ms: integer }

--- One client's connection, and where its conversations are kept. The functions are methods.
---@class acp.Connection
---@field peer acp.Peer
---@field state { has_forms?: boolean }
---@field prompts table<acp.Conversation, client.Prompt> the client's that have not been answered
---@field create fun(self: any, cwd: any, mcp_config?: table): acp.Conversation
---@field reopen fun(self: any, params: table): acp.Conversation
---@field find fun(self: any, id: any): acp.Conversation?
---@field list fun(self: any): acp.Listed[]
---@field replay fun(self: any, conversation: any) shows all that has been said
---@field forget fun(self: any, conversation: any)
---@field describe fun(self: any, conversation: any): table its modes and options, if it has any

---@param connection acp.Connection
---@param conversation acp.Conversation
---@param update? table
function methods.show(connection, conversation, update)
  if update then
    connection.peer:update(conversation.id, update)
  end
end

--- Puts a `permission_request` or a `question` to the client.
---@param connection acp.Connection
---@param conversation acp.Conversation
---@param event agentrun.Event
---@param reply fun(fields: table)
function methods.ask(connection, conversation, event, reply)
  local client = { peer = connection.peer, has_forms = connection.state.has_forms }
  client.session_id, client.reply = conversation.id, reply
  asking[event.type](client, event)
end

---@param connection acp.Connection
---@param params table
---@return any conversation
function methods.named(connection, params)
  return connection:find(params.sessionId)
    or peers.refuse(peers.NOT_FOUND, "no session with this id is open")
end

--- Notes that the agent does not get some of the client's MCP servers. That is shown with the next
--- prompt: a client drops updates for a session that it does not know yet.
---@param conversation acp.Conversation
---@param names string[]
---@param why string
function methods.leave_out(conversation, names, why)
  conversation.left_out = conversation.left_out or {}
  for _, name in ipairs(names) do
    conversation.left_out[name] = why
  end
end

---@param connection acp.Connection
---@param conversation acp.Conversation
local function show_left_out(connection, conversation)
  local left_out = conversation.left_out or {}
  conversation.left_out = nil
  for _, name in ipairs(tables.sorted_keys(left_out)) do
    local warning = translate.warning("left out the MCP server " .. name, left_out[name])
    methods.show(connection, conversation, warning)
  end
end

--- The result of a request that has opened a session.
---@param connection acp.Connection
---@param conversation acp.Conversation
---@param params table
---@return table
local function opened(connection, conversation, params)
  local _, remote = translate.mcp_config(params.mcpServers)
  local why = "It would run outside the sandbox. To allow that, name it with --mcp-config."
  methods.leave_out(conversation, remote, why)
  return connection:describe(conversation)
end

--- Cancels the client's prompt, if it has one.
---@param connection acp.Connection
---@param conversation acp.Conversation
local function cancel(connection, conversation)
  if connection.prompts[conversation] then
    conversation.driver:interrupt(connection.prompts[conversation])
  end
end

--- Lets the run go on to its checks. The future is done at its end.
---@param connection acp.Connection
---@param conversation acp.Conversation
---@return async.Future
function methods.leave(connection, conversation)
  cancel(connection, conversation)
  return conversation.driver:finish()
end

--- Ends the run, whose events then show the checks and the verdict.
---@param connection acp.Connection
---@param conversation acp.Conversation
---@return table
local function give_verdict(connection, conversation)
  if not conversation.driver:has_run() then
    local words = "No run is under way, so there is nothing to judge."
    methods.show(connection, conversation, translate.chunk("agent_message_chunk", words))
  end
  conversation.driver:finish():await()
  return { stopReason = "end_turn" }
end

---@type table<string, fun(connection: acp.Connection, params: table): table?>
local METHODS = {}

function METHODS.initialize(connection, params)
  local result, has_forms = translate.greeting(params)
  connection.state.has_forms = has_forms
  return result
end

METHODS["session/new"] = function(connection, params)
  local conversation = connection:create(params.cwd, (translate.mcp_config(params.mcpServers)))
  return tables.merge(opened(connection, conversation, params), { sessionId = conversation.id })
end

METHODS["session/resume"] = function(connection, params)
  return opened(connection, connection:reopen(params), params)
end

METHODS["session/load"] = function(connection, params)
  local conversation = connection:reopen(params)
  connection:replay(conversation)
  return opened(connection, conversation, params)
end

METHODS["session/list"] = function(connection, params)
  local listed = tables.collect(connection:list(), function(one)
    local updated = time.utc(one.updated_ms // 1000)
    return (params.cwd or one.cwd) == one.cwd
      and { sessionId = one.id, cwd = one.cwd, title = one.title, updatedAt = updated }
  end)
  return { sessions = json.array(listed) }
end

METHODS["session/prompt"] = function(connection, params)
  local conversation, said = methods.named(connection, params), translate.prompt(params.prompt)
  if connection.prompts[conversation] then
    local refusal = "the last prompt is still being answered; wait, or cancel it"
    peers.refuse(peers.INVALID_REQUEST, refusal)
  end
  if said.text:match("^%s*/(%S+)%s*$") == translate.VERDICT_COMMAND then
    return give_verdict(connection, conversation)
  end
  show_left_out(connection, conversation)
  local prompt = conversation:prompt(said)
  connection.prompts[conversation] = prompt
  local outcome = prompt.outcome:await()
  connection.prompts[conversation] = nil
  return translate.outcome(outcome, prompt.is_cancelled)
end

METHODS["session/cancel"] = function(connection, params)
  cancel(connection, methods.named(connection, params))
end

METHODS["session/close"] = function(connection, params)
  local conversation = methods.named(connection, params)
  methods.leave(connection, conversation):await()
  connection:forget(conversation)
end

--- The methods for a connection's peer.
---@param connection acp.Connection
---@param more? table<string, fun(connection: any, params: table): table?> those that only it offers
---@return table<string, acp.Method>
function methods.bind(connection, more)
  local bound = {}
  for name, method in pairs(tables.merge(METHODS, more or {})) do
    bound[name] = function(params)
      return method(connection, params)
    end
  end
  return bound
end

return methods
