-- OpenCode, through `opencode run --format json`.

local briefing = require("agentrun.adapter.briefing")
local failure = require("agentrun.adapter.failure")
local field = require("agentrun.adapter.field")
local json = require("agentrun.json")
local launch = require("agentrun.adapter.launch")
local tool = require("agentrun.adapter.tool")

local here = ...
local context = require(here .. ".context")
local manifest = require(here .. ".manifest")
local providers = require(here .. ".provider")

-- The command -------------------------------------------------------------------------------------

---@param server agentrun.McpServer
---@return table
local function mcp_server(server)
  if server.url then
    return { type = "remote", url = server.url, headers = server.headers, oauth = false }
  end
  local program = { server.command, table.unpack(server.args or {}) }
  return { type = "local", command = program, environment = server.env }
end

---@param task agentrun.Task
---@return table
local function configuration(task)
  local config = {
    share = "disabled",
    snapshot = false,
    agent = { title = { disable = true } },
    mcp = launch.mcp_servers(task, mcp_server),
    permission = {
      task = not task.subagents and "deny" or nil,
      webfetch = task.network == "none" and "deny" or nil,
      websearch = task.network ~= "full" and "deny" or nil,
    },
  }
  if task.provider then
    providers.configure(config, task.provider)
  end
  return config
end

---@param task agentrun.Task
---@return table<string, string>
local function environment(task)
  local env = {
    XDG_CONFIG_HOME = task.state_dir .. "/config",
    XDG_DATA_HOME = task.state_dir .. "/data",
    XDG_STATE_HOME = task.state_dir .. "/state",
    -- Unlike a file's, these settings outrank the project's.
    OPENCODE_CONFIG_CONTENT = json.encode(configuration(task)),
  }
  local disabled = { "AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD" }
  if task.context ~= "project" then
    launch.append(disabled, { "PROJECT_CONFIG", "CLAUDE_CODE", "EXTERNAL_SKILLS" })
  end
  for _, feature in ipairs(disabled) do
    env["OPENCODE_DISABLE_" .. feature] = "1"
  end
  return env
end

---@param task agentrun.Task
---@return string? refusal
local function screen_refusal(task)
  if task.images[1] then
    return "OpenCode's screen takes no --image; mention the file there with @"
  elseif task.effort then
    return "OpenCode's screen takes no --effort; choose a variant there with Ctrl-T"
  elseif task.resume and launch.first_prompt(task) then
    return "OpenCode's screen drops the prompt when it resumes; type it there"
  end
end

---@param task agentrun.Task
---@return agentrun.Command?, string?
local function command(task)
  local refusal = task.interactive and screen_refusal(task)
  if refusal then
    return nil, refusal
  end
  local opencode = {
    "opencode",
    env = environment(task),
    files = {
      ["config/opencode/AGENTS.md"] = briefing.all(task, launch.instructions(task)),
      -- At each start it installs its plugin library into this folder, which no run needs.
      ["config/opencode/.npmrc"] = "offline=true\n",
    },
  }
  launch.append(opencode, task.interactive and {} or { "run", "--format", "json" })
  launch.append(opencode, { "--auto", task.context ~= "project" and "--pure" or nil })
  launch.append(opencode, { launch.first_prompt(task) and "--prompt=" .. task.prompt })
  if task.resume and not task.resume:find("^ses_") then
    launch.append(opencode, { "--continue" }) -- Its screen tells nobody a session's own id.
  else
    launch.option(opencode, "--session", task.resume)
  end
  launch.option(opencode, "--model", task.model)
  launch.option(opencode, "--variant", task.effort)
  for _, image in ipairs(task.images) do
    launch.append(opencode, { "--file=" .. image.path })
  end
  launch.append(opencode, task.args)
  return opencode
end

-- The output --------------------------------------------------------------------------------------

--- OpenCode asks again at once and for ever when a stream ends early.
local MAX_BROKEN_STREAMS = 3

---@type table<string, agentrun.adapter.ToolSpec>
local TOOLS = {
  bash = { kind = "shell", text = "command" },
  read = { kind = "read", path = "filePath" },
  edit = { kind = "edit", path = "filePath" },
  write = { kind = "edit", path = "filePath" },
  apply_patch = { kind = "edit" },
  glob = { kind = "search", text = "pattern" },
  grep = { kind = "search", text = "pattern" },
  webfetch = { kind = "fetch", text = "url" },
  websearch = { kind = "fetch", text = "query" },
}

---@param part table a step-finish part
---@param model? string
---@param out agentrun.Out
local function report_usage(part, model, out)
  local tokens = field.table(part.tokens)
  local cache, output = field.table(tokens.cache), field.count(tokens.output)
  -- A stream that broke off has no total, and zeros for the rest.
  if field.count(tokens.total) then
    out:usage({
      model = model,
      input_tokens = field.count(tokens.input),
      output_tokens = output and output + (field.count(tokens.reasoning) or 0),
      cache_read_tokens = field.count(cache.read),
      cache_write_tokens = field.count(cache.write),
      cost_usd = field.amount(part.cost),
    })
  end
end

---@param out agentrun.Out
---@param state table
local function note_broken_stream(out, state)
  local cause = { reason = "network", message = "the model's stream ended early" }
  state.broken_streams = (state.broken_streams or 0) + 1
  if state.broken_streams < MAX_BROKEN_STREAMS then
    return failure.retry(out, cause)
  end
  cause.fatal = true
  out:fail(cause)
end

---@type table<string, agentrun.Map>
local records = {}

function records.step_start(_, out, state)
  if state.in_step then
    failure.retry(out, { reason = "network", message = "the model's stream broke off" })
  elseif not state.broken_streams then
    out:turn()
  end
  state.in_step, state.texts = true, {}
end

function records.text(record, out, state)
  local text = field.string(field.table(record.part).text)
  if text then
    state.texts[#state.texts + 1] = text
    out:text(text)
  end
end

--- It comes only once the tool has ended.
function records.tool_use(record, out, state)
  local part = field.table(record.part)
  local id, name, call = field.string(part.callID), field.string(part.tool), field.table(part.state)
  if not (id and name) then
    return
  end
  local failed, input = call.status == "error", field.table(call.input)
  if name == "task" then
    local kind, description = field.string(input.subagent_type), field.string(input.description)
    out:subagent_start({ id = id, kind = kind, description = description })
    return out:subagent_end(id, failed and "failed" or "finished")
  end
  local output = field.string(call.output) or field.string(call.error)
  local denied = failed and (output or ""):find("^The user [%a ]+ this specific tool call") ~= nil
  local exited_badly = name == "bash" and field.table(call.metadata).exit ~= 0
  failed = not denied and (failed or exited_badly or name == "invalid")
  out:tool_start(tool.describe({ id = id, name = name, input = call.input }, TOOLS, state.cwd))
  out:tool_end({ id = id, error = failed, denied = denied, output = output })
end

--- There is no closing record, so the last of these decides the outcome.
function records.step_finish(record, out, state)
  local part = field.table(record.part)
  report_usage(part, state.model, out)
  state.in_step = false
  if part.reason == "unknown" then
    return note_broken_stream(out, state)
  end
  state.broken_streams = nil
  if part.reason == "stop" then
    out:result(table.concat(state.texts, "\n"))
  elseif part.reason == "length" then
    out:fail({ reason = "incomplete", message = "the answer reached the model's output limit" })
  elseif part.reason == "content-filter" then
    out:fail({ reason = "model", message = "the vendor's filter stopped the answer" })
  end
end

function records.error(record, out, state)
  local cause = field.table(record.error)
  local data = field.table(cause.data)
  local message = field.string(data.message) or field.string(cause.name) or "the model call failed"
  if message:find("^Unexpected server error") and state.in_step == nil then
    message = message .. " OpenCode says this of a model that it does not know."
  end
  out:fail(failure.classify(message, field.count(data.statusCode)))
end

---@type agentrun.Adapter
return {
  executable = manifest.executable,
  npm_package = manifest.npm_package,
  private_paths = manifest.private_paths,
  min_version = "1.19.5",
  protocol = "json",
  conversation = {
    protocol = "acp",
    module = here .. ".conversation",
    asks = true,
    supports = { effort = false, max_turns = false, max_tokens = false, max_cost = false },
  },
  supports = launch.supports(
    "image",
    "effort",
    "max_turns",
    "max_tokens",
    "max_cost",
    "interactive"
  ),
  side_call_headers = { "x-parent-session-id" },
  subagent_tools = { "task" },
  -- Its grep and glob tools would try to download it, and fail.
  needs_programs = { rg = "ripgrep" },
  resumes_in_place = true,
  session_files = { "data/opencode/opencode.db", "data/opencode/opencode.db-wal" },
  context = context,
  instruction_files = { "AGENTS.md", "CLAUDE.md" },
  remove_env = { "OPENCODE_*", "ANTHROPIC_*", "OPENAI_*" },
  provider = providers.find,
  command = command,
  map = function(record, out, state)
    if not state.session and field.string(record.sessionID) then
      state.session = record.sessionID
      out:session(state.session)
    end
    local handle = records[record.type]
    if handle then
      state.texts = state.texts or {}
      handle(record, out, state)
    end
  end,
}
