-- Finds who signs users in for an MCP server: RFC 9728, then RFC 8414 or OpenID's discovery.

local failure = require("agentrun.base.failure")
local path = require("agentrun.base.path")
local probe = require("agentrun.runtime.mcp.probe")
local tables = require("agentrun.base.tables")
local url = require("agentrun.runtime.mcp.url")

local RESOURCE = "/.well-known/oauth-protected-resource"
local OAUTH, OPENID = "/.well-known/oauth-authorization-server", "/.well-known/openid-configuration"

---@class mcp.Discovery
---@field resource string what the tokens are for
---@field scopes string[] those to ask for
---@field metadata table the authorization server's, with a checked `issuer`

---@param value any
---@return string[]
local function strings(value)
  return tables.collect(type(value) == "table" and value or {}, function(item)
    return type(item) == "string" and item
  end)
end

--- The first of some documents that has a field. Many a site answers any path with a page.
---@param client mcp.Web
---@param addresses string[]
---@param field string
---@return table?
local function first_with(client, addresses, field)
  for _, address in ipairs(tables.unique(addresses)) do
    local response = client:ask(address)
    if response.status == 200 and response.document[field] then
      return response.document
    elseif response.status >= 500 then
      failure.raise("auth", "%s answered HTTP %d; try again later", address, response.status)
    end
  end
end

--- Otherwise one server could have tokens made for another, and be sent them.
---@param resource any
---@param server mcp.Url
local function expect_own(resource, server)
  local named = url.parse(resource)
  if
    not (named and named.origin == server.origin and path.within(server.path .. "/", named.path))
  then
    local other = named and resource or "no valid URL"
    failure.raise("auth", "the server asks for a token for %s, which is not its own address", other)
  end
end

---@param client mcp.Web
---@param issuer any
---@return table?
local function metadata_of(client, issuer)
  local at = client:expect_secure(issuer)
  return first_with(client, {
    at.origin .. OAUTH .. at.path,
    at.origin .. OPENID .. at.path,
    at.origin .. at.path .. OPENID,
  }, "issuer")
end

--- In the revision 2025-03-26, a server was its own authorization server, with fixed paths.
---@param client mcp.Web
---@param origin string
---@return table
local function own_metadata(client, origin)
  local metadata = metadata_of(client, origin)
    or {
      issuer = origin,
      authorization_endpoint = origin .. "/authorize",
      token_endpoint = origin .. "/token",
      registration_endpoint = origin .. "/register",
      code_challenge_methods_supported = { "S256" },
    }
  local is_own = client:expect_secure(metadata.issuer).origin == origin
  failure.unless("auth", is_own, origin .. " describes another issuer than itself")
  return metadata
end

---@param client mcp.Web
---@param issuer any
---@return table
local function named_metadata(client, issuer)
  local metadata = metadata_of(client, issuer)
  if not metadata then
    return failure.raise("auth", "the authorization server %s does not describe itself", issuer)
  end
  failure.unless(
    "auth",
    metadata.issuer == issuer,
    issuer .. " describes another issuer than itself"
  )
  return metadata
end

---@param client mcp.Web
---@param address string
---@return mcp.Discovery
return function(client, address)
  local server, answer = client:expect_secure(address), probe.ask(client, address)
  local challenge = probe.challenge(answer.headers["www-authenticate"])
  local places = challenge.resource_metadata and { challenge.resource_metadata }
    or { server.origin .. RESOURCE .. server.path, server.origin .. RESOURCE }
  local described = first_with(client, places, "authorization_servers")
  local metadata
  if described then
    expect_own(described.resource, server)
    metadata = named_metadata(client, strings(described.authorization_servers)[1])
  elseif answer.status == 401 then
    metadata = own_metadata(client, server.origin)
  else
    local none = "%s offers no sign-in; without one it answers HTTP %d"
    return failure.raise("auth", none, address, answer.status)
  end

  for name, value in pairs(metadata) do
    metadata[name] = name:find("s_supported$") and strings(value) or value
  end
  if not tables.index_of(metadata.code_challenge_methods_supported or {}, "S256") then
    failure.raise("auth", "%s does not offer PKCE, without which it is not safe", metadata.issuer)
  end
  return {
    resource = described and described.resource or server.origin .. server.path,
    scopes = challenge.scope and { challenge.scope }
      or strings(described and described.scopes_supported),
    metadata = metadata,
  }
end
