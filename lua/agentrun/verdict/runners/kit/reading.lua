-- Has each runner read what a check left, in a worker, and makes one report of their answers.

local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local json = require("agentrun.core.json")
local path = require("agentrun.base.path")
local tables = require("agentrun.base.tables")
local written = require("agentrun.verdict.runners.kit.written")

local reading = {}

--- For the output, and for all the files of one runner.
reading.MAX_BYTES = 64 << 20
local MAX_MESSAGE_BYTES = 500

local STATUSES = tables.set({ "passed", "failed", "skipped" })

---@class agentrun.TestReport
---@field runners string[]
---@field tests agentrun.TestResult[]
---@field settings string[] the files that a runner has loaded to set its tests up
---@field is_cut_short boolean a runner was started, and its report has no end or could not be read

--- A check that has ended.
---@class runners.Ended
---@field place runners.Place
---@field work_root string on the host
---@field started_ms integer by the clock of files
---@field output string masked
---@field exit_code? integer
---@field redactor agentrun.Redactor
---@field worker agentrun.Worker for the built-in runners
---@field warn fun(text: string)

---@param ended runners.Ended
---@param worker agentrun.Worker
---@param lists table<string, runners.File[]>
---@return string? problem
local function hand_over(ended, worker, lists)
  local left_bytes = reading.MAX_BYTES
  for list, found in pairs(lists) do
    for _, file in ipairs(found) do
      local text = files.read_beneath(files.resolve(file.base), file.inner, left_bytes)
      if not text then
        return ("%s is no plain file, or the reports are larger than 64 MiB"):format(file.path)
      end
      left_bytes = left_bytes - #text
      local mask = ended.redactor:stream()
      worker:post("runners.hold_file", { list = list, path = file.path }, mask(text) .. mask())
    end
  end
end

---@param value any
---@return string?
local function text_of(value)
  return type(value) == "string" and value ~= "" and value or nil
end

---@param place runners.Place
---@param value any
---@return string?
local function project_path(place, value)
  local file = text_of(value)
  return file and path.relative(path.absolute(file, place.root), place.root)
end

---@param place runners.Place
---@param name string the runner's
---@param row any
---@return agentrun.TestResult
local function result_of(place, name, row)
  if not (type(row) == "table" and text_of(row.id) and STATUSES[row.status]) then
    local problem = "the runner %s: a test needs an id, and the status passed, failed or skipped"
    failure.raise("script", problem, name)
  end
  local root = path.join(place.root, ""):gsub("%p", "%%%0")
  local message = text_of(row.message)
  return {
    id = row.id:gsub(root, ""),
    name = (text_of(row.name) or row.id):gsub(root, ""),
    file = project_path(place, row.file),
    status = row.status,
    message = message and json.repair_utf8(message:gsub(root, ""):sub(1, MAX_MESSAGE_BYTES)),
    is_file = row.is_file == true or nil,
  }
end

---@param ended runners.Ended
---@param runner agentrun.KnownRunner
---@param reports runners.File[]
---@return any tests
---@return boolean is_cut_short
---@return any settings
local function ask(ended, runner, reports)
  local place, worker = ended.place, runner.read and runner.read.worker or ended.worker
  if runner.read then
    worker:post("runners.hold_output", nil, ended.output)
  end
  local lists = { files = written.results(place, runner.name), reports = reports }
  local problem = hand_over(ended, worker, lists)
  local succeeded, answer = worker:call("runners.read", {
    module = runner.module,
    handle = runner.read and runner.read.number,
    seen = { root = place.root, cwd = place.cwd, exit_code = ended.exit_code },
  })
  if not succeeded and runner.read then
    failure.raise("script", "the runner %s: %s", runner.name, answer)
  elseif problem or not succeeded then
    ended.warn(("the results of %s cannot be read: %s"):format(runner.name, problem or answer))
    return {}, true
  end
  return answer.tests, answer.is_cut_short, answer.settings
end

---@param tests agentrun.TestResult[]
local function number_repetitions(tests)
  local counts = {}
  for _, test in ipairs(tests) do
    local id = test.id
    while counts[test.id] do
      counts[id] = counts[id] + 1
      test.id = ("%s #%d"):format(id, counts[id])
    end
    counts[test.id] = 1
  end
end

--- A fallback counts only if no other runner was seen: it would tell of the same tests again.
---@param known agentrun.KnownRunner[]
---@param ended runners.Ended
---@return agentrun.TestReport?
function reading.report(known, ended)
  local report = { runners = {}, tests = {}, settings = {}, is_cut_short = false }
  ended.worker:post("runners.hold_output", nil, ended.output)
  local reports = written.reports(ended.work_root, known, ended.started_ms)
  local fallbacks_last = tables.sorted_by(known, function(runner)
    return runner.is_fallback and 1 or 0
  end)
  for _, runner in ipairs(fallbacks_last) do
    local is_asked = (runner.read or runner.module)
      and not (runner.is_fallback and report.runners[1])
    if is_asked and (runner.read or not ended.worker.failure) then
      local tests, is_cut_short, settings = ask(ended, runner, reports[runner.name])
      if type(tests) == "table" then
        table.insert(report.runners, runner.name)
        report.is_cut_short = report.is_cut_short or is_cut_short
        for _, row in ipairs(tests) do
          table.insert(report.tests, result_of(ended.place, runner.name, row))
        end
        for _, file in ipairs(type(settings) == "table" and settings or {}) do
          report.settings[#report.settings + 1] = project_path(ended.place, file)
        end
      end
    end
  end
  number_repetitions(report.tests)
  return report.runners[1] and report or nil
end

return reading
