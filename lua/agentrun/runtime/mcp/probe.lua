-- Asks a remote MCP server what it wants of a client.

local json = require("agentrun.core.json")
local system = require("agentrun.core.system")
local tables = require("agentrun.base.tables")
local url = require("agentrun.runtime.mcp.url")

local probe = {}

local REVISION = "2026-07-28"
local TIMEOUT_MS = 10000

--- A request of the revision that has no `initialize`.
---@param id integer
---@param method string
---@return string
function probe.request(id, method)
  local meta = {
    ["io.modelcontextprotocol/protocolVersion"] = REVISION,
    ["io.modelcontextprotocol/clientCapabilities"] = {},
    ["io.modelcontextprotocol/clientInfo"] = { name = "agentrun", version = system.version },
  }
  return json.encode({ jsonrpc = "2.0", id = id, method = method, params = { _meta = meta } })
end

--- The parameters of the Bearer challenge in a WWW-Authenticate header.
---@param header? string
---@return table<string, string>
function probe.challenge(header)
  local found, is_bearer, rest = {}, false, (header or ""):gsub("\\.", "_")
  while rest:find("[^%s,]") do
    local name, value, after = rest:match('^[%s,]*([^%s,=]+)%s*=%s*"([^"]*)"(.*)')
    if not name then
      name, value, after = rest:match("^[%s,]*([^%s,=]+)%s*=%s*([^%s,]*)(.*)")
    end
    if not name then
      name, after = rest:match("^[%s,]*([^%s,]+)(.*)")
      is_bearer = name:lower() == "bearer"
    elseif is_bearer then
      found[name:lower()] = value
    end
    rest = after
  end
  return found
end

--- The address with its final slash added or removed, if that is all that a redirect asks for.
---@param address string
---@param response mcp.Response
---@return string?
local function redirected(address, response)
  local here, location = assert(url.parse(address)), response.headers.location or ""
  local there = location:find("^/") and here.origin .. location or location
  local keeps_method = response.status == 307 or response.status == 308
  return keeps_method and url.canonical(there) == url.canonical(address) and there or nil
end

--- Lists the tools, which opens no session in any revision, and which servers guard even where
--- they let anyone say hello.
---@param client mcp.Web
---@param address string
---@param headers? table<string, string?>
---@return mcp.Response response
---@return string address where the server turned out to be
function probe.ask(client, address, headers)
  local request = {
    method = "POST",
    body = probe.request(1, "tools/list"),
    skips_body = true,
    timeout_ms = TIMEOUT_MS,
    headers = tables.merge({
      Accept = "application/json, text/event-stream",
      ["Content-Type"] = "application/json",
      ["MCP-Protocol-Version"] = REVISION,
      ["Mcp-Method"] = "tools/list",
    }, headers or {}),
  }
  local response = client:ask(address, request)
  local moved = redirected(address, response)
  return moved and client:ask(moved, request) or response, moved or address
end

return probe
