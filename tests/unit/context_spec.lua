local codex_context = require("agentrun.adapters.codex.context")
local context = require("agentrun.config.context")
local denial_word = require("agentrun.adapters.claude-code.denials")
local fs = require("support.fs")
local preferences = require("agentrun.run.context.preferences")
local readers = require("agentrun.run.context.reader")
local shell = require("support.shell")
local tables = require("agentrun.base.tables")
local user = require("agentrun.run.context.user")

describe("the value of --context", function()
  it("is a level, with or without user", function()
    assert.equal("instructions,user", context.parse("user"))
    assert.equal("project,user", context.parse("user, project"))
    assert.equal("none", context.parse("project,none"))
    assert.is_nil(context.parse("user,"))
  end)

  it("exceeds another by its level, or by user alone", function()
    assert.is_true(context.exceeds("none,user", "project"))
    assert.is_true(context.exceeds("project", "instructions,user"))
    assert.is_false(context.exceeds("none,user", "instructions,user"))
  end)
end)

describe("preferences", function()
  local function any()
    return true
  end

  it("are only the keys that are listed", function()
    local settings = { a = false, env = { KEY = "k" }, agent = { x = { mode = "m", key = "k" } } }
    local picked = preferences.pick(settings, { "a", "agent.*.mode", "a.b", "missing" }, any)
    assert.same({ a = false, agent = { x = { mode = "m" } } }, picked)
  end)

  it("yield to the adapter's own, and keep their types", function()
    local own = 'tui.theme = "ours"\nlimit = 0\n'
    local users = '\u{FEFF}[tui]\r\ntheme = "theirs"\r\nanimations = false # no\r\nrows = 1_000'
    local merged = preferences.lay_under("a.toml", assert(preferences.decode("a.toml", users)), own)
    assert.equal('limit = 0\ntui.animations = false\ntui.rows = 1000\ntui.theme = "ours"\n', merged)
  end)
end)

describe("a set-up's reader", function()
  local home

  local function link(target, name)
    shell.run("ln", "-s", home .. target, home .. name)
  end

  local function listed(name)
    local reader = readers.new(home .. "/project", { home .. "/hidden" })
    local names = tables.collect(reader:list(home .. name), function(file)
      return file.name
    end)
    return names, table.concat(reader.left, "\n")
  end

  before_each(function()
    home = fs.temp_dir({
      ["own/a.md"] = "a",
      ["notes/b.md"] = "b",
      ["hidden/c.md"] = "c",
      ["project/d.md"] = "d",
      [".npmrc"] = "token",
      ["key.txt"] = "ghp_" .. ("a"):rep(36),
    })
  end)

  it("follows links, but not in circles", function()
    link("/notes", "/own/notes")
    link("/project/d.md", "/own/d.md")
    link("/own", "/own/again")
    assert.same({ { "/a.md", "/d.md", "/notes/b.md" }, "" }, { listed("/own") })
  end)

  for target, reason in pairs({
    ["/hidden/c.md"] = "a hidden file",
    ["/.npmrc"] = "another kind of file",
    ["/key.txt"] = "leads to a key",
    ["/missing"] = "a broken link",
    ["/project/planted.md"] = "a link leaves the project",
  }) do
    it("leaves behind a link to " .. target, function()
      link("/notes/b.md", "/project/planted.md")
      link(target, "/own/x.md")
      local names, left = listed("/own")
      assert.same({ "/a.md" }, names)
      assert.matches(reason, left, 1, true)
    end)
  end
end)

describe("a subagent of Codex's", function()
  it("stays behind if it sets up a server, wherever and however it says so", function()
    local folder = fs.temp_dir({
      ["agents/first.toml"] = 'mcp_servers.a.env.KEY = "k"',
      ["agents/later.toml"] = 'name = "a"\n[mcp_servers.a]',
      ["agents/quoted.toml"] = 'name = "a"\n["model_providers".a]',
      ["agents/tabbed.toml"] = 'name = "a"\nshell_environment_policy\t= {}',
      ["agents/plain.toml"] = 'name = "on mcp_servers and more"',
    })
    local spec = tables.merge(codex_context.user, { folder = folder, variable = "", skills = {} })
    local found = { copies = {} }
    user.gather(found, { user = spec }, readers.new("/nonexistent", {}), {})
    assert.same({ "agents/plain.toml" }, tables.sorted_keys(found.copies))
  end)
end)

describe("a deny rule for Claude Code", function()
  it("keeps its meaning on the command line", function()
    for rule, word in pairs({
      ["Read(/a/**)"] = "Read(//work/a/**)",
      ["Read(//etc/a)"] = "Read(//etc/a)",
      ["Bash(/bin/rm:*)"] = "Bash(/bin/rm:*)",
      ["Bash(f(x) y:*)"] = "Bash(f*x* y*)",
    }) do
      assert.equal(word, denial_word({ rule = rule, folder = "/work" }))
    end
  end)
end)
