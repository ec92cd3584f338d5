local agentrun = require("support.agentrun")
local fs = require("support.fs")
local git = require("support.git")
local probe = require("support.probe_agent")
local process = require("support.process")
local shell = require("support.shell")

local IDENTITY = "[user]\nname = Tester\nemail = tester@example.com\n"
local KEY = "ghp_" .. ("a1B2c3"):rep(6)

local function user(settings)
  return fs.temp_dir({ [".gitconfig"] = IDENTITY .. (settings or "") })
end

local function run(cwd, script, arguments, options)
  options = options or {}
  options.cwd, options.home = cwd, options.home or user()
  return probe.run(script, { "--branch=work", table.unpack(arguments or {}) }, options)
end

local function branches(cwd)
  return git.run(cwd, "for-each-ref", "--format=%(refname:short)", "refs/heads")
end

local function subjects(cwd)
  return git.run(cwd, "log", "--reverse", "--format=%s", "main..work")
end

local function commit(name, text)
  return ("echo %s > %s; git add -A; git commit -qm 'Write %s'\n"):format(text, name, name)
end

describe("--branch", function()
  for _, backend in ipairs({ "bubblewrap", "landlock" }) do
    it("commits the judged tree and touches nothing else, on " .. backend, function()
      local cwd = git.repository({ a = "old\n", gone = "", [".gitignore"] = "deps\nout\n" })
      fs.populate(cwd, { a = "mine\n", untracked = "", ["deps/lib"] = "lib\n" })
      git.run(cwd, "add", "a")
      local index = fs.read(cwd .. "/.git/index")
      local script =
        "test ! -e untracked && cat deps/lib >> a; chmod +x a; rm gone; ln -s a link; touch out"
      local check = "touch report"
      local result =
        run(cwd, script, { "--check", check, "--backend", backend, "--model=m1" }):expect(0)

      assert.equal(index, fs.read(cwd .. "/.git/index"))
      assert.equal("mine\n", fs.read(cwd .. "/a"))
      assert.equal("main", git.run(cwd, "branch", "--show-current"))
      local listing = git.run(cwd, "ls-tree", "--format=%(objectmode) %(path)", "work")
      assert.equal("100644 .gitignore\n100755 a\n120000 link", listing)
      assert.equal("old\nlib", git.run(cwd, "show", "work:a"))
      assert.matches(
        "^Tester\nAgentrun%-Runtime: %S+\nAgentrun%-Model: m1\nAgentrun%-Run: %d+%-",
        git.run(cwd, "log", "-1", "--format=%an%n%(trailers)", "work")
      )
      assert.equal(git.run(cwd, "rev-parse", "work"), result:first("delivery").commit)
      assert.equal("work", result.ending.branch)
      git.run(cwd, "fsck", "--strict")
    end)

    it("keeps the agent's commits, on " .. backend, function()
      local cwd = git.repository({ a = "" })
      local script = commit("b", "draft") .. commit("b", "final")
      local result = run(cwd, script, { "--policy=no_secrets", "--backend", backend }):expect(0)
      assert.equal("Write b\nWrite b", subjects(cwd))
      assert.is_true(result:first("delivery").kept_commits)
    end)
  end

  for what, case in pairs({
    ["do not lead to the judged tree"] = { commit("b", "x") .. "touch c", "do not lead" },
    ["held a secret"] = { commit("b", KEY) .. commit("b", "x"), "holds a secret, in b" },
    ["held an ignored file"] = {
      "git add -f mine; git commit -qm Oops; git rm -q --cached mine\n" .. commit("b", "x"),
      "holds mine, which git ignores",
    },
    ["held what a policy refuses"] = {
      commit("barred", "x") .. "rm barred\n" .. commit("b", "x"),
      "policy forbid_paths",
    },
  }) do
    it("makes one commit if the agent's " .. what, function()
      local cwd = git.repository({ [".gitignore"] = "mine\n" })
      fs.write(cwd .. "/mine", "private\n")
      local result = run(cwd, case[1], { "--policy=forbid_paths=barred" }):expect(0)
      assert.matches(case[2], table.concat(result:all("notice", "message")))
      assert.matches("^Do the task[^\n]*$", subjects(cwd))
      assert.not_matches(KEY, git.run(cwd, "cat-file", "--batch-all-objects", "--batch"))
    end)
  end

  it("takes the old files from git as they were checked out", function()
    local cwd = git.repository({
      [".gitattributes"] = "*.bat text eol=crlf\n",
      ["src/run.bat"] = "a\nb\n",
      ["src/same"] = "same\n",
      set = "old\n",
      ["src/gone"] = "gone\n",
    })
    local script = [[
      cd src; printf 'c\r\n' >>run.bat; touch same; echo more >>../set; rm gone ../.git/index
    ]]
    local patch = fs.temp_dir() .. "/patch"
    local arguments = { "--setup=echo new >set; git add -A", "--patch", patch }
    local result = run(cwd, script, arguments):expect(0)
    assert.equal(3, #result:first("changes").files)
    for _, lines in ipairs({ "\n-gone\n", "\n a\r\n b\r\n+c\r\n", "\n new\n+more\n" }) do
      assert.matches(lines, fs.read(patch), 1, true)
    end
    assert.equal("a\nb\nc", git.run(cwd, "show", "work:src/run.bat"))
  end)

  it("works with TMPDIR in /dev/shm", function()
    if not require("agentrun.base.files").is_folder("/dev/shm") then
      return pending("there is no /dev/shm")
    end
    local cwd = git.repository({ a = "old\n" })
    run(cwd, "echo new >a", {}, { env = { TMPDIR = "/dev/shm" } }):expect(0)
    assert.equal("new", git.run(cwd, "show", "work:a"))
  end)

  it("is not moved by what the user does meanwhile, and overwrites no branch", function()
    local cwd, meeting = git.repository({ a = "old\n" }), fs.temp_dir()
    local script = ("touch %s/up; until [ -e %s/go ]; do sleep 0.05; done; cp a b"):format(
      meeting,
      meeting
    )
    local arguments = { "--branch=work", "--allow-write", meeting, "--check=grep old a" }
    local job = probe.start(script, arguments, { cwd = cwd, home = user() })
    process.wait_until("the agent has started", function()
      return fs.exists(meeting .. "/up")
    end)
    git.commit(cwd, { a = "new\n" })
    git.run(cwd, "branch", "work")
    fs.write(meeting .. "/go", "")
    local result = job:wait():expect(1)
    assert.same({ true }, result:all("check", "passed"))
    assert.equal("delivery", result.ending.reason)
    assert.matches("exists already", result.ending.detail)
    assert.matches("agentrun apply %S+ %-%-branch work", result.ending.advice)
    assert.equal("", subjects(cwd))
  end)

  it("makes no branch of a failed run, but keeps its work", function()
    local cwd = git.repository({ a = "" })
    local result = run(cwd, "touch b", { "--check=false" }):expect(1)
    assert.equal("main", branches(cwd))
    local id = table.concat(result:all("notice", "message")):match("agentrun apply (%S+)")
    assert.truthy(
      fs.exists(("%s/.local/state/agentrun/runs/%s/branch/objects.pack"):format(result.home, id))
    )
  end)

  it("keeps the work of a run that is interrupted", function()
    local cwd = git.repository({ a = "" })
    local script = [[touch b; say '{"usage":{"input_tokens":1}}'; sleep 100]]
    local job = probe.start(script, { "--branch=work" }, { cwd = cwd, home = user() })
    job:wait_for("usage")
    job:signal("TERM")
    assert.matches("agentrun apply %S+ %-%-branch work", job:wait():first("notice").message)
    assert.equal("main", branches(cwd))
  end)

  it("works in a linked worktree of a shallow clone, and says so in text", function()
    local origin, clone = git.commit(git.repository({ a = "" }), { b = "" }), fs.temp_dir()
    local cwd = fs.temp_dir() .. "/linked"
    git.run(clone, "clone", "--quiet", "--depth=1", "file://" .. origin, ".")
    git.run(clone, "worktree", "add", "--quiet", "--detach", cwd)
    local result = run(cwd, commit("c", "x"), { "--format=text" }):expect(0)
    assert.matches("\n%[branch%] work  %x+  1 commit\n", result.stdout)
    assert.equal("Write c", subjects(clone))
  end)

  it("rejects what it can know beforehand", function()
    local cwd, unborn = git.repository({ a = "" }), fs.temp_dir()
    git.run(unborn, "init", "--quiet")
    git.run(cwd, "branch", "taken/inner")
    local no_key = user("signingkey = /no/key\n[commit]\ngpgsign\n[gpg]\nformat = ssh\n")
    for problem, case in pairs({
      ["no such name"] = { "a..b" },
      ["exists already"] = { "main" },
      ["in its way"] = { "taken" },
      ["who you are"] = { "work", home = fs.temp_dir() },
      ["/no/key is missing"] = { "work", home = no_key },
      ["needs a git repository"] = { "work", cwd = fs.temp_dir() },
      ["no commit to start from"] = { "work", cwd = unborn },
    }) do
      local options = { cwd = case.cwd or cwd, home = case.home or user() }
      assert.matches(
        problem,
        probe.run("true", { "--branch", case[1] }, options):expect(2).ending.detail
      )
    end
  end)

  it("works from a subfolder, and commits what the setup has changed", function()
    local cwd = git.repository({ ["sub/a"] = "", lock = "1\n" })
    run(cwd .. "/sub", "touch b ../c", { "--setup=echo 2 > ../lock" }):expect(0)
    assert.equal("c\nlock\nsub/b", git.run(cwd, "diff", "--name-only", "main", "work"))
  end)

  it("commits no ignored file of the user's, whatever the setup does to the rules", function()
    local cwd = git.repository({ [".gitignore"] = "mine\nprivate\n" })
    fs.populate(cwd, { mine = "1\n", ["private/notes"] = "" })
    local setup = { "--setup=: >.gitignore" }
    assert.matches("mine was ignored", run(cwd, "echo 2 >>mine", setup):expect(1).ending.detail)
    run(cwd, "touch b", setup):expect(0)
    assert.equal(".gitignore\nb", git.run(cwd, "diff", "--name-only", "main", "work"))
  end)

  it("lets no attribute of the agent's drop text that was judged", function()
    local cwd = git.repository({ a = "" })
    run(cwd, "echo 'a ident' >.gitattributes; echo '$Id: judged $' >a"):expect(0)
    assert.equal("$Id: judged $", git.run(cwd, "show", "work:a"))
  end)

  it("converts line ends and large files as git would", function()
    local cwd = git.repository({ [".gitattributes"] = "*.bat eol=crlf\n*.bin filter=lfs\n" })
    run(cwd, [[printf 'a\r\n' | tee a.bat > a.txt; echo large > a.bin]]):expect(0)
    assert.equal("2", git.run(cwd, "cat-file", "-s", "work:a.bat"))
    assert.equal("3", git.run(cwd, "cat-file", "-s", "work:a.txt"))
    local id = git.run(cwd, "show", "work:a.bin"):match("sha256:(%x+)")
    local object = ("%s/.git/lfs/objects/%s/%s/%s"):format(cwd, id:sub(1, 2), id:sub(3, 4), id)
    assert.equal("large\n", fs.read(object))
  end)

  it("refuses a change that needs a filter, or lies in a submodule", function()
    local cwd = git.repository({ [".gitattributes"] = "*.enc filter=crypt\n" })
    git.run(
      cwd,
      "-c",
      "protocol.file.allow=always",
      "submodule",
      "--quiet",
      "add",
      git.repository({ a = "" }),
      "lib"
    )
    git.commit(cwd, { ["old.enc"] = "x" })
    git.run(cwd, "config", "filter.crypt.clean", "rev")
    assert.matches("git filter crypt", run(cwd, "echo x > a.enc"):expect(1).ending.detail)
    assert.matches("submodule lib", run(cwd, "echo x > lib/a"):expect(1).ending.detail)
    local told = run(cwd, "cp lib/a b"):expect(0):first("notice").message
    assert.matches("filtered file (lib, old.enc)", told, 1, true)
    assert.equal("b", git.run(cwd, "diff", "--name-only", "main", "work"))
  end)

  it("signs with ssh, and runs nothing that the repository names", function()
    local cwd, keys = git.repository({ a = "" }), fs.temp_dir()
    shell.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", keys .. "/key")
    fs.write(keys .. "/signers", "tester@example.com " .. fs.read(keys .. "/key.pub"))
    local trap = cwd .. "/.git/hooks/reference-transaction"
    fs.write(trap, ("#!/bin/sh\ntouch %s/ran\nexit 1\n"):format(keys))
    shell.run("chmod", "+x", trap)
    git.run(cwd, "config", "gpg.ssh.program", trap)
    git.run(cwd, "config", "core.fsmonitor", trap)
    local home =
      user(("signingkey = %s/key\n[commit]\ngpgsign\n[gpg]\nformat = ssh\n"):format(keys))
    assert.is_true(run(cwd, "touch b", {}, { home = home }):expect(0):first("delivery").signed)
    assert.falsy(fs.exists(keys .. "/ran"))
    git.run(cwd, "config", "--unset", "gpg.ssh.program")
    git.run(cwd, "config", "--unset", "core.fsmonitor")
    git.run(cwd, "-c", "gpg.ssh.allowedSignersFile=" .. keys .. "/signers", "verify-commit", "work")
  end)

  it("signs with gpg, and loses nothing if that fails", function()
    local cwd, home = git.repository({ a = "" }), user("[commit]\ngpgsign\n")
    local failed = run(cwd, "touch b", {}, { home = home }):expect(1)
    assert.matches("gpg failed to sign", failed.ending.detail)
    assert.equal("main", branches(cwd))

    local who = "Tester <tester@example.com>"
    shell.run(
      "env",
      "HOME=" .. home,
      "gpg",
      "-q",
      "--batch",
      "--passphrase=",
      "--quick-gen-key",
      who,
      "ed25519"
    )
    local id = failed.ending.advice:match("agentrun apply (%S+)")
    agentrun.run({ "apply", id, "--branch=work", "--yes" }, { cwd = cwd, home = home }):expect(0)
    shell.run("env", "HOME=" .. home, "git", "-C", cwd, "verify-commit", "work")
  end)
end)
