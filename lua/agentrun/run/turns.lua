-- Runs that can change one folder take turns in it. A conversation gives up its turn while it waits
-- for a prompt. Runs on terminals work side by side, where their guards allow it.

local absence = require("agentrun.project.absence")
local claims = require("agentrun.project.claims")
local clocks = require("agentrun.run.clocks")
local company = require("agentrun.project.undo.company")
local failure = require("agentrun.base.failure")
local lock = require("agentrun.base.lock")
local path = require("agentrun.base.path")
local system = require("agentrun.core.system")
local tables = require("agentrun.base.tables")

local turns = {}

local WAITED = "waited for %s, which was working in %s; a run with --copy needs no wait"
local COPIED = "%s is working in %s, so the copy may hold half of its changes"
local JOINED = "%s is working here too; what it changes from now on counts among this run's changes"
local CANNOT_JOIN = "%s is working here, and this run's sandbox cannot guard the folder beside "
  .. "another; leave that run first, or pass --copy"
local SHARED = "%s has changed %s after this run did; the changes of both count as this run's"

---@class agentrun.Turn
---@field package run agentrun.RunState
---@field package claim? project.Claim nil if the run takes no turns
---@field package absence? project.Absence
---@field package is_git_private? boolean
---@field package shared_record? string its record's folder, if it can have company
---@field package had_company? boolean
---@field package untold? string[] a notice's level and message, until the run has started
local Turn = {}
Turn.__index = Turn

--- Halts the run if --timeout runs out first.
---@package
---@param tell fun(other: project.Claimant) is called once for each that is waited for
---@param cancelled? async.Future
---@return boolean
function Turn:wait(tell, cancelled)
  local run, claim, last = self.run, assert(self.claim), nil
  local timeout_ms = run.config.values.timeout
  local deadline_ms = run.stop.deadline_ms or timeout_ms and system.monotonic_ms() + timeout_ms
  local is_ours = lock.wait(function()
    local is_taken, other = claim:try()
    if other and other.who ~= last then
      last = other.who
      tell(other)
    end
    return is_taken
  end, deadline_ms, { run.stop.halted, cancelled })
  if not (is_ours or run.stop.halted.done or cancelled and cancelled.done) then
    local finding = clocks.timeout_finding(run.config, "timeout")
    finding.detail = ("%s while waiting for %s"):format(finding.detail, last or "another run")
    run.stop:halt(finding)
  end
  return is_ours
end

--- Waits for the run's first turn, if it is one that takes turns.
---@param run agentrun.RunState
---@return agentrun.Turn
function turns.take(run)
  local self, config = setmetatable({ run = run }, Turn), run.config
  if not run.id or config.values.dry_run or config.values.read_only then
    return self
  elseif config.values.copy then
    local is_of_commit = config.values.revision or config.values.branch
    local other = not is_of_commit and claims.worker_in(config.work_root)
    self.untold = other and { "warning", COPIED:format(other.who, other.workdir) } or nil
    return self
  end
  local claim, message = claims.open(config.work_root, "run " .. run.id)
  if not claim then
    self.untold = { "warning", "other runs are not kept out of the workdir: " .. message }
    return self
  end
  self.claim = run.closers:own(claim)
  claim.seeks_company = config.values.interactive and not config.values.no_history
  self:wait(function(other)
    run.log:stderr(("agentrun: %s\n"):format(claims.describe_wait(other)))
    self.untold = { "info", WAITED:format(other.who, other.workdir) }
  end)
  run.stop:check()
  for _, other in ipairs(claim.company or {}) do
    failure.unless("setup", company.note_beside(other.record_folder, claim.who))
  end
  return self
end

--- Call it once the run has started.
function Turn:announce()
  if self.untold then
    self.run.log:notice(self.untold[1], "workdir", self.untold[2])
  end
end

--- Call it once the run has its record and its sandbox.
---
--- A guard that only repairs afterwards allows no company: the later run would take what the
--- other's agent has planted for the user's own, and put it back.
---@param record_folder string
---@param prevents_all boolean whether this run's guards leave nothing to repair
function Turn:join(record_folder, prevents_all)
  self.shared_record = prevents_all and self.claim and self.claim.seeks_company and record_folder
    or nil
  for _, other in ipairs(self.claim and self.claim.company or {}) do
    failure.unless("setup", prevents_all, CANNOT_JOIN:format(other.who))
    failure.unless("setup", company.note_beside(record_folder, other.who))
    failure.unless("setup", company.note_joined(record_folder, other.record_folder))
    self.untold = { "warning", JOINED:format(other.who) }
  end
end

--- Until `review`, lets the next run on a terminal open at once.
function Turn:take_company()
  if self.shared_record then
    self.claim:take_company(self.shared_record)
  end
end

--- Call it when an audit has found something, which a later run's snapshot may hold.
function Turn:note_repair()
  if self.shared_record then
    company.note_repair(self.shared_record)
  end
end

--- Who has worked beside this run, in words.
---@return string?
function Turn:company()
  return self.shared_record and company.beside(self.shared_record)
end

--- Call it with each new snapshot.
---@param baseline project.Baseline
---@param is_git_private boolean
function Turn:watch(baseline, is_git_private)
  self.absence, self.is_git_private = self.claim and absence.new(baseline), is_git_private
end

---@package
---@param step fun(away: project.Absence)
---@return boolean done
function Turn:attempt(step)
  local _, message = failure.attempt("tell this run's changes from others'", step, self.absence)
  if message then
    self.run.stop:halt({ status = "failed", reason = "protected", detail = message })
  end
  return not message
end

--- Whether another run may be at work.
---@return boolean
function Turn:is_away()
  return self.absence ~= nil and self.absence.left ~= nil
end

--- Tells the conversations that are idle here what this turn has changed.
function Turn:tell_others()
  if self.absence and self.claim.state == "working" then
    self:attempt(function(away)
      self.claim:tell_idle(function()
        return away:own_changes(away.left)
      end)
    end)
  end
end

--- Lets other runs work until `come_back`.
function Turn:leave()
  if self.absence and not self:is_away() and self:attempt(self.absence.leave) then
    self:tell_others()
    self.claim:become("idle")
  end
end

---@package
function Turn:catch_up()
  self:attempt(function(away)
    for _, name in ipairs(away:come_back(self.claim:take_news(), self.is_git_private)) do
      local shown = path.relative(name, self.claim.workdir)
      self.run.log:notice("warning", "workdir", SHARED:format(away.shared[name], shown))
    end
  end)
end

--- Takes the turn again, if that needs no wait.
---@return boolean
function Turn:try_come_back()
  if self:is_away() and (self.claim.state == "working" or self.claim:try()) then
    self:catch_up()
  end
  return not self:is_away()
end

--- Waits for the turn.
---@param cancelled? async.Future
---@return boolean
function Turn:come_back(cancelled)
  local function tell(other)
    self.run.log:notice("warning", "workdir", claims.describe_wait(other))
  end
  if self:is_away() and (self.claim.state == "working" or self:wait(tell, cancelled)) then
    self:catch_up()
  end
  return not self:is_away()
end

--- For a run that had to end while another works: which paths it had changed when it left.
---@return (fun(name: string): boolean)?
function Turn:own_paths()
  local left = self.absence and self.absence.left
  return left and function(name)
    return (left[name] or left[name .. "/"]) ~= nil
  end
end

---@package
function Turn:review_company()
  local beside = not self.had_company and self:company()
  if beside then
    self.had_company = true
    local detail = beside .. " worked here at the same time, and the changes may hold its work too"
    self.run.findings:add({ status = "review", reason = "shared", detail = detail, fixed = true })
  end
end

--- A patch that holds another run's work must not pass for this one's.
---@param changes agentrun.Change[]
function Turn:review(changes)
  if self.shared_record then
    self.claim:refuse_company()
  end
  self:review_company()
  local shared = tables.collect(self.absence and changes or {}, function(change)
    local other = self.absence.shared[path.join(self.claim.workdir, change.path)]
    return other and not change.ignored and ("%s (%s)"):format(change.path, other)
  end)
  if shared[1] then
    local detail = "another run changed the same files, and the changes hold its work too: "
      .. table.concat(shared, ", ")
    self.run.findings:add({ status = "review", reason = "shared", detail = detail, fixed = true })
  end
end

--- Nothing of the run's may change the workdir after this.
function Turn:finish()
  if self.claim then
    self:review_company() -- One who was let in just before `review` may have said so only since.
    self:tell_others()
    self.claim:close()
  end
end

return turns
