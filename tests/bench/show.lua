-- How the benchmarks print, and what docs/performance.md keeps of that: all but the spreads.
local show = {}

local lines = {}

local function row(label, figure, target)
  figure = figure:gsub("  +", " "):match("^%s*(.-)%s*$")
  print(("  %-46s  %-32s  %s"):format(label, figure, target or ""))
  figure = figure:gsub(" %([%d.]+ to [%d.]+%)", ""):gsub(" x$", "×")
  table.insert(lines, ("- %s: %s%s"):format(label, figure, target and " (" .. target .. ")" or ""))
end

--- Begins a list.
function show.title(format, ...)
  local title = "\n" .. format:format(...) .. ":\n"
  print(title)
  table.insert(lines, title)
end

function show.row(label, format, ...)
  row(label, format:format(...))
end

--- Returns `met`.
function show.verdict(label, figure, target, met)
  row(label, figure, ("%s: %s"):format(target, met and "met" or "MISSED"))
  return met
end

--- A verdict on a ratio, whose `bound` is "at most" or "at least".
function show.ratio(label, ratio, bound, limit)
  local met = ratio == limit or (ratio < limit) == (bound == "at most")
  return show.verdict(label, ("%.2f x"):format(ratio), ("%s %g"):format(bound, limit), met)
end

--- What the page keeps of all that was printed since the last call.
function show.take()
  local text = table.concat(lines, "\n")
  lines = {}
  return text
end

return show
