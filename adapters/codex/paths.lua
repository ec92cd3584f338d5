-- What Codex can ask of its API's host, and whether the gateway passes it.

local STORES = "it reads or changes what the account has stored"
local MEDIA = "images and voice are billed in ways that a budget cannot count"
local REPORTS = "it reports on the session, which the task does not need"
local EXTRAS = "it serves a feature of the app, which the task does not need"

return {
  key = {
    passed = { "/responses" },
    web = { "/alpha/search" }, -- It searches, and opens any URL.
    refused = {
      ["/alpha/history"] = STORES,
      ["/alpha/notes"] = STORES,
      ["/images"] = MEDIA,
      ["/realtime"] = MEDIA,
      ["/models"] = "Codex has its own list of models",
    },
  },
  subscription = {
    passed = {
      "/codex/responses",
      "/codex/models", -- those of the plan
      "/wham/accounts/check", -- the account's workspace
      "/wham/config/bundle", -- the rules that it has set
    },
    web = { "/codex/alpha/search" },
    refused = {
      ["/codex/alpha/history"] = STORES,
      ["/codex/alpha/notes"] = STORES,
      ["/codex/images"] = MEDIA,
      ["/codex/realtime"] = MEDIA,
      ["/codex/analytics-events"] = REPORTS,
      ["/wham/statsig"] = REPORTS,
      ["/wham/accounts/send_add_credits_nudge_email"] = "it sends mail",
      ["/wham/rate-limit-reset-credits"] = "it spends the account's credits",
      ["/wham/agent-identities"] = EXTRAS,
      ["/wham/profiles"] = EXTRAS,
      ["/wham/security-setup"] = EXTRAS,
      ["/wham/settings"] = EXTRAS,
      ["/wham/usage"] = EXTRAS,
      ["/wham/workspace-messages"] = EXTRAS,
    },
  },
}
