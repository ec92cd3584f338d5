-- How long a check may be silent on another form, once it has passed as delivered. Old code often
-- hangs, as that may be the very fault. One that keeps printing has its whole timeout.

local async = require("agentrun.base.async")
local results = require("agentrun.verdict.evidence.results")

local patience = {}

--- A slow machine shows in the times that are multiplied, and in a --check-timeout that is raised.
local FACTOR, SHARE_OF_TIMEOUT, MIN_MS = 10, 20, 10 * 1000

--- Each future gives milliseconds. Until then there is no limit.
---@class forms.Patience
---@field on_old_tree async.Future
---@field on_others async.Future
---@field package least_ms integer
local Patience = {}
Patience.__index = Patience

--- Takes a check's run as delivered. One that fails says nothing of how long the whole takes.
---@param delivered agentrun.Tried
---@param before? async.Future gives its run on the old tree
function Patience:learn(delivered, before)
  if delivered.problem then
    return
  end
  local limit_ms = math.max(self.least_ms, FACTOR * delivered.result.duration_ms)
  -- A skipped test may be the slow one, and only the old tree can tell that it used to run.
  if not results.with(delivered, "skipped")[1] then
    self.on_old_tree:resolve(limit_ms)
  end
  async.spawn(function()
    local old = before and before:await()
    local old_ms = old and not old.has_expired and old.result.duration_ms or 0
    self.on_others:resolve(math.max(limit_ms, FACTOR * old_ms))
  end)
end

---@param check_timeout_ms integer
---@return forms.Patience
function patience.new(check_timeout_ms)
  return setmetatable({
    on_old_tree = async.future(),
    on_others = async.future(),
    least_ms = math.max(MIN_MS, check_timeout_ms // SHARE_OF_TIMEOUT),
  }, Patience)
end

return patience
