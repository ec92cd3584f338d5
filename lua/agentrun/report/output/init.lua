-- Everything that a run writes for the user: the console, reports and the patch.

local console = require("agentrun.base.console")
local failure = require("agentrun.base.failure")
local fd = require("agentrun.core.fd")
local files = require("agentrun.base.files")
local formats = require("agentrun.config.format_names")
local fs = require("agentrun.core.fs")
local host = require("agentrun.base.host")
local layer = require("agentrun.config.layer")
local lazy_require = require("agentrun.base.lazy_require")
local options = require("agentrun.config.options")
local outlet = require("agentrun.report.output.outlet")
local path = require("agentrun.base.path")
local tables = require("agentrun.base.tables")

local target = lazy_require("agentrun.report.output.target")

local output = {}

---@class agentrun.Outputs
---@field targets table<string, agentrun.Target> by the name that was given
---@field project_root string where links are not followed
---@field private publisher agentrun.Publisher
---@field private started_ms integer
---@field private inputs string[]
local Outputs = {}
Outputs.__index = Outputs

---@param publisher agentrun.Publisher gets an outlet for the console and for each report
---@param started_ms integer
---@return agentrun.Outputs
function output.new(publisher, started_ms)
  return setmetatable({
    targets = {},
    project_root = host.cwd,
    publisher = publisher,
    started_ms = started_ms,
    inputs = { "/dev/stdin", "agentrun.lua" },
  }, Outputs)
end

--- The formats that scripts define, by name. A higher rank's cannot be replaced.
---@param layers agentrun.Layer[]
---@return table<string, agentrun.Handle>
local function script_formats(layers)
  local found = {}
  for _, source in ipairs(tables.sorted_by(layers, layer.rank_of)) do
    found = tables.merge(found, source.formats)
  end
  return found
end

---@param name string
---@param own table<string, agentrun.Handle>
---@param flag string
local function expect_format(name, own, flag)
  local known = tables.concat(formats, tables.sorted_keys(own))
  if not tables.index_of(known, name) then
    local suggestion = layer.suggestion(name, known)
    failure.raise("usage", "%s: there is no format %s; %s", flag, name, suggestion)
  end
end

---@return string
local function default_format()
  return fd.is_terminal(console.STDOUT) and "rich" or "jsonl"
end

---@param name? string
---@param layers agentrun.Layer[]
function Outputs:open_console(name, layers)
  local own = script_formats(layers)
  name = name or default_format()
  expect_format(name, own, "--format")
  self.publisher.console = outlet.console(name, own[name], self.started_ms)
  table.insert(self.publisher.outlets, 1, self.publisher.console)
end

--- Notes files that the command may read, so that no output replaces one.
---@param values table<string, any> options by key; as they were typed, since they may be rejected
---@param names string[] further files
function Outputs:spare_inputs(values, names)
  self.inputs = tables.concat(self.inputs, names)
  for _, option in ipairs(options.list) do
    local value = values[option.key]
    if option.type == "path" and value then
      self.inputs = tables.concat(self.inputs, option.list and value or { value })
    end
  end
end

---@private
---@param name string
---@return boolean
function Outputs:is_input(name)
  if (fs.stat(name) or {}).type ~= "file" then
    return false
  end
  local inputs = tables.collect(self.inputs, function(input)
    return fs.realpath(path.absolute(input, host.cwd))
  end)
  return tables.index_of(inputs, fs.realpath(name)) ~= nil
end

--- Sets aside the reports and the patch that the command line names, before anything slow:
--- a run that is killed must not leave old ones. One behind a link waits for `claim` to judge it.
---@param values table<string, any> the command line's
function Outputs:set_old_aside(values)
  local reports = tables.collect(values.report or {}, function(report)
    return report.file
  end)
  for _, name in ipairs(values.dry_run and {} or tables.concat(reports, { values.patch })) do
    local is_plain = fs.realpath(name) == name and (fs.lstat(name) or {}).type == "file"
    if is_plain and not self:is_input(name) then
      target.set_aside(name)
    end
  end
end

--- Removes the earlier outputs that were set aside, now that the command has not been rejected.
function Outputs:discard_old()
  for _, claimed in pairs(self.targets) do
    claimed:discard_old()
  end
end

--- Takes a file for one output, and sets aside what was there.
---@param name string
---@param flag string
---@return agentrun.Target
function Outputs:claim(name, flag)
  if self.targets[name] then
    failure.raise("usage", "%s: %s is named twice; give each output its own file", flag, name)
  elseif self:is_input(name) then
    failure.raise("usage", "%s: %s is also an input; write to another file", flag, name)
  end
  local claimed, message = target.claim(name, self.project_root)
  self.targets[name] = failure.unless("usage", claimed, ("%s: %s"):format(flag, message))
  return self.targets[name]
end

---@param report { format: string, file: string }
---@param layers agentrun.Layer[]
function Outputs:open_report(report, layers)
  local own, claimed = script_formats(layers), self:claim(report.file, "--report")
  expect_format(report.format, own, "--report")
  local opened = failure.unless("usage", outlet.report(report.format, own[report.format], claimed))
  table.insert(self.publisher.outlets, opened)
end

--- The files that we write while the agent runs, which are not its changes.
---@return string[]
function Outputs:own_files()
  local names = { fd.path(console.STDOUT) or "/", fd.path(console.STDERR) or "/" }
  for _, claimed in pairs(self.targets) do
    names[#names + 1] = claimed.path
  end
  return tables.collect(tables.unique(names), function(name)
    return (fs.stat(name) or {}).type == "file" and files.resolve(name)
  end)
end

return output
