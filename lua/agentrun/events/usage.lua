-- Adds up tokens and cost. A count that nobody reported stays nil.

local tables = require("agentrun.base.tables")

local usage = {}

local COUNTS =
  { "input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens", "cost_usd" }

---@return agentrun.Usage
function usage.new()
  return { by_model = {} }
end

---@param total agentrun.Usage
---@param counts agentrun.Counts
---@param model? string
function usage.add(total, counts, model)
  local of_model = total.by_model[model or "unknown"] or {}
  total.by_model[model or "unknown"] = of_model
  for index = 1, #COUNTS do
    local name = COUNTS[index]
    local count = counts[name]
    if count then
      total[name], of_model[name] = (total[name] or 0) + count, (of_model[name] or 0) + count
    end
  end
end

--- A new usage that holds all of these.
---@param ... agentrun.Usage
---@return agentrun.Usage
function usage.sum(...)
  local total = usage.new()
  for _, part in ipairs({ ... }) do
    for _, model in ipairs(tables.sorted_keys(part.by_model)) do
      usage.add(total, part.by_model[model], model)
    end
  end
  return total
end

--- The sum of two finished counts. A total may have a cost that its models lack, and has none if
--- a part's is unknown.
---@param first agentrun.Usage
---@param second agentrun.Usage
---@return agentrun.Usage
function usage.plus(first, second)
  if not next(second.by_model) then
    return first
  elseif not next(first.by_model) then
    return second
  end
  local total = usage.sum(first, second)
  total.cost_usd = first.cost_usd and second.cost_usd and first.cost_usd + second.cost_usd
  return total
end

---@param now agentrun.Counts
---@param before agentrun.Counts
---@return agentrun.CallUsage
function usage.difference(now, before)
  local grown = {}
  for _, name in ipairs(COUNTS) do
    grown[name] = now[name] and now[name] - (before[name] or 0)
  end
  return grown
end

---@param counts agentrun.Counts
---@return integer
function usage.tokens(counts)
  local cached = (counts.cache_read_tokens or 0) + (counts.cache_write_tokens or 0)
  return (counts.input_tokens or 0) + (counts.output_tokens or 0) + cached
end

--- The model that wrote the most, if any is known by name.
---@param total agentrun.Usage
---@return string?
function usage.main_model(total)
  local named = tables.collect(tables.sorted_keys(total.by_model), function(model)
    return model ~= "unknown" and model
  end)
  return table.remove(tables.sorted_by(named, function(model)
    return total.by_model[model].output_tokens or 0
  end))
end

return usage
