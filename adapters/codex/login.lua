-- Codex's login with a ChatGPT plan.

local clouds = require("agentrun.adapter.clouds")
local field = require("agentrun.adapter.field")
local json = require("agentrun.json")
local jwt = require("agentrun.adapter.jwt")
local saved = require("agentrun.adapter.saved")

local here = (...):match("^(.*)%.")
local paths = require(here .. ".paths")

local codex_login = {}

---@type agentrun.LoginImport
codex_login.import =
  { variable = "AGENTRUN_CODEX_AUTH", file = "~/.codex/auth.json", folder_variable = "CODEX_HOME" }

---@type agentrun.CredentialSource
codex_login.subscription = {
  kind = "subscription",
  file = codex_login.import.file,
  folder_variable = codex_login.import.folder_variable,
  field = { "tokens", "access_token" },
  subscription = {
    api = {
      base_url = "https://chatgpt.com/backend-api",
      paths = paths.subscription.passed,
      web_paths = paths.subscription.web,
      refused_paths = paths.subscription.refused,
    },
    help = "run `codex login`",
    describe = function(document)
      local tokens = document.tokens
      local expires_s = field.time(jwt.claims(tokens.access_token).exp)
      return {
        expires_ms = expires_s and expires_s * 1000,
        secrets = { field.string(tokens.refresh_token) or "", field.string(tokens.id_token) },
        account = {
          id = field.string(tokens.account_id),
          claim = jwt.claims(tokens.id_token)[jwt.CHATGPT_CLAIM],
        },
      }
    end,
    disguise = function(placeholder, account)
      return jwt.unsigned({ exp = jwt.NEVER_S, [jwt.CHATGPT_CLAIM] = account.claim }, placeholder)
    end,
    refresh = { "codex", "debug", "models" },
  },
}

--- Hands the placeholder to Codex.
---@param command agentrun.Command
---@param provider agentrun.TaskProvider
function codex_login.configure(command, provider)
  command.env.CODEX_CA_CERTIFICATE = provider.ca_file
  if provider.kind ~= "subscription" then
    command.env.CODEX_API_KEY = provider.key
    return
  end
  command.files["auth.json"] = json.encode({
    auth_mode = "chatgpt",
    last_refresh = "2099-01-01T00:00:00Z",
    tokens = {
      id_token = jwt.unsigned({ [jwt.CHATGPT_CLAIM] = provider.account.claim }, "agentrun"),
      access_token = provider.key,
      refresh_token = "",
      account_id = provider.account.id,
    },
  })
end

--- Only `codex exec` reads a key from the environment.
---@param command agentrun.Command
function codex_login.save_key(command)
  local key = command.env.CODEX_API_KEY
  if key then
    command.files["auth.json"] = json.encode({ auth_mode = "apikey", OPENAI_API_KEY = key })
  end
end

--- Codex's own settings do not enter the sandbox, and nor would a provider that they choose.
---@param lookup agentrun.ProviderLookup
---@return agentrun.Cloud?
function codex_login.cloud(lookup)
  local file = saved.folder(lookup, "CODEX_HOME", ".codex") .. "/config.toml"
  for line in (lookup.read_file(file) or ""):gsub("^\u{FEFF}", ""):gmatch("[^\r\n]+") do
    local key, value = line:match("^%s*([%w_]+)%s*=%s*[\"']([^\"']*)")
    if line:find("^%s*%[") then
      return nil
    elseif key == "model_provider" and value ~= "openai" or key == "openai_base_url" then
      return clouds.unsupported(
        ("%s in %s"):format(key, file),
        "pass --base-url to name the endpoint"
      )
    end
  end
end

return codex_login
