-- Reads the table that a script returned into a layer, and rejects what does not belong in it.

local adapter_fields = require("agentrun.config.adapter")
local format_names = require("agentrun.config.format_names")
local layer = require("agentrun.config.layer")
local options = require("agentrun.config.options")
local runners = require("agentrun.config.runners")
local tables = require("agentrun.base.tables")
local toolchains = require("agentrun.config.toolchains")
local values = require("agentrun.config.values")

local schema = {}

local map = adapter_fields.map

---@generic T
---@param source agentrun.Layer
---@param key string
---@param value T?
---@param message? string
---@return T
local function checked(source, key, value, message)
  if value == nil then
    layer.reject(source, key, "%s", message)
  end
  return value
end

--- The keys that are not options.
---@type table<string, fun(source: agentrun.Layer, value: any)>
local SECTIONS = {}

function SECTIONS.on_event(source, value)
  source.on_event = checked(source, "on_event", values.parse.hook(value))
end

function SECTIONS.verdict(source, value)
  source.verdict = checked(source, "verdict", values.parse.hook(value))
end

function SECTIONS.permission(source, value)
  source.permission = checked(source, "permission", values.parse.hook(value))
end

function SECTIONS.runtime(source, value)
  source.runtime = checked(source, "runtime", values.parse.word(value))
end

function SECTIONS.pick(source, value)
  source.pick = checked(source, "pick", values.parse.hook(value))
end

function SECTIONS.formats(source, value)
  for name, format in pairs(checked(source, "formats", map(value))) do
    if tables.index_of(format_names, name) then
      layer.reject(source, name, "a built-in format cannot be redefined; choose another name")
    end
    source.formats[name] = checked(source, name, values.parse.hook(format))
  end
end

function SECTIONS.adapters(source, value)
  for name, adapter in pairs(checked(source, "adapters", map(value))) do
    if not name:find("^%w[%w_.-]*$") then -- It becomes a folder's name, and a command's word.
      layer.reject(source, "adapters", "the name %q may have only letters, digits, and _.-", name)
    end
    adapter_fields.check(source, name, checked(source, name, map(adapter)))
    source.adapters[name] = adapter
  end
end

function SECTIONS.prices(source, value)
  source.prices = checked(source, "prices", adapter_fields.prices(value))
end

function SECTIONS.toolchains(source, value)
  source.toolchains = checked(source, "toolchains", map(value))
  for name, tool in pairs(value) do
    local problem = tool and toolchains.problem(tool)
    if problem then
      layer.reject(source, "toolchains", "%s: %s", name, problem)
    end
  end
end

function SECTIONS.runners(source, value)
  source.runners = checked(source, "runners", map(value))
  for name, runner in pairs(value) do
    local problem = runner and runners.problem(name, runner)
    if problem then
      layer.reject(source, "runners", "%s: %s", name, problem)
    end
  end
end

function SECTIONS.extends(source, value)
  if source.profile then
    layer.reject(source, "extends", "a profile cannot extend a file")
  end
  source.extends = type(value) == "table" and value or { value }
  for key, item in pairs(source.extends) do
    local is_listed = math.type(key) == "integer" and (key == 1 or source.extends[key - 1])
    if not is_listed or type(item) ~= "string" or item:find("%c") then
      layer.reject(source, "extends", "expected a list of paths and git URLs")
    end
  end
end

function SECTIONS.profiles(source, value)
  if source.profile then
    layer.reject(source, "profiles", "a profile cannot hold profiles")
  end
  for name, settings in pairs(checked(source, "profiles", map(value))) do
    source.profiles[name] = layer.new({
      name = ("profile %s of %s"):format(name, source.name),
      profile = name,
      rank = source.rank,
      file_runtime = source.runtime,
      script = source.script,
      folder = source.folder,
      work_folder = source.work_folder,
      pattern_folder = source.pattern_folder,
    })
    schema.read(source.profiles[name], checked(source, name, map(settings)))
  end
end

---@param source agentrun.Layer
---@param key string
local function reject_unknown(source, key)
  local known = tables.concat(tables.sorted_keys(options.by_key), tables.sorted_keys(SECTIONS))
  local by_flag = tables.find(options.list, function(option)
    return option.flag == "--" .. key:gsub("_", "-")
  end)
  local closest = by_flag and by_flag.key
    or require("agentrun.base.text.suggest").closest(key, known)
  local remedy = closest and ("did you mean %s?"):format(closest)
    or "the keys are the options of agentrun run --help, with underscores"
  layer.reject(source, key, "there is no such key; %s", remedy)
end

--- A model that is named beside a runtime is for that one alone.
---@param source agentrun.Layer
---@param value any
local function read_model(source, value)
  local runtime = source.runtime or source.file_runtime
  if type(value) ~= "table" and not runtime then
    layer.set(source, options.by_key.model, value)
    return
  end
  local named = type(value) == "table" and value or { [runtime] = value }
  source.models = {}
  for name, model in pairs(checked(source, "model", map(named))) do
    source.models[name] = checked(source, "model", values.parse.word(model))
  end
end

---@param source agentrun.Layer
---@param settings table<string, any>
function schema.read(source, settings)
  local may_be_early = source.rank == layer.RANK.operator
    and not (source.profile or source.extender)
  local first = { settings.runtime ~= nil and "runtime" or nil } -- Models and profiles go by it.
  for _, key in ipairs(tables.unique(tables.concat(first, tables.sorted_keys(settings)))) do
    local option = options.by_key[key]
    if SECTIONS[key] then
      SECTIONS[key](source, settings[key])
    elseif key == "model" then
      read_model(source, settings[key])
    elseif not option then
      reject_unknown(source, key)
    elseif option.early and not may_be_early then
      layer.reject(source, key, "this file cannot choose that; pass %s instead", option.flag)
    else
      layer.set(source, option, settings[key])
    end
  end
end

schema.map = map

return schema
