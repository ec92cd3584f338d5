-- Splits the user's OpenCode set-up in two: the address and the secrets of one provider, which go
-- to the gateway, and the rest of that provider's entry, which goes into the sandbox.

local field = require("agentrun.adapter.field")
local json = require("agentrun.json")
local saved = require("agentrun.adapter.saved")
local tables = require("agentrun.tables")
local vendors = require("agentrun.adapter.vendors")

local here = (...):match("^(.*)%.")
local paths = require(here .. ".paths")

local opencode_provider = {}

-- The vendors of the catalog that OpenCode knows by the same name, with what its client for each
-- expects after the base URL. With no model named anywhere, the first that has a key is used.
-- So is its `model`, since OpenCode's own choice can be one for speech, images or video.
local VENDORS = {
  { name = "anthropic", model = "claude-sonnet-5-5", suffix = "/v1" },
  { name = "openai", model = "gpt-5.6" },
  { name = "google", model = "gemini-pro-latest", variable = "GOOGLE_GENERATIVE_AI_API_KEY" },
  { name = "deepseek", model = "deepseek-v4-pro" },
  { name = "openrouter", model = "anthropic/claude-sonnet-5.5", suffix = "/v1" },
  { name = "xai", model = "grok-4.7" },
  { name = "mistral", model = "mistral-medium-latest", suffix = "/v1" },
  { name = "groq", model = "openai/gpt-oss-120b" },
  { name = "cerebras", model = "gpt-oss-120b" },
}

local NO_MODEL = "OpenCode has no model: give --model PROVIDER/MODEL, or set a key such as "
  .. "ANTHROPIC_API_KEY"

---@param suffix string
---@return table<string, string>
local function refused_under(suffix)
  local refused = {}
  for path, reason in pairs(paths.refused) do
    refused[suffix .. path] = reason
  end
  return refused
end

---@class agentrun.adapter.OpenCodeUser
---@field config_path string
---@field logins_path string
---@field model? string
---@field providers table<string, any>
---@field logins table<string, any>

---@param lookup agentrun.ProviderLookup
---@return agentrun.adapter.OpenCodeUser? user
---@return string? message
local function read_user(lookup)
  local config_path = saved.folder(lookup, "XDG_CONFIG_HOME", ".config")
    .. "/opencode/opencode.json"
  local logins_path = saved.folder(lookup, "XDG_DATA_HOME", ".local/share") .. "/opencode/auth.json"
  local files = {}
  for index, path in ipairs({ config_path, config_path .. "c", logins_path }) do
    local value, message = saved.settings(lookup, path)
    if message then
      return nil, ("cannot read OpenCode's %s: %s"):format(path, message)
    end
    files[index] = field.table(value)
  end
  local plain, commented, logins = table.unpack(files)
  return {
    config_path = next(commented) and config_path .. "c" or config_path,
    logins_path = logins_path,
    model = field.string(commented.model) or field.string(plain.model),
    providers = tables.merge(field.table(plain.provider), field.table(commented.provider)),
    logins = logins,
  }
end

---@param name string
---@return { base_url: string, suffix: string, variables: string[] }?
local function find_vendor(name)
  local function has_name(vendor)
    return vendor.name == name
  end
  local own, shared = tables.find(VENDORS, has_name), tables.find(vendors, has_name)
  return own
    and shared
    and {
      base_url = shared.base_url,
      suffix = own.suffix or "",
      variables = { shared.variable, own.variable },
    }
end

---@param user agentrun.adapter.OpenCodeUser
---@param env table<string, string>
---@return string? model as PROVIDER/MODEL
local function default_model(user, env)
  local found = tables.find(VENDORS, function(vendor)
    return user.logins[vendor.name]
      or tables.find(assert(find_vendor(vendor.name)).variables, function(variable)
        return (env[variable] or "") ~= ""
      end)
  end)
  if not found then
    return nil
  end
  local own = field.table(field.table(user.providers[found.name]).models)
  local id = not own[found.model] and tables.sorted_keys(own)[1] or found.model
  return ("%s/%s"):format(found.name, id)
end

--- Expands OpenCode's {env:NAME} and {file:PATH}.
---@param text string
---@param user agentrun.adapter.OpenCodeUser
---@param lookup agentrun.ProviderLookup
---@param used string[] gains the name of each variable
---@return string
local function expand(text, user, lookup, used)
  return (
    text:gsub("{(%a+):([^}]+)}", function(kind, name)
      if kind == "env" then
        used[#used + 1] = name
        return lookup.env[name] or ""
      elseif kind == "file" then
        local folder = name:find("^[/~]") and "" or user.config_path:match("^.*/")
        local path = name:find("^~/") and lookup.home .. name:sub(2) or folder .. name
        return (lookup.read_file(path) or ""):match("^%s*(.-)%s*$")
      end
    end)
  )
end

---@param provider agentrun.Provider
---@param variables string[] those that hold the vendor's key
---@param user agentrun.adapter.OpenCodeUser
---@param lookup agentrun.ProviderLookup
local function add_credentials(provider, variables, user, lookup)
  local entry, login = field.table(user.providers[provider.name]), user.logins[provider.name]
  local configured, sources = field.string(field.table(entry.options).apiKey), {}
  local named = configured and configured:match("^{env:([^}]+)}$")
  if configured and not named then
    local value = expand(configured, user, lookup, provider.secret_variables)
    sources[1] = { kind = "key", value = value, source = user.config_path }
  elseif login and not named then
    local value = field.string(field.table(login).key)
    sources[1] = { kind = "key", value = value, source = user.logins_path }
  end
  variables =
    tables.concat({ named }, tables.collect(field.table(entry.env), field.string), variables)
  for _, variable in ipairs(variables) do
    sources[#sources + 1] = { kind = "key", variable = variable }
  end
  provider.credentials = sources
  provider.login_help = (variables[1] and ("set %s, or "):format(variables[1]) or "")
    .. "save an API key with `opencode auth login` (a subscription cannot be carried)"
end

--- A copy of a provider's entry or a model's, less what only the gateway may know.
---@param entry any
---@return table
local function without_secrets(entry)
  local copy = tables.merge(field.table(entry))
  copy.options = tables.merge(field.table(copy.options))
  copy.headers, copy.env = nil, nil
  copy.options.apiKey, copy.options.headers, copy.options.baseURL = nil, nil, nil
  return copy
end

--- Finds the provider that OpenCode would use.
---@param lookup agentrun.ProviderLookup
---@return agentrun.Provider? provider
---@return string? message
function opencode_provider.find(lookup)
  local user, problem = read_user(lookup)
  if not user then
    return nil, problem
  end
  local model = lookup.model or user.model or default_model(user, lookup.env)
  local name = model and model:match("^([^/]+)/.")
  if not name then
    local help = "OpenCode needs --model PROVIDER/MODEL, as `opencode models` shows them, not "
    return nil, model and help .. model or NO_MODEL
  end
  local vendor, entry = find_vendor(name), field.table(user.providers[name])
  local own_url = field.string(field.table(entry.options).baseURL) or field.string(entry.api)
  local url = own_url and expand(own_url, user, lookup, {}) or vendor and vendor.base_url
  if not url then
    local help = "agentrun cannot route OpenCode's provider %s: give it options.baseURL in %s"
    return nil, help:format(name, user.config_path)
  end

  local suffix, copy = not own_url and vendor and vendor.suffix or "", without_secrets(entry)
  copy.options.baseURL, copy.models = own_url and url, {}
  for id, described in pairs(field.table(entry.models)) do
    copy.models[tostring(id)] = without_secrets(described)
  end
  ---@type agentrun.Provider
  local provider = {
    name = name,
    base_url = url,
    paths = tables.collect(paths.passed, function(path)
      return suffix .. path
    end),
    refused_paths = refused_under(suffix),
    credentials = {},
    headers = {},
    secret_variables = {},
    login_help = "",
    settings = json.encode({ entry = copy, model = model, suffix = suffix }),
  }
  add_credentials(provider, vendor and vendor.variables or {}, user, lookup)
  for header, value in pairs(field.table(field.table(entry.options).headers)) do
    provider.headers[tostring(header):lower()] =
      expand(tostring(value), user, lookup, provider.secret_variables)
  end
  return provider
end

--- Adds the provider, with the placeholder, to OpenCode's configuration. Runs in the worker.
---@param config table
---@param provider agentrun.TaskProvider
function opencode_provider.configure(config, provider)
  local settings = json.decode(provider.settings)
  local options = settings.entry.options
  options.apiKey = provider.key
  options.baseURL = provider.base_url and provider.base_url .. settings.suffix or options.baseURL
  config.provider = { [provider.name] = settings.entry }
  config.enabled_providers, config.model = { provider.name }, settings.model
end

return opencode_provider
