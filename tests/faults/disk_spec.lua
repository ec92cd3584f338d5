-- Each disk starts full and grows, so that one write after another is the first to fail.
local agentrun = require("support.agentrun")
local fake = require("support.fake")
local faults = require("support.faults")
local fs = require("support.fs")
local tables = require("agentrun.base.tables")

local FULL = "No space left on device"

--- Calls `try(disk, folder, make_short)` until it returns true. Each time, that leaves more room.
local function sweep(kind, try)
  local disk = faults.disk()
  for step = 0, 200, faults.exhaustive and 2 or 5 do
    local room = step + step * step // 100
    disk:leave({})
    disk:run("sh", "-c", 'rm -rf "$0"/use && mkdir "$0"/use && echo >"$0"/filler', disk.path)
    local function make_short()
      disk:leave({ [kind] = room })
    end
    if try(disk, disk.path .. "/use", make_short) then
      return assert.is_true(room > 0, "a full disk went unnoticed")
    end
  end
  error("no room was enough")
end

local function start_job(disk, arguments, env)
  local cwd = faults.project()
  local options = { cwd = cwd, wrapper = disk:from(cwd), env = env }
  return fake.start(faults.STEPS, tables.concat(faults.OPTIONS, arguments), options)
end

for _, kind in ipairs({ "pages", "files" }) do
  describe("a disk that runs out of " .. kind, function()
    it("in the temp folder fails the run, with the cause and the remedy", function()
      sweep(kind, function(disk, folder, make_short)
        make_short()
        local assert_clean = faults.watch()
        local run = start_job(disk, {}, { TMPDIR = folder }):wait()
        assert_clean(run, disk.outside .. "/use")
        faults.assert_true_verdict(run)
        if run.code ~= 0 then
          assert.matches(FULL, run.ending.detail)
          assert.matches("TMPDIR", run.ending.detail .. tostring(run.ending.advice))
          assert.not_equal("executable", run.ending.reason)
        end
        return run.code == 0
      end)
    end)

    it("in the history rejects the run, or costs a notice once it can be undone", function()
      sweep(kind, function(disk, folder, make_short)
        make_short()
        local assert_clean, env = faults.watch(), { XDG_STATE_HOME = folder }
        local run = start_job(disk, {}, env):wait()
        assert_clean(run)
        faults.assert_true_verdict(run)
        if run.code ~= 0 then
          assert.matches(FULL .. ".*XDG_STATE_HOME", run.ending.detail)
          assert.not_matches("TMPDIR", run.stderr)
          assert.equal("old\n", fs.read(run.cwd .. "/notes.txt"))
          return false
        end
        local shown = agentrun.run({ "show" }, { cwd = run.cwd, env = env, wrapper = disk.wrapper })
        assert_clean(shown)
        local is_whole = not (run.stdout .. run.stderr):find(FULL)
        assert.is_true(not is_whole or shown.code == 0, shown:describe())
        disk:leave({})
        agentrun.run({ "undo" }, { env = env, wrapper = disk:from(run.cwd) }):expect(0)
        assert.equal("old\n", fs.read(run.cwd .. "/notes.txt"))
        return is_whole
      end)
    end)

    it("in the workdir stops an undo, which can then be finished", function()
      local list = "cd $0 && find . -printf '%p %m\\n' -type f -exec cksum {} + | sort"
      sweep(kind, function(disk, folder, make_short)
        disk:run("sh", "-c", "cd $0; seq 2000 >a; mkdir -m 700 b; seq 900 >b/c; chmod +x a", folder)
        local before = disk:run("sh", "-c", list, folder)
        local options = { home = fs.temp_dir(), wrapper = disk:from(folder) }
        fake.run(fake.doing(": >a; rm -r b"), {}, options):expect(0)
        make_short()
        local first = agentrun.run({ "undo" }, options)
        disk:leave({})
        agentrun.run({ "undo" }, options):expect(0)
        assert.equal(before, disk:run("sh", "-c", list, folder))
        return first.code == 0
      end)
    end)

    it("for reports leaves each one whole or absent, and no exit code 0 without", function()
      sweep(kind, function(disk, folder, make_short)
        make_short()
        local assert_clean = faults.watch()
        local outputs = { "--report=jsonl=" .. folder .. "/report", "--patch", folder .. "/patch" }
        local run = start_job(disk, outputs):wait()
        assert_clean(run)
        local names = fs.list(disk.outside .. "/use")
        for _, name in ipairs(names) do
          local ending = assert(({ report = run.stdout, patch = "\n+2000\n" })[name], name)
          assert.equal(ending, fs.read(disk.outside .. "/use/" .. name):sub(-#ending))
        end
        assert.equal(#names == 2, run.code == 0)
        assert.equal(#names < 2, (run.stdout .. run.stderr):find(FULL) ~= nil)
        return run.code == 0
      end)
    end)
  end)
end

describe("a full disk", function()
  it("has stopped an undo, and the next one spares what was edited since", function()
    local disk = faults.disk()
    local options = { home = fs.temp_dir(), wrapper = disk:from(disk.path) }
    fs.populate(disk.outside, { a = ("old\n"):rep(9999), filler = "x" })
    fake.run(fake.doing(": >a"), {}, options):expect(0)
    disk:leave({ pages = 1 })
    assert.matches(FULL, agentrun.run({ "undo" }, options):expect(1).stderr)
    disk:leave({})
    fs.write(disk.outside .. "/a", "mine\n")
    assert.matches("a has changed", agentrun.run({ "undo" }, options):expect(1).stderr)
  end)

  it("under the output stops the run, and stderr says why", function()
    sweep("pages", function(disk, folder, make_short)
      make_short()
      local assert_clean, cwd = faults.watch(), faults.project()
      local wrapper = tables.concat(disk:from(cwd), { "sh", "-c", 'exec "$@" >"$0"/out', folder })
      local steps = tables.concat({ fake.say(("x"):rep(20000)) }, faults.STEPS)
      local run = fake.run(steps, faults.OPTIONS, { cwd = cwd, wrapper = wrapper })
      assert_clean(run)
      run.stdout = fs.read(disk.outside .. "/use/out")
      if run.code ~= 0 then
        assert.equal("agentrun: cannot write the output: " .. FULL .. "\n", run.stderr)
        return false
      end
      faults.assert_true_verdict(run)
      return true
    end)
  end)

  it("under the output of any other command fails it", function()
    for _, words in ipairs({ { "--version" }, { "runs", "--help" }, { "init" } }) do
      local run = agentrun.run(words, { wrapper = { "sh", "-c", 'exec "$@" >/dev/full', "sh" } })
      assert.matches(FULL, run:expect(1).stderr)
    end
  end)

  it("under --raw costs a notice", function()
    local run = fake.run(fake.doing(), { "--raw", "/dev/full" }):expect(0)
    assert.matches("--raw .*" .. FULL, run:first("notice").message)
  end)

  it("in the workdir hides neither the changes nor a planted hook", function()
    local disk = faults.disk()
    local cwd = disk.path .. "/project"
    disk:run("cp", "-r", faults.project(), cwd)
    disk:leave({ pages = 20, files = 20 })
    local steps = fake.doing(
      "echo planted >.git/commondir",
      "yes >large; for n in $(seq 20); do touch small-$n; done"
    )
    local assert_clean = faults.watch()
    local run = fake.run(steps, {}, { wrapper = disk:from(cwd) }):expect(1)
    assert_clean(run)
    assert.equal("protected", run.ending.reason)
    assert.is_false(fs.exists(disk.outside .. "/project/.git/commondir"))
    local large = run:first("changes").files[1]
    assert.same({ "large", 20 * 2048 }, { large.path, large.added_lines })
  end)
end)
