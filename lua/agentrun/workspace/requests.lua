-- What a warden does for those who connect to it.

local access = require("agentrun.workspace.access")
local async = require("agentrun.base.async")
local backends = require("agentrun.sandbox.backends")
local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local json = require("agentrun.core.json")
local machine = require("agentrun.core.machine")
local ports = require("agentrun.workspace.ports")
local services = require("agentrun.workspace.service")
local shared = require("agentrun.workspace.shared")
local socket = require("agentrun.core.socket")
local system = require("agentrun.core.system")
local tables = require("agentrun.base.tables")
local time = require("agentrun.base.time")
local wire = require("agentrun.workspace.wire")

local requests = {}

local MAX_SERVICES = 32
local RUN_TIMEOUT_MS = 500

--- A run, while it is in the workspace.
---@class workspace.ActiveRun
---@field wire workspace.Wire
---@field pid integer
---@field runtime string
---@field started string
---@field access workspace.Access
---@field run_id? string these three are as it last told them
---@field sockets string[]
---@field pids integer[] the first process of each of its sandboxes
---@field answered? async.Future

---@alias workspace.Handler fun(w: workspace.Warden, request: table, from: workspace.Wire): table?

---@type table<string, workspace.Handler>
local HANDLERS = {}

---@param format string
---@param ... any
local function refuse(format, ...)
  failure.raise("sandbox", format, ...)
end

---@param warden workspace.Warden
---@param granted workspace.Access
local function refuse_wider_services(warden, granted)
  local all = tables.merge(warden.starting)
  for _, service in ipairs(warden:live_services()) do
    all[service.status.name] = service.spec
  end
  for _, name in ipairs(tables.sorted_keys(all)) do
    local excess = access.excess(all[name], granted)
    if excess then
      local problem = "the workspace's service %s can %s, and this run must not; "
        .. "start it with less, or run agentrun workspace stop --service %s"
      refuse(problem, name, excess, name)
    end
  end
end

--- The run is active for as long as its connection lasts. It gets the handles, and says what it may
--- touch once it has a plan. It runs no command before we have agreed.
function HANDLERS.enter(warden, request, from)
  local _ <close> = warden:keep_awake()
  local handles = warden.shared.handles
  from:send({ entrances = handles.entrances, joins = handles.joins }, handles.network)
  local granted = from:receive()
  if not granted or warden.ended.done then
    return
  end
  local intrusion = warden:audit()
  failure.unless("protected", not intrusion, intrusion)
  refuse_wider_services(warden, granted)
  local run = {
    wire = from,
    pid = select(2, socket.peer(from.fd)),
    runtime = request.runtime,
    started = time.utc(),
    access = granted,
    sockets = {},
    pids = {},
  }
  table.insert(warden.runs, run)
  from:send({})
  local update = from:receive()
  while update and run.answered do
    run.run_id, run.sockets, run.pids = update.run_id, update.sockets, update.pids
    run.answered:resolve()
    update = from:receive()
  end
  table.remove(warden.runs, tables.index_of(warden.runs, run))
end

---@param warden workspace.Warden
---@return integer
local function memory_bytes(warden)
  local pids, total = {}, 0
  for _, service in pairs(warden.services) do
    pids[#pids + 1] = shared.first_process(service.box)
  end
  for _, run in ipairs(warden.runs) do
    pids = tables.concat(pids, run.pids)
  end
  for _, pid in ipairs(pids) do
    total = total + machine.tree_memory_bytes(pid)
  end
  return total
end

---@param warden workspace.Warden
---@return table[] runs, string[] sockets those that agentrun itself holds
local function ask_runs(warden)
  local active, sockets = tables.concat(warden.runs), ports.own_sockets()
  for _, run in ipairs(active) do
    -- One that is suspended is not asked again, or its socket would fill up.
    if not run.answered or run.answered.done then
      run.answered = async.future()
      run.wire:send({ op = "report" })
    end
  end
  local runs = tables.collect(active, function(run)
    run.answered:within(RUN_TIMEOUT_MS)
    sockets = tables.concat(sockets, run.sockets)
    return {
      run_id = run.run_id,
      runtime = run.runtime,
      pid = run.pid,
      started = run.started,
    }
  end)
  return runs, sockets
end

--- The mounts and variables that the runs and services have together, if there is any of these.
---@param warden workspace.Warden
---@return table?
local function in_use(warden)
  local holders = tables.concat(warden.runs, warden:live_services()) --[[@as table[] ]]
  local all = tables.collect(holders, function(each)
    return (each.spec or each).access
  end)
  local function union(key)
    local names = {}
    for _, granted in ipairs(all) do
      names = tables.concat(names, granted[key] or {})
    end
    return json.array(tables.unique(names))
  end
  return all[1]
    and { read = union("allow_read"), write = union("allow_write"), variables = union("variables") }
end

function HANDLERS.status(warden)
  local runs, sockets = ask_runs(warden)
  local current = warden.record.terms
  local has_machines = backends.can(current.backend).relay
  local lines = not warden.ended.done and warden.shared.box.core:ports()
  local listening = {}
  -- agentrun's sockets stand for a machine's listeners.
  for port, addresses in pairs(ports.listening(lines or "", has_machines and {} or sockets)) do
    local is_hosts = tables.index_of(current.host_ports, port)
    listening[#listening + 1] = not is_hosts and { port = port, addresses = addresses } or nil
  end
  return tables.merge(warden:status(), {
    pid = system.pid,
    runs = json.array(runs),
    in_use = in_use(warden),
    listening = json.array(listening),
    port_failures = warden.published.failures,
    memory_bytes = not has_machines and (warden.shared:memory_bytes() or memory_bytes(warden))
      or nil,
    has_killed = warden.shared.cgroups:has_killed(),
  })
end

function HANDLERS.publish(warden, request)
  warden.published:set(request.ports)
  return { port_failures = warden.published.failures }
end

function HANDLERS.add_service(warden, request)
  local spec = request.spec --[[@as workspace.ServiceSpec]]
  local name, old = spec.name, warden.services[spec.name]
  local count = #tables.sorted_keys(tables.merge(warden.services, warden.starting))
  if warden.starting[name] or old and not old.ended.done then
    refuse("the service %s is already running; stop it, or give another name with --service", name)
  elseif not old and count >= MAX_SERVICES then
    refuse("a workspace has at most %d services; use the name of one that has ended", MAX_SERVICES)
  end
  for _, run in ipairs(warden.runs) do
    local excess = access.excess(spec, run.access)
    if excess then
      local problem = "the service could %s, and an active run of %s must not; wait for that run"
      refuse(problem, excess, run.runtime)
    end
  end
  local _ <close> = warden:keep_awake()
  warden.starting[name] = spec
  local _ <close> = setmetatable({}, {
    __close = function()
      warden.starting[name] = nil
    end,
  })
  warden.services[name], warden.attention = services.start(warden, spec), {}
  warden:save()
  return { name = name }
end

function HANDLERS.stop_service(warden, request)
  local service = warden.services[request.name]
  if not service then
    refuse("there is no service %s; agentrun workspace show lists them", request.name)
  end
  service:stop()
  service.ended:await()
  service.status.state = "stopped"
  warden:save()
  return {}
end

--- How many process namespaces lie between a process and the owner of /proc.
---@param pid integer|string
---@return integer?
local function depth(pid)
  local numbers = (files.read(("/proc/%s/status"):format(pid)) or ""):match("\nNSpid:([^\n]*)")
  return numbers and select(2, numbers:gsub("%d+", ""))
end

--- The socket is hidden from every sandbox. One that the user has shown it to is still turned away.
---@param connection workspace.Wire
---@return boolean
local function is_outside(connection)
  local uid, pid = socket.peer(connection.fd)
  return uid == system.uid and (pid == 0 or (depth(pid) or math.huge) <= (depth("self") or 0))
end

---@param warden workspace.Warden
---@param request table
---@param connection workspace.Wire
---@return table?
local function answer(warden, request, connection)
  if not is_outside(connection) then
    refuse("a workspace takes no orders from inside a sandbox")
  elseif request.op == "stop" then
    warden.ended:resolve("stopped")
  elseif request.version ~= wire.VERSION or not HANDLERS[request.op] then
    refuse("another version of agentrun has started the workspace; run agentrun workspace stop")
  elseif not warden.ended.done then
    return HANDLERS[request.op](warden, request, connection)
  end
end

--- Answers one request.
---@param warden workspace.Warden
---@param connection workspace.Wire
function requests.serve(warden, connection)
  local _ <close> = connection
  local request = connection:receive()
  if request then
    ---@type boolean, any
    local completed, result = xpcall(answer, failure.trace, warden, request, connection)
    local refusal = not completed and (result.detail or ("internal error: %s"):format(result))
    if result then
      connection:send(refusal and { refusal = refusal } or result)
    end
  end
end

return requests
