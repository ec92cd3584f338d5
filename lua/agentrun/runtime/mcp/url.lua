-- The URLs and forms of a sign-in.

local net = require("agentrun.core.net")
local tables = require("agentrun.base.tables")

local url = {}

local DEFAULT_PORTS = { http = 80, https = 443 }

---@class mcp.Url
---@field origin string in lower case, without a default port
---@field authority string the origin without its scheme
---@field address string HOST:PORT
---@field path string without a final slash
---@field query string with its "?", or empty
---@field is_https boolean
---@field is_loopback boolean

--- Takes only what a browser and the gateway read alike, and what is safe to print.
---@param text any
---@return mcp.Url?
function url.parse(text)
  if type(text) ~= "string" or text:find("[^!-~]") or text:find('[\\#"<>]') then
    return nil
  end
  local scheme, authority, path, query = text:match("^(%a+)://([%w._:%[%]-]+)%f[/?%z]([^?]*)(.*)$")
  scheme = scheme and scheme:lower()
  local rule = DEFAULT_PORTS[scheme] and net.parse_rule(authority)
  if not rule then
    return nil
  end
  local host = rule.host:find(":") and ("[%s]"):format(rule.host) or rule.host
  local port = rule.port or DEFAULT_PORTS[scheme]
  local address = ("%s:%d"):format(host, port)
  authority = port == DEFAULT_PORTS[scheme] and host or address
  return {
    origin = ("%s://%s"):format(scheme, authority),
    authority = authority,
    address = address,
    path = path:match("^(.-)/?$"),
    query = query,
    is_https = scheme == "https",
    is_loopback = host == "localhost" or host == "[::1]" or host:find("^127%.[%d.]+$") ~= nil,
  }
end

--- The one spelling of a server's URL, under which its login is kept.
---@param text any
---@return string?
function url.canonical(text)
  local parts = url.parse(text)
  return parts and parts.origin .. parts.path .. parts.query
end

---@param text string
---@return string
function url.escape(text)
  return (text:gsub("[^%w._~-]", function(byte)
    return ("%%%02X"):format(byte:byte())
  end))
end

---@param fields table<string, string?>
---@return string
function url.form(fields)
  local written = tables.collect(tables.sorted_keys(fields), function(name)
    return name .. "=" .. url.escape(fields[name])
  end)
  return table.concat(written, "&")
end

return url
