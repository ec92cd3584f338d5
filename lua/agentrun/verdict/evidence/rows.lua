-- Compares the runs of one check, test by test.

local events = require("agentrun.events")
local results = require("agentrun.verdict.evidence.results")
local tables = require("agentrun.base.tables")

local rows = {}

--- Pairs each old test that is gone with a new one that stands for it: one of the same name, or,
--- as ids may hold a time or a random number, any new one in a file that has not changed.
--- A file that does not load stands for none.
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
    for _, key in ipairs(test.is_file and {} or keys_of(test)) do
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
---@field is_dodged? boolean it ran before and passes, but in its old form it no longer runs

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

---@param tried? agentrun.Tried
---@return boolean
local function could_not_load(tried)
  local failing = results.with(tried, "failed")
  local file = tables.find(failing, function(test)
    return test.is_file
  end)
  return tried ~= nil and tried.problem ~= nil and (file ~= nil or not failing[1])
end

--- A row for each test of a check. What stands for a whole file has one only while it fails.
---@param runs evidence.Runs
---@param is_changed fun(file: string): boolean
---@return evidence.Row[]
function rows.of(runs, is_changed)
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
  local heirs, list, shown = find_heirs(old, after, new, is_changed), {}, {}
  local did_not_load = could_not_load(runs.before)
  local is_original_whole = next(original) ~= nil and not assert(runs.original).problem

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
    row.is_dodged = test.after == "passed"
      and after[was.id] ~= nil
      and (test.before or "skipped") ~= "skipped"
      and (test.original or "skipped") == "skipped"
      and is_original_whole
      and not was.is_file
    if test.after == "passed" and on_old_code[now.id] then
      row.is_proving = on_old_code[now.id].status == "failed"
    elseif test.after == "passed" then
      row.is_proving = not is_old and could_not_load(runs.on_old_code)
    end
    shown[now or was] = true
    table.insert(list, row)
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
  return list
end

return rows
