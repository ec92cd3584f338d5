-- DeepSeek Harness, through its headless profile. Newer versions print JSON. Older ones print only
-- the answer, and say on stderr what went wrong.

local briefing = require("agentrun.adapter.briefing")
local failure = require("agentrun.adapter.failure")
local field = require("agentrun.adapter.field")
local json = require("agentrun.json")
local launch = require("agentrun.adapter.launch")
local saved = require("agentrun.adapter.saved")
local tool = require("agentrun.adapter.tool")

local here = ...
local manifest = require(here .. ".manifest")
local paths = require(here .. ".paths")

-- The command -------------------------------------------------------------------------------------

-- Plugins that call the vendor beside the task, or tell it about the session.
local CHATTY_PLUGINS = {
  "session-title-llm",
  "session-telemetry-otel",
  "session-log-deepseek",
  "plugin-package-inventory-deepseek",
  "tool-web",
}

local SUBAGENT_PLUGINS = {
  "tool-subagent",
  "tool-subagent-fork",
  "tool-subagent-control",
  "tool-subagent-list-agents",
  "tool-workflow",
  "tool-ralph",
}

local EFFORTS = { off = true, low = true, high = true, max = true }

--- 0.1.7 is the oldest version that is known to have --json.
---@param version? string
---@return boolean
local function prints_only_text(version)
  local minor, patch = (version or ""):match("^0%.([01])%.(%d+)")
  return minor == "0" or minor == "1" and tonumber(patch) < 7
end

---@param server agentrun.McpServer
---@return table
local function mcp_plugin(server)
  local config = server.url
      and { transport = "streamable-http", url = server.url, headers = server.headers }
    or {
      transport = "stdio",
      command = server.command,
      args = json.array(server.args),
      env = server.env,
    }
  config.serverName = server.name
  return { id = "mcp-" .. server.name, name = "@deepseek-ai/dsh-mcp-client", config = config }
end

--- Changes to the profile's list of plugins. dsh skips an id that it does not have.
---@param task agentrun.Task
---@return table[]
local function patch_for(task)
  local patch, disabled = {}, {}
  local function configure(id, config)
    patch[#patch + 1] = { id = id, config = config }
  end
  launch.append(disabled, CHATTY_PLUGINS)
  launch.append(disabled, task.subagents and {} or SUBAGENT_PLUGINS)
  if task.context ~= "project" then
    launch.append(disabled, { "skill-filesystem" })
    -- With no names to look for, it loads only the AGENTS.md in its private home.
    configure("agent-instructions", {
      maxBytes = 1 << 20,
      instructionFileCandidates = json.array(),
      localInstructionFileCandidates = json.array(),
    })
  end
  for _, id in ipairs(disabled) do
    patch[#patch + 1] = { id = id, disabled = true }
  end
  for _, server in ipairs(task.mcp_servers) do
    patch[#patch + 1] = { insert = { mcp_plugin(server) } }
  end
  if task.model then
    configure("agent-default-model", { provider = "deepseek-official", model = task.model })
  end
  if task.effort then
    configure("llm-deepseek", { reasoningEffort = task.effort })
  end
  if prints_only_text(task.version) then
    -- It reads no standard input, and an argument would show the prompt and limit its size.
    configure("headless-runner", { task = task.prompt })
  end
  return patch
end

---@param task agentrun.Task
---@return agentrun.Command?, string?
local function command(task)
  if task.effort and not EFFORTS[task.effort] then
    return nil, "dsh takes --effort off, low, high or max, not " .. task.effort
  elseif task.needs_session and prints_only_text(task.version) and not task.conversation then
    local refusal = "dsh %s cannot go on with a session, which --session-dir and --attempts need; "
    return nil, refusal:format(task.version) .. "leave them out, or upgrade it to 0.1.7 or later"
  end
  -- stylua: ignore
  local dsh = {
    "dsh", "--profile", "headless", "--patch", task.state_dir .. "/patch.yml",
    env = {
      DSH_HOME = task.state_dir,
      DSH_AGENTS_HOME = task.state_dir .. "/agents",
      DSH_PERMISSION_MODE = "danger-full-access",
      DSH_TELEMETRY_DISABLED = "1",
      DEEPSEEK_API_KEY = task.provider and task.provider.key,
      DEEPSEEK_BASE_URL = task.provider and task.provider.base_url,
    },
    files = {
      ["patch.yml"] = json.encode(patch_for(task)),
      ["AGENTS.md"] = briefing.all(task, launch.instructions(task)),
    },
  }
  launch.append(dsh, task.args)
  if prints_only_text(task.version) then
    dsh.protocol, dsh.stdin = "text", ""
    launch.append(dsh, { "(the task is in the patch)" })
  else
    dsh.protocol = "json"
    launch.append(dsh, { "--json" })
    launch.option(dsh, "--session-id", task.resume and "session-" .. task.resume)
    launch.append(dsh, { "-" })
  end
  return dsh
end

-- Failures ----------------------------------------------------------------------------------------

---@type table<string, { reason: agentrun.Reason, retryable?: boolean }>
local FAILURE_BY_CODE = {
  AUTH = { reason = "auth" },
  MISSING_CREDENTIAL = { reason = "auth" },
  RATE_LIMIT = { reason = "rate_limit" },
  QUOTA = { reason = "credit", retryable = false },
  SERVER = { reason = "model", retryable = true },
  TRANSPORT = { reason = "network" },
  TIMEOUT = { reason = "network" },
  STREAM_CLOSED = { reason = "network" },
  EMPTY_RESPONSE = { reason = "incomplete" },
}

---@param code string
---@param message string
---@param status? integer
---@return agentrun.Failure
local function classify(code, message, status)
  local cause, known =
    failure.classify(("%s: %s"):format(code, message), status), FAILURE_BY_CODE[code]
  if known and cause.reason ~= "credit" then
    cause.reason, cause.retryable = known.reason, known.retryable
  end
  return cause
end

-- Output as JSON ----------------------------------------------------------------------------------

---@type table<string, agentrun.adapter.ToolSpec>
local TOOLS = {
  bash = { kind = "shell", text = "command" },
  read = { kind = "read", path = "file_path" },
  read_image = { kind = "read", path = "file_path" },
  edit = { kind = "edit", path = "file_path" },
  write = { kind = "edit", path = "file_path" },
  glob = { kind = "search", text = "pattern" },
  grep = { kind = "search", text = "pattern" },
}

---@type table<string, agentrun.Map>
local phases = {}

function phases.step_start(_, out)
  out:turn()
end

function phases.step_end(record, out, state)
  if type(record.usage) == "table" then
    out:usage({
      model = state.model,
      input_tokens = field.count(record.usage.inputTokens),
      output_tokens = field.count(record.usage.outputTokens),
      cache_read_tokens = field.count(record.usage.cacheReadTokens),
      cache_write_tokens = field.count(record.usage.cacheWriteTokens),
    })
  end
end

function phases.turn_end(record, out, state)
  local reason = field.table(record.reason)
  local cause = field.table(reason.error)
  state.completed = reason.kind == "completed"
  if reason.kind == "error" then
    local message = field.string(cause.message) or "the model call failed"
    out:fail(classify(field.string(cause.code) or "ERROR", message, field.count(cause.status)))
  elseif not state.completed then
    local kind = field.string(reason.kind) or "unknown"
    out:fail({ reason = "incomplete", message = "turn_end reason: " .. kind })
  end
end

---@type table<string, agentrun.Map>
local records = {}

function records.session(record, out, state)
  state.cwd = field.string(record.cwd) or state.cwd
  if field.string(record.sessionId) then
    out:session((record.sessionId:gsub("^session%-", "")))
  end
end

function records.status(record, out, state)
  local handle = phases[record.phase]
  if handle then
    handle(record, out, state)
  end
end

function records.text(record, out)
  if (field.string(record.text) or "") ~= "" then
    out:text(record.text)
  end
end

function records.tool_call(record, out, state)
  local id, name = field.string(record.callId), field.string(record.tool)
  if id and name then
    state.shells[id] = name == "bash" or nil
    out:tool_start(tool.describe({ id = id, name = name, input = record.input }, TOOLS, state.cwd))
  end
end

--- A command that failed is "completed" too, with a last line that says how it ended.
function records.tool_result(record, out, state)
  local id, output = field.string(record.callId), field.string(record.result)
  if id then
    local last = state.shells[id] and (output or ""):sub(-60) or ""
    local ended_badly = last:find("\n%[exit code: [1-9]%d*%]$")
      or last:find("\n%[killed by signal: %w+%]$")
    state.shells[id] = nil
    out:tool_end({
      id = id,
      error = record.status == "error" or ended_badly ~= nil,
      output = output,
    })
  end
end

--- It follows a failed turn too.
function records.final(record, out, state)
  if state.completed then
    out:result(field.string(record.text) or "")
  end
  out:done()
end

function records.error(record, out)
  out:fail({ reason = "crashed", message = field.string(record.message) or "dsh failed" })
end

-- Output as text ----------------------------------------------------------------------------------

--- A recording does not say which version made it, but its first line does.
---@param line string
---@param _ agentrun.Out
---@param state table
---@return boolean
local function map_line(line, _, state)
  if not state.protocol then
    local first = field.table(json.decode(line))
    state.protocol = (first.type == "session" or first.type == "error") and "json" or "text"
  end
  if state.protocol == "text" then
    state.lines = state.lines or {}
    table.insert(state.lines, line)
  end
  return state.protocol == "text"
end

---@param exit agentrun.Exit
---@param out agentrun.Out
---@param state table
local function exited(exit, out, state)
  if state.protocol == "json" then
    return
  end
  local text = table.concat(state.lines or {}, "\n")
  local code, message = ("\n" .. exit.stderr):match(".*\ndsh: ([%u%d_]+): (.*%S)")
  if text ~= "" then
    out:text(text)
  end
  if exit.code == 0 then
    out:result(text)
  elseif code then
    out:fail(classify(code, message))
  elseif exit.code == 1 and text ~= "" then
    local why = "dsh stopped before the end of its answer, as it does at the model's output limit"
    out:fail({ reason = "incomplete", message = why })
  end
end

---@type agentrun.Adapter
return {
  executable = manifest.executable,
  npm_package = manifest.npm_package,
  npm_peers = manifest.npm_peers,
  private_paths = manifest.private_paths,
  min_version = "0.1.0",
  needs_version = true,
  supports = launch.supports("effort"),
  resumes_in_place = true,
  session_files = { "sessions/**" },
  side_call_headers = {}, -- Text shows no turns, so the gateway counts every call as one.
  instruction_files = { "AGENTS.md", "CLAUDE.md" },
  remove_env = { "DSH_*", "DEEPSEEK_*" },
  provider = function(lookup)
    local file = saved.folder(lookup, "DSH_HOME", ".dsh") .. "/.env"
    return {
      name = "deepseek",
      base_url = "https://api.deepseek.com",
      base_url_variable = "DEEPSEEK_BASE_URL",
      paths = paths.passed,
      refused_paths = paths.refused,
      credentials = saved.key_sources(lookup, "DEEPSEEK_API_KEY", file),
      login_help = "set DEEPSEEK_API_KEY",
    }
  end,
  command = command,
  map_line = map_line,
  map = function(record, out, state)
    local handle = records[record.type]
    if handle then
      state.shells = state.shells or {}
      handle(record, out, state)
    end
  end,
  exited = exited,
}
