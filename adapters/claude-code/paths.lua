-- What Claude Code can ask of its API's host, and whether the gateway passes it.

local STORES = "it reads or changes what the account has stored"
local RUNS = "it starts or steers work on the vendor's machines"
local REPORTS = "it reports on the session, which the task does not need"
local EXTRAS = "it serves a feature of the app, which the task does not need"

return {
  passed = {
    "/v1/messages", -- the model, and the counting of tokens
    "/api/claude_code/settings", -- the rules that an organization has set
    "/api/claude_code/policy_limits", -- the same
  },
  refused = {
    ["/api/oauth"] = "it shows the account, and can make keys",
    ["/api/organizations"] = "it shows the organization",
    ["/v1/organizations"] = "it manages the organization",
    ["/v1/oauth"] = "agentrun refreshes a login itself",
    ["/api/auth"] = "it enrols devices",
    ["/api/web"] = "the host rules decide what may be fetched",
    ["/v1/mcp"] = "the account's connectors would bypass the host rules",
    ["/v1/mcp_servers"] = "the account's connectors would bypass the host rules",
    ["/v1/files"] = STORES,
    ["/v1/filestore"] = STORES,
    ["/v1/memory_stores"] = STORES,
    ["/v1/skills"] = STORES,
    ["/v1/vaults"] = STORES,
    ["/api/frame"] = STORES,
    ["/v1/agents"] = RUNS,
    ["/v1/code"] = RUNS,
    ["/v1/deployments"] = RUNS,
    ["/v1/environments"] = RUNS,
    ["/v1/session_ingress"] = RUNS,
    ["/v1/sessions"] = RUNS,
    ["/v1/ultrareview"] = RUNS,
    ["/api/claude_cli_feedback"] = REPORTS,
    ["/api/claude_code/metrics"] = REPORTS,
    ["/api/claude_code_shared_session_transcripts"] = REPORTS,
    ["/api/eval"] = REPORTS,
    ["/api/event_logging"] = REPORTS,
    ["/api/claude_cli"] = EXTRAS,
    ["/api/claude_cli_profile"] = EXTRAS,
    ["/api/claude_code/notification"] = EXTRAS,
    ["/api/claude_code/organizations"] = EXTRAS,
    ["/api/claude_code/skills"] = EXTRAS,
    ["/api/claude_code_grove"] = EXTRAS,
    ["/api/claude_code_penguin_mode"] = EXTRAS,
    ["/api/directory"] = EXTRAS,
    ["/api/hello"] = EXTRAS,
    ["/api/model_selector"] = EXTRAS,
    ["/api/organization"] = EXTRAS,
    ["/api/ws"] = EXTRAS,
    ["/v1/models"] = EXTRAS,
  },
}
