-- Namespaces and mounts: the private places take the paths of the host's own.

local box = require("agentrun.sandbox.box")
local core = require("agentrun.core.sandbox")
local cover = require("agentrun.sandbox.cover")
local files = require("agentrun.base.files")
local fs = require("agentrun.core.fs")
local host = require("agentrun.base.host")
local lazy_require = require("agentrun.base.lazy_require")
local moves = require("agentrun.sandbox.move")
local path = require("agentrun.base.path")
local programs = require("agentrun.sandbox.programs")
local spots = require("agentrun.sandbox.spots")
local tables = require("agentrun.base.tables")
local with_overlays = require("agentrun.sandbox.overlay.mounts")
local with_stand_in = require("agentrun.sandbox.stand_in")

local remedy = lazy_require("agentrun.sandbox.remedy")

local HOST_PROC = "a fresh /proc was refused, so the container's process list and command lines "
  .. "can be read, though not their variables or memory"

--- Where a path inside one of the private places lies on the host.
---@param plan agentrun.Plan
---@param folder? string
---@param name string
---@return string?
local function on_host(plan, folder, name)
  local outer = plan.rules:governing(path.parent(name) or name)
  if folder and outer and outer.private_name then
    local source = outer.source or path.join(folder, outer.private_name)
    return ("%s/%s"):format(source, path.relative(name, outer.path))
  end
end

--- Makes the folder or file behind each of the sandbox's private places.
---@param plan agentrun.Plan
---@param folder? string
---@return core.Rule[]?, string?
local function furnish(plan, folder)
  local furnished = {}
  for index, rule in ipairs(plan.rules:list()) do
    local source = rule.source
      or folder and rule.private_name and path.join(folder, rule.private_name)
    local failure
    if source and rule.intent == "hide" then
      failure = select(2, files.write_atomic(source, ""))
    elseif source and rule.private_name and rule.intent == "write" then
      failure = select(2, files.make_folders(source))
    end
    if failure then
      return nil, failure
    end
    furnished[index] = { intent = rule.intent, path = rule.path, source = source }

    -- A private place that is reused may hold links, which must not lead a mount elsewhere.
    local spot = on_host(plan, folder, rule.path)
    if spot and spots.has_link(spot) then
      return nil, ("a command left a link on the way to %s"):format(rule.path)
    end
  end
  return furnished
end

--- Where commands find our files. On a host without /run, only /dev can take a new mount.
---@param rules core.Rule[]
---@param folder? string
---@return string
local function place_state(rules, folder)
  if not folder or fs.stat("/run") then
    return "/run/agentrun"
  end
  local state_dir = "/dev/agentrun"
  files.make_folders(folder .. state_dir)
  table.insert(rules, { intent = "write", path = state_dir, source = folder .. state_dir })
  return state_dir
end

--- Agents do not run without a /proc, and the container's own shows more than a sandbox should.
---@param failure string
---@return string
local function without_proc(failure)
  return ("%s; %s, or pass --sandbox relax to let the agent see the container's processes"):format(
    failure,
    remedy.fix(failure)
  )
end

---@param plan agentrun.Plan
---@param folder string
local function recreate_links(plan, folder)
  for name, target in pairs(plan.links) do
    local spot = on_host(plan, folder, name)
    if spot then
      spots.link(spot, target)
    end
  end
end

---@param plan agentrun.Plan
---@param options sandbox.Options
---@return agentrun.Box?, string?
local function open(plan, options)
  local folder = options.folder
  local set, obstacle = with_stand_in(plan, options)
  if not set then
    return nil, obstacle
  end
  local rules, message = furnish(tables.merge(plan, { rules = set }), folder)
  if not rules then
    return nil, message
  end
  local covered, move = {}, nil
  -- A workspace confirms each mount against the plan, and so takes none beyond it.
  if not options.network then
    local covering
    covering, covered = cover(plan, rules)
    rules, message = with_overlays(set, covering)
    move = moves.of(plan)
  end
  if not rules then
    return nil, message
  end
  if move then
    local spot = on_host(plan, folder, move.to)
    if spot and spots.has_link(spot) then
      return nil, ("a command left a link on the way to %s"):format(move.to)
    end
    rules = moves.apply(plan, move, rules)
  end
  local state_dir = place_state(rules, folder)
  local is_homeless = (host.home or "/") == "/"
  if folder then
    files.make_folders(folder .. state_dir .. (is_homeless and "/home" or ""))
  end
  local function launch(...)
    return core.open({
      backend = "bubblewrap",
      launcher = programs.find("bwrap", plan.trusted_folders),
      workdir = moves.place_of(move, plan.workdir),
      rules = rules,
      network = options.network,
      options = { ... },
    })
  end
  local opened, failure = launch()
  local reservation = failure and failure:find("mount proc") and without_proc(failure) or nil
  if reservation then
    opened = launch("--host-proc")
  end
  if not opened then
    return nil, failure
  end
  if folder then
    recreate_links(plan, folder)
  end
  local fields = {
    core = opened,
    home = is_homeless and state_dir .. "/home" or host.home,
    tmp = folder and "/tmp" or "/dev/shm",
    state_dir = state_dir,
    stand_in_rules = set ~= plan.rules and set or nil,
    move = move,
    reservation = reservation,
    lapses_in = function(parent)
      return not covered[parent]
    end,
    gaps = { processes = reservation and HOST_PROC },
  }
  return (box.new(fields))
end

---@type agentrun.Backend
return {
  can = { confine = true, mount = true, overlay = true, show_mounts = true, share_network = true },
  open = open,
}
