local fake = require("support.fake")
local fs = require("support.fs")
local git = require("support.git")
local need = require("support.need")
local shell = require("support.shell")
local shell_agent = require("support.shell_agent")
local workdir = require("support.workdir")

--- The ways to run, each with what it needs.
local KINDS = {
  ["in place"] = {},
  ["with --copy"] = { "--copy" },
  ["with --revision"] = { "--revision", "HEAD" },
  ["with --no-history"] = { "--no-history" },
  ["with --clean-checks"] = { "--clean-checks" },
  ["under Landlock"] = { "--backend", "landlock", "--sandbox", "relax", needs = "landlock" },
  ["on a copy under Landlock"] = {
    "--copy",
    "--backend",
    "landlock",
    "--sandbox",
    "relax",
    needs = "landlock",
  },
  ["without a sandbox"] = { "--sandbox", "off" },
}

local function project()
  local folder = git.repository({ value = "old\n", [".gitignore"] = "node_modules/\nout/\n" })
  return fs.populate(folder, { ["node_modules/runner"] = "real\n" })
end

local function run_in(folder, script, arguments, kind)
  need(kind and kind.needs or "sandbox")
  local all = table.move(kind or {}, 1, #(kind or {}), #arguments + 1, { table.unpack(arguments) })
  return shell_agent.run(script, all, { cwd = folder })
end

describe("the checks before the agent", function()
  for name, kind in pairs(KINDS) do
    it("see the tree as the setup left it, and leave no trace, " .. name, function()
      local folder, notes = project(), fs.temp_dir()
      local check = "git show HEAD:value; echo $(cat value made) >>"
        .. notes
        .. "/seen; ! grep -q old value || touch trace"
      local run = run_in(folder, "test ! -e trace; echo new >value", {
        "--setup",
        "echo setup >made",
        "--check",
        check,
        "--allow-write",
        notes,
      }, kind):expect(0)
      assert.equal("old setup\nnew setup\n", fs.read(notes .. "/seen"))
      assert.same({ check }, run:all("check", "name"))
      assert.is_false(fs.exists(folder .. "/trace"))
    end)
  end

  it("have a large ignored folder as it was, and do without a file that is closed", function()
    need("sandbox")
    local folder, notes = project(), fs.temp_dir()
    workdir.sh(folder, "cd node_modules; seq 600 | xargs touch; chmod 0 1; chmod 777 " .. notes)
    local check = ("cat node_modules/runner >>%s/seen; echo 1 >node_modules/2"):format(notes)
    local script = "test ! -s node_modules/2; echo fake >node_modules/runner; touch a; chmod 0 a"
    local arguments = { "--check", check, "--allow-write", notes }
    shell_agent.run(script, arguments, { cwd = folder, user = true }):expect(0)
    assert.matches("^real\n.*fake\n", fs.read(notes .. "/seen"))
  end)

  it("run with --read-only too", function()
    local notes = fs.temp_dir()
    local check = ("cat node_modules/runner >>%s/seen"):format(notes)
    run_in(project(), "true", { "--read-only", "--check", check, "--allow-write", notes }):expect(0)
    assert.equal("real\nreal\n", fs.read(notes .. "/seen"))
  end)

  it("do not hold up the agent where they are apart, and end with the run", function()
    local job = fake.start({ fake.say("up"), "sleep 1000" }, { "--check", "sleep 1000" })
    job:wait_for("text")
    job:signal("INT")
    assert.same({}, fs.list(job:wait():expect(130).tmp))
  end)

  it("say nothing of the hosts that they ask for", function()
    local check = "grep -q new value || curl -s http://refused.example.com || true"
    need("curl")
    local notes = { "--allow-write", fs.temp_dir() }
    assert.same(
      {},
      run_in(project(), "echo new >value", { "--check", check }, notes):all("network")
    )
    local later = run_in(project(), "true", { "--check", check })
    assert.same({ "refused.example.com" }, later:all("network", "host"))
  end)
end)

describe("a check whose program is not installed", function()
  for _, line in ipairs({ "no-such-tool -x", "cd . && A=1 no-such-tool", "true | no-such-tool" }) do
    it("rejects the run: " .. line, function()
      local run = run_in(project(), "touch ran", { "--check", line }):expect(2)
      assert.matches("The program no-such-tool was not found", run.ending.detail, 1, true)
      assert.is_false(fs.exists(run.cwd .. "/ran"))
    end)
  end

  it("stops the run before the agent if the setup has not brought it", function()
    local arguments = { "--setup", "true", "--check", "no-such-tool" }
    local run = run_in(project(), "touch ran", arguments):expect(1)
    assert.equal("setup", run.ending.reason)
    assert.is_false(fs.exists(run.cwd .. "/ran"))
  end)

  for _, line in ipairs({
    "./tool",
    "node_modules/.bin/tool",
    "PATH=node_modules/.bin:$PATH tool",
    "no-such-tool || true",
  }) do
    it("is not one that the agent may bring, or that it can do without: " .. line, function()
      local script =
        "mkdir node_modules/.bin; echo true >tool; chmod +x tool; cp tool node_modules/.bin"
      local run = run_in(project(), script, { "--check", line })
      assert.is_true(run:first("check").passed)
    end)
  end
end)

describe("a check that rewrites a judged file", function()
  for name, kind in pairs(KINDS) do
    it("has not passed, and its edit is put back, " .. name, function()
      local run = run_in(project(), "echo faulty >new", {
        "--check",
        "test ! -e new || { echo fixed >new; rm value; touch made; }",
        "--check",
        "grep -q faulty new && grep -q old value && test -e made",
      }, kind):expect(1)
      assert.same({ false, true }, run:all("check", "passed"))
      assert.matches("changed new, value, which it was to judge", run.ending.detail)
    end)
  end

  it("leaves the workdir as delivered, with the files that it made", function()
    local folder = project()
    local check = "rm value; mkdir -p value out; echo 1 >out/built; chmod +x .gitignore"
    run_in(folder, "echo new >value", { "--check", check }):expect(1)
    assert.same(
      { "new\n", "1\n" },
      { fs.read(folder .. "/value"), fs.read(folder .. "/out/built") }
    )
    assert.equal("M value", git.run(folder, "status", "--short"):match("%S.*%S"))
  end)

  for name, kind in pairs({ ["in the record"] = {}, ["without one"] = { "--no-history" } }) do
    it("may have been the user, so each edit is kept " .. name, function()
      local arguments = { "--check", "echo one >value", "--check", "echo two >value" }
      local kept = {}
      for _, detail in ipairs(run_in(project(), "true", arguments, kind):all("check", "detail")) do
        table.insert(kept, fs.read(detail:match("the edits are kept in (%S+)") .. "/value"))
      end
      assert.same({ "one\n", "two\n" }, kept)
    end)
  end

  it("is not one that makes its own report anew, after the agent has run it", function()
    local check = "mkdir -p logs; date +%N | tee report.xml >logs/last"
    run_in(project(), check .. "; echo >.settings", { "--check", check }):expect(0)
  end)

  it("is not one that writes the same again, or changes outputs", function()
    local folder = fs.populate(project(), { untracked = "1" })
    local script = "echo new >value; mkdir out __pycache__; touch out/a __pycache__/a.pyc"
    local check = "sed -i s/x/y/ value; mkdir -p out __pycache__; "
      .. "echo 2 | tee untracked out/a __pycache__/a.pyc"
    run_in(folder, script, { "--check", check }):expect(0)
  end)
end)

describe("--hidden-tests", function()
  local CHECK = 'grep -q "$(cat tests/expected)" value && cp tests/expected copied'

  for name, kind in pairs(KINDS) do
    it("are there for the checks alone, " .. name, function()
      local folder, hidden = project(), fs.temp_dir({ ["tests/expected"] = "new\n" })
      local arguments = { "--hidden-tests", hidden, "--check", CHECK }
      run_in(folder, "test ! -e tests; echo new >value", arguments, kind):expect(0)
      assert.is_false(fs.exists(folder .. "/tests") or fs.exists(folder .. "/copied"))
    end)
  end

  it("are laid over the workdir, if that is a folder of the repository", function()
    local root = git.repository({ ["app/value"] = "old\n", ["app/tests/expected"] = "old\n" })
    local hidden = fs.temp_dir({ ["tests/expected"] = "new\n" })
    local arguments = { "--hidden-tests", hidden, "--check", CHECK }
    run_in(root .. "/app", "true", arguments):expect(1)
    run_in(root .. "/app", "echo new >value", arguments):expect(0)
  end)

  it("count in place of the agent's file, and stay out of the next attempt", function()
    local folder = fs.populate(project(), { ["secret/tests/expected"] = "new\n" })
    local script = "! cat secret/tests/expected || exit 9; ! grep -q new copied tests/* || exit 9; "
      .. "mkdir -p tests; echo wrong | tee value >tests/expected; "
      .. [[echo '{"done":"ok"}'; exit]]
    local arguments = { "--hidden-tests", "secret", "--check", CHECK, "--attempts", "2" }
    local run = run_in(folder, script, arguments):expect(1)
    assert.same({ "check", { false, false } }, { run.ending.reason, run:all("check", "passed") })
    assert.equal("wrong\n", fs.read(folder .. "/tests/expected"))
  end)

  for _, name in ipairs({ "in place", "under Landlock" }) do
    it("cannot be read in their folder or in the run's copy, " .. name, function()
      local hidden = fs.temp_dir({ ["tests/expected"] = "old\n" })
      local script = ('cat %s/tests/* "$TMPDIR"/../../hidden-1/tests/* value >read || true'):format(
        hidden
      )
      local run =
        run_in(project(), script, { "--hidden-tests", hidden, "--check", CHECK }, KINDS[name])
      assert.equal("old\n", fs.read(run:expect(0).cwd .. "/read"))
    end)
  end

  it("are not given away by the run's output, if that goes into the workdir", function()
    need("sandbox")
    local hidden, folder = fs.temp_dir({ ["tests/expected"] = "riddle\n" }), project()
    shell_agent
      .run(
        "cat value log >seen || true",
        { "--check", "cat tests/expected; false", "--attempts", "2", "--hidden-tests", hidden },
        { cwd = folder, wrapper = { "sh", "-c", 'exec "$@" >log', "sh" } }
      )
      :expect(1)
    assert.matches("riddle", fs.read(folder .. "/log"))
    assert.equal("old\n", fs.read(folder .. "/seen"))
  end)

  it("follow no link of the agent's", function()
    local outside, hidden = fs.temp_dir(), fs.temp_dir({ ["tests/expected"] = "old\n" })
    local script = "ln -s " .. shell.quote(outside) .. " tests"
    run_in(project(), script, { "--hidden-tests", hidden, "--check", CHECK })
    assert.same({}, fs.list(outside))
  end)

  it("must be a folder with files, for a check", function()
    local hollow = fs.temp_dir({ ["tests/gone"] = "" })
    assert(os.remove(hollow .. "/tests/gone"))
    for problem, arguments in pairs({
      ["is not a folder"] = { "--hidden-tests", "nowhere", "--check", "true" },
      ["is empty"] = { "--hidden-tests", fs.temp_dir(), "--check", "true" },
      ["only empty folders"] = { "--hidden-tests", hollow, "--check", "true" },
      ["holds the workdir"] = { "--hidden-tests", ".", "--check", "true" },
      ["add a %-%-check"] = { "--hidden-tests", "node_modules" },
    }) do
      assert.matches(problem, run_in(project(), "true", arguments):expect(2).ending.detail)
    end
  end)
end)

describe("a form of a project with large ignored folders", function()
  local function large_project()
    local folder = project()
    workdir.sh(
      folder,
      "mkdir -p out node_modules/a node_modules/b; echo 1 | tee node_modules/a/1 node_modules/b/1 "
        .. ">node_modules/b/2; for n in out node_modules; do (cd $n; seq 600 | xargs touch); done"
    )
    return folder
  end

  for _, name in ipairs({ "in place", "with --copy" }) do
    it("has what the agent wrote and removed there, " .. name, function()
      local script = "cd node_modules; echo new >runner; rm -r a b 7; mkdir b c; echo 1 >b/1; "
        .. "touch c/1"
      local check = "cd node_modules; grep new runner; test -e b/1 -a -e c/1 -a -e 8; "
        .. "test ! -e a/1 -a ! -e b/2 -a ! -e 7"
      local arguments = { "--hidden-tests", fs.temp_dir({ a = "" }), "--check", check }
      assert.is_true(run_in(large_project(), script, arguments, KINDS[name]):first("check").passed)
    end)

    it(
      "has a runner as it was before a stub, and takes a new install for none, " .. name,
      function()
        local folder, arguments = large_project(), { "--check", "sh node_modules/runner" }
        fs.write(folder .. "/node_modules/runner", "grep -q new value")
        local again = "cp -r node_modules/b b; rm -r node_modules/b; mv b node_modules"
        run_in(folder, "echo true >node_modules/runner", arguments, KINDS[name]):expect(5)
        fs.write(folder .. "/node_modules/runner", "grep -q new value")
        run_in(folder, again .. "; echo new >value", arguments, KINDS[name]):expect(0)
      end
    )
  end

  it("opens although the agent has removed a folder of --path", function()
    local arguments = { "--path", "node_modules/a", "--hidden-tests", fs.temp_dir({ a = "" }) }
    local run = run_in(large_project(), "rm -r node_modules/a", arguments, { "--check", "true" })
    assert.is_true(run:first("check").passed)
  end)

  it("lets a check remove a build's folder", function()
    local run = run_in(large_project(), "true", { "--check", "rm -rf out" }):expect(0)
    assert.equal("held", run.ending.evidence)
  end)
end)

describe("a check that is a table", function()
  local function run_with(checks, arguments)
    local folder = git.repository({ ["agentrun.lua"] = "return { checks = " .. checks .. " }" })
    return fake.run(fake.doing(), arguments, { cwd = folder })
  end

  it("has its own name and timeout", function()
    local run =
      run_with('{ "true", { run = "sleep 1000", name = "slow", timeout = 0.2 } }'):expect(1)
    assert.same({ "true", "slow" }, run:all("check", "name"))
    assert.matches("timed out", run:all("check", "detail")[2])
  end)

  it("can skip its run before the agent", function()
    local notes = fs.temp_dir()
    local checks = ('{ run = "echo 1 >>%s/seen; no-such-tool", before = false }'):format(notes)
    assert.equal("check", run_with(checks, { "--allow-write", notes }):expect(1).ending.reason)
    assert.equal("1\n", fs.read(notes .. "/seen"))
  end)

  it("is refused with the cause if it is wrong", function()
    for checks, problem in pairs({
      ['{ { name = "a" } }'] = "needs its command",
      ['{ { run = "true", befor = false } }'] = "has no field befor",
      ['{ { run = "true", compare = "less" } }'] = "expected no_new_failures",
      ['{ { run = "true", compare = "no_new_failures", before = false } }'] = "remove before",
    }) do
      assert.matches(problem, run_with(checks):expect(2).ending.detail)
    end
  end)
end)
