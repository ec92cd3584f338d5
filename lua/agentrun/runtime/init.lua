-- Finds a runtime's adapter: a built-in one, a script's, or the one laid over the other.

local RANK = require("agentrun.config.layer").RANK
local builtin_names = require("agentrun.adapters")
local failure = require("agentrun.base.failure")
local layer = require("agentrun.config.layer")
local options = require("agentrun.config.options")
local suggest = require("agentrun.base.text.suggest")
local tables = require("agentrun.base.tables")

local runtime = {}

local FUNCTIONS = { "command", "map", "map_line", "finish", "exited", "input" }

--- The options that a runtime can honour only if its adapter says so.
local NEED_SUPPORT = {
  "image",
  "effort",
  "session_dir",
  "resume",
  "system_prompt",
  "skill",
  "output_schema",
  "mcp_config",
}

---@class agentrun.Runtime
---@field name string
---@field adapter agentrun.Adapter its data; the functions are called in a worker
---@field builtin? string the built-in adapter's name, if there is one
---@field owner? agentrun.Layer the layer whose functions are used
---@field handles table<string, agentrun.Handle>
---@field two_way? agentrun.TwoWay the protocol in use, if it is one for conversations

---@param name string
---@return agentrun.Adapter
local function load_builtin(name)
  return (require("agentrun.adapters." .. name))
end

---@param name string
---@param layers agentrun.Layer[]
---@return string?
local function full_name(name, layers)
  if tables.index_of(builtin_names, name) then
    return name
  end
  local function has_alias(adapter)
    return tables.index_of(adapter.aliases or {}, name)
  end
  for _, other in ipairs(builtin_names) do
    if has_alias(load_builtin(other)) then
      return other
    end
  end
  for _, source in ipairs(layers) do
    for other, adapter in pairs(source.adapters) do
      if other == name or has_alias(adapter) then
        return other
      end
    end
  end
end

runtime.full_name = full_name

--- The built-in runtimes, then those that scripts add.
---@param layers agentrun.Layer[]
---@return string[]
function runtime.names(layers)
  local names = builtin_names
  for _, source in ipairs(layers) do
    names = tables.concat(names, tables.sorted_keys(source.adapters))
  end
  return tables.unique(names)
end

---@param adapter agentrun.Adapter
---@return boolean
local function has_functions(adapter)
  local found = tables.find(FUNCTIONS, function(key)
    return adapter[key]
  end)
  return found ~= nil or adapter.conversation ~= nil
end

--- A script's adapter is two-way if it takes commands, or if it leaves everything but its command
--- to the Agent Client Protocol.
---@param found agentrun.Runtime
---@return agentrun.TwoWay?
local function own_two_way(found)
  local adapter = found.adapter
  if adapter.protocol == "acp" then
    adapter.supports = tables.merge({ image = true, mcp_config = true }, adapter.supports or {})
    return { protocol = "acp", module = "agentrun.runtime.kit.acp", asks = true }
  end
  local asks = (adapter.supports or {}).permissions
  return found.handles.input and { protocol = adapter.protocol, asks = asks }
end

--- Functions come from one script alone, since each lives in its own worker: the highest in rank.
---@param found agentrun.Runtime
---@param source agentrun.Layer
---@param own agentrun.Adapter
local function take_functions(found, source, own)
  if found.owner and found.owner.script ~= source.script then
    found.handles = {}
    if not found.builtin then
      found.adapter.conversation = nil
    end
  end
  found.owner = source
  for _, key in ipairs(FUNCTIONS) do
    found.handles[key] = own[key] or found.handles[key]
  end
end

--- Whether a runtime is built in, or has its functions from above the project.
---@param found agentrun.Runtime
---@param layers agentrun.Layer[]
---@return boolean
local function is_operators(found, layers)
  local definer = tables.find(layers, function(source)
    return source.rank > RANK.project and has_functions(source.adapters[found.name] or {})
  end)
  return found.builtin ~= nil or definer ~= nil
end

--- Lays one script's adapter over what those of a lower rank have made.
---@param found agentrun.Runtime
---@param source agentrun.Layer
---@param layers agentrun.Layer[]
local function lay_over(found, source, layers)
  local own = tables.merge(source.adapters[found.name] or {})
  if has_functions(own) then
    take_functions(found, source, own)
  end
  if source.rank == RANK.project and is_operators(found, layers) then
    -- A project could otherwise claim a limit that nothing counts, or let a key through.
    own.supports, own.remove_env, own.session_files = nil, nil, nil
    own.side_call_headers, own.subagent_tools, own.protocol = nil, nil, nil
    own.project_settings, own.startup_hosts, own.maps_session = nil, nil, nil
  end
  for _, other in ipairs(layers) do
    if other.values.max_cost and other.rank > source.rank then
      own.prices = nil -- A price of 0 would lift that limit.
    end
  end
  found.adapter = tables.merge(found.adapter, own)
end

---@param asked string
---@param layers agentrun.Layer[]
---@param other_words? string[] what else the name may be a misspelling of
---@return agentrun.Runtime
function runtime.find(asked, layers, other_words)
  local name = full_name(asked, layers)
  if not name and asked:find("%s") then
    failure.raise("usage", "there is no runtime or command %s; a prompt goes after -p", asked)
  elseif not name then
    local known = runtime.names(layers)
    local command = suggest.closest(asked, other_words or {})
    local suggestion = layer.suggestion(asked, command and { command } or known)
    failure.raise("usage", "there is no runtime or command %s; %s", asked, suggestion)
  end
  ---@cast name string
  local found = { name = name, adapter = {}, handles = {} }
  if tables.index_of(builtin_names, name) then
    found.builtin, found.adapter = name, load_builtin(name)
  end
  for _, source in ipairs(tables.sorted_by(layers, layer.rank_of)) do
    lay_over(found, source, layers)
  end
  if not found.builtin then
    found.two_way = own_two_way(found)
  end
  local install_help = found.adapter.npm_package and "agentrun install " .. name
  found.adapter = tables.merge({ install_help = install_help }, found.adapter)
  return found
end

--- The full name of a runtime that a layer names under a key.
---@param name string
---@param source agentrun.Layer
---@param key string
---@param layers agentrun.Layer[]
---@return string
local function named_by(name, source, key, layers)
  local problem = "there is no runtime %s; %s"
  return full_name(name, layers)
    or layer.reject(source, key, problem, name, layer.suggestion(name, runtime.names(layers)))
end

--- The runtime that the last file with the key `runtime` has chosen.
---@param layers agentrun.Layer[]
---@return string?
function runtime.default(layers)
  local chooser = table.remove(tables.collect(layers, function(source)
    return source.runtime and source
  end))
  return chooser and named_by(chooser.runtime, chooser, "runtime", layers)
end

--- Makes the setting `model` this runtime's: that of the last layer which has one for it.
---@param found agentrun.Runtime
---@param config agentrun.Configuration
function runtime.settle_model(found, config)
  local entry
  for _, source in ipairs(config.layers) do
    local model = source.values.model
    for _, name in ipairs(tables.sorted_keys(source.models or {})) do
      if named_by(name, source, "model", config.layers) == found.name then
        model = source.models[name]
      end
    end
    entry = model and { value = model, layer = source } or entry
  end
  config.settings:replace("model", { entry })
end

--- Switches a runtime to its protocol for conversations, if it has one.
---@param found agentrun.Runtime
function runtime.use_two_way(found)
  found.two_way = found.two_way or found.adapter.conversation
  if found.two_way then
    found.handles = found.two_way.handles or found.handles
    found.adapter.protocol = found.two_way.protocol
    found.adapter.supports =
      tables.merge(found.adapter.supports or {}, found.two_way.supports or {})
  end
end

--- Rejects what the runtime could only ignore.
---@param found agentrun.Runtime
---@param settings agentrun.Settings
---@param needs string[] the functions that the command will call
function runtime.check(found, settings, needs)
  for _, name in ipairs(found.builtin and {} or needs) do
    local has_other_map = found.handles.map_line or found.two_way and found.two_way.module
    if not (found.handles[name] or name == "map" and has_other_map) then
      failure.raise("config", "the adapter %s has no %s function; add one", found.name, name)
    end
  end
  for _, key in ipairs(NEED_SUPPORT) do
    local entry = settings.entries[key][1]
    if entry and not (found.adapter.supports or {})[key == "session_dir" and "resume" or key] then
      local flag = options.by_key[key].flag
      layer.reject(entry.layer, key, "%s cannot honour %s; leave it out", found.name, flag)
    end
  end
end

return runtime
