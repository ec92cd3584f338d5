-- Reads --skill: a folder with a SKILL.md and whatever that refers to, or a folder of such folders.

local encoding = require("agentrun.base.text.encoding")
local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local fs = require("agentrun.core.fs")
local layer = require("agentrun.config.layer")
local path = require("agentrun.base.path")
local tables = require("agentrun.base.tables")

local skills = {}

local MAX_MANIFEST_BYTES = 1 << 20
local MAX_DEPTH = 3

---@class inputs.Skill
---@field name string
---@field description string
---@field source string its folder on the host
---@field manifest string SKILL.md, in UTF-8

--- One field of the YAML front matter: plain, quoted, or a block of indented lines.
---@param front string
---@param key string
---@return string?
local function field_of(front, key)
  local start = front:match("\n" .. key .. " *:()")
  if not start then
    return nil
  end
  local value = front:sub(start, (front:find("\n%S", start))):gsub("^ *[|>][+-]? *\n", "")
  value = value:gsub("%s+", " "):match("^ ?(.-) ?$")
  value = value:match('^"(.*)"$') or value:match("^'(.*)'$") or value
  return value ~= "" and value or nil
end

---@param manifest string with \n for each line's end
---@param folder string
---@return string name
---@return string? description
function skills.describe(manifest, folder)
  local front = manifest:match("^%-%-%- *(\n.-\n)%-%-%-") or ""
  return field_of(front, "name") or path.base(folder), field_of(front, "description")
end

---@param name string
---@return boolean
function skills.is_name(name)
  return name:find("^%w[%w_-]*$") ~= nil
end

--- The skills' folders at or under a folder. A link counts only if it leads straight to one.
---@param folder string
---@param depth? integer
---@return string[]
function skills.folders_in(folder, depth)
  depth = depth or 0
  if fs.lstat(path.join(folder, "SKILL.md")) then
    return { folder }
  end
  local found, is_entered = {}, depth == 0 or depth < MAX_DEPTH and not fs.readlink(folder)
  for _, name in ipairs(is_entered and files.names(folder) or {}) do
    if not name:find("^%.") then
      found = tables.concat(found, skills.folders_in(path.join(folder, name), depth + 1))
    end
  end
  return found
end

---@param entry agentrun.Entry
---@param folder string
---@param project string its root
---@return inputs.Skill
local function read_skill(entry, folder, project)
  local source = files.resolve(folder)
  local function reject(format, ...)
    return layer.reject(entry.layer, "skill", "%s: %s", folder, format:format(...))
  end
  if path.within(folder, project) and not path.within(source, project) then
    reject("it is a link that leaves the project; name the folder itself")
  end
  local bytes, message = files.read_beneath(source, "SKILL.md", MAX_MANIFEST_BYTES)
  if not bytes then
    reject("cannot read SKILL.md in it (%s); name a skill's folder", files.cause(message))
  end
  local text, problem = encoding.decode(assert(bytes))
  local manifest = (text or reject("SKILL.md: %s", problem)):gsub("\r\n", "\n")
  local name, description = skills.describe(manifest, source)
  if not description then
    reject("SKILL.md must begin with a description between two lines of ---")
  elseif not skills.is_name(name) then
    reject("the name %q may have only letters, digits, _ and -", name)
  end
  return { name = name, description = description, source = source, manifest = manifest }
end

---@param config agentrun.Configuration
---@return inputs.Skill[]
function skills.read(config)
  local found, sources = {}, {}
  for _, entry in ipairs(config.settings.entries.skill) do
    local folders = skills.folders_in(entry.value)
    for _, folder in ipairs(folders[1] and folders or { entry.value }) do
      local skill = read_skill(entry, folder, config.tree.root)
      local earlier = sources[skill.name]
      if earlier and earlier ~= skill.source then
        layer.reject(entry.layer, "skill", "%s is also named %s; rename one", earlier, skill.name)
      end
      sources[skill.name], found[#found + 1] = skill.source, not earlier and skill or nil
    end
  end
  return found
end

--- Links are copied as links, so they show the agent nothing that the sandbox hides.
---@param skill inputs.Skill
---@param state_folder string the runtime's private folder, on the host
function skills.install(skill, state_folder)
  local folder = ("%s/skills/%s"):format(state_folder, skill.name)
  failure.unless("sandbox", files.make_folders(assert(path.parent(folder))))
  failure.unless("usage", fs.copy_tree(skill.source, folder))
  failure.unless("sandbox", files.write_atomic(path.join(folder, "SKILL.md"), skill.manifest))
end

return skills
