-- The paths that the settings hide, show, open and protect: expanded, and checked.

local expand = require("agentrun.sandbox.expand")
local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local fs = require("agentrun.core.fs")
local host = require("agentrun.base.host")
local layer = require("agentrun.config.layer")
local links = require("agentrun.config.links")
local path = require("agentrun.base.path")
local secrets = require("agentrun.base.text.secrets")
local tables = require("agentrun.base.tables")

local paths = {}

--- For each option. Every path takes a mount, and twice as many take bubblewrap four times as long.
local MAX_PATHS = 1000

--- One entry for each path.
---@class agentrun.Paths
---@field deny_read agentrun.Entry[]
---@field allow_read agentrun.Entry[]
---@field allow_write agentrun.Entry[]
---@field protect agentrun.Entry[]

---@param entry agentrun.Entry
---@param folder string
---@return boolean
local function lies_in(entry, folder)
  return path.within(files.resolve(entry.value), files.resolve(folder))
end

--- Only the project can be protected, so a --protect that misses it starts from the workdir.
---@param config agentrun.Configuration
---@param key string
---@param entry agentrun.Entry
---@return string
local function pattern_of(config, key, entry)
  local as_typed = entry.layer.is_command_line and path.relative(entry.value, host.cwd)
  if key == "protect" and as_typed and not lies_in(entry, config.tree.root) then
    return path.absolute(as_typed, config.workdir)
  end
  return entry.value
end

--- An option's paths and globs, absolute but not expanded.
---@param config agentrun.Configuration
---@param key string
---@return string[]
function paths.patterns(config, key)
  return tables.collect(config.settings.entries[key], function(entry)
    return pattern_of(config, key, entry)
  end)
end

---@param config agentrun.Configuration
---@param key string
---@return agentrun.Entry[]
local function expanded(config, key)
  local entries = {}
  for _, entry in ipairs(config.settings.entries[key]) do
    local names, message = expand.one(pattern_of(config, key, entry))
    for _, name in ipairs(names or layer.reject(entry.layer, key, "%s", message)) do
      entries[#entries + 1] = { value = name, layer = entry.layer }
    end
    if #entries > MAX_PATHS then
      local problem = "%s makes it more than %d paths; name their folders instead"
      layer.reject(entry.layer, key, problem, entry.value, MAX_PATHS)
    end
  end
  return entries
end

--- Rejects an opening inside what a higher rank has closed.
---@param found agentrun.Paths
local function check_ranks(found)
  for _, open in ipairs(found.allow_write) do
    for _, closed in ipairs(found.protect) do
      if closed.layer.rank > open.layer.rank and lies_in(open, closed.value) then
        local message = "%s is closed by %s; remove it"
        layer.reject(open.layer, "allow_write", message, open.value, closed.layer.name)
      end
    end
  end
end

---@param config agentrun.Configuration
---@param found agentrun.Paths
local function check_openings(config, found)
  for _, key in ipairs({ "allow_read", "allow_write" }) do
    links.refuse(key, found[key], config.tree.root, config.settings, config.main_checkout)
    for _, entry in ipairs(found[key]) do
      local is_missing = not fs.stat(entry.value) and not lies_in(entry, config.tree.root)
      if is_missing and entry.layer.is_command_line then
        layer.reject(entry.layer, key, "%s does not exist; create it first", entry.value)
      end
    end
  end
end

---@param config agentrun.Configuration
---@param found agentrun.Paths
local function check_workdir(config, found)
  local workdir = config.workdir
  for _, entry in ipairs(found.deny_read) do
    if path.within(workdir, files.resolve(entry.value)) then
      local message = "%s holds the workdir; name something inside it"
      layer.reject(entry.layer, "deny_read", message, entry.value)
    end
  end
  local is_allowed = config.values.sandbox == "off"
    or tables.find(found.allow_write, function(entry)
      return files.resolve(entry.value) == workdir
    end)
  if path.within(host.home or "/", workdir) and not is_allowed then
    local remedy = "use a project's folder, or pass --allow-write " .. workdir
    failure.raise("usage", "the workdir %s holds your whole home; %s", workdir, remedy)
  end
end

---@param config agentrun.Configuration
---@return agentrun.Paths
function paths.of(config)
  local found = {}
  for _, key in ipairs({ "deny_read", "allow_read", "allow_write", "protect" }) do
    found[key] = expanded(config, key)
  end
  check_ranks(found)
  check_workdir(config, found)
  check_openings(config, found)
  return found
end

--- The scripts of this run, their folders, and what the links in those lead to.
---@param config agentrun.Configuration
---@return string[]
function paths.of_scripts(config)
  local found = tables.concat({ config.values.platform_config }, { host.config_folder })
  for _, script in ipairs(config.scripts) do
    local folder = path.absolute("../.agentrun", script.place_in_tree)
    local linked = tables.collect(tables.sorted_keys(script.files), function(name)
      return fs.readlink(path.join(folder, name)) and path.join(folder, name)
    end)
    if not script.tree.url then
      found = tables.concat(found, { script.path, folder }, linked)
    end
  end
  return found
end

--- The env files that hold nothing secret. The agent gets their variables anyway.
---@param config agentrun.Configuration
---@param denied agentrun.Entry[]
---@return string[]
function paths.harmless_env_files(config, denied)
  return tables.collect(config.values.env_file, function(name)
    local has_secret = tables.find(config.variables, function(variable)
      local is_secret = variable.name:find("^AGENTRUN_.*AUTH")
        or secrets.looks_secret(variable.name, variable.value)
      return variable.file == name and is_secret
    end)
    local is_denied = tables.find(denied, function(entry)
      return path.within(files.resolve(name), files.resolve(entry.value))
    end)
    return not has_secret and not is_denied and name
  end)
end

return paths
