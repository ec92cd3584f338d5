-- run:read, run:diff, run:exec and run.before: a script's only ways to the workdir and to its
-- earlier forms, all through the sandbox.

local files = require("agentrun.base.files")
local layer = require("agentrun.config.layer")
local lazy_require = require("agentrun.base.lazy_require")
local path = require("agentrun.base.path")
local rank = require("agentrun.config.rank")
local secrets = require("agentrun.base.text.secrets")
local tables = require("agentrun.base.tables")

local strict_shell = lazy_require("agentrun.base.text.strict_shell")

local access = {}

--- What a replay cannot answer, and how a script spells it.
local LACKING =
  { read = "run:read", exec = "run:exec", ask = "run:ask", checks_before = "run.before" }

--- The workdir, as the sandbox for checks shows it.
---@class agentrun.WorkdirView
---@field workdir string
---@field place_of fun(name: string): string where commands find one of those paths
---@field translate fun(name: string): string where that sandbox has a path of the host's
---@field capture fun(command: agentrun.SandboxCommand): agentrun.Captured

--- What a run lets its scripts look at.
---@class agentrun.Views
---@field delivered fun(): agentrun.WorkdirView
---@field before fun(asker: agentrun.Worker): agentrun.WorkdirView one that no other script has used
---@field form fun(keeps: fun(change: { path: string }): boolean): agentrun.WorkdirView to be closed
---@field checks_before fun(): agentrun.CheckResult[]
---@field diff fun(mark: string): string the patch, with that mark for each secret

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

--- Says of a change whether it is none of those that a script has named.
---@param config agentrun.Configuration
---@param folder string where the names start
---@param names string[] one that is a folder's stands for all that is in it
---@return fun(change: { path: string }): boolean
local function all_but(config, folder, names)
  local dropped = {}
  for _, name in ipairs(names) do
    dropped[path.absolute(tostring(name), folder)] = true
  end
  return function(change)
    local name = path.absolute(change.path, config.work_root) ---@type string?
    while name and not dropped[name] do
      name = path.parent(name)
    end
    return name == nil
  end
end

---@param asker agentrun.Worker
local function expect_judging(asker)
  if not asker.is_judging then
    error("only policies and the verdict hook can look at other forms of the workdir", 0)
  end
end

---@param config agentrun.Configuration
---@param redactor agentrun.Redactor
---@param views agentrun.Views
---@return table<string, agentrun.Answerer>
function access.granted(config, redactor, views)
  local answerers = {}

  local function view_for(request, asker)
    if request.is_before then
      expect_judging(asker)
      return views.before(asker)
    end
    return views.delivered()
  end

  function answerers.read(request, asker)
    local view, name = view_for(request, asker), request.name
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
    return true, views.diff(secrets.MARK)
  end

  function answerers.checks_before(_, asker)
    expect_judging(asker)
    return views.checks_before()
  end

  function answerers.exec(request, asker)
    -- Any earlier, a project could change the workdir under the operator's checks.
    if asker.is_projects and not asker.is_judging then
      error("a project can use run:exec only in its policies and its verdict", 0)
    elseif not asker.is_projects and rank.untrusted_setup(config.settings) then
      error("the project's setup could decide run:exec; read it, then run agentrun trust", 0)
    end
    local source, keeps = layer_of(config, asker), nil
    if request.without and not request.is_before then
      expect_judging(asker)
      keeps = all_but(config, layer.policy_folder(source, config), request.without)
    end
    local form <close> = keeps and views.form(keeps)
    local result = (form or view_for(request, asker)).capture({
      argv = request.is_strict and strict_shell.argv(request.line)
        or { "/bin/sh", "-c", request.line },
      is_operators = not asker.is_projects,
      folder = source.work_folder,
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
  for question, method in pairs(LACKING) do
    answerers[question] = function()
      on_refusal()
      error(method .. " cannot be used under replay, which has no workdir", 0)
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
