-- Finds out that the checks have passed without coming across the hidden tests.

local names = require("agentrun.verdict.evidence.names")
local results = require("agentrun.verdict.evidence.results")
local tables = require("agentrun.base.tables")
local words = require("agentrun.verdict.evidence.words")

local hidden = {}

local ADVICE = "Lay out the folder of --hidden-tests like the project, with the tests where a "
  .. "check looks for them."

local is_named_as_test = names.matcher("test_*.* *_test.* *.test.* *_spec.* *.spec.*")

--- The files whose tests were run, before the agent or after.
---@param roles evidence.Roles
---@param cases evidence.Case[]
---@return table<string, true>? files nil if a check may have run others too
local function files_run(roles, cases)
  local files = {}
  for _, case in ipairs(cases) do
    local tests = tables.concat(results.tests(case.before), results.tests(case.after))
    if not tests[1] and case.is_tried and roles.reached[case.entry].has_other then
      return nil
    end
    for _, test in ipairs(tests) do
      if not test.file then
        return nil
      end
      files[test.file] = true
    end
  end
  return files
end

--- It takes hidden files that are plainly tests, in a language whose runner has named its files.
---@param site evidence.Site
---@param roles evidence.Roles
---@param cases evidence.Case[] all have passed
---@return agentrun.Finding?
function hidden.find_unused(site, roles, cases)
  local files = site.hidden[1] and files_run(roles, cases)
  if not files then
    return nil
  end
  local is_source, endings, compiled = tables.set(site.list_before()), {}, {}
  for file in pairs(files) do
    endings[file:match("[^.]*$")] = true
    compiled[names.stem(file)] = compiled[names.stem(file)] or not is_source[file]
  end
  local used = tables.find(site.hidden, function(name)
    return files[name] or compiled[names.stem(name)]
  end)
  local unused = tables.collect(not used and site.hidden or {}, function(name)
    return is_named_as_test(name) and endings[name:match("[^.]*$")] and name or nil
  end)
  local detail = "no check ran the hidden tests: " .. words.some(unused)
  return unused[1] and { status = "failed", reason = "setup", detail = detail, advice = ADVICE }
end

return hidden
