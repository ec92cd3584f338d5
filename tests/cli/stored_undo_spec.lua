-- A run that release 0.1.0 recorded must undo in every later release.
local agentrun = require("support.agentrun")
local fs = require("support.fs")
local git = require("support.git")
local need = require("support.need")
local past_run = require("support.past_run")
local samples = require("support.samples")
local workdir = require("support.workdir")

local ID = "20261229-225220-1ff6fb1"

--- The project as that run left it, with its record in the history.
local function after_the_run(as_user)
  need("sandbox")
  local place = fs.temp_dir()
  local options = { cwd = fs.mkdir(place .. "/shop"), home = fs.temp_dir(), user = as_user }
  local runs = options.home .. "/.local/state/agentrun/runs"
  local scene = { folder = options.cwd, record = runs .. "/" .. ID }
  workdir.sh(scene.folder, fs.read(samples.path("undo-1/user.sh")))
  scene.before = workdir.state(scene.folder)
  workdir.sh(scene.folder, fs.read(samples.path("undo-1/agent.sh")))
  scene.after = workdir.state(scene.folder)
  samples.install("undo-1/runs", runs, place)
  function scene.run(...)
    return agentrun.run({ ... }, options)
  end
  function scene.undo(...)
    return scene.run("undo", ...)
  end
  return scene
end

describe("a run that release 0.1.0 recorded", function()
  it("undoes: files, modes, links, staged work and HEAD", function()
    local scene = after_the_run(true)
    scene.undo():expect(0)
    assert.same(scene.before, workdir.state(scene.folder))
    local kept = "refs/agentrun/undone/" .. ID
    assert.equal("Work of the agent", git.run(scene.folder, "log", "-1", "--format=%s", kept))
  end)

  it("undoes by its id after git has dropped the staged work", function()
    local scene = after_the_run()
    git.run(scene.folder, "gc", "--quiet", "--prune=now")
    scene.undo(ID):expect(0)
    assert.same(scene.before, workdir.state(scene.folder))
    assert.equal("staged by the user", git.run(scene.folder, "show", ":staged.txt"))
    git.run(scene.folder, "fsck", "--full")
  end)

  it("has a diff, and can be applied once it is undone", function()
    local scene = after_the_run()
    local contents = workdir.contents(scene.folder)
    assert.matches("\n9 files ", scene.run("diff", "--stat"):expect(0).stdout)
    scene.undo():expect(0)
    scene.run("apply"):expect(0)
    assert.same(contents, workdir.contents(scene.folder))
    scene.undo():expect(0)
    assert.same(scene.before, workdir.state(scene.folder))
  end)

  it("changes nothing under --dry-run", function()
    local scene = after_the_run()
    assert.matches("data.bin", scene.undo("--dry-run"):expect(0).stdout, 1, true)
    assert.same(scene.after, workdir.state(scene.folder))
  end)

  it("does not undo over a later edit to one of its files", function()
    local scene = after_the_run()
    fs.write(scene.folder .. "/clean.txt", "a later edit\n")
    local edited = workdir.state(scene.folder)
    scene.undo():expect(1)
    assert.same(edited, workdir.state(scene.folder))
  end)

  for _, name in ipairs({ "run.json", "undo/record.json" }) do
    it("is refused and left alone if a newer release wrote " .. name, function()
      local scene = after_the_run()
      samples.make_newer(scene.record .. "/" .. name)
      local record = past_run.contents(scene.record)
      local refused = scene.undo(ID)
      assert.not_equal(0, refused.code)
      assert.matches("agentrun", refused.stderr:gsub("^agentrun:", ""), 1, true)
      assert.same(scene.after, workdir.state(scene.folder))
      assert.same(record, past_run.contents(scene.record))
    end)
  end
end)
