-- agentrun install RUNTIME[@VERSION]: installs a runtime where runs and doctor find it.

local boxes = require("agentrun.sandbox.box")
local console = require("agentrun.base.console")
local core = require("agentrun.core.sandbox")
local failure = require("agentrun.base.failure")
local fs = require("agentrun.core.fs")
local layer = require("agentrun.config.layer")
local loop = require("agentrun.core.loop")
local npm = require("agentrun.runtime.install.npm")
local path = require("agentrun.base.path")
local preview = require("agentrun.config.preview")
local runtimes = require("agentrun.runtime")
local signals = require("agentrun.base.signals")
local store = require("agentrun.runtime.install.store")
local tables = require("agentrun.base.tables")
local terminal = require("agentrun.base.text.terminal")

local EXIT_INSTALLED, EXIT_FAILED, EXIT_SIGNAL_BASE = 0, 1, 128
local VERSION_TIMEOUT_MS = 60000
local SHOWN_BYTES = 2000

---@class install.Job
---@field runtime agentrun.Runtime
---@field npm string the program
---@field name string the package's
---@field version string
---@field peers? string[]
---@field signal? integer the one that interrupted it
---@field process? agentrun.Process

--- A built-in runtime is installed whatever any file says. Only the user's own file can add one.
---@param name string
---@return agentrun.Runtime
local function find_runtime(name)
  if tables.index_of(runtimes.names({}), name) then
    return runtimes.find(name, {})
  end
  local runtime =
    runtimes.find(name, layer.with_extended({ preview.project({ no_config = true }).user }))
  if runtime.builtin then
    return runtimes.find(runtime.builtin, {})
  elseif not (runtime.adapter.npm_package and runtime.adapter.executable) then
    failure.raise("usage", "the adapter %s needs npm_package and executable; add them", name)
  end
  return runtime
end

---@param asked? string
---@return install.Job
local function describe(asked)
  local known = table.concat(runtimes.names({}), ", ")
  failure.unless("usage", asked, "no runtime is named; give one of " .. known)
  local runtime_name, version = npm.split(assert(asked))
  local runtime = find_runtime(runtime_name)
  if version and not npm.is_version(version) then
    failure.raise("usage", "%s: after @ comes a version such as 1.2.3, or a tag", asked)
  end
  local name, usual_version = npm.split(assert(runtime.adapter.npm_package))
  local remedy = "npm not found in PATH, outside the current project; install Node.js"
  return {
    runtime = runtime,
    npm = failure.unless("executable", npm.find(), remedy),
    name = name,
    version = version or usual_version or "latest",
    peers = (version or usual_version) == usual_version and runtime.adapter.npm_peers or nil,
  }
end

--- Runs a command under an init, so that nothing of it is left when it ends or we do.
---@param job install.Job
---@param command agentrun.Capture
---@return string? output
---@return string? complaint
local function capture(job, command)
  local opened, message = core.open({ backend = "none", workdir = assert(command.cwd), rules = {} })
  if not opened then
    return nil, message
  end
  local box = boxes.new({ core = opened, env = {} })
  function command.on_start(process)
    job.process = process
  end
  local result, fault = box:capture(command)
  job.process = nil
  opened:close()
  if result and result.exit_code == 0 then
    return result.stdout
  end
  local said = result and (result.stdout .. result.stderr):sub(-SHOWN_BYTES):match("%S.*%S")
  return nil, fault or said or "it said nothing"
end

--- A failure shows when the program is tried.
---@param job install.Job
---@param prefix string
local function link_program(job, prefix)
  local executable = job.runtime.adapter.executable
  local target = ("../%s/node_modules/.bin/%s"):format(npm.PEERS_FOLDER, executable)
  fs.mkdir(path.join(prefix, "bin"))
  fs.symlink(target, ("%s/bin/%s"):format(prefix, executable))
end

--- npm succeeds even when it could not fetch a package's native half, so the program is started.
---@param job install.Job
---@param prefix string
---@return string? version
---@return string? message
local function try_program(job, prefix)
  local executable, home = job.runtime.adapter.executable, path.join(prefix, "trial")
  fs.mkdir(home)
  local output, complaint = capture(job, {
    argv = { ("%s/bin/%s"):format(prefix, executable), "--version" },
    env = { PATH = npm.environment().PATH, HOME = home, TMPDIR = home },
    cwd = home,
    timeout_ms = VERSION_TIMEOUT_MS,
  })
  fs.remove_tree(home)
  if not output then
    return nil, ("`%s --version` fails; try another version\n%s"):format(executable, complaint)
  end
  return output:match("%d+%.%d+%.%d+[%w.+-]*") or job.version
end

---@param job install.Job
---@param shelf install.Shelf
---@return string? report
---@return string? message
local function fill(job, shelf)
  shelf:tidy()
  local prefix, message = shelf:new_prefix()
  if not prefix then
    return nil, message
  end
  console.err(("Installing %s@%s with npm…\n"):format(job.name, job.version))
  local output, complaint = capture(job, npm.install_command(job.npm, job, prefix))
  if not output or job.signal then
    return nil, ("npm failed\n%s"):format(complaint)
  end
  if job.peers then
    link_program(job, prefix)
  end
  local version, problem = try_program(job, prefix)
  if not version or job.signal then
    return nil, problem
  end
  local done, fault = shelf:make_current(prefix)
  if not done then
    return nil, fault
  end
  return ("Installed %s %s in %s\n"):format(job.runtime.name, version, prefix)
end

---@param job install.Job
---@return string? report
---@return string? message
local function install(job)
  local has_waited = false
  local shelf <close>, message = store.open(job.runtime.name, function()
    if not has_waited then
      console.err(("Waiting for another install of %s…\n"):format(job.runtime.name))
    end
    has_waited = true
    return job.signal ~= nil
  end)
  if not shelf then
    return nil, message
  end
  return fill(job, shelf)
end

---@param request { runtime?: string }
---@return integer exit_code
return function(request)
  local job = describe(request.runtime)
  local _ <close> = signals.on_stop(function(signal)
    job.signal = job.signal or signal
    if job.process then
      job.process.job:stop(loop.SIGKILL)
    end
  end)
  local report, message = install(job)
  if report then
    console.out(report)
    return EXIT_INSTALLED
  end
  local complaint = "agentrun: %s was not installed, and any earlier install stays: %s\n"
  console.err(
    complaint:format(
      job.runtime.name,
      terminal.clean(job.signal and "interrupted" or assert(message))
    )
  )
  return job.signal and EXIT_SIGNAL_BASE + job.signal or EXIT_FAILED
end
