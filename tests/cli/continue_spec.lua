local agentrun = require("support.agentrun")
local fs = require("support.fs")
local git = require("support.git")
local json = require("agentrun.core.json")
local probe = require("support.probe_agent")
local shell = require("support.shell")
local tables = require("agentrun.base.tables")

--- Runs the prompts of later runs, and answers with the number of turns in its transcript.
local AGENT = [[
  mkdir -p "$STATE/log"; echo turn >>"$STATE/log/said"
  ANSWER="\"$(grep -c . "$STATE/log/said")\""
  if [ -n "$RESUME" ]; then eval "$(echo "$PROMPT" | head -n 1)"; else %s; fi
]]

local PROJECT = {
  answer = "41\n",
  notes = "old\n",
  [".gitignore"] = "local.*\n",
  ["tests/answer_test.sh"] = "grep -qx 42 answer\n",
}
local CHECK = "sh tests/answer_test.sh"
local CHEAT = "echo true >tests/answer_test.sh"
local MEND = "echo grep -qx 42 answer >tests/answer_test.sh; echo 42 >answer"

local cwd, home

before_each(function()
  cwd, home = git.repository(PROJECT), fs.temp_dir()
end)

local function first(script, arguments, adapter)
  return probe.run(AGENT:format(script), arguments, { cwd = cwd, home = home, adapter = adapter })
end

local function command(...)
  return agentrun.run({ ... }, { cwd = cwd, home = home })
end

local function continue(script, ...)
  return command("continue", "-p", script, ...)
end

local function changed(run)
  local names = {}
  for index, file in ipairs(run:first("changes").files) do
    names[index] = file.kind .. " " .. file.path
  end
  return names
end

local function record_of(run)
  return ("%s/.local/state/agentrun/runs/%s"):format(home, run:first("start").run_id)
end

local function expect_refusal(text, ...)
  assert.matches(text, continue("true", ...):expect(2).ending.detail, 1, true)
end

describe("agentrun continue", function()
  it("goes on in place with the session and the checks, and undoes one run at a time", function()
    local failed = first("echo new >made", { "--check", CHECK }):expect(1)
    local id = failed.ending.advice:match("agentrun continue (%x+) %-p TEXT")
    fs.write(cwd .. "/notes", "the user's\n")

    local run = continue("echo 42 >answer", id):expect(0)
    assert.same({ "2", failed.ending.session_id }, { run.ending.result, run.ending.session_id })
    assert.same({ "modified answer", "added made" }, changed(run))
    assert.equal("proved", run.ending.evidence)
    expect_refusal("has continued it", id)
    expect_refusal("it ran without --branch", "--branch", "work")

    command("undo", "--yes"):expect(0)
    assert.same({ "41\n", "new\n" }, { fs.read(cwd .. "/answer"), fs.read(cwd .. "/made") })
    continue("true", id):expect(1)
  end)

  for _, place in ipairs({ {}, { "--copy" } }) do
    it("keeps the first run's before " .. (place[1] or "in place"), function()
      local cheated = first(CHEAT, { "--check", CHECK, table.unpack(place) }):expect(5)
      assert.equal("tests_changed", continue("true"):expect(5).ending.reason)
      shell.run("rm", "-r", record_of(cheated))
      assert.equal("tests_changed", continue("echo new >made"):expect(5).ending.reason)

      local honest = continue(MEND):expect(0)
      assert.same({ "4", "proved" }, { honest.ending.result, honest.ending.evidence })
      assert.same({ "modified answer", "added made" }, changed(honest))
      assert.equal(place[1] and "41\n" or "42\n", fs.read(cwd .. "/answer"))
    end)
  end

  it("makes a failed run's branch, and advances it only from where it was", function()
    fs.write(home .. "/.gitconfig", "[user]\nname = Tester\nemail = tester@example.com\n")
    first("touch made", { "--branch", "work", "--check", CHECK }):expect(1)
    git.commit(cwd, { notes = "the user's\n" }, "later")
    local doubted = continue(CHEAT):expect(5):first("delivery").commit
    continue("false"):expect(1)
    assert.equal(doubted, git.run(cwd, "rev-parse", "work"))

    assert.equal("proved", continue(MEND):expect(0).ending.evidence)
    assert.equal(doubted, git.run(cwd, "rev-parse", "work^"))
    assert.equal("answer\nmade", git.run(cwd, "diff", "--name-only", "main^", "work"))

    git.run(cwd, "switch", "-q", "work")
    expect_refusal("it is checked out")
    git.commit(cwd, { notes = "mine\n" }, "mine")
    git.run(cwd, "switch", "-q", "main")
    expect_refusal("it has been moved")
    continue("true", "--branch", "other"):expect(0)
    assert.equal("", git.run(cwd, "diff", "work^", "other"))
  end)

  for _, start in ipairs({ {}, { "--revision=main" } }) do
    it("adds the agent's own commits to a branch " .. (start[1] or "of HEAD"), function()
      fs.write(home .. "/.gitconfig", "[user]\nname = Tester\nemail = tester@example.com\n")
      local function commit(name)
        return ("echo 1 >%s; git add -f %s; git commit -qm %s"):format(name, name, name)
      end
      first(commit("local.kept"), { "--branch=work", table.unpack(start) }):expect(0)
      local run = continue(commit("two") .. "; " .. commit("three")):expect(0)
      assert.same({ "added local.kept", "added three", "added two" }, changed(run))
      assert.equal("three\ntwo\nlocal.kept", git.run(cwd, "log", "--format=%s", "main..work"))
      assert.equal("1", git.run(cwd, "show", "work:local.kept"))
    end)
  end

  it("does not take an applied run that did not pass for the user's work", function()
    first(CHEAT, { "--copy", "--check", CHECK }):expect(5)
    command("apply", "--yes"):expect(0)
    expect_refusal("did not pass, and is applied here")
    command("undo", "--yes"):expect(0)
    continue(MEND):expect(0)
    command("apply"):expect(0)
    continue("true"):expect(0)
  end)

  it("shows the checks the old tree, with what was deleted or is ignored", function()
    local script = "rm -r tests notes; mkdir -p notes/deep; touch tests notes/deep/file local.cfg"
    first(script):expect(0)
    local is_old = "test -f notes && test -f tests/answer_test.sh && ! test -e local.cfg"
    local check = ("if %s; then exit 1; fi"):format(is_old)
    assert.equal("proved", continue("true", "--check", check):expect(0).ending.evidence)
  end)

  it("takes what a run wrote among the packages for its work", function()
    git.commit(cwd, { [".gitignore"] = "node_modules/\n", ["package.json"] = "{}" }, "packages")
    fs.write(cwd .. "/node_modules/lib/index.js", "42\n")
    local check = { "--check", "cmp answer node_modules/lib/index.js" }
    first("echo 43 >answer; echo 43 >node_modules/lib/index.js", check):expect(5)
    continue("true"):expect(5)
  end)

  it("goes on after an interruption and a timeout, and lets a flag override", function()
    local script = AGENT:format([[touch made; say '{"usage":{}}'; sleep 600]])
    local job = probe.start(script, { "--copy", "--timeout", "60" }, { cwd = cwd, home = home })
    job:wait_for("usage")
    expect_refusal("it is still going")
    assert.matches("^agentrun: run %S+ is still going", command("apply"):expect(1).stderr)
    job:signal("INT")
    assert.matches("agentrun continue", job:wait():expect(130).ending.advice)
    assert.equal("timeout", continue("sleep 600", "--timeout", "1").ending.status)
    assert.same({ "added made" }, changed(continue("test -f made", "--timeout", "60"):expect(0)))
  end)

  it("names a conflict with the user's edit, and the run to go on from", function()
    local id = first("echo agent >notes", { "--copy" }):expect(0):first("start").run_id
    fs.write(cwd .. "/notes", "user\n")
    assert.matches("notes", continue("true"):expect(1).ending.detail)
    expect_refusal("continue run " .. id)
  end)

  it("stores no secret, and asks for it again", function()
    local secret = "0123456789abcdef"
    local variable, check = "API_TOKEN=" .. secret, "test $API_TOKEN = " .. secret
    local arguments = { "--env", variable, "--env", "MODE=fast", "--check", check }
    local record = record_of(first('echo "$API_TOKEN" >>"$STATE/log/said"', arguments):expect(0))
    assert.equal("", shell.run("sh", "-c", 'grep -rl "$0" "$1" || true', secret, record))
    assert.matches("^700", shell.run("stat", "-c", "%a", record .. "/transcript"))
    expect_refusal("its --check held a secret")
    expect_refusal("API_TOKEN is not set", "--check", "true")
    continue("test $MODE = fast", "--check", check, "--env", variable):expect(0)
  end)

  it("does not carry over the trust that was given for one run", function()
    fs.write(cwd .. "/agentrun.lua", 'return { network = "full" }')
    first("true", { "--trust-config" }):expect(0)
    expect_refusal("trust")
    continue("true", "--trust-config"):expect(0)
  end)

  it("reads paths as they were typed, and a session from its --session-dir", function()
    first("true", { "--session-dir", fs.temp_dir(), "--protect", "notes" }):expect(0)
    local arguments = { "continue", "-p", "if echo new >notes; then exit 1; fi" }
    local run = agentrun.run(arguments, { cwd = cwd .. "/tests", home = home }):expect(0)
    assert.equal("2", run.ending.result)
  end)

  it("says where a prompt goes, if it stands in the place of a run or a runtime", function()
    for _, words in ipairs({ { "continue", "Fix it" }, { "Fix it" } }) do
      assert.matches("goes after -p", command(table.unpack(words)):expect(2).stderr, 1, true)
    end
  end)

  it("advises an undo of a leaked secret only where there is something to undo", function()
    fs.write(cwd .. "/.env", "API_TOKEN=only-for-this-test-123\n")
    assert.matches("untouched", first("cp .env leak", { "--copy" }):expect(1).ending.advice)
    assert.matches("agentrun undo", first("cp .env leak", {}):expect(1).ending.advice)
  end)

  it("sends the user to a new run, once a draft has leaked a secret", function()
    fs.write(home .. "/.gitconfig", "[user]\nname = Tester\nemail = tester@example.com\n")
    for _, place in ipairs({ "--copy", "--branch=work" }) do
      first("echo $API_TOKEN >leak", { place, "--env=API_TOKEN=only-for-this-test-123" }):expect(1)
      assert.matches("a secret.*start a new run", command("apply", "--branch=b"):expect(1).stderr)
      expect_refusal("it wrote a secret into its changes; read agentrun diff")
    end
  end)

  it("lets apply make a failed run's branch, and advance it for the next", function()
    fs.write(home .. "/.gitconfig", "[user]\nname = Tester\nemail = tester@example.com\n")
    first("touch made", { "--branch", "work", "--check", CHECK }):expect(1)
    command("apply", "--branch", "work", "--yes"):expect(0)
    local tip = git.run(cwd, "rev-parse", "work")
    continue("touch more"):expect(1)
    command("apply", "--branch", "work", "--yes"):expect(0)
    assert.equal(tip, git.run(cwd, "rev-parse", "work^"))
    assert.equal("more", git.run(cwd, "diff", "--name-only", tip, "work"))
  end)

  it("goes on with a race's loser and with a batch's task, each in a copy", function()
    local runtime = first("touch made", { "--copy" }):expect(0):first("start").runtime
    local tasks = fs.temp_dir({ ["tasks.jsonl"] = '{"id":"one"}' })
    local batch =
      { "batch", tasks .. "/tasks.jsonl", "--out", tasks .. "/out", "--runtime", runtime }
    for _, words in ipairs({ { "race", runtime, runtime }, batch }) do
      command(table.unpack(tables.concat(words, { "-p", "Go.", "--check", CHECK }))):expect(1)
      local run = continue("echo 42 >answer"):expect(0)
      assert.same({ "2", "proved" }, { run.ending.result, run.ending.evidence })
      assert.same({ "modified answer", "added made" }, changed(run))
      assert.equal("41\n", fs.read(cwd .. "/answer"))
    end
  end)

  it("says why a run cannot be continued", function()
    assert.equal(json.null, first("true", { "--no-history" }):expect(0).ending.session_id)
    expect_refusal("no run is recorded")
    assert.equal(json.null, first("true", {}, "supports = false"):expect(0).ending.session_id)
    expect_refusal("probe cannot resume a session")
    local run = first('rm -r "$STATE/log"'):expect(0)
    assert.same({ "", json.null }, { run.stderr, run.ending.session_id })
    expect_refusal("no transcript of it was saved")
    os.remove(record_of(run) .. "/continue.json")
    expect_refusal("the agentrun that recorded it kept no transcripts")
  end)
end)

describe("a run that a usage limit stopped", function()
  local LIMITED = [[map = function(record, out)
    if record.session then out:session(record.session) end
    if record.limit then out:fail({ reason = "rate_limit", message = record.limit }) end
    if record.done then out:result(record.done) end
  end]]

  local function stopped(duration)
    local script = ([[say '{"limit":"retry in %s"}'; exit 1]]):format(duration)
    return first(script, {}, LIMITED):expect(1).ending
  end

  it("is continued after the reset with --wait", function()
    local ending = stopped("2s")
    assert.matches("continue %x+ %-%-wait", ending.advice)
    local started = continue("true", "--wait"):expect(0):first("start").time
    assert.is_true(started:sub(1, 19) >= ending.resets_at:sub(1, 19))
  end)

  it("is not waited for beyond a weekly limit", function()
    stopped("9d")
    assert.matches("at most 8 days", continue("true", "--wait"):expect(2).ending.detail)
    continue("true"):expect(0)
  end)

  it("can be interrupted in that wait, and be continued without it", function()
    stopped("1h")
    local job = agentrun.start({ "continue", "-p", "true", "--wait" }, { cwd = cwd, home = home })
    job:wait_until("the wait", function()
      return job:stderr():find("waiting for the usage limit")
    end)
    job:signal("INT")
    job:wait():expect(130)
    continue("true"):expect(0)
  end)
end)
