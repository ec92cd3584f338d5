-- How long an agent may show no sign of life, and what is said when a clock runs out.

local lazy_require = require("agentrun.base.lazy_require")
local options = require("agentrun.config.options")

local units = lazy_require("agentrun.base.text.units")

local clocks = {}

--- Well beyond the runtimes' own patience with a model, and their waits between retries.
local DEFAULT_MS = 30 * 60 * 1000

--- A build or a test suite may say nothing for hours.
local DEFAULT_WITH_TOOLS_MS = 4 * 3600 * 1000

--- Some runtimes sleep until a usage limit resets, even for days, and say nothing meanwhile.
local WHILE_LIMITED_MS = 10 * 1000

--- The failure of an agent that has nothing to wait for but a distant reset.
---@param run agentrun.RunState
---@return agentrun.Finding?
function clocks.limit_finding(run)
  local resets_at = run.budget and run.budget:distant_reset()
  if resets_at and not (run.config.values.interactive or run.ledger:awaits_tools()) then
    local detail = "the model's API answered HTTP 429: a usage limit is reached"
    return { status = "failed", reason = "rate_limit", detail = detail, resets_at = resets_at }
  end
end

--- The defaults are not the option's own, because `exec` has none, and because a project needs no
--- trust to say that its work takes longer.
---@param run agentrun.RunState
---@return integer? limit_ms as things stand; nil if there is none
function clocks.idle_limit_ms(run)
  local given_ms, budget = run.config.values.idle_timeout, run.budget
  if given_ms == options.OFF_MS then
    return nil
  elseif clocks.limit_finding(run) then
    return math.min(given_ms or WHILE_LIMITED_MS, WHILE_LIMITED_MS)
  elseif given_ms or not budget then
    return given_ms
  elseif run.ledger:awaits_tools() or budget:may_await_tools() then
    return DEFAULT_WITH_TOOLS_MS
  end
  return DEFAULT_MS
end

--- The finding for a clock that ran out.
---@param config agentrun.Configuration
---@param clock core.Clock
---@param default_ms? integer what it was set to, if no option says so
---@return agentrun.Finding
function clocks.timeout_finding(config, clock, default_ms)
  local key = clock == "idle" and "idle_timeout" or "timeout"
  local duration_ms = config.values[key]
  local shown
  if not duration_ms then
    shown = units.format_duration(assert(default_ms)) .. " (the default)"
  elseif duration_ms % 1000 == 0 then
    shown = duration_ms // 1000
  else
    shown = units.format_duration(duration_ms)
  end
  local detail = ("%s %s reached"):format(options.by_key[key].flag, shown)
  local owner = config.settings:origin(key)
  return { status = "timeout", reason = clock, detail = detail, owner = owner }
end

return clocks
