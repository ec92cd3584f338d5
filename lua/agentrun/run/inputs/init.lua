-- What a task brings besides its prompt: skills, a schema for the answer, and MCP servers.

local files = require("agentrun.base.files")
local json = require("agentrun.core.json")
local layer = require("agentrun.config.layer")
local lazy_require = require("agentrun.base.lazy_require")
local loose_json = require("agentrun.base.text.loose_json")
local net = require("agentrun.core.net")
local path = require("agentrun.base.path")
local rank = require("agentrun.config.rank")
local skills = require("agentrun.run.inputs.skills")
local tables = require("agentrun.base.tables")

local json_schema = lazy_require("agentrun.base.text.json_schema")
local mcp = lazy_require("agentrun.run.inputs.mcp")
local mcp_config = lazy_require("agentrun.config.mcp")

local inputs = {}

local MAX_FILE_BYTES = 1 << 20

--- Some runtimes take it as one argument, which Linux limits to 128 KiB.
local MAX_SCHEMA_BYTES = 100 << 10

--- Shorter secrets are stand-ins, and masking them would spoil text.
local MIN_MASKED_BYTES = 8

local SCHEMA_FILE = "output-schema.json"

---@class agentrun.Inputs
---@field mcp? agentrun.Mcp
---@field schema? string as strict JSON
---@field package skills inputs.Skill[]
local Inputs = {}
Inputs.__index = Inputs

--- The fields of the task that these make.
---@param confined agentrun.RunSandbox
---@param users_skills { name: string, description: string }[]
---@return table
function Inputs:describe(confined, users_skills)
  local schema, state_dir = self.schema, confined.box.state_dir
  return {
    skills = tables.collect(tables.concat(self.skills, users_skills), function(skill)
      local folder = ("%s/skills/%s"):format(state_dir, skill.name)
      return { name = skill.name, description = skill.description, path = folder }
    end),
    output_schema = schema and { text = schema, path = path.join(state_dir, SCHEMA_FILE) },
    mcp_servers = self.mcp and self.mcp:for_task(
      tables.sorted_keys(confined.environment.variables)
    ) or {},
  }
end

---@return table<string, true>
function Inputs:skill_names()
  return tables.set(tables.collect(self.skills, function(skill)
    return skill.name
  end))
end

--- What each start of the runtime needs in its private folder, by path.
---@return table<string, string>
function Inputs:files()
  return { [SCHEMA_FILE] = self.schema }
end

---@param state_folder string the runtime's private folder, on the host
function Inputs:install(state_folder)
  for _, skill in ipairs(self.skills) do
    skills.install(skill, state_folder)
  end
end

---@param entry agentrun.Entry
---@param key string
---@return string text as strict JSON
---@return any value
local function read_json(entry, key)
  local bytes, message = files.read(entry.value, MAX_FILE_BYTES)
  if not bytes then
    layer.reject(entry.layer, key, "cannot read %s", message)
  end
  local text, value = loose_json.read(assert(bytes))
  return text or layer.reject(entry.layer, key, "%s: %s", entry.value, value), value
end

---@param entry agentrun.Entry
---@return string
local function read_schema(entry)
  local text, schema = read_json(entry, "output_schema")
  local is_object = type(schema) == "table" and not json.is_array(schema)
  local problem = not is_object and "a schema must be an object"
    or #text > MAX_SCHEMA_BYTES and "it is larger than 100 KiB"
    or select(2, json_schema.compile(schema))
  if problem then
    layer.reject(entry.layer, "output_schema", "%s: %s", entry.value, problem)
  end
  return text:match("^%s*(.*%S)")
end

--- A remote server is a way out of the sandbox, so an operator's rules hold for its host too.
---@param config agentrun.Configuration
---@param server config.McpServer
local function hold_to_rules(config, server)
  local scheme, authority = server.url:match("^(%a+)://([^/?]*)")
  local port = authority:find(":%d+$") and "" or scheme == "https" and ":443" or ":80"
  local host = authority .. port
  local is_valid, message = net.parse_rule(host)
  if not is_valid then
    layer.reject(server.entry.layer, "mcp_config", "%s.url: %s", server.name, message)
  end
  local rules = rank.forbidding(config.layers, host)
  if rules then
    local beyond = "%s is beyond what %s allows; remove the server %s"
    layer.reject(server.entry.layer, "mcp_config", beyond, host, rules, server.name)
  end
end

--- Keeps what a file has given to the gateway from the agent and from every output.
---@param run agentrun.RunState
---@param entry agentrun.Entry
---@param file config.McpFile
local function keep_secrets(run, entry, file)
  local grants = run.config.grants
  for _, secret in ipairs(file.secrets) do
    if #secret >= MIN_MASKED_BYTES then
      run.redactor:withhold(secret, "MCP")
    end
  end
  grants.withheld = tables.concat(grants.withheld, file.withheld)
  grants.hidden = tables.concat(grants.hidden, { file.holds_token and entry.value or nil })
end

--- A later file's server takes the place of an earlier one of the same name.
---@param run agentrun.RunState
---@return agentrun.Mcp
local function read_mcp(run)
  local config, by_name = run.config, {}
  for _, entry in ipairs(config.settings.entries.mcp_config) do
    local _, document = read_json(entry, "mcp_config")
    local file = mcp_config.read(document, entry, config.steering)
    keep_secrets(run, entry, file)
    for _, server in ipairs(file.servers) do
      by_name[server.name] = server
    end
  end
  local servers = tables.collect(tables.sorted_keys(by_name), function(name)
    if by_name[name].url then
      hold_to_rules(config, by_name[name])
    end
    return by_name[name]
  end)
  return mcp.new(run, servers)
end

--- Reads and checks them all, before anything is started.
---@param run agentrun.RunState
---@return agentrun.Inputs
function inputs.read(run)
  local config, entries = run.config, run.config.settings.entries
  return setmetatable({
    skills = entries.skill[1] and skills.read(config) or {},
    schema = entries.output_schema[1] and read_schema(entries.output_schema[1]),
    mcp = entries.mcp_config[1] and read_mcp(run),
  }, Inputs)
end

return inputs
