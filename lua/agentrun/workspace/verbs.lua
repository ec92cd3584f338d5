-- What the commands do to a workspace that exists.

local failure = require("agentrun.base.failure")
local fd = require("agentrun.core.fd")
local fs = require("agentrun.core.fs")
local json = require("agentrun.core.json")
local ports = require("agentrun.workspace.ports")
local published = require("agentrun.workspace.published")
local scratch = require("agentrun.base.scratch")
local settings = require("agentrun.workspace.settings")
local shared = require("agentrun.workspace.shared")
local store = require("agentrun.workspace.store")
local tables = require("agentrun.base.tables")
local wire = require("agentrun.workspace.wire")
local workspace = require("agentrun.workspace")

local verbs = {}

local MAX_PUBLISHED = 64
local END_THE_RUN = "end it with agentrun workspace stop --force"

--- It may have been removed while we waited for its lock, which then has made its folder again.
---@param site workspace.Site
---@return workspace.Record
local function record_of(site)
  local record = site:read(store.RECORD)
  if not record then
    fs.remove_tree(site.folder)
    failure.raise("usage", "the workspace %s has just been removed", site.id)
  end
  return record
end

---@param site workspace.Site
---@param request table
---@return table
local function ask_running(site, request)
  local connection <close> = wire.connect(site)
  local problem = ("the workspace %s is not running"):format(site.id)
  return (failure.unless("sandbox", connection and workspace.ask(connection, request), problem))
end

---@param site workspace.Site
---@param spec workspace.ServiceSpec
---@return { name: string }
function verbs.start_service(site, spec)
  return ask_running(site, { op = "add_service", spec = spec })
end

---@param site workspace.Site
---@param name string
---@return table
function verbs.stop_service(site, name)
  return ask_running(site, { op = "stop_service", name = name })
end

---@param site workspace.Site
---@param trust_config? boolean
function verbs.start(site, trust_config)
  local _ <close> = site:lock("change")
  settings.read(settings.given(record_of(site), trust_config))
  local _ <close> = wire.connect(site) or workspace.start(site)
end

---@param site workspace.Site
---@param is_forced boolean
function verbs.stop(site, is_forced)
  local _ <close> = site:lock("change")
  local _ <close> = not is_forced and workspace.keep_runs_out(site, "pass --force to end it") or nil
  workspace.stop(site)
  if is_forced then
    site:lock("use"):close()
  end
end

--- The new settings and their image are checked before anything is stopped, and the home is emptied
--- only once the workspace has started with them. No run can enter before that.
---@param site workspace.Site
---@param given table<string, any> options that go over those which it was made with
---@param how { clean?: boolean, forget_options?: boolean }
function verbs.recreate(site, given, how)
  local _ <close> = site:lock("change")
  local old = record_of(site)
  local _ <close> = workspace.keep_runs_out(site, END_THE_RUN)
  local kept = settings.given(old)
  given = tables.merge(how.forget_options and {} or kept, given, { cwd = kept.cwd })
  local record = workspace.new_record(settings.read(given), given)
  local problem = "%s now belongs to the checkout %s; run agentrun workspace rm"
  failure.unless("usage", record.root == old.root, problem:format(old.root, record.root))
  record.ports = old.ports
  site:refuse_newer()
  shared.expect_image(record, given.pull)
  workspace.stop(site)
  local _ <close> = workspace.start(site, record, given.pull)
  if how.clean then
    failure.unless("sandbox", fs.remove_tree(site.home))
    failure.unless("sandbox", fs.mkdir(site.home))
    os.remove(site:path("disk-bytes"))
  end
end

--- One whose record is damaged can be removed, but not one that a newer agentrun has made.
---@param site workspace.Site
function verbs.remove(site)
  local _ <close> = site:lock("change")
  site:refuse_newer()
  local record = site:try_read(store.RECORD)
  local _ <close> = workspace.keep_runs_out(site, END_THE_RUN)
  workspace.stop(site)
  failure.unless("sandbox", fs.remove_tree(site.home))
  failure.unless("sandbox", fs.remove_tree(site.folder))
  -- Making a temp folder sweeps those of runs that were killed.
  local _ <close> = scratch.create(record and record.root or site.folder)
end

--- The host's ports that are published, but for one that is about to be replaced.
---@param site workspace.Site
---@param port integer
---@return table<integer, string> by port, the workspace's id
local function taken_ports(site, port)
  local taken = {}
  for _, id in ipairs(store.ids()) do
    local record = store.at(id):try_read(store.RECORD)
    for _, mapping in ipairs(record and record.ports or {}) do
      taken[mapping.host_port] = (id ~= site.id or mapping.port ~= port) and id or nil
    end
  end
  return taken
end

--- Tells the warden, if there is one, and records the list unless `added` cannot be opened.
---@param site workspace.Site
---@param record workspace.Record
---@param port integer the one that is taken out of the list
---@param added? workspace.PortMapping
local function replace_port(site, record, port, added)
  local others = tables.collect(record.ports, function(mapping)
    return mapping.port ~= port and mapping
  end)
  local list = json.array(tables.concat(others, { added }))
  local problem = ("a workspace publishes at most %d ports"):format(MAX_PUBLISHED)
  failure.unless("usage", #list <= MAX_PUBLISHED, problem)
  local connection <close> = wire.connect(site)
  local answer = connection and workspace.ask(connection, { op = "publish", ports = list })
  local cause = added and answer and answer.port_failures[published.name(added)]
  if cause then
    ask_running(site, { op = "publish", ports = record.ports })
    failure.raise("usage", "%s; choose another with --at", cause)
  elseif added and not answer then
    fd.close((failure.unless("usage", ports.listen(added.address, added.host_port))))
  end
  failure.unless("sandbox", site:write(store.RECORD, tables.merge(record, { ports = list })))
end

---@param record workspace.Record
---@param port integer
---@return workspace.PortMapping?
local function published_as(record, port)
  return tables.find(record.ports, function(mapping)
    return mapping.port == port
  end)
end

--- A port that is published already keeps what is not named anew.
---@param site workspace.Site
---@param port integer
---@param address? string
---@param host_port? integer
---@return workspace.PortMapping
function verbs.publish(site, port, address, host_port)
  local _ <close> = site:lock("change")
  local record = record_of(site)
  local old, taken = published_as(record, port) or {}, taken_ports(site, port)
  address = address or old.address or ports.LOOPBACK
  host_port = host_port
    or old.host_port
    or failure.unless("usage", ports.choose(site.id, port, address, taken))
  if taken[host_port] then
    local problem = "the host's port %d belongs to the workspace %s; choose another with --at"
    failure.raise("usage", problem, host_port, taken[host_port])
  end
  local added = { port = port, address = address, host_port = host_port }
  replace_port(site, record, port, added)
  return added
end

---@param site workspace.Site
---@param port integer
function verbs.unpublish(site, port)
  local _ <close> = site:lock("change")
  local record = record_of(site)
  local problem = "port %d is not published; agentrun workspace ports lists those that are"
  failure.unless("usage", published_as(record, port), problem:format(port))
  replace_port(site, record, port)
end

return verbs
