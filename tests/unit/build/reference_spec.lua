-- The manual page, the type definitions and the option reference, which are generated.
local agentrun = require("support.agentrun")
local flags_of = require("agentrun.cli.flags")
local fs = require("support.fs")
local listing = require("agentrun.cli.listing")
local need = require("support.need")
local process = require("support.process")
local shell = require("support.shell")

local generated = agentrun.binary:match("^(.*)/") .. "/generated"

describe("the manual page", function()
  it("is sound roff", function()
    assert.equal("", shell.run(need("mandoc"), "-Tlint", "-Wwarning", generated .. "/agentrun.1"))
  end)

  it("shows every command and option as it is typed, with its help", function()
    local argv = { need("man"), "--warnings", "--local-file", generated .. "/agentrun.1" }
    local env = { PATH = "/usr/bin:/bin", LANG = "C.UTF-8", MANWIDTH = "1000" }
    local shown = process.run(argv, { env = env })
    assert.equal("", shown.stderr)
    assert.is_nil(shown.stdout:match("@%u+@"))
    local function assert_shown(text)
      assert(shown.stdout:find(text, 1, true), "the page lacks: " .. text)
    end
    for _, command in ipairs(listing.all()) do
      for _, form in ipairs(listing.forms(command)) do
        assert_shown("agentrun " .. form)
      end
      assert_shown(command.summary)
      for flag, spec in pairs(flags_of(command)) do
        assert_shown(spec.value and flag .. " " .. spec.value or flag)
        assert_shown(spec.help)
      end
    end
  end)
end)

describe("the type definitions", function()
  it("are those that agentrun init writes", function()
    local project = agentrun.run({ "init" }):expect(0).cwd
    for _, name in ipairs({ "/agentrun.lua", "/policies.lua" }) do
      assert.equal(
        fs.read(project .. "/.agentrun/types" .. name),
        assert(fs.read(generated .. name))
      )
    end
  end)
end)

describe("docs/options.md", function()
  it("is what scripts/reference writes", function()
    local fresh = shell.run(fs.root .. "/scripts/reference", "--print") .. "\n"
    assert(fs.read(fs.root .. "/docs/options.md") == fresh, "it is stale; run scripts/reference")
  end)
end)
