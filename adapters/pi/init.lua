-- The pi coding agent, through `pi --mode json`.

local briefing = require("agentrun.adapter.briefing")
local failure = require("agentrun.adapter.failure")
local field = require("agentrun.adapter.field")
local json = require("agentrun.json")
local launch = require("agentrun.adapter.launch")
local tool = require("agentrun.adapter.tool")

local here = ...
local context = require(here .. ".context")
local login = require(here .. ".login")
local manifest = require(here .. ".manifest")
local providers = require(here .. ".provider")

-- The command -------------------------------------------------------------------------------------

--- pi would otherwise hide the tools behind a search, and expand $NAME or run !COMMAND in a value.
---@param server agentrun.McpServer
---@return table
local function mcp_entry(server)
  if server.url then
    return { exposure = "direct", url = server.url, headers = server.headers }
  end
  local env = {}
  for name, value in pairs(server.env) do
    env[name] = value:gsub("[$!]", "$%0")
  end
  return { exposure = "direct", command = server.command, args = server.args, env = env }
end

---@param pi agentrun.Command
---@param task agentrun.Task
local function add_inputs(pi, task)
  pi.files["APPEND_SYSTEM.md"] =
    briefing.join(launch.instructions(task), task.system_prompt, briefing.output_schema(task))
  local servers = launch.mcp_servers(task, mcp_entry)
  pi.files["mcp.json"] = next(servers) and json.encode({ mcpServers = servers })
  launch.option(pi, "--extension", task.mcp_servers[1] and "builtin:mcp")
  for _, skill in ipairs(task.skills) do
    launch.option(pi, "--skill", skill.path)
  end
end

---@param task agentrun.Task
---@return agentrun.Command
local function command(task)
  -- stylua: ignore
  local pi = {
    "pi", "--offline",
    env = { PI_CODING_AGENT_DIR = task.state_dir },
    files = {},
  }
  if not task.has_user_setup then
    launch.append(pi, { "--no-themes", "--no-prompt-templates" })
  end
  launch.option(pi, "--mode", not task.interactive and "json" or nil)
  add_inputs(pi, task)
  launch.append(
    pi,
    task.keep_session and { "--session-dir", task.state_dir .. "/sessions" } or { "--no-session" }
  )
  launch.option(pi, "--session", task.resume)
  if task.provider then
    providers.configure(pi, task.provider)
  end
  if task.context == "project" then
    launch.append(pi, { "--approve" })
  else
    launch.append(pi, { "--no-approve", "--no-extensions", "--no-skills", "--no-context-files" })
  end
  launch.option(pi, "--model", task.model)
  launch.option(pi, "--thinking", task.effort)
  launch.append(pi, task.args)
  for _, image in ipairs(task.images) do
    launch.append(pi, { "@" .. image.path })
  end
  local prompt = launch.first_prompt(task)
  launch.option(pi, "--", prompt and prompt:gsub("^@", " @")) -- Otherwise it would name a file.
  return pi
end

-- The output --------------------------------------------------------------------------------------

---@type table<string, agentrun.adapter.ToolSpec>
local TOOLS = {
  bash = { kind = "shell", text = "command" },
  read = { kind = "read", path = "path" },
  edit = { kind = "edit", path = "path" },
  write = { kind = "edit", path = "path" },
  grep = { kind = "search", text = "pattern" },
  find = { kind = "search", text = "pattern" },
  ls = { kind = "search", path = "path" },
}

---@param message table
---@return string? name as --model takes it
local function model_name(message)
  local provider, model = field.string(message.provider), field.string(message.model)
  return provider and model and provider .. "/" .. model
end

---@param usage any
---@param model? string
---@param out agentrun.Out
local function report_usage(usage, model, out)
  -- A call that failed before any answer has a usage of zeros.
  if type(usage) == "table" and usage.totalTokens ~= 0 then
    out:usage({
      model = model,
      input_tokens = field.count(usage.input),
      output_tokens = field.count(usage.output),
      cache_read_tokens = field.count(usage.cacheRead),
      cache_write_tokens = field.count(usage.cacheWrite),
      cost_usd = field.amount(field.table(usage.cost).total),
    })
  end
end

--- pi takes --model as a pattern, so a slip of the keyboard can select some other model.
---@param wanted string PROVIDER/MODEL[:LEVEL]
---@param used string
---@param out agentrun.Out
local function check_model(wanted, used, out)
  local exact, lower = used:lower(), wanted:lower()
  if lower ~= exact and lower:match("^(.*):%a+$") ~= exact then
    local message = ("pi chose %s for --model %s; give the model's exact id"):format(used, wanted)
    out:fail({ reason = "usage", message = message, fatal = true })
  end
end

---@type table<string, agentrun.Map>
local records = {}

function records.session(record, out, state)
  state.cwd = field.string(record.cwd) or state.cwd
  if field.string(record.id) then
    out:session(record.id)
  end
end

function records.message_start(record, out, state)
  local message = field.table(record.message)
  if message.role ~= "assistant" then
    return
  end
  if not state.retrying then
    out:turn()
  end
  local used = model_name(message)
  if state.model and used and not state.used_model then
    check_model(state.model, used, out)
  end
  state.used_model, state.retrying = used, false
end

function records.message_end(record, out, state)
  local message = field.table(record.message)
  if message.role == "user" and not state.prompted then
    state.prompted = true
    out:prompt(field.text(message.content))
  elseif message.role == "assistant" then
    local text, stop = field.text(message.content), message.stopReason
    if text ~= "" then
      out:text(text)
    end
    report_usage(message.usage, model_name(message), out)
    -- pi exits 0 whatever happens, so the last of these decides the outcome.
    if stop == "stop" then
      out:result(text)
    elseif stop == "error" then
      out:fail(failure.classify(field.string(message.errorMessage) or "the model call failed"))
    elseif stop == "length" then
      out:fail({ reason = "incomplete", message = "the answer reached the model's output limit" })
    elseif stop == "aborted" then
      out:fail({ reason = "incomplete", message = "pi was interrupted" })
    end
  end
end

--- An entry of a session's file. After pi's own screen, nothing else tells the cost.
function records.message(record, out)
  local message = field.table(record.message)
  if message.role == "assistant" then
    report_usage(message.usage, model_name(message), out)
  end
end

function records.tool_execution_start(record, out, state)
  local id, name = field.string(record.toolCallId), field.string(record.toolName)
  if id and name then
    out:tool_start(tool.describe({ id = id, name = name, input = record.args }, TOOLS, state.cwd))
  end
end

function records.tool_execution_end(record, out)
  if field.string(record.toolCallId) then
    local output = field.text(field.table(record.result).content)
    out:tool_end({ id = record.toolCallId, error = record.isError == true, output = output })
  end
end

function records.auto_retry_start(record, out, state)
  local cause = failure.classify(field.string(record.errorMessage) or "the model call failed")
  state.retrying = true
  failure.retry(out, cause, field.count(record.attempt), field.count(record.maxAttempts))
end

function records.compaction_end(record, out, state)
  report_usage(field.table(record.result).usage, state.used_model, out)
end

function records.agent_settled(_, out)
  out:done()
end

---@type agentrun.Adapter
return {
  executable = manifest.executable,
  npm_package = manifest.npm_package,
  private_paths = manifest.private_paths,
  min_version = "1.10.0",
  protocol = "json",
  conversation = { protocol = "rpc", module = here .. ".conversation", asks = true },
  supports = launch.supports(
    "image",
    "effort",
    "max_turns",
    "max_tokens",
    "max_cost",
    "interactive"
  ),
  session_files = { "sessions/*.jsonl" },
  session_pattern = "_([%x-]+)%.jsonl$",
  maps_session = true,
  side_call_headers = {},
  context = context,
  instruction_files = { "AGENTS.override.md", "AGENTS.md", "CLAUDE.md" },
  remove_env = { "PI_CODING_AGENT_*", "ANTHROPIC_*" },
  provider = providers.find,
  login_import = login.import,
  cloud = login.cloud,
  command = command,
  map = function(record, out, state)
    local handle = records[record.type]
    if handle then
      handle(record, out, state)
    end
  end,
}
