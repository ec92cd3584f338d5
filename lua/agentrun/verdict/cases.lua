-- A team's cases for its policies: made-up runs, each with the verdict that it should get.

local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local findings = require("agentrun.verdict.findings")
local judge = require("agentrun.verdict.judge")
local layer = require("agentrun.config.layer")
local made_up_run = require("agentrun.verdict.policy.made_up_run")
local patch_changes = require("agentrun.events.patch_changes")
local path = require("agentrun.base.path")
local tables = require("agentrun.base.tables")

local cases = {}

local MAX_PATCH_BYTES = 8 << 20

--- A list's items are strings or tables, and a map's have the type that follows.
-- stylua: ignore
local FIELDS = {
  name = "string", fails = "list", status = "string", patch = "string", patch_file = "string",
  changes = "list", ignored_changes = "list", tools = "list", network = "list", checks = "list",
  tests = "list", files = "map of strings", commands = "map of tables", usage = "table",
  runtime = "string", prompt = "string", result = "string", exit_code = "number",
  duration_ms = "number", before = "map of tables", evidence = "table", answer = "string",
}

--- The fields that answer a run's methods.
local ANSWERS = tables.set({ "files", "patch", "commands", "before", "answer" })

---@class agentrun.PolicyCase
---@field name string
---@field fails string[] the policies and checks that should fail
---@field status string
---@field run agentrun.FakeRun

--- What the cases are tried on.
---@class agentrun.PolicyBench
---@field config agentrun.Configuration
---@field policies agentrun.OwnedPolicy[]
---@field redactor agentrun.Redactor
---@field interrupted async.Future
---@field offer fun(answerers: table<string, agentrun.Answerer>)

---@param value any
---@param kind string
---@return boolean
local function is_of_kind(value, kind)
  local item_type = kind:match("^map of (%l+)s$")
  if type(value) ~= "table" or not (item_type or kind == "list") then
    return type(value) == kind
  end
  for key, item in pairs(value) do
    local fits = type(key) == "string" and type(item) == item_type
    if kind == "list" then
      fits = math.type(key) == "integer" and (type(item) == "string" or type(item) == "table")
    end
    if not fits then
      return false
    end
  end
  return true
end

---@param script agentrun.Script
---@param given table
---@param reject fun(format: string, ...: any)
---@return table fields with the patch's text, and its changes unless the case lists its own
local function with_patch(script, given, reject)
  local bytes, message = given.patch, nil
  if given.patch_file then
    local folder = assert(path.parent(script.path))
    bytes, message = files.read_beneath(folder, given.patch_file, MAX_PATCH_BYTES)
  end
  if message then
    reject("cannot read %s", message)
  end
  if not bytes then
    return given
  end
  local read, problem = patch_changes.read(bytes)
  if not read then
    reject("%s is not a patch: %s", given.patch_file or "this", problem)
  end
  return tables.merge({ changes = assert(read).changes }, given, { patch = assert(read).text })
end

---@param script agentrun.Script
---@param given any
---@param number integer
---@return agentrun.PolicyCase
local function read_case(script, given, number)
  local function reject(format, ...)
    failure.raise("config", "%s: case %d: %s", script.name, number, format:format(...))
  end
  if type(given) ~= "table" then
    reject("expected a table")
  end
  given.fails = type(given.fails) == "string" and { given.fails } or given.fails or {}
  for key, value in pairs(given) do
    if not FIELDS[key] then
      reject("there is no field %s; %s", key, layer.suggestion(key, tables.sorted_keys(FIELDS)))
    elseif not is_of_kind(value, FIELDS[key]) then
      reject("%s must be a %s", key, FIELDS[key])
    end
  end
  for _, change in ipairs(tables.concat(given.changes or {}, given.ignored_changes or {})) do
    if type(change) == "table" and type(change.path) ~= "string" then
      reject("each change needs a path")
    end
  end
  local fields = tables.merge(with_patch(script, given, reject))
  fields.name, fields.fails, fields.status, fields.patch_file = nil, nil, nil, nil
  return {
    name = given.name or given.patch_file or ("case %d"):format(number),
    fails = given.fails,
    status = given.status or given.fails[1] and "failed" or "finished",
    run = made_up_run(fields),
  }
end

---@param script agentrun.Script
---@param list any what it has returned
---@return agentrun.PolicyCase[]
function cases.read(script, list)
  if not (is_of_kind(list, "list") and list[1]) then
    failure.raise("config", "%s must end with return { CASE, … }", script.name)
  end
  local read = {}
  for number, given in ipairs(list) do
    read[number] = read_case(script, given, number)
  end
  return read
end

--- The run's methods stay behind, and answer for it as a sandbox would.
---@param run agentrun.FakeRun
---@return agentrun.Run summary
---@return table<string, agentrun.Answerer>
local function take_apart(run)
  local summary, answerers = {}, {}
  for key, value in pairs(run) do
    if type(value) ~= "function" and not ANSWERS[key] then
      summary[key] = value
    end
  end
  function answerers.read(request)
    local content, message = (request.is_before and run.before or run):read(request.name)
    return { exists = content ~= nil, message = message }, content
  end
  function answerers.diff()
    return true, run:diff({ partial = true })
  end
  function answerers.exec(request)
    local result = (request.is_before and run.before or run):exec(request.line)
    return { exit_code = result.exit_code, stderr = result.stderr }, result.stdout
  end
  function answerers.checks_before()
    return run.before.checks
  end
  function answerers.ask(prompt)
    return { answer = run:ask(prompt) }
  end
  function answerers.stop(message)
    run:stop(message)
  end
  return summary, answerers
end

--- Judges the run as a real one is judged.
---@param bench agentrun.PolicyBench
---@param run agentrun.FakeRun
---@return agentrun.CheckResult[] results
---@return agentrun.Decision
local function judge_run(bench, run)
  local summary, answerers = take_apart(run)
  local checks = run.checks
  summary.checks = {}
  bench.offer(answerers)
  local case = {
    config = bench.config,
    summary = summary,
    findings = findings.new(bench.redactor),
    interrupted = bench.interrupted,
    duration_ms = function()
      return run.duration_ms
    end,
    emit = function(event_type, fields)
      if event_type == "check" then
        table.insert(summary.checks, fields)
        summary.checks_passed = summary.checks_passed and fields.passed
      end
    end,
    masked = function(value)
      return value
    end,
  }
  for _, check in ipairs(checks) do
    local owner = bench.config.own or bench.config.command_line
    judge.report(case, tables.merge({ name = "check", kind = "check" }, check), owner)
  end
  judge.apply_policies(case, bench.policies)
  judge.apply_hooks(case)
  if run.stopped then
    case.findings:add({ status = "failed", reason = "check", detail = run.stopped })
  end
  return summary.checks, case.findings:decide()
end

--- How the verdict differs from the one that the case should get. A script's error is never right.
---@param bench agentrun.PolicyBench
---@param case agentrun.PolicyCase
---@return string[] problems
function cases.try(bench, case)
  local results, decided = judge_run(bench, case.run)
  if decided.reason == "script" then
    return { decided.detail }
  end
  local problems, known, failed = {}, {}, {}
  for _, result in ipairs(results) do
    known[result.name], failed[result.name] = true, failed[result.name] or not result.passed
    if not result.passed and not tables.index_of(case.fails, result.name) then
      problems[#problems + 1] = ("%s failed, and should pass: %s"):format(
        result.name,
        result.detail
      )
    end
  end
  for _, name in ipairs(case.fails) do
    if not failed[name] then
      local problem = known[name] and "%s passed, and should fail" or "there is no policy %s"
      problems[#problems + 1] = problem:format(name)
    end
  end
  if not problems[1] and decided.status ~= case.status then
    problems[1] = ("the status is %s, and should be %s"):format(decided.status, case.status)
  end
  return problems
end

return cases
