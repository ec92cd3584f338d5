-- Shards, and a batch's summary in each format.
local batch = require("support.batch")
local cjson = require("cjson")
local fs = require("support.fs")
local need = require("support.need")
local shell = require("support.shell")

local function report(place, ...)
  return place:command({ "report", ... }):wait()
end

describe("shards", function()
  local function chosen(place, env, ...)
    local run = place:command({ "tasks.jsonl", "--dry-run", ... }, { env = env }):wait()
    return run.code == 0 and run.stdout:gsub("run +(%S+)[^\n]*\n", "%1 ") or run.stderr
  end

  local function slurm(index, first, last, count)
    return {
      SLURM_ARRAY_TASK_ID = index,
      SLURM_ARRAY_TASK_MIN = first,
      SLURM_ARRAY_TASK_MAX = last,
      SLURM_ARRAY_TASK_COUNT = count,
    }
  end

  it("are chosen by the option, or by a scheduler's variables", function()
    local place = batch.place(batch.alike(5, "true"))
    assert.equal("t2 t5 ", chosen(place, {}, "--shard", "2/3"))
    assert.equal("t1 t4 ", chosen(place, slurm(0, 0, 2, 3)))
    assert.equal("t1 t4 ", chosen(place, slurm(3, 1, 3, 3)))
    assert.equal("t3 ", chosen(place, { JOB_COMPLETION_INDEX = 2 }, "--shard", "3"))
    assert.equal("t1 t2 t3 t4 t5 ", chosen(place, slurm(1, 0, 2, 3), "--shard", "1/1"))
  end)

  it("are never guessed", function()
    local place = batch.place(batch.alike(1, "true"))
    assert.matches("pass %-%-shard N", chosen(place, slurm(7, 3, 7, 2)))
    assert.matches("pass %-%-shard N", chosen(place, { JOB_COMPLETION_INDEX = 0 }))
    assert.matches("I from 1 to N", chosen(place, {}, "--shard", "0/3"))
    assert.matches("otherwise write I/N", chosen(place, {}, "--shard", "3"))
  end)

  it("are merged by batch report, which names what is missing", function()
    local place = batch.place(batch.alike(4, "true"))
    place:run("--shard", "1/3", "--out", "one"):expect(0)
    place:run("--shard", "2/3", "--out", "two"):expect(0)
    assert.matches("^Missing:\n  t3\n", report(place, "one", "two"):expect(1).stdout)
    place:run("--shard", "3/3", "--out", "two"):expect(0)
    assert.matches("4 of 4 tasks passed", report(place, "one", "two"):expect(0).stdout)
    assert.same({ "t1", "t2", "t3", "t4" }, place:runs())

    place:run("--shard", "3/3", "--out", "two", "--model", "other"):expect(0)
    assert.matches("define the task t1 differently", report(place, "one", "two"):expect(2).stderr)
    assert.matches("holds no batch's results", report(place, "."):expect(2).stderr)
  end)
end)

describe("a summary", function()
  local function mixed()
    local place = batch.place({
      { id = "<a>", prompt = "spend 0.5 100; echo new >code" },
      { id = "b", prompt = "spend 1 200", checks = "echo '<script>'; false" },
      { id = "c", prompt = "spend 2 300", model = "large" },
      { id = "d", prompt = "true", model = "large" },
    })
    for number = 1, 3 do
      place:run("--shard", number .. "/4")
    end
    return place
  end

  it("gives the pass rate, cost and time by runtime and model, in each format", function()
    local place = mixed()
    local reports = { "--report=json=r/s.json", "--report=junit=r/s.xml", "--report=html=r/s.html" }
    local text = report(place, "tasks.results", table.unpack(reports)):expect(1).stdout
    assert.matches("\nshell +small +1/2 +50%% +%$1.50 +0.3k +%d", text)
    assert.matches("\nshell +large +1/1 +100%% +%$2.00 ", text)
    assert.matches("2 of 4 tasks passed, 1 failed, 1 missing", text)

    local summary = cjson.decode(fs.read(place.cwd .. "/r/s.json"))
    local totals, small = summary.totals, summary.groups[1]
    assert.same(
      { false, 3.5, 600, 1 },
      { summary.passed, totals.cost_usd, totals.tokens, totals.missing }
    )
    assert.same({ "small", 0.5 }, { small.model, small.pass_rate })
    assert.equal(summary.tasks[1].duration_ms + summary.tasks[2].duration_ms, small.duration_ms)

    local xml = place.cwd .. "/r/s.xml"
    shell.run(need("xmllint"), "--nonet", "--noout", "--schema", need("junit_schema"), xml)
    local names =
      "concat(//failure/../@name, //error/../@name, /*/@tests, /*/@failures, /*/@errors)"
    assert.equal("bd411", shell.run("xmllint", "--xpath", names, xml))

    local page, links = fs.read(place.cwd .. "/r/s.html"), 0
    assert.matches("&lt;a&gt;", page)
    assert.not_matches("<script", page)
    for href in page:gmatch('href="([^#"]+)"') do
      links = links + 1
      assert.is_true(fs.exists(place.cwd .. "/r/" .. href:gsub("%%25", "%%")), href)
      assert.not_equal("", fs.read(place.cwd .. "/r/" .. href:gsub("%%25", "%%")), href)
    end
    assert.is_true(links >= 7)

    local task = place.cwd .. "/tasks.results/tasks/b/"
    local back = fs.read(task .. "report.html"):match('href="([^"]+)">Batch</a> / <b>b</b>')
    assert.matches("2 of 4 tasks passed", fs.read(task .. back))
  end)

  it("marks a cost that leaves a task out", function()
    local place =
      batch.place({ { id = "a", prompt = "spend 1 100" }, { id = "b", prompt = "true" } })
    assert.matches("%$1.00%+ .*The cost of 1 task is not known", place:run():expect(0).stdout)
  end)

  it("takes the mean time over every run, the interrupted ones too", function()
    local tally = { passed = 1, failed = 0, runs = 3, unpriced = 0, tokens = 0, duration_ms = 6000 }
    assert.equal("2.0s", require("agentrun.batch.formats.looks").cells(tally)[8])
  end)

  it("fails the batch if it cannot be written, and never replaces the task file", function()
    local place = batch.place(batch.alike(1, "true"))
    assert.matches("is the task file", place:run("--report", "json=tasks.jsonl"):expect(2).stderr)
    assert.matches("did you mean junit", place:run("--format", "juint"):expect(2).stderr)
    place:run("--report", "json=summary.json"):expect(0)
    place:run("--report", "json=summary.json", "--timeout", "soon"):expect(2)
    assert.is_false(fs.exists(place.cwd .. "/summary.json"))
    report(place, "tasks.results", "--report", "json=summary.json"):expect(0)
    report(place, "absent", "--report", "json=summary.json"):expect(2)
    assert.is_false(fs.exists(place.cwd .. "/summary.json"))
    if fs.exists("/dev/full") then
      place:run("--report", "json=/dev/full"):expect(1)
    end
  end)
end)

describe("a terminal", function()
  it("shows the running tasks and an estimate", function()
    local place =
      batch.place({ { id = "quick", prompt = "true" }, table.unpack(batch.alike(2, "await go")) })
    local line = shell.quote(require("support.agentrun").binary, "batch", "tasks.jsonl", "--jobs=1")
    local script = { binary = need("script"), stdin = true, cwd = place.cwd, home = place.home }
    local job = require("support.agentrun").start({ "-qefc", line, "/dev/null" }, script)
    job:wait_until("the panel", function()
      return job:stdout():find(" t1  0:%d%d.*1/3  0:%d%d  about %d+s left")
    end)
    place:release("go")
    assert.matches("\27%[%?25h.*3 of 3 tasks passed", job:wait():expect(0).stdout)
  end)
end)
