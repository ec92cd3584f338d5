-- The session API of agentrun serve.
local fs = require("support.fs")
local git = require("support.git")
local json = require("agentrun.core.json")
local process = require("support.process")
local serve = require("support.serve")
local tables = require("agentrun.base.tables")

local function parts(events, part_type)
  return tables.collect(events, function(event)
    local part = event.type == "item.completed" and event.data.item.content[1]
    return part and part.type == part_type and part
  end)
end

describe("a session", function()
  it("has a turn as universal events, numbered from 1", function()
    local session = serve.talking():create("s", { title = "Greeting" })
    local outcome = session:turn('say("Hello, ") say("world.")')
    assert.same({ "finished", "Hello, world." }, { outcome.status, outcome.result })

    local events = session:get("/events").events
    assert.same({
      "session.started",
      "turn.started",
      "item.started",
      "item.completed",
      "item.started",
      "item.delta",
      "item.delta",
      "item.completed",
      "turn.ended",
    }, serve.types(events))
    for number, event in ipairs(events) do
      assert.same(
        { number, "evt_" .. number, "s" },
        { event.sequence, event.event_id, event.session_id }
      )
    end
    assert.same(
      { true, "daemon", "user" },
      { events[4].synthetic, events[4].source, events[4].data.item.role }
    )
    assert.same({ false, "agent" }, { events[6].synthetic, events[6].source })
    assert.equal(events[5].data.item.item_id, events[7].data.item_id)
    assert.equal("Hello, world.", events[8].data.item.content[1].text)

    local listed = session.server:ok("GET", "/v1/sessions").sessions[1]
    assert.same(
      { "s", "Greeting", 9, "idle" },
      { listed.sessionId, listed.title, listed.eventCount, listed.status }
    )
  end)

  it("gives its events by an exclusive offset and a limit, and the run's own as raw", function()
    local session = serve.talking():create("s")
    session:turn('say("One.")')
    local page = session:get("/events?offset=2&limit=3")
    assert.same({ 3, 5, true }, { page.events[1].sequence, page.events[3].sequence, page.hasMore })
    assert.is_false(session:get("/events?offset=7&limit=1").hasMore)
    assert.same({}, session:get("/events?offset=99").events)
    assert.is_nil(page.events[1].raw)
    for _, name in ipairs({ "includeRaw", "include_raw" }) do
      local raw = session:get("/events?" .. name .. "=true").events
      assert.same({ "exchange_start", "text_delta" }, { raw[2].raw.type, raw[6].raw.type })
    end
    assert.equal(400, session.server:refusal("GET", session.path .. "/events?offset=-1"))
  end)

  it("goes on for a client that reconnects with Last-Event-ID", function()
    local session = serve.talking():create("s")
    local first = session:follow()
    session:say('say("Before.") ask("true") say("After.")')
    local asked = first:up_to("permission.requested")
    first:close()
    session:post(("/permissions/%s/reply"):format(asked.data.permission_id), { reply = "once" })

    local second = session:follow("/events/sse?offset=1", { ["last-event-id"] = first.id })
    second:up_to("turn.ended")
    assert.same(session:get("/events").events, tables.concat(first.seen, second.seen))
  end)

  it("ends a turn's stream where the client has something to do", function()
    local session = serve.talking():create("s")
    local function stream(message)
      local events =
        session.server:stream(session.path .. "/messages/stream", nil, { message = message })
      repeat
      until not events:next()
      return events.seen[1].type, events.seen[#events.seen].type
    end
    assert.same({ "turn.started", "turn.ended" }, { stream('say("Hello.")') })
    assert.same({ "turn.started", "permission.requested" }, { stream('ask("true")') })
  end)

  it("streams a prompt's own turn, not the one that it waits behind", function()
    local session = serve.talking():create("s")
    session:say('say(ask("true"))')
    local asked = session:follow():up_to("permission.requested").data
    local second = { message = 'say("Second.")' }
    local events = session.server:stream(session.path .. "/messages/stream", nil, second)
    session:post(("/permissions/%s/reply"):format(asked.permission_id), { reply = "once" })
    assert.equal("Second.", events:up_to("turn.ended").data.metadata.result)
    assert.equal("turn.started", events.seen[1].type)
  end)

  it("refuses a prompt that no run could read", function()
    local session = serve.talking():create("s")
    local body = ('{"message":"%s"}'):format(("\255"):rep(23 << 20))
    assert.equal(413, session.server:refusal("POST", session.path .. "/messages", body))
    assert.equal("idle", session:get().status)
  end)

  it("takes prompts in order, and does not run one twice that is sent again", function()
    local session = serve.talking():create("s")
    local events = session:follow()
    for _, id in ipairs({ "a", "b", "a", "c" }) do
      session:say(('say("%s")'):format(id), { id = id })
    end
    for _, id in ipairs({ "a", "b", "c" }) do
      local ended = events:up_to("turn.ended").data
      assert.same({ id, id }, { ended.turn_id, ended.metadata.result })
    end
  end)

  it("fails a turn with an error, and takes the next", function()
    local session = serve.talking():create("s")
    local outcome, events = session:turn("os.exit(3)")
    assert.equal("failed", outcome.status)
    assert.equal("error", events[#events - 1].type)
    assert.equal("Back.", session:turn('say("Back.")').result)
  end)

  it("fails the turn of a run that is rejected, with the cause", function()
    local server = serve.talking()
    local session = server:create("s")
    fs.write(server.root .. "/agentrun.lua", "return { timeuot = 1 }")
    local outcome = session:turn('say("Never.")')
    assert.same({ "failed", "not_delivered" }, { outcome.status, outcome.reason })
    assert.matches("did you mean timeout", outcome.detail)
    assert.equal("rejected", session:get("/verdict").status)
  end)

  it("survives a hook that gives events another shape", function()
    local hook =
      'on_event = function(e) if e.type == "text_delta" then e.text = nil return e end end,'
    local session = serve.talking({}, hook):create("s")
    assert.equal("finished", session:turn('say("Odd.")').status)
  end)
end)

describe("a permission", function()
  local ASK = 'say(ask("rm -rf build"))'

  it("waits for its one reply", function()
    local session = serve.talking():create("s")
    local events = session:follow()
    for reply, expected in pairs({ once = { "accept", "yes" }, reject = { "reject", "no" } }) do
      session:say(ASK)
      local asked = events:up_to("permission.requested").data
      assert.equal("asking", session:get().status)
      local route = ("%s/permissions/%s/reply"):format(session.path, asked.permission_id)
      assert.equal(400, session.server:refusal("POST", route, { reply = "perhaps" }))
      assert.equal(204, session.server:call("POST", route, { reply = reply }).status)
      assert.equal(400, session.server:refusal("POST", route, { reply = "once" }))
      local resolved = events:up_to("permission.resolved").data
      assert.equal(asked.permission_id, resolved.permission_id)
      assert.same(expected, { resolved.status, events:up_to("turn.ended").data.metadata.result })
    end
  end)

  it("is not asked for under bypass, and is under acceptEdits for a command", function()
    local server = serve.talking()
    local outcome, events = server:create("bypass", { permissionMode = "bypass" }):turn(ASK)
    assert.equal("yes", outcome.result)
    assert.is_nil(tables.index_of(serve.types(events), "permission.requested"))

    local careful = server:create("edits", { permissionMode = "acceptEdits" })
    careful:say(ASK)
    assert.matches(
      "rm %-rf build",
      careful:follow():up_to("permission.requested").data.metadata.summary
    )
  end)

  it("is asked for however many tools the agent has left open", function()
    local session = serve.talking():create("s", { permissionMode = "bypass" })
    local outcome = session:turn([[
      for number = 1, 1001 do
        local update = { sessionUpdate = "tool_call", status = "in_progress" }
        update.toolCallId = "open" .. number
        print(require("cjson").encode({ method = "session/update", params = { update = update } }))
      end ]] .. ASK)
    assert.equal("yes", outcome.result)
  end)

  it("is still refused by the project's hook under bypass", function()
    local server = serve.talking({}, 'permission = function() return "deny" end,')
    assert.equal("no", server:create("s", { permissionMode = "bypass" }):turn(ASK).result)
  end)
end)

describe("a session's run", function()
  local WRITE = 'io.open("note.txt", "w"):write("new\\n"):close() say("Written.")'

  local function judged(arguments)
    local server = serve.talking(tables.concat({ "--check", "grep new note.txt" }, arguments or {}))
    git.run(server.root, "init", "-q")
    return server:create("s")
  end

  it("is judged when it is finished, with its changes and its patch", function()
    local session = judged()
    assert.equal(404, session.server:refusal("GET", session.path .. "/verdict"))
    session:turn('say("Nothing.")')
    assert.same(
      { "failed", "check" },
      { session:post("/finish").status, session:get().verdict.reason }
    )

    session:say(WRITE)
    assert.equal("finished", session:post("/finish").status)
    assert.matches("+new", session:get("/patch"), 1, true)
    assert.equal("", session:get("/patch?run=1"))
    local labels = tables.collect(parts(session:get("/events").events, "status"), function(part)
      return part.label
    end)
    assert.same({
      "check.failed",
      "tests",
      "verdict.failed",
      "changes",
      "check.passed",
      "tests",
      "verdict.finished",
    }, labels)
    local own = session:get("/run/events").events
    assert.same({ "start", "end", #own }, { own[1].type, own[#own].type, own[#own].sequence })
  end)

  it("is judged after a message that says so, or after --linger", function()
    for _, way in ipairs({ { {}, { finish = true } }, { { "--linger", "0.1" } } }) do
      local session = judged(way[1])
      session:say(WRITE, way[2])
      assert.equal("finished", session:follow("/run/events/sse"):up_to("end").status)
    end
  end)

  it("is interrupted, or stopped without its checks, and the session goes on", function()
    local session = judged()
    local events = session:follow("/run/events/sse")
    session:say('say("Busy.") wait() return "cancelled"')
    events:up_to("text_delta")
    session:post("/interrupt")
    assert.equal("interrupted", events:up_to("exchange_end").status)

    session:say('say("Busy.") wait()')
    session:say('say("Never.")', { id = "waiting" })
    events:up_to("text_delta")
    session:post("/stop")
    assert.equal("interrupted", events:up_to("end").status)
    local types = serve.types(events.seen)
    assert.is_nil(tables.index_of(types, "check"))
    assert.equal("waiting", events.seen[tables.index_of(types, "error")].id)
    assert.equal("Written.", session:turn(WRITE).result)
  end)

  it("is followed by another if a limit has ended it", function()
    local session = serve.talking({ "--timeout", "2s" }):create("s")
    session:say("wait()")
    assert.equal("timeout", session:follow("/run/events/sse"):up_to("end").status)
    session:say('say("Again.")')
    assert.equal(
      "exchange_start",
      session:follow("/run/events/sse"):up_to(function(event)
        return event.type == "exchange_start" and event.sequence > 4
      end).type
    )
  end)

  it("has its ending made up if it is killed", function()
    local session = serve.talking():create("s")
    local events = session:follow()
    session:say('say("Half") ask("true")')
    events:up_to("permission.requested")
    local pids = process.find("--cwd=" .. session.server.root)
    require("support.shell").run("kill", "-KILL", pids[1])
    assert.equal("reject", events:up_to("permission.resolved").data.status)
    assert.equal("crashed", events:up_to("turn.ended").data.metadata.reason)
    assert.equal("Back.", session:turn('say("Back.")').result)
  end)
end)

describe("under --workspace", function()
  it("a session finds the home that another has left, as do commands", function()
    local server = serve.talking({ "--workspace" })
    finally(function()
      require("support.agentrun").run({ "workspace", "stop", "--force" }, server.options)
    end)
    server:create("first"):turn('os.execute("echo kept >~/note") say("Done.")')
    assert.equal("kept", server:create("second"):turn('say(io.popen("cat ~/note"):read())').result)
    local command = { command = "sh", args = { "-c", "cat ~/note" } }
    assert.equal("kept\n", server:ok("POST", "/v1/processes/run", command).stdout)
  end)
end)

if require("support.runtimes").exhaustive then
  it("an idle stream gets a heartbeat", function()
    local events = serve.talking():create("s"):follow("/events/sse?offset=1")
    assert.equal(": heartbeat\n", events:frame())
  end)
end

describe("terminating a session", function()
  it("stops its turn, can be repeated, and keeps its events", function()
    local session = serve.talking():create("s")
    local events = session:follow()
    session:say('say("Busy.") wait()')
    events:up_to("item.delta")
    session:post("/terminate")
    session:post("/terminate")
    events:up_to("turn.ended")
    assert.equal("terminated", events:up_to("session.ended").data.reason)
    assert.same({ true, events.id }, { session:get().ended, session:get().eventCount })
    assert.same({}, process.find("--cwd=" .. session.server.root))
    assert.equal(
      400,
      session.server:refusal("POST", session.path .. "/messages", { message = "x" })
    )
  end)
end)

describe("deleting a session", function()
  it("stops its run, ends its streams, and leaves nothing", function()
    local server = serve.talking()
    local session = server:create("s")
    local events = session:follow()
    session:say('say("Busy.") wait()')
    events:up_to("item.delta")
    server:ok("DELETE", session.path)
    repeat
    until not events:next()
    assert.same({}, process.find("--cwd=" .. server.root))
    assert.same({}, fs.list(server.store .. "/files"))
    assert.equal(404, server:refusal("GET", session.path))
    assert.equal(1, server:create("s"):get().eventCount)
  end)
end)

describe("an attachment", function()
  local SHOW = 'say(require("cjson").encode(opened["session/prompt"].prompt)) --[==[\n'
  local PNG = "\137PNG\r\n\26\n" .. ("\0"):rep(20)

  it("goes to the model if it is an image, and is read through the sandbox", function()
    local server = serve.talking({ "--deny-read", "secret.png" })
    fs.populate(server.root, { ["shot.png"] = PNG, ["secret.png"] = PNG })
    local outside = fs.temp_file(PNG, "outside.png")
    local session = server:create("s")
    local shown = session:turn(SHOW .. "]==]", { attachments = { { path = "shot.png" } } }).result
    assert.equal("image/png", json.decode(shown)[1].mimeType)

    local refused = { message = "x", attachments = { { path = outside } } }
    assert.equal(400, server:refusal("POST", session.path .. "/messages", refused))
    local _, events =
      session:turn("Look.", { attachments = { { path = "secret.png", filename = "x" } } })
    assert.matches("Attached file: .*/secret.png %(x%)$", parts(events, "text")[1].text)
  end)
end)

describe("creating a session", function()
  it("is refused with Sandbox Agent's problems", function()
    local server = serve.talking({ "--no-install", "--max-sessions", "2" })
    server:create("taken")
    local function refusal(id, settings)
      return { select(2, server:refusal("POST", "/v1/sessions/" .. id, settings)) }
    end
    assert.equal("session_already_exists", refusal("taken", { agent = "talker" })[1])
    assert.equal("unsupported_agent", refusal("s", { agent = "nobody" })[1])
    assert.equal("agent_not_installed", refusal("s", { agent = "codex" })[1])
    assert.equal("mode_not_supported", refusal("s", { agent = "talker", agentMode = "x" })[1])
    assert.equal("mode_not_supported", refusal("s", { agent = "talker", agentMode = "plan" })[1])
    assert.matches(
      "cannot honour %-%-effort",
      refusal("s", { agent = "talker", variant = "high" })[2]
    )
    assert.matches("agent", refusal("s", {})[2])
    assert.matches("not JSON", refusal("s", "{")[2])
    assert.matches("not a folder", refusal("s", { agent = "talker", directory = "missing" })[2])
    server:create("second")
    assert.equal("limit_reached", refusal("third", { agent = "talker" })[1])

    local body = server:call("POST", "/v1/sessions/none/messages", { message = "x" }).json
    local expected =
      { "urn:sandbox-agent:error:session_not_found", "Session Not Found", 404, "none" }
    assert.same(expected, { body.type, body.title, body.status, body.sessionId })
  end)
end)

describe("the agents", function()
  it("are listed with what they can do, their modes and their models", function()
    local server = serve.talking(
      { "--model", "mine" },
      nil,
      { env = { ANTHROPIC_API_KEY = "sk-ant-test" } }
    )
    local by_id = {}
    for _, agent in ipairs(server:ok("GET", "/v1/agents").agents) do
      by_id[agent.id] = agent
    end
    assert.same({ false, true }, { by_id.claude.installed, by_id.claude.credentialsAvailable })
    assert.same({ false, true }, { by_id.codex.credentialsAvailable, by_id.talker.installed })
    assert.equal(18, #tables.sorted_keys(by_id.claude.capabilities))
    assert.same(
      { true, false },
      { by_id.claude.capabilities.questions, by_id.amp.capabilities.permissions }
    )
    assert.equal("plan", server:ok("GET", "/v1/agents/claude/modes").modes[2].id)
    local models = server:ok("GET", "/v1/agents/claude-code/models")
    assert.same({ "mine", "mine" }, { models.defaultModel, models.models[1].id })
    assert.matches("^claude%-", models.models[2].id)
  end)

  it("are installed on request, and when a session needs one", function()
    local npm = [[#!/bin/sh
while [ "$1" != --prefix ]; do shift; done
case "$*" in *gemini*) echo "no such package" >&2; exit 1 ;; esac
mkdir -p "$2/bin" && printf '#!/bin/sh\necho 9.8.7\n' | tee "$2/bin/codex" >"$2/bin/pi"
chmod +x "$2"/bin/*
]]
    local server = serve.talking({}, nil, { programs = { npm = npm } })
    server:create("s", { agent = "codex" })
    assert.equal("9.8.7", server:ok("GET", "/v1/agents/codex").version)
    assert.is_true(server:ok("POST", "/v1/agents/codex/install").already_installed)
    assert.is_false(
      server:ok("POST", "/v1/agents/codex/install", { reinstall = true }).already_installed
    )
    server:create("same", { agent = "codex", agentVersion = "9.8.7" })
    assert.equal(
      400,
      server:refusal("POST", "/v1/sessions/t", { agent = "codex", agentVersion = "1.0.0" })
    )
    local _, code, detail = server:refusal("POST", "/v1/agents/gemini/install")
    assert.same({ "install_failed", "no such package" }, { code, detail:match("no such package") })
  end)
end)
