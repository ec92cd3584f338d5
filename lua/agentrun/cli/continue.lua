-- agentrun continue: goes on with a past run.

local run = require("agentrun.cli.run")

---@param request agentrun.Request
---@return integer
return function(request)
  if not request.mistake and request.id and request.id:find("%s") then
    request.mistake = ("there is no run %s; a prompt goes after -p"):format(request.id)
  end
  request.continue = true
  return run(request)
end
