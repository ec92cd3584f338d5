-- The sign-in, judged by MCP's own conformance suite and by its SDK's example server.
local agentrun = require("support.agentrun")
local fs = require("support.fs")
local json = require("agentrun.core.json")
local model = require("support.model")
local need = require("support.need")
local oauth = require("support.oauth")
local process = require("support.process")
local shell = require("support.shell")

local AT_ONCE = 3
local COMPILED = fs.temp_dir()

local function conformance(...)
  local argv = { need("agents") .. "/node", need("mcp") .. "/conformance/dist/index.js", ... }
  local env = {
    PATH = agentrun.binary:match("^(.*)/") .. ":/usr/bin:/bin",
    TMPDIR = fs.temp_dir(),
    NODE_COMPILE_CACHE = COMPILED,
  }
  return process.start(argv, { env = env, cwd = fs.temp_dir() })
end

describe("the conformance suite", function()
  it("passes every scenario of the authorization-code flow, with no warning", function()
    need("sandbox")
    local client, jobs, failed = fs.root .. "/tests/heavy/mcp/client.sh", {}, {}
    local listed = conformance("list"):wait().stdout
    for name, revision in listed:gmatch("%- (auth/%S+) %[[^\n]-([%d-]+)%]") do
      if jobs[#jobs + 1 - AT_ONCE] then
        jobs[#jobs + 1 - AT_ONCE]:wait()
      end
      jobs[#jobs + 1] =
        conformance("client", "--command", client, "--scenario", name, "--spec-version", revision)
    end
    for _, job in ipairs(jobs) do
      local run = job:wait()
      local said = run.stdout .. run.stderr
      local has_passed = run.code == 0 and said:find("Passed: [1-9][%d/]*, 0 failed, 0 warnings")
      failed[#failed + 1] = not has_passed and said or nil
    end
    assert.equal("", table.concat(failed, "\n"))
    assert.equal(27, #jobs)
  end)
end)

describe("the SDK's example server", function()
  it("signs a user in, and serves Claude Code through the gateway", function()
    need("sandbox")
    local example = need("mcp") .. "/sdk/dist/esm/examples/server/simpleStreamableHttp.js"
    local job = process.start(
      { need("agents") .. "/node", example, "--oauth", "--oauth-strict" },
      {}
    )
    job:wait_until("both servers listened", function()
      return shell.try("curl", "-s", "localhost:3000") and shell.try("curl", "-s", "localhost:3001")
    end)
    local url = "http://localhost:3000/mcp"
    local user = { home = fs.temp_dir(), path = { need("agents") } }
    user.env = { ANTHROPIC_API_KEY = "sk-ant-test-key" }
    local greeting = { name = "mcp__example__greet", input = { name = "reader" } }
    local scripted = model.start({ { tool = greeting }, { say = "Done." } })
    local config = fs.temp_file(json.encode({ mcpServers = { example = { url = url } } }))
    local words =
      { "claude", "--prompt=Greet.", "--base-url", scripted.url, "--mcp-config", config }
    assert.matches("agentrun mcp login", agentrun.run(words, user):expect(2).ending.detail)
    oauth.login({ url }, user):expect(0)
    assert.matches("Hello, reader!", agentrun.run(words, user):expect(0).stdout, 1, true)
  end)
end)
