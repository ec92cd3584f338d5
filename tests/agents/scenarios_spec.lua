-- One list of scenarios, which every runtime must get through in the same way. Plain scripts/test
-- plays the first two with the runtimes that no other spec covers; --all plays everything.
local cjson = require("cjson")
local fs = require("support.fs")
local process = require("support.process")
local runtimes = require("support.runtimes")

local DONE = { say = "Done." }

-- Where a runtime falls short. docs/runtimes.md tells users the same.
local SHOWS_NO_TOOLS = { dsh = true }
local SHOWS_NO_EXIT_CODES = { gemini = true }
local REPORTS_NO_TOKENS = { dsh = true }
local CANNOT_RESUME = { dsh = true }
local RESUMES_IN_PLACE = { opencode = true }

local function verdict(run)
  return { run.code, run.ending.status, run.ending.reason, run.ending.retryable }
end

local function assert_counted(runtime, run, calls)
  local bill = runtimes.bill(calls)
  assert.same(bill, runtimes.tokens(run.ending.usage))
  assert.same(bill, runtimes.tokens(run.ending.gateway.usage))
  if not REPORTS_NO_TOKENS[runtime.name] then
    assert.same(bill, runtimes.tokens(run.ending.reported_usage))
  end
end

local SCENARIOS = {}

local function scenario(name, play)
  table.insert(SCENARIOS, { name = name, play = play })
end

scenario("edits a file, and never sees its key", function(runtime)
  local cwd = fs.temp_dir()
  local run, calls = runtime:run({
    { say = "Writing it.", write = { path = cwd .. "/new.txt", content = "hello\n" } },
    { shell = "cat /proc/[0-9]*/environ | tr '\\0' '\\n' | grep -a 'KEY\\|AGENTRUN_' | sort -u" },
    DONE,
  }, { cwd = cwd })
  assert.equal("Done.", run:expect(0).ending.result)
  assert.equal("hello\n", fs.read(cwd .. "/new.txt"))
  assert.same({ "new.txt" }, fs.list(cwd))
  assert.equal("new.txt", run:first("changes").files[1].path)
  assert.same(SHOWS_NO_TOOLS[runtime.name] and {} or { "edit", "shell" }, run:all("tool", "kind"))
  assert.matches("AGENTRUN_INSIDE=", calls[3].text, 1, true)
  assert.not_matches(runtimes.key, calls[3].text .. run.stdout, 1, true)
  assert.same({ {}, "" }, { run:all("notice"), run.stderr })
  for _, connection in ipairs(run:all("network")) do
    assert.is_true(connection.allowed, connection.host)
  end
  assert_counted(runtime, run, calls)
end)

scenario("gives up on a rejected key", function(runtime)
  local run, calls = runtime:run({ DONE }, { env = { [runtime.variable] = "a-wrong-key" } })
  assert.same({ 1, "failed", "auth", false }, verdict(run))
  assert.equal(cjson.null, run.ending.result)
  assert.is_true(#calls <= 3)
end)

scenario("goes on after a failing tool", function(runtime)
  local run, calls = runtime:run({ { shell = "echo oops-$((6 * 7)) >&2; exit 3" }, DONE })
  assert.equal("Done.", run:expect(0).ending.result)
  assert.matches("oops-42", calls[2].text, 1, true)
  local failed = SHOWS_NO_EXIT_CODES[runtime.name] and cjson.null or true
  assert.same(SHOWS_NO_TOOLS[runtime.name] and {} or { failed }, run:all("tool", "error"))
  assert_counted(runtime, run, calls)
end)

scenario("reports a rate limit", function(runtime)
  local run = runtime:run({ { status = 429, retry_after = 1 } }, runtimes.impatient(0))
  assert.same({ 1, "failed", "rate_limit", true }, verdict(run))
end)

scenario("fails when every stream is cut", function(runtime)
  -- After a closed socket these two would keep trying for long; an early end they take at once.
  local cut = (runtime.name == "opencode" or runtime.name == "dsh") and "clean" or true
  local run = runtime:run({ { say = "Hal", cut = cut } }, runtimes.impatient(0))
  assert.same({ 1, "failed", "network", true }, verdict(run))
end)

scenario("is interrupted in a tool, and leaves nothing running", function(runtime)
  local job, server = runtime:start({ { shell = "touch started; sleep 7654" }, DONE })
  job:wait_until("the tool started", function()
    return fs.exists(job.cwd .. "/started")
  end)
  job:signal("INT")
  local run = job:wait()
  assert.same({ 130, "interrupted", "signal", false }, verdict(run))
  for _, tool in ipairs(run:all("tool")) do
    assert.is_true(tool.cut_off)
  end
  assert.same({}, process.find("sleep 7654"))
  server:stop()
end)

scenario("is refused the call after the one that passed its budget", function(runtime)
  local run, calls = runtime:run({ { shell = "true" } }, { args = { "--max-tokens", "200" } })
  assert.same({ 4, "limit", "tokens", false }, verdict(run))
  assert.equal(2, #calls)
  assert.same(runtimes.bill(calls), runtimes.tokens(run.ending.usage))
end)

scenario("resumes a session, and counts only the new tokens", function(runtime)
  local server = runtime:pose_as_vendor({ { say = "First answer." }, { say = "Second answer." } })
  local args = { "--session-dir", fs.temp_dir() }
  local options = { server = server, cwd = fs.temp_dir(), args = args }
  local first = runtime:run(nil, options)
  if CANNOT_RESUME[runtime.name] then
    assert.same({ 2, "rejected", "usage", false }, verdict(first))
    return assert.matches("cannot go on with a session", first.ending.detail)
  end

  table.insert(args, "--resume=" .. first:expect(0).ending.session_id)
  local second, calls = runtime:run(nil, { server = server, args = args })
  if RESUMES_IN_PLACE[runtime.name] then
    assert.matches("only where it began", second:expect(2).ending.detail)
    second, calls = runtime:run(nil, options)
  end
  assert.same({ "Second answer." }, second:expect(0):all("text", "text"))
  assert.equal(first.ending.session_id, second.ending.session_id)
  assert.matches("First answer.", calls[2].text, 1, true)
  assert.same(runtimes.bill(calls, 1), runtimes.tokens(second.ending.usage))
end)

scenario("continues from the history", function(runtime)
  local server = runtime:pose_as_vendor({ { say = "First answer." }, { say = "Second answer." } })
  local options = { server = server, cwd = fs.temp_dir(), home = fs.temp_dir() }
  runtime:run(nil, options):expect(0)
  options.continues = true
  local second, calls = runtime:run(nil, options)
  if CANNOT_RESUME[runtime.name] then
    return assert.matches("no transcript of it was saved", second:expect(2).ending.detail)
  end
  assert.same({ "Second answer." }, second:expect(0):all("text", "text"))
  assert.matches("First answer.", calls[2].text, 1, true)
end)

for _, runtime in ipairs(runtimes.exhaustive and runtimes.all or runtimes.slow) do
  describe(runtime.name, function()
    for number = 1, runtimes.exhaustive and #SCENARIOS or 2 do
      it(SCENARIOS[number].name, function()
        SCENARIOS[number].play(runtime)
      end)
    end
  end)
end
