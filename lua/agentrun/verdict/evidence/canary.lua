-- A canary is a test that must fail. If a check passes with one, it would pass with anything.

local diff = require("agentrun.base.text.diff")
local names = require("agentrun.verdict.evidence.names")
local results = require("agentrun.verdict.evidence.results")
local system = require("agentrun.core.system")
local tables = require("agentrun.base.tables")

local canary = {}

local MAX_READ_FILES = 300
local MAX_PLAIN_PROGRAMS = 3

local AFTER_MAIN = [[
#define main main_of_the_test
%s
#undef main
#include <stdlib.h>
int main(int count, char **words) {
  ((int (*)(int, char **))(void (*)(void))main_of_the_test)(count, words);
  %s;
  return 0;
}
]]

local BEFORE_MAIN = [[

#include <stdlib.h>
__attribute__((constructor(101))) static void fail_at_the_start(void) { abort(); }
]]

--- For a test that is a plain program: how it is made to fail at its end, and in its own exits.
local ENDINGS = {
  py = { text = "%s\nassert False\n", exit = "exit((%s, 9)[-1])" },
  js = { text = "%s\n;throw new Error('must fail');\n", exit = "exit((%s, 9))" },
  rb = { text = "%s\nraise 'must fail'\n", exit = "exit([%s, 9].last)" },
  lua = { text = "%s\nassert(false)\n", exit = "exit(select(-1, %s, 9))" },
  c = { text = AFTER_MAIN, exit = "exit(((void)(%s), 9))" },
}
ENDINGS.mjs, ENDINGS.cjs, ENDINGS.ts = ENDINGS.js, ENDINGS.js, ENDINGS.js
ENDINGS.cc, ENDINGS.cpp = ENDINGS.c, ENDINGS.c

--- Only new code with one of these is worth a run of its own for each such program.
local ENDS_OR_MUTES = { "exit", "quit", "kill", "exec", "ndebug", "define%s+assert", "assert%s*=" }

---@class evidence.Canary
---@field path string
---@field text string
---@field token? string in its test's name; nil if it only makes a plain program fail
---@field control? string the same program, made to fail at its start

--- The test files, first those that have to do with what failed before.
---@param site evidence.Site
---@param roles evidence.Roles
---@param tried agentrun.Tried
---@return fun(): string?, string?
local function test_files(site, roles, tried)
  local tests = tables.concat(results.with(tried, "failed"), results.with(tried, "passed"))
  local reported = tables.unique(tables.collect(tests, function(test)
    return test.file
  end))
  local others = tables.collect(reported[1] and {} or site.list_before(), function(name)
    return (roles.by_name(name) == "test" or roles.has_inline(name)) and name or nil
  end)
  local wanted, texts = tests[1] and tests[1].name, {}
  local chosen = table.move(tables.concat(reported, others), 1, MAX_READ_FILES, 1, {})
  chosen = tables.sorted_by(chosen, function(name)
    texts[name] = not reported[1] and site.read(name, "before")
    return wanted and texts[name] and texts[name]:find(wanted, 1, true) and 0 or 1
  end)
  local index = 0
  return function()
    index = index + 1
    return chosen[index],
      chosen[index] and (texts[chosen[index]] or site.read(chosen[index], "before"))
  end
end

--- A failing test for the runner that a check was seen to use.
---@param site evidence.Site
---@param roles evidence.Roles
---@param tried? agentrun.Tried
---@param shape evidence.Shape what it will be laid over
---@return evidence.Canary?
function canary.for_runner(site, roles, tried, shape)
  local runners = tables.collect(site.runners, function(runner)
    local is_seen = tried and tried.report and tables.index_of(tried.report.runners, runner.name)
    return is_seen and runner.canary and runner or nil
  end)
  if not (tried and runners[1]) then
    return nil
  end
  local token = "t" .. system.random_hex(6)
  for name, text in test_files(site, roles, tried) do
    if roles.has_inline(name) and not roles.of[name] then
      text = shape.files[name] or site.read(name, "after")
    end
    for _, runner in ipairs(text and runners or {}) do
      local file, content = runner.canary({ path = name, text = text }, token)
      if file and content then
        return { path = file, text = content, token = token }
      end
    end
  end
end

---@param site evidence.Site
---@param roles evidence.Roles
---@return boolean
local function may_end_early(site, roles)
  return nil
    ~= tables.find(site.changes, function(change)
      local after = not roles.of[change.path] and site.read(change.path, "after")
      local old = after and diff.lines(site.read(change.path, "before") or "")
      return after
        and tables.find(diff.hunks(old or {}, diff.lines(after)), function(hunk)
          local added = table.concat(hunk.added):lower()
          return tables.find(ENDS_OR_MUTES, function(pattern)
            return added:find(pattern)
          end)
        end)
    end)
end

--- A source in C that still compiles, and fails any program that has it, once that is run.
---@param name string
---@param text? string
---@return string?
function canary.failing_at_the_start(name, text)
  return text and ENDINGS[name:match("%.(%a+)$")] == ENDINGS.c and text .. BEFORE_MAIN or nil
end

---@param name string
---@param text? string
---@return evidence.Canary?
local function failing_at_the_end(name, text)
  local ending = ENDINGS[name:match("%.(%a+)$")]
  if not (ending and text) or ending == ENDINGS.c and not text:find("%f[%w_]main%s*%(") then
    return nil
  end
  local control = canary.failing_at_the_start(name, text)
  text = text:gsub("%f[%a]exit%s*(%b())", function(arguments)
    return ending.exit:format(arguments:match("^%((.*%S.*)%)$") or "0")
  end)
  local failing = text:find("%f[%w_]assert%s*%(") and "assert(!words)" or "exit(9)"
  return { path = name, text = ending.text:format(text, failing), control = control }
end

--- One for each test that is a plain program, which only its exit code speaks for.
---@param site evidence.Site
---@param roles evidence.Roles
---@param entry agentrun.Entry
---@param before agentrun.Tried
---@return evidence.Canary[]
function canary.for_programs(site, roles, entry, before)
  local programs = tables.collect(results.tests(before), function(test)
    return test.is_file and test.file or nil
  end) --[[@as string[] ]]
  local has_own_runner = before.report and not tables.index_of(before.report.runners, "ctest")
  if has_own_runner and not programs[1] or not may_end_early(site, roles) then
    return {}
  end
  for _, name in ipairs(not has_own_runner and site.list_before() or {}) do
    -- Whether the check runs a compiled one is found out by its control.
    local may_run = roles.by_name(name) == "test"
      and (
        ENDINGS[name:match("%.(%a+)$")] == ENDINGS.c
        or before.output:find(names.stem(name), 1, true)
      )
    programs[#programs + 1] = (roles.reached[entry].roles[name] or may_run) and name or nil
  end
  local last_shown_first = tables.sorted_by(programs, function(name)
    return -(before.output:match(".*()" .. names.stem(name):gsub("%p", "%%%0")) or 0)
  end)
  local canaries = tables.collect(last_shown_first, function(name)
    return failing_at_the_end(name, site.read(name, "before"))
  end)
  return table.move(canaries, 1, MAX_PLAIN_PROGRAMS, 1, {})
end

--- What became of a canary in a run: nil if that does not show.
---@param planted evidence.Canary
---@param tried agentrun.Tried
---@return agentrun.TestStatus?
function canary.result(planted, tried)
  if not planted.token then
    return tried.problem and "failed" or nil
  end
  local test = tables.find(results.tests(tried), function(test)
    return test.id:find(planted.token, 1, true)
  end)
  return test and test.status
end

return canary
