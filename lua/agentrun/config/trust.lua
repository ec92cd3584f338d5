-- What a project's file may do only once the user has agreed, and the record of that agreement.

local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local groups = require("agentrun.sandbox.network.groups")
local host = require("agentrun.base.host")
local json = require("agentrun.core.json")
local layer = require("agentrun.config.layer")
local net = require("agentrun.core.net")
local options = require("agentrun.config.options")
local path = require("agentrun.base.path")
local record = require("agentrun.base.record")
local settings = require("agentrun.config.settings")
local system = require("agentrun.core.system")
local tables = require("agentrun.base.tables")
local values = require("agentrun.config.values")

local trust = {}

local FORMAT_VERSION = 1

---@class agentrun.Privilege
---@field layer agentrun.Layer
---@field key string
---@field text string the key and its value; this is what is remembered
---@field value? any
---@field optional? boolean it works without trust, but does less

--- Without trust, a host must have a public address, and variables and setup are kept from the
--- operator's checks.
local GAINS_BY_TRUST = { allow_hosts = true, setup_host = true, env = true, setup = true }

--- Whether an option that is safe in general is so with this value.
---@param option agentrun.Option
---@param value any
---@param root string
---@return boolean
local function is_safe_value(option, value, root)
  if option.type == "host" then
    return groups.is_group(value) or not assert(net.parse_rule(value)).private
  elseif option.type == "pattern" then
    return path.within(files.resolve(value), root)
  elseif option.type == "policy" and type(value) == "string" then
    return value:match("^[^=]*") ~= "review" -- A second agent costs money, at a vendor of its own.
  elseif option.type == "policy" then
    return value.asks == nil
  end
  return option.type ~= "variable" or value.value ~= nil
end

---@param option agentrun.Option
---@param value any
---@param user agentrun.Settings
---@param root string
---@return boolean
local function is_safe(option, value, user, root)
  if
    option.key == "network"
    and value == "custom"
    and user:origin("network") == settings.DEFAULTS
  then
    return true
  elseif option.limit or option.order then
    local is_set = option.order or user:origin(option.key) ~= settings.DEFAULTS
    return not (is_set and settings.is_weaker(option, value, user.values[option.key]))
  end
  return option.safe == true and is_safe_value(option, value, root)
end

---@param value any
---@return any
local function canonical(value)
  return type(value) == "table" and json.encode(value) or value
end

--- What one of a project's layers asks for.
---@param source agentrun.Layer
---@param user agentrun.Settings the defaults and the user's own file
---@param root string
---@return agentrun.Privilege[]
function trust.privileges(source, user, root)
  local found = {}
  for _, key in ipairs(tables.sorted_keys(source.values)) do
    local option = options.by_key[key]
    for _, value in ipairs(option.list and source.values[key] or { source.values[key] }) do
      local safe = is_safe(option, value, user, root)
      if not safe or GAINS_BY_TRUST[key] then
        local text = ("%s = %s"):format(key, values.show(option, value))
        if key == "env" and value.value then
          text = ("%s (sha256 %s)"):format(text, system.sha256(value.value))
        end
        found[#found + 1] =
          { layer = source, key = key, value = value, text = text, optional = safe }
      end
    end
  end
  for _, name in ipairs(tables.sorted_keys(source.adapters)) do
    local provider = source.adapters[name].provider
    local encoded, text = pcall(canonical, provider)
    if not encoded then
      layer.reject(source, "provider", "it must be plain data")
    elseif provider then
      text = ("adapters.%s.provider = %s"):format(name, text)
      found[#found + 1] = { layer = source, key = "provider", text = text }
    end
  end
  for _, name in ipairs(tables.sorted_keys(source.toolchains or {})) do
    local text = ("toolchains.%s = %s"):format(name, canonical(source.toolchains[name]))
    found[#found + 1] = { layer = source, key = "toolchains", text = text }
  end
  return found
end

---@param root string
---@return string?
local function record_path(root)
  return host.state_folder and ("%s/trust/%s.json"):format(host.state_folder, system.sha256(root))
end

--- The texts of the privileges that the user has granted to the project at this real path. A newer
--- agentrun's record is refused, since taking it for none would lead the user to write over it.
---@param root string
---@return string[]
function trust.granted(root)
  local name = record_path(root)
  if not name then
    return {}
  end
  local found, _, fault = record.read(name, FORMAT_VERSION)
  if fault == "newer" then
    local problem = "a newer agentrun has recorded the trust in %s; upgrade this one, or delete %s"
    failure.raise("config", problem, root, name)
  end
  return found and type(found.granted) == "table" and found.granted or {}
end

--- Replaces what is granted. An empty list takes all trust back.
---@param root string
---@param texts string[]
---@return true?, string?
function trust.grant(root, texts)
  local name = record_path(root)
  if not name then
    return nil, "there is no folder to remember it in; set HOME or XDG_STATE_HOME"
  end
  local made, message = files.make_folders(assert(path.parent(name)))
  if not made then
    return nil, message
  end
  return record.write(name, { version = FORMAT_VERSION, root = root, granted = json.array(texts) })
end

--- What is granted to a main checkout, for its paths and for the same ones in a worktree.
---@param main string
---@param root string
---@return string[]
local function inherited(main, root)
  local texts = trust.granted(main)
  local moved = tables.collect(texts, function(text)
    local key, rest = text:match("^(%S+) = " .. main:gsub("%p", "%%%0") .. "(/.*)$")
    return key and ("%s = %s%s"):format(key, root, rest)
  end)
  return tables.concat(texts, moved)
end

--- Rejects a privilege that takes effect without being granted, and marks the granted entries.
---@param privileges agentrun.Privilege[]
---@param merged agentrun.Settings
---@param root string
---@param main? string a main checkout whose trust counts too
function trust.enforce(privileges, merged, root, main)
  local granted = {}
  if privileges[1] and not merged.values.trust_config then
    granted = tables.concat(trust.granted(root), main and inherited(main, root) or {})
  end
  for _, privilege in ipairs(privileges) do
    local option = options.by_key[privilege.key]
    local is_granted = merged.values.trust_config or tables.index_of(granted, privilege.text)
    local in_effect = not option or option.list or merged:origin(option.key) == privilege.layer
    if in_effect and not is_granted and not privilege.optional then
      layer.reject(
        privilege.layer,
        privilege.key,
        "%s needs your trust; read the file, then run agentrun trust or pass --trust-config",
        privilege.text:match("= (.*)")
      )
    end
    for _, entry in ipairs(is_granted and option and merged.entries[option.key] or {}) do
      entry.trusted = entry.trusted or entry.value == privilege.value
    end
  end
end

return trust
