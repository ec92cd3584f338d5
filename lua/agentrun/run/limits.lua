-- --memory, --pids and --cpus: one allowance for everything that a run starts in its sandboxes.

local container = require("agentrun.config.container")
local failure = require("agentrun.base.failure")
local layer = require("agentrun.config.layer")
local lazy_require = require("agentrun.base.lazy_require")
local meter = require("agentrun.sandbox.limits.meter")
local tables = require("agentrun.base.tables")

local engine_limits = lazy_require("agentrun.sandbox.container.limits")
local own_cgroups = lazy_require("agentrun.sandbox.limits.cgroups")
local units = lazy_require("agentrun.base.text.units")

local limits = {}

local CONTROLLERS = { memory = "memory", pids = "pids", cpus = "cpu" }

local UNENFORCEABLE = "this needs a cgroup, but %s; remove it, or start agentrun in a cgroup "
  .. "of its own (systemd-run -p Delegate=yes)"
local SUBSTITUTED = "--memory is measured every %d ms instead of capped, so a command can pass it "
  .. "briefly: %s"
local ESCAPABLE = "commands can write to the cgroups, so a determined one can leave its limits"

--- The failures that the loss of a process can cause. The others have a cause of their own.
local FOLLOW_A_KILL = { crashed = true, incomplete = true, setup = true, check = true }

---@class agentrun.Limits
---@field notes string[]
---@field private run agentrun.RunState
---@field private cgroups limits.Cgroups
---@field package meter? limits.Meter
---@field private told table<string, true>
local Limits = {}
Limits.__index = Limits

--- Sets the run's limits up, or rejects it. A run that has none gets nil.
---@param run agentrun.RunState
---@return agentrun.Limits?
function limits.open(run)
  local settings = run.config.settings
  local keys = tables.collect(tables.sorted_keys(CONTROLLERS), function(key)
    return settings.values[key] and key
  end)
  if not keys[1] then
    return nil
  end
  local cgroups
  if container.of(settings) then
    cgroups = engine_limits.cgroups()
  else
    cgroups = run.closers:own(own_cgroups.new())
  end
  local self = setmetatable({ run = run, cgroups = cgroups, notes = {}, told = {} }, Limits)
  for _, key in ipairs(keys) do
    local holds, cause = cgroups:limit(CONTROLLERS[key], settings.values[key])
    if not holds and key == "memory" then
      self.meter = run.closers:own(meter.new(settings.values.memory))
      table.insert(self.notes, SUBSTITUTED:format(meter.INTERVAL_MS, cause))
    elseif not holds then
      layer.reject(settings:origin(key), key, UNENFORCEABLE, cause)
    end
  end
  return self
end

--- Holds a sandbox's commands to the limits.
---@param box agentrun.Box
---@param plan agentrun.Plan
function Limits:apply(box, plan)
  failure.unless("sandbox", self.cgroups:admit(box))
  if self.meter then
    self.meter:watch(box)
  end
  local can_leave = tables.find(self.cgroups:entrances(), function(name)
    return not box.isolation.writes or plan.rules:opens(name)
  end)
  self.notes = tables.unique(tables.concat(self.notes, { can_leave and ESCAPABLE }))
end

--- What the limits have done to the run's processes so far, as a sentence for each limit.
---@return { memory?: string, pids?: string }
function Limits:effects()
  local values, effects = self.run.config.values, {}
  if self.cgroups:has_killed() or self.meter and self.meter.has_killed then
    local shown = units.format_size(values.memory)
    effects.memory = ("--memory %s exceeded: a process was killed"):format(shown)
  end
  if self.cgroups:has_refused() then
    effects.pids = ("--pids %d reached: a new process or thread was refused"):format(values.pids)
  end
  return effects
end

--- Reports the limits' effects. If the run has failed after a memory kill, that is its reason.
function Limits:judge()
  local run, effects = self.run, self:effects()
  for _, key in ipairs(tables.sorted_keys(effects)) do
    if not self.told[key] then
      self.told[key] = true
      run.log:notice("warning", key, effects[key])
    end
  end
  local so_far = run.findings:decide()
  if effects.memory and so_far.status == "failed" and FOLLOW_A_KILL[so_far.reason] then
    run.findings:add({
      status = "limit",
      reason = "memory",
      detail = ("%s; %s"):format(effects.memory, so_far.detail),
      owner = run.config.settings:origin("memory"),
    })
  end
end

return limits
