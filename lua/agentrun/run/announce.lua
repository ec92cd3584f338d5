-- Says what is about to happen: as the `start` event, or as a plan for --dry-run and --debug.

local console = require("agentrun.base.console")
local json = require("agentrun.core.json")
local lazy_require = require("agentrun.base.lazy_require")
local options = require("agentrun.config.options")
local sandbox = require("agentrun.sandbox")
local settings = require("agentrun.config.settings")
local system = require("agentrun.core.system")
local tables = require("agentrun.base.tables")
local values = require("agentrun.config.values")

local events = lazy_require("agentrun.events")
local hooks = lazy_require("agentrun.verdict.hooks")
local shell = lazy_require("agentrun.base.text.shell")
local terminal = lazy_require("agentrun.base.text.terminal")

local announce = {}

local NO_ISOLATION =
  { writes = false, reads = false, network = false, processes = false, protected = false }

---@param list? any[]
---@return any[]
local function array(list)
  return json.array(tables.concat(list or {}))
end

--- Sorts by time, and says when the run began.
---@return string
function announce.new_run_id()
  local now_ms = system.wall_ms()
  return ("%s-%03x%s"):format(
    os.date("!%Y%m%d-%H%M%S", now_ms // 1000),
    now_ms % 1000,
    system.random_hex(2)
  )
end

---@param config agentrun.Configuration
---@param confined? agentrun.Confinement
---@param limits? agentrun.Limits
---@return string[]
local function notes_of(config, confined, limits)
  local is_unconfined = confined and not confined.box.can.confine
  local lapsed = tables.collect(
    { "deny_read", "protect", "read_only", "allow_hosts" },
    function(key)
      local entry = config.settings.entries[key][1]
      return is_unconfined and entry and entry.value and options.by_key[key].flag
    end
  )
  local lapse = lapsed[1] and "without a sandbox, nothing enforces " .. table.concat(lapsed, ", ")
  return tables.concat(
    confined and sandbox.notes(confined.box) or {},
    { lapse },
    limits and limits.notes or {},
    config.notes
  )
end

---@class announce.Facts
---@field runtime string
---@field protocol? string
---@field confined? agentrun.Confinement
---@field argv? string[]
---@field login? agentrun.Login

--- Emits `start`, and switches on the hooks that see events.
---@param run agentrun.RunState
---@param facts announce.Facts
function announce.start(run, facts)
  local config, confined = run.config, facts.confined
  local box, environment = confined and confined.box or {}, confined and confined.environment or {}
  run.publisher.hooks = hooks.highest_first(config, "on_event")
  run.log:emit("start", {
    runtime = facts.runtime,
    sandbox = box.backend or "none",
    network = events.part("network", {
      mode = config.values.network,
      allow = array(config.values.allow_hosts),
      enforced = (box.isolation or NO_ISOLATION).network,
    }),
    deny_read = array(
      confined
          and box.can.confine
          and tables.collect(confined.plan.denied, function(name)
            return confined.box:place_of(name)
          end)
        or nil
    ),
    model = config.values.model,
    cwd = box.workdir or config.workdir,
    argv = array(
      confined and tables.concat(box.can.confine and box.core:launch_command() or {}, facts.argv)
    ),
    env = array(environment.given),
    run_id = run.id,
    version = system.version,
    protocol = facts.protocol,
    isolation = events.part("isolation", tables.merge(box.isolation or NO_ISOLATION)),
    credentials = events.part(
      "credentials",
      { mode = facts.login and facts.login.mode, source = facts.login and facts.login.source }
    ),
    env_removed = array(environment.removed),
    config = array(tables.collect(config.scripts, function(script)
      return events.part(
        "script",
        { path = script.path, sha256 = script.sha256, commit = script.commit }
      )
    end)),
    notes = array(notes_of(config, confined, run.limits)),
  })
end

--- Each value that is not a default, and the layer that set it.
---@param config agentrun.Configuration
---@return string[]
local function setting_lines(config)
  local lines = {}
  local function add(key, shown, source)
    local place = source.script and source.script:place(key, source.profile)
    local origin = place and source.profile and ("%s, profile %s"):format(place, source.profile)
    lines[#lines + 1] = ("  %s = %s  (%s)"):format(key, shown, origin or place or source.name)
  end
  for _, option in ipairs(options.list) do
    for _, entry in ipairs(config.settings.entries[option.key]) do
      local is_telling = entry.layer ~= settings.DEFAULTS or option.type == "choice"
      if is_telling and option.group ~= "debug" then
        add(option.key, values.show(option, entry.value), entry.layer)
      end
    end
  end
  for _, source in ipairs(config.layers) do
    for _, key in ipairs({ "on_event", "verdict", "permission", "adapters", "formats" }) do
      local is_hook = key ~= "adapters" and key ~= "formats"
      local names = is_hook and { source[key] and "function" } or tables.sorted_keys(source[key])
      if names[1] then
        add(key, table.concat(names, ", "), source)
      end
    end
  end
  return lines
end

--- No variable's value is shown, but for PATH.
---@param config agentrun.Configuration
---@param confined agentrun.Confinement
---@param argv string[]
---@param login? agentrun.Login
---@param limits? agentrun.Limits
---@return string[]
function announce.plan(config, confined, argv, login, limits)
  local function listed(list)
    return list[1] and table.concat(list, ", ") or "(none)"
  end
  local box, environment = confined.box, confined.environment
  local wrapper = box.can.confine and box.core:launch_command() or {}
  local lines = {
    "command: " .. shell.join(tables.concat(wrapper, argv)),
    "PATH: " .. environment.variables.PATH,
    "set: " .. listed(environment.given),
    "removed: " .. listed(environment.removed),
    "agentrun variables: " .. listed(environment.consumed),
    "deny read: " .. listed(confined.plan.denied),
    "sandbox: " .. box.backend,
    "credentials: " .. (login and ("%s, %s %s"):format(
      login.source or "none",
      login.shared and "shared with the runtime, for" or "through the gateway to",
      login.url
    ) or "(none)"),
  }
  for _, note in ipairs(notes_of(config, confined, limits)) do
    lines[#lines + 1] = "note: " .. note
  end
  return tables.concat(lines, { "settings:" }, setting_lines(config))
end

--- Prints the plan for --dry-run or --debug.
---@param run agentrun.RunState
---@param checkout agentrun.Checkout
---@param argv string[]
---@param login? agentrun.Login
function announce.show_plan(run, checkout, argv, login)
  local folder = checkout.scratch.path
  if run.config.values.dry_run then
    local text =
      table.concat(announce.plan(run.config, checkout.confined, argv, login, run.limits), "\n")
    text = text:gsub(folder:gsub("%p", "%%%0"), "<tempdir>")
    console.out(terminal.clean(run.redactor:text(text)) .. "\n")
  elseif run.config.values.debug then
    checkout.scratch:keep()
    local lines = announce.plan(run.config, checkout.confined, argv, login, run.limits)
    for _, line in ipairs(tables.concat(lines, { "tempdir: " .. folder })) do
      run.log:stderr(("[debug] %s\n"):format(line))
    end
  end
end

--- Emits the first prompt, with the command line's images named as they were typed.
---@param run agentrun.RunState
---@param text string
function announce.prompt(run, text)
  local images, as_typed = run.config.values.image, run.request.given.image or {}
  local from_files = table.move(images, 1, #images - #as_typed, 1, {})
  run.log:emit("prompt", { text = text, images = json.array(tables.concat(from_files, as_typed)) })
end

return announce
