-- Setup commands and checks: shell lines whose exit code counts.

local async = require("agentrun.base.async")
local calls = require("agentrun.events.calls")
local events = require("agentrun.events")
local layer = require("agentrun.config.layer")
local lazy_require = require("agentrun.base.lazy_require")
local system = require("agentrun.core.system")
local tables = require("agentrun.base.tables")
local terminal = require("agentrun.base.text.terminal")

local outputs = lazy_require("agentrun.verdict.output")
local some_of = lazy_require("agentrun.base.text.some_of")
local strict_shell = lazy_require("agentrun.base.text.strict_shell")
local units = lazy_require("agentrun.base.text.units")

local checks = {}

local REWRITE_ADVICE = "Give the check the form that only reports, such as --check for --fix, or "
  .. "have git ignore what it writes."

---@class agentrun.SandboxCommand
---@field argv string[]
---@field line? string what it was made from
---@field is_operators boolean it gets no variable that the project could have chosen
---@field folder? string where it starts, as the host spells it

---@class agentrun.Tried
---@field result table the fields of its `check` event, but for the kind
---@field problem? string what went wrong
---@field output string its end
---@field exit_code? integer
---@field has_expired boolean
---@field report? agentrun.TestReport each test's result, if a known runner was seen
---@field rewritten? string[] the judged files that it changed, which have been put back
---@field causes agentrun.Cause[] for the caller to find

--- Secrets are masked before the output is cut, which could otherwise leave half of one.
---@param redactor agentrun.Redactor
---@param process agentrun.Process
---@param on_output fun(text: string)
---@return string
local function read_output(redactor, process, on_output)
  local mask, kept = redactor:stream(), outputs.keeper()
  local function keep(text)
    kept:add(text)
    on_output(text)
  end
  for chunk in process.stdout:chunks() do
    keep(mask(chunk))
  end
  keep(mask())
  local text = kept:text():match("^.*%S") or ""
  -- Colours may split a secret, which is whole again in a format that leaves them out.
  local plain = terminal.clean(text)
  local masked = redactor:text(plain)
  return masked ~= plain and masked or text
end

---@class checks.Limits
---@field timeout_ms integer
---@field silence? async.Future gives for how many milliseconds it may print nothing, once known

--- Stops a process that is silent for too long, and returns what hears its output.
---@param process agentrun.Process
---@param silence? async.Future
---@param on_output? fun(text: string)
---@return fun(text: string)
local function time_silence(process, silence, on_output)
  local function restart()
    if silence and silence.done then
      process.job:set_clock("idle", (silence:await()))
    end
  end
  if silence then
    async.spawn(function()
      async.first(silence, process.ended)
      restart()
    end)
  end
  return function(text)
    restart()
    if on_output then
      on_output(text)
    end
  end
end

---@param outcome core.Outcome
---@param limits checks.Limits
---@return string?
local function failure_of(outcome, limits)
  if outcome.expired == "idle" then
    local silence_ms = assert(limits.silence):await()
    return "hung: it printed nothing for " .. units.format_duration(silence_ms)
  elseif outcome.expired then
    return "timed out after " .. units.format_duration(limits.timeout_ms)
  elseif outcome.exit_code ~= 0 then
    return outcome.exit_code and "exited with code " .. outcome.exit_code
      or "was killed by signal " .. outcome.signal
  end
end

--- Runs one. It tells nobody, so the caller decides what the result counts for.
---@param entry agentrun.Entry
---@param spawn fun(command: agentrun.SandboxCommand): agentrun.Process?, string?
---@param redactor agentrun.Redactor
---@param limits checks.Limits
---@param on_output? fun(text: string) is given all of it, masked
---@return agentrun.Tried
function checks.run(entry, spawn, redactor, limits, on_output)
  local started_ms = system.monotonic_ms()
  local process <close>, problem = spawn({
    argv = strict_shell.argv(entry.value.line),
    line = entry.value.line,
    is_operators = entry.layer.rank > layer.RANK.project,
    folder = entry.value.folder,
  })
  local whole, exit_code, has_expired = "", nil, false
  if process then
    process.job:set_clock("timeout", limits.timeout_ms)
    process.stdin:close()
    local hear = time_silence(process, limits.silence, on_output)
    local reading = async.spawn(read_output, redactor, process, hear)
    local outcome = process:wait(reading)
    problem, whole = failure_of(outcome, limits), reading:await()
    exit_code, has_expired = outcome.exit_code, outcome.expired ~= nil
  end
  local output = assert(calls.ending(whole))
  local detail = output
  if problem and detail ~= "" then
    detail = detail .. "\n" .. problem
  elseif problem then
    detail = problem
  end
  local result =
    { name = entry.value.name or entry.value.line, passed = not problem, detail = detail }
  result.duration_ms = system.monotonic_ms() - started_ms
  if problem then
    result.excerpt, result.output = outputs.excerpt(whole), whole ~= output and whole or nil
  end
  return {
    result = result,
    problem = problem,
    output = output,
    exit_code = exit_code,
    has_expired = has_expired,
    causes = {},
  }
end

--- The tests that failed, as a `check` event lists them.
---@param report? agentrun.TestReport
---@return table[]? failing nil if there is none
function checks.failing(report)
  local failing = tables.collect(report and report.tests or {}, function(test)
    return test.status == "failed"
      and events.part("failing_test", { id = test.id, file = test.file, message = test.message })
  end) --[[@as table[] ]]
  return failing[1] and failing
end

--- Fails a check for changing what it was to judge.
---@param tried agentrun.Tried
---@param names string[]
---@param kept_in? string the folder that has the edits
function checks.fail_for_rewriting(tried, names, kept_in)
  local problem = ("changed %s, which it was to judge; that has been put back"):format(
    some_of(names)
  ) .. (kept_in and ", and the edits are kept in " .. kept_in or "")
  local result = tried.result
  tried.problem, tried.rewritten = tried.problem or problem, names
  result.passed = false
  result.detail = result.detail == "" and problem or result.detail .. "\n" .. problem
  table.insert(tried.causes, { kind = "rewrite", advice = REWRITE_ADVICE })
end

--- The result of a check that never ran, since the setup before it failed.
---@param entry agentrun.Entry
---@param setup agentrun.Tried
---@return agentrun.Tried
function checks.failed_by_setup(entry, setup)
  local name = entry.value.name or entry.value.line
  local problem = ("could not run: the setup command `%s` %s"):format(
    setup.result.name,
    setup.problem
  )
  local detail = setup.output == "" and problem or setup.output .. "\n" .. problem
  local result = tables.merge(setup.result, { kind = "check", name = name, detail = detail })
  return tables.merge(setup, { result = result, problem = problem })
end

--- The finding for a check or a policy that did not pass.
---@param result table the fields of its event
---@param owner agentrun.Layer
---@return agentrun.Finding
function checks.finding(result, owner)
  -- A check's detail ends with how it failed; a policy's begins with that.
  local line_pattern = result.kind == "check" and ".*%f[^\n%z](.+)" or "[^\n]+"
  local why = tostring(result.detail or ""):match(line_pattern)
  local detail = ("the %s `%s` failed"):format(result.kind, result.name)
  if why then
    detail = detail .. ": " .. why
  end
  return { status = "failed", reason = "check", detail = detail, owner = owner }
end

--- The project's checks or policies, or else all the others, the highest rank first.
---@param entries { layer: agentrun.Layer }[]
---@param are_projects boolean
---@return any[]
function checks.share(entries, are_projects)
  local highest_first = tables.sorted_by(entries, function(entry)
    return -entry.layer.rank
  end)
  return tables.collect(highest_first, function(entry)
    return (entry.layer.rank == layer.RANK.project) == are_projects and entry
  end)
end

return checks
