-- What scripts may look at: the workdir as the checks see it, the old tree, and forms between them.

local access = require("agentrun.verdict.access")
local judging = require("agentrun.run.judging")
local tables = require("agentrun.base.tables")

local views = {}

local MAX_CAPTURED_BYTES = 64 << 20

---@param run agentrun.RunState
---@param confined agentrun.RunSandbox
---@return agentrun.WorkdirView
local function view_of(run, confined)
  local function capture(command)
    if run.stop.interrupted.done then
      error("the run was interrupted", 0)
    end
    local spec = tables.merge(judging.spawn_of(confined, command), {
      max_bytes = MAX_CAPTURED_BYTES,
      timeout_ms = run.config.values.check_timeout,
      on_start = function(process)
        run.stop:supervise(process)
      end,
    })
    local captured, message = confined.box:capture(spec)
    return captured or error(message, 0)
  end
  local function translate(name)
    return confined.guarded:translate(name)
  end
  local function place_of(name)
    return confined.box:place_of(name)
  end
  return {
    workdir = confined.guarded.workdir,
    place_of = place_of,
    translate = translate,
    capture = capture,
  }
end

---@param checkout agentrun.Checkout
---@return agentrun.Forms
local function forms_of(checkout)
  return checkout.forms or error("the old tree is kept only in a run with a check or a policy", 0)
end

--- The results of the checks that ran on the old tree.
---@param run agentrun.RunState
---@param forms agentrun.Forms
---@return agentrun.CheckResult[]
local function checks_before(run, forms)
  return tables.collect(run.config.settings.entries.checks, function(entry)
    local tried = forms:before(entry)
    return tried and run.log:masked(tried.result)
  end)
end

--- Lets scripts use run:read, run:diff, run:exec and run.before.
---@param run agentrun.RunState
---@param checkout agentrun.Checkout
function views.grant(run, checkout)
  ---@type table<agentrun.Worker, agentrun.WorkdirView>
  local old_trees = {}
  local function open(keeps)
    local form = forms_of(checkout):open({ keeps = keeps, without_hidden = true })
    return setmetatable(view_of(run, form.confined), {
      __close = function()
        form:close()
      end,
    })
  end
  run.workers:offer(access.granted(run.config, run.redactor, {
    delivered = function()
      return view_of(run, checkout:checks())
    end,
    before = function(asker)
      old_trees[asker] = old_trees[asker] or open()
      return old_trees[asker]
    end,
    form = open,
    checks_before = function()
      return checks_before(run, forms_of(checkout))
    end,
    diff = function(mark)
      return checkout:diff(nil, mark)
    end,
  }))
end

return views
