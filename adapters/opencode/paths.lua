-- What the clients in OpenCode can ask of a provider, under a base URL that has its version, and
-- whether the gateway passes it.

local NO_CHAT = "it is for a model that does not converse"

return {
  passed = { "/chat/completions", "/responses", "/messages", "/models/" }, -- a model, by protocol
  refused = {
    ["/audio"] = NO_CHAT,
    ["/completions"] = NO_CHAT,
    ["/embeddings"] = NO_CHAT,
    ["/images"] = NO_CHAT,
    ["/rerank"] = NO_CHAT,
    ["/videos"] = NO_CHAT,
    ["/interactions"] = "the gateway can neither check nor count this protocol",
  },
}
