-- Who wins a race, and why.

local failure = require("agentrun.base.failure")
local hooks = require("agentrun.verdict.hooks")
local layer = require("agentrun.config.layer")
local tables = require("agentrun.base.tables")

local ranking = {}

local EVIDENCE = { proved = 1, held = 2 }
local NO_EVIDENCE, REVIEW = 3, 4

--- Among those that cannot win, the one with most to tell comes first.
local LOSSES = { rejected = 2, interrupted = 3 }
local JUDGED_LOSS, NOT_RUN = 1, 4

--- The first of these that tells two apart decides. A lower weight is better.
---@type { why: string, weigh: fun(contestant: race.Contestant): number }[]
local RULES = {
  {
    why = "no other passed",
    weigh = function(contestant)
      if not contestant.result then
        return NOT_RUN
      end
      return contestant:may_win() and 0 or LOSSES[contestant.result.status] or JUDGED_LOSS
    end,
  },
  {
    why = "no other that passed changed anything",
    weigh = function(contestant)
      return contestant.changes[1] and 0 or 1
    end,
  },
  {
    why = "it has the best evidence",
    weigh = function(contestant)
      local result = contestant.result or contestant.tally
      return result.status == "review" and REVIEW or EVIDENCE[result.evidence] or NO_EVIDENCE
    end,
  },
  {
    why = "it has the smallest change of those with the best verdict",
    weigh = function(contestant)
      return contestant:lines()
    end,
  },
  {
    why = "it was the cheapest of those that are as good",
    weigh = function(contestant)
      return contestant:cost_usd() or math.huge
    end,
  },
  {
    why = "it used the fewest tokens of those that are as good",
    weigh = function(contestant)
      local tokens = (contestant.result or contestant.tally).tokens
      return tokens > 0 and tokens or math.huge
    end,
  },
  {
    why = "it was named first of those that are as good",
    weigh = function(contestant)
      return contestant.number
    end,
  },
}

---@param one race.Contestant
---@param other race.Contestant
---@return boolean is_better
---@return string? why
local function compare(one, other)
  for _, rule in ipairs(RULES) do
    local own, others = rule.weigh(one), rule.weigh(other)
    if own ~= others then
      return own < others, rule.why
    end
  end
  return false
end

--- A new list, the best first.
---@param contestants race.Contestant[]
---@return race.Contestant[]
function ranking.sort(contestants)
  local sorted = tables.concat(contestants)
  table.sort(sorted, compare)
  return sorted
end

--- Asks the `pick` hooks, from the highest rank down, until one has an opinion.
---@param config agentrun.Configuration
---@param candidates race.Contestant[]
---@return integer|false|nil place
---@return agentrun.Layer?
local function ask_hooks(config, candidates)
  local runs = tables.collect(candidates, function(contestant)
    return contestant:describe()
  end)
  for _, source in ipairs(hooks.highest_first(config, "pick")) do
    local hook = assert(source.pick)
    local succeeded, answer = hook.worker:call("hooks.pick", { handle = hook.number, runs = runs })
    if not succeeded then
      failure.raise("script", "%s: %s", layer.place(source, "pick"), answer)
    elseif answer.place == false or candidates[answer.place] then
      return answer.place, source
    end
  end
end

---@param config agentrun.Configuration
---@param sorted race.Contestant[]
---@return race.Contestant? winner
---@return string why it has won, or nobody has
function ranking.pick(config, sorted)
  local candidates = tables.collect(sorted, function(contestant)
    return contestant:may_win() and contestant
  end) --[[@as race.Contestant[] ]]
  if not candidates[1] then
    return nil, "none passed"
  end
  local place, source = ask_hooks(config, candidates)
  if source then
    local why = ("the pick hook of %s chose %s"):format(source.name, place and "it" or "none")
    return candidates[place], why
  end
  return sorted[1], assert(select(2, compare(sorted[1], sorted[2])))
end

return ranking
