-- A run's side of its workspace.

local lazy_require = require("agentrun.base.lazy_require")

local joined = lazy_require("agentrun.workspace.joined")

local workspace = {}

--- Joins the workspace that the options name, if they name one.
---@param run agentrun.RunState
---@return workspace.Joined?
function workspace.join(run)
  local config = run.config
  if not config.values.workspace or config.values.dry_run then
    return nil
  end
  return joined.join({
    config = config,
    given = run.request.given,
    runtime = run.request.runtime or "exec",
    closers = run.closers,
    halted = run.stop.halted,
    id = function()
      return run.id
    end,
    fail = function(finding)
      run.findings:add(finding)
    end,
    halt = function(finding)
      run.stop:halt(finding)
    end,
  })
end

return workspace
