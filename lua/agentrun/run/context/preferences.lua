-- A runtime's settings files, in JSON or TOML: reads them, picks keys, and merges them.

local encoding = require("agentrun.base.text.encoding")
local failure = require("agentrun.base.failure")
local json = require("agentrun.core.json")
local lazy_require = require("agentrun.base.lazy_require")
local loose_json = require("agentrun.base.text.loose_json")
local tables = require("agentrun.base.tables")
local toml = require("agentrun.base.text.toml")

local read_toml = lazy_require("agentrun.base.text.toml_reader")

local preferences = { MAX_BYTES = 32 << 20 }

local TOML_WORDS = { ["true"] = true, ["false"] = false }

---@param value any
---@return boolean
local function is_object(value)
  return type(value) == "table" and not json.is_array(value) and value[1] == nil
end

---@param word string
---@return any
local function toml_value(word)
  if TOML_WORDS[word] ~= nil then
    return TOML_WORDS[word]
  end
  return tonumber((word:gsub("_", ""))) or word
end

---@param name string its ending tells the format
---@param bytes string
---@return table? settings
---@return string? problem
function preferences.decode(name, bytes)
  local text, problem = encoding.decode(bytes)
  if not (text and text:find("%S")) then
    return text and {}, problem
  end
  local is_read, value
  if name:find("%.toml$") then
    is_read, value = pcall(read_toml, (text:gsub("\r\n", "\n")), toml_value)
  else
    is_read, value = loose_json.read(text)
  end
  if is_read and is_object(value) then
    return value
  end
  return nil, is_read and "it is not a JSON object" or value
end

--- The value at a dotted key.
---@param settings table
---@param key string
---@return any value
---@return string? problem if something on the way to it is no object
function preferences.at(settings, key)
  ---@type any
  local value = settings
  for start, part in key:gmatch("()([^.]+)") do
    if not is_object(value) then
      return nil, key:sub(1, start - 2) .. " must be an object"
    end
    value = value[part]
    if value == nil or value == json.null then
      return nil
    end
  end
  return value
end

--- The later one wins, key by key.
---@param under any
---@param over any
---@return any
function preferences.merge(under, over)
  if not (is_object(under) and is_object(over)) then
    return over
  end
  local merged = tables.merge(under)
  for key, value in pairs(over) do
    merged[key] = preferences.merge(under[key], value)
  end
  return merged
end

--- As much of a value as one key names.
---@param value any
---@param key string
---@param accepts fun(value: any): boolean
---@return any
local function part_of(value, key, accepts)
  local first, rest = key:match("^([^.]+)%.?(.*)")
  if not first and value ~= json.null and accepts(value) then
    return value
  end
  local part = {}
  for name, inner in pairs(first and is_object(value) and value or {}) do
    if first == name or first == "*" then
      part[name] = part_of(inner, rest, accepts)
    end
  end
  return next(part) and part
end

---@param settings table
---@param keys string[] dotted, with * for every name
---@param accepts fun(value: any): boolean
---@return table
function preferences.pick(settings, keys, accepts)
  local picked = {}
  for _, key in ipairs(keys) do
    picked = preferences.merge(picked, part_of(settings, key, accepts) or {})
  end
  return picked
end

--- A file's text, with the user's preferences under what the adapter has written there.
---@param name string
---@param picked table
---@param own? string
---@return string
function preferences.lay_under(name, picked, own)
  local settings, problem = preferences.decode(name, own or "")
  failure.unless("script", settings, ("the adapter's %s: %s"):format(name, problem))
  return (name:find("%.toml$") and toml or json).encode(preferences.merge(picked, settings))
end

return preferences
