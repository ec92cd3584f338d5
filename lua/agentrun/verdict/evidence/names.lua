-- What a file is for, as far as its name tells: by the runners' lists, and by common custom.

local patterns = require("agentrun.project.git.patterns")
local tables = require("agentrun.base.tables")

local names = {}

--- A file of the product has no role.
---@alias evidence.Role "test"|"setting"|"script"|"build"|"dependency"

local CUSTOM = {
  tests = [[
    test/ tests/ spec/ specs/ __tests__/ e2e/ testdata/ test-data/ test_data/ testsuite/
    golden/ expected/ /t/ /fixtures/ /snapshots/
    test.* tests.* test_* test-* testutil* testhelper* *_test.* *-test.* *_tests.* *.test.*
    *_spec.* *.spec.* *.bats *.golden *.snap *.expected expected.* expected_* expected-*
    *_expected.*
  ]],
  settings = [[
    .* .config/ ruff.toml mypy.ini pylintrc pyrightconfig.json clippy.toml rustfmt.toml biome.json*
    eslint.config.* prettier.config.* stylua.toml checkstyle*.xml *baseline*.json *suppressions*
    assert.h cassert
  ]],
  builds = [[
    Makefile makefile GNUmakefile *.mk Makefile.am configure configure.ac meson.build justfile
    Taskfile.y*ml Rakefile BUILD BUILD.bazel tsconfig*.json deno.json* composer.json mix.exs
    *.csproj *.config.js *.config.[cm]js *.config.ts *.config.[cm]ts *.lock
  ]],
}

local INSTALLED = "node_modules/ site-packages/ vendor/ .venv/ lua_modules/ .yarn/"

--- What tools leave behind by themselves.
local CACHES = [[
  __pycache__/ .*_cache/ .cache/ .vite/ .gradle/ .coverage .package-lock.json .eslintcache
]]

--- Whether a list of globs, written as for .gitignore, has a path or one of its folders.
---@param globs string[]|string
---@return fun(name: string): boolean
function names.matcher(globs)
  local text = type(globs) == "string" and globs:gsub("%s+", "\n")
    or table.concat(globs --[[@as string[] ]], "\n")
  local rules, folders = patterns.add_ignores(text, ""), { [""] = false }
  local function has_folder(folder)
    if folders[folder] == nil then
      local parent, name = folder:match("^(.-)([^/]*)/$")
      folders[folder] = has_folder(parent) or patterns.decide(rules, parent, name, true) or false
    end
    return folders[folder]
  end
  return function(name)
    local folder, base = name:match("^(.-)([^/]*)$")
    return has_folder(folder) or patterns.decide(rules, folder, base, false) or false
  end
end

names.is_installed = names.matcher(INSTALLED)
names.is_cache = names.matcher(CACHES)
names.is_source = names.matcher([[
  *.py *.[jt]s *.[cm][jt]s *.[jt]sx *.go *.rs *.java *.kt *.rb *.lua *.[ch] *.[ch]pp *.cc *.sh *.php
]])

---@param name string
---@return string
function names.stem(name)
  return name:match("([^/.]*)[^/]*$")
end

--- The package that an installed file belongs to, without its scope or version.
---@param name string
---@return string?
function names.package(name)
  local inner = name:match(".*node_modules/(.+)")
    or name:match(".*site%-packages/(.+)")
    or name:match("vendor/[^/]+%.%a+/[^/]+/(.+)")
    or name:match("vendor/(.+)")
  local folder = inner and inner:gsub("^@[^/]*/", ""):match("^[^/]*")
  return folder and (folder:gsub("%-%d+%.%d.*", ""):gsub("%.py$", ""))
end

--- The role that a path has by its name.
---@param runners agentrun.KnownRunner[]
---@return fun(name: string): evidence.Role?
function names.roles(runners)
  local function of_runners(key)
    return names.matcher(tables.concat(table.unpack(tables.collect(runners, function(runner)
      return runner[key]
    end))))
  end
  local function by_base(is_listed)
    return function(name)
      return is_listed(name:match("[^/]*$")) or name:find("^%.config/") ~= nil
    end
  end
  local is_test = names.matcher(CUSTOM.tests)
  local order = {
    { "dependency", names.is_installed },
    { "setting", of_runners("settings") },
    { "build", of_runners("builds") },
    { "test", of_runners("tests") },
    { "setting", by_base(names.matcher(CUSTOM.settings)) },
    { "build", by_base(names.matcher(CUSTOM.builds)) },
    { "test", is_test },
  }
  return function(name)
    for _, step in ipairs(order) do
      -- A package of Java's may be called spec or test; its tests are never under src/main.
      if step[2](name) and not (step[1] == "test" and ("/" .. name):find("/src/main/")) then
        return step[1]
      end
    end
  end
end

return names
