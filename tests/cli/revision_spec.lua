-- Copies at a revision, and copies that leave a folder out.
local fs = require("support.fs")
local git = require("support.git")
local need = require("support.need")
local shell_agent = require("support.shell_agent")

local function history()
  need("sandbox")
  local folder = git.repository({ ["src/code"] = "old\n", [".gitignore"] = "build\n" })
  git.run(folder, "tag", "v1")
  git.commit(folder, { ["src/code"] = "new\n", ["later/file"] = "\n" })
  return fs.populate(folder, { ["src/code"] = "unsaved\n", ["build/object"] = "\n" })
end

describe("--revision", function()
  it("gives the agent a clean checkout, and the user a patch for it", function()
    local folder, patch = history(), fs.temp_dir() .. "/fix.patch"
    local script = [[
      test "$(git rev-parse HEAD)" = "$(git rev-parse v1)"
      test -z "$(git status --porcelain)"
      test ! -e ../later; test -e ../build/object
      echo fixed >>code]]
    local arguments = { "--revision", "v1", "--cwd", "src", "--patch", patch }
    shell_agent.run(script, arguments, { cwd = folder }):expect(0)
    assert.matches("\n old\n+fixed\n", fs.read(patch), 1, true)
    assert.equal("unsaved\n", fs.read(folder .. "/src/code"))
  end)

  it("runs none of the repository's filters, even without a sandbox", function()
    local folder, mark = history(), fs.temp_dir() .. "/ran"
    git.commit(folder, { [".gitattributes"] = "* filter=odd\n" })
    git.run(folder, "config", "filter.odd.smudge", "touch " .. mark .. "; cat")
    shell_agent
      .run("true", { "--revision", "HEAD", "--sandbox", "off" }, { cwd = folder })
      :expect(0)
    assert.is_false(fs.exists(mark))
  end)

  it("rejects a revision that is not there, or that lacks the workdir", function()
    local options = { cwd = history() }
    local unknown = shell_agent.run("true", { "--revision", "v9" }, options):expect(2)
    assert.matches("v9 is not a commit here", unknown.ending.detail)
    local early = shell_agent.run("true", { "--revision", "v1", "--cwd", "later" }, options)
    assert.matches("has no folder later", early:expect(2).ending.detail)
  end)
end)

for _, backend in ipairs({ "bubblewrap", "landlock" }) do
  describe("the history of a --revision on " .. backend, function()
    local function run_in(cwd, script, ...)
      need(backend == "landlock" and "landlock" or "sandbox")
      return shell_agent.run(script, { "--backend", backend, ... }, { cwd = cwd })
    end

    it("has what came before, and no later ref, reflog or object", function()
      local folder = history()
      git.run(folder, "tag", "--annotate", "--message=old", "noted", "v1")
      git.run(folder, "tag", "v2")
      git.run(folder, "gc", "--quiet")
      git.run(folder, "stash", "--quiet")
      local later = git.run(folder, "rev-parse", "HEAD")
      local sealed = ([[
        test "$(git for-each-ref --format='%%(refname:short)' | xargs)" = "noted v1"
        test "$(git describe)" = noted; git fsck
        test -z "$(git cat-file --batch-all-objects --batch | grep -ax -e new -e unsaved)"
        test -z "$(grep -rl %s .git)"]]):format(later)
      run_in(folder, sealed, "--revision=v1", "--clean-checks", "--check", sealed):expect(0)
      run_in(folder, "git cat-file -e " .. later, "--copy"):expect(0)
    end)

    it("hides the repository of a worktree, and one that is borrowed from", function()
      local origin, shown = history(), fs.temp_dir()
      git.run(shown, "clone", "--quiet", "--bare", origin, "lender")
      git.run(shown, "clone", "--quiet", "--shared", "lender", "main")
      git.run(shown .. "/main", "worktree", "add", "--quiet", "../linked")
      fs.populate(shown, { ["lender/objects/info/mark"] = "\n" })
      local script = "git cat-file -e v1:src/code; cd %s; test -e main/src/code; "
        .. 'test "$(cat main/.git/HEAD lender/objects/info/mark | wc -l)" = %d'
      local cwd, both = shown .. "/linked", "--allow-read=" .. shown
      run_in(cwd, script:format(shown, 0), both, "--revision=v1"):expect(0)
      run_in(cwd, script:format(shown, 2), both, "--copy"):expect(0)
    end)
  end)
end

describe("a sealed history", function()
  it("can be made of a shallow clone, and of a partial one", function()
    local origin = git.commit(history(), {})
    git.run(origin, "config", "uploadpack.allowFilter", "true")
    for _, option in ipairs({ "--depth=1", "--filter=blob:none" }) do
      local cwd = fs.temp_dir()
      git.run(cwd, "clone", "--quiet", option, "file://" .. origin, ".")
      local script = "git log --oneline; git commit -q --allow-empty -m x; git gc -q; git fsck"
      shell_agent.run(script, { "--revision=HEAD" }, { cwd = cwd }):expect(0)
    end
  end)
end)

describe("--copy-except", function()
  it("leaves out the folder, which a copy otherwise has", function()
    local options, script = { cwd = history() }, "test -e src/code; test -e build"
    shell_agent.run(script, { "--copy", "--copy-except", "absent" }, options):expect(0)
    script = "test -e src/code; test ! -e build"
    shell_agent.run(script, { "--copy", "--copy-except", "build" }, options):expect(0)
  end)
end)
