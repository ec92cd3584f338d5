-- Has the policies and the `verdict` hooks judge a run.

local calls = require("agentrun.events.calls")
local change_list = require("agentrun.events.change_list")
local checks = require("agentrun.verdict.checks")
local hooks = require("agentrun.verdict.hooks")
local layer = require("agentrun.config.layer")
local path = require("agentrun.base.path")
local system = require("agentrun.core.system")
local tables = require("agentrun.base.tables")

local judge = {}

--- What policies and hooks are shown, and where their answers go.
---@class agentrun.Case
---@field config agentrun.Configuration
---@field summary agentrun.Run
---@field findings agentrun.Findings
---@field interrupted async.Future
---@field duration_ms fun(): integer
---@field emit fun(event_type: string, fields: table)
---@field masked fun(value: any): any

--- Records a check or a policy, and fails the run if it did not pass.
---@param case agentrun.Case
---@param result table the fields of its event
---@param owner agentrun.Layer
---@param advice? string in place of the usual one
function judge.report(case, result, owner, advice)
  case.emit("check", result)
  if not result.passed then
    case.findings:add(tables.merge(checks.finding(result, owner), { advice = advice }))
  end
end

--- The run with its changed paths as a layer's file spells them, wherever the run was started.
---@param run agentrun.Run
---@param source agentrun.Layer
---@param config agentrun.Configuration
---@return agentrun.Run
local function seen_from(run, source, config)
  local folder = layer.policy_folder(source, config)
  local seen = tables.merge(run, { folder = path.route(folder, config.tree.root) })
  if folder ~= config.workdir then
    seen.changes = change_list.moved(run.changes, config.workdir, folder)
    seen.ignored_changes = change_list.moved(run.ignored_changes, config.workdir, folder)
  end
  return seen
end

--- Has the worker forget the run that it knew. Tool calls in pages are left for it to ask for.
---@param case agentrun.Case
---@param source agentrun.Layer
---@param worker agentrun.Worker
local function show_run(case, source, worker)
  local seen, pages = seen_from(case.summary, source, case.config), case.summary.tool_pages
  if pages then
    seen.tools, seen.tool_pages = nil, nil
    function worker.answerers.tool_page(number)
      return true, pages:read(number)
    end
  end
  worker:post("hooks.set_run", { fields = seen, tool_pages = pages and pages:count() })
end

--- Calls a policy or a hook on the run as it stands.
---@param case agentrun.Case
---@param source agentrun.Layer
---@param handle agentrun.Handle
---@param method string
---@param request table
---@return boolean, any
local function call(case, source, handle, method, request)
  local run, worker = case.summary, handle.worker
  run.duration_ms = case.duration_ms()
  local news =
    { checks = run.checks, checks_passed = run.checks_passed, duration_ms = run.duration_ms }
  if worker.known_tests ~= run.tests then
    news.tests, news.evidence, worker.known_tests = run.tests, run.evidence, run.tests
  end
  -- Each attempt has a list of checks of its own.
  if worker.known_checks == run.checks then
    worker:post("hooks.update_run", news)
  else
    show_run(case, source, worker)
  end
  worker.known_checks, request.handle = run.checks, handle.number
  worker.is_judging = true
  local succeeded, answer = worker:call(method, request)
  worker.is_judging = false
  return succeeded, answer
end

---@param case agentrun.Case
---@param policies agentrun.OwnedPolicy[]
function judge.apply_policies(case, policies)
  for _, policy in ipairs(policies) do
    local started_ms = system.monotonic_ms()
    policy.check.worker.may_ask = policy.asks
    local succeeded, answer = call(case, policy.layer, policy.check, "hooks.check", {})
    policy.check.worker.may_ask = nil
    local standing = not succeeded and policy.recover and policy.recover(tostring(answer))
    if case.interrupted.done then
      return
    elseif standing then
      answer = standing
    elseif not succeeded or type(answer) ~= "table" then
      case.findings:add({ status = "failed", reason = "script", detail = tostring(answer) })
      answer = { detail = answer }
    end
    local detail = calls.ending(tostring(answer.detail))
    local result =
      { name = policy.name, kind = "policy", passed = answer.passed == true, detail = detail }
    result.duration_ms = system.monotonic_ms() - started_ms
    judge.report(case, result, policy.layer)
  end
end

--- Whether a policy passes a case. Nothing is recorded.
---@param case agentrun.Case
---@param policy agentrun.OwnedPolicy
---@return boolean
function judge.passes(case, policy)
  local succeeded, answer = call(case, policy.layer, policy.check, "hooks.check", {})
  return succeeded and type(answer) == "table" and answer.passed == true
end

---@param case agentrun.Case
---@param source agentrun.Layer
---@return string? problem
local function apply_hook(case, source)
  local now = case.findings:decide()
  local proposed =
    { status = now.status, reason = now.reason, detail = now.detail, retryable = now.retryable }
  local succeeded, answer =
    call(case, source, source.verdict, "hooks.verdict", { proposed = proposed })
  if not succeeded or answer == nil then
    return answer
  end
  local problem = case.findings:overrule(case.masked(answer), source)
  if problem then
    return ("%s: %s"):format(layer.place(source, "verdict"), problem)
  end
  local standing = case.findings:decide()
  if standing.status ~= answer.status then
    local refusal = "the verdict hook of %s cannot lift this: %s"
    local message = refusal:format(source.name, standing.detail)
    case.emit("notice", { level = "warning", code = "verdict", message = message })
  end
end

--- Gives each `verdict` hook its say, the highest rank last.
---@param case agentrun.Case
function judge.apply_hooks(case)
  for _, source in ipairs(hooks.highest_last(case.config, "verdict")) do
    local problem = not case.interrupted.done and apply_hook(case, source)
    if problem then
      case.findings:add({ status = "failed", reason = "script", detail = problem })
    end
  end
end

return judge
