-- agentrun RUNTIME: one task for an agent.

local commands = require("agentrun.cli.commands")
local conduct = require("agentrun.run")
local continuation = require("agentrun.run.continuation")
local failure = require("agentrun.base.failure")
local follow_habits = require("agentrun.cli.habits")
local runtimes = require("agentrun.runtime")
local tables = require("agentrun.base.tables")

---@param name? string
---@param layers agentrun.Layer[]
---@return agentrun.Runtime
local function find_runtime(name, layers)
  name = name or runtimes.default(layers)
  if not name then
    local known = table.concat(runtimes.names(layers), ", ")
    failure.raise("usage", "no runtime is named; begin with one of %s", known)
  end
  local command_names = tables.collect(commands, function(command)
    return command.name
  end)
  return (runtimes.find(assert(name), layers, command_names))
end

---@param request agentrun.Request
---@return agentrun.Request
local function continued(request)
  ---@type boolean, any
  local is_possible, result = xpcall(continuation.request, failure.trace, request)
  if is_possible then
    return result
  elseif not failure.is(result) then
    error(result, 0)
  end
  request.mistake = result.detail -- The run rejects it, with an `end` event and the reports.
  return request
end

---@param request agentrun.Request
---@return integer
return function(request)
  follow_habits(request)
  if request.continue and not request.mistake then
    request = continued(request)
  end
  return conduct(request, function(config)
    return { runtime = find_runtime(request.runtime, config.layers) }
  end)
end
