-- One exchange of a conversation: a prompt, and all that the agent does about it.

local events = require("agentrun.events")
local json = require("agentrun.core.json")
local ledger = require("agentrun.events.ledger")
local standard_verdict = require("agentrun.policies.default")
local system = require("agentrun.core.system")
local tables = require("agentrun.base.tables")
local usage = require("agentrun.events.usage")
local way_out = require("agentrun.verdict.way_out")

local exchange = {}

local INTERRUPTED = "the exchange was interrupted"

---@class agentrun.Prompt
---@field id? string the user's own
---@field text string
---@field images { name: string, media_type: string, bytes: string }[]

---@class agentrun.Exchange
---@field number integer
---@field prompt? agentrun.Prompt nil if the agent woke by itself
---@field is_interrupted? boolean
---@field package run agentrun.RunState
---@field package is_shown boolean
---@field package started_ms integer
local Exchange = {}
Exchange.__index = Exchange

--- Forgets how the last exchange went.
---@param run agentrun.RunState
---@param number integer
---@param prompt? agentrun.Prompt
---@param is_shown boolean whether it has events of its own
---@return agentrun.Exchange
function exchange.begin(run, number, prompt, is_shown)
  run.ledger:begin_exchange()
  if is_shown then
    run.log:emit("exchange_start", { number = number, id = prompt and prompt.id })
  end
  if is_shown and prompt then
    local names = tables.collect(prompt.images, function(image)
      return image.name
    end)
    run.log:emit("prompt", { text = prompt.text, images = json.array(names) })
  end
  local fields = { run = run, number = number, prompt = prompt, is_shown = is_shown }
  fields.started_ms = system.monotonic_ms()
  return setmetatable(fields, Exchange)
end

--- Judges it as a run would be, and closes what it has left open.
---@param facts agentrun.AgentFacts how the runtime ended, or an exit code of 0 while it lives
---@param cause? agentrun.Verdict what stopped it from outside
---@return agentrun.Verdict
function Exchange:finish(facts, cause)
  local run, book = self.run, self.run.ledger
  local seen = tables.merge(book.run, facts)
  seen.exit_code = facts.exit_code
  local judged = standard_verdict(seen)
  if judged.status ~= "finished" and cause then
    judged = cause
  elseif judged.status ~= "finished" and self.is_interrupted then
    judged = { status = "interrupted", detail = INTERRUPTED }
    book:apply({ call = "fail", reason = "incomplete", message = INTERRUPTED })
  end
  if judged.status ~= "finished" then
    book:end_open()
  elseif run.may_give_up then
    judged = way_out.judge(book) or judged
  end
  if self.is_shown then
    run.ledger:record(events.make("exchange_end", {
      number = self.number,
      id = self.prompt and self.prompt.id,
      status = judged.status,
      reason = judged.reason,
      detail = run.redactor:text(judged.detail or ""),
      result = book.run.result ~= "" and book.run.result or nil,
      duration_ms = system.monotonic_ms() - self.started_ms,
      usage = ledger.shaped(usage.sum(book:usage())),
      session_id = book.session_id,
    }))
  end
  return judged
end

return exchange
