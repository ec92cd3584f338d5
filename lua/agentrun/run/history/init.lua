-- The record of past runs: a private folder for each, under $XDG_STATE_HOME/agentrun/runs.
--
--   run.json       version, id, runtime, cwd, started, prompt, model, batch; and once it has ended,
--                  status, reason, duration_ms, cost_usd and bytes
--   events.jsonl   the events as they were written; locked for as long as the run lasts
--   stderr.log     changes.patch, and what undo and continue need
--   draft          a link to the temp folder, while only that has the work of a run on a draft

local fs = require("agentrun.core.fs")
local host = require("agentrun.base.host")
local path = require("agentrun.base.path")
local record = require("agentrun.base.record")
local tables = require("agentrun.base.tables")

local history = {
  VERSION = 1,
  SUMMARY = "run.json",
  EVENTS = "events.jsonl",
  STDERR = "stderr.log",
  PATCH = "changes.patch",
  DRAFT = "draft",
  APPLIED = ".applied",
  MAX_SHOWN_PATCH_BYTES = 8 << 20,
}

history.folder = host.state_folder and path.join(host.state_folder, "runs")

local ID_PATTERN = "^%d%d%d%d%d%d%d%d%-%d%d%d%d%d%d%-%x+(.*)$"

---@class agentrun.PastRun
---@field version integer
---@field id string
---@field folder string
---@field runtime string
---@field cwd string
---@field started string
---@field prompt string its first line
---@field status? string from `read`, nil until it has ended
---@field model? string the one that was asked for, or else the one that wrote the most
---@field cost_usd? number
---@field batch? string its id as a task of a batch
---@field branch? string what --branch named
---@field base? string the commit that such a run began at
---@field tip? string where the branch was, if the run was to advance it
---@field commit? string the tip of that branch, once it has been made
---@field continues? string the id of the run that it went on from
---@field reason? string
---@field evidence? string
---@field duration_ms? integer
---@field bytes? integer
---@field shared_bytes? integer those of them that later snapshots of its project share
---@field has_leak? boolean its changes hold a secret, so its patch is not what the agent wrote
---@field has_snapshot? boolean
---@field root? string where the paths of its patch start
---@field applied? string in the record of an application, the run's id
---@field git_folder? string that of the repository in its snapshot

---@param suffix string
---@return string[]
local function ids_ending_in(suffix)
  local ids = tables.collect(history.folder and fs.list(history.folder) or {}, function(name)
    return name:match(ID_PATTERN) == suffix and name
  end)
  table.sort(ids, function(a, b)
    return a > b
  end)
  return ids
end

--- The ids of all folders of runs, the newest first.
---@return string[]
function history.ids()
  return ids_ending_in("")
end

--- Those of the records that `agentrun apply` has left, the newest first.
---@return string[]
function history.application_ids()
  return ids_ending_in(history.APPLIED)
end

---@param id string
---@return agentrun.PastRun?, string?
function history.read(id)
  local folder = path.join(history.folder, id)
  local past, _, fault = record.read(path.join(folder, history.SUMMARY), history.VERSION)
  if fault == "newer" then
    return nil, ("run %s was recorded by a newer agentrun; upgrade to read it"):format(id)
  elseif not past or type(past.cwd) ~= "string" then
    return nil, ("the record of run %s is damaged; its files are in %s"):format(id, folder)
  end
  past.id, past.folder = id, folder
  return past
end

--- The ids of the runs, without one whose folder is only just being made.
---@return string[]
function history.recorded_ids()
  return tables.collect(history.ids(), function(id)
    return fs.lstat(("%s/%s/%s"):format(history.folder, id, history.SUMMARY)) and id
  end)
end

--- Whether the agentrun that is writing this record is still alive.
---@param id string
---@return boolean
function history.is_running(id)
  local events <close> = io.open(("%s/%s/%s"):format(history.folder, id, history.EVENTS), "rb")
  return events ~= nil and not fs.try_lock(events, true)
end

--- Like `read`, but a run that has not ended gets the status "running" or "killed".
---@param id string
---@return agentrun.PastRun?, string?
function history.inspect(id)
  local past, message = history.read(id)
  if not past or past.status then
    return past, message
  end
  local status = history.is_running(id) and "running" or "killed"
  -- It may have ended since it was read.
  past = history.read(id) or past
  past.status = past.status or status
  return past
end

--- Whether a run has left work in its draft that the record lacks.
---@param past agentrun.PastRun
---@return boolean
function history.needs_rescue(past)
  return past.status ~= "running" and fs.stat(path.join(past.folder, history.DRAFT)) ~= nil
end

--- The run with this id, or with an id that begins or ends so. Without one, the newest run.
---@param id? string
---@return agentrun.PastRun?, string?
function history.find(id)
  ---@type string[]
  local matches = tables.collect(history.recorded_ids(), function(other)
    return (not id or other:sub(1, #id) == id or other:sub(-#id) == id) and other
  end)
  if id and #matches ~= 1 then
    local problem = matches[1] and "several runs match %s" or "there is no run %s"
    return nil, problem:format(id) .. "; agentrun runs lists them"
  elseif not matches[1] then
    return nil, "no run is recorded yet; start one with agentrun RUNTIME --prompt TEXT"
  end
  return history.inspect(matches[1])
end

--- Iterates over the runs whose workdir is or holds a folder, the newest first.
---@param folder string
---@return fun(): agentrun.PastRun?
function history.runs_around(folder)
  local ids, position = history.recorded_ids(), 0
  return function()
    while position < #ids do
      position = position + 1
      local past = history.inspect(ids[position])
      if past and path.within(folder, past.cwd) then
        return past
      end
    end
  end
end

--- As much of a run's patch as a report shows.
---@param past { folder: string }
---@return string?
function history.shown_patch(past)
  local patch <close> = io.open(path.join(past.folder, history.PATCH), "rb")
  return patch and (patch:read(history.MAX_SHOWN_PATCH_BYTES) or "")
end

return history
