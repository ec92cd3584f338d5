-- What pi and the SDKs in it can ask of a provider, and whether the gateway passes it.

local STORES = "it reads or changes what the account has stored"
local RUNS = "it starts or steers work on the vendor's machines"
local NO_CHAT = "it is for a model that does not converse"
local MANAGES = "it manages the organization"

return {
  -- The model, by the protocol's name in pi.
  by_api = {
    ["anthropic-messages"] = "/v1/messages",
    ["google-generative-ai"] = "/models",
    ["mistral-conversations"] = "/v1/chat/completions",
    ["openai-completions"] = "/chat/completions",
    ["openai-responses"] = "/responses",
  },
  refused = {
    ["/conversations"] = STORES,
    ["/files"] = STORES,
    ["/skills"] = STORES,
    ["/uploads"] = STORES,
    ["/vaults"] = STORES,
    ["/vector_stores"] = STORES,
    ["/v1/files"] = STORES,
    ["/v1/memory_stores"] = STORES,
    ["/v1/skills"] = STORES,
    ["/v1/vaults"] = STORES,
    ["/agents"] = RUNS,
    ["/assistants"] = RUNS,
    ["/batches"] = RUNS,
    ["/containers"] = RUNS,
    ["/evals"] = RUNS,
    ["/fine_tuning"] = RUNS,
    ["/threads"] = RUNS,
    ["/v1/agents"] = RUNS,
    ["/v1/deployments"] = RUNS,
    ["/v1/environments"] = RUNS,
    ["/v1/sessions"] = RUNS,
    ["/audio"] = NO_CHAT,
    ["/embeddings"] = NO_CHAT,
    ["/images"] = NO_CHAT,
    ["/moderations"] = NO_CHAT,
    ["/realtime"] = NO_CHAT,
    ["/videos"] = NO_CHAT,
    ["/organization"] = MANAGES,
    ["/webhook_endpoints"] = MANAGES,
    ["/v1/organizations"] = MANAGES,
  },
}
