-- Describes workspaces and their host, as `--json` prints them. Only a warden's own answer says
-- that a workspace is running.

local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local fixed = require("agentrun.workspace.fixed")
local fs = require("agentrun.core.fs")
local json = require("agentrun.core.json")
local logins = require("agentrun.runtime.mcp.logins")
local machine = require("agentrun.core.machine")
local mcp_config = require("agentrun.config.mcp")
local path = require("agentrun.base.path")
local published = require("agentrun.workspace.published")
local services = require("agentrun.workspace.service")
local settings = require("agentrun.workspace.settings")
local store = require("agentrun.workspace.store")
local system = require("agentrun.core.system")
local tables = require("agentrun.base.tables")
local wire = require("agentrun.workspace.wire")
local workspace = require("agentrun.workspace")

local report = {}

local STATUS_TIMEOUT_MS = 10000

--- A home that takes this long to add up is not added up again for a minute.
local SLOW_WALK_MS, WALK_KEPT_S = 100, 60

-- stylua: ignore
local WORKSPACE = json.shape({
  "id", "root", "repository", "state", "ended_by", "backend", "image", "template", "created",
  "started", "pid", "idle_ms", "memory_bytes", "memory_limit_bytes", "pids_limit", "cpus_limit",
  "disk_bytes", "home", "runs", "services", "ports", "host_ports", "mounts", "variables",
  "mcp_servers", "mcp_logins", "needs_recreate", "attention",
})
local RUN = json.shape({ "run_id", "runtime", "pid", "started" })
local SERVICE = json.shape({ "name", "command", "state", "exit_code", "started", "log" })
local PORT = json.shape({ "port", "listening", "address", "host_port", "is_open" })
local MCP_LOGIN = json.shape({ "name", "url", "state" })
local ATTENTION = json.shape({ "code", "message" })
local HOST = json.shape({
  "memory_bytes",
  "memory_available_bytes",
  "disk_bytes",
  "disk_used_bytes",
  "disk_available_bytes",
})

local LISTS =
  { "runs", "services", "ports", "host_ports", "mounts", "variables", "mcp_servers", "mcp_logins" }

---@param entry table
---@param code string
---@param format string
---@param ... any
local function add_attention(entry, code, format, ...)
  local attention = { code = code, message = format:format(...) }
  table.insert(entry.attention, setmetatable(attention, ATTENTION))
end

--- Runs steps, and turns their rejection into something that needs attention.
---@param entry table
---@param code string
---@param steps fun()
local function try_noting(entry, code, steps)
  ---@type boolean, any
  local completed, raised = xpcall(steps, failure.trace)
  if failure.is(raised) then
    add_attention(entry, code, "%s", raised.detail)
  elseif not completed then
    error(raised, 0)
  end
end

---@param site workspace.Site
---@param entry table
---@return table
local function status_of(site, entry)
  local connection <close> = wire.connect(site)
  local live = connection and workspace.ask(connection, { op = "status" }, STATUS_TIMEOUT_MS)
  if live then
    return tables.merge(live, { state = "running" })
  end
  local last = site:read(store.STATUS) or { services = {}, attention = {} }
  local lock = last.is_running and site:try_lock("alive")
  local _ <close> = lock or nil
  if lock or last.ended_by == "lost" then
    last.ended_by = "killed"
    add_attention(entry, "killed", "it was killed, with its services; the next run starts it again")
  end
  return tables.merge(last, { state = last.is_running and not lock and "busy" or "stopped" })
end

---@param entry table
---@param record workspace.Record
---@param status table
local function add_ports(entry, record, status)
  local by_port = {}
  for _, listener in ipairs(status.listening or {}) do
    by_port[listener.port] = { port = listener.port, listening = listener.addresses }
  end
  for _, mapping in ipairs(record.ports) do
    local known = by_port[mapping.port] or { listening = json.array() }
    by_port[mapping.port] = tables.merge(known, mapping)
    local cause = (status.port_failures or {})[published.name(mapping)]
    by_port[mapping.port].is_open = status.state == "running" and not cause
    if cause then
      add_attention(entry, "port", "%s; publish port %d again", cause, mapping.port)
    end
  end
  entry.ports = tables.collect(tables.sorted_keys(by_port), function(port)
    return setmetatable(by_port[port], PORT)
  end)
end

---@param entry table
---@param site workspace.Site
---@param status table
local function add_services(entry, site, status)
  entry.services = tables.collect(status.services, function(service)
    if service.state == "running" and status.state == "stopped" then
      service.state = "stopped"
    elseif service.state == "exited" and service.exit_code ~= 0 then
      local problem = "the service %s exited with %d; see agentrun workspace logs --service %s"
      add_attention(entry, "service", problem, service.name, service.exit_code, service.name)
    end
    service.log = services.log_path(site, service.name)
    return setmetatable(tables.merge(service), SERVICE)
  end)
end

---@param entry table
---@param site workspace.Site
---@param record workspace.Record
local function add_status(entry, site, record)
  local status = status_of(site, entry)
  entry.state, entry.ended_by, entry.pid = status.state, status.ended_by, status.pid
  entry.started, entry.memory_bytes = status.pid and status.started, status.memory_bytes
  entry.runs = tables.collect(status.runs or {}, function(run)
    return setmetatable(tables.merge(run), RUN)
  end)
  if status.in_use then
    entry.mounts, entry.variables = {}, status.in_use.variables
    for _, access in ipairs({ "read", "write" }) do
      for _, name in ipairs(status.in_use[access]) do
        table.insert(entry.mounts, { path = name, access = access })
      end
    end
  end
  add_services(entry, site, status)
  add_ports(entry, record, status)
  for _, attention in ipairs(status.attention) do
    add_attention(entry, attention.code, "%s", attention.message)
  end
  if status.has_killed then
    add_attention(
      entry,
      "memory",
      "a process was killed for the memory limit; raise it and recreate"
    )
  end
end

---@param entry table
---@param record workspace.Record
---@param trust_config? boolean
local function add_settings(entry, record, trust_config)
  if not files.is_folder(record.root) then
    return add_attention(
      entry,
      "checkout",
      "its checkout is gone; run agentrun workspace rm %s",
      entry.id
    )
  end
  local config, defaults = settings.read(settings.given(record, trust_config))
  entry.mounts = entry.mounts or defaults.mounts
  entry.variables = entry.variables or defaults.variables
  entry.mcp_servers = defaults.mcp_servers
  entry.mcp_logins = tables.collect(mcp_config.remotes(config), function(server)
    local fields = { name = server.name, url = server.url, state = logins.state(server) }
    return setmetatable(fields, MCP_LOGIN)
  end)
  local changes = fixed.changes(record.terms, fixed.of(config))
  if changes then
    entry.needs_recreate = true
    add_attention(entry, "recreate", "%s; run agentrun workspace recreate", changes)
  end
end

---@param site workspace.Site
---@return integer
local function disk_bytes(site)
  local name, started_ms = site:path("disk-bytes"), system.monotonic_ms()
  local is_fresh = os.time() - (fs.stat(name) or { modified_s = 0 }).modified_s < WALK_KEPT_S
  local kept = is_fresh and math.tointeger(files.read(name) or "")
  local bytes = kept or machine.folder_bytes(site.folder)
  if not kept and system.monotonic_ms() - started_ms > SLOW_WALK_MS then
    files.write_atomic(name, tostring(bytes))
  end
  return bytes
end

---@param site workspace.Site
---@param is_whole boolean
---@param trust_config? boolean
---@return table
local function describe(site, is_whole, trust_config)
  ---@type table<string, any>
  local entry = { id = site.id, state = "unknown", home = site.home, needs_recreate = false }
  local record
  entry.attention = json.array()
  try_noting(entry, "state", function()
    record = site:read(store.RECORD) or error(failure.new("usage", "it has just been removed"))
    local current = record.terms
    entry.root, entry.repository, entry.created = record.root, record.repository, record.created
    entry.backend, entry.image, entry.template =
      current.backend, current.container_image, current.template
    entry.idle_ms, entry.host_ports = current.workspace_idle, current.host_ports
    entry.memory_limit_bytes, entry.pids_limit = current.memory, current.pids
    entry.cpus_limit = current.cpus
    add_status(entry, site, record)
  end)
  if record and is_whole then
    entry.disk_bytes = disk_bytes(site)
    try_noting(entry, "settings", function()
      add_settings(entry, record, trust_config)
    end)
  end
  for _, key in ipairs(LISTS) do
    entry[key] = json.array(tables.concat(entry[key] or {}))
  end
  return (setmetatable(entry, WORKSPACE))
end

--- All about a workspace. What cannot be found out is among what needs attention.
---@param site workspace.Site
---@param trust_config? boolean
---@return table
function report.of(site, trust_config)
  return describe(site, true, trust_config)
end

--- The same, without its disk and what only its settings can tell.
---@param site workspace.Site
---@return table
function report.live(site)
  return describe(site, false)
end

--- The host's memory, and the disk that holds the workspaces.
---@return table
function report.host()
  local figures, folder = "\n" .. (files.read("/proc/meminfo") or ""), store.folder()
  local function bytes(name)
    local kib = figures:match("\n" .. name .. ":%s*(%d+)")
    return kib and math.tointeger(kib) * 1024
  end
  while not files.is_folder(folder) do
    folder = assert(path.parent(folder))
  end
  local total, available, _, used = machine.disk(folder)
  return setmetatable({
    memory_bytes = bytes("MemTotal"),
    memory_available_bytes = bytes("MemAvailable"),
    disk_bytes = total,
    disk_used_bytes = total and used,
    disk_available_bytes = total and available,
  }, HOST)
end

return report
