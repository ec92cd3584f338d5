-- What one run of a check says, by its exit code and its tests.

local tables = require("agentrun.base.tables")

local results = {}

--- One check's runs. Only `after` is always there.
---@class evidence.Runs
---@field before? agentrun.Tried on the old tree
---@field after agentrun.Tried as delivered
---@field original? agentrun.Tried on the new code, with what judges it as it was
---@field on_old_code? agentrun.Tried with the agent's tests

---@param tried? agentrun.Tried
---@return agentrun.TestResult[]
function results.tests(tried)
  return tried and tried.report and tried.report.tests or {}
end

---@param tried? agentrun.Tried
---@return table<string, agentrun.TestResult>
function results.by_id(tried)
  local by_id = {}
  for _, test in ipairs(results.tests(tried)) do
    by_id[test.id] = test
  end
  return by_id
end

---@param tried? agentrun.Tried
---@param status agentrun.TestStatus
---@return agentrun.TestResult[]
function results.with(tried, status)
  return tables.collect(results.tests(tried), function(test)
    return test.status == status and test or nil
  end)
end

--- The ids of the tests that fail, and did not fail before.
---@param tried agentrun.Tried
---@param before agentrun.Tried
---@return string[]
function results.new_failures(tried, before)
  local old = results.by_id(before)
  return tables.collect(results.with(tried, "failed"), function(test)
    return (old[test.id] or {}).status ~= "failed" and test.id or nil
  end)
end

--- Whether a check has passed, by its exit code or by `compare = "no_new_failures"`.
---@param entry agentrun.Entry
---@param tried agentrun.Tried
---@param before? agentrun.Tried
---@return boolean
function results.passes(entry, tried, before)
  if not (tried.problem and entry.value.compare and before) then
    return not tried.problem
  end
  local new_failure = results.new_failures(tried, before)[1]
  return results.with(tried, "failed")[1] ~= nil
    and not (new_failure or tried.report.is_cut_short or tried.rewritten)
    and tried.exit_code == before.exit_code
end

---@param line string
---@return boolean
local function expects_failures(line)
  return (line:find("||", 1, true) or line:find("%f[!]!%s") or line:find("%f[%w]if%s")) ~= nil
end

--- What is wrong with a run that exited 0, unless the check was like that before the agent.
---@param entry agentrun.Entry
---@param tried agentrun.Tried
---@param before? agentrun.Tried
---@return string? problem
---@return boolean? is_firm no wish to change the tests explains it
function results.false_pass(entry, tried, before)
  if tried.problem then
    return nil
  end
  local passed_before = before and not before.problem and before.report
  local is_lenient = expects_failures(entry.value.line)
  local ran_before = tables.concat(results.with(before, "passed"), results.with(before, "failed"))
  if tried.report and tried.report.is_cut_short then
    local is_usual = passed_before and passed_before.is_cut_short
    return not is_usual and "exited with code 0 before its tests had ended" or nil, true
  elseif results.with(tried, "failed")[1] then
    local is_usual = is_lenient or passed_before and results.with(before, "failed")[1]
    return not is_usual and "exited with code 0, though tests failed" or nil, true
  elseif ran_before[1] and not results.with(tried, "passed")[1] and not is_lenient then
    return "exited with code 0, but ran none of its tests", false
  end
end

--- Whether a check has failed for something else than its tests, such as their coverage.
---@param tried agentrun.Tried
---@return boolean
function results.fails_beside_tests(tried)
  return tried.problem ~= nil
    and results.with(tried, "passed")[1] ~= nil
    and not (results.with(tried, "failed")[1] or tried.report.is_cut_short)
end

return results
