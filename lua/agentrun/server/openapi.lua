-- The OpenAPI document, made from the routes.

local json = require("agentrun.core.json")
local schemas = require("agentrun.server.schemas")
local system = require("agentrun.core.system")
local tables = require("agentrun.base.tables")

local DOCUMENT = json.shape({ "openapi", "info", "security", "paths", "components" })

--- `what` is a schema's name, a media type, or an event stream and the schema of its data.
---@param what string|string[]
---@return table
local function content_of(what)
  if type(what) == "table" then
    return { [what[1]] = { schema = schemas.STRING, ["x-data"] = schemas.ref(what[2]) } }
  elseif what:find("/") then
    return { [what] = {} }
  end
  return { ["application/json"] = { schema = schemas.ref(what) } }
end

---@param route server.Route
---@return table[]
local function parameters_of(route)
  local parameters = json.array()
  for name in route.path:gmatch("{(%w+)}") do
    table.insert(
      parameters,
      { name = name, ["in"] = "path", required = true, schema = schemas.STRING }
    )
  end
  for _, name in ipairs(tables.sorted_keys(route.query or {})) do
    table.insert(parameters, { name = name, ["in"] = "query", schema = route.query[name] })
  end
  return parameters
end

---@param route server.Route
---@return table
local function operation_of(route)
  local refusal = { ["application/problem+json"] = { schema = schemas.ref("Problem") } }
  local responses = { default = { description = "A refusal or a failure.", content = refusal } }
  for status, what in pairs(route.replies) do
    local content = what ~= true and content_of(what) or nil
    responses[tostring(status)] = { description = "Success.", content = content }
  end
  return {
    summary = route.summary,
    parameters = parameters_of(route),
    requestBody = route.body and { content = content_of(route.body) },
    responses = responses,
    security = route.is_open and json.array() or nil,
  }
end

---@param routes fun(): server.Route?
---@return table
return function(routes)
  local paths = {}
  for route in routes do
    paths[route.path] = paths[route.path] or {}
    paths[route.path][route.method:lower()] = operation_of(route)
  end
  return setmetatable({
    openapi = "3.1.0",
    info = { title = "agentrun serve", version = system.version },
    security = { { token = json.array() } },
    paths = paths,
    components = {
      schemas = schemas.by_name,
      securitySchemes = { token = { type = "http", scheme = "bearer" } },
    },
  }, DOCUMENT)
end
