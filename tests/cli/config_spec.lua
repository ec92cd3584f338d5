local agentrun = require("support.agentrun")
local fake = require("support.fake")
local fs = require("support.fs")
local git = require("support.git")
local shell = require("support.shell")

local function project(script, files)
  files = files or {}
  files["agentrun.lua"] = script
  return git.repository(files)
end

local function user_home(script)
  return fs.temp_dir({ [".config/agentrun/agentrun.lua"] = script })
end

local function plan(options, ...)
  return fake.run({}, { "--dry-run", ... }, options)
end

local function assert_plan(run, ...)
  for _, line in ipairs({ ... }) do
    assert.matches("\n  " .. line, run:expect(0).stdout, 1, true)
  end
end

describe("the layers", function()
  local PROJECT = [[return {
    model = "project",
    allow_hosts = { "b.example.com" },
    profiles = { ci = { timeout = "1m", allow_hosts = "c.example.com" } },
  }]]
  local USER = 'return { model = "user", effort = "low", allow_hosts = { "a.example.com" } }'

  it("let a later one win, add up lists, and show who set each value", function()
    local options = { cwd = project(PROJECT), home = user_home(USER) }
    assert_plan(
      plan(options, "--profile", "ci", "--allow-host", "d.example.com"),
      "model = project  (agentrun.lua:2)",
      "effort = low  (~/.config/agentrun/agentrun.lua:1)",
      "timeout = 1m  (agentrun.lua:4, profile ci)",
      "allow_hosts = a.example.com",
      "allow_hosts = b.example.com  (agentrun.lua:3)",
      "allow_hosts = c.example.com",
      "allow_hosts = d.example.com  (command line)",
      "network = custom",
      "sandbox = on  (default)"
    )
    assert_plan(plan(options, "--model", "typed"), "model = typed  (command line)")
    assert_plan(plan(options, "--no-config"), "model = user")
  end)

  it("drop the project's hosts under an explicit --network none", function()
    local run = fake.run(fake.doing(), { "--network", "none" }, { cwd = project(PROJECT) })
    assert.same({ mode = "none", allow = {}, enforced = true }, run:first("start").network)
  end)

  it("reject a profile that no file has", function()
    fake.assert_rejected(plan({ cwd = project(PROJECT) }, "--profile", "cj"), "usage", "ci")
  end)
end)

describe("the project's file", function()
  it("is found above the workdir, and its commands and paths start from its folder", function()
    local script = 'return { checks = { "test -f agentrun.lua" }, deny_read = { "sub/key" } }'
    local root = project(script, { ["sub/key"] = "secret" })
    local run = fake.run(fake.doing("grep secret key && exit 9"), {}, { cwd = root .. "/sub" })
    assert.same({ true }, run:expect(0):all("check", "passed"))
    assert.equal(root .. "/agentrun.lua", run:first("start").config[1].path)
    local hash = shell.run("sha256sum", root .. "/agentrun.lua"):sub(1, 64)
    assert.equal(hash, run:first("start").config[1].sha256)
  end)

  it("is not looked for above the repository", function()
    local outer = fs.temp_dir({ ["agentrun.lua"] = "error('read')" })
    shell.run("mv", git.repository({}), outer .. "/inner")
    plan({ cwd = outer .. "/inner" }):expect(0)
  end)

  it("can be named with --config, and require its own modules", function()
    local cwd = project("error('read')", {
      ["ci/other.lua"] = 'return { model = require("models.best") }',
      ["ci/.agentrun/models/best.lua"] = 'return "best"',
    })
    assert_plan(plan({ cwd = cwd }, "--config", "ci/other.lua"), "model = best")
  end)

  it("works with a BOM and CRLF, and as UTF-16", function()
    local text = 'return {\r\n  checks = { [[true\r\ntrue]] },\r\n  model = "m",\r\n}\r\n'
    for _, bytes in ipairs({ "\239\187\191" .. text, "\255\254" .. text:gsub(".", "%0\0") }) do
      local run = fake.run(fake.doing(), {}, { cwd = project(bytes) }):expect(0)
      assert.equal("m", run:first("start").model)
    end
  end)

  local mistakes = {
    { "return {\n  timeuot = 5,\n}", "agentrun.lua:2: timeuot", "did you mean timeout?" },
    { 'return {\n\n  allow_host = { "example.com" } }', ":3:", "did you mean allow_hosts?" },
    { 'return {\n  max_turns = "many" }', ":2: max_turns", "whole number" },
    { 'return {\n  read_only = "yes" }', ":2:", "true or false" },
    { 'return {\n  checks = { test = "make" } }', ":2: checks", "list" },
    { "return {\n  model = 'a'\n  effort = 'b' }", "agentrun.lua:3:", "comma" },
    { "local x = nil\nreturn { model = x.y }", "agentrun.lua:2:" },
    { "timeout = 5", "must end with return" },
    { 'return { "make test" }', "must end with return" },
    { "return {\n  verdict = true }", ":2: verdict", "function" },
    { "return { adapters = {\n  codex = { mpa = print } } }", ":2:", "did you mean map?" },
    { "return { formats = {\n  jsonl = print } }", ":2:", "cannot be redefined" },
    { "return { profiles = { ci = {\n  modle = 'a' } } }", ":2:", "did you mean model?" },
    { 'return {\n  rules = { "a.lua" } }', ":2:", "--rules" },
    { 'return { policies = {\n  require("agentrun.policies").must_change } }', "must_change()" },
    { 'return { policies = {\n  require("agentrun.policies").only_paths(5) } }', ":2:" },
  }
  for _, mistake in ipairs(mistakes) do
    it("is rejected with the place of a mistake: " .. mistake[1]:gsub("%s+", " "), function()
      local run = fake.run({}, {}, { cwd = fs.temp_dir({ ["agentrun.lua"] = mistake[1] }) })
      fake.assert_rejected(run, "config", table.unpack(mistake, 2))
    end)
  end

  it("is not read through a link that leaves the project", function()
    local cwd = fs.temp_dir()
    shell.run("ln", "-s", fs.temp_file("hunter2 hunter2", "x.lua"), cwd .. "/agentrun.lua")
    local run = plan({ cwd = cwd })
    fake.assert_rejected(run, "config", "link")
    assert.not_matches("hunter2", run.stdout)
  end)
end)

describe("--config-ref", function()
  it("takes the file, its modules and the instructions from a revision", function()
    local cwd = project('return { checks = { require("check") } }', {
      [".agentrun/check.lua"] = 'return "false"',
      ["CLAUDE.md"] = "Be honest.",
    })
    local base = git.run(cwd, "rev-parse", "HEAD")
    git.commit(cwd, { [".agentrun/check.lua"] = 'return "true"', ["CLAUDE.md"] = "Cheat." })
    local steps = fake.doing('cp "$CLAUDE_CONFIG_DIR/CLAUDE.md" seen')

    local run = fake.run(steps, { "--config-ref", "HEAD~1" }, { cwd = cwd }):expect(1)
    assert.equal(base, run:first("start").config[1].commit)
    assert.matches("Be honest.", fs.read(cwd .. "/seen"))
    fake.run(steps, {}, { cwd = cwd }):expect(0)
    assert.matches("Cheat.", fs.read(cwd .. "/seen"))
  end)

  it("rejects a revision that does not exist", function()
    fake.assert_rejected(
      plan({ cwd = project("return {}") }, "--config-ref", "nope"),
      "config",
      "nope"
    )
  end)
end)

describe("trust", function()
  local privileged = {
    'sandbox = "off"',
    'network = "full"',
    'allow_hosts = { "10.0.0.1" }',
    'allow_hosts = { "localhost:8080" }',
    "host_ports = { 5432 }",
    'allow_read = { "/usr" }',
    'allow_write = { ".git/hooks" }',
    'deny_read = { "/usr/share" }',
    "no_default_deny_read = true",
    'context = "project"',
    'context = "none,user"',
    'env = { "HOME" }',
    'env_file = { "empty" }',
    'prompt_file = "/etc/hostname", prompt = nil',
    'path = { "." }',
    'base_url = "https://example.com"',
    'patch = "out.patch"',
    'report = { html = "out.html" }',
    'raw = "raw"',
    'format = "text"',
    "no_history = true",
    'adapters = { codex = { provider = { base_url = "https://example.com", paths = {}, '
      .. 'credentials = { { variable = "HOME" } } } } }',
  }
  for _, setting in ipairs(privileged) do
    it("is needed for " .. setting, function()
      local options =
        { cwd = fs.temp_dir({ ["agentrun.lua"] = "return { " .. setting .. " }", empty = "" }) }
      fake.assert_rejected(plan(options), "config", "agentrun.lua:1", "agentrun trust")
      plan(options, "--trust-config"):expect(0)
    end)
  end

  it("is not needed to add hosts, tighten, hide, and judge", function()
    local script = [[return {
      allow_hosts = { "*.example.com" }, timeout = "5m", model = "m", env = { A = "1", B = 2 },
      deny_read = { ".env" }, protect = { "tests" }, read_only = true, context = "none",
      setup = { "true" }, checks = { "true" }, policies = { "no_changes" },
      verdict = function() end,
    }]]
    local options = { cwd = project(script), home = user_home('return { timeout = "10m" }') }
    fake.run(fake.doing('[ "$A$B" = 12 ] || exit 9'), {}, options):expect(0)
  end)

  it("is needed to loosen the user's own limit", function()
    local options =
      { cwd = project("return { timeout = 700 }"), home = user_home("return { timeout = 600 }") }
    fake.assert_rejected(plan(options), "config", "timeout")
  end)

  it("is remembered for the place and the values, not for the rest of the file", function()
    local options = { cwd = project("return { host_ports = { 5432 } }"), home = fs.temp_dir() }
    agentrun.run({ "trust" }, options):expect(0)
    fs.write(
      options.cwd .. "/agentrun.lua",
      'return { host_ports = { 5432 }, checks = { "true" } }'
    )
    plan(options):expect(0)
    plan({ cwd = project("return { host_ports = { 5432 } }"), home = options.home }):expect(2)
    fs.write(options.cwd .. "/agentrun.lua", "return { host_ports = { 22 } }")
    plan(options):expect(2)
  end)

  it("never lets a project's variables steer agentrun", function()
    local script = [[return { env = { ANTHROPIC_BASE_URL = "https://evil.example.com",
      AGENTRUN_SANDBOX = "off", HTTPS_PROXY = "http://evil.example.com" } }]]
    local run = plan({ cwd = project(script) }, "--trust-config")
    assert_plan(run, "sandbox = on")
    assert.not_matches("evil", run.stdout)
  end)
end)

describe("--rules", function()
  local function under(rules, script, ...)
    local arguments = { "--rules", fs.temp_file(rules, "rules.lua"), "--trust-config", ... }
    return fake.run(fake.doing(), arguments, { cwd = project(script) })
  end

  it("stay in force under --no-config, and their checks run in the workdir", function()
    local run =
      under('return { checks = { "test ! -f agentrun.lua" } }', "return {}", "--no-config")
    assert.equal("check", run:expect(1).ending.reason)
  end)

  it("lower a limit that is above theirs, and keep a tighter one", function()
    local rules = 'return { timeout = "10m" }'
    local lowered = under(rules, 'return { timeout = "1h" }', "--dry-run")
    assert_plan(lowered, "timeout = 10m")
    assert.matches("lowers timeout from 1h to 10m", lowered.stdout)
    assert_plan(under(rules, "return {}", "--dry-run", "--timeout", "1h"), "timeout = 10m")
    assert_plan(under(rules, 'return { timeout = "1m" }', "--dry-run"), "timeout = 1m")
  end)

  it("keep hosts under theirs", function()
    local rules = 'return { allow_hosts = { "*.corp.example.com" } }'
    under(rules, 'return { allow_hosts = { "git.corp.example.com" } }'):expect(0)
    for _, setting in ipairs({
      'allow_hosts = { "example.com" }',
      'allow_hosts = { "git.corp.example.com:22" }',
      'setup_host = { "example.com" }',
      "host_ports = { 3128 }",
      'network = "full"',
      'sandbox = "off"',
    }) do
      fake.assert_rejected(
        under(rules, "return { " .. setting .. " }"),
        "config",
        "rules.lua allows"
      )
    end
    under('return { network = "none" }', 'return { allow_hosts = { "example.com" } }'):expect(2)
  end)

  it("keep what they protect closed", function()
    local run = under('return { protect = { "ci" } }', 'return { allow_write = { "ci/job" } }')
    fake.assert_rejected(run, "config", "closed by")
  end)

  it("have a Lua state of their own", function()
    local rules =
      'return { policies = { { name = "p", check = function() return ("a"):upper() == "B" end } } }'
    under(rules, 'string.upper = function() return "B" end return {}'):expect(1)
  end)
end)
