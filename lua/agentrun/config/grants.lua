-- Settles what the settings grant by name: groups become hosts, and --host-auth becomes tokens.

local groups = require("agentrun.sandbox.network.groups")
local host = require("agentrun.base.host")
local host_auth = require("agentrun.config.host_auth")
local layer = require("agentrun.config.layer")
local lazy_require = require("agentrun.base.lazy_require")
local private_paths = require("agentrun.config.private_paths")
local rank = require("agentrun.config.rank")
local tables = require("agentrun.base.tables")

local groups_survey = lazy_require("agentrun.sandbox.network.groups.survey")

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

--- The host rule that a token needs. A narrow one opens no port but its own.
---@param rule agentrun.HostAuth
---@return string
local function host_of(rule)
  return rule.scope and host_auth.endpoint(rule.host) or rule.host
end

--- A project may allow a token's host. That counts only if it is trusted, and never against the
--- operator's narrow token.
---@param token agentrun.Entry
---@param source agentrun.Layer
---@return boolean
local function may_widen(token, source)
  local project = layer.RANK.project
  return not token.value.scope or source.rank > project or token.layer.rank == project
end

---@param token agentrun.Entry
---@param hosts agentrun.Entry[]
---@return boolean
local function is_among(token, hosts)
  return tables.find(hosts, function(entry)
    return entry.trusted == true
      and may_widen(token, entry.layer)
      and rank.host_covers(entry.value, host_of(token.value))
  end) ~= nil
end

--- Drops what would widen the narrow token of a higher rank. Its variable still stays outside.
---@param granted agentrun.Grants
---@param merged agentrun.Settings
local function keep_tokens_narrow(granted, merged)
  local entries, kept = merged.entries.host_auth, {}
  for _, entry in ipairs(entries) do
    local higher = host_auth.narrowed_by(entry, entries)
    table.insert(granted.withheld, entry.value.variable)
    if not higher then
      kept[#kept + 1] = entry
    elseif higher.value.name ~= entry.value.name then
      local note = "host_auth %s of %s is not used, because %s narrows that host or token"
      table.insert(
        granted.notes,
        note:format(entry.value.name, entry.layer.name, higher.layer.name)
      )
    end
  end
  merged:replace("host_auth", kept)
end

---@param entry agentrun.Entry
---@param merged agentrun.Settings
---@param steering table<string, string>
---@return agentrun.HostToken
local function host_token(entry, merged, steering)
  local rule = entry.value
  local value = (steering[rule.variable] or ""):match("^%s*(.*%S)")
  if not value or value:find("%c") then
    local message = "%s must hold a token, on one line; export it"
    layer.reject(entry.layer, "host_auth", message, rule.variable)
  end
  local in_setup = is_among(entry, merged.entries.setup_host)
  local in_run = is_among(entry, merged.entries.allow_hosts)
  local is_public = merged.values.network == "full" and may_widen(entry, merged:origin("network"))
  return tables.merge(token_of("https://" .. rule.host, value), {
    scope = rule.scope,
    for_setup = in_setup and not in_run,
    is_exclusive = rule.scope ~= nil and not (in_setup or in_run or is_public),
  })
end

--- The most precise rule leads, and of equal ones the later.
---@param granted agentrun.Grants
---@param merged agentrun.Settings
---@param steering table<string, string>
local function add_host_auth(granted, merged, steering)
  local tokens, exclusive = {}, {}
  local entries = tables.sorted_by(merged.entries.host_auth, function(entry)
    return host_auth.precision(entry.value)
  end)
  for _, entry in ipairs(entries) do
    table.insert(tokens, 1, host_token(entry, merged, steering))
    exclusive[host_auth.endpoint(entry.value.host)] = tokens[1].is_exclusive
  end
  -- Only a project's group can have brought a login for such a host.
  for _, token in ipairs(granted.tokens) do
    local name = token.url:match("^https://([^/]+)")
    if not (next(exclusive) and name and exclusive[host_auth.endpoint(name)]) then
      tokens[#tokens + 1] = token
    end
  end
  granted.tokens = tokens
end

--- A host that gets a token is allowed, unless the settings say when it is.
---@param merged agentrun.Settings
local function allow_token_hosts(merged)
  local covers = rank.host_covers
  for _, entry in ipairs(merged.entries.host_auth) do
    local listed = tables.concat(merged.values.allow_hosts, merged.values.setup_host)
    local is_listed = tables.find(listed, function(rule)
      return covers(rule, host_of(entry.value))
    end)
    local origin = merged:origin("network")
    local is_closed = merged.values.network == "none"
    if not is_listed and is_closed and origin.values.network then
      layer.reject(entry.layer, "host_auth", "%s sets the network to none; use custom", origin.name)
    elseif not is_listed then
      local rule = { value = host_of(entry.value), layer = entry.layer, trusted = true }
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
  keep_tokens_narrow(granted, merged)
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
