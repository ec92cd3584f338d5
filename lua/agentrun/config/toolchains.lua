-- Checks the tables under a file's `toolchains` key, and gathers those of all layers.

local layer = require("agentrun.config.layer")
local lazy_require = require("agentrun.base.lazy_require")
local tables = require("agentrun.base.tables")
local values = require("agentrun.config.values")

local adapter_fields = lazy_require("agentrun.config.adapter")
local glob = lazy_require("agentrun.base.text.glob")

local toolchains = {}

--- Returns what is wrong with a value, if anything.
---@alias toolchains.Check fun(value: any): string?

---@param expected string
---@param fits fun(text: string): any
---@return toolchains.Check
local function text(expected, fits)
  return function(value)
    if not (values.parse.word(value) and fits(value)) then
      return (select(2, values.wrong(value, expected)))
    end
  end
end

---@param check toolchains.Check
---@return toolchains.Check
local function list_of(check)
  return function(value)
    if type(value) ~= "table" or next(value, #value > 0 and #value or nil) then
      return (select(2, values.wrong(value, "a list")))
    end
    return tables.collect(value, check)[1]
  end
end

---@param fields table<string, toolchains.Check>
---@param required string[]
---@return toolchains.Check
local function record(fields, required)
  return function(value)
    local map, message = adapter_fields.map(value)
    for _, key in ipairs(map and tables.concat(tables.sorted_keys(map), required) or {}) do
      if not fields[key] then
        return ("there is no field %s; %s"):format(
          key,
          layer.suggestion(key, tables.sorted_keys(fields))
        )
      end
      local problem = fields[key](value[key])
      if problem then
        return ("%s: %s"):format(key, problem)
      end
    end
    return message
  end
end

---@type toolchains.Check
local function variables(value)
  local map, message = adapter_fields.map(value)
  for name, template in pairs(map or {}) do
    if not (name:find("^[%a_][%w_]*$") and values.parse.word(template)) then
      return "expected variables' names, each with a string"
    end
  end
  return message
end

---@param name string
---@return boolean
local function stays_inside(name)
  return not name:find("^/") and not ("/" .. name .. "/"):find("/%.%./")
end

local relative = text("a relative path or glob without ..", function(name)
  return stays_inside(name) and glob.compile(name)
end)
local in_home = text('a path that starts with "~/"', function(name)
  return name:find("^~/[^/]") and stays_inside(name)
end)
local places = list_of(text('a path that starts with "~/" or "$VARIABLE"', function(name)
  return (name:find("^~/[^/]") or (name .. "/"):find("^%$[%w_]+/")) and stays_inside(name)
end))
local names = list_of(relative)

local note = record(
  { file = relative, program = relative, commands = names },
  { "file", "program", "commands" }
)
local stand_in = record({
  links = names,
  file_links = names,
  links_if_large = names,
  noted_in = note,
  except = names,
  env = variables,
}, {})
local cache = record(
  { path = in_home, moved_to = places, env = variables, without_overlay = stand_in },
  { "path" }
)
local interpreter = record(
  { link = relative, mark = relative, parts = names, env_if_hidden = variables },
  { "link", "mark", "parts" }
)

---@type toolchains.Check
toolchains.problem = record({
  files = names,
  caches = list_of(cache),
  installations = places,
  settings = places,
  interpreters = list_of(interpreter),
  logins = places,
  path_holders = names,
}, { "files" })

--- A layer of higher rank wins.
---@param layers agentrun.Layer[]
---@return table<string, toolchains.Tool|false>
function toolchains.of(layers)
  local all = {}
  for _, source in ipairs(tables.sorted_by(layers, layer.rank_of)) do
    all = tables.merge(all, source.toolchains or {})
  end
  return all
end

return toolchains
