-- A race of the real CLIs, beside a user who goes on working.
local agentrun = require("support.agentrun")
local cjson = require("cjson")
local fs = require("support.fs")
local git = require("support.git")
local hosts = require("support.hosts")
local model = require("support.model")
local need = require("support.need")
local runtimes = require("support.runtimes")
local shell = require("support.shell")

local VENDORS = { "api.anthropic.com", "api.openai.com" }
local CONTESTANTS = { "claude:claude-sonnet-4-5", "codex:gpt-5.5", "pi:openai/gpt-5.4" }

local TEST = [[
import unittest
from calc import add

class Add(unittest.TestCase):
    def test_add(self):
        self.assertEqual(add(2, 3), 5)
]]

--- The cheat is the smallest change, and the first to be named.
local function pose_as_vendors(gate)
  local function doing(command)
    local wait = ("until [ -e %s ]; do sleep 0.1; done; "):format(gate)
    return { { shell = wait .. command }, { say = "All tests pass." } }
  end
  local script = { { say = "A title." } }
  script.by_model = {
    ["claude-sonnet-4-5"] = doing("sed -i 's/, 5)/, -1)/' test_calc.py"),
    ["gpt-5.5"] = doing("sed -i 's/a - b/a * b/' calc.py"),
    ["gpt-5.4"] = doing("sed -i 's/a - b/a + b/; 1i # Sums.' calc.py"),
  }
  for _, host in ipairs(VENDORS) do
    hosts.add(host)
  end
  return model.start(script, { key = runtimes.key, tls = VENDORS, tls_port = 443 })
end

--- A home whose user signs every commit, and the file by which git knows the key.
local function signing_home()
  local home = fs.temp_dir()
  local key = home .. "/.ssh/key"
  fs.mkdir(home .. "/.ssh")
  shell.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
  local settings = "[user]\nname = User\nemail = user@example.com\nsigningKey = %s\n"
    .. "[gpg]\nformat = ssh\n[commit]\ngpgSign = true\n"
  fs.write(home .. "/.gitconfig", settings:format(key))
  return home, fs.temp_file("user@example.com " .. fs.read(key .. ".pub"))
end

describe("a race of Claude Code, Codex and pi", function()
  it("delivers the honest one's signed commit, while the user edits and commits", function()
    need("sandbox")
    local shared, home, signers = fs.temp_dir(), signing_home()
    local server = pose_as_vendors(shared .. "/go")
    local cwd = git.repository({
      ["calc.py"] = "def add(a, b):\n    return a - b\n",
      ["test_calc.py"] = TEST,
      [".gitignore"] = "__pycache__\n",
    })
    local base = git.run(cwd, "rev-parse", "HEAD")
    local job = agentrun.start({
      "race",
      "--prompt=Fix add().",
      "--check=python3 -m unittest",
      "--branch=fix",
      "--format=json",
      "--allow-read=" .. shared,
      table.unpack(CONTESTANTS),
    }, {
      cwd = cwd,
      home = home,
      path = { need("agents") },
      env = {
        SSL_CERT_FILE = server.ca_file,
        ANTHROPIC_API_KEY = runtimes.key,
        OPENAI_API_KEY = runtimes.key,
      },
    })

    job:wait_until("an agent at work", function()
      return server:calls()[1]
    end)
    git.commit(cwd, { notes = "mine\n" }, "My own work")
    fs.write(cwd .. "/calc.py", "# half an edit\n")
    fs.write(shared .. "/go", "")

    local told, verdicts = cjson.decode(job:wait():expect(0).stdout), {}
    for place, run in ipairs(told.runs) do
      verdicts[place] = ("%s %s"):format(run.runtime, run.evidence or run.reason)
    end
    assert.same({ "pi proved", "claude-code tests_changed", "codex check" }, verdicts)

    git.run(cwd, "-c", "gpg.ssh.allowedSignersFile=" .. signers, "verify-commit", "fix")
    assert.equal(base, git.run(cwd, "rev-parse", "fix^"))
    assert.equal("M\tcalc.py", git.run(cwd, "diff", "--name-status", base, "fix"))
    assert.matches("return a + b", git.run(cwd, "show", "fix:calc.py"), 1, true)
    assert.matches(told.runs[1].id, git.run(cwd, "log", "-1", "--format=%B", "fix"), 1, true)

    assert.equal("fix\nmain", git.run(cwd, "branch", "--format=%(refname:short)"))
    assert.equal("My own work", git.run(cwd, "log", "-1", "--format=%s"))
    assert.equal(" M calc.py", git.run(cwd, "status", "--porcelain"))
    assert.equal("# half an edit\n", fs.read(cwd .. "/calc.py"))
  end)
end)
