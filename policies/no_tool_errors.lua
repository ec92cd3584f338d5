local arguments = require("agentrun.policy.arguments")
local each_tool = require("agentrun.policy.each_tool")
local offences = require("agentrun.policy.offences")

--- Fails a run in which tool calls failed or were refused.
---@param tolerated? integer how many may, none by default
---@return agentrun.Policy
return function(tolerated, ...)
  arguments.no_more("no_tool_errors", ...)
  local most = tolerated == nil and 0 or arguments.count("no_tool_errors", tolerated)
  return {
    name = "no_tool_errors",
    check = function(run)
      local failed, count = {}, 0
      for index, tool in each_tool(run) do
        count = index
        if tool.error or tool.denied then
          failed[#failed + 1] = tool.summary ~= "" and tool.summary or tool.name
        end
      end
      if #failed <= most then
        return true
      end
      return offences(("%d of %d tool calls failed"):format(#failed, count), failed)
    end,
  }
end
