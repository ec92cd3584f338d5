local some_of = require("agentrun.base.text.some_of")

local MAX_NAMED = 5

--- What a check returns: it passed if nothing offends, and else names the first few offences.
---@param lead string
---@param offences string[] repeats are named once
---@return boolean passed
---@return string? detail
return function(lead, offences)
  local distinct, seen = {}, {}
  for _, offence in ipairs(offences) do
    if not seen[offence] then
      distinct[#distinct + 1], seen[offence] = offence, true
    end
  end
  if #distinct == 0 then
    return true
  end
  return false, ("%s: %s"):format(lead, some_of(distinct, MAX_NAMED))
end
