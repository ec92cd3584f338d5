-- What ten times the files, changes, tests, runs or sessions cost, and a run's memory beside the
-- largest project.
local agentrun = require("support.agentrun")
local fs = require("support.fs")
local git = require("support.git")
local mock_server = require("bench.mock_server")
local process = require("support.process")
local shell_agent = require("support.shell_agent")
local show = require("bench.show")
local socket = require("socket")
local timing = require("bench.timing")
local workdir = require("support.workdir")

local FILES_PER_FOLDER = 100
local EDIT = "echo edit >>src/package1/module_00"

--- Its files are tiny, since only their number matters. It has a history of its own.
local function new_project(count)
  local folder = git.repository({ README = "" })
  local fill = "mkdir -p src/package$n; seq %d | split -d -l 1 - src/package$n/module_"
  local script = "for n in $(seq %d); do %s; done"
  workdir.sh(folder, script:format(count // FILES_PER_FOLDER, fill:format(FILES_PER_FOLDER)))
  git.run(folder, "config", "gc.auto", "0")
  git.commit(folder, {})
  return { cwd = folder, env = { HOME = fs.temp_dir(), PATH = "/usr/bin:/bin" } }
end

local function succeed(project, ...)
  local result = process.run({ ... }, project)
  assert(result.code == 0, result.stdout:sub(-2000) .. result.stderr)
  return result
end

local function run(project, script, more)
  return succeed(project, agentrun.binary, table.unpack(shell_agent.arguments(script, more)))
end

--- `prepare` is given a count, and returns the work to be timed.
local function tenfold(what, count, rounds, prepare)
  local function contender(size)
    return { label = ("%d %s"):format(size, what), work = prepare(size) }
  end
  local contenders = { contender(count // 10), contender(count) }
  local few_ms, many_ms = timing.alternate(contenders, rounds, "ms", function(chosen)
    local started_s = socket.gettime()
    chosen.work()
    return { (socket.gettime() - started_s) * 1000 }
  end)
  return show.ratio("ten times the " .. what, many_ms / few_ms, "at most", 12)
end

local function memory(project)
  local function peak_mib(label, ...)
    local mib = succeed(project, "time", "--format=%M", ...).stderr:match("(%d+)\n$") / 1024
    show.row(label, "%.1f MiB", mib)
    return mib
  end
  local arguments = shell_agent.arguments(EDIT)
  local run_mib = peak_mib("memory of that run", agentrun.binary, table.unpack(arguments))
  local git_mib = peak_mib("memory of git status", "git", "status")
  return show.ratio("the run / git status", run_mib / git_mib, "at most", 1)
end

local function files(count, rounds)
  local largest
  local is_linear = tenfold("tracked files", count, rounds, function(size)
    local project = new_project(size)
    largest = project
    return function()
      run(project, EDIT)
    end
  end)
  return memory(largest) and is_linear
end

local function changes(count)
  local project = new_project(count)
  return function()
    run(project, 'for file in src/*/*; do echo edit >>"$file"; done', { "--check", "true" })
  end
end

local function tests(count)
  local project = new_project(FILES_PER_FOLDER)
  local suite = ("echo 1..%d; seq %d | sed 's/.*/ok & - case &/'"):format(count, count)
  return function()
    local events = run(project, EDIT, { "--check", suite }).stdout
    assert(events:find('"still_passing":' .. count, 1, true), "the tests were not counted")
  end
end

--- One more run, and the list of all, after copies of a real record.
local function runs(count)
  local project = new_project(FILES_PER_FOLDER)
  run(project, EDIT)
  local copy = 'id=$(ls); for n in $(seq %d); do cp -al "$id" "${id%%-*}-$(printf %%06x $n)"; done'
  workdir.sh(project.env.HOME .. "/.local/state/agentrun/runs", copy:format(count - 1))
  return function()
    run(project, EDIT)
    succeed(project, agentrun.binary, "runs")
  end
end

local function sessions(count)
  return function()
    local _ <close> = mock_server.start(agentrun.binary)
    for id = 1, count do
      mock_server.say(id, 1)
      mock_server.call("POST", ("/v1/sessions/%d/finish"):format(id))
    end
    assert(#mock_server.call("GET", "/v1/sessions").sessions == count)
  end
end

return function(scale)
  local divisor, rounds = scale.quick and 10 or 1, scale.quick and 1 or 3
  show.title("Ten times as much, median of %d runs (one of the sessions)", rounds)
  local met = files(200000 // divisor, rounds)
  met = tenfold("changes", scale.quick and 1000 or 5000, rounds, changes) and met
  met = tenfold("tests", 20000 // divisor, rounds, tests) and met
  met = tenfold("runs", 1000 // divisor, rounds, runs) and met
  return tenfold("sessions", 100 // divisor, 1, sessions) and met
end
