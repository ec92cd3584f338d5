-- Finds the hidden tests that the checks have passed without. A runner may name the files that it
-- ran. Any other file is spoilt in a copy, and a check that reaches it then fails.

local canary = require("agentrun.verdict.evidence.canary")
local names = require("agentrun.verdict.evidence.names")
local results = require("agentrun.verdict.evidence.results")
local tables = require("agentrun.base.tables")
local words = require("agentrun.verdict.evidence.words")

local hidden = {}

local ADVICE = "Lay out the folder of --hidden-tests like the project, with the tests where a "
  .. "check looks for them."

--- More tests than this share their runs.
local MAX_TRIALS = 4

--- It is no program in any language, and nothing that a test expects.
local NONSENSE = ") } ] this file is spoilt on purpose\n"

local has_test_name = names.matcher("test_*.* *_test.* *.test.* *_spec.* *.spec.* *Test.* *.bats")

---@param name string
---@return boolean
local function is_code(name)
  return names.is_source(name) or name:find("%.bats$") ~= nil
end

---@param name string
---@return boolean
local function is_test(name)
  return is_code(name) and has_test_name(name:match("[^/]*$"))
end

---@class evidence.Seen
---@field has_run fun(name: string): boolean
---@field is_passed_over fun(name: string): boolean the runner of its language has named all it ran

--- What the runners have said, before the agent or after.
---@param site evidence.Site
---@param roles evidence.Roles
---@param cases evidence.Case[]
---@return evidence.Seen
local function ask_runners(site, roles, cases)
  local files, endings, compiled, are_all_named = {}, {}, {}, true
  local is_source = tables.set(tables.concat(site.list_before(), site.hidden))
  for _, case in ipairs(cases) do
    local tests = tables.concat(results.tests(case.before), results.tests(case.after))
    if not tests[1] and case.is_tried and roles.reached[case.entry].has_other then
      are_all_named = false
    end
    for _, test in ipairs(tests) do
      local file = test.file
      if file then
        files[file], endings[file:match("[^.]*$")] = true, true
        compiled[names.stem(file)] = compiled[names.stem(file)] or not is_source[file]
      else
        are_all_named = false
      end
    end
  end
  return {
    has_run = function(name)
      return files[name] or compiled[names.stem(name)] or false
    end,
    is_passed_over = function(name)
      return are_all_named and endings[name:match("[^.]*$")] == true
    end,
  }
end

--- Whether a check fails once these files are spoilt. A linter's failure would show nothing.
---@param site evidence.Site
---@param roles evidence.Roles
---@param cases evidence.Case[]
---@param group string[]
---@return boolean
local function is_reached(site, roles, cases, group)
  local files = {}
  for _, name in ipairs(group) do
    files[name] = canary.failing_at_the_start(name, site.read_hidden(name)) or NONSENSE
  end
  local function keeps()
    return true
  end
  local tried = site.start({ keeps = keeps, files = files })()
  return nil
    ~= tables.find(cases, function(case)
      local reached, spoilt = roles.reached[case.entry], tried[case.entry]
      local only_lints = reached.has_linter and not reached.has_other
      local has_more_failures = results.new_failures(spoilt, case.after)[1] ~= nil
      local has_failed = spoilt.problem and not results.passes(case.entry, spoilt, case.after)
      return not only_lints and (has_failed or has_more_failures)
    end)
end

--- Deals the files out into groups that are each tried in one run.
---@param files string[]
---@return string[][]
local function groups_of(files)
  local groups = {}
  for index, name in ipairs(files) do
    local at = (index - 1) % MAX_TRIALS + 1
    groups[at] = tables.concat(groups[at] or {}, { name })
  end
  return groups
end

--- Files that are named as tests must be reached themselves. Helpers and data are asked about only
--- if no such test is.
---@param site evidence.Site
---@param roles evidence.Roles
---@param cases evidence.Case[]
---@return string[] unreached
---@return boolean is_any_reached
local function find_unreached(site, roles, cases)
  local seen = ask_runners(site, roles, cases)
  local is_any_reached = tables.find(site.hidden, seen.has_run) ~= nil
  local unreached, unknown, others = {}, {}, {}
  for _, name in ipairs(site.hidden) do
    if not is_test(name) then
      table.insert(others, name)
    elseif not seen.has_run(name) then
      -- A test that has run may have imported it.
      table.insert(seen.is_passed_over(name) and not is_any_reached and unreached or unknown, name)
    end
  end
  for _, group in ipairs(groups_of(unknown)) do
    if is_reached(site, roles, cases, group) then
      is_any_reached = true
    else
      unreached = tables.concat(unreached, group)
    end
  end
  if not is_any_reached and others[1] then
    is_any_reached = is_reached(site, roles, cases, others)
    unreached = (is_any_reached or unreached[1]) and unreached or others
  end
  table.sort(unreached)
  return unreached, is_any_reached
end

--- Hidden code of which nothing is reached fails the run. Any less is said in the evidence, since a
--- test may be left out on purpose, and spoilt data may be read to no effect.
---@param site evidence.Site
---@param roles evidence.Roles
---@param cases evidence.Case[] all have passed
---@param found evidence.Conclusion is added to
function hidden.account(site, roles, cases, found)
  local unreached, is_any_reached = find_unreached(site, roles, cases)
  if not unreached[1] then
    return
  end
  local named = words.some(unreached)
  found.event.summary = ("%s; no check depends on the hidden %s"):format(found.event.summary, named)
  if not is_any_reached and tables.find(unreached, is_code) then
    local detail = "no check ran the hidden tests: " .. named
    local finding = { status = "failed", reason = "setup", detail = detail, advice = ADVICE }
    table.insert(found.findings, finding)
  end
end

return hidden
