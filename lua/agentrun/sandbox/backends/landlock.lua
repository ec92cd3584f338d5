-- Landlock and seccomp, for where there are no namespaces. Landlock can only add rights to a
-- folder, so what the plan holds back inside a writable one is a gap, unless that can be split.

local box = require("agentrun.sandbox.box")
local core = require("agentrun.core.sandbox")
local files = require("agentrun.base.files")
local fs = require("agentrun.core.fs")
local host = require("agentrun.base.host")
local in_place = require("agentrun.sandbox.in_place")
local path = require("agentrun.base.path")
local splits = require("agentrun.sandbox.splits")
local tables = require("agentrun.base.tables")

local SHARED_MEMORY = "/dev/shm"
local ABI_REFER, ABI_SCOPES = 2, 6

local SHARING = "under Landlock, the host's process list and command lines can be read, "
  .. "and its programs can reach the sandbox's servers"
local UNPROTECTED = "Landlock cannot make a path in the workdir read-only, "
  .. "so a change to a protected one is undone afterwards and fails the run"

--- The variable can only lower it, which shows how an older kernel would do.
---@return integer
local function usable_abi()
  local offered = core.landlock_abi()
  local cap = math.tointeger(tonumber(host.env.AGENTRUN_LANDLOCK_ABI or "") or offered)
  return math.min(offered, cap or offered)
end

---@param rule core.Rule
---@param writable string
---@param options sandbox.Options
---@return string
local function exposure(rule, writable, options)
  local remedy = "move it out of there"
  if options.folder and path.within(options.folder, rule.path) then
    remedy = "set TMPDIR to a folder outside"
  elseif files.is_folder(rule.path) then
    remedy = "deny the files in it instead, or move it out of there"
  elseif options.folder then
    remedy = "set TMPDIR to a folder outside it on the same mount, or move it out of there"
  end
  return ("Landlock cannot hide %s inside the writable %s; %s"):format(rule.path, writable, remedy)
end

---@param plan agentrun.Plan
---@param rules core.Rule[]
---@param options sandbox.Options
---@param is_hidden table<string, boolean> by splitting the folders above it
---@return table<string, string>
local function gaps_of(plan, rules, options, is_hidden)
  local gaps = {}
  ---@type core.Rule[]
  local writable = tables.collect(rules, function(rule)
    return rule.intent == "write" and rule
  end)
  for _, rule in ipairs(rules) do
    local outer = rule.intent ~= "write"
      and tables.find(writable, function(other)
        return path.within(rule.path, other.path)
      end)
    if outer and (rule.intent == "protect" or tables.index_of(plan.harmless or {}, rule.path)) then
      gaps.protected = UNPROTECTED
    elseif outer and rule.intent == "read" then
      local message = "Landlock cannot keep %s read-only inside the writable %s; allow less"
      gaps.writes = message:format(rule.path, outer.path)
    elseif outer and not is_hidden[rule.path] then
      -- The broker keeps the host's sockets out of reach wherever they are.
      local is_socket = (fs.lstat(rule.path) or {}).type == "socket"
      gaps.reads = gaps.reads or not is_socket and exposure(rule, outer.path, options) or nil
    end
  end
  return gaps
end

--- /dev holds the user's terminals. Shared memory cannot be made private, and programs need it for
--- their locks, so it is granted while there is nothing of the host's in it.
---@param plan agentrun.Plan
---@param options sandbox.Options
---@return core.Rule[]
local function device_rules(plan, options)
  local is_free = options.folder
    and not plan.rules:governing(SHARED_MEMORY)
    and not files.names(SHARED_MEMORY)[1]
  return {
    { intent = "hide", path = "/dev" },
    is_free and { intent = "write", path = SHARED_MEMORY } or nil,
  }
end

--- Without the broker, only Landlock's own rules hold.
---@param fields table
---@param failure string
---@param abi integer
local function do_without_broker(fields, failure, abi)
  fields.keeps_journal = false
  fields.gaps.network = failure
    .. ", so Landlock leaves the network open, and the modes and times of files; "
    .. "run agentrun outside whatever brokers or restricts it"
  if abi < ABI_SCOPES then
    fields.gaps.processes = "this Landlock lets signals reach the user's other processes"
  end
end

---@param plan agentrun.Plan
---@param options sandbox.Options
---@return agentrun.Box?, string?
local function open(plan, options)
  local abi = usable_abi()
  if abi < 1 then
    return nil, "this kernel has no Landlock"
  end
  local placed, message = in_place(plan, options.folder)
  if not placed then
    return nil, message
  end
  local words = { "--abi", tostring(abi) }
  for _, port in ipairs(options.host_ports or {}) do
    words = tables.concat(words, { "--port", tostring(port) })
  end
  for _, name in ipairs(plan.absent or {}) do
    words = tables.concat(words, { "--absent", name })
  end
  if options.journal then
    words = tables.concat(words, { "--journal", options.journal })
  end
  local split = splits.choose(plan, placed.rules, options.folder)
  ---@param more string[]
  local function launch(more)
    return core.open({
      backend = "landlock",
      workdir = plan.workdir,
      rules = tables.concat(placed.rules, device_rules(plan, options)),
      options = tables.concat(words, more),
    })
  end

  local fields = {
    home = placed.home,
    tmp = placed.tmp,
    state_dir = placed.state_dir,
    shares_loopback = true,
    keeps_journal = true,
    gaps = gaps_of(plan, placed.rules, options, split.hidden),
    caveats = {
      SHARING,
      abi < ABI_REFER and "this Landlock refuses to rename a file into another folder" or nil,
    },
  }
  fields.core, message = launch(split.words)
  if message and message:find("^cannot broker") then
    fields.gaps = gaps_of(plan, placed.rules, options, {})
    do_without_broker(fields, message, abi)
    fields.core, message = launch({ "--no-broker" })
  end
  return fields.core and box.new(fields), message
end

---@type agentrun.Backend
return {
  can = { confine = true },
  open = open,
}
