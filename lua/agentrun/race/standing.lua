-- How a race has ended, in words.

local looks = require("agentrun.batch.formats.looks")
local tables = require("agentrun.base.tables")

local standing = {}

--- "codex wins", and why.
---@param race race.Race
---@return string title
---@return string? why
function standing.title(race)
  if race.winner then
    return race.winner.name .. " wins", race.why
  elseif race.stop.interrupted.done then
    return "Stopped", "nothing was delivered"
  end
  return "Nobody wins", race.why
end

--- What all the runs have cost, as far as that is known.
---@param race race.Race
---@return string?
function standing.cost(race)
  local sum, is_part
  for _, contestant in ipairs(race.contestants) do
    local cost_usd = contestant.result and contestant.result.cost_usd
    sum = cost_usd and cost_usd + (sum or 0) or sum
    is_part = is_part or contestant.result and not contestant:cost_usd()
  end
  return sum and (is_part and "at least " or "") .. looks.dollars(sum)
end

---@param race race.Race
---@return string
function standing.headline(race)
  local title, why = standing.title(race)
  local cost = standing.cost(race)
  return title
    .. (why and ": " .. why or "")
    .. "."
    .. (cost and " The race cost " .. cost .. "." or "")
end

--- Where the work is, and what a person should know or do.
---@param race race.Race
---@return string[] sentences
function standing.next_steps(race)
  local winner, steps = race.winner, {}
  if race.delivered then
    table.insert(steps, race.delivered.words)
  elseif winner and winner.changes[1] then
    local where = race.config.values.branch and " --branch NAME" or ""
    table.insert(steps, ("To take its work: agentrun apply %s%s"):format(winner:id(), where))
  elseif winner then
    table.insert(steps, "It changed nothing.")
  end
  if winner and assert(winner.result).status == "review" then
    table.insert(steps, "A person must look at it: " .. winner:why())
  end
  if race.is_spent then
    table.insert(steps, "The budget was spent before all had run.")
  end
  local other = tables.find(race.contestants, function(contestant)
    return contestant ~= winner and contestant:id() and contestant.changes[1]
  end)
  if other then
    local whose = winner and "The others'" or "Their"
    table.insert(steps, whose .. " work is kept: agentrun diff RUN, agentrun apply RUN")
  end
  return steps
end

return standing
