-- A script's place: which step answers the next request of the main agent and of each subagent.
-- A script is a list of steps. Each is one response, and the last one repeats. Keys combine, and
-- `{}` is an empty response. `by_model = { NAME = STEPS }` gives a model steps of its own.
--
--   think, say     has this reasoning; this text
--   shell          calls the agent's shell tool with this command
--   write          { path, content }: calls its tool that writes a file
--   tool, tools    { name, input, namespace }, or a list of them: calls exactly these
--   subagent       starts one with these steps and `description`; Claude Code's may be `background`
--   status         is this HTTP error, with `message` and `retry_after` (seconds)
--   refuse         "no_credit", "rate_limit" or "usage_limit": is the vendor's own error. A limit
--                  ends at `resets_at` (Unix time), or after `retry_after`, or in an hour
--   cut            stops before its closing events: the socket closes, or if "clean" the body ends
--   limit, filter  ends at the output limit; is stopped by the vendor's filter
--   stall          never ends
--   pause_seconds  comes this late
--   drip_seconds   waits this long after each event
--   times          is given this often
--   usage          has these fields in its usage, in the words of Messages or Responses
--   gzip           false or "always"; by default it is compressed if the request offers that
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
