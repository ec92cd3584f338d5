local async = require("agentrun.base.async")
local fs = require("support.fs")
local git = require("support.git")
local need = require("support.need")
local project = require("agentrun.project")
local shell = require("support.shell")
local support = require("support.changes")
local tool_box = require("agentrun.project.git.tool_box")
local undos = require("agentrun.project.undo")
local workdir = require("support.workdir")

local BUSY_RUN = [[
  echo x >clean.txt; echo x >staged.txt; rm untracked.txt; git mv src/main.c src/moved.c
  chmod 600 run.sh; mkdir -p new/deep; echo x >new/deep/file; ln -s run.sh link
  git add -A; git commit -qm work; echo later >>unstaged.txt
]]

local SET_ATTRIBUTES = [[
entries = [(1, 4, -1), (2, 4, os.getuid()), (4, 4, -1), (16, 4, -1), (32, 0, -1)]
acl = struct.pack('<I', 2) + b''.join(struct.pack('<HHi', *entry) for entry in entries)
for name in 'edited', 'gone', 'gone/file': os.setxattr(name, 'user.tag', b'\0\xff%')
os.setxattr('edited', 'system.posix_acl_access', acl)
os.setxattr('shared', 'system.posix_acl_default', acl)
]]

local LIST_ATTRIBUTES = [[
for name in filter(os.path.exists, ['edited', 'gone', 'gone/file', 'shared', 'shared/plain']):
  print(name, [(key, os.getxattr(name, key)) for key in sorted(os.listxattr(name))])
]]

--- Runs the agent's script, and returns its undo.
local function recorded(folder, script)
  local run = { id = "run-1", folder = fs.temp_dir() }
  local baseline <close> = assert(async.run(project.save, support.context(folder), run.folder, {}))
  assert(baseline:arm({}, false))
  workdir.sh(folder, script)
  assert(async.run(baseline.finish, baseline))
  return assert(undos.open(run, tool_box.open)), run
end

local function plan_of(undo)
  return assert(async.run(undo.plan, undo))
end

local function carry_out(undo)
  local plan = plan_of(undo)
  assert.same({}, plan.conflicts)
  assert(async.run(undo.apply, undo, plan))
  return plan
end

local function assert_undoes(folder, script, afterwards)
  local before = workdir.state(folder)
  local undo = recorded(folder, script)
  workdir.sh(folder, afterwards or "true")
  assert.is_false(undo:is_empty())
  local plan = carry_out(undo)
  assert.same(before, workdir.state(folder))
  git.run(folder, "fsck")
  return plan
end

describe("undo", function()
  it(
    "gives back the bytes, modes, index and HEAD of a dirty tree, and keeps the commits",
    function()
      local folder = workdir.dirty_repository()
      assert_undoes(folder, BUSY_RUN, "git status")
      assert.equal(
        "work",
        git.run(folder, "log", "-1", "--format=%s", "refs/agentrun/undone/run-1")
      )
    end
  )

  it("does not depend on what git gc leaves", function()
    local prune = "git reflog expire --expire=now --all; git gc -q --prune=now"
    assert_undoes(
      workdir.dirty_repository(),
      "echo x >clean.txt; git commit -qa --amend -m x",
      prune
    )
  end)

  for what, script in pairs({
    ["a new branch"] = "git checkout -qb fix; git commit -qam work",
    ["a detached HEAD"] = "git checkout -q --detach; git commit -qam work",
    ["a deleted branch"] = "git checkout -qb fix; git branch -qD main",
    ["a stash"] = "git stash -qu",
    ["a hard reset"] = "git reset -q --hard; git clean -qfd",
    ["swapped kinds"] = "rm -r src clean.txt; echo x >src; mkdir clean.txt; touch clean.txt/a",
    ["a folder turned into a link"] = "rm -r src; ln -s /tmp src",
    ["a clean of ignored files"] = "git clean -qfdx",
    ["a removed repository"] = "rm -rf .git",
    ["a replaced repository"] = "rm -rf .git; git init -q; git add -A; git commit -qm new",
    ["a new repository inside"] = "git init -q src; cd src; git add -A; git commit -qm new",
    ["pruned staged work"] = "git reset -q --hard; git gc -q --prune=now",
    ["folders that nest without end"] = "mkdir -p " .. ("d/"):rep(210),
    ["odd names"] = [[touch -- -rf "$(printf 'a\nb')" %41 é; rm clean.txt]],
  }) do
    it("takes back " .. what, function()
      assert_undoes(workdir.dirty_repository(), script)
    end)
  end

  it("takes back a first commit", function()
    local folder = fs.temp_dir({ a = "a" })
    git.run(folder, "init", "--quiet")
    assert_undoes(folder, "git add a; git commit -qm first")
  end)

  it("works in a subfolder, a linked worktree and a submodule", function()
    local main, linked = workdir.dirty_repository(), fs.temp_dir() .. "/linked"
    assert_undoes(main .. "/src", "echo x >main.c; git commit -qm work main.c")
    git.run(main, "worktree", "add", "--quiet", linked)
    assert_undoes(linked, "echo x >clean.txt; git commit -qam work")
    local library = git.repository({ code = "old\n" })
    git.run(main, "-c", "protocol.file.allow=always", "submodule", "-q", "add", library, "module")
    assert_undoes(main, "cd module; echo x >code; git commit -qam work")
  end)

  it("works without a repository, on modes, links and empty folders", function()
    local folder = fs.temp_dir({ ["private/key"] = "k" })
    workdir.sh(folder, "chmod 700 private; chmod 400 private/key; ln -s -- -x link; mkdir empty")
    local before = workdir.contents(folder)
    carry_out(recorded(folder, "rm -rf private link empty; mkdir -p a/b"))
    assert.same(before, workdir.contents(folder))
  end)

  it("restores CRLF files and LFS files as they were on disk", function()
    need("git-lfs")
    local folder = git.repository()
    workdir.sh(
      folder,
      "git config core.autocrlf true; git lfs install --local; git lfs track '*.bin'"
    )
    git.commit(folder, { text = "a\r\nb\r\n", ["a.bin"] = "\0large" })
    assert_undoes(folder, "echo x >text; echo x >a.bin")
  end)

  it("keeps the user's later work on other files", function()
    local folder = workdir.dirty_repository()
    local undo = recorded(folder, BUSY_RUN)
    fs.write(folder .. "/new/mine", "later")
    carry_out(undo)
    assert.same({ "mine" }, fs.list(folder .. "/new"))
  end)

  it("can go on from where it was cut short", function()
    assert_undoes(
      workdir.dirty_repository(),
      BUSY_RUN,
      "rm link; git show HEAD~:clean.txt >clean.txt"
    )
  end)

  for conflict, script in pairs({
    ["clean.txt has changed"] = "echo mine >clean.txt",
    ["run.sh has changed"] = "chmod 644 run.sh",
    ["untracked.txt has changed"] = "echo mine >untracked.txt",
    ["untracked.txt is now a folder"] = "mkdir untracked.txt",
    ["src is in the way"] = "rm -r src; ln -s /tmp src",
    ["the index has changed"] = "git add unstaged.txt",
    ["HEAD has moved"] = "git commit -q --allow-empty -m mine",
    ["index.lock exists"] = "touch .git/index.lock",
  }) do
    it("refuses when " .. conflict, function()
      local folder = workdir.dirty_repository()
      local undo = recorded(folder, BUSY_RUN)
      workdir.sh(folder, script)
      assert.matches(conflict, table.concat(plan_of(undo).conflicts, "\n"), 1, true)
    end)
  end

  it("goes over a later change if it is forced to, and a redo brings that back", function()
    local folder = workdir.dirty_repository()
    local before = workdir.state(folder)
    local undo, run = recorded(folder, BUSY_RUN)
    workdir.sh(folder, "echo mine >clean.txt; git commit -qam mine")
    local after = workdir.state(folder)
    assert(async.run(undo.apply, undo, assert(async.run(undo.plan, undo, true))))
    assert.same(before, workdir.state(folder))
    for _, state in ipairs({ after, before }) do
      carry_out(assert(undos.open(run, tool_box.open)))
      assert.same(state, workdir.state(folder))
    end
  end)

  it("names a changed folder that a tool rebuilds, and removes a new one", function()
    local folder = git.repository({ [".gitignore"] = "node_modules\n", ["yarn.lock"] = "" })
    fs.write(folder .. "/node_modules/a", "old")
    local undo =
      recorded(folder, "rm -r node_modules; mkdir -p web/node_modules; touch web/node_modules/b")
    local remedy = "run `yarn install` in " .. folder
    assert.same(
      { { path = folder .. "/node_modules/", why = "a tool rebuilds it", remedy = remedy } },
      undo.record.unsaved
    )
    carry_out(undo)
    assert.is_false(fs.exists(folder .. "/web"))
  end)

  it("gives back extended attributes and ACLs, and no others", function()
    need("landlock") -- That is, Linux.
    need("python3")
    local folder = git.repository({ edited = "", ["gone/file"] = "", ["shared/plain"] = "" })
    local function python(code)
      return shell.run(
        "python3",
        "-c",
        "import os, struct, sys; os.chdir(sys.argv[1])\n" .. code,
        folder
      )
    end
    local function attributes()
      return python(LIST_ATTRIBUTES)
    end
    python(SET_ATTRIBUTES)
    local before = attributes()
    assert.matches("posix_acl_default", before)
    local undo, run = recorded(folder, "rm -rf edited gone/* shared/*; rmdir gone; echo x >edited")
    python("os.setxattr('edited', 'user.new', b'')")
    local after = attributes()
    for _, expected in ipairs({ before, after, before }) do
      carry_out(undo)
      assert.equal(expected, attributes())
      undo = assert(undos.open(run, tool_box.open))
    end
  end)

  for _, script in ipairs({ "echo x >a", "rm a sub/b", "rm a", "sed -i s/1/2/ sub/b" }) do
    it("gives back hard links after " .. script, function()
      local folder = fs.temp_dir({ a = "1", ["sub/alike"] = "1" })
      workdir.sh(folder, "ln a sub/b")
      carry_out(recorded(folder, script .. "; rm sub/alike"))
      workdir.sh(folder, "test a -ef sub/b; test ! a -ef sub/alike; grep -qx 1 a")
    end)
  end

  it("links to no other name that has been rewritten since, whatever its time says", function()
    local folder = fs.temp_dir({ a = "1" })
    workdir.sh(folder, "ln a b; touch -r a time")
    local undo = recorded(folder, "rm a")
    workdir.sh(folder, "printf 2 >b; touch -r time b")
    carry_out(undo)
    assert.equal("1", fs.read(folder .. "/a"))
  end)

  it("leaves the user's work in another worktree alone", function()
    local main, linked = workdir.dirty_repository(), fs.temp_dir() .. "/linked"
    git.run(main, "worktree", "add", "--quiet", "-b", "mine", linked)
    local meanwhile = ("cd %s; echo x >a; git add a; git commit -qm mine"):format(linked)
    carry_out(recorded(main, "git commit -qam work; " .. meanwhile))
    assert.equal("Start", git.run(main, "log", "-1", "--format=%s"))
    assert.equal("mine", git.run(linked, "log", "-1", "--format=%s"))
    assert.equal("", git.run(linked, "status", "--porcelain"))
  end)

  it("does not read a record of a newer version", function()
    local _, run = recorded(fs.temp_dir(), "touch a")
    fs.write(run.folder .. "/undo/record.json", '{"version":3}')
    assert.matches("a newer agentrun", select(2, undos.open(run, tool_box.open)))
  end)
end)
