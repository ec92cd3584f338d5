-- Gemini CLI, through `gemini --output-format stream-json`.

local briefing = require("agentrun.adapter.briefing")
local clouds = require("agentrun.adapter.clouds")
local failure = require("agentrun.adapter.failure")
local field = require("agentrun.adapter.field")
local json = require("agentrun.json")
local launch = require("agentrun.adapter.launch")
local saved = require("agentrun.adapter.saved")
local tool = require("agentrun.adapter.tool")

local here = ...
local context = require(here .. ".context")
local manifest = require(here .. ".manifest")
local paths = require(here .. ".paths")

-- The command -------------------------------------------------------------------------------------

--- It drops the rest of its standard input without a word.
local MAX_PROMPT_BYTES = 8 << 20

--- It names this folder after the workdir. With a name of ours, a session can go on in another.
local PROJECT = "workdir"
local PROJECT_FOLDER = ".gemini/tmp/" .. PROJECT

--- Ctrl-Z always suspends a run, so it must not undo typing too. Alt-Z still does.
local KEYBINDINGS = json.encode({
  { command = "edit.undo", key = "ctrl+z" }, -- Removing it is an error where it is not bound.
  { command = "-edit.undo", key = "ctrl+z" },
})

---@param server agentrun.McpServer
---@return table
local function mcp_server(server)
  if server.url then
    return { httpUrl = server.url, headers = server.headers }
  end
  return { command = server.command, args = json.array(server.args), env = server.env }
end

---@param task agentrun.Task
---@return table
local function settings(task)
  local is_project = task.context == "project"
  local own = task.provider and task.provider.settings or {}
  return {
    security = { auth = { selectedType = "gemini-api-key" } },
    privacy = { usageStatisticsEnabled = false },
    general = {
      enableAutoUpdate = false,
      enableAutoUpdateNotification = false,
      maxAttempts = own.max_attempts,
    },
    ide = { hasSeenNudge = true },
    ui = { footer = { hideSandboxStatus = true } }, -- It would say "no sandbox".
    model = { name = own.model },
    advanced = { ignoreLocalEnv = not is_project },
    mcpServers = launch.mcp_servers(task, mcp_server),
    skills = { enabled = is_project },
    hooksConfig = { enabled = is_project },
    experimental = { enableAgents = task.subagents, directWebFetch = task.network == "custom" },
  }
end

--- The web tools run at the vendor's, where no host rule applies, unless a fetch is direct.
---@param task agentrun.Task
---@return string? policy
local function withheld_tools(task)
  local names = { task.network ~= "full" and "google_web_search" or nil }
  names[#names + 1] = task.network == "none" and "web_fetch" or nil
  names[#names + 1] = not task.subagents and "invoke_agent" or nil
  for index, name in ipairs(names) do
    names[index] = ('[[rule]]\ntoolName = "%s"\ndecision = "deny"\npriority = 900\n'):format(name)
  end
  return names[1] and table.concat(names)
end

--- The instruction files that it does not find by itself.
---@param task agentrun.Task
---@return string?
local function other_instructions(task)
  local others = {}
  for _, file in ipairs(task.instructions) do
    others[#others + 1] = (file.is_users or not file.path:find("/GEMINI%.md$")) and file or nil
  end
  return launch.instructions({ instructions = others })
end

---@param task agentrun.Task
---@return agentrun.Command?, string?
local function command(task)
  local stdin = task.prompt:gsub("^/", " /") -- Otherwise it would be a command.
  local refusal = launch.context_refusal(task, "gemini", "GEMINI.md")
  if refusal then
    return nil, refusal
  elseif #stdin > MAX_PROMPT_BYTES then
    return nil, "gemini reads only 8 MiB of a prompt; put the rest in a file for it to read"
  elseif task.resume and launch.first_prompt(task) then
    return nil, "Gemini CLI's screen would send the prompt before it has resumed; type it there"
  end
  -- stylua: ignore
  local gemini = {
    "gemini", "--approval-mode", "yolo", "--skip-trust",
    env = {
      GEMINI_CLI_HOME = task.state_dir,
      GEMINI_CLI_NO_RELAUNCH = "1",
      -- The project's settings are read before --skip-trust takes effect, but after this does.
      GEMINI_CLI_TRUST_WORKSPACE = task.context == "project" and "true" or nil,
      GEMINI_API_KEY = task.provider and task.provider.key,
      GOOGLE_GEMINI_BASE_URL = task.provider and task.provider.base_url,
    },
    files = {
      [".gemini/settings.json"] = json.encode(settings(task)),
      [".gemini/projects.json"] = json.encode({ projects = { [task.cwd] = PROJECT } }),
      [PROJECT_FOLDER .. "/.project_root"] = task.cwd,
      [".gemini/policies/withheld.toml"] = withheld_tools(task),
      [".gemini/GEMINI.md"] = briefing.all(task, other_instructions(task)),
    },
  }
  if task.interactive then
    gemini.files[".gemini/keybindings.json"] = KEYBINDINGS
    launch.append(gemini, { launch.first_prompt(task) and "--prompt-interactive=" .. task.prompt })
  else
    launch.option(gemini, "--output-format", "stream-json")
    gemini.stdin = stdin
  end
  -- It reads no file outside the folders that it is given.
  launch.option(gemini, "--include-directories", task.skills[1] and task.state_dir .. "/skills")
  -- A file's name has only the start of its session's id, which --resume does not take.
  launch.option(gemini, "--resume", task.resume and (#task.resume == 8 and "latest" or task.resume))
  launch.option(gemini, "--model", task.model)
  launch.append(gemini, task.args)
  return gemini
end

--- Vertex AI and Code Assist have other terms than the API that a key is for.
---@param lookup agentrun.ProviderLookup
---@return agentrun.Cloud?
local function cloud(lookup)
  for _, name in ipairs({ "GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_GENAI_USE_GCA" }) do
    if clouds.is_on(lookup.env[name]) then
      return clouds.unsupported(name, "unset it, or pass --base-url")
    end
  end
  local file = saved.folder(lookup, "GEMINI_CLI_HOME", "") .. "/.gemini/settings.json"
  local security = field.table(field.table(saved.settings(lookup, file)).security)
  if field.table(security.auth).selectedType == "vertex-ai" then
    return clouds.unsupported("vertex-ai in " .. file, "pass --base-url to name the endpoint")
  end
end

---@param lookup agentrun.ProviderLookup
---@return agentrun.Provider
local function provider(lookup)
  local folder = saved.folder(lookup, "GEMINI_CLI_HOME", "") .. "/.gemini"
  local own = field.table(saved.settings(lookup, folder .. "/settings.json"))
  return {
    name = "google",
    base_url = "https://generativelanguage.googleapis.com",
    base_url_variable = "GOOGLE_GEMINI_BASE_URL",
    paths = paths.passed,
    refused_paths = paths.refused,
    credentials = saved.key_sources(lookup, "GEMINI_API_KEY", folder .. "/.env"),
    login_help = "set GEMINI_API_KEY (a Google account's login cannot be carried)",
    settings = {
      model = field.string(field.table(own.model).name),
      max_attempts = field.count(field.table(own.general).maxAttempts),
    },
  }
end

-- The output --------------------------------------------------------------------------------------

---@type table<string, agentrun.adapter.ToolSpec>
local TOOLS = {
  run_shell_command = { kind = "shell", text = "command" },
  read_file = { kind = "read", path = "file_path" },
  write_file = { kind = "edit", path = "file_path" },
  replace = { kind = "edit", path = "file_path" },
  glob = { kind = "search", text = "pattern" },
  grep_search = { kind = "search", text = "pattern" },
  list_directory = { kind = "search", path = "dir_path" },
  web_fetch = { kind = "fetch", text = "url" },
  google_web_search = { kind = "fetch", text = "query" },
}

local EXIT_WITHOUT_LOGIN = 41

--- Text comes in pieces, and ends when anything else comes.
---@param out agentrun.Out
---@param state table
local function end_text(out, state)
  if state.pieces then
    state.answer, state.pieces = table.concat(state.pieces), nil
    out:text(state.answer)
  end
end

--- No record marks a model call, but the model's first word after the user's or a tool's does.
---@param out agentrun.Out
---@param state table
local function hear_model(out, state)
  if not state.in_turn then
    state.in_turn, state.answer = true, nil
    out:turn()
  end
end

---@param stats table
---@param out agentrun.Out
local function report_usage(stats, out)
  local models = field.table(stats.models)
  for _, model in ipairs(field.names(models)) do
    local counts = field.table(models[model])
    local total, read = field.count(counts.total_tokens), field.count(counts.input_tokens)
    if total and read and total > 0 then
      out:usage({
        model = model,
        input_tokens = field.count(counts.input),
        output_tokens = field.count(total - read), -- Its own count leaves out the thoughts.
        cache_read_tokens = field.count(counts.cached),
        cache_write_tokens = 0,
      })
    end
  end
end

---@param message string
---@param status? integer
---@return agentrun.Failure
local function classify(message, status)
  -- The API answers a wrong key with 400.
  return failure.classify(message, message:find("API key") and 401 or status)
end

---@type table<string, agentrun.Map>
local records = {}

function records.init(record, out)
  if field.string(record.session_id) then
    out:session(record.session_id)
  end
end

function records.message(record, out, state)
  local content = field.string(record.content)
  if content and record.role == "user" then
    out:prompt(content)
  elseif content and record.role == "assistant" then
    hear_model(out, state)
    state.pieces = state.pieces or {}
    table.insert(state.pieces, content)
  end
end

function records.tool_use(record, out, state)
  local id, name = field.string(record.tool_id), field.string(record.tool_name)
  hear_model(out, state)
  if id and name == "invoke_agent" then
    state.kinds[id] = "subagent"
    out:subagent_start({ id = id, kind = field.string(field.table(record.parameters).agent_name) })
  elseif id and name then
    local call =
      tool.describe({ id = id, name = name, input = record.parameters }, TOOLS, state.cwd)
    call.kind = name:find("^mcp_") and "mcp" or call.kind
    state.kinds[id] = call.kind
    out:tool_start(call)
  end
end

function records.tool_result(record, out, state)
  local id, cause = field.string(record.tool_id), field.table(record.error)
  state.in_turn, state.answer = false, nil
  local denied, failed = cause.type == "policy_violation", record.status ~= "success"
  if id and state.kinds[id] == "subagent" then
    out:subagent_end(id, failed and "failed" or "finished")
  elseif id then
    local call = { id = id, denied = denied }
    call.output = field.string(record.output) or field.string(cause.message)
    -- A command counts as a success whatever its exit code, which is not shown.
    if failed or state.kinds[id] ~= "shell" then
      call.error = failed and not denied
    end
    out:tool_end(call)
  end
  if id then
    state.kinds[id] = nil
  end
end

function records.error(record, out, state)
  local message = field.string(record.message) or "something went wrong"
  state.trouble = record.severity == "error" and message or state.trouble
  out:notice("warning", "runtime", message)
end

function records.result(record, out, state)
  local message = field.string(field.table(record.error).message)
  report_usage(field.table(record.stats), out)
  if record.status == "success" then
    out:result(state.answer or "")
  elseif message and message ~= "Operation cancelled." then
    state.api_error = message
    out:fail(classify(message))
  else
    out:fail({
      reason = "incomplete",
      message = message or state.trouble or "Gemini CLI gave no answer",
    })
  end
  out:done()
end

--- After an HTTP error it exits with the status, of which an exit code keeps the low byte.
---@param exit agentrun.Exit
---@param out agentrun.Out
---@param state table
local function exited(exit, out, state)
  local status = (exit.code or 0) + 256
  if state.api_error and status >= 400 then
    out:fail(classify(state.api_error, status))
  elseif exit.code == EXIT_WITHOUT_LOGIN then
    out:fail({ reason = "auth", message = "Gemini CLI could not log in; set GEMINI_API_KEY" })
  end
end

---@type agentrun.Adapter
return {
  executable = manifest.executable,
  npm_package = manifest.npm_package,
  private_paths = manifest.private_paths,
  min_version = "0.72.0",
  protocol = "stream-json",
  conversation = {
    protocol = "acp",
    module = here .. ".conversation",
    asks = true,
    supports = { max_turns = false },
  },
  supports = launch.supports("max_turns", "interactive"),
  session_files = { PROJECT_FOLDER .. "/chats/**" },
  session_pattern = "/chats/session%-[^/]*%-(%x+)%.jsonl?$",
  context = context,
  instruction_files = { "GEMINI.md", "AGENTS.md" },
  remove_env = { "GEMINI_*", "GOOGLE_GEMINI_*", "GOOGLE_GENAI_*", "GOOGLE_API_KEY", "SANDBOX" },
  harmless_stderr = {
    "YOLO mode is enabled",
    "color support",
    "True color (24-bit) support",
    "Ripgrep is not available",
    "[STARTUP] ",
  },
  provider = provider,
  cloud = cloud,
  command = command,
  -- Without --model, it logs its choice of one among the records.
  map_line = function(line)
    return line:find("^%s*%[Routing%] ") ~= nil
  end,
  map = function(record, out, state)
    local handle = records[record.type]
    if handle then
      state.kinds = state.kinds or {}
      if handle ~= records.message then
        end_text(out, state)
      end
      handle(record, out, state)
    end
  end,
  finish = end_text,
  exited = exited,
}
