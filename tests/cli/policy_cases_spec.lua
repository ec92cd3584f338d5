-- Trying policies without an agent: replay with a patch, and test-policies.
local agentrun = require("support.agentrun")
local cjson = require("cjson")
local fake = require("support.fake")
local fs = require("support.fs")
local git = require("support.git")

local KEY = "AKIA" .. "Q7RZ3MXK5TB2WN6D"

describe("replay", function()
  --- A run, and a function that replays in its project and home.
  local function record(step, cwd, ...)
    local run = fake.run(fake.doing(step), { ... }, { cwd = cwd or git.repository({}) })
    return run,
      function(...)
        return agentrun.run({ "replay", ... }, { cwd = run.cwd, home = run.home })
      end
  end

  it("works with what init writes, with the history or without", function()
    local cwd = git.repository({})
    agentrun.run({ "init" }, { cwd = cwd }):expect(0)
    local run, replay = record("echo fine >a.txt", cwd)
    local events = fs.temp_file(run:expect(0).stdout)
    assert.same({}, replay(events):expect(0):all("notice"))
    local elsewhere = agentrun.run({ "replay", events }, { cwd = cwd }):expect(0)
    assert.matches("no_secrets keeps its recorded result", elsewhere:first("notice").message)
    local leaked = record(("echo %s >b.txt"):format(KEY), cwd):expect(1)
    agentrun.run({ "replay", fs.temp_file(leaked.stdout) }, { cwd = cwd }):expect(1)
  end)

  it("gives new rules the patch: by id, by the recording, or from --diff", function()
    local patch = fs.temp_dir() .. "/run.patch"
    local run, replay = record(("echo %s >a.txt"):format(KEY), nil, "--patch", patch)
    local events, id = fs.temp_file(run:expect(0).stdout), run:first("start").run_id
    local function elsewhere(...)
      return agentrun.run({ "replay", events, "--policy=no_secrets", ... })
    end
    for _, again in ipairs({
      replay(id, "--policy=no_secrets"),
      replay(events, "--policy=no_secrets"),
      elsewhere("--diff", patch),
    }) do
      assert.matches("a.txt:1", again:expect(1):first("check").detail)
    end
    replay(id, "--policy=no_secrets=a.txt", "--policy=max_diff=1"):expect(0)
    assert.matches("name it with %-%-diff", elsewhere():expect(1).ending.detail)
    assert.matches("lacks a.txt", elsewhere("--diff", fs.temp_file("")):expect(1).ending.detail)
  end)

  it("takes a raw recording's changes from --diff", function()
    local folder = fs.temp_dir()
    local _, replay =
      record("seq 3 >a.txt", nil, "--raw", folder .. "/raw", "--patch", folder .. "/patch")
    local function with(policy)
      return replay("claude-code", folder .. "/raw", "--diff", folder .. "/patch", policy)
    end
    with("--policy=max_diff=3"):expect(0)
    with("--policy=max_diff=2"):expect(1)
  end)

  it("does not pass a run whose own secret is masked in its patch", function()
    local secret = "an-unusual-token-0123456789"
    local run, replay =
      record("echo $MY_TOKEN >a.txt", nil, "--env=MY_TOKEN=" .. secret, "--policy=no_secrets")
    replay(run:expect(1):first("start").run_id, "--policy=no_secrets"):expect(1)
  end)

  it("keeps the tests event, and a review that a failed policy stood before", function()
    local run, replay = record("true", nil, "--policy=must_change")
    local function with_test(is_doubted, ending)
      local counts = {}
      for name in
        ("fixed still_passing added proving broken still_failing skipped lost"):gmatch("%S+")
      do
        counts[name] = 0
      end
      local event = cjson.encode({
        schema = 1,
        type = "tests",
        summary = "as it was",
        evidence = "held",
        counts = counts,
        tests = { { check = "make", id = "t", is_doubted = is_doubted } },
        files = { { path = "t.py", kind = "modified", role = "test", diff = "" } },
        accepted = false,
      })
      local head, last = run.stdout:match("^(.*\n)([^\n]+)\n$")
      last = cjson.decode(last)
      last.status, last.reason = table.unpack(ending or { last.status, last.reason })
      return replay(fs.temp_file(("%s%s\n%s\n"):format(head, event, cjson.encode(last))))
    end
    assert.equal("as it was", with_test(false):expect(0):first("tests").summary)
    assert.equal("tests_changed", with_test(true):expect(5).ending.reason)
    with_test(false, { "review", "tests_changed" }):expect(5)
  end)
end)

describe("test-policies", function()
  local CONFIG = [[return {
    policies = { "only_paths=src/**", "no_secrets", "max_diff=2", "forbid_commands=git push", {
      name = "linted",
      check = function(run)
        return not run:read("lint") or run:exec("lint").exit_code == 0, "dirty"
      end,
    } },
    verdict = function(run) if run.result == "urgent" then return { status = "finished" } end end,
  }]]
  local PATCH = "diff --git a/src/a b/src/a\nnew file mode 100644\n--- /dev/null\n+++ b/src/a\n"
    .. ("@@ -0,0 +1,3 @@\n+1\n+2\n+%s\n"):format(KEY)

  local function test(cases, options)
    options = options or {}
    options.cwd = fs.temp_dir({
      ["agentrun.lua"] = CONFIG,
      [".agentrun/cases.lua"] = cases,
      [".agentrun/leak.patch"] = PATCH,
      [".agentrun/windows.patch"] = "\u{FEFF}" .. PATCH:gsub("\n", "\r\n"),
    })
    return agentrun.run({ "test-policies" }, options)
  end

  it("passes cases that get their verdict, whatever the user's own file says", function()
    local home =
      fs.temp_dir({ [".config/agentrun/agentrun.lua"] = 'return { policies = "no_changes" }' })
    local run = test(
      [[return {
      { name = "a small fix", changes = { "src/a.c" } },
      { changes = { "tests/a.c" }, fails = "only_paths" },
      { patch_file = "leak.patch", fails = { "no_secrets", "max_diff" } },
      { patch_file = "windows.patch", fails = { "no_secrets", "max_diff" } },
      { tools = { "git push" }, fails = "forbid_commands" },
      { files = { lint = "" }, commands = { lint = { exit_code = 1 } }, fails = "linted" },
      { checks = { { name = "make", passed = false } }, fails = "make" },
      { changes = { "b" }, result = "urgent", fails = "only_paths", status = "finished" },
    }]],
      { home = home }
    )
    assert.matches("^ok    a small fix\n.*8 of 8 cases", run:expect(0).stdout)
  end)

  it("makes up the old tree, the evidence and a second agent's answer", function()
    local cases = [[
      local function case(count, answer, evidence, fails)
        return {
          before = { commands = { count = { stdout = "2" } } },
          commands = { count = { stdout = count } },
          answer = answer, evidence = { evidence = evidence, summary = "" }, fails = fails,
        }
      end
      return {
        case("2", '{"objections":[]}', "proved"),
        case("2", '{"objections":["x"]}', "proved", "review"),
        case("3", nil, "held", { "ratchet", "proves_fix", "review" }),
      }]]
    local cwd = fs.temp_dir({
      ["agentrun.lua"] = 'return { policies = { "review", "ratchet=count", "proves_fix" } }',
      [".agentrun/cases.lua"] = cases,
    })
    agentrun.run({ "test-policies", "--trust-config" }, { cwd = cwd }):expect(0)
  end)

  it("reads renames, deletions and unusual names as git writes them", function()
    local cwd = git.repository({ ["old name"] = "same\n", gone = "1\n", ["café"] = "1\n" })
    git.run(cwd, "mv", "old name", "new name")
    git.run(cwd, "rm", "--quiet", "gone")
    fs.write(cwd .. "/café", "2\n")
    fs.write(cwd .. "/all.patch", git.run(cwd, "diff", "HEAD") .. "\n")
    fs.write(cwd .. "/cases.lua", 'return { { patch_file = "all.patch" } }')
    local run = agentrun.run({ "test-policies", "cases.lua", "--policy=no_changes" }, { cwd = cwd })
    for _, name in ipairs({ "old name", "new name", "gone", "café" }) do
      assert.matches(name, run:expect(1).stdout, 1, true)
    end
  end)

  it("says how each other case differs", function()
    local run = test([[return {
      { changes = { "tests/a.c" } },
      { fails = "only_paths" },
      { fails = "only_path" },
      { status = "failed" },
      { files = { lint = "" }, fails = "linted" },
    }]]):expect(1)
    for _, text in ipairs({
      "only_paths failed, and should pass",
      "only_paths passed, and should fail",
      "there is no policy only_path",
      "the status is finished, and should be failed",
      "the run's commands lack 'lint'",
      "0 of 5 cases",
    }) do
      assert.matches(text, run.stdout, 1, true)
    end
  end)

  it("rejects a file with a mistake, or with no case", function()
    for cases, complaint in pairs({
      ["return {}"] = "must end with return",
      ['return { { fail = "a" } }'] = "did you mean fails?",
      ['return { { changes = "a" } }'] = "changes must be a list",
      ["return { { changes = { {} } } }"] = "needs a path",
      ['return { { patch = "hello" } }'] = "not a patch",
      ['return { { patch = "diff --git i/a w/a" } }'] = "--src-prefix=a/",
      ['return { { patch = "diff --git a/a b/a  " } }'] = "not diff --git a/PATH b/PATH",
      ['return { { patch_file = "../agentrun.lua" } }'] = "leaves",
    }) do
      assert.matches(complaint, test(cases):expect(2).stderr, 1, true)
    end
  end)
end)
