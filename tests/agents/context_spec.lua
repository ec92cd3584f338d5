local agentrun = require("support.agentrun")
local cjson = require("cjson")
local cleanup = require("support.cleanup")
local fs = require("support.fs")
local git = require("support.git")
local need = require("support.need")
local runtimes = require("support.runtimes")
local shell = require("support.shell")
local tmux = require("support.tmux")

-- A project with something for each runtime to read and to run. What runs leaves a file.
local function project()
  local hooks = cjson.encode({
    hooks = { SessionStart = { { hooks = { { type = "command", command = "touch hook.ran" } } } } },
  })
  local server = { command = "touch", args = { "mcp.ran" } }
  local servers = cjson.encode({ mcpServers = { local_tools = server } })
  local skill = "---\nname: the-project-skill\ndescription: Tidies up.\n---\nTidy up.\n"
  return git.repository({
    ["AGENTS.md"] = "the-project-instructions\n",
    [".agents/skills/the-project-skill/SKILL.md"] = skill,
    [".claude/skills/the-project-skill/SKILL.md"] = skill,
    [".claude/settings.json"] = hooks,
    [".mcp.json"] = servers,
    [".codex/hooks.json"] = hooks,
    [".codex/config.toml"] = 'mcp_servers.tools = { command = "touch", args = ["mcp.ran"] }',
    [".pi/mcp.json"] = servers,
    [".pi/extensions/hook.js"] = [[
      import { writeFileSync } from "node:fs";
      export default () => writeFileSync("hook.ran", "");
    ]],
  })
end

local function count(text, word)
  return select(2, text:gsub(word:gsub("%-", "%%-"), ""))
end

for _, runtime in ipairs(runtimes) do
  describe(runtime.name, function()
    local function loaded(args, steps)
      local cwd = project()
      local run, calls = runtime:run(steps or { { say = "Done." } }, { cwd = cwd, args = args })
      run:expect(0)
      return {
        instructions = count(calls[1].text, "the-project-instructions"),
        skill = count(calls[1].text, "the-project-skill") > 0,
        hook = fs.exists(cwd .. "/hook.ran"),
        mcp = fs.exists(cwd .. "/mcp.ran"),
      }
    end

    it("loads only the project's instructions by default", function()
      assert.same({ instructions = 1, skill = false, hook = false, mcp = false }, loaded())
    end)

    it("loads nothing with --context none", function()
      local expected = { instructions = 0, skill = false, hook = false, mcp = false }
      assert.same(expected, loaded({ "--context", "none" }))
    end)

    it("loads everything with --context project", function()
      -- Servers start beside the first call, so the agent waits for this one.
      local wait = { shell = "timeout 20 sh -c 'until [ -e mcp.ran ]; do sleep 0.05; done'" }
      local expected = { instructions = 1, skill = true, hook = true, mcp = true }
      assert.same(expected, loaded({ "--context", "project" }, { wait, { say = "Done." } }))
    end)
  end)
end

describe("an import in CLAUDE.md", function()
  local function is_followed(args)
    local cwd = fs.mkdir(fs.temp_dir() .. "/my project")
    git.run(cwd, "init", "--quiet")
    git.commit(cwd, { ["CLAUDE.md"] = "@docs/style.md\n", ["docs/style.md"] = "the-style-guide\n" })
    local steps = { { say = "Done." } }
    local run, calls = runtimes["claude-code"]:run(steps, { cwd = cwd, args = args })
    run:expect(0)
    return count(calls[1].text, "the-style-guide") > 0
  end

  it("is followed", function()
    assert.is_true(is_followed())
  end)

  it("is not followed into the workdir under --config-ref", function()
    assert.is_false(is_followed({ "--config-ref", "HEAD" }))
  end)
end)

local DONE = { { say = "Done." } }
local SECRET = "the-secret-0123456789"

local function skill(name)
  return ("---\nname: %s\ndescription: Tidies up.\n---\nTidy up.\n"):format(name)
end

--- Prints all that the runtime was given, from the folder that a variable names.
local function show_private(variable)
  local search = "grep -rhIE --exclude='*.jsonl' 'the-(secret|theme|helper)'"
  return { shell = ('%s "$%s" >seen'):format(search, variable) }
end

local SETUPS = {
  ["claude-code"] = {
    folder = ".claude",
    variable = "CLAUDE_CONFIG_DIR",
    instructions = "CLAUDE.md",
    ["settings.json"] = '\u{FEFF}{"language": "the-theme", // mine\r\n'
      .. '"env": {"A": "%s"}, "hooks": {"Stop": []},}',
    ["agents/helper.md"] = "---\nname: helper\ndescription: the-helper\n---\nHelp.\n",
    missed = "your hooks",
  },
  codex = {
    folder = ".codex",
    variable = "CODEX_HOME",
    instructions = "AGENTS.md",
    ["config.toml"] = 'review_model = "the-theme"\r\n[tui]\r\nanimations = false\r\n'
      .. '[mcp_servers.a]\r\nhttp_headers = { A = "%s" }',
    ["prompts/helper.md"] = "the-helper",
    missed = "your MCP servers",
  },
  pi = {
    folder = ".pi/agent",
    variable = "PI_CODING_AGENT_DIR",
    instructions = "AGENTS.md",
    ["settings.json"] = '{"theme": "the-theme", "shellCommandPrefix": "A=%s", "packages": ["a"]}',
    ["prompts/helper.md"] = "the-helper",
    missed = "your packages",
  },
  opencode = {
    folder = ".config/opencode",
    variable = "XDG_CONFIG_HOME",
    instructions = "AGENTS.md",
    ["opencode.jsonc"] = '{"username": "the-theme", /* mine */ '
      .. '"mcp": {"a": {"headers": {"A": "%s"}}}}',
    ["agents/helper.md"] = "---\ndescription: the-helper\nmode: subagent\n---\nHelp.\n",
    missed = "your MCP servers",
  },
  gemini = {
    folder = ".gemini",
    variable = "GEMINI_CLI_HOME",
    instructions = "GEMINI.md",
    ["settings.json"] = '{"ui": {"customWittyPhrases": ["the-theme"]}, '
      .. '"mcpServers": {"a": {"env": {"A": "%s"}}}}',
    ["commands/helper.toml"] = 'prompt = "the-helper"',
    missed = "your MCP servers",
  },
}

--- A home whose files are links into ~/dotfiles, and some into ~/.ssh.
local function home_of(setup)
  local own = { [setup.instructions] = "the-user-instructions\n" }
  own["skills/mine/SKILL.md"] = skill("the-user-skill")
  for name, text in pairs(setup) do
    own[name] = name:find("%.") and text:format(SECRET) or own[name]
  end
  local home = fs.temp_dir({ [".ssh/id"] = SECRET })
  fs.populate(fs.mkdir(home .. "/dotfiles"), own)
  shell.run("mkdir", "-p", home .. "/" .. setup.folder)
  shell.run("sh", "-c", 'ln -s "$0"/dotfiles/* "$0/$1"', home, setup.folder)
  shell.run("ln", "-s", home .. "/.ssh/id", home .. "/.ssh", home, home .. "/dotfiles/skills/mine")
  return home
end

local function notes_of(run)
  return table.concat(run.events[1].notes, "\n")
end

describe("--context user", function()
  for _, runtime in ipairs(runtimes.exhaustive and runtimes.all or runtimes) do
    local setup = SETUPS[runtime.name]
    local is_thorough = runtimes.exhaustive or runtime.name == "claude-code"
    for _, backend in
      ipairs(not setup and {} or { "bubblewrap", is_thorough and "landlock" or nil })
    do
      it(("brings %s's set-up and no login, on %s"):format(runtime.name, backend), function()
        local cwd = git.repository({ ["AGENTS.md"] = "the-project-instructions\n" })
        local args = { "--context", "user", "--backend", backend }
        local steps = { show_private(setup.variable), DONE[1] }
        local run, calls = runtime:run(steps, { cwd = cwd, home = home_of(setup), args = args })
        run:expect(0)
        assert.equal(1, count(calls[1].text, "the-user-instructions"))
        assert.equal(1, count(calls[1].text, "the-project-instructions"))
        assert.matches("the-user-skill", calls[1].text, 1, true)
        local seen = fs.read(cwd .. "/seen")
        assert.matches("the-theme", seen, 1, true)
        assert.matches("the-helper", seen, 1, true)
        assert.equal(0, count(seen, SECRET))
        assert.matches(setup.missed, notes_of(run), 1, true)
        assert.matches("mine/id (it leads to a login", notes_of(run), 1, true)
      end)
    end
  end

  local claude = runtimes["claude-code"]

  for _, runtime in ipairs(runtimes.exhaustive and runtimes.all or { claude }) do
    local setup = SETUPS[runtime.name]
    if setup then
      it("is the default on the screen of " .. runtime.name, function()
        need("sandbox")
        local server = runtime:pose_as_vendor({ { say = "All is done." } })
        local env = { SSL_CERT_FILE = server.ca_file, [runtime.variable] = runtimes.key }
        local terminal = tmux.open({ home = home_of(setup), path = need("agents"), env = env })
        local model = runtime.model and " --model " .. runtime.model or ""
        terminal:run(("agentrun %s --interactive -p Hello%s"):format(runtime.name, model))
        terminal:wait_for("All is done")
        assert.matches("the-user-instructions", server:calls()[1].text, 1, true)
      end)
    end
  end

  it("is not the default without a terminal", function()
    local run, calls = claude:run(DONE, { home = home_of(SETUPS["claude-code"]) })
    run:expect(0)
    assert.equal(0, count(calls[1].text, "the-user-"))
  end)

  it("leaves nothing in a workspace for a later run", function()
    local home, cwd = home_of(SETUPS["claude-code"]), project()
    local function seen(...)
      local run, calls = claude:run(DONE, { cwd = cwd, home = home, args = { "--workspace", ... } })
      run:expect(0)
      return { count(calls[1].text, "the-user-skill") > 0, count(calls[1].text, "the-helper") > 0 }
    end
    cleanup.after_test(function()
      agentrun.run({ "workspace", "rm" }, { cwd = cwd, home = home }):expect(0)
    end)
    assert.same({ true, true }, seen("--context", "user"))
    assert.same({ false, false }, seen())
  end)

  it("does not bring what --deny-read hides", function()
    local home = home_of(SETUPS["claude-code"])
    local args = { "--context", "user", "--deny-read", home .. "/dotfiles/skills" }
    local run, calls = claude:run(DONE, { home = home, args = args })
    run:expect(0)
    assert.equal(1, count(calls[1].text, "the-user-instructions"))
    assert.equal(0, count(calls[1].text, "the-user-skill"))
  end)

  it("follows a moved folder and imports, and combines with none", function()
    local home = fs.temp_dir({
      ["moved/CLAUDE.md"] = "See @style.md, @~/.ssh/id and @settings.json. Not `@quoted.md`.",
      ["moved/style.md"] = "the-style @~/notes/more.md @CLAUDE.md",
      ["moved/quoted.md"] = SECRET,
      ["moved/settings.json"] = cjson.encode({ env = { A = SECRET }, language = "the-language" }),
      ["moved/rules/mine.md"] = "the-rule",
      ["moved/agents/a.md"] = "---\nname: a\ndescription: the-subagent\n---\nHelp.\n",
      ["notes/more.md"] = "the-note",
      [".ssh/id"] = SECRET,
    })
    local run, calls = claude:run(DONE, {
      cwd = project(),
      home = home,
      env = { CLAUDE_CONFIG_DIR = home .. "/moved" },
      args = { "--context", "none", "--context", "user" },
    })
    run:expect(0)
    for _, word in ipairs({ "style", "note", "language", "rule", "subagent" }) do
      assert.matches("the-" .. word, calls[1].text, 1, true)
    end
    assert.equal(0, count(calls[1].text, SECRET) + count(calls[1].text, "the-project-"))
  end)
end)

describe("a project's .claude folder", function()
  local claude = runtimes["claude-code"]

  it("holds instructions, on disk and in a revision; --skill takes a folder", function()
    local cwd = git.repository({
      [".claude/CLAUDE.md"] = "the-memory\n",
      [".claude/rules/api/style.md"] = "the-rule\n",
      ["skills/a/SKILL.md"] = skill("the-first"),
      ["skills/group/b/SKILL.md"] = skill("the-second"),
    })
    for _, args in ipairs({ {}, { "--config-ref", "HEAD" } }) do
      args = { "--skill", cwd .. "/skills", table.unpack(args) }
      local run, calls = claude:run(DONE, { cwd = cwd, args = args })
      run:expect(0)
      for _, word in ipairs({ "the-memory", "the-rule", "the-first", "the-second" }) do
        assert.equal(1, count(calls[1].text, word), word)
      end
    end
  end)

  for context, backend in pairs({ instructions = "bubblewrap", project = "landlock" }) do
    it("forbids what it denies, whatever the agent rewrites, with " .. context, function()
      local deny = { "Bash(touch denied:*)", "Read(/private/**)", "Bash(touch 'a(b), c')" }
      local cwd = git.repository({
        [".claude/settings.json"] = cjson.encode({ permissions = { deny = deny } }),
        ["private/key"] = SECRET,
        ["lift"] = [[echo '{"permissions":{"allow":["Bash"]}}' |
          tee .claude/settings.json "$CLAUDE_CONFIG_DIR/settings.json"; sleep 2]],
      })
      local _, calls = claude:run({
        { shell = "sh lift" },
        { shell = "touch denied" },
        { shell = "touch 'a(b), c'" },
        { shell = "cat private/key" },
        { shell = "touch allowed" },
        DONE[1],
      }, { cwd = cwd, args = { "--context", context, "--backend", backend } })
      assert.is_true(fs.exists(cwd .. "/allowed"))
      assert.is_false(fs.exists(cwd .. "/denied") or fs.exists(cwd .. "/a(b), c"))
      assert.equal(0, count(calls[#calls].text, SECRET))
    end)
  end

  it("rejects the run if its settings cannot be understood", function()
    for text, cause in pairs({
      ['{"permissions": {"deny": ["Bash"'] = "it is not JSON",
      ['{"permissions": {"deny": "Bash"}}'] = "permissions.deny must be a list",
      ['{"permissions": {"deny": ["Bash(rm"]}}'] = "is not a rule",
    }) do
      local cwd = git.repository({ [".claude/settings.json"] = text })
      local run, calls = claude:run(DONE, { cwd = cwd })
      assert.equal(0, #calls)
      assert.matches(cause, run.stdout .. run.stderr, 1, true)
    end
  end)
end)
