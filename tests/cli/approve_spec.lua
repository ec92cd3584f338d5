-- Hosts that are approved while a run goes on. The spec's site is also the company's proxy, so a
-- name that resolves to nothing here still leads to it, as a public host would.
local acp = require("support.acp")
local agentrun = require("support.agentrun")
local browser = require("support.browser")
local conversation = require("support.conversation")
local fs = require("support.fs")
local hosts = require("support.hosts")
local need = require("support.need")
local process = require("support.process")
local serve = require("support.serve")
local site = require("support.site")
local tables = require("agentrun.base.tables")
local talker = require("support.talker")
local tmux = require("support.tmux")

local HOST = "docs.example.com"
local ADDRESS = HOST .. ":80"
local STATE = "/.local/state/agentrun"
local ASK = { "--network", "ask" }

local function get(host)
  return ("curl -sp -o /dev/null -w '%%{http_connect} ' http://%s/"):format(host or HOST)
end

local function prompt(command)
  return ("say('got ' .. io.popen(%q):read('a'))"):format(command)
end

local function setting()
  need("sandbox")
  need("offline")
  local server = site.start({ HOST }, { ["/"] = { body = "hello" } }, { unlisted = true })
  local options = talker.options()
  options.home, options.env = fs.temp_dir(), { https_proxy = "http://127.0.0.1:" .. server.port }
  return options, server
end

local function start(options, arguments)
  return conversation.start(tables.concat({ "talker" }, arguments), options)
end

--- Has the agent run a command, replies to its question if any, and gives its output.
local function try(talk, command, reply)
  talk:say(prompt(command))
  if reply then
    talk:reply(reply)
  end
  return (talk:next("exchange_end").result:match("^got (.-)%s*$"))
end

local function allow(options, ...)
  return agentrun.run({ "allow", ... }, { cwd = options.cwd, home = options.home })
end

local function exec(options, arguments, command)
  return agentrun.run(tables.concat({ "exec" }, arguments, { "--", "sh", "-c", command }), options)
end

for _, backend in ipairs({ "bubblewrap", "landlock" }) do
  describe("a host under " .. backend, function()
    local function on_backend(arguments)
      need(backend == "landlock" and "landlock" or "sandbox")
      return tables.concat({ "--backend", backend }, arguments)
    end

    it("is allowed once, for the run, or not at all", function()
      local options, server = setting()
      local talk = start(options, on_backend(ASK))
      talk:say(prompt(get()))
      local asked = talk:next("permission_request")
      assert.same({ "host", ADDRESS }, { asked.kind, asked.summary })
      assert.same({}, server:requests())
      talk:send({ type = "permission", id = asked.id, reply = "once" })
      assert.matches("got 200", talk:next("exchange_end").result)

      assert.equal(
        "200 200 200",
        try(talk, ("%s & "):rep(3):format(get(), get(), get()) .. "wait", "run")
      )
      assert.equal("403", try(talk, get("other.example.com"), "reject"))
      assert.equal("403 200", try(talk, get("other.example.com") .. ";" .. get()))
      local run = talk:finish():expect(0)
      assert.same({ "once", "run", "reject" }, run:all("permission", "reply"))
      assert.equal("", allow(options, "--list").stdout)
    end)

    it("is given from another terminal, and not from inside", function()
      local options = setting()
      local live = options.home .. STATE .. "/live"
      fs.mkdir(live)
      local shown = { "--allow-read", options.home .. STATE, "--allow-read", agentrun.binary }
      local talk = start(options, on_backend(shown))
      local id = talk:next("start").run_id
      local inside = ("XDG_STATE_HOME=%s/.local/state %s allow %s %s 2>&1;"):format(
        options.home,
        agentrun.binary,
        HOST,
        id
      )
      assert.matches("cannot write.*403$", try(talk, inside .. get()))
      assert.matches(id, allow(options, HOST):expect(0).stdout, 1, true)
      assert.equal("200", try(talk, get()))
      assert.same({ "command" }, talk:finish():expect(0):all("permission", "by"))
      assert.same({}, fs.list(live))
    end)
  end)
end

describe("a question about a host", function()
  it("is not asked where there is nobody, and ends when the user leaves", function()
    local options = setting()
    assert.equal("403 ", exec(options, ASK, get()).stdout)
    local talk = start(options, ASK)
    talk:say(prompt(get()))
    talk:next("permission_request")
    assert.same({ "end_of_input" }, talk:finish():all("permission", "by"))
  end)

  it("is remembered for one project, until that is taken back", function()
    local options = setting()
    local talk = start(options, ASK)
    assert.equal("200", try(talk, get(), "always"))
    talk:finish()
    assert.equal(ADDRESS .. "\n", allow(options, "--list").stdout)
    assert.equal("200 ", exec(options, ASK, get()).stdout)
    assert.equal("403 ", exec(options, {}, get()).stdout)
    assert.equal("403 ", exec(tables.merge(options, { cwd = fs.temp_dir() }), ASK, get()).stdout)
    allow(options, "--remove", HOST):expect(0)
    assert.equal("403 ", exec(options, ASK, get()).stdout)
  end)

  it("leaves a newer agentrun's list alone", function()
    local options = { cwd = fs.temp_dir(), home = fs.temp_dir() }
    allow(options, "--always", HOST):expect(0)
    local folder = options.home .. STATE .. "/hosts/"
    local file = folder .. fs.list(folder)[1]
    fs.write(file, '{"version":2}')
    assert.matches("newer agentrun", allow(options, "--always", HOST):expect(2).stderr)
    assert.equal('{"version":2}', fs.read(file))
  end)

  it("comes before the lookup, and opens no private address", function()
    local options = setting()
    hosts.add("inner.example.com")
    local talk = start(options, ASK)
    assert.equal("403", try(talk, get("inner.example.com"), "run"))
    assert.equal("403", try(talk, get("127.0.0.2") .. " --noproxy ''"))
    assert.matches("private address", allow(options, "localhost"):expect(2).stderr)
    local run = talk:finish()
    assert.same({ "inner.example.com:80" }, run:all("permission_request", "summary"))
    assert.same({ "private_address", "not_allowed" }, run:all("network", "reason"))
  end)

  it("is one of a few in a flood, and agentrun allow answers them", function()
    local options = setting()
    local talk = start(options, ASK)
    talk:say(prompt("for n in 1 2 3 4 5 6 7 8 9; do " .. get("h$n.example.com") .. " & done; wait"))
    assert.matches("too many hosts", talk:next("notice").message)
    allow(options, "*.example.com"):expect(0)
    assert.equal(8, select(2, talk:next("exchange_end").result:gsub("200", "")))
    assert.equal(8, #talk:finish():all("permission_request"))
  end)

  it("does not count as idling", function()
    local talk = start(setting(), tables.concat(ASK, { "--idle-timeout", "2" }))
    talk:say(prompt("(sleep 3; touch waited) & " .. get()))
    process.wait_until("the limit has passed", function()
      return fs.exists(talk.cwd .. "/waited")
    end)
    talk:reply("once")
    assert.matches("got 200", talk:next("exchange_end").result)
    talk:finish():expect(0)
  end)

  it("stays within the rules", function()
    local options = setting()
    local rules = fs.temp_file('return { network = "ask", allow_hosts = { "a.example.com" } }')
    allow(options, "--always", HOST):expect(0)
    local talk = start(options, { "--rules", rules })
    assert.equal("403 200", try(talk, get() .. ";" .. get("a.example.com")))
    assert.matches("is beyond what", allow(options, HOST):expect(2).stderr)
    assert.same({}, talk:finish():all("permission_request"))
    local closed = { "--rules", fs.temp_file('return { network = "custom" }') }
    assert.matches("ask is weaker", exec(options, tables.concat(ASK, closed), "true").stderr)
  end)

  it("is put to the terminal of a command, which never sees the answer", function()
    local options = setting()
    fs.write(options.cwd .. "/job", get() .. '; echo; read -r line; echo "read $line"')
    local terminal = tmux.open(options)
    terminal:run("agentrun exec --network ask -- sh job")
    terminal:wait_for("connect to docs%.example%.com:80\n.*Enter:")
    terminal:type("o\r")
    terminal:wait_for("200")
    terminal:type("mine\r")
    terminal:wait_for("read mine")
  end)

  it("is put to the terminal of a headless run", function()
    local options = setting()
    fs.populate(options.home .. "/bin", options.programs)
    fs.write(options.cwd .. "/task", prompt(get()))
    local terminal = tmux.open(tables.merge(options, { path = options.home .. "/bin" }))
    terminal:run("agentrun talker --network ask <task")
    terminal:wait_for("connect to docs%.example%.com:80\n.*Enter:")
    terminal:type("r\r")
    terminal:wait_for("allowed for this run.*got 200.*ready%$")
    terminal:run("agentrun talker <task")
    terminal:wait_for("agentrun allow docs%.example%.com.*got 403.*ready%$")
  end)

  it("is put to an agent's own screen by default, unless rules close the network", function()
    local options = setting()
    local adapter = "{ supports = { interactive = true }, map_line = function() end, "
      .. "command = function() return { 'sh', 'job' } end }"
    fs.write(options.cwd .. "/agentrun.lua", ("return { adapters = { own = %s } }"):format(adapter))
    fs.write(options.cwd .. "/job", get() .. '; echo; read -r line; echo "read $line"')
    local terminal = tmux.open(options)
    terminal:run("agentrun own")
    terminal:wait_for("asks to connect to%s+docs%.example%.com:80\n")
    allow(options, HOST):expect(0)
    terminal:wait_for("200")
    terminal:type("mine\r")
    terminal:wait_for("read mine.*ready%$")
    terminal:run("agentrun own --rules " .. fs.temp_file("return { allow_hosts = {} }"))
    terminal:wait_for("403")
  end)

  it("is put to an editor", function()
    local client = acp.start(tables.concat({ "talker" }, ASK), (setting()))
    local turn = client:begin_prompt(client:open(), prompt(get()))
    local asked = client:next("session/request_permission")
    assert.matches(ADDRESS, asked.params.toolCall.title, 1, true)
    local outcome = { outcome = "selected", optionId = "run" }
    client:send({ id = asked.id, result = { outcome = outcome } })
    client:await(turn)
    assert.matches("got 200", client:said())
  end)

  it("is put to the inspector, even where tools ask nothing", function()
    local server = serve.talking(ASK, nil, { env = setting().env })
    local session = server:create("s", { permissionMode = "bypass" })
    local page = browser.open(server.url .. "/ui/#token=" .. serve.token)
    page:click("#sidebar a[href$='/s']")
    session:say(prompt(get()))
    page:see(".request", ADDRESS)
    page:miss(".requests.moving")
    page:click(".request button", "For this run")
    page:see(".said", "got 200")
  end)
end)

describe("agentrun allow", function()
  it("says what is missing", function()
    local options = { cwd = fs.temp_dir(), home = fs.temp_dir() }
    assert.matches("name a host", allow(options):expect(2).stderr)
    assert.matches("not a valid host", allow(options, "https://" .. HOST):expect(2).stderr)
    assert.matches("no run is under way", allow(options, HOST):expect(2).stderr)
    assert.matches("no run 12ab", allow(options, HOST, "12ab"):expect(2).stderr)
  end)

  it("needs an id among several runs, and respects --network none", function()
    local options = setting()
    local open = start(options, { "--read-only" }):next("start").run_id
    local closed = start(options, { "--read-only", "--network", "none" }):next("start").run_id
    assert.matches("several runs", allow(options, HOST):expect(2).stderr)
    assert.matches("--network none", allow(options, HOST, closed):expect(2).stderr, 1, true)
    allow(options, HOST, open:sub(-7)):expect(0)
  end)
end)
