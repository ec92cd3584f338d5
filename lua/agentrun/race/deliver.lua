-- Delivers a race's winner from its record, as its own run would have.

local applying = require("agentrun.run.applying")
local failure = require("agentrun.base.failure")
local history = require("agentrun.run.history")
local make_branch = require("agentrun.run.branch.from_record")
local tables = require("agentrun.base.tables")
local units = require("agentrun.report.formats.common.units")

---@class race.Delivered
---@field words string where the work is now
---@field is_applied? boolean
---@field event? table the fields of a `delivery` event

--- Nobody is there to ask. So work that is under review stays out of the workdir if anything
--- besides its status speaks against it, such as a file that the user's tools would run.
---@param past agentrun.PastRun
---@return race.Delivered?
local function apply(past)
  local is_held_back = false
  local outcome, message = applying.apply(past, {
    confirm = function(doubts)
      is_held_back = past.status == "review" and #doubts > 1
      return not is_held_back or nil, doubts[#doubts]
    end,
  })
  if is_held_back then
    return nil
  end
  local changed = failure.unless("delivery", outcome, message).files
  local words = ("Applied %s to the workdir; agentrun undo takes that back."):format(
    units.plural(#changed, "file")
  )
  local is_merged = tables.find(changed, function(file)
    return file.is_merged
  end)
  if is_merged then
    words = words .. " The checks have not seen the edits of yours that it was merged with."
  end
  return { words = words, is_applied = true }
end

---@param past agentrun.PastRun
---@param name string
---@return race.Delivered
local function commit(past, name)
  local made = failure.unless("delivery", make_branch(past, name))
  return { words = ("Its work is on the branch %s."):format(made.branch), event = made }
end

--- Raises a failure, and then has changed nothing.
---@param race race.Race
---@param winner race.Contestant
---@return race.Delivered?
return function(race, winner)
  local values = race.config.values
  local past = failure.unless("delivery", history.read(assert(winner:id())))
  if values.branch then
    return commit(past, values.branch)
  end
  return not values.copy and winner.changes[1] and apply(past) or nil
end
