-- agentrun workspace VERB: the lasting sandbox of a checkout.

local console = require("agentrun.base.console")
local exec = require("agentrun.cli.exec")
local failure = require("agentrun.base.failure")
local fd = require("agentrun.core.fd")
local files = require("agentrun.base.files")
local fixed = require("agentrun.workspace.fixed")
local fs = require("agentrun.core.fs")
local host = require("agentrun.base.host")
local inside = require("agentrun.workspace.inside")
local json = require("agentrun.core.json")
local layouts = require("agentrun.config.layout")
local ports = require("agentrun.workspace.ports")
local report = require("agentrun.workspace.report")
local repository = require("agentrun.project.git.repository")
local scratches = require("agentrun.base.scratch")
local service_spec = require("agentrun.workspace.service_spec")
local services = require("agentrun.workspace.service")
local settings = require("agentrun.workspace.settings")
local store = require("agentrun.workspace.store")
local tables = require("agentrun.base.tables")
local terminal = require("agentrun.base.text.terminal")
local text = require("agentrun.cli.workspace.text")
local values = require("agentrun.config.values")
local verbs = require("agentrun.workspace.verbs")
local warden = require("agentrun.workspace.warden")
local workspace = require("agentrun.workspace")

local SHELL = { "/bin/sh", "-c", 'exec "$(command -v "$SHELL" || command -v bash || echo sh)"' }

---@alias workspace.Command fun(request: agentrun.Request): integer?

---@type table<string, workspace.Command>
local COMMANDS = {}

--- Those that work inside a run.
---@type table<string, workspace.Command>
local INSIDE = {}

---@param request agentrun.Request
---@param value table
---@param render fun(value: table): string
local function print_as(request, value, render)
  console.out(request.json and json.encode(value) .. "\n" or render(value))
end

--- The workspace that the command line names, or that of its folder.
---@param request agentrun.Request
---@return workspace.Site
local function find(request)
  local ids = store.ids()
  if request.id and not tables.index_of(ids, request.id) then
    failure.raise("usage", "there is no workspace %s; agentrun workspace ls lists them", request.id)
  elseif request.id then
    failure.unless("usage", not request.given.cwd, "give either an id or --cwd")
    return store.at(request.id)
  end
  local named = request.given.cwd or "."
  local folder = failure.unless("usage", fs.realpath(named), named .. " does not exist")
  local root = repository.project_root(repository.find(folder)) or folder
  local problem = "%s has no workspace; make one with agentrun workspace up, or name one by its id"
  failure.unless("usage", tables.index_of(ids, store.of(root).id), problem:format(root))
  return store.of(root)
end

--- For a command that works in the checkout: an id stands for its folder.
---@param request agentrun.Request
local function point_at_checkout(request)
  if request.id then
    request.given.cwd = settings.given(find(request):read(store.RECORD)).cwd
  end
  request.given.workspace = true
end

---@param request agentrun.Request
---@return integer
local function port_of(request)
  if not request.port then
    request.id, request.port = nil, request.id
  end
  failure.unless("usage", request.port, "name the port inside the workspace")
  return (failure.unless("usage", values.parse.port(request.port)))
end

---@param at? string
---@return string? address, integer? port
local function endpoint_of(at)
  if not at or at:find(":.*:") and not at:find("^%[") or at:find("^%d+%.[%d.]+$") then
    return at, nil
  end
  local address, port = at:match("^%[(.+)%]:?(.*)$")
  if not address then
    address, port = at:match("^(.+):(.+)$")
  end
  local number, message = values.parse.port(port or at)
  failure.unless("usage", number or port == "", ("--at: %s"):format(message))
  return address, number
end

--- Options that a workspace which exists does not have would otherwise be dropped in silence.
---@param site workspace.Site
---@param given table<string, any>
local function refuse_other_settings(site, given)
  local record = site:read(store.RECORD)
  local function fixed_with(options)
    local trust = { trust_config = given.trust_config }
    return fixed.of((settings.read(tables.merge(settings.given(record), options, trust))))
  end
  if record and fixed.changes(fixed_with({}), fixed_with(given)) then
    local problem = "the workspace %s exists with other settings; give these to "
      .. "agentrun workspace recreate"
    failure.raise("usage", problem, site.id)
  end
end

function COMMANDS.up(request)
  local config = settings.read(request.given)
  local site = store.of(config.tree.root)
  fixed.of(config)
  refuse_other_settings(site, request.given)
  local connection, use = workspace.use(site, config, request.given)
  connection:close()
  use:close()
  print_as(request, report.of(site, request.given.trust_config), text.summary)
end

function COMMANDS.ls(request)
  local list = tables.collect(store.ids(), function(id)
    return report.of(store.at(id))
  end)
  if not list[1] and not request.json then
    return console.err("There is no workspace yet; agentrun workspace up makes one.\n")
  end
  print_as(request, { host = report.host(), workspaces = json.array(list) }, text.listing)
end

function COMMANDS.show(request)
  print_as(request, report.of(find(request), request.given.trust_config), text.details)
end

function INSIDE.show(request)
  print_as(request, inside.ask({ op = "show" }), text.details)
end

function COMMANDS.shell(request)
  point_at_checkout(request)
  if not request.args[1] and fd.is_terminal(console.STDIN) then
    console.err(
      "This shell is in the workspace. What you start ends when you leave it, unless you\n"
    )
    console.err("start it with: agentrun workspace start -- COMMAND\n")
  end
  request.words, request.runtime = request.args[1] and {} or SHELL, "shell"
  return exec(request)
end

---@param request agentrun.Request
---@return string name
local function start_service(request)
  local config = settings.read(request.given)
  local site = store.of(config.tree.root)
  local scratch <close> = failure.unless("sandbox", scratches.create(config.tree.root))
  local layout = layouts.new(config, { scratch = scratch.path })
  local spec = service_spec.make(config, layout, request.args, request.service)
  local wanted = fixed.of(config)
  -- A new warden may end for idleness once its first connection has closed.
  local connection, use = workspace.use(site, config, request.given)
  local _ <close> = use
  local _ <close> = connection
  fixed.enforce(site.id, site:read(store.RECORD).terms, wanted, config)
  return verbs.start_service(site, spec).name
end

function COMMANDS.start(request)
  if request.args[1] then
    point_at_checkout(request)
    return console.out(("Started the service %s.\n"):format(start_service(request)))
  end
  local has_options = request.service
    or tables.find(tables.sorted_keys(request.given), function(key)
      return key ~= "cwd" and key ~= "trust_config"
    end)
  failure.unless("usage", not has_options, "these options are for a service; put one after --")
  local site = find(request)
  verbs.start(site, request.given.trust_config)
  console.out(text.summary(report.of(site, request.given.trust_config)))
end

function INSIDE.start(request)
  failure.unless("usage", request.args[1], "there is no command; put one after --")
  local answer = inside.ask({
    op = "start",
    argv = request.args,
    service = request.service,
    cwd = host.cwd,
    path = host.env.PATH,
  })
  console.out(("Started the service %s.\n"):format(answer.name))
  console.err("It can write to the home and to existing build folders, such as node_modules.\n")
  console.err("The rest of the checkout is read-only for it, unless allow_write names a path.\n")
end

function COMMANDS.logs(request)
  local site = find(request)
  local names = tables.collect(files.names(site:path("logs")), function(name)
    return name:match("^(.*)%.log$")
  end)
  failure.unless("usage", names[1], "no service has run in the workspace " .. site.id)
  local name = request.service or not names[2] and names[1]
  local problem = "name one of its services with --service: " .. table.concat(names, ", ")
  failure.unless("usage", tables.index_of(names, name), problem)
  local log = services.log_path(site, name)
  console.out(terminal.clean(failure.unless("usage", files.read(log))))
end

function COMMANDS.ports(request)
  print_as(request, report.live(find(request)).ports, text.ports)
end

function INSIDE.ports(request)
  print_as(request, inside.ask({ op = "show" }).ports, text.ports)
end

function COMMANDS.publish(request)
  local port = port_of(request)
  local published = verbs.publish(find(request), port, endpoint_of(request.at))
  print_as(request, published, function()
    return ports.endpoint(published.address, published.host_port) .. "\n"
  end)
end

function COMMANDS.unpublish(request)
  local port = port_of(request)
  verbs.unpublish(find(request), port)
end

function COMMANDS.stop(request)
  if request.service then
    verbs.stop_service(find(request), request.service)
  else
    verbs.stop(find(request), request.force == true)
  end
end

function INSIDE.stop(request)
  inside.ask({ op = "stop", service = request.service })
end

function COMMANDS.recreate(request)
  local site = find(request)
  verbs.recreate(site, request.given, request)
  print_as(request, report.of(site, request.given.trust_config), text.summary)
end

function COMMANDS.rm(request)
  verbs.remove(find(request))
end

function COMMANDS.__warden(request)
  warden.run(find(request), request.given.pull == true)
end

---@param request agentrun.Request
---@param command agentrun.CommandSpec
---@return integer
return function(request, command)
  local word = command.word
  if not inside.is_in_run() then
    return COMMANDS[word](request) or 0
  elseif not INSIDE[word] or request.id or next(request.given) then
    local problem = "inside a workspace there is only start [--service NAME] -- COMMAND, "
      .. "stop --service NAME, show and ports"
    failure.raise("usage", problem)
  end
  return INSIDE[word](request) or 0
end
