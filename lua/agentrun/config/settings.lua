-- The layers, merged: a later one wins, and lists add up. Each value remembers who set it.

local context = require("agentrun.config.context")
local host = require("agentrun.base.host")
local layer = require("agentrun.config.layer")
local options = require("agentrun.config.options")
local tables = require("agentrun.base.tables")

local settings = {}

settings.DEFAULTS = layer.new({ name = "default", rank = layer.RANK.project, folder = host.cwd })

---@class agentrun.Entry
---@field value any
---@field layer agentrun.Layer
---@field trusted? boolean the operator has set it, or the user has agreed to it

---@class agentrun.Settings
---@field values table<string, any> by option key; a list option's is never nil
---@field entries table<string, agentrun.Entry[]> the same, each with its origin
---@field container? container.Settings|false what config.container has made of them
local Settings = {}
Settings.__index = Settings

---@param key string
---@param entries agentrun.Entry[]
function Settings:replace(key, entries)
  self.entries[key], self.container = entries, nil
  if options.by_key[key].list then
    self.values[key] = tables.collect(entries, function(entry)
      return entry.value
    end)
  else
    self.values[key] = entries[1] and entries[1].value
  end
end

--- The layer that decided a value that is not a list.
---@param key string
---@return agentrun.Layer
function Settings:origin(key)
  return self.entries[key][1] and self.entries[key][1].layer or settings.DEFAULTS
end

--- A project that repeats the operator's value does not make it its own, to lift as it pleases.
---@param source agentrun.Layer
---@param key string
---@return boolean
function Settings:only_repeats(source, key)
  return source.rank == layer.RANK.project
    and self:origin(key).rank > source.rank
    and source.values[key] == self.values[key]
end

---@param source agentrun.Layer
function Settings:apply(source)
  for key, value in pairs(source.values) do
    if options.by_key[key].list then
      local added = tables.collect(value, function(item)
        return { value = item, layer = source, trusted = source.rank > layer.RANK.project }
      end)
      self:replace(key, tables.concat(self.entries[key], added))
    elseif not self:only_repeats(source, key) then
      self:replace(key, { { value = value, layer = source } })
    end
  end
end

---@param layers agentrun.Layer[]
---@return agentrun.Settings
function settings.merge(layers)
  local merged = setmetatable({ values = {}, entries = {} }, Settings)
  for _, option in ipairs(options.list) do
    local default = option.default ~= nil and { value = option.default, layer = settings.DEFAULTS }
    merged:replace(option.key, { default or nil })
  end
  for _, source in ipairs(layers) do
    merged:apply(source)
  end
  return merged
end

--- Whether one value of an option lets the agent do more than another.
---@param option agentrun.Option
---@param value any
---@param than any
---@return boolean
function settings.is_weaker(option, value, than)
  if option.limit then
    return than ~= nil and (value == nil or value > than)
  elseif option.type == "context" then
    return context.exceeds(value, than)
  end
  return tables.index_of(option.order, value) > tables.index_of(option.order, than)
end

return settings
