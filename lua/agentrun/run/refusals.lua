-- For a command that writes no events: the hosts that it was refused, each with its remedy.

local lazy_require = require("agentrun.base.lazy_require")

local hosts = lazy_require("agentrun.report.formats.common.hosts")

local refusals = {}

---@param scope agentrun.Scope
function refusals.tell(scope)
  for _, connection in ipairs(scope.ledger.run.network) do
    if not connection.allowed then
      local event = connection --[[@as table]]
      local refusal =
        hosts.refusal({ address = hosts.address(event), remedy = hosts.remedy(event) })
      scope.log:stderr(("agentrun: %s\n"):format(refusal))
    end
  end
end

return refusals
