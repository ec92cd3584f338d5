#!/usr/bin/env bash
# Usage: client.sh URL
#
# A user of agentrun, for the conformance suite. They start a run whose agent lists the server's tools
# and calls one. Whenever the run names a command that signs in, they run that and start again, up
# to three times. Their browser is curl.
set -eu

HOME=$(mktemp -d)
export HOME BROWSER=$HOME/browser
mkdir -p "$HOME/work" "$HOME/.config/agentrun"
cd "$HOME/work"
cp "$(dirname "$0")/agent.lua" "$HOME/.config/agentrun/agentrun.lua"
printf '{"mcpServers": {"tested": {"url": "%s"}}}' "$1" >"$HOME/mcp.json"
printf '#!/bin/sh\nexec curl -sL "$@"\n' >"$BROWSER"
chmod +x "$BROWSER"

given() {
  sed -n "s/.*\"$1\":\"\([^\"]*\)\".*/\1/p" <<<"${MCP_CONFORMANCE_CONTEXT:-}"
}

client_id=$(given client_id)
AGENTRUN_MCP_CLIENT_SECRET=$(given client_secret)
export AGENTRUN_MCP_CLIENT_SECRET
if [ "$MCP_CONFORMANCE_SCENARIO" = auth/basic-cimd ]; then
  client_id=https://conformance-test.local/client-metadata.json
fi

for _ in 1 2 3; do
  status=0
  events=$(agentrun lister --prompt Go. --no-history --mcp-config "$HOME/mcp.json") || status=$?
  printf '%s\n' "$events"
  command=$(grep -o 'agentrun mcp login [^"]*' <<<"$events" | tail -n 1)
  [ -n "$command" ] || exit "$status"
  eval "$command ${client_id:+--client-id $client_id}" </dev/null
done
exit 1
