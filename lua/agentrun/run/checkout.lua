-- The workdir through a run: its draft, its baseline, what changed, and where checks look at it.

local failure = require("agentrun.base.failure")
local fs = require("agentrun.core.fs")
local git_keeping = require("agentrun.run.git_keeping")
local guarded_workdir = require("agentrun.run.guarded_workdir")
local host = require("agentrun.base.host")
local lazy_require = require("agentrun.base.lazy_require")
local path = require("agentrun.base.path")
local repositories = require("agentrun.project.git.repository")
local sandboxes = require("agentrun.run.sandboxes")
local scratches = require("agentrun.base.scratch")
local tables = require("agentrun.base.tables")

local applying = lazy_require("agentrun.run.applying")
local barriers = lazy_require("agentrun.run.barriers")
local baselines = lazy_require("agentrun.run.baseline")
local continuation = lazy_require("agentrun.run.continuation")
local drafting = lazy_require("agentrun.run.drafting")
local forms = lazy_require("agentrun.run.forms")
local frozen_drafts = lazy_require("agentrun.project.draft.frozen")
local history = lazy_require("agentrun.run.history")
local judging = lazy_require("agentrun.run.judging")
local pristine = lazy_require("agentrun.project.draft.pristine")
local project = lazy_require("agentrun.project")
local rescue_notes = lazy_require("agentrun.run.rescue.note")

local checkout = {}

--- Holds the checks' home as the setup left it.
local SEED = "checks-seed"

---@class agentrun.Checkout
---@field scratch agentrun.Scratch
---@field confined agentrun.RunSandbox the agent's
---@field forms agentrun.Forms once the setup is over, if `forms.are_needed`
---@field masked_patch_path? string|false false while the agent's changes are unknown
---@field note? rescue.Writer while the agent works in a draft
---@field package run agentrun.RunState
---@field package needs agentrun.SandboxNeeds
---@field package programs string[]
---@field package baseline? project.Baseline
---@field package before? project.Before
---@field package is_prepared? boolean the setup is over, and the baseline is the agent's
---@field package patch_path? string unmasked
---@field package history_failure? string
---@field package checks_folder? string
---@field package checks_confined? agentrun.RunSandbox
---@field package clean_draft? project.Draft
local Checkout = {}
Checkout.__index = Checkout

---@package
---@param name string
---@return string
function Checkout:folder(name)
  return (failure.unless("sandbox", self.scratch:folder(name)))
end

---@package
---@param workdir string
---@param store string
---@return project.Context
function Checkout:changes_context(workdir, store)
  local run = self.run
  return {
    workdir = workdir,
    repository = repositories.find(workdir),
    store = self:folder(store),
    home = host.home,
    env = host.env,
    exclude = tables.concat(run.outputs:own_files(), { host.state_folder }),
    pause = function()
      run.stop:check()
    end,
    on_copied = drafting.progress(),
    open_box = function(paths)
      paths = tables.merge(paths, { copy_of = run.config.tree.root })
      return git_keeping.tool_box(run, workdir, paths)
    end,
  }
end

---@param run agentrun.RunState
---@param job? agentrun.Job nil for a plain command
---@param scratch? agentrun.Scratch a new one by default
---@return agentrun.Checkout
function checkout.new(run, job, scratch)
  scratch = scratch
    or run.closers:own(failure.unless("sandbox", scratches.create(run.config.tree.root)))
  local needs = { remove_env = {} }
  if job then
    needs.remove_env, needs.login = job.runtime.adapter.remove_env or {}, job.login
    needs.guests = { run.budget, job.inputs.mcp }
    needs.startup_hosts = run.config.values.interactive and job.runtime.adapter.startup_hosts or nil
  end
  local programs = { job and job.executable }
  return setmetatable(
    { run = run, scratch = scratch, needs = needs, programs = programs },
    Checkout
  )
end

--- If the agent will change the workdir itself, saves that in the run's record.
---@param record? agentrun.Recorder
---@param problem? string why there is no record
function Checkout:save_snapshot(record, problem)
  local config = self.run.config
  self.history_failure = problem
  if not (config.values.copy or config.values.read_only) then
    local context = self:changes_context(config.work_root, "store")
    self.baseline =
      self.run.closers:own(baselines.save(context, baselines.need_room(record, problem)))
  end
end

---@package
---@return draft.Selection
function Checkout:selection()
  local config = self.run.config
  local selection = drafting.selection(config)
  -- What a setup removes through an overlay could not be shown in another.
  function selection.copies(folder)
    return forms.are_needed(config)
      and config.values.setup[1] ~= nil
      and path.within(folder, config.work_root)
  end
  return selection
end

--- The commit that the run's revision, or else HEAD, names now.
---@return string
function Checkout:commit()
  local context = self:changes_context(self.run.config.workdir, "draft-store")
  local revision = self:selection().revision or "HEAD"
  return failure.unless("usage", project.read_revision(context, revision, {})).commit
end

--- A draft of the project as it is now, for several runs to make theirs from.
---@return project.Draft
function Checkout:copy_project()
  local context = self:changes_context(self.run.config.workdir, "draft-store")
  local draft =
    failure.unless("setup", project.draft(context, self:folder("draft"), self:selection()))
  self.scratch:holds_files(draft.copier.files)
  return draft
end

--- For a run that continues one in place. It comes before the setup, which may run that one's code.
function Checkout:recall_before()
  local run, earlier = self.run, self.run.request.earlier
  if earlier and earlier.place == "workdir" and not run.config.values.dry_run then
    continuation.refuse_overtaken(earlier.past) -- Another may have had its turn first.
    local context = self:changes_context(run.config.work_root, "before-store")
    local folder = run.history and run.history.folder or context.store
    self.before = failure.unless("setup", project.recall(context, earlier.past.folder, folder))
    run.closers:own(assert(self.before).snapshot)
  end
end

--- The draft to work on in place of the workdir, if one is asked for.
---@param range? git.Range a change to be judged, at whose start the draft is to be
---@return project.Draft?
function Checkout:make_draft(range)
  local config = self.run.config
  if not config.values.copy or config.values.dry_run then
    return nil
  end
  local selection, frozen = self:selection(), self.run.request.given.frozen
  local context = self:changes_context((frozen or config).workdir, "draft-store")
  if frozen then
    selection = frozen_drafts.selection(frozen, selection)
  end
  if range then
    self.run.commits = failure.unless("usage", project.resolve_range(context, range))
    selection.revision, selection.is_sealed = self.run.commits.start, false
  elseif self.run.branch then
    selection.revision = self.run.branch.base
  end
  local draft = failure.unless("setup", project.draft(context, self:folder("draft"), selection))
  if self.run.branch then
    self.run.branch:attach(self:changes_context(config.workdir, "branch"), draft)
  end
  return draft
end

--- Opens the agent's sandbox, around the workdir or a draft of it.
---@param draft? project.Draft
function Checkout:open_sandbox(draft)
  local run, scratch, needs = self.run, self.scratch, self.needs
  local guarded = guarded_workdir.new(run, scratch, self.programs, draft, self:unsaved())
  guarded.layout.snapshot = self.baseline and self.baseline.snapshot
  run.closers:own(guarded.git)
  function guarded.git.before_merge()
    if not self.baseline then
      return true
    end
    return self.baseline:open_git()
  end
  function guarded.git.after_merge()
    if self.baseline and self.baseline.undo then
      self.baseline.undo:note_merge()
    end
  end
  self.confined =
    sandboxes.open(run, guarded, self:folder("agent"), tables.merge(needs, { with_model = true }))
end

--- The change that is to be judged. A dry run has none.
---@return project.Change?
function Checkout:gather_change()
  local config, draft = self.run.config, self.confined.guarded.layout.draft
  if not draft then
    return nil
  end
  local context, commits = self:changes_context(config.workdir, "change"), assert(self.run.commits)
  local left_out = tables.concat(drafting.left_out(config), context.exclude)
  return (failure.unless("setup", project.gather_change(context, draft, commits, left_out)))
end

--- Lays a change over the draft between two sandboxes. The second is guarded as it finds the
--- files, so what the change does to protected paths stays, and is judged with the rest of it.
---@param change project.Change
function Checkout:receive(change)
  local old = self.confined
  old.box:close()
  old.network:close()
  self:audit()
  local earlier = old.guarded:protected_paths()
  failure.unless("setup", change:lay())
  local guarded =
    guarded_workdir.new(self.run, self.scratch, self.programs, old.guarded.layout.draft)
  guarded.earlier = earlier
  guarded.guard.nested:know(assert(self.baseline).snapshot:repositories())
  self.confined = sandboxes.open(self.run, guarded, old.folder, self.needs)
end

--- What is too large to save, but for git's own folders.
---@package
---@return string[]
function Checkout:unsaved()
  return tables.collect(self.baseline and self.baseline.snapshot.unsaved or {}, function(name)
    return path.within(name, self.run.config.work_root) and not name:find("/%.git/") and name
  end)
end

---@package
---@return table<string, true>
function Checkout:read_only_unsaved()
  return barriers.read_only(self.confined, self:unsaved())
end

--- Where a sandbox is to note its work with git, for undo.
---@return string?
function Checkout:journal()
  local undo = self.baseline and self.baseline.undo
  return undo and undo:journal()
end

--- Whether commands can write the user's own git folder.
---@package
---@return boolean
function Checkout:shares_git()
  local values = self.run.config.values
  return not (values.copy or values.read_only or self.confined.guarded.git.is_private)
end

--- The last step before the run starts: from here on it is in the history, and can be undone.
---@param runtime string
---@param prompt string
---@return string? failure why it is not recorded
function Checkout:begin_record(runtime, prompt)
  local record, baseline = self.run.history, self.baseline
  if baseline then
    self.run.turn:join(assert(record).folder, barriers.prevent_all(self.confined))
    local closed = barriers.closed_paths(self.confined, self.run.config.work_root)
    assert(baseline.undo):expect(closed, self.confined.box.keeps_journal)
    baselines.need_room(
      baseline:arm(self:read_only_unsaved(), self.confined.guarded.git.is_private)
    )
    baselines.need_room(assert(record):begin(runtime, prompt))
  elseif record then
    self.history_failure = select(2, record:begin(runtime, prompt))
  end
  return self.history_failure
end

---@package
---@param origin draft.Origin
---@return draft.Pristine
function Checkout:pristine(origin)
  local context = self:changes_context(self.run.config.workdir, "pristine")
  return (
    failure.unless("setup", failure.attempt("record the workdir", pristine.open, origin, context))
  )
end

--- Records the state that the agent finds, once the setup is over.
function Checkout:mark_start()
  local run, values = self.run, self.run.config.values
  local earlier, draft = run.request.earlier, self.confined.guarded.layout.draft
  git_keeping.after_setup(run, self.confined.guarded.git)

  self.checks_folder = self:folder("checks")
  local is_looked_at = forms.are_needed(run.config) or run.config.scripts[1]
  if values.setup[1] and is_looked_at and not values.clean_checks then
    local seed = self:folder(SEED)
    failure.unless("setup", sandboxes.copy_home(self.confined.home, seed))
    failure.unless("setup", sandboxes.copy_home(path.join(seed, "home"), self.checks_folder))
  end

  if not self.baseline then
    local context = self:changes_context(self.confined.guarded.layout.work_root, "store")
    context.overlaid = draft and draft.overlaid
    context.pristine = draft and draft.origin and self:pristine(draft.origin)
    self.baseline =
      run.closers:own(failure.unless("setup", project.note(context, self:shares_git())))
  elseif values.setup[1] then
    run.turn:watch(self.baseline, false)
    run.turn:tell_others()
    baselines.need_room(self.baseline:renew(self:read_only_unsaved()))
  end
  if self.before then
    self.baseline:begin_at(self.before)
  end
  run.turn:watch(self.baseline, self.confined.guarded.git.is_private)
  baselines.tell_unsaved(run, self.baseline.snapshot, self:read_only_unsaved())
  self.confined.guarded.guard.nested:know(self.baseline.snapshot:repositories())
  if run.branch then
    run.branch:mark_start(self.baseline.snapshot)
  end
  if forms.are_needed(run.config) then
    self:keep_original()
  end
  if earlier and draft then
    -- Only now, so that the earlier run's work is judged too.
    failure.unless("setup", applying.lay(earlier.past, draft.root))
  end
  self.masked_patch_path, self.is_prepared = false, true
  run.turn:take_company()
end

--- Call it before the agent starts: from now on, work in a draft outlives a kill.
---@param job agentrun.Job
function Checkout:prepare_rescue(job)
  local guarded = self.confined.guarded
  if guarded.layout.draft and self.run.history and not self.history_failure then
    self.note = rescue_notes.begin(self.run, job, guarded, (assert(self.baseline)))
  end
end

---@package
function Checkout:keep_original()
  local layout = self.confined.guarded.layout
  self.forms = self.run.closers:own(forms.new(self.run, {
    agent = self.confined,
    context = self:changes_context(layout.work_root, "original-store"),
    snapshot = assert(self.baseline).snapshot,
    before = self.before,
    seed = path.join(self.scratch.path, SEED .. "/home"),
    programs = self.programs,
    needs = self.needs,
    checks = function()
      return self:checks()
    end,
    own_paths = function()
      if self.run.turn:company() then
        -- What changes during a check may be the other agent's work.
        return function()
          return false
        end
      end
      return self:own_paths()
    end,
  }))
end

--- The patch with secrets masked, or as much of it as is asked for.
---@param max_bytes? integer
---@param mark? string what stands for a secret
---@return string
function Checkout:diff(max_bytes, mark)
  local patch_path = self.patch_path
  if not patch_path then
    error("the changes are not known until the agent has ended", 0)
  end
  local file <close> = assert(io.open(patch_path, "rb"))
  local mask = self.run.redactor:stream(mark)
  -- What the mask holds back at a cut may be the start of a secret.
  return mask(file:read(max_bytes or "a") or "") .. (file:read(0) and "" or mask())
end

--- Undoes what was done to protected paths. Nothing may be running.
function Checkout:audit()
  if self.baseline and self:shares_git() then
    local replaced, message = self.baseline:put_back_git()
    if not replaced then
      self.run.findings:add({
        status = "failed",
        reason = "protected",
        detail = message .. "; run agentrun undo",
      })
    end
    for _, folder in ipairs(replaced or {}) do
      local text = "%s was removed or replaced, and has been put back"
      self.run.log:notice("warning", "git", text:format(folder))
    end
  end
  self.confined.guarded:audit(self.run)
end

--- Notes for undo how the run has left the project. Nothing may be running.
function Checkout:finish()
  if self.baseline and self.baseline.undo then
    local noted, message = self.baseline:finish()
    if not noted then
      assert(self.run.history):complain(message)
    end
  end
  self.run.turn:finish()
end

--- Where a change can be this run's, if others may be at work beside it.
---@package
---@return (fun(name: string): boolean)?
function Checkout:own_paths()
  local run, rules = self.run, self.confined.plan.rules
  if run.config.values.read_only and run.sandbox_mode == "on" then
    return function(name)
      return rules:opens(name)
    end
  end
  return run.turn:own_paths()
end

--- Measures and reports what the agent changed.
function Checkout:measure()
  local run, baseline = self.run, self.baseline
  if not (baseline and self.is_prepared) then
    return
  end
  local measured, masked_patch_path = baselines.measure(run, baseline, self:own_paths())
  self.masked_patch_path = masked_patch_path
  run.turn:review(measured.every_file)
  self.patch_path = measured.patch_path
  self.confined.guarded.guard.nested:consider(measured.every_file)
  self.confined.guarded:review(run, measured.every_file)
  self:audit()
  for _, outlet in ipairs(run.publisher.outlets) do
    outlet.view.diff = outlet.format.wants_diff and self:diff(history.MAX_SHOWN_PATCH_BYTES) or nil
  end
  baselines.emit(run, measured)
  if run.history then
    run.history:save_patch(masked_patch_path, measured.leaks[1] ~= nil)
    run.history:save_bases(measured.differences --[[@as patch.File[] ]], baseline:first_snapshot())
  end
  if run.branch then
    run.branch:keep(measured)
  end
  if self.note then
    self.note:update({ is_measured = true })
  end
  if self.forms and not run.stop.halted.done then
    self.forms:note_delivery(measured)
  end
  if run.config.values.clean_checks and not run.stop.halted.done then
    local parent = self.confined.guarded.layout.draft
    self.clean_draft = failure.unless("setup", baseline:clean_draft(self:folder("clean"), parent))
  end
end

--- The sandbox for checks and for scripts' commands. It has no model, and a home that the agent
--- never saw.
---@return agentrun.RunSandbox
function Checkout:checks()
  local run = self.run
  if self.clean_draft then
    local guarded = guarded_workdir.new(run, self.scratch, self.programs, self.clean_draft)
    self.clean_draft = nil
    self.checks_confined = sandboxes.open(run, guarded, self:folder("clean-checks"), self.needs)
    judging.setup(run, self.checks_confined)
  elseif not self.checks_confined then
    local folder = self.checks_folder
      or error("a script can use the workdir only from the end of setup to the verdict", 0)
    self.checks_confined = sandboxes.open(run, self.confined.guarded, folder, self.needs)
  end
  return self.checks_confined
end

--- From now on nothing runs in the workdir, and scripts cannot look at it.
function Checkout:close_checks()
  if self.checks_confined then
    self.checks_confined.box:close()
    self.checks_confined.network:close()
  end
  self.checks_confined, self.checks_folder, self.clean_draft = nil, nil, nil
end

--- For another attempt: the agent gets its sandbox back, and the checks will get a new one.
function Checkout:start_over()
  local confined, root = self.confined, self.scratch.path
  failure.unless("protected", assert(self.baseline):excuse_new_files())
  for _, name in ipairs({ "checks", "clean", "clean-checks" }) do
    failure.unless("sandbox", fs.remove_tree(path.join(root, name)))
  end
  self.checks_folder = path.join(root, "checks")
  failure.unless(
    "sandbox",
    sandboxes.copy_home(path.join(root, SEED .. "/home"), self.checks_folder)
  )

  local is_in_place = fs.realpath(confined.state_folder) == confined.state_folder
  failure.unless("sandbox", is_in_place, "the agent has moved the runtime's private folder")
  local needs = tables.merge(self.needs, { with_model = true })
  self.confined = sandboxes.open(self.run, confined.guarded, confined.folder, needs)
  confined.network:close()
end

return checkout
