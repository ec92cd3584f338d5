-- The four checks of one runtime. Each goes through the code that a run uses.

local check_network = require("agentrun.cli.doctor.network")
local environment = require("agentrun.config.environment")
local failure = require("agentrun.base.failure")
local launch = require("agentrun.run.launch")
local logins = require("agentrun.runtime.login")
local probes = require("agentrun.cli.doctor.probe")
local remedy = require("agentrun.sandbox.remedy")
local runtimes = require("agentrun.runtime")
local sandbox = require("agentrun.sandbox")
local tables = require("agentrun.base.tables")

local doctor = {}

---@alias doctor.Status "ok"|"fail"|"skip"
---@alias doctor.Report fun(check: string, status: doctor.Status, detail: string, output?: string)

--- Calls a function, and returns nil and the sentence if it raises a rejection.
---@param body function
---@param ... any
---@return any, string?
local function unless_rejected(body, ...)
  local completed, result, second = pcall(body, ...)
  if completed then
    return result, second
  elseif not failure.is(result) then
    error(result, 0)
  end
  return nil, result.detail
end

--- The first X.Y.Z in a text, and a number that orders it.
---@param text string
---@return string?, number?
local function version_in(text)
  local version, major, minor, patch = text:match("((%d+)%.(%d+)%.(%d+))")
  return version, version and major * 1e12 + minor * 1e6 + patch
end

--- What a program that failed said, and the first thing to try. When Node crashes, its first line
--- is only a place in a file, and its last is its version.
---@param output string
---@return string said
---@return string advice
local function explain(output)
  local thrown, node = output:match("\n(%a*Error[^\r\n]*).*\nNode%.js v([%d.]+)")
  if thrown then
    return thrown, ("put a newer Node than %s on PATH, reinstall it"):format(node)
  end
  return output:match("%S[^\r\n]*") or "no output", "reinstall it"
end

---@param subject doctor.Subject
---@param probe? doctor.Probe
---@return doctor.Status, string
local function check_version(subject, probe)
  local adapter, program = subject.runtime.adapter, subject.executable
  if probe and probe.sandbox.box.container and adapter.executable then
    program = probe:locate(adapter.executable)
    if not program then
      return "fail", adapter.executable .. " is not in the image; install it there"
    end
  end
  if not program then
    return "skip", "the adapter names no program; set its executable field"
  elseif not probe then
    return "ok", program .. " (not started, as there is no sandbox)"
  end
  local result = probe:run({ launch.as_reached(program, probe.sandbox), "--version" })
  local install = adapter.install_help and " with " .. adapter.install_help or ""
  if result.exit_code ~= 0 then
    local said, advice = explain(result.stderr .. "\n" .. result.stdout)
    local message = "%s --version failed in the sandbox (%s); %s%s, "
      .. "or show what it needs with --allow-read"
    said = result.expired and "no answer in time" or said
    return "fail", message:format(program, said, advice, install)
  end
  local version, order = version_in(result.stdout .. "\n" .. result.stderr)
  if not version then
    return "ok", program .. " (version unknown)"
  elseif order < (select(2, version_in(adapter.min_version or "")) or 0) then
    local message = "%s is %s, older than %s; upgrade it%s"
    return "fail", message:format(program, version, adapter.min_version, install)
  end
  return "ok", ("%s %s"):format(program, version)
end

---@param login? agentrun.Login
---@param fault? string
---@return doctor.Status, string
local function check_login(login, fault)
  if fault then
    return "fail", fault
  elseif not login then
    return "skip", "the adapter names no provider"
  end
  return "ok", ("%s, for %s"):format(login.source or "none is needed", login.url)
end

--- What a sandbox must allow and refuse. Each refusal has a twin that shows the attempt to work.
---@param probe doctor.Probe
---@return { what: string, worked: boolean, must_work: boolean }[]
local function try_sandbox(probe)
  local tried = {}
  local function expect(must_work, what, worked)
    tried[#tried + 1] = { what = what, worked = worked, must_work = must_work }
  end
  local write, read = 'echo text > "$0/written"', 'read -r line < "$0"'
  expect(true, "a write inside", probe:succeeds(write, probe.inside))
  expect(false, "a write outside", probe:succeeds(write, probe.outside))
  expect(true, "an allowed read", probe:succeeds(read, probe.readable))
  expect(false, "a denied read", probe:succeeds(read, probe.denied))
  if probe.bash then
    expect(true, "a connection inside", probe:dial(probe:own_port(), "").exit_code == 0)
    expect(false, "a direct connection", probe:dial(probe:host_port(), "").exit_code == 0)
  end
  return tried
end

--- What the back end does not hold, and how to get a better one that was passed over.
---@param box agentrun.Box
---@return string[]
local function reservations(box)
  local passed_over = tables.collect(box.refusals or {}, function(refusal)
    return not refusal.is_gap
      and ("not %s: %s; %s"):format(refusal.backend, refusal.cause, remedy.fix(refusal.cause))
  end)
  return tables.concat(sandbox.notes(box), passed_over)
end

---@param probe doctor.Probe
---@param mode agentrun.SandboxMode
---@return doctor.Status, string
local function check_sandbox(probe, mode)
  local box = probe.sandbox.box
  local surprises = tables.collect(try_sandbox(probe), function(try)
    return try.worked ~= try.must_work and try.what .. (try.worked and " succeeds" or " fails")
  end)
  local held = probe.bash and "an outside write, a denied read and a direct connection fail"
    or "an outside write and a denied read fail (connections are tried only with bash)"
  local found = ("%s: %s"):format(
    box.backend,
    surprises[1] and table.concat(surprises, ", ") or held
  )
  local detail = table.concat(tables.concat({ found }, reservations(box)), "; ")
  if not surprises[1] then
    return "ok", detail
  elseif mode == "relax" and next(box.gaps) then
    return "skip", detail
  end
  return "fail", detail .. "; choose another --backend"
end

---@param context doctor.Context
---@param runtime agentrun.Runtime
---@return string? executable
local function find_program(context, runtime)
  runtimes.check(runtime, context.config.settings, { "command", "map" })
  local search_path = environment.search_path(context.config)
  return launch.find_executable(runtime.adapter, search_path, context.config.settings)
end

--- One whose adapter names no program counts as installed.
---@param runtime agentrun.Runtime
---@param search_path string
---@return boolean
function doctor.is_installed(runtime, search_path)
  return not select(2, unless_rejected(launch.find_executable, runtime.adapter, search_path))
end

---@param context doctor.Context
---@param runtime agentrun.Runtime
---@param report doctor.Report
function doctor.examine(context, runtime, report)
  local function check(name, body, ...)
    local status, detail = unless_rejected(body, ...)
    report(name, status or "fail", detail or "")
  end
  runtimes.settle_model(runtime, context.config)
  local executable, missing = unless_rejected(find_program, context, runtime)
  local login, no_login = unless_rejected(logins.find, runtime, context.config, context.redactor)
  local subject = { runtime = runtime, executable = executable, login = login }
  local probe <close>, no_sandbox = unless_rejected(probes.open, context, subject)
  local confined = probe and probe.sandbox.box.can.confine and probe or nil

  if missing then
    report("executable", "fail", missing)
    report("login", "skip", "no executable")
  else
    check("executable", check_version, subject, confined)
    check("login", check_login, login, no_login)
  end
  if confined then
    check("sandbox", check_sandbox, confined, context.config.values.sandbox)
    check("network", check_network, context, subject)
  else
    report("sandbox", probe and "skip" or "fail", no_sandbox or sandbox.notes(probe.sandbox.box)[1])
    report("network", "skip", "no sandbox")
  end
end

return doctor
