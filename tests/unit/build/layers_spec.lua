-- Holds the source to the order of the tables in docs/development.md.
local fs = require("support.fs")
local layers = require("support.layers")
local shell = require("support.shell")
local tables = require("agentrun.base.tables")

--- Each file's text, by its path from the repository's root.
local function sources(name, ...)
  local texts = {}
  for _, folder in ipairs({ ... }) do
    for file in shell.run("find", fs.root .. "/" .. folder, "-name", name):gmatch("[^\n]+") do
      texts[file:sub(#fs.root + 2)] = fs.read(file)
    end
  end
  assert(next(texts))
  return texts
end

local PAGE = fs.read(fs.root .. "/docs/development.md")
local C_ROWS, LUA_ROWS = layers.rows(PAGE, "src/"), layers.rows(PAGE, "lua/agentrun/")
local LUA = sources("*.lua", "lua/agentrun", "lua/api", "adapters", "policies")

describe("the layers", function()
  it("of C import only downwards", function()
    assert.same({}, layers.of_c(C_ROWS, sources("*.[ch]", "src")))
  end)

  it("of Lua import, and name types from, only what is below, with no cycle", function()
    assert.same({}, layers.of_lua(LUA_ROWS, LUA))
  end)

  it("of Lua import only modules that exist", function()
    local missing = {}
    for file, text in pairs(LUA) do
      for name in text:gmatch('require%(%s*"(agentrun%.[^"]+)"%s*%)') do
        local is_found = tables.find(package.searchers, function(search)
          return type(search(name)) == "function"
        end)
        missing[#missing + 1] = not is_found and ("%s: %s"):format(file, name) or nil
      end
    end
    assert.same({}, missing)
  end)

  it(
    "are broken by what points upwards or in a circle, and by a script's private import",
    function()
      assert.same(
        {
          "adapters/a/init.lua imports agentrun.base.files, which is not public",
          "lua/agentrun/config/a.lua imports agentrun.run.b, which is above it",
          "lua/agentrun/config/a.lua names run.B, which is above it",
          "lua/agentrun/misc/b.lua is in no row",
          "a cycle: config > report > config",
          "a cycle: agentrun.config.a > agentrun.report > agentrun.config.a",
        },
        layers.of_lua(LUA_ROWS, {
          ["adapters/a/init.lua"] = 'require("agentrun.base.files")'
            .. 'require("agentrun.adapters.a.b")',
          ["lua/agentrun/config/a.lua"] = 'require("agentrun.run.b")'
            .. 'require("agentrun.report") ---@type run.B',
          ["lua/agentrun/misc/b.lua"] = "",
          ["lua/agentrun/report/init.lua"] = 'require("agentrun.config.a")',
          ["lua/agentrun/run/b.lua"] = "---@class run.B",
        })
      )
      assert.same(
        { "src/base/a.c imports net, which is above it" },
        layers.of_c(C_ROWS, { ["src/base/a.c"] = '#include "net/url.h"' })
      )
    end
  )
end)
