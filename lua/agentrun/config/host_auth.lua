-- One rule of --host-auth: how it is written, and how it stands to others.

local net = require("agentrun.core.net")
local tables = require("agentrun.base.tables")

local host_auth = {}

local METHODS = { "GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS" }
local FORM = "expected HOST[:PORT]=VAR or '[METHODS ]HOST[:PORT][/PATH]=VAR', "
  .. "with one host and the name of a variable"

---@class agentrun.HostAuth
---@field name string as it was written
---@field host string
---@field variable string
---@field scope? core.Scope nil if the token serves the whole host

---@param text string
---@return string? joined with commas
local function parse_methods(text)
  local methods = {}
  for method in text:upper():gmatch("[^,%s]+") do
    if not tables.index_of(METHODS, method) then
      return nil
    end
    methods[#methods + 1] = method
  end
  return methods[1] and table.concat(methods, ",")
end

--- The message never shows the text, in which a token may stand for the variable's name.
---@param text string
---@return agentrun.HostAuth?
---@return string? message
function host_auth.parse(text)
  local target, variable = text:match("^(.+)=([%a_][%w_]*)$")
  local verbs, address = (target or ""):match("^([%a, ]+) (.+)$")
  local host, pattern = (address or target or ""):match("^([^/]*)(.*)$")
  local rule = net.parse_rule(host)
  if not rule or rule.wildcard then
    return nil, FORM
  elseif not verbs and pattern == "" then
    return { name = text, host = host, variable = variable }
  end
  local scope = { pattern = pattern == "" and "/**" or pattern, variable = variable }
  scope.methods = verbs and parse_methods(verbs)
  if verbs and not scope.methods then
    return nil, "expected methods among " .. table.concat(METHODS, ", ")
  end
  local is_valid, message = net.check_pattern(scope.pattern)
  return is_valid and { name = text, host = host, variable = variable, scope = scope } or nil,
    message
end

--- The one spelling of a host, as a rule for its HTTPS port alone.
---@param host string
---@return string
function host_auth.endpoint(host)
  local rule = assert(net.parse_rule(host))
  return (rule.host:find(":") and "[%s]:%d" or "%s:%d"):format(rule.host, rule.port or 443)
end

--- Higher for a rule that says more: by its path first, and then by its methods.
---@param rule agentrun.HostAuth
---@return number
function host_auth.precision(rule)
  local scope = rule.scope
  if not scope then
    return -1
  end
  local _, named = scope.pattern:gsub("/[^*]", "")
  local is_closed = not scope.pattern:find("%*%*$")
  return 4 * named + (is_closed and 2 or 0) + (scope.methods and 1 or 0)
end

--- The entry of a higher rank that has narrowed this one's host or token.
---@param entry agentrun.Entry
---@param entries agentrun.Entry[]
---@return agentrun.Entry?
function host_auth.narrowed_by(entry, entries)
  local rule = entry.value
  return tables.find(entries, function(other)
    local is_related = other.value.variable == rule.variable
      or host_auth.endpoint(other.value.host) == host_auth.endpoint(rule.host)
    return other.value.scope ~= nil and other.layer.rank > entry.layer.rank and is_related
  end)
end

return host_auth
