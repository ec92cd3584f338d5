-- The moments are seeded fractions of the time that an undisturbed run takes. Whichever step a
-- signal meets, the outcome must be one of the true ones.
local fake = require("support.fake")
local faults = require("support.faults")
local fs = require("support.fs")
local need = require("support.need")
local process = require("support.process")
local shell = require("support.shell")
local socket = require("socket")
local tables = require("agentrun.base.tables")

local SIGNALS = { { "HUP", 1 }, { "INT", 2 }, { "QUIT", 3 }, { "TERM", 15 } }
local TRIES = faults.exhaustive and 45 or 12

for _, backend in ipairs({ "bubblewrap", "landlock" }) do
  describe("on " .. backend .. ", at a random moment,", function()
    local arguments, whole_seconds = tables.concat(faults.OPTIONS, { "--backend", backend }), nil

    local function start(env)
      need(backend == "landlock" and backend or "sandbox")
      local options = { cwd = faults.project(), wrapper = { "setsid" }, env = env }
      local job = fake.start(faults.STEPS, arguments, options)
      process.wait_until("agentrun to start", function()
        return faults.catches_signals(job.pid) or not job:running()
      end)
      return job
    end

    --- Most of what can go wrong is early, while helpers start.
    local function disturb(job, name, to_group)
      socket.sleep(math.random() ^ 2 * whole_seconds)
      shell.try("sh", "-c", 'kill -s "$0" -- "$1"', name, to_group and -job.pid or job.pid)
      return job:wait()
    end

    before_each(function()
      faults.seed()
      whole_seconds = start():wait():expect(0).ending.duration_ms / 1000
    end)

    it("a signal to agentrun or to its group interrupts the run, or comes too late", function()
      for try = 1, TRIES do
        local assert_clean, signal = faults.watch(), SIGNALS[math.random(#SIGNALS)]
        local run = disturb(start(), signal[1], try % 2 == 0)
        assert_clean(run)
        faults.assert_true_verdict(run)
        run:expect(run.ending.status == "finished" and 0 or 128 + signal[2])
      end
    end)

    it("SIGKILL leaves no process, and the next run removes the files", function()
      local tmp = fs.temp_dir()
      local assert_clean = faults.watch()
      for _ = 1, TRIES // 3 do
        disturb(start({ TMPDIR = tmp }), "KILL")
      end
      -- A folder that has no lock yet is spared for a minute.
      for _, name in ipairs(fs.list(tmp)) do
        shell.run("touch", "--no-create", "--date=1 hour ago", tmp .. "/" .. name)
      end
      process.wait_until("nothing to be left", function()
        return pcall(assert_clean, start({ TMPDIR = tmp }):wait():expect(0), tmp)
      end)
    end)
  end)
end
