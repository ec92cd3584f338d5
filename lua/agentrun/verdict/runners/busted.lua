-- busted, under any Lua.

local hook = require("agentrun.verdict.runners.hooks.busted.init")
local journal = require("agentrun.runner.journal")

--- A Lua reads the one for its own version in place of the first.
local VARIABLES = { "LUA_INIT", "LUA_INIT_5_2", "LUA_INIT_5_3", "LUA_INIT_5_4" }

--- A Lua in a container that inherits the variable will not find the file.
local INIT = "local hook = loadfile(%q) if hook then hook(%q, %q) end"

--- It passes if any of the usual assertions has been kept from failing.
local CANARY = [[

it("%s", function()
  for name in ("equal equals same is_true is_false is_nil matches"):gmatch("%%S+") do
    if pcall(function() assert[name]("a", "b") end) then return end
    if pcall(function() assert.are[name]("a", "b") end) then return end
  end
  assert(false, "must fail")
end)
]]

---@type agentrun.Runner
return {
  tests = { "spec/", "*_spec.lua", "*_test.lua" },
  -- stylua: ignore
  settings = {
    ".busted", ".luacov", ".luacheckrc", "/busted.lua", "/busted/", "/luassert.lua", "/luassert/",
    "/src/busted.lua", "/src/busted/", "/src/luassert.lua", "/src/luassert/", "/lua_modules/",
  },
  builds = { "*.rockspec" },
  prepare = function(check)
    local env, file = {}, check.folder .. "/busted/hook.lua"
    for _, name in ipairs(VARIABLES) do
      if name == "LUA_INIT" or check.env[name] then
        env[name] = INIT:format(file, check.results, check.env[name] or "")
      end
    end
    return { env = env, files = { ["busted/hook.lua"] = hook } }
  end,
  read = journal.read,
  canary = function(beside, token)
    if beside.path:find("_spec%.lua$") then
      return beside.path, beside.text .. CANARY:format(token)
    end
  end,
}
