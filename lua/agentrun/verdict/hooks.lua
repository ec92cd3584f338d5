-- Which of the scripts' hooks count, and in what order.

local layer = require("agentrun.config.layer")
local tables = require("agentrun.base.tables")

local hooks = {}

---@alias agentrun.HookName "on_event"|"verdict"|"permission"|"pick"

--- A profile's hook takes the place of its file's.
---@param config agentrun.Configuration
---@param name agentrun.HookName
---@return agentrun.Layer[]
local function layers_with(config, name)
  local by_script = {}
  for _, source in ipairs(config.layers) do
    if source[name] then
      by_script[source.script] = source
    end
  end
  return tables.collect(config.scripts, function(script)
    return by_script[script]
  end)
end

---@param config agentrun.Configuration
---@param name agentrun.HookName
---@return agentrun.Layer[]
function hooks.highest_first(config, name)
  return tables.sorted_by(layers_with(config, name), function(source)
    return -source.rank
  end)
end

---@param config agentrun.Configuration
---@param name agentrun.HookName
---@return agentrun.Layer[]
function hooks.highest_last(config, name)
  return tables.sorted_by(layers_with(config, name), layer.rank_of)
end

return hooks
