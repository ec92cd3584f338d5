-- Shared files: `extends`, and submodules under --config-ref.
local agentrun = require("support.agentrun")
local fake = require("support.fake")
local fs = require("support.fs")
local git = require("support.git")
local need = require("support.need")
local shell = require("support.shell")
local site = require("support.site")

local function exec(options, ...)
  need("sandbox")
  return agentrun.run({ "exec", "--format=jsonl", "true", ... }, options)
end

local function extending(...)
  return ('return { extends = { "%s" } }'):format(table.concat({ ... }, '", "'))
end

local function project(...)
  return git.repository({ ["agentrun.lua"] = extending(...) })
end

--- A bare repository with these files, and its commit.
local function published(files)
  local work, bare = git.repository(files), fs.temp_dir() .. "/rules.git"
  git.run(work, "clone", "--quiet", "--bare", work, bare)
  return bare, git.run(work, "rev-parse", "HEAD")
end

local function paths_of(run)
  local paths = {}
  for index, script in ipairs(run:first("start").config) do
    paths[index] = script.path
  end
  return paths
end

describe("extends with a path", function()
  it("applies each file once, before its extender, and keeps the agent from it", function()
    local cwd = git.repository({
      ["agentrun.lua"] = 'return { extends = { "a/a.lua", "b.lua" }, checks = ": own" }',
      ["a/a.lua"] = 'return { extends = "../b.lua", checks = "test -d a" }',
      ["b.lua"] = 'return { checks = ": b" }',
    })
    local run = fake.run(fake.doing("echo >b.lua || true"), {}, { cwd = cwd }):expect(0)
    assert.same({ ": b", "test -d a", ": own" }, run:all("check", "name"))
    assert.same({ cwd .. "/b.lua", cwd .. "/a/a.lua", cwd .. "/agentrun.lua" }, paths_of(run))
    assert.matches("checks", fs.read(cwd .. "/b.lua"))
  end)

  it("gives a project's shared file no more trust than the project has", function()
    local cwd = git.commit(project("b.lua"), { ["b.lua"] = 'return { network = "full" }' })
    local options = { cwd = cwd, home = fs.temp_dir() }
    fake.assert_rejected(exec(options), "config", "b.lua:1", "needs your trust")
    agentrun.run({ "trust" }, options):expect(0)
    exec(options):expect(0)
  end)

  it("reads nothing outside an untrusted project", function()
    local outside = fs.temp_file("return {}", "shared.lua")
    fake.assert_rejected(exec({ cwd = project(outside) }), "config", "needs your trust")
    exec({ cwd = project(outside) }, "--trust-config"):expect(0)
    local cwd = project("link.lua")
    shell.run("ln", "-s", outside, cwd .. "/link.lua")
    fake.assert_rejected(exec({ cwd = cwd }), "config", "link.lua is a link that leaves")
  end)

  it("makes one ceiling of rules and what they extend", function()
    local rules = fs.temp_dir({
      ["rules.lua"] = 'return { extends = "base.lua", allow_hosts = "a.example.com" }',
      ["base.lua"] = 'return { allow_hosts = "b.example.com" }',
    }) .. "/rules.lua"
    local start = exec({}, "--rules", rules):expect(0):first("start")
    assert.same({ "b.example.com", "a.example.com" }, start.network.allow)
    fake.assert_rejected(
      exec({}, "--rules", rules, "--allow-host=c.example.com"),
      "usage",
      "beyond"
    )
  end)

  it("names a cycle, a missing file and what is not pinned", function()
    local cwd = git.commit(project("b.lua"), { ["b.lua"] = extending("agentrun.lua") })
    fake.assert_rejected(exec({ cwd = cwd }), "config", "b.lua:1", "cycle")
    for text, complaint in pairs({
      ["gone.lua"] = "there is no file",
      [".env"] = "neither a .lua file nor a git URL",
      ["https://example.com/rules.git"] = "not pinned",
      ["https://example.com/rules.git#main"] = "not pinned",
      ["https://example.com/rules.git#0123abc"] = "not pinned",
      ["ext::true#" .. ("a"):rep(40)] = "not a git URL",
    }) do
      fake.assert_rejected(exec({ cwd = project(text) }), "config", "agentrun.lua:1", complaint)
    end
  end)

  it("goes 8 deep, and to 32 files", function()
    local files, names = {}, {}
    for number = 1, 33 do
      files[number .. ".lua"] = number < 9 and extending(number + 1 .. ".lua") or "return {}"
      files["flat/" .. number .. ".lua"], names[number] = "return {}", "flat/" .. number .. ".lua"
    end
    local function run(...)
      files["agentrun.lua"] = extending(...)
      return exec({ cwd = fs.temp_dir(files) })
    end
    run("2.lua"):expect(0)
    fake.assert_rejected(run("1.lua"), "config", "8 deep")
    run(table.unpack(names, 2)):expect(0)
    fake.assert_rejected(run(table.unpack(names)), "config", "32 others")
  end)
end)

describe("extends with a git URL", function()
  local SHARED = {
    ["agentrun.lua"] = 'return { extends = "lib/more.lua", checks = require("name") }',
    [".agentrun/name.lua"] = 'return ": shared"',
    ["lib/more.lua"] = 'return { checks = ": more" }',
    ["out.lua"] = extending("../x.lua"),
  }

  it("fetches once, works offline, and uses no cache that was tampered with", function()
    local bare, commit = published(SHARED)
    local address = ("file://%s#%s"):format(bare, commit)
    local home = fs.temp_dir({ [".config/agentrun/agentrun.lua"] = extending(address) })
    local cache = home .. "/.local/state/agentrun/extends/" .. commit
    local run = exec({ home = home }, "--check", "! test -e " .. cache):expect(0)
    assert.same({ ": more", ": shared" }, { table.unpack(run:all("check", "name"), 1, 2) })
    assert.equal(address .. ":agentrun.lua", paths_of(run)[2])
    assert.equal(commit, run:first("start").config[2].commit)

    assert(os.rename(bare, bare .. ".away"))
    exec({ home = home }):expect(0)
    fs.write(cache, (fs.read(cache):gsub(": more", ": less")))
    fake.assert_rejected(exec({ home = home }), "config", "cannot fetch it")
    assert(os.rename(bare .. ".away", bare))
    assert.equal(": more", exec({ home = home }):expect(0):first("check").name)
  end)

  it("rejects a commit or a file that is not there, and a path that leaves", function()
    local bare, commit = published(SHARED)
    for ending, complaint in pairs({
      [("a"):rep(40)] = "no such commit",
      [commit .. ":gone.lua"] = "there is no file",
      [commit .. ":out.lua"] = "outside the repository",
    }) do
      local cwd = project(("file://%s#%s"):format(bare, ending))
      fake.assert_rejected(exec({ cwd = cwd }, "--trust-config"), "config", complaint)
    end
  end)

  it("refuses a commit of over 16 MiB", function()
    local bare, commit = published({ ["agentrun.lua"] = "return {}", big = ("x"):rep(16 << 20) })
    local cwd = project(("file://%s#%s"):format(bare, commit))
    fake.assert_rejected(exec({ cwd = cwd }, "--trust-config"), "config", "exceed 16 MiB")
  end)

  it("uses the user's login over HTTP, and for a project only once it is trusted", function()
    local bare, commit = published(SHARED)
    git.run(bare, "update-server-info")
    local pages = {}
    for name in shell.run("find", bare, "-type", "f"):gmatch("[^\n]+") do
      pages["/rules.git" .. name:sub(#bare + 1)] = { file = name, authorization = "Bearer sesame" }
    end
    local server = site.start({ "git.example.com" }, pages)
    local url = ("http://git.example.com:%d/rules.git"):format(server.port)
    local options = {
      cwd = project(url .. "#" .. commit),
      home = fs.temp_dir({
        [".gitconfig"] = "[http]\nextraHeader = Authorization: Bearer sesame\n",
      }),
    }
    fake.assert_rejected(exec(options), "config", url .. " needs your trust")
    assert.same({}, server:requests())
    fake.assert_rejected(exec({ cwd = options.cwd }, "--trust-config"), "config", "cannot fetch it")

    assert.matches(
      "extends = " .. url,
      agentrun.run({ "trust" }, options):expect(0).stdout,
      1,
      true
    )
    local count = #server:requests()
    assert.same({ ": more", ": shared" }, exec(options):expect(0):all("check", "name"))
    assert.equal(count, #server:requests())
    agentrun.run({ "trust", "--revoke" }, options):expect(0)
    fake.assert_rejected(exec(options), "config", "needs your trust")
  end)
end)

describe("--config-ref", function()
  local function with_submodule(name, files, own)
    local cwd = git.repository(own)
    local add = { "submodule", "--quiet", "add", git.repository(files), name }
    git.run(cwd, "-c", "protocol.file.allow=always", table.unpack(add))
    return git.commit(cwd, {})
  end

  local function checks_at(cwd, ...)
    return exec({ cwd = cwd }, "--config-ref=HEAD", ...):expect(0):all("check", "name")
  end

  it("reads modules in a submodule at the commit that the revision names", function()
    local own = { ["agentrun.lua"] = 'return { checks = require("team.name") }' }
    local cwd = with_submodule(".agentrun/team", { ["name.lua"] = 'return ": old"' }, own)
    git.commit(cwd .. "/.agentrun/team", { ["name.lua"] = 'return ": new"' })
    assert.same({ ": old" }, checks_at(cwd))
    assert.same({ ": new" }, exec({ cwd = cwd }):expect(0):all("check", "name"))
  end)

  it("reads a file in one that is extended, named or linked to, and fails without it", function()
    local shared = { ["lib/base.lua"] = 'return { checks = ": base" }' }
    local cwd = with_submodule(
      "vendor/team",
      shared,
      { ["agentrun.lua"] = extending("vendor/team/lib/base.lua") }
    )
    assert.same({ ": base" }, checks_at(cwd))
    shell.run("ln", "-sf", "vendor/team/lib/base.lua", cwd .. "/agentrun.lua")
    git.commit(cwd, {})
    assert.same({ ": base" }, checks_at(cwd))
    assert.same({ ": base" }, checks_at(cwd, "--config=vendor/team/lib/base.lua"))

    local clone = fs.temp_dir()
    git.run(cwd, "clone", "--quiet", cwd, clone)
    local run = exec({ cwd = clone }, "--config-ref=HEAD")
    fake.assert_rejected(run, "config", "vendor/team", "git submodule update --init")
  end)
end)
