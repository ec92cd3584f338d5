-- An ACP client's connection on our standard streams. Its conversations are saved in the user's
-- state folder.

local async = require("agentrun.base.async")
local conversations = require("agentrun.client.acp.conversation")
local files = require("agentrun.base.files")
local methods = require("agentrun.client.acp.methods")
local peers = require("agentrun.client.acp.peer")
local preflight = require("agentrun.client.preflight")
local preview = require("agentrun.config.preview")
local runtimes = require("agentrun.runtime")
local store = require("agentrun.client.acp.store")
local tables = require("agentrun.base.tables")
local translate = require("agentrun.client.acp.translate")

local acp = {}

---@class acp.Stdio: acp.Connection
---@field is_gone async.Future it is no use waiting for the client to read
---@field private request agentrun.Request
---@field private conversations table<string, acp.SavedConversation>
local Stdio = {}
Stdio.__index = Stdio

---@param request agentrun.Request
---@param write fun(line: string)
---@return acp.Stdio
function acp.new(request, write)
  local self = { request = request, conversations = {}, prompts = {}, state = {} }
  self.is_gone = async.future()
  self.peer = peers.new(function(line)
    write(line .. "\n")
  end, methods.bind(self))
  return setmetatable(self, Stdio)
end

--- Reads the configuration as a run in that folder would, so that a mistake shows at once.
---@private
---@param cwd any
---@param mcp_config? table
---@return client.Launch
function Stdio:launch_in(cwd, mcp_config)
  if type(cwd) ~= "string" or not cwd:find("^/[^%z]*$") or not files.is_folder(cwd) then
    peers.refuse(peers.INVALID_PARAMS, "cwd must be the absolute path of a folder")
  end
  local given = tables.merge(self.request.given, { cwd = cwd })
  local config = preview.configuration(given, self.request.groups)
  local runtime = runtimes.find(self.request.runtime, config.layers)
  runtimes.use_two_way(runtime)
  preflight.check(config, runtime, given)
  return { runtime = runtime, given = given, args = self.request.args, mcp_config = mcp_config }
end

---@private
---@param record acp.Record
---@param launch client.Launch
---@return acp.SavedConversation
function Stdio:open(record, launch)
  local conversation = self.conversations[record.id] or conversations.new(self, record)
  if launch.mcp_config and not (launch.runtime.adapter.supports or {}).mcp_config then
    local why = launch.runtime.name .. " takes no MCP servers."
    methods.leave_out(conversation, tables.sorted_keys(launch.mcp_config.mcpServers), why)
    launch.mcp_config = nil
  end
  conversation.launch, conversation.record.index.cwd = launch, launch.given.cwd
  self.conversations[record.id] = conversation
  return conversation
end

---@param cwd any
---@param mcp_config? table
---@return acp.SavedConversation
function Stdio:create(cwd, mcp_config)
  local launch = self:launch_in(cwd, mcp_config)
  return self:open(store.create(launch.runtime.name, cwd), launch)
end

---@param params table
---@return acp.SavedConversation
function Stdio:reopen(params)
  local record, problem = store.open(params.sessionId)
  if not record then
    return peers.refuse(peers.NOT_FOUND, problem or "no session with this id is saved")
  end
  local launch = self:launch_in(params.cwd, (translate.mcp_config(params.mcpServers)))
  if record.index.runtime ~= launch.runtime.name then
    peers.refuse(peers.INVALID_PARAMS, ("this session is one of %s"):format(record.index.runtime))
  end
  return self:open(record, launch)
end

---@param id any
---@return acp.SavedConversation?
function Stdio:find(id)
  return self.conversations[id]
end

--- One that was never prompted has no title, and is left out.
---@return acp.Listed[]
function Stdio:list()
  local is_builtin, runtime = pcall(runtimes.find, self.request.runtime, {})
  local name = is_builtin and runtime.name or self.request.runtime
  return tables.collect(store.list(), function(record)
    local index = record.index
    return index.title and index.runtime == name and tables.merge(index, { id = record.id })
  end)
end

---@param conversation acp.SavedConversation
function Stdio.replay(_, conversation)
  conversation.record:each_update(function(update)
    conversation:show(update)
  end)
end

---@param conversation acp.SavedConversation
function Stdio:forget(conversation)
  self.conversations[conversation.id] = nil
end

--- The command line has chosen the model and the permissions.
---@return table
function Stdio.describe()
  return {}
end

--- Passes a signal on to every run.
---@param number integer
function Stdio:signal(number)
  self.is_gone:resolve()
  for _, conversation in pairs(self.conversations) do
    conversation.driver:halt("agentrun was stopped", number)
  end
end

--- Returns when every run has ended.
function Stdio:close()
  local endings = {}
  for _, conversation in pairs(self.conversations) do
    table.insert(endings, methods.leave(self, conversation))
  end
  for _, ending in ipairs(endings) do
    ending:await()
  end
end

return acp
