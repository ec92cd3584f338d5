-- The program of a container engine, and how agentrun runs it.

local async = require("agentrun.base.async")
local child = require("agentrun.core.child")
local core = require("agentrun.core.sandbox")
local fd = require("agentrun.core.fd")
local files = require("agentrun.base.files")
local host = require("agentrun.base.host")
local loop = require("agentrun.core.loop")
local path = require("agentrun.base.path")
local programs = require("agentrun.sandbox.programs")
local secrets = require("agentrun.base.text.secrets")
local stream = require("agentrun.base.stream")
local system = require("agentrun.core.system")
local tables = require("agentrun.base.tables")
local terminal = require("agentrun.base.text.terminal")

local engine = {}

local TIMEOUT_MS, DRAIN_MS = 120 * 1000, 200
local QUICK_MS, POLL_MS, SLOW_POLL_MS = 2000, 5, 100
local KEPT_BYTES, COMPLAINT_BYTES = 4 << 20, 600

--- All that an engine gets of the user's variables: where it keeps its things, and how it reaches
--- its daemon or a registry.
-- stylua: ignore
local VARIABLES = {
  "HOME", "USER", "LOGNAME", "TMPDIR", "DBUS_SESSION_BUS_ADDRESS",
  "XDG_RUNTIME_DIR", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME",
  "CONTAINERS_CONF", "CONTAINERS_CONF_OVERRIDE", "CONTAINERS_STORAGE_CONF",
  "CONTAINERS_REGISTRIES_CONF", "REGISTRY_AUTH_FILE", "STORAGE_DRIVER", "STORAGE_OPTS",
  "DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_CONFIG", "DOCKER_API_VERSION",
  "HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "https_proxy", "http_proxy", "no_proxy",
  "SSL_CERT_FILE", "SSL_CERT_DIR",
}

---@class container.Engine
---@field name string
---@field program string
---@field halted async.Future ends the wait for a command
---@field private variables string[] each is NAME=VALUE
local Engine = {}
Engine.__index = Engine

Engine.NO_TIMEOUT = math.maxinteger

--- A proxy's address needs no scheme, and a token may stand in the place of the user's name.
---@param variable string
---@param value string
---@return boolean
local function holds_secret(variable, value)
  local has_login = variable:upper():find("_PROXY$") and value:find("@")
  return has_login ~= nil or secrets.looks_secret("", value)
end

---@param name string
---@param folders string[] where it, and whatever it starts, is looked for
---@param halted? async.Future
---@return container.Engine?, string?
function engine.find(name, folders, halted)
  local program = programs.find(name, folders)
  if not program then
    return nil, ("%s is not in PATH; install it, or choose another --backend"):format(name)
  end
  local variables = tables.collect(VARIABLES, function(variable)
    local value = host.env[variable]
    return value and not holds_secret(variable, value) and variable .. "=" .. value or nil
  end)
  table.insert(variables, "PATH=" .. table.concat(folders, ":"))
  local fields = { name = name, program = program, variables = variables }
  fields.halted = halted or async.future()
  return (setmetatable(fields, Engine))
end

--- The end of what an engine has said, on one line and without its asides.
---@param said string
---@return string?
local function complaint_in(said)
  local lines = {}
  for line in terminal.clean(said):gmatch("%S[^\n]*") do
    local is_aside = line:find("level=warning") or line:find("^WARN") or line:find("%-%-help'")
    lines[#lines + 1] = not is_aside and line:gsub("^Error: ", ""):gsub("[.%s]+$", "") or nil
  end
  local joined = table.concat(lines, "; ")
  return lines[1] and joined:sub(utf8.offset(joined, -COMPLAINT_BYTES) or 1) or nil
end

--- Starts a command whose input is empty.
---@private
---@param arguments string[]
---@return core.Child?, agentrun.Stream[]|string outputs or the message
function Engine:start(arguments)
  local outputs, ends = {}, {}
  for index = 1, 2 do
    local reader, writer = assert(fd.pipe())
    outputs[index], ends[index] = stream.own(reader), writer
  end
  local process, message = child.start({
    program = self.program,
    arguments = arguments,
    variables = self.variables,
    folder = "/", -- Ours may be the workdir, which has no say in what an engine does.
    stdout = ends[1],
    stderr = ends[2],
  })
  fd.close(ends[1])
  fd.close(ends[2])
  return process, message or outputs
end

--- Its output tells nothing of its end, since a daemon that it starts may keep that open.
---@private
---@param process core.Child
---@param timeout_ms integer
function Engine:wait_for(process, timeout_ms)
  local started_ms, waited_ms = system.monotonic_ms(), 0
  while not process:exit_code() and not self.halted.done and waited_ms < timeout_ms do
    self.halted:within(waited_ms < QUICK_MS and POLL_MS or SLOW_POLL_MS)
    waited_ms = system.monotonic_ms() - started_ms
  end
end

---@private
---@return string
function Engine:why_given_up()
  return self.halted.done and "it was interrupted" or "it gave no answer in time"
end

--- Runs a command to its end, and returns its output or its complaint. What it leaves running
--- stays, since that is the engine's daemon.
---@param arguments string[]
---@param timeout_ms? integer
---@return string?, string?
function Engine:run(arguments, timeout_ms)
  local process <close>, outputs = self:start(arguments)
  if not process then
    return nil, tostring(outputs)
  end
  ---@cast outputs agentrun.Stream[]
  local stdout <close> = outputs[1]
  local stderr <close> = outputs[2]
  local output = async.spawn(stdout.read_all, stdout, KEPT_BYTES)
  local said = async.spawn(stderr.read_all, stderr, KEPT_BYTES)
  self:wait_for(process, timeout_ms or TIMEOUT_MS)
  stdout:give_up_after(DRAIN_MS)
  stderr:give_up_after(DRAIN_MS)
  local text, complaint = output:await(), complaint_in(said:await())
  if process:exit_code() == 0 then
    return text
  elseif not process:exit_code() then
    complaint = self:why_given_up()
  end
  return nil, ("%s %s failed: %s"):format(self.name, arguments[1], complaint or "it said nothing")
end

--- Saves a container as an image. Pausing it would take a cgroup, which an engine without root may
--- lack. Docker 29 renamed the option for that, and 30 drops the old name.
---@param container string
---@param tag string
---@return string?, string?
function Engine:commit(container, tag)
  local help = self:run({ "commit", "--help" }) or ""
  local unpaused = help:match("%-%-no%-pause") or "--pause=false"
  return self:run({ "commit", unpaused, container, tag }, self.NO_TIMEOUT)
end

---@class container.Launch
---@field backend string the core's name for the way to the guest
---@field folder string an empty one, for the launcher
---@field run string[] the arguments that start the guest
---@field remove? string[] those that end it and remove what is left

--- Waits on the event loop, so that a signal is heard meanwhile.
---@private
---@param descriptor integer
---@return boolean
function Engine:hears_from(descriptor)
  local heard, overdue = async.future(), async.future()
  local _ <close> = loop.readable(descriptor, function()
    heard:resolve()
  end)
  local _ <close> = loop.timer(TIMEOUT_MS, function()
    overdue:resolve()
  end)
  return async.first(heard, overdue, self.halted) == heard
end

--- Has the engine start our init, and waits until that is ready.
---@param launch container.Launch
---@return core.Sandbox?, string?
function Engine:launch(launch)
  local launched, descriptor = core.launch({
    backend = launch.backend,
    workdir = "/",
    rules = {},
    options = tables.concat(
      { launch.folder },
      self.variables,
      { "--", launch.remove and self.program },
      launch.remove or {},
      { "--", self.program },
      launch.run
    ),
  })
  if not launched then
    return nil, tostring(descriptor)
  end
  local is_ready, failure
  if
    self:hears_from(descriptor --[[@as integer]])
  then
    is_ready, failure = launched:await()
  end
  if is_ready then
    return launched
  end
  launched:close()
  local said = complaint_in(files.read(path.join(launch.folder, "log"), KEPT_BYTES) or "")
  return nil,
    ("%s did not start it: %s"):format(
      self.name,
      failure and (said or failure) or self:why_given_up()
    )
end

return engine
