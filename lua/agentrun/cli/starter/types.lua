-- Definitions for lua-language-server, so that an editor completes and checks an agentrun.lua.

local definitions = require("agentrun.definitions")
local options = require("agentrun.config.options")
local policies_txt = require("agentrun.cli.starter.policies.txt")
local tables = require("agentrun.base.tables")

local types = {}

--- The line of agentrun.Config that stands for the options. It is the last of its kind.
local ANY_KEY = "^(.*\n)%-%-%-@field %[string%] any\n(.*)$"

--- By the option's type. The others are strings.
local LUA_TYPES = {
  flag = "boolean",
  check = "string|{ run: string, name?: string, timeout?: number|string, before?: boolean, "
    .. 'compare?: "no_new_failures" }',
  context = '"none"|"instructions"|"project"|"user"|"none,user"|"project,user"',
  count = "integer",
  port = "integer",
  duration = "number|string",
  duration_or_off = "number|string",
  size = "integer|string",
  number = "number",
  dollars = "number",
}

--- What has the form A=B may also be written as a map.
local MAP_TYPES = {
  variable = "table<string, string|number|boolean>",
  report = "table<string, string>",
  host_auth = "table<string, string>",
}

---@param option agentrun.Option
---@return string
local function type_of(option)
  local item = LUA_TYPES[option.type] or "string"
  if option.type == "choice" then
    item = '"' .. table.concat(option.choices, '"|"') .. '"'
  end
  if option.key == "model" then
    return "string|table<string, string>"
  elseif not option.list then
    return item
  end
  local list = (item:find("|") and "(%s)[]" or "%s[]"):format(item)
  return table.concat({ item, list, MAP_TYPES[option.type] }, "|")
end

--- The script API, in which agentrun.Config has a field for each option.
---@return string
function types.api()
  local before, after = definitions:match(ANY_KEY)
  local fields = tables.collect(options.list, function(option)
    return option.type ~= "policy"
      and ("---@field %s? %s # %s\n"):format(option.key, type_of(option), option.help)
  end)
  return before .. table.concat(fields) .. after
end

--- The module agentrun.policies.
---@return string
function types.policies()
  return policies_txt
end

return types
