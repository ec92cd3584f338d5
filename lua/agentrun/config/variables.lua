-- The variables that the settings give: from env files first, then one by one.

local files = require("agentrun.base.files")
local host = require("agentrun.base.host")
local layer = require("agentrun.config.layer")
local lazy_require = require("agentrun.base.lazy_require")

local env_file = lazy_require("agentrun.base.text.env_file")

local MAX_FILE_BYTES = 1 << 20

---@class agentrun.Variable
---@field name string
---@field value string
---@field steers boolean agentrun itself heeds it, as it never does a project's
---@field is_trusted? boolean the operator's commands may get it
---@field is_typed? boolean the command line has given it, or its file
---@field file? string the env file that it came from
---@field warning? string about how its file may have been misread

---@param entry agentrun.Entry
---@return agentrun.Variable[]
local function read_file(entry)
  local bytes, message = files.read(entry.value, MAX_FILE_BYTES)
  local parsed
  if bytes then
    parsed, message = env_file.parse(bytes, entry.value)
  end
  return parsed or layer.reject(entry.layer, "env_file", "%s", message)
end

---@param entry agentrun.Entry
---@return agentrun.Variable
local function read_one(entry)
  local name, source = entry.value.name, entry.layer
  local value = entry.value.value or host.env[name]
  if not value then
    layer.reject(source, "env", "%s is not set; export it, or give it a value", name)
  end
  return {
    name = name,
    value = value,
    steers = source.rank > layer.RANK.project,
    is_typed = source.is_command_line,
    is_trusted = entry.trusted,
  }
end

--- A layer's own come after those of the layers before it.
---@param merged agentrun.Settings
---@param layers agentrun.Layer[]
---@return agentrun.Variable[]
return function(merged, layers)
  local given = {}
  for _, source in ipairs(layers) do
    local steers = source.rank > layer.RANK.project
    for _, entry in ipairs(merged.entries.env_file) do
      for _, variable in ipairs(entry.layer == source and read_file(entry) or {}) do
        variable.steers, variable.file, given[#given + 1] = steers, entry.value, variable
        variable.is_typed, variable.is_trusted = source.is_command_line, true
      end
    end
    for _, entry in ipairs(merged.entries.env) do
      if entry.layer == source then
        given[#given + 1] = read_one(entry)
      end
    end
  end
  return given
end
