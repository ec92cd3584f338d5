-- The few things that Lua's table library lacks.

local tables = {}

---@generic K
---@param map table<K, any>
---@return K[]
function tables.sorted_keys(map)
  local keys = {}
  for key in pairs(map) do
    keys[#keys + 1] = key
  end
  table.sort(keys)
  return keys
end

--- A new list with the items of each list in turn.
---@generic T
---@param ... T[]
---@return T[]
function tables.concat(...)
  local joined = {}
  for _, list in ipairs({ ... }) do
    table.move(list, 1, #list, #joined + 1, joined)
  end
  return joined
end

--- A new table with the fields of each; a later one wins.
---@param ... table
---@return table
function tables.merge(...)
  local merged = {}
  for _, map in ipairs({ ... }) do
    for key, value in pairs(map) do
      merged[key] = value
    end
  end
  return merged
end

--- A new list of what `change` returns for each item, without the nils and falses.
---@generic T, U
---@param list T[]
---@param change fun(item: T): U?
---@return U[]
function tables.collect(list, change)
  local collected = {}
  for _, item in ipairs(list) do
    collected[#collected + 1] = change(item) or nil
  end
  return collected
end

---@generic T
---@param list T[]
---@param matches fun(item: T): any
---@return T?
function tables.find(list, matches)
  for _, item in ipairs(list) do
    if matches(item) then
      return item
    end
  end
end

---@param list any[]
---@param wanted any
---@return integer?
function tables.index_of(list, wanted)
  for index, item in ipairs(list) do
    if item == wanted then
      return index
    end
  end
end

---@generic T
---@param list T[]
---@return table<T, true>
function tables.set(list)
  local set = {}
  for _, item in ipairs(list) do
    set[item] = true
  end
  return set
end

--- A new list without repetitions.
---@generic T
---@param list T[]
---@return T[]
function tables.unique(list)
  local seen = {}
  return tables.collect(list, function(item)
    local first = not seen[item]
    seen[item] = true
    return first and item
  end)
end

--- A new list in the order of a number, or a text, for each item. Equal ones keep their order.
---@generic T
---@param list T[]
---@param weigh fun(item: T): number|string
---@return T[]
function tables.sorted_by(list, weigh)
  local weighed = {}
  for index, item in ipairs(list) do
    weighed[index] = { item = item, weight = weigh(item), index = index }
  end
  table.sort(weighed, function(a, b)
    return a.weight < b.weight or a.weight == b.weight and a.index < b.index
  end)
  return tables.collect(weighed, function(entry)
    return entry.item
  end)
end

return tables
