-- action.yml and its scripts. tests/heavy/release has it build agentrun and run a real agent.
local agentrun = require("support.agentrun")
local fake = require("support.fake")
local fs = require("support.fs")
local git = require("support.git")
local github = require("support.github")
local lyaml = require("lyaml")
local need = require("support.need")
local shell = require("support.shell")
local tables = require("agentrun.base.tables")

local VERSION = '#!/bin/sh\n[ "$1" != --version ] || exec echo 9.9.9\n'

local function claude(steps)
  return VERSION .. fake.script(steps)
end

--- A job whose PATH begins with `programs`, and a function that uses the action in it.
local function job_with(programs, env)
  need("sandbox")
  local home = fs.temp_dir()
  local path = fs.populate(home .. "/.local/bin", programs) .. ":/usr/bin:/bin"
  local job = github.job(
    git.repository({ ["app/code"] = "broken\n" }),
    tables.merge({ HOME = home, PATH = path, TMPDIR = fs.temp_dir() }, env or {})
  )
  return job,
    function(code, inputs)
      local result = job:step({
        with = tables.merge({ executable = agentrun.binary, prompt = "Go." }, inputs),
        env = { ANTHROPIC_API_KEY = fake.KEY },
      })
      assert.equal(code, result.code, result.stdout .. result.stderr)
      return result
    end
end

--- An agentrun that only shows its words.
local function words_for(inputs)
  local _, use = job_with({ echoer = "#!/bin/sh\nprintf '<%s>' \"$@\"\n" })
  return use(0, tables.merge(inputs, { executable = "echoer" })).stdout:match("events.jsonl>(.*)")
end

describe("the action", function()
  it("passes actionlint, also in the steps that it does not read in an action", function()
    local action, inputs = github.action(), {}
    for name in pairs(action.inputs) do
      inputs[name] = { type = "string" }
    end
    local workflow = lyaml.dump({
      {
        on = { workflow_call = { inputs = inputs } },
        jobs = { all = { ["runs-on"] = "ubuntu-24.04", steps = action.runs.steps } },
      },
    })
    assert.equal("", shell.run(need("actionlint"), fs.temp_file(workflow, "steps.yml")))
  end)

  it("runs the agent, leaves the reports outside the workspace, and stays on PATH", function()
    local job, use = job_with({ claude = claude({ "echo fixed >code", fake.answer("A\nB") }) })
    local outputs =
      use(0, { ["working-directory"] = "app", checks = "grep fixed code\ntrue" }).outputs
    assert.same({ "finished", "", "A\nB" }, { outputs.status, outputs.reason, outputs.result })
    assert.matches("\n+fixed\n", fs.read(outputs.patch), 1, true)
    assert.same(
      { "changes.patch", "events.jsonl", "junit.xml", "pr.md", "report.html", "report.md" },
      fs.list(outputs.reports)
    )
    assert.equal(" M app/code", git.run(job.workspace, "status", "--short"))
    assert.matches("^agentrun %d", job:step({ run = "agentrun --version" }).stdout)

    local again = use(1, { executable = "agentrun", checks = "true\nfalse" }).outputs
    assert.same({ "failed", "check" }, { again.status, again.reason })
    assert.not_equal(outputs.reports, again.reports)
  end)

  it("fails its step for a run that needs a review, and still has the patch", function()
    local _, use = job_with({ claude = claude({ "echo x >.envrc", fake.answer("Done.") }) })
    local outputs = use(5, {}).outputs
    assert.same({ "review", "autorun" }, { outputs.status, outputs.reason })
    assert.matches(".envrc", fs.read(outputs.patch), 1, true)
  end)

  it("judges a change, with no runtime", function()
    local job, use = job_with({ npm = "#!/bin/sh\nexit 1\n" })
    git.commit(job.workspace, { ["app/code"] = "fixed\n" })
    local inputs = { judge = "HEAD~1..HEAD", prompt = "", checks = "grep fixed app/code" }
    assert.matches("\n+fixed\n", fs.read(use(0, inputs).outputs.patch), 1, true)
    inputs.checks = "grep broken app/code"
    assert.equal("check", use(1, inputs).outputs.reason)
  end)

  it("gives each input to its option", function()
    local inputs = { options = "--copy", judge = "", ["pull-request"] = "" }
    for name in pairs(github.action().inputs) do
      inputs[name] = inputs[name] or name ~= "runtime-version" and name or nil
    end
    assert.equal(
      "<--prompt=prompt><--prompt-file=prompt-file><--model=model><--timeout=timeout>"
        .. "<--max-turns=max-turns><--max-cost=max-cost><--cwd=working-directory><--setup=setup>"
        .. "<--setup-host=setup-hosts><--allow-host=allow-hosts><--check=checks>"
        .. "<--policy=policies><--copy>",
      words_for(inputs)
    )
  end)

  it("takes lists with blank lines, indents and CRLF, and options in either form", function()
    assert.equal(
      "<--prompt=Go.><--check=a * 'b'><--check=c\\n><--env=A=b c><--env=D=e f><--><--x y>",
      words_for({
        checks = "  a * 'b' \r\n\r\n\tc\\n  \n",
        options = "--env  A=b c\n--env=D=e f\n--\n--x y",
      })
    )
  end)

  it("hands the agent a prompt full of shell syntax as it is, and none of the inputs", function()
    local prompt = [[--help "; touch a; ' $(touch b) `touch c` $HOME *]]
    local script = VERSION .. "cat >prompt; env >env\n" .. fake.answer("Done.") .. "\n"
    local job, use = job_with({ claude = script })
    use(0, { prompt = prompt })
    assert.same({ ".git", "app", "env", "prompt" }, fs.list(job.workspace))
    assert.matches(
      [[; touch a; ' $(touch b) `touch c` $HOME *]],
      fs.read(job.workspace .. "/prompt"),
      1,
      true
    )
    assert.is_nil(fs.read(job.workspace .. "/env"):find("_INPUT_"))
  end)

  for what, inputs in pairs({
    ["no prompt"] = { prompt = "" },
    ["an unknown runtime"] = { runtime = "nobody" },
    ["an unknown option"] = { options = "--tiemout 5" },
    ["a line that is no option"] = { options = "read-only" },
    ["two options on a line"] = { options = "--read-only --copy" },
  }) do
    it(("is rejected for %s, and says so in its outputs"):format(what), function()
      local _, use = job_with({ claude = claude(fake.doing()) })
      local result = use(2, inputs)
      assert.same({ "rejected", "usage" }, { result.outputs.status, result.outputs.reason })
      assert.matches("::error ", result.stdout, 1, true)
    end)
  end

  it("names an executable that is not there", function()
    local _, use = job_with({ claude = claude(fake.doing()) })
    assert.matches("no program: ./gone", use(1, { executable = "./gone" }).stderr, 1, true)
  end)
end)

describe("the action's first step", function()
  local NPM = [[#!/bin/sh
for word; do package=$word; done
echo "$package ${ANTHROPIC_API_KEY:-${AWS_SECRET_ACCESS_KEY:-no key}}" >>"$HOME/installed"
mkdir bin && cp "$HOME/.local/bin/packaged" bin/claude
]]

  it("installs a runtime that is missing or has a version, without the model's key", function()
    local job, use = job_with(
      { npm = NPM, packaged = claude(fake.doing()) },
      { AWS_SECRET_ACCESS_KEY = "dummy-secret-of-a-cloud" }
    )
    use(0, {})
    use(0, {})
    use(0, { ["runtime-version"] = "2.0.1" })
    assert.equal(
      "@anthropic-ai/claude-code@latest no key\n@anthropic-ai/claude-code@2.0.1 no key\n",
      fs.read(job.env.HOME .. "/installed")
    )
  end)

  for runner, expected in pairs({
    ["github-hosted"] = "sysctl -qw kernel.apparmor_restrict_unprivileged_userns=0\n",
    ["self-hosted"] = false,
  }) do
    it(
      ("%s the kernel's settings on a %s runner"):format(expected and "changes" or "keeps", runner),
      function()
        local job, use = job_with({
          claude = claude(fake.doing()),
          sysctl = "#!/bin/sh\necho 1\n",
          sudo = '#!/bin/sh\necho "$*" >"$HOME/as-root"\n',
        }, { RUNNER_ENVIRONMENT = runner })
        use(0, {})
        assert.equal(expected, fs.read(job.env.HOME .. "/as-root") or false)
      end
    )
  end
end)
