-- The workspace routes of agentrun serve, and the inspector's page for them.
local browser = require("support.browser")
local fs = require("support.fs")
local json = require("agentrun.core.json")
local need = require("support.need")
local oauth = require("support.oauth")
local serve = require("support.serve")
local shell = require("support.shell")
local socket = require("socket")
local tables = require("agentrun.base.tables")
local workspace = require("support.workspace")

--- A server whose one root is the desk's checkout, and the path of that checkout's workspace.
local function serve_desk(files)
  local desk = workspace.desk(files)
  desk:run({ "trust" })
  local path = "/v1/workspaces/" .. desk:json("up").id
  return desk, serve.start({}, desk:settings()), path
end

local function roots_listed(server)
  return tables.collect(server:ok("GET", "/v1/workspaces").workspaces, function(each)
    return each.root
  end)
end

describe("the workspace routes", function()
  it("reach only the workspaces under the server's roots", function()
    local desk, server, path = serve_desk()
    local other = desk:worktree("shop-next")
    local other_path = "/v1/workspaces/" .. other:json("up").id
    assert.same({ desk.cwd }, roots_listed(server))

    local unknown = { server:refusal("GET", "/v1/workspaces/--help") }
    assert.equal(404, unknown[1])
    for _, route in ipairs({
      { "GET", "" },
      { "PUT", "/ports/3000" },
      { "DELETE", "/ports/3000" },
      { "POST", "/stop" },
      { "POST", "/start" },
      { "POST", "/recreate" },
      { "DELETE", "" },
    }) do
      local method, tail = table.unpack(route)
      assert.same(unknown, { server:refusal(method, other_path .. tail) })
      assert.equal(401, server:refusal(method, path .. tail, nil, { authorization = false }))
      server:ok(method, path .. tail)
    end
    assert.same({}, roots_listed(server))
    assert.equal("running", other:json("show").state)
  end)

  it("lose sight of a checkout that has become a link out of the roots", function()
    local desk = workspace.desk()
    desk:order("up"):expect(0)
    local server =
      serve.start({ "--root", desk.home .. "/src" }, desk:settings({ cwd = desk.home }))
    assert.same({ desk.cwd }, roots_listed(server))
    shell.run("mv", desk.cwd, desk.home .. "/moved")
    shell.run("ln", "-s", desk.home .. "/moved", desk.cwd)
    assert.same({}, roots_listed(server))
  end)

  it("publish on the loopback only, whatever is asked", function()
    local desk, server, path = serve_desk()
    desk:serve(3000, "shop")
    desk:publish(3000, "--at", "127.0.0.2")
    local wish = { address = "127.0.0.3", host_port = 8080 }
    local published = server:ok("PUT", path .. "/ports/3000?at=127.0.0.3", wish)
    assert.equal("127.0.0.1", published.address)
    assert.not_equal(8080, published.host_port)
    assert.equal("shop", workspace.fetch("127.0.0.1:" .. published.host_port))
    for _, port in ipairs({ "0", "65536", "--at", "0x50", "1.5" }) do
      assert.equal(400, server:refusal("PUT", path .. "/ports/" .. port))
    end
  end)

  it("spare an active run unless they are forced", function()
    local desk, server, path = serve_desk()
    local job = desk:stay("echo in")
    for _, route in ipairs({ { "POST", "/stop" }, { "POST", "/recreate" }, { "DELETE", "" } }) do
      local status, _, detail = server:refusal(route[1], path .. route[2])
      assert.equal(409, status)
      assert.matches("^a run is active", detail)
      assert.not_matches("%-%-force", detail)
    end
    assert.is_true(job:running())
    server:ok("POST", path .. "/stop", { force = true })
    assert.not_equal(0, job:wait().code)
  end)

  it("tell what a service has been given, and what one that crashed has written", function()
    local desk, server, path = serve_desk()
    desk
      :order("start", "--env", "SHOP=1", "--allow-read", "/usr/share", "--", "sleep", "600")
      :expect(0)
    desk:order("start", "--service", "bad", "--", "sh", "-c", "echo broken; exit 3"):expect(0)
    local shown = server.job:wait_until("the crash", function()
      local now = server:ok("GET", path)
      return now.attention[1] and now
    end)
    assert.same({ "SHOP" }, shown.variables)
    assert.same({ { path = "/usr/share", access = "read" } }, shown.mounts)
    assert.equal("the service bad exited with 3; see its log", shown.attention[1].message)
    assert.matches("broken", server:ok("GET", path .. "/services/bad/log").text)
    assert.equal(404, server:refusal("GET", path .. "/services/other/log"))
  end)

  it("count shared memory and a file with several names once", function()
    local desk, server, path = serve_desk()
    local script = [[
      head -c 8M /dev/urandom >~/a; for name in b c d; do ln ~/a ~/$name; done
      held=$(head -c 20M /dev/zero | tr '\0' x)
      for fork in 1 2 3; do (sleep 600; :) & done
      echo in]]
    desk:stay(script)
    local all = server:ok("GET", "/v1/workspaces")
    assert.near(8 << 20, all.workspaces[1].disk_bytes, 4 << 20)
    assert.near(40 << 20, server:ok("GET", path).memory_bytes, 25 << 20)
    assert.is_true(all.host.disk_used_bytes <= all.host.disk_bytes - all.host.disk_available_bytes)
  end)

  it("start a workspace with the server's trust, and tell of a port that is taken", function()
    local desk = workspace.desk({ ["agentrun.lua"] = 'return { allow_read = { "/usr/share" } }' })
    local path = "/v1/workspaces/" .. desk:json("up", "--trust-config").id
    local server = serve.start({ "--trust-config" }, desk:settings())
    local port = server:ok("PUT", path .. "/ports/3000").host_port
    assert.is_true(server:ok("GET", path).ports[1].is_open)
    assert.same({}, server:ok("GET", "/v1/workspaces").workspaces[1].attention)
    server:ok("POST", path .. "/stop")
    local other = assert(socket.bind("127.0.0.1", port))
    server:ok("POST", path .. "/start")
    assert.is_false(server:ok("GET", path).ports[1].is_open)
    other:close()
    assert.is_true(server:ok("POST", path .. "/recreate").ports[1].is_open)
  end)

  it("do not recreate a workspace that would reach the server", function()
    local desk, server, path = serve_desk()
    local function recreate_with(port)
      fs.write(desk.cwd .. "/agentrun.lua", ("return { host_ports = { %d } }"):format(port))
      desk:run({ "trust" }):expect(0)
      return server:call("POST", path .. "/recreate")
    end
    assert.equal(403, recreate_with(server.port).status)
    assert.same({ 5432 }, recreate_with(5432).json.host_ports)
  end)
end)

describe("the workspaces page", function()
  it("keeps a half-typed port when another card goes", function()
    local desk = workspace.desk()
    desk:order("up"):expect(0)
    desk:worktree("shop-next"):order("up"):expect(0)
    local server =
      serve.start({ "--root", desk.home .. "/src" }, desk:settings({ cwd = desk.home }))
    local first = server:ok("GET", "/v1/workspaces").workspaces[1]
    local page = browser.open(server.url .. "/ui/#token=" .. serve.token)
    page:click("nav a", "Workspaces")
    page:type(".workspace + .workspace [name=port]", "30")
    server:ok("DELETE", "/v1/workspaces/" .. first.id)
    page:miss(".workspace + .workspace")
    assert.equal("30", page:eval("return document.activeElement.value"))
  end)

  local SETTINGS = [[return {
    env = { DATABASE_URL = "a-hidden-value" }, allow_read = { "/usr/share" },
    mcp_config = { "mcp.json" }, %s
  }]]

  it("shows each MCP server's state, and signs in by redirect or by a pasted address", function()
    need("agents")
    local servers = {
      docs = { url = oauth.start().url },
      tracker = { url = oauth.start().url },
      keyed = { url = "https://mcp.example.com/mcp", headers = { Authorization = "${HOME}" } },
    }
    local _, server, path = serve_desk({
      ["agentrun.lua"] = SETTINGS:format(""),
      ["mcp.json"] = json.encode({ mcpServers = servers }),
    })
    assert.equal(404, server:refusal("POST", path .. "/mcp/other/login"))
    local page = browser.open(server.url .. "/ui/#token=" .. serve.token)
    page:click("nav a", "Workspaces")
    page:see(".mcp [data-key=keyed]", "Has its own header")
    local function begin(name)
      page:see((".mcp [data-key=%s]"):format(name), "Not signed in")
      page:click(("[aria-label='Sign in to %s']"):format(name))
      page:see("dialog a", "Continue at 127.0.0.1")
      return page:eval("return document.querySelector('dialog a').href")
    end

    assert.matches("is signed in", shell.run("curl", "-sL", begin("docs")))
    page:see(".mcp [data-key=docs]", "Signed in")
    page:miss("dialog")

    local last = oauth.redirect_of(begin("tracker"))
    page:type("dialog input", "x" .. browser.ENTER)
    page:see("dialog .problem", "not this sign-in's")
    page:eval("document.querySelector('dialog input').value = ''")
    page:type("dialog input", last .. browser.ENTER)
    page:see(".mcp [data-key=tracker]", "Signed in")
  end)

  it("shows a workspace, publishes its port, and recreates, stops and removes it", function()
    local desk, server = serve_desk({
      ["agentrun.lua"] = SETTINGS:format(""),
      ["mcp.json"] = '{"mcpServers": {"handbook": {"command": "true"}}}',
    })
    desk:serve(3000, "shop")
    local job = desk:stay("echo kept >~/note; echo in")
    local page = browser.open(server.url .. "/ui/#token=" .. serve.token)
    page:click("nav a", "Workspaces")
    assert.matches("memory%s+[%d.]+ .iB%s+of [%d.]+ .iB", page:see("[aria-label='The host']"))
    local card = page:see(".workspace", "Running")
    for _, text in ipairs({ "exec", "web3000", "/usr/share", "DATABASE_URL", "handbook" }) do
      assert.truthy(card:find(text, 1, true), text)
    end
    assert.not_matches("a%-hidden%-value", card)
    page:see("button:disabled", "Remove")
    page:click("[aria-label='The log of web3000']")
    page:see("dialog .log")
    page:click("dialog button", "Close")

    page:click("[aria-label='Publish port 3000']")
    local endpoint = page:see(".panel a")
    assert.equal("shop", workspace.fetch(endpoint))
    page:click("button", "Unpublish")
    page:click("dialog button", "Unpublish")
    page:miss(".panel a")
    assert.is_nil(workspace.fetch(endpoint))

    page:click(".workspace button", "Stop")
    page:see("dialog", "This ends 1 active run")
    page:click("dialog button", "Stop")
    page:see(".workspace .state", "Stopped")
    job:wait()

    fs.write(desk.cwd .. "/agentrun.lua", SETTINGS:format('workspace_idle = "5m"'))
    desk:run({ "trust" }):expect(0)
    page:see(".attention", "recreate")
    page:click(".workspace button", "Recreate")
    page:click("dialog button", "Recreate")
    page:see(".workspace", "stops after 5m")
    page:miss(".attention li")
    assert.equal("kept\n", fs.read(desk:json("show").home .. "/note"))

    page:click(".workspace button", "Remove")
    page:see("dialog", desk.cwd)
    page:click("dialog button", "Remove")
    page:see(".blank", "No workspaces yet")
    assert.same({}, desk:json("ls").workspaces)
  end)
end)
