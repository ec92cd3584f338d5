-- Claude Code's logins: keys, a Claude subscription, and the clouds that it can use in their place.

local clouds = require("agentrun.adapter.clouds")
local field = require("agentrun.adapter.field")
local json = require("agentrun.json")
local saved = require("agentrun.adapter.saved")
local tables = require("agentrun.tables")

local here = (...):match("^(.*)%.")
local paths = require(here .. ".paths")

local claude_login = {}

local API = "https://api.anthropic.com"
local NEVER_MS = 4102444800 * 1000

---@type agentrun.CredentialSource
local SUBSCRIPTION = {
  kind = "subscription",
  file = "~/.claude/.credentials.json",
  folder_variable = "CLAUDE_CONFIG_DIR",
  field = { "claudeAiOauth", "accessToken" },
  prefix = "sk-ant-oat01-",
  subscription = {
    keychain_service = "Claude Code-credentials",
    help = "run `claude auth login`",
    describe = function(document)
      local login = document.claudeAiOauth
      return {
        expires_ms = field.time(login.expiresAt),
        secrets = { field.string(login.refreshToken) },
        account = {
          scopes = login.scopes,
          subscriptionType = login.subscriptionType,
          rateLimitTier = login.rateLimitTier,
        },
      }
    end,
    -- `claude auth status` refreshes too, but may exit before it has saved the new token.
    -- stylua: ignore
    refresh = {
      "claude", "-p", "--verbose", "--input-format", "stream-json", "--output-format",
      "stream-json", "--setting-sources", "", "--strict-mcp-config", "--no-session-persistence",
      stdin = '{"type":"control_request","request_id":"1","request":{"subtype":"initialize"}}\n',
      env = { CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC = "1" },
    },
  },
}

--- The kind of a key is the variable that gets the placeholder.
local KEY_VARIABLES = { "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN" }

--- The variables that the user's settings give Claude Code.
---@param lookup agentrun.ProviderLookup
---@return table<string, any> env
---@return string file
local function settings_env(lookup)
  local file = saved.folder(lookup, "CLAUDE_CONFIG_DIR", ".claude") .. "/settings.json"
  return field.table(field.table(saved.settings(lookup, file)).env), file
end

--- The key that a login to the Console has saved.
---@param lookup agentrun.ProviderLookup
---@return agentrun.CredentialSource
local function console_key(lookup)
  local file = saved.folder(lookup, "CLAUDE_CONFIG_DIR", "") .. "/.claude.json"
  local key = field.string(field.table(lookup.read_json(file)).primaryApiKey)
  return { kind = "ANTHROPIC_API_KEY", value = key, source = file }
end

--- An endpoint in the user's settings gets the key beside it, and never a login to Anthropic.
---@param lookup agentrun.ProviderLookup
---@return agentrun.Provider?, string?
function claude_login.provider(lookup)
  local env, file = settings_env(lookup)
  local url = (field.string(env.ANTHROPIC_BASE_URL) or ""):gsub("/+$", "")
  local own_url = url ~= "" and url ~= API and url or nil
  if own_url and not own_url:find("^https?://[^/%s]%S*$") then
    return nil, ("ANTHROPIC_BASE_URL in %s is not an http or https URL; correct it"):format(file)
  end
  local sources = {}
  for _, name in ipairs(KEY_VARIABLES) do
    local deliberate = name == "CLAUDE_CODE_OAUTH_TOKEN" or nil
    if not (own_url and deliberate) then
      table.insert(sources, { kind = name, variable = name, deliberate = deliberate })
    end
    table.insert(sources, { kind = name, value = field.string(env[name]), source = file })
  end
  return {
    name = "anthropic",
    base_url = own_url or API,
    base_url_variable = "ANTHROPIC_BASE_URL",
    paths = paths.passed,
    refused_paths = paths.refused,
    credentials = tables.concat(sources, own_url and {} or { SUBSCRIPTION, console_key(lookup) }),
    secret_variables = KEY_VARIABLES,
    login_help = own_url and ("set ANTHROPIC_API_KEY for the endpoint in %s"):format(file)
      or "run `claude auth login`, or set ANTHROPIC_API_KEY or CLAUDE_CODE_OAUTH_TOKEN",
    settings = own_url,
  }
end

--- Hands the placeholder to Claude Code. As a login file, it keeps the plan's own default model.
---@param command agentrun.Command
---@param provider agentrun.TaskProvider
function claude_login.configure(command, provider)
  command.env.ANTHROPIC_BASE_URL = provider.base_url or provider.settings
  if provider.kind ~= "subscription" then
    command.env[provider.kind] = provider.key
    return
  end
  local login = field.table(provider.account)
  login.accessToken, login.expiresAt = provider.key, NEVER_MS
  command.files[".credentials.json"] = json.encode({ claudeAiOauth = login })
end

---@type { switch: string, find: fun(lookup: agentrun.ProviderLookup): agentrun.Cloud }[]
local CLOUDS = {
  {
    switch = "CLAUDE_CODE_USE_MANTLE",
    find = function(lookup)
      return clouds.mantle(lookup, clouds.first(lookup.env, "ANTHROPIC_BEDROCK_MANTLE_BASE_URL"))
    end,
  },
  {
    switch = "CLAUDE_CODE_USE_BEDROCK",
    find = function(lookup)
      return clouds.bedrock(lookup, clouds.first(lookup.env, "ANTHROPIC_BEDROCK_BASE_URL"))
    end,
  },
  {
    switch = "CLAUDE_CODE_USE_VERTEX",
    find = function(lookup)
      local region = clouds.first(lookup.env, "CLOUD_ML_REGION") or "us-east5"
      return clouds.vertex(region, clouds.first(lookup.env, "ANTHROPIC_VERTEX_BASE_URL"))
    end,
  },
  {
    switch = "CLAUDE_CODE_USE_FOUNDRY",
    find = function(lookup)
      local url = clouds.first(lookup.env, "ANTHROPIC_FOUNDRY_BASE_URL")
        or ("https://%s.services.ai.azure.com"):format(lookup.env.ANTHROPIC_FOUNDRY_RESOURCE or "")
      local urls = { url, "https://login.microsoftonline.com" }
      return { name = "Microsoft Foundry", urls = urls, variables = { "AZURE_*" } }
    end,
  },
}

--- Not all of ANTHROPIC_*: a key for Anthropic's own API stays outside.
-- stylua: ignore
local CLOUD_SETTINGS = {
  "ANTHROPIC_BEDROCK_*", "ANTHROPIC_VERTEX_*", "ANTHROPIC_FOUNDRY_*", "ANTHROPIC_DEFAULT_*",
  "ANTHROPIC_MODEL", "ANTHROPIC_SMALL_FAST_*", "ANTHROPIC_CUSTOM_HEADERS", "CLAUDE_CODE_SKIP_*",
}

--- The switches that are known to choose no provider.
local FEATURES = { "CCR_V2", "COWORK_PLUGINS", "NATIVE_FILE_SEARCH", "POWERSHELL_TOOL" }

--- The switches that are on and may choose a provider.
---@param env table<string, any>
---@return string[]
local function switches_in(env)
  return tables.collect(tables.sorted_keys(env), function(name)
    local word = tostring(name):match("^CLAUDE_CODE_USE_(.+)")
    return word
      and not tables.index_of(FEATURES, word)
      and clouds.is_on(tostring(env[name]))
      and name
  end)
end

--- Claude Code's own settings do not enter the sandbox, and nor would a choice made in them.
---@param lookup agentrun.ProviderLookup
---@return agentrun.Cloud?
local function chosen_in_settings(lookup)
  local env, file = settings_env(lookup)
  for _, name in ipairs(switches_in(env)) do
    if not lookup.env[name] then
      local remedy = ("export it with its settings, or pass --env %s=0"):format(name)
      return clouds.unsupported(("%s in %s"):format(name, file), remedy)
    end
  end
end

---@param lookup agentrun.ProviderLookup
---@return agentrun.Cloud?
function claude_login.cloud(lookup)
  local switches = switches_in(lookup.env)
  local chosen = tables.collect(CLOUDS, function(known)
    return tables.index_of(switches, known.switch) and known
  end)
  for _, name in ipairs(switches) do
    local known = tables.find(chosen, function(other)
      return other.switch == name
    end)
    if not known then
      return clouds.unsupported(name, "unset it, or pass --base-url")
    elseif not tables.index_of({ "1", "true", "yes", "on" }, lookup.env[name]:lower()) then
      return clouds.unsupported(name, "set it to 1 or 0")
    end
  end
  if not chosen[1] then
    return chosen_in_settings(lookup)
  end
  local cloud = chosen[1].find(lookup)
  cloud.source = chosen[1].switch
  cloud.variables = tables.concat(cloud.variables, switches, CLOUD_SETTINGS)
  return cloud
end

return claude_login
