local agentrun = require("support.agentrun")
local cjson = require("cjson")
local fs = require("support.fs")
local need = require("support.need")
local shell = require("support.shell")

--- Runs doctor --checks with no runtime and no login. The rows are by check.
local function doctor(arguments, options)
  need("sandbox")
  local run = agentrun.run({ "doctor", "--checks", "--json", table.unpack(arguments) }, options)
  local rows = {}
  for _, row in ipairs(run.stdout ~= "" and cjson.decode(run.stdout) or {}) do
    rows[row.check] = row.detail
  end
  return rows, run
end

local function advice_of(arguments, options)
  need("sandbox")
  local words = { "exec", "--format", "jsonl", table.unpack(arguments) }
  table.move({ "--", "true" }, 1, 2, #words + 1, words)
  return agentrun.run(words, options):expect(1).ending.advice
end

describe("agentrun doctor --checks", function()
  it("runs the project's setup and checks on a copy", function()
    local file = 'return { setup = { "touch made" }, checks = { "test -f made" } }'
    local folder = fs.temp_dir({ ["agentrun.lua"] = file })
    local rows, run = doctor({}, { cwd = folder })
    run:expect(0)
    assert.matches("`touch made` passed", rows.setup)
    assert.matches("`test -f made` passed", rows.check, 1, true)
    assert.same({ "agentrun.lua" }, fs.list(folder))
  end)

  it("fails when there is nothing to try", function()
    local rows, run = doctor({})
    run:expect(1)
    assert.matches("there is none", rows.check)
  end)

  it("shows the output of a check that fails", function()
    need("sandbox")
    local run = agentrun.run({ "doctor", "--check", "echo 1 of 2 failed; false" }):expect(1)
    assert.matches("exited with code 1\n +| 1 of 2 failed\n$", run.stdout)
  end)

  for _, backend in ipairs({ "bubblewrap", "landlock" }) do
    it("names a hidden path, with a remedy that works, on " .. backend, function()
      need(backend == "landlock" and "landlock" or "sandbox")
      local home = fs.temp_dir({ ["my data/words.txt"] = "" })
      local file = home .. "/my data/words.txt"
      local cwd = fs.temp_dir({ ["test.sh"] = ("cat '%s'"):format(file) })
      local words = { "--backend", backend, "--check", "sh test.sh" }
      local rows = doctor(words, { home = home, cwd = cwd })
      assert.matches(("--allow-read '%s'."):format(file), rows.hidden, 1, true)
      table.move({ "--allow-read", file }, 1, 2, #words + 1, words)
      select(2, doctor(words, { home = home, cwd = cwd })):expect(0)
    end)

    it("names a read-only path, with a remedy that works, on " .. backend, function()
      need(backend == "landlock" and "landlock" or "sandbox")
      local folder = fs.temp_dir()
      local words = { "--backend", backend, "--check", "touch " .. folder .. "/new" }
      table.move({ "--allow-read", folder }, 1, 2, #words + 1, words)
      assert.matches("--allow-write " .. folder .. ".", doctor(words)["read-only"], 1, true)
      words[#words - 1] = "--allow-write"
      select(2, doctor(words)):expect(0)
    end)
  end

  it("does not offer to open a folder of the system", function()
    local said = "echo 'cannot create /usr/new: Read-only file system'; false"
    assert.matches("have it write in the workdir", doctor({ "--check", said })["read-only"])
  end)

  it("names the installation of a hidden interpreter", function()
    local home = fs.temp_dir({ ["lang/bin/lang"] = "#!/bin/sh\n" })
    local cwd = fs.temp_dir({ suite = ("#!%s/lang/bin/lang\n"):format(home) })
    shell.run("chmod", "+x", home .. "/lang/bin/lang", cwd .. "/suite")
    local rows = doctor({ "--check", "./suite" }, { home = home, cwd = cwd })
    assert.matches(("--allow-read %s/lang."):format(home), rows.hidden, 1, true)
    assert.is_nil(rows.program)
  end)

  it("never offers a login, or a folder that holds one", function()
    local home = fs.temp_dir({
      [".ssh/config"] = "",
      [".npmrc"] = "",
      [".codex/auth.json"] = "",
      ["tool/credentials.toml"] = "",
      ["plain.txt"] = "",
    })
    shell.run("ln", "-s", ".ssh/config", home .. "/link")
    local named = "~ ~/.ssh ~/.ssh/config ~/.npmrc ~/.codex ~/tool ~/tool/credentials.toml ~/link"
    assert.is_nil(doctor({ "--check", "cat " .. named }, { home = home }).hidden)
    local rows = doctor({ "--check", "cat ~/plain.txt " .. named }, { home = home })
    assert.matches("plain.txt is hidden", rows.hidden)
  end)

  it("names a refused host with the option that fits the step", function()
    need("curl")
    local fetch = "curl -fsS https://packages.example.com/"
    local rows = doctor({ "--setup", fetch, "--check", "true" })
    assert.matches("--setup-host packages.example.com.", rows.host, 1, true)
    assert.is_nil(rows.check)
    rows = doctor({ "--allow-host", "other.example.com", "--check", fetch .. " 2>/dev/null" })
    assert.matches("--allow-host packages.example.com.", rows.host, 1, true)
  end)
end)

describe("the advice after a failed command", function()
  for check, advice in pairs({
    ["sh -c 'no-such-tool --all'"] = "The program no-such-tool was not found",
    ["lua5.4 -l no_such_module -e ''"] = "The module no_such_module was not found",
    ["echo 'user 7: not found'; false"] = "sharpen the prompt",
  }) do
    it("fits " .. check, function()
      assert.matches(advice, advice_of({ "--check", check }), 1, true)
    end)
  end

  it("fits a check that took too long", function()
    local advice = advice_of({ "--check", "sleep 60", "--check-timeout", "1s" })
    assert.matches("--check-timeout", advice, 1, true)
  end)

  it("names a hidden path that the setup missed", function()
    local home = fs.temp_dir({ ["data.txt"] = "" })
    local advice = advice_of({ "--setup", "cat ~/data.txt" }, { home = home })
    assert.matches(("--allow-read %s/data.txt."):format(home), advice, 1, true)
  end)

  it("names the hidden folder of an MCP server, without its stack trace", function()
    need("sandbox")
    local home = fs.temp_dir({ ["notes/package.json"] = "{}", ["notes/dist/main.lua"] = "" })
    local server = { command = "lua5.4", args = { home .. "/notes/dist/main.lua" } }
    local file = fs.temp_file(cjson.encode({ mcpServers = { notes = server } }))
    local run = agentrun.run({ "claude-code", "--prompt", "Go.", "--mcp-config", file }, {
      home = home,
      programs = { claude = "#!/bin/sh\n" },
      env = { ANTHROPIC_API_KEY = "sk-ant-test-key" },
    })
    local ending = run:expect(1).ending
    assert.matches(("--allow-read %s/notes."):format(home), ending.detail, 1, true)
    assert.not_matches("cannot open", ending.detail)
    assert.not_matches("host", ending.advice)
  end)
end)
