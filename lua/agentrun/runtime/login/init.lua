-- Finds the model's provider and the credential for it, which as a rule only the gateway holds.

local async = require("agentrun.base.async")
local choice = require("agentrun.runtime.login.choice")
local failure = require("agentrun.base.failure")
local host = require("agentrun.base.host")
local import = require("agentrun.runtime.login.import")
local lazy_require = require("agentrun.base.lazy_require")
local scripted = require("agentrun.runtime.login.scripted")
local store = require("agentrun.runtime.login.store")
local system = require("agentrun.core.system")
local tables = require("agentrun.base.tables")
local values = require("agentrun.config.values")

local renewals = lazy_require("agentrun.runtime.login.renewal")
local shared = lazy_require("agentrun.runtime.login.shared")

local login = {}

--- Shorter ones are stand-ins for a server that wants no key, and masking them would spoil text.
local MIN_MASKED_BYTES = 8

---@class agentrun.Login
---@field mode "gateway"|"shared"
---@field provider? agentrun.Provider nil where the runtime logs in to a cloud by itself
---@field url string the upstream
---@field is_vendor? boolean the runtime keeps that URL
---@field placeholder string
---@field credential? string
---@field renewal? agentrun.Renewal for a subscription; it has the credential from then on
---@field kind? string
---@field source? string
---@field variables string[] those that must not enter the sandbox
---@field shared? agentrun.Shared

---@param adapter agentrun.Adapter
---@param config agentrun.Configuration
---@return agentrun.Sources
local function open_sources(adapter, config)
  local imported, unsaved = import(adapter.login_import, config)
  local function read_file(name)
    if unsaved and name == imported then
      return unsaved
    end
    return store.read_file(name)
  end
  return { config = config, read_file = read_file, imported = imported }
end

---@param sources agentrun.Sources
---@return agentrun.ProviderLookup
local function lookup_in(sources)
  return {
    model = sources.config.values.model,
    env = sources.config.steering,
    home = host.home or "/nonexistent",
    read_file = sources.read_file,
    read_json = function(name)
      local text, message = sources.read_file(name)
      if not text then
        return nil, message
      end
      return store.decode(text, name)
    end,
  }
end

--- A saved login never goes to a URL that was merely inherited.
---@param provider agentrun.Provider
---@param config agentrun.Configuration
---@param is_saved boolean
---@return string?
local function chosen_url(provider, config, is_saved)
  local name = provider.base_url_variable
  local counts = choice.is_given(config, name) or not is_saved
  local text = counts and config.steering[name] or ""
  if config.values.base_url or text == "" then
    return config.values.base_url
  end
  local url, message = values.parse.url(text)
  return (failure.unless("usage", url, ("%s: %s"):format(name, message)))
end

--- Nor may the prompt go to the vendor in that URL's place.
---@param provider agentrun.Provider
---@param saved agentrun.Candidate
---@param config agentrun.Configuration
local function reject_inherited_url(provider, saved, config)
  local name = provider.base_url_variable
  local url = (config.steering[name] or ""):gsub("/$", "")
  if url ~= "" and url ~= provider.base_url and not chosen_url(provider, config, true) then
    local message = "%s is set, but the login in %s is not sent there unasked; "
      .. "unset it, or pass --env %s and that endpoint's key"
    failure.raise("auth", message, name, saved.name, name)
  end
end

--- A subscription that is mere data, as in a project's file, never has its program run. One with an
--- API of its own has no other base URL.
---@param provider agentrun.Provider
---@param config agentrun.Configuration
---@return agentrun.CredentialSource[]
local function usable_sources(provider, config)
  return tables.collect(provider.credentials, function(source)
    local subscription = source.subscription
    local is_usable = subscription == nil
      or type(subscription) == "table"
        and type(subscription.describe) == "function"
        and not (subscription.api and chosen_url(provider, config, true))
    return is_usable and source
  end)
end

---@param provider agentrun.Provider
---@param best? agentrun.Candidate
---@param config agentrun.Configuration
---@param redactor agentrun.Redactor
---@return agentrun.Login
local function describe(provider, best, config, redactor)
  local function mask(secret)
    if #secret >= MIN_MASKED_BYTES then
      redactor:add(secret)
    end
  end
  for _, secret in pairs(tables.merge(provider.headers or {}, { best and best.value })) do
    mask(secret)
  end

  if best and best.is_saved then
    reject_inherited_url(provider, best, config)
  end
  local source = best and best.source or {}
  local subscription = best and best.store and source.subscription
  provider = tables.merge(provider, subscription and subscription.api or {})
  local url = chosen_url(provider, config, best ~= nil and best.is_saved) or provider.base_url
  local variables = tables.collect(provider.credentials, function(other)
    return other.variable
  end)
  local found = {
    mode = config.values.credentials or "gateway",
    provider = provider,
    url = url,
    is_vendor = url == provider.base_url and url:find("^https://%a[%w.-]*%.%a+[:/]?") ~= nil,
    placeholder = (source.prefix or "") .. "agentrun-" .. system.random_hex(20),
    credential = best and best.value,
    kind = source.kind,
    source = best and best.name,
    variables = tables.concat(
      variables,
      provider.secret_variables or {},
      { provider.base_url_variable }
    ),
  }
  if best and subscription then
    found.renewal = renewals.new(source, best.store, best.document, mask)
    if subscription.disguise then
      found.placeholder = subscription.disguise(found.placeholder, found.renewal.account)
    end
  end
  return found
end

---@param runtime agentrun.Runtime
---@param cloud { name: string, refusal: string? }
local function reject_cloud(runtime, cloud)
  failure.unless("auth", not cloud.refusal, cloud.refusal)
  local message = "the gateway cannot carry %s's login to %s; pass --credentials shared"
  failure.raise("auth", message, runtime.name, cloud.name)
end

--- Only --base-url outranks a provider that was chosen elsewhere than for this run. A login for the
--- runtime's own vendor does not: the prompt would go where the user did not send it.
---@param cloud agentrun.Cloud
---@param config agentrun.Configuration
---@return boolean
local function is_overruled(cloud, config)
  local is_inherited = config.steering[cloud.source] and not choice.is_given(config, cloud.source)
  return config.values.base_url ~= nil and (cloud.refusal ~= nil or is_inherited == true)
end

--- Rejects the run if the provider needs a credential and there is none. Nothing is refreshed.
---@param runtime agentrun.Runtime
---@param config agentrun.Configuration
---@param redactor agentrun.Redactor
---@return agentrun.Login? login nil for a runtime that names no provider
function login.find(runtime, config, redactor)
  local adapter, is_shared = runtime.adapter, config.values.credentials == "shared"
  local sources = open_sources(adapter, config)
  local cloud = scripted.cloud(adapter, lookup_in(sources))
  if cloud and is_shared and not cloud.refusal then
    return shared.cloud(cloud, config, redactor)
  elseif cloud and not is_overruled(cloud, config) then
    reject_cloud(runtime, cloud)
  end

  local provider = scripted.provider(adapter, lookup_in(sources))
  if not provider then
    local unused = "--base-url: the adapter %s names no provider; leave it out"
    failure.unless("usage", not config.values.base_url, unused:format(runtime.name))
    return nil
  elseif provider.needs_shared and not is_shared then
    reject_cloud(runtime, { name = "its server" })
  end
  local best = choice.best(usable_sources(provider, config), sources)
  if not best and cloud then
    reject_cloud(runtime, cloud)
  elseif not best and provider.credentials[1] then
    local help = provider.login_help or "set its key"
    failure.raise("auth", "%s has no login; %s", runtime.name, help)
  end
  local found = describe(provider, best, config, redactor)
  if is_shared then
    found.shared = shared.direct(found, config)
  end
  return found
end

--- From now on a subscription is refreshed when it is due, beginning here.
---@param found? agentrun.Login
---@param config agentrun.Configuration
---@param halted async.Future ends the wait
function login.keep_fresh(found, config, halted)
  local renewal = found and found.renewal
  if renewal and not config.values.dry_run then
    renewal:enable(config)
    local problem = renewal:update(halted)
    async.sleep(0) -- Lets a signal that has come meanwhile be heard.
    failure.unless(failure.HALTED, not halted.done, "stopped")
    failure.unless("auth", not problem, problem)
  end
end

return login
