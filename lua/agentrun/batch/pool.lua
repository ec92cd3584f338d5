-- Runs a shard's tasks on this machine, some at a time, with their retries and their budget.

local async = require("agentrun.base.async")
local budgets = require("agentrun.batch.budget")
local failure = require("agentrun.base.failure")
local loop = require("agentrun.core.loop")
local pending = require("agentrun.batch.pending")
local progresses = require("agentrun.batch.progress")
local results = require("agentrun.batch.result")
local runs = require("agentrun.batch.run")
local system = require("agentrun.core.system")
local time = require("agentrun.base.time")
local units = require("agentrun.report.formats.common.units")

local pool = {}

local MAX_RETRY_DELAY_MS = 10 * 60 * 1000

--- Enough for a subscription's five-hour window, and not for its weekly one.
local MAX_RESET_WAIT_MS = 6 * 60 * 60 * 1000

--- What a pool runs.
---@class batch.Work
---@field settings batch.Settings
---@field shard batch.Shard
---@field store batch.Store
---@field plan batch.Plan
---@field stopped async.Future gives the first signal

--- Hears how the tasks go.
---@class batch.Watcher
---@field status? string
---@field remember? fun(self: batch.Watcher, result: batch.Result, is_done: boolean) if it resumes
---@field begin fun(self: batch.Watcher, task: batch.Task): batch.Row
---@field follow fun(self: batch.Watcher, row: batch.Row, event: agentrun.Event)
---@field charge fun(self: batch.Watcher, cost_usd: number) a run has ended
---@field retrying? fun(self: batch.Watcher, result: batch.Result, delay: string) if any are allowed
---@field finish fun(self: batch.Watcher, result?: batch.Result, row: batch.Row)

---@class batch.Pool
---@field package batch batch.Work
---@field package pending batch.Pending
---@field package neighbours string[]
---@field package budget batch.Budget
---@field package progress batch.Watcher
---@field package left integer the tasks that are waiting or running
---@field package processes table<agentrun.Subcommand, true>
---@field package held_until_ms table<string, number> by runtime, after a rate limit
local Pool = {}
Pool.__index = Pool

--- Passes a signal on to the runs, and starts no more.
---@param signal integer
function Pool:stop(signal)
  self.batch.stopped:resolve(signal)
  self.progress.status = "stopping"
  for process in pairs(self.processes) do
    process:signal(signal)
  end
end

--- A scheduler that cancels a job signals each of its processes, so an agent may die of that
--- before its run knows why.
---@private
---@param result batch.Result
---@param has_ended boolean
---@param exit_code integer
function Pool:explain_sudden_end(result, has_ended, exit_code)
  if self.batch.stopped.done and result.reason == "crashed" then
    result.status, result.reason, result.detail = "interrupted", "signal", ""
  elseif has_ended and result.status == "finished" and exit_code ~= 0 then
    result.status, result.reason = "failed", "usage"
    result.detail = "the run could not write all of its output; see " .. runs.STDERR
  elseif not has_ended and not self.batch.stopped.done then
    result.status, result.reason = "failed", "crashed"
    result.detail = ("the run exited with %d and no verdict; see %s"):format(exit_code, runs.STDERR)
  end
end

---@private
---@param task batch.Task
---@param previous? batch.Result
---@param share batch.Share
---@param row batch.Row
---@return batch.Result
function Pool:run_once(task, previous, share, row)
  local result = results.begin(task, previous, self.batch.settings)
  local cost_before, tokens_before = result.cost_usd or 0, result.tokens
  result.caps = share.caps
  local run_folder = self.pending:begin(result)
  local process, ended = runs.start({
    task = task,
    caps = share.caps,
    run_folder = run_folder,
    out = self.batch.store.folder,
    neighbours = self.neighbours,
    on_event = function(event)
      self.progress:follow(row, event)
    end,
  })
  self.processes[process] = true
  local exit_code = ended:await()
  self.processes[process] = nil

  local has_ended = pending.read_events(run_folder, result)
  self:explain_sudden_end(result, has_ended, exit_code)
  self.pending:commit(run_folder, result)
  local spent =
    { cost_usd = (result.cost_usd or 0) - cost_before, tokens = result.tokens - tokens_before }
  self.budget:settle(share, has_ended and spent or nil)
  self.progress:charge(spent.cost_usd)
  return result
end

---@param result batch.Result
---@return integer
local function until_reset_ms(result)
  return (time.parse_ms(result.resets_at) or 0) - os.time() * 1000
end

--- Doubles with each retry, with some chance in it so that tasks do not come back together.
--- A rate limit holds back the runtime's other tasks too, at least until it resets.
---@private
---@param task batch.Task
---@param result batch.Result
---@return number until_ms
function Pool:back_off(task, result)
  local first_ms = self.batch.settings.retry_delay_ms
  local delay_ms = math.min(first_ms * 2 ^ result.retried, math.max(first_ms, MAX_RETRY_DELAY_MS))
  delay_ms = math.max(delay_ms, until_reset_ms(result)) + delay_ms * math.random() / 4
  local until_ms = system.monotonic_ms() + delay_ms
  if result.reason == "rate_limit" then
    self.held_until_ms[task.runtime] = math.max(until_ms, self.held_until_ms[task.runtime] or 0)
  end
  self.progress:retrying(result, assert(units.duration(delay_ms)))
  return until_ms
end

---@private
---@param task batch.Task
---@param until_ms number
function Pool:wait_for_turn(task, until_ms)
  repeat
    local left_ms = math.max(until_ms, self.held_until_ms[task.runtime] or 0)
      - system.monotonic_ms()
  until left_ms <= 0 or self.batch.stopped:within(math.ceil(left_ms))
end

---@private
---@param task batch.Task
---@param previous? batch.Result
function Pool:run_with_retries(task, previous)
  local settings, stopped = self.batch.settings, self.batch.stopped
  local row, result, until_ms = self.progress:begin(task), nil, 0
  while true do
    row.activity = "waiting"
    self:wait_for_turn(task, until_ms)
    local share =
      self.budget:reserve(task.limits or {}, math.min(settings.jobs, self.left), stopped)
    if not share or stopped.done then
      break
    end
    row.activity = nil
    result = self:run_once(task, result or previous, share, row)
    local is_near = until_reset_ms(result) <= MAX_RESET_WAIT_MS
    if stopped.done or not (is_near and results.wants_retry(result, settings)) then
      break
    end
    until_ms = self:back_off(task, result)
  end
  self.left = self.left - 1
  self.progress:finish(result, row)
end

---@package
---@param next_task fun(): batch.Task?
function Pool:run_tasks(next_task)
  for task in next_task do
    if self.batch.stopped.done or self.budget.is_empty then
      return
    end
    local previous = self.batch.store:result(task)
    if not results.is_done(previous, self.batch.settings) then
      self:run_with_retries(task, previous)
    end
  end
end

--- Counts what earlier batches have done and spent.
---@package
function Pool:count_earlier()
  local batch = self.batch
  for task in batch.plan:tasks(batch.shard) do
    local result = batch.store:result(task)
    local is_done = results.is_done(result, batch.settings)
    self.left = self.left + (is_done and 0 or 1)
    if result then
      self.budget:charge(result)
      self.progress:remember(result, is_done)
    end
  end
end

--- Returns when every task has its result, or when it is stopped and its runs have ended.
---@return boolean is_spent a task has gone without, for want of budget
function Pool:run()
  local batch = self.batch
  local next_task, workers, failed = batch.plan:tasks(batch.shard), {}, async.future()
  for number = 1, math.min(batch.settings.jobs, self.left) do
    workers[number] = async.spawn(function()
      local completed, raised = xpcall(self.run_tasks, failure.trace, self, next_task)
      if not completed then
        self:stop(loop.SIGTERM)
        failed:resolve(raised)
      end
    end)
  end
  for _, worker in ipairs(workers) do
    if async.first(failed, worker) == failed then
      error(failed:await(), 0)
    end
  end
  return self.budget.is_empty == true
end

--- How many of the tasks fall to this shard.
---@param batch batch.Work
---@return integer
local function own_count(batch)
  return (batch.plan.count + batch.shard.count - batch.shard.number) // batch.shard.count
end

--- Takes the folder for the results. Nothing runs yet.
---@param batch batch.Work
---@param watcher batch.Watcher
---@return batch.Pool
function pool.open(batch, watcher)
  local self = setmetatable({ batch = batch, left = 0, processes = {}, held_until_ms = {} }, Pool)
  batch.store:create()
  self.pending = pending.take(batch.store, batch.shard)
  batch.store:write_index(batch.settings.name, batch.plan)
  self.neighbours = batch.store:neighbours()
  self.budget = budgets.new(batch.settings.budget, own_count(batch) / batch.plan.count)
  self.progress = watcher
  self:count_earlier()
  return self
end

--- Runs a batch to its end, or until a signal comes.
---@param batch batch.Batch
function pool.run(batch)
  local progress = progresses.new(own_count(batch), batch.settings.jobs)
  local self = pool.open(batch, progress)
  batch:catch_signals(function(signal)
    self:stop(signal)
  end)
  local _ <close> = progress:show()
  if self:run() then
    progress:say("The budget is spent. Run the batch again with a higher one to go on.")
  end
end

return pool
