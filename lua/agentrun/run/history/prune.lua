-- Keeps the history within its bounds.

local fs = require("agentrun.core.fs")
local history = require("agentrun.run.history")
local path = require("agentrun.base.path")
local undo_records = require("agentrun.project.undo.record")
local works = require("agentrun.project.branch.work")

local prune = {}

local MAX_RUNS = 1000

--- The tasks of batches, but for those that can be undone, get one part in this many, so that a
--- large batch does not push out every other run.
local SHARE_OF_BATCHES = 2

--- A folder without a summary may belong to a run that is just beginning.
local SETTLED_AFTER_S = 60

---@param folder string
---@param except? table<string, true> subfolders to leave out
---@return integer
function prune.size_of(folder, except)
  local bytes = 0
  for _, name in ipairs(fs.list(folder) or {}) do
    local inner = path.join(folder, name)
    local status = not (except and except[inner]) and fs.lstat(inner) or { size = 0 }
    bytes = bytes + (status.type == "directory" and prune.size_of(inner, except) or status.size)
  end
  return bytes
end

--- The agent's git folder is left in a record only if its work could not be brought back.
---@param folder string
---@param past? agentrun.PastRun
---@return boolean
local function holds_only_copy(folder, past)
  return undo_records.holds_only_copy(folder)
    or fs.lstat(path.join(folder, "git")) ~= nil
    or fs.stat(path.join(folder, history.DRAFT)) ~= nil
    or past ~= nil and not past.commit and works.is_kept(folder)
end

--- Removes the records that are too old, and the oldest of those that do not fit. One that holds
--- the only copy of a file goes by its age alone, and takes no room from the others.
---@param max_age_ms integer
---@param max_bytes integer
---@param own_id string
function prune.run(max_age_ms, max_bytes, own_id)
  local oldest_kept = os.date("!%Y%m%d-%H%M%S", math.max(0, os.time() - max_age_ms // 1000))
  local count, bytes, has_newer = 0, 0, {}
  local task_count, task_bytes = 0, 0
  for _, id in ipairs(history.ids()) do
    local folder, past = path.join(history.folder, id), history.read(id)
    local is_beyond = id < oldest_kept
    local is_spare_task = false
    if past and past.batch and not past.has_snapshot then
      task_count, task_bytes = task_count + 1, task_bytes + (past.bytes or 0)
      is_spare_task = task_count * SHARE_OF_BATCHES > MAX_RUNS
        or task_bytes * SHARE_OF_BATCHES > max_bytes
    end
    if is_spare_task then
      is_beyond = true
    elseif not fs.lstat(path.join(folder, history.SUMMARY)) then
      count = count + 1
      is_beyond = count > MAX_RUNS
        or os.time() - (fs.lstat(folder) or { modified_s = 0 }).modified_s > SETTLED_AFTER_S
    elseif not holds_only_copy(folder, past) then
      -- A later run of the same project shares its first snapshot, so removing that frees nothing.
      local shared_bytes = past and has_newer[past.cwd] and past.shared_bytes or 0
      local own_bytes = (past and past.bytes or prune.size_of(folder)) - shared_bytes
      count, bytes = count + 1, bytes + (own_bytes > max_bytes and 0 or own_bytes)
      is_beyond = is_beyond or count > MAX_RUNS or bytes > max_bytes or own_bytes > max_bytes
    end
    has_newer[past and past.cwd or ""] = true
    if is_beyond and id ~= own_id and not history.is_running(id) then
      fs.remove_tree(folder)
    end
  end
  for _, id in ipairs(history.application_ids()) do
    if id < oldest_kept then
      fs.remove_tree(path.join(history.folder, id))
    end
  end
end

return prune
