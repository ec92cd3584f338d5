-- Requests from outside any sandbox. They go through the jailed proxy, as an agent's do, so its
-- TLS, its company's proxy and its rules for private addresses hold here too.

local company = require("agentrun.sandbox.network.company")
local encoding = require("agentrun.base.text.encoding")
local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local http = require("agentrun.core.http")
local json = require("agentrun.core.json")
local loop = require("agentrun.core.loop")
local net = require("agentrun.core.net")
local path = require("agentrun.base.path")
local scratches = require("agentrun.base.scratch")
local socket = require("agentrun.core.socket")
local stream = require("agentrun.base.stream")
local system = require("agentrun.core.system")
local tables = require("agentrun.base.tables")
local url = require("agentrun.runtime.mcp.url")

local web = {}

local LOOPBACK = "127.0.0.1"
local TIMEOUT_MS = 30000
local MAX_BODY_BYTES = 1 << 20

--- How this machine gets out. Plain data, so that it can be sent to the refresher.
---@class mcp.Way
---@field upstream core.Upstream
---@field authorities? string PEM
---@field ca_file? string
---@field ca_dir? string

---@class mcp.Request
---@field method? string GET by default
---@field headers? table<string, string?>
---@field body? string
---@field timeout_ms? integer
---@field skips_body? boolean the answer's, which may be a stream without an end

---@class mcp.Response
---@field status integer
---@field headers table<string, string>
---@field document table the body if that is a JSON object, and otherwise empty

---@class mcp.Web
---@field package server mcp.Url the user has named it, so it may be private
---@field package allowed string[] more hosts that may be
---@field package way mcp.Way
local Web = {}
Web.__index = Web

---@param env table<string, string>
---@param ca_files string[]
---@return mcp.Way
function web.way(env, ca_files)
  company.expect_usable_proxy(env)
  local own = company.authorities(env, ca_files)
  return {
    upstream = company.proxy(env),
    authorities = own[1] and table.concat(company.bundle(env, own)),
    ca_file = env.SSL_CERT_FILE,
    ca_dir = env.SSL_CERT_DIR,
  }
end

---@param connection agentrun.Stream
---@return core.ResponseHead? head
---@return string rest
local function read_head(connection)
  local bytes = ""
  repeat
    local head = http.parse_response(bytes)
    if head and head.status >= 200 then
      return head, bytes:sub(head.bytes + 1)
    end
    local more = head and "" or head == false and #bytes < http.MAX_HEAD_BYTES and connection:read()
    bytes = bytes:sub(head and head.bytes + 1 or 1) .. (more or "")
  until not more
  return nil, ""
end

---@param connection agentrun.Stream
---@param body? core.Body
---@param bytes string what has arrived of it
---@return string? content nil if it is malformed or too large
local function read_body(connection, body, bytes)
  local whole = ""
  while body do
    local content, rest, is_complete = body:take(bytes)
    if not content or #whole + #content + #rest > MAX_BODY_BYTES then
      return nil
    end
    whole = whole .. content
    local more = not is_complete and connection:read()
    body, bytes = more and body or nil, rest .. (more or "")
  end
  return whole
end

---@param target string
---@param parts mcp.Url
---@param request mcp.Request
---@param password string the proxy's
---@return string
local function request_text(target, parts, request, password)
  local headers = tables.merge({ Accept = "application/json" }, request.headers or {}, {
    Host = parts.authority,
    Connection = "close",
    ["User-Agent"] = "agentrun/" .. system.version,
    ["Content-Length"] = request.body and tostring(#request.body),
    ["Proxy-Authorization"] = "Basic " .. encoding.base64("agentrun:" .. password),
  })
  local lines = { ("%s %s HTTP/1.1"):format(request.method or "GET", target) }
  for name, value in pairs(headers) do
    failure.need(not (name .. value):find("[\r\n]"), "a header has a line break in it")
    lines[#lines + 1] = ("%s: %s"):format(name, value)
  end
  return table.concat(lines, "\r\n") .. "\r\n\r\n" .. (request.body or "")
end

--- A server on this machine may name this machine's other ports.
---@private
---@param parts mcp.Url
---@return core.Allow[]
function Web:rules_for(parts)
  local is_neighbour = self.server.is_loopback and parts.is_loopback
  local named = { self.server.address, is_neighbour and parts.address or nil }
  return tables.collect(tables.concat(named, self.allowed), function(rule)
    return { rule = rule, may_be_private = true }
  end)
end

---@private
---@param target string
---@param parts mcp.Url
---@param request mcp.Request
---@return core.ResponseHead? head
---@return string? body
function Web:exchange(target, parts, request)
  local way, password, is_private = self.way, system.random_hex(16), false
  local scratch <close> = way.authorities and failure.need(scratches.create("/nonexistent"))
  local bundle = scratch and path.join(scratch.path, "ca-bundle.pem")
  if bundle then
    failure.need(files.write_atomic(bundle, assert(way.authorities)))
  end
  local proxy = failure.need(net.proxy({
    reach = "public",
    allow = self:rules_for(parts),
    -- Nothing takes this route. It has the proxy read its authorities before it is jailed.
    routes = { { name = parts.origin, kind = "host", url = parts.origin, paths = {} } },
    token = password,
    upstream = way.upstream,
    ca_file = bundle or way.ca_file,
    ca_dir = way.ca_dir,
    on_event = function(event)
      is_private = is_private or event.type == "network" and not event.allowed
    end,
  }))
  local _ <close> = setmetatable({}, {
    __close = function()
      proxy:close()
    end,
  })
  local listener = failure.need(socket.listen(LOOPBACK, 0))
  local port = socket.port(listener)
  proxy:listen(listener)
  local connection <close> = stream.own(failure.need(socket.connect(LOOPBACK, port)))
  local _ <close> = loop.timer(request.timeout_ms or TIMEOUT_MS, function()
    connection:close()
  end)
  connection:send(request_text(target, parts, request, password))
  local head, rest = read_head(connection)
  if is_private then
    local refusal = "%s is a private address; if you trust it, sign in with --allow-host %s"
    failure.raise("auth", refusal, parts.address, parts.address)
  end
  return head, head and read_body(connection, not request.skips_body and head.body or nil, rest)
end

--- Only a server on this machine may do without TLS.
---@param address any
---@return mcp.Url
function Web:expect_secure(address)
  local parts = url.parse(address)
  if not parts or not (parts.is_https or parts.is_loopback and self.server.is_loopback) then
    local shown = parts and address or "an address that the server gave"
    failure.raise("auth", "%s is not a plain https:// URL, which a sign-in needs", shown)
  end
  return assert(parts)
end

--- Holds an address to the same rules before a browser is sent there.
---@param address any
function Web:expect_allowed(address)
  local parts = self:expect_secure(address)
  self:exchange(parts.address, parts, { method = "CONNECT", skips_body = true })
end

--- No redirect is followed. Raises a failure if there is no answer.
---@param address string
---@param request? mcp.Request
---@return mcp.Response
function Web:ask(address, request)
  local parts = url.parse(address)
  if not parts or parts.origin ~= self.server.origin then
    parts = self:expect_secure(address)
  end
  local head, body = self:exchange(address, parts, request or {})
  if not head then
    return failure.raise("auth", "%s gave no answer in time", parts.address)
  elseif not body then
    return failure.raise("auth", "%s gave an answer that is malformed or over 1 MiB", parts.address)
  end
  local unreachable = head.status == 502 and body:match("^agentrun: ([ -~]+)")
  failure.unless("auth", not unreachable, unreachable)
  local document = json.decode(body, true)
  local is_object = type(document) == "table" and not json.is_array(document)
  return { status = head.status, headers = head.headers, document = is_object and document or {} }
end

---@param server string the MCP server's URL
---@param allowed string[] hosts that the user allows to be private
---@param way mcp.Way
---@return mcp.Web
function web.new(server, allowed, way)
  return setmetatable({ server = assert(url.parse(server)), allowed = allowed, way = way }, Web)
end

return web
