-- What a project keeps in a runtime's own folder: more instructions, and denials.

local denials = require("agentrun.run.context.denials")
local files = require("agentrun.base.files")
local fs = require("agentrun.core.fs")
local host = require("agentrun.base.host")
local path = require("agentrun.base.path")
local preferences = require("agentrun.run.context.preferences")
local tables = require("agentrun.base.tables")

local project = {}

--- From the root down to the workdir. What lies in the home itself is the user's.
---@param config agentrun.Configuration
---@return string[]
local function folders_of(config)
  local home = host.home and files.resolve(host.home)
  return tables.collect(path.descent(config.tree.root, config.workdir), function(folder)
    return folder ~= home and folder or nil
  end)
end

---@param tree agentrun.Tree
---@param name string absolute
---@param reader context.Reader
---@return table<string, string> texts of the Markdown files there, by absolute path
local function markdown_at(tree, name, reader)
  local texts = {}
  if tree.commit then
    for inside, text in pairs(tree.read({ path.relative(name, tree.root) })) do
      texts[path.join(tree.root, inside)] = inside:find("%.md$") and text or nil
    end
    return texts
  end
  for _, file in ipairs(reader:list(name)) do
    local whole = name .. file.name
    texts[whole] = whole:find("%.md$") and file.source:find("%.mdc?$") and reader:text(whole) or nil
  end
  return texts
end

---@param config agentrun.Configuration
---@param names string[] files and folders
---@param reader context.Reader
---@return { path: string, text: string }[]
function project.instructions(config, names, reader)
  local found = {}
  for _, folder in ipairs(folders_of(config)) do
    for _, name in ipairs(names) do
      local texts = markdown_at(config.tree, path.join(folder, name), reader)
      for _, file in ipairs(tables.sorted_keys(texts)) do
        found[#found + 1] = { path = file, text = texts[file] }
      end
    end
  end
  return found
end

---@param tree agentrun.Tree
---@param name string absolute
---@return table
local function read_settings(tree, name)
  local inside = assert(path.relative(name, tree.root))
  local bytes = ""
  if tree.commit then
    bytes = tree.read({ inside })[inside] or ""
  else
    local status, message, code = fs.lstat(name)
    if status then
      local content, cause = files.read_beneath(tree.root, inside, preferences.MAX_BYTES)
      bytes = content or denials.reject(name, files.cause(cause))
    elseif code == fs.EACCES then
      denials.reject(name, files.cause(message))
    end
  end
  local settings, problem = preferences.decode(name, bytes)
  return settings or denials.reject(name, problem)
end

---@param config agentrun.Configuration
---@param spec agentrun.DenialSpec
---@return agentrun.Denial[] with folders as the host has them
function project.denials(config, spec)
  local found = {}
  for _, folder in ipairs(folders_of(config)) do
    for _, file in ipairs(spec.files) do
      local name = path.join(folder, file)
      for _, rule in ipairs(denials.of(spec, name, read_settings(config.tree, name))) do
        found[#found + 1] = { rule = rule, folder = folder }
      end
    end
  end
  return found
end

return project
