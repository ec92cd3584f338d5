-- How long a check may be silent on a mixed form, once it has passed as delivered. One that keeps
-- printing has its whole timeout. So has the run on the old tree: the agent decides how soon its
-- own work passes, and must not be able to cut short what that is compared with.

local patience = {}

--- A slow machine shows in the times that are multiplied, and in a --check-timeout that is raised.
local FACTOR, SHARE_OF_TIMEOUT, MIN_MS = 10, 20, 10 * 1000

--- Nothing is known after a failure, or without the old tree, as the workdir may have warm caches.
---@param check_timeout_ms integer
---@param delivered agentrun.Tried
---@param old? agentrun.Tried on the old tree
---@return integer? silence_ms
function patience.limit(check_timeout_ms, delivered, old)
  if delivered.problem or not old then
    return nil
  end
  local old_ms = old.has_expired and 0 or old.result.duration_ms
  local longest_ms = math.max(delivered.result.duration_ms, old_ms)
  return math.max(MIN_MS, check_timeout_ms // SHARE_OF_TIMEOUT, FACTOR * longest_ms)
end

return patience
