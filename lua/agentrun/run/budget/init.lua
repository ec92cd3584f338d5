-- Holds a run to its turns, tokens and cost. The gateway counts, and refuses the call that would
-- go beyond them. Where it sees no call, as under replay, the runtime's own report has to do.

local cost = require("agentrun.run.budget.cost")
local counts = require("agentrun.run.budget.count")
local events = require("agentrun.events")
local layer = require("agentrun.config.layer")
local ledger = require("agentrun.events.ledger")
local options = require("agentrun.config.options")
local prices = require("agentrun.run.budget.prices")
local resets = require("agentrun.run.budget.resets")
local routes = require("agentrun.sandbox.network.routes")
local stops = require("agentrun.run.budget.stops")
local tables = require("agentrun.base.tables")
local usage = require("agentrun.events.usage")

local budget = {}

--- More than any runtime's own retries.
local MAX_BROKEN_IN_A_ROW = 16

local MAX_RESET_WAIT_S = 10 * 60

--- Sums of prices are not exact, and a run that costs just its limit has not passed it.
local COST_TOLERANCE_USD = 1e-9

local KEYS = { turns = "max_turns", tokens = "max_tokens", cost = "max_cost" }

--- What a limit is called if a batch's budget has set it.
local SHARES = { tokens = "its --budget-tokens share of", cost = "its --budget share of" }

--- Mistral ends each stream with its usage, and rejects a request that has `stream_options`.
local MISTRAL_URL = "^https://%w+%.mistral%.ai%f[:/%z]"

---@class agentrun.Limit: agentrun.Finding
---@field is_certain? boolean it stands even if the agent went on to finish

---@class agentrun.Budget: agentrun.GatewayGuest
---@field on_refusal? fun() called when the agent should be stopped
---@field on_progress? fun() called when more of a model's response has come
---@field package run agentrun.RunState
---@field package runtime agentrun.Runtime
---@field package book agentrun.PriceBook
---@field package login? agentrun.Login set if model calls pass the gateway
---@field package seen agentrun.GatewayCount
---@field private subagent_starts integer as the model's responses have asked for them
---@field private proxy? core.Proxy
---@field private gate? agentrun.Limit what the next call will be refused for
---@field private refused? agentrun.Limit
---@field private settled { seen: agentrun.Usage, reported_tokens: integer }
---@field private resets_at? integer if the latest response was a 429 that said when it ends
local Budget = {}
Budget.__index = Budget

--- Whether the cost that the runtime gives for each call can stand in for a price.
---@param runtime agentrun.Runtime
---@param book agentrun.PriceBook
---@return boolean
local function reports_cost(runtime, book)
  local is_builtin_command = runtime.builtin ~= nil and not runtime.handles.command
  return (runtime.adapter.supports or {}).max_cost == true
    and (is_builtin_command or runtime.owner.rank >= book.rank)
end

---@package
---@return boolean
function Budget:believes_cost()
  return reports_cost(self.runtime, self.book)
end

---@private
---@param reason "turns"|"tokens"|"cost"
---@param detail string
---@param ... any
---@return agentrun.Limit
function Budget:limit(reason, detail, ...)
  local config, key = self.run.config, KEYS[reason]
  local is_share = (self.run.request.batch_caps or ""):find(key, 1, true)
  local name = is_share and SHARES[reason] or options.by_key[key].flag
  local named = ("%s %.14g "):format(name, config.values[key])
  local owner = config.settings:origin(key)
  return { status = "limit", reason = reason, detail = named .. detail:format(...), owner = owner }
end

---@private
---@return agentrun.Limit
function Budget:turn_limit()
  local next_turn = self.run.config.values.max_turns + 1
  return self:limit("turns", "reached: the main agent started turn %d", next_turn)
end

---@return integer
function Budget:spent_tokens()
  local seen = usage.tokens(self.seen.usage) + usage.tokens(self.seen.guessed)
  return math.max(seen, self.run.ledger.tokens) + usage.tokens(self.run.ledger.second)
end

---@private
---@return agentrun.Limit?
function Budget:token_limit()
  local tokens = self:spent_tokens()
  if tokens > self.run.config.values.max_tokens then
    return self:limit("tokens", "exceeded: %d tokens", tokens)
  end
end

---@return number
---@return string? unpriced a model that has no price
function Budget:spent_usd()
  local reported = self.run.ledger:reported()
  local spent_usd, unpriced
  if self.seen.calls > 0 then
    spent_usd, unpriced =
      cost.as_seen(self.seen, self:believes_cost() and reported or nil, self.seen.latest_tokens)
  else
    spent_usd, unpriced = cost.as_reported(reported, self.book)
  end
  return spent_usd + (self.run.ledger.second.cost_usd or 0), unpriced
end

---@private
---@return agentrun.Limit?
function Budget:cost_limit()
  local spent_usd, unpriced = self:spent_usd()
  if unpriced then
    local detail = "cannot be enforced: the model %s has no price; %s"
    local limit = self:limit("cost", detail, unpriced, self.book:remedy(unpriced))
    return tables.merge(limit, { is_certain = true })
  elseif spent_usd > self.run.config.values.max_cost + COST_TOLERANCE_USD then
    return self:limit("cost", "exceeded: $%.4f", spent_usd)
  end
end

--- The limit on tokens or cost that the run has passed.
---@return agentrun.Limit?
function Budget:overspent()
  local values = self.run.config.values
  return values.max_tokens and self:token_limit() or values.max_cost and self:cost_limit() or nil
end

---@private
---@return boolean
function Budget:is_out_of_turns()
  local is_counted = self.runtime.adapter.side_call_headers ~= nil
  return is_counted and self.seen.turns >= (self.run.config.values.max_turns or math.huge)
end

--- The limit that the main agent's next call would run into. Turns win a tie.
---@return agentrun.Limit?
function Budget:next_obstacle()
  local max_turns = self.run.config.values.max_turns or math.huge
  if self:is_out_of_turns() or self.run.ledger.turns >= max_turns then
    return self:turn_limit()
  end
  return self:overspent()
end

--- Any process in the sandbox can send a side call's header. So it is believed only while a
--- subagent may be at work: from the model's call for one until the runtime shows its end.
---@private
---@return boolean
function Budget:has_subagent()
  if not self.runtime.adapter.subagent_tools then
    return true
  elseif self.run.config.values.no_subagents then
    return false
  end
  local account = self.run.ledger
  return math.max(self.subagent_starts, account.subagent_count) > account.ended_subagent_count
end

--- Whether the agent may be waiting for a tool, as far as the gateway can tell.
---@return boolean
function Budget:may_await_tools()
  return self.login == nil or self.seen.awaits_tools
end

--- Tells the gateway what to refuse from now on.
---@private
function Budget:set_gate()
  local overspent = self:overspent()
  self.gate = self:is_out_of_turns() and self:turn_limit() or overspent
  if self.proxy then
    local spares_side_calls = not overspent and self:has_subagent()
    self.proxy:refuse_calls(routes.MODEL, self.gate and self.gate.detail, spares_side_calls)
  end
end

--- The limit that the agent must be stopped for now. While the gateway sees the calls, the agent
--- may use the last one that was allowed, and is stopped when it asks for another.
---@return agentrun.Limit?
function Budget:crossed()
  self:set_gate()
  local max_turns = self.run.config.values.max_turns or math.huge
  return self.refused
    or self.run.ledger.turns > max_turns and self:turn_limit()
    or self.seen.calls == 0 and self:overspent()
    or nil
end

---@param proxy core.Proxy
function Budget:attach(proxy)
  local values = self.run.config.values
  if self.login then
    self.proxy = proxy
    function self.run.ledger.complete_side_call(reported)
      self.seen:complete_side_call(reported)
    end
    proxy:meter(routes.MODEL, {
      strict = values.max_tokens ~= nil or values.max_cost ~= nil,
      has_usage_unasked = self.login.url:find(MISTRAL_URL) ~= nil,
      side_headers = self.runtime.adapter.side_call_headers,
    })
    self:set_gate()
  end
end

---@private
---@param call core.CallEvent
function Budget:count_call(call)
  local run = self.run
  self.seen:add(call, run.config.values.model, self:has_subagent())
  if call.tool and tables.index_of(self.runtime.adapter.subagent_tools or {}, call.tool) then
    self.subagent_starts = self.subagent_starts + 1
  end
  self:set_gate()
  if self.on_progress then
    self.on_progress()
  end
  if self.seen.broken_in_a_row == MAX_BROKEN_IN_A_ROW and not run.stop.halted.done then
    local detail = "the model's response broke off %d times in a row, and %s kept asking again"
    detail = detail:format(MAX_BROKEN_IN_A_ROW, self.runtime.name)
    run.stop:halt({ status = "failed", reason = "incomplete", detail = detail })
  end
end

---@param event core.ProxyEvent
function Budget:observe(event)
  local run = self.run
  if event.type == "response" and event.route == routes.MODEL then
    local was_distant = self:distant_reset()
    self.resets_at = event.limits and resets.in_headers(event.limits, os.time())
    if self.on_progress and (was_distant or self:distant_reset()) then
      self.on_progress()
    end
  elseif event.type == "call" then
    self:count_call(event --[[@as core.CallEvent]])
  elseif event.code == "over_budget" and not self.refused and not run.ledger.done then
    self.refused = self.gate and tables.merge(self.gate, { is_certain = true })
    if self.on_refusal then
      self.on_refusal()
    end
  end
end

--- Gives a process that said nothing of its tokens the `usage` events that it lacks.
---@private
function Budget:speak_for_runtime()
  local counted, before = usage.sum(self.seen.usage), self.settled.seen
  local reported_tokens = usage.tokens(self.run.ledger:reported())
  local was_silent = reported_tokens == self.settled.reported_tokens
  for _, model in ipairs(was_silent and tables.sorted_keys(counted.by_model) or {}) do
    local used = usage.difference(counted.by_model[model], before.by_model[model] or {})
    if usage.tokens(used) > 0 then
      used.model = model
      self.run.publisher:emit(events.make("usage", self.run.log:masked(used)))
    end
  end
  self.settled = { seen = counted, reported_tokens = reported_tokens }
end

--- Completes the run's usage, once a process of the runtime has ended.
function Budget:settle()
  self:speak_for_runtime()
  if self.seen.calls == 0 then
    return
  end
  local account = self.run.ledger
  account:correct(cost.final(self.seen, self.book, account:reported(), self:believes_cost()))
end

--- The failure of an answer that the gateway saw cut off, which a runtime may report as a success.
---@return agentrun.Finding?
function Budget:cut_answer()
  return stops.judge(self.seen.stop_reason)
end

--- When the limit that refused the latest call ends, if that is too far off to wait for.
---@return integer? epoch_s
function Budget:distant_reset()
  return (self.resets_at or 0) > os.time() + MAX_RESET_WAIT_S and self.resets_at or nil
end

--- When the limit that has failed the run ends: by the runtime's word, the last response's
--- headers, or the error's text.
---@param failure agentrun.Failure
---@return integer? epoch_s
function Budget:reset_time(failure)
  return resets.plausible(failure.resets_at)
    or self.resets_at
    or resets.in_message(failure.message, os.time())
end

--- For the `end` event.
---@return table?
function Budget:gateway_report()
  return self.login
    and events.part("gateway", {
      calls = self.seen.calls,
      turns = self.runtime.adapter.side_call_headers and self.seen.turns,
      usage = ledger.shaped(cost.priced(self.seen.usage, self.book)),
      estimated_tokens = usage.tokens(self.seen.guessed),
      estimated_cost_usd = self.seen.guessed.cost_usd,
    })
end

--- A login that the gateway does not carry leaves only the runtime's word, which is no limit.
---@param settings agentrun.Settings
---@param runtime agentrun.Runtime
---@param calls agentrun.CallRoute
local function reject_uncounted(settings, runtime, calls)
  local adapter = runtime.adapter
  local bypasses = calls == "direct" and adapter.provider ~= nil
  for _, key in ipairs({ "max_turns", "max_tokens", "max_cost" }) do
    local is_turns, supports = key == "max_turns", adapter.supports or {}
    local is_seen = calls == "gateway" and (not is_turns or adapter.side_call_headers)
    local is_reported = supports[key] or key == "max_cost" and supports.max_tokens
    local entry, flag = settings.entries[key][1], options.by_key[key].flag
    if entry and bypasses and not (is_turns and is_reported) then
      layer.reject(entry.layer, key, "only the gateway can count this; use --credentials gateway")
    elseif entry and not is_seen and not is_reported then
      layer.reject(entry.layer, key, "%s cannot honour %s; leave it out", runtime.name, flag)
    end
  end
end

--- A runtime with prices of its own may have one for what it takes a model's name to mean.
---@param config agentrun.Configuration
---@param runtime agentrun.Runtime
local function reject_unpriced(config, runtime)
  local book = prices.book(config, runtime.adapter.prices)
  local model = config.values.model
  local has_price = model and book:cost(model, {}) or not model and book.binding[1]
  if
    config.values.max_cost
    and not (has_price or runtime.adapter.prices or reports_cost(runtime, book))
  then
    local owner, named = config.settings:origin("max_cost"), model or runtime.name .. "'s model"
    layer.reject(owner, "max_cost", "%s has no price; %s", named, book:remedy(model))
  end
end

---@alias agentrun.CallRoute "gateway"|"direct"|"replay" how a run's model calls are made

--- Rejects a limit that could not be enforced.
---@param config agentrun.Configuration
---@param runtime agentrun.Runtime
---@param calls agentrun.CallRoute
function budget.check(config, runtime, calls)
  reject_uncounted(config.settings, runtime, calls)
  reject_unpriced(config, runtime)
end

---@param run agentrun.RunState
---@param runtime agentrun.Runtime
---@param live? { login?: agentrun.Login } nil under replay
---@return agentrun.Budget
function budget.open(run, runtime, live)
  local login = live and live.login
  local book = prices.book(run.config, runtime.adapter.prices)
  local self = setmetatable({
    run = run,
    runtime = runtime,
    routes = {},
    login = login and login.mode == "gateway" and login or nil,
    book = book,
    seen = counts.new(book),
    subagent_starts = 0,
    settled = { seen = usage.new(), reported_tokens = 0 },
  }, Budget)
  if self.login then
    budget.check(run.config, runtime, "gateway")
  else
    budget.check(run.config, runtime, live and "direct" or "replay")
  end
  return self
end

return budget
