-- A command in the sandbox that an agent would get, with its streams passed through. It has no
-- events, no record and no lock on the workdir.

local announce = require("agentrun.run.announce")
local approvals = require("agentrun.run.hosts")
local checkouts = require("agentrun.run.checkout")
local limits = require("agentrun.run.limits")
local relay = require("agentrun.run.relay")
local sandbox = require("agentrun.sandbox")
local tables = require("agentrun.base.tables")
local workspace = require("agentrun.run.workspace")

---@param run agentrun.RunState
---@param sentences? string[]
local function tell(run, sentences)
  for _, sentence in ipairs(sentences or {}) do
    run.log:stderr(("agentrun: %s\n"):format(sentence))
  end
end

---@param scope agentrun.Scope one that is configured
---@param argv string[]
---@return integer exit_code
return function(scope, argv)
  local run = scope --[[@as agentrun.RunState]]
  local values = run.config.values
  run.approvals = approvals.open(run)
  run.workspace = workspace.join(run)
  if not (run.workspace and run.workspace:has_limits()) then
    run.limits = limits.open(run)
  end
  local checkout = checkouts.new(run)
  checkout:open_sandbox(checkout:make_draft())
  run.stop:check()
  announce.show_plan(run, checkout, argv)
  if values.dry_run then
    return 0
  end

  local box = checkout.confined.box
  if values.sandbox == "relax" and run.sandbox_mode ~= "on" then
    tell(run, sandbox.notes(box))
  end
  tell(run, run.config.notes)
  tell(run, run.limits and run.limits.notes)
  local exit_code = relay.run(run, checkout.confined, argv, run.approvals)
  run.approvals:close()
  local effects = run.limits and run.limits:effects() or {}
  tell(run, tables.concat({ effects.memory }, { effects.pids }))
  -- The command's tree is gone, so we can tidy up while the kernel takes the sandbox down.
  box:dismiss()
  checkout:audit()
  checkout.scratch:clear()
  return exit_code
end
