-- run.before, and the policies that compare with the old tree.
local fs = require("support.fs")
local git = require("support.git")
local probe = require("support.probe_agent")

local FILES = { code = "TODO\nTODO\n", [".gitignore"] = "built\n" }

local function run(script, arguments, settings, files)
  local cwd = git.repository(files or FILES)
  fs.write(cwd .. "/built", "old build\n")
  return probe.run(script, arguments, { cwd = cwd, settings = settings }), cwd
end

local function policy(body)
  return ("policies = { { name = 'mine', check = function(run) %s; return true end } }"):format(
    body
  )
end

describe("run.before", function()
  for _, mode in ipairs({ "--backend=auto", "--copy", "--clean-checks" }) do
    it("is the tree as the setup left it, with " .. mode, function()
      local settings = policy([[
        assert(run.before:read("code") == "TODO\nTODO\n" and run:read("code") == "new\n")
        assert(run.before:read("added") == nil and run:read("added") == "")
        assert(run.before:exec("cat made; touch stray").stdout == "set up\n")
        assert(run:read("stray") == nil)]])
      local script = "echo new > code; echo new > made; touch added"
      local result, cwd = run(script, { mode, "--setup=echo set up > made" }, settings)
      result:expect(0)
      assert.is_nil(io.open(cwd .. "/stray"))
    end)
  end

  it("has the ignored files as they were, and no hidden tests", function()
    local settings = policy([[
      assert(run.before:read("built") == "old build\n" and not run.before:read("secret"))
      local mixed = run:exec("cat built code secret", { without = { "built" } })
      assert(mixed.stdout == "old build\nnew\n")]])
    local arguments = { "--check=test -e secret", "--hidden-tests", fs.temp_dir({ secret = "x" }) }
    run("echo new > built; echo new > code", arguments, settings):expect(0)
  end)

  it("has the checks as they ended on it", function()
    local settings = policy([[
      local checks = run.before.checks
      assert(#checks == 1 and checks[1].name == "test -e added" and not checks[1].passed)]])
    settings = settings .. ", checks = { 'test -e added', { run = 'true', before = false } }"
    run("touch added", {}, settings):expect(0)
  end)

  it("hides what the sandbox hides", function()
    local settings = policy([[assert(not (run.before:read("code") or ""):find("TODO"), "seen")]])
    run("", { "--deny-read=code" }, settings):expect(0)
    assert.matches("seen", run("", {}, settings):expect(1).ending.detail)
  end)

  it("is not changed for one file's policies by another's", function()
    local reader = "return { " .. policy([[assert(run.before:read("code"))]]) .. " }"
    local remover = policy([[run.before:exec("rm code"); assert(not run.before:read("code"))]])
    run("", {}, remover, { code = "", ["agentrun.lua"] = reader }):expect(0)
  end)

  it("is not for on_event", function()
    local settings = [[on_event = function(event, run)
      if event.type == "changes" then run.before:read("code") end
    end]]
    assert.matches("only policies", run("", {}, settings):expect(1).ending.detail)
  end)
end)

describe("no_ci_changes", function()
  it("finds the repository's root from a workdir below it", function()
    local files = { ["web/code"] = "", [".gitlab-ci.yml"] = "" }
    local arguments = { "--policy=no_ci_changes", "--cwd=web" }
    run("touch .travis.yml", arguments, nil, files):expect(0)
    local result = run("touch Jenkinsfile", arguments, nil, files):expect(1)
    assert.matches("CI files: web/Jenkinsfile", result.ending.detail)
  end)
end)

describe("proves_fix", function()
  it("passes a check that failed before, and not one that held", function()
    run("touch fixed", { "--policy=proves_fix", "--check=test -e fixed" }):expect(0)
    local result = run("touch fixed", { "--policy=proves_fix", "--check=true" }):expect(1)
    assert.matches("nothing shows a fix %(", result.ending.detail)
  end)
end)
