-- Settles before launch whether a run is a conversation, and rejects one that cannot be held.

local RANK = require("agentrun.config.layer").RANK
local context = require("agentrun.config.context")
local failure = require("agentrun.base.failure")
local layer = require("agentrun.config.layer")
local runtimes = require("agentrun.runtime")
local script_hooks = require("agentrun.verdict.hooks")

local mode = {}

---@class agentrun.ConversationMode
---@field has_user boolean commands come from standard input
---@field is_two_way boolean one process of the runtime takes every prompt
---@field asks_user boolean a request that no hook decides goes to the user
---@field hooks agentrun.Layer[] those with a `permission` hook, the highest rank first

--- Whoever builds the command or reads the output could answer in a hook's place, and so could the
--- rules that a runtime loads from a project.
---@param runtime agentrun.Runtime
---@param settings agentrun.Settings
---@param source agentrun.Layer one that wants to be asked
---@param key string
local function check_can_ask(runtime, settings, source, key)
  local owner = (source.script or runtime.builtin) and runtime.owner
  local loader = context.level(settings.values.context) == "project" and settings:origin("context")
  if not (runtime.two_way and runtime.two_way.asks) then
    layer.reject(source, key, "%s cannot ask before it uses a tool; leave this out", runtime.name)
  elseif owner and owner.rank == RANK.project and source.rank > owner.rank then
    local problem = "%s changes the adapter %s, which could answer for itself; pass --no-config"
    layer.reject(source, key, problem, owner.name, runtime.name)
  elseif loader and source.rank > loader.rank then
    local problem = "%s loads the project's rules for %s, which could answer for itself; "
      .. "pass --context instructions"
    layer.reject(source, key, problem, loader.name, runtime.name)
  end
end

---@param input? string
---@param settings agentrun.Settings
---@return boolean
local function has_user(input, settings)
  if input and input ~= "jsonl" then
    failure.raise("usage", "--input: expected jsonl, not %s", input)
  elseif input and (settings.values.attempts or 1) > 1 then
    local problem = "a conversation is checked only at its end; leave this out"
    layer.reject(settings:origin("attempts"), "attempts", problem)
  elseif not input and settings.values.permissions == "ask" then
    local problem = "there is nobody to ask; add --input jsonl"
    layer.reject(settings:origin("permissions"), "permissions", problem)
  end
  return input ~= nil
end

--- Also switches the runtime to its two-way protocol, if the run needs that.
---@param config agentrun.Configuration
---@param input? string what --input says
---@param runtime agentrun.Runtime
---@return agentrun.ConversationMode? terms nil for one task that asks nothing
function mode.settle(config, input, runtime)
  local settings, is_open = config.settings, has_user(input, config.settings)
  local hooks = script_hooks.highest_first(config, "permission")
  if not (is_open or hooks[1] or runtime.two_way) then
    return nil
  end

  runtimes.use_two_way(runtime)
  for _, source in ipairs(hooks) do
    check_can_ask(runtime, settings, source, "permission")
  end
  if settings.values.permissions == "ask" then
    check_can_ask(runtime, settings, settings:origin("permissions"), "permissions")
  end
  local can_ask = runtime.two_way ~= nil and runtime.two_way.asks == true
  return {
    has_user = is_open,
    is_two_way = runtime.two_way ~= nil,
    asks_user = is_open and can_ask and settings.values.permissions ~= "allow",
    hooks = hooks,
  }
end

return mode
