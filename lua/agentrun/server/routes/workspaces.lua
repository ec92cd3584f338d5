-- Workspaces. A client gives no option that shapes one, and chooses no place on the host.

local failure = require("agentrun.base.failure")
local lazy_require = require("agentrun.base.lazy_require")
local schemas = require("agentrun.server.schemas")
local tables = require("agentrun.base.tables")
local workspace_schemas = require("agentrun.server.workspace_schemas")

local mcp_sign_ins = lazy_require("agentrun.server.mcp_sign_ins")
local workspaces = lazy_require("agentrun.server.workspaces")

local LOOPBACK = "127.0.0.1"

for name, schema in pairs(workspace_schemas) do
  schemas.by_name[name] = schema
end

---@param server server.Server
---@param request server.Request
---@param verb string
---@param ... string?
---@return table?
local function run_verb(server, request, verb, ...)
  return workspaces.run(server, verb, request.params.id, ...)
end

---@param request server.Request
---@return string
local function port_of(request)
  local port = tonumber(request.params.port:match("^%d+$")) or 0
  failure.unless("invalid_request", port >= 1 and port <= 65535, "a port lies from 1 to 65535")
  return tostring(port)
end

--- A client names a server of the workspace's trusted settings, and never a URL.
---@param server server.Server
---@param request server.Request
---@return string
local function mcp_url(server, request)
  local listed = assert(run_verb(server, request, "show", "--json")).mcp_logins
  local found = tables.find(listed, function(each)
    return each.name == request.params.name
  end)
  return failure.unless("not_found", found, "the workspace has no such remote MCP server").url
end

---@type server.Route[]
return {
  {
    method = "GET",
    path = "/v1/workspaces",
    summary = "The host's memory and disk, and the workspaces whose checkout lies under a root.",
    replies = { [200] = "Workspaces" },
    handle = function(server)
      return workspaces.list(server)
    end,
  },
  {
    method = "GET",
    path = "/v1/workspaces/{id}",
    summary = "One workspace.",
    replies = { [200] = "Workspace" },
    handle = function(server, request)
      return run_verb(server, request, "show", "--json")
    end,
  },
  {
    method = "DELETE",
    path = "/v1/workspaces/{id}",
    summary = "Remove a workspace with its home and logs. The checkout stays.",
    replies = { [204] = true },
    handle = function(server, request)
      run_verb(server, request, "rm")
    end,
  },
  {
    method = "POST",
    path = "/v1/workspaces/{id}/start",
    summary = "Start a stopped workspace, without its services.",
    replies = { [204] = true },
    handle = function(server, request)
      run_verb(server, request, "start")
    end,
  },
  {
    method = "POST",
    path = "/v1/workspaces/{id}/stop",
    summary = "Stop a workspace with its services. With force, also its runs.",
    body = "WorkspaceStop",
    replies = { [204] = true },
    handle = function(server, request)
      run_verb(server, request, "stop", request.body.force and "--force" or nil)
    end,
  },
  {
    method = "POST",
    path = "/v1/workspaces/{id}/recreate",
    summary = "Start a workspace again with today's settings. With clean, its home is emptied.",
    body = "WorkspaceRecreation",
    replies = { [200] = "Workspace" },
    handle = function(server, request)
      return run_verb(
        server,
        request,
        "recreate",
        "--json",
        request.body.clean and "--clean" or nil
      )
    end,
  },
  {
    method = "GET",
    path = "/v1/workspaces/{id}/services/{name}/log",
    summary = "What a service has written, also one that has ended.",
    replies = { [200] = "ServiceLog" },
    handle = function(server, request)
      return { text = workspaces.log(server, request.params.id, request.params.name) }
    end,
  },
  {
    method = "PUT",
    path = "/v1/workspaces/{id}/ports/{port}",
    summary = "Publish a workspace's port on the host's loopback, at a port that agentrun chooses.",
    replies = { [200] = "PublishedPort" },
    handle = function(server, request)
      return run_verb(server, request, "publish", "--json", port_of(request), "--at", LOOPBACK)
    end,
  },
  {
    method = "DELETE",
    path = "/v1/workspaces/{id}/ports/{port}",
    summary = "Stop publishing it.",
    replies = { [204] = true },
    handle = function(server, request)
      run_verb(server, request, "unpublish", port_of(request))
    end,
  },
  {
    method = "POST",
    path = "/v1/workspaces/{id}/mcp/{name}/login",
    summary = "Start a sign-in to one of its remote MCP servers. The user opens the address.",
    replies = { [200] = "McpSignIn" },
    handle = function(server, request)
      return { address = mcp_sign_ins.start(mcp_url(server, request)) }
    end,
  },
  {
    method = "PUT",
    path = "/v1/workspaces/{id}/mcp/{name}/login",
    summary = "Finish it with the address at which a browser on another machine has ended.",
    body = "McpSignIn",
    replies = { [204] = true },
    handle = function(server, request)
      mcp_sign_ins.paste(mcp_url(server, request), request.body.address)
    end,
  },
}
