-- scripts/cmake/embed.lua, on a tree of its own.
local fs = require("support.fs")
local need = require("support.need")
local process = require("support.process")
local tables = require("agentrun.base.tables")

local function embed(files)
  local folder = fs.temp_dir(files)
  local argv = { need("lua5.4"), fs.root .. "/scripts/cmake/embed.lua", "table.c" }
  local result = process.run(tables.concat(argv, tables.sorted_keys(files)), { cwd = folder })
  return result, fs.read(folder .. "/table.c")
end

--- What each module in the C table returns, by its name.
local function modules_of(source)
  local literals = source:match("embedded_bytes%[%] =(.*)"):gsub('[\n";]', "")
  local bytes = literals:gsub("\\(%d%d%d)", function(digits)
    return string.char(tonumber(digits, 8))
  end)
  local modules = {}
  for name, length, offset in source:gmatch('{"([^"]*)", (%d+), (%d+)}') do
    local code = bytes:sub(offset + 1, offset + length)
    modules[name] = assert(load(code, name, "b"))()
  end
  return modules
end

describe("embedding", function()
  it("makes a module of any file, with its exact bytes", function()
    local script = 'const a = `]] ??/ \\n "é"`;\r\n\0' .. "1\255"
    local _, source = embed({
      ["lua/agentrun/site/init.lua"] = "return 1 + 1",
      ["lua/agentrun/site/index.html"] = "<!doctype html>\n",
      ["lua/agentrun/site/page/app.js"] = script,
      ["lua/agentrun/site/page/app.css"] = "",
      ["lua/agentrun/site/api.json"] = "{}",
    })
    assert.same({
      ["agentrun.site"] = 2,
      ["agentrun.site.index.html"] = "<!doctype html>\n",
      ["agentrun.site.page.app.js"] = script,
      ["agentrun.site.page.app.css"] = "",
      ["agentrun.site.api.json"] = "{}",
    }, modules_of(source))
  end)

  it("keeps a script's constants, and the file and line of an error", function()
    local script = "local long, half = %q, 0.5\n"
      .. ("\n"):rep(300)
      .. "return function(wanted) return assert(wanted, 'no ' .. #long * half) and 1 << 40 end"
    local _, source = embed({ ["lua/agentrun/a.lua"] = script:format(("x"):rep(200)) })
    local module = modules_of(source)["agentrun.a"]
    assert.equal(1 << 40, module(true))
    local _, trace = xpcall(module, debug.traceback)
    assert.matches("^lua/agentrun/a.lua:302: no 100.0", trace)
  end)

  it("refuses two files that would have one name", function()
    local result = embed({ ["lua/agentrun/api.json"] = "{}", ["lua/agentrun/api/json.lua"] = "" })
    assert.equal(1, result.code)
    assert.matches("would both be the module agentrun.api.json", result.stderr, 1, true)
  end)
end)
