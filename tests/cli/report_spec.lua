local agentrun = require("support.agentrun")
local cjson = require("cjson")
local fake = require("support.fake")
local fs = require("support.fs")
local need = require("support.need")
local past_run = require("support.past_run")
local shell = require("support.shell")

local REPORTS = { "--report=jsonl=out.jsonl", "--report=html=out.html", "--report=junit=out.xml" }
local OLD = { ["out.jsonl"] = "old", ["out.html"] = "old", ["out.xml"] = "old" }

local function with_reports(...)
  return { REPORTS[1], REPORTS[2], REPORTS[3], ... }
end

describe("--report", function()
  local user
  local function it_runs(name, body)
    it(name, function()
      need("sandbox")
      user = past_run.user(OLD)
      body()
    end)
  end

  local function assert_whole(status)
    local last = fs.read(user.cwd .. "/out.jsonl"):match("([^\n]+)\n$")
    assert.same({ "end", status }, { cjson.decode(last).type, cjson.decode(last).status })
    assert.matches("^<!doctype html>.*</html>%s*$", fs.read(user.cwd .. "/out.html"):lower())
    assert.matches("^<%?xml.*</testsuites>%s*$", fs.read(user.cwd .. "/out.xml"))
    if status == "rejected" then
      for name, content in pairs(OLD) do
        assert.equal(content, fs.read(("%s/%s.agentrun-old"):format(user.cwd, name)))
      end
    else
      assert.same({ "out.html", "out.jsonl", "out.xml" }, fs.list(user.cwd))
    end
  end

  for _, case in ipairs({
    { "a finished run", "answer done", 0, "finished", {} },
    { "a failed run", "exit 3", 1, "failed", {} },
    { "a rejected run", "answer done", 2, "rejected", { "--env-file", "missing" } },
    { "a command line that does not parse", "answer done", 2, "rejected", { "--no-such-option" } },
    { "a timeout", "hang", 3, "timeout", { "--timeout", "0.3" } },
  }) do
    local name, script, exit_code, status, more = table.unpack(case)
    it_runs("is written whole after " .. name, function()
      local run = user:agent(script, with_reports(table.unpack(more))):expect(exit_code)
      assert_whole(status)
      assert.equal(run.stdout, fs.read(user.cwd .. "/out.jsonl"))
    end)
  end

  for signal, exit_code in pairs({ HUP = 129, INT = 130, QUIT = 131, TERM = 143 }) do
    it_runs("is written whole after SIG" .. signal, function()
      local job = user:start_agent("hang", REPORTS)
      job:wait_for("text")
      job:signal(signal)
      local run = job:wait():expect(exit_code)
      assert_whole("interrupted")
      agentrun.run({ "replay", fs.temp_file(run.stdout) }):expect(exit_code)
    end)
  end

  it_runs("is written whole after the reader has left", function()
    local job = user:start_agent("while :; do say more; done", REPORTS, { pipe = true })
    job.pipe:read("l")
    job:close_pipe():expect(141)
    assert_whole("interrupted")
  end)

  it_runs("leaves no old report behind a run that was killed", function()
    local job = user:start_agent("hang", REPORTS)
    job:wait_for("text")
    job:signal("KILL")
    job:wait()
    assert.same({}, fs.list(user.cwd))
  end)

  it_runs("leaves no old report behind a run that was killed while its script loaded", function()
    fs.write(user.cwd .. "/agentrun.lua", 'print("loading") while true do end')
    local job = user:start_agent("hang", REPORTS)
    job:wait_until("the script", function()
      return job:stderr():find("loading")
    end)
    job:signal("KILL")
    job:wait()
    for name in pairs(OLD) do
      assert.is_false(fs.exists(user.cwd .. "/" .. name))
    end
  end)

  it_runs("is written for a project's file only once that is trusted", function()
    fs.write(user.cwd .. "/agentrun.lua", 'return { report = { jsonl = "out.jsonl" } }')
    user:agent("answer done"):expect(2)
    assert.equal("old", fs.read(user.cwd .. "/out.jsonl"))
    user:agent("answer done", { "--trust-config" }):expect(0)
    assert.matches('"status":"finished"', fs.read(user.cwd .. "/out.jsonl"))
  end)

  it_runs("touches nothing in a dry run", function()
    user:agent("answer done", with_reports("--dry-run")):expect(0)
    assert.same(OLD, past_run.contents(user.cwd))
  end)

  it_runs("makes its folder, and writes to a device", function()
    local run =
      user:agent("answer done", { "--report=result=a/b/c", "--report=result=/dev/stderr" })
    assert.equal("done\n", fs.read(user.cwd .. "/a/b/c"))
    assert.equal("done\n", run:expect(0).stderr)
  end)

  describe("in a hostile workdir", function()
    it_runs("replaces what the agent put in its place", function()
      local outside = fs.temp_file("mine")
      local script = "ln -s %s out.html; mkfifo out.xml; echo forged > out.jsonl; answer done"
      user:agent(script:format(outside), REPORTS):expect(0)
      assert_whole("finished")
      assert.equal("mine", fs.read(outside))
    end)

    it_runs("fails rather than follow a folder that the agent made a link", function()
      local outside = fs.temp_dir()
      local script = ("rm -r out; ln -s %s out; answer done"):format(outside)
      local run = user:agent(script, { "--report=result=out/answer" }):expect(1)
      assert.matches("replaced by a link", run.stderr)
      assert.same({}, fs.list(outside))
    end)

    it_runs("rejects a link that was there before, unless it names a plain folder", function()
      local outside = fs.temp_dir({ answer = "mine" })
      fs.populate(user.cwd, { [".git/answer"] = "mine", ["source/answer"] = "mine" })
      local function report_through(target, file)
        shell.run("ln", "-sfn", target, user.cwd .. "/link")
        return user:agent("answer done", { "--report=result=" .. file })
      end
      for _, folder in ipairs({ outside, user.cwd .. "/.git" }) do
        assert.matches("is a link", report_through(folder, "link/answer"):expect(2).stderr)
        assert.matches("is a link", report_through(folder .. "/answer", "link"):expect(2).stderr)
        assert.equal("mine", fs.read(folder .. "/answer"))
      end
      report_through("source/answer", "link"):expect(2)
      report_through("source", "link/answer"):expect(0)
      assert.equal("done\n", fs.read(user.cwd .. "/source/answer"))
    end)

    it_runs("rejects a pipe, which the agent could swap for a link", function()
      shell.run("mkfifo", user.cwd .. "/pipe")
      local run = user:agent("answer done", { "--report=result=pipe" }):expect(2)
      assert.matches("not a plain file", run.stderr)
    end)
  end)
end)

describe("an output that is also an input", function()
  local FILES = { ["task.md"] = "Go.", ["vars"] = "A=1\n", ["agentrun.lua"] = "return {}" }

  for name, arguments in pairs({
    ["task.md"] = { "claude", "--prompt-file", "task.md", "--report", "markdown=./task.md" },
    ["vars"] = {
      "exec",
      "--format",
      "jsonl",
      "--env-file",
      "vars",
      "--patch",
      "vars",
      "--",
      "true",
    },
    ["agentrun.lua"] = { "claude", "--prompt", "Go.", "--report", "jsonl=agentrun.lua" },
  }) do
    it("is refused and kept: " .. name, function()
      local run = agentrun.run(arguments, { cwd = fs.temp_dir(FILES) })
      fake.assert_rejected(run, "usage", name .. " is also an input")
      assert.equal(FILES[name], fs.read(run.cwd .. "/" .. name))
    end)
  end

  it("is kept by replay, also when the command line has another mistake", function()
    local recorded = fake.run(fake.doing(), {}):expect(0).stdout
    local options = { cwd = fs.temp_dir({ f = recorded }) }
    agentrun.run({ "replay", "f", "--report", "jsonl=f" }, options):expect(2)
    agentrun.run({ "replay", "f", "--report", "jsonl=f", "--mistake" }, options):expect(2)
    assert.equal(recorded, fs.read(options.cwd .. "/f"))
    agentrun.run({ "replay", "f", "--report", "jsonl=g" }, options):expect(0)
  end)
end)
