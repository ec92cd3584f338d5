-- One run of a race. The race writes the outputs that files ask for, and makes any branch.

local failure = require("agentrun.base.failure")
local frozen = require("agentrun.project.draft.frozen")
local run = require("agentrun.cli.run")
local tables = require("agentrun.base.tables")

local SHARED_OUTPUTS = tables.set({ "output", "record" })

---@param request agentrun.Request
---@return integer
return function(request)
  local groups = tables.collect(request.groups, function(group)
    return not SHARED_OUTPUTS[group] and group
  end)
  request.groups = tables.concat(groups, { "format", "history_age", "history_size" })
  request.given.frozen = request.frozen and failure.unless("usage", frozen.read(request.frozen))
  request.branch_later = true
  return run(request)
end
