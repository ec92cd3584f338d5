local agentrun = require("support.agentrun")
local cjson = require("cjson")
local fs = require("support.fs")
local hosts = require("support.hosts")
local model = require("support.model")
local need = require("support.need")
local process = require("support.process")
local shell = require("support.shell")

local KEY = "sk-ant-Zq81hd72Lpw0xT5v9Km3"
local CLAUDE = "#!/bin/sh\necho '99.1.0 (Claude Code)'"

--- Runs doctor with a fake Claude Code and a key. The rows are by check, for the last runtime.
local function doctor(arguments, options)
  need("sandbox")
  options = options or {}
  options.programs = options.programs or { claude = CLAUDE }
  options.env = options.env or { ANTHROPIC_API_KEY = KEY }
  local run = agentrun.run({ "doctor", "--json", table.unpack(arguments) }, options)
  local rows = {}
  for _, row in ipairs(run.stdout ~= "" and cjson.decode(run.stdout) or {}) do
    rows[row.check] = ("%s %s: %s"):format(row.status, row.runtime, row.detail)
  end
  return rows, run
end

describe("agentrun doctor", function()
  it("prints four aligned checks for each installed runtime, and leaves nothing behind", function()
    need("sandbox")
    local options = { programs = { claude = CLAUDE }, env = { ANTHROPIC_API_KEY = KEY } }
    local run = agentrun.run({ "doctor" }, options):expect(0)
    assert.equal(
      table.concat({
        "[ok]   claude-code  executable  " .. run.home .. "/.local/bin/claude 99.1.0",
        "[ok]   claude-code  login       ANTHROPIC_API_KEY, for https://api.anthropic.com",
        "[ok]   claude-code  sandbox     bubblewrap: an outside write, "
          .. "a denied read and a direct connection fail",
        "[skip] claude-code  network     --network none\n",
      }, "\n"),
      run.stdout
    )
    assert.same({ {}, {} }, { fs.list(run.cwd), fs.list(run.tmp) })
  end)

  it("works in the home, and for an ordinary user", function()
    local home = fs.temp_dir()
    local rows, run = doctor({}, { home = home, cwd = home, user = true })
    run:expect(0)
    assert.matches("^ok", rows.sandbox)
  end)

  it("starts a program whose folder on PATH is a link in a temp folder", function()
    local folder, link = fs.temp_dir({ claude = CLAUDE }), fs.temp_dir() .. "/bin"
    shell.run("chmod", "+x", folder .. "/claude")
    shell.run("ln", "-s", folder, link)
    local rows = doctor({}, { programs = {}, path = { link } })
    assert.equal("ok claude-code: " .. link .. "/claude 99.1.0", rows.executable)
  end)

  it("wants rg for OpenCode, as a run does", function()
    local folder, opencode = fs.temp_dir(), "#!/bin/sh\necho 99.0.0"
    shell.run("ln", "-s", shell.run("sh", "-c", "command -v bwrap"):match("%S+"), folder)
    local home = fs.temp_dir()
    local options = { home = home, programs = { opencode = opencode } }
    options.env = { PATH = home .. "/.local/bin:" .. folder, ANTHROPIC_API_KEY = KEY }
    assert.matches("^fail .*needs rg.*install ripgrep", doctor({}, options).executable)
    local run = agentrun.run({ "opencode", "--prompt", "Search." }, options):expect(2)
    assert.matches("install ripgrep", run.ending.detail)
    options.programs.rg = "#!/bin/sh"
    assert.matches("^ok", doctor({}, options).executable)
  end)

  it("takes each named runtime once, in the usual order", function()
    local _, run = doctor({ "pi", "claude", "claude-code" })
    local rows = cjson.decode(run:expect(1).stdout)
    assert.same({ 8, "claude-code", "pi" }, { #rows, rows[1].runtime, rows[8].runtime })
    assert.matches("pi not found in PATH; install it with agentrun install pi", rows[5].detail)
    assert.same({ "login", "skip" }, { rows[6].check, rows[6].status })
  end)

  it("fails when no runtime is installed, unless the project has one", function()
    local rows, run = doctor({}, { programs = {} })
    assert.matches("^fail .*install it", rows.executable)
    run:expect(1)
    local adapter =
      'return { adapters = { mine = { executable = "mine", command = print, map = print } } }'
    rows, run = doctor(
      {},
      { programs = { mine = CLAUDE }, cwd = fs.temp_dir({ ["agentrun.lua"] = adapter }) }
    )
    assert.matches("^ok mine: .* 99.1.0", rows.executable)
    run:expect(0)
  end)

  it("judges the version", function()
    for output, expected in pairs({
      ["echo 1.0.3"] = "^fail .* is 1.0.3, older than .*; upgrade it with agentrun install",
      ["echo 10.0.0-beta >&2"] = "^ok .* 10.0.0$",
      ["echo nightly"] = "^ok .*version unknown",
      ["echo broken >&2; exit 1"] = "^fail .*%(broken%); reinstall",
      ["printf 'cli.js:2\\nSyntaxError: no export\\n\\nNode.js v20.1.2\\n' >&2; exit 1"] = "^fail "
        .. ".*%(SyntaxError: no export%); put a newer Node than 20.1.2 on PATH, reinstall",
    }) do
      assert.matches(
        expected,
        doctor({}, { programs = { claude = "#!/bin/sh\n" .. output } }).executable
      )
    end
  end)

  it("starts the runtime only in a sandbox, without its key and without a way out", function()
    need("curl")
    local server, mark = model.start({ { say = "hi" } }), fs.temp_dir() .. "/ran"
    local script = table.concat({
      "#!/bin/sh",
      "touch " .. mark .. " 2>/dev/null",
      "curl -s " .. server.url,
      "curl -s --noproxy '' " .. server.url,
      'echo "key=$ANTHROPIC_API_KEY" >&2; exit 1',
    }, "\n")
    local options = { programs = { claude = script } }
    local rows =
      doctor({ "--env", "ANTHROPIC_API_KEY", "--allow-host", "127.0.0.1:" .. server.port }, options)
    assert.matches("(key=)", rows.executable, 1, true)
    rows = doctor({ "--sandbox", "off" }, options)
    assert.matches("^ok .*not started", rows.executable)
    assert.matches("^skip .*%-%-sandbox off", rows.sandbox)
    assert.is_false(fs.exists(mark))
    assert.same({}, server:requests())
  end)

  it("names the login that a run would use, never its value, or the way to get one", function()
    local rows, run =
      doctor({ "--debug", "--env-file", fs.temp_file("CLAUDE_CODE_OAUTH_TOKEN=" .. KEY) })
    assert.matches("^ok claude%-code: CLAUDE_CODE_OAUTH_TOKEN", rows.login)
    assert.matches("%[debug%] sandbox: bubblewrap", run.stderr)
    assert.is_nil((run.stdout .. run.stderr):find(KEY, 1, true))
    rows, run = doctor({}, { env = {} })
    assert.matches("^fail .*ANTHROPIC_API_KEY", rows.login)
    run:expect(1)
  end)

  it("names the fix for a sandbox that does not start, and skips it under relax", function()
    local bwrap = "#!/bin/sh\necho 'bwrap: No permissions to create new namespace' >&2; exit 1"
    local options = { programs = { claude = CLAUDE, bwrap = bwrap } }
    local rows, run = doctor({ "--backend", "bubblewrap" }, options)
    assert.matches("^fail .*No permissions.*; .*%-%-sandbox off", rows.sandbox)
    assert.matches("^skip", rows.network)
    run:expect(1)
    rows, run = doctor({ "--backend", "bubblewrap", "--sandbox", "relax" }, options)
    assert.matches("^skip .*No permissions", rows.sandbox)
    run:expect(0)
  end)

  it("finds out a sandbox that starts but does not hold", function()
    local leaky = [[#!/bin/sh
      for word; do
        shift
        case $word in
          --unshare-net) ;;
          --unshare-all) set -- "$@" "$word" --share-net ;;
          *) set -- "$@" "$word" ;;
        esac
      done
      exec /usr/bin/bwrap "$@"]]
    local rows, run = doctor({}, { programs = { claude = CLAUDE, bwrap = leaky } })
    assert.matches("^fail .*a direct connection succeeds", rows.sandbox)
    run:expect(1)
  end)

  it("tries the proxy's refusals, and connects only with --online", function()
    local arguments = { "--base-url", "http://127.0.0.1:9", "--allow-host", "localhost:9" }
    assert.matches("^ok .*an unlisted host is refused", doctor(arguments).network)
    assert.matches("^ok .*a private address is refused", doctor({ "--network", "full" }).network)
    assert.matches(
      "^fail .*127.0.0.1:9.*; check",
      doctor({ "--online", table.unpack(arguments) }).network
    )

    local server = model.start({ { say = "hi" } })
    local rows =
      doctor({ "--online", "--base-url", server.url, "--allow-host", "localhost:" .. server.port })
    assert.matches("^ok .*127.0.0.1:%d+ connects; localhost:%d+ connects$", rows.network)
  end)

  it("leaves alone a name that leads to a private address", function()
    hosts.add("mirror.example.com")
    local rows = doctor({ "--online", "--base-url", "http://mirror.example.com:9" })
    assert.matches("^ok .*mirror.example.com:9 is private, and was not tried", rows.network)
  end)

  it("exits 2 for a mistake, with nothing on stdout", function()
    for _, arguments in ipairs({ { "claud" }, { "--env-file=missing" }, { "--timeout=1" } }) do
      local _, run = doctor(arguments)
      assert.equal("", run:expect(2).stdout)
      assert.matches("^agentrun: [^\n]+\n$", run.stderr)
    end
  end)

  it("gives the rows so far when it is interrupted", function()
    need("sandbox")
    local programs = { claude = CLAUDE, codex = "#!/bin/sh\nexec sleep 613" }
    local job = agentrun.start({ "doctor", "--json" }, { programs = programs })
    job:wait_until("codex", function()
      return process.find("sleep 613")[1]
    end)
    job:signal("TERM")
    assert.equal(4, #cjson.decode(job:wait():expect(143).stdout))
    assert.same({}, process.find("sleep 613"))
  end)
end)
