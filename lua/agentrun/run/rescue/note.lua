-- What a run on a draft notes as it goes, so that its work can be measured later if it is killed or
-- cannot measure. The note lies in the temp folder, which the record links to and so keeps.

local exact_json = require("agentrun.project.exact_json")
local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local fs = require("agentrun.core.fs")
local handover = require("agentrun.run.history.handover")
local history = require("agentrun.run.history")
local path = require("agentrun.base.path")
local record = require("agentrun.base.record")
local tables = require("agentrun.base.tables")

local notes = {}

local VERSION = 1
local FILE = "rescue.json"
local KEPT = "the work was not measured, and is kept in %s; agentrun diff %s tries again"

---@class rescue.Note
---@field store string which holds the snapshot
---@field workdir string the folder of the draft that is measured
---@field root string the user's folder where the patch's paths start
---@field overlaid draft.Overlaid[]
---@field origin? draft.Origin
---@field public protected string[]
---@field globs string[] for more of the same
---@field permitted string[] the exceptions to those
---@field excused { path: string, stamp: string }[] what earlier checks have left
---@field secrets redact.Needle[] only their fingerprints
---@field handover agentrun.Handover
---@field transcript? transcripts.Whereabouts
---@field session_id? string
---@field branch? branch.Terms
---@field is_measured? boolean the record has the work, and the draft is now the checks'

---@class rescue.Writer
---@field package note rescue.Note
---@field package scratch agentrun.Scratch
---@field package record agentrun.Recorder
---@field package baseline project.Baseline
local Writer = {}
Writer.__index = Writer

---@param fields table
function Writer:update(fields)
  self.note = tables.merge(self.note, fields)
  local saved, message =
    files.write_atomic(path.join(self.scratch.path, FILE), exact_json.encode(self.note))
  if not saved then
    self.record:complain(message)
  end
end

--- Call it once another attempt is sure to begin.
function Writer:reopen()
  local excused = self.baseline.excused
  local listed = tables.collect(tables.sorted_keys(excused), function(name)
    return { path = name, stamp = excused[name] }
  end)
  self:update({ is_measured = false, excused = listed })
end

--- Call it as the run ends. A draft whose work the record lacks stays.
---@param run agentrun.RunState
function Writer:conclude(run)
  local link = path.join(self.record.folder, history.DRAFT)
  if self.note.is_measured then
    os.remove(link)
  else
    self.baseline.is_kept = true
    self.scratch:keep_with(link)
    run.log:warn("history", KEPT:format(self.note.workdir, run.id))
  end
end

---@param run agentrun.RunState
---@param job agentrun.Job
---@param guarded agentrun.GuardedWorkdir a draft
---@param baseline project.Baseline
---@return rescue.Writer
function notes.begin(run, job, guarded, baseline)
  local layout, scratch, recorder = guarded.layout, guarded.scratch, assert(run.history)
  local draft = assert(layout.draft)
  local fields = { note = {}, scratch = scratch, record = recorder, baseline = baseline }
  local self = setmetatable(fields, Writer)
  self:update({
    version = VERSION,
    store = baseline.context.store,
    workdir = layout.work_root,
    root = recorder:patch_root(),
    overlaid = tables.collect(draft.overlaid, function(folder)
      return { lower = folder.lower, upper = folder.upper }
    end),
    origin = draft.origin,
    protected = layout.protected,
    globs = layout.globs,
    permitted = layout:permitted(),
    excused = {},
    secrets = run.redactor:fingerprints(),
    handover = handover.of(run, job),
    transcript = job.transcript and job.transcript:whereabouts(),
    branch = run.branch and run.branch:terms(),
  })
  local link = path.join(recorder.folder, history.DRAFT)
  scratch:outlive_kill_with(link)
  fs.symlink(scratch.path, link)
  function run.ledger.on_session(id)
    self:update({ session_id = id })
  end
  return self
end

--- Raises a failure.
---@param folder string the temp folder
---@return rescue.Note
function notes.read(folder)
  local name = path.join(folder, FILE)
  local note = exact_json.decode(failure.need(files.read(name))) or {}
  failure.need(record.check(name, note.version, VERSION))
  return note
end

return notes
