-- The rules by which a settings file forbids the runtime some use of a tool.

local failure = require("agentrun.base.failure")
local json = require("agentrun.core.json")
local preferences = require("agentrun.run.context.preferences")
local tables = require("agentrun.base.tables")

local denials = {}

--- A file that cannot be understood may have forbidden anything, so no run starts.
---@param name string
---@param problem? string
---@return any never
function denials.reject(name, problem)
  return failure.raise("config", "%s: %s; mend the file, or remove it", name, problem)
end

---@param spec? agentrun.DenialSpec
---@param name string the file
---@param settings table
---@return string[] rules
function denials.of(spec, name, settings)
  if not spec then
    return {}
  end
  local rules, problem = preferences.at(settings, spec.key)
  if problem or rules ~= nil and not json.is_array(rules) then
    denials.reject(name, problem or spec.key .. " must be a list")
  end
  return tables.collect(rules or {}, function(given)
    local rule = type(given) == "string" and given:match("^%s*([^\0]*%S)%s*$")
    local is_rule = rule
      and tables.find(spec.shapes, function(shape)
        return rule:find(shape)
      end)
    return is_rule and rule
      or denials.reject(name, ("%s in %s is not a rule"):format(json.encode(given), spec.key))
  end)
end

return denials
