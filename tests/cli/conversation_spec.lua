-- `--input jsonl` and the permission hook, with runtimes that do what the prompt says.
local agentrun = require("support.agentrun")
local cjson = require("cjson")
local conversation = require("support.conversation")
local fs = require("support.fs")
local need = require("support.need")
local tables = require("agentrun.base.tables")
local talker = require("support.talker")

local function start(arguments, keys)
  return conversation.start(tables.concat({ "talker" }, arguments or {}), talker.options(keys))
end

--- Sends every command at once, and then the end of input.
local function pipe(commands, arguments, options)
  need("sandbox")
  local lines = tables.collect(commands, function(command)
    return cjson.encode(
      type(command) == "string" and { type = "prompt", text = command } or command
    )
  end)
  options = tables.merge(options or talker.options(), { stdin = table.concat(lines, "\n") })
  return agentrun.run(tables.concat({ "talker", "--input", "jsonl" }, arguments or {}), options)
end

local function once(prompt, keys, arguments)
  need("sandbox")
  local words = tables.concat({ "talker", "--prompt", prompt }, arguments or {})
  return agentrun.run(words, talker.options(keys))
end

local function types(run)
  return table.concat(
    tables.collect(run.events, function(event)
      return event.type
    end),
    " "
  )
end

describe("a conversation's session", function()
  local function is_saved_meanwhile(inside_workdir)
    local options = talker.options()
    local config = fs.read(options.cwd .. "/agentrun.lua")
    local resuming = config:gsub("protocol =", "supports = { resume = true }, %0")
    fs.write(options.cwd .. "/agentrun.lua", resuming)
    local folder = (inside_workdir and options.cwd or fs.temp_dir()) .. "/saved"
    local talk = conversation.start({ "talker", "--session-dir", folder }, options)
    talk:say('say("Hello.")')
    talk:next("exchange_end")
    local is_saved = fs.exists(folder .. "/talker/s/session.json")
    assert.equal("s", talk:finish():expect(0).ending.session_id)
    return is_saved
  end

  it("is saved beside a running agent only where that cannot write", function()
    assert.is_true(is_saved_meanwhile(false))
    assert.is_false(is_saved_meanwhile(true))
  end)
end)

describe("a conversation", function()
  it("takes prompts in turn in one process, and is checked once at its end", function()
    local run = pipe({
      { type = "prompt", id = "mine", text = 'word = "kept" say("One") say(".")' },
      'io.open("made", "w"):close() say(word)',
    }, { "--check", "test -f made" }):expect(0)
    assert.equal(
      "start exchange_start prompt text_delta text_delta text exchange_end "
        .. "exchange_start prompt text_delta text exchange_end changes check tests end",
      types(run)
    )
    assert.same({ "mine", cjson.null }, run:all("exchange_end", "id"))
    assert.same({ "One.", "kept" }, run:all("exchange_end", "result"))
    assert.equal("kept", run.ending.result)
  end)

  it("begins with --prompt, and starts before any other arrives", function()
    assert.equal("First.", pipe({}, { "--prompt", 'say("First.")' }):expect(0).ending.result)
    local talk = start()
    talk:next("start")
    assert.equal("there was no prompt", talk:finish():expect(1).ending.detail)
  end)

  it("goes on after a failed exchange, and is judged by the last", function()
    local run = pipe({ 'return "refusal"', 'say("Yes.")' }):expect(0)
    assert.same({ "failed", "finished" }, run:all("exchange_end", "status"))
    run = pipe({ 'say("Yes.")', 'return "refusal"' }):expect(1)
    assert.same({ "model", cjson.null }, { run.ending.reason, run.ending.result })
  end)

  it("ends when a runtime that cannot resume dies", function()
    local talk = start()
    talk:say("os.exit(3)")
    local run = talk.job:wait():expect(1)
    assert.same({ "crashed" }, run:all("exchange_end", "reason"))
    assert.matches("^Try agentrun doctor", run.ending.advice)
  end)

  it("names each prompt that it never got to", function()
    local run = pipe({ "os.exit(3)", { type = "prompt", id = "late", text = 'say("No.")' } })
    local dropped = run:expect(1):first("error")
    assert.same({ "not_delivered", "late" }, { dropped.code, dropped.id })
  end)

  it("answers each bad command with an error, and goes on", function()
    local talk = start()
    local bad = {
      "not JSON",
      { type = "dance" },
      { type = "prompt", text = " " },
      { type = "prompt", id = "typo", txet = "x" },
      { type = "prompt", text = "x", images = { { media_type = "image/png", data = "?" } } },
      { type = "permission", id = "request-1", reply = "maybe" },
      { type = "answer", id = "request-1", answers = { "Blue" } },
      { type = "permission", id = "request-1", reply = "once" },
      { type = "interrupt" },
    }
    for line, command in ipairs(bad) do
      talk:send(command)
      assert.equal(line, talk:next("error").line)
    end
    talk:send({
      type = "prompt",
      text = 'say(opened["session/prompt"].prompt[1].data)',
      images = { { media_type = "image/png", data = "AAEC" } },
    })
    local run = talk:finish():expect(0)
    assert.equal("AAEC", run.ending.result)
    assert.equal("typo", run:all("error")[4].id)
    assert.same({ "unknown_request", "no_exchange" }, { table.unpack(run:all("error", "code"), 8) })
  end)

  it("is interrupted one exchange at a time, even before the runtime is up", function()
    local talk = start()
    talk:send('{"type":"prompt","text":"wait()"}\n{"type":"interrupt"}')
    assert.equal("interrupted", talk:next("exchange_end").status)
    talk:say('say("Working") wait() return "cancelled"')
    talk:next("text_delta")
    talk:say('say("Next.")')
    talk:send({ type = "interrupt" })
    local run = talk:finish():expect(0)
    assert.same({ "interrupted", "interrupted", "finished" }, run:all("exchange_end", "status"))
  end)

  it("is interrupted if its last exchange was, and is still checked", function()
    local talk = conversation.start({ "talker", "--check", "true" }, talker.options())
    talk:say('say("Working") wait() return "cancelled"')
    talk:next("text_delta")
    talk:send({ type = "interrupt" })
    local run = talk:finish():expect(130)
    assert.same({ "interrupted", true }, { run.ending.status, run:first("check").passed })
  end)

  it("ends on a signal, with its exchange closed", function()
    local talk = start()
    talk:say('ask("make")')
    talk:next("permission_request")
    talk.job:signal("TERM")
    local run = talk.job:wait():expect(143)
    assert.same({ "interrupted" }, run:all("exchange_end", "status"))
    assert.same({ "withdrawn" }, run:all("permission", "by"))
  end)

  it("masks a secret that is split across pieces", function()
    local prompt =
      'local key = os.getenv("MY_TOKEN") say("<" .. key:sub(1, 9)) say(key:sub(10) .. ">")'
    local raw, given = fs.temp_dir() .. "/raw", "MY_TOKEN=sk-0123456789abcdefXYZ"
    local run = pipe({ prompt }, { "--env", given, "--raw", raw }):expect(0)
    assert.matches("<[redacted]", fs.read(raw), 1, true)
    assert.is_nil(fs.read(raw):find("012345") or fs.read(raw):find("abcdef"))
    assert.equal("<[redacted]>", table.concat(run:all("text_delta", "text")))
    assert.equal("<[redacted]>", run.ending.result)
    assert.is_nil(run.stdout:find("sk-0123", 1, true))
  end)

  it("does not count waiting for the user as idling, but counts the agent's silence", function()
    local limits = { "--idle-timeout", "2", "--timeout", "4" }
    local between, asking, silent = start(limits), start(limits), start(limits)
    between:say('say("Over to you.")')
    asking:say('ask("make")')
    silent:say("wait()")
    assert.equal("timeout", between.job:wait():expect(3).ending.reason)
    assert.equal("timeout", asking.job:wait():expect(3).ending.reason)
    assert.equal("idle", silent.job:wait():expect(3).ending.reason)
  end)

  it("is shown by the text format, and replays from its events", function()
    local run = pipe({ 'ask("make") say("No.")', { type = "dance" } }):expect(0)
    local file = fs.temp_file(run.stdout)
    assert.equal(types(run), types(agentrun.run({ "replay", file }):expect(0)))
    local text = agentrun.run({ "replay", file, "--format", "text" }).stdout
    assert.matches("[main] permission refused execute: make (end of input)\n", text, 1, true)
    assert.matches("[error] bad input: type must be one of", text, 1, true)
    assert.matches("[exchange] finished", text, 1, true)
    assert.matches("end of input", agentrun.run({ "replay", file, "--format", "html" }).stdout)
  end)
end)

describe("a permission", function()
  it("is given once, always or not at all", function()
    local talk = start()
    talk:say('say(ask("a") .. ask("a") .. ask("a") .. ask("b"))')
    talk:reply("once")
    talk:reply("always")
    assert.same({ command = "b" }, talk:reply("reject").input)
    local run = talk:finish():expect(0)
    assert.equal("yesyesyesno", run.ending.result)
    assert.same({ "user", "user", "always", "user" }, run:all("permission", "by"))
    assert.same({ false, false, false, true }, run:all("tool", "denied"))
  end)

  it("is not given for good where only once was meant", function()
    local prompt = [[say(call("session/request_permission", {
      toolCall = { toolCallId = "t" }, options = { { optionId = "ever", kind = "allow_always" } },
    }).result.outcome.outcome)]]
    local hook = 'permission = function() return "allow" end'
    assert.equal("cancelled", once(prompt, hook).ending.result)
    assert.equal("selected", once(prompt).ending.result)
  end)

  it("is not remembered for a tool that the runtime has not named", function()
    local talk = start()
    talk:say('for _ = 1, 2 do call("session/request_permission", { toolCall = {} }) end')
    talk:reply("always")
    assert.same({ "user", "end_of_input" }, talk:finish():all("permission", "by"))
  end)

  it("is refused once the input has ended, unless nobody is to be asked", function()
    local talk = start()
    talk:say('say(ask("a") .. ask("b"))')
    talk:next("permission_request")
    assert.equal("nono", talk:finish().ending.result)
    assert.equal("yes", pipe({ 'say(ask("a"))' }, { "--permissions", "allow" }).ending.result)
  end)

  it("is given without a word in a run of one task", function()
    local run = once('say(ask("a"))'):expect(0)
    assert.equal("start prompt tool_start tool text changes end", types(run))
    assert.equal("yes", run.ending.result)
  end)
end)

describe("the permission hook", function()
  local HOOK = [[permission = function(request)
    return ({ good = "allow", bad = "deny", odd = true })[request.input.command]
  end,]]

  it("allows, denies, or passes the request on to the user", function()
    local talk = start({}, HOOK)
    talk:say('say(ask("good") .. ask("bad") .. ask("other"))')
    assert.equal("other", talk:reply("once").input.command)
    local run = talk:finish():expect(0)
    assert.equal("yesnoyes", run.ending.result)
    assert.same({ "hook", "hook", "user" }, run:all("permission", "by"))
  end)

  it("cannot skip a user whom the operator wants asked", function()
    local talk = start({ "--permissions", "ask" }, HOOK)
    talk:say('say(ask("good"))')
    talk:reply("reject")
    assert.equal("no", talk:finish().ending.result)
  end)

  it("fails the run if it gives any other answer", function()
    local run = once('say(ask("odd"))', HOOK):expect(1)
    assert.equal("script", run.ending.reason)
    assert.matches('must return "allow", "deny" or nothing', run.ending.detail)
  end)

  describe("of an operator", function()
    local RULES = [[return {
      permission = function(request) return request.input.command == "good" and "deny" or nil end,
      %s
    }]]
    local ADAPTER =
      'adapters = { talker = { protocol = "acp", command = function() return { "talker" } end } },'

    it("denies what the project's allows", function()
      local rules = fs.temp_file(RULES:format(ADAPTER), "rules.lua")
      local run = once('say(ask("good") .. ask("other"))', HOOK, { "--rules", rules })
      assert.equal("noyes", run:expect(0).ending.result)
    end)

    it("is not left to the project's own adapter", function()
      local rules = fs.temp_file(RULES:format(""), "rules.lua")
      local run = once('say("Hello.")', "", { "--rules", rules }):expect(2)
      assert.matches("could answer for itself", run.ending.detail)
    end)
  end)
end)

describe("a runtime without a two-way protocol", function()
  local CONFIG = [[return {
    adapters = {
      talker = {
        supports = { resume = %s },
        command = function(task)
          return { "sh", "-c", task.prompt:match("[^:]*$"), task.resume or "fresh", task.prompt }
        end,
        map_line = function(line, out)
          out:session("s1")
          out:text(line)
          out:total_usage({ model = { output_tokens = 5 } })
          out:result(line)
        end,
      },
    },
    %s
  }]]

  local function options(resumes, keys)
    return { cwd = fs.temp_dir({ ["agentrun.lua"] = CONFIG:format(resumes, keys or "") }) }
  end

  it("is resumed for each prompt, and its totals add up", function()
    local run = pipe({ 'echo "$0"', 'echo "$0"' }, {}, options(true)):expect(0)
    assert.same({ "fresh", "s1" }, run:all("text_delta", "text"))
    assert.equal(10, run.ending.usage.output_tokens)
  end)

  it("has its session saved after each exchange, before the run ends", function()
    local folder, project = fs.temp_dir(), options(true)
    local talk = conversation.start({ "talker", "--session-dir", folder }, project)
    talk:say("echo One")
    talk:next("exchange_end")
    talk.job:stop()
    local run = pipe({ 'echo "$0"' }, { "--session-dir", folder, "--resume", "last" }, project)
    assert.equal("s1", run:expect(0).ending.result)
  end)

  it("is told the earlier exchanges if it cannot resume", function()
    local run = pipe({ "echo $((6 * 7))", 'echo "$1" | grep ^You' }, {}, options(false))
    assert.equal("You: 42", run:expect(0).ending.result)
  end)

  it("is stopped by an interrupt, and started again", function()
    local talk = conversation.start({ "talker" }, options(true))
    talk:say("echo Working; exec sleep 600")
    talk:next("text")
    talk:send({ type = "interrupt" })
    talk:say("echo Again")
    local run = talk:finish():expect(0)
    assert.same({ "interrupted", "finished" }, run:all("exchange_end", "status"))
  end)

  it("rejects what needs it to ask", function()
    local hooked = pipe({}, {}, options(true, "permission = function() end,")):expect(2)
    assert.matches("permission: talker cannot ask before it uses a tool", hooked.ending.detail)
    local asking = pipe({}, { "--permissions", "ask" }, options(true)):expect(2)
    assert.matches("--permissions: talker cannot ask", asking.ending.detail, 1, true)
  end)
end)

describe("the options of a conversation", function()
  it("are rejected where they would mean nothing", function()
    assert.matches("only at its end", pipe({}, { "--attempts", "2" }):expect(2).ending.detail)
    assert.matches("expected jsonl", once("x", "", { "--input", "xml" }):expect(2).ending.detail)
    assert.matches("nobody to ask", once("x", "", { "--permissions", "ask" }).ending.detail)
  end)
end)

describe("an ACP agent", function()
  it("is offered no files and no terminal", function()
    local prompt = "say(tostring(next(opened.initialize.clientCapabilities)) "
      .. '.. math.tointeger(call("fs/read_text_file", { path = "/etc/hosts" }).error.code))'
    assert.equal("nil-32601", once(prompt):expect(0).ending.result)
  end)
end)
