-- The review policy, and the second agent that answers it.
local agentrun = require("support.agentrun")
local fs = require("support.fs")
local git = require("support.git")
local model = require("support.model")
local probe = require("support.probe_agent")

local ANSWERS = [[
approve() { ANSWER='"{\"objections\":[]}"'; }
object() { ANSWER='"{\"objections\":[\"'$1'\"]}"'; }
]]

local function run(author, reviewer, arguments, options)
  local script = ('%scase "$PROMPT" in Review*)\n%s\n;; *)\n%s\n;; esac'):format(
    ANSWERS,
    reviewer,
    author
  )
  options = options or {}
  options.cwd = options.cwd or git.repository({ code = "old\n" })
  return probe.run(script, arguments or { "--policy=review" }, options)
end

describe("review", function()
  for _, mode in ipairs({ "--backend=auto", "--copy", "--revision=HEAD" }) do
    it("shows a second agent the task and the patch, read-only, with " .. mode, function()
      local reviewer = [[
        case "$PROMPT" in *"Do the task."*"-old"*"+new"*) approve ;; *) object blind ;; esac
        [ -s code ] || object lost
        ! touch stray 2>/dev/null || object writable]]
      local result = run("echo new > code", reviewer, { mode, "--policy=review" }):expect(0)
      assert.same({ "review" }, result:all("check", "name"))
      assert.equal("ok", result.ending.result)
    end)
  end

  it("fails on an objection, which --attempts gives to the first agent", function()
    local author = 'case "$PROMPT" in *misspelt*) echo good > code ;; *) echo bad > code ;; esac'
    local reviewer = "if grep -q good code; then approve; else object misspelt; fi"
    assert.matches("objects: misspelt", run(author, reviewer):expect(1).ending.detail)
    local result = run(author, reviewer, { "--policy=review", "--attempts=2" }):expect(0)
    assert.same({ false, true }, result:all("check", "passed"))
  end)

  it("fails without another attempt if the reviewer is unclear, or crashes", function()
    for reviewer, why in pairs({ [":"] = "not a list of objections", ["exit 3"] = "no answer" }) do
      local result = run("", reviewer, { "--policy=review", "--attempts=2" }):expect(1)
      assert.matches(why, result.ending.detail)
      assert.equal(1, #result:all("prompt"))
    end
  end)

  it("gives the reviewer none of the task, checks and policies in the user's file", function()
    local settings = 'checks = { "true" }, policies = { "must_change", "review" }, attempts = 2'
    run("touch new", "approve", {}, { settings = settings }):expect(0)
  end)

  it("hides from the reviewer what is hidden from the first agent", function()
    local reviewer = "if grep -q old code; then object seen; else approve; fi"
    run("", reviewer, { "--policy=review", "--deny-read=code" }):expect(0)
    run("", reviewer):expect(1)
  end)

  it("hides the hidden tests from the reviewer, whose words go to the first agent", function()
    local hidden = fs.temp_dir({ secret = "x" })
    local cwd = git.repository({ ["held/secret"] = "x" })
    local reviewer = "if grep -q x held/secret; then object seen; else approve; fi"
    for folder, code in pairs({ [cwd .. "/held"] = 0, [hidden] = 1 }) do
      local arguments = { "--policy=review", "--check=true", "--hidden-tests", folder }
      run("", reviewer, arguments, { cwd = cwd }):expect(code)
    end
  end)

  it("counts the reviewer's calls, and holds both agents to one budget", function()
    local server = model.start({ { say = "Hello." } })
    local function within(limit)
      local arguments = { "--policy=review", "--base-url", server.url, limit }
      local settings = "prices = { small = { input = 0, output = 500 } }, model = 'small'"
      return run(
        "call small",
        "call small; call small; approve",
        arguments,
        { settings = settings }
      )
    end
    local result = within("--max-tokens=480"):expect(0)
    assert.same({ 60, 0.03 }, { result.ending.usage.output_tokens, result.ending.usage.cost_usd })
    assert.equal("tokens", within("--max-tokens=300"):expect(4).ending.reason)
    within("--max-cost=0.03"):expect(0)
    assert.equal("cost", within("--max-cost=0.015"):expect(4).ending.reason)
  end)

  it("rejects the run before the first agent if the second could not start", function()
    local result = run("touch ran", "approve", { "--policy=review=nobody" }):expect(2)
    assert.matches("review: .*nobody", result.ending.detail)
    assert.same({}, result:all("prompt"))
    run("", "approve", { "--policy=review=probe:small" }):expect(0)
  end)

  it("needs a runtime's name after a plain command", function()
    local result = agentrun.run({ "exec", "--format=jsonl", "--policy=review", "--", "true" })
    assert.matches("needs a runtime", result:expect(2).ending.detail)
  end)

  it("reviews a change that is judged", function()
    local home, cwd = fs.temp_dir(), git.repository({ code = "old\n" })
    run(
      "echo new > code",
      'case "$PROMPT" in *+bad*) object bad ;; *) approve ;; esac',
      {},
      { home = home, cwd = cwd }
    )
    local function judge()
      local words = { "judge", "HEAD", "--format=jsonl", "--policy=review=probe" }
      return agentrun.run(words, { home = home, cwd = cwd })
    end
    judge():expect(0)
    fs.write(cwd .. "/code", "bad\n")
    assert.matches("objects: bad", judge():expect(1).ending.detail)
  end)

  it("keeps its result under replay", function()
    for reviewer, code in pairs({ approve = 0, ["object bad"] = 1 }) do
      local events = fs.temp_file(run("", reviewer).stdout)
      agentrun.run({ "replay", events, "--policy=review" }):expect(code)
    end
  end)

  it("needs trust in a project's file", function()
    for _, policy in ipairs({ '"review"', 'require("agentrun.policies").review()' }) do
      local cwd =
        fs.temp_dir({ ["agentrun.lua"] = ("return { policies = { %s } }"):format(policy) })
      assert.matches("trust", run("", "approve", {}, { cwd = cwd }):expect(2).ending.detail)
      run("", "approve", { "--trust-config" }, { cwd = cwd }):expect(0)
    end
  end)
end)

describe("run:ask", function()
  local function asking(fields, body)
    local settings = "policies = { { name = 'mine', %s check = function(run) %s end } }"
    return run("", "", {}, { settings = settings:format(fields, body) })
  end

  it("answers once, and only a policy that says whom it asks", function()
    asking("asks = {},", "return run:ask('Why?') == 'ok'"):expect(0)
    local twice = asking("asks = {},", "return run:ask('Why?') and run:ask('Why?')")
    assert.matches("once", twice:expect(1).ending.detail)
    assert.matches("`asks`", asking("", "return run:ask('Why?')"):expect(1).ending.detail)
  end)
end)
