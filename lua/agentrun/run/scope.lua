-- What any command needs in order to start scripts and processes: somewhere to say things, a way to
-- stop, and one proper ending whatever happens. `show`, `trust` and `doctor` need no more; a run
-- adds its own parts in run/init.lua.

local async = require("agentrun.base.async")
local closers = require("agentrun.base.closers")
local config = require("agentrun.config")
local console = require("agentrun.base.console")
local failure = require("agentrun.base.failure")
local fd = require("agentrun.core.fd")
local findings = require("agentrun.verdict.findings")
local ledger = require("agentrun.events.ledger")
local log = require("agentrun.run.log")
local output = require("agentrun.report.output")
local publisher = require("agentrun.report.output.publisher")
local redact = require("agentrun.base.text.redact")
local secrets = require("agentrun.base.text.secrets")
local stop = require("agentrun.run.stop")
local system = require("agentrun.core.system")
local workers = require("agentrun.run.workers")

local scope = {}

--- With fewer, a file that could not be opened might pass for one that is not there.
local SPARE_DESCRIPTORS = 100

--- A command line, parsed.
---@class agentrun.Request
---@field given table<string, any> the options as they were typed, by key
---@field groups string[] the groups of options that the command takes
---@field runtime? string
---@field operands? string[] the words before `--` that are no options
---@field args string[] what followed `--`
---@field earlier? agentrun.Earlier the run that it continues
---@field branch_tip? string where the branch must be, which is then advanced
---@field mistake? string why it could not be parsed
---@field [string] any the command's own arguments

---@class agentrun.Scope
---@field request agentrun.Request
---@field started_ms integer
---@field config agentrun.Configuration once `configure` has returned
---@field redactor agentrun.Redactor
---@field ledger agentrun.Ledger keeps account of the events, and hands them to the publisher
---@field publisher agentrun.Publisher
---@field outputs agentrun.Outputs
---@field log agentrun.Log
---@field findings agentrun.Findings
---@field stop agentrun.Stop
---@field workers agentrun.Workers
---@field closers agentrun.Closers
local Scope = {}
Scope.__index = Scope

--- Reads the configuration, and masks the secrets among its variables.
---@return agentrun.Configuration
function Scope:configure()
  if self.request.mistake then
    failure.raise("usage", "%s", self.request.mistake)
  end
  if not fd.has_spare(SPARE_DESCRIPTORS) then
    local problem = "fewer than %d more files can be opened; raise the limit with ulimit -n"
    failure.raise("sandbox", problem, SPARE_DESCRIPTORS)
  end
  local project = config.discover(self.request.given, self.workers:starter())
  self.outputs.project_root = project.tree.root
  self.config = config.settle(project, self.request.groups)

  local script_paths = {}
  for index, script in ipairs(self.config.scripts) do
    script.worker.allowance_ms, script_paths[index] = self.config.values.check_timeout, script.path
  end
  self.outputs:spare_inputs(self.config.values, script_paths)
  for _, variable in ipairs(self.config.variables) do
    for _, secret in ipairs(secrets.maskable(variable.name, variable.value)) do
      self.redactor:add(secret)
    end
    for _, secret in ipairs(secrets.private(variable.name, variable.value)) do
      self.redactor:withhold(secret, variable.name)
    end
  end
  return self.config
end

--- Runs steps, and turns whatever they raise into a finding.
---@param steps function
---@param ... any their arguments
---@return boolean completed
---@return any result
function Scope:attempt(steps, ...)
  local completed, outcome = xpcall(steps, failure.trace, ...)
  if completed then
    return true, outcome
  elseif failure.is(outcome, failure.HALTED) then
    return false
  elseif not failure.is(outcome) then
    self.log:stderr(("agentrun: internal error: %s\n"):format(outcome))
    local detail = "internal error in agentrun: " .. outcome:match("[^\n]*")
    self.stop:halt({ status = "failed", reason = "crashed", detail = detail })
    return false
  end
  -- Once the run has started, it is too late to reject it; and no hook can lift what went wrong.
  local status = self.ledger.run.runtime and "failed" or "rejected"
  local reason = outcome.code == failure.SYSTEM and "setup" or outcome.code
  self.stop:halt({ status = status, reason = reason, detail = outcome.detail })
  return false
end

--- Is done once the run is past its deadline or is interrupted.
---@return async.Future
function Scope:hurry()
  local timeout_ms = self.config and self.config.values.timeout
  return async.spawn(function()
    if timeout_ms and not self.stop.halted.done then
      self.stop.halted:within(self.started_ms + timeout_ms - system.monotonic_ms())
    elseif self.findings:decide().status ~= "timeout" then
      self.stop.interrupted:await()
    end
  end)
end

--- Closes everything and waits for the reader, but not for ever if there is a reason to hurry.
---@param exit_code integer
---@return integer
function Scope:leave(exit_code)
  self.closers:close()
  local is_written = console.flush(self:hurry(), console.PATIENCE_MS)
  local loss = console.loss()
  if loss then
    console.err(("agentrun: cannot write the output: %s\n"):format(loss))
  end
  if exit_code == 0 and (loss or not is_written) then
    return 1
  end
  return exit_code
end

---@param request agentrun.Request
---@return agentrun.Scope
function scope.new(request)
  local self = setmetatable({
    request = request,
    started_ms = system.monotonic_ms(),
    redactor = redact.new(),
    closers = closers.new(),
  }, Scope)
  self.publisher = publisher.new(function(message)
    self.stop:fail_script(message)
  end)
  self.outputs = output.new(self.publisher, self.started_ms)
  self.outputs:spare_inputs(request.given, request.operands or {})
  self.ledger = ledger.new(function(event)
    self.publisher:emit(event)
  end)
  self.findings = findings.new(self.redactor)
  self.stop = stop.new(self.findings)
  self.ledger.halted = self.stop.halted
  self.log = log.new(self.ledger, self.publisher, self.redactor)
  self.workers = workers.new(self.log, self.stop, self.closers)
  return self
end

return scope
