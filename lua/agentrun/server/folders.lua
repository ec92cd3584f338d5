-- Where a client may work, and the configuration that holds there.

local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local fs = require("agentrun.core.fs")
local gate = require("agentrun.server.gate")
local host = require("agentrun.base.host")
local net = require("agentrun.core.net")
local path = require("agentrun.base.path")
local preview = require("agentrun.config.preview")
local tables = require("agentrun.base.tables")

local folders = {}

--- Each script that is read has a process.
local take_slot = gate(8)

--- The root that a real path lies in.
---@param server server.Server
---@param name string
---@return string
function folders.root_of(server, name)
  local roots = server.options.roots
  return tables.find(roots, function(root)
    return path.within(name, root)
  end) or failure.raise(
    "permission_denied",
    "%s is outside the server's folders (%s); start it with another --root",
    name,
    table.concat(roots, ", ")
  )
end

--- A path that reaches a root through a link, as /tmp does on macOS, spelled from the real root on.
--- Links under the root are left for the sandbox to judge.
---@param server server.Server
---@param name string absolute
---@return string
function folders.spelled_under_root(server, name)
  for _, above in ipairs(path.descent("/", name)) do
    local real = fs.realpath(above)
    if real and pcall(folders.root_of, server, real) then
      return path.absolute(assert(path.relative(name, above)), real)
    end
  end
  return folders.root_of(server, name)
end

--- The real path of a client's folder. A relative one starts from the first root; ~ is the home.
---@param server server.Server
---@param named? string
---@return string
function folders.directory(server, named)
  failure.unless("invalid_request", not (named or ""):find("%z"), "a path cannot hold a NUL")
  if named and host.home and (named .. "/"):find("^~/") then
    named = host.home .. named:sub(2)
  end
  local name =
    folders.spelled_under_root(server, path.absolute(named or ".", server.options.roots[1]))
  local real = files.resolve(name)
  if not pcall(folders.root_of, server, real) then
    failure.raise("permission_denied", "%s is a link that leaves the server's folders", name)
  elseif not files.is_folder(real) then
    failure.raise("invalid_request", "%s is not a folder; create it first", name)
  end
  return real
end

--- The setting through which a sandbox could reach the server, if there is one, and what else
--- would close it.
---@param server server.Server
---@param values table<string, any>
---@return string?, string?
local function opening_to(server, values)
  local port = server.listener.port
  local rule = tables.find(tables.concat(values.allow_hosts, values.setup_host), function(text)
    local parsed = assert(net.parse_rule(text))
    local has_port = parsed.port == port or not parsed.port and (port == 80 or port == 443)
    return has_port and (parsed.private or not server.options.is_local)
  end)
  local is_unguarded = not (server.options.is_local or server.options.token)
  if tables.index_of(values.host_ports, port) then
    return "--host-port " .. port, "use another --port"
  elseif rule then
    return "--allow-host " .. rule, "use another --port"
  elseif is_unguarded and (values.network == "full" or values.network == "ask") then
    return "--network " .. values.network, "leave out --no-token"
  end
end

--- Reads the configuration as a run in that folder would, with more options than the server's.
---@param server server.Server
---@param directory? string
---@param more? table<string, any>
---@return agentrun.Configuration
---@return table<string, any> given all the options
function folders.configure(server, directory, more)
  local _ <close> = take_slot()
  local own = { cwd = folders.directory(server, directory) }
  local given = tables.merge(server.options.given, more or {}, own)
  local config = preview.configuration(given, server.options.groups)
  local opening, remedy = opening_to(server, config.values)
  if opening then
    local refusal = "%s could let an agent reach the server; remove it, or %s"
    failure.raise("permission_denied", refusal, opening, remedy)
  end
  return config, given
end

return folders
