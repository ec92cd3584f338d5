local testing = require("agentrun.testing")

local function check(path, old, new, policy)
  local run = testing.run({
    changes = { { path = path, kind = old and "modified" or "added" } },
    files = { [path] = new },
    before = { files = { [path] = old } },
  })
  return (select(2, testing.check(policy or "no_new_dependencies", run)))
end

-- A manifest, in which VERSION may change; and for what is put in the place of MORE, its name.
local MANIFESTS = {
  ["web/package.json"] = {
    '{\n  "dependencies": { "a": "VERSION" MORE },\n  "scripts": { "x": "VERSION" }\n}\n',
    [', "@s/b": "^1"'] = "@s/b",
    [', "a2": "npm:other@1"'] = "other",
    ['}, "devDependencies": { "a": "github:x/a#v1"'] = "a from github:x/a",
    ['}, "overrides": { "a": "npm:b@1"'] = "b",
    [', "own": "workspace:*"'] = false,
    ['}, "devDependencies": { "a": "2"'] = false,
  },
  ["requirements-dev.txt"] = {
    "# tools\nFoo_Bar==VERSION \\\n  --hash=sha256:00\n-r requirements.txt\nMORE\n",
    ["requests>=2 ; python_version > '3'  # why"] = "requests",
    ["foo-bar[socks]"] = "foo-bar[socks]",
    ["--extra-index-url https://example.com/simple"] = "the registry https://example.com/simple",
    ["-e git+https://example.com/x.git@v1#egg=x"] = "a package from git+https://example.com/x.git",
    ["-r other.txt"] = "whatever is in other.txt",
    ["foo.bar<9"] = false,
    ["# requests"] = false,
  },
  ["pyproject.toml"] = {
    '[project]\nversion = "VERSION"\ndependencies = [\n  "a>=VERSION",  # why\n]\nMORE\n',
    ['[project.optional-dependencies]\nx = ["b"]'] = "b",
    ['[dependency-groups]\ndev = ["b", { include-group = "x" }]'] = "b",
    ['[tool.poetry.dependencies]\npython = "3"\nb = { version = "1" }'] = "b",
    ['[tool.uv.sources]\na = { git = "https://example.com/a" }'] = "a from https://example.com/a",
    ["[tool.ruff]\nline-length = 100\nselect = ['E']"] = false,
  },
  ["setup.py"] = {
    'setup(version="VERSION", install_requires=[\n  "a>=VERSION",\n  MORE\n])\n',
    ["'b',"] = "b",
    ["# 'b',"] = false,
  },
  ["setup.cfg"] = {
    "[options]\ninstall_requires =\n    a>=VERSION\nMORE\n",
    ["    b"] = "b",
    ["[flake8]\nignore = E1"] = false,
  },
  ["lib/setup.py"] = {
    'NEEDS = ["a>=VERSION"]\nMORE\nsetup(install_requires=NEEDS)\n',
    ['NEEDS.append("b")'] = 'whatever `NEEDS.append "b"` gives',
    ['NAME = "b"'] = false,
  },
  Pipfile = { '[packages]\na = "==VERSION"\nMORE\n', ['[dev-packages]\nb = "*"'] = "b" },
  ["Cargo.toml"] = {
    '[package]\nversion = "VERSION"\n\n[dependencies]\na = "VERSION"\nMORE\n',
    ['b = { version = "1", features = ["x"] }'] = "b",
    ["[target.'cfg(unix)'.dev-dependencies.b]\nversion = '1'"] = "b",
    ['a2 = { package = "b", version = "1" }'] = "b",
    ['[patch.crates-io]\na.git = "https://example.com/a"'] = "a from https://example.com/a",
    ['own = { path = "own" }'] = false,
  },
  ["go.mod"] = {
    "module m\n\ngo VERSION\n\nrequire (\n\texample.com/a vVERSION // indirect\n)\nMORE\n",
    ["require example.com/b v1.0.0"] = "example.com/b",
    ["replace example.com/a => example.com/c v1.0.0"] = "example.com/a from example.com/c",
    ["exclude example.com/b v1.0.0"] = false,
  },
  ["pom.xml"] = {
    '<?xml version="1.0"?>\n<project xmlns="http://example.com/4">\n<dependencies><dependency>\n'
      .. "<groupId>g</groupId><artifactId>a</artifactId><version>VERSION</version>\n"
      .. "</dependency>MORE</dependencies>\n</project>\n",
    ["<dependency><groupId>g</groupId>\n<artifactId> b </artifactId></dependency>"] = "g:b",
    ["<!-- <dependency><artifactId>b</artifactId></dependency> -->"] = false,
  },
  ["app/build.gradle.kts"] = {
    'plugins { id("p") version "VERSION" }\ndependencies {\n  api("g:a:VERSION")\n  MORE\n}\n',
    ['testImplementation("g:b:1") { exclude("x") }'] = "g:b",
    ["implementation group: 'g', name: 'b', version: '1'"] = "g:b",
    ["implementation(libs.b)"] = "whatever `libs.b` gives",
    ['implementation(project(":own")) // api("g:b:1")'] = false,
  },
  ["gradle/libs.versions.toml"] = {
    '[libraries]\na = "g:a:VERSION"\nMORE\n',
    ['b = { module = "g:b", version.ref = "b" }'] = "g:b",
  },
  Gemfile = {
    'source "https://example.com"\ngem "a", "~> VERSION"\nMORE\n',
    ["group :test do\n  gem 'b', require: false\nend"] = "b",
    ['gem "a", git: "https://example.com/a"'] = "a from https://example.com/a",
    ['# gem "b"'] = false,
  },
  ["x.gemspec"] = {
    'Gem::Specification.new do |s|\n  s.add_dependency "a", "VERSION"\n  MORE\nend\n',
    ['s.add_development_dependency("b")'] = "b",
    ["s.add_dependency(%q<b>.freeze) if s.respond_to? :add_dependency"] = "b",
  },
}

local SAVED = {
  function(text)
    return text
  end,
  function(text)
    return "\u{FEFF}" .. text:gsub("\n$", ""):gsub("\n", "\r\n")
  end,
}

describe("no_new_dependencies", function()
  for path, cases in pairs(MANIFESTS) do
    local function manifest(version, more)
      return (cases[1]:gsub("%u+", { VERSION = version, MORE = more }))
    end

    it("allows a new version and no new package in " .. path, function()
      for _, save in ipairs(SAVED) do
        assert.is_nil(check(path, manifest("1.0", ""), save(manifest("2.0", ""))))
        for more, name in pairs(cases) do
          if more ~= 1 then
            local expected = name and ("the agent added dependencies: %s (%s)"):format(name, path)
            assert.equal(
              expected or nil,
              check(path, manifest("1.0", ""), save(manifest("1.0", more)))
            )
          end
        end
      end
    end)
  end

  it("counts all of a new manifest, unless it is exempt", function()
    local path = "fixtures/requirements.txt"
    assert.matches(": a %(.*%), b %(", check(path, nil, "b\na\n"))
    assert.is_nil(check(path, nil, "b\na\n", "no_new_dependencies=fixtures"))
  end)

  it("lets a dependency move to another manifest, but not to another ecosystem", function()
    local function moves_to(path, text)
      local run = testing.run({
        changes = {
          { path = "requirements.txt", kind = "deleted" },
          { path = path, kind = "added" },
        },
        files = { [path] = text },
        before = { files = { ["requirements.txt"] = "a==1\n" } },
      })
      return (testing.check("no_new_dependencies", run))
    end
    assert.is_true(moves_to("pyproject.toml", 'project.dependencies = ["a"]'))
    assert.is_false(moves_to("package.json", '{"dependencies": {"a": "1"}}'))
  end)

  it("fails on a manifest that it cannot read, and says why", function()
    assert.matches("in Cargo.toml are unknown: line 2 is not TOML", check("Cargo.toml", "", "\n[a"))
    assert.matches("earlier dependencies in package.json", check("package.json", "{", "{}"))
    assert.matches("unexpected form", check("package.json", "{}", '{"dependencies": {"a": 1}}'))
    assert.matches("line 1 is not valid UTF%-8", check("go.mod", "", "// caf\xE9\n"))
    assert.matches("No such file", check("go.mod", "", nil))
    assert.is_nil(check("notes.txt", "", "[a"))
  end)
end)

-- What a lock file starts with, one package in it, and what it ends with.
local ARCHIVE = "https://HOST/NAME/-/NAME-VERSION.tgz"
local TOML = '[[package]]\nname = "NAME"\nversion = "VERSION"\n'
local LOCKS = {
  ["package-lock.json"] = {
    '{ "packages": { "": {}',
    ', "node_modules/NAME": { "resolved": "' .. ARCHIVE .. '" }',
    "} }",
  },
  ["npm-shrinkwrap.json"] = {
    '{ "dependencies": { "z": { "version": "1" }',
    ', "NAME": { "version": "VERSION", "resolved": "' .. ARCHIVE .. '" }',
    "} }",
  },
  ["yarn.lock"] = { "# v1\n", '"NAME@^VERSION":\n  resolved "' .. ARCHIVE .. '#00"\n' },
  ["berry/yarn.lock"] = { "", '"NAME@npm:^1":\n  resolution: "NAME@npm:VERSION"\n' },
  ["pnpm-lock.yaml"] = {
    "packages:\n",
    "  NAME@VERSION:\n    resolution: {tarball: " .. ARCHIVE .. "}\n",
  },
  ["bun.lock"] = { '{ "packages": {', '"NAME": ["NAME@VERSION", "' .. ARCHIVE .. '", {}],', "} }" },
  ["Cargo.lock"] = { "", TOML .. 'source = "registry+https://HOST/"\n' },
  ["uv.lock"] = { "", TOML .. 'source = { registry = "https://HOST" }\n' },
  ["poetry.lock"] = { "", TOML .. "files = []\n" },
  ["Pipfile.lock"] = { '{ "default": { "z": {}', ', "NAME": { "version": "==VERSION" }', "} }" },
  ["Gemfile.lock"] = { "", "GEM\n  remote: https://HOST/\n  specs:\n    NAME (VERSION)\n" },
  ["gradle.lockfile"] = { "# Locked\n", "g:NAME:VERSION=compileClasspath\n" },
}

describe("no_new_dependencies, in a lock file,", function()
  for path, parts in pairs(LOCKS) do
    local function lock(names, version, host)
      local entries = names:gsub(".", function(name)
        local values = { NAME = name, VERSION = version, HOST = host or "example.com" }
        return (parts[2]:gsub("%u+", values))
      end)
      return parts[1] .. entries .. (parts[3] or "")
    end

    it("finds a new package or source, and lets a version change: " .. path, function()
      local old = lock("a", "1.0.0")
      assert.is_nil(check(path, old, lock("a", "2.0.0")))
      assert.matches("[ :]b %(", check(path, old, lock("ab", "1.0.0")))
      if parts[2]:find("HOST") then
        local moved = lock("a", "1.0.0", "other.example.com")
        assert.matches("the registry https://other.example.com", check(path, old, moved))
        assert.matches("the registry https://other.example.com", check(path, nil, moved))
      else
        assert.is_nil(check(path, nil, old))
      end
    end)
  end
end)
