local agentrun = require("support.agentrun")
local fs = require("support.fs")
local runtimes = require("support.runtimes")
local scripted = require("support.model")

local ENDLESS = { { shell = "true" } }

-- One cent for each answer of the scripted model.
local PRICES = 'return { prices = { ["*"] = { input = 0, output = 500 } } }'

local function priced_home()
  return fs.temp_dir({ [".config/agentrun/agentrun.lua"] = PRICES })
end

local function call_tokens(calls)
  return calls[1].protocol == "anthropic" and 190 or 160
end

for _, name in ipairs({ "claude-code", "codex", "pi" }) do
  local runtime = runtimes[name]

  describe(name .. "'s budget", function()
    it("refuses the turn after the last", function()
      local run, calls = runtime:run(ENDLESS, { args = { "--max-turns", "2" } })
      run:expect(4)
      assert.equal("--max-turns 2 reached: the main agent started turn 3", run.ending.detail)
      assert.same({ 2, 2 }, { #calls, #run:all("tool") })
      assert.same(runtimes.bill(calls), runtimes.tokens(run.ending.usage))
    end)

    it("refuses the call after the one that passed --max-tokens", function()
      local run, calls = runtime:run(ENDLESS, { args = { "--max-tokens", "200" } })
      run:expect(4)
      local detail = ("--max-tokens 200 exceeded: %d tokens"):format(2 * call_tokens(calls))
      assert.same({ "tokens", detail, 2 }, { run.ending.reason, run.ending.detail, #calls })
    end)

    it("refuses the call after the one that passed --max-cost", function()
      local run, calls =
        runtime:run(ENDLESS, { args = { "--max-cost", "0.02" }, home = priced_home() })
      run:expect(4)
      assert.same({ "--max-cost 0.02 exceeded: $0.0300", 3 }, { run.ending.detail, #calls })
    end)

    it("lets a run finish with the call that passes it, and counts as the runtime does", function()
      local steps = { { shell = "true" }, { say = "Done." } }
      local run, calls =
        runtime:run(steps, { args = { "--max-tokens", "200", "--max-turns", "2" } })
      run:expect(0)
      assert.same(runtimes.bill(calls), runtimes.tokens(run.ending.gateway.usage))
      assert.same(runtimes.bill(calls), runtimes.tokens(run.ending.reported_usage))
      assert.same({ 2, 2 }, { run.ending.gateway.calls, run.ending.gateway.turns })
    end)
  end)
end

describe("a subagent's calls", function()
  local steps =
    { { subagent = { { shell = "true", times = 3 }, { say = "Found." } } }, { say = "Done." } }

  for _, name in ipairs({ "claude-code", "codex", "opencode" }) do
    it("count as tokens but not as turns in " .. name, function()
      local run, calls = runtimes[name]:run(steps, { args = { "--max-turns", "3" } })
      run:expect(0)
      assert.equal(4, run.ending.gateway.calls - run.ending.gateway.turns)
      assert.same(runtimes.bill(calls), runtimes.tokens(run.ending.usage))
    end)
  end
end)

describe("claude-code's subagent", function()
  local claude = runtimes["claude-code"]
  local delegate = { subagent = { { shell = "true" }, { say = "Found." } } }

  it("has all of its output tokens in the events", function()
    local run, calls = claude:run({ delegate, { say = "Done." } })
    local used = run:expect(0):all("subagent_end")[1].usage
    assert.same(runtimes.bill(calls, 2), runtimes.tokens(used))
  end)

  it("leaves no header behind that spares other calls from --max-turns", function()
    local marked =
      [[for _ in 1 2 3 4 5; do curl -s -o /dev/null -H "x-api-key: $ANTHROPIC_API_KEY" \
      -H 'x-claude-code-agent-id: a' -d '{"model":"m"}' \
      "${ANTHROPIC_BASE_URL:?}/v1/messages"; done]]
    local server = scripted.start({ delegate, { shell = marked }, { say = "Done." } })
    local args = { "--max-turns", "4", "--base-url", server.url }
    local run, calls = claude:run(nil, { args = args, server = server })
    assert.same({ "turns", 4 + 2 }, { run:expect(4).ending.reason, #calls })
  end)
end)

describe("the usage in `end`", function()
  for _, name in ipairs({ "claude-code", "pi", "opencode" }) do
    it("is the gateway's for " .. name .. ", which accepts gzip", function()
      local run, calls = runtimes[name]:run({ { say = "Done." } }, { home = priced_home() })
      assert.same(runtimes.bill(calls), runtimes.tokens(run:expect(0).ending.gateway.usage))
      assert.same(run.ending.gateway.usage, run.ending.usage)
    end)
  end

  it("has a cost for codex without --model, and each cache write once", function()
    local details = { cached_tokens = 1000, cache_write_tokens = 8000 }
    local billed = { input_tokens = 10000, input_tokens_details = details, total_tokens = 10020 }
    local codex = setmetatable({ model = false }, { __index = runtimes.codex })
    local ending = codex:run({ { say = "Done.", usage = billed } }, { home = priced_home() }).ending
    local expected = {
      input_tokens = 1000,
      output_tokens = 20,
      cache_read_tokens = 1000,
      cache_write_tokens = 8000,
    }
    assert.same(expected, runtimes.tokens(ending.reported_usage))
    assert.same(expected, runtimes.tokens(ending.usage))
    assert.near(0.01, ending.usage.cost_usd, 1e-12)
  end)
end)

describe("--max-cost without a table of prices", function()
  it("uses those of claude-code, which agree with its own reckoning", function()
    for _, model in ipairs({ "opus", "sonnet", "haiku" }) do
      local args = { "--model", model, "--max-cost", "1" }
      local ending =
        runtimes["claude-code"]:run({ { say = "Done." } }, { args = args }):expect(0).ending
      assert.near(ending.reported_usage.cost_usd, ending.gateway.usage.cost_usd, 1e-12)
    end
  end)

  it("adds the surcharges that claude-code does", function()
    local hour = { ephemeral_1h_input_tokens = 20, ephemeral_5m_input_tokens = 10 }
    local steps = {
      { shell = "true", usage = { cache_creation = hour } },
      { shell = "true", usage = { speed = "fast", cache_creation = hour } },
      {
        shell = "true",
        usage = { inference_geo = "us", server_tool_use = { web_search_requests = 3 } },
      },
      { shell = "true", usage = { input_tokens = 100000 - 70 } },
      { say = "Done.", usage = { input_tokens = 100000 - 69 } },
    }
    for _, model in ipairs({ "claude-opus-4-6", "claude-opus-5-6", "claude-haiku-5-5" }) do
      -- Only Opus has a fast mode.
      steps[2].usage.speed = model:find("opus") and "fast" or nil
      local ending = runtimes["claude-code"]:run(steps, { args = { "--model", model } }).ending
      assert.near(ending.reported_usage.cost_usd, ending.gateway.usage.cost_usd, 1e-9, model)
    end
  end)

  it("uses the cost that pi gives for each call", function()
    local run = runtimes.pi:run(ENDLESS, { args = { "--max-cost", "0.002" } }):expect(4)
    assert.matches("^%-%-max%-cost 0.002 exceeded", run.ending.detail)
  end)

  it("is rejected for codex, which has none", function()
    local run, calls = runtimes.codex:run(ENDLESS, { args = { "--max-cost", "1" } })
    assert.matches("has no price", run:expect(2).ending.detail)
    assert.same({}, calls)
  end)
end)

describe("--credentials shared", function()
  it("rejects a limit that only the gateway can count", function()
    for name, limit in pairs({ ["claude-code"] = "--max-tokens=9", codex = "--max-turns=9" }) do
      local run = runtimes[name]:run({ {} }, { args = { "--credentials=shared", limit } })
      assert.matches("only the gateway can count", run:expect(2).ending.detail)
    end
  end)
end)

describe("a replay of claude-code's output", function()
  it("meets the same limits", function()
    local raw = fs.temp_dir() .. "/raw.jsonl"
    local steps = { { shell = "true", times = 2 }, { status = 401 } }
    runtimes["claude-code"]:run(steps, { args = { "--raw", raw } }):expect(1)
    for limit, detail in pairs({
      ["--max-turns=1"] = "--max-turns 1 reached: the main agent started turn 2",
      ["--max-tokens=300"] = "--max-tokens 300 exceeded: 380 tokens",
      ["--max-cost=0.001"] = "--max-cost 0.001 exceeded: $0.0019",
    }) do
      local replayed = agentrun.run({ "replay", "claude-code", raw, limit })
      assert.equal(detail, replayed:expect(4).ending.detail)
    end
    agentrun.run({ "replay", "claude-code", raw, "--max-cost=1" }):expect(1)
  end)
end)
