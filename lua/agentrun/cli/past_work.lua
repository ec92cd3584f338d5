-- The run whose work `diff` or `apply` is to take.

local console = require("agentrun.base.console")
local history = require("agentrun.run.history")
local lazy_require = require("agentrun.base.lazy_require")
local origin = require("agentrun.run.history.origin")

local rescue = lazy_require("agentrun.run.rescue")

local EXIT_NOT_DONE, EXIT_NO_SUCH_RUN = 1, 2

--- Says why if there is none.
---@param id string?
---@param folder string
---@return agentrun.PastRun? past
---@return integer exit_code for when there is none
return function(id, folder)
  local past, message = origin.find(id, folder)
  local exit_code = past and EXIT_NOT_DONE or EXIT_NO_SUCH_RUN
  if past and history.needs_rescue(past) then
    past, message = rescue(past)
  end
  if not past then
    console.err(("agentrun: %s\n"):format(message))
  end
  return past, exit_code
end
