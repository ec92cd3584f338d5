-- The keys that Claude Code keeps beside its settings.
local agentrun = require("support.agentrun")
local cjson = require("cjson")
local fs = require("support.fs")
local hosts = require("support.hosts")
local model = require("support.model")
local need = require("support.need")

local HOST, KEY = "llm.example.com", "the-real-key-0123456789"
local CONSOLE_LOGIN = cjson.encode({ primaryApiKey = KEY })

describe("Claude Code", function()
  local server

  local function run(files, ...)
    need("sandbox")
    hosts.add(HOST)
    server = model.start({ { say = "Done." } }, { key = KEY, tls = { HOST }, tls_port = 443 })
    return agentrun.run({ "claude", "--prompt", "Go.", ... }, {
      home = fs.temp_dir(files),
      path = { need("agents") },
      env = { SSL_CERT_FILE = server.ca_file },
    })
  end

  it("logs in with the key in ~/.claude.json", function()
    run({ [".claude.json"] = CONSOLE_LOGIN }, "--base-url", "https://" .. HOST):expect(0)
  end)

  for _, mode in ipairs({ "gateway", "shared" }) do
    it("takes the endpoint and the key from its settings, under --credentials " .. mode, function()
      local env = { ANTHROPIC_BASE_URL = "https://" .. HOST .. "/", ANTHROPIC_AUTH_TOKEN = KEY }
      local files = { [".claude/settings.json"] = cjson.encode({ env = env }) }
      run(files, "--credentials", mode):expect(0)
    end)
  end

  it("has both files hidden from a sandbox that is shown the home", function()
    need("sandbox")
    local home = fs.temp_dir({
      [".claude.json"] = CONSOLE_LOGIN,
      [".claude/settings.json"] = cjson.encode({ env = { ANTHROPIC_API_KEY = KEY } }),
      [".claude/CLAUDE.md"] = "shown\n",
    })
    local script = "cat $0/.claude.json $0/.claude/* 2>/dev/null; true"
    local command = { "exec", "--allow-read", home, "--", "sh", "-c", script, home }
    assert.equal("shown\n", agentrun.run(command, { home = home }):expect(0).stdout)
  end)

  it("does not send an inherited subscription token to the endpoint in its settings", function()
    local settings = cjson.encode({ env = { ANTHROPIC_BASE_URL = "https://" .. HOST } })
    local ran = agentrun.run({ "claude", "--prompt", "Go.", "--dry-run" }, {
      home = fs.temp_dir({ [".claude/settings.json"] = settings }),
      path = { need("agents") },
      env = { CLAUDE_CODE_OAUTH_TOKEN = KEY },
    })
    assert.matches("for the endpoint in", ran.stdout .. ran.stderr)
  end)

  it("does not send a login to Anthropic to the endpoint in its settings", function()
    local settings = cjson.encode({ env = { ANTHROPIC_BASE_URL = "https://" .. HOST } })
    local ran = run({ [".claude.json"] = CONSOLE_LOGIN, [".claude/settings.json"] = settings })
    assert.matches("for the endpoint in", ran:expect(2).ending.detail)
    assert.same({}, server:requests())
  end)
end)
