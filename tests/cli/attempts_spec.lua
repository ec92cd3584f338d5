local agentrun = require("support.agentrun")
local fs = require("support.fs")
local git = require("support.git")
local model = require("support.model")
local probe = require("support.probe_agent")

local COUNT = "echo x >> tries\n"
local SECOND_TIME = "[ $(wc -l < tries) -ge 2 ] || { echo too few; false; }"

local function run(script, arguments, options)
  return probe.run(script, { "--attempts=3", table.unpack(arguments) }, options)
end

describe("--attempts", function()
  it("sends a failure back to the same session, under one baseline", function()
    local cwd, home = git.repository({ kept = "kept\n" }), fs.temp_dir()
    local script = COUNT .. '[ -n "$RESUME" ] && touch second || touch first'
    local result = run(script, { "--check", SECOND_TIME }, { cwd = cwd, home = home }):expect(0)
    assert.same({ false, true }, result:all("check", "passed"))
    assert.same({ "attempt 2 of 3" }, result:all("notice", "message"))
    local prompts = result:all("prompt", "text")
    assert.matches("too few\nexited with code 1", prompts[2])
    assert.not_matches("Do the task", prompts[2])
    assert.equal(3, #result:all("changes", "files")[2])

    agentrun.run({ "replay", fs.temp_file(result.stdout) }):expect(0)
    agentrun.run({ "undo", "--yes" }, { cwd = cwd, home = home }):expect(0)
    assert.equal("", git.run(cwd, "status", "--porcelain"))
  end)

  it("removes no file of the host's through a link that the agent has left", function()
    local tools = fs.temp_dir({ ssh = "kept\n" })
    local script = COUNT
      .. 'own=${GIT_SSH:?}; rm -r "${own%/ssh}"; ln -s '
      .. tools
      .. ' "${own%/ssh}"'
    local result = run(script, { "--check", SECOND_TIME }, { cwd = git.repository({ a = "" }) })
    assert.same({ false, true }, result:all("check", "passed"))
    assert.same({ "ssh" }, fs.list(tools))
  end)

  it("fails after the last, and a later try cannot hide what the first did", function()
    local script = '[ -n "$RESUME" ] || touch stray'
    local result = run(script, { "--policy=no_changes" }):expect(1)
    assert.same({ false, false, false }, result:all("check", "passed"))
    assert.equal("check", result.ending.reason)
  end)

  it("does not take the files that a check has added for the agent's", function()
    local check = "mkdir -p out; echo $$ > out/report; false"
    local result = run("", { "--policy=must_change", "--check", check }):expect(1)
    assert.same({ {}, {}, {} }, result:all("changes", "files"))
  end)

  it("counts such a file once the agent writes it, and a check's edit that stays", function()
    local cwd = git.repository({ tracked = "tracked\n" })
    fs.write(cwd .. "/kept", "kept\n")
    local check = "echo same | tee report kept tracked; false"
    local script = '[ -z "$RESUME" ] || echo same > report'
    local files = run(script, { "--check", check }, { cwd = cwd }):all("changes", "files")[3]
    assert.same({ "kept", "report" }, { files[1].path, files[2].path, files[3] })
  end)

  it("shows policies and the verdict hook the last attempt alone", function()
    local settings = [[
      policies = { { name = "twice", check = function(run) return run.result == "2" end } },
      verdict = function(run)
        assert(#run.checks == 2 and run.checks_passed and run.prompt == "Do the task.")
      end]]
    local script = COUNT .. 'ANSWER=\\"$(wc -l < tries)\\"'
    run(script, { "--check=true" }, { settings = settings }):expect(0)
  end)

  it("gives the task again to a runtime that cannot resume", function()
    local result = run(COUNT, { "--check", SECOND_TIME }, { adapter = "supports = {}" })
    assert.matches("^Do the task.*too few", result:expect(0):all("prompt", "text")[2])
  end)

  for _, mode in ipairs({ "--backend=auto", "--clean-checks", "--copy" }) do
    it("gives each round of checks the home that setup made, with " .. mode, function()
      local check = "[ -e ~/tool -a ! -e ~/left -a ! -e ~/agent ] && touch ~/left && "
        .. SECOND_TIME
      local script = COUNT .. '[ -z "$RESUME" -o -e ~/agent ]; touch ~/agent'
      local result = run(script, { mode, "--setup=touch ~/tool", "--check", check }):expect(0)
      assert.same({ false, true }, result:all("check", "passed"))
    end)
  end

  it("does not try again after the agent's own failure", function()
    assert.equal(1, #run("exit 1", { "--check=false" }):expect(1):all("prompt"))
  end)

  it("shares one budget", function()
    local server = model.start({ { say = "Hello." } })
    local arguments = { "--check=false", "--max-tokens=200", "--base-url", server.url }
    local result = run("call small", arguments):expect(4)
    assert.same({ 2, 40 }, { #result:all("prompt"), result.ending.usage.output_tokens })
  end)

  it("shares one timeout", function()
    local result = run("", { "--timeout=1", "--check=sleep 1; false" }):expect(3)
    assert.equal(1, #result:all("prompt"))
  end)

  it("ends if the agent has put a link in the place of its private folder", function()
    local outside = fs.temp_dir()
    local script = ('mv "$STATE" "$STATE.old"; ln -s %s "$STATE"'):format(outside)
    assert.equal(1, #run(script, { "--check=false" }):expect(1):all("prompt"))
    assert.same({}, fs.list(outside))
  end)
end)
