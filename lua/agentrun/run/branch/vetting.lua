-- Whether the agent's own commits may be kept. The policies have judged where those lead; but a
-- branch also publishes their messages, and whatever one commit added and a later one took away.

local access = require("agentrun.verdict.access")
local judge = require("agentrun.verdict.judge")
local judging = require("agentrun.run.judging")
local path = require("agentrun.base.path")
local secrets = require("agentrun.base.text.secrets")
local tables = require("agentrun.base.tables")

--- Pointers to content that only the draft had: a large file's, and a submodule's.
local POINTERS = { "%f[^\n%z]oid sha256:%x+", "%f[^\n%z]Subproject commit %x+" }

---@param run agentrun.RunState
---@param text string
---@return boolean
local function holds_secret(run, text)
  text = text:gsub("%z", "") -- Without its NULs, UTF-16 is plain text.
  return run.redactor:text(text) ~= text or secrets.find(text) ~= nil
end

--- The run's changes, and the files that only its commits have touched.
---@param run agentrun.RunState
---@param passing branch.Passing[]
---@return agentrun.Change[]
local function all_changes(run, passing)
  local config, changes, is_listed = run.config, tables.concat(run.ledger.run.changes), {}
  for _, change in ipairs(changes) do
    is_listed[change.path] = true
  end
  for _, file in ipairs(passing) do
    local name = path.route(path.join(config.tree.root, file.path), config.workdir)
    if not is_listed[name] then
      is_listed[name] = true
      table.insert(changes, { path = name, kind = "modified", added_lines = 0, removed_lines = 0 })
    end
  end
  return changes
end

--- Shows the policies the commits as one change. One that needs the files, which are gone, cannot
--- clear them.
---@param run agentrun.RunState
---@param policies agentrun.OwnedPolicy[]
---@param commits branch.AgentCommits
---@return agentrun.OwnedPolicy?
local function first_to_refuse(run, policies, commits)
  local case, needs_files = judging.case(run), false
  case.summary = tables.merge(case.summary, {
    changes = all_changes(run, commits.passing),
    checks = tables.concat(case.summary.checks), -- A new list has the whole run sent anew.
  })
  local mask = run.redactor:stream(secrets.MARK)
  local shown = mask(commits.patch) .. mask()
  run.workers:offer(access.replayed(function()
    return shown
  end, function()
    needs_files = true
  end))
  return tables.find(policies, function(policy)
    return policy.asks or not judge.passes(case, policy) or needs_files
  end)
end

--- Call it after the verdict, as scripts lose their view of the workdir.
---@param run agentrun.RunState
---@param policies agentrun.OwnedPolicy[]
---@param commits branch.AgentCommits
---@param is_ignored fun(name: string): boolean
---@return string? objection
return function(run, policies, commits, is_ignored)
  for _, step in ipairs(commits.steps) do
    if holds_secret(run, step.message) then
      return "a message holds a secret"
    end
  end
  for _, file in ipairs(commits.passing) do
    if holds_secret(run, file.path .. "\n" .. file.text) then
      return "one holds a secret, in " .. file.path
    elseif is_ignored(file.path) then
      return ("one holds %s, which git ignores"):format(file.path)
    elseif file.text:find(POINTERS[1]) or file.text:find(POINTERS[2]) then
      return ("one points to a version of %s that is gone"):format(file.path)
    end
  end
  local policy = commits.passing[1] and first_to_refuse(run, policies, commits)
  return policy and ("the policy %s does not pass all that they hold"):format(policy.name)
end
