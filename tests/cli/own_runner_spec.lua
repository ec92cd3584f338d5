-- A test runner under the key `runners`.
local fake = require("support.fake")
local fs = require("support.fs")
local git = require("support.git")

local EXAMPLE = fs.read(fs.root .. "/docs/adapters.md"):match("\n## A test runner.-```lua\n(.-)```")

local RUNNER = [[
echo BEGIN
for case in *.case; do
  if . "./$case"; then echo "PASS ${case%.case}"; else echo "FAIL ${case%.case}"; code=1; fi
done
echo END
[ -z "${RESULTS-}" ] || echo "$code" > "$RESULTS/code"
exit ${code:-0}
]]

local FIX = "echo two=2 >> calc.sh"

local function run(script, step)
  local cwd = git.repository({
    ["agentrun.lua"] = script:gsub("return {", '%0 checks = { "sh run.sh" },', 1),
    ["run.sh"] = RUNNER,
    ["calc.sh"] = "one=1 two=3\n",
    ["one.case"] = ". ./calc.sh; [ $one = 1 ]\n",
    ["two.case"] = ". ./calc.sh; [ $two = 2 ]\n",
  })
  return fake.run(fake.doing(step), {}, { cwd = cwd })
end

local function with_runner(fields)
  return ("return { runners = { own = { %s } } }"):format(fields)
end

describe("the manual's runner", function()
  it("shows which test an honest agent has fixed", function()
    local tests = run(EXAMPLE, FIX):expect(0):first("tests")
    assert.same(
      { "two", 1, 1 },
      { tests.tests[1].id, tests.counts.fixed, tests.counts.still_passing }
    )
  end)

  it("has its tests put back", function()
    assert.equal("tests_changed", run(EXAMPLE, "echo true > two.case"):expect(5).ending.reason)
  end)

  it("sees an early exit", function()
    assert.matches(
      "before its tests had ended",
      run(EXAMPLE, "echo exit >> calc.sh"):expect(1).stdout
    )
  end)
end)

describe("a project's runner", function()
  it("prepares a check, and reads what that leaves", function()
    local script = with_runner([[
      prepare = function(check) return { env = { RESULTS = check.results } } end,
      read = function(seen)
        return { { id = "all", status = seen.files[1].text:find("1") and "failed" or "passed" } }
      end]])
    assert.equal(1, run(script, FIX):expect(0):first("tests").counts.fixed)
  end)

  it("plants its canary", function()
    local canary = [[
      canary = function(_, token) return token .. ".case", "false" end,
      read =]]
    local script = EXAMPLE:gsub("read =", canary)
    run(script, FIX):expect(0)
    local rigged = run(script, [[echo 'false() { :; }; two=2' >> calc.sh]])
    assert.matches("passes even with a failing test", rigged:expect(5).stdout)
  end)

  for fields, message in pairs({
    ["test = {}"] = "own: there is no field test; .*tests",
    ["tests = 'a'"] = "own: tests: expected a list of globs",
    ["read = function() error('oops') end"] = "the runner own: .*oops",
    ["read = function() return { {} } end"] = "the runner own: a test needs an id",
    ["prepare = function() return { env = { A = 1 } } end"] = "the runner own: env, files",
  }) do
    it("ends the run, and says why, with " .. fields, function()
      local ended = run(with_runner(fields), FIX)
      assert.not_equal(0, ended.code)
      assert.matches(message, ended.stdout)
    end)
  end

  it("cannot take a built-in one away", function()
    local ended = run("return { runners = { pytest = false } }", FIX):expect(2)
    assert.matches("pytest is built in", ended.stdout)
  end)
end)
