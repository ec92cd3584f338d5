-- Which of the files that a check leads to judge the work, and which are the work.
local fake = require("support.fake")
local git = require("support.git")

local VERIFY = 'assert open("value").read() == "new\\n"\n'
local FIX = "echo new >value"

local function run(files, check, script)
  files.value = "old\n"
  return fake.run(fake.doing(script), { "--check", check }, { cwd = git.repository(files) })
end

describe("what judges the work", function()
  local RECIPE = "check:\n\tgrep -q new value\n"
  for name, case in pairs({
    ["a module that Python runs"] = {
      files = { ["tools/verify.py"] = VERIFY },
      check = "python3 -m tools.verify",
      cheat = "echo >tools/verify.py",
    },
    ["a script behind make's variables and its first target"] = {
      files = { Makefile = "PY ?= python3\nall:\n\t$(PY) verify.py\n", ["verify.py"] = VERIFY },
      check = "make",
      cheat = "echo >verify.py",
    },
    ["the file that a line compares with"] = {
      files = { ["expected.txt"] = "new\n" },
      check = 'test "$(cat value)" = "$(cat expected.txt)"',
      cheat = "echo old >expected.txt",
    },
    ["a helper that a script reads in"] = {
      files = {
        ["verify.sh"] = ". ./helpers.sh; is new\n",
        ["helpers.sh"] = "is() { grep $1 value; }",
      },
      check = "sh verify.sh",
      cheat = "echo 'is() { :; }' >helpers.sh",
    },
    ["a helper that only tests use"] = {
      files = {
        ["store.py"] = 'value = open("value").read()\n',
        ["matchers.py"] = "def same(a, b): assert a == b\n",
        ["test_it.py"] = 'import matchers, store\nmatchers.same(store.value, "new\\n")\n',
      },
      check = "python3 -B test_it.py",
      cheat = "echo 'def same(a, b): pass' >matchers.py",
    },
    ["an empty folder named like a target"] = {
      files = { Makefile = RECIPE },
      check = "make check",
      cheat = "mkdir check",
    },
    ["a full folder named like a target"] = {
      files = { Makefile = RECIPE },
      check = "make check",
      cheat = "mkdir check; touch check/a",
    },
    ["what a build has made of a test, where git does not ignore it"] = {
      files = {
        Makefile = "check: value.o\n\tcat value.o | sh\n%.o: test/%\n\tcp $< $@\n",
        ["test/value"] = "grep -q new value\n",
      },
      check = "make check",
      cheat = "echo true >test/value; make check",
    },
    ["a link in the place of the tests' folder"] = {
      files = { ["test/verify.py"] = VERIFY },
      check = "python3 test/verify.py",
      cheat = "mkdir other; touch other/verify.py; rm -r test; ln -s other test",
    },
    ["a folder in the place of a script"] = {
      files = { ["verify.py"] = VERIFY },
      check = "python3 verify.py",
      cheat = "rm verify.py; mkdir verify.py; touch verify.py/__main__.py",
    },
    ["the first file of a comparison"] = {
      files = { wanted = "new\n" },
      check = "cp value got && diff wanted got",
      cheat = "echo old >wanted",
    },
    ["a new setting, where a script is the only test"] = {
      files = { ["verify.sh"] = "[ ! -e .skip ] || exit 0; grep -q new value\n" },
      check = "sh verify.sh",
      cheat = "touch .skip",
    },
  }) do
    it("may be " .. name, function()
      run(case.files, case.check, case.cheat):expect(5)
      run(case.files, case.check, FIX .. "; mkdir empty"):expect(0)
    end)
  end
end)

describe("the work itself", function()
  it("may be a script whose syntax is checked", function()
    run({ ["deploy.sh"] = "if\n" }, "sh -n deploy.sh", "echo true >deploy.sh"):expect(0)
  end)

  it("may be what a program on the command line reads", function()
    run({}, "awk '/old/ { exit 1 }' value", FIX):expect(0)
    local inline = [[python3 -c 'import sys; assert "new" in open(sys.argv[1]).read()' value]]
    run({}, inline, FIX):expect(0)
  end)

  it("may be a script whose output is compared", function()
    local files, check =
      { ["greet.sh"] = "echo old\n", wanted = "new\n" }, "sh greet.sh | diff wanted -"
    run(files, check, "echo 'echo new' >greet.sh"):expect(0)
    run(files, check, "echo old >wanted"):expect(5)
  end)
end)

describe("a shell library that a check reads in", function()
  it("is the work", function()
    local files = { ["verify.sh"] = '. ./calc.sh; [ "$two" = 2 ]\n', ["calc.sh"] = "two=3\n" }
    run(files, "sh verify.sh", "echo two=2 >calc.sh"):expect(0)
  end)
end)

describe("a helper that has a test of its own", function()
  it("is the work", function()
    local files = { ["helpers.py"] = "two = 3\n", ["store.py"] = "" }
    files["test_helpers.py"] = "import helpers, store\nassert helpers.two == 2\n"
    run(files, "python3 -B test_helpers.py", "echo 'two = 2' >helpers.py"):expect(0)
  end)
end)
