-- What the agent asks for, permissions and answers, and who decides: the hooks, then the user.
--
-- The runtime is only ever told "once". We remember "always", so that the hooks see every request
-- and no runtime saves a rule in the workdir.

local async = require("agentrun.base.async")
local json = require("agentrun.core.json")
local layer = require("agentrun.config.layer")
local tables = require("agentrun.base.tables")

local requests = {}

local NOBODY = "Nobody is there to allow this."
local REFUSED = "The user did not allow this."

---@class requests.Open
---@field type "permission"|"answer" that of the command that settles it
---@field id string ours, since the runtime's may repeat
---@field runtime_id string
---@field fields table what its events show
---@field scope? string what "always" would cover; nil if the tool is not known
---@field is_shown? boolean the user has been asked

---@class agentrun.Requests
---@field private run agentrun.RunState
---@field private mode agentrun.ConversationMode
---@field private feed agentrun.Feed
---@field private open requests.Open[] oldest first
---@field private count integer
---@field private allowed table<string, true> the scopes that the user has allowed for good
---@field private has_user boolean
local Requests = {}
Requests.__index = Requests

---@param run agentrun.RunState
---@param mode agentrun.ConversationMode
---@param feed agentrun.Feed
---@return agentrun.Requests
function requests.new(run, mode, feed)
  local fields = { run = run, mode = mode, feed = feed, has_user = mode.has_user }
  fields.open, fields.allowed, fields.count = {}, {}, 0
  return setmetatable(fields, Requests)
end

--- What "always" covers: the same tool, and for a shell the same command.
---@param tool table
---@return string
local function scope_of(tool)
  local command = type(tool.input) == "table" and tool.input.command or tool.summary
  return json.encode({ tool.name, tool.kind == "shell" and command or "" })
end

---@private
---@param request_type "permission"|"answer"
---@param runtime_id string
---@param fields table
---@return requests.Open
function Requests:add(request_type, runtime_id, fields)
  self.count = self.count + 1
  fields.id = "request-" .. self.count
  local request = { type = request_type, id = fields.id, runtime_id = runtime_id, fields = fields }
  table.insert(self.open, request)
  return request
end

---@private
---@param request requests.Open
---@param event_type string
function Requests:show(request, event_type)
  request.is_shown = true
  self.run.log:emit(event_type, tables.merge(request.fields))
  self.feed:nudge()
end

---@private
---@param request requests.Open
---@param by "user"|"hook"|"always"|"default"|"end_of_input"|"withdrawn"
---@param outcome { reply?: string, message?: string, answers?: string[][] }
function Requests:settle(request, by, outcome)
  table.remove(self.open, tables.index_of(self.open, request))
  local tool, reply = request.fields, outcome.reply
  if request.type == "answer" and request.is_shown then
    self.run.log:emit("answer", { id = request.id, answers = outcome.answers, by = by })
  elseif request.is_shown or by == "hook" or by == "always" or reply == "reject" then
    local shown = tables.merge(tool, { reply = reply, by = by, message = outcome.message })
    shown.input, shown.kind = nil, nil
    self.run.log:emit("permission", shown)
  end
  if reply == "reject" then
    self.run.ledger:deny(tool.tool_id)
  end
  if by ~= "withdrawn" then
    self.feed:tell({
      type = request.type,
      id = request.runtime_id,
      allowed = reply and reply ~= "reject",
      message = reply == "reject" and (outcome.message or REFUSED) or nil,
      answers = outcome.answers,
    })
  end
end

--- Any hook's denial stands. An allowance does not skip a user whom a higher rank wants asked.
---@private
---@param tool table
---@return "once"|"reject"|nil reply
---@return string? message
function Requests:ask_hooks(tool)
  local settings, reply = self.run.config.settings, nil
  local least_rank = settings.values.permissions == "ask" and settings:origin("permissions").rank
  for _, source in ipairs(self.mode.hooks) do
    local hook = assert(source.permission)
    local succeeded, answer =
      hook.worker:call("hooks.permission", { handle = hook.number, request = tool })
    if not succeeded or type(answer) ~= "table" then
      local place = not tostring(answer):find("%.lua:%d+: ") and layer.place(source, "permission")
      self.run.stop:fail_script((place and place .. ": " or "") .. tostring(answer))
      return "reject", "The project's rules could not be applied."
    elseif answer.decision == "deny" then
      return "reject", tostring(answer.message or "The project's rules do not allow this.")
    elseif answer.decision == "allow" and source.rank >= (least_rank or 0) then
      reply = "once"
    end
  end
  return reply
end

---@private
---@param request requests.Open
function Requests:decide(request)
  local reply, message = self:ask_hooks(request.fields)
  if not tables.index_of(self.open, request) then
    return
  elseif reply then
    self:settle(request, "hook", { reply = reply, message = message })
  elseif not self.mode.asks_user then
    self:settle(request, "default", { reply = "once" })
  elseif self.allowed[request.scope] then
    self:settle(request, "always", { reply = "once" })
  elseif not self.has_user then
    self:settle(request, "end_of_input", { reply = "reject", message = NOBODY })
  else
    self:show(request, "permission_request")
  end
end

--- The runtime asks whether it may use a tool. What it leaves out is as in that tool's start.
---@param call table
function Requests:permission(call)
  local tool = self.run.ledger:open_tool(call.tool_id) or {}
  local name = tool.name or call.tool_name or "unknown"
  local request = self:add("permission", call.id, {
    tool_id = call.tool_id,
    parent = tool.parent,
    name = name,
    summary = tool.summary or name,
    kind = tool.kind or "other",
    input = call.input or tool.input,
  })
  request.scope = tool.name and scope_of(request.fields)
  async.spawn(self.decide, self, request)
end

---@param call table
function Requests:question(call)
  local request = self:add("answer", call.id, { questions = call.questions })
  if self.mode.has_user then
    self:show(request, "question")
  end
  if not self.has_user then
    self:settle(request, "end_of_input", {})
  end
end

--- Takes the user's reply or answer.
---@param command table
---@return string? code
---@return string? problem
function Requests:reply(command)
  local request = tables.find(self.open, function(open)
    return open.id == command.id and open.type == command.type and open.is_shown
  end)
  local questions = request and request.fields.questions
  if not request then
    local noun = command.type == "answer" and "question" or "permission_request"
    return "unknown_request", ("no %s with this id is open"):format(noun)
  elseif command.answers and #command.answers ~= #questions then
    return "bad_command", ("answers must hold %d lists, one for each question"):format(#questions)
  elseif command.reply == "run" then
    command.reply = "always" -- For a tool, that lasts no longer.
  end
  if command.reply == "always" and request.scope then
    self.allowed[request.scope] = true
  end
  self:settle(request, "user", command)
end

--- The runtime no longer waits for one request, or without an id for any.
---@param runtime_id? string
function Requests:withdraw(runtime_id)
  for _, request in ipairs(tables.concat(self.open)) do
    if not runtime_id or request.runtime_id == runtime_id then
      self:settle(request, "withdrawn", {})
    end
  end
end

--- The user has left, so whatever needs them is refused from now on.
function Requests:abandon()
  self.has_user = false
  for _, request in ipairs(tables.concat(self.open)) do
    if request.is_shown then
      local refusal = request.type == "permission" and { reply = "reject", message = NOBODY }
      self:settle(request, "end_of_input", refusal or {})
    end
  end
end

---@return boolean
function Requests:waits_for_user()
  return tables.find(self.open, function(request)
    return request.is_shown
  end) ~= nil
end

return requests
