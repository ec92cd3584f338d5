-- Measures contenders in alternating rounds, so that a change of load hits them alike.
local cjson = require("cjson")
local fs = require("support.fs")
local process = require("support.process")
local shell = require("support.shell")
local show = require("bench.show")
local socket = require("socket")

local timing = {}

local POLL_SECONDS = 0.05

--- `measure(contender)` returns a list of samples in `unit`; its first call only warms the caches.
--- Prints a row under each contender's `label`, and returns their medians.
function timing.alternate(contenders, rounds, unit, measure)
  local samples = {}
  for index, contender in ipairs(contenders) do
    measure(contender)
    samples[index] = {}
  end
  for round = 1, rounds do
    for index, contender in ipairs(contenders) do
      local taken = round <= (contender.rounds or rounds) and measure(contender) or {}
      table.move(taken, 1, #taken, #samples[index] + 1, samples[index])
    end
  end

  local medians = {}
  for index, sorted in ipairs(samples) do
    table.sort(sorted)
    local median = sorted[(#sorted + 1) // 2]
    local number = median < 1 and "%.3f" or median < 100 and "%.1f" or "%.0f"
    local format = ("%s %s (%s to %s)"):format(number, unit, number, number)
    show.row(contenders[index].label, format, median, sorted[1], sorted[#sorted])
    medians[index] = median
  end
  return table.unpack(medians)
end

--- A `measure` for a contender's `argv` in its `folder`; `after` is not timed.
--- Each starts with the last one's files gone, and nothing waiting to be written.
function timing.whole_run_ms(contender)
  local tmp = fs.temp_dir()
  local env = { HOME = fs.temp_dir(), PATH = "/usr/bin:/bin", TMPDIR = tmp }
  local function succeed(argv)
    local result = process.run(argv, { cwd = contender.folder, env = env })
    assert(result.code == 0, result.stdout .. result.stderr)
  end
  succeed({ "sync" })
  local started_s = socket.gettime()
  succeed(contender.argv)
  local taken_ms = (socket.gettime() - started_s) * 1000
  if contender.after then
    succeed(contender.after)
  end
  while fs.list(tmp)[1] do
    socket.sleep(POLL_SECONDS)
  end
  return { taken_ms }
end

--- The time of each of so many runs of a command with a `label`.
function timing.command_ms(command, runs, options)
  local export = fs.temp_dir() .. "/times.json"
  local result = process.run({
    "hyperfine",
    "--shell=none",
    "--runs=" .. runs,
    "--export-json=" .. export,
    shell.quote(table.unpack(command)),
  }, options)
  assert(result.code == 0, command.label .. ": " .. result.stderr)
  local times = cjson.decode(fs.read(export)).results[1].times
  for index, seconds in ipairs(times) do
    times[index] = seconds * 1000
  end
  return times
end

--- Times commands with hyperfine. Each is a list of arguments with a `label`, and may have its own
--- `runs` in a round and `env`. Returns their median times in seconds.
function timing.compare(commands, rounds, runs_per_round, cwd)
  local home = fs.temp_dir()
  local medians = {
    timing.alternate(commands, rounds, "ms", function(command)
      local env = { HOME = home, PATH = "/usr/bin:/bin" }
      for name, value in pairs(command.env or {}) do
        env[name] = value
      end
      return timing.command_ms(command, command.runs or runs_per_round, { cwd = cwd, env = env })
    end),
  }
  for index, median_ms in ipairs(medians) do
    medians[index] = median_ms / 1000
  end
  return table.unpack(medians)
end

return timing
