-- Where one shard's runs write until they have ended. A run's folder becomes its task's in one
-- rename. Those of a batch that was killed are finished by the next, so that no work and no
-- spending is forgotten.

local console = require("agentrun.base.console")
local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local fs = require("agentrun.core.fs")
local json = require("agentrun.core.json")
local lock = require("agentrun.base.lock")
local path = require("agentrun.base.path")
local recording = require("agentrun.run.recording")
local results = require("agentrun.batch.result")
local stores = require("agentrun.batch.store")
local system = require("agentrun.core.system")
local tasks = require("agentrun.batch.task")
local unfinished = require("agentrun.events.unfinished")

local pending = {
  EVENTS = "events.jsonl",
  --- The same events, from the run itself when it ends. They are whole even if the batch is gone.
  FINAL_EVENTS = "whole.jsonl",
}

local BEGUN, PREVIOUS = "begun.json", "previous"
local CHUNK_BYTES = 64 * 1024
local QUIET_WAIT_MS = 500

---@class batch.Pending
---@field private store batch.Store
---@field package folder string
---@field package locks file*[]
local Pending = {}
Pending.__index = Pending

--- Some cluster file systems have no locks, and there every lock seems to be taken.
---@param folder string
---@return boolean
local function has_locks(folder)
  local name = "probe-" .. system.random_hex(6)
  local file <close> = fs.open_beneath(folder, name, "w")
  os.remove(path.join(folder, name))
  return not file or fs.try_lock(file)
end

--- Runs inherit the open file, so the lock lasts until the last of them has ended too.
---@param folder string
---@param shared boolean
---@return file*
local function take_lock(folder, shared)
  failure.unless("usage", files.make_folders(folder, files.ORDINARY_FOLDER))
  local file = failure.unless("usage", io.open(path.join(folder, "lock"), "a+b"))
  local function try()
    return fs.try_lock(file, shared, true)
  end
  local quiet_until_ms = system.monotonic_ms() + QUIET_WAIT_MS
  if not try() and has_locks(folder) and not lock.wait(try, quiet_until_ms, {}) then
    console.err("agentrun: waiting for another batch that writes to the same folder\n")
    lock.wait(try, nil, {})
  end
  return file
end

---@param name string
---@param result batch.Result
local function save(name, result)
  failure.unless(
    "usage",
    files.write_atomic(name, json.encode(result) .. "\n", files.ORDINARY_FILE)
  )
end

--- Makes the folder for a run.
---@param begun batch.Result
---@return string run_folder
function Pending:begin(begun)
  local run_folder = ("%s/tasks/%s"):format(self.folder, tasks.folder_name(begun.id))
  failure.unless("usage", files.make_folders(run_folder, files.ORDINARY_FOLDER))
  save(path.join(run_folder, BEGUN), begun)
  return run_folder
end

--- Adds the events that a run has left to what it began with. One that was killed has no total,
--- so its calls are added up.
---@param run_folder string
---@param begun batch.Result
---@return boolean has_ended
function pending.read_events(run_folder, begun)
  os.rename(path.join(run_folder, pending.FINAL_EVENTS), path.join(run_folder, pending.EVENTS))
  local file <close> = fs.open_beneath(run_folder, pending.EVENTS)
  local tracker = unfinished.tracker()
  recording.each_event(function()
    return file and file:read(CHUNK_BYTES)
  end, function(event)
    if event then
      results.add(begun, event)
      tracker:add(event)
    end
  end)
  if not tracker.has_ended then
    results.charge(begun, tracker.usage)
  end
  return tracker.has_ended
end

--- Moves the task's last judged run into a new run's folder. Its patch may be the only copy.
---@param folder string the task's
---@param run_folder string
local function keep_previous(folder, run_folder)
  for _, earlier in ipairs({ folder, path.join(folder, PREVIOUS) }) do
    local found = stores.read_result(path.join(earlier, stores.RESULT))
    if found and results.is_judged(found) then
      failure.unless("usage", os.rename(earlier, path.join(run_folder, PREVIOUS)))
      return
    end
  end
end

--- Makes a run's folder the task's. After a kill between any two steps, `recover` does the rest.
---@param run_folder string
---@param result batch.Result
function Pending:commit(run_folder, result)
  local folder, old = self.store:task_folder(result.id), path.join(self.folder, "old")
  result.caps = nil
  save(path.join(run_folder, stores.RESULT), result)
  os.remove(path.join(run_folder, BEGUN))
  if not results.is_judged(result) then
    keep_previous(folder, run_folder)
  end
  if fs.lstat(folder) then
    fs.remove_tree(old)
    os.rename(folder, old)
  end
  local moved, message = os.rename(run_folder, folder)
  failure.unless("usage", moved, ("cannot write %s: %s"):format(folder, files.cause(message)))
  fs.remove_tree(old)
end

---@package
---@param folder string a shard's, which nobody is using
function Pending:recover(folder)
  for _, name in ipairs(files.names(path.join(folder, "tasks"))) do
    local run_folder = ("%s/tasks/%s"):format(folder, name)
    local result = stores.read_result(path.join(run_folder, stores.RESULT))
    if not result then
      result = stores.read_result(path.join(run_folder, BEGUN))
      if result then
        pending.read_events(run_folder, result)
      end
    end
    local standing = result
      and stores.read_result(path.join(self.store:task_folder(result.id), stores.RESULT))
    if result and not (standing and standing.time > result.time) then
      self:commit(run_folder, result)
    else
      fs.remove_tree(run_folder)
    end
  end
end

--- Waits until no other process runs this shard, and takes over what the last one left.
---@param store batch.Store
---@param shard batch.Shard
---@return batch.Pending
function pending.take(store, shard)
  local work, own = path.join(store.folder, ".work"), ("%d-of-%d"):format(shard.number, shard.count)
  local self = setmetatable({ store = store, folder = path.join(work, own) }, Pending)
  self.locks = { take_lock(work, shard.count > 1), take_lock(self.folder, false) }
  for _, name in ipairs(shard.count == 1 and files.names(work) or { own }) do
    if name:find("^%d+%-of%-%d+$") then
      self:recover(path.join(work, name))
    end
  end
  return self
end

return pending
