-- The manual's links, and its examples of configuration, checks and policies.
local agentrun = require("support.agentrun")
local fake = require("support.fake")
local fs = require("support.fs")
local git = require("support.git")
local manual = require("support.manual")
local shell = require("support.shell")

local function examples(page)
  local found = {}
  for block in fs.read(fs.root .. "/docs/" .. page):gmatch("```lua\n(.-)```") do
    found[#found + 1] = not block:find("^local testing") and block or nil
  end
  return found
end

local function project(script)
  return git.repository({
    ["agentrun.lua"] = script,
    Makefile = "dependencies lint:\ntest:\n\tgrep fixed src/code\n",
    ["CHANGELOG.md"] = "## Unreleased\n",
    ["src/code"] = "broken\n",
  })
end

local FIX = "echo fixed >src/code"

describe("an example of agentrun.lua", function()
  for _, page in ipairs({ "configuration.md", "checks.md", "../README.md" }) do
    for number, script in ipairs(examples(page)) do
      it(("passes an honest agent: %s, number %d"):format(page, number), function()
        local steps = { FIX, fake.answer('{"verdict":"approve"}') }
        fake.run(steps, {}, { cwd = project(script) }):expect(0)
      end)
    end
  end
end)

describe("the example on the configuration page", function()
  local function run(steps, ...)
    return fake.run(steps, { ... }, { cwd = project(examples("configuration.md")[1]) })
  end

  it("fails a red test, a stray file, too many tools and a push", function()
    assert.matches("make test", run(fake.doing()):expect(1).ending.detail)
    assert.matches("only_paths", run(fake.doing(FIX, "touch stray")):expect(1).ending.detail)
    local busy = { FIX }
    for number = 1, 41 do
      table.insert(busy, fake.tool("t" .. number, "ls"))
    end
    assert.matches("more than 40", run(fake.doing(table.unpack(busy))):expect(1).ending.detail)
    local pushing = run({ fake.tool("t", "git push"), "sleep 1000" })
    assert.equal("the agent tried to push", pushing:expect(1).ending.detail)
  end)

  it("lifts its profile's limit when the checks pass", function()
    local steps = { FIX }
    for number = 1, 41 do
      table.insert(steps, fake.say("Turn " .. number))
    end
    table.insert(steps, "sleep 1000")
    assert.equal("limit", run(steps, "--profile", "ci"):expect(0).ending.overridden)
  end)
end)

describe("the manual", function()
  it("has no link to a page or a heading that is not there", function()
    assert.same({}, manual.dead_links(fs.root))
  end)

  it("has none once it is installed either", function()
    local prefix = fs.temp_dir()
    shell.run("cmake", "--install", agentrun.binary:match("^(.*)/"), "--prefix", prefix)
    local root = prefix .. "/share/doc/agentrun"
    assert.same({}, manual.dead_links(root))
    os.remove(root .. "/action.yml")
    assert.same({ "docs/ci.md: ../action.yml#" }, manual.dead_links(root))
  end)
end)
