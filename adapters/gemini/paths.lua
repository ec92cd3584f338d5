-- What Gemini CLI and its SDK can ask of the API, and whether the gateway passes it.

local STORES = "it reads or changes what the account has stored"

return {
  passed = { "/v1beta/models/" }, -- generating, embedding and the counting of tokens
  refused = {
    ["/v1beta/auth_tokens"] = "it makes keys",
    ["/v1beta/batches"] = STORES,
    ["/v1beta/cachedContents"] = STORES,
    ["/v1beta/files"] = STORES,
    ["/v1beta/fileSearchStores"] = STORES,
    ["/v1beta/tunedModels"] = STORES,
    ["/upload"] = STORES,
  },
}
