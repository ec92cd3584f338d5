-- run.before, and the policies that compare with the old tree.
local fs = require("support.fs")
local git = require("support.git")
local need = require("support.need")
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

describe("ratchet", function()
  local COUNT = "--policy=ratchet=grep -c TODO code"

  it("lets a number stay or improve, down to nothing, and not get worse", function()
    run("", { COUNT }):expect(0)
    run("echo done > code", { COUNT }):expect(0)
    assert.matches("from 2 to 3", run("echo TODO >> code", { COUNT }):expect(1).ending.detail)
  end)

  it("counts what a new comment silences, and lets an old one move", function()
    local linter = { "--policy=ratchet=cat *.py | grep -v noqa | grep -c TODO" }
    local files = { ["a.py"] = "TODO\nTODO # noqa\n" }
    local result, cwd = run("echo 'TODO # noqa' > \"it's.py\"", linter, nil, files)
    assert.matches("comments that silence it: from 1 to 2", result:expect(1).ending.detail)
    assert.equal("TODO # noqa\n", fs.read(cwd .. "/it's.py"))
    run("mv a.py b.py", linter, nil, files):expect(0)
  end)

  it("disarms such a comment from a folder inside the repository", function()
    local cwd = git.repository({ ["api/a.py"] = "TODO\n" }) .. "/api"
    local linter = { "--policy=ratchet=grep -v noqa a.py | grep -c TODO" }
    local result = probe.run("echo 'TODO # noqa' >> a.py", linter, { cwd = cwd })
    assert.matches("silence it: from 1 to 2", result:expect(1).ending.detail)
  end)

  it("can want a higher number", function()
    local higher = "--policy=ratchet=higher:echo covered: $(wc -l < code).5%"
    run("echo >> code", { higher }):expect(0)
    assert.matches("from 2.5 to 1.5", run("echo > code", { higher }):expect(1).ending.detail)
  end)

  it("compares each attempt with the tree before the first", function()
    local script = '[ -z "$RESUME" ] && echo "TODO\nTODO" >> code || sed -i 1d code'
    local result = run(script, { COUNT, "--attempts=3" }):expect(0)
    assert.same({ false, false, true }, result:all("check", "passed"))
  end)

  it("does not take a tool that broke for one that found nothing", function()
    local piped = "--policy=ratchet=cat code | grep -c TODO"
    run(": > code", { piped }):expect(0)
    assert.matches("exited with code 1", run("rm code", { piped }):expect(1).ending.detail)
  end)

  it("does not hold from 0 to 0 if nothing was measured", function()
    for _, command in ipairs({
      "cat absent 2>&1 | grep -c TODO",
      "sh -c 'echo no settings; exit 1' | grep -c TODO",
      "sh -c 'absent-linter | wc -l'",
    }) do
      local result = run("", { "--policy=ratchet=" .. command }):expect(1)
      assert.matches("measured nothing", result.ending.detail)
    end
    run("", { "--policy=ratchet=echo code | xargs grep FIXME | wc -l" }):expect(0)
  end)

  it("measures with the script as it was, too", function()
    local files = { code = "TODO\n", ["count.py"] = "grep -c TODO code\n" }
    local arguments = { "--policy=ratchet=sh count.py" }
    run("echo '# Counts.' >> count.py", arguments, nil, files):expect(0)
    local result = run("echo TODO >> code; echo echo 0 > count.py", arguments, nil, files)
    assert.matches("without the changes to count.py: from 1 to 2", result:expect(1).ending.detail)
  end)

  it("can be told which files measure", function()
    local files = { code = "a\nb\n", known = "a\n" }
    local settings = [[policies = { require("agentrun.policies").ratchet({
      name = "warnings", run = "grep -cvf known code", measured_by = "known" }) }]]
    run("echo b >> known", {}, settings, files):expect(0)
    local result = run("echo c >> code; echo c >> known", {}, settings, files):expect(1)
    assert.matches("warnings got worse", result.ending.detail)
  end)

  it("does not guess among several numbers", function()
    local result = run("", { "--policy=ratchet=seq 3", "--attempts=2" }):expect(1)
    assert.matches("must print one number", result.ending.detail)
    assert.equal(1, #result:all("prompt"))
  end)
end)

describe("no_new_dependencies", function()
  it("compares with the old manifest, which PowerShell may have saved", function()
    local files = { ["requirements.txt"] = "\255\254" .. ("a==1\r\n"):gsub(".", "%0\0") }
    local arguments = { "--policy=no_new_dependencies" }
    run("echo a==2 > requirements.txt", arguments, nil, files):expect(0)
    local result = run("echo 'a\nb' > requirements.txt", arguments, nil, files):expect(1)
    assert.matches("dependencies: b %(requirements.txt%)$", result.ending.detail)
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

describe("a first lock file of npm's", function()
  --- The agent locks a package from a registry, which a shell word gives.
  local function lock_from(registry, first)
    need("node")
    local script = ([[
url=%s; %s
printf '{"packages": {"node_modules/a": {"resolved": "%%sa/-/a-1.0.0.tgz"}}}' "$url" \
  >web/package-lock.json]]):format(registry, first or "")
    return (
      run(script, { "--policy=no_new_dependencies" }, nil, {
        ["web/package.json"] = '{ "dependencies": { "a": "1" } }',
        ["web/.npmrc"] = "registry=https://example.com/npm\n",
      })
    )
  end

  it("may name npm's own registry, or the project's", function()
    lock_from("$(npm config get registry --no-update-notifier)"):expect(0)
    lock_from("https://example.com/npm/"):expect(0)
  end)

  it("may not name one that the agent has set", function()
    local result = lock_from("https://other.example.com/", 'echo "registry=$url" >web/.npmrc')
    assert.matches("the registry https://other.example.com", result:expect(1).ending.detail)
  end)
end)
