-- Names the first few of many things, as in "a, b and 2 more".

local MAX_NAMED = 10

---@param names string[]
---@param most? integer how many to name, by default ten
---@return string
return function(names, most)
  most = most or MAX_NAMED
  local more = #names > most and (" and %d more"):format(#names - most) or ""
  return table.concat(names, ", ", 1, math.min(#names, most)) .. more
end
