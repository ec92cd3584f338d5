-- Keeps a lower layer from undoing a higher one: the operator's over the project's, rules over all.

local files = require("agentrun.base.files")
local groups = require("agentrun.sandbox.network.groups")
local layer = require("agentrun.config.layer")
local net = require("agentrun.core.net")
local options = require("agentrun.config.options")
local path = require("agentrun.base.path")
local settings = require("agentrun.config.settings")
local tables = require("agentrun.base.tables")
local values = require("agentrun.config.values")

local rank = {}

---@param outer string
---@param inner string
---@return boolean
function rank.host_covers(outer, inner)
  local wide, narrow = assert(net.parse_rule(outer)), assert(net.parse_rule(inner))
  local is_below = wide.wildcard and narrow.host:sub(-#wide.host - 1) == "." .. wide.host
  local is_same = wide.host == narrow.host and wide.wildcard == narrow.wildcard
  local has_port = wide.port == narrow.port
    or not wide.port and (narrow.port == 80 or narrow.port == 443)
  return (is_below or is_same) and has_port
end

---@param outer string
---@param inner string
---@return boolean
local function path_covers(outer, inner)
  return path.within(files.resolve(inner), files.resolve(outer))
end

--- The lists that widen what the agent can reach, and how one item covers another.
local COVERS = {
  allow_hosts = rank.host_covers,
  setup_host = rank.host_covers,
  host_ports = rawequal,
  allow_read = path_covers,
  allow_write = path_covers,
}

--- What one rules file says together with those that it extends, or one of their profiles.
---@class agentrun.RuleSet
---@field name string
---@field rank integer
---@field layer agentrun.Layer
---@field values table<string, any>
---@field setters table<string, agentrun.Layer> by key

--- The highest rank comes last, so that a limit which two of them set is its own.
---@param layers agentrun.Layer[]
---@return agentrun.RuleSet[]
function rank.rule_sets(layers)
  local sets = tables.collect(layers, function(top)
    if top.rank < layer.RANK.rules or top.extender then
      return nil
    end
    local set = { name = top.name, rank = top.rank, layer = top, values = {}, setters = {} }
    for _, source in ipairs(layer.with_extended({ top })) do
      for key, value in pairs(source.values) do
        local is_list = options.by_key[key].list
        set.values[key] = is_list and tables.concat(set.values[key] or {}, value) or value
        set.setters[key] = source
      end
    end
    return set
  end) --[[@as table[] ]]
  return tables.sorted_by(sets, function(set)
    return set.rank
  end)
end

--- Narrower rules may do without something that higher ones allow.
---@param merged agentrun.Settings
---@param rules agentrun.RuleSet
---@param key string
---@param ceiling any[]
local function keep_list_under(merged, rules, key, ceiling)
  local kept = {}
  for _, entry in ipairs(merged.entries[key]) do
    local covered = tables.find(ceiling, function(item)
      return COVERS[key](item, entry.value)
    end)
    if covered then
      kept[#kept + 1] = entry
    elseif entry.layer.rank <= rules.rank then
      layer.reject(
        entry.layer,
        key,
        "%s is beyond what %s allows; remove it",
        entry.value,
        rules.name
      )
    end
  end
  merged:replace(key, kept)
end

---@param merged agentrun.Settings
---@param rules agentrun.RuleSet
---@param option agentrun.Option
---@param ceiling any
---@param notes string[]
local function keep_value_under(merged, rules, option, ceiling, notes)
  local key, value, origin = option.key, merged.values[option.key], merged:origin(option.key)
  if value ~= ceiling and not settings.is_weaker(option, value, ceiling) then
    return
  elseif value ~= ceiling and origin.rank < rules.rank and origin ~= settings.DEFAULTS then
    local shown = values.show(option, value)
    if not option.limit then
      layer.reject(origin, key, "%s is weaker than %s allows; remove it", shown, rules.name)
    end
    local note = "%s lowers %s from %s to %s"
    notes[#notes + 1] = note:format(rules.name, key, shown, values.show(option, ceiling))
  end
  merged:replace(key, { { value = ceiling, layer = rules.setters[key] or rules.layer } })
end

--- What a rules file sets, together with what would make that pointless if it were left open.
---@param rules agentrun.RuleSet
---@return table<string, any>
local function ceilings_of(rules)
  local set = rules.values
  local ceilings = tables.merge(set)
  local hosts = set.allow_hosts or set.network == "none" and {} or nil
  if hosts then
    ceilings.allow_hosts, ceilings.network = hosts, set.network or "custom"
    ceilings.setup_host = tables.concat(hosts, set.setup_host or {})
    ceilings.host_ports, ceilings.credentials = set.host_ports or {}, set.credentials or "gateway"
  end
  if ceilings.network or set.deny_read or set.protect or set.read_only then
    ceilings.sandbox = set.sandbox or "on"
  end
  ceilings.allow_write = set.allow_write or set.read_only and {} or nil
  return ceilings
end

--- Holds the settings to one rules file. A limit is lowered; anything else is rejected.
---@param merged agentrun.Settings
---@param rules agentrun.RuleSet
---@return string[] notes
function rank.apply_ceilings(merged, rules)
  local notes, ceilings = {}, ceilings_of(rules)
  for _, option in ipairs(options.list) do
    local ceiling = ceilings[option.key]
    if ceiling ~= nil and COVERS[option.key] then
      keep_list_under(merged, rules, option.key, ceiling)
    elseif ceiling ~= nil and (option.limit or option.order) then
      keep_value_under(merged, rules, option, ceiling, notes)
    end
  end
  return notes
end

--- The name of the rules that do not let a host be added, if there are any.
---@param layers agentrun.Layer[]
---@param host string
---@return string?
function rank.forbidding(layers, host)
  local found = tables.find(rank.rule_sets(layers), function(rules)
    local ceiling = ceilings_of(rules).allow_hosts
    return ceiling
      and not tables.find(ceiling, function(rule)
        return rank.host_covers(rule, host)
      end)
  end)
  return found and found.name
end

--- Whoever sits at the agent's screen is asked about hosts, unless a mode was chosen. It is only a
--- default, which rules lower without complaint.
---@param merged agentrun.Settings
function rank.ask_on_terminal(merged)
  if merged.values.interactive and not merged:origin("network").values.network then
    merged:replace("network", { { value = "ask", layer = settings.DEFAULTS } })
  end
end

--- The first setup command that the user has not agreed to.
---@param merged agentrun.Settings
---@return agentrun.Entry?
function rank.untrusted_setup(merged)
  return tables.find(merged.entries.setup, function(entry)
    return not entry.trusted
  end)
end

--- What setup writes, in the home or the workdir, is in no patch and before no policy, and the
--- agent's work builds on it. So it cannot be kept from deciding the operator's checks.
---@param merged agentrun.Settings
function rank.keep_setup_from_checks(merged)
  local setup = rank.untrusted_setup(merged)
  local check = tables.find(merged.entries.checks, function(entry)
    return entry.layer.rank > layer.RANK.project
  end)
  if setup and check then
    local message = "`%s` could decide your check `%s`, so it needs your trust; "
      .. "read the file, then run agentrun trust or pass --trust-config"
    layer.reject(setup.layer, "setup", message, setup.value.line, check.value.line)
  end
end

--- For a project that someone other than the operator may have written.
---@param merged agentrun.Settings
---@return string[] notes
function rank.drop_untrusted_hosts(merged)
  local notes, note = {}, "%s is not allowed: under --root a project's hosts need agentrun trust"
  for _, key in ipairs({ "allow_hosts", "setup_host" }) do
    local trusted = tables.collect(merged.entries[key], function(entry)
      if not entry.trusted then
        notes[#notes + 1] = note:format(entry.value)
      end
      return entry.trusted and entry
    end)
    merged:replace(key, trusted)
  end
  return notes
end

--- Settles the network's mode and hosts. Hosts imply "custom", unless a layer that is later or
--- of a higher rank has said "none".
---@param merged agentrun.Settings
---@param layers agentrun.Layer[]
function rank.settle_network(merged, layers)
  local origin, mode = merged:origin("network"), merged.values.network
  local own_hosts = origin.values.allow_hosts or {}
  -- Beside "full", a group still brings its mirrors and tokens.
  local is_idle = origin.is_command_line
    and #tables.collect(own_hosts, groups.is_group) < #own_hosts
  if mode == "none" and own_hosts[1] or mode == "full" and is_idle then
    layer.reject(origin, "network", "%s contradicts the allowed hosts; use custom", mode)
  end
  -- Under rules, a host is not dropped in silence: their ceiling rejects it.
  if mode == "none" and origin ~= settings.DEFAULTS and origin.rank < layer.RANK.rules then
    local function stands(entry)
      local is_later = tables.index_of(layers, entry.layer) >= tables.index_of(layers, origin)
      return is_later and entry.layer.rank >= origin.rank and entry
    end
    merged:replace("allow_hosts", tables.collect(merged.entries.allow_hosts, stands))
    merged:replace("setup_host", tables.collect(merged.entries.setup_host, stands))
  end
  local first_host = merged.entries.allow_hosts[1]
  if mode == "none" and first_host then
    merged:replace("network", { { value = "custom", layer = first_host.layer } })
  elseif
    mode == "custom"
    and origin.is_command_line
    and not (first_host or merged.values.host_auth[1])
  then
    layer.reject(origin, "network", "custom needs at least one --allow-host")
  end
end

--- Takes away a layer's functions for built-in runtimes, and names them.
---@param source agentrun.Layer
---@param spared? string a function that stays
---@return string[]
local function drop_overrides(source, spared)
  local dropped = {}
  for _, name in ipairs(require("agentrun.adapters")) do
    local adapter = source.adapters[name] or {}
    for _, field in ipairs(tables.sorted_keys(adapter)) do
      if field ~= spared and values.parse.hook(adapter[field]) then
        adapter[field], dropped[#dropped + 1] = nil, ("adapters.%s.%s"):format(name, field)
      end
    end
  end
  return dropped
end

---@param source agentrun.Layer
---@return boolean
local function judges_events(source)
  local set = source.values
  local limit = set.max_turns or set.max_tokens or set.max_cost
  local rule = set.policies or set.output_schema or source.verdict
  return (limit or rule) ~= nil
end

--- The layers from which one may hide nothing: for a project all above it, else the machine's.
---@param source agentrun.Layer
---@param layers agentrun.Layer[]
---@return agentrun.Layer[]
local function overseers_of(source, layers)
  local is_projects = source.rank == layer.RANK.project
  return tables.collect(layers, function(other)
    return other.rank > source.rank and (is_projects or other.rank == layer.RANK.machine) and other
  end)
end

--- An `on_event`, limits and policies can guard only what they see, and a lower rank's functions
--- for a built-in runtime could keep anything from them. So those are dropped: all under an
--- `on_event`, and otherwise the ones that read the runtime's output.
---@param layers agentrun.Layer[]
---@return string[] notes
function rank.keep_events_in_sight(layers)
  local notes, note = {}, "%s of %s is not used, because %s watches the events"
  for _, source in ipairs(layers) do
    local overseers = overseers_of(source, layers)
    local hooked = tables.find(overseers, function(other)
      return other.on_event ~= nil
    end)
    local watcher = hooked or tables.find(overseers, judges_events)
    if watcher then
      for _, dropped in ipairs(drop_overrides(source, not hooked and "command" or nil)) do
        notes[#notes + 1] = note:format(dropped, source.name, watcher.name)
      end
    end
  end
  return notes
end

return rank
