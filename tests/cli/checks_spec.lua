local agentrun = require("support.agentrun")
local fake = require("support.fake")
local fs = require("support.fs")
local git = require("support.git")
local need = require("support.need")

describe("checks", function()
  it("are all reported, with the end of their output, and so are the policies", function()
    local noisy = "seq 100000; echo broken >&2; exit 3"
    local arguments = { "--check", noisy, "--check", "echo fine", "--policy", "must_change" }
    local run = fake.run(fake.doing(), arguments):expect(1)
    assert.same({ noisy, "echo fine", "must_change" }, run:all("check", "name"))
    assert.same({ false, true, false }, run:all("check", "passed"))
    assert.matches("100000\nbroken\nexited with code 3$", run:first("check").detail)
    assert.is_true(#run:first("check").detail < 8300)
    assert.same({ "check", "Done." }, { run.ending.reason, run.ending.result })
  end)

  it("keep all the output of one that fails, masked, and mark a gap past the limit", function()
    local early = 'echo "not ok 1 - $A_TOKEN"; echo " got 7"; seq -f "ok %g no FAIL" 3000; false'
    local checks = { "--check", early, "--check", "seq 300000; false", "--check", "seq 9000" }
    local run = fake.run(fake.doing(), { "--env", "A_TOKEN=s3cr3t-v4lue-9", table.unpack(checks) })
    local first, huge, passed = table.unpack(run:expect(1):all("check"))
    assert.matches("^not ok 1 [^\n]*\n got 7$", first.excerpt)
    assert.matches("^not ok 1 .*\nok 1500 .*\nok 3000 no FAIL$", first.output)
    assert.not_matches("s3cr3t", first.output .. first.excerpt)
    assert.matches("^1\n2\n.*%[agentrun: 940319 bytes are left out here.*\n300000$", huge.output)
    assert.is_nil(passed.output)
  end)

  it("mask a secret that colours have split", function()
    local check = [[printf 'FAIL \033[31m%.3s\033[0m%s' "$A_TOKEN" "${A_TOKEN#???}"; false]]
    local run = fake.run(fake.doing(), { "--env", "A_TOKEN=s3cr3t-v4lue-9", "--check", check })
    assert.matches("^FAIL %[redacted%]", run:expect(1):first("check").detail)
  end)

  it("have the run's variables and the setup's caches, but no model and no agent's home", function()
    local check = '[ "$A" = 1 ] && [ -e ~/cache ] && [ ! -e ~/planted ] && [ ! -e /tmp/planted ] '
      .. '&& [ -z "$ANTHROPIC_API_KEY" ] && [ "$(cat ~/cache)" = setup ]'
    local agent =
      fake.doing("[ -e ~/cache ] || exit 9", "echo agent | tee ~/cache ~/planted >/tmp/planted")
    fake
      .run(agent, { "--env", "A=1", "--setup", "echo setup >~/cache", "--check", check })
      :expect(0)
  end)

  it("stop at the first command that fails, in a pipe too", function()
    local checks = { "false | tee log", "false\ntrue", "seq 200000 | head -1" }
    local run =
      fake.run(fake.doing(), { "--check", checks[1], "--check", checks[2], "--check", checks[3] })
    assert.same({ false, false, true }, run:expect(1):all("check", "passed"))
    assert.equal("setup", fake.run(fake.doing(), { "--setup", checks[1] }):expect(1).ending.reason)
  end)

  it("fail at --check-timeout", function()
    local run = fake.run(fake.doing(), { "--check", "sleep 1000", "--check-timeout", "1" })
    assert.equal("timed out after 1s", run:expect(1):first("check").detail)
  end)

  it("run after a timeout, and never after an interruption", function()
    local timed_out = fake.run({ "sleep 1000" }, { "--timeout", "1", "--check", "true" }):expect(3)
    assert.same({ true }, timed_out:all("check", "passed"))

    local job = fake.start({ "touch new", fake.say("up"), "sleep 1000" }, { "--check", "true" })
    job:wait_for("text")
    job:signal("INT")
    local run = job:wait():expect(130)
    assert.same({}, run:all("check"))
    assert.equal("new", run:first("changes").files[1].path)
  end)

  it("can be interrupted", function()
    local job =
      fake.start(fake.doing(), { "--check", "touch up; sleep 1000", "--check", "touch next" })
    job:wait_until("the check", function()
      return fs.exists(job.cwd .. "/up")
    end)
    job:signal("TERM")
    job:wait():expect(143)
    assert.is_false(fs.exists(job.cwd .. "/next"))
  end)

  it("of the operator are not steered by the project's PATH", function()
    local cwd = fs.temp_dir({ ["bin/cmp"] = "#!/bin/sh\n", a = "1", b = "2" })
    local home = fs.temp_dir()
    local script = 'return { env = { PATH = "%s/bin:%s/.local/bin:/bin" }, checks = { "cmp a b" } }'
    fs.write(cwd .. "/agentrun.lua", script:format(cwd, home))
    local run = fake.run(fake.doing(), { "--check", "cmp a b" }, { cwd = cwd, home = home })
    assert.same({ false, true }, run:expect(1):all("check", "passed"))
  end)

  it("cannot be helped by ignored files under --clean-checks", function()
    local agent = fake.doing("echo fixed >code; touch ignored")
    local check = "[ -e built ] && [ ! -e ignored ] && git diff | grep fixed"
    local arguments = { "--setup", "touch built", "--check", check }
    local files = { [".gitignore"] = "ignored\nbuilt\n", code = "" }
    fake.run(agent, arguments, { cwd = git.repository(files) }):expect(1)
    table.insert(arguments, "--clean-checks")
    fake.run(agent, arguments, { cwd = git.repository(files) }):expect(0)
  end)
end)

describe("setup", function()
  it("does not count as the agent's change", function()
    local run = fake.run(fake.doing("touch mine"), { "--setup", "touch theirs" }):expect(0)
    assert.same({ "mine" }, { run:first("changes").files[1].path, run:first("changes").files[2] })
  end)

  it("ends the run before the agent when it fails", function()
    local run = fake.run(
      { "touch started" },
      { "--setup", "echo no; false", "--setup", "touch next" }
    )
    assert.equal("setup", run:expect(1).ending.reason)
    assert.matches("^no\n", run:first("check").detail)
    assert.same({}, fs.list(run.cwd))
  end)

  it("has hosts of its own, which the agent and the checks do not get", function()
    need("curl")
    require("support.hosts").add("mirror.example.com")
    local host = "mirror.example.com:" .. require("support.model").start({ {} }).port
    local fetch = ("curl -si http://%s/ | head -n 1"):format(host)
    local run = fake.run(
      fake.doing(fetch .. " >agent"),
      { "--setup-host", host, "--setup", fetch .. " >setup", "--check", fetch .. " >check" }
    )
    assert.not_matches("403", fs.read(run:expect(0).cwd .. "/setup"))
    assert.matches("403", fs.read(run.cwd .. "/agent"))
    assert.matches("403", fs.read(run.cwd .. "/check"))
    assert.same({ true, false }, run:all("network", "allowed"))
  end)
end)

describe("a policy", function()
  local function judged_by(body, steps, ...)
    local script = 'return { policies = { { name = "p", check = function(run) %s end } } }'
    local cwd = fs.temp_dir({ ["agentrun.lua"] = script:format(body), hidden = "secret" })
    return fake.run(steps, { ... }, { cwd = cwd })
  end

  it("sees the run", function()
    judged_by(
      [[assert(run.runtime == "claude-code" and run.prompt == "Go." and run.result == "Done.")
        assert(run.exit_code == 0 and run.duration_ms > 0 and run.usage.output_tokens == 10)
        assert(run.tools[1].input.command == "ls" and run.tools[1].parent == nil)
        assert(run.changes[1].path == "new" and run.checks[1].passed and run.checks_passed)
        return #run.network == 0]],
      fake.doing("touch new", fake.tool("t", "ls")),
      "--check",
      "true"
    ):expect(0)
    judged_by("return run.checks_passed == false", fake.doing()):expect(0)
  end)

  it("sees the workdir through the sandbox, and nothing else", function()
    judged_by(
      [[assert(run:read("new") == "\255\n" and run:diff():find("+++ b/new", 1, true))
        assert(not run:read("missing") and not run:read("/etc/passwd") and not run:read("link"))
        assert(not run:read("pipe") and run:read("hidden") ~= "secret")
        local result = run:exec("echo $AGENTRUN_INSIDE; echo e >&2; exit 4")
        assert(result.stdout == "bubblewrap\n" and result.stderr == "e\n")
        return result.exit_code == 4]],
      fake.doing([[printf '\377\n' >new; ln -s /etc/passwd link; mkfifo pipe]]),
      "--deny-read",
      "hidden"
    ):expect(0)
  end)

  it("finds a passed secret in the changes, although scripts see it masked", function()
    local arguments = { "--env", "DEPLOY_TOKEN=a8f3k2m9x7q1w5e4r6t0", "--policy", "no_secrets" }
    local run = fake.run(fake.doing('echo "token: $DEPLOY_TOKEN" >config'), arguments):expect(1)
    assert.matches("config:1", run:first("check").detail)
    fake.run(fake.doing("echo 'token: [redacted]' >config"), arguments):expect(0)
  end)

  it("finds a key in a binary file", function()
    local arguments, key = { "--policy", "no_secrets" }, "ghp_" .. ("aB3dE6"):rep(6)
    local run = fake.run(fake.doing("printf '\\0%s' " .. key .. " >blob"), arguments):expect(1)
    assert.matches("blob %(.*GitHub", run.ending.detail)
    fake.run(fake.doing([[printf '\0plain' >blob]]), arguments):expect(0)
  end)

  it("sees a changed ignored file only if it forbids paths", function()
    local cwd = git.repository({ [".gitignore"] = ".env\n__pycache__/\n", ["tests/a"] = "" })
    fs.write(cwd .. "/.env", "A=1\n")
    local agent = fake.doing("echo B=2 >>.env; mkdir tests/__pycache__; touch tests/__pycache__/a")
    local arguments =
      { "--policy=no_changes", "--policy=forbid_paths=tests/**", "--policy=forbid_paths=.env" }
    local run = fake.run(agent, arguments, { cwd = cwd }):expect(1)
    assert.same({ true, true, false }, run:all("check", "passed"))
  end)

  it("takes its schema from a file", function()
    local schema = fs.temp_file('{"type":"object","required":["ok"]}', "schema.json")
    fake.run({ fake.answer('{"ok":true}') }, { "--policy", "result_json=" .. schema }):expect(0)
    fake.run({ fake.answer("{}") }, { "--policy", "result_json=" .. schema }):expect(1)
  end)
end)

describe("replaying our own events", function()
  local function replay(run, script, ...)
    local cwd = fs.temp_dir({ ["agentrun.lua"] = script })
    return agentrun.run({ "replay", fs.temp_file(run.stdout), ... }, { cwd = cwd })
  end

  it("gives the same events again", function()
    local run = fake.run(fake.doing("touch new", fake.tool("t", "ls")), { "--check", "false" })
    local again = replay(run:expect(1), "return {}"):expect(1)
    again.ending.time, again.ending.duration_ms = run.ending.time, run.ending.duration_ms
    assert.same(run.events, again.events)
  end)

  it("applies today's policies, and keeps the recorded checks without running them", function()
    local run =
      fake.run(fake.doing("touch new"), { "--check", "test -e new", "--policy", "no_changes" })
    local again =
      replay(run:expect(1), 'return { checks = { "false" }, policies = { "must_change" } }')
    assert.same({ "test -e new", "must_change" }, again:expect(0):all("check", "name"))
    replay(run, "return {}", "--policy", "only_paths=src/**"):expect(1)
  end)

  it("tells a policy whether the agent answered", function()
    local script = 'return { policies = { { name = "p", check = function(run) '
      .. "return run.answered end } } }"
    assert.is_true(replay(fake.run(fake.doing()):expect(0), script):first("check").passed)
    assert.is_false(replay(fake.run({}):expect(1), script):first("check").passed)
  end)

  it("forgets an earlier verdict hook, and lets today's lift the project's limit", function()
    local script = [[return { timeout = 1, checks = { "true" },
      verdict = function(run) if run.checks_passed then return { status = "finished" } end end }]]
    local run = fake.run({ "sleep 1000" }, {}, { cwd = fs.temp_dir({ ["agentrun.lua"] = script }) })
    replay(run:expect(0), "return {}"):expect(3)
    assert.equal("timeout", replay(run, script):expect(0).ending.overridden)
  end)

  it("fails a recording that is cut off, and closes its tools", function()
    local run = fake.run(fake.doing(fake.tool("t", "ls")))
    local cut =
      replay({ stdout = run.stdout:match('^(.-"tool_start".-\n)') }, "return {}"):expect(1)
    assert.same({ "incomplete", "t" }, { cut.ending.reason, cut:first("tool").id })
  end)

  it("raises for what needs the workdir", function()
    local script =
      'return { policies = { { name = "p", check = function(run) return run:read("a") end } } }'
    local again = replay(fake.run(fake.doing()), script):expect(1)
    assert.matches("^agentrun.lua:1: run:read cannot be used under replay", again.ending.detail)
  end)

  it("rejects a runtime's own output, and says what to do", function()
    local run = agentrun.run({ "replay", fs.temp_file('{"type":"system"}\n') })
    fake.assert_rejected(run, "usage", "name the runtime")
  end)
end)
