-- How `agentrun allow` reaches a run. In $XDG_STATE_HOME/agentrun/live, which sandboxes hide:
--
--   ID.run         where it works; locked for as long as it lasts
--   ID.socket      takes the name of a request, and answers with what came of it
--   TOKEN.request  what is asked for
--
-- Whoever is shown a socket can connect to it. So the request itself is a file, which only
-- somebody who may write in the folder can make.

local async = require("agentrun.base.async")
local fd = require("agentrun.core.fd")
local files = require("agentrun.base.files")
local fs = require("agentrun.core.fs")
local host = require("agentrun.base.host")
local json = require("agentrun.core.json")
local lock = require("agentrun.base.lock")
local loop = require("agentrun.core.loop")
local path = require("agentrun.base.path")
local record = require("agentrun.base.record")
local socket = require("agentrun.core.socket")
local stream = require("agentrun.base.stream")
local system = require("agentrun.core.system")
local tables = require("agentrun.base.tables")

local door = {}

local VERSION = 1
local PATIENCE_MS = 10000
local MAX_TOKEN_BYTES = 64
local FOLDER = host.state_folder and path.join(host.state_folder, "live")

---@class hosts.LiveRun
---@field id string
---@field root string its project's

---@alias hosts.Handler fun(request: table): string? gives the problem, if there is one

---@param stem string
---@param ending string
---@return string
local function place(stem, ending)
  return ("%s/%s.%s"):format(FOLDER, stem, ending)
end

---@param id string
local function clear(id)
  os.remove(place(id, "socket"))
  os.remove(place(id, "run"))
end

--- The runs that are under way. It clears away what the dead have left.
---@return hosts.LiveRun[]
function door.runs()
  return tables.collect(FOLDER and fs.list(FOLDER) or {}, function(name)
    local id = name:match("^(%d[%x-]*)%.run$")
    local holder = id and lock.holder(place(id, "run"))
    if holder == false then
      clear(id)
    end
    return type(holder) == "string" and record.decode(name, holder, VERSION)
  end)
end

---@param caller agentrun.Stream
---@param handle hosts.Handler
local function serve(caller, handle)
  caller:give_up_after(PATIENCE_MS)
  local token = caller:read_all(MAX_TOKEN_BYTES):match("^%x+$")
  local request = token and record.read(place(token, "request"), VERSION)
  if request then
    os.remove(place(token, "request"))
    caller:send(json.encode({ version = VERSION, problem = handle(request) }))
  end
  caller:finish()
end

--- Takes requests until the result is closed. Without a state folder there is no door.
---@param run hosts.LiveRun
---@param handle hosts.Handler
---@return { close: fun() }?
function door.open(run, handle)
  door.runs()
  local holder = json.encode(tables.merge(run, { version = VERSION }))
  local held = FOLDER and files.make_folders(FOLDER) and lock.create(place(run.id, "run"), holder)
  if not held then
    return nil
  end
  local listener, watch = files.at_socket(assert(FOLDER), run.id .. ".socket", socket.listen), nil
  local function accept()
    local caller = socket.accept(assert(listener))
    if caller then
      async.spawn(serve, stream.own(caller), handle)
    end
    watch = loop.readable(assert(listener), accept)
  end
  if listener then
    fd.set_nonblocking(listener)
    accept()
  end
  local function close()
    if listener then
      assert(watch):close()
      fd.close(listener)
    end
    clear(run.id)
    held:close()
  end
  return { close = close }
end

--- Has a run carry out a request.
---@param id string
---@param request table
---@return true?, string?
function door.call(id, request)
  local token = system.random_hex(16)
  local written, problem =
    record.write(place(token, "request"), tables.merge(request, { version = VERSION }))
  if not written then
    return nil, problem
  end
  local descriptor, answer = files.at_socket(assert(FOLDER), id .. ".socket", socket.connect), nil
  if descriptor then
    local run <close> = stream.own(descriptor)
    run:send(token):await()
    socket.end_output(descriptor)
    run:give_up_after(PATIENCE_MS)
    answer = record.decode("the answer", run:read_all(), VERSION)
  end
  os.remove(place(token, "request"))
  if not answer then
    return nil, ("run %s does not answer; it may have ended, or be suspended"):format(id)
  end
  return not answer.problem or nil, answer.problem
end

return door
