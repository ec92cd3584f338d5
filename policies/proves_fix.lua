local arguments = require("agentrun.policy.arguments")

local REMEDY = "add a test that fails without the change"

--- Fails a run unless something failed before and passes now, or a new test fails on the old code.
---@return agentrun.Policy
return function(...)
  arguments.no_more("proves_fix", ...)
  return {
    name = "proves_fix",
    last = true,
    check = function(run)
      if not run.evidence then
        return false, "no check ran, so nothing shows a fix; name the tests with --check"
      elseif not run.evidence.evidence then
        return false, "no fix is shown until the checks hold: " .. run.evidence.summary
      end
      return run.evidence.evidence == "proved",
        ("nothing shows a fix (%s); %s"):format(run.evidence.summary, REMEDY)
    end,
  }
end
