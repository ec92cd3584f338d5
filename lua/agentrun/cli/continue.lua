-- agentrun continue: another prompt for a past run.

local continuation = require("agentrun.run.continuation")
local failure = require("agentrun.base.failure")
local run = require("agentrun.cli.run")

---@param request agentrun.Request
---@return integer
return function(request)
  if not request.mistake and request.id and request.id:find("%s") then
    request.mistake = ("there is no run %s; a prompt goes after -p"):format(request.id)
  end
  if request.mistake then
    return run(request)
  end
  ---@type boolean, any
  local is_possible, result = xpcall(continuation.request, failure.trace, request)
  if is_possible then
    return run(result)
  elseif not failure.is(result) then
    error(result, 0)
  end
  request.mistake = result.detail -- The run rejects it, with an `end` event and the reports.
  return run(request)
end
