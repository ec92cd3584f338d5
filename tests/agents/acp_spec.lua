-- The Agent Client Protocol with real programs on both sides of agentrun.
local acp = require("support.acp")
local agentrun = require("support.agentrun")
local conversation = require("support.conversation")
local fs = require("support.fs")
local json = require("agentrun.core.json")
local need = require("support.need")
local process = require("support.process")
local runtimes = require("support.runtimes")
local shell = require("support.shell")
local tables = require("agentrun.base.tables")
local talker = require("support.talker")

for _, runtime in ipairs({ runtimes["claude-code"], runtimes.codex }) do
  describe("acpx with " .. runtime.name, function()
    --- Has the agent try to make a file. Gives acpx's exit code, the workdir and the agent's words.
    local function drive(decision)
      need("sandbox")
      local steps = { { shell = "touch made" }, { say = "All done." } }
      local _, arguments, options = conversation.prepare(runtime, steps)
      local cwd, env = fs.temp_dir(), { HOME = fs.temp_dir(), TMPDIR = fs.temp_dir() }
      env.PATH = options.path[1] .. ":/usr/bin:/bin"
      local agent = shell.quote(agentrun.binary, "acp", table.unpack(arguments))
      local acpx = need("acpx") .. "/bin/acpx"
      local result = process.run(
        { acpx, "--agent", agent, decision, "--format", "json", "exec", "Make the file." },
        { cwd = cwd, env = tables.merge(env, options.env) }
      )
      local said = {}
      for line in result.stdout:gmatch("[^\n]+") do
        local message = json.decode(line)
        if message.method == "session/update" or message.method == "session/request_permission" then
          acp.check(message)
          local update = message.params.update or {}
          said[#said + 1] = update.sessionUpdate == "agent_message_chunk" and update.content.text
            or nil
        end
      end
      assert.matches('"stopReason":"end_turn"', result.stdout .. result.stderr)
      assert.matches("session/request_permission", result.stdout)
      return result.code, fs.list(cwd), table.concat(said)
    end

    it("approves a permission", function()
      assert.same({ 0, { "made" }, "All done." }, { drive("--approve-all") })
    end)

    it("refuses a permission", function()
      assert.same({ 5, {}, "All done." }, { drive("--deny-all") })
    end)
  end)
end

describe("a session of agentrun acp", function()
  for _, runtime in ipairs(runtimes.exhaustive and runtimes.all or runtimes) do
    it("is remembered by " .. runtime.name .. " after agentrun was killed", function()
      local steps = { { say = "First answer." }, { say = "Second answer." } }
      local folders = { cwd = fs.temp_dir(), home = fs.temp_dir() }
      local server, arguments, options = conversation.prepare(runtime, steps, folders)
      local first = acp.start(arguments, options)
      local id = first:open()
      assert.same({ stopReason = "end_turn" }, first:prompt(id, "First prompt."))
      first.job:stop()
      process.wait_until("its run to end", function()
        return not process.find("--session-dir=" .. folders.home)[1]
      end)

      local second = acp.start(arguments, options)
      assert.same({}, second:load(id))
      assert.same({ stopReason = "end_turn" }, second:prompt(id, "Second prompt."))
      assert.equal("First answer.Second answer.", second:said())
      second:finish():expect(0)
      local remembers = server:calls()[2].text:find("First answer.", 1, true) ~= nil
      assert.equal(runtime.name ~= "dsh", remembers)
    end)
  end

  local options = { { label = "Red", description = "" }, { label = "Blue", description = "" } }
  local question =
    { question = "Which?", header = "Colour", multiSelect = false, options = options }
  local ASKING = { tool = { name = "AskUserQuestion", input = { questions = { question } } } }

  local function ask(capabilities)
    local steps = { ASKING, { say = "Noted." } }
    local server, arguments, prepared = conversation.prepare(runtimes["claude-code"], steps)
    local client = acp.start(arguments, prepared, capabilities)
    return client, client:begin_prompt(client:open(), "Ask me."), server
  end

  it("puts a question to the client as a form", function()
    local client, prompt, server = ask({ elicitation = { form = {} } })
    local asked = client:next("elicitation/create")
    assert.same({ "Red", "Blue" }, asked.params.requestedSchema.properties["1"].enum)
    client:send({ id = asked.id, result = { action = "accept", content = { ["1"] = "Blue" } } })
    assert.truthy(client:await(prompt))
    assert.matches('=\\"Blue\\"', server:calls()[2].text, 1, true)
  end)

  it("shows a question as text to a client without forms", function()
    local client, prompt = ask()
    assert.truthy(client:await(prompt))
    assert.equal("Which?\n\nNoted.", client:said())
  end)
end)

describe("an ACP agent that agentrun.lua names", function()
  local CONFIGS = {}

  CONFIGS.opencode = [[
    command = function(task)
      local anthropic = { options = { apiKey = task.provider.key } }
      local config = { model = task.model, provider = { anthropic = anthropic } }
      config.agent = { title = { disable = true } }
      local env = { OPENCODE_CONFIG_CONTENT = require("cjson").encode(config) }
      env.OPENCODE_DISABLE_MODELS_FETCH, env.npm_config_offline = "1", "true"
      return { "opencode", "acp", "--pure", env = env }
    end,
    provider = {
      name = "anthropic", base_url = "https://api.anthropic.com", paths = { "/v1/messages" },
      credentials = { { kind = "key", variable = "ANTHROPIC_API_KEY" } },
    },
  ]]

  CONFIGS.gemini = [[
    command = function(task)
      local env = { GEMINI_API_KEY = task.provider.key, GEMINI_CLI_NO_RELAUNCH = "1" }
      return { "gemini", "--acp", "--skip-trust", "--model", task.model, env = env }
    end,
    provider = {
      name = "google", base_url = "https://generativelanguage.googleapis.com",
      paths = { "/v1beta/models/" },
      credentials = { { kind = "key", variable = "GEMINI_API_KEY" } },
    },
  ]]

  for currency, expected in pairs({ USD = { 0.25, 0.5 }, EUR = {} }) do
    it("counts only dollars of a session's cost: " .. currency, function()
      need("sandbox")
      local spend = [[say("Spent.")
        update({ sessionUpdate = "usage_update", cost = { amount = %s, currency = %q } })]]
      local talk = conversation.start({ "talker" }, talker.options())
      talk:say(spend:format(0.25, currency))
      talk:say(spend:format(0.75, currency))
      assert.same(expected, talk:finish():expect(0):all("usage", "cost_usd"))
    end)
  end

  for name, fields in pairs(CONFIGS) do
    it("does a task: " .. name, function()
      local config = ('return { adapters = { mine = { protocol = "acp", %s } } }'):format(fields)
      local options = { cwd = fs.temp_dir({ ["agentrun.lua"] = config }) }
      options.args = { "--trust-config" }
      local runtime = setmetatable({ name = "mine" }, { __index = runtimes[name] })
      local run = runtime:run({ { shell = "touch made" }, { say = "Done." } }, options):expect(0)
      assert.equal("Done.", run.ending.result)
      assert.same({ "execute: touch made" }, run:all("tool", "summary"))
      assert.is_true(fs.exists(run.cwd .. "/made"))
    end)
  end
end)
