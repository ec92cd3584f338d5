-- What the user does while a run goes on is not lost to its undo.
local agentrun = require("support.agentrun")
local fs = require("support.fs")
local git = require("support.git")
local need = require("support.need")
local sh = require("support.workdir").sh
local shell_agent = require("support.shell_agent")

local AGENTS_COMMIT = "echo agent >theirs; git commit -qm Agent theirs"
local USERS_COMMIT =
  "echo user >mine; echo new >added; git add added; git commit -qm User mine added"

--- A project after a run, in the middle of which the user has acted. `WAIT` marks that place.
local function after_a_run(backend, script, users, more)
  need(backend == "landlock" and "landlock" or "sandbox")
  local cwd = git.repository({ mine = "1\n", theirs = "1\n", ["docs/page"] = "1\n" })
  local options, gate = { cwd = cwd, home = fs.temp_dir() }, fs.temp_dir()
  local wait = ("touch %s/waiting; until [ -e %s/go ]; do sleep 0.02; done"):format(gate, gate)
  local arguments = { "--backend", backend, "--allow-write", gate }
  for _, word in ipairs(more or {}) do
    table.insert(arguments, (word:gsub("WAIT", wait)))
  end
  local job = agentrun.start(shell_agent.arguments(script:gsub("WAIT", wait), arguments), options)
  job:wait_until("it to wait", function()
    return fs.exists(gate .. "/waiting")
  end)
  sh(cwd, ("%s; touch %s/go"):format(users, gate))
  job:wait():expect(0)
  return cwd, function(...)
    return agentrun.run({ ... }, options)
  end
end

local function subjects(cwd)
  return (git.run(cwd, "log", "--format=%s"):gsub("\n", " "))
end

for _, backend in ipairs({ "bubblewrap", "landlock" }) do
  describe("undo on " .. backend, function()
    it("leaves the user's commit, its files and their new branch", function()
      local users = USERS_COMMIT .. "; git branch later"
      local cwd, run = after_a_run(backend, "echo agent >theirs; WAIT", users)
      assert.matches("are yours.*mine %(you committed it", run("undo"):expect(0).stdout)
      assert.equal("User Start", subjects(cwd))
      assert.equal("", git.run(cwd, "status", "--porcelain"))
      assert.equal("later", git.run(cwd, "branch", "--list", "later", "--format=%(refname:short)"))
      run("redo"):expect(0)
      assert.equal("User Start", subjects(cwd))
      assert.equal("agent\n", fs.read(cwd .. "/theirs"))
    end)

    it("takes back the agent's commits and branches beside the user's git status", function()
      local script = AGENTS_COMMIT .. "; git switch -qc x; git branch -m y; WAIT; git reset -q"
      local cwd, run = after_a_run(backend, script, "git status")
      run("undo"):expect(0)
      assert.equal("Start", subjects(cwd))
      assert.equal("* main", git.run(cwd, "branch"))
    end)

    it("refuses if the user has committed on top of the agent", function()
      local check = { "--check", "if grep -q agent theirs; then WAIT; fi" }
      local cwd, run =
        after_a_run(backend, AGENTS_COMMIT, "git commit -qm User --allow-empty", check)
      assert.matches("HEAD was also moved from outside the sandbox", run("undo"):expect(1).stderr)
      assert.equal("User Agent Start", subjects(cwd))
      local kept = run("undo", "--force"):expect(0).stdout:match("refs/agentrun/%S+")
      assert.equal("Start", subjects(cwd))
      assert.equal("User", git.run(cwd, "log", "-1", "--format=%s", kept))
    end)
  end)
end

describe("a commit whose reflog lines the Landlock broker has not seen", function()
  it("is listed as the user's, and goes with --force", function()
    local script = "mv .git/logs .git/old; cp -r .git/old .git/new; "
      .. AGENTS_COMMIT:gsub("git", "git -c core.logAllRefUpdates=false")
      .. '; cd .git/new; echo "$(git rev-parse HEAD^ HEAD | xargs) A <a@example.com> 1 +0000" '
      .. "| tee -a HEAD refs/heads/main; cd ..; mv new logs; WAIT"
    local cwd, run = after_a_run("landlock", script, "true")
    assert.matches("are yours.*theirs", run("undo", "--dry-run"):expect(0).stdout)
    run("undo", "--force"):expect(0)
    assert.equal("Start", subjects(cwd))
  end)
end)

describe("the user's edit during a run", function()
  it("stays where the agent could not write, unless it is forced", function()
    local script, users = "echo agent >theirs; WAIT", "echo user >docs/page"
    local cwd, run = after_a_run("bubblewrap", script, users, { "--protect", "docs" })
    assert.matches("restore +docs/page", run("undo", "--force", "--dry-run"):expect(0).stdout)
    assert.matches("docs/page %(the agent could not write it%)", run("undo"):expect(0).stdout)
    assert.equal("M docs/page", git.run(cwd, "status", "--porcelain"):match("%S.*"))
  end)

  it("is named elsewhere, and comes back by itself with redo --only", function()
    local users = "echo user >mine; echo user >docs/page"
    local cwd, run = after_a_run("bubblewrap", "echo agent >theirs; WAIT", users)
    assert.matches("restore +mine\n.*you changed.*%-%-only PATH", run("undo"):expect(0).stdout)
    assert.matches("Brought back", run("redo", "--only", "mine"):expect(0).stdout)
    assert.matches("back already", run("redo", "--only", "mine"):expect(0).stdout)
    assert.equal("user\n", fs.read(cwd .. "/mine"))
    assert.equal("1\n", fs.read(cwd .. "/theirs"))

    assert.matches("took nothing at", run("redo", "--only", "typo"):expect(1).stderr)
    fs.write(cwd .. "/docs/page", "later\n")
    assert.matches("docs/page has changed", run("redo", "--only", "docs"):expect(1).stderr)
    fs.write(cwd .. "/docs/page", "1\n")
    run("redo"):expect(0)
    assert.equal("agent\n", fs.read(cwd .. "/theirs"))
  end)
end)
