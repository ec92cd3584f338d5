-- Reads --mcp-config: the `mcpServers` table that most MCP clients share.

local env_file = require("agentrun.base.text.env_file")
local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local json = require("agentrun.core.json")
local layer = require("agentrun.config.layer")
local loose_json = require("agentrun.base.text.loose_json")
local secrets = require("agentrun.base.text.secrets")
local tables = require("agentrun.base.tables")

local mcp_config = {}

local MAX_FILE_BYTES = 1 << 20

local FIELDS = {
  stdio = { "command", "args", "env", "type", "description", "disabled", "enabled" },
  http = { "url", "headers", "type", "description", "disabled", "enabled" },
}

local TRANSPORTS = { stdio = "stdio", http = "http", ["streamable-http"] = "http" }

--- A server with its real address and headers, which only the gateway may see.
---@class config.McpServer: agentrun.McpServer
---@field entry agentrun.Entry the file that names it
---@field has_key? boolean one of its headers is a secret
---@field has_authorization? boolean so no login is used

---@class config.McpRemote
---@field name? string
---@field url string
---@field has_authorization? boolean

---@class config.McpFile
---@field servers config.McpServer[]
---@field secrets string[] to mask
---@field withheld string[] the variables that went into headers
---@field holds_token? boolean one is written in the file itself

---@class mcp_config.Reader: config.McpFile
---@field env table<string, string>

---@param format string
---@param ... any
---@return any never
local function refuse(format, ...)
  error(failure.new(failure.SYSTEM, format:format(...)))
end

---@param value any
---@return boolean
local function is_object(value)
  return type(value) == "table" and not json.is_array(value)
end

--- Fills in ${NAME}, ${env:NAME} and ${NAME:-default}.
---@param reader mcp_config.Reader
---@param value any
---@param place string
---@return string text
---@return string[] variables
local function expand(reader, value, place)
  value = (math.type(value) == "integer" or type(value) == "boolean") and tostring(value) or value
  if type(value) ~= "string" or value:find("%z") then
    refuse("%s must be a string", place)
  end
  local variables = {}
  local text = value:gsub("%${([^}]*)}", function(reference)
    local name, rest = reference:gsub("^env:", ""):match("^([%a_][%w_]*)(.*)")
    local default = rest and rest:match("^:%-(.*)")
    if not name or rest ~= "" and not default then
      refuse("%s has ${%s}; write ${NAME} or ${NAME:-default}", place, reference)
    elseif (reader.env[name] or "") == "" then
      return default or refuse("%s needs the variable %s; export it", place, name)
    end
    variables[#variables + 1] = name
    reader.secrets = tables.concat(reader.secrets, secrets.maskable(name, reader.env[name]))
    return reader.env[name]
  end)
  return text, variables
end

---@param value any
---@param place string
---@return table<string, any>
local function object_at(value, place)
  return (value == nil or value == json.null) and {}
    or is_object(value) and value
    or refuse("%s must be an object", place)
end

---@param reader mcp_config.Reader
---@param given table
---@param place string
---@return table
local function read_local(reader, given, place)
  local server = { command = expand(reader, given.command, place .. ".command") }
  server.args, server.env = json.array(), {}
  if not server.command:find("%S") then
    refuse("%s.command is empty; name a program", place)
  elseif given.args ~= nil and given.args ~= json.null and not json.is_array(given.args) then
    refuse("%s.args must be a list", place)
  end
  for index, argument in ipairs(json.is_array(given.args) and given.args or {}) do
    server.args[index] = expand(reader, argument, ("%s.args[%d]"):format(place, index - 1))
  end
  for name, value in pairs(object_at(given.env, place .. ".env")) do
    if not env_file.valid_name(name) then
      refuse("%s.env has %q, which cannot name a variable", place, name)
    end
    server.env[name] = expand(reader, value, ("%s.env.%s"):format(place, name))
    reader.secrets = tables.concat(reader.secrets, secrets.maskable(name, server.env[name]))
  end
  return server
end

---@param reader mcp_config.Reader
---@param given table
---@param place string
---@return table
local function read_remote(reader, given, place)
  local url, in_url = expand(reader, given.url, place .. ".url")
  local authority = url:match("^https?://([^/?#%s]+)[^#%s]*$")
  local shows_secret = tables.find(in_url, function(name)
    return secrets.looks_secret(name, reader.env[name])
  end)
  if not authority then
    refuse("%s.url must be an http:// or https:// URL", place)
  elseif shows_secret or authority:find("@") then
    refuse("%s.url holds a secret, which the agent would see; send it in headers", place)
  end

  local server = { url = url, headers = {} }
  for name, value in pairs(object_at(given.headers, place .. ".headers")) do
    local text, variables = expand(reader, value, ("%s.headers.%s"):format(place, name))
    local is_token = name:lower() == "authorization"
      or secrets.looks_secret(name:upper():gsub("-", "_"), text)
    if is_token then
      reader.secrets[#reader.secrets + 1] = text:match("(%S+)%s*$")
    end
    reader.holds_token = reader.holds_token or is_token and not variables[1]
    reader.withheld, server.headers[name] = tables.concat(reader.withheld, variables), text
    server.has_key = server.has_key or is_token
    server.has_authorization = server.has_authorization or name:lower() == "authorization"
  end
  return server
end

---@param reader mcp_config.Reader
---@param name string
---@param given table
---@return table? server nil if it is switched off
local function read_server(reader, name, given)
  local transport = given.url ~= nil and "http" or "stdio"
  if given.disabled == true or given.enabled == false then
    return nil
  elseif not name:find("^[%w_-]+$") then
    refuse("the server name %q may have only letters, digits, _ and -", name)
  elseif (given.url == nil) == (given.command == nil) then
    refuse("%s needs either a command or a url", name)
  elseif given.type ~= nil and TRANSPORTS[given.type] ~= transport then
    refuse("%s.type must be %s, or left out; sse is not supported", name, transport)
  end
  for _, field in ipairs(tables.sorted_keys(given)) do
    local is_switch = field == "disabled" or field == "enabled"
    if not tables.index_of(FIELDS[transport], field) then
      refuse("%s cannot have %s; %s", name, field, layer.suggestion(field, FIELDS[transport]))
    elseif is_switch and type(given[field]) ~= "boolean" then
      refuse("%s.%s must be true or false", name, field)
    end
  end
  return (transport == "http" and read_remote or read_local)(reader, given, name)
end

---@param reader mcp_config.Reader
---@param document any
---@param entry agentrun.Entry
local function read_document(reader, document, entry)
  local listed = is_object(document) and (document.mcpServers or document.servers) or json.array()
  if not is_object(listed) or document.mcpServers and document.servers then
    refuse('expected {"mcpServers": {"NAME": {"command": ...}}}')
  end
  for _, name in ipairs(tables.sorted_keys(listed)) do
    local server = read_server(reader, name, object_at(listed[name], name))
    if server then
      table.insert(reader.servers, tables.merge(server, { name = name, entry = entry }))
    end
  end
end

---@param document any the decoded file
---@param entry agentrun.Entry
---@param env table<string, string>
---@return config.McpFile
function mcp_config.read(document, entry, env)
  local reader = { servers = {}, secrets = {}, withheld = {}, env = env }
  ---@type boolean, any
  local is_read, fault = pcall(read_document, reader, document, entry)
  if not is_read then
    local problem = failure.is(fault, failure.SYSTEM) and fault.detail or error(fault, 0)
    layer.reject(entry.layer, "mcp_config", "%s: %s", entry.value, problem)
  end
  return reader
end

--- A file's servers as they are written.
---@param entry agentrun.Entry
---@return table<string, any>
function mcp_config.listed(entry)
  local text, message = files.read(entry.value, MAX_FILE_BYTES)
  local document = text and select(2, loose_json.read(text))
  local listed = type(document) == "table" and (document.mcpServers or document.servers)
  if not is_object(listed) then
    local problem = message or entry.value .. ': expected {"mcpServers": {"NAME": ...}}'
    layer.reject(entry.layer, "mcp_config", "%s", problem)
  end
  return listed --[[@as table]]
end

--- The remote servers of some settings, without their headers. One that a run would reject, as for
--- a variable that is not set here, is left out.
---@param config agentrun.Configuration
---@return config.McpRemote[]
function mcp_config.remotes(config)
  local by_name, reader = {}, { servers = {}, secrets = {}, withheld = {}, env = config.steering }
  for _, entry in ipairs(config.settings.entries.mcp_config) do
    for name, given in pairs(mcp_config.listed(entry)) do
      by_name[name] = failure.catch(read_server, reader, name, is_object(given) and given or {})
        or by_name[name]
    end
  end
  return tables.collect(tables.sorted_keys(by_name), function(name)
    local server = by_name[name]
    return server.url
      and { name = name, url = server.url, has_authorization = server.has_authorization }
  end)
end

return mcp_config
