local fs = require("support.fs")
local need = require("support.need")
local past_run = require("support.past_run")

describe("the choice of runtime and model", function()
  local function start_of(settings, ...)
    need("sandbox")
    local user = past_run.user()
    fs.write(user.cwd .. "/agentrun.lua", ("return { %s }"):format(settings))
    local run = user:call("-p", "answer ok", ...)
    return run.ending.status == "finished" and run:first("start") or run.ending.detail
  end

  it("takes -p, and the key runtime where none is named", function()
    local start = start_of('runtime = "fake", model = "mine"')
    assert.same({ "fake", "mine" }, { start.runtime, start.model })
    assert.matches("no runtime is named", start_of(""))
    assert.matches("agentrun.lua.*did you mean codex", start_of('runtime = "codx"'))
  end)

  it("keeps one runtime's model from another", function()
    assert.not_equal("opus", start_of('runtime = "claude", model = "opus"', "fake").model)
    assert.equal("opus", start_of('model = "opus"', "fake").model)
    local profiled = 'runtime = "claude", profiles = { big = { model = "opus" } }'
    assert.not_equal("opus", start_of(profiled, "fake", "--profile", "big").model)
  end)

  it("takes a model for each runtime, and the command line's before it", function()
    local models = 'model = { claude = "opus", fake = "mine" }'
    assert.equal("mine", start_of(models, "fake").model)
    assert.equal("typed", start_of(models, "fake", "--model", "typed").model)
    assert.matches("did you mean fake", start_of('model = { fak = "mine" }', "fake"))
  end)
end)
