local fs = require("support.fs")
local need = require("support.need")
local process = require("support.process")
local testing = require("agentrun.testing")

local EVENTS = [[
{"schema":1,"type":"start","runtime":"pi"}
{"schema":1,"type":"prompt","text":"Fix it"}
{"schema":1,"type":"tool_start","id":"1","parent":null,"kind":"shell","input":{"command":"ls"}}
{"schema":1,"type":"tool","id":"1","parent":null,"error":true}
{"schema":1,"type":"network","host":"example.com","port":443,"allowed":false}

{"schema":1,"type":"changes","files":[{"path":"a","kind":"added","added_lines":null}]}
{"schema":1,"type":"check","name":"make","passed":true}
{"schema":1,"type":"end","exit_code":null,"duration_ms":5,"usage":{"by_model":{}},"result":"Done"}
]]

describe("agentrun.testing", function()
  it("answers a run's methods from its fields", function()
    local run = testing.run({ files = { a = "text" }, commands = { make = { exit_code = 2 } } })
    assert.equal("text", run:read("a"))
    assert.is_nil((run:read("b")))
    assert.same({ exit_code = 2, stdout = "", stderr = "" }, run:exec("make"))
    assert.error_matches(function()
      run:exec("ls")
    end, "lack 'ls'")
    run:stop("enough")
    assert.equal("enough", run.stopped)
  end)

  it("derives checks_passed", function()
    assert.is_false(testing.run().checks_passed)
    assert.is_true(testing.run({ checks = { "make" } }).checks_passed)
    assert.is_false(testing.run({ checks = { "make", { passed = false } } }).checks_passed)
  end)

  it("rebuilds a run from its events", function()
    local run = testing.recorded(EVENTS)
    assert.same({ "pi", "Fix it", "Done" }, { run.runtime, run.prompt, run.result, run.exit_code })
    assert.same(
      { { id = "1", kind = "shell", input = { command = "ls" }, error = true } },
      run.tools
    )
    assert.same({ { host = "example.com", port = 443, allowed = false } }, run.network)
    assert.same({ { path = "a", kind = "added" } }, run.changes)
    assert.is_true(run.checks_passed)
    assert.error_matches(function()
      testing.recorded('\n{"type":"system"}')
    end, "line 2 is not one of agentrun's events")
  end)

  it("does not make up the patch of a recording", function()
    assert.error_matches(function()
      testing.check("no_secrets", testing.recorded(EVENTS))
    end, "holds no patch")
    assert.is_true(testing.check("no_secrets", testing.recorded(EVENTS, { files = { a = "x" } })))
  end)
end)

describe("agentrun.testing in a plain interpreter", function()
  local manual = fs.read(fs.root .. "/docs/configuration.md")

  local function run_documented_command(files)
    need("busted")
    need("lua5.4")
    local result = process.run({ "sh", "-c", manual:match("\n(LUA_PATH=[^\n]+)") }, {
      cwd = fs.temp_dir(files),
      env = { PATH = os.getenv("PATH"), AGENTRUN_CHECKOUT = fs.root },
    })
    assert.equal(0, result.code, result.stdout .. result.stderr)
    return result.stdout
  end

  it("runs the manual's example", function()
    local output = run_documented_command({
      ["agentrun.lua"] = manual:match("```lua\n(.-)```"),
      ["spec/policies_spec.lua"] = manual:match("```lua\n(local testing.-)```"),
    })
    assert.matches("1 success ", output)
  end)

  it("loads a project's modules, and reads JSON as the core does", function()
    local output = run_documented_command({
      ["agentrun.lua"] = '\u{FEFF}return { policies = require("rules") }\r\n',
      [".agentrun/rules.lua"] = [[return {'result_json={"type":"array","items":{"const":"[]"}}'}]],
      ["spec/json_spec.lua"] = ("local events = %q\n"):format(EVENTS) .. [[
        local testing = require("agentrun.testing")
        it("judges", function()
          local config = testing.load("agentrun.lua")
          assert.same({}, testing.failures(config, testing.run({ result = "[ ]" })))
          assert.same({}, testing.failures(config, testing.run({ result = '["[]"]' })))
          assert.truthy(testing.failures(config, testing.run({ result = "{}" })).result_json)
          local run = testing.recorded(events)
          assert.equal("443", tostring(run.network[1].port))
          assert.is_nil(run.exit_code)
        end)
      ]],
    })
    assert.matches("1 success ", output)
  end)
end)
