local resets = require("agentrun.run.budget.resets")

local NOW = 1800000000

describe("the end of a usage limit", function()
  local CODEX = "x-codex-primary-used-percent: 100.0\nx-codex-primary-reset-at: 1800000100\n"
    .. "x-codex-secondary-used-percent: %d\nx-codex-secondary-reset-at: 1800000900\n"
  for headers, seconds in pairs({
    ["retry-after: 30\n"] = 30,
    ["retry-after: Sun, 17 Mar 2030 17:46:40 GMT\n"] = 100000000,
    ["retry-after: soon\n"] = false,
    ["retry-after: 99999999999999999999\n"] = false,
    ["anthropic-ratelimit-unified-reset: 1800000050\n"] = 50,
    [CODEX:format(40)] = 100,
    [CODEX:format(100)] = 900,
    ["x-ratelimit-remaining-tokens: 0\nx-ratelimit-reset-tokens: 6m0.5s\n"] = 361,
    ["x-ratelimit-remaining-tokens: 9\nx-ratelimit-reset-tokens: 6m0s\n"] = false,
  }) do
    it("is read from " .. headers:gsub("\n", "; "), function()
      assert.equal(seconds and NOW + seconds or nil, resets.in_headers(headers, NOW))
    end)
  end

  for message, seconds in pairs({
    ["Please retry in 18.115952857s."] = 19,
    ["Please try again in 20ms. Visit the docs."] = 1,
    ["Your quota will reset after 2h3m4s."] = 7384,
    ["Try again in ~5 min."] = 300,
    ["You will regain access on 2030-03-17 at 17:46 UTC."] = 99999960,
    ["Try again in a while."] = false,
  }) do
    it("is read from " .. message, function()
      assert.equal(seconds and NOW + seconds or nil, resets.in_message(message, NOW))
    end)
  end
end)
