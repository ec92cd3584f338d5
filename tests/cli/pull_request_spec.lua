-- Runs the recipes of docs/ci.md and docs/examples that open and update a pull request.
local agentrun = require("support.agentrun")
local cjson = require("cjson")
local fake = require("support.fake")
local forge = require("support.forge")
local fs = require("support.fs")
local git = require("support.git")
local github = require("support.github")
local lyaml = require("lyaml")
local need = require("support.need")
local tables = require("agentrun.base.tables")

local BRANCH = "agentrun/issue-7"
local FIX, MORE, DOUBTFUL = "echo fixed >cart.js", "echo more >>cart.js", "echo x >.envrc"
local NPM = '#!/bin/sh\n[ "$1" = ci ] || grep -q fixed cart.js\n'
local PULLS = "/repos/acme/shop/pulls"

local function recipe(name)
  local yaml = name == "issue" and fs.read(fs.root .. "/docs/ci.md"):match("```yaml\n(.-)```")
    or fs.read(("%s/docs/examples/ci/%s.yml"):format(fs.root, name))
  return lyaml.load(yaml).jobs[name]
end

local function labelled(user)
  return {
    label = { name = "agent" },
    sender = { login = user or "maintainer" },
    issue = { number = 7, title = "Mend the cart, @team", body = "It is $(broken). Fixes #1" },
  }
end

local function commented(user, source)
  user = { login = user or "owner" }
  return {
    sender = user,
    comment = { user = user, body = "/agent say more", path = "cart.js", diff_hunk = "+fixed" },
    pull_request = {
      base = { ref = "main" },
      head = { ref = BRANCH, repo = { full_name = source or "acme/shop" } },
    },
  }
end

--- A runner with a shallow checkout of main, whose agent runs `script`.
local function runner_for(hub, event, script)
  need("sandbox")
  local home, checkout = fs.temp_dir(), fs.temp_dir()
  local claude = '#!/bin/sh\n[ "$1" != --version ] || exec echo 9.9.9\n'
    .. fake.script({ script, fake.answer("Done, @octocat. Closes #2") })
  git.run(checkout, "clone", "--quiet", "--depth=1", "file://" .. hub.bare, ".")
  event.repository = { default_branch = "main" }
  local runner = github.job(
    checkout,
    tables.merge(hub.env, {
      HOME = home,
      PATH = fs.populate(home .. "/.local/bin", { claude = claude, npm = NPM }) .. ":/usr/bin:/bin",
      TMPDIR = fs.temp_dir(),
      GITHUB_EVENT_PATH = fs.temp_file(cjson.encode(event)),
    })
  )
  runner.context.github = { event = event, token = forge.TOKEN }
  return runner
end

--- Carries out the recipe for an event. `options` has more `inputs`, and a function to call
--- `before` the job, or `meanwhile`: once the agent's step has ended.
local function run(hub, event, script, code, options)
  options = options or {}
  local job, runner = recipe(event.issue and "issue" or "follow-up"), runner_for(hub, event, script)
  assert.is_true(github.is_due(job["if"], runner.context))
  function runner.script(self, text, env)
    local result = getmetatable(self).script(self, text, env)
    if text:find("action/run", 1, true) then
      assert.not_matches(forge.TOKEN, cjson.encode({ self.env, env }), 1, true)
      local _ = options.meanwhile and options.meanwhile()
    end
    return result
  end
  local _ = options.before and options.before(runner)
  local step = job.steps[2]
  step.with = tables.merge(step.with, { executable = agentrun.binary }, options.inputs or {})
  local result = runner:step(step)
  assert.equal(code, result.code, result.stdout .. result.stderr)
  assert.equal("## main...origin/main", git.run(runner.workspace, "status", "--short", "--branch"))
  assert.not_matches(forge.TOKEN, result.stdout .. result.stderr, 1, true)
  return result, runner
end

local function tip(hub)
  return git.run(hub.bare, "for-each-ref", "--format=%(objectname)", "refs/heads/" .. BRANCH)
end

--- A person's commit to the branch.
local function push(hub, files)
  local clone, start = fs.temp_dir(), tip(hub) ~= "" and BRANCH or "main"
  git.run(clone, "clone", "--quiet", "--branch", start, hub.bare, ".")
  git.run(git.commit(clone, files), "push", "--quiet", "origin", "HEAD:refs/heads/" .. BRANCH)
  return tip(hub)
end

local function refuse(hub, request)
  hub:change(function(state)
    state.refused[request] = true
  end)
end

local function assert_kept(result, line)
  assert.matches(result.outputs.patch, result.stderr, 1, true)
  assert.matches("\n+" .. line .. "\n", fs.read(result.outputs.patch), 1, true)
end

local function assert_inert(text)
  for _, acts in ipairs({ "@team", "@octocat", "Fixes #", "Closes #", "[skip ci]" }) do
    assert.not_matches(acts, text, 1, true)
  end
end

local function assert_not_started(result, message)
  assert.matches(message, result.stderr, 1, true)
  assert.equal("", result.outputs.status)
end

describe("an issue", function()
  local hub
  before_each(function()
    hub = forge.start({ ["cart.js"] = "broken\n" })
  end)

  it("becomes a pull request, to which a second run adds", function()
    local outputs = run(hub, labelled(), FIX, 0).outputs
    local pull, first = hub:state().pulls[1], tip(hub)
    assert.same({ BRANCH, "main", false }, { pull.head, pull.base, pull.draft })
    assert.equal(pull.html_url, outputs["pull-request-url"])
    assert.equal("Mend the cart, @\u{200b}team", pull.title)
    assert.matches("^### ✅ agentrun: finished.*\n Done, .*\n\nCloses #7$", pull.body)
    assert_inert(
      pull.body:gsub("Closes #7$", "") .. git.run(hub.bare, "log", "--format=%B", BRANCH)
    )
    assert.equal("fixed", git.run(hub.bare, "show", BRANCH .. ":cart.js"))
    assert.equal("github-actions[bot]", git.run(hub.bare, "log", "-1", "--format=%an", BRANCH))

    run(hub, labelled(), MORE, 0)
    assert.equal(first, git.run(hub.bare, "rev-parse", BRANCH .. "^"))
    assert.same({ pull }, hub:state().pulls)
    assert.equal(1, #hub:state().comments)
  end)

  it("keeps the agent's commits, whose messages close nothing", function()
    local commit = "git -c user.name=a -c user.email=a@example.com commit --quiet --all --message"
    run(hub, labelled(), ("%s; %s 'Round it. Fixes #3, @octocat [skip ci]'"):format(FIX, commit), 0)
    local message = git.run(hub.bare, "log", "-1", "--format=%B", BRANCH)
    assert.matches("^Round it", message)
    assert_inert(message)
  end)

  it("becomes a draft if the run needs a review, and a later pass leaves it one", function()
    run(hub, labelled(), FIX .. ";" .. DOUBTFUL, 5)
    assert.is_true(hub:state().pulls[1].draft)
    run(hub, commented(), MORE, 0)
    assert.is_true(hub:state().pulls[1].draft)
  end)

  it("gets nothing from a run that fails", function()
    local result = run(hub, labelled(), MORE, 1)
    assert.same({ "failed", "check" }, { result.outputs.status, result.outputs.reason })
    assert.matches("\n::error [^\n]*npm test", result.stdout)
    assert.matches("\n+more\n", fs.read(result.outputs.patch), 1, true)
    assert.same({ "", {} }, { tip(hub), hub:state().pulls })
  end)

  it("keeps its branch if the pull request is refused, and no later run vouches for it", function()
    refuse(hub, "POST " .. PULLS)
    assert.matches("not accessible.*is pushed", run(hub, labelled(), FIX, 1).stderr)
    assert.equal("fixed", git.run(hub.bare, "show", BRANCH .. ":cart.js"))
    assert_not_started(run(hub, labelled(), FIX, 1), "has no open pull request")
  end)

  it("keeps its work if the server refuses the push", function()
    fs.populate(hub.bare, { ["hooks/pre-receive"] = "#!/bin/sh\necho against the rules\nexit 1\n" })
    local result = run(hub, labelled(), FIX, 1)
    assert.matches("against the rules", result.stderr)
    assert_kept(result, "fixed")
    assert.same({}, hub:state().pulls)
  end)

  for message, inputs in pairs({
    ["Bad credentials"] = { ["github-token"] = "expired" },
    ["names the default branch"] = { ["pull-request"] = "main" },
    ["no name for a branch"] = { ["pull-request"] = "a:b" },
    ["do not go together"] = { judge = "HEAD~1..HEAD" },
  }) do
    it("starts no run, saying: " .. message, function()
      assert_not_started(run(hub, labelled(), FIX, 1, { inputs = inputs }), message)
    end)
  end

  it("starts no run for somebody without write access", function()
    assert_not_started(run(hub, labelled("stranger"), FIX, 1), "stranger has no write access")
  end)
end)

describe("a review comment", function()
  local hub, start
  before_each(function()
    hub = forge.start({
      ["cart.js"] = "broken\n",
      ["docs/index.md"] = "Shop\n",
      ["rules.lua"] = "return {}",
      ["task.md"] = "The user's task",
    })
    start = push(hub, { ["cart.js"] = "fixed\n" })
    hub:change(function(state)
      state.pulls = {
        { number = 1, node_id = "PR_1", head = BRANCH, state = "open", draft = false },
      }
    end)
  end)

  it("becomes a commit on the same branch, and a report", function()
    run(hub, commented(), MORE, 0)
    assert.equal(start, git.run(hub.bare, "rev-parse", BRANCH .. "^"))
    assert.equal("fixed\nmore", git.run(hub.bare, "show", BRANCH .. ":cart.js"))
    local state = hub:state()
    assert.matches("^Pushed " .. tip(hub) .. "%.\n\n### ✅.*say more", state.comments[1].body)
    assert.is_false(state.pulls[1].draft)
  end)

  it("becomes a commit from a subfolder, and without a configuration", function()
    local inputs = { ["working-directory"] = "docs", options = "--no-config", checks = "true" }
    run(hub, commented(), "echo more >>index.md", 0, { inputs = inputs })
    assert.equal("Shop\nmore", git.run(hub.bare, "show", BRANCH .. ":docs/index.md"))
  end)

  it("gets no commit from a run that changes nothing", function()
    run(hub, commented(), "true", 1)
    run(hub, commented(), "true", 0, { inputs = { policies = "" } })
    assert.same({ start, {} }, { tip(hub), hub:state().comments })
  end)

  it("takes no hook, configuration, rules or prompt from the branch", function()
    local mark = fs.temp_dir() .. "/ran"
    local hook, script = "#!/bin/sh\ntouch " .. mark .. "\n", 'error("read from the branch")'
    push(hub, {
      ["hooks/post-checkout"] = hook,
      ["hooks/pre-push"] = hook,
      ["agentrun.lua"] = script,
      ["rules.lua"] = script,
      ["task.md"] = "The branch's task",
    })
    local _, runner = run(hub, commented(), MORE, 0, {
      inputs = { prompt = "", ["prompt-file"] = "task.md", options = "--rules rules.lua" },
      before = function(runner)
        git.run(runner.workspace, "config", "core.hooksPath", "hooks")
      end,
    })
    assert.matches("The user's task", hub:state().comments[1].body)
    assert.is_false(fs.exists(mark))
    runner:step({ run = "git checkout --quiet " .. tip(hub) })
    assert.is_true(fs.exists(mark))
  end)

  it("makes the pull request a draft if the run needs a review", function()
    run(hub, commented(), DOUBTFUL, 5)
    assert.is_true(hub:state().pulls[1].draft)
    assert.equal("x", git.run(hub.bare, "show", BRANCH .. ":.envrc"))
  end)

  it("pushes no such work to one that cannot be made a draft", function()
    refuse(hub, "POST /graphql")
    local result = run(hub, commented(), DOUBTFUL, 5)
    assert.matches("not accessible.*cannot be made a draft", result.stderr)
    assert_kept(result, "x")
    assert.equal(start, tip(hub))
  end)

  it("does not overwrite what was pushed meanwhile", function()
    local theirs
    local result = run(hub, commented(), MORE, 1, {
      meanwhile = function()
        theirs = push(hub, { note = "mine\n" })
      end,
    })
    assert_kept(result, "more")
    assert.same({ theirs, {} }, { tip(hub), hub:state().comments })
  end)

  it("does not bring back a commit that was taken off meanwhile", function()
    push(hub, { note = "a mistake\n" })
    local result = run(hub, commented(), MORE, 1, {
      meanwhile = function()
        git.run(hub.bare, "update-ref", "refs/heads/" .. BRANCH, start)
      end,
    })
    assert.matches("has moved", result.stderr)
    assert.equal(start, tip(hub))
  end)

  it("pushes nothing once the pull request is closed", function()
    local result = run(hub, commented(), MORE, 1, {
      meanwhile = function()
        hub:change(function(state)
          state.pulls[1].state = "closed"
        end)
      end,
    })
    assert_kept(result, "more")
    assert.equal(start, tip(hub))
  end)

  it("starts no run for a reader, for a fork, or if the rights are unknown", function()
    assert_not_started(run(hub, commented("stranger"), MORE, 1), "stranger has no write access")
    assert_not_started(run(hub, commented("owner", "else/shop"), MORE, 1), "comes from else/shop")
    refuse(hub, "GET /repos/acme/shop/collaborators/owner/permission")
    assert_not_started(run(hub, commented(), MORE, 1), "not accessible")
  end)

  it("is passed over unless it asks for the agent", function()
    local event = commented()
    event.comment.body = "Looks good."
    assert.is_false(github.is_due(recipe("follow-up")["if"], { github = { event = event } }))
  end)
end)
