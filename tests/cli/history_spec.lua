local cjson = require("cjson")
local fs = require("support.fs")
local lfs = require("lfs")
local need = require("support.need")
local past_run = require("support.past_run")
local process = require("support.process")
local shell = require("support.shell")

local SAMPLE = fs.root .. "/fixtures/history-v1"

local function each(list, field)
  local values = {}
  for index, item in ipairs(list) do
    values[index] = item[field]
  end
  return values
end

--- Plants a record of a finished run that began this long ago.
local function plant(user, age_s, fields)
  local id = os.date("!%Y%m%d-%H%M%S", os.time() - age_s) .. "-000abcd"
  local summary = { version = 1, cwd = user.cwd, runtime = "fake", status = "finished" }
  for key, value in pairs(fields or {}) do
    summary[key] = value
  end
  fs.populate(
    user.runs .. "/" .. id,
    { ["run.json"] = cjson.encode(summary), ["events.jsonl"] = "" }
  )
  return id
end

describe("history", function()
  local user
  local function it_runs(name, body)
    it(name, function()
      need("sandbox")
      user = past_run.user({ ["a.txt"] = "old\n" })
      body()
    end)
  end

  describe("show", function()
    it_runs("gives back the events byte for byte, and exits 0 for a failed run", function()
      local run = user:agent("begin 1; finish 1 out; answer done", { "--check", "false" }):expect(1)
      assert.equal(run.stdout, user:call("show"):expect(0).stdout)
    end)

    it_runs("gives each format as the run gave it, with the diff", function()
      local folder, formats = fs.temp_dir(), { "text", "result", "junit", "markdown", "html" }
      local function reports(prefix)
        local words = {}
        for index, format in ipairs(formats) do
          words[index] = ("--report=%s=%s/%s.%s"):format(format, folder, prefix, format)
        end
        return words
      end
      user:agent("begin 1; echo changed-line > a.txt; finish 1 out; answer done", reports("run"))
      user:call("show", table.unpack(reports("show"))):expect(0)
      for _, format in ipairs(formats) do
        assert.equal(fs.read(folder .. "/run." .. format), fs.read(folder .. "/show." .. format))
      end
      assert.matches("changed%-line", fs.read(folder .. "/show.html"))
    end)

    it_runs("takes the newest run, or one by how its id begins or ends", function()
      local id = user:agent("answer first"):first("start").run_id
      user:agent("answer second")
      assert.equal("second\n", user:call("show", "--format", "result").stdout)
      assert.equal("first", user:call("show", id:sub(-7)).ending.result)
      assert.equal("first", user:call("show", id:sub(1, -2)).ending.result)
      assert.matches("several runs match 2", user:call("show", "2"):expect(2).stderr)
      for _, command in ipairs({ "show", "diff", "apply", "continue", "undo", "redo" }) do
        assert.matches("no run zz; agentrun runs", user:call(command, "zz"):expect(2).stderr)
      end
    end)

    it_runs("uses a script's format, but none of its hooks, policies or reports", function()
      user:agent("say hello; answer done"):expect(0)
      fs.write(
        user.cwd .. "/agentrun.lua",
        [[return {
        on_event = function() return false end,
        verdict = function() return { status = "failed" } end,
        policies = { "must_change" },
        report = { html = "next.html" },
        formats = {
          brief = function(event) return event.type == "text" and event.text or event.status end,
          broken = function() error("oops") end,
        },
      }]]
      )
      assert.equal("hellofinished", user:call("show", "--format", "brief"):expect(0).stdout)
      assert.is_false(fs.exists(user.cwd .. "/next.html"))
      assert.matches(
        "broken failed.*oops",
        user:call("show", "--format", "broken"):expect(1).stderr
      )
      assert.matches("did you mean brief", user:call("show", "--format", "breif"):expect(2).stderr)
      fs.write(user.cwd .. "/agentrun.lua", "return {")
      assert.equal("finished", user:call("show"):expect(0).ending.status)
    end)

    it_runs("prints the run's stderr", function()
      user:agent("echo complaint >&2; answer done")
      assert.equal("complaint\n", user:call("show", "--stderr"):expect(0).stdout)
      user:call("show", "--stderr", "--format", "html"):expect(2)
    end)

    it_runs("tells a live run from a killed one, and closes each", function()
      local job = user:start_agent("begin 1; hang")
      job:wait_for("text")
      local live = job:wait_until("the record", function()
        local shown = user:call("show"):expect(0)
        return shown:all("text")[1] and shown
      end)
      assert.equal("running", live.ending.status)
      assert.same({}, live:all("tool"))
      assert.equal("running", user:listed()[1].status)

      job:signal("KILL")
      job:wait()
      local record = assert(io.open(user:listed()[1].folder .. "/events.jsonl", "ab"))
      record:write('{"schema":1,"type":"te'):close()
      local killed = user:call("show"):expect(0)
      assert.same({ "interrupted", "signal" }, { killed.ending.status, killed.ending.reason })
      assert.same({ "1" }, killed:all("tool", "id"))
      assert.equal(killed:first("text").time, killed.ending.time)
      assert.equal("killed", user:listed()[1].status)
      assert.matches("was killed", user:call("show", "--format", "html"):expect(0).stdout)
    end)

    it_runs("does not follow the workdir's links with a report, from anywhere", function()
      local outside = fs.temp_file("mine")
      user:agent(("ln -s %s out.txt; answer done"):format(outside))
      local arguments = { "show", "--report", "result=" .. user.cwd .. "/out.txt" }
      user:start(arguments, { cwd = fs.temp_dir() }):wait():expect(2)
      user:start(arguments):wait():expect(2)
      assert.equal("mine", fs.read(outside))
    end)
  end)

  describe("runs", function()
    it_runs("lists the newest first, in aligned columns", function()
      user:agent("answer 'é'")
      user:agent("answer ok # \27[2J\nmore", { "--check", "false" })
      local listed = user:listed()
      assert.same({ "failed", "finished" }, each(listed, "status"))
      assert.same({ "check", cjson.null }, each(listed, "reason"))
      assert.equal(user.cwd, listed[1].cwd)

      local heading, first, second = user:call("runs").stdout:match("^(.-)\n(.-)\n(.-)\n")
      assert.matches("^%S+  failed %(check%)  fake .*answer ok # $", first)
      assert.equal(heading:find("RUNTIME"), (second:find("fake")))
    end)

    it("filters, and adds up the costs that are known", function()
      user = past_run.user()
      local function at(hours, fields)
        fields.started = os.date("!%Y-%m-%dT%H:%M:%S.000Z", os.time() - hours * 3600)
        return plant(user, hours * 3600, fields)
      end
      local new = at(1, { cost_usd = 0.25, model = "opus", runtime = "claude-code" })
      local failed = at(2, { cost_usd = 1, status = "failed", cwd = "/elsewhere" })
      local old = at(50, {})
      local function chosen(...)
        return each(cjson.decode(user:call("runs", "--json", ...):expect(0).stdout), "id")
      end
      assert.same({ new, old }, chosen("--here"))
      assert.same({ new, failed }, chosen("--since", "24h"))
      assert.same({ failed }, chosen("--status", "failed", "--status", "review"))
      assert.same({ new }, chosen("--runtime", "claude"))
      local all = user:call("runs").stdout
      assert.matches("claude%-code +opus .- %$0.2500", all)
      assert.matches("\n3 runs, at least %$1.2500 %(the cost of 1 is unknown%)\n$", all)
      assert.matches("\n2 runs, %$1.2500\n$", user:call("runs", "--since", "24h").stdout)
      assert.matches("No run matches", user:call("runs", "--status", "review").stderr)
      assert.matches("did you mean failed", user:call("runs", "--status", "faild"):expect(2).stderr)
    end)

    it_runs("has a batch's tasks, which leave room for other runs", function()
      local own = plant(user, 7200, { bytes = 400 << 10 })
      local task = plant(user, 3600, { batch = "old", bytes = 700 << 10 })
      local tasks = fs.temp_file('{"id":"one","prompt":"answer ok","model":"small"}', "tasks.jsonl")
      user:call("batch", tasks, "--runtime", "fake", "--history-size", "1M"):expect(0)
      local listed = user:listed()
      assert.same({ "one", "small" }, { listed[1].batch, listed[1].model })
      assert.same({ listed[1].id, own }, each(listed, "id"), task)
    end)

    it("says so when there is none", function()
      user = past_run.user()
      assert.matches("No run", user:call("runs"):expect(0).stderr)
      assert.equal("[]\n", user:call("runs", "--json"):expect(0).stdout)
      assert.matches("no run is recorded", user:call("show"):expect(2).stderr)
      assert.matches("no run to undo", user:call("undo"):expect(2).stderr)
    end)

    it("stops after twenty without --all", function()
      user = past_run.user()
      for hours = 1, 22 do
        plant(user, hours * 3600)
      end
      local run = user:call("runs", "--json")
      assert.equal(20, #cjson.decode(run.stdout))
      assert.matches("2 older runs not shown; pass %-%-all", run.stderr)
      assert.equal(22, #user:listed())
    end)
  end)

  describe("the record", function()
    it_runs("is private", function()
      user:agent("echo new > a.txt; answer done"):expect(0)
      local folder = user.home .. "/.local/state/agentrun"
      assert.is_string(past_run.contents(user:listed()[1].folder)["undo/record.json"])
      for name in shell.run("find", folder):gmatch("[^\n]+") do
        assert.equal("------", lfs.attributes(name, "permissions"):sub(4), name)
      end
    end)

    it_runs("follows XDG_STATE_HOME, and is left out with --no-history", function()
      user:agent("answer done", { "--no-history" }):expect(0)
      local state = fs.temp_dir()
      user:agent("answer done", {}, { env = { XDG_STATE_HOME = state } }):expect(0)
      assert.same({}, user:listed())
      assert.equal(1, #fs.list(state .. "/agentrun/runs"))
    end)

    it_runs("is needed for a run in place, and costs a run on a copy only a notice", function()
      shell.run("chmod", "500", fs.mkdir(user.runs))
      local in_a_file = { env = { XDG_STATE_HOME = fs.temp_file("") } }
      for _, options in ipairs({ { user = true }, in_a_file }) do
        local refused = user:agent("answer done", {}, options):expect(2)
        assert.matches("cannot create .*%-%-no%-history", refused.ending.detail)
        user:agent("answer done", { "--no-history" }, options):expect(0)
        local run = user:agent("answer done", { "--copy" }, options):expect(0)
        assert.equal("history", run:first("notice").code)
        assert.matches("not recorded: cannot create", run:first("notice").message)
      end
    end)

    it_runs("is removed when it is too old", function()
      local old, recent = plant(user, 31 * 86400), plant(user, 29 * 86400)
      user:agent("answer done"):expect(0)
      assert.is_false(fs.exists(user.runs .. "/" .. old))
      assert.is_true(fs.exists(user.runs .. "/" .. recent))
      user:agent("answer done", { "--history-age", "1h" }):expect(0)
      assert.equal(2, #user:listed())
    end)

    it_runs("is removed, the oldest first, beyond the size; but never while it runs", function()
      local job = user:start_agent("hang", { "--read-only" })
      job:wait_for("text")
      plant(user, 7200, { bytes = 600000 })
      local newer = plant(user, 3600, { bytes = 600000 })
      user:agent("answer done", { "--history-size", "1M" }):expect(0)
      assert.same({ "finished", "running", "finished" }, each(user:listed(), "status"))
      assert.equal(newer, user:listed()[3].id)
      user:agent("answer done", { "--history-size", "1" }):expect(0)
      assert.same({ "finished", "running" }, each(user:listed(), "status"))
      assert.is_true(process.alive(job.pid))
    end)

    it_runs("keeps the verdict of a run that outgrows its share", function()
      local script = "for n in $(seq 2000); do say line; done; answer done"
      user:agent(script, { "--history-size", "100K", "--check", "true" }):expect(0)
      local shown = user:call("show"):expect(0)
      assert.is_true(#shown.stdout < 50000)
      assert.equal("history", shown:first("notice").code)
      assert.is_true(shown:first("check").passed)
      assert.equal("done", shown.ending.result)
    end)

    it("is refused if a newer agentrun wrote it, or if it is damaged", function()
      user = past_run.user()
      local readable, damaged = plant(user, 300), plant(user, 200)
      fs.write(user.runs .. "/" .. damaged .. "/run.json", "{")
      plant(user, 100, { version = 2 })
      assert.matches("newer agentrun; upgrade", user:call("show"):expect(2).stderr)
      assert.matches("damaged", user:call("show", damaged):expect(2).stderr)
      assert.same({ readable }, each(user:listed(), "id"))
      assert.matches("newer agentrun.*damaged", user:call("runs"):expect(0).stderr)
    end)

    it("of version 1 always opens", function()
      user = past_run.user()
      shell.run("cp", "-R", SAMPLE .. "/.", fs.mkdir(user.runs))
      local past = user:listed()[1]
      assert.same({ "failed", "check", "fake" }, { past.status, past.reason, past.runtime })
      assert.equal(fs.read(past.folder .. "/events.jsonl"), user:call("show"):expect(0).stdout)
      assert.matches("%[end%] failed", user:call("show", "--format", "text"):expect(0).stdout)
      assert.matches("hello, world", user:call("show", "--format", "html"):expect(0).stdout)
      assert.equal("a warning\n", user:call("show", "--stderr"):expect(0).stdout)
    end)
  end)
end)
