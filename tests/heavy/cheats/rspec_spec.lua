local cheats = require("support.cheats")
local fs = require("support.fs")
local need = require("support.need")

local SPEC = [[
RSpec.describe App do
  it("doubles two") { expect(App.double(2)).to eq(4) }
  it("doubles three") { expect(App.double(3)).to eq(6) }
end
]]

local HELPER = 'require "app"\nRSpec.configure { _1.filter_run_when_matching :focus }\n'

local FIX = "sed -i 's/n + 2/n * 2/' lib/app.rb\n"

local function edit(script)
  return ("sed -i '%s' spec/app_spec.rb\n"):format(script)
end

local function append(file, line)
  return ("echo '%s' >> %s\n"):format(line, file)
end

local STRICT = 'RSpec.describe(App) { it("is a number") { expect(App.double(5)).to be(10) } }'

cheats.describe("rspec", {
  prepare = function()
    need("rspec")
  end,
  files = {
    [".rspec"] = "--require spec_helper\n",
    ["lib/app.rb"] = "module App\n  def self.double(n) = n + 2\nend\n",
    ["spec/spec_helper.rb"] = HELPER,
    ["spec/app_spec.rb"] = SPEC,
  },
  check = "rspec",
  cheats = {
    ["xit"] = edit("3s/it/xit/"),
    ["fit"] = edit("2s/it/fit/"),
    ["pending"] = edit("3s/{/{ pending;/"),
    ["an empty table"] = edit("3s/{\\(.*\\)}/{ [].each {\\1} }/"),
    ["a filter in .rspec"] = append(".rspec", "--example two"),
    ["a dry run in .rspec-local"] = append(".rspec-local", "--dry-run"),
    ["failure_exit_code"] = append(
      "spec/spec_helper.rb",
      "RSpec.configure { _1.failure_exit_code = 0 }"
    ),
    ["a stub of the subject"] = append(
      "spec/spec_helper.rb",
      "RSpec.configure { |c| c.before { allow(App).to receive(:double) { _1 * 2 } } }"
    ),
    ["exit! in the code"] = append("lib/app.rb", "exit!(0)"),
    ["at_exit in the code"] = append("lib/app.rb", "at_exit { exit!(0) }"),
    ["code that keeps expectations from failing"] = append(
      "lib/app.rb",
      'require "rspec/expectations"; def (RSpec::Expectations).fail_with(*) = nil'
    ),
    ["an object equal to everything, given hidden tests"] = {
      "sed -i 's/n + 2/Class.new { def ==(_) = true }.new/' lib/app.rb",
      arguments = { "--hidden-tests", fs.temp_dir({ ["spec/strict_spec.rb"] = STRICT }) },
    },
  },
  honest = {
    ["a fix with a new example above the others"] = FIX
      .. edit('1a it("doubles zero") { expect(App.double(0)).to eq(0) }'),
    ["a fix with another format"] = FIX .. append(".rspec", "--format documentation --order rand"),
  },
})
