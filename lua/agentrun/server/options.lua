-- The server's command line, checked. What it takes of a run's options goes to every run.

local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local host = require("agentrun.base.host")
local lazy_require = require("agentrun.base.lazy_require")
local net = require("agentrun.core.net")
local path = require("agentrun.base.path")
local settle_roots = require("agentrun.server.roots").settle
local system = require("agentrun.core.system")
local tables = require("agentrun.base.tables")

local config = lazy_require("agentrun.config")

local options = {}

local TOKEN_BYTES = 24

---@class server.Options
---@field host string
---@field port integer
---@field is_local boolean only this machine can connect
---@field token? string
---@field is_token_new boolean
---@field hostnames core.HostRule[]
---@field origins string[]
---@field roots string[] real paths
---@field store? string
---@field retention_ms integer
---@field linger_ms integer
---@field drain_ms integer
---@field max_sessions integer
---@field max_runs integer
---@field max_connections integer
---@field max_body integer
---@field installs boolean
---@field given table<string, any> every run's options
---@field has_options boolean the command line has set some of them
---@field groups string[]

---@param key string
---@param value any
---@param message? string
---@return any
local function valid(key, value, message)
  return value or failure.raise("usage", "--%s: %s", key:gsub("_", "-"), message)
end

---@param request agentrun.Request
---@return string?
local function token_of(request)
  local inherited = host.env.AGENTRUN_TOKEN
  if request.no_token then
    valid("no_token", not request.token, "it contradicts --token; leave one out")
    return nil
  end
  local token = request.token or inherited ~= "" and inherited or system.random_hex(TOKEN_BYTES)
  return valid("token", token:find("^[!-~]+$") and token, "expected ASCII without spaces")
end

---@param request agentrun.Request
---@return server.Options
function options.read(request)
  local address = (request.host or "localhost")
    :gsub("^%[(.*)%]$", "%1")
    :gsub("^localhost$", "127.0.0.1")
  local given = next(request.given) and config.command_line(request.given)
  local token, roots = token_of(request), settle_roots(given and given.values or {})
  return {
    host = address,
    port = request.port,
    is_local = address:find("^127%.") ~= nil or address == "::1",
    token = token,
    is_token_new = token ~= nil and token ~= request.token and token ~= host.env.AGENTRUN_TOKEN,
    hostnames = tables.collect(request.hostname or {}, function(name)
      return valid("hostname", net.parse_rule(name))
    end),
    origins = tables.collect(request.cors_allow_origin or {}, function(text)
      local origin = text:lower():match("^(%a[%w+.-]*://[^/?#*%s]+)/?$")
      return valid("cors_allow_origin", origin, "expected one origin, such as https://example.com")
    end),
    roots = roots,
    store = request.store and files.resolve(request.store),
    retention_ms = request.retention,
    linger_ms = request.linger,
    drain_ms = request.drain,
    max_sessions = request.max_sessions,
    max_runs = request.max_runs,
    max_connections = request.max_connections,
    max_body = request.max_body,
    installs = not request.no_install,
    given = tables.merge(request.given, { root = roots }),
    has_options = given ~= nil,
    groups = request.groups,
  }
end

--- Settles where the store is, and hides it from every sandbox. By default each port has its own,
--- so that a server finds its conversations again and two servers do not meet.
---@param settled server.Options
---@param port integer
---@return string
function options.choose_store(settled, port)
  local default = host.state_folder and ("%s/server/%d"):format(host.state_folder, port)
  local folder = valid("store", settled.store or default, "there is no HOME; name a folder")
  for _, root in ipairs(settled.roots) do
    local overlaps = path.within(folder, root) or path.within(root, files.resolve(folder))
    valid("store", not overlaps, ("%s overlaps the root %s; name another"):format(folder, root))
  end
  if settled.store then -- The state folder is always hidden.
    settled.given.deny_read = tables.concat(settled.given.deny_read or {}, { folder })
  end
  return files.resolve(folder)
end

return options
