-- What the options do in the runtimes that are slow to start. All but the rejections need --all.
local cjson = require("cjson")
local fs = require("support.fs")
local git = require("support.git")
local mcp_server = require("support.mcp_server")
local mime = require("mime")
local model = require("support.model")
local runtimes = require("support.runtimes")

local DONE = { say = "Done." }

-- One red pixel.
local PNG =
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4z8AAAAMBAQDJ/pLvAAAAAElFTkSuQmCC"

local TOKEN = "the-greeter-token-0123456789"

-- `mcp` and `subagent` are the names of tools, and `effort` how the model is asked for it.
local TRAITS = {
  dsh = { mcp = "mcp__%s__greet", subagent = "subagent", effort = '"reasoning_effort":"max"' },
  opencode = {
    mcp = "%s_greet",
    subagent = "task",
    effort = '"budget_tokens"',
    image = true,
    runs_project_code = true,
  },
  gemini = { mcp = "mcp_%s_greet", subagent = "invoke_agent", runs_project_code = true },
}

describe("an option that a runtime cannot honour is rejected:", function()
  for _, case in ipairs({
    { "dsh", "--effort=medium", "off, low, high or max" },
    { "dsh", "--image=a.png", "dsh cannot honour --image" },
    { "opencode", "--model=sonnet", "PROVIDER/MODEL" },
    { "gemini", "--effort=high", "gemini cannot honour --effort" },
    { "gemini", "--image=a.png", "gemini cannot honour --image" },
    { "gemini", "--context=none", "always reads the workdir's GEMINI.md" },
  }) do
    local name, option, detail = table.unpack(case)
    it(name .. " " .. option, function()
      local cwd = git.repository({ ["a.png"] = mime.unb64(PNG) })
      local run, calls = runtimes[name]:run({ DONE }, { cwd = cwd, args = { option } })
      assert.matches(detail, run:expect(2).ending.detail, 1, true)
      assert.same({}, calls)
    end)
  end
end)

-- Something for each runtime to read and to run. What runs leaves a file.
local function project()
  local server = { command = "touch", args = { "mcp.ran" } }
  local hook =
    { SessionStart = { { hooks = { { type = "command", command = "touch hook.ran" } } } } }
  return git.repository({
    ["AGENTS.md"] = "the-project-instructions\n",
    ["GEMINI.md"] = "the-project-instructions\n",
    [".agents/skills/tidy/SKILL.md"] = "---\nname: tidy\ndescription: the-project-skill\n---\n",
    [".gemini/settings.json"] = cjson.encode({ mcpServers = { tools = server }, hooks = hook }),
    -- OpenCode would write a missing $schema into the file, and the run would need a review.
    ["opencode.json"] = '{"$schema":"https://opencode.ai/config.json",'
      .. '"mcp":{"tools":{"type":"local","command":["touch","mcp.ran"]}}}',
    [".opencode/plugin/hook.js"] = [[
      import { writeFileSync } from "node:fs";
      export const Hook = async () => (writeFileSync("hook.ran", ""), {});
    ]],
  })
end

local function loaded(cwd, call)
  return {
    instructions = select(2, call.text:gsub("the%-project%-instructions", "")),
    skill = call.text:find("the-project-skill", 1, true) ~= nil,
    hook = fs.exists(cwd .. "/hook.ran"),
    mcp = fs.exists(cwd .. "/mcp.ran"),
  }
end

local function holds(value, text)
  for _, member in pairs(type(value) == "table" and value or {}) do
    if holds(member, text) then
      return true
    end
  end
  return type(value) == "string" and value:find(text, 1, true) ~= nil
end

local function offers(call, tool)
  return call.text:find(('"name":"%s"'):format(tool), 1, true) ~= nil
end

for _, runtime in ipairs(runtimes.exhaustive and runtimes.slow or {}) do
  local traits = TRAITS[runtime.name]

  describe(runtime.name, function()
    it("loads only the project's instructions by default, and takes an odd 1 MB prompt", function()
      local cwd = project()
      local prompt = "/help --help " .. ('é😀"a"\\\n\t%s $x'):rep(60000)
      local run, calls = runtime:run({ DONE }, { cwd = cwd, prompt = prompt })
      run:expect(0)
      assert.same(
        { instructions = 1, skill = false, hook = false, mcp = false },
        loaded(cwd, calls[1])
      )
      assert.is_true(holds(calls[1].body, prompt))
      assert.is_true(offers(calls[1], traits.subagent))
      assert.is_nil(calls[1].text:find('"name":"[%a_]*web[%a_]*"'))
      assert.is_false(traits.effort ~= nil and calls[1].text:find(traits.effort, 1, true) ~= nil)
    end)

    it("loads the project's own with --context project, at --base-url", function()
      local cwd, runs = project(), traits.runs_project_code == true
      local server = model.start({ DONE }, { key = runtimes.key })
      local args = { "--context", "project", "--base-url", server.url }
      local run, vendor_calls = runtime:run({ {} }, { cwd = cwd, args = args })
      run:expect(0)
      local expected = { instructions = 1, skill = true, hook = runs, mcp = runs }
      assert.same(expected, loaded(cwd, server:calls()[1]))
      assert.same({}, vendor_calls)
    end)

    it("honours the inputs that it supports", function()
      local cwd = fs.temp_dir({ ["server.js"] = mcp_server.source })
      local servers = {
        near = { command = "node", args = { "server.js" }, env = { GREETING = "hi" } },
        far = { url = mcp_server.start(TOKEN), headers = { Authorization = "Bearer " .. TOKEN } },
      }
      local args = {
        "--no-subagents",
        "--system-prompt=Speak like a sailor.",
        "--skill="
          .. fs.temp_dir({ ["SKILL.md"] = "---\nname: mop\ndescription: Mops decks.\n---\n" }),
        "--output-schema=" .. fs.temp_file('{"type":"object","required":["fathoms"]}'),
        "--mcp-config=" .. fs.temp_file(cjson.encode({ mcpServers = servers })),
      }
      args[#args + 1] = traits.effort and "--effort=max"
      args[#args + 1] = traits.image and "--image=" .. fs.temp_file(mime.unb64(PNG), "a.png")
      local run, calls = runtime:run({
        { tool = { name = traits.mcp:format("near") } },
        { tool = { name = traits.mcp:format("far") } },
        { say = '{"fathoms":5}' },
      }, { cwd = cwd, args = args })

      assert.equal('{"fathoms":5}', run:expect(0).ending.result)
      for _, text in ipairs({ "like a sailor", "Mops decks.", "fathoms", traits.effort }) do
        assert.is_truthy(calls[1].text:find(text, 1, true), text)
      end
      assert.equal(traits.image == true, holds(calls[1].body, "iVBORw0KGgo"))
      assert.is_false(offers(calls[1], traits.subagent))
      assert.is_true(holds(calls[3].body, "hi from bubblewrap"))
      assert.is_true(holds(calls[3].body, "hello from outside"))
    end)

    it("is stopped by --max-turns", function()
      local run = runtime:run({ { shell = "true" } }, { args = { "--max-turns", "2" } })
      assert.equal("turns", run:expect(4).ending.reason)
    end)
  end)
end

if runtimes.exhaustive then
  it("gemini chooses a model by itself, in a call that is counted too", function()
    local gemini = setmetatable({ model = false }, { __index = runtimes.gemini })
    local run, calls =
      gemini:run({ { say = '{"complexity_reasoning":"","complexity_score":1}' }, DONE })
    assert.equal("Done.", run:expect(0).ending.result)
    assert.same({ {}, "" }, { run:all("notice"), run.stderr })
    assert.same(runtimes.bill(calls, 2), runtimes.tokens(run.ending.usage))
  end)

  it("opencode needs no prices for --max-cost", function()
    local run = runtimes.opencode:run({ { shell = "true" } }, { args = { "--max-cost=0.001" } })
    assert.matches("^%-%-max%-cost 0.001 exceeded", run:expect(4).ending.detail)
  end)

  for _, name in ipairs({ "dsh", "opencode" }) do
    it(name .. " loads nothing with --context none", function()
      local cwd = project()
      local run, calls = runtimes[name]:run({ DONE }, { cwd = cwd, args = { "--context=none" } })
      run:expect(0)
      assert.same(
        { instructions = 0, skill = false, hook = false, mcp = false },
        loaded(cwd, calls[1])
      )
    end)
  end

  for _, name in ipairs({ "opencode", "gemini" }) do
    it(name .. " gets a failed check back in the same session", function()
      local steps = { { say = "Nothing to do." }, { shell = "touch made" }, { say = "Fixed." } }
      local run, calls = runtimes[name]:run(steps, { args = { "--attempts=2", "--check=ls made" } })
      assert.equal("Fixed.", run:expect(0).ending.result)
      assert.matches("Nothing to do.*No such file", calls[2].text)
      assert.same(runtimes.bill(calls, 3), runtimes.tokens(run.ending.usage))
    end)
  end
end
