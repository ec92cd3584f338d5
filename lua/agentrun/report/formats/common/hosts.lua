-- How a `network` event's host is shown, and the option that would allow it.

local field = require("agentrun.report.formats.common.field")

local hosts = {}

---@param event agentrun.Event
---@return string
local function name_of(event)
  local name = field.line(event.host)
  return name:find("^[%x.]*:") and "[" .. name .. "]" or name
end

--- "example.com:443", "[::1]:80".
---@param event agentrun.Event
---@return string
function hosts.address(event)
  return name_of(event) .. ":" .. event.port
end

--- The option that would have allowed a refused connection. People paste it into a shell and the
--- agent chose the name, so there is none for an odd name, nor for a link-local address, where
--- clouds hand out credentials.
---@param event agentrun.Event
---@return string?
function hosts.remedy(event)
  local name, port = name_of(event):lower(), math.tointeger(event.port)
  local is_ipv6 = name:find("^%[[%x:.]+%]$")
  if
    event.allowed
    or not port
    or port == 0
    or #name > 253
    or not (is_ipv6 or name:find("^%w[%w._-]*$"))
  then
    return nil
  elseif name:find("169.254.", 1, true) or name:find("^%[fe[89ab]%x:") then
    return nil
  elseif name == "localhost" or name == "127.0.0.1" then
    return "--host-port " .. port
  end
  local rule = (port == 80 or port == 443) and name or name .. ":" .. port
  return "--allow-host " .. (is_ipv6 and "'" .. rule .. "'" or rule)
end

--- The command that allows it while the run goes on.
---@param event agentrun.Event
---@return string?
function hosts.live_remedy(event)
  local rule = (hosts.remedy(event) or ""):match("^%-%-allow%-host (.*)")
  return event.reason == "not_allowed" and rule and "agentrun allow " .. rule or nil
end

--- Says in words that a host was refused.
---@param host formats.Host
---@return string
function hosts.refusal(host)
  return host.address .. " was refused." .. (host.remedy and " To allow it: " .. host.remedy or "")
end

return hosts
