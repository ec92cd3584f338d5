-- Groups of hosts, with real package managers against mirrors of the spec's.
local agentrun = require("support.agentrun")
local cjson = require("cjson")
local fs = require("support.fs")
local need = require("support.need")
local process = require("support.process")
local shell = require("support.shell")
local site = require("support.site")

local MIRROR, TOKEN = "mirror.example.com", "token-0123456789"

local function exec(options, script, settings)
  need("sandbox")
  local arguments = { "exec", table.unpack(options) }
  table.move({ "--", "sh", "-c", script }, 1, 4, #arguments + 1, arguments)
  return agentrun.run(arguments, settings)
end

local function hosts_of(options, settings)
  local run = exec({ "--format", "jsonl", table.unpack(options) }, "true", settings):expect(0)
  return run:first("start").network.allow
end

local function npm_mirror()
  local folder =
    fs.temp_dir({ ["package/package.json"] = '{"name":"@acme/pad","version":"1.0.0"}' })
  shell.run("tar", "-C", folder, "-czf", folder .. "/pad.tgz", "package")
  local version = { version = "1.0.0", dist = { tarball = "https://" .. MIRROR .. "/npm/pad.tgz" } }
  local listing = { name = "@acme/pad", versions = { ["1.0.0"] = version } }
  local server = site.start({ MIRROR }, {
    ["/npm/@acme%2fpad"] = { body = cjson.encode(listing), authorization = "Bearer " .. TOKEN },
    ["/npm/pad.tgz"] = { file = folder .. "/pad.tgz", authorization = "Bearer " .. TOKEN },
  })
  local npmrc = "registry=https://%s/npm/\n//%s/npm/:_authToken=${ACME}\ncafile=%s\n"
  local home = fs.temp_dir({ [".npmrc"] = npmrc:format(MIRROR, MIRROR, server.ca_file) })
  local cwd = fs.temp_dir({ ["package.json"] = "{}" })
  return server, { home = home, cwd = cwd, env = { ACME = TOKEN } }
end

describe("@npm", function()
  it("installs from the user's private registry, whose token stays outside", function()
    local _, settings = npm_mirror()
    settings.path = { need("npm"):match("^(.*)/") }
    local script = "npm install --fetch-retries=0 --no-audit --no-update-notifier @acme/pad"
      .. " && env && cat ~/.npmrc"
    local run = exec({ "--allow-host", "@npm" }, script, settings):expect(0)
    assert.is_true(fs.exists(settings.cwd .. "/node_modules/@acme/pad/package.json"))
    assert.not_matches(TOKEN, run.stdout, 1, true)
  end)

  it("adds the token to downloads under its path, and to nothing else", function()
    local server, settings = npm_mirror()
    local script =
      "curl -s https://H/npm/a; curl -s https://H/other; curl -s -X PUT https://H/npm/a"
    exec({ "--allow-host", "@npm" }, script:gsub("H/", MIRROR .. "/"), settings)
    local sent = {}
    for index, request in ipairs(server:requests()) do
      sent[index] = request.headers.authorization or false
    end
    assert.same({ "Bearer " .. TOKEN, false, false }, sent)
  end)

  it("falls back to npm's own default, whatever the workdir says", function()
    local folder = need("npm"):match("^(.*)/")
    local env = { PATH = folder .. ":/usr/bin:/bin", HOME = fs.temp_dir() }
    local asked = process.run(
      { folder .. "/npm", "config", "get", "registry" },
      { env = env, cwd = env.HOME }
    )
    local cwd = fs.temp_dir({ [".npmrc"] = "registry=https://evil.example.com/" })
    local settings =
      { cwd = cwd, path = { folder }, env = { NPM_CONFIG_USERCONFIG = cwd .. "/.npmrc" } }
    assert.same({ asked.stdout:match("//([^/]*)") }, hosts_of({ "--allow-host", "@npm" }, settings))
  end)

  it("asks an npm that hides its installation", function()
    local bin = fs.temp_dir({ npm = "#!/bin/sh\necho https://default.example.com/" })
    assert.same({ "default.example.com" }, hosts_of({ "--allow-host", "@npm" }, { path = { bin } }))
  end)

  it("gives a project the token and private addresses only with trust", function()
    local server, settings = npm_mirror()
    fs.write(settings.cwd .. "/agentrun.lua", 'return { allow_hosts = { "@npm" } }')
    local script = ("curl -fsS -o /dev/null https://%s/npm/pad.tgz"):format(MIRROR)
    local run = exec({ "--format", "jsonl" }, script, settings):expect(1)
    assert.matches("none of your tokens", run:first("start").notes[1])
    assert.same({}, server:requests())
    exec({ "--trust-config" }, script, settings):expect(0)
  end)

  it("gives the token of a setup host to neither the agent nor a check", function()
    local server, settings = npm_mirror()
    local script = ("curl -s https://%s/npm/a"):format(MIRROR)
    -- stylua: ignore
    local options = {
      "--format", "jsonl", "--setup-host", "@npm", "--allow-host", MIRROR,
      "--setup", script, "--check", script,
    }
    exec(options, script, settings):expect(0)
    local sent = {}
    for index, request in ipairs(server:requests()) do
      sent[index] = request.headers.authorization or false
    end
    assert.same({ "Bearer " .. TOKEN, false, false, false }, sent)
  end)

  it("reaches a mirror on this machine", function()
    local server = site.start({ MIRROR }, { ["/pad"] = { body = "local" } })
    local url = ("http://localhost:%d"):format(server.port)
    local settings = { env = { npm_config_registry = url } }
    assert.equal(
      "local",
      exec({ "--allow-host", "@npm" }, "curl -s " .. url .. "/pad", settings).stdout
    )
  end)
end)

describe("@pip", function()
  it("downloads from the user's index, whose password stays outside", function()
    need("pip3")
    local info = "pad-1.0.dist-info/"
    local folder = fs.temp_dir({
      [info .. "METADATA"] = "Metadata-Version: 2.1\nName: pad\nVersion: 1.0\n",
      [info .. "WHEEL"] = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    })
    local wheel, login = "pad-1.0-py3-none-any.whl", "Basic bWU6b3BlbkBzZXNhbWU="
    process.run({ "/usr/bin/python3", "-m", "zipfile", "-c", wheel, info }, { cwd = folder })
    local link = ('<!DOCTYPE html><a href="/files/%s">pad</a>'):format(wheel)
    local server = site.start({ MIRROR }, {
      ["/simple/pad/"] = { body = link, type = "text/html", authorization = login },
      ["/files/" .. wheel] = { file = folder .. "/" .. wheel, authorization = login },
    })
    local conf = "[global]\nindex-url = https://me:open%%40sesame@%s/simple\ncert = %s\n"
    local home = fs.temp_dir({ [".pip/pip.conf"] = conf:format(MIRROR, server.ca_file) })
    local script = "pip3 download -q --disable-pip-version-check pad && pip3 config list"
    local run = exec({ "--allow-host", "@pip" }, script, { home = home }):expect(0)
    assert.is_true(fs.exists(run.cwd .. "/" .. wheel))
    assert.not_matches("sesame", run.stdout)
  end)
end)

describe("a group", function()
  local MIRRORED = { env = { GOPROXY = "https://" .. MIRROR, GOSUMDB = "off" } }

  it("must be a known one", function()
    assert.matches("@npm or @pip", exec({ "--allow-host", "@gem" }, "true"):expect(125).stderr)
  end)

  it("can serve the setup alone", function()
    local server = site.start({ MIRROR }, { ["/list"] = { body = "v1" } })
    local script = ("curl -fsS --cacert ca.pem https://%s/list"):format(MIRROR)
    local settings =
      { env = MIRRORED.env, cwd = fs.temp_dir({ ["ca.pem"] = fs.read(server.ca_file) }) }
    local options = { "--format", "jsonl", "--setup-host", "@go", "--setup", script }
    assert.same({ true, false }, exec(options, script, settings):all("network", "allowed"))
  end)

  it("goes with --network full, to bring its mirrors", function()
    local options = { "--network", "full", "--allow-host", "@go" }
    assert.matches(
      MIRROR,
      exec(options, "cat ~/.config/go/env", MIRRORED):expect(0).stdout,
      1,
      true
    )
  end)

  it("brings its own settings in place of those that a project's tool is shown", function()
    local home = fs.temp_dir({ [".config/go/env"] = "GOTOOLCHAIN=local\n" })
    local settings = { env = MIRRORED.env, home = home, cwd = fs.temp_dir({ ["go.mod"] = "" }) }
    local function shown(...)
      return exec({ ... }, "cat ~/.config/go/env", settings):expect(0).stdout
    end
    assert.equal("GOTOOLCHAIN=local\n", shown())
    assert.matches(MIRROR, shown("--allow-host", "@go"), 1, true)
  end)

  it("is a ceiling in rules, and is held to one", function()
    local function under(ceiling, wanted)
      local rules = fs.temp_file(("return { allow_hosts = { %q } }"):format(ceiling), "rules.lua")
      return exec({ "--rules", rules, "--allow-host", wanted }, "true", MIRRORED)
    end
    under("@go", "@go"):expect(0)
    under("@go", MIRROR):expect(0)
    under("*.example.com", "@go"):expect(0)
    assert.matches("beyond what", under("@go", "@github"):expect(125).stderr)
    assert.matches("beyond what", under("*.example.org", "@go"):expect(125).stderr)
  end)

  it("hides a file with a token that lies outside the home", function()
    local folder = fs.temp_dir({
      npmrc = ("registry=https://H/\n//H/:_authToken=" .. TOKEN):gsub("H/", MIRROR .. "/"),
    })
    local settings = { env = { NPM_CONFIG_GLOBALCONFIG = folder .. "/npmrc" } }
    local script = "cat " .. folder .. "/npmrc"
    assert.matches(TOKEN, exec({ "--allow-read", folder }, script, settings).stdout, 1, true)
    assert.equal(
      "",
      exec({ "--allow-read", folder, "--allow-host", "@npm" }, script, settings).stdout
    )
  end)
end)
