-- Numbers as every format shows them.

local change_list = require("agentrun.events.change_list")
local tables = require("agentrun.base.tables")

local units = {}

--- Joins the parts that are there, leaving out nil, false and "".
---@param separator string
---@param ... string|false|nil
---@return string
function units.join(separator, ...)
  local parts = {}
  for index = 1, select("#", ...) do
    local part = select(index, ...)
    if part and part ~= "" then
      parts[#parts + 1] = part
    end
  end
  return table.concat(parts, separator)
end

--- "1 file", "2 files".
---@param count integer
---@param noun string
---@return string
function units.plural(count, noun)
  return ("%d %s%s"):format(count, noun, count == 1 and "" or "s")
end

--- "42", "0.9k", "1.2M".
---@param count number
---@return string
function units.tokens(count)
  if count < 100 then
    return ("%.0f"):format(count)
  elseif count < 1e6 then
    return ("%.1fk"):format(count / 1e3)
  end
  return ("%.1fM"):format(count / 1e6)
end

--- "31.3s".
---@param duration_ms? number
---@return string?
function units.seconds(duration_ms)
  return duration_ms and ("%.1fs"):format(duration_ms / 1000)
end

--- "1:05", as a stopwatch shows it.
---@param duration_ms number
---@return string
function units.clock(duration_ms)
  local seconds = math.max(0, duration_ms // 1000)
  return ("%d:%02d"):format(seconds // 60, seconds % 60)
end

--- "12ms", "31.3s", "4m 05s", "1h 30m".
---@param duration_ms? number
---@return string?
function units.duration(duration_ms)
  if not duration_ms then
    return nil
  elseif duration_ms < 1000 then
    return ("%.0fms"):format(duration_ms)
  elseif duration_ms < 60000 then
    return units.seconds(duration_ms)
  end
  local minutes = duration_ms // 60000
  if minutes < 60 then
    return ("%dm %02ds"):format(minutes, duration_ms // 1000 % 60)
  end
  return ("%dh %02dm"):format(minutes // 60, minutes % 60)
end

--- All that the model read: fresh input and both caches. nil if nothing is known.
---@param counts agentrun.Counts
---@return number?
function units.input_total(counts)
  local fresh = counts.input_tokens
  local read = counts.cache_read_tokens
  local written = counts.cache_write_tokens
  return (fresh or read or written) and (fresh or 0) + (read or 0) + (written or 0)
end

--- There is no total if one model has no price, but what the others have cost is spent.
---@param usage table
---@return number?
function units.known_cost_usd(usage)
  local sum
  for _, counts in pairs(usage.by_model or {}) do
    if counts.cost_usd then
      sum = (sum or 0) + counts.cost_usd
    end
  end
  return usage.cost_usd or sum
end

--- Each figure of a usage, ready to show. One that is not known is nil.
---@param usage? agentrun.Counts
---@return { input?: string, output?: string, cached?: string, cost?: string }
function units.figures(usage)
  local counts = usage or {}
  local input, read = units.input_total(counts), counts.cache_read_tokens
  local output, cost = counts.output_tokens, counts.cost_usd
  return {
    input = input and units.tokens(input),
    output = output and units.tokens(output),
    cached = read and input > 0 and ("%d%%"):format(math.floor(read * 100 / input + 0.5)) or nil,
    cost = cost and ("$%.4f"):format(cost),
  }
end

--- "in 65.3k  out 0.9k  cached 64%  $0.0437".
---@param usage? agentrun.Counts
---@return string
function units.usage(usage)
  local figures = units.figures(usage)
  return units.join(
    "  ",
    figures.input and "in " .. figures.input,
    figures.output and "out " .. figures.output,
    figures.cached and "cached " .. figures.cached,
    figures.cost
  )
end

--- "+10 -2", or why there are no counts.
---@param change table
---@return string
function units.line_counts(change)
  if change.ignored then
    return change.rebuilt and "ignored, can be rebuilt" or "ignored"
  elseif change.unread then
    return "not read"
  end
  local added, removed = change.added_lines, change.removed_lines
  if change.kind and added == 0 and removed == 0 then
    return change.kind == "modified" and "mode" or "empty"
  end
  return (added or removed) and ("+%.0f -%.0f"):format(added or 0, removed or 0) or "binary"
end

--- The entries of a `changes` event, the ignored ones last, and their count: "2 files, 1 ignored".
---@param files agentrun.Change[]
---@return table[], string
function units.changed_files(files)
  local work, ignored = change_list.split(files)
  local count = units.plural(#work, "file")
    .. (ignored[1] and (", %d ignored"):format(#ignored) or "")
  return tables.concat(work, ignored), count
end

--- The lines that a list of changes adds and removes.
---@param files agentrun.Change[]
---@return { added_lines: number, removed_lines: number }
function units.line_totals(files)
  local totals = { added_lines = 0, removed_lines = 0 }
  for _, file in ipairs(files) do
    for key, total in pairs(totals) do
      totals[key] = total + (file[key] or 0)
    end
  end
  return totals
end

return units
