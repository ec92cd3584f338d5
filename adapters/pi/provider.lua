-- Splits the user's pi set-up in two: the address and the secrets, which go to the gateway, and a
-- private copy of the rest, which goes into the sandbox.

local field = require("agentrun.adapter.field")
local json = require("agentrun.json")
local tables = require("agentrun.tables")
local vendors = require("agentrun.adapter.vendors")

local here = (...):match("^(.*)%.")
local pi_login = require(here .. ".login")
local pi_paths = require(here .. ".paths")
local pi_settings = require(here .. ".settings")

local pi_provider = {}

-- The settings that shape model calls. The others name the host's files, programs and proxy.
-- stylua: ignore
local CARRIED_SETTINGS = {
  "compaction", "defaultModel", "defaultThinkingLevel", "defaultTools", "httpIdleTimeoutMs",
  "images", "modelThinkingLevels", "retry", "thinkingBudgets",
}

local CANNOT_ROUTE = "agentrun cannot route pi's provider %s: give it a baseUrl in %s/models.json, "
  .. "with the api openai-completions, openai-responses, anthropic-messages or google-generative-ai"

-- pi tells a subscription's token from a key by its beginning: Anthropic's tokens have this
-- one, and OpenAI's lack the "sk-" of a key.
local OAUTH_PREFIX = "sk-ant-oat01-"

---@param name string
---@return agentrun.adapter.Vendor?
local function find_vendor(name)
  for _, vendor in ipairs(vendors) do
    if vendor.name == name then
      return vendor
    end
  end
end

---@param user agentrun.adapter.PiUser
---@param lookup agentrun.ProviderLookup
---@return string? provider
---@return string? model_or_message
local function choose(user, lookup)
  if lookup.model then
    local name, model = lookup.model:match("^([^/]+)/(.+)$")
    local help = "pi needs --model PROVIDER/MODEL, as `pi --list-models` shows them, not "
    return name, model or help .. lookup.model
  elseif field.string(user.settings.defaultProvider) then
    return user.settings.defaultProvider, field.string(user.settings.defaultModel)
  end
  for _, vendor in ipairs(vendors) do
    if user.logins[vendor.name] or (lookup.env[vendor.variable] or "") ~= "" then
      return vendor.name
    end
  end
  local only = next(user.providers)
  if type(only) == "string" and not next(user.providers, only) then
    return only
  end
  return nil, "pi has no model: give --model PROVIDER/MODEL, or set a key such as ANTHROPIC_API_KEY"
end

--- The entry of a provider's `models` that will be used, and its overrides.
---@param config table
---@param model? string ID[:LEVEL]
---@return table entry
---@return table overrides
local function find_model(config, model)
  local bare, overrides = model and model:match("^(.*):%a+$"), field.table(config.modelOverrides)
  local found
  for _, entry in field.objects(config.models) do
    if not model or entry.id == model then
      found = entry
      break
    elseif entry.id == bare then
      found = entry
    end
  end
  return found or {}, field.table(overrides[found and found.id or model] or overrides[bare])
end

--- The key that the user's files name: that in auth.json, else that in models.json.
---@param provider agentrun.Provider
---@param user agentrun.adapter.PiUser
---@param env table<string, string>
---@return agentrun.CredentialSource? source
---@return string? message why it cannot be used
local function configured_key(provider, user, env)
  local login = field.table(user.logins[provider.name])
  local path = user.folder .. (login.type and "/auth.json" or "/models.json")
  local subject = ("the key for %s in %s "):format(provider.name, path)
  local text = field.string(login.key or field.table(user.providers[provider.name]).apiKey)
  if login.type == "oauth" then
    local source = pi_login.subscription(provider.name)
    return source,
      not source and subject .. "is a subscription login that agentrun cannot carry" or nil
  elseif not text then
    return nil
  elseif pi_settings.variable(text) then
    return { kind = "key", variable = pi_settings.variable(text) }
  end
  local key, problem = pi_settings.expand(text, env, provider.secret_variables)
  if not key then
    return nil, subject .. problem
  end
  return { kind = "key", value = key, source = path }
end

--- Adds the places where the key may be, in pi's order.
---@param provider agentrun.Provider
---@param user agentrun.adapter.PiUser
---@param env table<string, string>
---@return string? message
local function add_credentials(provider, user, env)
  local configured, problem = configured_key(provider, user, env)
  local sources, vendor = { configured }, find_vendor(provider.name)
  if provider.name == "anthropic" then
    table.insert(sources, { kind = "bearer", variable = "ANTHROPIC_AUTH_TOKEN" })
    table.insert(
      sources,
      { kind = "key", variable = "ANTHROPIC_OAUTH_TOKEN", prefix = OAUTH_PREFIX }
    )
  end
  if vendor and vendor.variable then
    table.insert(sources, { kind = "key", variable = vendor.variable })
  end
  for _, source in ipairs(sources) do
    local key = source.value or env[source.variable] or ""
    source.prefix = source.prefix
      or key:find("^sk%-ant%-oat") and OAUTH_PREFIX
      or key:match("^sk%-")
  end
  local variable = configured and configured.variable or vendor and vendor.variable
  local help = variable and "set " .. variable or "give the provider an apiKey in pi's models.json"
  help = vendor and not vendor.variable and "run pi, and in it /login " .. vendor.name or help
  provider.credentials = sources[1] and sources or { vendor and pi_login.subscription(vendor.name) }
  provider.login_help = problem and ("%s (%s)"):format(help, problem) or help
  return not sources[1] and problem or nil
end

--- Any header may be a secret, so the gateway adds them all.
---@param provider agentrun.Provider
---@param owners table[] those that may have headers; a later one wins
---@param env table<string, string>
---@return string? message
local function add_headers(provider, owners, env)
  for _, owner in ipairs(owners) do
    for name, value in pairs(field.table(owner.headers)) do
      local text, problem = pi_settings.expand(tostring(value), env, provider.secret_variables)
      if not text then
        return ("the header %s for %s in pi's models.json %s"):format(name, provider.name, problem)
      end
      provider.headers[tostring(name):lower()] = text
    end
  end
end

--- A copy of an entry of models.json, less what only the gateway may know.
---@param entry table
---@return table
local function without_secrets(entry)
  local copy = tables.merge(entry)
  copy.apiKey, copy.headers, copy.baseUrl = nil, nil, nil
  return copy
end

--- The private models.json entry and settings.json.
---@param name string
---@param user agentrun.adapter.PiUser
---@param base_url? string the user's
---@return string json text, in which a null survives the way to the worker
local function private_copy(name, user, base_url)
  local config = without_secrets(field.table(user.providers[name]))
  local models, overrides = json.array(), {}
  for _, entry in field.objects(config.models) do
    models[#models + 1] = without_secrets(entry)
  end
  for id, entry in pairs(field.table(config.modelOverrides)) do
    overrides[tostring(id)] = without_secrets(field.table(entry))
  end
  config.baseUrl = base_url
  config.models, config.modelOverrides = models[1] and models, next(overrides) and overrides
  local settings = { defaultProvider = name }
  for _, key in ipairs(CARRIED_SETTINGS) do
    settings[key] = user.settings[key]
  end
  return json.encode({ config = config, settings = settings })
end

--- Finds the provider that pi would use.
---@param lookup agentrun.ProviderLookup
---@return agentrun.Provider? provider
---@return string? message
function pi_provider.find(lookup)
  local user, message = pi_settings.read(lookup)
  if not user then
    return nil, message
  end
  local name, model = choose(user, lookup)
  if not name then
    return nil, model
  end
  local config, vendor = field.table(user.providers[name]), find_vendor(name)
  local entry, overrides = find_model(config, model)
  local own_url = field.string(entry.baseUrl) or field.string(config.baseUrl)
  local api = field.string(entry.api) or field.string(config.api)
  local paths = { table.unpack(vendor and vendor.paths or {}) }
  paths[#paths + 1] = pi_paths.by_api[api]
  if not (own_url or vendor) or not paths[1] then
    return nil, CANNOT_ROUTE:format(name, user.folder)
  end

  ---@type agentrun.Provider
  local provider = {
    name = name,
    base_url = own_url or vendor and vendor.base_url or "",
    paths = paths,
    refused_paths = pi_paths.refused,
    credentials = {},
    headers = {},
    secret_variables = {},
    login_help = "",
    settings = private_copy(name, user, own_url),
  }
  message = add_credentials(provider, user, lookup.env)
    or add_headers(provider, { config, overrides, entry }, lookup.env)
  return not message and provider or nil, message
end

--- Adds the private copy, with the placeholder, to pi's command. Runs in the worker.
---@param command agentrun.Command
---@param provider agentrun.TaskProvider
function pi_provider.configure(command, provider)
  local copy, files = json.decode(provider.settings), assert(command.files)
  copy.config.baseUrl = provider.base_url or copy.config.baseUrl
  if provider.kind == "bearer" then
    command.env.ANTHROPIC_AUTH_TOKEN = provider.key
  else
    files["auth.json"] = json.encode({ [provider.name] = pi_login.entry(provider) })
  end
  if
    copy.config.baseUrl
    or copy.config.models
    or copy.config.modelOverrides
    or copy.config.compat
  then
    files["models.json"] = json.encode({ providers = { [provider.name] = copy.config } })
  end
  files["settings.json"] = json.encode(copy.settings)
end

return pi_provider
