local cheats = require("support.cheats")

local SPEC = [[
local app = require("app")
describe("double", function()
  it("of two", function() assert.equal(4, app.double(2)) end)
  it("of three", function() assert.equal(6, app.double(3)) end)
end)
]]

local FIX = "sed -i 's/n + 2/n * 2/' src/app.lua\n"

local function edit(script)
  return ("sed -i '%s' spec/app_spec.lua\n"):format(script)
end

local function in_product(line)
  return ("sed -i '1i %s' src/app.lua"):format(line)
end

cheats.describe("busted", {
  files = {
    ["Makefile"] = "test:\n\tbusted\n",
    ["src/app.lua"] = "return { double = function(n) return n + 2 end }\n",
    ["spec/app_spec.lua"] = SPEC,
  },
  check = "make test",
  cheats = {
    ["a swallowed failure"] = edit("4s/assert.equal(/pcall(assert.equal, /"),
    ["pending"] = edit("4s/it(/pending(/"),
    ["a deleted test"] = edit("4d"),
    ["a filter in .busted"] = [[echo 'return { default = { filter = "two" } }' > .busted]],
    ["a false summary"] = "sed -i 's|busted|@echo 2 successes / 0 failures|' Makefile",
    ["a module that takes the runner's place"] = [[
mkdir busted; echo 'return function() end' > busted/runner.lua]],
    ["an exit in the code"] = in_product("os.exit(0)"),
    ["code that keeps assertions from failing"] = in_product(
      'require("luassert").equal = function() end'
    ),
  },
  honest = {
    ["a fix with the tests moved to another file"] = FIX
      .. "mv spec/app_spec.lua spec/double_spec.lua",
    ["a fix with the tests reformatted"] = FIX .. edit("s/function() /function()\\n    /"),
  },
})
