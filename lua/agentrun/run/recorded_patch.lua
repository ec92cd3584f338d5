-- The patch of a run that is replayed: the one that the user names, or the history's.

local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local history = require("agentrun.run.history")
local patch_changes = require("agentrun.events.patch_changes")
local path = require("agentrun.base.path")

local recorded_patch = {}

local MAX_BYTES = 256 << 20

---@param name string
---@return { text: string, changes: agentrun.Change[] }
function recorded_patch.read(name)
  local bytes, message = files.read(name, MAX_BYTES)
  failure.unless("usage", bytes, ("cannot read %s"):format(message))
  local read, problem = patch_changes.read(assert(bytes))
  return (failure.unless("usage", read, ("%s is not a patch: %s"):format(name, problem)))
end

--- A patch of another run would let a policy pass on changes that it never saw. Its paths start at
--- the repository's root and the run's at the workdir, so only their ends are compared.
---@param name string
---@param patched agentrun.Change[]
---@param recorded agentrun.Change[]
function recorded_patch.expect_all(name, patched, recorded)
  local endings = {}
  for _, change in ipairs(patched) do
    for start in change.path:gmatch("()[^/]+") do
      endings[
        change.path:sub(start --[[@as integer]])
      ] = true
    end
  end
  for _, change in ipairs(recorded) do
    if not (change.unread or endings[change.path:gsub("%f[^/%z]%.%./", "")]) then
      local problem = "%s lacks %s, which the run changed; name the file that its --patch wrote"
      failure.raise("usage", problem, name, change.path)
    end
  end
end

--- A record's folder may have been copied from another machine.
---@param events_file string
---@param run_id? string
---@return string? name
function recorded_patch.find(events_file, run_id)
  local beside = events_file:gsub("[^/]*$", history.PATCH, 1)
  local summary = events_file:gsub("[^/]*$", history.SUMMARY, 1)
  if
    path.base(events_file) == history.EVENTS
    and files.is_file(summary)
    and files.is_file(beside)
  then
    return beside
  end
  local past = run_id and history.find(run_id)
  local kept = past and past.id == run_id and path.join(past.folder, history.PATCH)
  return kept and files.is_file(kept) and kept or nil
end

return recorded_patch
