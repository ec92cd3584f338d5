-- One form of the project: a draft in a sandbox of its own, of which the run's events say nothing.

local async = require("agentrun.base.async")
local checks = require("agentrun.verdict.checks")
local closers = require("agentrun.base.closers")
local failure = require("agentrun.base.failure")
local fs = require("agentrun.core.fs")
local guarded_workdir = require("agentrun.run.guarded_workdir")
local judging = require("agentrun.run.judging")
local path = require("agentrun.base.path")
local rewrites = require("agentrun.project.original.rewrites")
local sandboxes = require("agentrun.run.sandboxes")

local form = {}

--- Where a check runs, and what it must leave as it is.
---@class forms.Place
---@field confined agentrun.RunSandbox
---@field judged original.Judged
---@field own_paths? fun(name: string): boolean where a change can be the check's
---@field name_keeper? fun(): string names a new folder for the edits that are put back

---@class forms.Try
---@field silence? async.Future as in checks.Limits
---@field may_remake? fun(name: string): boolean is asked of a judged file that it has changed

--- Runs a check. If it changes a judged file, it has failed, and the file is put back.
---@param run agentrun.RunState
---@param place forms.Place
---@param entry agentrun.Entry
---@param options forms.Try
---@return agentrun.Tried
function form.try_in(run, place, entry, options)
  local confined = place.confined
  local root = confined.guarded.layout.work_root
  local watch = rewrites.watch(root, place.judged)
  local tried = judging.try(run, confined, entry, "check", options.silence)
  local keep_in = place.name_keeper and place.name_keeper()
  local rewritten = watch:put_back(function(name)
    -- What is protected is the audit's to report.
    return confined.plan.rules:opens(name)
      and (not place.own_paths or place.own_paths(name))
      and not (options.may_remake and options.may_remake(assert(path.relative(name, root))))
  end, keep_in)
  if rewritten[1] then
    checks.fail_for_rewriting(tried, run.log:masked(rewritten), keep_in)
  end
  return tried
end

---@class agentrun.Form: forms.Place
---@field package run agentrun.RunState the run, but with a muted log and closers of its own
---@field package folder string
---@field package idle async.Future nothing is running in it
---@field package setup_failure? agentrun.Tried
---@field package is_closed? boolean
local Form = {}
Form.__index = Form

--- Calls `body`, which `close` then waits for.
---@package
---@generic T
---@param body fun(): T
---@return T
function Form:busy_with(body)
  while not self.idle.done do
    self.idle:await()
  end
  self:check()
  local idle = async.future()
  self.idle = idle
  local completed, result = xpcall(body, failure.trace)
  idle:resolve()
  if not completed then
    error(result, 0)
  end
  return result
end

--- Leaves the current steps if the form is closed or the run has halted.
function Form:check()
  self.run.stop:check()
  if self.is_closed then
    failure.raise(failure.HALTED, "stopped")
  end
end

--- With --clean-checks a form has no ignored files, so the setup must make them again.
---@package
function Form:set_up()
  local network = self.confined.network
  network:allow_setup_hosts(true)
  for _, entry in ipairs(self.run.config.settings.entries.setup) do
    local tried = judging.try(self.run, self.confined, entry, "setup")
    self:check()
    if tried.problem then
      self.setup_failure = tried
      break
    end
  end
  network:allow_setup_hosts(false)
end

--- Makes its draft and opens its sandbox.
---@param site forms.Site
---@param make_draft fun(folder: string): project.Draft, original.Judged
function Form:fill(site, make_draft)
  self:busy_with(function()
    local run, private = self.run, path.join(self.folder, "private")
    local draft, judged = make_draft(self.folder)
    failure.need(sandboxes.copy_home(site.seed, private))
    local guarded = guarded_workdir.new(run, site.agent.guarded.scratch, site.programs, draft)
    self.judged, self.confined = judged, sandboxes.open(run, guarded, private, site.needs)
    self:check()
    if run.config.values.clean_checks then
      self:set_up()
    end
    return self
  end)
end

--- Runs a check, once those that were asked for earlier have ended.
---@param entry agentrun.Entry
---@param options forms.Try
---@return agentrun.Tried
function Form:try(entry, options)
  return self:busy_with(function()
    if self.setup_failure then
      return checks.failed_by_setup(entry, self.setup_failure)
    end
    return form.try_in(self.run, self, entry, options)
  end)
end

--- Stops what runs in it, and throws it away.
function Form:close()
  self.is_closed = true
  if self.confined and not self.idle.done then
    self.confined.box.core:kill_commands()
  end
  self.idle:await()
  self.run.closers:close()
  fs.remove_tree(self.folder)
end
Form.__close = Form.close

---@param run agentrun.RunState
---@param folder string an empty one of ours
---@return agentrun.Form
function form.new(run, folder)
  local quiet = setmetatable({ log = run.log:muted(), closers = closers.new() }, { __index = run })
  local self = { run = quiet, folder = folder, idle = async.future() }
  self.idle:resolve()
  return setmetatable(self, Form)
end

return form
