-- pi's logins: Claude and ChatGPT subscriptions, and the clouds that it can use.

local clouds = require("agentrun.adapter.clouds")
local field = require("agentrun.adapter.field")
local jwt = require("agentrun.adapter.jwt")

local pi_login = {}

---@type agentrun.LoginImport
pi_login.import = {
  variable = "AGENTRUN_PI_AUTH",
  file = "~/.pi/agent/auth.json",
  folder_variable = "PI_CODING_AGENT_DIR",
}

--- pi tells a subscription's token from a key by its shape, so the placeholder gets that shape.
---@type table<string, { prefix: string?, disguise: function? }>
local SHAPES = {
  anthropic = { prefix = "sk-ant-oat01-" },
  openai = {},
  ["openai-codex"] = {
    disguise = function(placeholder, account)
      return jwt.unsigned(
        { [jwt.CHATGPT_CLAIM] = { chatgpt_account_id = account.id } },
        placeholder
      )
    end,
  },
}

---@param name string a provider whose entry in auth.json has the type "oauth"
---@return agentrun.CredentialSource? source nil if the gateway cannot carry it
function pi_login.subscription(name)
  return SHAPES[name]
    and {
      kind = "subscription",
      file = pi_login.import.file,
      folder_variable = pi_login.import.folder_variable,
      field = { name, "access" },
      prefix = SHAPES[name].prefix,
      subscription = {
        help = "run pi, and in it /login " .. name,
        describe = function(document)
          local login = document[name]
          local claim = field.table(jwt.claims(login.access)[jwt.CHATGPT_CLAIM])
          return {
            expires_ms = field.time(login.expires),
            secrets = { field.string(login.refresh) },
            account = { id = field.string(claim.chatgpt_account_id) },
          }
        end,
        disguise = SHAPES[name].disguise,
        refresh = {
          "pi",
          "auth",
          "check",
          "--provider",
          name,
          "--json",
          env = { PI_OFFLINE = "1" },
        },
      },
    }
end

--- The entry of the private auth.json.
---@param provider agentrun.TaskProvider
---@return table
function pi_login.entry(provider)
  if provider.kind ~= "subscription" then
    return { type = "api_key", key = provider.key }
  end
  return { type = "oauth", access = provider.key, refresh = "", expires = jwt.NEVER_S * 1000 }
end

---@param lookup agentrun.ProviderLookup
---@return agentrun.Cloud?
function pi_login.cloud(lookup)
  local name = (lookup.model or ""):match("^([^/]+)/")
  local cloud = name == "amazon-bedrock"
      and clouds.bedrock(lookup, clouds.first(lookup.env, "AWS_ENDPOINT_URL_BEDROCK_RUNTIME"))
    or name == "google-vertex"
      and clouds.vertex(clouds.first(lookup.env, "GOOGLE_CLOUD_LOCATION"))
  if cloud then
    cloud.source = name
    return cloud
  end
end

return pi_login
