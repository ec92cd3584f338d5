-- The checks and policies after an attempt, in their order, and the evidence that they give.

local async = require("agentrun.base.async")
local checks = require("agentrun.verdict.checks")
local hooks = require("agentrun.verdict.hooks")
local judge = require("agentrun.verdict.judge")
local judging = require("agentrun.run.judging")
local lazy_require = require("agentrun.base.lazy_require")
local path = require("agentrun.base.path")
local runners = require("agentrun.verdict.runners")
local tables = require("agentrun.base.tables")
local trials = require("agentrun.run.trials")

local evidence = lazy_require("agentrun.verdict.evidence")

local examination = {}

---@param run agentrun.RunState
---@param forms agentrun.Forms
---@param started agentrun.Trials
---@return evidence.Site
local function site_of(run, forms, started)
  local config, listed = run.config, nil
  return {
    changes = forms:changes(),
    runners = runners.all(config),
    author = judging.author(run),
    accepts_changes = config.values.accept_test_changes == true,
    hidden = forms:list_hidden(),
    read = function(name, side)
      return forms:read(name, side)
    end,
    read_hidden = function(name)
      return forms:read_hidden(name)
    end,
    is_output = function(name)
      return forms:is_output(name)
    end,
    mask = function(text)
      return run.redactor:text(text)
    end,
    list_before = function()
      listed = listed or forms:list_before()
      return listed
    end,
    folder_of = function(entry)
      return path.relative(entry.value.folder or config.workdir, config.work_root) or ""
    end,
    before = function(entry)
      return forms:before(entry)
    end,
    start = function(shape)
      return started:start(shape)
    end,
  }
end

---@param run agentrun.RunState
---@param found evidence.Conclusion
local function report(run, found)
  run.stop:check()
  run.log:emit("tests", found.event)
  run.ledger.run.tests = run.log:masked(found.tests)
  for _, finding in ipairs(found.findings) do
    run.findings:add(finding)
  end
end

---@param policies agentrun.OwnedPolicy[]
---@param are_last boolean
---@return agentrun.OwnedPolicy[]
local function those_of(policies, are_last)
  return tables.collect(policies, function(policy)
    return (policy.last == true) == are_last and policy or nil
  end)
end

--- Runs every check, whatever the earlier ones said, and then the policies. The operator's come
--- first, before a project's can change what they see.
---@param run agentrun.RunState
---@param checkout agentrun.Checkout
---@param policies agentrun.OwnedPolicy[]
function examination.hold(run, checkout, policies)
  run.publisher:settle()
  run.stop:check()
  -- Without a login the agent has done nothing, and the user should not wait for checks to say so.
  -- But a hook could lift that failure, and the run would then pass unchecked.
  if
    run.findings:decide().reason == "auth" and not hooks.highest_last(run.config, "verdict")[1]
  then
    return
  end
  local case, given = judging.case(run), run.config.settings.entries.checks
  local entries = tables.concat(checks.share(given, false), checks.share(given, true))
  local started <close> = trials.new(run, checkout.forms, entries)
  -- The checks on the old tree may still be running, and these need not wait for them to start.
  local inquiry = async.later(function()
    return entries[1] and evidence.begin(site_of(run, checkout.forms, started), entries)
  end)
  for _, are_projects in ipairs({ false, true }) do
    for _, entry in ipairs(checks.share(given, are_projects)) do
      local tried = checkout.forms:try_delivered(entry)
      run.stop:check()
      inquiry():add(entry, tried)
      judge.report(case, tried.result, entry.layer, judging.advice_for(tried))
      if entry == entries[#entries] then
        report(run, inquiry():conclude())
        started:close()
      end
    end
    judge.apply_policies(case, checks.share(those_of(policies, false), are_projects))
  end
  for _, are_projects in ipairs({ false, true }) do
    judge.apply_policies(case, checks.share(those_of(policies, true), are_projects))
  end
end

return examination
