local agentrun = require("support.agentrun")
local batch = require("support.batch")
local fs = require("support.fs")
local git = require("support.git")
local need = require("support.need")
local process = require("support.process")
local shell = require("support.shell")
local shell_agent = require("support.shell_agent")
local workdir = require("support.workdir")

local LINES = "1\n2\n3\n4\n5\n6\n7\n8\n9\n"

local EVERY_KIND = [[
  sed -i s/2/two/ text; printf 'a\0c' >binary; printf '\0' >fresh.bin; chmod +x tool; : >empty
  rm gone; rm to-folder; mkdir -p to-folder/deep; echo in >to-folder/deep/file
  rm -r to-file; echo flat >to-file; rm to-link; ln -s text to-link; ln -sf tool link
  printf 'a\r\nB\r\n' >dos; printf 'no end' >'odd "né" name'; : >emptied
]]

local function project()
  local folder = git.repository({
    text = LINES,
    tool = "true\n",
    gone = "gone\n",
    emptied = "full\n",
    dos = "a\r\nb\r\n",
    ["to-folder"] = "file\n",
    ["to-file/inner"] = "inner\n",
    ["to-link"] = "file\n",
    ["sub/file"] = "sub\n",
  })
  workdir.sh(folder, [[printf 'a\0b' >binary; ln -s text link]])
  git.commit(folder, {}, "more")
  return folder
end

--- A project after a run on a copy of it. `scene.run(...)` runs agentrun there.
local function after_a_copy(script, setting)
  need("sandbox")
  setting = setting or {}
  local home = fs.temp_dir({ [".gitconfig"] = "[user]\nname = Tester\nemail = t@example.com\n" })
  local scene = { folder = setting.folder or project(), home = home }
  function scene.run_in(folder, ...)
    return agentrun.run({ ... }, { cwd = folder, home = scene.home })
  end
  function scene.run(...)
    return scene.run_in(scene.folder, ...)
  end
  local arguments = shell_agent.arguments(script, { "--copy", table.unpack(setting) })
  scene.result = scene.run_in(setting.cwd or scene.folder, table.unpack(arguments))
  scene.id = scene.result:expect(setting.exit_code or 0):first("start").run_id
  scene.record = ("%s/.local/state/agentrun/runs/%s"):format(scene.home, scene.id)

  --- Expects that apply says this, and changes nothing.
  function scene.refuses(pattern, ...)
    local before = workdir.state(scene.folder)
    local said = scene.run("apply", ...):expect(1).stderr
    assert.matches(pattern, said)
    assert.same(before, workdir.state(scene.folder))
    return said
  end

  --- Runs agentrun on a terminal, and types an answer if it is to ask.
  function scene.on_terminal(answer, ...)
    local options = { binary = need("script"), stdin = true, cwd = scene.folder, home = scene.home }
    local job = agentrun.start({ "-qefc", shell.quote(agentrun.binary, ...), "/dev/null" }, options)
    if answer then
      job:wait_until("the question", function()
        return job:stdout():find("[y/N]", 1, true)
      end)
      job:send(answer .. "\n")
    end
    return job:wait()
  end
  return scene
end

describe("agentrun apply, after a rename", function()
  it("follows a file, edited or not, committed or not, and a folder", function()
    local scene = after_a_copy("sed -i s/2/two/ text; echo more >>sub/file; printf c >>binary")
    workdir.sh(scene.folder, "mv sub lib; mv binary data")
    git.commit(scene.folder, {}, "move")
    workdir.sh(scene.folder, "mv text words; sed -i s/9/nine/ words")
    local before = workdir.state(scene.folder)
    assert.matches("merged +words %(was text%)\n", scene.run("apply"):expect(0).stdout)
    assert.equal(LINES:gsub("2", "two"):gsub("9", "nine"), fs.read(scene.folder .. "/words"))
    assert.equal("sub\nmore\n", fs.read(scene.folder .. "/lib/file"))
    assert.equal("a\0bc", fs.read(scene.folder .. "/data"))
    scene.run("undo"):expect(0)
    assert.same(before, workdir.state(scene.folder))
  end)

  it("takes no similar file for the one that is gone, and asks about a new name", function()
    local folder = git.commit(project(), { twin = LINES .. "10\n" })
    fs.write(folder .. "/text.bak", LINES)
    local scene = after_a_copy("sed -i s/2/two/ text; rm gone", { folder = folder })
    workdir.sh(folder, "rm text; mv twin moved; mv gone kept")
    assert.matches("gone is now kept, and the run deleted it", scene.refuses("text is gone"))
    fs.write(folder .. "/.envrc", LINES)
    os.remove(folder .. "/kept")
    scene.refuses("run unasked: %.envrc")
  end)
end)

describe("agentrun apply", function()
  it("brings every kind of change, once, and undo and redo turn it", function()
    local scene, expected = after_a_copy(EVERY_KIND), project()
    workdir.sh(expected, EVERY_KIND)
    local before, index = workdir.state(scene.folder), fs.read(scene.folder .. "/.git/index")
    assert.matches("deleted +gone\n", scene.run("apply"):expect(0).stdout)
    assert.equal(index, fs.read(scene.folder .. "/.git/index"))
    assert.same(workdir.contents(expected), workdir.contents(scene.folder))
    assert.matches("has no change that", scene.run("apply", scene.id):expect(0).stdout)

    scene.run("undo"):expect(0)
    assert.same(before, workdir.state(scene.folder))
    scene.run("redo", scene.id):expect(0)
    assert.same(workdir.contents(expected), workdir.contents(scene.folder))
    assert.not_matches("applied", scene.run("runs"):expect(0).stdout)
  end)

  it("merges with edits that were never committed, before the run and after it", function()
    local folder = project()
    workdir.sh(folder, "sed -i s/9/nine/ text")
    local scene = after_a_copy("sed -i s/2/two/ text", { folder = folder })
    workdir.sh(folder, "sed -i s/4/four/ text; chmod 600 text")
    local before = workdir.state(folder)
    assert.matches("merged +text\n", scene.run("apply"):expect(0).stdout)
    assert.equal("1\ntwo\n3\nfour\n5\n6\n7\n8\nnine\n", fs.read(folder .. "/text"))
    assert.matches("has no change that", scene.run("apply"):expect(0).stdout)
    scene.run("undo", scene.id):expect(0)
    assert.same(before, workdir.state(folder))
  end)

  it("names every conflict, and changes nothing unless they are allowed", function()
    local scene = after_a_copy(EVERY_KIND)
    workdir.sh(scene.folder, "sed -i s/2/deux/ text; echo x | tee -a binary gone empty; rm dos")
    local said = scene.refuses("text has changed where the run changed it")
    for _, words in ipairs({ "binary has", "gone has", "empty is there", "dos is gone" }) do
      assert.matches(words, said)
    end
    assert.matches("agentrun apply " .. scene.id .. " --allow-conflicts", said, 1, true)

    local before = workdir.state(scene.folder)
    local forced = scene.run("apply", "--allow-conflicts"):expect(1)
    assert.matches("marked +text\n.*added +to%-folder/deep/file\n", forced.stdout)
    assert.matches("left for you to settle:.*binary has", forced.stderr)
    local marked = "1\n<<<<<<< yours\ndeux\n=======\ntwo\n>>>>>>> agent\n3\n"
    assert.matches(marked, fs.read(scene.folder .. "/text"), 1, true)
    assert.equal("gone\nx\n", fs.read(scene.folder .. "/gone"))
    scene.run("undo"):expect(0)
    assert.same(before, workdir.state(scene.folder))
  end)

  it("is whole or not there at all after a signal", function()
    local scene = after_a_copy("rm gone; mkdir many; cd many; seq 400 | xargs touch")
    local before = workdir.state(scene.folder)
    local function interrupt(signal)
      local job = agentrun.start({ "apply" }, { cwd = scene.folder, home = scene.home })
      process.wait_until("the first change", function()
        return not fs.exists(scene.folder .. "/gone")
      end)
      shell.try("kill", "-" .. signal, tostring(job.pid))
      job:wait()
      process.wait_until("the guard had ended", function()
        return not process.find("__take-back")[1]
      end)
    end
    interrupt("TERM")
    assert.equal(400, #fs.list(scene.folder .. "/many"))
    scene.run("undo"):expect(0)

    interrupt("KILL")
    if fs.exists(scene.folder .. "/many") then
      assert.equal(400, #fs.list(scene.folder .. "/many"))
      scene.run("undo"):expect(0)
    end
    assert.same(before, workdir.state(scene.folder))
  end)

  it("starts afresh after a crash of the machine, and warns another run of it", function()
    local scene = after_a_copy("echo more | tee -a text tool")
    local before = workdir.state(scene.folder)
    scene.run("apply"):expect(0)
    workdir.sh(scene.folder, "git checkout -q tool")
    workdir.sh(scene.record .. "/..", [[sed -i 's/"status":/"unknown":/' *.applied/run.json]])
    scene.run(table.unpack(shell_agent.arguments("rm gone", { "--copy" }))):expect(0)
    scene.refuses(scene.id:gsub("%p", "%%%0") .. " is only partly applied")
    assert.matches("text\n.*tool\n", scene.run("apply", scene.id):expect(0).stdout)
    scene.run("undo"):expect(0)
    assert.same(before, workdir.state(scene.folder))
  end)

  it("gives new files and folders what the umask allows", function()
    local scene = after_a_copy("mkdir new; touch new/plain new/tool; chmod +x new/tool")
    local wrapper = { "sh", "-c", 'umask 027 && exec "$@"', "sh" }
    agentrun
      .run({ "apply" }, { cwd = scene.folder, home = scene.home, wrapper = wrapper })
      :expect(0)
    local modes = shell.run("sh", "-c", 'cd "$0/new" && ls -ld . plain tool', scene.folder)
    assert.matches("^drwxr%-x%-%-%-.*\n%-rw%-r%-%-%-%-%-.*\n%-rwxr%-x%-%-%-", modes)
  end)

  it("makes the branch of a --branch run that failed, or merges its work", function()
    local scene =
      after_a_copy("sed -i s/2/two/ text", { "--branch=a", "--check=false", exit_code = 1 })
    workdir.sh(scene.folder, "sed -i s/4/four/ text")
    scene.refuses("did not pass.*%-%-yes", "--branch=b")
    scene.refuses("exists already", "--branch=main", "--yes")
    local said = scene.run("apply", scene.id, "--branch=b", "--yes"):expect(0).stdout
    assert.matches("on the branch b, in 1 commit", said)
    assert.matches("^1\ntwo\n3\n4\n", git.run(scene.folder, "show", "b:text"))
    assert.matches("^1\n2\n3\nfour\n", fs.read(scene.folder .. "/text"))
    scene.run("apply", "--yes"):expect(0)
    assert.matches("^1\ntwo\n3\nfour\n", fs.read(scene.folder .. "/text"))
  end)

  it("asks nothing about a --branch run that passed", function()
    local scene = after_a_copy("git mv text sub/moved; git commit -qm Move", { "--branch=a" })
    scene.run("apply", "--branch=b"):expect(0)
    assert.equal("Move", git.run(scene.folder, "log", "-1", "--format=%s", "b"))
    scene.run("apply"):expect(0)
    assert.equal(LINES, fs.read(scene.folder .. "/sub/moved"))
    assert.is_false(fs.exists(scene.folder .. "/text"))
  end)

  it("says to undo a run first, if the one that went on from it conflicts", function()
    local scene = after_a_copy("echo first >new")
    local second = scene.run(table.unpack(shell_agent.arguments("echo second >new", { "--copy" })))
    local summary = ("%s/../%s/run.json"):format(scene.record, second:first("start").run_id)
    fs.write(summary, (fs.read(summary):gsub("^{", ('{"continues":"%s",'):format(scene.id))))
    scene.run("apply", scene.id):expect(0)
    scene.run("undo", scene.refuses("new is there already"):match("agentrun undo (%S+)")):expect(0)
    scene.run("apply"):expect(0)
    assert.equal("second\n", fs.read(scene.folder .. "/new"))
  end)

  it("takes a batch's task", function()
    local place = batch.place({ { id = "one", prompt = "echo new >code" } })
    place:run():expect(0)
    assert.equal("old\n", fs.read(place.cwd .. "/code"))
    agentrun.run({ "apply" }, { cwd = place.cwd, home = place.home }):expect(0)
    assert.equal("new\n", fs.read(place.cwd .. "/code"))
  end)

  it("keeps the user's file in a folder that was to become a file", function()
    local scene = after_a_copy("rm -r to-file; echo flat >to-file")
    fs.write(scene.folder .. "/to-file/mine", "mine\n")
    scene.refuses("to%-file is now a folder with other files.*out of the way")
    scene.refuses("has kept no commits. Switch to a new branch", "--branch=b")
  end)

  it("follows no link out of the workdir", function()
    local scene = after_a_copy("echo new >sub/new; rm sub/file")
    local outside = fs.temp_dir({ file = "sub\n" })
    workdir.sh(scene.folder, "rm -r sub; ln -s " .. outside .. " sub")
    scene.refuses("sub is in the way of a folder")
    assert.same({ "file" }, fs.list(outside))
    workdir.sh(scene.folder, "rm sub; git checkout -q sub")
    scene.run("apply"):expect(0)
  end)

  it("takes a subfolder's run to a clone, in that clone's line ends", function()
    local folder, clone = project(), fs.temp_dir()
    local scene = after_a_copy("echo more >>file", { folder = folder, cwd = folder .. "/sub" })
    git.run(clone, "clone", "-q", "-c", "core.autocrlf=true", folder, ".")
    assert.matches("no run is recorded for", scene.run_in(clone, "apply"):expect(2).stderr)
    scene.run_in(clone .. "/to-file", "apply", scene.id):expect(0)
    assert.equal("sub\r\nmore\r\n", fs.read(clone .. "/sub/file"))
    assert.equal("sub\n", fs.read(folder .. "/sub/file"))
    scene.run("apply"):expect(0)
    scene.run_in(clone, "undo"):expect(0)
    assert.equal("sub\r\n", fs.read(clone .. "/sub/file"))
    assert.equal("sub\nmore\n", fs.read(folder .. "/sub/file"))
  end)

  it("works outside git, and asks before it goes to another project", function()
    local scene = after_a_copy("echo new >new", { folder = fs.temp_dir({ file = "x\n" }) })
    local other = project()
    local said = scene.run_in(other, "apply", scene.id):expect(1).stderr
    assert.matches("not known to be the same project", said)
    scene.run("apply"):expect(0)
    assert.equal("new\n", fs.read(scene.folder .. "/new"))
  end)

  it("asks about a run that did not pass, and names what tools would run", function()
    local scene = after_a_copy("echo x >.envrc", { "--check", "false", exit_code = 1 })
    assert.matches("run unasked: .envrc", scene.refuses("did not pass.*%-%-yes"))
    assert.matches("did not pass", scene.on_terminal("", "apply"):expect(1).stdout)
    assert.is_false(fs.exists(scene.folder .. "/.envrc"))
    scene.on_terminal("y", "apply"):expect(0)
    assert.equal("x\n", fs.read(scene.folder .. "/.envrc"))
  end)

  it("merges a record that has only its patch, by git's blob or by the context", function()
    local folder = project()
    fs.write(folder .. "/loose", LINES .. "untracked\n")
    local scene = after_a_copy("sed -i s/2/two/ text loose", { folder = folder })
    assert(os.remove(scene.record .. "/bases"))
    local summary = fs.read(scene.record .. "/run.json")
    fs.write(scene.record .. "/run.json", (summary:gsub('"root":', '"unknown":')))
    workdir.sh(folder, "sed -i s/4/four/ text; sed -i s/9/nine/ loose")
    scene.run("apply"):expect(0)
    assert.matches("^1\ntwo\n3\nfour\n", fs.read(folder .. "/text"))
    assert.matches("^1\ntwo\n.*nine\n", fs.read(folder .. "/loose"))
    assert.matches("has no change that", scene.run("apply"):expect(0).stdout)
  end)

  it("refuses a patch with a masked secret, an unread file or a path of git's", function()
    local secret = { "--env", "API_TOKEN=tok-9f8e7d6c5b4a39281706", exit_code = 1 }
    local scene = after_a_copy("echo fine >>tool; echo $API_TOKEN >>text", secret)
    scene.refuses("a secret masked in text", "--yes")

    local header = "diff --git a/%s b/%s\nnew file mode 100644\n"
    local patch = scene.record .. "/changes.patch"
    fs.write(patch, header:format("big", "big") .. "Binary files /dev/null and b/big differ\n")
    scene.refuses("lacks the content of big", "--yes")
    for _, name in ipairs({ ".git/hooks/x", "../x" }) do
      fs.write(patch, header:format(name, name) .. "index 0000000..e69de29\n")
      scene.refuses("no file of the project", "--yes")
    end
    fs.write(patch, header:format("agentrun.lua", "agentrun.lua") .. "index 0000000..e69de29\n")
    scene.refuses("what is protected.*agentrun.lua")
    scene.run("apply", "--yes"):expect(0)
  end)

  it("brings back a run in place that was undone, and is undone before older runs", function()
    local scene = after_a_copy("echo copy >>text")
    scene.run(table.unpack(shell_agent.arguments("echo here >>tool"))):expect(0)
    assert.matches("has no change that", scene.run("apply"):expect(0).stdout)
    scene.run("apply", scene.id):expect(0)
    assert.matches("restore +text\n", scene.run("undo"):expect(0).stdout)
    assert.matches("restore +tool\n", scene.run("undo"):expect(0).stdout)
    scene.run("apply"):expect(0)
    assert.equal("true\nhere\n", fs.read(scene.folder .. "/tool"))
  end)
end)

describe("agentrun diff", function()
  it("gives a pipe the exact bytes, spells them out for a terminal, or counts them", function()
    local scene =
      after_a_copy([[printf '\033[2J\377\342\200\256é\r\n' >>text; printf 'a\0c' >binary]])
    assert.equal(fs.read(scene.record .. "/changes.patch"), scene.run("diff"):expect(0).stdout)
    local shown = scene.on_terminal(nil, "diff"):expect(0).stdout
    assert.matches("\27[32m+^[[2J<FF>", shown, 1, true)
    assert.matches("<U+202E>é^M\27[0m", shown, 1, true)
    assert.equal(
      "binary  binary\ntext    +1 -0\n2 files  +1 -0\n",
      scene.run("diff", scene.id, "--stat"):expect(0).stdout
    )
    assert.matches("no run is recorded for", scene.run_in(project(), "diff"):expect(2).stderr)
  end)
end)
