-- Getting, refreshing and giving back a login's tokens.

local encoding = require("agentrun.base.text.encoding")
local failure = require("agentrun.base.failure")
local logins = require("agentrun.runtime.mcp.logins")
local system = require("agentrun.core.system")
local tables = require("agentrun.base.tables")
local url = require("agentrun.runtime.mcp.url")
local web = require("agentrun.runtime.mcp.web")

local tokens = {}

local SHOWN_BYTES = 200
local MAX_LIFE_S = 1 << 32

--- What an OAuth error says, as a short line of plain ASCII.
---@param fields table
---@return string?
function tokens.complaint(fields)
  local said = tables.collect({ "error", "error_description" }, function(name)
    return type(fields[name]) == "string" and fields[name]
  end)
  return said[1] and (table.concat(said, ": "):sub(1, SHOWN_BYTES):gsub("[^ -~]", "?")) or nil
end

---@param client mcp.Web
---@param endpoint string
---@param registered mcp.Client
---@param fields table<string, string?>
---@return mcp.Response
local function post(client, endpoint, registered, fields)
  local headers = { ["Content-Type"] = "application/x-www-form-urlencoded" }
  if registered.method == "client_secret_basic" then
    local pair = url.escape(registered.id) .. ":" .. url.escape(registered.secret or "")
    headers.Authorization = "Basic " .. encoding.base64(pair)
  else
    fields = tables.merge(fields, { client_id = registered.id, client_secret = registered.secret })
  end
  return client:ask(endpoint, { method = "POST", headers = headers, body = url.form(fields) })
end

---@param value any
---@return string?
local function token_in(value)
  return type(value) == "string" and value:match("^[!-~]+$") or nil
end

--- Trades a code or a refresh token for tokens.
---@param client mcp.Web
---@param login mcp.Login
---@param grant table<string, string?>
---@return mcp.Login? renewed
---@return string? problem
---@return any code OAuth's, for the problem
function tokens.request(client, login, grant)
  local asked_ms, fields = system.wall_ms(), tables.merge(grant, { resource = login.resource })
  local response = post(client, login.token_endpoint, login.client, fields)
  local given = response.document
  local is_bearer = tostring(given.token_type or "bearer"):lower() == "bearer"
  if response.status ~= 200 or not (is_bearer and token_in(given.access_token)) then
    -- A description may quote the refresh token.
    local why = tokens.complaint(grant.refresh_token and { error = given.error } or given)
    local problem = "%s gave no bearer token (%s)"
    return nil, problem:format(login.issuer, why or ("HTTP " .. response.status)), given.error
  end
  local life_s = tonumber(given.expires_in) or 0
  local renewed = tables.merge(login, {
    access_token = given.access_token,
    refresh_token = token_in(given.refresh_token),
    issued_ms = asked_ms,
  })
  renewed.is_refused = nil
  renewed.expires_ms = life_s > 0 and life_s < MAX_LIFE_S and asked_ms + math.floor(life_s * 1000)
    or nil
  return renewed
end

--- The caller holds the lock. Whatever the issuer says, the login is kept.
---@param file string
---@param way mcp.Way
---@return string? problem
function tokens.refresh(file, way)
  local login, unreadable = logins.read_file(file)
  if not login or not login.refresh_token then
    return unreadable or "there is no refresh token"
  end
  local grant = { grant_type = "refresh_token", refresh_token = login.refresh_token }
  logins.write(file, login) -- A token is not spent unless its successor can be saved.
  local renewed, problem, code =
    tokens.request(web.new(login.url, login.allowed, way), login, grant)
  if renewed or code == "invalid_grant" or code == "invalid_client" then
    logins.write(file, renewed or tables.merge(login, { is_refused = true }))
  end
  return problem
end

--- Has the issuer end a login, if it offers that.
---@param login mcp.Login
---@param way mcp.Way
function tokens.revoke(login, way)
  if login.revocation_endpoint then
    local client = web.new(login.url, login.allowed, way)
    local fields = { token = login.refresh_token or login.access_token }
    local status = post(client, login.revocation_endpoint, login.client, fields).status
    failure.unless("auth", status < 300, ("it answered HTTP %d"):format(status))
  end
end

return tokens
