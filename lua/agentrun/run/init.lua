-- A run, in its one order. `perform` is the whole of it.

local announce = require("agentrun.run.announce")
local approvals = require("agentrun.run.hosts")
local asking = require("agentrun.run.asking")
local attempts = require("agentrun.run.attempts")
local branches = require("agentrun.run.branch")
local budget = require("agentrun.run.budget")
local check_programs = require("agentrun.run.check_programs")
local checkouts = require("agentrun.run.checkout")
local continuation = require("agentrun.run.continuation")
local drivers = require("agentrun.run.driver")
local ending = require("agentrun.run.ending")
local hidden_tests = require("agentrun.run.forms.hidden_tests")
local examination = require("agentrun.run.examination")
local jobs = require("agentrun.run.job")
local judging = require("agentrun.run.judging")
local lazy_require = require("agentrun.base.lazy_require")
local limits = require("agentrun.run.limits")
local login = require("agentrun.runtime.login")
local outputs = require("agentrun.run.outputs")
local policies = require("agentrun.verdict.policies")
local recorder = require("agentrun.run.history.recorder")
local runners = require("agentrun.verdict.runners")
local scopes = require("agentrun.run.scope")
local secrets = require("agentrun.run.secrets")
local turns = require("agentrun.run.turns")
local views = require("agentrun.run.views")
local workspace = require("agentrun.run.workspace")

local patch_driver = lazy_require("agentrun.run.patch_driver")

--- A run's state: a scope, and the parts that `perform` adds to it, each in its turn.
---@class agentrun.RunState: agentrun.Scope
---@field id? string nil for a command whose streams pass through
---@field secrets agentrun.ProjectSecrets
---@field budget? agentrun.Budget
---@field turn agentrun.Turn the lock on the workdir
---@field approvals? agentrun.Approvals
---@field workspace? workspace.Joined
---@field limits? agentrun.Limits
---@field checkout? agentrun.Checkout
---@field branch? agentrun.BranchRun
---@field commits? git.Commits under judge
---@field history? agentrun.Recorder
---@field sandbox_mode? agentrun.SandboxMode as the first sandbox turned out
---@field sandbox_backend? string
---@field may_give_up? boolean the agent has been told so
---@field recorded_end? agentrun.Event under replay

--- What is to run: an agent, a plain command, or a change that was made elsewhere.
---@alias agentrun.Subject { runtime?: agentrun.Runtime, argv?: string[], range?: git.Range }

--- From here on the run is in the history, and it is too late to reject it.
---@param run agentrun.RunState
---@param checkout agentrun.Checkout
---@param driver agentrun.Driver
local function start(run, checkout, driver)
  local job = driver.job
  local history_failure = job and checkout:begin_record(driver.runtime, job.prompt)
  run.outputs:discard_old()
  views.grant(run, checkout)
  announce.start(run, {
    runtime = driver.runtime,
    protocol = driver.protocol,
    confined = checkout.confined,
    argv = driver.launch.argv,
    login = job and job.login,
  })
  if job and job.prompt ~= "" and not run.request.input then
    announce.prompt(run, job.prompt)
  end
  run.turn:announce()
  if history_failure then
    run.log:notice("warning", "history", "this run is not recorded: " .. history_failure)
  end
end

--- Makes the sandbox ready for the agent, and notes the state that it will find.
---@param run agentrun.RunState
---@param checkout agentrun.Checkout
---@param job? agentrun.Job
local function set_up(run, checkout, job)
  local confined = checkout.confined
  if job and job.transcript then
    job.transcript:restore(confined)
  end
  if job then
    job.inputs:install(confined.state_folder)
    assert(job.context):install(confined.state_folder)
  end
  if run.branch and run.config.values.setup[1] then
    run.branch:expect_setup()
  end
  judging.setup(run, confined)
  if run.config.values.setup[1] then
    check_programs.expect(run, confined)
  end
  checkout:mark_start()
  if job and job.inputs.mcp then
    job.inputs.mcp:try(confined)
  end
  if run.config.values.setup[1] then
    run.secrets:learn() -- A setup command may have fetched some.
  end
  if checkout.forms then
    checkout.forms:run_before()
  end
  if job then
    checkout:prepare_rescue(job)
  end
end

--- A step that raises ends the run, unless it is under `attempt`. Then it halts the run, and the
--- later steps still audit and measure what was done.
---@param run agentrun.RunState
---@param choose fun(config: agentrun.Configuration): agentrun.Subject
---@return boolean? is_dry only the plan was asked for
local function perform(run, choose)
  -- Options, outputs and rules.
  outputs.set_old_aside(run)
  local config = run:configure()
  local values = config.values
  outputs.open(run)
  run.id = announce.new_run_id()
  hidden_tests.expect(config)
  run.secrets = secrets.new(config, run.redactor, run.log, run.stop)
  local rules = policies.load(config.settings, run.workers:starter())

  -- The agent's task, login and budget.
  local subject, job, raw = choose(config), nil, nil
  if subject.runtime then
    job = jobs.read(run, subject.runtime)
    continuation.await_reset(run)
    run.branch = branches.open(run, job)
    job.login = login.find(job.runtime, config, run.redactor)
    login.keep_fresh(job.login, config, run.stop.halted)
    if job.inputs.mcp and not values.dry_run then
      job.inputs.mcp:connect()
    end
    run.budget = budget.open(run, job.runtime, { login = job.login })
    raw = outputs.open_raw(run)
  end

  -- The lock on the workdir, the workspace, the limits, the snapshot and the sandbox.
  run.turn = turns.take(run)
  run.approvals = approvals.open(run)
  run.workspace = workspace.join(run)
  if not (run.workspace and run.workspace:has_limits()) then
    run.limits = limits.open(run)
  end
  local checkout = checkouts.new(run, job)
  run.checkout = checkout
  if job and not (values.no_history or values.dry_run) then
    local record, problem = recorder.open(run)
    run.history = record
    checkout:save_snapshot(record, problem)
  end
  checkout:recall_before()
  local draft = checkout:make_draft(subject.range)
  run.secrets:learn()
  checkout:open_sandbox(draft)

  -- The command, and the last chance to reject the run.
  local driver
  if job then
    driver = drivers.for_agent(run, job, checkout.confined)
  elseif subject.range then
    driver = patch_driver.new(run, checkout, subject.range)
  else
    driver = drivers.for_command(run, assert(subject.argv), checkout.confined)
  end
  if job and job.inputs.schema then
    local owner = config.settings:origin("output_schema")
    table.insert(rules, policies.of_schema(job.inputs.schema, owner, run.workers:start()))
  end
  runners.refuse_taken_names(config)
  asking.prepare(run, rules, job and job.runtime.name)
  run.stop:check()
  announce.show_plan(run, checkout, driver.launch.argv, job and job.login)
  if values.dry_run then
    return true
  end
  if not values.setup[1] then
    check_programs.expect(run, checkout.confined)
  end
  raw = outputs.keep_raw_for_debug(run, raw, checkout.scratch.path)
  start(run, checkout, driver)

  -- Setup, checks before; then, for each attempt: agent, audit, changes, checks and policies.
  run:attempt(set_up, run, checkout, job)
  local tries = attempts.begin(run, checkout, driver)
  repeat
    run:attempt(driver.drive, driver, checkout.confined, raw)
    checkout.confined.box:close()
    run.turn:come_back()
    checkout:audit()
    run:attempt(checkout.measure, checkout)
    run:attempt(examination.hold, run, checkout, rules)
  until not tries:advance()

  -- The verdict. Checks and hooks run the agent's code, so they are audited too.
  judging.apply_hooks(run)
  checkout:close_checks()
  checkout:audit()
  checkout:finish()
  if job then
    jobs.conclude(run, job)
  end
  if run.branch then
    run.branch:deliver(rules)
  end
end

--- Carries out a request. However far it gets, it ends with a verdict and the reports.
---@param request agentrun.Request
---@param choose fun(config: agentrun.Configuration): agentrun.Subject
---@return integer exit_code
return function(request, choose)
  local run = scopes.new(request) --[[@as agentrun.RunState]]
  local _, is_dry = run:attempt(perform, run, choose)
  if is_dry then
    return run:leave(0)
  end
  return ending.conclude(run)
end
