-- Makes a run's policies. That is done before launch, so that a mistake in one starts nothing.

local catalog = require("agentrun.verdict.policy.catalog")
local files = require("agentrun.base.files")
local host = require("agentrun.base.host")
local layer = require("agentrun.config.layer")
local path = require("agentrun.base.path")
local tables = require("agentrun.base.tables")
local values = require("agentrun.config.values")

local policies = {}

local MAX_POLICY_FILE_BYTES = 8 << 20

---@class agentrun.OwnedPolicy
---@field name string
---@field check agentrun.Handle
---@field layer agentrun.Layer
---@field last? boolean it runs after every check and every other policy
---@field recover? fun(message: string): table? the answer that stands in, if the policy has raised
---@field asks? agentrun.SecondAgent

---@param name string
---@return table, string?
local function read_policy_file(name)
  local text, message = files.read(path.absolute(name, host.cwd), MAX_POLICY_FILE_BYTES)
  return { exists = text ~= nil, message = message }, text
end

--- Makes a policy from its short form, such as `max_diff=100`.
---@param entry agentrun.Entry
---@param worker agentrun.Worker
---@return table
local function make(entry, worker)
  local from_script = entry.layer.script ~= nil
  if not from_script then
    worker.answerers.policy_file = read_policy_file
  end
  local made, policy =
    worker:fetch("script.policy", { text = entry.value, from_script = from_script })
  worker.answerers.policy_file = nil
  if not made then
    layer.reject(entry.layer, "policies", "%s", policy)
  elseif type(policy) ~= "table" or not values.parse.policy(policy) then
    layer.reject(entry.layer, "policies", "this is not a policy")
  end
  return policy
end

--- A short form is made in the script's worker, which could make anything of it. But it is the text
--- that the user has trusted, so that decides who is asked.
---@param entry agentrun.Entry
---@param policy table
---@return agentrun.SecondAgent?
local function second_agent(entry, policy)
  if not policy.asks then
    return nil
  elseif not entry.trusted then
    layer.reject(entry.layer, "policies", "a second agent needs your trust; run agentrun trust")
  elseif type(entry.value) == "string" then
    return (catalog.parse(entry.value) or {}).asks
  end
  return policy.asks
end

--- Those of the command line get a worker in which no script has run.
---@param settings agentrun.Settings
---@param start_worker fun(): agentrun.Worker
---@return agentrun.OwnedPolicy[]
function policies.load(settings, start_worker)
  local clean_worker
  local loaded = tables.collect(settings.entries.policies, function(entry)
    local policy, script = entry.value, entry.layer.script
    if type(policy) == "string" and script then
      policy = make(entry, script.worker)
    elseif type(policy) == "string" then
      clean_worker = clean_worker or start_worker()
      policy = make(entry, clean_worker)
    end
    return {
      name = tostring(policy.name),
      check = policy.check,
      layer = entry.layer,
      last = policy.last == true,
      asks = second_agent(entry, policy),
    }
  end)
  return tables.sorted_by(loaded, function(policy)
    return policy.last and 1 or 0
  end)
end

--- The policy that holds the answer to --output-schema.
---@param schema string
---@param owner agentrun.Layer
---@param worker agentrun.Worker one in which no script has run
---@return agentrun.OwnedPolicy
function policies.of_schema(schema, owner, worker)
  local made, policy = worker:fetch("script.policy", { text = "result_json=" .. schema })
  if not made then
    layer.reject(owner, "output_schema", "%s", policy)
  end
  return { name = "output_schema", check = policy.check, layer = owner }
end

return policies
