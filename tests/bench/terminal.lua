-- Claude Code's own screen, beside the same screen without agentrun. A key's echo is timed with
-- `cat` in its place, since Claude Code's own drawing would hide what agentrun adds.
local agentrun = require("support.agentrun")
local fs = require("support.fs")
local git = require("support.git")
local model = require("support.model")
local peers = require("bench.peers")
local process = require("support.process")
local show = require("bench.show")
local timing = require("bench.timing")

local KEY, KEYS_PER_ROUND = "sk-ant-never-sent-anywhere", 50

local ECHO = "#!/bin/sh\nstty raw -echo; echo bypass; exec cat"

--- What the adapter asks of Claude Code, which gets a new settings folder for each run there too.
local ALONE = [[
export CLAUDE_CONFIG_DIR="$HOME/claude-$$" IS_SANDBOX=1 CLAUDE_CODE_DISABLE_AUTO_MEMORY=1 \
  CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1 CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL=1
mkdir "$CLAUDE_CONFIG_DIR" && echo "$1" >"$CLAUDE_CONFIG_DIR/.claude.json"
export ANTHROPIC_BASE_URL="$2"
exec claude --dangerously-skip-permissions --setting-sources user --strict-mcp-config
]]

local ANSWERS = [[{"hasCompletedOnboarding":true,"bypassPermissionsModeAccepted":true,
"customApiKeyResponses":{"approved":[%q]},"projects":{%q:{"hasTrustDialogAccepted":true}}}]]

return function(scale)
  local workdir = git.repository({ ["README.md"] = "" })
  local home = fs.temp_dir({ [".local/bin/claude"] = ECHO })
  local server = model.start({ { say = "Done." } })
  local contenders = {
    { label = "under agentrun", agentrun.binary, "claude", "--base-url", server.url },
    { label = "alone", "sh", "-c", ALONE, "sh", ANSWERS:format(KEY:sub(-20), workdir), server.url },
  }
  local function compare(keys, path)
    local env = { HOME = home, PATH = path, TERM = "xterm-256color", ANTHROPIC_API_KEY = KEY }
    local typist = fs.root .. "/tests/bench/programs/typist.py"
    return timing.alternate(contenders, scale.rounds, "ms", function(contender)
      local argv = { "python3", typist, tostring(keys), "bypass", table.unpack(contender) }
      local result, samples = process.run(argv, { cwd = workdir, env = env }), {}
      assert(result.code == 0, result.stderr)
      for number in result.stdout:gmatch("%S+") do
        table.insert(samples, tonumber(number))
      end
      return samples
    end)
  end

  show.title("Until Claude Code's prompt is ready, median of %d runs", scale.rounds)
  local ours, alone = compare(0, peers.PATH)
  local is_quick = show.ratio("under agentrun / alone", ours / alone, "at most", 1.1)

  show.title("A key's echo, median of %d keys", scale.rounds * KEYS_PER_ROUND)
  ours, alone = compare(KEYS_PER_ROUND, home .. "/.local/bin:/usr/bin:/bin")
  server:stop()
  local added = ("%.3f ms"):format(ours - alone)
  return show.verdict("added by agentrun", added, "under 1 ms", ours - alone < 1) and is_quick
end
