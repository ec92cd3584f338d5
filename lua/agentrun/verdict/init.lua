-- Collects what went wrong in a run, and decides how it ends.

local RANK = require("agentrun.config.layer").RANK
local lazy_require = require("agentrun.base.lazy_require")
local tables = require("agentrun.base.tables")

local calls = lazy_require("agentrun.events.calls")

local verdict = {}

--- Something that keeps a run from being finished.
---@class agentrun.Finding: agentrun.Verdict
---@field owner? agentrun.Layer whose limit, check or policy it is; nil for the agent's own failure
---@field advice? string in place of the usual one for its reason
---@field fixed? boolean no hook can lift it, as when the run was cut short
---@field exit_code? integer in place of the status's
---@field signal? integer the one that interrupted the run

---@class agentrun.Decision: agentrun.Finding
---@field exit_code integer
---@field retryable boolean

local EXIT_CODES = { finished = 0, failed = 1, rejected = 2, timeout = 3, limit = 4, review = 5 }

--- The first of these that applies is the verdict. No hook can lift the first three.
local PRECEDENCE = {
  interrupted = 1,
  rejected = 2,
  script = 3,
  protected = 3,
  timeout = 4,
  limit = 5,
  failed = 6,
  review = 7,
}
local LAST_FIXED = 3

local RETRYABLE = { rate_limit = true, network = true, incomplete = true, idle = true }

local DEFAULT_REASONS = { failed = "check", timeout = "timeout", limit = "turns" }

---@param finding agentrun.Finding
---@return integer
local function precedence(finding)
  return math.min(
    PRECEDENCE[finding.status],
    finding.status == "failed" and PRECEDENCE[finding.reason] or PRECEDENCE.review
  )
end

---@param word any
---@return boolean
function verdict.is_status(word)
  return EXIT_CODES[word] ~= nil or word == "interrupted"
end

--- The finding that decides, or a verdict of "finished".
---@param findings agentrun.Finding[]
---@return agentrun.Decision
function verdict.of(findings)
  local first = tables.sorted_by(findings, precedence)[1] or { status = "finished", detail = "" }
  local decided = tables.merge(first)
  if decided.retryable == nil then
    decided.retryable = RETRYABLE[decided.reason] or false
  end
  decided.exit_code = decided.exit_code or EXIT_CODES[decided.status]
  return decided
end

---@param finding agentrun.Finding
---@param hook agentrun.Layer
---@return boolean
local function may_lift(finding, hook)
  local owner = finding.owner
  if finding.fixed or precedence(finding) <= LAST_FIXED or owner and owner.rank > hook.rank then
    return false
  end
  return not owner or owner.rank < RANK.rules or owner.script == hook.script
end

--- What a `verdict` hook returned, as a finding of its own; nil for "finished".
---@param answer any
---@param proposed agentrun.Finding
---@param hook agentrun.Layer
---@return agentrun.Finding?, string?
local function read_answer(answer, proposed, hook)
  local status = type(answer) == "table" and answer.status
  if status == "finished" then
    return nil
  elseif not DEFAULT_REASONS[status] then
    return nil, 'return nothing, or a status of "finished", "failed", "timeout" or "limit"'
  elseif answer.reason ~= nil and not calls.reason(answer.reason) then
    return nil, ("%s is not one of the reasons that a run can end with"):format(answer.reason)
  end
  local kept = status == proposed.status and proposed or {}
  local finding = {
    status = status,
    reason = answer.reason or kept.reason or DEFAULT_REASONS[status],
    detail = tostring(
      answer.detail or kept.detail or "the verdict hook of " .. hook.name .. " said so"
    ),
    owner = hook,
    resets_at = kept.resets_at,
  }
  if type(answer.retryable) == "boolean" then
    finding.retryable = answer.retryable
  end
  return finding
end

--- Replaces the findings that a hook may lift with its answer.
---@param findings agentrun.Finding[]
---@param answer any
---@param hook agentrun.Layer
---@return agentrun.Finding[]?, string?
function verdict.overrule(findings, answer, hook)
  local proposed = verdict.of(findings)
  if
    type(answer) == "table"
    and answer.status == proposed.status
    and (proposed.status == "finished" or not may_lift(proposed, hook))
  then
    return findings
  end
  local own, message = read_answer(answer, proposed, hook)
  if message then
    return nil, message
  end
  local standing = tables.collect(findings, function(finding)
    return not may_lift(finding, hook) and finding
  end)
  return tables.concat(standing, { own })
end

return verdict
