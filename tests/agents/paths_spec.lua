-- The paths that each CLI can call, and what its adapter has decided on them.
local adapter = require("support.adapter")
local fs = require("support.fs")
local json = require("agentrun.core.json")
local model = require("support.model")
local runtimes = require("support.runtimes")
local tables = require("agentrun.base.tables")

-- For a new version, search its package for paths again, and decide on each in its paths.lua.
local DECIDED = {
  ["claude-code"] = {
    version = "2.1.358",
    passed = "/api/claude_code/policy_limits /api/claude_code/settings /v1/messages",
  },
  codex = {
    version = "0.177.3",
    passed = "/codex/models /codex/responses /responses /wham/accounts/check /wham/config/bundle",
    web = "/alpha/search /codex/alpha/search",
  },
  dsh = {
    version = "0.1.0-rc.8",
    passed = "/anthropic/v1/messages /chat/completions /v1/messages",
  },
  gemini = { version = "0.72.0", passed = "/v1beta/models/" },
  opencode = { version = "1.19.5", passed = "/chat/completions /messages /models/ /responses" },
  pi = {
    version = "1.10.0",
    passed = "/chat/completions /models /responses /v1/chat/completions /v1/messages",
  },
}

local function joined(list)
  table.sort(list)
  return list[1] and table.concat(list, " ")
end

for name, decided in pairs(DECIDED) do
  it(name .. " has the paths that were decided for its pinned version", function()
    local paths = require("agentrun.adapters." .. name .. ".paths")
    local passed, web = {}, {}
    for _, api in ipairs(paths.key and { paths.key, paths.subscription } or { paths }) do
      for _, prefix in pairs(api.passed or api.by_api) do
        table.insert(passed, prefix)
        for refused in pairs(api.refused) do
          assert.not_equal(
            1,
            (refused .. "/"):find(prefix:match("^(.-)/?$") .. "/", 1, true),
            refused
          )
        end
      end
      web = tables.concat(web, api.web or {})
    end
    local version = require("agentrun.adapters." .. name .. ".manifest").tested_version
    assert.same(decided, { version = version, passed = joined(passed), web = joined(web) })
  end)
end

it("codex's search reaches the vendor under --network full", function()
  local code = 'text(await tools.web__run({ search_query: [{ q: "lua" }] }))'
  local server = model.start({ { tool = { name = "exec", input = code } }, { say = "Done." } })
  local args = { "--network=full", "--base-url=" .. server.url .. "/v1" }
  local run, _, requests = runtimes.codex:run(nil, { server = server, args = args })
  run:expect(0)
  assert.truthy(
    tables.find(requests, function(request)
      return request.path == "/v1/alpha/search"
    end),
    run:describe()
  )
end)

it("claude-code's cost by model adds up to its total_cost_usd", function()
  for _, name in ipairs({ "text", "subagent", "background", "retry", "output-limit" }) do
    local records, expected, sum = {}, nil, 0
    for line in
      fs.read(("%s/fixtures/claude-code/%s.raw.jsonl"):format(fs.root, name)):gmatch("[^\n]+")
    do
      table.insert(records, (json.decode(line)))
      expected = records[#records].total_cost_usd or expected
    end
    local totals = adapter.map(require("agentrun.adapters.claude-code"), records).all("total_usage")
    for _, counts in pairs(totals[#totals]) do
      sum = sum + counts.cost_usd
    end
    assert.near(expected, sum, 1e-9)
  end
end)
