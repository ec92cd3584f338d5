-- The hosts that a run gets while it goes on: by an answer to a question, or by `agentrun allow`.
-- They reach only public addresses, and stay within the rules.

local async = require("agentrun.base.async")
local company = require("agentrun.sandbox.network.company")
local console = require("agentrun.base.console")
local fd = require("agentrun.core.fd")
local keyboard = require("agentrun.run.hosts.keyboard")
local lazy_require = require("agentrun.base.lazy_require")
local net = require("agentrun.core.net")
local rank = require("agentrun.config.rank")
local tables = require("agentrun.base.tables")

local door = lazy_require("agentrun.run.hosts.door")
local hosts = lazy_require("agentrun.report.formats.common.hosts")
local remembered = lazy_require("agentrun.run.hosts.remembered")

local approvals = {}

local MAX_OPEN, MAX_QUESTIONS = 8, 64
local FLOOD = "the sandbox asks for too many hosts, so some are refused without a question; "
  .. "agentrun allow HOST still gives one"

--- Puts one question to the user. It gives nothing if that is withdrawn, or nobody is there.
---@alias hosts.Asker fun(address: string, withdrawn: async.Future): string?

---@class hosts.Question
---@field id string
---@field host string
---@field port integer
---@field address string
---@field network agentrun.Network where its connections wait
---@field settled async.Future

---@class agentrun.Approvals: agentrun.HostApprover
---@field asker? hosts.Asker set while an agent's screen has the terminal
---@field package run agentrun.RunState
---@field package door? { close: fun() }
---@field private networks table<agentrun.Network, true>
---@field private open hosts.Question[] oldest first
---@field private declined table<string, true> by address
---@field private said table<string, true>
---@field private count integer of ids
---@field private has_client? boolean a conversation's user takes the questions, as events
---@field private is_asking? boolean
---@field private is_closed? boolean
---@field private on_change? fun()
local Approvals = {}
Approvals.__index = Approvals

--- Call it before any sandbox opens: only a state folder that exists is hidden.
---@param run agentrun.RunState
---@return agentrun.Approvals
function approvals.open(run)
  local fields = { run = run, given = {}, networks = {}, open = {}, declined = {}, said = {} }
  fields.count = 0
  local self = run.closers:own(setmetatable(fields, Approvals))
  if run.id and not run.config.values.dry_run then
    self.door = door.open({ id = run.id, root = run.config.tree.root }, function(request)
      return self:take(request)
    end)
  end
  return self
end

--- Why a rule cannot be given to any run, if so.
---@param rule string
---@return string?
function approvals.problem_of(rule)
  local parsed, problem = net.parse_rule(rule)
  if parsed and parsed.private then
    return rule .. " is a private address; start the run with --allow-host or --host-port"
  end
  return problem
end

--- Why it cannot be given to this one.
---@private
---@param rule string
---@return string?
function Approvals:obstacle(rule)
  local config, problem = self.run.config, approvals.problem_of(rule)
  if problem then
    return problem
  end
  local rules = rank.forbidding(config.layers, rule)
  if rules then
    return ("%s is beyond what %s allows"):format(rule, rules)
  elseif config.command_line.values.network == "none" then
    return "the run was started with --network none"
  end
  local is_usable, refusal = pcall(company.expect_usable_proxy, config.steering)
  return not is_usable and refusal --[[@as any]].detail or nil
end

---@private
---@param message string
function Approvals:warn_once(message)
  if self.said[message] or self.is_closed then
    return
  elseif self.run.id then
    self.run.log:notice("warning", "network", message)
  else
    self.run.log:stderr(("agentrun: %s\n"):format(message))
  end
  self.said[message] = true
end

---@private
---@return string
function Approvals:next_id()
  self.count = self.count + 1
  return "host-" .. self.count
end

---@private
---@param id string
---@param rule string
---@param reply? string
---@param by string
function Approvals:record(id, rule, reply, by)
  local fields = { id = id, name = "network", summary = rule, reply = reply, by = by }
  self.run.log:emit("permission", fields)
end

---@private
---@param question hosts.Question
---@param reply? string
---@param by string
function Approvals:settle(question, reply, by)
  table.remove(self.open, tables.index_of(self.open, question))
  self:record(question.id, question.address, reply, by)
  question.network:decide(question.host, question.port, reply ~= nil and reply ~= "reject")
  question.settled:resolve()
  if self.on_change then
    self.on_change()
  end
end

--- Allows a rule for the rest of the run, which answers the questions that it covers.
---@private
---@param rule string
---@param reply "run"|"always"
---@param by string
function Approvals:give(rule, reply, by)
  table.insert(self.given, { rule = rule })
  for network in pairs(self.networks) do
    network:update_rules()
  end
  local is_recorded = false
  for _, question in ipairs(tables.concat(self.open)) do
    if rank.host_covers(rule, question.address) then
      is_recorded = is_recorded or rule == question.address
      self:settle(question, reply, by)
    end
  end
  if not is_recorded then
    self:record(self:next_id(), rule, reply, by)
  end
end

--- Takes the user's reply.
---@param id string
---@param reply string
---@return boolean was_open
function Approvals:reply(id, reply)
  local question = tables.find(self.open, function(open)
    return open.id == id
  end)
  if not question then
    return false
  elseif reply == "always" then
    local _, problem = remembered.set(self.run.config.tree.root, question.address, true)
    if problem then
      self:warn_once(("%s is allowed only for this run: %s"):format(question.address, problem))
      reply = "run"
    end
  end
  if question.settled.done then -- That took a wait.
    return true
  elseif reply == "run" or reply == "always" then
    self:give(question.address, reply, "user")
  else
    self.declined[question.address] = reply == "reject" or nil
    self:settle(question, reply, "user")
  end
  return true
end

--- Carries out a request of `agentrun allow`.
---@package
---@param request table
---@return string? problem
function Approvals:take(request)
  local rule = tostring(request.host)
  local problem = self:obstacle(rule)
  if self.is_closed or not self.run.ledger.run.runtime then
    return "the run has not started yet, or has ended"
  elseif not problem and request.always then
    problem = select(2, remembered.set(self.run.config.tree.root, rule, true))
  end
  if not (problem or self.is_closed) then
    self:give(rule, request.always and "always" or "run", "command")
  end
  return problem
end

--- Puts the open questions to the terminal, one at a time.
---@private
function Approvals:ask_in_turn()
  while self.open[1] do
    local question = self.open[1]
    local address = self.run.redactor:text(question.address)
    local reply
    if self.asker then
      reply = self.asker(address, question.settled)
    else
      reply = keyboard.ask(address, question.settled, self.run.id ~= nil)
    end
    if reply then
      self:reply(question.id, reply)
    elseif not question.settled.done then
      self:settle(question, "reject", "end_of_input")
    end
  end
  self.is_asking = false
end

---@private
---@return boolean
function Approvals:has_user()
  if self.is_closed or self.run.id and not self.run.ledger.run.runtime then
    return false
  elseif self.run.request.input then
    return self.has_client == true
  end
  return self.is_asking or self.asker ~= nil or keyboard.is_there()
end

---@private
---@param address string
---@return string? rule
function Approvals:remembered_rule(address)
  local rules, problem = remembered.list(self.run.config.tree.root)
  if problem then
    self:warn_once("the hosts that are always allowed cannot be read: " .. problem)
  end
  return tables.find(rules or {}, function(rule)
    return rank.host_covers(rule, address) and not self:obstacle(rule)
  end)
end

---@private
---@param question hosts.Question
function Approvals:raise(question)
  table.insert(self.open, question)
  self.run.log:emit("permission_request", {
    id = question.id,
    name = "network",
    summary = question.address,
    kind = "host",
    input = { host = question.host, port = question.port },
  })
  if self.on_change then
    self.on_change()
  end
  if not (self.has_client or self.is_asking) then
    self.is_asking = true
    async.spawn(self.ask_in_turn, self)
  end
end

--- A connection is waiting. The proxy has checked that its host is a plain name or an address.
---@param network agentrun.Network
---@param host string
---@param port integer
function Approvals:consider(network, host, port)
  local address = (host:find(":") and "[%s]:%d" or "%s:%d"):format(host, port)
  local function is_same(open)
    return open.address == address and open.network == network
  end
  if tables.find(self.open, is_same) then
    return
  elseif self.declined[address] or self:obstacle(address) then
    return network:decide(host, port, false)
  end
  local rule = self:remembered_rule(address)
  if rule then
    self:give(rule, "always", "always")
    network:decide(host, port, true)
  elseif not self:has_user() then
    network:decide(host, port, false)
  elseif #self.open >= MAX_OPEN or self.count >= MAX_QUESTIONS then
    self:warn_once(FLOOD)
    network:decide(host, port, false)
  else
    local question = { host = host, port = port, address = address, network = network }
    self:raise(tables.merge(question, { id = self:next_id(), settled = async.future() }))
  end
end

--- Tells somebody who is watching that a refusal need not mean starting again.
---@private
---@param event core.ProxyEvent
function Approvals:advise(event)
  local command = self.door and hosts.live_remedy(event --[[@as table]])
  local address = hosts.address(event --[[@as table]])
  local is_watched = fd.is_terminal(console.STDERR) and not (self.said.advice or self.asker)
  if command and is_watched and not (self.declined[address] or self:obstacle(address)) then
    self.said.advice = true
    self.run.log:stderr(("agentrun: to allow it now, in another terminal: %s\n"):format(command))
  end
end

--- Adds its part to a sandbox's network. Checks get the hosts that were given, and ask for none.
---@param spec agentrun.NetworkSpec
---@param is_agents boolean
function Approvals:serve(spec, is_agents)
  local report = spec.on_connection
  spec.approver, spec.asks = self, is_agents and spec.mode == "ask"
  function spec.on_connection(event)
    report(event)
    self:advise(event)
  end
end

---@param network agentrun.Network
function Approvals:attach(network)
  self.networks[network] = true
end

---@param network agentrun.Network
function Approvals:detach(network)
  self.networks[network] = nil
  for _, question in ipairs(tables.concat(self.open)) do
    if question.network == network then
      self:settle(question, nil, "withdrawn")
    end
  end
end

--- Says whether a conversation's user is there to reply.
---@param is_there boolean
function Approvals:set_client(is_there)
  while self.has_client and not is_there and self.open[1] do
    self:settle(self.open[1], "reject", "end_of_input")
  end
  self.has_client = is_there
end

---@return boolean
function Approvals:is_waiting()
  return self.open[1] ~= nil
end

--- Until the result is closed, tells of each question that opens or is settled. Then it withdraws
--- those that are left, since the process that waited is gone.
---@param on_change fun()
---@return table
function Approvals:watch(on_change)
  self.on_change = on_change
  return setmetatable({}, {
    __close = function()
      self.on_change = nil
      self:withdraw()
    end,
  })
end

function Approvals:withdraw()
  while self.open[1] do
    self:settle(self.open[1], nil, "withdrawn")
  end
end

function Approvals:close()
  self.is_closed = true
  self:withdraw()
  if self.door then
    self.door.close()
    self.door = nil
  end
end

return approvals
