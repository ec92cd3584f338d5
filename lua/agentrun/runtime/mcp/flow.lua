-- One sign-in by OAuth's authorization code: the address for the browser, then what comes back.

local discover = require("agentrun.runtime.mcp.discovery")
local encoding = require("agentrun.base.text.encoding")
local failure = require("agentrun.base.failure")
local http = require("agentrun.core.http")
local json = require("agentrun.core.json")
local logins = require("agentrun.runtime.mcp.logins")
local system = require("agentrun.core.system")
local tables = require("agentrun.base.tables")
local tokens = require("agentrun.runtime.mcp.tokens")
local url = require("agentrun.runtime.mcp.url")
local web = require("agentrun.runtime.mcp.web")

local flow = {}

local METHODS = { "none", "client_secret_basic", "client_secret_post" }

---@class mcp.Wish
---@field url string the server's
---@field way mcp.Way
---@field allowed? string[] hosts that may be private
---@field scopes? string[] besides those that the server asks for
---@field client_id? string
---@field client_secret? string
---@field port? integer for the redirect

---@class mcp.Flow
---@field address string where the user is to go
---@field package client mcp.Web
---@field package login mcp.Login as yet without tokens
---@field package redirect string
---@field package state string
---@field package verifier string
---@field package promises_issuer boolean
local Flow = {}
Flow.__index = Flow

---@param verifier string
---@return string
local function challenge_of(verifier)
  local digest = system.sha256(verifier):gsub("%x%x", function(hex)
    return string.char(tonumber(hex, 16))
  end)
  return (encoding.base64(digest):gsub("[+/=]", { ["+"] = "-", ["/"] = "_", ["="] = "" }))
end

--- How to prove who we are: the first way that the issuer offers.
---@param metadata table
---@param choices string[]
---@return string
local function method_among(metadata, choices)
  return tables.find(choices, function(method)
    return tables.index_of(metadata.token_endpoint_auth_methods_supported or {}, method)
  end) or choices[1]
end

---@param metadata table
---@param secret? string
---@return string
local function method_for(metadata, secret)
  return secret and method_among(metadata, { table.unpack(METHODS, 2) }) or "none"
end

--- RFC 7591. Each sign-in has a port of its own, and so registers anew.
---@param client mcp.Web
---@param metadata table
---@param redirect string
---@return mcp.Client
local function register(client, metadata, redirect)
  local remedy = "register a client with it, and pass --client-id and --port"
  if not metadata.registration_endpoint then
    failure.raise("auth", "%s does not register clients by itself; %s", metadata.issuer, remedy)
  end
  local response = client:ask(metadata.registration_endpoint, {
    method = "POST",
    headers = { ["Content-Type"] = "application/json" },
    body = json.encode({
      client_name = "agentrun",
      application_type = "native",
      redirect_uris = { redirect },
      grant_types = { "authorization_code", "refresh_token" },
      response_types = { "code" },
      token_endpoint_auth_method = method_among(metadata, METHODS),
    }),
  })
  local given = response.document
  if response.status >= 300 or type(given.client_id) ~= "string" then
    local why = tokens.complaint(given) or ("HTTP " .. response.status)
    failure.raise("auth", "%s did not register agentrun (%s); %s", metadata.issuer, why, remedy)
  end
  local secret = type(given.client_secret) == "string" and given.client_secret or nil
  local method = METHODS[tables.index_of(METHODS, given.token_endpoint_auth_method)]
    or method_for(metadata, secret)
  return { id = given.client_id, secret = method ~= "none" and secret or nil, method = method }
end

--- The client that the user gives now, or gave for the last sign-in with the same issuer.
---@param wish mcp.Wish
---@param metadata table
---@param earlier? mcp.Login
---@return mcp.Client?
local function own_client(wish, metadata, earlier)
  if wish.client_id then
    local secret = wish.client_secret
    local method = method_for(metadata, secret)
    return {
      id = wish.client_id,
      secret = secret,
      method = method,
      is_given = true,
      port = wish.port,
    }
  end
  return earlier and earlier.client.is_given and earlier.client or nil
end

--- A new sign-in keeps the scopes of the one that it replaces.
---@param wish mcp.Wish
---@param found mcp.Discovery
---@param earlier? mcp.Login
---@return string?
local function scope_of(wish, found, earlier)
  local asked = tables.concat({ earlier and earlier.scope }, found.scopes, wish.scopes or {})
  if asked[1] and tables.index_of(found.metadata.scopes_supported or {}, "offline_access") then
    asked[#asked + 1] = "offline_access"
  end
  local words = {}
  for word in table.concat(asked, " "):gmatch("[!-~]+") do
    words[#words + 1] = word
  end
  return words[1] and table.concat(tables.unique(words), " ")
end

--- Whether a redirect's parameters answer this sign-in.
---@param query table<string, string>
---@return boolean
function Flow:owns(query)
  return http.is_secret(query.state or "", self.state)
end

--- Spends the code, and saves the login. Nothing that another issuer says is used or shown.
---@param query table<string, string>
function Flow:finish(query)
  local issuer = self.login.issuer
  if query.iss ~= issuer and (query.iss or self.promises_issuer) then
    failure.raise("auth", "the answer does not say that it is from %s, and was not used", issuer)
  elseif query.error or not query.code then
    failure.raise(
      "auth",
      "%s refused the sign-in (%s)",
      issuer,
      tokens.complaint(query) or "no code"
    )
  end
  local login, problem = tokens.request(self.client, self.login, {
    grant_type = "authorization_code",
    code = query.code,
    code_verifier = self.verifier,
    redirect_uri = self.redirect,
  })
  failure.unless("auth", login, problem)
  local _ <close> = logins.lock(self.login.url)
  logins.write(logins.file(self.login.url), assert(login))
end

---@param wish mcp.Wish
---@param redirect string
---@return mcp.Flow
function flow.begin(wish, redirect)
  local earlier, problem, fault = logins.read(wish.url)
  failure.unless("auth", fault ~= "newer", problem)
  local allowed =
    tables.unique(tables.concat(wish.allowed or {}, earlier and earlier.allowed or {}))
  local client = web.new(wish.url, allowed, wish.way)
  local found = discover(client, wish.url)
  local metadata, endpoint = found.metadata, found.metadata.authorization_endpoint
  client:expect_allowed(endpoint)
  client:expect_allowed(metadata.token_endpoint)
  earlier = earlier and earlier.issuer == metadata.issuer and earlier or nil
  local login = {
    url = url.canonical(wish.url),
    issuer = metadata.issuer,
    resource = found.resource,
    token_endpoint = metadata.token_endpoint,
    revocation_endpoint = url.parse(metadata.revocation_endpoint) and metadata.revocation_endpoint,
    allowed = allowed,
    client = own_client(wish, metadata, earlier) or register(client, metadata, redirect),
    scope = scope_of(wish, found, earlier),
  }
  local state, verifier = system.random_hex(16), system.random_hex(32)
  local query = url.form({
    response_type = "code",
    client_id = login.client.id,
    redirect_uri = redirect,
    resource = login.resource,
    scope = login.scope,
    state = state,
    code_challenge = challenge_of(verifier),
    code_challenge_method = "S256",
  })
  return setmetatable({
    address = endpoint .. (endpoint:find("?", 1, true) and "&" or "?") .. query,
    client = client,
    login = login,
    redirect = redirect,
    state = state,
    verifier = verifier,
    promises_issuer = metadata.authorization_response_iss_parameter_supported == true,
  }, Flow)
end

return flow
