-- Rust's Cargo.

local read = require("agentrun.policies.no_new_dependencies.read")

local SECTIONS = {
  "dependencies",
  "dev-dependencies",
  "build-dependencies",
  "dev_dependencies",
  "build_dependencies",
}

--- A crate that comes from a path or from the workspace is declared in another of these files.
---@param crates table
---@param add dependencies.Add
local function add_crates(crates, add)
  for name, wanted in pairs(crates) do
    if type(wanted) == "string" then
      add(name)
    elseif not (wanted.workspace or wanted.path) then
      add(read.from(wanted.package or name, wanted.git or wanted.registry))
    end
  end
end

---@param parent table
---@param add dependencies.Add
local function add_sections(parent, add)
  for _, section in ipairs(SECTIONS) do
    add_crates(read.at(parent, section), add)
  end
end

---@type dependencies.Reader
local function cargo_toml(text, add)
  local root = read.toml(text)
  add_sections(root, add)
  add_sections(read.at(root, "workspace"), add)
  for _, target in pairs(read.at(root, "target")) do
    add_sections(target, add)
  end
  for _, patches in pairs(read.at(root, "patch")) do
    add_crates(patches, add)
  end
  add_crates(read.at(root, "replace"), add)
end

---@type dependencies.Readers
return { ["/Cargo%.toml"] = cargo_toml }
