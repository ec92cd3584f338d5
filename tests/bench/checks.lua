-- How long a run waits for its checks, given that they also run before the agent.
local agentrun = require("support.agentrun")
local large_project = require("bench.large_project")
local shell_agent = require("support.shell_agent")
local show = require("bench.show")
local timing = require("bench.timing")

local AGENT_S, SUITE_S = 3, 2
local MAX_ROUNDS = 3
local EDIT = "echo edit >>src/p0/m0/file0.c"

local function run_of(label, folder, script, check)
  local arguments = shell_agent.arguments(script, check and { "--check", check })
  return { label = label, folder = folder, argv = { agentrun.binary, table.unpack(arguments) } }
end

return function(scale)
  local rounds, tracked = math.min(scale.rounds, MAX_ROUNDS), scale.quick and 200 or 2000
  local small, large = large_project.make(200, 1000), large_project.make(tracked, 10 * tracked)
  local slow_edit = ("sleep %d; %s"):format(AGENT_S, EDIT)
  show.title("200 tracked and 1000 ignored files, median of %d runs", rounds)
  local plain_ms, checked_ms = timing.alternate({
    run_of("a run without checks", small, slow_edit),
    run_of("the same with the suite", small, slow_edit, "sleep " .. SUITE_S),
  }, rounds, "ms", timing.whole_run_ms)
  local passes = (checked_ms - plain_ms) / (SUITE_S * 1000)
  local is_met = show.ratio("the wait, in passes of the suite", passes, "at most", 1.2)

  show.title("%d tracked and %d ignored files, and nothing that sleeps", tracked, 10 * tracked)
  timing.alternate({
    run_of("a run without checks", large, EDIT),
    run_of("the same with --check true", large, EDIT, "true"),
  }, rounds, "ms", timing.whole_run_ms)
  return is_met
end
