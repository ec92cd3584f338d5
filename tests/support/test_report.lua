-- Runs a check's line with the runners set up as in a run, but with no sandbox and no worker.
--
-- `test_report.of(line, options)` takes the options of support.agentrun, and `files` for a new
-- project. It returns the report or nil, and the finished process. A report also has `statuses`,
-- by id, and `by_id`.
local agentrun = require("support.agentrun")
local fs = require("support.fs")
local luassert = require("luassert")
local methods = require("agentrun.worker.runners")
local process = require("support.process")
local reading = require("agentrun.verdict.runners.kit.reading")
local runners = require("agentrun.verdict.runners")
local setup = require("agentrun.verdict.runners.kit.setup")
local system = require("agentrun.core.system")
local tables = require("agentrun.base.tables")

local test_report = {}

local LONGEST_TICK_MS = 10

local worker = {}

function worker.call(_, method, arguments, bytes)
  return true, methods[method:match("%.(.*)")]({}, arguments, bytes)
end

worker.post = worker.call

local redactor = {}

function redactor.stream()
  return function(text)
    return text or ""
  end
end

--- The clock of files moves in ticks, and a report from the check's own tick would count as new.
local function later_file_time()
  local now_ms = system.file_clock_ms()
  return process.wait_until("the next tick", function()
    return system.file_clock_ms() > now_ms + LONGEST_TICK_MS and system.file_clock_ms()
  end)
end

function test_report.of(line, options)
  local known, base = runners.all({ layers = {} }), fs.temp_dir()
  local cwd = options.cwd or fs.temp_dir(options.files)
  local place = { base = base, inner = "check", folder = base .. "/check", root = cwd, cwd = cwd }
  local spawn = { argv = { "/bin/sh", "-ec", "exec 2>&1\n" .. line }, env = options.env or {} }
  spawn = setup.apply(known, place, { line = line }, spawn)
  local started_ms = later_file_time()
  local program = table.remove(spawn.argv, 1)
  local run = agentrun.run(
    spawn.argv,
    tables.merge(options, { binary = program, cwd = cwd, env = spawn.env })
  )
  local report = reading.report(known, {
    place = place,
    work_root = cwd,
    started_ms = started_ms,
    output = run.stdout,
    exit_code = run.code,
    redactor = redactor,
    worker = worker,
    warn = error,
  })
  if report then
    report.statuses, report.by_id = {}, {}
    for _, test in ipairs(report.tests) do
      report.statuses[test.id], report.by_id[test.id] = test.status, test
    end
  end
  return report, run
end

--- Asserts that a line prints and ends as it does with no runner set up, but for times.
function test_report.assert_unchanged(line, options)
  local function outcome(run)
    return { run.code, (run.stdout:gsub(" %([^()]*%d ?[ms%%]+%)", ""):gsub("%d[%d.]* ?m?s?", "N")) }
  end
  local _, watched = test_report.of(line, options)
  local plain = agentrun.run(
    { "-ec", "exec 2>&1\n" .. line },
    tables.merge(options, { binary = "/bin/sh", cwd = watched.cwd })
  )
  luassert.same(outcome(plain), outcome(watched))
end

return test_report
