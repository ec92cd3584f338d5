-- Runs the commands of docs/guide.md. Those for Go and Java are in tests/heavy/projects.
local fake = require("support.fake")
local fs = require("support.fs")
local git = require("support.git")
local guide = require("support.guide")
local need = require("support.need")
local shell = require("support.shell")
local tmux = require("support.tmux")

local BROKEN, FIXED = "exports.sum = 3\n", "exports.sum = 4\n"
local FIX = "echo 'exports.sum = 4' >sum.js"
local TEST = 'require("node:test")("sum", () => require("assert").equal(require("./sum").sum, 4))\n'
local GITCONFIG = "[user]\nname = User\nemail = user@example.com\n"

-- npm takes longer to start than a whole run, so only the section on Node has the real one.
local QUICK_NPM = '#!/bin/sh\ntest "$*" = test && grep -q 4 sum.js\n'

local GH = [[
#!/bin/sh
case "$1 $2" in
"issue view") echo "The sum is wrong" ;;
"pr create") shift 7 && cp "$1" ../opened ;;
esac
]]

local SAVE_SESSION = [[
mkdir -p "$CLAUDE_CONFIG_DIR/projects/p"; echo {} >"$CLAUDE_CONFIG_DIR/projects/p/abc-123.jsonl"
echo '{"type":"system","subtype":"init","session_id":"abc-123"}'
]]

--- A clone whose test fails, as options of support.agentrun, with its `origin`.
local function project()
  local origin = git.repository({
    ["package.json"] = '{ "scripts": { "test": "node --test" } }\n',
    ["sum.js"] = BROKEN,
    ["sum.test.js"] = TEST,
  })
  local cwd = fs.temp_dir() .. "/app"
  git.run(origin, "clone", "--quiet", ".", cwd)
  return {
    origin = origin,
    cwd = cwd,
    home = fs.temp_dir({ [".gitconfig"] = GITCONFIG }),
    path = { fs.temp_dir({ npm = QUICK_NPM, gh = GH }) },
  }
end

describe("the guide", function()
  it("proves a fix in a Node project", function()
    local app = project()
    app.path, app.env = { need("agents") }, { npm_config_update_notifier = "false" }
    assert.equal("proved", guide.follow("Node", FIX, app):expect(0).ending.evidence)
  end)

  it("proves a fix in a Python project", function()
    need("pytest")
    local cwd = git.repository({
      [".gitignore"] = ".venv\n__pycache__\n",
      ["app.py"] = "SUM = 3\n",
      ["test_app.py"] = "import app\n\ndef test_sum():\n    assert app.SUM == 4\n",
    })
    local venv = cwd .. "/.venv"
    shell.run("/usr/bin/python3", "-m", "venv", "--without-pip", "--system-site-packages", venv)
    local run = guide.follow("Python", "echo 'SUM = 2 + 2' >app.py", { cwd = cwd })
    assert.equal("proved", run:expect(0).ending.evidence)
  end)

  it("shows a run, takes it back, and has doctor try the check", function()
    local app = project()
    guide.follow("Node", FIX, app):expect(0)
    local run = guide.follow("Read the verdict", "", app):expect(1)
    assert.matches("+" .. FIXED, run.stdout, 1, true)
    assert.matches("sum.js", fs.read(app.cwd .. "/../report.html"), 1, true)
    assert.equal(BROKEN, fs.read(app.cwd .. "/sum.js"))
    assert.matches("`npm test` exited with code 1", run.stdout, 1, true)
  end)

  it("judges a pull request, and leaves the checkout alone", function()
    local app = project()
    git.run(app.origin, "checkout", "--quiet", "--detach")
    git.commit(app.origin, { ["sum.js"] = FIXED })
    git.run(app.origin, "update-ref", "refs/pull/42/head", "HEAD")
    assert.equal("proved", guide.follow("Judge a pull request", "", app):expect(0).ending.evidence)
    assert.matches("npm test", fs.read(app.cwd .. "/../verdict.md"))
    assert.equal(BROKEN, fs.read(app.cwd .. "/sum.js"))
  end)

  it("turns an issue into a pull request, but only if the check passes", function()
    local app, heading = project(), "From an issue to a pull request"
    guide.follow(heading, "touch other", app):expect(1)
    assert.equal("", git.run(app.origin, "branch", "--list", "issue-17"))
    guide.follow(heading, FIX, app):expect(0)
    assert.equal(FIXED, git.run(app.origin, "show", "issue-17:sum.js") .. "\n")
    assert.matches("npm test", fs.read(app.cwd .. "/../opened"))
  end)

  it("holds a run to the team's rules", function()
    local app = project()
    git.commit(app.cwd, { ["agentrun.lua"] = guide.blocks("Team rules", "lua")[1] })
    guide.follow("Team rules", FIX, app):expect(0)
    assert.matches("max_diff", guide.follow("Team rules", "seq 301 >long", app):expect(1).stdout)
  end)

  it("opens the agent's screen through the alias", function()
    need("sandbox")
    local terminal = tmux.open({
      path = fs.temp_dir({ claude = '#!/bin/sh\ntest -t 0 && echo "inside $AGENTRUN_INSIDE"\n' }),
      env = { ANTHROPIC_API_KEY = fake.KEY },
    })
    for line in guide.blocks("Daily use on a terminal", "sh")[1]:gmatch("[^\n]+") do
      terminal:run(line)
    end
    terminal:wait_for("inside %a+.*%[end%] finished")
  end)

  it("works on the side, and applies both prompts' work", function()
    local app = project()
    guide.follow("Work on the side", SAVE_SESSION .. FIX .. "; echo turn >>log", app):expect(0)
    assert.equal("turn\nturn\n", fs.read(app.cwd .. "/log"))
  end)

  it("applies the winner of a race", function()
    local app = project()
    local script = ('case "$*" in *sonnet*) %s ;; esac'):format(FIX)
    guide.follow("Race several agents", script, app):expect(0)
    assert.equal(FIXED, fs.read(app.cwd .. "/sum.js"))
  end)
end)
