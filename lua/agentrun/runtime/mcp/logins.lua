-- The stored logins of MCP servers. Each has a folder, which is also its lock.

local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local host = require("agentrun.base.host")
local json = require("agentrun.core.json")
local path = require("agentrun.base.path")
local record = require("agentrun.base.record")
local shell = require("agentrun.base.text.shell")
local store = require("agentrun.runtime.login.store")
local system = require("agentrun.core.system")
local tables = require("agentrun.base.tables")
local url = require("agentrun.runtime.mcp.url")

local logins = {}

local VERSION = 1
local FILE = "login.json"
local OWNER_ONLY = tonumber("700", 8)
local LOCK_PATIENCE_MS = 70000
local REQUIRED = { "url", "issuer", "resource", "token_endpoint", "access_token" }

---@class mcp.Client
---@field id string
---@field secret? string
---@field method "none"|"client_secret_basic"|"client_secret_post"
---@field is_given? boolean the user has registered it
---@field port? integer the one that the user has registered with it

---@class mcp.Login
---@field url string the only one that gets the token
---@field issuer string
---@field resource string
---@field token_endpoint string
---@field revocation_endpoint? string
---@field allowed string[] the hosts that the user has allowed to be private
---@field client mcp.Client
---@field scope? string
---@field access_token string
---@field refresh_token? string
---@field issued_ms integer
---@field expires_ms? integer
---@field is_refused? boolean the issuer has turned the refresh token down

---@alias mcp.State "signed_in"|"expired"|"signed_out"|"unreadable"|"header"

---@return string
local function folder()
  return path.join(host.state_folder or "/nonexistent", "mcp")
end

---@param address string
---@return string
local function name_of(address)
  return system.sha256(url.canonical(address) or address):sub(1, 32)
end

---@param address string
---@return string
function logins.file(address)
  return ("%s/%s/%s"):format(folder(), name_of(address), FILE)
end

---@param file string
---@return mcp.Login?, string?, record.Fault?
function logins.read_file(file)
  local login, message, fault = record.read(file, VERSION)
  if not login then
    return nil, fault ~= "missing" and message or nil, fault
  end
  local is_whole = type(login.client) == "table"
    and type(login.issued_ms) == "number"
    and not tables.find(REQUIRED, function(field)
      return type(login[field]) ~= "string"
    end)
  if not is_whole or name_of(login.url) ~= path.base(assert(path.parent(file))) then
    return nil, file .. " is damaged", "damaged"
  end
  return login
end

--- Without a login there is no message either.
---@param address string
---@return mcp.Login?, string?, record.Fault?
function logins.read(address)
  return logins.read_file(logins.file(address))
end

---@param address string
---@return file*
function logins.lock(address)
  failure.unless("auth", files.make_folders(folder(), OWNER_ONLY))
  return (failure.unless("auth", store.lock(logins.file(address), LOCK_PATIENCE_MS)))
end

--- The caller holds the lock.
---@param file string
---@param login mcp.Login
function logins.write(file, login)
  local fields = tables.merge(login, { version = VERSION, allowed = json.array(login.allowed) })
  failure.unless("auth", store.write(file, json.encode(fields) .. "\n"))
end

--- The URLs that have a login.
---@return string[]
function logins.addresses()
  local found = tables.collect(files.names(folder()), function(name)
    local login = logins.read_file(("%s/%s/%s"):format(folder(), name, FILE))
    return login and login.url
  end)
  table.sort(found)
  return found
end

--- As far as the record tells. Nobody is asked.
---@param server { url: string, has_authorization: boolean? }
---@return mcp.State
function logins.state(server)
  local login, problem = logins.read(server.url)
  if server.has_authorization then
    return "header"
  elseif not login then
    return problem and "unreadable" or "signed_out"
  end
  local has_run_out = (login.expires_ms or math.huge) <= system.wall_ms()
  return (login.is_refused or has_run_out and not login.refresh_token) and "expired" or "signed_in"
end

--- The command that signs in, safe to paste into a shell.
---@param address string
---@param scope? string
---@return string
function logins.command(address, scope)
  return shell.join({ "agentrun", "mcp", "login", address, scope and "--scope=" .. scope })
end

return logins
