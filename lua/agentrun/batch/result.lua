-- A task's result: how its latest run ended, and what all its runs have taken together.

local change_list = require("agentrun.events.change_list")
local events = require("agentrun.events")
local field = require("agentrun.report.formats.common.field")
local json = require("agentrun.core.json")
local tables = require("agentrun.base.tables")
local units = require("agentrun.report.formats.common.units")

local result = { VERSION = 1 }

local MAX_DETAIL_BYTES = 2000

-- stylua: ignore
local SHAPE = json.shape({
  "version", "id", "definition", "runtime", "model", "used_model", "status", "reason", "detail",
  "retryable", "over_budget", "runs", "retried", "cost_usd", "tokens", "duration_ms", "changes",
  "run_id", "time", "evidence", "evidence_detail", "is_cost_partial", "resets_at",
})

---@class batch.Result
---@field version integer
---@field id string
---@field definition string
---@field runtime string
---@field model? string the one that was asked for
---@field used_model? string the one that the main agent called first
---@field status agentrun.Status|"missing"
---@field reason? string
---@field detail string
---@field evidence? string
---@field evidence_detail? string
---@field retryable boolean
---@field resets_at? string when the usage limit that stopped it ends
---@field over_budget boolean the batch's budget stopped it, not a limit of its own
---@field runs integer
---@field retried integer how many of --retries it has used
---@field cost_usd? number
---@field is_cost_partial? true some of its tokens have no price
---@field tokens integer
---@field duration_ms integer
---@field changes? table<"files"|"added_lines"|"removed_lines"|"ignored", integer?>
---@field run_id? string
---@field time? string when it ended
---@field caps? table<string, number> while it runs: what the budget has cut its limits to
---@field folder? string in a summary: where its files are

--- Gives a result's fields their order in JSON.
---@param fields table
---@return batch.Result
function result.shaped(fields)
  return setmetatable(fields, SHAPE)
end

--- Whether a decoded file has all that the rest of the code counts on.
---@param found table
---@return boolean
function result.is_sound(found)
  for _, key in ipairs({ "runs", "retried", "tokens", "duration_ms" }) do
    if math.type(found[key]) ~= "integer" then
      return false
    end
  end
  for _, key in ipairs({ "id", "definition", "runtime", "status", "detail", "time" }) do
    if type(found[key]) ~= "string" then
      return false
    end
  end
  return type(found.cost_usd or 0) == "number" and type(found.changes or {}) == "table"
end

--- The result of a task that has not run.
---@param task { id: string, definition: string, runtime: string, model?: string }
---@return batch.Result
function result.missing(task)
  return result.shaped({
    version = result.VERSION,
    id = task.id,
    definition = task.definition,
    runtime = task.runtime,
    model = task.model,
    status = "missing",
    detail = "",
    retryable = false,
    over_budget = false,
    runs = 0,
    retried = 0,
    tokens = 0,
    duration_ms = 0,
  })
end

---@param found batch.Result
---@param settings batch.Settings
---@return boolean
function result.wants_retry(found, settings)
  return found.retryable and found.status ~= "finished" and found.retried < settings.retries
end

--- A run that never started, was stopped from outside, or could not write its files has not settled
--- its task.
---@param found batch.Result
---@return boolean
function result.is_judged(found)
  return found.status ~= "interrupted" and found.status ~= "rejected" and found.reason ~= "usage"
end

---@param found? batch.Result
---@param settings batch.Settings
---@return boolean
function result.is_done(found, settings)
  if not found or found.status == "finished" then
    return found ~= nil
  end
  return result.is_judged(found)
    and not (found.over_budget or settings.rerun_failed or result.wants_retry(found, settings))
end

--- What stands for a run until it has ended.
---@param task batch.Task
---@param previous? batch.Result
---@param settings batch.Settings
---@return batch.Result
function result.begin(task, previous, settings)
  local begun = result.missing(tables.merge(task, { model = task.given.model }))
  begun.status, begun.reason, begun.runs = "interrupted", "signal", 1
  begun.time = events.timestamp()
  if previous then
    begun.runs, begun.duration_ms = previous.runs + 1, previous.duration_ms
    begun.cost_usd, begun.tokens = previous.cost_usd, previous.tokens
    begun.is_cost_partial = previous.is_cost_partial
    begun.retried = result.wants_retry(previous, settings) and previous.retried + 1
      or previous.status == "interrupted" and previous.retried
      or 0
  end
  return begun
end

--- Adds what some model calls have taken.
---@param begun batch.Result
---@param usage table
function result.charge(begun, usage)
  local tokens = (units.input_total(usage) or 0) + (usage.output_tokens or 0)
  begun.tokens = begun.tokens + math.floor(tokens)
  local cost_usd = units.known_cost_usd(usage)
  if tokens > 0 and not usage.cost_usd then
    begun.is_cost_partial = true
  end
  if cost_usd then
    begun.cost_usd = (begun.cost_usd or 0) + cost_usd
  end
end

---@param begun batch.Result
---@param ending agentrun.Event
local function add_ending(begun, ending)
  local gateway = ending.gateway or {}
  begun.status, begun.reason, begun.time = ending.status, ending.reason, ending.time
  begun.detail = field.head(field.text(ending.detail), MAX_DETAIL_BYTES)
  begun.evidence, begun.evidence_detail = ending.evidence, ending.evidence_detail
  begun.retryable, begun.resets_at = ending.retryable == true, ending.resets_at
  begun.over_budget = ending.status == "limit"
    and (begun.caps or {})["max_" .. ending.reason] ~= nil
  begun.duration_ms = begun.duration_ms + ending.duration_ms
  result.charge(
    begun,
    { output_tokens = gateway.estimated_tokens, cost_usd = gateway.estimated_cost_usd }
  )
  result.charge(begun, ending.usage)
end

---@param begun batch.Result
---@param event agentrun.Event
function result.add(begun, event)
  if event.type == "start" then
    begun.runtime, begun.model, begun.run_id = event.runtime, event.model, event.run_id
  elseif event.type == "usage" and not event.parent then
    begun.used_model = begun.used_model or field.word(event.model)
  elseif event.type == "changes" then
    local work, ignored = change_list.split(event.files)
    local counts = { files = #work, ignored = ignored[1] and #ignored }
    begun.changes = tables.merge(units.line_totals(work), counts)
  elseif event.type == "end" then
    add_ending(begun, event)
  end
end

return result
