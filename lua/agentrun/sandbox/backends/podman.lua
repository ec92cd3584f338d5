-- A container, by podman or by docker, whose command lines agree in all that is used here.

local box = require("agentrun.sandbox.container.box")
local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local fs = require("agentrun.core.fs")
local host = require("agentrun.base.host")
local identity = require("agentrun.sandbox.container.identity")
local images = require("agentrun.sandbox.container.image")
local limits = require("agentrun.sandbox.container.limits")
local mounts = require("agentrun.sandbox.container.mounts")
local path = require("agentrun.base.path")
local plans = require("agentrun.sandbox.plan")
local programs = require("agentrun.sandbox.container.programs")
local system = require("agentrun.core.system")
local tables = require("agentrun.base.tables")
local with_stand_in = require("agentrun.sandbox.stand_in")

local INIT, SOCKET, LOANS = "/dev/.agentrun", "/dev/.agentrun-socket", "/run/agentrun-host"
local STATE = "/run/agentrun"

--- SELinux would have the user's files relabelled. An image's health check is a command that nobody
--- has asked for, and an init of the engine's would take the place of ours, which ignores SIGTERM.
-- stylua: ignore
local ALWAYS = {
  "run", "--rm", "--pull=never", "--ipc=private", "--log-driver=none",
  "--init=false", "--no-healthcheck", "--security-opt=no-new-privileges",
  "--security-opt=label=disable", "--label=agentrun", "--workdir=/", "--entrypoint=" .. INIT,
  "--stop-signal=SIGKILL",
}

--- podman's own settings can share these namespaces, and it would hand on our proxy variables.
local FOR_PODMAN = { "--pid=private", "--uts=private", "--http-proxy=false" }

--- docker would fill these from its settings, and a template would keep a password in them.
local FOR_DOCKER = {}
for _, name in ipairs({ "HTTP_PROXY", "HTTPS_PROXY", "FTP_PROXY", "ALL_PROXY" }) do
  FOR_DOCKER =
    tables.concat(FOR_DOCKER, { "--env=" .. name .. "=", "--env=" .. name:lower() .. "=" })
end

---@param value any
---@param message? string
---@return any
local function must(value, message)
  return (failure.unless("sandbox", value, message))
end

--- The host's runtime goes to a place of its own, where it hides nothing of the image.
---@param list container.Mount[]
---@param plan agentrun.Plan
local function lend_programs(list, plan)
  for _, loan in ipairs(programs.loans(plan)) do
    local prefix = loan.installation and LOANS or ""
    local place = loan.installation and prefix .. loan.installation
    if place and (mounts.around(list, place) or {}).path ~= place then
      must(mounts.add(list, { path = place, source = loan.installation }))
    end
    mounts.link(list, path.join(STATE, "bin/" .. loan.name), prefix .. loan.program)
  end
end

--- The plan has no place where the host has nothing to hide, or a link. An image still needs one.
---@param plan agentrun.Plan
---@return agentrun.Rule[]
local function missing_places(plan)
  return tables.collect(tables.sorted_keys(plans.PRIVATE_PLACES), function(name)
    local place = plans.PRIVATE_PLACES[name]
    return not plan.rules:governing(place)
      and { intent = "write", path = place, private_name = name }
  end)
end

---@param container container.Container
---@param plan agentrun.Plan
---@param options sandbox.Options
---@param accounts? string
---@return string[]
local function mount_options(container, plan, options, accounts)
  local rules = tables.concat(
    options.folder and missing_places(plan) or {},
    plan.rules:list_all(programs.folders_to_show(plan, options.container.path))
  )
  local list = must(mounts.of(rules, options.folder or container.folder, container.folder))
  container.mounts = tables.concat(list)
  for name, target in pairs(plan.links) do
    mounts.link(list, name, target)
  end
  lend_programs(list, plan)
  table.insert(list, { path = INIT, source = container.executable })
  table.insert(list, { path = SOCKET, source = path.join(container.folder, "socket") })
  if accounts then
    local source = path.join(container.folder, "passwd")
    must(files.write_atomic(source, accounts))
    table.insert(list, { path = "/etc/passwd", source = source })
  end
  return tables.collect(list, function(mount)
    return must(mounts.option(mount))
  end)
end

--- Older versions of docker leave the loopback without IPv6.
---@param engine container.Engine
---@param settings container.Settings
---@return string[]
local function network_options(engine, settings)
  if settings.joins then
    return { "--network=container:" .. settings.joins }
  end
  local needs_ipv6 = engine.name == "docker" and fs.stat("/proc/sys/net/ipv6")
  return { "--network=none", needs_ipv6 and "--sysctl=net.ipv6.conf.all.disable_ipv6=0" or nil }
end

---@param container container.Container
---@param plan agentrun.Plan
---@param options sandbox.Options
---@param home string
---@return string[]
local function run_arguments(container, plan, options, home)
  local engine, settings = container.engine, assert(options.container)
  local image = must(images.find(engine, settings))
  local user = must(identity.of(engine, settings, plan.workdir, home))
  container.env = image.env
  return tables.concat(
    ALWAYS,
    engine.name == "podman" and FOR_PODMAN or FOR_DOCKER,
    { "--name=" .. container.name, not settings.is_draft and "--read-only" or nil },
    { settings.label and "--label=" .. settings.label },
    network_options(engine, settings),
    user.options,
    limits.options(settings),
    mount_options(container, plan, options, user.accounts),
    { image.id, "__guest", SOCKET }
  )
end

---@param container container.Container
---@param plan agentrun.Plan
---@param options sandbox.Options
---@return table
local function start(container, plan, options)
  local engine, settings = container.engine, assert(options.container)
  must(
    system.platform == "linux",
    ("%s's containers run on another kernel here; use --backend sbx"):format(engine.name)
  )
  local is_homeless = (host.home or "/") == "/"
  local home = is_homeless and path.join(STATE, "home") or host.home --[[@as string]]
  local set = must(with_stand_in(plan, options))
  local run = run_arguments(container, tables.merge(plan, { rules = set }), options, home)
  if options.folder then
    local state = options.folder .. (is_homeless and home or STATE)
    must(files.resolve(state) == state, "a command left a link on the way to " .. STATE)
    must(files.make_folders(state))
  end

  local opened = must(engine:launch({
    backend = "container",
    folder = container.folder,
    run = run,
    remove = { "rm", "--force", "--volumes", container.name },
  }))
  local gauge, ignored =
    limits.verify(settings, files.read(path.join(container.folder, "pid")) or "0")
  if not gauge then
    opened:close()
  end
  container.gauge = must(gauge, ignored)

  function container.save(tag)
    return engine:commit(container.name, tag)
  end
  return {
    core = opened,
    home = home,
    tmp = options.folder and "/tmp" or "/dev/shm",
    state_dir = STATE,
    lapses_in = function()
      return true
    end,
    stand_in_rules = set ~= plan.rules and set or nil,
    env = { PATH = programs.search_path(plan, settings.path, container.env.PATH, STATE .. "/bin") },
  }
end

---@param engine container.Engine
---@param name string
---@return boolean, string?
local function remove_image(engine, name)
  local removed, message = engine:run({ "image", "rm", name })
  return removed ~= nil or images.is_missing(message), message
end

--- No overlays: the engine does the mounting, in a namespace or on a machine that is not ours.
---@type agentrun.Backend
return {
  can = { confine = true, mount = true, overlay = false, share_network = true, run_image = true },
  images = { find = images.find, remove = remove_image },
  open = box.opener(start),
}
