-- Runs the pinned agent CLIs against the scripted model, which poses as each one's vendor.
--
--   for _, runtime in ipairs(runtimes) do
--     local run, calls = runtime:run({ { say = "Done." } }, { args = { "--effort", "low" } })
local adapter = require("support.adapter")
local agentrun = require("support.agentrun")
local cleanup = require("support.cleanup")
local fs = require("support.fs")
local hosts = require("support.hosts")
local json = require("agentrun.core.json")
local model = require("support.model")
local need = require("support.need")
local process = require("support.process")
local shell = require("support.shell")

local Runtime = {}
Runtime.__index = Runtime

local runtimes = {
  { name = "claude-code", host = "api.anthropic.com", variable = "ANTHROPIC_API_KEY" },
  { name = "codex", host = "api.openai.com", variable = "OPENAI_API_KEY" },
  { name = "pi", host = "api.openai.com", variable = "OPENAI_API_KEY", model = "openai/gpt-5.5" },
}

--- These take seconds to start, so they are not in the list that most specs go through.
runtimes.slow = {
  { name = "dsh", host = "api.deepseek.com", variable = "DEEPSEEK_API_KEY" },
  {
    name = "opencode",
    host = "api.anthropic.com",
    variable = "ANTHROPIC_API_KEY",
    model = "anthropic/claude-sonnet-4-5",
  },
  {
    name = "gemini",
    host = "generativelanguage.googleapis.com",
    variable = "GEMINI_API_KEY",
    model = "gemini-2.5-pro",
  },
}

runtimes.all = require("agentrun.base.tables").concat(runtimes, runtimes.slow)
for _, runtime in ipairs(runtimes.all) do
  runtimes[runtime.name] = setmetatable(runtime, Runtime)
end

--- Whether there is time for every test on every runtime, as under `scripts/test --all`.
runtimes.exhaustive = (os.getenv("AGENTRUN_TEST_EXHAUSTIVE") or "") ~= ""

--- The only key that the model accepts.
runtimes.key = "the-real-key-0123456789"

runtimes.prompt = "Do the task."

--- Options that cap the retries after a failed call, in the runtimes that allow it.
function runtimes.impatient(retries)
  local settings = json.encode({ retry = { maxRetries = retries, baseDelayMs = 1 } })
  return {
    args = { "--env", "CLAUDE_CODE_MAX_RETRIES=" .. retries },
    home = fs.temp_dir({
      [".pi/agent/settings.json"] = settings,
      [".gemini/settings.json"] = json.encode({ general = { maxAttempts = retries + 1 } }),
    }),
  }
end

--- The token counts of `count` answers of the model to these `calls`.
function runtimes.bill(calls, count)
  count = count or #calls
  return {
    input_tokens = model.usage.input * count,
    output_tokens = model.usage.output * count,
    cache_read_tokens = model.usage.cache_read * count,
    cache_write_tokens = calls[1].protocol == "anthropic" and model.usage.cache_write * count or 0,
  }
end

--- The token counts in an event's `usage`.
function runtimes.tokens(usage)
  return {
    input_tokens = usage.input_tokens,
    output_tokens = usage.output_tokens,
    cache_read_tokens = usage.cache_read_tokens,
    cache_write_tokens = usage.cache_write_tokens,
  }
end

--- The CLIs' folder, for PATH. An ordinary user may be unable to enter the home that holds it.
local function programs_folder(as_user)
  local folder = need("agents")
  if not (as_user and process.is_root) then
    return folder
  end
  local view = fs.temp_dir()
  shell.run("mount", "--bind", "-o", "ro", folder .. "/..", view)
  cleanup.after_test(function()
    shell.run("umount", view)
  end)
  return view .. "/bin"
end

--- A CLI often carries on after a refusal, so that nothing else in a test would show it.
local function watch_gateway(job)
  local close_pipe = job.close_pipe
  function job:close_pipe()
    local run = close_pipe(self)
    for message in run.stdout:gmatch('"code":"gateway","message":"([^\n]*)') do
      local is_vendor_down = message:find("^cannot reach") or message:find("^no response from")
      assert(is_vendor_down, "the gateway turned a request down: " .. message)
    end
    return run
  end
  return job
end

function Runtime:pose_as_vendor(steps)
  hosts.add(self.host)
  return model.start(steps, { key = runtimes.key, tls = { self.host }, tls_port = 443 })
end

--- Starts a task with agentrun, and returns the job and the model. Options are those of
--- support.agentrun, `prompt`, `args`, `continues` for the last run in that `home`, and a `server`
--- to use in place of a new one for `steps`.
function Runtime:start(steps, options)
  need("sandbox")
  options = options or {}
  local path = { programs_folder(options.user) }
  local server = options.server or self:pose_as_vendor(steps)
  local env = { SSL_CERT_FILE = server.ca_file, [self.variable] = runtimes.key }
  for name, value in pairs(options.env or {}) do
    env[name] = value
  end
  local prompt_file = fs.temp_file(options.prompt or runtimes.prompt)
  local arguments = {
    options.continues and "continue" or self.name,
    "--prompt-file",
    prompt_file,
    table.unpack(self.model and not options.continues and { "--model", self.model } or {}),
  }
  for _, argument in ipairs(options.args or {}) do
    table.insert(arguments, argument)
  end
  options = setmetatable({ env = env, path = path }, { __index = options })
  return watch_gateway(agentrun.start(arguments, options)), server
end

--- Runs a task to its end. Returns the run, the calls of the model, and all its requests.
function Runtime:run(steps, options)
  local job, server = self:start(steps, options)
  local run = job:wait()
  if steps then
    server:stop()
  end
  return run, server:calls(), server:requests()
end

local function real_provider(self, definition, ca_file)
  local provider = definition.provider
  if type(provider) == "function" then
    local function nothing() end
    local lookup = { model = self.model, env = {}, home = "/" }
    lookup.read_file, lookup.read_json = nothing, nothing
    provider = assert(provider(lookup))
  end
  local given = { name = provider.name, settings = provider.settings }
  given.key, given.ca_file = runtimes.key, ca_file
  for _, source in ipairs(provider.credentials) do
    given.kind = source.variable == self.variable and source.kind or given.kind
  end
  return given
end

--- Runs the adapter's command with no agentrun and the real key. `changes` apply to the task.
--- Returns the process's result with its `task`, the calls of the model, and all its requests.
function Runtime:run_bare(steps, changes)
  local path = programs_folder() .. ":/usr/bin:/bin"
  local server = self:pose_as_vendor(steps)
  local definition = require("agentrun.adapters." .. self.name)
  local task = adapter.task({
    prompt = runtimes.prompt,
    model = self.model,
    cwd = fs.temp_dir(),
    home = fs.temp_dir(),
    state_dir = fs.temp_dir(),
    provider = real_provider(self, definition, server.ca_file),
  })
  for key, value in pairs(changes or {}) do
    task[key] = value
  end

  local command = definition.command(task)
  fs.populate(task.state_dir, command.files)
  local env = command.env
  env.HOME, env.PATH, env.TMPDIR, env.LANG = task.home, path, fs.temp_dir(), "C.UTF-8"
  env.NODE_EXTRA_CA_CERTS, env.SHELL = server.ca_file, "/bin/bash"
  local stdin = command.stdin and json.encode(command.stdin) .. "\n" or task.prompt
  local result = process.run(
    { table.unpack(command) },
    { env = env, cwd = task.cwd, stdin = stdin }
  )
  result.task = task
  server:stop()
  return result, server:calls(), server:requests()
end

return runtimes
