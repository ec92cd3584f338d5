-- Amp, through `amp --execute --stream-json`. Its server calls the models, and sends the tool calls
-- down a WebSocket.

local briefing = require("agentrun.adapter.briefing")
local failure = require("agentrun.adapter.failure")
local field = require("agentrun.adapter.field")
local json = require("agentrun.json")
local launch = require("agentrun.adapter.launch")
local saved = require("agentrun.adapter.saved")
local tool = require("agentrun.adapter.tool")

local here = ...
local manifest = require(here .. ".manifest")

local SERVER = "https://ampcode.com"

-- The command -------------------------------------------------------------------------------------

local SUBAGENT_TOOLS = { "Task", "finder", "oracle", "handoff" }

--- They reach into the user's account, beyond this task.
local ACCOUNT_TOOLS = { "librarian", "find_thread", "read_thread" }

--- They run on Amp's server, where no host rule applies.
local REMOTE_TOOLS = { "web_search", "read_web_page" }

---@param server agentrun.McpServer
---@return table
local function mcp_server(server)
  if server.url then
    return { url = server.url, headers = server.headers }
  end
  return { command = server.command, args = json.array(server.args), env = server.env }
end

---@param task agentrun.Task
---@return table
local function settings(task)
  local withheld = json.array({ task.context ~= "project" and "skill" or nil })
  launch.append(withheld, ACCOUNT_TOOLS)
  launch.append(withheld, task.subagents and {} or SUBAGENT_TOOLS)
  launch.append(withheld, task.network == "full" and {} or REMOTE_TOOLS)
  return {
    ["amp.dangerouslyAllowAll"] = true,
    ["amp.mcpServers"] = launch.mcp_servers(task, mcp_server),
    ["amp.tools.disable"] = withheld,
    ["amp.updates.mode"] = "disabled",
  }
end

---@param task agentrun.Task
---@return agentrun.Command?, string?
local function command(task)
  local refusal = launch.context_refusal(task, "amp", "AGENTS.md")
  if refusal then
    return nil, refusal
  elseif task.model then
    return nil, "amp chooses its own models; leave out --model, or pick a mode with --effort"
  end
  local amp = {
    "amp",
    stdin = { type = "user", message = launch.user_message(task) },
    env = {
      AMP_LOG_FILE = task.state_dir .. "/amp.log",
      AMP_SKIP_UPDATE_CHECK = "1",
      AMP_API_KEY = task.provider and task.provider.key,
      AMP_URL = task.provider and task.provider.base_url or SERVER,
      XDG_CONFIG_HOME = task.state_dir .. "/config",
      XDG_DATA_HOME = task.state_dir .. "/data",
    },
    files = {
      ["config/amp/settings.json"] = json.encode(settings(task)),
      ["config/amp/AGENTS.md"] = briefing.all(task),
    },
  }
  launch.append(amp, task.resume and { "threads", "continue", task.resume } or {})
  launch.append(amp, { "--execute", "--stream-json", "--stream-json-input" })
  launch.append(amp, { "--no-ide", "--no-notifications" })
  -- An archived thread cannot be continued.
  launch.append(amp, { task.keep_session and "--no-archive-after-execute" or nil })
  launch.option(amp, "--mode", task.effort)
  launch.append(amp, task.args)
  return amp
end

---@param lookup agentrun.ProviderLookup
---@return agentrun.Provider
local function provider(lookup)
  local folder = saved.folder(lookup, "XDG_DATA_HOME", ".local/share")
  local path = folder .. "/amp/secrets.json"
  local key = field.string(field.table(lookup.read_json(path))["apiKey@" .. SERVER .. "/"])
  return {
    name = "amp",
    base_url = SERVER,
    base_url_variable = "AMP_URL",
    paths = {},
    needs_shared = true,
    credentials = {
      { kind = "key", variable = "AMP_API_KEY" },
      { kind = "key", value = key, source = path },
    },
    login_help = "set AMP_API_KEY, or run `amp login`",
  }
end

-- The output --------------------------------------------------------------------------------------

---@type table<string, agentrun.adapter.ToolSpec>
local TOOLS = {
  Bash = { kind = "shell", text = "cmd" },
  shell_command = { kind = "shell", text = "command" },
  Read = { kind = "read", path = "path" },
  create_file = { kind = "edit", path = "path" },
  edit_file = { kind = "edit", path = "path" },
  apply_patch = { kind = "edit" },
  Grep = { kind = "search", text = "pattern" },
  glob = { kind = "search", text = "filePattern" },
  finder = { kind = "search", text = "query" },
  read_web_page = { kind = "fetch", text = "url" },
  web_search = { kind = "fetch", text = "objective" },
}

---@param block table a tool_use block
---@param out agentrun.Out
---@param state table
local function start_tool(block, out, state)
  local id, name, input = field.string(block.id), field.string(block.name), field.table(block.input)
  if id and name == "Task" then
    state.open[id] = "subagent"
    out:subagent_start({ id = id, kind = "task", description = field.string(input.description) })
  elseif id and name then
    local call = tool.describe({ id = id, name = name, input = block.input }, TOOLS, state.cwd)
    if field.string(input.cmd) then -- Policies look for `command`.
      input.command = input.cmd
    end
    state.open[id] = call.kind
    out:tool_start(call)
  end
end

---@param block table a tool_result block
---@param out agentrun.Out
---@param state table
local function end_tool(block, out, state)
  local id, failed, output = block.tool_use_id, block.is_error == true, field.text(block.content)
  local open = state.open[id]
  if open == "subagent" then
    out:subagent_end(id, failed and "failed" or "finished")
  elseif open then
    local ran = field.table(open == "shell" and json.decode(output))
    failed = failed or ran.exitCode ~= nil and ran.exitCode ~= 0
    out:tool_end({ id = id, error = failed, output = field.string(ran.output) or output })
  end
  if open then
    state.open[id] = nil
  end
end

---@type table<string, agentrun.Map>
local records = {}

function records.system(record, out, state)
  if record.subtype == "init" and field.string(record.session_id) then
    state.cwd = field.string(record.cwd) or state.cwd
    out:session(record.session_id)
  end
end

function records.user(record, out, state)
  local content = field.table(record.message).content
  if not state.prompted then
    state.prompted = true
    out:prompt(field.text(content))
  end
  for _, block in field.objects(content) do
    if block.type == "tool_result" then
      end_tool(block, out, state)
    end
  end
end

function records.assistant(record, out, state)
  local message = field.table(record.message)
  local usage = field.table(message.usage)
  out:turn()
  for _, block in field.objects(message.content) do
    if block.type == "tool_use" then
      start_tool(block, out, state)
    elseif block.type == "text" and field.string(block.text) then
      out:text(block.text)
    end
  end
  out:usage({
    input_tokens = field.count(usage.input_tokens),
    output_tokens = field.count(usage.output_tokens),
    cache_read_tokens = field.count(usage.cache_read_input_tokens),
    cache_write_tokens = field.count(usage.cache_creation_input_tokens),
  })
  -- At the model's output limit it gives no reason.
  state.is_cut = message.stop_reason == json.null and not next(state.open)
end

function records.result(record, out, state)
  local message = field.string(record.error) or "Amp gave no answer"
  if record.is_error == false then
    out:result(field.string(record.result) or "")
  elseif state.is_cut and message:find("^User cancelled") then
    out:fail({ reason = "incomplete", message = "the answer reached the model's output limit" })
  elseif message:find("^User cancelled") or message:find("require user approval") then
    out:fail({ reason = "incomplete", message = message })
  else
    out:fail(failure.classify(message))
  end
  out:done()
end

--- Its server turns a key down before there is any output.
---@param exit agentrun.Exit
---@param out agentrun.Out
---@param state table
local function exited(exit, out, state)
  if not state.prompted and (exit.stderr:find("API key") or exit.stderr:find("User not found")) then
    out:fail({ reason = "auth", message = "Amp's server rejected the key in AMP_API_KEY" })
  elseif exit.stderr:find("WebSocket connection failed") then
    out:fail({ reason = "network", message = "Amp could not open a WebSocket to its server" })
  end
end

---@type agentrun.Adapter
return {
  executable = manifest.executable,
  npm_package = manifest.npm_package,
  private_paths = manifest.private_paths,
  min_version = "0.0.1790142911",
  protocol = "stream-json",
  supports = launch.supports("image", "effort", "max_turns", "max_tokens"),
  resumes_in_place = true,
  session_files = {}, -- Its server keeps them.
  remove_env = { "AMP_*", "PLUGINS" },
  provider = provider,
  command = command,
  map = function(record, out, state)
    local handle = records[record.type]
    if handle then
      state.open = state.open or {}
      handle(record, out, state)
    end
  end,
  exited = exited,
}
