-- The sandbox of macOS. It decides by path and has no network of its own, so the private places are
-- used where they lie, and the loopback is the host's.

local box = require("agentrun.sandbox.box")
local core = require("agentrun.core.sandbox")
local in_place = require("agentrun.sandbox.in_place")
local path = require("agentrun.base.path")
local profile = require("agentrun.sandbox.seatbelt.profile")

local LOOPBACK = "Seatbelt cannot tell the sandbox's servers from the host's, "
  .. "so a server on the loopback works only on a port that --host-port names"

---@param plan agentrun.Plan
---@param options sandbox.Options
---@return agentrun.Box?, string?
local function open(plan, options)
  local placed, message = in_place(plan, options.folder)
  if not placed then
    return nil, message
  end
  local opened, failure = core.open({
    backend = "seatbelt",
    workdir = plan.workdir,
    rules = {},
    options = { profile(placed.rules, plan.workdir, options.host_ports or {}) },
  })
  if not opened then
    return nil, failure
  end
  local fields = {
    core = opened,
    home = placed.home,
    tmp = placed.tmp,
    state_dir = placed.state_dir,
    shares_loopback = true,
    caveats = { LOOPBACK },
    -- zsh, Claude Code and the stubs of Apple's developer tools do not heed TMPDIR.
    env = {
      CLAUDE_CODE_TMPDIR = placed.tmp,
      TMPPREFIX = path.join(placed.tmp, "zsh"),
      xcrun_db = path.join(placed.tmp, "xcrun_db"),
    },
  }
  return (box.new(fields))
end

---@type agentrun.Backend
return {
  can = { confine = true },
  open = open,
}
