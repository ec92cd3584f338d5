-- A script's place: which step answers the next request of the main agent and of each subagent.
local script = {}

local STEP_KEYS = {}
for key in
  ([[think say shell write tool tools subagent description status message retry_after cut limit
     background stall pause_seconds drip_seconds times usage gzip filter refuse resets_at]]):gmatch(
    "%S+"
  )
do
  STEP_KEYS[key] = true
end

local Script = {}
Script.__index = Script

function Script:add_lane(name, steps)
  assert(#steps > 0, "a script needs at least one step")
  local lane = {}
  self.lanes[name] = lane
  for _, step in ipairs(steps) do
    for key in pairs(step) do
      assert(STEP_KEYS[key], ("a step has the unknown key %s"):format(key))
    end
    if step.subagent then
      self.subagent_count = self.subagent_count + 1
      step.lane = "scripted_subagent_" .. self.subagent_count
      self:add_lane(step.lane, step.subagent)
    end
    for _ = 1, step.times or 1 do
      table.insert(lane, step)
    end
  end
end

function script.new(steps)
  local self = setmetatable({ lanes = {}, subagent_count = 0 }, Script)
  self:add_lane("main", steps)
  for name, own_steps in pairs(steps.by_model or {}) do
    self:add_lane(name, own_steps)
  end
  return self
end

--- A subagent's task is the name of its lane, so its requests tell which one they belong to.
function Script:lane_for(task, model)
  local name = task:match("scripted_subagent_%d+") or model
  return self.lanes[name] and name or "main"
end

--- The last step answers every later request, as retries need.
function Script:next_step(name)
  local lane = self.lanes[name]
  if #lane == 1 then
    lane[2] = lane[1]
  end
  return table.remove(lane, 1)
end

function Script:insert_next(name, step)
  table.insert(self.lanes[name], 1, step)
end

return script
