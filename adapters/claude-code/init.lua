-- Claude Code, through `claude -p` with stream-json in both directions, or on its own screen.

local briefing = require("agentrun.adapter.briefing")
local failure = require("agentrun.adapter.failure")
local field = require("agentrun.adapter.field")
local json = require("agentrun.json")
local launch = require("agentrun.adapter.launch")
local tool = require("agentrun.adapter.tool")

local here = ...
local calls = require(here .. ".calls")
local context = require(here .. ".context")
local denial_word = require(here .. ".denials")
local login = require(here .. ".login")
local manifest = require(here .. ".manifest")
local prices = require(here .. ".prices")
local screen = require(here .. ".screen")

-- The command -------------------------------------------------------------------------------------

-- stylua: ignore
local HEADLESS = {
  "-p", "--verbose", "--input-format", "stream-json", "--output-format", "stream-json",
  "--replay-user-messages", "--include-partial-messages", "--forward-subagent-text",
}

---@param task agentrun.Task
---@return string? names
local function withheld_tools(task)
  local names = task.subagents and {} or { "Agent", "Task", "Workflow" }
  if task.network ~= "full" then
    names[#names + 1] = "WebSearch" -- It runs at the vendor's, where no host rule applies.
  end
  if task.network == "none" then
    names[#names + 1] = "WebFetch"
  end
  for _, denial in ipairs(task.denials or {}) do
    names[#names + 1] = denial_word(denial)
  end
  return names[1] and table.concat(names, ",")
end

---@param task agentrun.Task
---@return table
local function user_message(task)
  -- Without client_composed, a leading / runs a command and @path inlines a file.
  return { type = "user", client_composed = true, message = launch.user_message(task) }
end

---@param task agentrun.Task
---@return table<string, string>
local function environment(task)
  local env = {
    CLAUDE_CONFIG_DIR = task.state_dir,
    CLAUDE_CODE_DISABLE_AUTO_MEMORY = "1",
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC = "1",
    CLAUDE_CODE_NO_MODEL_FALLBACK = "1",
    CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL = task.interactive and "1" or nil,
    IS_SANDBOX = "1", -- Otherwise root may not skip the confirmations.
  }
  return env
end

--- A line such as @AGENTS.md names a file beside the original, not beside the private copy.
---@param file agentrun.Instructions
---@return string
local function anchor_imports(file)
  local folder = file.path:match("^(.*/)"):gsub(" ", "\\ ")
  local anchored = ("\n" .. file.text):gsub("\n@([%w._])", function(first)
    return "\n@" .. folder .. first
  end)
  return (file.from_revision or file.is_users) and file.text or anchored:sub(2)
end

---@param server agentrun.McpServer
---@return table
local function mcp_entry(server)
  return server.url and { type = "http", url = server.url, headers = server.headers }
    or { command = server.command, args = server.args, env = server.env }
end

--- Claude Code takes only one addition to its system prompt.
---@param task agentrun.Task
---@return boolean
local function appends_own_prompt(task)
  for _, argument in ipairs(task.args) do
    if argument:find("^%-%-append%-system%-prompt") then
      return true
    end
  end
  return false
end

--- Skills need nothing: they are where Claude Code looks for the user's.
---@param claude agentrun.Command
---@param task agentrun.Task
local function add_inputs(claude, task)
  local function add_file(option, name, content)
    claude.files[name] = content
    launch.option(claude, option, content and task.state_dir .. "/" .. name)
  end
  local servers = launch.mcp_servers(task, mcp_entry)
  add_file("--mcp-config", "mcp.json", next(servers) and json.encode({ mcpServers = servers }))
  if appends_own_prompt(task) then
    claude.files["CLAUDE.md"] = briefing.join(claude.files["CLAUDE.md"], task.system_prompt)
  else
    add_file("--append-system-prompt-file", "system-prompt.md", task.system_prompt)
  end
  launch.option(claude, "--json-schema", task.output_schema and task.output_schema.text)
end

---@param task agentrun.Task
---@return agentrun.Command
local function command(task)
  local claude = {
    "claude",
    env = environment(task),
    stdin = user_message(task),
    files = {
      ["CLAUDE.md"] = launch.instructions(task, anchor_imports),
      -- The proxy decides what WebFetch may reach, and the gateway carries only model calls.
      ["settings.json"] = '{"skipWebFetchPreflight":true}\n',
    },
  }
  if task.interactive then
    claude.files[".claude.json"] = screen.answers(task)
  else
    launch.append(claude, HEADLESS)
  end
  launch.append(claude, { "--dangerously-skip-permissions" })
  launch.option(claude, task.resume and "--resume" or "--session-id", task.session_id)
  if task.provider then
    login.configure(claude, task.provider)
  end
  if not (task.keep_session or task.interactive) then
    launch.append(claude, { "--no-session-persistence" })
  end
  add_inputs(claude, task)
  launch.option(claude, "--disallowedTools", withheld_tools(task))
  if task.context == "project" then
    launch.option(claude, "--setting-sources", "user,project,local")
  else
    -- The "user" is the private folder, so nothing comes from the workdir.
    launch.append(claude, { "--setting-sources", "user", "--strict-mcp-config" })
  end
  launch.option(claude, "--model", task.model)
  launch.option(claude, "--effort", task.effort)
  launch.append(claude, task.args)
  launch.append(claude, task.interactive and screen.first_prompt(task) or {})
  return claude
end

-- The output --------------------------------------------------------------------------------------

---@type table<string, agentrun.adapter.ToolSpec>
local TOOLS = {
  Bash = { kind = "shell", text = "command" },
  Monitor = { kind = "shell", text = "command" },
  Read = { kind = "read", path = "file_path" },
  Edit = { kind = "edit", path = "file_path" },
  Write = { kind = "edit", path = "file_path" },
  NotebookEdit = { kind = "edit", path = "notebook_path" },
  Glob = { kind = "search", text = "pattern" },
  Grep = { kind = "search", text = "pattern" },
  WebFetch = { kind = "fetch", text = "url" },
  WebSearch = { kind = "fetch", text = "query" },
}

---@type table<string, agentrun.Reason>
local REASON_BY_SUBTYPE = { error_max_turns = "turns", error_max_budget_usd = "cost" }

---@param block table a tool_use block
---@param parent? string
---@param out agentrun.Out
---@param state table
local function start_tool(block, parent, out, state)
  local id, name = field.string(block.id), field.string(block.name)
  if not id or not name or name == "SubagentHandback" then
    return
  elseif name == "Agent" or name == "Task" then
    local input = field.table(block.input)
    state.open[id] = "subagent"
    out:subagent_start({
      id = id,
      parent = parent,
      kind = field.string(input.subagent_type) or "general-purpose",
      model = field.string(input.model),
      description = (field.string(input.description) or ""):match("[^\r\n]*"),
    })
  else
    local call = { id = id, name = name, input = block.input, parent = parent }
    state.open[id] = "tool"
    out:tool_start(tool.describe(call, TOOLS, state.cwd))
  end
end

---@param id string
---@param finished boolean
---@param out agentrun.Out
---@param state table
local function end_subagent(id, finished, out, state)
  state.calls:forget(id, out)
  state.open[id] = nil
  out:subagent_end(id, finished and "finished" or "failed")
end

---@param block table a tool_result block
---@param record table
---@param out agentrun.Out
---@param state table
local function end_tool(block, record, out, state)
  local id, failed = block.tool_use_id, block.is_error == true
  local open = state.open[id]
  if open == "subagent" then
    if field.table(record.tool_use_result).status ~= "async_launched" then
      end_subagent(id, not failed, out, state)
    end
  elseif open then
    local output = field.text(block.content)
    local denied = open == "denied"
      or failed and output:find("^<tool_use_error>[^<]*your permission settings") ~= nil
    state.open[id] = nil
    out:tool_end({ id = id, denied = denied, error = failed and not denied, output = output })
  end
end

---@param record table a result record
---@param state table
---@return agentrun.Failure?
local function result_failure(record, state)
  if record.is_error ~= true and record.subtype == "success" then
    local local_command = record.num_turns == 0 and not state.calls.turned
    local message = "Claude Code ran the prompt as a command and never asked the model"
    return local_command and { reason = "incomplete", message = message } or nil
  elseif (field.string(record.terminal_reason) or ""):find("^aborted") then
    return { reason = "incomplete", message = "Claude Code was interrupted" }
  elseif record.subtype == "success" then -- This is how it reports an API error.
    local message = field.string(record.result) or "the model call failed"
    return failure.classify(message, field.count(record.api_error_status))
  end
  return {
    reason = REASON_BY_SUBTYPE[record.subtype] or "incomplete",
    message = field.string(field.table(record.errors)[1]) or "Claude Code gave no answer",
  }
end

---@type table<string, agentrun.Map>
local system = {}

function system.init(record, out, state)
  if state.started then -- It comes again each time background work wakes the agent.
    return
  end
  state.started, state.cwd = true, field.string(record.cwd) or state.cwd
  if field.string(record.session_id) then
    out:session(record.session_id)
  end
  for _, server in field.objects(record.mcp_servers) do
    if server.status == "failed" and field.string(server.name) then
      out:notice("warning", "mcp", ("the MCP server %s failed to start"):format(server.name))
    end
  end
end

function system.api_retry(record, out)
  local status = field.count(record.error_status)
  local problem = status == 401 and "rejected the credential with" or "answered"
  local message = status and ("the model's API %s HTTP %d"):format(problem, status)
    or "the connection to the model's API failed"
  local cause = failure.classify(message, status)
  failure.retry(out, cause, field.count(record.attempt), field.count(record.max_retries))
end

function system.model_fallback(record, out)
  out:notice("warning", "model_fallback", field.string(record.content) or "the model was changed")
end

function system.permission_denied(record, _, state)
  if state.open[record.tool_use_id] == "tool" then
    state.open[record.tool_use_id] = "denied"
  end
end

function system.background_tasks_changed(record, _, state)
  state.background = #field.table(record.tasks) > 0
end

function system.task_notification(record, out, state)
  if state.open[record.tool_use_id] == "subagent" then
    end_subagent(record.tool_use_id, record.status == "completed", out, state)
  end
end

---@type table<string, agentrun.Map>
local records = {}

function records.system(record, out, state)
  local handle = system[record.subtype]
  if handle then
    handle(record, out, state)
  end
end

function records.stream_event(record, out, state)
  state.calls:stream(field.table(record.event), field.string(record.parent_tool_use_id), out)
end

function records.assistant(record, out, state)
  local message, parent = field.table(record.message), field.string(record.parent_tool_use_id)
  if message.model == "<synthetic>" then -- An error in disguise, which the result repeats.
    return
  end
  state.calls:see(message, parent, out)
  for _, block in field.objects(message.content) do
    if block.type == "tool_use" then
      start_tool(block, parent, out, state)
    elseif block.type == "text" and field.string(block.text) then
      out:text(block.text, parent)
    end
  end
end

function records.user(record, out, state)
  local content = field.table(record.message).content
  if record.isReplay == true and not state.prompted then
    state.prompted = true
    out:prompt(field.text(content))
  end
  for _, block in field.objects(content) do
    if block.type == "tool_result" then
      end_tool(block, record, out, state)
    end
  end
end

function records.rate_limit_event(record, _, state)
  local limit = field.table(record.rate_limit_info)
  state.resets_at = limit.status == "rejected" and field.count(limit.resetsAt) or nil
end

function records.result(record, out, state)
  state.calls:total(record, out)
  local cause = result_failure(record, state)
  if cause then
    cause.resets_at = state.resets_at
    out:fail(cause)
  else
    local structured = type(record.structured_output) == "table" and record.structured_output
    out:result(structured or field.string(record.result) or "")
  end
  if not state.background and (field.count(record.queued_turn_count) or 0) == 0 then
    out:done()
  end
end

---@type agentrun.Adapter
return {
  aliases = { "claude" },
  executable = manifest.executable,
  npm_package = manifest.npm_package,
  private_paths = manifest.private_paths,
  min_version = "2.1.358",
  protocol = "stream-json",
  conversation = {
    protocol = "control",
    module = here .. ".conversation",
    asks = true,
  },
  supports = launch.supports("image", "effort", "max_turns", "max_tokens", "interactive"),
  session_files = { "projects/*/*.jsonl", "projects/*/*-*-*-*-*/**" },
  session_pattern = "^projects/[^/]+/([%x-]+)%.jsonl$",
  side_call_headers = { "x-claude-code-agent-id" },
  subagent_tools = { "Agent", "Task", "SendMessage", "Skill", "Workflow" },
  prices = prices,
  context = context,
  instruction_files = { "CLAUDE.md", "AGENTS.md" },
  remove_env = { "ANTHROPIC_*", "CLAUDE_*", "CLAUDECODE" },
  provider = login.provider,
  cloud = login.cloud,
  command = command,
  map = function(record, out, state)
    local handle = records[record.type]
    if handle then
      state.open, state.calls = state.open or {}, state.calls or calls.new()
      handle(record, out, state)
    end
  end,
  finish = function(out, state)
    if state.calls then
      state.calls:flush(out)
    end
  end,
}
