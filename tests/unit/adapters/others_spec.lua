-- What neither the fixtures nor the real programs show of dsh, OpenCode, Amp and Gemini CLI.
local adapter = require("support.adapter")
local json = require("agentrun.core.json")

local amp = require("agentrun.adapters.amp")
local dsh = require("agentrun.adapters.dsh")
local gemini = require("agentrun.adapters.gemini")
local opencode = require("agentrun.adapters.opencode")

local function lookup(files, fields)
  local made = fields or {}
  made.home, made.env = "/home/user", made.env or {}
  function made.read_file(path)
    return files[path:gsub("^/home/user/", "")]
  end
  function made.read_json(path)
    return made.read_file(path) and json.decode(made.read_file(path))
  end
  return made
end

--- What the adapter makes of an exit: the argument of its last call of `out`.
local function after_exit(runtime, exit, state)
  local last
  local function keep(_, argument)
    last = argument
  end
  runtime.exited(exit, { fail = keep, result = keep, text = keep }, state)
  return last
end

describe("dsh", function()
  it("gets its prompt in the patch before 0.1.7, and on standard input since", function()
    for version, protocol in pairs({
      ["0.1.5-rc.2"] = "text",
      ["0.1.7"] = "json",
      ["0.10.0"] = "json",
    }) do
      local command = dsh.command(adapter.task({ version = version }))
      assert.equal(protocol, command.protocol)
      assert.equal(protocol == "text", command.files["patch.yml"]:find("Do the task") ~= nil)
      assert.equal(protocol == "json", command[#command] == "-")
    end
  end)

  it("resumes a session in its JSON mode", function()
    local command =
      dsh.command(adapter.task({ version = "0.2.1", keep_session = true, resume = "7" }))
    assert.matches("patch.yml %-%-json %-%-session%-id session%-7 %-$", table.concat(command, " "))
  end)

  it("takes an answer that looks like a record as text, when that is what it prints", function()
    local state = { protocol = "text" }
    assert.is_true(dsh.map_line('{"type":"error"}', nil, state))
    assert.equal('{"type":"error"}', after_exit(dsh, { code = 0, stderr = "" }, state))
    assert.is_false(dsh.map_line('{"type":"error"}', nil, {}))
  end)

  it("finds the reason on stderr", function()
    for stderr, reason in pairs({
      ["Warning\ndsh: SERVER: oops\n"] = "model",
      ["dsh: TRANSPORT: the stream failed\n"] = "network",
      ["dsh: MISSING_CREDENTIAL: none\n"] = "auth",
      [""] = "incomplete",
    }) do
      assert.equal(
        reason,
        after_exit(dsh, { code = 1, stderr = stderr }, { lines = { "Hal" } }).reason
      )
    end
    assert.is_nil(after_exit(dsh, { code = 1, stderr = "error: unknown option\n" }, {}))
  end)
end)

describe("a saved key is found for", function()
  for name, case in pairs({
    dsh = { dsh, ".dsh/.env", "not a line\nexport DEEPSEEK_API_KEY='saved'\n" },
    gemini = { gemini, ".gemini/.env", "GEMINI_API_KEY=saved # mine\r\n" },
    amp = { amp, ".local/share/amp/secrets.json", '{"apiKey@https://ampcode.com/":"saved"}' },
    opencode = { opencode, ".local/share/opencode/auth.json", '{"xai":{"key":"saved"}}' },
  }) do
    it(name, function()
      local runtime, path, text = table.unpack(case)
      local found = {}
      for _, source in ipairs(runtime.provider(lookup({ [path] = text })).credentials) do
        found[#found + 1] = source.value and { source.value, source.source }
      end
      assert.same({ { "saved", "/home/user/" .. path } }, found)
    end)
  end
end)

describe("OpenCode's provider", function()
  local function configuration(provider, base_url)
    local given = { name = provider.name, settings = provider.settings, key = "placeholder" }
    given.base_url = base_url
    return opencode.command(adapter.task({ provider = given })).env.OPENCODE_CONFIG_CONTENT
  end

  it("may be the user's own, whose secrets stay with the gateway", function()
    local provider = opencode.provider(lookup({
      [".config/opencode/team"] = "hush-team\n",
      [".config/opencode/opencode.jsonc"] = [[{
        "model": "corp/small", /* ours */
        "provider": { "corp": {
          "npm": "@ai-sdk/openai-compatible",
          "options": { "baseURL": "https://llm.example.com/v1", "apiKey": "{env:CORP}",
            "headers": { "X-Team": "{file:team}", "X-Gate": "Gate {env:GATE}" }, },
          "models": { "small": { "name": "Small", "headers": { "X-Model": "hush" } } },
        } },
      }]],
    }, { env = { GATE = "hush-gate" } }))
    assert.equal("https://llm.example.com/v1", provider.base_url)
    assert.same({ { kind = "key", variable = "CORP" } }, provider.credentials)
    assert.same({ ["x-team"] = "hush-team", ["x-gate"] = "Gate hush-gate" }, provider.headers)
    assert.same({ "GATE" }, provider.secret_variables)
    local text = configuration(provider)
    assert.not_matches("hush", text)
    local config = json.decode(text)
    assert.same({ "corp/small", "Small" }, { config.model, config.provider.corp.models.small.name })
  end)

  it("is the first vendor with a key, and takes the same --base-url as other runtimes", function()
    local provider = opencode.provider(lookup({}, { env = { ANTHROPIC_API_KEY = "key" } }))
    local config = json.decode(configuration(provider, "http://127.0.0.1:1"))
    assert.same({ "anthropic" }, config.enabled_providers)
    assert.equal("http://127.0.0.1:1/v1", config.provider.anthropic.options.baseURL)
  end)

  it("has a model for coding, or one of the user's own, when none is named", function()
    local function model(files)
      local provider = opencode.provider(lookup(files, { env = { GROQ_API_KEY = "key" } }))
      return json.decode(configuration(provider)).model
    end
    assert.equal("groq/openai/gpt-oss-120b", model({}))
    local own = '{"provider":{"groq":{"models":{"ours":{}}}}}'
    assert.equal("groq/ours", model({ [".config/opencode/opencode.json"] = own }))
  end)

  it("is never guessed", function()
    assert.matches("has no model", select(2, opencode.provider(lookup({}))))
    assert.matches(
      "cannot route.* azure",
      select(2, opencode.provider(lookup({}, { model = "azure/x" })))
    )
    local broken = lookup({ [".config/opencode/opencode.json"] = "{" })
    assert.matches("cannot read OpenCode's", select(2, opencode.provider(broken)))
  end)
end)

describe("Amp", function()
  it("may have its server fetch pages only under --network full", function()
    for network, may_fetch in pairs({ none = false, custom = false, full = true }) do
      local settings =
        amp.command(adapter.task({ network = network })).files["config/amp/settings.json"]
      assert.equal(may_fetch, not settings:find("read_web_page"))
    end
  end)

  it("is not stopped by a message without a stop reason", function()
    local message = { content = { { type = "text", text = "Hi." } }, stop_reason = json.null }
    local seen = adapter.map(amp, {
      { type = "assistant", message = message },
      { type = "result", is_error = false, result = "Hi." },
    })
    assert.same({ 0, 1 }, { #seen.all("fail"), #seen.all("result") })
  end)

  it("gives policies a shell command under the usual name", function()
    local block = { type = "tool_use", id = "1", name = "Bash", input = { cmd = "git push" } }
    local seen = adapter.map(amp, { { type = "assistant", message = { content = { block } } } })
    assert.equal("git push", seen.all("tool_start")[1].input.command)
  end)
end)

describe("Gemini CLI", function()
  it("has a wrong key, though the API says 400", function()
    local state = { api_error = "[API Error: API key not valid.]" }
    assert.equal("auth", after_exit(gemini, { code = 400 % 256, stderr = "" }, state).reason)
  end)

  it("is not given a prompt that it would cut short", function()
    assert.is_table(gemini.command(adapter.task({ prompt = ("x"):rep(8 << 20) })))
    local _, refusal = gemini.command(adapter.task({ prompt = ("x"):rep((8 << 20) + 1) }))
    assert.matches("8 MiB", refusal)
  end)
end)
