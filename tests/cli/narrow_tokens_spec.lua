-- --host-auth with methods and paths: real clients in a sandbox, against a mock of GitHub.
local agentrun = require("support.agentrun")
local fs = require("support.fs")
local git = require("support.git")
local need = require("support.need")
local shell = require("support.shell")
local site = require("support.site")
local tmux = require("support.tmux")

local HOST, ISSUES = "api.github.com", "/repos/acme/app/issues"
local READ = ("GET %s%s/**=GITHUB_TOKEN"):format(HOST, ISSUES)
local TOKEN, OTHER = "token-0123456789", "other-0123456789"

--- Runs a script. Also gives what the server saw, as "METHOD PATH TOKEN".
local function exec(options, script, given)
  need("sandbox")
  given = given or {}
  local server = site.start({ HOST }, given.pages or {})
  local home = fs.temp_dir({ ["ca.pem"] = fs.read(server.ca_file) })
  local arguments = { "exec", table.unpack(options) }
  table.move({ "--", "sh", "-c", script }, 1, 4, #arguments + 1, arguments)
  local run = agentrun.run(arguments, {
    home = home,
    cwd = fs.temp_dir(given.files or {}),
    env = { SSL_CERT_FILE = home .. "/ca.pem", GITHUB_TOKEN = TOKEN, OTHER = OTHER },
  })
  local seen = {}
  for index, request in ipairs(server:requests()) do
    local token = (request.headers.authorization or "none"):match("(%l+)[-%d]*$")
    seen[index] = ("%s %s %s"):format(request.method, request.path, token)
  end
  return run, seen
end

local function curl(path, flags)
  return ("curl -gsS --path-as-is %s 'https://%s%s'; echo\n"):format(flags or "", HOST, path)
end

--- Each case is a path, curl's flags, and the refusal's code unless it is to reach the server.
local function check(options, cases)
  local script, codes, passed = "", {}, {}
  for _, case in ipairs(cases) do
    script = script .. curl(case[1], case[2])
    table.insert(case[3] and codes or passed, case[3] or case[1]:match("[^?]*"))
  end
  local run, seen = exec(options, script)
  local refused, reached = {}, {}
  for code in run:expect(0).stdout:gmatch('"error":{"type":"([%l_]+)"') do
    refused[#refused + 1] = code
  end
  for index, line in ipairs(seen) do
    reached[index] = line:match("^%u+ ([^? ]*)%S* token$") or line
  end
  assert.same(passed, reached)
  assert.same(codes, refused)
  return run
end

describe("a narrow token", function()
  local OUT, ODD = "out_of_scope", "ambiguous_request"

  for _, backend in ipairs({ "bubblewrap", "landlock" }) do
    it("reads one repository's issues and nothing else, under " .. backend, function()
      need(backend == "landlock" and backend or "sandbox")
      local options = { "--host-auth", READ }
      if backend == "landlock" then
        options = { "--backend", backend, table.unpack(options) }
      end
      local run = check(options, {
        { ISSUES },
        { ISSUES .. "?state=open&labels=a%2Fb&method=x" },
        { ISSUES .. "/1/comments/", "-I" },
        { ISSUES .. "/a%20b" },
        { ISSUES, "-d title=x", OUT },
        { ISSUES .. "-private", "", OUT },
        { "/repos/acme/other/issues", "", OUT },
        { "/repos/acme/app", "", OUT },
      })
      local rule = ("--host-auth 'POST %s%s=GITHUB_TOKEN' would"):format(HOST, ISSUES)
      assert.matches(rule, run.stdout, 1, true)
      assert.matches(rule, run.stderr, 1, true)
    end)
  end

  it("is not added to what a server could read differently", function()
    check({ "--host-auth", READ }, {
      { ISSUES .. "/1.json" },
      { ISSUES .. "/../keys", "", ODD },
      { ISSUES .. "/%2e%2E/keys", "", ODD },
      { ISSUES .. "/%252e%252e/keys", "", ODD },
      { ISSUES .. "//1", "", ODD },
      { ISSUES .. "/1;a=b", "", ODD },
      { ISSUES .. "/1%2Fa", "", OUT },
      { ISSUES .. "/1%2ejson", "", OUT },
      { ISSUES .. "/%EF%BC%8E%EF%BC%8E/keys", "", OUT },
      { ISSUES, "-H 'X-GitHub-Api-Version: 2022-11-28'" },
      { ISSUES, "-H 'X-HTTP-Method-Override: DELETE'", ODD },
      { ISSUES, "-H 'x_original_url: /user'", ODD },
      { ISSUES .. "?a=1&%5Fmethod=DELETE", "", ODD },
      { ISSUES, "-X GET -d a=1", ODD },
      { ISSUES, "-H 'Host: other.example.com'", "wrong_host" },
      { ISSUES, "--request-target https://" .. HOST .. "/user", "bad_request" },
      { ISSUES, "-H 'Connection: upgrade' -H 'Upgrade: websocket'", "websocket" },
    })
  end)

  it("is not added to a body that names another method", function()
    local path, json = ISSUES .. "/7/comments", "-H 'Content-Type: application/json' -d "
    local as_git = "-H 'Content-Type: application/x-git-upload-pack-request'"
    check({ "--host-auth", ("post,put %s%s/*/comments=GITHUB_TOKEN"):format(HOST, ISSUES) }, {
      { path, "-d body=_method" },
      { path, "-d 'a=1&_method=DELETE'", ODD },
      { path, "-H 'Transfer-Encoding: chunked' -d .method=DELETE", ODD },
      { path, json .. [['{"body":"a&_method=b","method":1}']] },
      { path, json .. [['{"\u005fmethod":"DELETE"}']], ODD },
      { path, "-H 'Content-Encoding: gzip' -d a=1", ODD },
      { path, "-H 'Content-Encoding: gzip' -d 0000 " .. as_git },
      { path, "-F body=_method" },
      { path, "-F _method=DELETE", ODD },
      { ISSUES .. "/7/8/comments", "-d a=1", OUT },
    })
  end)

  it("judges each of several requests that are sent at once", function()
    need("python3")
    local client = ([[
import http.client, os, urllib.parse
proxy = urllib.parse.urlparse(os.environ["HTTPS_PROXY"])
link = http.client.HTTPSConnection(proxy.hostname, proxy.port)
link.set_tunnel("%s")
link.connect()
head = "GET %%s HTTP/1.1\r\nHost: %s\r\n\r\n"
link.sock.sendall((head %% "%s" + head %% "/user").encode())
print(link.sock.makefile().read())
]]):format(HOST, HOST, ISSUES)
    local keeps_alive = { raw = "HTTP/1.1 204 No Content\r\n\r\n" }
    local given = { files = { ["client.py"] = client }, pages = { [ISSUES] = keeps_alive } }
    local run, seen = exec({ "--host-auth", READ }, "python3 client.py", given)
    assert.same({ "GET " .. ISSUES .. " token" }, seen)
    assert.matches(OUT, run.stdout)
  end)

  it("lets git clone one repository, and no other", function()
    local origin, pages = git.repository({ ["a.txt"] = "cloned" }), {}
    git.run(origin, "update-server-info")
    for name in shell.run("find", origin .. "/.git", "-type", "f"):gmatch("[^\n]+") do
      local page = { file = name, authorization = "Bearer " .. TOKEN }
      pages["/app" .. name:sub(#origin + 6)], pages["/other" .. name:sub(#origin + 6)] = page, page
    end
    local script = "for r in app other; do git clone -q https://%s/$r; cat $r/a.txt; done; true"
    local options = { "--host-auth", "GET " .. HOST .. "/app/**=GITHUB_TOKEN" }
    local run = exec(options, script:format(HOST), { pages = pages }):expect(0)
    assert.equal("cloned", run.stdout)
    assert.matches("GET " .. HOST .. "/other/info/refs=GITHUB_TOKEN", run.stderr, 1, true)
  end)

  it("yields to a more precise rule, and leaves the rest of an allowed host bare", function()
    -- stylua: ignore
    local _, seen = exec({
      "--host-auth", HOST .. "/a/b%2Fc=OTHER", "--host-auth", HOST .. "/a/x/**=OTHER",
      "--host-auth", HOST .. "/a/**=GITHUB_TOKEN", "--allow-host", HOST,
    }, curl("/a/b%2Fc") .. curl("/a/x/1") .. curl("/a/y") .. curl("/b"))
    assert.same({ "GET /a/b%2Fc other", "GET /a/x/1 other", "GET /a/y token", "GET /b none" }, seen)
  end)

  it("names the missing rule once in the events", function()
    local run = exec({ "--format", "jsonl", "--host-auth", READ }, curl("/user"):rep(2))
    assert.same({ "host_auth" }, run:all("notice", "code"))
    assert.same({ HOST .. ":443" }, run:first("start").network.allow)
  end)

  local project = "return { allow_hosts = { %q }, host_auth = { ['GET %s/user'] = 'OTHER' } }"
  local in_project = { files = { ["agentrun.lua"] = project:format(HOST, HOST) } }
  local both = curl(ISSUES) .. curl("/user")

  it("can come from a trusted project", function()
    local _, seen = exec({ "--trust-config" }, both, in_project)
    assert.same({ "GET " .. ISSUES .. " none", "GET /user other" }, seen)
  end)

  it("cannot be widened by that project", function()
    local run, seen = exec({ "--trust-config", "--host-auth", READ }, both, in_project)
    assert.same({ "GET " .. ISSUES .. " token" }, seen)
    assert.matches("is not used", run.stderr)
  end)

  it("is rejected if its rule is not clear", function()
    for rule, expected in pairs({
      ["FETCH " .. HOST] = "expected methods among",
      [HOST .. "/a*"] = "a whole segment",
      [HOST .. "/**/a"] = "only for its end",
      [HOST .. "/a?b=c"] = "no query",
      [HOST .. "/a/../b"] = "as it is sent",
      ["https://" .. HOST] = "expected HOST",
    }) do
      local run = agentrun.run({ "exec", "--host-auth", rule .. "=HOME", "--", "true" })
      assert.matches(expected, run:expect(125).stderr, 1, true)
    end
  end)
end)

it("tells of a refusal in a whole line while a command has the terminal", function()
  need("sandbox")
  local server = site.start({ HOST }, {})
  local terminal = tmux.open({ env = { SSL_CERT_FILE = server.ca_file, GITHUB_TOKEN = TOKEN } })
  local command = "agentrun exec --host-auth '%s' -- sh -c 'curl -so x https://%s/user; read x'"
  terminal:run(command:format(READ, HOST))
  terminal:wait_for("no rule allows.*would")
  assert.equal("0", terminal:state("#{cursor_x}"))
end)
