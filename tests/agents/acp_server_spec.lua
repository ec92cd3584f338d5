-- `agentrun acp` as a client sees it, over a runtime that does what the prompt says.
local acp = require("support.acp")
local agentrun = require("support.agentrun")
local fs = require("support.fs")
local json = require("agentrun.core.json")
local process = require("support.process")
local talker = require("support.talker")

local END_TURN = { stopReason = "end_turn" }

local function start(arguments, keys)
  return acp.start({ "talker", table.unpack(arguments or {}) }, talker.options(keys))
end

local function choose(client, option)
  local asked = client:next("session/request_permission")
  client:send({ id = asked.id, result = { outcome = { outcome = "selected", optionId = option } } })
  return asked.params.toolCall
end

describe("the schema check of these tests", function()
  it("refuses a wrong message", function()
    local message = { jsonrpc = "2.0", result = { stopReason = "tired" } }
    assert.error_matches(function()
      acp.check(message, "session/prompt")
    end, "stopReason")
  end)
end)

describe("agentrun acp", function()
  it("starts one run at the first prompt, and checks it when the client leaves", function()
    local client = start({ "--setup", "echo >>set-up", "--check", "test -f made" })
    local id = client:open()
    assert.same({ "agentrun.lua" }, fs.list(client.cwd))
    assert.same(
      END_TURN,
      client:prompt(id, 'word = "two" io.open("made", "w"):close() say("one ")')
    )
    assert.same(END_TURN, client:prompt(id, "say(word)"))
    assert.equal("one two", client:said())
    assert.equal("\n", fs.read(client.cwd .. "/set-up"))
    assert.matches("check passed: test -f made", client:finish():expect(0).stderr, 1, true)
  end)

  it("ends the turn of an agent that gives up, and goes on with the next", function()
    local client = start({ "--check", "true" })
    local id = client:open()
    assert.same(END_TURN, client:prompt(id, "/verdict"))
    assert.matches("nothing to judge", client:said())
    assert.same(END_TURN, client:prompt(id, 'say("GIVING UP: it is not possible")'))
    assert.same(END_TURN, client:prompt(id, "/verdict"))
    assert.equal("agentrun: failed (gave_up)", table.remove(client:updates("tool_call")).title)
    client:prompt(id, 'say("GIVING UP: it is still not possible")')
    client:prompt(id, 'say("Done after all.")')
    client:prompt(id, "/verdict")
    assert.matches("^agentrun: finished", table.remove(client:updates("tool_call")).title)
  end)

  it("keeps the agent in the sandbox, and the client's capabilities from it", function()
    local client = start()
    local secret = fs.write(client.job.home .. "/secret", "x")
    local prompt = "say(tostring(io.open(%q))) "
      .. "say(tostring(next(opened.initialize.clientCapabilities)))"
    client:prompt(client:open(), prompt:format(secret) .. ' say(io.type(io.open("agentrun.lua")))')
    assert.equal("nilnilfile", client:said())
  end)

  it("asks the client for what the project's hook passes on", function()
    local hook =
      'permission = function(tool) return tool.input.command == "bad" and "deny" or nil end,'
    local client = start({}, hook)
    local prompt = client:begin_prompt(client:open(), 'say(ask("a") .. ask("bad") .. ask("b"))')
    assert.same({ command = "a" }, choose(client, "once").rawInput)
    assert.equal("execute: b", choose(client, "reject").title)
    assert.same(END_TURN, client:await(prompt))
    assert.equal("yesnono", client:said())
    local ended = client:updates("tool_call_update")
    assert.same({ "completed", "failed" }, { ended[1].status, ended[3].status })
  end)

  it("cancels a prompt, takes one at a time, and goes on", function()
    local client = start()
    local id = client:open()
    local prompt = client:begin_prompt(id, 'say("Working.") wait() return "cancelled"')
    client:next("session/update")
    assert.matches("still being answered", select(2, client:prompt(id, "say(1)")).message)
    client:send({ method = "session/cancel", params = { sessionId = id } })
    assert.same({ stopReason = "cancelled" }, client:await(prompt))
    assert.same(END_TURN, client:prompt(id, 'say("Done.")'))
  end)

  it("gives a failure as an error, and starts another run for the next prompt", function()
    local client = start()
    local id = client:open()
    assert.equal("crashed", select(2, client:prompt(id, "os.exit(3)")).data.reason)
    assert.same(END_TURN, client:prompt(id, 'say("Back.")'))
    assert.equal("agentrun: failed (crashed)", client:updates("tool_call")[1].title)
    assert.matches("begins afresh", client:updates("tool_call")[2].title)
  end)

  it("goes on after a hook has given an event another shape", function()
    local hook = 'on_event = function(event) if event.type == "tool_start" then '
      .. "event.summary = {} end return event end,"
    local client = start({ "--permissions", "allow" }, hook)
    assert.same(END_TURN, client:prompt(client:open(), 'ask("a") say("Done.")'))
    assert.same({ "", "Done." }, { client:updates("tool_call")[1].title, client:said() })
  end)

  it("goes on after a hook has emptied a prompt", function()
    local hook = 'on_event = function(event) if event.type == "prompt" then '
      .. "event.text = nil end return event end,"
    local client = start({}, hook)
    assert.same(END_TURN, client:prompt(client:open(), 'say("Done.")'))
  end)

  it("says at session/new that a limit could not be enforced", function()
    assert.matches("max.cost", select(2, start({ "--max-cost", "1" }):open()).message)
  end)

  it("passes on a prompt's links, files and images", function()
    local client = start()
    local prompt = {
      { type = "text", text = 'say(opened["session/prompt"].prompt[1].data) say([=[' },
      { type = "image", mimeType = "image/png", data = "AAEC" },
      { type = "resource_link", name = "a", uri = "file:///a" },
      { type = "resource", resource = { uri = "file:///b", text = "unsaved" } },
      { type = "text", text = "]=])" },
    }
    assert.same(
      END_TURN,
      client:call("session/prompt", { sessionId = client:open(), prompt = prompt })
    )
    assert.matches(
      '^AAEC%[a%]%(file:///a%)%s+<file uri="file:///b">\nunsaved\n</file>',
      client:said()
    )
  end)

  it("opens a session without the client's MCP servers if the runtime takes none", function()
    local adapter = [[{ protocol = "acp", supports = { mcp_config = false },
      command = function() return { "talker" } end }]]
    local client = start({}, ("adapters = { talker = %s },"):format(adapter))
    local id = client:open({ { name = "tools", command = "false" } })
    assert.same(END_TURN, client:prompt(id, 'say("n" .. #opened["session/new"].mcpServers)'))
    assert.equal("n0", client:said())
    assert.equal("agentrun: left out the MCP server tools", client:updates("tool_call")[1].title)
  end)

  it("runs a client's MCP server inside the sandbox, and leaves out one outside", function()
    local client = start()
    local remote =
      { type = "http", name = "far", url = "http://127.0.0.1:1", headers = json.array() }
    local script =
      'echo "$AGENTRUN_INSIDE $WORD" >where; read -r line; echo \'{"id":1,"result":{}}\''
    local env = { { name = "WORD", value = "given" } }
    local near = { name = "my tools", command = "sh", args = { "-c", script }, env = env }
    local id = client:open({ remote, near })
    client:prompt(id, 'for _, one in ipairs(opened["session/new"].mcpServers) do say(one.name) end')
    assert.equal("my_tools", client:said())
    assert.equal("agentrun: left out the MCP server far", client:updates("tool_call")[1].title)
    assert.equal("bubblewrap given\n", fs.read(client.cwd .. "/where"))
  end)

  it("answers what is wrong with an error, and goes on", function()
    local client = start()
    local function code(method, params)
      return select(2, client:call(method, params)).code
    end
    client.job:send("not JSON\n")
    assert.equal(-32700, select(2, client:await(json.null)).code)
    assert.equal(-32601, code("session/dance", {}))
    assert.equal(-32602, code("session/new", { cwd = "relative" }))
    assert.equal(-32002, select(2, client:prompt("unknown", "x")).code)
    assert.equal(-32002, select(2, client:load("../runs")).code)
    local id = client:open()
    assert.equal(
      -32602,
      code("session/prompt", { sessionId = id, prompt = { { type = "audio" } } })
    )
    assert.same(END_TURN, client:prompt(id, 'say("Fine.")'))
  end)

  it("says at session/new what is wrong with the project, and at once with its options", function()
    assert.matches("agentrun trust", select(2, start({}, 'network = "full",'):open()).message)
    assert.matches("--timeout", agentrun.run({ "acp", "pi", "--timeout", "x" }):expect(2).stderr)
    assert.matches("--prompt", agentrun.run({ "acp", "pi", "--prompt", "x" }):expect(2).stderr)
  end)

  it("lists and loads a session in a later process, unless another version saved it", function()
    local options = talker.options()
    options.home = fs.temp_dir()
    local first = acp.start({ "talker" }, options)
    local id = first:open()
    first:open()
    first:prompt(id, 'say("Hello.")')
    assert.same({}, first:call("session/close", { sessionId = id }))
    first:finish():expect(0)

    local second = acp.start({ "talker" }, options)
    local listed = second:call("session/list", {}).sessions
    assert.same({ 1, id, 'say("Hello.")' }, { #listed, listed[1].sessionId, listed[1].title })
    assert.same({}, second:load(id))
    assert.same({ 'say("Hello.")', "Hello." }, { second:said("user_message_chunk"), second:said() })

    fs.write(
      ("%s/.local/state/agentrun/acp/%s/session.json"):format(options.home, id),
      '{"version":2}'
    )
    assert.matches("another version", select(2, second:load(id)).message)
  end)

  for signal, code in pairs({ TERM = 143, KILL = false }) do
    it("leaves no agent behind after SIG" .. signal, function()
      local client = start()
      client:begin_prompt(client:open(), 'os.execute("sleep 600.123")')
      client.job:wait_until("the agent's command", function()
        return process.find("600.123")[1]
      end)
      client.job:signal(signal)
      assert.equal(code or nil, client.job:wait().code)
      process.wait_until("the run to be gone", function()
        return not process.find("600.123")[1] and not process.find("--input=jsonl")[1]
      end)
    end)
  end
end)
