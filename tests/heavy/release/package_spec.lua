-- Builds a clone once, installs it in each way, removes the clone, and runs the real Claude Code.
local agentrun = require("support.agentrun")
local executable = require("support.executable")
local fs = require("support.fs")
local github = require("support.github")
local manual = require("support.manual")
local need = require("support.need")
local release = require("support.release")
local shell = require("support.shell")

local FILES = {
  "bin/agentrun",
  "share/agentrun/apparmor/agentrun-bwrap",
  "share/agentrun/types/agentrun.lua",
  "share/agentrun/types/policies.lua",
  "share/bash-completion/completions/agentrun",
  "share/doc/agentrun/CHANGELOG.md",
  "share/doc/agentrun/README.md",
  "share/doc/agentrun/docs/install.md",
  "share/fish/vendor_completions.d/agentrun.fish",
}

local function sh(folder, script)
  return shell.run("sh", "-ec", 'cd "$0"; ' .. script, folder)
end

local function make()
  need("dpkg")
  local source, folder = release.clone(), fs.temp_dir()
  sh(source, "umask 077; scripts/package; cp build-package/* " .. folder)
  sh(
    source,
    "cmake -B build; cmake --build build -j2; cmake --install build --prefix " .. folder .. "/cmake"
  )
  shell.run("rm", "-r", source)
  sh(folder, "mkdir archive; tar -xzf *.tar.gz -C archive --strip-components 1")
  -- A root of its own has none of the packages that this one depends on.
  sh(
    folder,
    "mkdir -p deb/var/lib/dpkg; dpkg --root deb --log log --force-depends --force-not-root -i *.deb"
  )
  return folder
end

local made
local function folder()
  made = made or make()
  return made
end

for way, prefix in pairs({
  ["cmake --install"] = "/cmake",
  ["the archive"] = "/archive",
  ["the Debian package"] = "/deb/usr",
}) do
  describe("from " .. way, function()
    it("runs the main job", function()
      local binary = folder() .. prefix .. "/bin/agentrun"
      local cwd, server, check = release.job()
      local run = agentrun.run(
        { "claude-code", "--prompt", "Fix it.", "--check", check, "--base-url", server.url },
        {
          binary = binary,
          cwd = cwd,
          path = { need("agents") },
          env = { ANTHROPIC_API_KEY = release.KEY },
        }
      )
      assert.equal("Fixed.", run:expect(0).ending.result)
      assert.equal("bubblewrap", run:first("start").sandbox)
      assert.equal("fixed\n", fs.read(cwd .. "/code"))
    end)

    it("is static and hardened, with every file where its reader looks", function()
      local root = folder() .. prefix
      assert.is_true(executable.is_static(root .. "/bin/agentrun"))
      assert.same(executable.HARDENED, executable.hardening(root .. "/bin/agentrun"))
      for _, file in ipairs(FILES) do
        assert(fs.exists(root .. "/" .. file), file)
      end
      assert.same({}, manual.dead_links(root .. "/share/doc/agentrun"))
      local zsh = prefix == "/deb/usr" and "vendor-completions" or "site-functions"
      assert.matches(
        "^#compdef agentrun\n",
        fs.read(("%s/share/zsh/%s/_agentrun"):format(root, zsh))
      )
      local page = shell.run("env", "-i", "PATH=" .. root .. "/bin:/usr/bin", "man", "agentrun")
      assert.matches("agentrun - run a coding agent", page, 1, true)
      assert.equal("", shell.run("find", root .. "/share", root .. "/bin", "!", "-perm", "-o=r"))
    end)
  end)
end

describe("the packages", function()
  it("match their checksums", function()
    assert.matches("%.tar%.gz: OK", sh(folder(), "sha256sum --check --strict SHA256SUMS"))
  end)

  it("carry the licence, and the notice of each library that is included", function()
    local archive, deb =
      folder() .. "/archive/share/doc/agentrun/", folder() .. "/deb/usr/share/doc/agentrun/"
    assert.equal(fs.read(fs.root .. "/LICENSE"), fs.read(archive .. "LICENSE"))
    assert.matches("The agentrun authors", fs.read(deb .. "copyright"))
    local notices = fs.read(archive .. "NOTICES")
    assert.equal(notices, fs.read(deb .. "NOTICES"))
    -- stylua: ignore
    for _, package in ipairs({
      "liblua5.4-dev", "lua-lpeg-dev", "lua-cjson-dev", "lua-argparse",
      "libpcre2-dev", "libevent-dev",
      "libbrotli-dev",
      "libssl-dev", "libzstd-dev", "zlib1g-dev", "libsqlite3-dev", "libc6-dev",
    }) do
      assert(notices:find(fs.read("/usr/share/doc/" .. package .. "/copyright"), 1, true), package)
    end
    for _, license in ipairs({ "Apache-2.0", "LGPL-2.1" }) do
      assert(notices:find(fs.read("/usr/share/common-licenses/" .. license), 1, true), license)
    end
    assert.matches("link agentrun with your version", notices)
  end)

  it("are refused a library whose licence is unknown", function()
    local _, message = shell.try(fs.root .. "/scripts/cmake/notices", fs.temp_file("", "libz.a"))
    assert.matches("libz.a is from no Debian package", message)
  end)

  it("satisfy lintian", function()
    need("lintian")
    sh(folder(), "lintian --allow-root --fail-on error,warning *.deb")
  end)

  it("leave nothing when dpkg removes them", function()
    local script = "cp -a deb gone; dpkg --root gone --log log --force-not-root -r agentrun >log"
    assert.equal("", sh(folder(), script .. "; find gone -type f ! -path 'gone/var/*'"))
  end)
end)

describe("the action", function()
  it("builds its own source, and runs the main job", function()
    local cwd, server, check = release.job()
    local job = github.job(cwd, {
      HOME = fs.temp_dir(),
      PATH = need("agents") .. ":/usr/bin:/bin",
      TMPDIR = fs.temp_dir(),
    })
    job.action_path = release.clone()
    local result = job:step({
      with = { prompt = "Fix it.", checks = check, options = "--base-url " .. server.url },
      env = { ANTHROPIC_API_KEY = release.KEY },
    })
    assert.equal(0, result.code, result.stdout .. result.stderr)
    assert.equal("Fixed.", result.outputs.result)
    assert.matches("\n+fixed\n", fs.read(result.outputs.patch), 1, true)
  end)
end)
