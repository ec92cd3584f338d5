-- agentrun __ask: the run in which a second agent answers a policy. The user's file and the rules
-- still choose its sandbox, login and limits. Their task, checks and policies are not for it.

local conduct = require("agentrun.run")
local runtimes = require("agentrun.runtime")

---@param request agentrun.Request
---@param command agentrun.CommandSpec
---@return integer
return function(request, command)
  request.groups = command.only
  return conduct(request, function(config)
    return { runtime = runtimes.find(request.runtime or "", config.layers, {}) }
  end)
end
