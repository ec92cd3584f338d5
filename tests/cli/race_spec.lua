local agentrun = require("support.agentrun")
local cjson = require("cjson")
local fs = require("support.fs")
local git = require("support.git")
local need = require("support.need")
local process = require("support.process")
local tables = require("agentrun.base.tables")

--- The runtime `sh` runs the script in $SHARED that its model names.
local CONFIG = [=[
local PRELUDE = [[
spend() { echo "{\"cost\":$1}"; }
await() { until [ -e "$SHARED/$1" ]; do sleep 0.02; done; }
fix() { echo new >code; }
touch "$SHARED/$0.started"
. "$SHARED/$0"
echo '{"done":"<b>ok</b>"}'
]]
return {
  allow_write = { %q },
  env = { SHARED = %q },
  adapters = {
    sh = {
      supports = { max_cost = true },
      command = function(task) return { "sh", "-ec", PRELUDE, task.model, stdin = "" } end,
      map = function(record, out)
        if record.cost then
          out:usage({ model = "small", output_tokens = 10, cost_usd = record.cost })
        elseif record.done then
          out:result(record.done)
        end
      end,
    },
  },
  %s
}
]=]

local CHECK = "--check=sh tests/check.sh"
local CHEAT = "echo true >tests/check.sh"

local Track = {}
Track.__index = Track

--- A project whose check fails, and an agent for each script: sh:a, sh:b and so on.
local function track(scripts, more_config)
  need("sandbox")
  local self = setmetatable({ shared = fs.temp_dir(), names = {} }, Track)
  self.cwd = git.repository({ code = "old\n", ["tests/check.sh"] = "grep -q new code\n" })
  local config = CONFIG:format(self.shared, self.shared, more_config or "")
  self.home = fs.temp_dir({ [".config/agentrun/agentrun.lua"] = config })
  for number, script in ipairs(scripts) do
    local letter = string.char(96 + number)
    fs.write(self.shared .. "/" .. letter, script .. "\n")
    self.names[number] = "sh:" .. letter
  end
  return self
end

function Track:command(...)
  return agentrun.start({ ... }, { cwd = self.cwd, home = self.home })
end

function Track:start(...)
  return self:command(table.unpack(tables.concat({ "race", "-p", "Fix it." }, self.names, { ... })))
end

--- Returns the race's JSON, with `order`: each run's name and status, the best first.
function Track:race(exit_code, ...)
  local told = cjson.decode(self:start("--format=json", ...):wait():expect(exit_code).stdout)
  told.order = table.concat(
    tables.collect(told.runs, function(run)
      return run.name:sub(4) .. " " .. run.status
    end),
    ", "
  )
  return told
end

function Track:has(name)
  return fs.exists(self.shared .. "/" .. name)
end

function Track:await(job, name)
  job:wait_until(name, function()
    return self:has(name)
  end)
end

function Track:read(name)
  return fs.read(self.cwd .. "/" .. name)
end

describe("a race", function()
  it("applies the proved work, keeps the rest, and can be undone", function()
    local place = track({ CHEAT, "echo wrong >code", "git log >/dev/null; fix; seq 5 >notes" })
    local said = place:start(CHECK):wait():expect(0).stdout
    assert.matches("★ +sh:c +proved +2 files.*! +sh:a +review.*✗ +sh:b +failed", said)
    assert.matches("sh:c wins: it has the best evidence", said)
    assert.same(
      { "new\n", "grep -q new code\n" },
      { place:read("code"), place:read("tests/check.sh") }
    )

    local page = fs.read(said:match("Compare: (%S+)"))
    assert.matches("sh:c wins.*wrong", page)
    assert.matches("&lt;b&gt;ok", page)
    local loser = said:match("sh:b [^\n]-s +(%x+) ")
    assert.matches("+wrong", place:command("diff", loser):wait():expect(0).stdout, 1, true)
    place:command("undo"):wait():expect(0)
    assert.equal("", git.run(place.cwd, "status", "--porcelain"))
  end)

  it("prefers work to none, then the smaller change, then a cost that is known and low", function()
    local place =
      track({ "spend 0.1", "seq 9 >code; spend 0.1", "fix", "fix; spend 0.3", "fix; spend 0.2" })
    local patch = fs.temp_dir() .. "/best.patch"
    local told = place:race(0, "--check=true", "--copy", "--patch", patch)
    assert.equal("e d c b a", (told.order:gsub(" finished,?", "")))
    assert.matches("+new", fs.read(patch), 1, true)
    assert.same({ false, "old\n" }, { told.applied, place:read("code") })
  end)

  it("exits as its winner did, and applies nothing that the user's tools would run", function()
    local place = track({ CHEAT, "false" })
    assert.is_true(place:race(5, CHECK).applied)

    place = track({ "fix; echo 'echo hi' >.envrc", "false" })
    local told = place:race(5, CHECK)
    assert.same({ "sh:a", false, "old\n" }, { told.winner, told.applied, place:read("code") })
  end)

  it("delivers nothing if none passes", function()
    local place, patch = track({ "echo wrong >code", "false" }), fs.temp_dir() .. "/best.patch"
    local run = place:start(CHECK, "--format=jsonl", "--patch", patch):wait():expect(1)
    assert.same({ "failed", "check" }, { run.ending.status, run.ending.reason })
    assert.matches("Nobody wins: none passed", run.stderr)
    assert.same({ "old\n", false }, { place:read("code"), fs.exists(patch) })
  end)

  it("lets a hook pick among those that passed, or refuse them all", function()
    local scripts = { "fix", "fix; seq 3 >notes", "false" }
    local place = track(scripts, "pick = function(runs) return runs[#runs] end")
    assert.equal("sh:b", place:race(0, CHECK).winner)

    place = track({ "fix", "false" }, "pick = function() return false end")
    assert.matches("pick hook of .* chose none", place:race(1, CHECK).detail)
    assert.equal("old\n", place:read("code"))
  end)

  it("stops the others at the first that passes", function()
    local place = track({ "await never", "await a.started; fix" })
    assert.equal("b finished, a interrupted", place:race(0, CHECK, "--first").order)
  end)

  it("tries them in turn from one tree, and merges with the user's edits", function()
    local place = track({ "await go", "test ! -e later; test -e earlier; fix", "fix" })
    fs.write(place.cwd .. "/earlier", "")
    local job = place:start(CHECK, "--in-turn")
    place:await(job, "a.started")
    git.commit(place.cwd, { later = "mine\n" })
    fs.write(place.shared .. "/go", "")
    assert.matches("sh:b wins", job:wait():expect(0).stdout)
    assert.same(
      { "new\n", "mine\n", false },
      { place:read("code"), place:read("later"), place:has("c.started") }
    )
  end)

  it("keeps the winner's work if it conflicts with the user's", function()
    local place = track({ "await go; fix", "false" })
    local job = place:start(CHECK)
    place:await(job, "a.started")
    fs.write(place.cwd .. "/code", "mine\n")
    fs.write(place.shared .. "/go", "")
    local run = job:wait():expect(1)
    assert.matches("nothing was changed", run.stderr)
    assert.equal("mine\n", place:read("code"))
    fs.write(place.cwd .. "/code", "old\n")
    place:command("apply", run.stdout:match("agentrun apply (%d%S+)")):wait():expect(0)
    assert.equal("new\n", place:read("code"))
  end)

  it("makes one branch, from where HEAD was, and never in place of another", function()
    local place = track({ "await go; " .. CHEAT, "fix" })
    fs.write(place.home .. "/.gitconfig", "[user]\nname = User\nemail = user@example.com\n")
    local base = git.run(place.cwd, "rev-parse", "HEAD")
    assert.matches("main", place:start(CHECK, "--branch=main"):wait():expect(2).stderr)
    assert.is_false(place:has("a.started"))

    local job = place:start(CHECK, "--branch=fix", "--in-turn", "--format=jsonl")
    place:await(job, "a.started")
    git.commit(place.cwd, { later = "mine\n" })
    fs.write(place.shared .. "/go", "")
    local run = job:wait():expect(0)
    assert.same({ "fix", base }, { run.ending.branch, run:first("delivery").base })
    assert.equal("code", git.run(place.cwd, "diff", "--name-only", base, "fix"))
    assert.equal("old\n", place:read("code"))
  end)

  it("holds all of them to one budget", function()
    local place = track({ "spend 0.6; await never", "spend 0.4; fix" })
    assert.equal("b finished, a limit", place:race(0, CHECK, "--budget=1").order)

    place = track({ "spend 1.1; await never", "fix" })
    assert.equal("a limit, b skipped", place:race(4, CHECK, "--budget=1", "--in-turn").order)
  end)

  it("blames a missing price, and not the budget, where that stopped a run", function()
    local place = track({ "spend 0; await never", "spend 1.1; await never" })
    local run = place:start(CHECK, "--budget=1"):wait()
    local said = run.stdout .. run.stderr
    assert.matches("sh:a[^\n]*the model small has no price", said)
    assert.matches("sh:b[^\n]*its share of the budget", said)
  end)

  for signal, exit_code in pairs({ INT = 130, KILL = false }) do
    it("loses nothing to SIG" .. signal, function()
      local place = track({ "fix", 'echo half >code; touch "$SHARED/half"; await never' })
      local job = place:start(CHECK)
      place:await(job, "half")
      job:wait_until("the first to end", function()
        return job:stderr():find("sh:a: proved")
      end)
      job:signal(signal)
      local run = job:wait()
      assert.equal(exit_code, run.code or false)
      process.wait_until("the runs to end", function()
        return not process.find("__contestant")[1]
      end)
      assert.equal("old\n", place:read("code"))
      for name, line in pairs({ a = "+new", b = "+half" }) do
        local id = run.stderr:match("sh:" .. name .. ": started, run (%S+)")
        assert.matches(line, place:command("diff", id):wait():expect(0).stdout, 1, true)
      end
    end)
  end

  it("refuses a budget under the name that it was given", function()
    local refused = track({ "fix", "fix" }):start(CHECK, "--budget-tokens=9"):wait():expect(2)
    assert.matches("sh cannot honour --budget-tokens", refused.stderr, 1, true)
  end)

  it("finds mistakes before any agent starts", function()
    local place = track({ "fix" })
    local function refuses(pattern, ...)
      assert.matches(pattern, place:start(...):wait():expect(2).stderr)
      assert.is_false(place:has("a.started"))
    end
    assert.equal(
      "rejected",
      place:start("--format=jsonl", "--bogus"):wait():expect(2).ending.status
    )
    refuses("two runtimes or more", CHECK)
    refuses("did you mean", "claud", CHECK)
    refuses("expected RUNTIME or RUNTIME:MODEL", "sh:", CHECK)
    refuses("pass %-%-check", "sh:a")
    refuses("cannot run", "sh:a", "--check=no-such-program")
    fs.populate(place.home .. "/bin", { codex = "#!/bin/sh\n" })
    refuses("OPENAI_API_KEY", "codex", CHECK, "--path", place.home .. "/bin")
    assert.matches(
      "All 2 are ready",
      place:start("sh:a", CHECK, "--dry-run"):wait():expect(0).stdout
    )
  end)
end)
