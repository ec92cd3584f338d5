local fs = require("support.fs")
local runtimes = require("support.runtimes")
local shell = require("support.shell")

for _, name in ipairs({ "claude-code", "codex", "pi" }) do
  local runtime = runtimes[name]

  describe(name, function()
    it("resumes a saved session in a new home, and counts only the new tokens", function()
      local folder, cwd = fs.temp_dir(), fs.temp_dir()
      local steps = { { shell = "echo first-output" }, { say = "First answer." } }
      local first = runtime:run(steps, { cwd = cwd, args = { "--session-dir", folder } }):expect(0)

      local args = { "--session-dir", folder, "--resume", "last" }
      local second, calls = runtime:run({ { say = "Second." } }, { cwd = cwd, args = args })
      assert.equal(first.ending.session_id, second:expect(0).ending.session_id)
      assert.matches("First answer.", calls[1].text, 1, true)
      assert.same(runtimes.bill(calls, 1), runtimes.tokens(second.ending.usage))
      assert.same({ 20 }, second:all("usage", "output_tokens"))
      assert.same({ "Second." }, second:all("text", "text"))
      local transcript = ("*%s.jsonl"):format(first.ending.session_id)
      assert.matches("^[^\n]+\n?$", shell.run("find", folder .. "/" .. name, "-name", transcript))
    end)

    it("resumes one that a limit ended, in another folder", function()
      local args = { "--session-dir", fs.temp_dir(), "--max-turns", "2" }
      local first = runtime:run({ { shell = "echo marker-$((6 * 7))" } }, { args = args }):expect(4)

      table.insert(args, "--resume=" .. first.ending.session_id)
      local second, calls = runtime:run(
        { { shell = "touch here" }, { say = "Done." } },
        { args = args }
      )
      assert.is_true(fs.exists(second:expect(0).cwd .. "/here"))
      assert.matches("marker-42", calls[1].text, 1, true)
    end)

    it("continues from the history, after a limit, with the earlier turn and checks", function()
      local options = { cwd = fs.temp_dir(), home = fs.temp_dir() }
      options.args = { "--max-turns", "2", "--check", "ls here" }
      local first = runtime:run({ { shell = "echo marker-$((6 * 7))" } }, options):expect(4)

      options.args, options.continues = { "--max-turns", "5" }, true
      local second, calls = runtime:run({ { shell = "touch here" }, { say = "Done." } }, options)
      assert.same({ true }, second:expect(0):all("check", "passed"))
      assert.equal(first.ending.session_id, second.ending.session_id)
      assert.matches("marker-42", calls[1].text, 1, true)
    end)

    it("gets a failed check back in the same session", function()
      local steps = { { say = "Nothing to do." }, { shell = "touch made" }, { say = "Fixed." } }
      local args = { "--attempts", "3", "--check", "ls made" }
      local run, calls = runtime:run(steps, { args = args })
      assert.same({ "Fixed.", 3 }, { run:expect(0).ending.result, #calls })
      assert.same({ false, true }, run:all("check", "passed"))
      assert.matches("Nothing to do.*No such file", calls[2].text)
      assert.same(runtimes.bill(calls), runtimes.tokens(run.ending.usage))
    end)
  end)
end

describe("--attempts under a permission hook", function()
  it("goes on in the same session of the two-way protocol", function()
    local cwd =
      fs.temp_dir({ ["agentrun.lua"] = 'return { permission = function() return "allow" end }' })
    local steps = { { say = "Nothing to do." }, { shell = "touch made" }, { say = "Fixed." } }
    local args = { "--attempts", "2", "--check", "ls made" }
    local run, calls = runtimes.codex:run(steps, { cwd = cwd, args = args })
    assert.same({ false, true }, run:expect(0):all("check", "passed"))
    assert.matches("Nothing to do.*No such file", calls[2].text)
    assert.same(runtimes.bill(calls), runtimes.tokens(run.ending.usage))
  end)
end)
