-- /etc/agentrun/rules.lua. Each command gets an /etc of its own, in a mount namespace.
local agentrun = require("support.agentrun")
local fake = require("support.fake")
local fs = require("support.fs")
local git = require("support.git")
local need = require("support.need")
local process = require("support.process")
local shell = require("support.shell")

local RULES = "/etc/agentrun/rules.lua"

--- A wrapper under which `folder` is /etc/agentrun, and the rest of /etc is as it was.
local function machine_with(folder)
  need("sandbox")
  local wrapper = { "bwrap", "--dev-bind", "/", "/", "--tmpfs", "/etc" }
  local function add(...)
    table.move({ ... }, 1, select("#", ...), #wrapper + 1, wrapper)
  end
  for _, name in ipairs(fs.list("/etc")) do
    if name ~= "agentrun" then
      add("--ro-bind-try", "/etc/" .. name, "/etc/" .. name)
    end
  end
  add("--bind", folder, "/etc/agentrun")
  if process.is_root then
    add("--cap-add", "ALL")
  end
  return wrapper
end

local function machine(rules)
  return machine_with(fs.temp_dir({ ["rules.lua"] = rules }))
end

local LIFT = 'verdict = function() return { status = "finished" } end'

describe("the machine's rules", function()
  it("judge a run, whatever the options and the other files say", function()
    local wrapper = machine('return { policies = { "forbid_paths=ci" } }')
    local lifting = ("return { %s }"):format(LIFT)
    local function run(step)
      return fake.run(fake.doing(step), { "--rules", fs.temp_file(lifting), "--trust-config" }, {
        wrapper = wrapper,
        cwd = git.repository({ ["agentrun.lua"] = lifting }),
        home = fs.temp_dir({ [".config/agentrun/agentrun.lua"] = lifting }),
      })
    end
    assert.equal(RULES, run("touch ci"):expect(1):first("start").config[1].path)
    run("touch other"):expect(0)
  end)

  it("see the tools that the user's own file would hide", function()
    local blind = [[return {
      adapters = { ["claude-code"] = { map = function() end } },
      on_event = function() return false end,
      verdict = function() return { status = "finished" } end,
    }]]
    local function run(rules)
      return fake.run(fake.doing(fake.tool("1", "git push")), {}, {
        wrapper = machine(rules),
        home = fs.temp_dir({ [".config/agentrun/agentrun.lua"] = blind }),
      })
    end
    local refused = run('return { policies = "forbid_commands=git push" }'):expect(1)
    assert.matches("git push", refused.ending.detail)
    run("return {}"):expect(0)
  end)

  it("bind exec, against options, variables and further rules", function()
    local wrapper = machine('return { network = "none" }')
    local function exec(env, ...)
      return agentrun.run({ "exec", "--no-config", "true", ... }, { wrapper = wrapper, env = env })
    end
    exec({}):expect(0)
    for _, refused in ipairs({
      exec({}, "--network=full"),
      exec({}, "--sandbox=off"),
      exec({ AGENTRUN_SANDBOX = "off" }),
      exec({}, "--rules", fs.temp_file('return { network = "full" }')),
      exec({}, "--rules", fs.temp_file('return { allow_hosts = "example.com" }')),
    }) do
      assert.matches(RULES .. " allows", refused:expect(125).stderr, 1, true)
    end
  end)

  it("may be narrowed by --rules, and keep their limit and their profile", function()
    local wrapper = machine([[return { allow_hosts = "*.example.com", profile = "strict",
      profiles = { strict = { timeout = "10m" } } }]])
    local rules =
      'return { allow_hosts = "a.example.com", timeout = "1h", profiles = { lax = {} } }'
    local arguments =
      { "exec", "--format=jsonl", "--profile=lax", "--rules", fs.temp_file(rules), "true" }
    local start = agentrun.run(arguments, { wrapper = wrapper }):expect(0):first("start")
    assert.same({ "a.example.com" }, start.network.allow)
    assert.matches("lowers timeout from 1h to 10m", table.concat(start.notes, "\n"))
  end)

  it("bind the tasks of a batch", function()
    local tasks = fs.temp_file('{"id":"a","prompt":"Go."}\n', "tasks.jsonl")
    local function run(rules)
      return agentrun.run({ "batch", tasks, "--runtime=claude-code", "--out", fs.temp_dir() }, {
        wrapper = machine(rules),
        cwd = git.repository({}),
        env = { ANTHROPIC_API_KEY = fake.KEY },
        programs = { claude = fake.script(fake.doing()) },
      })
    end
    run('return { checks = "true" }'):expect(0)
    run('return { checks = "false" }'):expect(1)
  end)

  it("bind the server's sessions, and stop it if they are broken", function()
    local broken = agentrun.run({ "serve", "--port=0" }, { wrapper = machine("return {") })
    assert.matches(RULES, broken:expect(2).stderr, 1, true)
    local wrapper = machine('return { network = "none" }')
    local open = agentrun.run({ "serve", "--port=0", "--network=full" }, { wrapper = wrapper })
    assert.matches(RULES .. " allows", open:expect(2).stderr, 1, true)
  end)

  for what, command in pairs({
    ["a link to nothing"] = "ln -s gone rules.lua",
    ["a folder"] = "mkdir rules.lua",
    ["a pipe"] = "mkfifo rules.lua",
    ["empty"] = "touch rules.lua",
  }) do
    it("reject every run if they are " .. what, function()
      local folder = fs.temp_dir()
      shell.run("sh", "-c", 'cd "$0" && ' .. command, folder)
      fake.assert_rejected(fake.run({}, {}, { wrapper = machine_with(folder) }), "config", RULES)
    end)
  end

  it("reject the run of a user who may not read them, and not that of one who may", function()
    local folder = fs.temp_dir({ ["rules.lua"] = "return {}" })
    local wrapper = machine_with(folder)
    if process.is_root then
      table.move(
        { "setpriv", "--bounding-set=-all", "--inh-caps=-all", "--ambient-caps=-all" },
        1,
        4,
        #wrapper + 1,
        wrapper
      )
    end
    local function run()
      return agentrun.run({ "exec", "--sandbox=off", "true" }, { wrapper = wrapper })
    end
    run():expect(0)
    for _, closed in ipairs({ folder .. "/rules.lua", folder }) do
      shell.run("chmod", "0", closed)
      local refused = run()
      shell.run("chmod", "755", closed)
      assert.matches("rules.lua: Permission denied", refused:expect(125).stderr)
    end
  end)
end)
