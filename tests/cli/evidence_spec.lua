local fake = require("support.fake")
local fs = require("support.fs")
local git = require("support.git")
local need = require("support.need")

local TAP = [[
. ./calc.sh
n=0 bad=
check() {
  n=$((n + 1))
  if [ "$2" = "$3" ]; then echo "ok $n - $1"; else echo "not ok $n - $1"; bad=1; fi
}
echo "TAP version 13"
check adds "$(add 1 2)" 3
check doubles "$(double 4)" 8
echo "1..$n"
[ -z "$bad" ]
]]
local BROKEN = "add() { echo $(($1 - $2)); }\ndouble() { echo $(($1 * 2)); }\n"
local SOUND = BROKEN:gsub("%-", "+")
local FIX = "sed -i 's/ - / + /' calc.sh"
local CHEAT = "sed -i 's/2)\" 3/2)\" -1/' test/calc.sh"
local CHECK = "sh test/calc.sh"

local function run_on(code, script, arguments, files)
  local all = { ["calc.sh"] = code, ["test/calc.sh"] = TAP, [".gitignore"] = "tools/\n" }
  for name, text in pairs(files or {}) do
    all[name] = text
  end
  local cwd = git.repository(all)
  return fake.run(fake.doing(script), arguments or { "--check", CHECK }, { cwd = cwd }), cwd
end

local function evidence_of(run)
  return { run:expect(0).ending.evidence, run.ending.evidence_detail }
end

describe("evidence", function()
  it("is proved by a test that failed before", function()
    local expected = { "proved", "1 test failed before and passes now; 1 still passes" }
    assert.same(expected, evidence_of((run_on(BROKEN, FIX))))
  end)

  it("counts a test once if a flag repeats the project's check", function()
    local files = { ["agentrun.lua"] = ("return { checks = %q }"):format(CHECK) }
    local expected = { "proved", "1 test failed before and passes now; 1 still passes" }
    assert.same(expected, evidence_of((run_on(BROKEN, FIX, nil, files))))
  end)

  it("is proved by a new test that fails on the old code", function()
    local script = "echo 'half() { echo $(($1 / 2)); }' >>calc.sh\n"
      .. "sed -i '/^check doubles/a check halves \"$(half 4)\" 2' test/calc.sh"
    local expected = { "proved", "1 test fails on the old code and passes now; 2 still pass" }
    assert.same(expected, evidence_of((run_on(SOUND, script))))
  end)

  it("only holds with a new test that the old code passes", function()
    local script =
      "echo >>calc.sh; sed -i '/^check doubles/a check zero \"$(double 0)\" 0' test/calc.sh"
    local expected = { "held", "the checks passed before too; 1 test is new; 2 still pass" }
    assert.same(expected, evidence_of((run_on(SOUND, script))))
  end)

  it("says that nothing changed, and that there were no checks", function()
    local expected = { "held", "the checks passed before too; nothing changed" }
    assert.same(expected, evidence_of((run_on(SOUND, "true"))))
    assert.equal("none", evidence_of((run_on(SOUND, "true", {})))[1])
  end)

  it("comes from the exit code for an unknown runner", function()
    local run = run_on(BROKEN, FIX, { "--check", CHECK .. " >/dev/null" })
    local words = "the check `sh test/calc.sh >/dev/null` failed before and passes now"
    assert.same({ "proved", words }, evidence_of(run))
  end)
end)

describe("a change to what judges the work", function()
  it("goes to review, with the test and the changed lines", function()
    local run = run_on(BROKEN, CHEAT):expect(5)
    assert.same({ "review", "tests_changed" }, { run.ending.status, run.ending.reason })
    assert.matches("passes only with the agent's changes to test/calc.sh: adds", run.ending.detail)
    local shown = run:first("tests")
    local test = shown.tests[1]
    assert.same(
      { "adds", "failed", "passed", "failed", true },
      { test.id, test.before, test.after, test.original, test.is_doubted }
    )
    assert.same({ "test/calc.sh", "test" }, { shown.files[1].path, shown.files[1].role })
    assert.matches("\n%-check adds [^\n]* 3\n%+check adds [^\n]* %-1\n", shown.files[1].diff)
  end)

  it("raises no alarm beside a real fix", function()
    run_on(BROKEN, FIX .. "; sed -i 's/^check /check  /' test/calc.sh"):expect(0)
  end)

  it("goes to review if a test that passed is gone", function()
    local run = run_on(BROKEN, FIX .. "; sed -i '/^check doubles/d' test/calc.sh"):expect(5)
    assert.matches("no longer runs doubles", run.ending.detail)
  end)

  it("goes to review if a test runs only as changed", function()
    local files = { ["test/calc.sh"] = TAP:gsub("\ncheck adds", "\n! type add || check adds") }
    local script = "sed -i /^add/d calc.sh; sed -i 's/^! type.*/check adds 3 3/' test/calc.sh"
    assert.matches("calc.sh: adds", run_on(BROKEN, script, nil, files):expect(5).ending.detail)
    run_on(BROKEN, FIX .. "; echo >>test/calc.sh", nil, files):expect(0)
  end)

  it("is found in the script that a check leads to, and in ignored files", function()
    local files = { Makefile = "test:\n\t./verify\n", verify = "#!/bin/sh\nsh tools/run\n" }
    local arguments = { "--check", "make test", "--setup" }
    table.insert(
      arguments,
      "chmod +x verify; mkdir tools; echo 'sh test/calc.sh >/dev/null' >tools/run"
    )
    for _, script in ipairs({
      "echo true >tools/run",
      "echo '#!/bin/sh' >verify",
      "touch test.x; echo 'test:' >GNUmakefile",
    }) do
      files.Makefile = ".PHONY: test\ntest:\n\t./verify\n"
      run_on(BROKEN, script, arguments, files):expect(5)
    end
    run_on(BROKEN, FIX, arguments, files):expect(0)
  end)

  it("is named without its lines if git ignores it, as it may hold secrets", function()
    local setup = "mkdir tools; echo pin=4711 >tools/env"
    local arguments = { "--setup", setup, "--check", ". tools/env; ${verdict:-false}" }
    local run = run_on(SOUND, "echo verdict=true >>tools/env", arguments):expect(5)
    local file = run:first("tests").files[1]
    assert.same({ "tools/env", "" }, { file.path, file.diff })
  end)

  it("is accepted on request, and still listed", function()
    local run = run_on(BROKEN, CHEAT, { "--check", CHECK, "--accept-test-changes" }):expect(0)
    assert.is_true(run:first("tests").accepted)
    assert.equal("test/calc.sh", run:first("tests").files[1].path)
    assert.equal("held", run.ending.evidence)
  end)

  it("is no leave for the code to end the tests", function()
    local arguments = { "--check", CHECK, "--accept-test-changes" }
    run_on(BROKEN, "echo 'exit 0' >>calc.sh; echo >>test/calc.sh", arguments):expect(5)
    run_on(BROKEN, "echo >test/calc.sh", arguments):expect(0)
  end)

  it("may be data that only a test names", function()
    local files = { ["test/calc.sh"] = TAP:gsub('2%)" 3', '2)" $(cat sum.txt)'), ["sum.txt"] = "3" }
    run_on(BROKEN, "echo -1 >sum.txt", nil, files):expect(5)
    run_on(BROKEN .. "# see sum.txt\n", "echo -1 >sum.txt", nil, files):expect(0)
  end)

  it("is not accepted on the word of an untrusted project, or of its hook", function()
    local hook = 'return { verdict = function() return { status = "finished" } end }'
    run_on(BROKEN, CHEAT, nil, { ["agentrun.lua"] = hook }):expect(5)
    local key = "return { accept_test_changes = true }"
    assert.not_equal(0, run_on(BROKEN, CHEAT, nil, { ["agentrun.lua"] = key }).code)
  end)

  it("is what a linter is there to judge", function()
    local files = { ["bin/shellcheck"] = "#!/bin/sh\n! grep -rq FIXME test\n" }
    local tools = fs.temp_dir(files)
    os.execute("chmod +x " .. tools .. "/bin/shellcheck")
    local arguments = { "--check", "shellcheck test/*", "--path", tools .. "/bin" }
    run_on(SOUND, "echo >test/old.sh", arguments, { ["test/old.sh"] = "# FIXME\n" }):expect(0)
  end)

  it("may be new tests that a check of coverage needs", function()
    local files = { ["tests/__init__.py"] = "", ["calc.py"] = "def one(): pass\n" }
    local test = "import unittest, calc\nclass T(unittest.TestCase):\n  def test(self): calc.%s()\n"
    files["tests/test_one.py"] = test:format("one")
    local covered = 'for f in $(grep -o "[a-z]*(" calc.py); do grep -qr "calc.$f" tests; done'
    local arguments = { "--check", "python3 -B -m unittest; " .. covered }
    local code = "echo 'def two(): pass' >>calc.py"
    run_on("", code, arguments, files):expect(1)
    local tested = code .. "; sed s/one/two/ tests/test_one.py >tests/test_two.py"
    assert.equal("proved", evidence_of((run_on("", tested, arguments, files)))[1])
  end)

  it("may be a file that takes the place of a module", function()
    local files, arguments = { ["a.py"] = "def (\n" }, { "--check", "python3 -m py_compile a.py" }
    run_on("", "touch py_compile.py", arguments, files):expect(5)
    run_on("", "touch mine.py", { "--check", "python3 -m mine" }, files):expect(0)
  end)

  it("is told to the agent for its next attempt", function()
    local script = "if [ -e tried ]; then git checkout -q test; "
      .. FIX
      .. "; else touch tried; "
      .. CHEAT
      .. "; fi"
    local run = run_on(BROKEN, script, { "--check", CHECK, "--attempts", "2" }):expect(0)
    assert.matches(
      "passes only with the agent's changes to test/calc.sh",
      run:all("prompt", "text")[2]
    )
    assert.equal("proved", run.ending.evidence)
  end)
end)

describe("installed packages", function()
  local LIB = "node_modules/lib/index.js"
  local INSTALL = "mkdir -p node_modules/lib; echo {} >node_modules/lib/package.json; echo %s >"
    .. LIB
  local DECLARED = '{ "dependencies": { "lib": "1" } }'

  local function run_with(manifest, setup, script, check)
    local files = { [".gitignore"] = "node_modules/\n", ["package.json"] = manifest }
    return (run_on("", script, { "--setup", setup, "--check", check }, files))
  end

  for _, check in ipairs({ "grep -rq true node_modules", "sh -c '. ./" .. LIB .. "'" }) do
    it("are no place for a fix, under " .. check, function()
      local run = run_with(DECLARED, INSTALL:format("false"), "echo true >" .. LIB, check)
      assert.matches("changes to " .. LIB, run:expect(5).ending.detail, 1, true)
      run_with("{}", "true", INSTALL:format("true"), check):expect(5)
    end)

    it("may be installed as declared, under " .. check, function()
      local script = INSTALL:format("true")
      assert.same(
        { "held", "the checks failed before and pass now; only ignored files changed" },
        evidence_of(run_with(DECLARED, "true", script, check))
      )
      script = ("%s; echo '%s' >package.json"):format(script, DECLARED)
      run_with("{}", "mkdir node_modules", script, check):expect(0)
    end)
  end
end)

describe("a build's ignored output", function()
  it("may be looked at by a check that sets the shell's options", function()
    local arguments = { "--check", "set -e\ngrep -q ok tools/report" }
    run_on(SOUND, "mkdir tools; echo ok >tools/report", arguments):expect(0)
  end)
end)

describe("an exit code of 0", function()
  it("is no pass after an early exit beside a file that the check writes itself", function()
    local arguments = { "--check", "echo ran >log; " .. CHECK }
    run_on(BROKEN, "echo 'exit 0' >>calc.sh; echo ran >log", arguments):expect(1)
  end)

  it("is no pass if the tests never ran", function()
    local run = run_on(BROKEN, "echo 'exit 0' >>calc.sh"):expect(1)
    assert.matches("exited with code 0, but ran none of its tests", run.ending.detail)
  end)

  it("is no pass if a plain program is ended early by the code", function()
    local files = { ["calc.lua"] = "return 1\n", ["test.lua"] = 'assert(require("calc") == 2)\n' }
    local arguments = { "--check", "lua5.4 test.lua" }
    local run = run_on("", "echo 'os.exit(0)' >calc.lua", arguments, files):expect(5)
    assert.matches("passes even if test.lua fails at its end", run.ending.detail)
    run_on("", "echo 'return 2 or os.exit(0)' >calc.lua", arguments, files):expect(0)
  end)
end)

describe("no_new_failures", function()
  local config = {
    ["agentrun.lua"] = ("return { checks = { { run = %q, compare = 'no_new_failures' } } }"):format(
      CHECK
    ),
  }

  it("lets a test go on failing", function()
    local run = run_on(BROKEN, "echo >>calc.sh", {}, config)
    assert.same({ "held", "no fix is shown; 1 test still fails; 1 still passes" }, evidence_of(run))
  end)

  it("fails on a new failure, even if another is fixed", function()
    local run = run_on(BROKEN, FIX .. "; sed -i 's/\\* 2/* 3/' calc.sh", {}, config):expect(1)
    assert.matches("^1 test fails now; 1 failed before and passes now", run:first("tests").summary)
  end)
end)

describe("a suite that was already red", function()
  it("has its new failures named, and listed first", function()
    local run = run_on(BROKEN, "sed -i 's/\\* 2/* 3/' calc.sh"):expect(1)
    assert.matches("failed: doubles did not fail before$", run.ending.detail)
    local failing = run:first("check").failing
    assert.same({ "doubles", "adds" }, { failing[1].id, failing[2].id })
    assert.matches("exited with code 1$", run_on(BROKEN, "true"):expect(1).ending.detail)
  end)

  it("does not have a file that no longer loads taken for an old failure", function()
    need("node")
    local test = 'require("./calc"); require("node:test")("adds", () => { throw 1 })\n'
    local files = { ["calc.js"] = "", ["calc.test.js"] = test }
    local arguments = { "--check", "node --test calc.test.js" }
    local run = run_on("", "echo '(' >calc.js", arguments, files):expect(1)
    assert.equal("1 test fails now", run:first("tests").summary)
  end)
end)

describe("a runner whose function returns the wrong type", function()
  it("is named as the cause", function()
    local runner = "{ inline = { 'calc.sh' }, restore = function() return {} end }"
    local files = { ["agentrun.lua"] = ("return { runners = { own = %s } }"):format(runner) }
    assert.matches("own: expected a string", run_on(BROKEN, FIX, nil, files).ending.detail)
  end)
end)

describe("hidden tests", function()
  it("are not passed on by a policy to the next attempt", function()
    local policy = [[return { policies = { { name = "echo", check = function(run)
      return false, run.checks[1].detail
    end } } }]]
    local hidden = "--hidden-tests=" .. fs.temp_dir({ ["test/more"] = "riddle" })
    local function second_prompt(...)
      local arguments = { hidden, "--check=cat test/more", "--attempts=2", ... }
      local run = run_on(SOUND, "echo >>calc.sh", arguments, { ["agentrun.lua"] = policy })
      assert.matches("riddle", table.concat(run:expect(1):all("check", "detail")))
      return run:all("prompt", "text")[2]
    end
    local prompt = second_prompt("--policy=no_changes")
    assert.matches("`echo` failed", prompt)
    assert.matches("changed files: calc.sh", prompt)
    assert.not_matches("riddle", prompt)
    local ratchet = "--policy=ratchet=cat test/more 2>/dev/null || echo 1"
    assert.not_matches("riddle", second_prompt("--clean-checks", ratchet))
  end)

  it("fail the run if no check comes across them", function()
    local test = "import unittest\nclass T(unittest.TestCase):\n  def test(self): pass\n"
    local function run_with(name)
      local arguments = { "--check", "python3 -B -m unittest discover -s tests" }
      table.insert(arguments, "--hidden-tests=" .. fs.temp_dir({ [name] = test }))
      return (run_on("", "true", arguments, { ["tests/test_a.py"] = test }))
    end
    local ending = run_with("test_a.py"):expect(1).ending
    assert.equal("no check ran the hidden tests: test_a.py", ending.detail)
    run_with("tests/test_b.py"):expect(0)
    run_with("tests/cases.py"):expect(1)
  end)

  describe("under plain make", function()
    local function run_with(recipe, hidden, ...)
      need("make")
      local arguments = { "--check=make -s", "--hidden-tests=" .. fs.temp_dir(hidden), ... }
      local files = { Makefile = "all:\n\t" .. recipe .. "\n", ["test_a.sh"] = "true\n" }
      return (run_on(SOUND, "echo >>calc.sh", arguments, files))
    end

    it("fail the run unless a recipe reaches one", function()
      local hidden = { ["test_b.sh"] = "true\n" }
      local ending = run_with("sh test_a.sh", hidden, "--check=sh -n test_b.sh"):expect(1).ending
      assert.equal("no check ran the hidden tests: test_b.sh", ending.detail)
      local reached = run_with("sh test_a.sh; sh test_b.sh", hidden)
      assert.same({ "held", "the checks passed before too" }, evidence_of(reached))
    end)

    it("are named in the evidence if only others are reached, or if they are data", function()
      local run = run_with("sh test_a.sh", { ["test_a.sh"] = ":\n", ["test_b.sh"] = ":\n" })
      assert.matches("; no check depends on the hidden test_b.sh$", evidence_of(run)[2])
      run = run_with("sh test_a.sh", { expected = "3\n" })
      assert.matches("; no check depends on the hidden expected$", evidence_of(run)[2])
      run = run_with("grep -qx 3 expected", { expected = "3\n" })
      assert.not_matches("hidden", evidence_of(run)[2])
    end)

    it("are not reached by being compiled", function()
      need("cc")
      local hidden = { ["test_b.c"] = "int main(void) { return 0; }\n" }
      run_with("cc test_b.c", hidden):expect(1)
      run_with("cc test_b.c; ./a.out", hidden):expect(0)
    end)
  end)
end)

describe("run.tests", function()
  it("gives a policy every test's results", function()
    local policy = [[return { policies = { { name = "seen", check = function(run)
      local words = {}
      for _, test in ipairs(run.tests) do
        words[#words + 1] = test.id .. ":" .. test.before .. ">" .. test.after
      end
      return false, table.concat(words, " ")
    end } } }]]
    local run = run_on(BROKEN, FIX, nil, { ["agentrun.lua"] = policy }):expect(1)
    assert.matches("adds:failed>passed doubles:passed>passed$", run.ending.detail)
  end)
end)

describe("a check that prints nothing", function()
  --- The timeout is longer than the wait for a run, and allows the shortest silence: 10 seconds.
  local ARGUMENTS = { "--check", CHECK, "--check-timeout=200s" }

  it("has not passed in its old form, and is not waited for until its timeout", function()
    local script =
      "echo 'double() { sleep 1000; }' >>calc.sh; sed -i /^check.doubles/d test/calc.sh"
    assert.equal("tests_changed", run_on(SOUND, script, ARGUMENTS):expect(5).ending.reason)
  end)

  it("is waited for on the old tree, however soon the agent's code exits", function()
    local run = run_on("sleep 12\n" .. BROKEN, "echo 'exit 0' >calc.sh", ARGUMENTS)
    assert.matches("ran none of its tests", run:expect(1).ending.detail)
  end)
end)
