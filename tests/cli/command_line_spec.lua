local agentrun = require("support.agentrun")
local fake = require("support.fake")
local fs = require("support.fs")
local need = require("support.need")

local STARTED = { "touch started" }

local function run_claude(arguments, options)
  need("sandbox")
  options = options or {}
  options.env = options.env or { ANTHROPIC_API_KEY = fake.KEY }
  options.programs = { claude = "#!/bin/sh\nhead -n 1 >prompt; env >env\n" .. fake.answer("Done.") }
  return agentrun.run({ "claude", table.unpack(arguments) }, options)
end

local function prompt_of(run)
  return require("cjson").decode(fs.read(run:expect(0).cwd .. "/prompt")).message.content[1].text
end

describe("a mistake", function()
  local mistakes = {
    { { "--timeuot", "5" }, "--timeuot", "did you mean '--timeout'" },
    { { "--timeout", "soon" }, "--timeout: " },
    { { "--timeout", "0" }, "--timeout: " },
    { { "--model" }, "--model needs a value" },
    { { "--model", "--dry-run" }, "--model=VALUE" },
    { { "--max-turns", "-1" }, "positive whole number" },
    { { "--sandbox", "maybe" }, "on, relax or off" },
    { { "--network", "custom" }, "--allow-host" },
    { { "--network", "none", "--allow-host", "example.com" }, "use custom" },
    { { "--allow-host", "*" }, "--allow-host: " },
    { { "--cwd", "missing" }, "not a folder" },
    { { "--path", "missing" }, "not a folder" },
    { { "--env", "UNSET" }, "UNSET is not set" },
    { { "--env", "1A=b" }, "KEY=VALUE" },
    { { "--env-file", "missing" }, "--env-file: " },
    { { "--prompt-file", "other" }, "use one of them" },
    { { "--image", "/etc/passwd" }, "PNG" },
    { { "--deny-read", "~/x" }, "$HOME" },
    { { "--deny-read", ".." }, "holds the workdir" },
    { { "--allow-write", "/missing" }, "does not exist" },
    { { "--base-url", "example.com" }, "https://" },
    { { "--format", "jsnol" }, "did you mean jsonl?" },
    { { "--policy", "must_chnage" }, "must_change" },
    { { "--sandbox", "off", "--read-only" }, "needs a sandbox" },
    { { "stray" }, "too many arguments" },
  }
  for _, mistake in ipairs(mistakes) do
    it("is rejected in one sentence: " .. table.concat(mistake[1], " "), function()
      local run = fake.run(STARTED, mistake[1])
      fake.assert_rejected(run, "usage", table.unpack(mistake, 2))
      assert.same({}, fs.list(run.cwd))
      assert.same({}, fs.list(run.tmp))
    end)
  end

  it("names the runtime or command that was meant", function()
    fake.assert_rejected(agentrun.run({ "codx" }), "usage", "did you mean codex?")
    fake.assert_rejected(agentrun.run({ "docter" }), "usage", "did you mean doctor?")
    fake.assert_rejected(agentrun.run({ "--prompt", "Go." }), "usage", "claude-code")
  end)

  it("says how to get a missing runtime, login or sandbox", function()
    local missing = agentrun.run(
      { "claude", "--prompt", "Go." },
      { env = { PATH = "/nonexistent" } }
    )
    fake.assert_rejected(missing, "executable", "claude not found in PATH", "install")
    local no_key = { env = { ANTHROPIC_API_KEY = false } }
    fake.assert_rejected(fake.run(STARTED, {}, no_key), "auth", "ANTHROPIC_API_KEY")

    local broken =
      fs.temp_dir({ bwrap = "#!/bin/sh\necho 'bwrap: no namespace for you' >&2; exit 1" })
    local run = fake.run(STARTED, { "--backend", "bubblewrap" }, { path = { broken } })
    fake.assert_rejected(run, "sandbox", "sandbox is not available", "no namespace for you")
  end)

  it("is written in the format that was asked for", function()
    local run = fake.run(STARTED, { "--nonsense", "--format", "text" }):expect(2)
    assert.matches("^%[end%] rejected unknown option", run.stdout)
  end)

  it("refuses the whole home as the workdir, unless that is allowed", function()
    local home = fs.temp_dir()
    local options = { home = home, cwd = home }
    fake.assert_rejected(fake.run(STARTED, {}, options), "usage", "--allow-write")
    fake.run(fake.doing("touch started"), { "--allow-write", home }, options):expect(0)
    assert.is_true(fs.exists(home .. "/started"))
  end)
end)

describe("help", function()
  it("goes to stderr with exit 2 when there are no arguments", function()
    local run = agentrun.run({}):expect(2)
    assert.equal("", run.stdout)
    assert.equal(run.stderr, agentrun.run({ "--help" }):expect(0).stdout)
  end)

  it("names every option", function()
    local help = agentrun.run({ "codex", "--help" }):expect(0).stdout
    for _, option in ipairs(require("agentrun.config.options").list) do
      assert.matches(option.flag .. " ", (help:gsub("\n", " ")), 1, true)
    end
  end)

  it("gives the version", function()
    assert.matches("^agentrun %d+%.%d+%.%d+\n$", agentrun.run({ "--version" }):expect(0).stdout)
  end)
end)

describe("the prompt", function()
  it("may begin with a dash, or be an option's name", function()
    assert.equal("-x marks", prompt_of(run_claude({ "--prompt", "-x marks" })))
    assert.equal("--dry-run", prompt_of(run_claude({ "--prompt=--dry-run" })))
  end)

  it("comes from a file or from standard input", function()
    local file = fs.temp_file("\239\187\191Fix it.\n")
    assert.equal("Fix it.\n", prompt_of(run_claude({ "--prompt-file", file })))
    assert.equal("Piped.", prompt_of(run_claude({}, { stdin = "Piped." })))
  end)

  it("does not wait for an inherited standard input that stays open", function()
    assert.equal("Go.", prompt_of(run_claude({ "--prompt", "Go." }, { stdin = true })))
  end)

  it("must be text that says something", function()
    fake.assert_rejected(run_claude({}, { stdin = " \n" }), "usage", "empty")
    fake.assert_rejected(run_claude({}, { stdin = "caf\233" }), "usage", "UTF-8")
  end)
end)

describe("the runtime's variables", function()
  local function variables_of(arguments, env)
    env.ANTHROPIC_API_KEY = fake.KEY
    local run = run_claude({ "--prompt", "Go.", table.unpack(arguments) }, { env = env }):expect(0)
    local found = {}
    for name, value in fs.read(run.cwd .. "/env"):gmatch("([^\n=]+)=([^\n]*)") do
      found[name] = value
    end
    return found, run:first("start")
  end

  it("lack what looks secret, which start names, unless it is passed", function()
    local env = { GITHUB_TOKEN = "t1", NPM_TOKEN = "t2", DB = "pg://u:pw@example.com", PLAIN = "p" }
    local found, start = variables_of({ "--env", "NPM_TOKEN" }, env)
    assert.same(
      { nil, "t2", nil, "p" },
      { found.GITHUB_TOKEN, found.NPM_TOKEN, found.DB, found.PLAIN }
    )
    assert.same({ "ANTHROPIC_API_KEY", "DB", "GITHUB_TOKEN" }, start.env_removed)
    assert.same({ "NPM_TOKEN" }, start.env)
    assert.equal("bubblewrap", found.AGENTRUN_INSIDE)
    assert.not_equal(fake.KEY, found.ANTHROPIC_API_KEY)
  end)

  it("come from env files as people save them, and --env wins", function()
    local file = fs.temp_file('\239\187\191export A = "one two"\r\nB=2\r\nAGENTRUN_X=1\r\n')
    local found, start = variables_of({ "--env", "B=3", "--env-file", file }, {})
    assert.same({ "one two", "3" }, { found.A, found.B, found.AGENTRUN_X })
    assert.same({ "A", "B" }, start.env)
  end)

  it("name the line of an env file that is wrong, and not its content", function()
    local run = fake.run(STARTED, { "--env-file", fs.temp_file("A=1\nhunter2\n", "x.env") })
    fake.assert_rejected(run, "usage", "x.env:2")
    assert.not_matches("hunter2", run.stdout)
  end)

  it("choose the sandbox through AGENTRUN_SANDBOX, unless the command line does", function()
    assert.equal("none", select(2, variables_of({}, { AGENTRUN_SANDBOX = "off" })).sandbox)
    assert.equal("none", select(2, variables_of({ "--env", "AGENTRUN_SANDBOX=off" }, {})).sandbox)
    local _, start = variables_of({ "--sandbox", "on" }, { AGENTRUN_SANDBOX = "off" })
    assert.equal("bubblewrap", start.sandbox)
    local wrong = fake.run(STARTED, {}, { env = { AGENTRUN_SANDBOX = "no" } })
    fake.assert_rejected(wrong, "usage", "AGENTRUN_SANDBOX")
  end)
end)

describe("--dry-run", function()
  it("prints the plan without a value of any variable, and starts nothing", function()
    local arguments = { "--dry-run", "--env", "A=hunter2", "--patch", "p", "--", "--extra" }
    local run = fake.run(STARTED, arguments):expect(0)
    assert.matches("^command: .*<tempdir>.* claude %-p .* %-%-extra\nPATH: ", run.stdout)
    assert.matches(
      "\nset: A\nremoved: ANTHROPIC_API_KEY\nagentrun variables: %(none%)\n",
      run.stdout
    )
    assert.not_matches("hunter2", run.stdout)
    assert.not_matches(fake.KEY, run.stdout, 1, true)
    assert.same({}, fs.list(run.cwd))
    assert.same({}, fs.list(run.tmp))
  end)
end)
