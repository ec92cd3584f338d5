-- Completes the record of a run that has left its draft unmeasured: its patch, its commit, its
-- transcript. Nothing is judged, so the run's status stays.

local baselines = require("agentrun.run.baseline")
local bases = require("agentrun.project.merge.bases")
local console = require("agentrun.base.console")
local expand = require("agentrun.sandbox.expand")
local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local fs = require("agentrun.core.fs")
local handover = require("agentrun.run.history.handover")
local history = require("agentrun.run.history")
local host = require("agentrun.base.host")
local lock = require("agentrun.base.lock")
local notes = require("agentrun.run.rescue.note")
local origin = require("agentrun.run.history.origin")
local path = require("agentrun.base.path")
local pristine = require("agentrun.project.draft.pristine")
local project = require("agentrun.project")
local quote = require("agentrun.project.git.quote")
local record = require("agentrun.base.record")
local redact = require("agentrun.base.text.redact")
local repositories = require("agentrun.project.git.repository")
local scratches = require("agentrun.base.scratch")
local single_commit = require("agentrun.run.branch.single_commit")
local some_of = require("agentrun.base.text.some_of")
local stages = require("agentrun.project.branch.stage")
local tables = require("agentrun.base.tables")
local transcripts = require("agentrun.run.transcripts")
local works = require("agentrun.project.branch.work")

local need = failure.need

---@param text string
local function tell(text)
  console.err(("agentrun: %s\n"):format(text))
end

--- git is shown the user's project and our store, and nothing that the draft's `.git` names.
---@param note rescue.Note
---@param store string
---@return project.Context
local function context_for(note, store)
  local root = files.is_folder(note.root) and note.root or store
  return {
    workdir = note.root,
    repository = repositories.find(note.root),
    store = store,
    home = host.home,
    env = host.env,
    overlaid = note.overlaid,
    open_box = function(paths)
      return origin.open_box(root, paths)
    end,
  }
end

--- The audit at a run's end would have taken back what was written to a protected path.
---@param note rescue.Note
---@return fun(name: string): boolean
local function unprotected(note)
  local function lies_in(name, places)
    return tables.find(places, function(place)
      return path.within(name, place)
    end)
  end
  local protected = tables.concat(note.protected, expand.all(note.globs))
  return function(name)
    if not lies_in(name, protected) or lies_in(name, note.permitted) then
      return true
    end
    tell(("%s is protected, and is left out"):format(quote(path.route(name, note.workdir))))
    return false
  end
end

---@param terms branch.Terms
---@param note rescue.Note
---@param measured project.Changes
---@param redactor agentrun.Redactor
---@return string tree
local function commit(terms, note, measured, redactor)
  local stage <close> = stages.open(context_for(note, terms.store), terms.site)
  os.remove(stage.blank .. "/index.lock") -- The kill may have met git at work.
  return single_commit.keep(stage, terms, measured, redactor)
end

---@param past agentrun.PastRun
---@param note rescue.Note
---@param redactor agentrun.Redactor
---@return string[] lacking the changed files that only the draft has
local function save_work(past, note, redactor)
  local excused = {}
  for _, file in ipairs(note.excused) do
    excused[file.path] = file.stamp
  end
  local context = context_for(note, note.store)
  context.pristine = note.origin and pristine.open(note.origin, context)
  local baseline = project.reopen(context, excused)
  local snapshot <close> = baseline.snapshot
  local measured, patch_path =
    baselines.measure_masked(baseline, redactor, { only = unprotected(note) })
  need(not measured.lacks_git, "git is not installed")

  local summary_path = path.join(past.folder, history.SUMMARY)
  local summary = need(record.read(summary_path, history.VERSION))
  summary.root, summary.has_leak = note.root, measured.leaks[1] and true
  need(record.write(summary_path, summary))
  local patch <close> = need(io.open(patch_path, "rb"))
  need(files.write_atomic(path.join(past.folder, history.PATCH), patch))
  need(bases.save(past.folder, measured.differences --[[@as patch.File[] ]], snapshot, redactor))

  works.drop(past.folder)
  if note.branch and not measured.leaks[1] then
    local _, message =
      failure.attempt("commit the work", commit, note.branch, note, measured, redactor)
    if message then
      tell(message .. "; it is kept as a patch")
    end
  end
  return works.is_kept(past.folder) and {} or measured.omitted
end

---@param past agentrun.PastRun
---@param note rescue.Note
---@param redactor agentrun.Redactor
local function save_session(past, note, redactor)
  local left, message = note.handover, nil
  left.session_dir, left.session_id = nil, nil
  if note.transcript then
    left.session_id, message =
      transcripts.rescue(note.transcript, past.id, note.session_id, redactor)
  end
  if message then
    tell("the session was not saved: " .. message)
  end
  need(handover.write(past.folder, left))
end

---@param past agentrun.PastRun
---@param link string
---@return agentrun.PastRun
local function rescue(past, link)
  local reclaimed
  lock.wait(function()
    local folder = fs.readlink(link) -- Another command may be at it, and then removes this.
    reclaimed = folder and scratches.reclaim(folder)
    return reclaimed ~= false
  end, nil, {})
  local scratch <close> = reclaimed
  if scratch and fs.lstat(link) then
    local note = notes.read(scratch.path)
    local redactor = redact.new({}, note.secrets)
    local lacking = note.is_measured and {} or save_work(past, note, redactor)
    if not handover.read(past) then
      save_session(past, note, redactor)
    end
    if lacking[1] then
      local names = some_of(tables.collect(lacking, quote))
      tell(("the patch has no place for %s; take that from %s"):format(names, note.workdir))
    else
      os.remove(link)
      scratch:release()
    end
  end
  return (need(history.inspect(past.id)))
end

--- Gives the run as it is then recorded. If this fails, the draft stays for another try.
---@param past agentrun.PastRun
---@return agentrun.PastRun?, string?
return function(past)
  local link = path.join(past.folder, history.DRAFT)
  local rescued, message = failure.catch(rescue, past, link)
  local problem = "cannot recover the work of run %s: %s; its files are in %s"
  return rescued, message and problem:format(past.id, message, fs.readlink(link))
end
