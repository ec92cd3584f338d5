-- Ten --branch runs at once in a large project, beside ten `git worktree add`: time and disk.
local agentrun = require("support.agentrun")
local fs = require("support.fs")
local git = require("support.git")
local large_project = require("bench.large_project")
local process = require("support.process")
local shell = require("support.shell")
local shell_agent = require("support.shell_agent")
local show = require("bench.show")
local socket = require("socket")

local RUNS = 10
local IDENTITY = "[user]\nname = Tester\nemail = tester@example.com\n"

local function mebibytes(...)
  return tonumber(shell.run("du", "-skc", ...):match("(%d+)%s+total")) / 1024
end

local function seconds_for(step)
  local started_s = socket.gettime()
  step()
  return socket.gettime() - started_s
end

local function wait_for_all(jobs)
  for _, job in ipairs(jobs) do
    local result = job:wait()
    assert(result.code == 0, result.stdout .. result.stderr)
  end
end

--- The agents wait for each other, so that the disk is measured at its fullest, off the clock.
local function branch_runs(project)
  local tmp, home, meeting =
    fs.temp_dir(), fs.temp_dir({ [".gitconfig"] = IDENTITY }), fs.temp_dir()
  local options = { cwd = project, env = { HOME = home, PATH = "/usr/bin:/bin", TMPDIR = tmp } }
  local before, jobs = mebibytes(project .. "/.git"), {}
  local seconds = seconds_for(function()
    for number = 1, RUNS do
      local script = "echo edit >>src/p0/m0/file0.c; touch MEETING/%d; "
        .. "until [ -e MEETING/go ]; do sleep 0.1; done"
      script = script:format(number):gsub("MEETING", meeting)
      local more = { "--branch", "run-" .. number, "--allow-write", meeting }
      jobs[number] = process.start(
        { agentrun.binary, table.unpack(shell_agent.arguments(script, more)) },
        options
      )
    end
    process.wait_until("every agent", function()
      return #fs.list(meeting) == RUNS
    end)
  end)
  local peak = mebibytes(tmp, home, project .. "/.git") - before
  fs.write(meeting .. "/go", "")
  seconds = seconds + seconds_for(function()
    wait_for_all(jobs)
  end)
  process.wait_until("the drafts' removal", function()
    return not fs.list(tmp)[1]
  end)
  assert(select(2, git.run(project, "branch"):gsub("run%-", "")) == RUNS, "a branch is missing")
  return seconds, peak, mebibytes(home, project .. "/.git") - before
end

local function worktrees(project)
  local folder, jobs = fs.temp_dir(), {}
  local options = { cwd = project, env = { HOME = fs.temp_dir(), PATH = "/usr/bin:/bin" } }
  local before = mebibytes(project .. "/.git")
  local seconds = seconds_for(function()
    for number = 1, RUNS do
      local argv = { "git", "worktree", "add", "--quiet", "--detach", folder .. "/" .. number }
      jobs[number] = process.start(argv, options)
    end
    wait_for_all(jobs)
  end)
  return seconds, mebibytes(folder, project .. "/.git") - before
end

return function(scale)
  local tracked = scale.quick and 2000 or 20000
  show.title("%d at once, %d tracked and %d ignored files, one round", RUNS, tracked, 5 * tracked)
  local project = large_project.make(tracked, 5 * tracked)
  process.patience_seconds = 600
  shell.run("sync")
  local own_s, peak_mib, left_mib = branch_runs(project)
  shell.run("sync")
  local git_s, git_mib = worktrees(project)
  show.row("--branch runs", "%.1f s, %.0f MiB at most", own_s, peak_mib)
  show.row("what they leave", "%.1f MiB", left_mib)
  show.row("git worktree add", "%.1f s, %.0f MiB", git_s, git_mib)
  local is_fast = show.ratio("time, the runs / git", own_s / git_s, "at most", 1)
  return show.ratio("disk at its fullest, the runs / git", peak_mib / git_mib, "at most", 1)
    and is_fast
end
