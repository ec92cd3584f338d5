-- OpenAI's Codex CLI, through `codex exec --json`.

local briefing = require("agentrun.adapter.briefing")
local failure = require("agentrun.adapter.failure")
local field = require("agentrun.adapter.field")
local launch = require("agentrun.adapter.launch")
local toml = require("agentrun.adapter.toml")

local here = ...
local context = require(here .. ".context")
local items = require(here .. ".items")
local login = require(here .. ".login")
local manifest = require(here .. ".manifest")
local paths = require(here .. ".paths")

-- The command -------------------------------------------------------------------------------------

-- These need a desktop, other hosts or a home that lasts, and the last would wait for ever.
-- stylua: ignore
local DISABLED_FEATURES = {
  "api_key_model_discovery", "apps", "browser_use", "browser_use_external", "computer_use",
  "daemon_auto_start", "goals", "image_generation", "in_app_browser", "memories", "plugins",
  "remote_plugin", "shell_snapshot", "skill_mcp_dependency_install", "tool_suggest",
  "unbounded_connection_retries",
}

--- The models that it offers in place of others, as in `codex debug models --bundled`.
local SUCCESSORS = {
  ["gpt-5.5"] = "gpt-6-sol",
  ["gpt-5.6-luna"] = "gpt-6-luna",
  ["gpt-5.6-sol"] = "gpt-6-sol",
  ["gpt-5.6-terra"] = "gpt-6-sol",
}

local TRUST_HOOKS = "--dangerously-bypass-hook-trust"

---@param server agentrun.McpServer
---@return table
local function mcp_entry(server)
  return {
    command = server.command,
    args = server.args,
    env = server.env,
    env_vars = server.inherits,
    url = server.url,
    http_headers = server.headers,
    required = true, -- Otherwise the first model call does not wait for it.
    startup_timeout_sec = 60,
  }
end

--- Settles what its screen would ask before the first prompt.
---@param config table
---@param task agentrun.Task
local function answer_questions(config, task)
  config.check_for_update_on_startup = false
  config.notice = { model_migrations = SUCCESSORS }
  config.tui = { resume_cwd = "current" }
  -- It asks before it opens an untrusted folder, even one that has no settings to trust.
  if task.context == "project" or not task.has_project_settings then
    config.projects = { [task.cwd] = { trust_level = "trusted" } }
  end
end

---@param task agentrun.Task
---@return table
local function settings(task)
  local config = {
    analytics = { enabled = false },
    allow_login_shell = false, -- A login shell would replace PATH.
    -- Codex's own list of skills would bring in the project's too.
    developer_instructions = briefing.join(
      task.system_prompt,
      task.context ~= "project" and briefing.skills(task) or nil
    ),
    features = {},
    mcp_servers = launch.mcp_servers(task, mcp_entry),
    model_reasoning_effort = task.effort,
    openai_base_url = task.provider and task.provider.base_url,
    web_search = task.network == "full" and "live" or "disabled",
  }
  for _, name in ipairs(DISABLED_FEATURES) do
    config.features[name] = false
  end
  if not task.subagents then
    config.agents = { enabled = false }
  end
  if task.context ~= "project" then
    config.features.hooks = false
    config.project_doc_max_bytes = 0
    config.skills = { include_instructions = false, bundled = { enabled = false } }
    config.projects = { [task.cwd] = { trust_level = "untrusted" } }
  end
  if task.interactive then
    answer_questions(config, task)
  end
  return config
end

---@param codex agentrun.Command
---@param task agentrun.Task
local function add_options(codex, task)
  launch.append(codex, { "--dangerously-bypass-approvals-and-sandbox" })
  launch.append(codex, { task.context == "project" and TRUST_HOOKS or nil })
  for _, image in ipairs(task.images) do
    launch.append(codex, { "--image=" .. image.path })
  end
  launch.option(codex, "--model", task.model)
  launch.append(codex, task.args)
end

---@param codex agentrun.Command
---@param task agentrun.Task
local function open_screen(codex, task)
  login.save_key(codex)
  launch.option(codex, "resume", task.resume)
  launch.append(codex, { "--no-daemon" })
  add_options(codex, task)
  launch.option(codex, "--", launch.first_prompt(task))
end

---@param codex agentrun.Command
---@param task agentrun.Task
local function execute(codex, task)
  launch.append(codex, { "exec", "--json", "--skip-git-repo-check" })
  launch.append(codex, { task.context == "project" and "--trust" or "--ignore-rules" })
  launch.option(codex, "--output-schema", task.output_schema and task.output_schema.path)
  add_options(codex, task)
  launch.option(codex, "resume", task.resume)
  launch.append(codex, { "-" })
end

---@param task agentrun.Task
---@return agentrun.Command
local function command(task)
  local codex = {
    "codex",
    env = { CODEX_HOME = task.state_dir },
    files = {
      ["config.toml"] = toml.encode(settings(task)),
      ["AGENTS.md"] = launch.instructions(task),
    },
  }
  if task.provider then
    login.configure(codex, task.provider)
  end
  if task.interactive then
    open_screen(codex, task)
  else
    execute(codex, task)
  end
  return codex
end

-- The output --------------------------------------------------------------------------------------

---@param item table
---@param out agentrun.Out
---@param state table
local function start_tool(item, out, state)
  if not state.open[item.id] then
    state.open[item.id] = true
    state.answer = nil -- What the agent said before a tool call is not its answer.
    out:tool_start(items.describe(item, state.cwd))
  end
end

---@type table<string, agentrun.Map>
local records = {}

records["thread.started"] = function(record, out)
  if field.string(record.thread_id) then
    out:session(record.thread_id)
  end
end

-- Codex does not say where its model calls begin, so only the first counts as a turn.
records["turn.started"] = function(_, out)
  out:turn()
end

records["item.started"] = function(record, out, state)
  local item = field.table(record.item)
  if items.is_tool(item) then
    start_tool(item, out, state)
  end
end

records["item.completed"] = function(record, out, state)
  local item = field.table(record.item)
  if items.is_tool(item) then
    start_tool(item, out, state)
    state.open[item.id] = nil
    out:tool_end(items.outcome(item))
  elseif item.type == "agent_message" and field.string(item.text) then
    state.answer = item.text
    out:text(item.text)
  elseif item.type == "error" and field.string(item.message) then
    if not item.message:find(TRUST_HOOKS, 1, true) then -- The user asked for that.
      out:notice("warning", "runtime", item.message)
    end
  end
end

records["error"] = function(record, out, state)
  local message = field.string(record.message) or "Codex reported an error"
  local progress, cause = message:match("^Reconnecting%.%.%. ([^(]*)%((.*)%)$")
  if cause then
    state.answer = nil -- It may come from the stream that broke off.
    local attempt, limit = progress:match("^(%d%d?%d?)/(%d%d?%d?) ")
    failure.retry(out, failure.classify(cause), tonumber(attempt), tonumber(limit))
  else
    out:fail(failure.classify(message))
  end
end

records["turn.failed"] = function(record, out)
  out:fail(failure.classify(field.string(field.table(record.error).message) or "the turn failed"))
  out:done()
end

records["turn.completed"] = function(record, out, state)
  local usage = field.table(record.usage)
  local input, cached = field.count(usage.input_tokens), field.count(usage.cached_input_tokens)
  local written = field.count(usage.cache_write_input_tokens)
  if not state.resumed then -- Its counts would include the earlier runs'.
    out:usage({
      model = state.model,
      input_tokens = input and math.max(input - (cached or 0) - (written or 0), 0),
      output_tokens = field.count(usage.output_tokens),
      cache_read_tokens = cached,
      cache_write_tokens = written,
    })
  end
  out:result(state.answer or "")
  out:done()
end

---@type agentrun.Adapter
return {
  executable = manifest.executable,
  npm_package = manifest.npm_package,
  private_paths = manifest.private_paths,
  min_version = "0.177.3",
  protocol = "exec-json",
  conversation = {
    protocol = "app-server",
    module = here .. ".conversation",
    asks = true,
  },
  supports = launch.supports("image", "effort", "interactive"),
  session_files = { "sessions/**/*.jsonl" },
  session_pattern = "%-(" .. ("%x"):rep(8) .. "%-[%x-]+)%.jsonl$",
  project_settings = ".codex",
  startup_hosts = { "raw.githubusercontent.com" }, -- for announcements, whatever its settings
  side_call_headers = { "x-openai-subagent" },
  subagent_tools = { "spawn_agent", "resume_agent", "followup_task", "send_input", "send_message" },
  context = context,
  instruction_files = { "AGENTS.override.md", "AGENTS.md", "CLAUDE.md" },
  remove_env = { "CODEX_*", "OPENAI_*" },
  harmless_stderr = {
    "failed to connect to Responses WebSocket", -- The gateway declines, and HTTP follows at once.
  },
  provider = {
    name = "openai",
    base_url = "https://api.openai.com/v1",
    base_url_variable = "OPENAI_BASE_URL",
    paths = paths.key.passed,
    web_paths = paths.key.web,
    refused_paths = paths.key.refused,
    credentials = {
      { kind = "api_key", variable = "CODEX_API_KEY" },
      { kind = "api_key", variable = "OPENAI_API_KEY" },
      login.subscription,
      {
        kind = "api_key",
        file = "~/.codex/auth.json",
        folder_variable = "CODEX_HOME",
        field = { "OPENAI_API_KEY" },
      },
    },
    login_help = "set OPENAI_API_KEY, or run `codex login` (a ChatGPT login takes no base URL)",
  },
  login_import = login.import,
  cloud = login.cloud,
  command = command,
  map = function(record, out, state)
    local handle = records[record.type]
    if handle then
      state.open = state.open or {}
      handle(record, out, state)
    end
  end,
}
