-- Writes a run's record as it goes. Once the run has begun, a failure here only costs a notice.

local bases = require("agentrun.project.merge.bases")
local before = require("agentrun.project.before")
local encoding = require("agentrun.base.text.encoding")
local events = require("agentrun.events")
local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local fs = require("agentrun.core.fs")
local handover = require("agentrun.run.history.handover")
local history = require("agentrun.run.history")
local json = require("agentrun.core.json")
local path = require("agentrun.base.path")
local prune = require("agentrun.run.history.prune")
local record = require("agentrun.base.record")
local repositories = require("agentrun.project.git.repository")
local tables = require("agentrun.base.tables")
local usage = require("agentrun.events.usage")

local recorder = {}

local MAX_STDERR_BYTES = 16 << 20
local PROMPT_BYTES = 200

--- Past a quarter of the whole history's size, a run keeps only these events.
local ESSENTIAL = tables.set({ "start", "check", "tests", "changes", "delivery", "end" })
local SHARE_OF_ONE_RUN = 4

---@class agentrun.Recorder
---@field private run agentrun.RunState
---@field folder string
---@field can_continue? boolean
---@field private summary table
---@field package logs table<string, file*>
---@field private event_bytes integer
---@field private stderr_bytes integer
---@field private undo? undo.Recording
---@field private has_begun? boolean
---@field private is_full? boolean
local Recorder = {}
Recorder.__index = Recorder

---@param message? string
function Recorder:complain(message)
  if self.summary.status then
    self.run.log:stderr(("agentrun: the record of this run is incomplete: %s\n"):format(message))
  else
    self.run.log:notice("warning", "history", "the record of this run is incomplete: " .. message)
  end
end

---@package
---@param name string
---@param text string
function Recorder:append(name, text)
  local log = self.logs[name]
  ---@type any, string?
  local written, message = true, nil
  if log then
    written, message = log:write(text)
  end
  -- A run that is rejected leaves no record to complain of, and its end is its last event.
  if not written and self.has_begun then
    self.logs[name] = nil
    self.run.closers:own(log)
    self:complain(("cannot write %s: %s"):format(name, message))
  end
end

---@package
---@return true?, string?
function Recorder:save_summary()
  return record.write(path.join(self.folder, history.SUMMARY), self.summary)
end

---@package
---@param event agentrun.Event
---@return string?
function Recorder:line_for(event)
  if event.type == "delivery" then
    self.summary.commit = event.commit
    self:save_summary()
  elseif event.type == "end" then
    self.summary.status, self.summary.reason = event.status, event.reason
    self.summary.duration_ms, self.summary.evidence = event.duration_ms, event.evidence
    self.summary.cost_usd = event.usage.cost_usd
    self.summary.model = self.summary.model or usage.main_model(event.usage)
  end
  local allowance = self.run.config.values.history_size // SHARE_OF_ONE_RUN
  if ESSENTIAL[event.type] or self.event_bytes <= allowance then
    local line = json.encode(event) .. "\n"
    self.event_bytes = self.event_bytes + #line
    return line
  elseif not self.is_full then
    self.is_full = true
    local message = "the record has reached its share of --history-size, and leaves out the rest"
    return json.encode(
      events.make("notice", { level = "warning", code = "history", message = message })
    ) .. "\n"
  end
end

---@param text string
function Recorder:stderr(text)
  if self.stderr_bytes < MAX_STDERR_BYTES then
    self.stderr_bytes = self.stderr_bytes + #text
    self:append(history.STDERR, text)
  end
end

---@param patch_path string one that holds no secret
---@param has_leak boolean the agent wrote one, which is masked
function Recorder:save_patch(patch_path, has_leak)
  if has_leak ~= (self.summary.has_leak or false) then
    self.summary.has_leak = has_leak or nil
    self:save_summary() -- At once, so that no kill leaves the patch without it.
  end
  local patch <close> = assert(io.open(patch_path, "rb"))
  local saved, message = files.write_atomic(path.join(self.folder, history.PATCH), patch)
  if not saved then
    self:complain(message)
  end
end

--- The user's folder from which the paths of the patch start.
---@return string
function Recorder:patch_root()
  local work_root = self.run.config.work_root
  return (repositories.find(work_root) or { root = work_root }).root
end

--- Keeps what `agentrun apply` needs besides the patch.
---@param changed patch.File[]
---@param snapshot project.Snapshot
function Recorder:save_bases(changed, snapshot)
  self.summary.root = self:patch_root()
  local saved, message = failure.attempt("keep the edited files", function()
    return failure.need(bases.save(self.folder, changed, snapshot, self.run.redactor))
  end)
  if not saved then
    self:complain(message)
  end
end

--- Keeps what `agentrun continue` needs, once the transcript is saved.
---@param job agentrun.Job
function Recorder:hand_over(job)
  local saved, message = handover.write(self.folder, handover.of(self.run, job))
  if not saved then
    self:complain(message)
  end
  self.can_continue = saved and self.run.ledger.session_id ~= nil
end

--- Lets later runs find the snapshot.
---@param undo undo.Recording
---@param repository? agentrun.Repository
---@param is_first boolean it shares nothing with an earlier one
function Recorder:note_snapshot(undo, repository, is_first)
  self.undo, self.summary.has_snapshot = undo, true
  self.summary.git_folder = repository and repository.common_dir
  self.summary.shared_bytes = is_first and undo.written_bytes or nil
end

---@package
function Recorder:close_logs()
  for name, log in pairs(self.logs) do
    self.logs[name] = nil
    log:close()
  end
end

---@package
function Recorder:finish()
  local undo, values = self.undo, self.run.config.values
  local shared =
    tables.set({ path.join(self.folder, before.FOLDER), undo and undo.snapshot.folder })
  self.summary.bytes = prune.size_of(self.folder, shared) + (undo and undo.written_bytes or 0)
  self:save_summary()
  self:close_logs()
  prune.run(values.history_age, values.history_size, self.summary.id)
end

--- A run that was rejected leaves no record.
function Recorder:close()
  if not self.has_begun then
    fs.remove_tree(self.folder)
    self:close_logs()
  end
end

--- Makes the record one of the run's outlets, and shows it in the history.
---@param runtime string
---@param prompt string
---@return true?, string?
function Recorder:begin(runtime, prompt)
  local run, summary = self.run, self.summary
  summary.runtime, summary.started = runtime, events.timestamp()
  summary.model, summary.batch = run.config.values.model, run.request.batch_task
  summary.branch, summary.base = run.config.values.branch, run.branch and run.branch.base
  summary.tip = run.request.branch_tip
  summary.continues = run.request.earlier and run.request.earlier.past.id
  local first_line = run.redactor:text(prompt):match("%S[^\r\n]*") or "(on a terminal)"
  summary.prompt = encoding.head(first_line, PROMPT_BYTES)
  local saved, message = self:save_summary()
  if not saved then
    return nil, message
  end
  self.has_begun = true
  table.insert(run.publisher.outlets, {
    name = "history",
    view = {},
    format = {
      event = function(event)
        return self:line_for(event)
      end,
    },
    write = function(text)
      self:append(history.EVENTS, text)
    end,
    close = function()
      self:finish()
      return true
    end,
  })
  return true
end

--- Makes the record's folder, which is locked from now on.
---@param run agentrun.RunState
---@return agentrun.Recorder?, string?
function recorder.open(run)
  if not history.folder then
    return nil, "neither HOME nor XDG_STATE_HOME is set"
  end
  local self = setmetatable({
    run = run,
    folder = path.join(files.resolve(history.folder), run.id),
    summary = { version = history.VERSION, id = run.id, cwd = run.config.workdir },
    logs = {},
    event_bytes = 0,
    stderr_bytes = 0,
  }, Recorder)
  local made, message = files.make_folders(self.folder)
  if not made then
    return nil, message
  end
  for _, name in ipairs({ history.EVENTS, history.STDERR }) do
    self.logs[name], message = fs.open_beneath(self.folder, name, "w")
    if not self.logs[name] then
      self:close()
      return nil, "cannot create " .. message
    end
    self.logs[name]:setvbuf("no")
    fs.try_lock(self.logs[name])
  end
  run.log:copy_stderr_to(self)
  return run.closers:own(self)
end

return recorder
