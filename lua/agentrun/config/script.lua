-- An agentrun.lua, loaded into a worker of its own.

local encoding = require("agentrun.base.text.encoding")
local failure = require("agentrun.base.failure")
local layer = require("agentrun.config.layer")
local schema = require("agentrun.config.schema")
local system = require("agentrun.core.system")
local tables = require("agentrun.base.tables")

local script = {}

--- Lua cuts a longer name short in its messages, at the wrong end.
local MAX_NAME_BYTES = 56

--- A script as it was read, before launch.
---@class agentrun.Source
---@field path string of a file from another repository, URL#COMMIT:FILE
---@field tree agentrun.Tree where it was read
---@field place_in_tree string its absolute path there
---@field name string as messages call it
---@field text string
---@field files table<string, string> those in the `.agentrun/` folder beside it
---@field commit? string

---@class agentrun.Script: agentrun.Source
---@field sha256 string over the file and its folder's
---@field worker agentrun.Worker
local Script = {}
Script.__index = Script

--- The file and the line where a key is written, found by its looks.
---@param key string
---@param profile? string
---@return string
function Script:place(key, profile)
  local code = self.text:gsub("%-%-[^\n]*", "")
  local function find(word, from)
    return code:find("%f[%w_]" .. word:gsub("%p", "%%%0") .. "['\"]?%]?%s*=[^=]", from)
  end
  local position = profile and find(key, find(profile)) or find(key)
  if not position then
    return self.name
  end
  return ("%s:%d"):format(self.name, select(2, code:sub(1, position):gsub("\n", "")) + 1)
end

---@param bytes string
---@param name string
---@return string
local function decode(bytes, name)
  local text, message = encoding.decode(bytes)
  -- Lua itself takes any bytes, such as a Latin-1 letter in a comment.
  if not text and bytes:find("%z") then
    failure.raise("config", "%s: %s", name, message)
  end
  return ((text or bytes):gsub("\r\n?", "\n"):gsub("^#[^\n]*", ""))
end

---@param source agentrun.Source
---@param worker agentrun.Worker
---@return agentrun.Script
local function new(source, worker)
  local loaded = setmetatable(tables.merge(source, { worker = worker }), Script)
  loaded.text = decode(source.text, source.name)
  if #loaded.name > MAX_NAME_BYTES then
    loaded.name = "..." .. loaded.name:sub(3 - MAX_NAME_BYTES):match("[^\128-\191].*")
  end
  local contents = { source.text }
  for _, name in ipairs(tables.sorted_keys(source.files)) do
    worker:post("script.add_file", name, decode(source.files[name], ".agentrun/" .. name))
    contents[#contents + 1] = string.pack("s4s4", name, source.files[name])
  end
  loaded.sha256 = system.sha256(table.concat(contents))
  return loaded
end

--- Runs the script.
---@param source agentrun.Source
---@param worker agentrun.Worker
---@return agentrun.Script
---@return any returned
function script.evaluate(source, worker)
  local loaded = new(source, worker)
  local succeeded, value = worker:fetch("script.load", loaded.name, loaded.text)
  if not succeeded then
    local named = value:find("%.lua:%d+: ") or value:find(loaded.name, 1, true)
    local hint = value:find("'}' expected", 1, true) and "; is a comma missing before it?" or ""
    failure.raise("config", "%s%s%s", named and "" or loaded.name .. ": ", value, hint)
  end
  return loaded, value
end

--- Runs the script and returns its settings.
---@param source agentrun.Source
---@param worker agentrun.Worker
---@param fields table the layer's rank and folders
---@return agentrun.Layer
function script.load(source, worker, fields)
  worker.is_projects = fields.rank == layer.RANK.project
  local loaded, settings = script.evaluate(source, worker)
  if not schema.map(settings) then
    failure.raise("config", "%s must end with return { key = value, … }", loaded.name)
  end
  local result = layer.new(tables.merge({ name = loaded.name, script = loaded }, fields))
  schema.read(result, settings)
  return result
end

return script
