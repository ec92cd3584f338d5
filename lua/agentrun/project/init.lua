--- The project through a run: its snapshot, what changed, and the way back.
local changes = require("agentrun.project.changes")
local failure = require("agentrun.base.failure")
local fs = require("agentrun.core.fs")
local lazy_require = require("agentrun.base.lazy_require")
local paths = require("agentrun.base.path")
local range = require("agentrun.project.git.range")
local recordings = require("agentrun.project.undo.recording")
local snapshots = require("agentrun.project.snapshot")
local take = require("agentrun.project.snapshot.take")

local befores = lazy_require("agentrun.project.before")
local change = lazy_require("agentrun.project.draft.change")
local drafts = lazy_require("agentrun.project.draft")
local put_back_git = lazy_require("agentrun.project.git_guard.put_back")
local read_revision = lazy_require("agentrun.project.git.revision")

local need = failure.need

local project = {}

---@class project.Context
---@field workdir string a real path
---@field repository? agentrun.Repository
---@field store string a private folder that no agent sees
---@field open_box git.OpenBox
---@field home? string the real one, for the user's git settings
---@field env table<string, string> agentrun's own variables
---@field exclude? string[] agentrun's own files and folders, which are never a change
---@field pause? fun() is called now and then while a snapshot is taken, and may raise
---@field overlaid? draft.Overlaid[] in a draft, the folders that hold only what was written
---@field pristine? draft.Pristine in a draft of a commit, the files that git can write again
---@field skips_closed? boolean a draft leaves out the files that we may not read
---@field on_copied? fun(files: integer, is_done: boolean) hears how a draft is getting on

---@class project.Baseline
---@field snapshot project.Snapshot
---@field undo? undo.Recording
---@field before? project.Before if the work began in an earlier run
---@field context project.Context
---@field is_kept? boolean its snapshot stays in the store, for `project.reopen`
---@field package latest? project.Changes
---@field package remade? table<string, integer> the inodes of the git folders that were put back
---@field excused table<string, string> the stamps of the new files that are no change
local Baseline = {}
Baseline.__index = Baseline

--- From now on the run can be undone.
---@param is_read_only table<string, true> those of the unsaved paths that nothing can write
---@param is_git_private boolean whether the run has no way to the user's git folder
---@return true?, string?
function Baseline:arm(is_read_only, is_git_private)
  local undo = assert(self.undo)
  return failure.attempt("save the workdir", function()
    undo:arm(is_git_private)
    undo:link_unsaved(is_read_only)
    return true
  end)
end

--- Call it before the agent's work with git is brought into the user's folder.
---@return true?, string?
function Baseline:open_git()
  return failure.attempt("save the repository", function()
    if self.undo then
      self.undo:open_git()
    end
    return true
  end)
end

--- Takes the snapshot again, so that what has happened since is not the agent's.
---@param is_read_only table<string, true> as for `arm`
---@return true?, string?
function Baseline:renew(is_read_only)
  local undo = assert(self.undo)
  return failure.attempt("save the workdir", function()
    self.snapshot = undo:renew()
    undo:link_unsaved(is_read_only)
    return true
  end)
end

--- Puts back the objects that git has lost, and its folder if that is gone or has been replaced.
---@return string[]? folders those that were gone or replaced
---@return string? message
function Baseline:put_back_git()
  self.remade = self.remade or {}
  return failure.attempt("mend the repository", put_back_git, self.snapshot, self.remade)
end

--- The project as it was when the work began, by which that is judged.
---@return project.Snapshot
function Baseline:first_snapshot()
  return self.before and self.before.snapshot or self.snapshot
end

--- Has the work of earlier runs judged with this one's. Undo still takes back only its own.
---@param before project.Before
function Baseline:begin_at(before)
  before.snapshot.ended_ns = self.snapshot.ended_ns -- The user may have built the project since.
  self.before = before
end

--- Compares the workdir with the first snapshot. The agent must not be running.
---@param options? project.Measure
---@return project.Changes?, string?
function Baseline:measure(options)
  self.latest, options = nil, options or {}
  options.excused = self.excused
  return failure.attempt("measure the changes", function()
    self.latest = changes.measure(self:first_snapshot(), self.context, options)
    return self.latest
  end)
end

--- Leaves the files that have appeared since `measure` out of later measurements, for as long as
--- nobody touches them. A change to a file of the snapshot is never excused.
---@return true?, string?
function Baseline:excuse_new_files()
  return failure.attempt("measure the changes", function()
    self.excused = changes.new_since(self:first_snapshot(), assert(self.latest, "measure first"))
    return true
  end)
end

--- Makes a draft of the snapshot plus the patch. Call it straight after `measure`.
---@param folder string an empty one of ours
---@param parent? project.Draft the one that was measured, if it was not the project itself
---@return project.Draft?, string?
function Baseline:clean_draft(folder, parent)
  local changed = assert(self.latest, "measure first").differences
  local source = { snapshot = self:first_snapshot(), changed = changed, parent = parent }
  return failure.attempt("make a clean copy", drafts.clean, self.context, folder, source)
end

--- Notes how the run has left the project. Nothing may be running.
---@return true?, string?
function Baseline:finish()
  return failure.attempt("note the changes for undo", function()
    assert(self.undo):finish(self.latest and self.latest.files)
    return true
  end)
end

function Baseline:close()
  self.snapshot:close()
  if not (self.undo or self.is_kept) then
    fs.remove_tree(self.snapshot.folder)
  end
end
Baseline.__close = Baseline.close

--- Saves the project in a run's record, from which it can be undone.
---@param context project.Context
---@param run_folder string
---@param earlier_runs string[] the folders of records that may hold much of the same
---@return project.Baseline?, string?
function project.save(context, run_folder, earlier_runs)
  return failure.attempt("save the workdir", function()
    local undo = recordings.begin(context, run_folder, earlier_runs)
    return setmetatable(
      { context = context, undo = undo, snapshot = undo.snapshot, excused = {} },
      Baseline
    )
  end)
end

--- Notes only as much as the patch needs, in the store.
---@param context project.Context
---@param keeps_objects? boolean whether `put_back_git` is to work
---@return project.Baseline?, string?
function project.note(context, keeps_objects)
  return failure.attempt("record the workdir", function()
    local folder = paths.join(context.store, "snapshot")
    need(fs.remove_tree(folder))
    local snapshot =
      take(context, { folder = folder, is_for_patch = true, keeps_objects = keeps_objects })
    return setmetatable({ context = context, snapshot = snapshot, excused = {} }, Baseline)
  end)
end

--- Measures against what another process has noted in the store, and leaves that there.
---@param context project.Context
---@param excused table<string, string>
---@return project.Baseline
function project.reopen(context, excused)
  local snapshot = snapshots.open(paths.join(context.store, "snapshot"))
  return setmetatable({ context = context, snapshot = snapshot, excused = excused }, Baseline)
end

--- Recalls the project as it was before a run that is continued in place.
---@param context project.Context
---@param earlier string the folder of that run's record
---@param folder string where to keep it
---@return project.Before?, string?
function project.recall(context, earlier, folder)
  return failure.attempt(
    "recall the project before that run",
    befores.carry,
    context,
    earlier,
    folder
  )
end

--- Makes a draft of the workdir, with the rest of its repository.
---@param context project.Context
---@param folder string an empty one of ours
---@param selection? draft.Selection everything as it stands by default
---@return project.Draft?, string?
function project.draft(context, folder, selection)
  return failure.attempt("copy the workdir", drafts.make, context, folder, selection or {})
end

---@param context project.Context
---@param typed git.Range
---@return git.Commits?, string?
function project.resolve_range(context, typed)
  return failure.attempt("find the change", range.resolve, context, typed)
end

--- Gathers a change, to be laid over a draft of the commit where it begins.
---@param context project.Context
---@param draft project.Draft
---@param commits git.Commits
---@param left_out string[] real paths that are no part of it unless git tracks them
---@return project.Change?, string?
function project.gather_change(context, draft, commits, left_out)
  return failure.attempt("read the change", change.gather, context, draft, commits, left_out)
end

--- Reads files from a revision of the workdir's repository. Missing ones are left out.
---@param context project.Context
---@param revision string
---@param names string[] files and folders, from the repository's root
---@return git.Revision?, string?
function project.read_revision(context, revision, names)
  return failure.attempt("read revision " .. revision, read_revision, context, revision, names)
end

return project
