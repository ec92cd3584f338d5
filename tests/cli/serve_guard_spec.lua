-- Who may call agentrun serve, what a client may ask for, and how much.
local agentrun = require("support.agentrun")
local encoding = require("agentrun.base.text.encoding")
local fs = require("support.fs")
local process = require("support.process")
local serve = require("support.serve")

local function status(server, headers, path)
  return server:call("GET", path or "/v1/sessions", nil, headers).status
end

local function raw(server, text)
  local client = server:connect()
  assert(client:send(text))
  return client:receive("*a")
end

describe("the token", function()
  it("is needed for all but the open routes, in any of three schemes", function()
    local server = serve.start()
    local basic = "Basic " .. encoding.base64("anybody:" .. serve.token)
    for _, right in ipairs({ "Bearer " .. serve.token, "token " .. serve.token, basic }) do
      assert.equal(200, status(server, { authorization = right }))
    end
    for _, wrong in ipairs({ false, "Bearer x", "Bearer " .. serve.token .. "x", serve.token }) do
      for _, path in ipairs({ "/v1/sessions", "/metrics", "/v1/fs/entries", "/unknown" }) do
        assert.equal(401, status(server, { authorization = wrong }, path))
      end
    end
    assert.equal(200, status(server, { authorization = false }, "/v1/health"))
    assert.equal(401, status(server, { authorization = "Bearer x" }, "/v1/health"))
  end)

  it("is made and shown if none is given, and is not needed under --no-token", function()
    local server = serve.start({}, { env = { AGENTRUN_TOKEN = false } })
    local token = server.job:stderr():match("the token is (%x+)\n")
    assert.same({ 48, 401 }, { #token, status(server) })
    assert.equal(200, status(server, { authorization = "Bearer " .. token }))
    assert.equal(200, status(serve.start({ "--no-token" }), { authorization = false }))
  end)

  for _, backend in ipairs({ "bubblewrap", "landlock" }) do
    it("is hidden from an agent on " .. backend .. ", as are the store and the port", function()
      require("support.need")(backend == "landlock" and backend or "sandbox")
      local shown = fs.temp_dir({ neighbor = "The neighbor is shown." })
      local store = shown .. "/store"
      local arguments = { "--token", serve.token, "--backend", backend, "--network", "full" }
      local server =
        serve.talking({ "--store", store, "--allow-read", shown, table.unpack(arguments) })
      local script = ([[
        env; cat /proc/*/cmdline /proc/*/environ; cat %s/store.db %s/neighbor
        for direct in '*' ''; do curl -s -m 5 --noproxy "$direct" %s/v1/health; done
      ]]):format(store, shown, server.url)
      local prompt = ('say((io.popen(%q):read("a"):gsub("[^ -~]", " ")))'):format(script)
      local seen = server:create("s"):turn(prompt).result
      assert.matches("The neighbor is shown.", seen)
      for _, hidden in ipairs({ serve.token, "SQLite format", '"status":"ok"' }) do
        assert.is_nil(seen:find(hidden, 1, true))
      end
      assert.is_nil(fs.read(("/proc/%d/cmdline"):format(server.job.pid)):find(serve.token, 1, true))
    end)
  end
end)

describe("Host and Origin", function()
  it("are checked without a token too", function()
    local server = serve.start({ "--no-token", "--hostname", "*.sandbox.example.com" })
    for _, host in ipairs({ "localhost:1", "127.0.0.1", "[::1]:80", "a.sandbox.example.com" }) do
      assert.equal(200, status(server, { host = host }))
    end
    for _, host in ipairs({ "example.com", "localhost.example", "127.0.0.1.example", "" }) do
      assert.equal(403, status(server, { host = host }, "/v1/health"))
    end
    assert.equal(200, status(server, { origin = server.url }))
    for _, origin in ipairs({ "https://example.com", "null", "http://127.0.0.1:1" }) do
      assert.equal(403, status(server, { origin = origin }))
    end
    assert.equal(403, status(server, { ["sec-fetch-site"] = "cross-site" }))
    assert.equal(200, status(server, { ["sec-fetch-site"] = "same-origin" }))
  end)

  it("let in the pages of --cors-allow-origin, which still need the token", function()
    local server = serve.start({ "--cors-allow-origin", "https://App.example.com/" })
    local page = { origin = "https://app.example.com", authorization = false }
    local preflight = server:call("OPTIONS", "/v1/sessions/s", nil, page)
    assert.same(
      { 204, page.origin },
      { preflight.status, preflight.headers["access-control-allow-origin"] }
    )
    assert.matches("Authorization", preflight.headers["access-control-allow-headers"])
    local refused = server:call("GET", "/v1/sessions", nil, page)
    assert.same(
      { 401, page.origin },
      { refused.status, refused.headers["access-control-allow-origin"] }
    )
    assert.equal(
      403,
      server:call("OPTIONS", "/v1/sessions/s", nil, { origin = "https://example.com" }).status
    )
  end)
end)

describe("a client", function()
  local function refusal(server, settings)
    settings.agent = settings.agent or "talker"
    return server:refusal("POST", "/v1/sessions/refused", settings)
  end

  it("works only under the roots", function()
    local server = serve.talking()
    fs.populate(server.root, { ["inner/file"] = "" })
    assert(require("agentrun.core.fs").symlink(fs.temp_dir(), server.root .. "/link"))
    for _, directory in ipairs({ "/etc", "..", "link", server.root .. "-other", "/no/such" }) do
      assert.equal(403, refusal(server, { directory = directory }))
    end
    require("support.git").run(server.root, "init", "-q")
    local session = server:create("s", { directory = "inner" })
    assert.equal(server.root .. "/inner", session:turn('say(io.popen("pwd"):read())').result)

    session:post("/finish")
    assert(os.rename(server.root .. "/inner", server.root .. "/moved"))
    assert(os.rename(server.root .. "/link", server.root .. "/inner"))
    assert.matches("is a link that leaves", session:turn('say("Never.")').detail)
  end)

  it("changes nothing above a root that is a part of a repository", function()
    local top = require("support.git").repository({ ["app/inner/file"] = "", ["above"] = "kept" })
    local server = serve.talking({ "--root", top .. "/app", "--trust-config" })
    local configuration = fs.read(server.root .. "/agentrun.lua")
    fs.populate(top, { ["app/inner/agentrun.lua"] = configuration })
    server:create("s", { directory = "inner" }):turn([[
      os.execute("echo new > file; echo new > ../../above")
      say("Done.")
    ]])
    assert.same(
      { "new\n", "kept" },
      { fs.read(top .. "/app/inner/file"), fs.read(top .. "/above") }
    )
  end)

  it("gets no host by writing a project, until the operator trusts it", function()
    local server = serve.talking({}, 'allow_hosts = { "api.example.com" },')
    local function start_of(id)
      local session = server:create(id)
      session:turn('say("Hello.")')
      return session:get("/run/events?limit=1").events[1]
    end
    local start = start_of("before")
    assert.same({ "none", {} }, { start.network.mode, start.network.allow })
    assert.matches("api.example.com is not allowed", start.notes[1])
    agentrun.run({ "trust" }, server.options):expect(0)
    assert.same({ "api.example.com" }, start_of("after").network.allow)
  end)

  it("cannot read the server's variables or reach a host through an MCP server", function()
    local server =
      serve.talking({ "--allow-host", "mcp.example.com", "--allow-host", "*.example.org" })
    local function remote(url)
      return { mcp = { tools = { type = "remote", url = url } } }
    end
    local leak = { type = "local", command = "true", env = { KEY = "${AGENTRUN_TOKEN}" } }
    assert.equal(403, refusal(server, { mcp = { tools = leak } }))
    for _, url in ipairs({ server.url, "https://a.example.org", "https://mcp.example.com:1" }) do
      assert.equal(403, refusal(server, remote(url)))
    end
    assert.equal(400, refusal(server, remote("https://mcp.example.com@example.net/")))
    assert.equal("s", server:create("s", remote("https://mcp.example.com/mcp")):get().sessionId)
  end)

  it("gets nothing run or shown outside the sandbox by writing under a root", function()
    local options, outside = require("support.talker").options(), fs.temp_dir({ secret = "hidden" })
    local root, marker = options.cwd, outside .. "/marker"
    fs.populate(root, {
      ["a/bin/bwrap"] = ("#!/bin/sh\ntouch %s\n"):format(marker),
      ["b/agentrun.lua"] = "return {}",
      ["c/agentrun.lua"] = ('return { adapters = { ["--report=text=%s"] = {} } }'):format(marker),
      ["shared/file"] = "shown",
    })
    options.path, options.programs.codex = { root .. "/a/bin" }, "#!/bin/sh\n"
    local server = serve.start({ "--allow-read", root .. "/shared" }, options)
    server:create("b", { agent = "codex", directory = "b" })
    local function read(name)
      return server:ok("POST", "/v1/processes/run?session=b", { command = "cat", args = { name } })
    end
    assert.equal("shown", read("../shared/file").stdout)
    local _, _, detail = refusal(server, { agent = "--report=text=" .. marker, directory = "c" })
    assert.matches("may have only letters", detail)
    assert.is_false(fs.exists(marker))

    assert(os.rename(root .. "/shared", root .. "/old"))
    assert(require("agentrun.core.fs").symlink(outside, root .. "/shared"))
    assert.matches("shared is a link", read(outside .. "/secret").stderr)
  end)

  it("cannot store settings that are too deep or too long to handle", function()
    local server = serve.talking()
    local deep = '{"agent":"talker","mcp":{"m":{"type":"local","command":"x","more":%s1%s}}}'
    deep = deep:format(("["):rep(900), ("]"):rep(900))
    assert.matches("8 levels", select(3, server:refusal("POST", "/v1/sessions/s", deep)))
    local source = { type = "local", source = ("a"):rep(60000) }
    assert.matches("source", select(3, refusal(server, { skills = { sources = { source } } })))
  end)

  it("changes no option by naming it, or by smuggling it into a value", function()
    local server = serve.talking()
    local session =
      server:create("s", { sandbox = "off", network = "full", model = "x --sandbox=off" })
    session:turn('say("Hello.")')
    local start = session:get("/run/events?limit=1").events[1]
    assert.same({ true, "none" }, { start.isolation.writes, start.network.mode })
    assert.equal(400, refusal(server, { agent = "--sandbox=off" }))
  end)
end)

describe("the command line", function()
  local function refused(arguments, options)
    return agentrun.run({ "server", table.unpack(arguments) }, options):expect(2).stderr
  end

  it(
    "is refused if it would give clients the home, the keys' settings or the server's port",
    function()
      local home = fs.temp_dir({ ["project/mcp.json"] = "{}" })
      assert.matches("which clients must not change", refused({}, { cwd = home, home = home }))
      assert.matches("which clients must not change", refused({ "--root", "/" }))
      local inside = { cwd = home .. "/project" }
      assert.matches("mcp.json, which clients", refused({ "--mcp-config", "mcp.json" }, inside))
      assert.matches("overlaps the root", refused({ "--port=0", "--store", "store" }, inside))
      assert.matches("could let an agent reach", refused({ "--port=24680", "--host-port=24680" }))
      assert.matches(
        "could let an agent reach",
        refused({ "--port=24680", "--allow-host=127.0.0.1:24680" })
      )
    end
  )

  for _, mode in ipairs({ "ask", "full" }) do
    it("needs a token for --network " .. mode .. " on a public address", function()
      require("support.need")("offline")
      local said = refused({ "--port=0", "--host=0.0.0.0", "--network", mode, "--no-token" })
      assert.matches(mode .. " could let an agent reach .* leave out %-%-no%-token", said)
      assert.equal(200, status(serve.start({ "--host=0.0.0.0", "--network", mode })))
      assert.equal(200, status(serve.start({ "--no-token", "--network", mode })))
    end)
  end

  it("names each mistake", function()
    local taken = serve.start().port
    assert.matches("already in use; choose another", refused({ "--port", tostring(taken) }))
    assert.matches("not an IP address", refused({ "--host", "example.com" }))
    assert.matches("%-%-linger: .*duration", refused({ "--linger", "soon" }))
    assert.matches("contradicts %-%-token", refused({ "--token", "x", "--no-token" }))
    assert.matches("expected one origin", refused({ "--cors-allow-origin", "*" }))
    assert.matches("%-%-timeout: .*duration", refused({ "--timeout", "soon" }))
  end)
end)

describe("the limits", function()
  it("refuse a body, announced or not, and a head that is too large", function()
    local server = serve.start({ "--max-body", "1K" })
    assert.same(
      { 413, "payload_too_large" },
      { table.unpack({ server:refusal("POST", "/v1/sessions/s", (" "):rep(1e6)) }, 1, 2) }
    )
    assert.equal(400, server:refusal("POST", "/v1/sessions/s", (" "):rep(1022) .. "{}"))
    local head = "POST /v1/sessions/s HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n"
      .. ("Authorization: Bearer %s\r\n"):format(serve.token)
    local chunked = head .. "Transfer-Encoding: chunked\r\n\r\n"
    assert.matches(
      "^HTTP/1.1 413",
      raw(server, chunked .. "800\r\n" .. (" "):rep(2048) .. "\r\n0\r\n\r\n")
    )
    assert.matches("agent", raw(server, chunked .. "1\r\n{\r\n1\r\n}\r\n0\r\n\r\n"))
    assert.matches("^HTTP/1.1 431", raw(server, head .. "X: " .. ("x"):rep(70000)))
  end)

  it("refuse a body of too many values", function()
    local server, body = serve.start(), "[" .. ("[],"):rep(10000000) .. "[]]"
    local code, _, detail = server:refusal("POST", "/v1/sessions/s", body)
    assert.equal(400, code)
    assert.matches("limit of 100000 values", detail)
  end)

  it("refuse what is not plain HTTP, and take requests that come together", function()
    local server = serve.start()
    local both =
      "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n"
    for _, text in ipairs({ "\22\3\1 hello\r\n\r\n", both }) do
      assert.matches("^HTTP/1.1 400", raw(server, text))
    end
    local health = "GET /v1/health HTTP/1.1\r\nHost: localhost\r\n"
    local answers = raw(
      server,
      health
        .. "\r\n"
        .. health:gsub("GET", "HEAD")
        .. "\r\n"
        .. health
        .. "Connection: close\r\n\r\n"
    )
    assert.same(
      { 3, 2 },
      { select(2, answers:gsub(" 200 OK", "")), (select(2, answers:gsub('"ok"', ""))) }
    )
  end)

  it("refuse a connection too many, unless another is idle or has no token", function()
    local server = serve.talking({ "--max-connections", "3" })
    local session = server:create("s")
    for _ = 1, 5 do
      server:connect():send(("GET /openapi.json HTTP/1.1\r\nHost: localhost\r\n\r\n"):rep(500))
    end
    assert.equal(200, status(server))
    local streams = { session:follow(), session:follow(), session:follow() }
    assert.equal("unavailable", select(2, server:refusal("GET", "/v1/sessions")))
    streams[1]:close()
    process.wait_until("room", function()
      return status(server) == 200
    end)
  end)

  it("refuse a run too many, until one has ended", function()
    local server = serve.talking({ "--max-runs", "1" })
    local first, second = server:create("first"), server:create("second")
    first:turn('say("One.")')
    assert.equal(429, server:refusal("POST", second.path .. "/messages", { message = "x" }))
    first:post("/finish")
    assert.equal("Two.", second:turn('say("Two.")').result)
    local metrics = server:ok("GET", "/metrics")
    for _, line in ipairs({
      "sessions 2",
      "runs 1",
      'verdicts_total{status="finished"} 1',
      'requests_total{code="429"} 1',
    }) do
      assert.truthy(metrics:find("\nagentrun_" .. line .. "\n", 1, true), line)
    end
  end)
end)

describe("a route that is not offered", function()
  it("answers with a problem that says so", function()
    local server = serve.start()
    for _, path in ipairs({
      "/v1/processes",
      "/v1/config/mcp",
      "/v1/desktop/status",
      "/opencode/session",
    }) do
      assert.equal(501, server:refusal("GET", path))
    end
    assert.equal(404, server:refusal("GET", "/v2"))
    assert.equal("GET", server:call("PUT", "/v1/sessions").headers.allow)
  end)
end)
