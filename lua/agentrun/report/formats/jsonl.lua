-- Every event as one line of JSON.

local json = require("agentrun.core.json")

---@type agentrun.Format
return {
  event = function(event)
    return json.encode(event) .. "\n"
  end,
  events = json.encode_lines,
}
