-- Settles what the settings grant by name: groups become hosts, and --host-auth becomes tokens.

local groups = require("agentrun.sandbox.network.groups")
local groups_survey = require("agentrun.sandbox.network.groups.survey")
local host = require("agentrun.base.host")
local layer = require("agentrun.config.layer")
local private_paths = require("agentrun.config.private_paths")
local rank = require("agentrun.config.rank")
local tables = require("agentrun.base.tables")

local grants = {}

local HOST_KEYS = { "allow_hosts", "setup_host" }

--- The fields mean what they do in an agentrun.Survey.
---@class agentrun.Grants
---@field tokens agentrun.HostToken[] an earlier one wins
---@field home_files table<string, string>
---@field withheld string[]
---@field hidden string[]
---@field ca_files string[]
---@field notes string[]

---@param url string
---@param value string a token, USER:PASSWORD, or a whole header
---@return agentrun.HostToken
local function token_of(url, value)
  if value:find("^[^ ]*:[^ ]*$") then
    return groups_survey.basic_token(url, value)
  end
  local authorization = value:find(" ") and value or "Bearer " .. value
  return { url = url, authorization = authorization, secrets = { value:match("%S*$") } }
end

--- A project that is not trusted may allow the host, but that does not lend it the token.
---@param merged agentrun.Settings
---@param name string
---@return boolean
local function is_for_setup(merged, name)
  local function covers(entry)
    return entry.trusted and rank.host_covers(entry.value, name)
  end
  return tables.find(merged.entries.setup_host, covers) ~= nil
    and not tables.find(merged.entries.allow_hosts, covers)
end

---@param granted agentrun.Grants
---@param merged agentrun.Settings
---@param steering table<string, string>
local function add_host_auth(granted, merged, steering)
  local tokens = {}
  for _, entry in ipairs(merged.entries.host_auth) do
    local name = entry.value.variable
    local value = (steering[name] or ""):match("^%s*(.*%S)")
    if not value or value:find("%c") then
      layer.reject(entry.layer, "host_auth", "%s must hold a token, on one line; export it", name)
    end
    table.insert(tokens, 1, token_of("https://" .. entry.value.host, value))
    tokens[1].for_setup = is_for_setup(merged, entry.value.host)
    table.insert(granted.withheld, name)
  end
  granted.tokens = tables.concat(tokens, granted.tokens)
end

--- A host that gets a token is allowed, unless the settings say when it is.
---@param merged agentrun.Settings
local function allow_token_hosts(merged)
  local covers = rank.host_covers
  for _, entry in ipairs(merged.entries.host_auth) do
    local listed = tables.concat(merged.values.allow_hosts, merged.values.setup_host)
    local is_listed = tables.find(listed, function(rule)
      return covers(rule, entry.value.host)
    end)
    local origin = merged:origin("network")
    local is_closed = merged.values.network == "none"
    if not is_listed and is_closed and origin.values.network then
      layer.reject(entry.layer, "host_auth", "%s sets the network to none; use custom", origin.name)
    elseif not is_listed then
      local rule = { value = entry.value.host, layer = entry.layer, trusted = true }
      merged:replace("allow_hosts", tables.concat(merged.entries.allow_hosts, { rule }))
      if is_closed then
        merged:replace("network", { { value = "custom", layer = entry.layer } })
      end
    end
  end
end

--- An untrusted project gets a group's public hosts, but not the use of the user's tokens.
---@param granted agentrun.Grants
---@param merged agentrun.Settings
---@param entry agentrun.Entry
---@param survey agentrun.Survey
---@param for_setup boolean
local function add_group(granted, merged, entry, survey, for_setup)
  granted.home_files = tables.merge(granted.home_files, survey.home_files)
  granted.withheld = tables.concat(granted.withheld, survey.withheld)
  granted.hidden = tables.concat(granted.hidden, survey.hidden)
  for _, name in ipairs(survey.ca_files) do
    if survey:is_users(name) then
      granted.ca_files[#granted.ca_files + 1] = name
    end
  end
  if entry.trusted then
    for _, token in ipairs(survey.tokens) do
      table.insert(granted.tokens, tables.merge(token, { for_setup = for_setup }))
    end
    merged:apply(tables.merge(entry.layer, { values = { host_ports = survey.ports } }))
  elseif survey.tokens[1] or survey.ports[1] then
    local note = "the project's %s gets none of your tokens or local mirrors; run agentrun trust"
    table.insert(granted.notes, note:format(entry.value))
  end
end

--- Puts each group's hosts in its place: in the merged settings, and in the ceilings of rules.
---@param granted agentrun.Grants
---@param merged agentrun.Settings
---@param layers agentrun.Layer[]
---@param user agentrun.UserSetUp
local function expand_groups(granted, merged, layers, user)
  local surveys = {}
  local function hosts_of(rule, source, key)
    if groups.is_group(rule) and not surveys[rule] then
      local survey, message = groups.survey(rule, user)
      if not survey and source.skips_missing_groups then
        return {}
      end
      surveys[rule] = survey or layer.reject(source, key, "%s: %s", rule, message)
    end
    return surveys[rule] and tables.unique(surveys[rule].hosts) or { rule }
  end

  for _, key in ipairs(HOST_KEYS) do
    local expanded = {}
    for _, entry in ipairs(merged.entries[key]) do
      for _, rule in ipairs(hosts_of(entry.value, entry.layer, key)) do
        expanded[#expanded + 1] = tables.merge(entry, { value = rule })
      end
      if surveys[entry.value] then
        add_group(granted, merged, entry, surveys[entry.value], key == "setup_host")
      end
    end
    merged:replace(key, expanded)

    for _, source in ipairs(layers) do
      local ceiling = source.rank >= layer.RANK.rules and source.values[key]
      for index, rule in ipairs(ceiling or {}) do
        local before = index > 1 and source.values[key] or {}
        source.values[key] = tables.concat(before, hosts_of(rule, source, key))
        local ports = surveys[rule] and surveys[rule].ports[1] and surveys[rule].ports
        source.values.host_ports = ports and tables.concat(source.values.host_ports or {}, ports)
          or source.values.host_ports
      end
    end
  end
end

--- Runs after trust is enforced and before rules are.
---@param merged agentrun.Settings
---@param layers agentrun.Layer[]
---@param steering table<string, string>
---@param project string its root
---@return agentrun.Grants
function grants.settle(merged, layers, steering, project)
  local granted =
    { tokens = {}, home_files = {}, withheld = {}, hidden = {}, ca_files = {}, notes = {} }
  local user =
    { env = steering, home = host.home or "/nonexistent", etc = "/etc", project = project }
  expand_groups(granted, merged, layers, user)
  add_host_auth(granted, merged, steering)
  allow_token_hosts(merged)
  for _, source in ipairs(layers) do
    for _, adapter in pairs(source.adapters) do
      local paths = private_paths.of(adapter.private_paths or {})
      granted.hidden = tables.concat(granted.hidden, paths)
    end
  end
  granted.notes = tables.unique(granted.notes)
  return granted
end

return grants
