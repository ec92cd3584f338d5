-- agentrun show: prints a past run as it was judged then. No hook or policy sees it again.

local config = require("agentrun.config")
local console = require("agentrun.base.console")
local failure = require("agentrun.base.failure")
local fd = require("agentrun.core.fd")
local files = require("agentrun.base.files")
local formats = require("agentrun.config.format_names")
local history = require("agentrun.run.history")
local host = require("agentrun.base.host")
local outcome = require("agentrun.cli.outcome")
local path = require("agentrun.base.path")
local playback = require("agentrun.run.history.playback")
local repository = require("agentrun.project.git.repository")
local scopes = require("agentrun.run.scope")
local tables = require("agentrun.base.tables")
local terminal = require("agentrun.base.text.terminal")

local EVENTS_BETWEEN_WAITS = 256

--- The layers that may define a format. A built-in format needs none, so a broken agentrun.lua
--- never hides a run.
---@param scope agentrun.Scope
---@param names string[]
---@return agentrun.Layer[]
local function layers_for(scope, names)
  if #tables.unique(tables.concat(formats, names)) == #formats then
    return {}
  end
  local project = config.discover(scope.request.given, scope.workers:starter())
  return config.files(project)
end

--- The folder whose links must not redirect a report: the run's project, or else the current one.
---@param file string
---@param past agentrun.PastRun
---@return string
local function hostile_root(file, past)
  local function root_of(folder)
    return (repository.find(folder) or { root = folder }).root
  end
  return path.within(file, root_of(past.cwd)) and root_of(past.cwd) or root_of(host.cwd)
end

--- Only the command line chooses outputs. A file's reports belong to the next run.
---@param scope agentrun.Scope
---@param past agentrun.PastRun
local function open_outputs(scope, past)
  local values = config.command_line(scope.request.given).values
  local format = values.format or fd.is_terminal(console.STDOUT) and "text" or "jsonl"
  local reports = values.report or {}
  local report_formats = tables.collect(reports, function(report)
    return report.format
  end)
  local layers = layers_for(scope, tables.concat({ format }, report_formats))
  scope.outputs:open_console(format, layers)
  for _, report in ipairs(reports) do
    scope.outputs.project_root = hostile_root(report.file, past)
    scope.outputs:open_report(report, layers)
  end
end

---@param scope agentrun.Scope
---@param past agentrun.PastRun
local function show_events(scope, past)
  open_outputs(scope, past)
  local lines = setmetatable({}, { __mode = "k" })
  for _, outlet in ipairs(scope.publisher.outlets) do
    local format = outlet.format
    outlet.view.diff = format.wants_diff and history.shown_patch(past) or nil
    if outlet.name == "jsonl" then
      outlet.format = {
        event = function(event, view)
          return lines[event] or format.event(event, view)
        end,
      }
    end
  end

  local count = 0
  playback(past, function(event, line)
    lines[event], count = line, count + 1
    scope.publisher:emit(event)
    if count % EVENTS_BETWEEN_WAITS == 0 then
      scope.log:wait_for_output(scope.stop.halted)
      scope.stop:check()
    end
  end)
  scope.publisher:settle()
  scope.stop:check()
  scope.outputs:discard_old()
  for _, message in ipairs(scope.publisher:close()) do
    scope.findings:add({ status = "failed", reason = "usage", detail = message })
  end
end

---@param scope agentrun.Scope
local function show(scope)
  local request = scope.request
  local past = failure.unless("usage", history.find(request.id))
  if not request.stderr then
    return show_events(scope, past)
  elseif request.given.format or request.given.report then
    failure.raise("usage", "--stderr prints plain text; leave out --format and --report")
  end
  local text = failure.unless("usage", files.read(path.join(past.folder, history.STDERR)))
  console.out(terminal.clean(text))
end

---@param request agentrun.Request
---@return integer
return function(request)
  local scope = scopes.new(request)
  if not scope:attempt(show, scope) and scope.publisher.console then
    scope.publisher.console.close()
  end
  return scope:leave(outcome(scope))
end
