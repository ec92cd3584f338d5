-- A run's use of its snapshot: where it is kept, and how the changes from it are told.

local change_list = require("agentrun.events.change_list")
local changes = require("agentrun.project.changes")
local events = require("agentrun.events")
local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local handover = require("agentrun.run.history.handover")
local history = require("agentrun.run.history")
local json = require("agentrun.core.json")
local lazy_require = require("agentrun.base.lazy_require")
local path = require("agentrun.base.path")
local project = require("agentrun.project")
local shortage = require("agentrun.base.shortage")
local some_of = require("agentrun.base.text.some_of")
local tables = require("agentrun.base.tables")

local undos = lazy_require("agentrun.project.undo")

local baselines = {}

local CHUNK_BYTES = 256 << 10
local SECRET_ADVICE = "Take it out before you commit, or run agentrun undo."
local DRAFT_SECRET_ADVICE = "Your files are untouched. Read agentrun diff, then start a new run."

--- With --patch, a file may take all the room that a patch has.
local MAX_DELIVERED_FILE_BYTES = changes.MAX_PATCH_BYTES

baselines.NO_ROOM = "%s. Nothing has started, since it could not be undone; make room in %s, "
  .. "set XDG_STATE_HOME to another folder, or pass --no-history"

---@generic T
---@param value T?
---@param message? string
---@return T
function baselines.need_room(value, message)
  if value then
    return value
  end
  message = tostring(message)
  local is_of_history = not history.folder
    or shortage.is_of_space(message)
    or message:find(history.folder, 1, true)
    or message:find("cannot create ", 1, true)
    or message:find("too large to copy", 1, true)
  failure.unless("setup", is_of_history, message)
  failure.raise("setup", baselines.NO_ROOM, message, history.folder or "the history")
  return value
end

--- The latest records with a snapshot of this workdir, and of its repository. A run that was killed
--- here is settled first, so that its undo will not take what the new one does.
---@param context project.Context
---@return string[]
local function earlier_runs(context)
  local same_workdir, same_repository
  for _, id in ipairs(history.ids()) do
    local past = history.read(id)
    if past and past.has_snapshot then
      local overlaps = path.within(past.cwd, context.workdir)
        or path.within(context.workdir, past.cwd)
      if overlaps and not past.status and not history.is_running(id) then
        undos.settle(past.folder)
      end
      if context.repository and past.git_folder == context.repository.common_dir then
        same_repository = same_repository or past.folder
      end
      if past.cwd == context.workdir then
        same_workdir = past.folder
        break
      end
    end
  end
  return tables.unique(tables.concat({ same_workdir }, { same_repository }))
end

--- Saves the project in the run's record.
---@param context project.Context
---@param record agentrun.Recorder
---@return project.Baseline
function baselines.save(context, record)
  local earlier = earlier_runs(context)
  local baseline = baselines.need_room(project.save(context, record.folder, earlier))
  record:note_snapshot(assert(baseline.undo), context.repository, not earlier[1])
  return baseline
end

--- Says what the snapshot lacks, and what holds for it instead.
---@param run agentrun.RunState
---@param snapshot project.Snapshot
---@param is_read_only table<string, true>
function baselines.tell_unsaved(run, snapshot, is_read_only)
  local kept_by = { [true] = {}, [false] = {} }
  for _, name in ipairs(snapshot.unsaved) do
    if not name:find("/%.git/") then
      table.insert(
        kept_by[is_read_only[name] == true],
        path.relative(name, snapshot.workdir) or name
      )
    end
  end
  if kept_by[true][1] then
    local message =
      "too large to save, and so read-only: %s; --allow-write PATH lets the agent write there"
    run.log:notice("warning", "snapshot", message:format(some_of(kept_by[true])))
  end
  if kept_by[false][1] then
    local message =
      "too large to save; undo brings them back if they are deleted, but not if overwritten: "
    run.log:notice("warning", "snapshot", message .. some_of(kept_by[false]))
  end
end

--- Writes a copy of a patch without the secrets in it.
---@param from string
---@param redactor agentrun.Redactor
---@return string? path
---@return string? message
local function mask_patch(from, redactor)
  local name, mask = from .. ".masked", redactor:stream()
  local input <close> = assert(io.open(from, "rb"))
  local output, message = io.open(name, "wb")
  if not output then
    return nil, message
  end
  for chunk in input:lines(CHUNK_BYTES) do
    output:write(mask(chunk))
  end
  local written, fault = files.fill(output, mask())
  return written and name, fault
end

--- A patch that was asked for is how the work is delivered, so it must be whole.
---@param run agentrun.RunState
---@param measured project.Changes
local function tell_omitted(run, measured)
  local cause = measured.lacks_git and "git is not installed, so the patch lacks"
    or "the patch has no place for"
  local message = ("%s %s"):format(cause, some_of(measured.omitted))
  if run.config.values.patch then
    local remedy = measured.lacks_git and "install git"
      or "have git ignore it, or run without --copy and --patch"
    run.findings:add({
      status = "failed",
      reason = "usage",
      detail = message .. "; " .. remedy,
      fixed = true,
    })
  else
    run.log:notice("warning", "patch", message)
  end
end

--- Measures the changes, and masks the secrets in their patch.
---@param baseline project.Baseline
---@param redactor agentrun.Redactor
---@param options project.Measure
---@return project.Changes
---@return string masked_patch_path
function baselines.measure_masked(baseline, redactor, options)
  options.finds_secret = not redactor:is_empty()
      and function(read_chunk)
        return redactor:finds_in(read_chunk)
      end
    or nil
  local measured = failure.unless("protected", baseline:measure(options))
  if not measured.shows_secret then
    return measured, measured.patch_path
  end
  return measured, (failure.unless("protected", mask_patch(measured.patch_path, redactor)))
end

--- Measures the changes. A patch that would hold a secret fails the run, and is masked.
---@param run agentrun.RunState
---@param baseline project.Baseline
---@param only? fun(path: string): boolean
---@return project.Changes
---@return string masked_patch_path
function baselines.measure(run, baseline, only)
  local measured, patch_path = baselines.measure_masked(baseline, run.redactor, {
    only = only,
    max_file_bytes = run.config.values.patch and MAX_DELIVERED_FILE_BYTES,
  })
  local detail
  if measured.leaks[1] then
    detail = "the patch would hold a secret of this run, in %s"
  elseif measured.shows_secret and run.config.values.patch then
    detail = "the patch would hold a secret that stood beside a changed line; it is masked there"
  end
  if detail then
    detail = detail:format(some_of(measured.leaks))
    run.findings:add({
      status = "failed",
      reason = "check",
      detail = detail,
      advice = handover.place(run.config) == "workdir" and SECRET_ADVICE or DRAFT_SECRET_ADVICE,
      fixed = true,
    })
  end
  if measured.omitted[1] then
    tell_omitted(run, measured)
  end
  return measured, patch_path
end

---@param run agentrun.RunState
---@param measured project.Changes
function baselines.emit(run, measured)
  local moved = change_list.moved(measured.files, run.config.work_root, run.config.workdir)
  local listed = tables.collect(moved, function(change)
    return events.part("change", change)
  end)
  run.log:emit("changes", { files = json.array(listed) })
end

return baselines
