-- agentrun mcp, and its logins in a run, against a server whose refresh tokens rotate.
local agentrun = require("support.agentrun")
local certificate = require("support.certificate")
local fs = require("support.fs")
local hosts = require("support.hosts")
local json = require("agentrun.core.json")
local need = require("support.need")
local oauth = require("support.oauth")
local probe = require("support.probe_agent")
local samples = require("support.samples")
local shell = require("support.shell")
local tables = require("agentrun.base.tables")

-- `mcp METHOD [PATH]` prints the status of a request through the gateway.
local CLIENT = [[
mcp() {
  curl -s -o /dev/null -w '%{http_code} ' -d '{"method":"'$1'"}' \
    -H "Authorization: $(grep -o 'Bearer [^"]*' "$TASK")" \
    "$(grep -o 'http://[^"]*/mcp/\?' "$TASK")${2:-}" >>statuses
}
pause() { touch "$1"; until [ -e "$1.done" ]; do sleep 0.02; done; }
]]

local server, user

local function config(fields)
  local servers = { docs = tables.merge({ url = server.url }, fields or {}) }
  return "--mcp-config=" .. fs.temp_file(json.encode({ mcpServers = servers }))
end

local function start(script, fields, arguments)
  local options = tables.merge(user, { cwd = fs.temp_dir() })
  return probe.start(CLIENT .. script, { config(fields), table.unpack(arguments or {}) }, options),
    options.cwd
end

local function statuses(script, ...)
  local run = start(script, ...):wait():expect(0)
  return fs.read(run.cwd .. "/statuses"), run
end

local function rejection(...)
  return start("", ...):wait():expect(2).ending.detail
end

local function record_file()
  return shell.run("find", user.home, "-name", "login.json")
end

local function edit_record(changes)
  fs.write(record_file(), json.encode(tables.merge(json.decode(fs.read(record_file())), changes)))
end

local function expire()
  edit_record({ issued_ms = 0, expires_ms = 3600000 })
end

local function sign_in()
  oauth.login({ server.url }, user):expect(0)
end

local function state()
  local run = agentrun.run({ "mcp", "ls", "--json", config() }, user):expect(0)
  return json.decode(run.stdout)[1].state
end

local function during(job, cwd, name, action)
  job:wait_until(name, function()
    return fs.exists(cwd .. "/" .. name)
  end)
  action()
  fs.write(("%s/%s.done"):format(cwd, name), "")
end

before_each(function()
  need("agents")
  server, user = oauth.start(), { home = fs.temp_dir() }
end)

describe("agentrun mcp", function()
  it("signs in by name, keeps the record private, and has it revoked at logout", function()
    assert.equal("signed_out", state())
    local run = oauth.login({ "docs", config() }, user):expect(0)
    assert.not_matches("token-1", run.stdout .. run.stderr, 1, true)
    assert.equal("600", shell.run("stat", "-c", "%a", record_file()))
    assert.equal("signed_in", state())
    assert.matches("signed in +http", agentrun.run({ "mcp", "ls" }, user).stdout)
    agentrun.run({ "mcp", "logout", server.url .. "/" }, user):expect(0)
    assert.same({ "signed_out", true }, { state(), server:control().is_revoked })
    agentrun.run({ "mcp", "logout", server.url }, user):expect(2)
  end)

  it("opens $BROWSER", function()
    local programs = { browser = '#!/bin/sh\nexec curl -sL "$1"' }
    local options = tables.merge(user, { programs = programs, env = { BROWSER = "browser" } })
    agentrun.run({ "mcp", "login", server.url }, options):expect(0)
  end)

  it("takes a pasted address, but only that of this sign-in", function()
    local job, address = oauth.begin({ server.url }, user)
    local last = oauth.redirect_of(address)
    assert.matches("not the sign%-in", shell.run("curl", "-s", (last:gsub("state=", "state=0"))))
    job:send(last:gsub("state=", "state=0") .. "\n" .. last:gsub("callback", "other") .. "\n")
    job:send("  " .. last .. "\r\n")
    assert.equal(2, select(2, job:wait():expect(0).stderr:gsub("not this sign%-in's", "")))
  end)

  it("keeps what the server says as text", function()
    server:control({ refusal = { error = "denied", error_description = "\27]0;title\7\nnext" } })
    assert.matches(
      "(denied: ?]0;title??next)",
      oauth.login({ server.url }, user):expect(1).stderr,
      1,
      true
    )
    for _, endpoint in ipairs({ "javascript:void(0)", server.origin .. "/\27[2J", 7 }) do
      server:control({ metadata = { authorization_endpoint = endpoint } })
      assert.matches("not a plain https", oauth.login({ server.url }, user):expect(1).stderr)
    end
  end)

  it("goes to a private address only if the user has named it", function()
    local issued = certificate.issue({ "auth.example.com" })
    hosts.add("auth.example.com")
    server, user.env = oauth.start(issued), { SSL_CERT_FILE = issued.ca_file }
    local host = "auth.example.com:" .. server.tls_port
    local function refusal()
      return oauth.login({ server.url }, user):expect(1).stderr
    end
    for _, field in ipairs({ "authorization", "token", "registration" }) do
      server:control({ metadata = { [field .. "_endpoint"] = "https://" .. host .. "/" } })
      assert.matches("--allow-host " .. host, refusal(), 1, true)
    end
    server:control({ metadata = {}, issuer = "https://" .. host })
    assert.matches("is a private address", refusal())
    local allowed = { server.url, "--allow-host", host }
    assert.matches("TLS", oauth.login(allowed, { home = user.home }):expect(1).stderr)
    oauth.login(allowed, user):expect(0)
    expire()
    assert.equal("200 ", (statuses("mcp list")))
  end)

  it("opens a record of version 1", function()
    samples.install("mcp-1", user.home .. "/.local/state/agentrun/mcp", user.home)
    local listed = agentrun.run({ "mcp", "ls" }, user):expect(0).stdout
    assert.matches("signed in +https://mcp.example.com/mcp", listed)
  end)

  it("leaves a newer agentrun's record alone", function()
    sign_in()
    edit_record({ version = 2 })
    assert.matches("a newer agentrun", rejection())
    oauth.login({ server.url }, user):expect(1)
    agentrun.run({ "mcp", "logout", server.url }, user):expect(2)
    assert.equal("unreadable", state())
  end)
end)

describe("a run with a remote MCP server", function()
  it("says the command that signs in", function()
    local remedy = "the MCP server docs needs a sign-in; run agentrun mcp login " .. server.url
    assert.equal(remedy, rejection())
  end)

  for _, backend in ipairs({ "bubblewrap", "landlock" }) do
    it("has the token added for its URL only, and cannot read it, on " .. backend, function()
      need(backend == "landlock" and "landlock" or "sandbox")
      sign_in()
      local script = ('mcp list; mcp list /other; (env; cat "$TASK" %s) >seen || true'):format(
        record_file()
      )
      local seen, run = statuses(script, nil, { "--backend", backend, "--allow-read", user.home })
      assert.equal("200 403 ", seen)
      assert.not_matches("token-1", fs.read(run.cwd .. "/seen") .. run.stdout, 1, true)
    end)
  end

  it("lends the login to no other URL, no other Host and no project without trust", function()
    sign_in()
    assert.matches("needs a sign%-in", rejection({ url = server.url .. "?tenant=b" }))
    assert.matches("cannot have the header host", rejection({ headers = { host = "example.com" } }))
    user.cwd = fs.temp_dir({
      ["agentrun.lua"] = 'return { mcp_config = "mcp.json" }',
      ["mcp.json"] = json.encode({ mcpServers = { docs = { url = server.url } } }),
    })
    assert.matches("needs your trust", probe.run("", {}, user):expect(2).ending.detail)
    assert.not_matches("Bearer", table.concat(server:control().seen))
    agentrun.run({ "trust" }, user):expect(0)
    probe.run("", {}, user):expect(0)
    assert.matches("Bearer", table.concat(server:control().seen))
  end)

  it("follows a redirect that adds a slash, and no other", function()
    server:control({ path = "/mcp/" })
    sign_in()
    assert.equal("200 ", (statuses("mcp list")))
    local other = oauth.start()
    server:control({ location = other.url .. "/" })
    assert.matches("HTTP 307", start("mcp list"):wait():expect(1).ending.detail)
    assert.same({}, other:control().seen)
  end)

  it("suits servers that have no initialize", function()
    sign_in()
    assert.equal("404 200 ", (statuses("mcp initialize; mcp list")))
    local modern = [[grep -qm1 server/discover; echo '{"id":2,"result":{}}'; sleep 600]]
    local listed =
      json.encode({ mcpServers = { new = { command = "sh", args = { "-c", modern } } } })
    probe.run("", { "--mcp-config", fs.temp_file(listed) }):expect(0)
  end)

  it("refreshes under way, also a token that is turned down, and stops at logout", function()
    sign_in()
    local job, cwd = start("mcp a; pause 1; mcp b; pause 2; mcp c; mcp d; pause 3; mcp e")
    during(job, cwd, "1", expire)
    during(job, cwd, "2", function()
      server:control({ is_stale = true })
    end)
    during(job, cwd, "3", function()
      os.remove(record_file())
    end)
    assert.matches("run agentrun mcp login", job:wait():expect(0).stdout)
    assert.equal("200 200 401 200 401 ", fs.read(cwd .. "/statuses"))
    assert.equal(2, server:control().refreshes)
  end)

  it("names the remedy if the agent's first request is turned down", function()
    sign_in()
    local job, cwd = start("pause 1; mcp a; sleep 600")
    during(job, cwd, "1", function()
      server:control({ is_revoked = true })
    end)
    local detail = job:wait():expect(1).ending.detail
    assert.matches("turned down the login; run agentrun mcp login " .. server.url, detail, 1, true)
  end)

  it("keeps the login when a refresh fails", function()
    sign_in()
    expire()
    server:control({ is_down = true })
    assert.matches("HTTP 503", rejection())
    server:control({ is_down = false, is_revoked = true })
    assert.matches("invalid_grant.*run agentrun mcp login", rejection())
    assert.equal("expired", state())
    server:control({ is_revoked = false })
    assert.equal("200 ", (statuses("mcp list")))
    assert.equal("signed_in", state())
  end)

  it("refreshes once among fifty", function()
    sign_in()
    statuses("mcp list") -- It writes the settings that the fifty share.
    expire()
    local words, jobs = { "probe", "--prompt=Go.", "--no-history", config() }, {}
    local lock = assert(io.open(record_file():match("^(.*)/")))
    assert(require("agentrun.core.fs").try_lock(lock))
    for index = 1, 50 do
      jobs[index] = agentrun.start(words, user)
    end
    jobs[1]:wait_until("all fifty waited for the lock", function()
      return select(2, shell.run("ps", "-eo", "args"):gsub("__refresher", "")) >= 50
    end)
    lock:close()
    for _, job in ipairs(jobs) do
      assert.equal("200 ", fs.read(job:wait():expect(0).cwd .. "/statuses"))
    end
    local final = server:control()
    assert.same({ 1, 0, "signed_in" }, { final.refreshes, final.reuses, state() })
  end)
end)
