-- One remote MCP server in a run: where it turns out to be, and the login that the gateway adds.

local async = require("agentrun.base.async")
local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local logins = require("agentrun.runtime.mcp.logins")
local probe = require("agentrun.runtime.mcp.probe")
local renewals = require("agentrun.runtime.login.renewal")
local tables = require("agentrun.base.tables")
local url = require("agentrun.runtime.mcp.url")
local web = require("agentrun.runtime.mcp.web")

local mcp_remote = {}

--- Shorter secrets are stand-ins, and masking them would spoil text.
local MIN_MASKED_BYTES = 8

--- With one of these, a file could have a shared front end pass the token to another site.
local STEERING =
  tables.set({ "host", "forwarded", "x-forwarded-host", "x-original-url", "x-rewrite-url" })

---@class inputs.McpGateway
---@field proxy core.Proxy
---@field closed async.Future
---@field is_renewing? boolean

---@class inputs.McpRemote
---@field route core.Route
---@field url string as the runtime is to ask for it
---@field private is_there? boolean it has answered at that URL
---@field package run agentrun.RunState
---@field server config.McpServer
---@field package told table<string, true>
---@field private renewal? agentrun.Renewal
---@field private gateway inputs.McpGateway
---@field private last_status? integer
---@field private has_answered? boolean
local Remote = {}
Remote.__index = Remote

---@param login mcp.Login
---@return table
local function describe(login)
  local expires_ms = login.expires_ms
  return {
    secrets = tables.concat({ login.refresh_token }, { login.client.secret }),
    expires_ms = expires_ms,
    due_ms = expires_ms and (login.refresh_token and (expires_ms - login.issued_ms) / 2 or 0),
  }
end

--- What to tell a user whose login will not do.
---@param scope? string one that it lacks
---@return string
function Remote:remedy(scope)
  local lack = scope and "needs a wider sign-in" or "needs a sign-in"
  local command = logins.command(self.server.url, scope)
  return ("the MCP server %s %s; run %s"):format(self.server.name, lack, command)
end

--- Whether a 401 is for want of a sign-in, and not of a better key in the server's headers.
---@return boolean
function Remote:uses_oauth()
  return self.renewal ~= nil or not self.server.has_key
end

---@private
---@param way mcp.Way
function Remote:open_login(way)
  local server = self.server
  local login, problem = logins.read(server.url)
  if problem then
    failure.raise("auth", "%s; %s", problem, self:remedy())
  elseif not login then
    return
  end
  for name in pairs(server.headers or {}) do
    if STEERING[name:lower():gsub("_", "-")] then
      local refusal = "the MCP server %s has a login, so it cannot have the header %s; remove it"
      failure.raise("config", refusal, server.name, name)
    end
  end
  local where = { file = logins.file(server.url) }
  local subscription = { describe = describe, help = "run " .. logins.command(server.url) }
  local source = { field = { "access_token" }, subscription = subscription }
  self.renewal = renewals.new(source --[[@as any]], where, login, function(secret)
    if #secret >= MIN_MASKED_BYTES then
      self.run.redactor:withhold(secret, "MCP")
    end
  end)
  self.renewal:enable_oauth(way)
  self.route.waits, self.route.paths = true, { "." }
end

--- A server that cannot be reached is left for the gateway to report.
---@private
---@param way mcp.Way
---@return integer? status
function Remote:ask(way)
  local headers, renewal = self.server.headers or {}, self.renewal
  if renewal then
    local problem = renewal:update(self.run.stop.halted)
    self.run.stop:check()
    if problem then
      failure.raise("auth", "%s: %s", self.route.name, problem)
    end
    headers = tables.merge(headers, { Authorization = "Bearer " .. renewal.access })
  end
  return (
    failure.catch(function()
      local response
      response, self.url = probe.ask(web.new(self.url, {}, way), self.url, headers)
      return response.status
    end)
  )
end

--- Refreshes the login if that is due, and rejects the run if the server wants a sign-in.
function Remote:connect()
  if not url.parse(self.url) then
    return
  end
  local config = self.run.config
  local way = web.way(config.steering, config.grants.ca_files)
  if not self.server.has_authorization then
    self:open_login(way)
  end
  local status = self:ask(way)
  if status == 401 and self.renewal then
    self.renewal:give_up_token()
    status = self:ask(way)
  end
  failure.unless("auth", status ~= 401 or not self:uses_oauth(), self:remedy())
  self.is_there = status ~= nil and (status < 300 or status == 400)
end

---@private
---@param message string
function Remote:warn(message)
  if not self.told[message] then
    self.told[message] = true
    self.run.log:notice("warning", "login", message)
  end
end

--- Lets the waiting requests go, with the token of the moment. After a logout there is none.
---@private
---@param gateway inputs.McpGateway
function Remote:renew(gateway)
  local renewal = assert(self.renewal)
  local problem = renewal:update(gateway.closed)
  if gateway.closed.done then
    return
  elseif problem then
    self:warn(("%s: %s"):format(self.route.name, problem))
  end
  local is_signed_in = files.is_file(logins.file(self.server.url))
  gateway.is_renewing = false
  gateway.proxy:set_credential(self.route.name, is_signed_in and renewal.access or "signed-out")
  gateway.proxy:release(self.route.name)
end

---@private
function Remote:start_renewing()
  if not self.gateway.is_renewing then
    self.gateway.is_renewing = true
    async.spawn(self.renew, self, self.gateway)
  end
end

---@param proxy core.Proxy
---@param closed async.Future
function Remote:attach(proxy, closed)
  self.gateway = { proxy = proxy, closed = closed }
end

--- A token that is turned down is replaced, once. What only the user can mend is said.
---@private
---@param event core.ProxyEvent
function Remote:heed(event)
  local challenge = probe.challenge(event.challenge)
  if event.status == 401 and self.renewal and self.last_status ~= 401 then
    self.renewal:give_up_token()
    self:start_renewing()
  elseif event.status == 401 then
    self:warn(self:remedy())
  elseif event.status == 403 and challenge.error == "insufficient_scope" then
    self:warn(self:remedy((challenge.scope or ""):match("^[ -~]+$")))
  end
  self.last_status = event.status
end

--- Judges the server by its first answer. With a 400, or a 404 from one that is known to be there,
--- it may only be asking the client to speak another revision of the protocol.
---@param event core.ProxyEvent one of its route's
---@return string? cause why it has failed to start
function Remote:observe(event)
  if event.type == "request" then
    return self:start_renewing()
  elseif event.type == "response" and self:uses_oauth() then
    self:heed(event)
  end
  local is_negotiating = event.status == 400 or event.status == 404 and self.is_there
  if self.has_answered or event.method ~= "POST" or is_negotiating then
    return nil
  end
  self.has_answered = true
  if event.status == 401 and self:uses_oauth() then
    return "it turned down the login; run " .. logins.command(self.server.url)
  end
  return event.status >= 300 and (event.message or ("it answered HTTP " .. event.status)) or nil
end

---@param run agentrun.RunState
---@param server config.McpServer
---@param placeholder string
---@return inputs.McpRemote
function mcp_remote.new(run, server, placeholder)
  local route = {
    name = "the MCP server " .. server.name,
    url = server.url,
    paths = { "/" },
    placeholder = placeholder,
    headers = server.headers,
  }
  return setmetatable(
    { run = run, server = server, url = server.url, route = route, told = {} },
    Remote
  )
end

return mcp_remote
