-- --branch through a run: what is refused beforehand, the work that is kept, and its delivery.

local drafting = require("agentrun.run.drafting")
local failure = require("agentrun.base.failure")
local git_keeping = require("agentrun.run.git_keeping")
local lazy_require = require("agentrun.base.lazy_require")
local path = require("agentrun.base.path")
local shell = require("agentrun.base.text.shell")
local single_commit = require("agentrun.run.branch.single_commit")
local some_of = require("agentrun.base.text.some_of")
local tables = require("agentrun.base.tables")
local usage = require("agentrun.events.usage")
local works = require("agentrun.project.branch.work")

local agent_commits = lazy_require("agentrun.project.branch.commits")
local branch = lazy_require("agentrun.project.branch")
local from_record = lazy_require("agentrun.run.branch.from_record")
local messages = lazy_require("agentrun.project.branch.message")
local stages = lazy_require("agentrun.project.branch.stage")
local vet = lazy_require("agentrun.run.branch.vetting")

local branches = {}

local DELIVERED = { finished = true, review = true }
local CHUNK_BYTES = 256 << 10

---@class agentrun.BranchRun
---@field base string the commit that the work starts from
---@field package run agentrun.RunState
---@field package job agentrun.Job
---@field package target branch.Target
---@field package site branch.Site once there is a draft
---@field package stage branch.Stage
---@field package start string the tree or commit that the agent finds
---@field package is_stray table<string, true> what the sandbox has put in the draft
---@field package was_ignored table<string, true> the user's files and folders, before the setup
---@field package snapshot project.Snapshot of what the agent finds
---@field package is_kept? boolean the record has the latest work
---@field package own? branch.AgentCommits
---@field package objection? string to the agent's own commits
local BranchRun = {}
BranchRun.__index = BranchRun

---@param context project.Context
---@param draft project.Draft in which nothing has run yet
function BranchRun:attach(context, draft)
  local record = self.run.history
  local problem = "--branch keeps its work in the history, which cannot be written; "
    .. "set XDG_STATE_HOME to a folder with room"
  failure.unless("setup", record, problem)
  self.site = {
    root = draft.root,
    base = self.base,
    tip = self.target.tip,
    name = self.target.name,
    run_folder = assert(record).folder,
  }
  self.stage = stages.new(context, self.site)
end

--- Call it before the setup commands.
function BranchRun:expect_setup()
  local stage <close> = self.stage
  self.is_stray = tables.set(stage:stray_names())
  self.was_ignored = tables.set(stage:ignored_names())
end

--- Whether git has ignored a path, before the setup or since.
---@package
---@param name string from the repository's root
---@return boolean
function BranchRun:is_ignored(name)
  local file, snapshot = path.join(self.stage.root, name), self.snapshot
  return path.is_listed(name, self.was_ignored)
    or path.within(file, snapshot.workdir) and snapshot.ignores:is_ignored(file, false)
end

--- The checks see what the setup has left, so what git does not ignore of that is committed too.
---@package
function BranchRun:note_setup()
  local stage = self.stage
  local names = tables.collect(stage:stray_names(), function(name)
    return not (self.is_stray[name] or self:is_ignored(name)) and name
  end) --[[@as string[] ]]
  if not names[1] then
    return
  end
  self.start = stage:tree_with(self.base, names)
  for _, name in ipairs(names) do
    local file <close> = stage:open_file(name)
    if file and self.run.redactor:finds_in(file:lines(CHUNK_BYTES)) then
      local problem =
        "the setup has left a secret in %s, which would be committed; have git ignore it"
      failure.raise("setup", problem, name)
    end
  end
  local message = "the branch will also hold what the setup has changed: " .. some_of(names)
  self.run.log:notice("info", "branch", message)
end

--- Call it once the setup is over.
---@param snapshot project.Snapshot
function BranchRun:mark_start(snapshot)
  local stage <close> = self.stage
  self.snapshot = snapshot
  local closed = stage:closed_places()
  if closed[1] then
    local message = "a branch can take no change to a submodule or a filtered file (%s); "
      .. "if the task needs one, stop and use --copy"
    self.run.log:notice("info", "branch", message:format(some_of(closed)))
  end
  if self.run.config.values.setup[1] then
    self:note_setup()
  end
  if stage.parent ~= stage.base then
    stage:check_out_parent()
  end
end

---@package
---@param text string
---@return string
function BranchRun:signed_off(text)
  local run = self.run
  return messages.with_trailers(text, {
    runtime = self.job.runtime.name,
    model = run.config.values.model or usage.main_model(run.ledger.run.usage),
    run = assert(run.id),
  })
end

--- What it takes to commit the work as things stand, be it in another process.
---@return branch.Terms
function BranchRun:terms()
  local run = self.run
  local text = messages.summary(
    run.redactor:text(self.job.prompt),
    run.redactor:text(run.ledger.run.result or "")
  )
  return {
    site = self.site,
    store = self.stage.context.store,
    start = self.start,
    was_ignored = tables.sorted_keys(self.was_ignored),
    message = self:signed_off(text),
  }
end

---@package
---@param measured project.Changes
---@return true
function BranchRun:commit(measured)
  local stage <close> = self.stage
  local tree = single_commit.keep(stage, self:terms(), measured, self.run.redactor)
  self.is_kept = true
  self.own, self.objection =
    failure.attempt("keep the agent's commits", agent_commits.read, stage, tree)
  return true
end

--- Keeps the tree that is about to be judged, before any check can change it.
---@param measured project.Changes
function BranchRun:keep(measured)
  self.is_kept, self.own, self.objection = false, nil, nil
  works.drop(assert(self.run.history).folder)
  if measured.leaks[1] then
    return -- That has failed the run, and the record has the patch with the secret masked.
  end
  local _, message = failure.attempt("commit the work", self.commit, self, measured)
  if message then
    local advice = ("The work is kept as a patch: agentrun diff %s shows it."):format(self.run.id)
    self:fail(message, advice)
  end
end

---@package
---@param detail string
---@param advice string
function BranchRun:fail(detail, advice)
  local finding = { status = "failed", reason = "delivery", detail = detail, advice = advice }
  self.run.findings:add(tables.merge(finding, { fixed = true }))
end

--- Puts the agent's own commits in place of the single one, if nothing speaks against them.
---@package
---@param policies agentrun.OwnedPolicy[]
function BranchRun:prefer_own(policies)
  local stage <close>, own, objection = self.stage, self.own, self.objection
  local refusal = own
    and vet(self.run, policies, own, function(name)
      return self:is_ignored(name)
    end)
  if refusal then
    objection = "cannot keep the agent's commits: " .. refusal
  elseif own then
    local steps = tables.collect(own.steps, function(step)
      return { tree = step.tree, message = self:signed_off(messages.inert(step.message)) }
    end)
    objection =
      select(2, failure.attempt("keep the agent's commits", stage.keep, stage, steps, true))
  end
  if objection then
    self.run.log:notice("info", "branch", objection .. "; the work is one commit")
  end
end

--- Makes the branch if the verdict allows it. Nothing may be running.
---@param policies agentrun.OwnedPolicy[]
function BranchRun:deliver(policies)
  local run, target = self.run, self.target
  if not self.is_kept then
    return
  elseif not run.stop.interrupted.done then
    self:prefer_own(policies)
  end
  run.publisher:settle()
  if run.request.branch_later then
    return
  end
  local command = ("agentrun apply %s --branch %s"):format(run.id, shell.quote(target.name))
  if not DELIVERED[run.findings:decide().status] then
    run.log:notice("info", "branch", "no branch is made, but the work is kept for " .. command)
    return
  end
  local options = { open_box = target.open_box }
  local past = { id = run.id, folder = assert(run.history).folder }
  local made, message = from_record(past, target.name, options)
  if made then
    run.log:emit("delivery", made)
  else
    self:fail(
      assert(message),
      ("The work is kept. Mend that, or change the name, and run %s."):format(command)
    )
  end
end

--- Rejects a run whose branch could not be made.
---@param run agentrun.RunState
---@param job agentrun.Job
---@return agentrun.BranchRun? nil without --branch
function branches.open(run, job)
  local config, request = run.config, run.request
  local values, repository = config.values, config.repository
  if not values.branch then
    return nil
  elseif not repository or repository.root ~= config.tree.root then
    failure.raise("usage", "--branch needs a git repository, and %s is not in one", config.workdir)
  end
  failure.unless("usage", not values.read_only, "--branch needs changes; drop --read-only")
  failure.unless(
    "usage",
    not values.no_history,
    "--branch keeps its work in the history; drop --no-history"
  )
  local target = {
    repository = assert(repository),
    name = values.branch,
    tip = request.branch_tip,
    open_box = function(paths)
      return git_keeping.tool_box(run, config.tree.root, paths)
    end,
  }
  local revision = request.branch_from or drafting.selection(config).revision or "HEAD"
  local doing = "make the branch " .. values.branch
  local base = failure.unless("usage", failure.attempt(doing, branch.expect, target, revision))
  local self = { run = run, job = job, target = target, base = base, start = base }
  self.is_stray, self.was_ignored = {}, {}
  return setmetatable(self, BranchRun)
end

return branches
