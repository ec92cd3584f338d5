-- Opens a run's sandboxes: the agent's, and those of its checks.

local files = require("agentrun.base.files")
local fs = require("agentrun.core.fs")
local git_keeping = require("agentrun.run.git_keeping")
local network = require("agentrun.run.network")
local path = require("agentrun.base.path")
local sandbox = require("agentrun.sandbox")
local tables = require("agentrun.base.tables")

local sandboxes = {}

---@class agentrun.RunSandbox: agentrun.Confinement
---@field guarded agentrun.GuardedWorkdir
---@field home string where the private home is on the host

---@class agentrun.SandboxNeeds
---@field remove_env string[] inherited variables to leave out
---@field login? agentrun.Login
---@field guests? agentrun.GatewayGuest[]
---@field startup_hosts? string[]
---@field with_model? boolean whether the gateway serves this sandbox

--- Makes a sandbox's folder, with a copy of a home if that is there.
---@param home string
---@param folder string
---@return any done
---@return string? problem
function sandboxes.copy_home(home, folder)
  local made, problem = files.make_folders(folder)
  if made and fs.lstat(home) then
    return fs.copy_tree(home, path.join(folder, "home"))
  end
  return made, problem
end

--- Every later sandbox of a run is as strong as its first, and under the same limits.
---@param run agentrun.RunState
---@param guarded agentrun.GuardedWorkdir
---@param folder string
---@param needs agentrun.SandboxNeeds
---@return table
local function request_for(run, guarded, folder, needs)
  local served, start_watching = needs.with_model and needs or {}, guarded:watch(run)
  local reach = network.spec(run, served.login, served.guests, run.secrets)
  reach.startup_hosts = served.startup_hosts
  if run.approvals then
    run.approvals:serve(reach, needs.with_model == true)
  end
  return {
    mode = run.sandbox_mode,
    backend = run.sandbox_backend,
    folder = folder,
    halted = run.stop.halted,
    limits = run.limits,
    journal = run.checkout and run.checkout:journal(),
    variables = { remove = needs.remove_env, withhold = needs.login and needs.login.variables },
    stand_in = function()
      return guarded.git:stand_in()
    end,
    on_open = function(box)
      guarded.scratch:holds_files(box.mirrored or 0)
      git_keeping.begin(guarded, box)
      run.sandbox_mode, run.sandbox_backend = sandbox.mode_after(box), box.backend
      if run.workspace then
        run.workspace:admit(box, guarded.layout)
      end
      start_watching(box)
    end,
    reach = reach,
  }
end

---@param run agentrun.RunState
---@param guarded agentrun.GuardedWorkdir
---@param folder string
---@param needs agentrun.SandboxNeeds
---@return agentrun.RunSandbox
function sandboxes.open(run, guarded, folder, needs)
  guarded.branches:prepare(needs.with_model == true)
  local workspace, request = run.workspace, request_for(run, guarded, folder, needs)
  local lasting_home = workspace and needs.with_model and workspace:home() or nil
  if workspace then
    workspace:prepare(request, guarded.layout, lasting_home, needs.login)
  end
  local opened = run.closers:own(guarded.layout:open(guarded.guard, request, lasting_home))
  ---@cast opened agentrun.RunSandbox
  opened.guarded, opened.home = guarded, lasting_home or path.join(folder, "home")

  local shared = needs.with_model and needs.login and needs.login.shared
  opened.environment.removed = tables.collect(opened.environment.removed, function(name)
    return not (shared and shared.env[name]) and name
  end)
  if workspace and needs.with_model then
    workspace:equip_agent(opened, guarded.layout, guarded.guard)
  end
  if workspace then
    workspace:bridge(opened.box)
  end
  return opened
end

return sandboxes
