-- Turns a runtime and a task into the command that the sandbox starts.

local briefing = require("agentrun.runtime.kit.briefing")
local container = require("agentrun.config.container")
local contexts = require("agentrun.run.context")
local encoding = require("agentrun.base.text.encoding")
local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local levels = require("agentrun.config.context")
local path = require("agentrun.base.path")
local programs = require("agentrun.sandbox.programs")
local tables = require("agentrun.base.tables")
local tasks = require("agentrun.run.task")
local way_out = require("agentrun.verdict.way_out")

local launch = {}

local AUTHORITY_FILE = "gateway-ca.pem"
local VERSION_TIMEOUT_MS = 30000

--- Without these a runtime starts all the same, and then works with tools that fail.
---@param adapter agentrun.Adapter
---@param search_path string
local function require_helpers(adapter, search_path)
  local needed = adapter.needs_programs or {}
  for _, name in ipairs(tables.sorted_keys(needed)) do
    if not programs.find(name, programs.folders(search_path)) then
      local problem = "%s needs %s, which is not in PATH; install %s, or pass --path"
      failure.raise("executable", problem, adapter.executable, name, needed[name])
    end
  end
end

---@param adapter agentrun.Adapter
---@param search_path string
---@param settings? agentrun.Settings if they ask for a container, its image may have the program
---@return string? path nil if the adapter names no program, or it is left to the image
function launch.find_executable(adapter, search_path, settings)
  local name = adapter.executable
  local found = name and programs.find(name, programs.folders(search_path))
  if name and not found and not (settings and container.of(settings)) then
    local remedy = adapter.install_help and "install it with " .. adapter.install_help
      or "install it"
    failure.raise("executable", "%s not found in PATH; %s, or pass --path", name, remedy)
  end
  if found and settings and not container.of(settings) then
    require_helpers(adapter, search_path)
  end
  return found
end

--- A program by the name that it has on the sandbox's PATH, where no hidden link leads to a folder.
---@param program string
---@param confined agentrun.Confinement
---@return string
function launch.as_reached(program, confined)
  local folder = path.parent(program)
  if confined.box.container or not folder or confined.plan.rules:shows(folder) then
    return program
  end
  return path.join(files.resolve(folder), path.base(program))
end

---@param value any
---@return boolean
local function is_text(value)
  return type(value) == "string" and not value:find("%z")
end

--- What is wrong with a command that came from a worker.
---@param command any
---@return string?
local function problem_of(command)
  if type(command) ~= "table" or type(command.argv) ~= "table" or not is_text(command.argv[1]) then
    return "it must list a program and its arguments"
  elseif #tables.collect(command.argv, is_text) ~= #command.argv then
    return "each argument must be a string"
  elseif command.stdin ~= nil and type(command.stdin) ~= "string" then
    return "stdin must be a string or a table"
  elseif type(command.env or {}) ~= "table" or type(command.files or {}) ~= "table" then
    return "env and files must be tables"
  end
  for name, value in pairs(command.env or {}) do
    if not is_text(name) or name:find("=") or not is_text(value) then
      return "env must map names to strings"
    end
  end
  for name, content in pairs(command.files or {}) do
    if
      not is_text(name)
      or path.absolute(name, "/") ~= "/" .. name
      or type(content) ~= "string"
    then
      return 'files must map relative paths without ".." to strings'
    end
  end
end

--- Asks the runtime, inside the sandbox, for an adapter whose command depends on the answer.
---@param job agentrun.Job
---@param confined agentrun.RunSandbox
---@return string?
local function ask_version(job, confined)
  local program = confined.box.container and job.runtime.adapter.executable or job.executable
  local answer = job.runtime.adapter.needs_version
    and program
    and confined.box:capture({
      argv = { launch.as_reached(program, confined), "--version" },
      env = confined.environment.variables,
      max_bytes = 4096,
      timeout_ms = VERSION_TIMEOUT_MS,
    })
  return answer and answer.stdout:match("%d+%.%d+%.%d+[%w.+-]*") or nil
end

---@param job agentrun.Job
---@return boolean?
local function takes_system_prompt(job)
  return (job.runtime.adapter.supports or {}).system_prompt
end

--- A prompt as the runtime gets it: as it was typed, unless nothing else can carry the way out.
---@param job agentrun.Job
---@param text string
---@return string
function launch.prompt(job, text)
  if job.way_out and not takes_system_prompt(job) then
    return way_out.after_prompt(text, job.way_out)
  end
  return text
end

---@param run agentrun.RunState
---@param job agentrun.Job
---@param confined agentrun.RunSandbox
---@return agentrun.Task
local function describe_task(run, job, confined)
  local config, box, login = run.config, confined.box, job.login
  local context = assert(job.context)
  return tables.merge(job.inputs:describe(confined, context.skills), {
    prompt = launch.prompt(job, job.prompt),
    interactive = config.values.interactive or nil,
    system_prompt = briefing.join(
      config.values.system_prompt,
      takes_system_prompt(job) and job.way_out or nil
    ),
    cwd = box.workdir,
    home = box.home,
    state_dir = box.state_dir,
    model = config.values.model,
    effort = config.values.effort,
    subagents = not config.values.no_subagents,
    images = tables.collect(job.images, function(image)
      local name = path.join(box.state_dir, image.name)
      return { path = name, media_type = image.media_type, base64 = encoding.base64(image.bytes) }
    end),
    context = levels.level(config.values.context),
    config_ref = config.values.config_ref,
    has_project_settings = tasks.has_project_settings(
      config,
      job.runtime.adapter,
      confined.guarded
    ),
    instructions = context.instructions,
    denials = context.denials,
    has_user_setup = context.has_user,
    network = box.isolation.network and config.values.network:gsub("^ask$", "custom") or "full",
    args = run.request.args,
    session_id = job.resume or tasks.new_session_id(),
    keep_session = job.keep_session == true,
    needs_session = job.needs_session == true,
    resume = job.resume,
    version = ask_version(job, confined),
    provider = login
      and login.provider
      and {
        name = login.provider.name,
        kind = login.kind,
        key = login.placeholder,
        account = login.renewal and login.renewal.account,
        base_url = login.shared and not login.is_vendor and login.url or confined.network.base_url,
        ca_file = confined.network.authority and path.join(box.state_dir, AUTHORITY_FILE),
        settings = login.provider.settings,
      },
  })
end

---@param run agentrun.RunState
---@param job agentrun.Job
---@param confined agentrun.RunSandbox
---@param feed agentrun.Feed
---@return agentrun.Launch
function launch.build(run, job, confined, feed)
  local context = job.context or contexts.read(run.config, job, confined.guarded)
  job.context = context
  local task = describe_task(run, job, confined)
  local command = feed:command(task)
  local problem = problem_of(command)
  if problem then
    failure.raise("script", "the command of the adapter %s is wrong: %s", job.runtime.name, problem)
  end

  local own_files = { [AUTHORITY_FILE] = confined.network.authority }
  for _, image in ipairs(job.images) do
    own_files[image.name] = image.bytes
  end
  local placed, configured = {}, context:with_preferences(command.files or {})
  for name, content in pairs(tables.merge(configured, job.inputs:files(), own_files)) do
    placed[path.join(task.state_dir, name)] = content
  end

  local program = command.argv[1]
  local is_bare = not (job.executable or confined.box.container)
    and not program:find("/")
    and not run.config.values.setup[1]
  if is_bare then
    launch.find_executable({ executable = program }, confined.environment.variables.PATH)
  end
  local trust = { NODE_EXTRA_CA_CERTS = task.provider and task.provider.ca_file }
  local built = {
    argv = command.argv,
    env = tables.merge(confined.environment.variables, trust, command.env or {}),
    files = placed,
    input = command.stdin or task.prompt,
    harmless_stderr = job.runtime.adapter.harmless_stderr,
    interactive = command.interactive == true,
    protocol = is_text(command.protocol) and command.protocol or nil,
  }
  if job.login and job.login.shared then
    require("agentrun.runtime.login.shared").hand_over(
      confined.box,
      job.login,
      built,
      function(resource)
        run.closers:own(resource)
      end
    )
  end
  return built
end

return launch
