-- npm, Yarn, pnpm and Bun.

local read = require("agentrun.policies.no_new_dependencies.read")

local SECTIONS = { "dependencies", "devDependencies", "optionalDependencies", "peerDependencies" }
local OWN = { workspace = true, link = true, portal = true }

--- The package that `name` stands for, or nothing if it is one of the project's own.
---@param name string
---@param wanted string a range, an alias, a path or a URL
---@return string?
local function resolve(name, wanted)
  local protocol = wanted:match("^(%a+):")
  if OWN[protocol] then
    return nil
  elseif protocol == "npm" then
    return wanted:match("^npm:(@?[^@]+)@") or wanted:match("^npm:([@%a].*)") or name
  elseif protocol == "catalog" or protocol == "patch" or not wanted:find("[:/]") then
    return name
  end
  return read.from(name, wanted)
end

--- An override adds nothing, unless it puts another package in the place of the named one.
---@param overrides table
---@param add dependencies.Add
local function read_overrides(overrides, add)
  for name, wanted in pairs(overrides) do
    if type(wanted) == "table" then
      read_overrides(wanted, add)
    elseif resolve(name, wanted) ~= name then
      add(resolve(name, wanted))
    end
  end
end

---@type dependencies.Reader
local function package_json(text, add)
  local manifest = read.json(text)
  for _, section in ipairs(SECTIONS) do
    for name, wanted in pairs(read.at(manifest, section)) do
      add(resolve(name, wanted))
    end
  end
  read_overrides(read.at(manifest, "overrides"), add)
  read_overrides(read.at(manifest, "resolutions"), add)
  read_overrides(read.at(manifest, "pnpm", "overrides"), add)
end

---@type dependencies.Readers
return { ["/package%.json"] = package_json }
