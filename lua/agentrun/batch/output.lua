-- Where a batch's summary goes: standard output, and the files of --report.

local console = require("agentrun.base.console")
local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local fs = require("agentrun.core.fs")
local host = require("agentrun.base.host")
local layer = require("agentrun.config.layer")
local looks = require("agentrun.batch.formats.looks")
local path = require("agentrun.base.path")
local repository = require("agentrun.project.git.repository")
local tables = require("agentrun.base.tables")
local targets = require("agentrun.report.output.target")
local values = require("agentrun.config.values")

local output = {}

local PAGE = "batch.html"
local FORMATS = { "text", "json", "junit", "html" }

---@class batch.View
---@field write fun(text: string)
---@field folder string where links start from
---@field color boolean

---@alias batch.Format fun(summary: batch.Summary, view: batch.View)

---@class batch.Output
---@field private format string
---@field private reports { format: string, file: string, target?: agentrun.Target }[]
local Output = {}
Output.__index = Output

---@param name string
---@param flag string
---@return string
local function checked_format(name, flag)
  if not tables.index_of(FORMATS, name) then
    local suggestion = layer.suggestion(name, FORMATS)
    failure.raise("usage", "%s: a summary has no format %s; %s", flag, name, suggestion)
  end
  return name
end

--- Sets old reports aside, so that a batch that fails leaves none that could pass for its own.
function Output:claim()
  local project = repository.project_root(repository.find(host.cwd)) or host.cwd
  for _, report in ipairs(self.reports) do
    local target, message = targets.claim(report.file, project)
    report.target = failure.unless("usage", target, ("--report: %s"):format(message))
  end
end

function Output:discard_old()
  for _, report in ipairs(self.reports) do
    report.target:discard_old()
  end
end

---@param summary batch.Summary
---@param report { format: string, target?: agentrun.Target }
---@return true?, string?
local function write_report(summary, report)
  local temp <close>, message = io.tmpfile()
  if temp then
    require("agentrun.batch.formats." .. report.format)(summary, {
      folder = path.parent(report.target.path),
      color = false,
      write = function(text)
        message = select(2, temp:write(text)) or message
      end,
    })
    message = select(2, temp:seek("set")) or message
  end
  if message then
    return nil, ("cannot write %s: %s"):format(report.target.path, message)
  end
  return report.target:write(assert(temp))
end

--- Keeps a page with the results, to which each task's report links back.
---@param summary batch.Summary of one folder
function output.keep_page(summary)
  local folder, pieces = summary.folders[1], {}
  require("agentrun.batch.formats.html")(summary, {
    folder = folder,
    color = false,
    write = function(text)
      table.insert(pieces, text)
    end,
  })
  local name = path.join(folder, PAGE)
  local written, message = files.write_atomic(name, table.concat(pieces), files.ORDINARY_FILE)
  if not written then
    console.err(("agentrun: %s\n"):format(message))
  end
end

--- Writes the summary everywhere, and returns the exit code.
---@param summary batch.Summary
---@return integer
function Output:write(summary)
  self:discard_old()
  local failures = tables.collect(self.reports, function(report)
    return (select(2, write_report(summary, report)))
  end)
  local view = { write = console.out, folder = host.cwd, color = looks.has_color(console.STDOUT) }
  require("agentrun.batch.formats." .. self.format)(summary, view)
  console.flush()
  failures[#failures + 1] = console.loss() and "cannot write the output: " .. console.loss()
  for _, message in ipairs(failures) do
    console.err(("agentrun: %s\n"):format(message))
  end
  return summary.totals.passed == summary.totals.tasks and not failures[1] and 0 or 1
end

---@param request agentrun.Request
---@return batch.Output
function output.read(request)
  local input = fs.realpath(request.words[1])
  local reports = tables.collect(request.report or {}, function(text)
    local report, message = values.parse.report(text, layer.new({ folder = host.cwd }))
    failure.unless("usage", report, ("--report: %s"):format(message))
    if input and fs.realpath(report.file) == input then
      failure.raise("usage", "--report: %s is the task file; write to another file", report.file)
    end
    return { format = checked_format(report.format, "--report"), file = report.file }
  end)
  local format = checked_format(request.format or "text", "--format")
  return setmetatable({ format = format, reports = reports }, Output)
end

return output
