-- run:ask: a second agent answers a policy's question. It has an ordinary read-only run in a
-- process of its own, and what is left of this run's budget.

local async = require("agentrun.base.async")
local events = require("agentrun.events")
local failure = require("agentrun.base.failure")
local json = require("agentrun.core.json")
local layer = require("agentrun.config.layer")
local lazy_require = require("agentrun.base.lazy_require")
local loop = require("agentrun.core.loop")
local settings = require("agentrun.config.settings")
local tables = require("agentrun.base.tables")
local usage = require("agentrun.events.usage")

local recording = lazy_require("agentrun.run.recording")
local subcommand = lazy_require("agentrun.run.subcommand")

local asking = {}

local KEPT_STDERR_BYTES = 1000

--- These are passed on as they were typed. The second run reads the operator's files itself.
local TYPED = { "env", "env_file", "allow_read", "rules", "platform_config", "root" }

--- These are passed on as this run has settled them. It does not read the project's file, which
--- the agent has been near.
local SETTLED = { "sandbox", "backend", "container_image", "template", "memory", "pids", "cpus" }

--- These hold for one runtime.
local OF_RUNTIME = { "model", "base_url", "credentials" }

---@param config agentrun.Configuration
---@param keys string[]
---@param given table<string, any>
local function add_settled(config, keys, given)
  for _, key in ipairs(keys) do
    if config.settings:origin(key) ~= settings.DEFAULTS then
      given[key] = tostring(config.values[key])
    end
  end
end

--- A profile that only the project has would be unknown to the second run.
---@param config agentrun.Configuration
---@return string?
local function operators_profile(config)
  local chosen = tables.find(config.layers, function(source)
    return source.profile ~= nil and source.rank > layer.RANK.project
  end)
  return chosen and chosen.profile
end

---@param run agentrun.RunState
---@return table<string, any>
local function options_of(run)
  local config, values = run.config, run.config.values
  local timeout_ms = math.min(values.timeout or values.check_timeout, values.check_timeout)
  local given = {
    prompt_file = "/dev/stdin",
    format = "jsonl",
    cwd = config.workdir,
    revision = run.branch and run.branch.base or values.revision,
    read_only = true,
    context = "none",
    no_config = true,
    no_history = true,
    profile = operators_profile(config),
    path = values.path,
    deny_read = tables.concat(values.deny_read, values.env_file, values.hidden_tests),
    timeout = ("%.3f"):format(timeout_ms / 1000),
    max_turns = values.max_turns,
  }
  for _, key in ipairs(TYPED) do
    given[key] = run.request.given[key]
  end
  add_settled(config, SETTLED, given)
  return given
end

--- Runs the second agent, and gives its `end` event. A dry run that finds nothing wrong has none.
---@param run agentrun.RunState
---@param agent agentrun.SecondAgent
---@param own_runtime? string
---@param more table<string, any> options
---@param prompt string
---@return agentrun.Event?
local function conduct(run, agent, own_runtime, more, prompt)
  local given, runtime = options_of(run), agent.runtime or own_runtime
  if runtime == own_runtime or not own_runtime then
    add_settled(run.config, OF_RUNTIME, given)
  end
  given = tables.merge(given, more, { model = agent.model })
  local words = tables.concat({ "__ask" }, subcommand.words_of(given), { runtime })
  local process <close> = failure.unless("script", subcommand.start(words, true))
  process.input:send(prompt)
  process.input:finish()
  local complaints = async.spawn(process.errors.read_all, process.errors, KEPT_STDERR_BYTES)
  async.spawn(function()
    async.first(complaints, run.stop.halted)
    if not complaints.done then
      process:signal(loop.SIGTERM)
    end
  end)

  local ending
  local function read()
    return process.output:read()
  end
  recording.each_event(read, function(event)
    if event and event.type == "end" then
      ending = event
    elseif event and event.type == "usage" then
      local counts =
        tables.merge(usage.difference(event --[[@as agentrun.Counts]], {}), { model = event.model })
      run.publisher:emit(events.make("usage", run.log:masked(counts)))
    end
  end)
  local last_words = complaints:await()
  if not ending and process:close() ~= 0 then
    return { status = "failed", detail = "it ended without a verdict: " .. last_words }
  end
  return ending
end

--- What is left of the limits on tokens and cost, as options.
---@param run agentrun.RunState
---@return table<string, string>
---@return "tokens"|"cost"? used_up
local function budget_left(run)
  local values, second, left = run.config.values, run.ledger.second, {}
  if values.max_tokens then
    local spent = run.budget and run.budget:spent_tokens() or usage.tokens(second)
    left.max_tokens = tostring(values.max_tokens - spent)
    if spent >= values.max_tokens then
      return left, "tokens"
    end
  end
  if values.max_cost then
    local spent_usd = run.budget and run.budget:spent_usd() or second.cost_usd or 0
    left.max_cost = ("%.9f"):format(values.max_cost - spent_usd)
    if tonumber(left.max_cost) <= 0 then
      return left, "cost"
    end
  end
  return left
end

---@param run agentrun.RunState
---@param reason "tokens"|"cost"
---@return { problem: string }
local function out_of_budget(run, reason)
  local key = "max_" .. reason
  local problem = ("--max-%s %.14g is used up before the second agent has answered"):format(
    reason,
    run.config.values[key]
  )
  local owner = run.config.settings:origin(key)
  run.findings:add({ status = "limit", reason = reason, detail = problem, owner = owner })
  return { problem = problem }
end

---@param run agentrun.RunState
---@param agent agentrun.SecondAgent
---@param own_runtime? string
---@param prompt string
---@return { answer?: string, problem?: string }
local function ask(run, agent, own_runtime, prompt)
  local left, used_up = budget_left(run)
  if used_up then
    return out_of_budget(run, used_up)
  end
  local ending = assert(conduct(run, agent, own_runtime, left, prompt))
  run.ledger.second = usage.plus(run.ledger.second, ending.usage or usage.new())
  -- The user's `verdict` hook is about the first agent's work, so its word does not count here.
  local verdict = ending.agent or ending
  if verdict.status == "finished" then
    return { answer = ending.result or "" }
  end
  used_up = select(2, budget_left(run))
  if used_up then
    return out_of_budget(run, used_up)
  end
  -- It raises, since another attempt of the first agent's could not mend this.
  error("the second agent gave no answer: " .. verdict.detail, 0)
end

--- Rejects the run if a policy's second agent could not start, and else lets the policy ask it.
---@param run agentrun.RunState
---@param policies agentrun.OwnedPolicy[]
---@param own_runtime? string nil if no agent does the work
function asking.prepare(run, policies, own_runtime)
  for _, policy in ipairs(policies) do
    local agent = policy.asks
    if agent and not (agent.runtime or own_runtime) then
      layer.reject(policy.layer, "policies", "%s needs a runtime here; name one", policy.name)
    elseif agent then
      local dry = tables.merge((budget_left(run)), { dry_run = true })
      local refusal = conduct(run, agent, own_runtime, dry, "?")
      run.stop:check()
      if refusal then
        layer.reject(policy.layer, "policies", "%s: %s", policy.name, refusal.detail)
      end
    end
  end

  run.workers:offer({
    ask = function(prompt, asker)
      local agent = asker.may_ask
      asker.may_ask = nil
      if not agent then
        error("run:ask needs a policy with `asks`, and can be used once in its check", 0)
      elseif run.stop.halted.done then
        error("the run was stopped", 0)
      end
      local text = json.repair_utf8(run.redactor:text(tostring(prompt))):gsub("%z", "")
      return run.log:masked(ask(run, agent, own_runtime, text))
    end,
  })
end

return asking
