-- Settings with a runtime, `lister`, that lists an MCP server's tools and calls one. It speaks the
-- revision 2026-07-28, and 2025-03-26 to a server that refuses that.

local SCRIPT = [[
post() {
  body=$1 && shift
  curl -s -o /dev/null -w '%{http_code}' -H "Authorization: $AUTHORIZATION" "$@" "$URL" \
    -H 'Content-Type: application/json' -H 'Accept: application/json, text/event-stream' \
    -d '{"jsonrpc":"2.0","id":1,'"$body}"
}
meta='"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28",
  "io.modelcontextprotocol/clientCapabilities":{},
  "io.modelcontextprotocol/clientInfo":{"name":"lister","version":"1"}}'
for method in tools/list tools/call; do
  request='"method":"'$method'","params":{"name":"test-tool"'
  status=$(post "$request,$meta}" -H 'MCP-Protocol-Version: 2026-07-28' \
    -H "Mcp-Method: $method" -H 'Mcp-Name: test-tool')
  [ "$status" != 400 ] || status=$(post "$request}")
  [ "$status" = 200 ] || exit 1
done
echo '{}'
]]

local lister = {
  supports = { mcp_config = true },
  command = function(task)
    local server = task.mcp_servers[1]
    local env = { URL = server.url, AUTHORIZATION = server.headers.Authorization }
    return { "sh", "-ec", SCRIPT, stdin = "", env = env }
  end,
  map = function(_, out)
    out:result("ok")
  end,
}

return { adapters = { lister = lister } }
