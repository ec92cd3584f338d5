-- Takes a request past the guard to its route, with its query and body checked against the same
-- schemas that the OpenAPI document shows.

local failure = require("agentrun.base.failure")
local guard = require("agentrun.server.guard")
local json = require("agentrun.core.json")
local lazy_require = require("agentrun.base.lazy_require")
local tables = require("agentrun.base.tables")
local unescape = require("agentrun.server.http.request").unescape

local schemas = lazy_require("agentrun.server.schemas")

local router = {}

--- A body is decoded and checked while every other request waits.
local MAX_BODY_VALUES = 100000

--- The files in routes/. Each is loaded once a request matches no route before it.
local GROUPS =
  { "service", "agents", "sessions", "events", "acp", "files", "workspaces", "inspector" }

--- The parts of Sandbox Agent's API that are left out.
local NOT_OFFERED = {
  ["/v1/processes"] = "lasting processes or terminals; use POST /v1/processes/run",
  ["/v1/config/"] = "saved MCP servers or skills; give them when you create a session",
  ["/v1/desktop"] = "a desktop",
  ["/opencode"] = "OpenCode's API; use /v1/sessions or /v1/acp",
}

local BOOLEANS = { ["true"] = true, ["1"] = true, [""] = true, ["false"] = false, ["0"] = false }

--- `handle` answers the request itself, or returns the JSON for a 200, or nothing for a 204.
---@class server.Route
---@field method string
---@field path string each {name} is one part of it
---@field summary string
---@field handle fun(server: server.Server, request: server.Request): table?
---@field is_open? boolean it needs no token
---@field query? table<string, table> a schema for each parameter
---@field body? string a JSON body's schema, by name; or the media type of one that `handle` reads
---@field replies table<integer, string|string[]|true> by status: the same, or true for no body
---@field pattern? string

--- Every route, for a `for` loop.
---@return fun(): server.Route?
function router.routes()
  return coroutine.wrap(function()
    for _, group in ipairs(GROUPS) do
      for _, route in ipairs((require("agentrun.server.routes." .. group))) do
        coroutine.yield(route)
      end
    end
  end)
end

--- The request's route, and the methods that its path takes.
---@param request server.Request
---@return server.Route?, string[]
local function find(request)
  local method, methods = request.method == "HEAD" and "GET" or request.method, {}
  for route in router.routes() do
    route.pattern = route.pattern
      or ("^" .. route.path:gsub("[.-]", "%%%0"):gsub("{%w+}", "([^/]+)") .. "$")
    local has_path = request.path:find(route.pattern)
    if has_path and route.method == method then
      return route, methods
    end
    methods[#methods + 1] = has_path and route.method or nil
  end
  return nil, methods
end

---@param request server.Request
---@param methods string[]
local function refuse_unknown(request, methods)
  if methods[1] then
    request.reply_headers.Allow = table.concat(methods, ", ")
    failure.raise("method_not_allowed", "this path takes %s", request.reply_headers.Allow)
  end
  for prefix, what in pairs(NOT_OFFERED) do
    if request.path:sub(1, #prefix) == prefix then
      failure.raise("not_implemented", "agentrun does not offer %s", what)
    end
  end
  failure.raise("not_found", "there is no such route; /openapi.json lists them")
end

---@param name string
---@param kind string as a schema names it
---@param text string
---@return any
local function parse_parameter(name, kind, text)
  ---@type any
  local value = text:find("^[^%z]*$") and text or nil
  if kind == "integer" then
    value = text:find("^%d+$") and math.tointeger(tonumber(text)) or nil
  elseif kind == "boolean" then
    value = BOOLEANS[text]
  end
  if value == nil then
    local expected = { integer = "a whole number", boolean = "true or false", string = "text" }
    failure.raise("invalid_request", "%s must be %s", name, expected[kind])
  end
  return value
end

---@param server server.Server
---@param request server.Request
---@param route server.Route
local function read_input(server, request, route)
  local parts = { request.path:match(route.pattern) }
  for name in route.path:gmatch("{(%w+)}") do
    request.params[name] = parse_parameter(name, "string", unescape(table.remove(parts, 1)))
  end
  for name, schema in pairs(route.query or {}) do
    if request.query[name] then
      request.query[name] = parse_parameter(name, schema.type, request.query[name])
    end
  end
  if route.body and not route.body:find("/") then
    local text = request:read(server.options.max_body)
    local body, message = json.decode(text == "" and "{}" or text, true, MAX_BODY_VALUES)
    failure.unless(
      "invalid_request",
      not message,
      ("the body is not JSON, or too much of it: %s"):format(message)
    )
    request.body = schemas.check(route.body, body)
  end
end

---@param request server.Request
local function answer_preflight(request)
  request.reply_headers = tables.merge(request.reply_headers, {
    ["Access-Control-Allow-Methods"] = "GET, POST, PUT, DELETE",
    ["Access-Control-Allow-Headers"] = "Authorization, Content-Type, Last-Event-ID",
    ["Access-Control-Max-Age"] = "600",
  })
  request:reply(204)
end

---@param server server.Server
---@param request server.Request
function router.dispatch(server, request)
  local route, methods = find(request)
  local is_open = route ~= nil and route.is_open == true
  guard.check_host(server.options, request)
  guard.check_origin(server.options, request, is_open)
  if request.method == "OPTIONS" then
    return answer_preflight(request)
  end
  guard.check_token(server.options, request, is_open)
  if not route then
    return refuse_unknown(request, methods)
  elseif not is_open then
    request.admit()
  end

  read_input(server, request, route)
  local value = route.handle(server, request)
  if value then
    request:reply_json(value)
  elseif not request.status then
    request:reply(204)
  end
end

return router
