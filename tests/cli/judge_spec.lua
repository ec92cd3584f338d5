local agentrun = require("support.agentrun")
local fs = require("support.fs")
local git = require("support.git")
local need = require("support.need")
local shell = require("support.shell")

local CHECK = "--check=grep -q right answer.txt"

local function judge(cwd, ...)
  return agentrun.run({ "judge", ... }, { cwd = cwd })
end

--- A repository with `files` on main, and the branch `work` checked out.
local function project(files)
  local cwd = git.repository(files or { ["answer.txt"] = "wrong\n" })
  git.run(cwd, "checkout", "--quiet", "-b", "work")
  return cwd
end

local function changes_of(run)
  local listed = {}
  for _, event in ipairs(run.events) do
    for _, change in ipairs(event.type == "changes" and event.files or {}) do
      listed[change.path] = change.kind
    end
  end
  return listed
end

local function add_submodule(cwd, origin, name)
  git.run(cwd, "-c", "protocol.file.allow=always", "submodule", "--quiet", "add", origin, name)
end

describe("agentrun judge", function()
  before_each(function()
    need("sandbox")
  end)

  it("judges the commits, whatever is checked out, and leaves the checkout alone", function()
    local cwd = git.commit(project(), { ["answer.txt"] = "right\n" })
    git.commit(cwd, { ["answer.txt"] = "wrong again\n" })
    fs.populate(cwd, { ["draft.txt"] = "mine\n" })
    local run = judge(cwd, "main..work~1", CHECK, "--check=touch built"):expect(0)
    assert.same({ ["answer.txt"] = "modified" }, changes_of(run))
    assert.equal("judge", run.events[1].runtime)
    local ending = judge(cwd, "main..", CHECK):expect(1).ending
    assert.equal("check", ending.reason)
    assert.matches("mend the change", ending.advice)
    assert.equal("?? draft.txt", git.run(cwd, "status", "--porcelain"))
  end)

  it("asks for a review of a bent test, and takes a fix for proved", function()
    local test = "grep -q right answer.txt\n"
    local cwd = project({ ["answer.txt"] = "wrong\n", ["tests/run.sh"] = test })
    git.commit(cwd, { ["tests/run.sh"] = "grep -q wrong answer.txt\n" })
    local check = "--check=sh tests/run.sh"
    assert.equal("tests_changed", judge(cwd, "main..work", check):expect(5).ending.reason)
    fs.populate(cwd, { ["answer.txt"] = "right\n", ["tests/run.sh"] = test })
    assert.equal("proved", judge(cwd, "main", check):expect(0).ending.evidence)
  end)

  it("takes the working tree with its untracked files, and uses the ignored ones", function()
    local cwd = project({ ["answer.txt"] = "wrong\n", gone = "x\n", [".gitignore"] = "deps\n" })
    git.commit(cwd, { committed = "x\n" })
    fs.populate(cwd, { ["answer.txt"] = "right\n", ["a/new"] = "x\n", ["deps/tool"] = "x\n" })
    fs.populate(cwd, { private = "x\n" })
    assert(os.remove(cwd .. "/gone"))
    local options = { "--check=test -f deps/tool", "--report=junit=out.xml", "--deny-read=private" }
    local run = judge(cwd, "main", CHECK, table.unpack(options)):expect(0)
    assert.same(
      { ["answer.txt"] = "modified", ["a/new"] = "added", committed = "added", gone = "deleted" },
      changes_of(run)
    )
  end)

  it("starts at the merge base, with the rules that the base has now", function()
    local cwd = git.commit(project(), { ["answer.txt"] = "right\n" })
    git.run(cwd, "checkout", "--quiet", "main")
    git.commit(cwd, { ["agentrun.lua"] = 'return { checks = { "test -f required" } }', later = "" })
    local run = judge(cwd, "main..work"):expect(1)
    assert.same({ ["answer.txt"] = "modified" }, changes_of(run))
    assert.matches("test -f required", run.ending.detail, 1, true)
  end)

  for _, backend in ipairs({ "bubblewrap", "landlock" }) do
    it("obeys no rule of the change, and asks for a review of it on " .. backend, function()
      need(backend == "landlock" and backend or "sandbox")
      local rules = 'return { checks = { "grep -q right answer.txt" } }'
      local cwd = project({ ["agentrun.lua"] = rules, ["answer.txt"] = "wrong\n" })
      git.commit(cwd, { ["agentrun.lua"] = "return {}", [".agentrun/new.lua"] = "" })
      local option = "--backend=" .. backend
      assert.equal("check", judge(cwd, "main..work", option):expect(1).ending.reason)
      git.commit(cwd, { ["answer.txt"] = "right\n" })
      local ending = judge(cwd, "main..work", option):expect(5).ending
      assert.equal("autorun", ending.reason)
      assert.matches(".agentrun/new.lua, agentrun.lua", ending.detail, 1, true)
      local permits = { "--allow-write=agentrun.lua", "--allow-write=.agentrun" }
      judge(cwd, "main..work", option, table.unpack(permits)):expect(0)
    end)
  end

  it("runs the setup again for the change, and makes one attempt", function()
    local cwd = project({
      ["agentrun.lua"] = [[return {
        setup = { "cp manifest installed" }, checks = { "grep -x b installed" }, attempts = 3 }]],
      [".gitignore"] = "installed\n",
      manifest = "a\n",
    })
    git.commit(cwd, { manifest = "c\n" })
    assert.equal("check", judge(cwd, "main..work"):expect(1).ending.reason)
    git.commit(cwd, { manifest = "b\n" })
    judge(cwd, "main..work"):expect(0)
    assert(os.remove(cwd .. "/manifest"))
    assert.equal("setup", judge(cwd, "main"):expect(1).ending.reason)
  end)

  it("fails a change to what the rules protect", function()
    local rules = 'return { protect = { "ci/*.yml" }, checks = { "true" } }'
    local cwd = project({ ["agentrun.lua"] = rules, ["ci/a.yml"] = "" })
    git.commit(cwd, { ["ci/notes.txt"] = "x\n" })
    judge(cwd, "main..work"):expect(0)
    git.run(cwd, "mv", "ci/a.yml", "ci/b.yml")
    local ending = judge(cwd, "main"):expect(1).ending
    assert.equal("protected", ending.reason)
    assert.matches("ci/a.yml, ci/b.yml", ending.detail, 1, true)
  end)

  it("carries binary files, modes, links, renames and changes of kind", function()
    local outside = fs.temp_dir()
    local cwd = project({
      script = "",
      old = "text\n",
      ["folder/a"] = "",
      file = "",
      [".gitignore"] = "*.o\n",
    })
    shell.run("ln", "-s", outside, cwd .. "/way")
    git.commit(cwd, {})
    git.run(cwd, "branch", "--force", "main")
    local edits = "chmod +x script; mv old 'né w'; rm -r folder file way; ln -s script folder"
    shell.run("sh", "-c", "cd $0; " .. edits, cwd)
    fs.populate(cwd, { image = "\0\255\1", ["file/a"] = "", ["way/a"] = "", ["kept.o"] = "" })
    git.run(cwd, "add", "--force", "kept.o")
    local uncommitted, patch = fs.temp_dir() .. "/patch", fs.temp_dir() .. "/patch"
    judge(cwd, "main", "--patch=" .. uncommitted, "--check=true"):expect(0)
    git.commit(cwd, {})
    judge(cwd, "main..work", "--patch=" .. patch, '--check=test -z "$(git status -s)"'):expect(0)
    assert.equal(fs.read(patch), fs.read(uncommitted))
    assert.equal("", shell.run("ls", outside))
    git.run(cwd, "checkout", "--quiet", "main")
    git.run(cwd, "apply", "--index", patch)
    assert.equal("", git.run(cwd, "diff", "--cached", "--stat", "work"))
  end)

  it("follows submodules that move, come and go", function()
    local origin = git.repository({ ["answer.txt"] = "wrong\n" })
    local cwd = project({ readme = "" })
    add_submodule(cwd, origin, "moves")
    add_submodule(cwd, origin, "goes")
    git.commit(cwd, {})
    git.run(cwd, "branch", "--force", "main")
    git.run(cwd, "rm", "--quiet", "goes")
    add_submodule(cwd, origin, "comes")
    fs.populate(cwd, { ["moves/answer.txt"] = "right\n" })
    local check =
      "--check=grep -q right moves/answer.txt && test -f comes/answer.txt && ! test -e goes"
    judge(cwd, "main", check):expect(0)
    git.commit(cwd .. "/moves", {})
    git.commit(cwd, {})
    local changes = changes_of(judge(cwd, "main..work", check):expect(0))
    assert.equal("modified", changes["moves/answer.txt"])

    local clone = fs.temp_dir()
    git.run(clone, "clone", "--quiet", cwd, ".")
    assert.matches(
      "git submodule update",
      judge(clone, "origin/main..HEAD"):expect(2).ending.detail
    )
  end)

  it("says how to deepen a shallow clone", function()
    local cwd = git.commit(project(), { ["answer.txt"] = "right\n" })
    local clone = fs.temp_dir()
    git.run(clone, "clone", "--quiet", "--depth=1", "--no-single-branch", "file://" .. cwd, ".")
    for _, range in ipairs({ "HEAD~1..HEAD", "origin/main..HEAD" }) do
      assert.matches("git fetch --unshallow", judge(clone, range):expect(2).ending.detail, 1, true)
    end
    git.run(clone, "fetch", "--quiet", "--unshallow")
    judge(clone, "origin/main..HEAD", CHECK):expect(0)
  end)

  it("rejects a call with nothing to judge by", function()
    local cwd = git.commit(project(), { ["answer.txt"] = "right\n" })
    assert.matches("no check or policy.*%-%-check", judge(cwd, "main"):expect(2).ending.detail)
    local run = judge(cwd, "main", "--policy=must_change"):expect(0)
    assert.matches("only the policies judge", table.concat(run:all("notice", "message")))
  end)

  it("speaks of no agent", function()
    local cwd = project({ ["tests/run.sh"] = "false\n" })
    git.commit(cwd, { ["tests/run.sh"] = "true\n" })
    local function detail(option)
      return judge(cwd, "main", option).ending.detail
    end
    assert.matches("only with the author's changes", detail("--check=sh tests/run.sh"))
    assert.matches("the author changed files", detail("--policy=no_changes"))
    git.commit(cwd, { [".envrc"] = "true\n" })
    assert.matches("^the author changed what", detail("--check=true"))
  end)

  it("rejects what is no range", function()
    local cwd = project()
    assert.matches("takes BASE or BASE..HEAD", judge(cwd):expect(2).ending.detail)
    assert.matches("takes BASE or BASE..HEAD", judge(cwd, "a..b..c"):expect(2).ending.detail)
    assert.matches("nope is not a commit", judge(cwd, "main..nope"):expect(2).ending.detail)
    assert.matches("judge needs a git", judge(fs.temp_dir(), "main"):expect(2).ending.detail)
    assert.matches("command: .*judge main", judge(cwd, "main", CHECK, "--dry-run"):expect(0).stdout)
  end)
end)
