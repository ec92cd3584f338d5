-- A conversation's settings as ACP's modes and options, which only the server offers: it stores
-- them with the conversation.

local json = require("agentrun.core.json")
local methods = require("agentrun.client.acp.methods")
local peers = require("agentrun.client.acp.peer")
local tables = require("agentrun.base.tables")

local modes = {}

--- ACP has one list of modes, where the session API has two.
local MODES = {
  { id = "default", name = "Ask", description = "Asks before commands and edits." },
  { id = "acceptEdits", name = "Accept edits", description = "Asks before commands." },
  { id = "bypass", name = "Bypass", description = "Never asks. The sandbox still holds." },
  { id = "plan", name = "Plan", description = "The project is read-only." },
}

--- What Sandbox Agent's own agents call them.
local MODE_ALIASES =
  { build = "default", auto = "default", bypassPermissions = "bypass", ["full-access"] = "bypass" }

--- The setting behind each option. An empty list of values means that any is taken.
local OPTIONS = {
  { id = "model", name = "Model", category = "model", setting = "model" },
  { id = "effort", name = "Effort", category = "thought_level", setting = "variant" },
}

---@param conversation server.Conversation
---@return table
function modes.describe(conversation)
  local settings = conversation.state.settings
  local mode = settings.agentMode == "plan" and "plan" or settings.permissionMode
  local config_options = tables.collect(OPTIONS, function(option)
    local shown = tables.merge(option, { type = "select", options = json.array() })
    shown.setting, shown.currentValue = nil, settings[option.setting] or "default"
    return shown
  end)
  local is_possible = conversation:possible_modes()
  local available = tables.collect(MODES, function(known)
    return is_possible[known.id] and known
  end)
  local offered = { currentModeId = mode, availableModes = available }
  return { modes = offered, configOptions = config_options }
end

---@type table<string, fun(channel: server.Channel, params: table): table?>
modes.METHODS = {}

modes.METHODS["session/set_mode"] = function(channel, params)
  local conversation, id =
    methods.named(channel, params), MODE_ALIASES[params.modeId] or params.modeId
  local ids = tables.collect(MODES, function(mode)
    return mode.id
  end)
  if not tables.index_of(ids, id) then
    peers.refuse(peers.INVALID_PARAMS, "modeId must be one of " .. table.concat(ids, ", "))
  end
  conversation:configure({ agentMode = "build", permissionMode = id })
end

modes.METHODS["session/set_config_option"] = function(channel, params)
  local conversation = methods.named(channel, params)
  local option = tables.find(OPTIONS, function(known)
    return known.id == params.configId
  end)
  if not option or type(params.value) ~= "string" then
    peers.refuse(peers.INVALID_PARAMS, "configId must be model or effort, and value a string")
  end
  conversation:configure({ [assert(option).setting] = params.value ~= "default" and params.value })
  return { configOptions = modes.describe(conversation).configOptions }
end

return modes
