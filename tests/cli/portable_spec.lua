-- What must hold with each system's own back end. It uses nothing that only Linux has, so on a Mac
-- it is the test of Seatbelt and of the process tree.
local agentrun = require("support.agentrun")
local fs = require("support.fs")
local git = require("support.git")
local need = require("support.need")
local process = require("support.process")
local shell_agent = require("support.shell_agent")
local socket = require("socket")
local system = require("agentrun.core.system")

local function exec(more, script, options)
  need("sandbox")
  local arguments = { "exec", table.unpack(more) }
  table.move({ "--", "bash", "-ec", script }, 1, 4, #arguments + 1, arguments)
  return agentrun.run(arguments, options)
end

local function assert_refused(more, script, options)
  local run = exec(more, ("if (%s); then echo done; else echo refused; fi"):format(script), options)
  assert.equal("refused\n", run:expect(0).stdout)
end

describe("this system's back end", function()
  it("takes an agent's run from start to verdict", function()
    need("sandbox")
    local cwd = git.repository({ ["a.txt"] = "a\n" })
    local script = "echo b >b.txt; git add -A; git commit -qm b"
    local run = shell_agent.run(script, { "--check", "test -f b.txt" }, { cwd = cwd }):expect(0)
    local expected = system.platform == "macos" and "seatbelt" or "bubblewrap"
    assert.equal(expected, run:first("start").sandbox)
    assert.equal("b.txt", run:first("changes").files[1].path)
  end)

  it("lets only the workdir and the private places be written", function()
    local outside = fs.temp_dir()
    exec({}, 'touch a "$HOME/a" "$TMPDIR/a"; cat <<<text'):expect(0)
    assert_refused({ "--allow-read", outside }, "touch " .. outside .. "/a")
    exec({ "--allow-write", outside }, "touch " .. outside .. "/a"):expect(0)
  end)

  it("gives Claude Code a temp folder that it can write", function()
    local default = system.platform == "macos" and "/tmp" or "$TMPDIR"
    exec({}, ('touch "${CLAUDE_CODE_TMPDIR:-%s}/a"'):format(default)):expect(0)
  end)

  it("hides the home", function()
    local options = { home = fs.temp_dir({ diary = "dear\n" }) }
    local diary = options.home .. "/diary"
    assert_refused({}, "cat " .. diary, options)
    assert.equal("dear\n", exec({ "--allow-read", diary }, "cat " .. diary, options).stdout)
  end)

  it("keeps a denied file and a protected one in place", function()
    local options = { cwd = fs.temp_dir({ ['odd "x\\/key'] = "secret", ["ci/run"] = "" }) }
    local more = { "--deny-read", "*/key", "--protect", "ci/run" }
    for _, script in ipairs({
      "grep -q secret */key",
      "mv odd* moved",
      "ln */key link && grep -q secret link",
      "echo x >ci/run",
      "ln ci/run link2",
      "mv ci moved",
    }) do
      assert_refused(more, script, options)
    end
    exec({}, "grep -q secret */key; echo x >ci/run; ln ci/run other; mv ci moved", options):expect(
      0
    )
  end)

  it("reaches a port of the host only when it is granted", function()
    local server = assert(socket.bind("127.0.0.1", 0))
    finally(function()
      server:close()
    end)
    local _, port = server:getsockname()
    local dial = "exec 3<>/dev/tcp/127.0.0.1/" .. port
    assert_refused({}, dial)
    exec({ "--host-port", tostring(port) }, dial):expect(0)
  end)

  it("reaches the proxy", function()
    exec({}, 'port=${HTTPS_PROXY##*:}; exec 3<>"/dev/tcp/127.0.0.1/${port%/}"'):expect(0)
  end)

  it("signals its own processes and no others", function()
    local other = process.start({ "sleep", "600" })
    exec({}, "sleep 600 & kill $!"):expect(0)
    assert_refused({}, "kill " .. other.pid)
    assert.is_true(other:running())
  end)

  for _, mode in ipairs({ "on", "off" }) do
    it("leaves no process behind with --sandbox " .. mode, function()
      local seconds = "600." .. system.pid
      local script = ("set -m; (sleep %s &); sleep %s & echo started; read -r"):format(
        seconds,
        seconds
      )
      local arguments = { "exec", "--sandbox", mode, "--", "bash", "-c", script }
      local job = agentrun.start(arguments, { stdin = true })
      job:wait_until("both to start", function()
        return job:stdout() == "started\n"
      end)
      job:send("\n")
      job:wait():expect(0)
      assert.same({}, process.find("sleep " .. seconds))
    end)
  end
end)
