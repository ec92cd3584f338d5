-- Checks a table under a file's `runners` key.

local client = require("agentrun.worker.client")
local glob = require("agentrun.base.text.glob")
local layer = require("agentrun.config.layer")
local tables = require("agentrun.base.tables")
local values = require("agentrun.config.values")

local runners = {}

---@param value any
---@return boolean
local function is_globs(value)
  return type(value) == "table"
    and not next(value, #value > 0 and #value or nil)
    and not tables.find(value, function(item)
      return not (values.parse.word(item) and glob.compile(item))
    end)
end

---@param value any
---@return boolean
local function is_flag(value)
  return type(value) == "boolean"
end

local GLOBS, FUNCTION = { is_globs, "a list of globs" }, { client.is_handle, "a function" }

local FIELDS = {
  tests = GLOBS,
  settings = GLOBS,
  builds = GLOBS,
  reports = GLOBS,
  inline = GLOBS,
  prepare = FUNCTION,
  read = FUNCTION,
  canary = FUNCTION,
  restore = FUNCTION,
  is_fallback = { is_flag, "true or false" },
}

---@param name string
---@param runner any
---@return string?
function runners.problem(name, runner)
  if not name:find("^%w[%w_.-]*$") then
    return "a name may have only letters, digits, and _.-"
  elseif type(runner) ~= "table" or client.is_handle(runner) then
    return "expected a table"
  end
  for key, value in pairs(runner) do
    local field = FIELDS[key]
    if not field then
      local remedy = layer.suggestion(key, tables.sorted_keys(FIELDS))
      return ("there is no field %s; %s"):format(key, remedy)
    elseif not field[1](value) then
      return ("%s: expected %s"):format(key, field[2])
    end
  end
end

return runners
