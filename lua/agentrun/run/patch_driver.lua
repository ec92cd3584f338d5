-- The driver of `agentrun judge`: a change that was made elsewhere takes the agent's place.

local async = require("agentrun.base.async")
local failure = require("agentrun.base.failure")
local judging = require("agentrun.run.judging")
local system = require("agentrun.core.system")

local patch_driver = {}

local SHORT_ID = 12

local NOTHING_TO_JUDGE_BY = "judge has no check or policy to judge by; pass --check COMMAND, or "
  .. "commit checks to the agentrun.lua of %s"

--- The clock that dates files lags by a tick.
local CLOCK_SLACK_MS = 10

---@class agentrun.PatchDriver: agentrun.Driver
---@field package checkout agentrun.Checkout
---@field package change project.Change
---@field package commits git.Commits
---@field package drafted_ms integer
local PatchDriver = {}
PatchDriver.__index = PatchDriver

---@param run agentrun.RunState
---@param checkout agentrun.Checkout
---@param range git.Range
---@return agentrun.Driver
function patch_driver.new(run, checkout, range)
  local typed = range.head and ("%s..%s"):format(range.base, range.head) or range.base
  local change, values = checkout:gather_change(), run.config.values
  local has_rules = values.checks[1] or values.policies[1]
  failure.unless("config", has_rules, NOTHING_TO_JUDGE_BY:format(range.base))
  return setmetatable({
    runtime = "judge",
    launch = { argv = { "judge", typed } },
    run = run,
    checkout = checkout,
    change = change,
    commits = run.commits,
    drafted_ms = system.wall_ms(),
  }, PatchDriver)
end

---@param commits git.Commits
---@return string
local function describe(commits)
  local last = commits.has_working_tree and "the working tree" or commits.head:sub(1, SHORT_ID)
  local text = ("the change from %s to %s"):format(commits.start:sub(1, SHORT_ID), last)
  if commits.start ~= commits.base then
    return text .. "; the base has moved on to " .. commits.base:sub(1, SHORT_ID)
  end
  return text
end

function PatchDriver:drive()
  local run = self.run
  run.publisher:settle()
  run.stop:check()
  run.log:notice("info", "judge", describe(self.commits))
  if not run.config.values.checks[1] then
    run.log:notice("warning", "judge", "there is no check, so only the policies judge the change")
  end
  if run.config.values.setup[1] then
    -- What the setup has compiled, as Python does, may know a source only by its size and second.
    local next_second_ms = (self.drafted_ms // 1000 + 1) * 1000 + CLOCK_SLACK_MS
    async.sleep(math.max(next_second_ms - system.wall_ms(), 0))
  end
  self.checkout:receive(self.change)
  judging.setup(run, self.checkout.confined) -- An agent would have installed what its change needs.
  run.ledger.run.exit_code, run.ledger.run.stderr = 0, ""
  run.findings.agent = run.findings:decide()
end

return patch_driver
