-- Finds an adapter's provider and cloud. A built-in adapter's functions are called here, and a
-- script's in its worker; config/adapter.lua has made sure that no project's file has any.

local client = require("agentrun.worker.client")
local failure = require("agentrun.base.failure")
local lazy_require = require("agentrun.base.lazy_require")
local tables = require("agentrun.base.tables")

local adapter_fields = lazy_require("agentrun.config.adapter")

local scripted = {}

---@param handle agentrun.Handle
---@param method string
---@param request table
---@return any
local function call(handle, method, request)
  request.handle = handle.number
  local succeeded, result = handle.worker:call(method, request)
  failure.unless("script", succeeded, result)
  return result
end

--- The script can read the user's files for as long as this call lasts.
---@param handle agentrun.Handle
---@param method string
---@param lookup agentrun.ProviderLookup
---@return any
local function call_with_lookup(handle, method, lookup)
  local answerers = handle.worker.answerers
  function answerers.login_file(request)
    if request.as_json then
      local value, message = lookup.read_json(request.name)
      return { value = value, message = message }
    end
    local text, message = lookup.read_file(request.name)
    return { exists = text ~= nil, message = message }, text
  end
  local _ <close> = setmetatable({}, {
    __close = function()
      answerers.login_file = nil
    end,
  })
  local data = { model = lookup.model, env = lookup.env, home = lookup.home }
  return call(handle, method, { lookup = data })
end

--- The same source, with functions that call its subscription's handles.
---@param source agentrun.CredentialSource
---@return agentrun.CredentialSource
local function with_functions(source)
  ---@type any
  local given = source.subscription
  if type(given) ~= "table" or not client.is_handle(given.describe) then
    return source
  end
  local subscription = tables.merge(given)
  function subscription.describe(document)
    local details = call(given.describe, "login.call", { arguments = { document } })
    local is_whole = type(details) == "table" and type(details.secrets) == "table"
    failure.unless("script", is_whole, "a subscription's describe must return { secrets = … }")
    return details
  end
  if given.disguise then
    function subscription.disguise(...)
      return tostring(call(given.disguise, "login.call", { arguments = { ... } }))
    end
  end
  return tables.merge(source, { subscription = subscription })
end

---@param handle agentrun.Handle
---@param lookup agentrun.ProviderLookup
---@return agentrun.Provider
local function ask_for_provider(handle, lookup)
  local answer = call_with_lookup(handle, "login.provider", lookup)
  failure.unless("auth", answer.provider, answer.refusal or "the adapter found no provider")
  local provider, problem = adapter_fields.provider(handle.worker:rebuild(answer.provider))
  failure.unless("script", provider, ("an adapter's provider function: %s"):format(problem))
  return tables.merge(provider, { settings = answer.settings })
end

---@param adapter agentrun.Adapter
---@param lookup agentrun.ProviderLookup
---@return agentrun.Provider?
function scripted.provider(adapter, lookup)
  ---@type any
  local provider = adapter.provider
  if type(provider) == "function" then
    return (failure.unless("auth", provider(lookup)))
  elseif client.is_handle(provider) then
    provider = ask_for_provider(provider, lookup)
  end
  return provider
    and tables.merge(
      provider,
      { credentials = tables.collect(provider.credentials, with_functions) }
    )
end

---@param adapter agentrun.Adapter
---@param lookup agentrun.ProviderLookup
---@return agentrun.Cloud?
function scripted.cloud(adapter, lookup)
  ---@type any
  local find = adapter.cloud
  if not client.is_handle(find) then
    return find and find(lookup)
  end
  local cloud = call_with_lookup(find, "login.cloud", lookup)
  local is_whole = type(cloud) == "table"
    and type(cloud.urls) == "table"
    and type(cloud.variables) == "table"
  local problem = "an adapter's cloud must return nothing, or a table with urls and variables"
  failure.unless("script", is_whole or not cloud, problem)
  return cloud or nil
end

return scripted
