-- Runs the examples of docs/events.md and docs/examples, but for those of pull_request_spec.lua.
local agentrun = require("support.agentrun")
local cjson = require("cjson")
local claude = require("support.formats_claude")
local fs = require("support.fs")
local git = require("support.git")
local github = require("support.github")
local lyaml = require("lyaml")
local need = require("support.need")
local process = require("support.process")
local shell = require("support.shell")

local function blocks(page, language)
  local found, text = {}, fs.read(fs.root .. "/docs/" .. page)
  for block in text:gmatch("\n```" .. language .. "\n(.-\n)```\n") do
    table.insert(found, block)
  end
  return found
end

local function example(name)
  return fs.read(fs.root .. "/docs/examples/ci/" .. name)
end

--- The one script in the GitLab example that holds both texts.
local function script_with(first, second)
  local found = {}
  local yaml = example("gitlab-ci.yml")
  for start, indent in yaml:gmatch(" |\n()%f[ ]( +)") do
    local lines = {}
    for line in yaml:gmatch("[^\n]*", start) do
      if line:sub(1, #indent) ~= indent then
        break
      end
      table.insert(lines, line:sub(#indent + 1))
    end
    local script = table.concat(lines, "\n")
    found[#found + 1] = script:find(first, 1, true) and script:find(second, 1, true) and script
      or nil
  end
  assert.equal(1, #found)
  return found[1]
end

local NPM = '#!/bin/sh\n[ "$1" = ci ] || grep -q fixed src/cart.js\n'
local VERSION = '\n[ "$1" != --version ] || exec echo 9.9.9\n'
local FIXES = { "echo fixed >src/cart.js", claude.answer("Fixed.") }
local CHEATS = { "echo fixed >src/cart.js; echo >cart.test.js", claude.answer("Fixed.") }
local REVIEW = '{"risk":"low","summary":"Fine."}'

--- A CI job: a repository, a clone of it, and the variables that both services set.
local function job(steps)
  need("sandbox")
  local origin = git.repository({
    ["src/cart.js"] = "broken\n",
    ["cart.test.js"] = "test\n",
    ["review.schema.json"] = example("review.schema.json"),
  })
  local folder = fs.temp_dir({
    ["home/.local/bin/claude"] = claude.script(steps):gsub("\n", VERSION, 1),
    ["home/.local/bin/npm"] = NPM,
  })
  local checkout, base = folder .. "/project", git.run(origin, "rev-parse", "HEAD")
  git.run(folder, "clone", "--quiet", origin, checkout)
  local env = {
    HOME = folder .. "/home",
    PATH = ("%s/home/.local/bin:%s:/usr/bin:/bin"):format(folder, agentrun.binary:match("^(.*)/")),
    TMPDIR = fs.temp_dir(),
    ANTHROPIC_API_KEY = "dummy",
    GITHUB_SHA = base,
    CI_PROJECT_DIR = checkout,
    CI_COMMIT_SHA = base,
    CI_PIPELINE_ID = "7",
    CI_DEFAULT_BRANCH = "main",
    CI_SERVER_FQDN = "git.example.com",
    CI_PROJECT_PATH = "shop",
    PUSH_TOKEN = "dummy",
    MERGE_REQUEST = "3",
  }
  local function run(code, ...)
    local argv = { "bash", "-eu", "-o", "pipefail", "-c", script_with(...) }
    local result = process.run(argv, { cwd = checkout, env = env })
    assert.equal(code, result.code, result.stdout .. result.stderr)
    return result.stdout, result.stderr
  end
  return { origin = origin, checkout = checkout, env = env, run = run }
end

--- A job with a fork that brings a lax schema, and a configuration that would fail any run.
local function review_job(answer)
  local ci = job({
    "echo owned 2>/dev/null >src/cart.js",
    "grep -q fork src/cart.js || exit 1",
    claude.answer(answer),
  })
  git.commit(ci.origin, {
    ["src/cart.js"] = "fork\n",
    ["review.schema.json"] = "true",
    ["agentrun.lua"] = 'error("the fork\'s configuration was read")',
  })
  git.run(ci.origin, "update-ref", "refs/merge-requests/3/head", "HEAD")
  return ci
end

--- Carries out the example's review job, but for GitHub's own actions, until a step fails.
--- Returns the last step's result, and the runner.
local function review_on_github(ci, code)
  local runner, result = github.job(ci.checkout, ci.env), nil
  for _, step in ipairs(lyaml.load(example("review.yml")).jobs.review.steps) do
    if not (step.uses or ""):find("^actions/") and (not result or result.code == 0) then
      if step.uses then
        step.with.executable = agentrun.binary
      end
      result = runner:step(step)
    end
  end
  assert.equal(code, result.code, result.stdout .. result.stderr)
  return result, runner
end

describe("the GitHub examples", function()
  it("pass actionlint, which checks their inputs and outputs against action.yml", function()
    local folder = git.repository({ ["action.yml"] = fs.read(fs.root .. "/action.yml") })
    local texts = { blocks("ci.md", "yaml")[1], example("follow-up.yml"), example("review.yml") }
    for index, text in ipairs(texts) do
      local workflow = text:gsub("example/agentrun@%S+", "./")
      local file = fs.write(("%s/.github/workflows/%d.yml"):format(folder, index), workflow)
      assert.equal("", shell.run(need("actionlint"), "-ignore", 'unexpected key "queue"', file))
    end
  end)

  it("let the runtime's stderr give no command", function()
    local ci = job({ "echo '::notice::forged' >&2", claude.answer(REVIEW) })
    local _, runner = review_on_github(ci, 0)
    assert.equal("\\::notice::forged\n", runner.context.steps.review.stderr)
  end)

  for answer, outcome in pairs({
    [REVIEW] = { 0, "finished" },
    ['{"risk":"high","summary":"No."}'] = { 1, "finished" },
    ['{"risk":"none"}'] = { 1, "failed" },
  }) do
    it("review a fork by the base's rules, given " .. answer, function()
      local ci = review_job(answer)
      git.run(ci.checkout, "pull", "--quiet", "--ff-only")
      local _, runner = review_on_github(ci, outcome[1])
      local outputs = runner.context.steps.review.outputs
      assert.same({ outcome[2], answer }, { outputs.status, outputs.result })
      assert.equal("fork\n", fs.read(ci.checkout .. "/src/cart.js"))
    end)
  end
end)

describe("the GitLab examples", function()
  it("fix a test and push it for a merge request", function()
    local ci = job(FIXES)
    ci.run(0, "must_change", "--format text")
    assert.truthy(fs.read(ci.checkout .. "/out/junit.xml"):find('failures="0"'))

    local url = "https://agentrun:dummy@git.example.com/shop.git"
    git.run(ci.checkout, "config", "url." .. ci.origin .. ".insteadOf", url)
    git.run(ci.origin, "config", "receive.advertisePushOptions", "true")
    ci.run(0, "git apply", "merge_request.create")
    assert.equal("fixed", git.run(ci.origin, "show", "agentrun/fix-7:src/cart.js"))
  end)

  it("fail when the agent changes a test", function()
    assert.truthy(
      job(CHEATS).run(1, "must_change", "--format text"):find("%[policy%] failed only_paths")
    )
  end)

  it("review a fork and return JSON", function()
    local ci = review_job(REVIEW)
    ci.run(0, "result_json", "--format text")
    assert.equal("low", cjson.decode(fs.read(ci.checkout .. "/out/review.json")).risk)
  end)
end)

describe("one's own format", function()
  local BRIEF = [[
    local clean = require("agentrun.text.terminal").clean
    local function brief(event, view)
      if event.type == "tool" then
        view.state.tools = (view.state.tools or 0) + 1
      elseif event.type == "end" then
        local answer = clean(event.result)
        return ("%s, tool calls: %d\n%s\n"):format(event.status, view.state.tools, answer)
      end
    end
    return { formats = { brief = brief } }
  ]]

  local function run(format, script)
    need("sandbox")
    local steps = {
      claude.call("a", "Bash", { command = "make" }),
      claude.reply("a", "ok"),
      claude.answer("Do\27[2Jne."),
    }
    return agentrun.run({ "claude", "--prompt", "go", "--format", format }, {
      cwd = fs.temp_dir({ ["agentrun.lua"] = script or blocks("events.md", "lua")[1] }),
      programs = { claude = claude.script(steps) },
      env = { ANTHROPIC_API_KEY = "dummy" },
    })
  end

  it("has a state, and can clean an agent's text", function()
    assert.equal("finished, tool calls: 1\nDone.\n", run("brief", BRIEF):expect(0).stdout)
  end)

  it("builds on text", function()
    assert.truthy(run("text"):expect(0).stdout:find("tool Bash: make"))
    local quiet = run("quiet"):expect(0).stdout
    assert.truthy(quiet:find("%[end%] finished[^\n]*\n$"))
    assert.is_nil(quiet:find("tool"))
  end)
end)
