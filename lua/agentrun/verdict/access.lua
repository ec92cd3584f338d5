-- run:read, run:diff and run:exec: a script's only ways to the workdir, all through the sandbox.

local files = require("agentrun.base.files")
local layer = require("agentrun.config.layer")
local path = require("agentrun.base.path")
local rank = require("agentrun.config.rank")
local secrets = require("agentrun.base.text.secrets")
local tables = require("agentrun.base.tables")

local access = {}

--- The workdir, as the sandbox for checks shows it.
---@class agentrun.WorkdirView
---@field workdir string
---@field place_of fun(name: string): string where commands find one of those paths
---@field translate fun(name: string): string where that sandbox has a path of the host's
---@field capture fun(command: agentrun.SandboxCommand): agentrun.Captured

--- The layer of the script that asks. The command line's policies have none of their own.
---@param config agentrun.Configuration
---@param asker agentrun.Worker
---@return agentrun.Layer
local function layer_of(config, asker)
  return tables.find(config.layers, function(source)
    return source.script ~= nil and source.script.worker == asker
  end) or config.command_line
end

--- Where the checks' sandbox has the file that a script names; nothing if that is out of its reach.
---@param config agentrun.Configuration
---@param view agentrun.WorkdirView
---@param folder string
---@param name string
---@return string?
local function locate(config, view, folder, name)
  local named = path.absolute(name, folder)
  local inside = path.relative(named, config.workdir)
  local file = inside and path.absolute(inside, view.workdir) or view.translate(named)
  local real = files.resolve(file)
  local work_root = view.translate(config.work_root)
  if path.within(real, work_root) or path.within(real, view.translate(folder)) then
    return view.place_of(file)
  end
end

---@param config agentrun.Configuration
---@param redactor agentrun.Redactor
---@param open_view fun(): agentrun.WorkdirView
---@param read_diff fun(mark: string): string the patch, with that mark for each secret
---@return table<string, agentrun.Answerer>
function access.granted(config, redactor, open_view, read_diff)
  local answerers = {}

  function answerers.read(request, asker)
    local view, name = open_view(), request.name
    local folder = layer.policy_folder(layer_of(config, asker), config)
    local file = locate(config, view, folder, name)
    if not file then
      return { message = name .. " is outside the workdir" }
    end
    -- Anything but a regular file could keep us waiting.
    local script = '[ -f "$0" ] && exec cat -- "$0"'
    local result = view.capture({
      argv = { "/bin/sh", "-c", script, file },
      is_operators = not asker.is_projects,
    })
    local exists = result.exit_code == 0
    local mask = redactor:stream(request.marks_secrets and secrets.MARK or nil)
    return { exists = exists, message = not exists and "cannot read " .. name or nil },
      mask(result.stdout) .. mask()
  end

  function answerers.diff()
    return true, read_diff(secrets.MARK)
  end

  function answerers.exec(line, asker)
    -- Any earlier, a project could change the workdir under the operator's checks.
    if asker.is_projects and not asker.is_judging then
      error("a project can use run:exec only in its policies and its verdict", 0)
    elseif not asker.is_projects and rank.untrusted_setup(config.settings) then
      error("the project's setup could decide run:exec; read it, then run agentrun trust", 0)
    end
    local result = open_view().capture({
      argv = { "/bin/sh", "-c", line },
      is_operators = not asker.is_projects,
      folder = layer_of(config, asker).work_folder,
    })
    local stdout, stderr = redactor:text(result.stdout), redactor:text(result.stderr)
    return { exit_code = result.exit_code, stderr = stderr }, stdout
  end

  return answerers
end

--- A replay has no workdir, and may have the patch.
---@param read_diff fun(): string?
---@param on_refusal fun()
---@return table<string, agentrun.Answerer>
function access.replayed(read_diff, on_refusal)
  local answerers = {}
  for _, name in ipairs({ "read", "exec" }) do
    answerers[name] = function()
      on_refusal()
      error(("run:%s cannot be used under replay, which has no workdir"):format(name), 0)
    end
  end

  function answerers.diff()
    local text = read_diff()
    if not text then
      on_refusal()
      error("run:diff needs the run's patch, which is not in the history; name it with --diff", 0)
    end
    return true, text
  end

  return answerers
end

return access
