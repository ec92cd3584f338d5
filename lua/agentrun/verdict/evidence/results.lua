-- Compares runs of one check, test by test.

local events = require("agentrun.events")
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

--- Whether a check has passed, by its exit code or by `compare = "no_new_failures"`.
---@param entry agentrun.Entry
---@param tried agentrun.Tried
---@param before? agentrun.Tried
---@return boolean
function results.passes(entry, tried, before)
  if not (tried.problem and entry.value.compare and before) then
    return not tried.problem
  end
  local old, failing = results.by_id(before), results.with(tried, "failed")
  local new_failure = tables.find(failing, function(test)
    return (old[test.id] or {}).status ~= "failed"
  end)
  return failing[1] ~= nil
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

--- Pairs each old test that is gone with a new one that stands for it: one of the same name, or,
--- as ids may hold a time or a random number, any new one in a file that has not changed.
---@param old agentrun.TestResult[]
---@param after table<string, agentrun.TestResult>
---@param new agentrun.TestResult[]
---@param is_changed fun(file: string): boolean
---@return table<string, agentrun.TestResult> heirs by old id
local function find_heirs(old, after, new, is_changed)
  local function keys_of(test)
    local is_steady = test.file and not is_changed(test.file)
    return { "name " .. test.name, is_steady and "file " .. test.file or nil }
  end
  local waiting, taken, heirs = {}, {}, {}
  for _, test in ipairs(new) do
    for _, key in ipairs(keys_of(test)) do
      waiting[key] = waiting[key] or {}
      table.insert(waiting[key], test)
    end
  end
  for _, test in ipairs(old) do
    for _, key in ipairs(after[test.id] and {} or keys_of(test)) do
      local queue = waiting[key] or {}
      while queue[1] and not heirs[test.id] do
        local heir = table.remove(queue)
        heirs[test.id], taken[heir] = not taken[heir] and heir or nil, true
      end
    end
  end
  return heirs
end

--- A test's results, and the count that it belongs to.
---@class evidence.Row
---@field test agentrun.Test
---@field kind "fixed"|"still_passing"|"added"|"broken"|"still_failing"|"skipped"|"lost"
---@field is_proving? boolean it passes, and fails on the old code only in its new form

---@param test agentrun.Test
---@param is_old boolean
---@param did_not_load boolean before the agent, the tests that are not in the report could not run
---@return string
local function kind_of(test, is_old, did_not_load)
  local ran = test.before and test.before ~= "skipped"
    or test.original and test.original ~= "skipped"
  if test.after == "failed" then
    return (test.before == "failed" or is_old and not test.before) and "still_failing" or "broken"
  elseif test.after ~= "passed" then
    return ran and "lost" or "skipped"
  elseif test.before == "failed" or is_old and not test.before and did_not_load then
    return "fixed"
  end
  return is_old and test.before ~= "skipped" and "still_passing" or "added"
end

---@param before? agentrun.Tried
---@return boolean
local function could_not_load(before)
  local failing = results.with(before, "failed")
  local file = tables.find(failing, function(test)
    return test.is_file
  end)
  return before ~= nil and before.problem ~= nil and (file ~= nil or not failing[1])
end

--- A row for each test of a check. What stands for a whole file has one only while it fails.
---@param runs evidence.Runs
---@param is_changed fun(file: string): boolean
---@return evidence.Row[]
function results.rows(runs, is_changed)
  local before, after = results.by_id(runs.before), results.by_id(runs.after)
  local original, on_old_code = results.by_id(runs.original), results.by_id(runs.on_old_code)
  local old = tables.concat(
    results.tests(runs.before),
    tables.collect(results.tests(runs.original), function(test)
      return not before[test.id] and test or nil
    end)
  )
  local new = tables.collect(results.tests(runs.after), function(test)
    return not (before[test.id] or original[test.id]) and test or nil
  end)
  local heirs, rows, shown = find_heirs(old, after, new, is_changed), {}, {}
  local did_not_load = could_not_load(runs.before)
  local old_code_fails = runs.on_old_code and runs.on_old_code.problem

  local function add(was, now, is_old)
    local test = events.part("test", {
      check = runs.after.result.name,
      id = (now or was).id,
      file = (now or was).file,
      before = (before[was.id] or {}).status,
      original = (original[was.id] or {}).status,
      after = now and now.status,
      message = now and now.message or (original[was.id] or {}).message,
      is_doubted = false,
    })
    local row = { test = test, kind = kind_of(test, is_old, did_not_load) }
    local with_old_code = now and on_old_code[now.id]
    row.is_proving = test.after == "passed"
      and (
        with_old_code and with_old_code.status == "failed"
        or not with_old_code and old_code_fails and not is_old
      )
    shown[now or was] = true
    table.insert(rows, row)
  end
  for _, test in ipairs(old) do
    local now = after[test.id] or heirs[test.id]
    if now or not test.is_file then
      add(test, now, true)
    end
  end
  for _, test in ipairs(new) do
    if not shown[test] then
      add(test, test, not runs.original and (did_not_load or not runs.before))
    end
  end
  return rows
end

return results
