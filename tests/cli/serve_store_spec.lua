-- What agentrun serve keeps: across a kill, a stop, a full disk, and from one server to another.
local agentrun = require("support.agentrun")
local fs = require("support.fs")
local json = require("agentrun.core.json")
local need = require("support.need")
local process = require("support.process")
local serve = require("support.serve")
local shell = require("support.shell")
local sqlite = require("agentrun.core.sqlite")
local tables = require("agentrun.base.tables")

local BURST = 'for number = 1, %d do say(number .. " ") end '

local function count_deltas(stream, count)
  for number = 1, count do
    local frame
    repeat
      frame = assert(stream:frame())
    until frame:find('"item.delta"', 1, true)
    assert.equal(number .. " ", frame:match('"delta":"([^"]*)"'))
  end
end

local function await_no_agent(server)
  process.wait_until("the agents to end", function()
    return not (process.find("--cwd=" .. server.root)[1] or process.find(server.job.home)[1])
  end)
end

describe("a server that is killed", function()
  it("has every event that was seen, cuts off what was open, and goes on", function()
    local server = serve.talking()
    local session = server:create("s")
    local before = session:follow()
    session:say('say("Half") ask("true")', { id = "open" })
    session:say('say("Never.")', { id = "waiting" })
    before:up_to("permission.requested")
    server = server:restart()
    await_no_agent(server)

    session = server:session("s")
    local events = session:get("/events").events
    assert.same(before.seen, table.move(events, 1, #before.seen, 1, {}))
    local ended = tables.collect(events, function(event)
      local data = event.data
      return event.type == "turn.ended" and { data.turn_id, data.metadata.status, event.synthetic }
    end)
    assert.same({ { "open", "interrupted", true }, { "waiting", "failed", true } }, ended)
    local open = {}
    for _, event in ipairs(events) do
      local id = (event.data.item or {}).item_id or event.data.permission_id or ""
      open[id] = event.type == "item.started" or event.type == "permission.requested" or nil
    end
    assert.same({}, open)
    assert.matches("^cut off", session:get("/verdict").detail)
    assert.same({ "idle", false }, { session:get().status, session:get().hasRun })
    assert.equal("Back.", session:turn('say("Back.")').result)

    local count = session:post("/finish") and session:get().eventCount
    assert.equal(count, server:restart():session("s"):get().eventCount)
  end)

  it("still knows what the run had cost, and how long it took", function()
    local server = serve.talking()
    local cost = '{ amount = 0.25, currency = "USD" }'
    server:create("s"):turn(('update({ sessionUpdate = "usage_update", cost = %s })'):format(cost))
    local verdict = server:restart():session("s"):get("/verdict")
    assert.matches("^cut off", verdict.detail)
    assert.equal(0.25, verdict.usage.cost_usd)
    assert.is_true(verdict.duration_ms > 0)
  end)

  it("in the middle of a burst has all that it had sent", function()
    local server = serve.talking()
    local session = server:create("s")
    local before = session:follow()
    session:say(BURST:format(1e7))
    before:up_to(function(event)
      return event.sequence == 1500
    end)
    server.job:signal("KILL")
    local last = before.id
    pcall(function()
      for frame in before.frame, before do
        last = math.tointeger(frame:match("^id: (%d+)"))
      end
    end)
    session = server:restart():session("s")
    assert.equal("item.delta", session:get("/events?limit=1&offset=" .. last - 1).events[1].type)
    assert.same(before.seen, session:get("/events?limit=1500").events)
  end)
end)

describe("a reader that takes nothing", function()
  it("slows nobody, and later gets everything", function()
    local session = serve.talking():create("s")
    local stalled, quick = session:follow(), session:follow()
    session:say(BURST:format(40000))
    count_deltas(quick, 40000)
    quick:up_to("turn.ended")
    count_deltas(stalled, 40000)
  end)
end)

describe("SIGTERM", function()
  it(
    "takes no new work, lets a turn end with its reply and its verdict, and ends the streams",
    function()
      local server = serve.talking({ "--check", "true", "--drain", "80s" })
      local session = server:create("s")
      local events = session:follow()
      session:say('say(ask("true"))')
      local asked = events:up_to("permission.requested").data
      server.job:signal("TERM")
      process.wait_until("the server to drain", function()
        return server:call("GET", "/v1/health").status == 503
      end)
      assert.equal(503, server:refusal("POST", session.path .. "/messages", { message = "x" }))
      assert.equal(503, server:refusal("POST", "/v1/sessions/t", { agent = "talker" }))
      session:post(("/permissions/%s/reply"):format(asked.permission_id), { reply = "once" })
      assert.equal("yes", events:up_to("turn.ended").data.metadata.result)
      repeat
      until not events:next()
      assert.equal("verdict.finished", events.seen[#events.seen].data.item.content[1].label)
      events:close()
      assert.equal(0, server.job:wait().code)
    end
  )

  it("stops the runs after --drain, or at a second signal", function()
    for signals, drain in ipairs({ "0.1", "1h" }) do
      local server = serve.talking({ "--drain", drain })
      local session = server:create("s")
      local events = session:follow("/run/events/sse")
      session:say('say("Busy.") wait()')
      events:up_to("text_delta")
      for number = 1, signals do
        server.job:signal(number == 1 and "QUIT" or "TERM")
        process.wait_until("the signal", function()
          return server.job:stderr():find("stopping when")
        end)
      end
      assert.equal("interrupted", events:up_to("end").status)
      events:close()
      assert.equal(0, server.job:wait().code)
      await_no_agent(server)
    end
  end)
end)

describe("a full disk", function()
  it("is an error for every client, and loses nothing once there is room", function()
    need("offline") -- and with it, a mount namespace of this spec's own
    local disk = fs.temp_dir()
    shell.run("mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", disk)
    finally(function()
      shell.run("umount", "--lazy", disk)
    end)
    local server = serve.talking({ "--store", disk .. "/store" })
    local session, other = server:create("s"), server:create("other")
    local events = session:follow()
    session:say('ask("true") ' .. BURST:format(5000))
    local asked = events:up_to("permission.requested").data
    shell.try("dd", "if=/dev/zero", "of=" .. disk .. "/filler", "bs=4096")
    session:post(("/permissions/%s/reply"):format(asked.permission_id), { reply = "once" })

    local fault = events:up_to("urn:sandbox-agent:error:storage_failed")
    assert.matches("disk is full; make room", fault.detail)
    assert.equal(507, server:refusal("GET", "/v1/health"))
    assert.equal(507, server:refusal("POST", other.path .. "/messages", { message = "x" }))
    assert.matches("\nagentrun_store_failing 1\n", server:ok("GET", "/metrics"))
    assert.matches("disk is full", server.job:stderr())

    assert(os.remove(disk .. "/filler"))
    assert.equal("finished", events:up_to("turn.ended").data.metadata.status)
    count_deltas(session:follow(), 5000)
    assert.equal("ok", server:ok("GET", "/v1/health").status)
    assert.same({ "idle", 1 }, { other:get().status, other:get().eventCount })
  end)
end)

describe("the store", function()
  local function refused(server)
    local arguments = { "serve", "--port=0", "--store", server.store }
    return agentrun.run(arguments, server.options):expect(2).stderr
  end

  it(
    "is private, is one server's at a time, and is not opened if it is newer or damaged",
    function()
      local server = serve.start()
      assert.equal(
        "700 600",
        shell.run("stat", "-c", "%a", server.store, server.store .. "/store.db"):gsub("\n", " "),
        nil
      )
      assert.matches("another server is using it", refused(server))
      server.job:stop()
      local database <close> = assert(sqlite.open(server.store .. "/store.db"))
      assert(database:script("PRAGMA user_version = 2"))
      database:close()
      assert.matches("a newer agentrun wrote it", refused(server))
      fs.write(server.store .. "/store.db", ("not a database"):rep(100))
      assert.matches("not a database; pass another %-%-store", refused(server))
    end
  )

  it("waits for the disk at each commit, when it is new and when it is opened again", function()
    local folder, full = fs.temp_dir(), 2
    for _ = 1, 2 do
      local store = require("agentrun.server.store").open(folder)
      assert.equal(full, store:query("PRAGMA synchronous")[1].synchronous)
      store:close()
    end
  end)

  it("has its tables in the database's own file before it takes a record", function()
    local folder, copy = fs.temp_dir(), fs.temp_dir() .. "/store.db"
    local store = require("agentrun.server.store").open(folder)
    store:create("session", "s", {})
    fs.write(copy, fs.read(folder .. "/store.db"))
    store:close()
    local database <close> = assert(sqlite.open(copy))
    assert.equal(1, database:query("PRAGMA user_version")[1].user_version)
  end)

  it("of format 1 opens whole", function()
    need("sandbox")
    local folder = fs.temp_dir()
    local database <close> = assert(sqlite.open(folder .. "/store.db"))
    assert(database:script(fs.read(fs.root .. "/tests/samples/server-1/store.sql")))
    database:close()
    local session = serve.talking({ "--store", folder }):session("sample")
    local events = session:get("/events?includeRaw=true").events
    assert.same({ "text_delta", "Kept." }, { events[6].raw.type, events[6].data.delta })
    assert.matches("^cut off", session:get("/verdict").detail)
  end)

  it(
    "forgets a session that has been unused for --retention, but not one that has a run",
    function()
      local server = serve.talking({ "--retention", "1s" })
      local busy = server:create("busy")
      busy:say("wait()")
      server:create("old")
      process.wait_until("the old session to go", function()
        return server:call("GET", "/v1/sessions/old").status == 404
      end)
      assert.equal("working", busy:get().status)
    end
  )
end)

describe("an exported session", function()
  local function exported()
    local session = serve.talking():create("s", { title = "Moved" })
    shell.run("git", "-C", session.server.root, "init", "-q")
    session:turn('io.open("note.txt", "w"):write("new\\n"):close() say("Done.")')
    return session, session:get("/export")
  end

  it("is the same on another server, under another id and in another folder", function()
    local session, archive = exported()
    local server = serve.talking()
    assert.equal(403, server:refusal("POST", "/v1/sessions/t/import", archive))
    local info = server:ok("POST", "/v1/sessions/t/import?directory=.", archive)
    assert.same({ "t", "Moved", server.root }, { info.sessionId, info.title, info.directory })

    local copy, events = server:session("t"), session:get("/events?includeRaw=true").events
    for _, event in ipairs(events) do
      event.session_id = "t"
    end
    assert.same(events, copy:get("/events?includeRaw=true").events)
    assert.same(session:get("/verdict"), copy:get("/verdict"))
    assert.matches("+new", copy:get("/patch"), 1, true)
    local outcome, later = copy:turn('say("On.")')
    assert.same({ "On.", #events + 1 }, { outcome.result, later[1].sequence })
    assert.equal(409, server:refusal("POST", "/v1/sessions/t/import?directory=.", archive))
  end)

  it("is not taken if it is cut off, has a gap, is newer, or names a file elsewhere", function()
    local session, archive = exported()
    local server, ending = session.server, '{"end":true}\n'
    local function with_file(name)
      return archive:sub(1, -#ending - 1)
        .. json.encode({ file = name, data = "" })
        .. "\n"
        .. ending
    end
    for cause, damaged in pairs({
      ["cut off"] = archive:sub(1, -#ending - 1),
      ["event 1 of"] = archive:gsub('{"run":[^\n]*\n', "", 1),
      ["a newer agentrun"] = archive:gsub('"version":1}', '"version":2}', 1),
      ["no session has"] = with_file("saved/../../../escaped"),
      ["that no session"] = with_file("mcp.json"),
      ["not an exported"] = "{}\n",
    }) do
      assert.matches(
        cause,
        select(3, server:refusal("POST", "/v1/sessions/t/import", damaged)),
        nil
      )
    end
    assert.equal(1, #server:ok("GET", "/v1/sessions").sessions)
    assert.equal(1, #fs.list(server.store .. "/files"))
    server:ok("POST", "/v1/sessions/t/import", with_file("saved/fine"))
  end)

  it("of format 1 is taken", function()
    local server, archive =
      serve.talking(), fs.read(fs.root .. "/tests/samples/server-1/export.jsonl")
    server:ok("POST", "/v1/sessions/t/import?directory=.", archive)
    assert.equal("Kept.", server:session("t"):get("/verdict").result)
  end)

  it("cannot be had while a turn is under way", function()
    local session = serve.talking():create("s")
    session:say("wait()")
    assert.equal(409, session.server:refusal("GET", session.path .. "/export"))
  end)
end)
