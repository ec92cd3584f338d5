--- Takes out of a record what the user did while the run went on, as far as that is known.
local git = require("agentrun.project.git.tools")
local paths = require("agentrun.base.path")
local quote = require("agentrun.project.git.quote")
local tables = require("agentrun.base.tables")

local CLOSED, COMMITTED = "the agent could not write it", "you committed it like this"
local MOVED = "you moved it"
local BOTH = "during the run, %s was also moved from outside the sandbox, as by a commit of yours, "
  .. "which would be taken back with the agent's"

--- In a git folder, these go with HEAD.
local WITH_HEAD = { "^index$", "^logs/HEAD$", "^[%u_]+$", "^rebase%-", "^sequencer" }

---@alias undo.AskGit fun(repository: undo.Repository, command: git.Command): string?

---@class undo.Sparing
---@field record undo.Record what is left to take back
---@field spared { path: string, why: string }[]
---@field conflicts string[]
---@field package reasons table<string, string|true> by path; true needs no mention
local Sparing = {}
Sparing.__index = Sparing

--- Spares the files that the user's commits have changed, and that still are as committed.
---@package
---@param repository undo.Repository
---@param from string?
---@param ask_git undo.AskGit
function Sparing:spare_committed(repository, from, ask_git)
  local to = repository.before.commit
  if not (from and to and (from .. to):find("^%x+$")) then
    return
  end
  local function differing(...)
    local diff = { "diff", "--name-status", "-z", "--no-renames", "--ignore-submodules", ... }
    diff.env = { GIT_WORK_TREE = repository.root, GIT_OPTIONAL_LOCKS = "0" }
    local listed, status_of = ask_git(repository, git.command(repository.git_dir, diff)), {}
    for status, name in (listed or ""):gmatch("(%u)\0([^\0]+)\0") do
      status_of[paths.join(repository.root, name)] = status
    end
    return listed and status_of
  end
  local committed, edited = differing(from, to, "--"), differing(to, "--")
  if not (committed and edited) then
    return
  end
  for _, step in ipairs(assert(self.record.steps)) do
    local status = not (step.is_folder or edited[step.path]) and committed[step.path]
    if status and (status == "D") == (step.after == nil) then
      self.reasons[step.path] = COMMITTED
    end
  end
end

--- Makes the user's HEAD the one to go back to.
---@package
---@param repository undo.Repository
function Sparing:spare_head(repository)
  repository.before = repository.after
  self.reasons[repository.git_dir .. "/HEAD"] = MOVED
  for _, step in ipairs(assert(self.record.steps)) do
    local name = paths.relative(step.path, repository.git_dir)
    for _, pattern in ipairs(WITH_HEAD) do
      if name and name:find(pattern) then
        self.reasons[step.path] = self.reasons[step.path] or true
      end
    end
  end
end

---@package
---@param repository undo.Repository
---@param head undo.MovedHead?
---@param ask_git undo.AskGit
---@return undo.Repository
function Sparing:sort_repository(repository, head, ask_git)
  repository = tables.merge(repository)
  if head and head.by == "both" then
    local inner = paths.relative(repository.root, self.record.workdir) or "."
    table.insert(self.conflicts, BOTH:format(inner == "." and "HEAD" or "HEAD in " .. quote(inner)))
  elseif head then
    if head.by == "user" then
      self:spare_head(repository)
    end
    self:spare_committed(repository, head.from, ask_git)
  end
  return repository
end

--- A ref that is checked out still guards against a later move.
---@package
---@param ref undo.Ref
---@return undo.Ref?
function Sparing:sort_ref(ref)
  if ref.before == ref.after or not self.reasons[ref.folder .. "/" .. ref.name] then
    return ref
  end
  table.insert(self.spared, { path = ref.name, why = MOVED })
  return ref.is_checked_out and tables.merge(ref, { before = ref.after })
end

---@package
---@param step undo.Step
---@param closed string[]
---@return undo.Step?
function Sparing:sort_step(step, closed)
  local is_closed = (step.role == "file" or step.role == "ignored")
    and tables.find(closed, function(path)
      return paths.within(step.path, path)
    end)
  local why = is_closed and CLOSED or self.reasons[step.path]
  if type(why) == "string" and not step.is_folder and step.role ~= "git" then
    table.insert(self.spared, { path = step.path, why = why })
  end
  return not why and step or nil
end

---@param record undo.Record
---@param ask_git undo.AskGit
---@return undo.Sparing
return function(record, ask_git)
  local others = record.others or { closed = {}, refs = {}, heads = {} }
  local self = setmetatable({ record = tables.merge(record), spared = {}, conflicts = {} }, Sparing)
  self.reasons = tables.set(others.refs)
  self.record.repositories = tables.collect(assert(record.repositories), function(repository)
    local head = tables.find(others.heads, function(candidate)
      return candidate.git_dir == repository.git_dir
    end)
    return self:sort_repository(repository, head, ask_git)
  end)
  self.record.refs = tables.collect(assert(record.refs), function(ref)
    return self:sort_ref(ref)
  end)
  self.record.steps = tables.collect(assert(record.steps), function(step)
    return self:sort_step(step, others.closed)
  end)
  return self
end
