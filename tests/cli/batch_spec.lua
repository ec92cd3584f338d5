-- Running a batch: copies, results, resuming, retries, the budget, and being stopped.
local batch = require("support.batch")
local cjson = require("cjson")
local fs = require("support.fs")
local git = require("support.git")
local process = require("support.process")

local function started(place, job, count)
  job:wait_until(count .. " agents", function()
    return #place:runs() >= count
  end)
  return job
end

local function has_spent(place, job, id)
  job:wait_until("a model call", function()
    local events = fs.read(("%s/.work/1-of-1/tasks/%s/events.jsonl"):format(place.out, id))
    return (events or ""):find('"type":"usage"')
  end)
  return job
end

describe("a batch", function()
  it("runs tasks side by side in copies, and hands back patches", function()
    local meet =
      'touch "$SHARED/$NAME"; await a; await b; test ! -e tasks.results; echo $NAME >>code'
    local place = batch.place({ { id = "a", prompt = meet }, { id = "b", prompt = meet } })
    git.commit(place.cwd, {})
    assert.matches("2 of 2 tasks passed", place:run("--jobs", "2"):expect(0).stdout)
    assert.equal("", git.run(place.cwd, "status", "--porcelain"))
    assert.same(
      { "changes.patch", "events.jsonl", "report.html", "result.json", "stderr.log" },
      fs.list(place.out .. "/tasks/a")
    )
    assert.matches('"type":"end"[^\n]*\n$', place:read("a", "events.jsonl"))
    git.run(place.cwd, "apply", place.out .. "/tasks/b/changes.patch")
    assert.equal("old\nb\n", fs.read(place.cwd .. "/code"))
  end)

  it("runs no more than --jobs at once", function()
    local alone = 'mkdir "$SHARED/busy"; sleep 0.05; rmdir "$SHARED/busy"'
    batch.place(batch.alike(3, alone)):run("--jobs", "1"):expect(0)
  end)

  it("works for an ordinary user", function()
    local place = batch.place({ { id = "a", revision = "HEAD", prompt = "echo new >code" } })
    require("support.shell").run("chmod", "777", place.shared)
    place:command({ "tasks.jsonl" }, { user = true }):wait():expect(0)
    assert.matches("\n+new\n", place:read("a", "changes.patch"), 1, true)
  end)

  it("takes a revision, a long prompt, and options over those of its command line", function()
    local place = batch.place({
      { id = "then", revision = "HEAD~", prompt = "grep old code" },
      { id = "long", prompt = "grep new code" .. ("\n#" .. ("x"):rep(99)):rep(1000) },
      { id = "own", model = "mine", checks = "test -e made", prompt = "touch made" },
    })
    git.commit(place.cwd, { code = "new\n" })
    place:run("--model", "usual", "--check", "test -e code"):expect(0)
    assert.same({ "usual", "mine" }, { place:result("long").model, place:result("own").model })
    assert.equal(2, select(2, place:read("own", "events.jsonl"):gsub('"type":"check"', "")))
  end)

  it("works in place only for a task that has its repository to itself", function()
    local own = { id = "own", copy = false, prompt = "echo new >code" }
    local place, out = batch.place({ own, { id = "other", prompt = "true" } }), fs.temp_dir()
    assert.matches("each needs its copy", place:run("--out", out):expect(2).stderr)
    assert.matches("among the results", place:write({ own }):run():expect(2).stderr)
    place:run("--out", out):expect(0)
    assert.equal("new\n", fs.read(place.cwd .. "/code"))
  end)

  it("does not work in place around or inside another task's repository", function()
    local place, out = batch.place(), fs.temp_dir()
    assert(os.rename(git.repository({ code = "inner\n" }), place.cwd .. "/inner"))
    local function check(outer_copy, inner_copy)
      local outer = { id = "outer", copy = outer_copy, prompt = "true" }
      local inner = { id = "inner", copy = inner_copy, prompt = "true", cwd = "inner" }
      return place:write({ outer, inner }):run("--dry-run", "--out", out)
    end
    assert.matches("each needs its copy", check(false, true):expect(2).stderr)
    assert.matches("each needs its copy", check(true, false):expect(2).stderr)
    check(true, true):expect(0)
  end)

  it("hides its results from the agents, even inside a folder that they may write", function()
    local look = [[
      test -e "$SHARED/runs"
      test ! -e "$SHARED/out/tasks/first"
      if mv "$SHARED/out" "$SHARED/moved"; then exit 1; fi
      echo '{}' >"$SHARED/out/tasks/first/result.json" || true]]
    local place =
      batch.place({ { id = "first", prompt = "false" }, { id = "second", prompt = look } })
    place.out = place.shared .. "/out"
    place:run("--out", place.out, "--jobs", "1"):expect(1)
    assert.same(
      { "failed", "finished" },
      { place:result("first").status, place:result("second").status }
    )
  end)

  it("does not take a folder of the project for --out, which every copy would lack", function()
    local place = batch.place(batch.alike(1, "true"))
    git.commit(place.cwd, { ["tests/unit/spec"] = "\n", ["results/.gitkeep"] = "" })
    fs.write(place.cwd .. "/results/log", "")
    assert.matches("holds other files", place:run("--dry-run", "--out", "tests"):expect(2).stderr)
    place:run("--dry-run", "--out", "results"):expect(0)
  end)

  it("leaves the results of the batch next door out of its copies", function()
    local place = batch.place(batch.alike(1, "test ! -e first; test -e data/batch.jsonl"))
    fs.populate(place.cwd, { ["data/batch.jsonl"] = "{}\n" })
    place:run("--out", "first"):expect(0)
    place:run("--out", "second"):expect(0)
  end)

  it(
    "keeps a task's secret off command lines, and out of its results and its definition",
    function()
      local prompt = 'printf %s "$API_TOKEN" >"$SHARED/got"; echo "$API_TOKEN" >&2; await go'
      local task =
        { id = "a", prompt = prompt, env = { NAME = "a", API_TOKEN = 'zq81 #"7hw3k-one"' } }
      local place = batch.place({ task })
      local job = started(place, place:start(), 1)
      assert.same({ 1, 0 }, { #process.find("--env=NAME="), #process.find("--env=API_TOKEN") })
      place:release("go")
      job:wait():expect(0)
      assert.equal(task.env.API_TOKEN, fs.read(place.shared .. "/got"))
      assert.equal(1, process.run({ "grep", "-r", "7hw3k", place.out }).code)

      task.env.API_TOKEN = "zq81-7hw3k-two"
      assert.matches("Done already", place:write({ task }):run():expect(0).stderr)
      assert.matches(
        "API_TOKEN looks secret",
        place:run("--engine=slurm", "--dry-run"):expect(2).stderr
      )
      task.env.API_TOKEN = "zq81-7hw3k\nthree"
      assert.matches("spans lines", place:write({ task }):run():expect(2).stderr)
    end
  )

  it("gives a task whose run is killed a failed result with what it spent, and goes on", function()
    local place = batch.place({
      { id = "a", prompt = "spend 1 10; await never" },
      { id = "b", prompt = "true" },
    })
    local job = has_spent(place, place:start("--jobs", "1"), "a")
    local run = process.find("--patch=" .. place.out)[1]
    require("support.shell").run("sh", "-c", 'kill -KILL "$0"', run)
    job:wait():expect(1)
    assert.same({ "crashed", "finished" }, { place:result("a").reason, place:result("b").status })
    assert.same({ 1, 10 }, { place:result("a").cost_usd, place:result("a").tokens })
  end)
end)

describe("running a batch again", function()
  it("repeats only what has changed, and on request what has failed", function()
    local tasks = {
      { id = "same", prompt = "true" },
      { id = "red", prompt = "false" },
      { id = "edited", prompt = "true" },
      { id = "file", prompt_file = "prompt.txt" },
    }
    local place = batch.place(tasks)
    fs.write(place.cwd .. "/prompt.txt", "true")
    place:run():expect(1)
    os.remove(place.shared .. "/runs")
    assert.matches("Done already: 4 of 4", place:run():expect(1).stderr)
    assert.same({}, place:runs())

    tasks[3].timeout = "1m"
    fs.write(place.cwd .. "/prompt.txt", "true; true")
    place:write(tasks):run():expect(1)
    assert.same({ "edited", "file" }, place:runs())
    place:run("--rerun-failed"):expect(1)
    assert.same({ "edited", "file", "red" }, place:runs())
  end)

  it("repeats a task when a file that decides its verdict has changed", function()
    local place = batch.place({ { id = "a", prompt = "true" } })
    place:run():expect(0)
    fs.write(place.cwd .. "/verify", "false")
    fs.write(place.cwd .. "/agentrun.lua", 'return { checks = "sh verify" }')
    place:run():expect(1)
    fs.write(place.cwd .. "/verify", "true")
    place:run():expect(0)
    assert.matches("Done already: 1 of 1", place:run():expect(0).stderr)
    fs.write(place.cwd .. "/agentrun.lua", "return {")
    assert.matches("nothing was started", place:run():expect(2).stderr)
  end)

  it("repeats a run that could not write its files", function()
    local place = batch.place({ { id = "a", prompt = "await go", report = "text=own/report" } })
    local job = started(place, place:start(), 1)
    assert(os.remove(place.cwd .. "/own"))
    fs.write(place.cwd .. "/own", "a file in the folder's place")
    place:release("go")
    assert.matches("could not write all of its output", job:wait():expect(1).stdout)
    os.remove(place.cwd .. "/own")
    place:run():expect(0)
  end)

  it("knows its tasks in a checkout that has moved", function()
    local place = batch.place(batch.alike(1, "true"))
    place:run():expect(0)
    local moved = fs.temp_dir() .. "/moved"
    assert(os.rename(place.cwd, moved))
    place:command({ "tasks.jsonl" }, { cwd = moved }):wait():expect(0)
    assert.same({ "t1" }, place:runs())
  end)

  it("repeats a damaged result, and refuses a newer one or a stranger's folder", function()
    local place = batch.place(batch.alike(1, "true"))
    local name = place.out .. "/tasks/t1/result.json"
    place:run():expect(0)
    fs.write(name, '{"version":1,"id":')
    place:run():expect(0)
    assert.same({ "t1", "t1" }, place:runs())
    fs.write(name, '{"version":2}')
    assert.matches("upgrade agentrun", place:run():expect(2).stderr)
    local foreign = fs.temp_dir({ ["tasks/t1/notes"] = "mine" })
    assert.matches("holds other files", place:run("--out", foreign):expect(2).stderr)
    local temp = place:command(
      { "tasks.jsonl", "--out", place.shared },
      { env = { TMPDIR = place.shared } }
    )
    assert.matches("holds the temp folder", temp:wait():expect(2).stderr)
  end)

  it("goes on after an interruption, and counts what the stopped run spent", function()
    local place = batch.place(batch.alike(2, "spend 1 10; await go"))
    local job = has_spent(place, place:start("--jobs", "1"), "t1")
    job:signal("INT")
    assert.matches("Missing:\n  t1  t2\n", job:wait():expect(130).stdout)
    place:release("go")
    place:run():expect(0)
    assert.same({ 2, 1 }, { place:result("t1").cost_usd, place:result("t2").cost_usd })
  end)

  it("waits for a batch that is at work on the same results", function()
    local place = batch.place(batch.alike(1, "await go"))
    local first = started(place, place:start(), 1)
    local second = place:start()
    second:wait_until("it says so", function()
      return second:stderr():find("waiting for another batch")
    end)
    place:release("go")
    first:wait():expect(0)
    second:wait():expect(0)
    assert.same({ "t1" }, place:runs())
  end)
end)

describe("a batch that is killed", function()
  it("keeps the next one waiting until its runs have ended", function()
    local place = batch.place(batch.alike(1, "await go"))
    local first = started(place, place:start(), 1)
    local run = process.find("--patch=" .. place.out)[1]
    local function send(signal)
      require("support.shell").run("sh", "-c", 'kill -s "$0" "$1"', signal, run)
    end
    send("STOP")
    first:signal("KILL")
    local second = place:start()
    second:wait_until("it says so", function()
      return second:stderr():find("waiting for another batch")
    end)
    send("CONT")
    place:release("go")
    second:wait():expect(0)
  end)

  it("leaves no process, and no spending uncounted", function()
    local place = batch.place(batch.alike(1, "spend 1 10; await go # the-agent"))
    local job = has_spent(place, place:start(), "t1")
    assert.truthy(process.find("the-agent")[1])
    job:stop()
    process.wait_until("the runs to end", function()
      return not (process.find("the-agent")[1] or process.find(place.out)[1])
    end)
    place:release("go")
    place:run():expect(0)
    assert.same({ 2, 2 }, { place:result("t1").runs, place:result("t1").cost_usd })
  end)

  it("gives every task exactly one result, whenever that happens", function()
    local count, seed = 24, os.time()
    local place, seen = batch.place(batch.alike(count, "echo $NAME >code")), {}
    local function look()
      for _, id in ipairs(fs.list(place.out .. "/tasks")) do
        local result = place:result(id)
        if seen[id] or result.status == "finished" then
          seen[id] = seen[id] or result.run_id
          assert.equal(seen[id], result.run_id, "seed " .. seed)
          assert.matches("\n+" .. id .. "\n", place:read(id, "changes.patch"), 1, true)
        end
      end
    end
    math.randomseed(seed)
    for _ = 1, 12 do
      local job, before = place:start("--jobs", "3"), #place:runs()
      process.wait_until("an agent or the end", function()
        return #place:runs() > before or not job:running()
      end)
      require("socket").sleep(math.random() * 0.05) -- The moment is the test's input.
      job:stop()
      look()
    end
    assert.matches("24 of 24 tasks passed", place:run():expect(0).stdout)
    look()
    assert.equal(count, #fs.list(place.out .. "/tasks"))
    assert.same({}, fs.list(place.out .. "/.work/1-of-1/tasks"))
  end)
end)

describe("--retries", function()
  it("repeats retryable endings only, and no more often than it says", function()
    local place = batch.place({
      { id = "flaky", prompt = 'spend 1 1; ! mkdir "$SHARED/once" || fail network' },
      { id = "down", prompt = "fail network" },
      { id = "wrong", prompt = "fail model" },
    })
    place:run("--retries", "2", "--retry-delay", "0.01"):expect(1)
    assert.same({ "down", "down", "down", "flaky", "flaky", "wrong" }, place:runs())
    local flaky = place:result("flaky")
    assert.same({ "finished", 2, 2 }, { flaky.status, flaky.runs, flaky.cost_usd })
    place:run("--retries", "2", "--retry-delay", "0.01"):expect(1)
    assert.equal(6, #place:runs())
  end)

  it("waits until a limit resets, unless that is far off", function()
    local place = batch.place({
      { id = "far", prompt = "fail rate_limit 'retry in 48h'" },
      { id = "near", prompt = "fail rate_limit 'retry in 3h30m'" },
    })
    local job = place:start("--jobs", "1", "--retries", "1", "--retry-delay", "0.01")
    job:wait_until("the wait", function()
      return job:stderr():find("retrying")
    end)
    job:signal("TERM")
    assert.matches("retrying +near +in 3h", job:wait().stderr)
    assert.is_string(place:result("far").resets_at)
  end)

  for reason, expected in pairs({ rate_limit = "missing", network = "finished" }) do
    it(("leaves the next task %s while one waits after %s"):format(expected, reason), function()
      local place = batch.place({
        { id = "first", prompt = "fail " .. reason },
        { id = "second", prompt = "await go" },
        { id = "third", prompt = "true" },
      })
      local job =
        place:start("--jobs", "2", "--retries", "1", "--retry-delay", "1h", "--format=json")
      local function shown(text)
        job:wait_until(text, function()
          return job:stderr():find(text)
        end)
      end
      shown("retrying +first")
      started(place, job, 2)
      place:release("go")
      shown(expected == "finished" and "passed +third" or "passed +second")
      job:signal("TERM")
      assert.equal(expected, cjson.decode(job:wait():expect(143).stdout).tasks[3].status)
    end)
  end
end)

describe("a batch's budget", function()
  it("starts nothing once it is spent, in this batch or an earlier one", function()
    local place = batch.place(batch.alike(4, "spend 1 100"))
    local run = place:run("--jobs", "1", "--budget", "2"):expect(1)
    assert.matches("The budget is spent", run.stderr)
    assert.matches("Missing:\n  t3  t4\n", run.stdout)
    place:run("--budget-tokens", "200"):expect(1)
    assert.same({ "t1", "t2" }, place:runs())
    place:run("--budget", "4"):expect(0)
  end)

  it("stops each run at its share, and runs it again when there is more", function()
    local place = batch.place(batch.alike(2, "spend 3 1; await go"))
    place:run("--budget", "4"):expect(1)
    assert.is_true(place:result("t1").over_budget)
    assert.matches(
      "a higher %-%-budget%.",
      fs.read(place.cwd .. "/tasks.results/tasks/t1/report.html")
    )
    assert.matches("its --budget share of 2 exceeded", place:result("t2").detail, 1, true)
    place:release("go")
    place:run("--budget", "20"):expect(0)
  end)

  it("never lifts a project's own limit", function()
    local place = batch.place(batch.alike(1, "spend 3 1; await never"))
    fs.write(place.cwd .. "/agentrun.lua", "return { max_cost = 1 }")
    place:run("--budget", "100"):expect(1)
    assert.same({ "cost", false }, { place:result("t1").reason, place:result("t1").over_budget })
  end)

  it("is shared out among shards", function()
    local place = batch.place(batch.alike(4, "spend 1 1"))
    place:run("--budget", "2", "--shard", "1/2", "--jobs", "1"):expect(1)
    assert.same({ "t1" }, place:runs())
  end)
end)
