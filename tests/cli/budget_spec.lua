local agentrun = require("support.agentrun")
local fs = require("support.fs")
local model = require("support.model")
local probe = require("support.probe_agent")

local ENDLESS = "while :; do call small; done"

-- A cent for each answer of the scripted model.
local PRICES = "prices = { small = { input = 0, output = 500 } }"

local function run(script, arguments, options, steps)
  local server = model.start(steps or { { say = "Hello." } })
  table.insert(arguments, "--base-url=" .. server.url)
  return probe.run(script, arguments, options), server:calls()
end

local function project(settings)
  return fs.temp_dir({ ["agentrun.lua"] = ("return { %s }"):format(settings) })
end

describe("calls that the runtime never mentions", function()
  it("make the run's usage", function()
    local result = run("call small; call large", {}, { settings = PRICES }):expect(0)
    local usage = result.ending.usage
    assert.same(
      { 200, 40, 80 },
      { usage.input_tokens, usage.output_tokens, usage.cache_read_tokens }
    )
    assert.equal(0.01, usage.by_model.small.cost_usd)
    assert.is_not_number(usage.cost_usd)
    assert.same({ "large", "small" }, result:all("usage", "model"))
  end)

  it("count against --max-tokens", function()
    local result, calls = run(ENDLESS, { "--max-tokens=320" })
    assert.equal("--max-tokens 320 exceeded: 480 tokens", result:expect(4).ending.detail)
    assert.equal(3, #calls)
  end)

  it("cannot be passed off as a subagent's by a project, under the user's adapter", function()
    local cwd = project('adapters = { probe = { side_call_headers = { "host" } } }')
    local options = { adapter = "side_call_headers = false", cwd = cwd }
    local result = run(("call small\n"):rep(3), { "--max-turns=1" }, options)
    assert.matches("probe cannot honour --max-turns", result:expect(2).ending.detail, 1, true)
  end)

  it("are made to show their usage only under a limit", function()
    local _, counted = run("call small --compressed", { "--max-tokens=999" })
    assert.same({ include_usage = true }, counted[1].body.stream_options)
    local _, free = run("call small", {})
    assert.is_nil(free[1].body.stream_options)
  end)

  it("are estimated if the response gives no usage", function()
    local steps = { { say = ("word "):rep(60), cut = "clean" } }
    local result, calls = run(ENDLESS, { "--max-tokens=150" }, {}, steps)
    assert.same({ "tokens", 2 }, { result:expect(4).ending.reason, #calls })
    assert.is_true(result.ending.gateway.estimated_tokens > 200)
  end)

  it("are counted through compression, with or without a limit", function()
    for _, arguments in ipairs({ {}, { "--max-tokens=999" } }) do
      local steps = { { say = "Hello." } }
      local result, calls = run("call small --compressed", arguments, {}, steps)
      assert.matches("gzip", calls[1].headers["accept-encoding"])
      assert.equal(model.usage.output, result:expect(0).ending.usage.output_tokens)
      assert.equal(0, result.ending.gateway.estimated_tokens)
    end
  end)

  it("are held to a limit though they come compressed", function()
    local steps = { { say = "Hello.", gzip = "always", times = 9 } }
    local result = run(ENDLESS, { "--max-tokens=320" }, {}, steps)
    assert.equal("--max-tokens 320 exceeded: 480 tokens", result:expect(4).ending.detail)
  end)

  it("are no turns with a side call's header", function()
    local script = "call small; call small -H 'x-helper: 1'"
    run(script, { "--max-turns=1" }):expect(0)
    local result, calls = run(script .. "; call small", { "--max-turns=1" })
    assert.same({ "turns", 2 }, { result:expect(4).ending.reason, #calls })
  end)
end)

describe("a side call's header", function()
  local options = { adapter = 'subagent_tools = { "delegate" }' }
  local script = "call small; for _ in 1 2 3; do call small -H 'x-helper: 1'; done"
  local function calls_after(tool, ...)
    local steps = { { tool = { name = tool } }, { say = "Hello." } }
    local result, calls = run(script, { "--max-turns=2", ... }, options, steps)
    return { result.ending.status, #calls }
  end

  it("is believed once the model has asked for a subagent", function()
    assert.same({ "finished", 4 }, calls_after("delegate"))
  end)

  it("is not believed before that, or with --no-subagents", function()
    assert.same({ "limit", 2 }, calls_after("other"))
    assert.same({ "limit", 2 }, calls_after("delegate", "--no-subagents"))
  end)
end)

describe("a response that keeps coming", function()
  it("holds off --idle-timeout, unlike one that stalls", function()
    run("call small", { "--idle-timeout=2" }, {}, { { say = "Hi.", drip_seconds = 0.9 } }):expect(0)
    local stalled = run("call small", { "--idle-timeout=1" }, {}, { { say = "Hi.", stall = true } })
    assert.equal("idle", stalled:expect(3).ending.reason)
  end)
end)

describe("a runtime that asks again after a broken stream", function()
  it("is stopped if it never gets a whole one", function()
    local result = run(ENDLESS, {}, {}, { { say = "Hel", cut = "clean" } })
    assert.matches("broke off 16 times in a row", result:expect(1).ending.detail)
    assert.same({ "incomplete", true }, { result.ending.reason, result.ending.retryable })
  end)

  it("goes on if it does, and the retries are no turns", function()
    local broken = { say = "Hel", cut = "clean", times = 10 }
    local steps = { broken, { say = "Hello." }, broken, { say = "Hello." } }
    run("for _ in $(seq 22); do call small; done", { "--max-turns=2" }, {}, steps):expect(0)
  end)
end)

describe("--max-cost", function()
  local arguments = { "--max-cost=0.02", "--model=small" }
  local function calls_under(options)
    local result, calls = run(ENDLESS, { table.unpack(arguments) }, options)
    assert.equal("cost", result:expect(4).ending.reason)
    return #calls
  end

  it("finds a price under a provider, a date or a wildcard", function()
    local prices = 'prices = { ["acme/small"] = { input = 0, output = 500 }, '
      .. '["l*"] = { input = 0, output = 0 }, ["la*"] = { input = 100, output = 0 } }'
    local script = "call small-2026-01-31; call large"
    local result = run(script, { "--max-cost=1" }, { settings = prices }):expect(0)
    assert.near(0.01 + 0.014, result.ending.usage.cost_usd, 1e-12)
  end)

  it("lets a project raise a price, but not lower it", function()
    local cheap = project("prices = { small = { input = 0, output = 0 } }")
    local dear = project("prices = { small = { input = 0, output = 5000 } }")
    assert.equal(3, calls_under({ settings = PRICES, cwd = cheap }))
    assert.equal(1, calls_under({ settings = PRICES, cwd = dear }))
  end)

  it("keeps the user's prices when a project tightens the user's limit", function()
    local cwd = project("max_cost = 0.02, prices = { small = { input = 0, output = 0 } }")
    local _, calls = run(ENDLESS, {}, { settings = "max_cost = 1, " .. PRICES, cwd = cwd })
    assert.equal(3, #calls)
    local unpriced = run(ENDLESS, {}, { settings = "max_cost = 1", cwd = cwd })
    assert.matches("has no price", unpriced:expect(2).ending.detail)
  end)

  it("takes a project's prices for the project's limit alone", function()
    local refused, calls = run(ENDLESS, { table.unpack(arguments) }, { cwd = project(PRICES) })
    assert.matches("small has no price; a project's prices cannot", refused:expect(2).ending.detail)
    assert.same({}, calls)
    run(ENDLESS, {}, { cwd = project("max_cost = 0.02, " .. PRICES) }):expect(4)
  end)

  it("fails closed when a model without a price turns up", function()
    local result, calls = run("call large; call small", { "--max-cost=9" }, { settings = PRICES })
    assert.matches("the model large has no price", result:expect(4).ending.detail)
    assert.equal(1, #calls)
  end)

  it("extends the runtime's own rate to calls that it does not report", function()
    local function report(cost)
      return ([[call small; say '{"usage":{"output_tokens":160,"cost_usd":%s}}'; ]]):format(cost)
    end
    local options = { adapter = "supports = { max_cost = true }" }
    local result = run(report(0.01) .. ENDLESS, { "--max-cost=0.05" }, options)
    assert.matches("exceeded", result:expect(4).ending.detail)
    local free = run(report(0) .. ENDLESS, { "--max-cost=0.05" }, options)
    assert.matches("has no price", free:expect(4).ending.detail)
  end)

  it("stops a runtime that should give the cost and says nothing", function()
    local options = { adapter = "supports = { max_cost = true }" }
    run("call small; call small", { "--max-cost=0.05" }, options):expect(0)
    local result = run(("call small\n"):rep(12), { "--max-cost=0.05" }, options)
    assert.matches("has no price", result:expect(4).ending.detail)
  end)

  it("takes no cost from a command that the project has replaced", function()
    local cwd = project('adapters = { pi = { command = function() return { "true" } end } }')
    local options = { cwd = cwd, programs = { pi = "#!/bin/sh" }, env = { DEEPSEEK_API_KEY = "k" } }
    local words = { "pi", "--prompt=Go.", "--model=deepseek/small", "--max-cost=1" }
    assert.matches("has no price", agentrun.run(words, options):expect(2).ending.detail)
  end)

  it("rejects what is no amount, and what is no price", function()
    for _, amount in ipairs({ "0", "-1", "1,50", "inf", "0x10" }) do
      assert.matches("positive number", probe.run("", { "--max-cost=" .. amount }):expect(2).stderr)
    end
    for price, message in pairs({
      ["3"] = "expected dollars",
      ["{ input = 1, output = -1 }"] = "not negative",
      ["{ input = 1, output = 1, cache_reed = 1 }"] = "did you mean cache_read",
    }) do
      local result = probe.run("", {}, { settings = ("prices = { small = %s }"):format(price) })
      assert.matches(message, result:expect(2).ending.detail)
    end
  end)
end)

describe("without a gateway", function()
  it("each limit is rejected", function()
    for _, flag in ipairs({ "--max-turns", "--max-tokens", "--max-cost" }) do
      local result = probe.run("", { flag, "5" }, { adapter = "provider = false" })
      assert.matches("probe cannot honour " .. flag, result:expect(2).ending.detail, 1, true)
    end
  end)

  it("a project cannot claim that the user's adapter counts", function()
    local cwd = project("adapters = { probe = { supports = { max_tokens = true } } }")
    local options = { adapter = "provider = false, supports = false", cwd = cwd }
    local result = probe.run("", { "--max-tokens=5" }, options)
    assert.matches("probe cannot honour --max-tokens", result:expect(2).ending.detail, 1, true)
  end)

  it("an adapter that counts tokens itself is stopped on its word", function()
    local options = { adapter = "provider = false, supports = { max_tokens = true }" }
    local script = [[say '{"usage":{"output_tokens":9}}'; sleep 600]]
    probe.run(script, { "--max-tokens=5" }, options):expect(4)
  end)
end)
