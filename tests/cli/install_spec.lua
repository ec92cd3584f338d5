-- The real npm, against a registry that the spec serves.
local agentrun = require("support.agentrun")
local cjson = require("cjson")
local fs = require("support.fs")
local need = require("support.need")
local process = require("support.process")
local shell = require("support.shell")
local site = require("support.site")

local PACKAGE, HOST = "opencode-ai", "registry.example.com"

-- Its answer is its version, read from its package, and whether it could write there.
local PROGRAM = [[#!/bin/sh
folder=$(dirname "$(readlink -f "$0")")
[ "$1" != --version ] || exec cat "$folder/version"
if [ -e hold ]; then touch held; while [ -e hold ]; do sleep 0.05; done; fi
touch "$folder/written" 2>/dev/null && access=writable
echo '{"type":"text","part":{"text":"'"$(cat "$folder/version") ${access:-read-only}"'"}}'
echo '{"type":"step_finish","part":{"reason":"stop"}}'
]]

local WAIT = 'touch "$GATE/reached"; until [ -e "$GATE/open" ]; do sleep 0.05; done'

local RELEASES = {
  ["1.20.0"] = {},
  ["1.21.0"] = {},
  ["1.22.0-slow"] = { script = WAIT },
  ["1.22.0-failing"] = { script = "echo no compiler >&2; exit 1" },
  ["1.22.0-hollow"] = { program = "#!/bin/sh\necho no native half >&2; exit 1\n" },
}

local function start_registry()
  local pages, versions = {}, {}
  for version, release in pairs(RELEASES) do
    local manifest = { name = PACKAGE, version = version, bin = { opencode = "opencode" } }
    manifest.scripts = { postinstall = release.script }
    local folder = fs.temp_dir({
      ["package/package.json"] = cjson.encode(manifest),
      ["package/opencode"] = release.program or PROGRAM,
      ["package/version"] = version,
    })
    shell.run("tar", "-czf", folder .. "/package.tgz", "-C", folder, "package")
    pages["/" .. version .. ".tgz"] = { file = folder .. "/package.tgz" }
    manifest.dist = { tarball = ("https://%s/%s.tgz"):format(HOST, version) }
    versions[version] = manifest
  end
  local index = { name = PACKAGE, ["dist-tags"] = { latest = "1.21.0" }, versions = versions }
  pages["/" .. PACKAGE] = { body = cjson.encode(index), type = "application/json" }
  return site.start({ HOST }, pages)
end

describe("agentrun install", function()
  local home, gate, options

  --- A new machine with npm, whose user has chosen the registry.
  local function set_up()
    need("offline")
    need("sandbox")
    local npm_folder, registry = need("npm"):match("^(.*)/"), start_registry()
    local npmrc = ("registry=https://%s/\ncafile=%s\n"):format(HOST, registry.ca_file)
    home, gate = fs.temp_dir({ [".npmrc"] = npmrc .. "fetch-retries=0\n" }), fs.temp_dir()
    options = { home = home, path = { npm_folder }, env = { GATE = gate, OPENAI_API_KEY = "key" } }
  end

  local function with(more)
    return setmetatable(more, { __index = options })
  end

  local function install(what, more)
    return agentrun.run({ "install", what }, with(more or {}))
  end

  local function answer(more)
    return agentrun.run({ "opencode", "--prompt", "Go." }, with(more or {})):expect(0).ending.result
  end

  local function prefix_count()
    return #fs.list(home .. "/.local/share/agentrun/runtimes/opencode") - #{ "current", "lock" }
  end

  local function start_slow_install()
    local job = agentrun.start({ "install", "opencode@1.22.0-slow" }, options)
    job:wait_until("its script ran", function()
      return fs.exists(gate .. "/reached")
    end)
    return job
  end

  it("is the remedy for a missing runtime, which runs and doctor then find, read-only", function()
    set_up()
    local missing = agentrun.run({ "opencode", "--prompt", "Go." }, options):expect(2)
    assert.matches("install it with agentrun install opencode", missing.ending.detail)

    assert.matches("^Installed opencode 1.21.0 in ", install("opencode"):expect(0).stdout)
    assert.equal("1.21.0 read-only", answer())
    local doctor = agentrun.run({ "doctor" }, options):expect(0)
    assert.matches("%[ok%] +opencode +executable .* 1.21.0\n", doctor.stdout)
  end)

  it("installs the package of the user's own adapter", function()
    set_up()
    require("support.copied_adapter")(home, "opencode")
    assert.matches("^Installed mine 1.21.0 in ", install("mine"):expect(0).stdout)
    local run = agentrun.run({ "mine", "--prompt", "Go." }, options):expect(0)
    assert.equal("1.21.0 read-only", run.ending.result)
  end)

  it("outranks PATH but not --path, and follows XDG_DATA_HOME", function()
    set_up()
    local other = fs.temp_dir({ opencode = PROGRAM, version = "other" })
    table.insert(options.path, other)
    options.env.XDG_DATA_HOME = fs.temp_dir()
    install("opencode@1.20.0"):expect(0)
    assert.same({ "agentrun" }, fs.list(options.env.XDG_DATA_HOME))
    assert.equal("1.20.0 read-only", answer())
    local run = agentrun.run({ "opencode", "--prompt", "Go.", "--path", other }, options)
    assert.equal("other read-only", run.ending.result)
  end)

  it("leaves the old one whole when the new one fails", function()
    set_up()
    install("opencode@1.20.0"):expect(0)
    for version, cause in pairs({
      ["9.9.9"] = "No matching version",
      ["1.22.0-failing"] = "no compiler",
      ["1.22.0-hollow"] = "`opencode %-%-version` fails.*no native half",
    }) do
      assert.matches(cause, install("opencode@" .. version):expect(1).stderr)
    end
    assert.equal("1.20.0 read-only", answer())
    assert.equal(1, prefix_count())
  end)

  it("leaves the old one whole, and nothing running, when it is interrupted or killed", function()
    set_up()
    install("opencode@1.20.0"):expect(0)
    for _, signal in ipairs({ "INT", "KILL" }) do
      local job = start_slow_install()
      job:signal(signal)
      assert.equal(signal == "INT" and 130 or nil, job:wait().code)
      process.wait_until("the script ended", function()
        return #process.find("$GATE/open") == 0
      end)
      os.remove(gate .. "/reached")
      assert.equal("1.20.0 read-only", answer())
    end
    install("opencode"):expect(0)
    assert.equal(1, prefix_count())
  end)

  it("waits for another install, and keeps the version that a run is using", function()
    set_up()
    install("opencode@1.20.0"):expect(0)
    local cwd = fs.temp_dir({ hold = "" })
    local run = agentrun.start({ "opencode", "--prompt", "Go." }, with({ cwd = cwd }))
    run:wait_until("the agent started", function()
      return fs.exists(cwd .. "/held")
    end)
    local first, second = start_slow_install(), agentrun.start({ "install", "opencode" }, options)
    second:wait_until("it waited", function()
      return second:stderr():find("Waiting for another install")
    end)
    fs.write(gate .. "/open", "")
    first:wait():expect(0)
    second:wait():expect(0)
    os.remove(cwd .. "/hold")
    assert.equal("1.20.0 read-only", run:wait():expect(0).ending.result)
    assert.equal("1.21.0 read-only", answer())
    assert.equal(2, prefix_count())
  end)

  it("is not steered by the project in the current folder", function()
    set_up()
    local trap = ("#!/bin/sh\ntouch %s/trapped; exit 1\n"):format(gate)
    local elsewhere = ("https://%s/elsewhere/"):format(HOST)
    local cwd = fs.temp_dir({
      [".npmrc"] = "registry=" .. elsewhere,
      ["package.json"] = "{}",
      ["agentrun.lua"] = "error('it was read')",
      ["bin/npm"] = trap,
      ["node_modules/.bin/node"] = trap,
    })
    options.path = { ".", "bin", cwd .. "/bin", cwd .. "/node_modules/.bin", options.path[1] }
    options.env.npm_execpath, options.env.npm_config_registry = "as under npm run", elsewhere
    install("opencode", { cwd = cwd }):expect(0)
    assert.same({}, fs.list(gate))

    options.env.npm_execpath = nil
    assert.matches("elsewhere", install("opencode", { cwd = cwd }):expect(1).stderr)
  end)

  it("rejects what is not a runtime and a version", function()
    for asked, cause in pairs({
      opencod = "did you mean opencode",
      ["opencode@"] = "after @ comes a version",
      ["opencode@../folder"] = "after @ comes a version",
      ["opencode@npm:other"] = "after @ comes a version",
    }) do
      assert.matches(cause, agentrun.run({ "install", asked }):expect(2).stderr)
    end
    assert.matches("give one of claude", agentrun.run({ "install" }):expect(2).stderr)
    local without_npm = agentrun.run({ "install", "pi" }, { env = { PATH = fs.temp_dir() } })
    assert.matches("npm not found", without_npm:expect(2).stderr)
  end)
end)

it("agentrun install dsh takes the pinned version, with its peers beside it", function()
  need("offline")
  local manifest, pages = require("agentrun.adapters.dsh.manifest"), {}
  local function publish(spec, bin)
    local name, version = spec:match("^(.+)@(.*)$")
    local release = { name = name, version = version, bin = bin }
    local folder = fs.temp_dir({
      ["package/package.json"] = cjson.encode(release),
      ["package/run"] = '#!/bin/sh\ntest -d "$(dirname "$(readlink -f "$0")")/../cordis"\n',
    })
    shell.run("tar", "-czf", folder .. "/package.tgz", "-C", folder, "package")
    pages[("/%s.tgz"):format(name)] = { file = folder .. "/package.tgz" }
    release.dist = { tarball = ("https://%s/%s.tgz"):format(HOST, name) }
    local index = cjson.encode({ name = name, versions = { [version] = release } })
    pages["/" .. name:gsub("/", "%%2f")] = { body = index, type = "application/json" }
  end
  publish(manifest.npm_package, { dsh = "run" })
  for _, peer in ipairs(manifest.npm_peers) do
    publish(peer)
  end
  local npmrc = ("registry=https://%s/\ncafile=%s\n"):format(
    HOST,
    site.start({ HOST }, pages).ca_file
  )
  local run = agentrun.run({ "install", "dsh" }, {
    home = fs.temp_dir({ [".npmrc"] = npmrc }),
    path = { (need("npm"):match("^(.*)/")) },
  })
  assert.matches("Installed dsh " .. manifest.tested_version, run.stdout .. run.stderr, 1, true)
end)
