-- Turns a conversation's settings into a run's command line. A client chooses the agent, the model
-- and what the agent is told; the server's own options decide what it can reach.

local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local folders = require("agentrun.server.folders")
local history = require("agentrun.run.history")
local json = require("agentrun.core.json")
local lock = require("agentrun.base.lock")
local mcp_config_of = require("agentrun.server.conversation.mcp")
local path = require("agentrun.base.path")
local playback = require("agentrun.run.history.playback")
local preflight = require("agentrun.client.preflight")
local runtimes = require("agentrun.runtime")
local scratches = require("agentrun.base.scratch")
local skills = require("agentrun.server.conversation.skills")
local system = require("agentrun.core.system")
local tables = require("agentrun.base.tables")

local launch = { PATCHES = "patches", ASKING_MODES = { default = true, acceptEdits = true } }

local LATEST_PATCH = "latest.patch"
local MAX_SETTINGS_BYTES, MAX_SETTINGS_DEPTH = 64 * 1024, 8

--- A killed server's run gets 5 seconds to end, and then saves its transcript.
local EARLIER_RUN_PATIENCE_MS = 15000

local NEED_SUPPORT = { mcp_config = "MCP servers", skill = "skills", system_prompt = "plan mode" }

local PLAN_PROMPT = "You are in plan mode, and the project is read-only. "
  .. "Study it and answer with a plan; do not try to change files."

---@class server.Settings
---@field agent string as the client named it
---@field agentMode "build"|"plan"
---@field permissionMode "default"|"plan"|"bypass"|"acceptEdits"
---@field directory string a real path
---@field model? string
---@field variant? string
---@field title? string
---@field mcp? table<string, table>
---@field skills? { sources: table[] }

---@param settings server.Settings
---@return boolean
local function is_planning(settings)
  return settings.agentMode == "plan" or settings.permissionMode == "plan"
end

---@param one server.Settings
---@param other server.Settings
---@return boolean
function launch.is_same_run(one, other)
  return one.model == other.model
    and one.variant == other.variant
    and one.directory == other.directory
    and one.mcp == other.mcp
    and is_planning(one) == is_planning(other)
end

---@param name string
---@param config agentrun.Configuration
---@return agentrun.Runtime
function launch.find_runtime(name, config)
  ---@type boolean, any
  local is_known, runtime = pcall(runtimes.find, name, config.layers)
  if not is_known then
    local known = table.concat(runtimes.names(config.layers), ", ")
    local detail = ("there is no agent %s; use one of %s"):format(name, known)
    error(failure.new("unsupported_agent", detail, { agent = name }))
  end
  runtimes.use_two_way(runtime)
  return runtime
end

---@param value any
---@param levels integer
---@return boolean
local function is_deeper(value, levels)
  for _, item in pairs(type(value) == "table" and value or {}) do
    if levels == 0 or is_deeper(item, levels - 1) then
      return true
    end
  end
  return false
end

--- Why no request of this agent's would reach a client, if none would.
---@param agent server.Agent
---@return string?
function launch.why_unasked(agent)
  local runtime = agent.runtime
  if not (runtime.two_way and runtime.two_way.asks) then
    return runtime.name .. " cannot ask before it acts"
  elseif agent.config.values.permissions == "allow" then
    return "nothing is asked here, since permissions is set to allow"
  end
end

--- Refuses a mode that promises to ask, where nothing would be asked.
---@param agent server.Agent
---@param settings server.Settings
function launch.check_mode(agent, settings)
  local why = launch.ASKING_MODES[settings.permissionMode] and launch.why_unasked(agent)
  if why then
    local detail = why .. "; use a session whose permissionMode is bypass"
    error(failure.new("mode_not_supported", detail, { agent = settings.agent }))
  end
end

--- The mode of a session whose client names none.
---@param agent server.Agent
---@return "default"|"bypass"
function launch.usual_mode(agent)
  return launch.why_unasked(agent) and "bypass" or "default"
end

---@class server.Inspected: server.Agent, client.Launch

--- Reads the configuration as the run will. Refuses what it would, and what a client may not ask.
---@param server server.Server
---@param settings server.Settings
---@return server.Inspected
function launch.inspect(server, settings)
  if is_deeper(settings, MAX_SETTINGS_DEPTH) or #json.encode(settings) > MAX_SETTINGS_BYTES then
    failure.raise("invalid_request", "a session's settings may have at most 64 KiB and 8 levels")
  end
  local asked = { model = settings.model, effort = settings.variant }
  asked.read_only = is_planning(settings) or nil
  local config, given = folders.configure(server, settings.directory, asked)
  local runtime = launch.find_runtime(settings.agent, config)
  preflight.check(config, runtime, given)

  local supports = runtime.adapter.supports or {}
  local wanted = { mcp_config = next(settings.mcp or {}), skill = settings.skills }
  wanted.system_prompt = is_planning(settings) or nil
  for key, what in pairs(NEED_SUPPORT) do
    if wanted[key] and not supports[key] then
      local code = key == "system_prompt" and "mode_not_supported" or "invalid_request"
      failure.raise(code, "%s takes no %s; leave that out", settings.agent, what)
    end
  end
  if wanted.system_prompt then
    local own = config.values.system_prompt
    given.system_prompt = (own and own .. "\n\n" or "") .. PLAN_PROMPT
  end
  if settings.skills then
    skills.check(settings)
  end
  local mcp = wanted.mcp_config and mcp_config_of(settings.mcp, config)
  return { config = config, runtime = runtime, given = given, mcp_config = mcp }
end

--- Two runs must not have one conversation at the same time.
---@param run_id? string
local function await_earlier_run(run_id)
  lock.wait(function()
    return not (run_id and history.is_running(run_id))
  end, system.monotonic_ms() + EARLIER_RUN_PATIENCE_MS, {})
end

--- What the run of a server that was killed has changed and spent. It records that as it stops by
--- itself.
---@param run_id? string
---@return agentrun.Event? changes
---@return agentrun.Event? ending
function launch.outcome_of_orphan(run_id)
  await_earlier_run(run_id)
  local past, latest = run_id and history.folder and history.inspect(run_id), {}
  if past then
    pcall(playback, past, function(event)
      latest[event.type] = event
    end)
  end
  return latest.changes, latest["end"]
end

--- Where in its conversation's folder a run's patch is.
---@param start integer the place of its `start` in the conversation's log
---@return string
function launch.patch_name(start)
  return ("%s/%d.patch"):format(launch.PATCHES, start)
end

--- Files the patch of the run that has just ended under that run's number.
---@param server server.Server
---@param conversation server.Conversation
---@param start integer
function launch.keep_patch(server, conversation, start)
  local folder = server.store:folder_of(conversation.record)
  os.rename(path.join(folder, LATEST_PATCH), path.join(folder, launch.patch_name(start)))
end

---@param server server.Server
---@param conversation server.Conversation
---@return client.Launch
function launch.prepare(server, conversation)
  await_earlier_run(conversation.state.run_id)
  local settings, folder = conversation.state.settings, server.store:folder_of(conversation.record)
  local prepared = launch.inspect(server, settings)
  local given, two_way = prepared.given, prepared.runtime.two_way
  if launch.ASKING_MODES[settings.permissionMode] and not (two_way and two_way.asks) then
    settings.permissionMode = "bypass" -- It was stored so, and has never asked.
  end
  launch.check_mode(prepared, settings)
  failure.need(files.make_folders(path.join(folder, launch.PATCHES)))
  given.patch = path.join(folder, LATEST_PATCH)
  if settings.skills then
    prepared.scratch = failure.need(scratches.create(settings.directory))
    local succeeded, found = pcall(skills.gather, server, conversation, prepared.scratch)
    if not succeeded then
      prepared.scratch:close()
      error(found, 0)
    end
    given.skill = tables.concat(given.skill or {}, found)
  end
  return prepared
end

return launch
