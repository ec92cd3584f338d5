-- Describes a run's network to the sandbox, and takes what happens there into the run.

local config_network = require("agentrun.config.network")
local routes = require("agentrun.sandbox.network.routes")
local tables = require("agentrun.base.tables")

local run_network = {}

--- Shorter secrets are stand-ins, and masking them would spoil text.
local MIN_MASKED_BYTES = 8

local NEEDS_FULL_NETWORK = "it would bypass the host rules; --network full allows it"

---@param run agentrun.Scope
local function mask_tokens(run)
  for _, token in ipairs(run.config.grants.tokens) do
    for _, secret in ipairs(token.secrets) do
      if #secret >= MIN_MASKED_BYTES then
        run.redactor:add(secret)
      end
    end
  end
end

---@param login agentrun.Login
---@param mode string as --network takes it
---@return agentrun.ModelRoute
local function model_route(login, mode)
  local renewal, paths = login.renewal, login.provider.paths
  local refused = login.provider.refused_paths
  for _, path in ipairs(login.provider.web_paths or {}) do
    if mode == "full" then
      paths = tables.concat(paths, { path })
    else
      refused = tables.merge(refused or {}, { [path] = NEEDS_FULL_NETWORK })
    end
  end
  return {
    refused = refused,
    route = {
      name = routes.MODEL,
      url = login.url,
      intercept = login.is_vendor,
      paths = paths,
      placeholder = login.placeholder,
      credential = login.credential,
      waits = renewal ~= nil,
      header = login.provider.header,
      headers = login.provider.headers,
    },
    renew = renewal and function(closed)
      local problem = renewal:update(closed)
      return renewal.access, problem
    end,
  }
end

---@param run agentrun.Scope
---@param secrets? agentrun.ProjectSecrets
---@return agentrun.NetworkSpec
local function describe(run, secrets)
  return tables.merge(config_network.describe(run.config, run.redactor), {
    on_connection = function(event)
      run.log:connection(event)
    end,
    on_model_response = function()
      if secrets then
        secrets:mend() -- before the next tool reads them
      end
    end,
    on_warning = function(code, message)
      if run.ledger.run.runtime then
        run.log:notice("warning", code, message)
      elseif code == "host_auth" then
        run.log:stderr(("agentrun: %s\n"):format(message)) -- A plain command shows no events.
      end
    end,
    on_lost = function(message)
      run.stop:halt({ status = "failed", reason = "sandbox", detail = message })
    end,
  })
end

---@param run agentrun.Scope
---@param login? agentrun.Login
---@param guests? agentrun.GatewayGuest[]
---@param secrets? agentrun.ProjectSecrets
---@return agentrun.NetworkSpec
function run_network.spec(run, login, guests, secrets)
  mask_tokens(run)
  local spec = describe(run, secrets)
  spec.guests = guests or {}
  if login and login.shared then
    spec.vendor_allow = tables.collect(login.shared.hosts or {}, function(rule)
      return { rule = rule, may_be_private = true }
    end)
  elseif login then
    spec.model = model_route(login, spec.mode)
  end
  return spec
end

return run_network
