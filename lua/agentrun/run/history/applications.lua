-- Each time that a run is applied leaves a record beside those of the runs, which undo takes for
-- that of a run in the same folder. Its run.json has `applied`, and a status once all is written.

local announce = require("agentrun.run.announce")
local events = require("agentrun.events")
local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local history = require("agentrun.run.history")
local path = require("agentrun.base.path")
local record = require("agentrun.base.record")
local tables = require("agentrun.base.tables")
local undos = require("agentrun.project.undo")

local applications = {}

---@class agentrun.Application: agentrun.PastRun
---@field applied string the run's id

--- The newest first.
---@return agentrun.Application[]
function applications.all()
  return tables.collect(history.application_ids(), function(id)
    return (history.read(id))
  end)
end

---@param id string
---@return agentrun.Application?
function applications.unfinished(id)
  local application = history.read(id) --[[@as agentrun.Application?]]
  return application and application.applied and not application.status and application or nil
end

--- The run, or else the latest of those that it went on from, whose application stands in a
--- checkout.
---@param id string?
---@param root string
---@return agentrun.PastRun?
function applications.last_applied(id, root)
  local stands, is_seen = {}, {}
  for _, application in ipairs(applications.all()) do
    if application.cwd == root and not undos.is_undone(application.folder) then
      stands[application.applied] = true
    end
  end
  while id and not is_seen[id] do
    local past = history.read(id)
    if not past or stands[id] then
      return past
    end
    is_seen[id], id = true, past.continues
  end
end

---@param application agentrun.Application
---@return true?, string?
function applications.save(application)
  local summary = tables.merge(application)
  summary.folder = nil
  return record.write(path.join(application.folder, history.SUMMARY), summary)
end

--- Raises a failure.
---@param run_id string
---@param root string
---@return agentrun.Application
function applications.begin(run_id, root)
  local id = announce.new_run_id() .. history.APPLIED
  local application = {
    version = history.VERSION,
    id = id,
    folder = path.join(files.resolve(history.folder), id),
    cwd = root,
    started = events.timestamp(),
    applied = run_id,
  }
  failure.need(files.make_folders(application.folder))
  failure.need(applications.save(application))
  return application
end

--- Iterates over all that has changed a folder, runs and applications alike, the newest first.
---@param folder string
---@return fun(): agentrun.PastRun?
function applications.with_runs_around(folder)
  local next_run = history.runs_around(folder)
  local waiting = tables.collect(applications.all(), function(application)
    return path.within(folder, application.cwd) and application
  end)
  local run = next_run()
  return function()
    if waiting[1] and not (run and run.id > waiting[1].id) then
      return table.remove(waiting, 1)
    end
    local newest = run
    run = next_run()
    return newest
  end
end

return applications
