local agentrun = require("support.agentrun")
local cjson = require("cjson")
local fake = require("support.fake")
local fs = require("support.fs")

local function said(text)
  return ('{"type":"assistant","message":{"content":[{"type":"text","text":"%s"}]}}'):format(text)
end

local RESULT = '{"type":"result","subtype":"success","result":"Done.","num_turns":1}'

local function replay(text, ...)
  return agentrun.run({ "replay", "claude-code", fs.temp_file(text), ... })
end

describe("a runtime's output", function()
  it("keeps its values exactly", function()
    local input = '{"z":9007199254740993,"a":[],"o":{},"n":null,"f":0.1,"s":"a/b"}'
    local call = '{"type":"tool_use","id":"t","name":"X","input":' .. input .. "}"
    local run = replay('{"type":"assistant","message":{"content":[' .. call .. "]}}\n" .. RESULT)
    assert.matches('"input":' .. input, run:expect(0).stdout, 1, true)
  end)

  it("loses no record to a BOM, CRLF, stray bytes or lone surrogates", function()
    local lines =
      { "\239\187\191" .. said("a"), said("b\255"), said("c\\ud83d"), said("\226\128\168") }
    local run = replay(table.concat(lines, "\r\n") .. "\r\n" .. RESULT .. "\r\n"):expect(0)
    assert.same({ "a", "b\u{FFFD}", "c\u{FFFD}", "\u{2028}" }, run:all("text", "text"))
    assert.same({}, run:all("notice"))
  end)

  it("skips a log line, a half-written one and a too deep one, each with a notice", function()
    local deep = '{"a":' .. ("["):rep(5000) .. ("]"):rep(5000) .. "}"
    local lines = { "warning: hello", said("cut"):sub(1, 40), deep, said("after"), RESULT }
    local run = replay(table.concat(lines, "\n")):expect(0)
    assert.same({ "skipped_line", "skipped_line", "skipped_line" }, run:all("notice", "code"))
    assert.same({ "after" }, run:all("text", "text"))
  end)

  it("parses a line of 64 MiB, and skips a longer one", function()
    local fits = ("x"):rep((64 << 20) - #said(""))
    local text = table.concat({ said(fits .. "x"), said(fits), RESULT }, "\n")
    local run = replay(text):expect(0)
    assert.same({ #fits }, { #run:first("text").text, run:all("text")[2] })
    assert.matches("line 1 .* longer than 64 MiB", run:first("notice").message)
  end)

  it("gives policies every tool call of a long run, in the order of their starts", function()
    local START = '{"type":"assistant","message":{"content":[{"type":"tool_use","id":"%d",'
      .. '"name":"Bash","input":{"command":"step %d"}}]}}'
    local END = '{"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"%d",'
      .. '"content":"out %d","is_error":%s}]}}'
    local lines = { START:format(1, 1) }
    for number = 2, 1000 do
      table.insert(lines, START:format(number, number))
      table.insert(lines, END:format(number, number, number == 513))
    end
    table.insert(lines, END:format(1, 1, false))
    table.insert(lines, RESULT)
    local script = [[
      local function check(run)
        for number, tool in next, run.tools do
          assert(tool.input.command == "step " .. number and tool.output == "out " .. number)
        end
        return false, rawlen(run.tools) .. " calls"
      end
      local own = { name = "own", check = check }
      return { policies = { "no_tool_errors", "forbid_commands=step 1000", own, "no_tool_errors" } }
    ]]
    local recording = fs.temp_file(table.concat(lines, "\n"))
    local cwd = fs.temp_dir({ ["agentrun.lua"] = script })
    local details = agentrun
      .run({ "replay", "claude-code", recording }, { cwd = cwd })
      :all("check", "detail")
    assert.matches("^1 of 1000 tool calls failed: .*step 513$", details[1])
    assert.same(
      { "the agent ran forbidden commands: step 1000", "1000 calls", details[1] },
      { table.unpack(details, 2) }
    )
  end)

  it("is streamed while the runtime is still working", function()
    local job = fake.start({ fake.say("One."), fake.wait_for("go"), fake.answer("Done.") })
    assert.equal("One.", job:wait_for("text").text)
    fs.write(job.cwd .. "/go", "")
    job:wait():expect(0)
  end)

  it("is saved whole by --raw, with the lines that are no JSON", function()
    local run = fake.run(fake.doing("echo plain"), { "--raw", "raw.jsonl" }):expect(0)
    assert.matches("^plain\n{.*Done.*}\n$", fs.read(run.cwd .. "/raw.jsonl"))
    assert.same({}, run:first("changes").files)
  end)

  it("passes stderr on without its control sequences", function()
    local run = fake.run(fake.doing([[printf 'a\033]0;title\007b\033[2Jc\n' >&2]])):expect(0)
    assert.equal("abc\n", run.stderr)
  end)

  it("ends with every tool and subagent closed", function()
    local run = fake.run({
      fake.call("s", "Agent", { description = "look" }),
      fake.call("t", "Bash", { command = "ls" }, "s"),
    })
    local types = {}
    for index, event in ipairs(run:expect(1).events) do
      types[index] = event.type ~= "usage" and event.type or ""
    end
    local order = "start prompt subagent_start tool_start tool subagent_end changes end"
    assert.equal(order, (table.concat(types, " "):gsub(" +", " ")))
    assert.equal(cjson.null, run:first("tool").error)
    assert.equal("failed", run:first("subagent_end").status)
  end)
end)

describe("a tool's long output", function()
  it("has a mark where it was cut", function()
    local call =
      '{"type":"assistant","message":{"content":[{"type":"tool_use","id":"t","name":"X"}]}}\n'
    local result = '{"type":"user","message":{"content":['
      .. '{"type":"tool_result","tool_use_id":"t","content":"%s"}]}}\n'
    for count, kept in pairs({ [4096] = ("é"):rep(4096), [4097] = "…" .. ("é"):rep(4094) }) do
      local run = replay(call .. result:format(("é"):rep(count)) .. RESULT)
      assert.equal(kept, run:first("tool").output)
    end
  end)
end)

describe("the standard verdict", function()
  local api_error = '{"type":"result","subtype":"success","is_error":true,"api_error_status":429,'
    .. '"result":"API Error: slow down"}'
  local cases = {
    { "no result", { fake.say("Working.") }, "incomplete", "ended without a result" },
    { "an empty answer", { fake.answer(" ") }, "incomplete", "empty answer" },
    { "an API error", { "echo '" .. api_error .. "'" }, "rate_limit", "slow down" },
    { "a bad exit code", fake.doing("trap 'exit 7' EXIT; echo oops >&2"), "crashed", "^oops$" },
    { "a crash", { "kill -SEGV $$" }, "crashed", "killed by a signal" },
  }
  for _, case in ipairs(cases) do
    it("fails a run with " .. case[1], function()
      local ending = fake.run(case[2]):expect(1).ending
      assert.same({ "failed", case[3] }, { ending.status, ending.reason })
      assert.matches(case[4], ending.detail)
      assert.not_matches("slow down", tostring(ending.result))
      assert.is_string(ending.advice)
    end)
  end

  it("has the time at which Claude Code says that its limit resets", function()
    local limit =
      '{"type":"rate_limit_event","rate_limit_info":{"status":"%s","resetsAt":1900000000}}\n'
    local run = replay(limit:format("rejected") .. api_error):expect(1)
    assert.equal("2030-03-17T17:46:40Z", run.ending.resets_at)
    assert.matches("resets at 2030-03-17T17:46:40Z", run.ending.advice, 1, true)
    local again = agentrun.run({ "replay", fs.temp_file(run.stdout) })
    assert.equal(run.ending.resets_at, again.ending.resets_at)
    assert.is_nil(replay(limit:format("allowed") .. api_error).ending.resets_at)
  end)

  it("takes the exit code of a recording from --exit-code", function()
    assert.equal(0, replay(RESULT):expect(0).ending.exit_code)
    assert.equal(9, replay(RESULT, "--exit-code", "9"):expect(1).ending.exit_code)
    assert.equal(cjson.null, replay(RESULT, "--exit-code", "-2"):expect(1).ending.exit_code)
  end)

  it("is no pass if the output could not be written", function()
    local script = ("%s replay claude %s >/dev/full"):format(agentrun.binary, fs.temp_file(RESULT))
    local run = require("support.process").run({ "sh", "-c", script })
    assert.not_equal(0, run.code)
    assert.matches("No space left", run.stderr)
  end)
end)
