-- What dsh can ask of its API's host, and whether the gateway passes it.

return {
  -- The model, in either protocol. The plugin that searches through Messages is turned off.
  passed = { "/chat/completions", "/v1/messages", "/anthropic/v1/messages" },
  refused = { ["/models"] = "only its settings page lists the models" },
}
