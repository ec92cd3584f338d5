-- Names the first few of many things, as in "a, b and 2 more".

local MAX_NAMED = 10

---@param names string[]
---@return string
return function(names)
  local more = #names > MAX_NAMED and (" and %d more"):format(#names - MAX_NAMED) or ""
  return table.concat(names, ", ", 1, math.min(#names, MAX_NAMED)) .. more
end
