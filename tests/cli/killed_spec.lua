local agentrun = require("support.agentrun")
local fs = require("support.fs")
local git = require("support.git")
local probe = require("support.probe_agent")
local process = require("support.process")
local shell = require("support.shell")
local workdir = require("support.workdir")

local SECRET = "tok-4f9a1c7e2b8d6035"
local WAIT = [[; say '{"usage":{"input_tokens":1}}'; sleep 100]]

--- Runs the prompts of later runs, and answers with the number of turns in its transcript.
local AGENT = [[
  mkdir -p "$STATE/log"; echo "turn $API_TOKEN" >>"$STATE/log/said"
  ANSWER="\"$(grep -c . "$STATE/log/said")\""
  if [ -n "$RESUME" ]; then eval "$(echo "$PROMPT" | head -n 1)"; else %s; fi
]]

local cwd, home, tmp

before_each(function()
  cwd, tmp = git.repository({ a = "1\n2\n3\n4\n5\n", locked = "old\n" }), fs.temp_dir()
  home = fs.temp_dir({ [".gitconfig"] = "[user]\nname = Tester\nemail = t@example.com\n" })
end)

local function options()
  return { cwd = cwd, home = home, env = { TMPDIR = tmp, API_TOKEN = SECRET } }
end

local function command(...)
  return agentrun.run({ ... }, options())
end

--- Kills a run at an event, and returns the folder of its record.
local function kill_at(event, script, arguments)
  local job = probe.start(AGENT:format(script), arguments, options())
  local id = job:wait_for("start").run_id
  if type(event) == "string" then
    job:wait_for(event)
  else
    process.wait_until("the moment", event)
  end
  job:signal("KILL")
  job:wait()
  return home .. "/.local/state/agentrun/runs/" .. id
end

local function wait_for_empty_tmp()
  process.wait_until("the draft's removal", function()
    return not fs.list(tmp)[1]
  end)
end

describe("a run that is killed on a draft", function()
  for _, backend in ipairs({ "bubblewrap", "landlock" }) do
    it("can be read and applied, but for protected paths, on " .. backend, function()
      local script =
        "sed -i s/1/one/ a; echo new >b; echo x >locked || true; echo x >agentrun.lua || true"
      kill_at("usage", script .. WAIT, { "--copy", "--protect=locked", "--backend", backend })
      command("exec", "--", "true"):expect(0) -- It sweeps the temp folder.
      fs.write(cwd .. "/a", "1\n2\n3\n4\nfive\n")

      assert.matches("on a copy.*agentrun diff %d", command("show"):expect(0).stdout)
      assert.equal(
        "a  +1 -1\nb  +1 -0\n2 files  +2 -1\n",
        command("diff", "--stat"):expect(0).stdout
      )
      assert.matches("its status is killed", command("apply"):expect(1).stderr)
      command("apply", "--yes"):expect(0)
      assert.equal("one\n2\n3\n4\nfive\n", fs.read(cwd .. "/a"))
      wait_for_empty_tmp()
    end)
  end

  it("gets its branch, with what the setup changed", function()
    kill_at("usage", "echo new >>a" .. WAIT, { "--branch=work", "--setup=echo set >c" })
    assert.matches("its status is killed", command("apply", "--branch=work"):expect(1).stderr)
    command("apply", "--branch=work", "--yes"):expect(0)
    assert.matches("\n 5\n+new\n", command("diff"):expect(0).stdout, 1, true)
    assert.equal("a\nc", git.run(cwd, "diff", "--name-only", "main", "work"))
    assert.matches(
      "^Do the task.*Agentrun%-Run: ",
      git.run(cwd, "log", "-1", "--format=%B", "work")
    )
  end)

  it("is continued with its transcript, which holds no secret", function()
    local record = kill_at("usage", "echo new >b" .. WAIT, { "--branch=work", "--env=API_TOKEN" })
    local run = command("continue", "-p", "cp b c"):expect(0)
    assert.equal("2", run.ending.result)
    assert.equal("b\nc", git.run(cwd, "diff", "--name-only", "main", "work"))
    assert.equal(
      "turn " .. ("*"):rep(#SECRET),
      shell.run("grep", "-rh", "^turn", record .. "/transcript"):match("[^\n]*")
    )
  end)

  it("delivers no secret that it wrote", function()
    kill_at("usage", "echo $API_TOKEN >b" .. WAIT, { "--branch=work", "--env=API_TOKEN" })
    assert.matches("\n+[redacted]\n", command("diff"):expect(0).stdout, 1, true)
    assert.matches("secret masked in b", command("apply", "--yes"):expect(1).stderr)
    assert.matches("wrote a secret", command("apply", "--branch=work", "--yes"):expect(1).stderr)
    assert.matches("wrote a secret", command("continue", "-p", "true"):expect(2).ending.detail)
  end)

  it("has nothing of a check's in its work", function()
    local meeting = fs.temp_dir()
    local check = ("if [ -e b ] && [ ! -e c ]; then touch report %s/up; sleep 100; fi"):format(
      meeting
    )
    kill_at(function()
      return fs.exists(meeting .. "/up")
    end, "echo new >b", { "--copy", "--check", check, "--allow-write", meeting })
    assert.equal("2", command("continue", "-p", "cp b c"):expect(0).ending.result)
    assert.equal("b  +1 -0\nc  +1 -0\n2 files  +2 -0\n", command("diff", "--stat"):expect(0).stdout)
  end)

  it("has the work of the attempt that was under way", function()
    local again = "if [ -e b ]; then echo new >c" .. WAIT .. "; fi; touch b"
    local check = "if [ -e b ]; then touch report; fi; false"
    local job = probe.start(again, { "--copy", "--attempts=2", "--check", check }, options())
    job:wait_for("usage")
    job:signal("KILL")
    job:wait()
    assert.equal("b  +0 -0\nc  +1 -0\n2 files  +1 -0\n", command("diff", "--stat"):expect(0).stdout)
  end)

  it("keeps its draft if the patch has no place for a file", function()
    kill_at("usage", "truncate -s 65M big" .. WAIT, { "--copy" })
    local draft = command("diff"):expect(0).stderr:match("no place for big; take that from (%S+)")
    command("exec", "--", "true"):expect(0)
    assert.is_true(fs.exists(draft .. "/big"))
  end)

  it("keeps its draft only for as long as its record lasts", function()
    shell.run("rm", "-r", kill_at("usage", "touch b" .. WAIT, { "--copy" }))
    command("exec", "--", "true"):expect(0)
    wait_for_empty_tmp()
  end)
end)

describe("a run whose commit is taken away meanwhile", function()
  --- The agent edits `src/old`, of which the snapshot has no copy, while the user runs a script.
  local function run_beside(users, arguments)
    if not require("agentrun.core.tree").open(tmp):stamps_writes() then
      return pending("the temp folder's file system does not stamp every write")
    end
    -- Writing the last file takes git past the tick in which it wrote the others.
    git.commit(cwd, { ["src/old"] = "first\n", ["z/last"] = ("z"):rep(16 << 20) })
    local gate = fs.temp_dir()
    local script = [[echo new >>src/old; say '{"usage":{"input_tokens":1}}'
      until [ -e %s/go ]; do sleep 0.02; done]]
    arguments = { "--setup=sleep 0.1", "--allow-write", gate, table.unpack(arguments) }
    local job = probe.start(script:format(gate), arguments, options())
    job:wait_for("usage")
    workdir.sh(cwd, ("%s; touch %s/go"):format(users, gate))
    return job:wait()
  end

  for _, option in ipairs({ "--branch=work", "--revision=HEAD" }) do
    it("is measured against the checkout's files, with " .. option, function()
      run_beside("rm -rf .git", { "--copy", option })
      assert.matches("\n first\n+new\n", command("diff"):expect(0).stdout, 1, true)
      wait_for_empty_tmp()
    end)
  end

  it("keeps and names its draft if those differ too, until the commit is back", function()
    local saved = fs.temp_dir() .. "/saved"
    local users = ("git clone -q --bare . %s; git reset -q --hard HEAD^; "):format(saved)
      .. "git reflog expire --expire=now --all; git gc -q --prune=now"
    local run = run_beside(users, { "--branch=work" }):expect(1)
    assert.matches("fetch it again", run.ending.detail)
    local draft = run.stderr:match("is kept in (%S+);")
    command("exec", "--", "true"):expect(0)
    assert.matches("its files are in", command("diff"):expect(1).stderr)
    assert.equal("first\nnew\n", fs.read(draft .. "/src/old"))

    git.run(cwd, "pull", "-q", saved, "main")
    assert.matches("did not pass", command("apply", "--branch=work"):expect(1).stderr)
    command("apply", "--branch=work", "--yes"):expect(0)
    assert.equal("first\nnew", git.run(cwd, "show", "work:src/old"))
    wait_for_empty_tmp()
  end)
end)
