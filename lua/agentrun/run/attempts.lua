-- --attempts: sends failed checks back to the agent, under one baseline, budget and clock.

local catalog = require("agentrun.verdict.policy.catalog")
local clocks = require("agentrun.run.clocks")
local json = require("agentrun.core.json")
local system = require("agentrun.core.system")
local tables = require("agentrun.base.tables")

local attempts = {}

--- The failures beyond these are only counted, so that the prompt stays of a readable size.
local MAX_SHOWN_FAILURES = 10

local REQUEST = "%s\n\nFix the cause, without weakening what is checked. This is attempt %d of %d."
local HIDDEN = "It ran with further tests, which you cannot see, so its output is not shown."
local DOUBT = "The checks must pass with the tests, settings, scripts and dependencies as they "
  .. "were before you began, but %s. Put back what you changed of those; new tests are welcome."

---@class agentrun.Attempts
---@field private run agentrun.RunState
---@field private checkout agentrun.Checkout
---@field private driver agentrun.Driver
---@field private number integer of the one that has just been judged
local Attempts = {}
Attempts.__index = Attempts

---@param run agentrun.RunState
---@param checkout agentrun.Checkout
---@param driver agentrun.Driver
---@return agentrun.Attempts
function attempts.begin(run, checkout, driver)
  return setmetatable({ run = run, checkout = checkout, driver = driver, number = 1 }, Attempts)
end

--- Whether what a check or a policy says could come from hidden tests. A script's policy is shown
--- every result. The built-in ones repeat none, but under --clean-checks they read those files.
---@param check agentrun.CheckResult
---@param values table
---@return boolean
local function may_know_hidden(check, values)
  if check.kind == "check" then
    return true
  elseif check.name == "review" or check.name == "output_schema" then
    return false
  end
  return values.clean_checks == true or not tables.index_of(catalog.names, check.name)
end

--- Under --hidden-tests, a check's output and the names of its tests would give those away.
---@param run agentrun.RunState
---@return string
local function describe_failures(run)
  local has_hidden = run.config.values.hidden_tests[1] ~= nil
  local failed = tables.collect(run.ledger.run.checks, function(check)
    if not check.passed then
      local detail = has_hidden and may_know_hidden(check, run.config.values) and HIDDEN
        or check.detail
      local ending = detail == "" and "." or ":\n" .. detail
      return ("The %s `%s` failed%s"):format(check.kind, check.name, ending)
    end
  end)
  for _, finding in ipairs(run.findings.list) do
    if finding.reason == "tests_changed" then
      table.insert(failed, DOUBT:format(has_hidden and "they do not" or finding.detail))
    end
  end
  local shown = table.move(failed, 1, math.min(#failed, MAX_SHOWN_FAILURES), 1, {})
  if #failed > #shown then
    table.insert(shown, ("%d more failed."):format(#failed - #shown))
  end
  return table.concat(shown, "\n\n")
end

--- A runtime that cannot resume has forgotten the task, but its work is still in the workdir.
---@private
---@return agentrun.Job
function Attempts:next_job()
  local job, ledger = assert(self.driver.job), self.run.ledger
  local failures = json.repair_utf8(describe_failures(self.run)):gsub("%z", "")
  local request = REQUEST:format(failures, self.number, self.run.config.values.attempts)
  if (job.runtime.adapter.supports or {}).resume and ledger.session_id then
    local prompt = "Your work was checked.\n\n" .. request
    return tables.merge(job, { prompt = prompt, resume = ledger.session_id, images = {} })
  end
  local reminder = "An earlier attempt at this task has left its changes in place."
  return tables.merge(job, { prompt = table.concat({ job.prompt, reminder, request }, "\n\n") })
end

--- Whether the agent finished, and checks or policies are all that is wrong.
---@private
---@return boolean
function Attempts:is_due()
  local run = self.run
  return self.driver.job ~= nil
    and self.number < (run.config.values.attempts or 1)
    and run.findings:are_only_checks()
    and not run.stop.halted.done
    and run.findings.agent.status == "finished"
end

---@private
function Attempts:prepare_next()
  local run = self.run
  self.number = self.number + 1
  local job = self:next_job()
  self.checkout:start_over()
  self.driver:take(job, self.checkout.confined)
  run.stop:check()

  if self.checkout.note then
    self.checkout.note:reopen()
  end
  run.findings:forget_checks()
  local message = ("attempt %d of %d"):format(self.number, run.config.values.attempts)
  run.log:notice("info", "attempt", message)
  run.log:emit("prompt", { text = job.prompt, images = json.array() })
end

--- Prepares another attempt, if one is called for and the limits allow it.
---@return boolean
function Attempts:advance()
  local run = self.run
  if not self:is_due() then
    return false
  end
  local obstacle
  if system.monotonic_ms() >= (run.stop.deadline_ms or math.huge) then
    obstacle = clocks.timeout_finding(run.config, "timeout")
  else
    obstacle = run.budget:next_obstacle()
  end
  if obstacle then
    run.findings:add(obstacle)
    run.findings.agent = obstacle
    return false
  end
  -- Checks run the agent's code, and what that did to protected paths ends the run.
  self.checkout:close_checks()
  self.checkout:audit()
  return self:is_due() and run:attempt(self.prepare_next, self)
end

return attempts
