-- The driver of `agentrun judge`: a change that was made elsewhere takes the agent's place.

local async = require("agentrun.base.async")
local judging = require("agentrun.run.judging")
local system = require("agentrun.core.system")

local patch_driver = {}

local SHORT_ID = 12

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
  return setmetatable({
    runtime = "judge",
    launch = { argv = { "judge", typed } },
    run = run,
    checkout = checkout,
    change = checkout:gather_change(),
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
