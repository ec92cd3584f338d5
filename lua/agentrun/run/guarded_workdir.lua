-- Where a run happens: the workdir or a draft of it, with its guard and its repository.

local expand = require("agentrun.sandbox.expand")
local fs = require("agentrun.core.fs")
local git_hooks = require("agentrun.project.git_guard.hooks")
local git_keeping = require("agentrun.run.git_keeping")
local layouts = require("agentrun.config.layout")
local lazy_require = require("agentrun.base.lazy_require")
local loop = require("agentrun.core.loop")
local protected = require("agentrun.verdict.protected")
local system = require("agentrun.core.system")
local tables = require("agentrun.base.tables")

local autorun = lazy_require("agentrun.verdict.autorun")
local judging = lazy_require("agentrun.run.judging")

local guarded_workdir = {}

local LAPSED = "%s was replaced or removed during the run, which ends its protection, so the run "
  .. "was stopped; the file is left as it is: look at it, and run again"

---@class agentrun.GuardedWorkdir
---@field layout agentrun.Layout
---@field workdir string the layout's
---@field plan agentrun.Plan the layout's
---@field scratch agentrun.Scratch
---@field guard protection.Guard
---@field git git.Guard
---@field hooks git.Hooks
---@field branches git.Branches
---@field earlier? agentrun.ProtectedPaths those from before a change that was made elsewhere
---@field package is_measured? boolean
---@field package checked_since_ms? integer when the first sandbox after a measurement opened
local GuardedWorkdir = {}
GuardedWorkdir.__index = GuardedWorkdir

--- The path here that stands for one in the user's own project.
---@param name string
---@return string
function GuardedWorkdir:translate(name)
  return self.layout:translate(name)
end

--- Call it before a sandbox opens, and what it returns once that is open. The run is then stopped
--- as soon as a path loses its protection.
---@param run agentrun.RunState
---@return fun(box: agentrun.Box)
function GuardedWorkdir:watch(run)
  local watch = self.guard:note_mounts(function(name)
    return self.layout:is_replaceable(name)
  end)
  if self.is_measured and not self.layout.draft then
    self.checked_since_ms = self.checked_since_ms or system.file_clock_ms()
  end
  return function(box)
    watch:start(box, function(name)
      box.core:kill_commands()
      local detail = LAPSED:format(self.layout:as_shown(name))
      local finding = { status = "failed", reason = "protected", detail = detail }
      run.stop:halt(finding, loop.SIGKILL)
    end)
    -- Without a format, the output is the command's own.
    if run.publisher.console and box.can.confine and not box.isolation.protected then
      self.guard:watch_own_files(self.layout.own_files)
    end
  end
end

--- Undoes what has happened to protected paths, and fails the run for it.
---@param run agentrun.RunState
function GuardedWorkdir:audit(run)
  git_keeping.take_back_hooks(run, self.hooks)
  local put_back = self.guard:put_back() -- before our git reads the repository's settings
  local refused = git_keeping.bring_back(run, self.git)
  local audited = self.guard:audit(function(name)
    return self.git:stands_in_for(name)
      or fs.lstat(name) ~= nil and self.branches:accounts_for(name)
  end)
  local found = tables.concat(refused, put_back, audited, self.branches:audit())
  if found[1] then
    local detail = "a protected path was written: "
      .. self.layout:as_shown(table.concat(found, ", "))
    run.findings:add({ status = "failed", reason = "protected", detail = detail })
    run.turn:note_repair()
  end
  -- Checks run the agent's code, and what they write is in no list of changes.
  if self.checked_since_ms and not run.findings:any() then
    self:review(run, autorun.written_since(self.layout.work_root, self.checked_since_ms))
  end
end

--- What is protected as the files stand now.
---@return agentrun.ProtectedPaths
function GuardedWorkdir:protected_paths()
  local layout, earlier = self.layout, self.earlier or { asked = {}, all = {}, permitted = {} }
  return {
    asked = tables.concat(earlier.asked, expand.all(layout.globs)),
    all = tables.concat(earlier.all, layout.protected),
    permitted = tables.concat(earlier.permitted, layout:permitted()),
  }
end

--- Asks for a review if the changes need one.
---@param run agentrun.RunState
---@param changes agentrun.Change[] every file, the ignored ones too
function GuardedWorkdir:review(run, changes)
  self.is_measured = true
  local layout = self.layout
  local finding =
    autorun.judge(changes, layout.work_root, layout.root, layout:permitted(), judging.author(run))
  if finding then
    run.findings:add(finding)
  end
  finding = self.earlier and protected.judge(changes, layout.work_root, self:protected_paths())
  if finding then
    run.findings:add(finding)
  end
end

---@param run agentrun.RunState
---@param scratch agentrun.Scratch
---@param programs string[] those that must be able to run
---@param draft? project.Draft
---@param unsaved? string[] what no undo could restore, and is therefore read-only
---@return agentrun.GuardedWorkdir
function guarded_workdir.new(run, scratch, programs, draft, unsaved)
  local agent = run.checkout and run.checkout.confined
  local layout = layouts.new(run.config, {
    first = agent and agent.guarded.layout,
    scratch = scratch.path,
    programs = programs,
    draft = draft,
    work_root = run.config.work_root,
    own_files = run.outputs:own_files(),
    unsaved = unsaved,
  })
  if draft then
    function draft.on_copied(count)
      scratch:holds_files(count)
    end
  end
  local self =
    setmetatable({ layout = layout, workdir = layout.workdir, plan = layout.plan }, GuardedWorkdir)
  self.scratch = scratch
  self.hooks = git_hooks.open(layout.plan, layout.repository, scratch.path)
  self.git = git_keeping.open(run, layout, scratch)
  self.branches = git_keeping.branches(layout, self.git)
  self.guard = run.closers:own(layout:guard())
  return self
end

return guarded_workdir
