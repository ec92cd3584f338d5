-- agentrun __take-back: outlives an apply, and takes back what it wrote if it was killed halfway.

local applying = require("agentrun.run.applying")
local console = require("agentrun.base.console")
local stream = require("agentrun.base.stream")

---@param options { id: string }
---@return integer exit_code
return function(options)
  local pipe <close> = stream.own(console.STDOUT)
  pipe:read_all()
  return applying.take_back_if_cut_short(options.id) and 0 or 1
end
