-- Opens sandboxes. Nothing is guessed about the machine: the launch itself is the test.

local backends = require("agentrun.sandbox.backends")
local files = require("agentrun.base.files")
local fs = require("agentrun.core.fs")
local furnish_tools = require("agentrun.sandbox.toolchains.furnish")
local host = require("agentrun.base.host")
local lazy_require = require("agentrun.base.lazy_require")
local path = require("agentrun.base.path")
local plans = require("agentrun.sandbox.plan")
local system = require("agentrun.core.system")
local tables = require("agentrun.base.tables")

local remedy = lazy_require("agentrun.sandbox.remedy")

local sandbox = {}

--- "partial" takes a sandbox with gaps, as "relax" does, but never goes without one.
---@alias agentrun.SandboxMode "on"|"partial"|"relax"|"off"

---@class agentrun.Refusal
---@field backend string
---@field cause string
---@field is_gap? boolean it started, but does not hold; the cause then has its own remedy

--- What `--sandbox on` promises.
local ESSENTIAL = { "writes", "reads", "network" }

local PROBE_MS = 60 * 1000

--- Why a box does not hold what is essential, or what it insists on.
---@param box agentrun.Box
---@return string[]
local function shortfalls(box)
  local found = tables.collect(ESSENTIAL, function(promise)
    return box.gaps[promise]
  end)
  return tables.unique(tables.concat(found, { box.reservation }))
end

---@param name string
---@param plan agentrun.Plan
---@param options sandbox.Options
---@return agentrun.Box?, string?
local function open_one(name, plan, options)
  local backend = backends.get(name)
  local tools = furnish_tools(plan, name, options.folder)
  local box, failure = backend.open(tools.plan, options)
  if not box then
    return nil, failure
  end
  box.backend, box.can = name, backend.can
  box.workdir, box.gaps, box.tool_env = box:place_of(plan.workdir), box.gaps or {}, tools.env
  box.caveats, box.mirrored = tables.concat(box.caveats or {}, tools.caveats), tools.mirrored
  box.isolation = box.core:isolation()
  for promise in pairs(box.gaps) do
    box.isolation[promise] = false
  end
  box.env = tables.merge({
    PATH = tools.plan.search_path,
    AGENTRUN_INSIDE = box.can.confine and name or nil,
    HOME = box.home,
    TMPDIR = box.tmp,
    TMP = box.tmp,
    TEMP = box.tmp,
  }, box.env or {})
  return box
end

--- Each back end furnishes the private places in its own way, and would trip over another's.
---@param folder? string
---@return fun() clear removes what has appeared in the folder since
local function clearing(folder)
  local before = folder and files.names(folder) or {}
  return function()
    for _, name in ipairs(folder and files.names(folder) or {}) do
      if folder and not tables.index_of(before, name) then
        fs.remove_tree(path.join(folder, name))
      end
    end
  end
end

--- The first back end that holds, or if `may_fall_short`, the one that falls least short.
---@param plan agentrun.Plan
---@param options sandbox.Options
---@param may_fall_short boolean
---@return agentrun.Box?, agentrun.Refusal[]
local function open_best(plan, options, may_fall_short)
  local names = { options.backend }
  if (options.backend or "auto") == "auto" then
    names = backends.automatic(system.platform)
  end
  local clear, refusals = clearing(options.folder), {}
  local best, fewest = nil, math.huge
  for _, name in ipairs(names) do
    local box, failure = open_one(name, plan, options)
    local lacking = box and shortfalls(box) or { failure }
    if box and not lacking[1] then
      return box, refusals
    elseif box then
      box:close()
      best, fewest = #lacking < fewest and name or best, math.min(#lacking, fewest)
    end
    refusals[#refusals + 1] = { backend = name, cause = lacking[1], is_gap = box ~= nil }
    clear()
  end
  return may_fall_short and best and open_one(best, plan, options) or nil, refusals
end

---@param plan agentrun.Plan
---@param mode agentrun.SandboxMode
---@param options sandbox.Options
---@param refusals agentrun.Refusal[]
---@return agentrun.Box?, string?
local function open_unconfined(plan, mode, options, refusals)
  local box, failure = open_one("none", plan, options)
  if not box then
    return nil, "cannot start commands: " .. failure
  end
  local why = refusals[1] and ": " .. refusals[1].cause or ""
  box.note = ("sandbox not running (--sandbox %s)%s"):format(mode, why)
  return box
end

--- Whoever asks for a container never gets the host instead, in any mode.
---@param plan agentrun.Plan
---@param mode agentrun.SandboxMode
---@param options sandbox.Options
---@return agentrun.Box?, string?
local function open_container(plan, mode, options)
  local box, failure = open_one(options.container.backend, plan, options)
  if box and (mode ~= "on" or not shortfalls(box)[1]) then
    return box
  elseif box then
    box:close()
  end
  return nil, "sandbox is not available: " .. (box and shortfalls(box)[1] or failure)
end

---@param plan agentrun.Plan
---@param mode agentrun.SandboxMode
---@param options? sandbox.Options
---@return agentrun.Box?, string?
function sandbox.open(plan, mode, options)
  options = options or {}
  if mode == "off" then
    return open_unconfined(plan, mode, options, {})
  elseif options.container then
    return open_container(plan, mode, options)
  elseif backends.can(options.backend).run_image then
    return nil, ("the %s back end cannot be used for this"):format(options.backend)
  end
  local box, refusals = open_best(plan, options, mode ~= "on")
  if box then
    box.refusals = refusals
    return box
  elseif mode == "relax" then
    return open_unconfined(plan, mode, options, refusals)
  end
  return nil, "sandbox is not available: " .. remedy.explain(refusals)
end

--- The mode that keeps a run's later sandboxes as strong as this one.
---@param box agentrun.Box
---@return agentrun.SandboxMode
function sandbox.mode_after(box)
  if not box.can.confine then
    return "off"
  end
  return shortfalls(box)[1] and "partial" or "on"
end

--- What an open sandbox does not hold, in sentences.
---@param box agentrun.Box
---@return string[]
function sandbox.notes(box)
  local gaps = tables.collect(tables.sorted_keys(box.gaps), function(promise)
    return box.gaps[promise]
  end)
  return tables.unique(tables.concat({ box.note }, gaps, box.caveats))
end

--- The machine's own kind of sandbox starts sooner, and an image need not have the tool. So only a
--- machine that has none gets another container.
---@param plan agentrun.Plan
---@param tool string
---@param container? container.Settings
---@return agentrun.Box?, string?
local function open_beside(plan, tool, container)
  local own, refusals = open_best(plan, {}, false)
  if own then
    return own
  end
  local advice = remedy.explain(refusals)
  if not container then
    return nil, ("%s needs a sandbox beside the container: %s"):format(tool, advice)
  end
  local unlimited =
    { backend = container.backend, image = container.image, pull = container.pull, path = {} }
  local box, failure = open_container(plan, "on", { container = unlimited })
  local tried = box and box:capture({ argv = { tool, "--version" }, timeout_ms = PROBE_MS })
  if not box or tried and tried.exit_code == 0 then
    return box, failure
  end
  box:close()
  local problem = "use an image that has %s, or give this machine's %s a sandbox: %s"
  return nil, problem:format(tool, tool, advice)
end

--- Which kind of sandbox to open.
---@class sandbox.Choice
---@field mode? agentrun.SandboxMode
---@field backend? string
---@field container? container.Settings

--- A sandbox for our own use of a program: no network, no home, and the workdir read-only.
---@param tool string
---@param request plan.Request
---@param choice sandbox.Choice
---@return agentrun.Box?, string?
function sandbox.for_tool(tool, request, choice)
  local plan = plans.make(tables.merge(request, { read_only = true }))
  plan.search_path = table.concat(tables.collect(plan.trusted_folders, fs.realpath), ":")
  if choice.container or backends.can(choice.backend).run_image then
    return open_beside(plan, tool, choice.container)
  end
  local mode, inherited = choice.mode, host.env.AGENTRUN_SANDBOX
  if not mode and (inherited == "off" or inherited == "relax") then
    mode = inherited
  end
  return sandbox.open(plan, mode or "on", { backend = choice.backend })
end

return sandbox
