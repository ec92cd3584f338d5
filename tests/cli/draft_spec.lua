-- Drafts: the project's own path, ignored folders, borrowed objects, submodules and large files.
local agentrun = require("support.agentrun")
local fs = require("support.fs")
local git = require("support.git")
local need = require("support.need")
local shell = require("support.shell")
local shell_agent = require("support.shell_agent")
local workdir = require("support.workdir")

local LARGE_ID = ("ab"):rep(32)
local LARGE_OBJECT = ".git/lfs/objects/ab/ab/" .. LARGE_ID
local POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize 6\n"

local function project()
  local folder = git.repository({ ["src/code"] = "old\n", [".gitignore"] = "deps\n*.log\n" })
  git.run(folder, "tag", "v1")
  git.commit(folder, { ["src/code"] = "new\n" })
  workdir.sh(folder, "mkdir -p deps/a; cd deps/a; seq 1100 | xargs touch; echo kept >file")
  return fs.populate(folder, { ["old.log"] = "small\n" })
end

local function add_submodule(folder)
  local library = git.repository({ code = "old\n" })
  git.run(folder, "-c", "protocol.file.allow=always", "submodule", "-q", "add", library, "module")
  git.commit(folder, {})
  return folder
end

local function changed(run)
  local kinds = {}
  for _, file in ipairs(run:first("changes").files) do
    kinds[file.path] = file.kind
  end
  return kinds
end

for _, backend in ipairs({ "bubblewrap", "landlock" }) do
  describe("a draft on " .. backend, function()
    local function run_in(folder, script, arguments, options)
      need(backend == "landlock" and "landlock" or "sandbox")
      options = options or {}
      options.cwd = folder
      return shell_agent.run(script, { "--backend", backend, table.unpack(arguments) }, options)
    end

    for name, arguments in pairs({ copy = { "--copy" }, revision = { "--revision", "v1" } }) do
      it(
        "of a " .. name .. " has the ignored files and git, and leaves the project alone",
        function()
          local folder = project()
          local before = workdir.state(folder)
          local script = [[
          grep kept deps/a/file; grep small old.log; echo x >deps/a/file; rm deps/a/7
          git mv src lib; git commit -qm move; test -z "$(git log --format= 2>&1)"
          git cat-file -e v1:src/code; git gc -q; git fsck]]
          local checked =
            { "--check", "grep x deps/a/file && test ! -e deps/a/7 && test -e deps/a/8" }
          table.move(arguments, 1, #arguments, #checked + 1, checked)
          assert.same({
            ["src/code"] = "deleted",
            ["lib/code"] = "added",
            ["deps/a/file"] = "modified",
            ["deps/a/7"] = "deleted",
          }, changed(run_in(folder, script, checked):expect(0)))
          assert.same(before, workdir.state(folder))
        end
      )
    end

    it("leads the project's path, in links, variables and a venv, to the draft", function()
      local folder = project()
      local site = ".venv/lib/python3.13/site-packages/"
      fs.populate(folder, {
        [".venv/.gitignore"] = "*\n",
        [".venv/pyvenv.cfg"] = "",
        [site .. "app.pth"] = folder .. "/src\n",
        [".venv/bin/tool"] = ("#!/bin/sh\ncat %s/src/code\n"):format(folder),
      })
      shell.run("ln", "-s", folder .. "/src", folder .. "/deps/link")
      local script = ([[
        echo draft >src/code; grep draft deps/link/code; grep draft "$SOURCE/code"
        grep draft "$(cat %sapp.pth)/code"; tool | grep draft; ! grep new %s/src/code]]):format(
        site,
        folder
      )
      local options = { env = { SOURCE = folder .. "/src" }, path = { folder .. "/.venv/bin" } }
      local run = run_in(folder, script, { "--copy" }, options):expect(0)
      assert.equal(backend == "bubblewrap", run:first("start").cwd == folder)
    end)

    it("for clean checks has the history, be it made of another draft", function()
      local folder = add_submodule(project())
      local check = 'test ! -e deps && grep -x x src/code && test -z "$(git log --format= 2>&1)" '
        .. "&& git -C module cat-file -e HEAD:code && git fsck"
      local script = "echo x >src/code; git commit -qam x"
      run_in(folder, script, { "--copy", "--clean-checks", "--check", check }):expect(0)
      run_in(folder, script, { "--clean-checks", "--check", check }):expect(0)
    end)

    it("shows no other repository for a link in a nested one", function()
      local folder, other = project(), git.repository({ code = "private\n" }) .. "/.git/objects"
      fs.populate(folder, { ["src/.git/HEAD"] = "" })
      shell.run("ln", "-s", other, folder .. "/src/.git/objects")
      local script = "git cat-file -e v1:src/code; test ! -e src/.git/agentrun-objects/pack; ! ls "
      run_in(folder, script .. other .. "/pack", { "--copy" }):expect(0)
    end)

    it("for clean checks shows no repository that the agent has named", function()
      local other = git.repository({ code = "private\n" }) .. "/.git/objects"
      local script = "mkdir -p .git/modules/x; cd .git/modules/x; touch HEAD; ln -s " .. other
      local check = ("git cat-file -e v1:src/code && ! ls %s/pack"):format(other)
      local run = run_in(project(), script, { "--copy", "--clean-checks", "--check", check })
      assert.same({ true }, run:all("check", "passed"))
    end)

    it("of a revision has its submodules and large files", function()
      local folder = add_submodule(project())
      git.commit(folder, { large = POINTER:format(LARGE_ID) })
      fs.populate(folder, { [LARGE_OBJECT] = "large\n" })
      fs.populate(folder, { [".git/lfs/objects/cd/cd/later"] = "later\n" })
      git.commit(folder .. "/module", { code = "later\n" })
      local script = [[
        grep -x large large; grep -x old module/code
        test "$(cat "$(sed -n 2p .git/objects/info/alternates)"/../lfs/objects/*/*/*)" = large
        test -z "$(git -C module cat-file --batch-all-objects --batch | grep -ax later)"
        test ! -e .git/modules
        test -z "$(git -C module status --short 2>&1)"
        test -z "$(git status --short module 2>&1)"]]
      run_in(folder, script, { "--revision", "HEAD" }):expect(0)
    end)
  end)
end

describe("a draft at the project's path", function()
  before_each(function()
    need("sandbox")
  end)

  it("hides what is denied in a large ignored folder", function()
    local options, script = { cwd = project() }, "test -e deps/a/8; grep kept deps/a/file"
    shell_agent.run(script, { "--copy" }, options):expect(0)
    script = "test -e deps/a/8; ! grep kept deps/a/file"
    local run = shell_agent.run(script, { "--copy", "--deny-read", "deps/a/file" }, options)
    local denied = run:expect(0):first("start").deny_read
    assert.equal(options.cwd .. "/deps/a/file", denied[#denied])
  end)

  it("keeps a dependency folder when the folder around it is moved", function()
    local folder = project()
    workdir.sh(
      folder,
      "echo node_modules >>.gitignore; git commit -qam x; mv deps src/node_modules"
    )
    local function changes_of(script, check)
      local arguments = { "--copy", "--check", check }
      return changed(shell_agent.run(script, arguments, { cwd = folder }):expect(0))
    end
    assert.same({}, changes_of("cat src/node_modules/a/8", "true"))
    assert.same(
      { ["src/node_modules/"] = "modified" },
      changes_of("rm src/node_modules/a/8", "true")
    )
    local kinds = changes_of("git mv src lib", "grep kept lib/node_modules/a/file")
    assert.equal("added", kinds["lib/code"])
  end)

  it("puts an ignored file in the patch if it is staged", function()
    local patch = fs.temp_dir() .. "/run.patch"
    local script = "echo staged >deps/a/new; git add -f deps/a/new"
    shell_agent.run(script, { "--copy", "--patch", patch }, { cwd = project() }):expect(0)
    assert.matches("+staged", fs.read(patch), 1, true)
  end)

  it("lends git's objects and large files, but not for writing", function()
    local folder = fs.populate(project(), { [LARGE_OBJECT] = "large\n" })
    local script = [[
      test -z "$(find .git/objects -type f ! -name alternates)"; touch .git/objects/new
      if touch .git/agentrun-objects/new; then exit 1; fi
      grep large "$(tail -n 1 .git/objects/info/alternates)"/../lfs/objects/ab/ab/*]]
    shell_agent.run(script, { "--copy" }, { cwd = folder }):expect(0)
  end)

  it("is removed after the run, if it is large", function()
    local folder = project()
    fs.populate(folder, { [".gitignore"] = "" })
    local job = agentrun.start(shell_agent.arguments("true", { "--copy" }), { cwd = folder })
    local run = job:wait():expect(0)
    workdir.sh(run.tmp, [[timeout 60 sh -c 'while [ -n "$(ls)" ]; do sleep 0.05; done']])
    assert.same({}, fs.list(run.tmp))
  end)
end)
