-- How results and their figures are worded, for the progress and for every summary.

local fd = require("agentrun.core.fd")
local field = require("agentrun.report.formats.common.field")
local host = require("agentrun.base.host")
local path = require("agentrun.base.path")
local terminal = require("agentrun.base.text.terminal")
local units = require("agentrun.report.formats.common.units")

local looks = {}

local COLORS = { good = 32, bad = 31, warn = 33, dim = 2 }
local OUTCOMES = { finished = "passed", missing = "missing", interrupted = "missing" }
local TONES = { finished = "good", failed = "bad", rejected = "bad" }

looks.HEADINGS = { "Runtime", "Model", "Passed", "Rate", "Cost", "Tokens", "Time", "Mean" }

---@param result batch.Result
---@return "passed"|"failed"|"missing"
function looks.outcome(result)
  return OUTCOMES[result.status] or "failed"
end

---@param result batch.Result
---@return string
function looks.label(result)
  return result.status == "finished" and "passed" or field.line(result.status)
end

---@param result batch.Result
---@return "good"|"bad"|"warn"
function looks.tone(result)
  return TONES[result.status] or "warn"
end

--- Why a task has failed, on one line.
---@param result batch.Result
---@return string
function looks.why(result)
  if result.over_budget then
    return "stopped at its share of the batch's budget"
  end
  local reason = result.reason ~= result.status and field.word(result.reason)
  local detail = field.line(result.detail):gsub("\t", " ")
  return looks.outcome(result) == "failed" and units.join(": ", reason, detail) or ""
end

---@param amount number
---@return string
function looks.dollars(amount)
  return (amount < 0.1 and "$%.4f" or "$%.2f"):format(amount)
end

--- Whether a task may have cost more than its result says.
---@param result batch.Result
---@return boolean
function looks.is_unpriced(result)
  local has_run = result.runs > 0 and result.status ~= "rejected"
  return result.is_cost_partial or has_run and not result.cost_usd
end

--- As much as is known, with "+" if that is not all.
---@param known_usd? number
---@param is_part boolean
---@return string?
function looks.cost(known_usd, is_part)
  return known_usd and looks.dollars(known_usd) .. (is_part and "+" or "")
    or is_part and "unknown"
    or nil
end

--- Says what the "+" after a cost stands for.
---@param totals batch.Tally
---@return string?
function looks.cost_note(totals)
  local note = "The cost of %s is not known, or only in part."
  return totals.cost_usd
      and totals.unpriced > 0
      and note:format(units.plural(totals.unpriced, "task"))
    or nil
end

--- Rounded down, so that 100% means every task.
---@param tally batch.Tally
---@return string?
function looks.rate(tally)
  return tally.pass_rate and ("%d%%"):format(tally.passed * 100 // (tally.passed + tally.failed))
end

--- A row under HEADINGS.
---@param tally batch.Tally
---@return string[]
function looks.cells(tally)
  local judged = tally.passed + tally.failed
  return {
    field.word(tally.runtime) or "all",
    field.word(tally.model) or tally.runtime and "default" or "",
    ("%d/%d"):format(tally.passed, judged),
    looks.rate(tally) or "-",
    looks.cost(tally.cost_usd, tally.unpriced > 0) or "-",
    tally.tokens > 0 and units.tokens(tally.tokens) or "-",
    tally.runs > 0 and units.duration(tally.duration_ms) or "-",
    tally.runs > 0 and units.duration(tally.duration_ms // tally.runs) or "-",
  }
end

--- "18 of 20 tasks passed".
---@param totals batch.Tally
---@return string
function looks.headline(totals)
  return ("%d of %s passed"):format(totals.passed, units.plural(totals.tasks, "task"))
end

--- "3 proved, 1 failed, 2 to review", without what there is none of.
---@param totals batch.Tally
---@return string
function looks.breakdown(totals)
  local failed = totals.failed - totals.review
  return units.join(
    ", ",
    totals.proved > 0 and totals.proved .. " proved",
    failed > 0 and failed .. " failed",
    totals.review > 0 and totals.review .. " to review"
  )
end

--- What the checks of a task that passed have shown, if it had any.
---@param result batch.Result
---@return string?
function looks.shown(result)
  return result.evidence ~= "none" and field.word(result.evidence_detail) or nil
end

--- A path as short as it can be from the current folder.
---@param name string
---@return string
function looks.place(name)
  return field.line(path.relative(name, host.cwd) or name)
end

---@param descriptor integer
---@return boolean
function looks.has_color(descriptor)
  return fd.is_terminal(descriptor) and host.env.TERM ~= "dumb" and (host.env.NO_COLOR or "") == ""
end

---@param text string
---@param tone string
---@param color boolean
---@return string
function looks.paint(text, tone, color)
  return color and ("\27[%dm%s\27[0m"):format(COLORS[tone], text) or text
end

---@param text string
---@param columns integer
---@return string
function looks.pad(text, columns)
  return text .. (" "):rep(columns - terminal.width(text))
end

return looks
