-- The inspector in Chromium, with the real CLIs behind it.
local browser = require("support.browser")
local conversation = require("support.conversation")
local fs = require("support.fs")
local git = require("support.git")
local json = require("agentrun.core.json")
local runtimes = require("support.runtimes")
local serve = require("support.serve")

local function question(text, is_multiple)
  local options = { { label = "Red", description = "Warm" }, { label = "Blue", description = "" } }
  return { question = text, header = "Colour", multiSelect = is_multiple, options = options }
end

local QUESTIONS = { question("Which for the walls?", true), question("And the door?", false) }
local STEPS = {
  { description = "Look around", subagent = { { say = "It is a house." } } },
  { tool = { name = "AskUserQuestion", input = { questions = QUESTIONS } } },
  { shell = "echo green >door.txt; curl -fsS https://paint.example.com/" },
  { say = "Painted." },
}

describe("the inspector", function()
  it("shows Claude Code's subagent, questions, refused host, usage, diff and verdict", function()
    local cwd = git.repository({ ["door.txt"] = "white\n" })
    local model, _, options = conversation.prepare(runtimes["claude-code"], STEPS, { cwd = cwd })
    local server = serve.start({ "--check", "grep green door.txt" }, options)
    local page = browser.open(server.url .. "/#token=" .. serve.token)
    page:see("select", "claude")
    page:type("[name=prompt]", "Paint the house." .. browser.ENTER)
    assert.matches("#1", page:see(".row", "It is a house."))

    page:click("fieldset:nth-of-type(1) .choice", "Red")
    page:click("fieldset:nth-of-type(1) .choice", "Blue")
    page:click("button", "Answer")
    page:see(".toast", "Answer each question")
    page:click("fieldset:nth-of-type(2) .choice", "Red")
    page:type("fieldset:nth-of-type(2) .own", "Moss green")
    page:click("button", "Answer")
    assert.matches("Red, Blue\nMoss green$", page:see(".said.mine", "Answer"))

    page:see(".request", "paint.example.com")
    assert.matches("Moss green", json.encode(model:requests()))
    page:click("button", "Allow once")
    page:see(".row.address.problem", "paint.example.com:443")
    page:click(".row.tool.problem summary")
    page:see(".row.tool .body", "curl: (")
    page:see(".said.theirs", "Painted.")
    assert.matches("Tokens in.*Subagents%s+1%s+Refused hosts%s+1", page:see(".tally", "Cost"))

    page:click(".heading button", "Finish")
    page:see(".verdict.good", "Finished")
    page:see(".row.check", "passed")
    page:see(".diff del", "white")
    page:see(".diff ins", "green")
    page:click("button", "Download the patch")
    git.run(cwd, "apply", "--reverse", "--check", page:downloaded("changes.patch"))
  end)

  it("advises another prompt after a failed check, and no command", function()
    local _, _, options = conversation.prepare(runtimes.codex, { { say = "Done." } })
    local server = serve.start({ "--check", "false" }, options)
    server:create("s", { agent = "codex" }):say("Fix it.", { finish = true })
    local page = browser.open(server.url .. "/#token=" .. serve.token)
    page:click("#sidebar a", "Fix it.")
    page:see(".verdict", "tell the agent: send another prompt")
  end)

  it("offers each runtime what it can do, and shows its diff from a subfolder", function()
    local EDIT = "echo inner >urls.py; echo outer >../urls.py; chmod +x run.sh"
    local PROJECT = { ["urls.py"] = "a\n", ["site/urls.py"] = "b\n", ["site/run.sh"] = "true\n" }
    local page
    for _, runtime in ipairs(runtimes.exhaustive and runtimes.all or { runtimes.codex }) do
      local cwd = git.repository(PROJECT)
      local steps = { { shell = EDIT }, { say = "Edited." } }
      local model, _, options = conversation.prepare(runtime, steps, { cwd = cwd })
      local server = serve.start({}, options)
      local url = server.url .. "/#token=" .. serve.token
      if page then
        page:go(url)
      else
        page = browser.open(url)
      end
      local id = runtime.name == "claude-code" and "claude" or runtime.name
      local asks = runtime.name ~= "dsh"
      page:see("select", id)
      page:type("[name=agent]", id)
      page:await("the mode that suits " .. id, function()
        local mode = page:eval("return document.querySelector('[name=permissionMode]').value")
        return mode == (asks and "default" or "bypass")
      end)
      assert.equal(asks and 0 or 1, page:count("[value=default]:disabled"))
      page:type("[name=model]", runtime.model or "")
      page:type("[name=directory]", "/site")
      page:type("[name=prompt]", "Edit." .. browser.ENTER)
      if asks then
        page:see(".row.tool", "waits for you")
        page:see(".request", runtime == runtimes.codex and "asks to run a command" or "asks to")
        assert.equal("a\n", fs.read(cwd .. "/urls.py"))
        page:click("button", "Allow once")
      end
      page:see(".said.theirs", "Edited.")
      assert.equal(0, page:count(".row.tool.problem"), id)
      page:click(".heading button", "Finish")
      assert.matches("%.%./urls.py", page:see(".row.file", "outer"))
      assert.not_matches("%.%./", page:see(".row.file", "inner"))
      assert.matches("run.sh%s+mode", page:see(".row.file", "Mode 644 → 755"))
      server.job:stop()
      model:stop()
    end
  end)
end)
