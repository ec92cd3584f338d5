-- What agentrun serve says of a session is so.
local fs = require("support.fs")
local process = require("support.process")
local serve = require("support.serve")
local tables = require("agentrun.base.tables")

describe("a mode that asks", function()
  local function expect_never_asks(server, agent, why)
    for _, mode in ipairs({ "default", "acceptEdits" }) do
      local asked = { agent = agent, permissionMode = mode }
      local _, code, detail = server:refusal("POST", "/v1/sessions/s", asked)
      assert.equal("mode_not_supported", code)
      assert.matches(why, detail)
    end
    assert.is_false(server:ok("GET", "/v1/agents/" .. agent).capabilities.permissions)
  end

  it("is refused for an agent that cannot ask, and taken for one that can", function()
    local server = serve.talking()
    expect_never_asks(server, "dsh", "dsh cannot ask")
    assert.equal("default", server:create("s"):get().permissionMode)
  end)

  it("is refused under --permissions allow, where a session says that it never asks", function()
    local server = serve.talking({ "--permissions", "allow" })
    expect_never_asks(server, "talker", "set to allow")
    assert.equal("bypass", server:create("s"):get().permissionMode)
  end)
end)

describe("a session", function()
  it("is checking for as long as its checks run", function()
    local session = serve.talking({ "--check", "test ! -e edited || sleep 600" }):create("s")
    session:turn('io.open("edited", "w"):close() say("Done.")', { finish = true })
    process.wait_until("the checks", function()
      return session:get().status == "checking"
    end)
    assert.equal("checking", session.server:ok("GET", "/v1/sessions").sessions[1].status)
    session:post("/stop")
    assert.equal("idle", session:get().status)
  end)

  it("says what to do if its folder is gone at an import", function()
    local server = serve.talking()
    fs.write(server.root .. "/site/agentrun.lua", fs.read(server.root .. "/agentrun.lua"))
    local export = server:create("s", { directory = "site" }):get("/export")
    assert(os.rename(server.root .. "/site", server.root .. "/moved"))
    local _, _, detail = server:refusal("POST", "/v1/sessions/t/import", export)
    assert.matches("import it with ?directory=", detail, 1, true)
    local moved = server:ok("POST", "/v1/sessions/t/import?directory=moved", export)
    assert.matches("/moved$", moved.directory)
  end)
end)

describe("the run of a server that was killed", function()
  local function kill_after_an_edit(arguments)
    local server = serve.talking(arguments)
    local session = server:create("s")
    session:turn('io.open("note.txt", "w"):write("kept\\n"):close() say("Done.")')
    server.job:signal("KILL")
    session = server:restart():session("s")
    local events = session:get("/run/events").events
    assert.equal("end", events[#events].type)
    return session, events[#events - 1]
  end

  it("has its changes and its patch", function()
    local session, changes = kill_after_an_edit()
    local paths = tables.collect(changes.files, function(file)
      return file.path
    end)
    assert.same({ "note.txt" }, paths)
    assert.matches("\n+kept\n", session:get("/patch"), 1, true)
  end)

  it("says that they are unknown if it has no record", function()
    local _, notice = kill_after_an_edit({ "--no-history" })
    assert.matches("changed is unknown", notice.message)
  end)
end)
