-- Asks the user at the terminal before something is changed.

local console = require("agentrun.base.console")

---@return boolean
return function()
  console.err("Go ahead? [y/N] ")
  local answer = (io.read("l") or ""):lower():match("^%s*(.-)%s*$")
  return answer == "y" or answer == "yes"
end
