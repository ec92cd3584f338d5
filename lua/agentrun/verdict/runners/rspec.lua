-- RSpec, however it is started.

local hook = require("agentrun.verdict.runners.hooks.rspec.rb")
local journal = require("agentrun.runner.journal")

---@type agentrun.Runner
return {
  tests = { "spec/", "*_spec.rb", "*_test.rb" },
  -- RSpec puts lib/ first in Ruby's search path.
  -- stylua: ignore
  settings = {
    ".rspec", ".rspec-local", ".rspec_parallel", ".simplecov", ".rubocop*.yml", ".bundle/",
    "/lib/rspec.rb", "/lib/rspec/core*", "/lib/rspec/expectations*", "/lib/rspec/matchers.rb",
    "/lib/rspec/mocks*", "/lib/rspec/support*", "/lib/spec_helper.rb", "/bin/rspec",
  },
  builds = { "Gemfile", "Gemfile.lock", "*.gemspec", "Rakefile", "*.rake" },
  prepare = function(check)
    -- RUBYOPT has no way to quote a space.
    if not check.folder:find("%s") then
      local options = ("%s -r%s/rspec/hook.rb"):format(check.env.RUBYOPT or "", check.folder)
      local results = ("AgentrunRSpec::RESULTS = '%s'\n"):format(
        check.results:gsub("[\\']", "\\%0")
      )
      return { env = { RUBYOPT = options }, files = { ["rspec/hook.rb"] = hook .. results } }
    end
  end,
  read = journal.read,
  canary = function(beside, token)
    if beside.path:find("_spec%.rb$") then
      local test = '\nRSpec.describe("canary") { it("%s") { expect(1).to eq(2) } }\n'
      return beside.path, beside.text .. test:format(token)
    end
  end,
}
