-- The words that follow `agentrun mcp`, each a command of its own.

local tables = require("agentrun.base.tables")

local SERVER =
  { name = "server", count = "?", help = "A URL, or a name from the settings or --mcp-config." }

-- stylua: ignore
---@type table[]
local VERBS = {
  { word = "login", usage = "SERVER [options]", arguments = { SERVER },
    summary = "Sign in to a remote MCP server.",
    own = {
      { flag = "--no-browser", help = "Only print the address to open." },
      { flag = "--scope", value = "SCOPE", list = true, help = "Also ask for this." },
      { flag = "--client-id", value = "ID",
        help = "A client that you have registered, or the URL of its metadata. "
          .. "Its secret is $AGENTRUN_MCP_CLIENT_SECRET." },
      { flag = "--port", value = "N", type = "port",
        help = "Be redirected to http://127.0.0.1:N/callback. By default a free port." },
      { flag = "--allow-host", value = "HOST", list = true,
        help = "The server may send the sign-in to this private host." },
    } },
  { word = "logout", usage = "SERVER [options]", arguments = { SERVER },
    summary = "Forget a server's login, and have its tokens revoked." },
  { word = "ls", usage = "[options]",
    summary = "List the remote servers and their logins.",
    own = { { flag = "--json", help = "Print one JSON array." } } },
}

return tables.collect(VERBS, function(verb)
  local name = "mcp " .. verb.word
  return tables.merge(verb, {
    name = name,
    usage = name .. " " .. verb.usage,
    module = "agentrun.cli.mcp",
    groups = { "task", "config" },
    only = { "mcp_config", "cwd", "config", "no_config", "trust_config", "profile" },
    help = { mcp_config = "Know the servers that this JSON file lists." },
  })
end)
