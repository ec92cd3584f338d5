local compilers = require("agentrun.verdict.evidence.compilers")
local tables = require("agentrun.base.tables")

local TEST = 'import { add } from "#calc"; import same from "same"; "a@b".split("@"); LIMIT'

--- What is kept of a change, without its white space.
local function kept(name, before, after, others)
  local old = tables.merge({ [name] = before, ["calc.test.js"] = TEST }, others or {})
  local site = {
    hidden = { "hidden.test.js" },
    read_hidden = function()
      return 'import { equal } from "chai";'
    end,
    list_before = function()
      return tables.sorted_keys(old)
    end,
    read = function(file, side)
      return side == "after" and after or old[file]
    end,
  }
  local text = compilers.for_product(site, { path = name, kind = before and "modified" or "added" })
  return text and (text:gsub("%s", ""))
end

describe("of tsconfig.json, the checks' copy", function()
  local function with(options, others)
    local before = '\xEF\xBB\xBF// Ours\r\n{ "compilerOptions": { "strict": true, }, }'
    return kept("tsconfig.json", before, ('{ "compilerOptions": { %s } }'):format(options), others)
  end

  it("gets the language's options, and loses no strictness", function()
    local expected = '//Ours{"compilerOptions":{"strict":true,"lib":["es2023"]}}'
    assert.equal(expected, with('"strict": false, "noCheck": true, "lib": ["es2023"]'))
    assert.is_nil(with('"strict": false, "types": ["./shim"], "jsxImportSource": "stub"'))
  end)

  it("gets a path that no old file can meet, unless it hides inherited ones", function()
    local paths = '"paths": { "@/*": ["src/*"] }'
    assert.matches('"paths":{"@/*":["./src/*"]}', with(paths), 1, true)
    assert.is_nil(with(paths, { ["base.json"] = '{ "compilerOptions": { "paths": {} } }' }))
    for _, key in ipairs({ "#calc", "chai", "#*", "*", "sa*", "./calc.js", "\\u0023calc" }) do
      assert.is_nil(with(('"paths": { "%s": ["./stub.js"] }'):format(key)), key)
    end
  end)
end)

describe("of Babel's settings, the checks' copy", function()
  local FILE = "module.exports = (api) => { api.cache(true); return { %s }; };"
  local function with(members)
    return kept("babel.config.js", FILE:format('presets: ["./own"]'), FILE:format(members))
  end

  it("gets Babel's own plugins, and keeps the old ones", function()
    local text = with('presets: [["@babel/preset-env", { targets: { node: 20.1 } }]]')
    assert.matches('["./own",["@babel/preset-env",{targets:{node:20.1}}]]', text, 1, true)
  end)

  it("gets no other code", function()
    assert.is_nil(with('plugins: ["./swap.js", "module-resolver", "@babel/../../swap"]'))
    assert.is_nil(with('presets: [["@babel/preset-react", { importSource: "stub" }]]'))
    assert.is_nil(with('presets: [["@babel/preset-env", require("swap")]]'))
  end)
end)

describe("of Vite's settings, the checks' copy", function()
  local FILE = 'import { defineConfig } from "vite"\n%s\nexport default defineConfig({ %s })'
  local function with(members, imports, old_members)
    local before = FILE:format("", old_members or "test: {}")
    return kept("vite.config.ts", before, FILE:format(imports or "", members))
  end

  it("gets a new alias, constant or plugin of Vite's, with their imports", function()
    local text = with(
      'plugins: [vue(), swap()], define: { __NEW__: "1", LIMIT: "2" }, test: { include: [] },'
        .. 'resolve: { alias: { "@": path.resolve(__dirname, "src"), same: "/stub.js" } }',
      'import vue from "@vitejs/plugin-vue"\nimport swap from "./swap"\nimport path from "path"'
    )
    local expected = 'importvuefrom"@vitejs/plugin-vue";importpathfrom"path";'
      .. 'import{defineConfig}from"vite"exportdefaultdefineConfig({"test":{},"plugins":[vue()],'
      .. '"define":{"__NEW__":"1"},"resolve":{"alias":{"@":path.resolve(__dirname,"src")}}})'
    assert.equal(expected, text)
  end)

  it("gets no value that runs code", function()
    for _, value in ipairs({ 'import("./a")', 'path["constructor"]("a")()', "`${a()}`", "a" }) do
      assert.is_nil(with(('resolve: { alias: { "@": %s } }'):format(value)), value)
    end
    assert.is_nil(with('define: { __NEW__: "swap()" }'))
    assert.truthy(with('define: { __NEW__: JSON.stringify("swap()") }'))
    assert.is_nil(with('plugins: [vue({ a: "./b" })]', 'import vue from "@vitejs/plugin-vue"'))
  end)

  it("gets nothing that would take the place of old settings", function()
    local alias = 'resolve: { alias: { "@": "/src" } }'
    assert.is_nil(with(alias, "", "test: {}, ...base"))
    local added = FILE:format("", alias)
    assert.truthy(kept("web/vitest.config.js", nil, added, { ["api/vite.config.js"] = "" }))
    assert.is_nil(kept("web/vitest.config.js", nil, added, { ["vite.config.js"] = "" }))
  end)
end)
