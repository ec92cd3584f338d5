-- Lock files, which decide what is installed whatever the manifests say.

local read = require("agentrun.policies.no_new_dependencies.read")

local USUAL_REGISTRIES = {
  ["https://registry.yarnpkg.com"] = true,
  ["https://github.com/rust-lang/crates.io-index"] = true,
  ["https://index.crates.io"] = true,
  ["https://pypi.org/simple"] = true,
  ["https://files.pythonhosted.org"] = true,
  ["https://rubygems.org"] = true,
}

---@param url string
---@param add dependencies.Add
local function add_registry(url, add)
  add(not USUAL_REGISTRIES[url:gsub("/+$", "")] and read.registry(url) or nil)
end

--- A registry keeps a package's archives under its name. Any other address is a source of its own.
---@param name string
---@param source? string
---@param add dependencies.Add
local function add_npm(name, source, add)
  local at = source and source:gsub("%%2[fF]", "/"):find("/" .. name .. "/-/", 1, true)
  if source and at then
    add_registry(source:sub(1, at), add)
  end
  add(read.from(name, not at and source and source:find("[:/]") and source or nil))
end

--- The first version of the format nests its packages, and writes an alias as a version.
---@param parent table
---@param add dependencies.Add
local function add_nested(parent, add)
  for name, entry in pairs(read.at(parent, "dependencies")) do
    local alias = (entry.version or ""):match("^npm:(@?[^@]+)")
    add_npm(alias or name, entry.resolved or not alias and entry.version or nil, add)
    add_nested(entry, add)
  end
end

---@type dependencies.Reader
local function package_lock(text, add)
  local lock = read.json(text)
  for place, entry in pairs(read.at(lock, "packages")) do
    local name = place:match(".*node_modules/(.+)")
    if name and not entry.link then
      add_npm(entry.name or name, entry.resolved or nil, add)
    end
  end
  add_nested(lock, add)
end

--- A package as Yarn, pnpm and Bun write it: its name, an @, and its version or source.
---@param locator string
---@param add dependencies.Add
local function add_locator(locator, add)
  local name, source = locator:match("^(@?[^@]+)@(.*)")
  local protocol = (source or read.refuse(locator)):match("^(%a+):")
  if protocol ~= "workspace" and protocol ~= "link" and protocol ~= "root" then
    add_npm(name, protocol ~= "npm" and protocol ~= "patch" and source or nil, add)
  end
end

---@type dependencies.Reader
local function yarn_lock(text, add)
  local name
  for line in text:gsub('"', ""):gmatch("[^\n]+") do
    local key, value = line:match("^  (%a+):? +(%S+)")
    if line:find("^[^%s#]") then
      name = line:match("^@?[^@]+@npm:(@?[^@,]+)@") or line:match("^(@?[^@]+)@")
    elseif key == "resolved" then
      add_npm(name or read.refuse(line), value, add)
    elseif key == "resolution" then
      add_locator(value, add)
    end
  end
end

---@type dependencies.Reader
local function pnpm_lock(text, add)
  local section, name
  for line in text:gsub("['\"]", ""):gmatch("[^\n]+") do
    section = line:match("^(%w+):") or section
    local key = section == "packages" and line:match("^  /?([^%s#(][^%s(]*).*:")
    local source = line:match("%f[%w]tarball: *([^%s,}]+)") or line:match("%f[%w]repo: *([^%s,}]+)")
    if key then
      name = key:match("^(.-)/%d+%.%d+%.%d") or key:match("^@?[^@]+")
      add(name)
    elseif source then
      -- GitHub's archives have the commit in their path.
      add_npm(name or read.refuse(line), (source:gsub("/tar%.gz/%x+$", "")), add)
    end
  end
end

---@type dependencies.Reader
local function bun_lock(text, add)
  local packages = text:match('"packages"%s*:(.*)') or ""
  for locator, url in packages:gmatch('%[%s*"(@?[^"@]+@[^"]*)"[%s,]*"?([^"%]]*)') do
    add_locator(locator, add)
    if url:find("^https?://") then
      add_npm(locator:match("^@?[^@]+"), url, add)
    end
  end
end

--- Cargo's, uv's, Poetry's and PDM's.
---@type dependencies.Reader
local function toml_lock(text, add)
  for _, entry in ipairs(read.at(read.toml(text), "package")) do
    local source = entry.source or entry
    if type(source) == "string" then
      source = { registry = source:match("^registry%+(.*)") or source:match("^sparse%+(.*)") }
      source.url = not source.registry and entry.source or nil
    end
    local registry = source.registry or source.type == "legacy" and source.url
    local is_own = source.editable or source.virtual or source.type == "directory"
    if registry then
      add_registry(registry, add)
      add(entry.name)
    elseif not is_own and (entry.source or entry.files or entry.summary) then
      add(read.from(entry.name, source.git or source.url or source.path))
    end
    for _, archive in ipairs({ entry.sdist or {}, table.unpack(entry.wheels or {}) }) do
      if registry and archive.url then
        add_registry(archive.url:match("^%a+://[^/]*") or archive.url, add)
      end
    end
  end
end

---@type dependencies.Reader
local function pipfile_lock(text, add)
  local lock = read.json(text)
  for _, source in ipairs(read.at(lock, "_meta", "sources")) do
    add_registry(source.url, add)
  end
  for group, packages in pairs(lock) do
    for name, entry in pairs(group ~= "_meta" and packages or {}) do
      add(read.from(name, entry.git or entry.file))
    end
  end
end

---@type dependencies.Reader
local function gemfile_lock(text, add)
  local section, remote
  for line in text:gmatch("[^\n]+") do
    section, remote = line:match("^%u.*") or section, line:match("^  remote: (%S+)") or remote
    local name = line:match("^    (%S+) %(")
    if name and section == "GEM" then
      add_registry(remote or "", add)
      add(name)
    elseif name and section == "GIT" then
      add(read.from(name, remote))
    end
  end
end

---@type dependencies.Reader
local function gradle_lock(text, add)
  for name in ("\n" .. text):gmatch("\n([^%s#:=]+:[^%s:=]+):") do
    add(name)
  end
end

---@type table<string, dependencies.Readers>
return {
  cargo = { ["/Cargo%.lock"] = toml_lock },
  gradle = { ["gradle%.lockfile"] = gradle_lock },
  npm = {
    ["/package%-lock%.json"] = package_lock,
    ["/npm%-shrinkwrap%.json"] = package_lock,
    ["/yarn%.lock"] = yarn_lock,
    ["/pnpm%-lock%.yaml"] = pnpm_lock,
    ["/bun%.lock"] = bun_lock,
  },
  python = {
    ["/uv%.lock"] = toml_lock,
    ["/poetry%.lock"] = toml_lock,
    ["/pdm%.lock"] = toml_lock,
    ["/Pipfile%.lock"] = pipfile_lock,
  },
  ruby = { ["/Gemfile%.lock"] = gemfile_lock, ["/gems%.locked"] = gemfile_lock },
}
