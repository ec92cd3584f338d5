local agentrun = require("support.agentrun")
local fs = require("support.fs")
local git = require("support.git")
local need = require("support.need")
local shell = require("support.shell")
local shell_agent = require("support.shell_agent")
local workdir = require("support.workdir")

local BUSY_RUN = [[
  echo x >clean.txt; echo x >>staged.txt; rm untracked.txt; git mv src/main.c moved.c
  chmod -x run.sh; mkdir new; echo x >new/file; git add -A; git commit -qm work
  echo later >>unstaged.txt; echo x >>old.log; chmod a-w new
]]

--- A dirty repository after a run. `undo(...)` runs that command in it.
local function after_a_run(arguments)
  need("sandbox")
  local options = { cwd = workdir.dirty_repository(), home = fs.temp_dir(), user = true }
  local scene = { folder = options.cwd, before = workdir.state(options.cwd) }
  scene.id = shell_agent.run(BUSY_RUN, arguments, options):expect(0):first("start").run_id
  scene.after = workdir.state(options.cwd)
  function scene.undo(...)
    return agentrun.run({ "undo", ... }, options)
  end
  return scene
end

describe("agentrun undo", function()
  it("gives back the bytes, modes, index and HEAD, and loses nothing", function()
    local scene = after_a_run()
    local output = scene.undo():expect(0).stdout
    assert.same(scene.before, workdir.state(scene.folder))

    local ref = assert(output:match("refs/agentrun/%S+"))
    assert.equal("work", git.run(scene.folder, "log", "-1", "--format=%s", ref))
    git.run(scene.folder, "apply", (assert(output:match("kept in (%S+)"))))
    assert.equal("x\n", fs.read(scene.folder .. "/new/file"))
  end)

  it("needs no copy of what the agent wrote, so the history holds no secret", function()
    need("sandbox")
    local secret = "tok-9f8e7d6c5b4a39281706"
    local options = { cwd = git.repository({ ["sub/file"] = "" }) .. "/sub", home = fs.temp_dir() }
    local run =
      shell_agent.run("echo $API_TOKEN >file", { "--env", "API_TOKEN=" .. secret }, options)
    assert.matches("would hold a secret of this run, in sub/file", run:expect(1).ending.detail)
    assert.has_error(function()
      shell.run("grep", "-r", secret, options.home)
    end)
    agentrun.run({ "undo" }, options):expect(0)
    assert.equal("", fs.read(options.cwd .. "/file"))
    agentrun.run({ "redo" }, options):expect(0)
    assert.equal(secret .. "\n", fs.read(options.cwd .. "/file"))
  end)

  it("says so the second time, and does nothing", function()
    local scene = after_a_run()
    scene.undo(scene.id):expect(0)
    fs.write(scene.folder .. "/clean.txt", "x\n")
    assert.matches("undone already", scene.undo(scene.id):expect(0).stdout)
    assert.equal("x\n", fs.read(scene.folder .. "/clean.txt"))
  end)

  it("only shows the plan with --dry-run", function()
    local scene = after_a_run()
    local output = scene.undo("--dry-run"):expect(0).stdout
    assert.matches("restore +untracked.txt\n", output)
    assert.matches("remove +moved.c\n", output)
    assert.matches("move +HEAD from main at %x+ to main at %x+\n", output)
    assert.same(scene.after, workdir.state(scene.folder))
  end)

  it("says whose refs it moves, and names git's settings", function()
    need("sandbox")
    local options = { cwd = git.repository({ file = "" }), home = fs.temp_dir() }
    workdir.sh(options.cwd, "git clone -q . lib")
    local script = "git remote add up https://example.com/up; cd lib; git tag v1; echo x >file"
    shell_agent.run(script, {}, options):expect(0)
    local output = agentrun.run({ "undo", "--dry-run" }, options):expect(0).stdout
    assert.matches("remove +refs/tags/v1 in lib\n", output)
    assert.matches("restore +%.git/config\n", output)
  end)

  it("changes nothing when a file has changed since", function()
    local scene = after_a_run()
    fs.write(scene.folder .. "/moved.c", "the user's later work\n")
    local edited = workdir.state(scene.folder)
    assert.matches("moved.c has changed", scene.undo():expect(1).stderr)
    assert.same(edited, workdir.state(scene.folder))
  end)

  it("says which packages to install again, and does not pass over such a run", function()
    need("sandbox")
    local ignored = "node_modules\n.venv\n__pycache__\n"
    local cwd = git.repository({ [".gitignore"] = ignored, ["package-lock.json"] = "", file = "" })
    fs.populate(cwd, { ["web/node_modules/a"] = "", [".venv/a"] = "", ["__pycache__/a"] = "" })
    fs.write(cwd .. "/requirements.txt", "")
    local options = { cwd = cwd, home = fs.temp_dir() }
    for _, script in ipairs({ "echo x >file; rm -r .venv", "echo x >web/node_modules/a" }) do
      shell_agent.run(script, {}, options):expect(0)
    end
    shell_agent.run("echo x >__pycache__/a", {}, options):expect(0)

    local output = agentrun.run({ "undo" }, options):expect(0).stdout
    assert.matches(
      "not restored:\n  web/node_modules/ .*; remove it, and run `npm ci` in /",
      output
    )
    assert.equal("x\n", fs.read(cwd .. "/file"))
    output = agentrun.run({ "undo" }, options):expect(0).stdout
    assert.matches(
      "Undone.*Still as the run left them:\n  %.venv/ .*%.venv/bin/pip install",
      output
    )
    assert.equal("", fs.read(cwd .. "/file"))

    local id = shell_agent.run("rm web/node_modules/a", {}, options):expect(0):first("start").run_id
    for _ = 1, 2 do
      output = agentrun.run({ "undo", id }, options):expect(0).stdout
      assert.matches("changed nothing that undo can put back", output)
    end
  end)

  it("has nothing to take back after --copy", function()
    local scene = after_a_run({ "--copy" })
    assert.matches("worked on a copy", scene.undo(scene.id):expect(1).stderr)
  end)
end)
