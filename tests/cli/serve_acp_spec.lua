-- ACP over HTTP, on the wire. tests/agents/serve_spec.lua has the published SDK.
local fs = require("support.fs")
local serve = require("support.serve")
local tables = require("agentrun.base.tables")

local ROUTE = "/v1/acp/client-1"

local function request(id, method, params)
  return { jsonrpc = "2.0", id = id, method = method, params = params }
end

local function open(server)
  server:ok("POST", ROUTE .. "?agent=talker", request(0, "initialize", { protocolVersion = 1 }))
  return server:ok("POST", ROUTE, request(1, "session/new", { cwd = server.root })).result.sessionId
end

local function prompt(id, session_id, text)
  return request(
    id,
    "session/prompt",
    { sessionId = session_id, prompt = { { type = "text", text = text } } }
  )
end

local function response_to(id)
  return function(message)
    return message.id == id and not message.method
  end
end

local function is_permission(message)
  return message.method == "session/request_permission"
end

describe("ACP over HTTP", function()
  it(
    "takes a stream that comes first, and gives a prompt's result there, after its updates",
    function()
      local server = serve.talking()
      local messages = server:stream(ROUTE)
      local session_id = open(server)
      assert.same({ 1, "message" }, { select(2, messages:next()) })
      assert.equal(
        202,
        server:call("POST", ROUTE, prompt(2, session_id, 'say(ask("true"))')).status
      )

      local asked = messages:up_to(is_permission)
      assert.is_true(asked.id >= 1000)
      local reply =
        { id = asked.id, result = { outcome = { outcome = "selected", optionId = "once" } } }
      assert.equal(202, server:call("POST", ROUTE, reply).status)
      assert.equal("end_turn", messages:up_to(response_to(2)).result.stopReason)
      assert.equal("yes", messages.seen[#messages.seen - 1].params.update.content.text)

      local again = server:stream(ROUTE, { ["last-event-id"] = messages.id - 1 })
      assert.same(messages.seen[#messages.seen], (again:next()))
      assert.equal("finished", server:session(session_id):post("/finish").status)
      assert.equal("talker", server:ok("GET", "/v1/acp").servers[1].agent)
    end
  )

  it("ends a turn as usual, and its run with a review, if the agent writes .envrc", function()
    local server = serve.talking()
    local session_id = open(server)
    local task = prompt(2, session_id, 'io.open(".envrc", "w"):close() say("Done.")')
    assert.equal("end_turn", server:ok("POST", ROUTE, task).result.stopReason)
    local ending = server:session(session_id):post("/finish")
    assert.same({ "review", "autorun" }, { ending.status, ending.reason })
  end)

  it("answers a client without a stream in the response, failures too", function()
    local server = serve.talking()
    local session_id = open(server)
    assert.equal(
      "end_turn",
      server:ok("POST", ROUTE, prompt(2, session_id, 'say("Hi.")')).result.stopReason
    )
    assert.equal(-32603, server:ok("POST", ROUTE, prompt(3, session_id, "os.exit(1)")).error.code)
    assert.equal(-32002, server:ok("POST", ROUTE, prompt(4, "none", "x")).error.code)
    assert.equal(-32601, server:ok("POST", ROUTE, request(5, "session/fork")).error.code)
    assert.matches(
      "outside the server's folders",
      server:ok("POST", ROUTE, request(6, "session/new", { cwd = "/etc" })).error.message
    )
  end)

  it("gives the verdict of a run that ends before it has taken the prompt", function()
    local server = serve.talking()
    local session_id = open(server)
    fs.write(server.root .. "/agentrun.lua", "return {")
    local refusal = server:ok("POST", ROUTE, prompt(2, session_id, 'say("Hi.")')).error
    assert.same({ status = "rejected", reason = "config" }, refusal.data)
  end)

  it("refuses what Sandbox Agent does, with its statuses", function()
    local server, hello = serve.talking(), request(0, "initialize")
    assert.equal(400, server:refusal("POST", ROUTE, hello))
    open(server)
    assert.equal(409, server:refusal("POST", ROUTE .. "?agent=codex", hello))
    assert.equal(415, server:refusal("POST", ROUTE, hello, { ["content-type"] = "text/plain" }))
    assert.equal(406, server:refusal("POST", ROUTE, hello, { accept = "text/plain" }))
    assert.equal(406, server:refusal("GET", ROUTE, nil, { accept = "text/plain" }))
    assert.equal(400, server:refusal("GET", ROUTE, nil, { ["last-event-id"] = "x" }))
    assert.equal(400, server:refusal("POST", ROUTE, "["))
    assert.equal(204, server:call("DELETE", "/v1/acp/unknown").status)
  end)

  it("changes a session's mode and model, lists it, and shows it again", function()
    local server = serve.talking()
    local session_id = open(server)
    local function call(method, params)
      return server:ok(
        "POST",
        ROUTE,
        request("x", method, tables.merge(params, { sessionId = session_id }))
      )
    end
    assert.same({}, call("session/set_mode", { modeId = "bypassPermissions" }).result)
    assert.equal(-32602, call("session/set_mode", { modeId = "wild" }).error.code)
    server:ok("POST", ROUTE, prompt(2, session_id, 'say(ask("true"))'))
    local changed = call("session/set_config_option", { configId = "model", value = "other" })
    assert.equal("other", changed.result.configOptions[1].currentValue)
    server:ok("POST", ROUTE, prompt(3, session_id, 'say("Again.")'))
    local models = tables.collect(
      server:session(session_id):get("/run/events").events,
      function(event)
        return event.type == "start" and (event.model or "default")
      end
    )
    assert.same({ "default", "other" }, models)
    assert.equal(session_id, call("session/list", {}).result.sessions[1].sessionId)

    server:ok(
      "POST",
      "/v1/acp/second?agent=talker",
      request(0, "session/load", { sessionId = session_id })
    )
    local shown = server:stream("/v1/acp/second")
    assert.equal("available_commands_update", shown:next().params.update.sessionUpdate)
    assert.equal("user_message_chunk", shown:next().params.update.sessionUpdate)
    assert.equal("bypass", shown:up_to(response_to(0)).result.modes.currentModeId)
  end)

  it("cancels a prompt, and ends the stream and the run when the client leaves", function()
    local server = serve.talking()
    local messages = server:stream(ROUTE)
    local session_id = open(server)
    -- The cancellation and the answer to its request reach the agent in either order.
    server:ok("POST", ROUTE, prompt(2, session_id, 'pcall(ask, "true") wait() return "cancelled"'))
    messages:up_to(is_permission)
    server:ok("POST", ROUTE, request(nil, "session/cancel", { sessionId = session_id }))
    assert.equal("cancelled", messages:up_to(response_to(2)).result.stopReason)
    server:ok("DELETE", ROUTE)
    assert.is_nil(messages:next())
    local ending = server:session(session_id):follow("/run/events/sse"):up_to("end")
    assert.equal("interrupted", ending.status)
  end)

  it(
    "answers the prompt that a killed server left open, and goes on with the same numbers",
    function()
      local server = serve.talking()
      local before = server:stream(ROUTE)
      local session_id = open(server)
      server:ok("POST", ROUTE, prompt(2, session_id, 'ask("true")'))
      before:up_to(is_permission)
      server = server:restart()

      local after = server:stream(ROUTE, { ["last-event-id"] = before.id })
      assert.matches("^cut off", after:up_to(response_to(2)).error.message)
      assert.equal(before.id + 1, after.id)
      server:ok("POST", ROUTE, prompt(3, session_id, 'say("Back.")'))
      assert.equal("end_turn", after:up_to(response_to(3)).result.stopReason)
    end
  )
end)
