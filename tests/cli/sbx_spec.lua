-- The sbx back end and its relay, against a stand-in for sbx.
local actions = require("support.actions")
local agentrun = require("support.agentrun")
local fs = require("support.fs")
local git = require("support.git")
local guests = require("support.guests")
local isolation = require("support.isolation")
local machines = require("support.machines")
local process = require("support.process")
local runtimes = require("support.runtimes")
local shell = require("support.shell")
local shell_agent = require("support.shell_agent")
local site = require("support.site")
local tables = require("agentrun.base.tables")

local BACKEND = { "--backend", "sbx" }

local function start(sbx, more, script, options)
  local arguments = tables.concat({ "exec" }, BACKEND, more, { "--", "sh", "-c", script })
  return agentrun.start(arguments, sbx.options(options))
end

local function exec(...)
  return start(...):wait()
end

local function start_sleeping(sbx, marker)
  local job = start(sbx, {}, ("setsid sleep %s & echo up; wait"):format(marker))
  job:wait_until("the command", function()
    return job:stdout() == "up\n"
  end)
  return job
end

local function wait_until_gone(marker)
  process.wait_until("the end of " .. marker, function()
    return not process.find(marker)[1]
  end)
end

--- Options under which a shell command takes the place of the guest's relay.
local function with_guest(sbx, command)
  local script = '#!/bin/sh\ncase $* in *__relay) %s; exit;; esac\nexec %s/sbx "$@"\n'
  return { programs = { sbx = script:format(command, sbx.options().path[1]) } }
end

describe("a machine of sbx", function()
  it("holds the table of actions, but for what is hidden inside a shared folder", function()
    local sbx, has_address = machines.new(), isolation.has_address()
    -- The stand-in shares our kernel, so unlike a VM it reaches a socket in a shared folder.
    local refused = tables.collect(actions.refused, function(action)
      local is_beyond = action[2]:find("vault")
        or action[2]:find("/socket")
        or action[2]:find("/datagrams")
      return not is_beyond and (has_address or not action.needs_address) and action
    end)
    local run, results = isolation.try(
      tables.concat(actions.allowed, refused),
      sbx.options({ args = tables.concat(BACKEND, { "--sandbox", "relax" }) })
    )
    assert.same({}, isolation.surprises(actions.allowed, results, true))
    assert.same({}, isolation.surprises(refused, results, false))
    assert.same(
      { writes = true, reads = false, network = true, processes = true, protected = false },
      run:first("start").isolation
    )
    assert.matches("experimental", table.concat(run:first("start").notes))
    assert.same({}, sbx.list("machines"))
  end)

  it("is rejected when it cannot hide a path", function()
    local sbx, cwd = machines.new(), fs.temp_dir({ key = "x" })
    local run = exec(sbx, { "--deny-read", "key" }, "cat key", { cwd = cwd }):expect(125)
    assert.matches("sbx cannot hide " .. cwd .. "/key", run.stderr, 1, true)
    assert.same({}, sbx.list("machines"))
    assert.equal("x", exec(sbx, {}, "cat key", { cwd = cwd }):expect(0).stdout)
  end)

  it("has a change to a protected path undone", function()
    local cwd = git.repository({ file = "" })
    local script = "echo x >.git/hooks/pre-commit; git config core.pager x"
    local run = exec(machines.new(), {}, script, { cwd = cwd }):expect(125)
    assert.matches("a protected path was written", run.stderr)
    assert.is_false(fs.exists(cwd .. "/.git/hooks/pre-commit"))
  end)

  it("gets its image only with --pull, and never runs on the host instead", function()
    local sbx = machines.new(true)
    local run = exec(sbx, { "--sandbox", "relax" }, "touch ran"):expect(125)
    assert.matches("image shell not found.*%-%-pull", run.stderr)
    assert.same({ {}, {} }, { fs.list(run.cwd), sbx.list("images") })
    exec(sbx, { "--pull" }, "true"):expect(0)
    assert.same({ "shell" }, sbx.list("images"))
  end)

  it("is given the limits that sbx has, and rejected for the others", function()
    local sbx = machines.new()
    exec(sbx, { "--memory", "1G", "--cpus", "2" }, "true"):expect(0)
    assert.matches("--memory 1024m --cpus 2 ", sbx.commands(), 1, true)
    for remedy, limit in pairs({
      ["at least 512"] = { "--memory", "64M" },
      ["whole processors"] = { "--cpus", "0.5" },
      ["no limit on processes"] = { "--pids", "9" },
    }) do
      assert.matches(remedy, exec(sbx, limit, "true"):expect(125).stderr)
    end
  end)

  it("is removed when agentrun is killed", function()
    local sbx = machines.new()
    start_sleeping(sbx, "7003"):signal("KILL")
    wait_until_gone("sleep 7003")
    process.wait_until("its removal", function()
      return not sbx.list("machines")[1]
    end)
  end)

  it("is removed by the next run if the launcher was killed too, unlike a live one", function()
    local sbx = machines.new()
    local job = start_sleeping(sbx, "7004")
    local launchers = process.find("__machine")
    local live = start_sleeping(sbx, "7005")
    shell.run("kill", "-STOP", table.unpack(launchers))
    shell.run("kill", "-KILL", job.pid, table.unpack(launchers))
    wait_until_gone("sleep 7004")
    assert.equal(2, #sbx.list("machines"))
    exec(sbx, {}, "true"):expect(0)
    assert.equal(1, #sbx.list("machines"))
    assert.is_true(live:running())
  end)

  it("is given up at a signal while it starts", function()
    local sbx, asked = machines.new(), fs.temp_dir() .. "/asked"
    local job =
      start(sbx, {}, "true", with_guest(sbx, ("touch %s; cat 9>&1 >/dev/null"):format(asked)))
    job:wait_until("the engine", function()
      return fs.exists(asked)
    end)
    job:signal("INT")
    job:wait():expect(130)
    assert.same({}, sbx.list("machines"))
  end)

  it("is given a folder of --path, but not one that the agent has made a link of", function()
    local sbx, cwd = machines.new(), fs.temp_dir({ ["bin/tool"] = "" })
    local more = { "--path", "bin", "--path", "/usr/lib", "--check", "true" }
    local script = "rm -r bin; ln -s /usr/share bin"
    shell_agent.run(script, tables.concat(BACKEND, more), sbx.options({ cwd = cwd })):expect(0)
    assert.equal(3, select(2, sbx.commands():gsub(" /usr/lib:ro", "")))
    assert.not_matches("/usr/share", sbx.commands(), 1, true)
  end)

  it("has sbx use a proxy, but not one with a login in any form", function()
    local sbx, seen = machines.new(), fs.temp_dir() .. "/seen"
    local env = {
      HTTPS_PROXY = "me:hidden@proxy.example.com:3128",
      https_proxy = "http://hidden@proxy.example.com",
      HTTP_PROXY = "http://proxy.example.com",
    }
    exec(sbx, {}, "true", tables.merge(with_guest(sbx, "env >" .. seen), { env = env }))
    assert.matches("HTTP_PROXY=http://proxy.example.com", fs.read(seen), 1, true)
    assert.not_matches("hidden", fs.read(seen))
  end)

  it("satisfies doctor", function()
    local options = { programs = { claude = "#!/bin/sh\necho 9.9.9\n" } }
    options.env = { ANTHROPIC_API_KEY = runtimes.key }
    local run =
      agentrun.run({ "doctor", "claude", "--backend", "sbx" }, machines.new().options(options))
    assert.matches("sbx: an outside write, a denied read and a direct", run:expect(0).stdout)
  end)

  it("runs a real agent, and sbx is told no secret", function()
    -- A machine is lent no program, and the pinned ones need not lie under a home.
    local agents = require("support.need")("agents")
    local arguments = { "--path", agents, "--allow-read", agents .. "/..", table.unpack(BACKEND) }
    guests.try_agent(runtimes["claude-code"], "sbx", arguments, machines.new().options())
  end)
end)

describe("the relay", function()
  it("carries large input and both outputs exactly, and the exit code", function()
    local block = {}
    for byte = 0, 250 do
      block[#block + 1] = string.char(byte)
    end
    local input = table.concat(block):rep(20000)
    local run = exec(machines.new(), {}, "cat; echo aside >&2; exit 3", { stdin = input }):expect(3)
    assert.is_true(run.stdout == input)
    assert.equal("aside\n", run.stderr)
  end)

  it("carries many connections at once, while a stream is stalled", function()
    local server = site.start({ "listed.example.com" }, { ["/a"] = { body = ("x"):rep(400000) } })
    local script = "for i in $(seq 20); do curl -s http://127.0.0.1:%d/a | wc -c & done; wait"
    local run = exec(
      machines.new(),
      { "--host-port", tostring(server.port) },
      script:format(server.port),
      { stdin = ("unread\n"):rep(300000) }
    )
    assert.equal(("400000\n"):rep(20), run:expect(0).stdout)
  end)

  it("carries a terminal", function()
    guests.try_terminal(BACKEND, machines.new().options())
  end)

  it("carries a signal and a missing program", function()
    local sbx = machines.new()
    exec(sbx, { "--timeout", "1" }, "sleep 1000"):expect(124)
    agentrun.run(tables.concat({ "exec" }, BACKEND, { "--", "absent" }), sbx.options()):expect(127)
  end)

  it("gives up on a guest that sends something else, and removes the machine", function()
    local sbx = machines.new()
    local babble = with_guest(sbx, "printf '\\nagentrun tunnel 1\\n'; yes")
    assert.matches("sbx did not start it", exec(sbx, {}, "true", babble):expect(125).stderr)
    assert.same({}, sbx.list("machines"))
  end)

  it("gives up on a guest that reports exits without end, in place of an answer", function()
    local READY, EXITED, VERSION = 8, 11, 2
    local function said(message_type, value)
      local envelope = string.pack("=I4I4i4I4I4I4", message_type, 7, value, 0, 0, 0)
      return string.pack("=I4I4s4", 0, 0, envelope)
    end
    local sbx = machines.new()
    local flood = ("cat %s; while cat %s; do :; done"):format(
      fs.temp_file("\nagentrun tunnel 1\n" .. said(READY, VERSION)),
      fs.temp_file(said(EXITED, 0):rep(100))
    )
    local run = exec(sbx, {}, "true", with_guest(sbx, flood)):expect(125)
    assert.matches("the sandbox has ended unexpectedly", run.stderr)
    assert.same({}, sbx.list("machines"))
  end)
end)
