local agentrun = require("support.agentrun")
local cjson = require("cjson")
local fs = require("support.fs")
local git = require("support.git")
local need = require("support.need")
local shell = require("support.shell")

--- Runs init, and returns the table that the starter gives.
local function starter_in(folder)
  agentrun.run({ "init", "--no-try" }, { cwd = folder }):expect(0)
  local policies = { no_secrets = function() end }
  local globals = {
    require = function()
      return policies
    end,
  }
  return assert(loadfile(folder .. "/agentrun.lua", "t", globals))()
end

local function package_with(script, manager)
  return cjson.encode({ scripts = { test = script }, packageManager = manager })
end

describe("agentrun init", function()
  it("finds the project's test command", function()
    local node = package_with("jest")
    for _, case in ipairs({
      { "make test", { Makefile = "all:\r\ntest: all\r\n", ["go.mod"] = "" } },
      { "make check", { Makefile = "test := 1\ncheck:\n" } },
      { "go test ./...", { Makefile = "all:\n", ["go.mod"] = "" } },
      { "npm test", { ["package.json"] = "\239\187\191" .. node } },
      { "pnpm test", { ["package.json"] = node, ["pnpm-lock.yaml"] = "" } },
      { "yarn test", { ["package.json"] = package_with("jest", "yarn@4.1.0") } },
      { "cargo test", { ["Cargo.toml"] = "" } },
      { "python3 -m pytest", { ["pyproject.toml"] = "" } },
      { "./gradlew test", { gradlew = "", ["build.gradle"] = "" } },
      { "mvn test", { ["pom.xml"] = "" } },
      {
        "cmake -B build && cmake --build build && ctest --test-dir build",
        { ["CMakeLists.txt"] = "" },
      },
      {
        "cmake -B build && cmake --build build && ctest --test-dir build",
        { Makefile = "test: demo\n\t./demo\n", ["CMakeLists.txt"] = "ENABLE_TESTING()\n" },
      },
      { "make test", { Makefile = "test:\n\tctest\n", ["CMakeLists.txt"] = "enable_testing()\n" } },
      { "make test", { Makefile = "test:\n", ["CMakeLists.txt"] = "# enable_testing()\n" } },
      { "busted", { [".busted"] = "" } },
      { nil, { ["package.json"] = package_with('echo "Error: no test specified" && exit 1') } },
      { nil, { ["package.json"] = "{" } },
    }) do
      assert.equal(case[1], (starter_in(fs.temp_dir(case[2])).checks or {})[1])
    end
  end)

  it("hides the env files that git does not track, without running git", function()
    local root = git.repository({ ["app/.env.test"] = "A=1\n" })
    fs.populate(root .. "/app", { [".env"] = "", [".env.local"] = "", [".env.example"] = "" })
    shell.run("ln", "-s", fs.temp_file(""), root .. "/app/.env.shared")
    local mark = fs.temp_dir() .. "/ran"
    local programs = { git = "#!/bin/sh\ntouch " .. mark }
    agentrun.run({ "init", "--cwd", "app" }, { cwd = root, programs = programs }):expect(0)
    assert.same({ ".env", ".env.local" }, starter_in(root .. "/app").deny_read)
    assert.is_false(fs.exists(mark))
  end)

  it("writes a file that works without trust", function()
    need("sandbox")
    local folder = fs.temp_dir({ [".env"] = "A=hidden\n", [".busted"] = "" })
    starter_in(folder)
    local options = { cwd = folder, programs = { busted = "#!/bin/sh\n" } }
    local run = agentrun.run(
      { "exec", "--format", "jsonl", "--", "sh", "-c", "cat .env; echo seen" },
      options
    )
    assert.same({ "busted", "no_secrets" }, run:expect(0):all("check", "name"))
    assert.same({ "seen" }, run:all("text", "text"))
  end)

  it("names the test commands that it passed over", function()
    local folder = fs.temp_dir({ Makefile = "test:\n", ["CMakeLists.txt"] = "include(CTest)\n" })
    local run = agentrun.run({ "init", "--no-try" }, { cwd = folder }):expect(0)
    assert.matches("also has `make test`", run.stdout, 1, true)
    assert.not_matches("Trying", run.stdout)
  end)

  it("tries the check on a copy, and succeeds whatever comes of it", function()
    need("sandbox")
    for script, said in pairs({
      ["touch made"] = "`busted` passed.",
      ["touch made; exit 1"] = "`busted` exited with code 1. Nothing shows",
      ["no-such-tool"] = "The program no-such-tool was not found",
    }) do
      local folder = fs.temp_dir({ [".busted"] = "" })
      local options = { cwd = folder, programs = { busted = "#!/bin/sh\n" .. script } }
      assert.matches(said, agentrun.run({ "init" }, options):expect(0).stdout, 1, true)
      assert.is_false(fs.exists(folder .. "/made"))
    end
  end)

  it("runs nothing where no sandbox can start, and says so", function()
    local folder, mark = fs.temp_dir({ [".busted"] = "" }), fs.temp_dir() .. "/ran"
    local run = agentrun.run({ "init" }, {
      cwd = folder,
      home = fs.temp_dir({
        [".config/agentrun/agentrun.lua"] = 'return { backend = "bubblewrap" }',
      }),
      env = { AGENTRUN_SANDBOX = "off" },
      programs = { busted = "#!/bin/sh\ntouch " .. mark, bwrap = "#!/bin/sh\nexit 1" },
    })
    assert.matches("could not be tried: .*\n\nNext", run:expect(0).stdout)
    assert.is_false(fs.exists(mark))
  end)

  it("keeps what is there, and adds what is not", function()
    local folder = fs.temp_dir({ ["agentrun.lua"] = "mine", [".luarc.json"] = "mine" })
    local run = agentrun.run({ "init" }, { cwd = folder }):expect(0)
    assert.matches("kept   agentrun.lua", run.stdout)
    assert.equal(
      "minemine",
      fs.read(folder .. "/agentrun.lua") .. fs.read(folder .. "/.luarc.json")
    )
    assert.same({ "agentrun.lua", "policies.lua" }, fs.list(folder .. "/.agentrun/types"))
  end)

  it("follows no link", function()
    local outside = fs.temp_dir({ Makefile = "test:\n" })
    local function init_with_link(name, target)
      local folder = fs.temp_dir()
      shell.run("ln", "-s", target, folder .. "/" .. name)
      return agentrun.run({ "init" }, { cwd = folder })
    end
    init_with_link("agentrun.lua", outside .. "/new"):expect(0)
    assert.matches("is a link", init_with_link(".agentrun", outside):expect(2).stderr)
    assert.matches("no test command", init_with_link("Makefile", outside .. "/Makefile").stdout)
    assert.same({ "Makefile" }, fs.list(outside))
  end)

  it("defines every built-in policy", function()
    local folder = fs.temp_dir()
    starter_in(folder)
    local defined, files = {}, {}
    for name in pairs(dofile(folder .. "/.agentrun/types/policies.lua")) do
      defined[name] = true
    end
    for _, name in ipairs(fs.list(fs.root .. "/policies")) do
      files[name:gsub("%.lua$", "")] = name ~= "init.lua" and name ~= "default.lua" or nil
    end
    assert.same(files, defined)
  end)

  it("gives lua-language-server what it needs to accept the file and catch mistakes", function()
    need("lua-language-server")
    local folder, logs = fs.temp_dir({ [".env"] = "", [".busted"] = "" }), fs.temp_dir()
    starter_in(folder)
    fs.write(
      folder .. "/wrong.lua",
      [[
      local policies = require("agentrun.policies")
      ---@type agentrun.Config
      return {
        max_turns = "many",
        network = "some",
        policies = { policies.must_chnage() },
        verdict = function(run) print(run.tolls) end,
      }]]
    )
    shell.try(
      "lua-language-server",
      "--check",
      folder,
      "--checklevel",
      "Warning",
      "--check_format",
      "json",
      "--logpath",
      logs,
      "--metapath",
      logs .. "/meta"
    )
    local lines = {}
    for file, findings in pairs(cjson.decode(fs.read(logs .. "/check.json"))) do
      for _, finding in ipairs(findings) do
        lines[("%s:%d"):format(file:match("[^/]*$"), finding.range.start.line + 1)] = true
      end
    end
    local expected = {}
    for line = 4, 7 do
      expected["wrong.lua:" .. line] = true
    end
    assert.same(expected, lines)
  end)
end)
