-- Gives a sandbox its way out: the filtering proxy, and the gateway that adds credentials.

local async = require("agentrun.base.async")
local clients = require("agentrun.sandbox.network.clients")
local company = require("agentrun.sandbox.network.company")
local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local net = require("agentrun.core.net")
local path = require("agentrun.base.path")
local routes = require("agentrun.sandbox.network.routes")
local system = require("agentrun.core.system")
local tables = require("agentrun.base.tables")

local network = {}

--- A part of the run that has routes of its own, or that follows the gateway's events. It is
--- attached to each new proxy.
---@class agentrun.GatewayGuest
---@field routes core.Route[]
---@field attach fun(self: any, proxy: core.Proxy, box: agentrun.Box, closed: async.Future)
---@field observe fun(self: any, event: core.ProxyEvent)

---@class agentrun.ModelRoute
---@field route core.Route
---@field refused? table<string, string> the reason, by prefix under the URL
---@field renew? fun(closed: async.Future): string, string? gives the credential, and any problem

--- Whoever widens the rules while a sandbox is open.
---@class agentrun.HostApprover
---@field given core.Allow[]
---@field attach fun(self: any, network: agentrun.Network)
---@field detach fun(self: any, network: agentrun.Network)
---@field consider fun(self: any, network: agentrun.Network, host: string, port: integer)

--- What a sandbox may reach, and who is told what happens.
---@class agentrun.NetworkSpec
---@field mode string as --network takes it
---@field allow core.Allow[]
---@field setup_allow core.Allow[] in force only during `allow_setup_hosts`
---@field vendor_allow core.Allow[] for a runtime that has its real login
---@field startup_hosts? string[] refused without a word or a question, until the model has answered
---@field host_ports integer[]
---@field tokens agentrun.HostToken[]
---@field env table<string, string> the variables that name the company's proxy and authorities
---@field ca_files string[]
---@field home_files table<string, string>
---@field withheld string[] variables that must stay out of the sandbox
---@field model? agentrun.ModelRoute
---@field guests agentrun.GatewayGuest[]
---@field approver? agentrun.HostApprover
---@field asks? boolean a connection to an unlisted host waits for the approver
---@field redactor agentrun.Redactor knows the secrets that must not reach the model
---@field own? fun(network: agentrun.Network) sees that it is closed; a confinement sets it
---@field on_connection fun(event: core.ProxyEvent)
---@field on_model_response fun() called before the runtime gets any of it
---@field on_warning fun(code: "gateway"|"login"|"host_auth", message: string)
---@field on_lost fun(message: string) the proxy's process has ended

---@class agentrun.Network
---@field clients agentrun.Clients what sends programs through it
---@field withheld string[] variables that must stay out of the sandbox
---@field base_url? string the gateway's plain address, if the runtime does not keep the vendor's
---@field authority? string the authorities for the runtime to trust, if it does
---@field trouble? string why the last model call did not get through
---@field package proxy? core.Proxy
---@field package token_routes core.Route[]
---@field private spec agentrun.NetworkSpec
---@field private box agentrun.Box
---@field package closed async.Future
---@field private reach core.Reach
---@field private is_in_setup? boolean
---@field private told_secrets? table<redact.Spelling, true> nil without a route to the model
---@field private told_refusals string[]
---@field private on_request fun()
---@field private own_authorities string[] the company's
local Network = {}
Network.__index = Network

--- An agent that tries path after path must not bury the rest of the run.
local MAX_REFUSALS_TOLD = 20

---@private
---@param code "gateway"|"host_auth"
---@param message? string
function Network:tell_refusal(code, message)
  local told = self.told_refusals
  if message and #told < MAX_REFUSALS_TOLD and not tables.index_of(told, message) then
    told[#told + 1] = message
    self.spec.on_warning(code, message)
  end
end

---@private
---@param event core.ProxyEvent
function Network:observe(event)
  local spec = self.spec
  for _, guest in ipairs(spec.guests) do
    guest:observe(event)
  end
  if not event.allowed and tables.index_of(spec.startup_hosts or {}, event.host) then
    if event.type == "question" then
      self:decide(event.host, event.port, false)
    end
  elseif event.type == "network" then
    spec.on_connection(event)
  elseif event.type == "question" then
    assert(spec.approver):consider(self, event.host, event.port)
  elseif event.type == "lost" then
    spec.on_lost(event.message)
  elseif event.code == "out_of_scope" or event.code == "ambiguous_request" then
    self:tell_refusal("host_auth", event.message)
  elseif event.route ~= routes.MODEL or event.type == "call" or event.code == "over_budget" then
    return
  elseif event.type == "request" then
    self.on_request()
  elseif event.type == "response" then
    self.trouble, spec.startup_hosts = nil, nil
    spec.on_model_response()
  elseif event.code == "path_not_allowed" then
    self:tell_refusal("gateway", routes.explain_refusal(assert(spec.model), event))
  else
    if event.message ~= self.trouble then
      spec.on_warning("gateway", event.message)
    end
    self.trouble = event.message
  end
end

--- The gateway reads a copy, because the user's file may lie where the agent can change it.
---@package
---@param folder string
---@return string?
function Network:upstream_bundle(folder)
  local env, name = self.spec.env, path.join(folder, "upstream-ca.pem")
  if not self.own_authorities[1] then
    return env.SSL_CERT_FILE
  end
  local bundle = table.concat(company.bundle(env, self.own_authorities))
  return failure.unless("network", files.write_atomic(name, bundle)) and name
end

---@private
---@return core.Allow[]
function Network:rules()
  local spec = self.spec
  local setup_allow = self.is_in_setup and spec.setup_allow or {}
  local given = spec.approver and spec.approver.given or {}
  return tables.concat(spec.allow, setup_allow, spec.vendor_allow, given)
end

--- Puts the hosts that have been given since into force.
function Network:update_rules()
  self.proxy:set_rules(self.reach, self:rules())
end

--- Settles the connections that wait for a host.
---@param host string
---@param port integer
---@param is_admitted boolean
function Network:decide(host, port, is_admitted)
  self.proxy:decide(host, port, is_admitted)
end

---@package
---@param listed core.Route[]
---@param folder string
---@param token? string
function Network:open_proxy(listed, folder, token)
  local spec = self.spec
  self.own_authorities = company.authorities(spec.env, spec.ca_files)
  if not self.box.isolation.network then
    self.reach = "any"
  elseif spec.mode == "full" then
    self.reach = "public"
  else
    self.reach = spec.asks and "asked" or "listed"
  end
  if listed[1] or spec.mode ~= "none" or spec.setup_allow[1] then
    company.expect_usable_proxy(spec.env)
  end
  self.proxy = failure.unless(
    "network",
    net.proxy({
      reach = self.reach,
      allow = self:rules(),
      routes = listed,
      token = token,
      upstream = company.proxy(spec.env),
      ca_file = listed[1] and self:upstream_bundle(folder),
      ca_dir = spec.env.SSL_CERT_DIR,
      on_event = function(event)
        self:observe(event)
      end,
    })
  )
  self.closed = async.future()
  spec.own(self)
  if spec.approver then
    spec.approver:attach(self)
  end
end

--- The proxy's sockets would outlast the sandbox, and keep its network alive.
function Network:close()
  if self.proxy then
    if self.spec.approver then
      self.spec.approver:detach(self)
    end
    self.closed:resolve()
    self.proxy:close()
  end
end

--- Each model call waits while the login is reread, and refreshed if that is due. So the runtime
--- never sees a stale token refused, even after the machine has slept.
---@package
---@param get_credential fun(closed: async.Future): string, string?
function Network:renew_before_calls(get_credential)
  local closed, is_busy, last_problem = self.closed, false, nil
  local function renew()
    local credential, problem = get_credential(closed)
    if closed.done then
      return
    elseif problem and problem ~= last_problem then
      self.spec.on_warning("login", problem)
    end
    is_busy, last_problem = false, problem
    self.proxy:set_credential(routes.MODEL, credential)
    self.proxy:release(routes.MODEL)
  end
  function self.on_request()
    if not is_busy then
      is_busy = true
      async.spawn(renew)
    end
  end
end

---@package
---@param model agentrun.ModelRoute
function Network:open_gateway(model)
  self.told_secrets = {}
  if model.renew then
    self:renew_before_calls(model.renew)
  end
  if model.route.intercept then
    self.authority = failure.unless("network", self.proxy:authority())
      .. table.concat(self.own_authorities)
  else
    local listener, port = failure.unless("sandbox", self.box.core:listen())
    self.proxy:listen_route(listener, routes.MODEL)
    local base_path = model.route.url:match("^%a+://[^/]*(.*)")
    self.base_url = ("http://127.0.0.1:%d%s"):format(port, base_path)
  end
end

--- Has the gateway take the secrets that are known by now out of requests to the model.
function Network:withhold_secrets()
  local redactor = self.spec.redactor
  for _, spelling in ipairs(self.told_secrets and redactor.in_json or {}) do
    local stand_in = redactor.stand_ins[spelling.value]
    if stand_in and not self.told_secrets[spelling] then
      self.told_secrets[spelling] = true
      self.proxy:withhold(routes.MODEL, spelling.text, stand_in)
    end
  end
end

--- Whether a rule names a port that is not the web's.
---@param spec agentrun.NetworkSpec
---@return boolean
local function may_be_for_ssh(spec)
  return tables.find(tables.concat(spec.allow, spec.setup_allow), function(allowed)
    local port = allowed.rule:match(":(%d+)$")
    return port ~= nil and port ~= "80" and port ~= "443"
  end) ~= nil
end

--- What is slow to make or noisy to use is left out while no host is in reach.
---@package
---@param adds_tokens boolean
---@param token? string
function Network:serve_clients(adds_tokens, token)
  local spec = self.spec
  local listener, port = failure.unless("sandbox", self.box.core:listen())
  -- Java and Chromium cannot be given a proxy's password, so our own user needs none. But the
  -- other runs of a workspace are that user too.
  self.proxy:listen(listener, token ~= nil and not self.box.workspace)
  self.clients:use_proxy(port, token)
  self.clients:use_proxy_in_ssh(port, token, may_be_for_ssh(spec))
  self.withheld = tables.concat(self.withheld, clients.OVERRIDING_VARIABLES)
  if spec.mode == "none" and not (spec.setup_allow[1] or spec.vendor_allow[1]) then
    return
  end
  self.clients:use_proxy_in_java(port)
  self.clients:furnish_home(spec.home_files)
  if adds_tokens or self.own_authorities[1] then
    local ours = adds_tokens and failure.unless("network", self.proxy:authority()) or nil
    self.clients:trust(tables.concat({ ours }, company.bundle(spec.env, self.own_authorities)))
  end
end

--- Without a sandbox the rules lapse, and the proxy is there only to carry credentials.
---@param box agentrun.Box
---@param folder string holds the box's private places
---@param spec agentrun.NetworkSpec
---@return agentrun.Network
function network.attach(box, folder, spec)
  local is_enforced = box.isolation.network
  local self = setmetatable({ spec = spec, box = box, told_refusals = {} }, Network)
  self.clients, self.withheld = clients.new(box, folder), spec.withheld
  self.token_routes = routes.for_tokens(spec.tokens)
  local listed = tables.concat({ spec.model and spec.model.route }, self.token_routes)
  for _, guest in ipairs(spec.guests) do
    listed = tables.concat(listed, guest.routes)
  end
  if not is_enforced and not listed[1] then
    return self
  end

  local has_own_loopback = is_enforced and not box.shares_loopback
  local token = not has_own_loopback and system.random_hex(16) or nil
  self:open_proxy(listed, folder, token)
  for _, guest in ipairs(spec.guests) do
    guest:attach(self.proxy, box, self.closed)
  end
  for _, port in ipairs(has_own_loopback and tables.unique(spec.host_ports) or {}) do
    self.proxy:forward(failure.unless("sandbox", box.core:listen(port)), port)
  end
  if spec.model then
    self:open_gateway(spec.model)
  end
  if is_enforced or self.authority or self.token_routes[1] then
    self:serve_clients(self.token_routes[1] ~= nil, token)
  end
  return self
end

--- Opens the setup's own hosts and puts their tokens to use, or undoes that.
---@param open boolean
function Network:allow_setup_hosts(open)
  local spec = self.spec
  if self.proxy and spec.setup_allow[1] then
    self.is_in_setup = open
    self:update_rules()
    for _, route in ipairs(self.token_routes) do
      self.proxy:set_dormant(route.name, route.dormant == true and not open)
    end
  end
end

return network
