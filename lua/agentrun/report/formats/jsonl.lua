-- Every event as one line of JSON.

local json = require("agentrun.core.json")

---@type agentrun.Render
return function(event)
  return json.encode(event) .. "\n"
end
