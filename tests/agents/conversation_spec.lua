-- Conversations with the real CLIs, each over its two-way protocol.
local agentrun = require("support.agentrun")
local conversation = require("support.conversation")
local fs = require("support.fs")
local json = require("agentrun.core.json")
local mutation = require("support.mutation")
local runtimes = require("support.runtimes")
local shell = require("support.shell")

local PROTOCOLS = {
  ["claude-code"] = "control",
  codex = "app-server",
  pi = "rpc",
  opencode = "acp",
  gemini = "acp",
}

local OPTIONS =
  { { label = "Red", description = "warm" }, { label = "Blue", description = "cold" } }
local QUESTION = { question = "Which colour?", header = "Colour", options = OPTIONS }

local HOOK = [[
return {
  permission = function(request)
    if request.kind == "shell" and request.input.command:find("forbidden") then
      return "deny", "Not that file."
    end
  end,
}
]]

local function last_call(talk)
  local calls = talk.server:calls()
  return calls[#calls].text
end

--- The two-way protocols have no fixtures, so the recording just made takes their place.
local function survives_odd_records(runtime, raw)
  local records = {}
  for line in io.lines(raw) do
    table.insert(records, (json.decode(line)))
  end
  local mapping = require(require("agentrun.adapters." .. runtime.name).conversation.module)
  assert.is_true(mutation.map(mapping, records, {}, runtime.name) > 100)
end

local slow = runtimes.exhaustive and { runtimes.opencode, runtimes.gemini } or {}

for _, runtime in ipairs(require("agentrun.base.tables").concat(runtimes, slow)) do
  describe("a conversation with " .. runtime.name, function()
    it("ends a running command with its interrupted exchange", function()
      local talk = conversation.with(runtime, {
        { shell = "flock held sh -c 'touch began; sleep 600'" },
        { say = "Done." },
      }, { args = { "--permissions", "allow" } })
      talk:say("Wait.")
      talk:next("tool_start")
      talk.job:wait_until("the command to begin", function()
        return fs.read(talk.cwd .. "/began")
      end)
      talk:send({ type = "interrupt" })
      assert.equal("interrupted", talk:next("exchange_end").status)
      shell.run("flock", "--timeout", "20", talk.cwd .. "/held", "true")
      talk:say("Go on.")
      local run = talk:finish():expect(0)
      assert.same({ 1, 1 }, { #run:all("tool_start"), #run:all("tool") })
      assert.is_true(run:first("tool").cut_off)
    end)

    it("asks, streams, survives an interrupt, remembers, and replays", function()
      local raw = fs.temp_dir() .. "/raw.jsonl"
      local talk = conversation.with(runtime, {
        { think = "Let me see.", shell = "touch yes.txt" },
        { shell = "touch no.txt" },
        { say = "The first answer." },
        { shell = "touch never.txt" },
        { say = "Half an ans", stall = true },
        { say = "The last answer." },
      }, { args = { "--raw", raw } })

      talk:say("The first prompt.")
      local request = talk:reply("once")
      assert.same({ "shell", "touch yes.txt" }, { request.kind, request.input.command })
      talk:reply("reject")
      assert.equal("The first answer.", talk:next("exchange_end").result)

      talk:say("Interrupted while it asks.")
      talk:next("permission_request")
      talk:send({ type = "interrupt" })
      assert.equal("interrupted", talk:next("exchange_end").status)

      talk:say("Interrupted while it answers.")
      talk.server:wait_for_calls(5)
      talk:send({ type = "interrupt" })
      assert.equal("interrupted", talk:next("exchange_end").status)

      talk:say("The last prompt.")
      local run = talk:finish():expect(0)
      assert.equal(PROTOCOLS[runtime.name], run:first("start").protocol)
      assert.equal("The last answer.", run.ending.result)
      assert.same({ "yes.txt" }, fs.list(run.cwd))
      assert.same({ false, true }, { table.unpack(run:all("tool", "denied"), 1, 2) })
      assert.same({ "user", "user", "withdrawn" }, run:all("permission", "by"))
      assert.matches(
        "^The first answer%..*The last answer%.$",
        table.concat(run:all("text_delta", "text"))
      )
      assert.equal("Let me see.", table.concat(run:all("reasoning", "text")):match("Let me see%."))
      assert.truthy(last_call(talk):find("The first prompt.", 1, true))
      assert.same({}, run:all("notice"))

      local replayed =
        agentrun.run({ "replay", runtime.name, raw, "--protocol", PROTOCOLS[runtime.name] })
      assert.equal("The last answer.", replayed:expect(0).ending.result)
      assert.same(run:all("tool_start", "summary"), replayed:all("tool_start", "summary"))
      if runtimes.exhaustive then
        survives_odd_records(runtime, raw)
      end
    end)

    it("is not needed for a permission hook to refuse one call and let another pass", function()
      local cwd = fs.temp_dir({ ["agentrun.lua"] = HOOK })
      local steps = { { shell = "touch forbidden" }, { shell = "touch fine" }, { say = "Done." } }
      local run, calls = runtime:run(steps, { cwd = cwd, args = { "--idle-timeout", "60" } })
      assert.equal("Done.", run:expect(0).ending.result)
      assert.same({ "agentrun.lua", "fine" }, fs.list(cwd))
      assert.same({ true, false }, run:all("tool", "denied"))
      assert.same({ "hook" }, run:all("permission", "by"))
      assert.same({}, run:all("text_delta"))
      assert.same({}, run:all("exchange_start"))
      if PROTOCOLS[runtime.name] ~= "acp" then
        assert.same(runtimes.bill(calls), runtimes.tokens(run.ending.usage))
      end
    end)
  end)
end

for _, name in ipairs(runtimes.exhaustive and { "dsh" } or {}) do
  describe("a conversation with " .. name, function()
    it("remembers, although each prompt has a process of its own", function()
      local talk = conversation.with(runtimes[name], { { say = "First." }, { say = "Second." } })
      talk:say("The first prompt.")
      talk:say("The last prompt.")
      assert.same({ "First.", "Second." }, talk:finish():expect(0):all("exchange_end", "result"))
      assert.matches("The first prompt.*First.*The last prompt", last_call(talk))
    end)
  end)
end

for _, permissions in ipairs(runtimes.exhaustive and { "ask", "allow" } or {}) do
  it("a subagent never hangs OpenCode under --permissions " .. permissions, function()
    local outside = { { shell = "cat /etc/passwd" }, { say = "Read." } }
    local steps = { { subagent = outside }, { say = "Done." } }
    local args = { "--permissions", permissions, "--idle-timeout", "60" }
    local talk = conversation.with(runtimes.opencode, steps, { args = args })
    talk:say("Delegate.")
    assert.equal("Done.", talk:finish():expect(0).ending.result)
    assert.equal(permissions == "allow", last_call(talk):find("Read.", 1, true) ~= nil)
  end)
end

describe("a question", function()
  local function answer(runtime, tool)
    local talk = conversation.with(runtime, { { tool = tool }, { say = "Noted." } })
    talk:say("Ask me.")
    local asked = talk:next("question")
    assert.equal("Which colour?", asked.questions[1].text)
    assert.same(OPTIONS, asked.questions[1].options)
    talk:send({ type = "answer", id = asked.id, answers = { { "Octarine" } } })
    assert.equal("Noted.", talk:finish():expect(0).ending.result)
    assert.truthy(last_call(talk):find("Octarine", 1, true))
  end

  it("from Claude Code gets its answer", function()
    local question = { question = QUESTION.question, header = QUESTION.header, options = OPTIONS }
    question.multiSelect = false
    answer(
      runtimes["claude-code"],
      { name = "AskUserQuestion", input = { questions = { question } } }
    )
  end)

  it("from Codex gets its answer", function()
    local question = { question = QUESTION.question, header = QUESTION.header, options = OPTIONS }
    question.id = "colour"
    answer(runtimes.codex, { name = "request_user_input", input = { questions = { question } } })
  end)
end)
