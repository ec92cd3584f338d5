-- Task files: the forms that are read, and the mistakes that are found before anything starts.
local batch = require("support.batch")
local fs = require("support.fs")

local A = '{"id": "a", "runtime": "shell", "prompt": "echo \\"é }\\""}'
local B = '{"id": 2, "runtime": "shell", "prompt": "true", "checks": ["true"], "model": null}'

local function utf16(text)
  return "\xFF\xFE"
    .. text:gsub(utf8.charpattern, function(character)
      return ("<I2"):pack(utf8.codepoint(character))
    end)
end

local function run(place, name, content, ...)
  fs.write(place.cwd .. "/" .. name, content)
  return place:command({ name, "--out", "tasks.results", ... }):wait()
end

describe("a task file", function()
  it("is refused past a limit, with its name", function()
    local place = batch.place()
    local endless = place:command({ "/dev/zero", "--out", "tasks.results" }):wait():expect(2)
    assert.matches("line 1 is longer than 64 MiB", endless.stderr)
    local long = run(place, "tasks.jsonl", A .. ("\n"):rep(5000001)):expect(2)
    assert.matches("more than 5,000,000 lines", long.stderr)
    local dense = run(place, "tasks.jsonl", '{"args": [' .. ("[],"):rep(100000) .. "[]]}")
    assert.matches("limit of 100000 values", dense:expect(2).stderr)
  end)

  it("leaves the runtime to the project, if it names none", function()
    local place, task = batch.place(), '{"id": "a", "prompt": "true"}'
    assert.matches("runtime: there is none", run(place, "tasks.jsonl", task):expect(2).stderr)
    fs.write(place.cwd .. "/agentrun.lua", 'return { runtime = "shell" }')
    run(place, "tasks.jsonl", task):expect(0)
    assert.matches('"runtime":"shell"', fs.read(place.cwd .. "/tasks.results/tasks/a/result.json"))
  end)

  it("has the same tasks however it was saved", function()
    local place, plain = batch.place(), A .. "\n" .. B .. "\n"
    run(place, "tasks.jsonl", plain):expect(0)
    local forms = {
      "\u{FEFF}" .. plain:gsub("\n", "\r\n"),
      plain:gsub("\n", "\r"),
      utf16(plain),
      "\n# Two tasks\n" .. A .. " // the first\n\n  " .. B,
      "[" .. A .. "," .. B .. "]",
      "[\n" .. A .. ",\n" .. B:gsub(", ", ",\n  "):gsub("}", ",\n}") .. ",\n]\n",
    }
    for _, form in ipairs(forms) do
      assert.matches("Done already: 2 of 2", run(place, "tasks.jsonl", form):expect(0).stderr)
    end
    local script = [[return {
      { id = "a", runtime = "shell", prompt = 'echo "é }"' },
      { id = 2, runtime = "shell", prompt = "true", checks = "true" },
    }]]
    assert.matches("Done already: 2 of 2", run(place, "tasks.lua", script):expect(0).stderr)
  end)

  it("has all its mistakes named by line, and nothing started", function()
    local place = batch.place()
    local function task(id, more)
      return ('{"id": "%s", "runtime": "shell", "prompt": "true", %s}'):format(id, more)
    end
    local lines = {
      { A },
      { '{"id": "open", "runtime": "shell"', "at line 2, column" },
      { task("A", '"model": "m"'), "task 1 is called A too" },
      { task("b", '"max-turns": 3'), "did you mean max_turns?" },
      { task("c", '"timeout": "soon"'), "timeout: " },
      { task("d", '"cwd": "absent"'), "absent is not a folder" },
      { task("e", '"revision": "v9"'), "v9 is not a commit here" },
      { task("f", '"policies": ["must_chnage"]'), "must_change" },
      { task("g", '"patch": "mine.patch"'), "written under --out" },
      { task("h", '"effort": "high"'), "shell cannot honour --effort" },
      { task("i", '"profile": "ci"'), "there is no profile ci" },
      { task("open", '"allow_write": "/absent"'), "/absent does not exist" },
      { '{"id": "j", "runtime": "shel", "prompt": "true"}', "did you mean shell?" },
      { '{"id": "k", "runtime": "codex", "prompt": "true"}', "codex not found in PATH" },
      { '{"id": "l", "runtime": "shell", "prompt_file": "absent"}', "cannot read" },
      { '{"id": "m", "runtime": "shell"}', "prompt: there is none" },
      { '{"runtime": "shell", "prompt": "true"}', "id: there is none" },
      { '{"id": "n", "runtime": "shell", "prompt": "caf\xE9"}', "not valid UTF-8" },
      { "id,runtime,prompt", "expected a task" },
    }
    local text = ""
    for _, line in ipairs(lines) do
      text = text .. line[1] .. "\n"
    end
    local stderr = run(place, "tasks.jsonl", text):expect(2).stderr
    assert.matches("18 mistakes", stderr)
    for number = 2, #lines do
      assert.matches(
        lines[number][2],
        stderr:match("\ntasks.jsonl:" .. number .. ": [^\n]*"),
        1,
        true
      )
    end
    assert.is_false(fs.exists(place.out))
  end)

  it("may leave a runtime to a container's image", function()
    local task = { id = "a", runtime = "codex", prompt = "Work.", container_image = "agents" }
    local options = { programs = { docker = "#!/bin/sh\n" } }
    batch.place({ task }):command({ "tasks.jsonl", "--dry-run" }, options):wait():expect(0)
  end)

  it("is refused when --budget could not be enforced on one of its tasks", function()
    local place = batch.place({ { id = "a", runtime = "codex", prompt = "Work." } })
    local function check(...)
      local options = { programs = { codex = "#!/bin/sh\n" } }
      return place:command({ "tasks.jsonl", "--dry-run", ... }, options):wait()
    end
    assert.matches("tasks.jsonl:1: .*has no price", check("--budget", "5"):expect(2).stderr)
    check("--budget-tokens", "5000"):expect(0)
  end)

  it("takes its paths from its own folder, and keeps any id inside the results", function()
    local place = batch.place()
    fs.populate(place.cwd, { ["plans/prompt.txt"] = "test -e code" })
    local task = '{"id": "../x y", "cwd": "..", "prompt_file": "prompt.txt"}'
    run(place, "plans/tasks.jsonl", task, "--runtime", "shell"):expect(0)
    assert.same({ "%2E.%2Fx%20y" }, fs.list(place.out .. "/tasks"))
  end)

  it("can come through a pipe", function()
    local place = batch.place()
    place
      :command({ "/dev/stdin" }, { stdin = '{"id":"a","runtime":"shell","prompt_file":"code"}' })
      :wait()
      :expect(1)
    assert.matches("old", fs.read(place.cwd .. "/stdin.results/tasks/a/stderr.log"))
  end)

  it("is refused when it is empty or absent", function()
    local place = batch.place()
    assert.matches("has no tasks", place:run():expect(2).stderr)
    assert.matches("cannot read none", place:command({ "none" }):wait():expect(2).stderr)
  end)
end)

describe("a Lua task file", function()
  it("makes the manual's matrix", function()
    local place = batch.place()
    local example = fs.read(fs.root .. "/docs/batches.md"):match("```lua\n(.-)```")
    fs.write(place.cwd .. "/tasks.lua", example)
    local cluster = { "--engine", "kubernetes", "--pod-image", "image", "--volume", "claim" }
    local shown = place:command({ "tasks.lua", "--dry-run", table.unpack(cluster) }):wait()
    assert.matches('"completions":6', shown:expect(0).stdout)
  end)

  it("can use the modules in .agentrun/, but no other file", function()
    local place = batch.place()
    fs.populate(place.cwd, { [".agentrun/names.lua"] = 'return { "a" }' })
    local script = 'return { { id = require("names")[1], runtime = "shell", prompt = "true" } }'
    assert.matches(
      "^run   a  agentrun shell ",
      run(place, "t.lua", script, "--dry-run"):expect(0).stdout
    )
    assert.matches("t.lua:1: .*'io'", run(place, "t.lua", 'io.open("code")'):expect(2).stderr)
  end)

  it("has its mistakes named by line and task", function()
    local place = batch.place()
    local stderr = run(
      place,
      "t.lua",
      [[return {
      { id = "a", runtime = "shell", prompt = "true", timeout = "1m" },
      { id = "b", runtime = "shell", prompt = "true",
        timeout = "soon" },
      { id = "c", runtime = "shell", policies = { { name = "p", check = print } } },
    }]]
    ):expect(2).stderr
    assert.matches("t.lua:4: task b: timeout: ", stderr, 1, true)
    assert.matches("t.lua:5: task c: policies: expected NAME", stderr, 1, true)
    assert.matches(
      "must end with return",
      run(place, "t.lua", 'return { id = "a" }'):expect(2).stderr
    )
  end)
end)
