-- What a whole --copy run costs in a large project, and how that grows with the ignored files.
local agentrun = require("support.agentrun")
local fs = require("support.fs")
local large_project = require("bench.large_project")
local shell_agent = require("support.shell_agent")
local show = require("bench.show")
local timing = require("bench.timing")

local GROWTH = 10
local MAX_ROUNDS = 5

return function(scale)
  local tracked, rounds = scale.quick and 2000 or 20000, math.min(scale.rounds, MAX_ROUNDS)
  local ignored = 5 * tracked
  show.title("%d tracked files, median of %d runs", tracked, rounds)
  local large = large_project.make(tracked, ignored)
  local function copy_run(folder, count)
    local arguments = shell_agent.arguments("echo edit >>src/p0/m0/file0.c", { "--copy" })
    return {
      label = ("a --copy run, %d ignored files"):format(count),
      folder = folder,
      argv = { agentrun.binary, table.unpack(arguments) },
    }
  end
  local worktree = fs.temp_dir() .. "/worktree"
  local small_ms, large_ms, git_ms = timing.alternate({
    copy_run(large_project.make(tracked, ignored // GROWTH), ignored // GROWTH),
    copy_run(large, ignored),
    {
      label = "git worktree add",
      folder = large,
      argv = { "git", "worktree", "add", "--quiet", "--detach", worktree },
      after = { "git", "worktree", "remove", "--force", worktree },
    },
  }, rounds, "ms", timing.whole_run_ms)
  local is_cheap = show.ratio("the run / git worktree add", large_ms / git_ms, "at most", 1)
  return show.ratio("ten times the ignored files", large_ms / small_ms, "at most", 1.2) and is_cheap
end
