-- All that has gone wrong in a run so far.

local tables = require("agentrun.base.tables")
local verdict = require("agentrun.verdict")

local findings = {}

---@class agentrun.Findings
---@field list agentrun.Finding[]
---@field agent? agentrun.Verdict how the agent itself ended, before checks, policies and hooks
---@field overridden? agentrun.Status what a `verdict` hook has replaced
---@field private redactor agentrun.Redactor
local Findings = {}
Findings.__index = Findings

---@param redactor agentrun.Redactor
---@return agentrun.Findings
function findings.new(redactor)
  return setmetatable({ list = {}, redactor = redactor }, Findings)
end

---@param finding agentrun.Finding
function Findings:add(finding)
  finding.detail = self.redactor:text(finding.detail or "")
  finding.advice = finding.advice and self.redactor:text(finding.advice)
  table.insert(self.list, finding)
end

---@return boolean
function Findings:any()
  return self.list[1] ~= nil
end

--- The verdict as things stand.
---@return agentrun.Decision
function Findings:decide()
  return verdict.of(self.list)
end

--- Whether checks, policies or the changes gave it, so that another attempt supersedes it.
---@param finding agentrun.Finding
---@return boolean
local function is_of_attempt(finding)
  return finding.reason == "check" or finding.status == "review"
end

--- Whether a check or a policy has failed or is in doubt, and another attempt could mend all
--- that is wrong.
---@return boolean
function Findings:are_only_checks()
  local mendable = tables.find(self.list, function(finding)
    return finding.reason == "check" or finding.reason == "tests_changed"
  end)
  return mendable ~= nil and #tables.collect(self.list, is_of_attempt) == #self.list
end

function Findings:forget_checks()
  self.list = tables.collect(self.list, function(finding)
    return not is_of_attempt(finding) and finding
  end)
end

--- Replaces the findings that a `verdict` hook may lift with its answer.
---@param answer any
---@param hook agentrun.Layer
---@return string? problem what is wrong with the answer
function Findings:overrule(answer, hook)
  local standing, problem = verdict.overrule(self.list, answer, hook)
  if standing then
    self.overridden = self.overridden or self:decide().status
    self.list = standing
  end
  return problem
end

return findings
