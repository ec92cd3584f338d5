-- A whole task file, checked. Its tasks wait in a temp file, so that their number costs no memory
-- and an edit of the file cannot reach a batch that is under way.

local config = require("agentrun.config")
local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local json = require("agentrun.core.json")
local path = require("agentrun.base.path")
local preflight = require("agentrun.batch.preflight")
local repository = require("agentrun.project.git.repository")
local shards = require("agentrun.batch.shard")
local source = require("agentrun.batch.source")
local tasks = require("agentrun.batch.task")
local units = require("agentrun.report.formats.common.units")

local plan = {}

local MAX_SHOWN_PROBLEMS = 20

---@class batch.Plan
---@field count integer
---@field private spool file*
local Plan = {}
Plan.__index = Plan

--- Iterates over the tasks, or over those of one shard.
---@param shard? batch.Shard
---@return fun(): batch.Task?
function Plan:tasks(shard)
  shard = shard or shards.WHOLE
  local number, offset = 0, 0
  return function()
    self.spool:seek("set", offset)
    for line in self.spool:lines("L") do
      number, offset = number + 1, offset + #line
      if shards.of(number, shard.count) == shard.number then
        return (json.decode(line))
      end
    end
  end
end

--- What the tasks so far have taken.
---@class batch.Claims
---@field ids table<string, integer> in lower case, since some file systems ignore case
---@field roots table<string, string> the project of each workdir
---@field branches table<string, true> by project and name
---@field in_place table<string, boolean> by project, whether a task changes it in place
---@field holds_in_place table<string, boolean> the same by folder, of the projects at or under it

--- Projects may lie inside each other, as a submodule does.
---@param claims batch.Claims
---@param root string
---@param is_in_place boolean
local function claim_project(claims, root, is_in_place)
  local function expect_alone(other, folder)
    if other or other ~= nil and is_in_place then
      failure.raise("config", "copy: several tasks work in %s, so each needs its copy", folder)
    end
  end
  expect_alone(claims.holds_in_place[root], root)
  ---@type string?
  local folder = root
  while folder do
    expect_alone(claims.in_place[folder], folder)
    claims.holds_in_place[folder] = claims.holds_in_place[folder] or is_in_place
    folder = path.parent(folder)
  end
  claims.in_place[root] = is_in_place
end

---@param claims batch.Claims
---@param task batch.Task
---@param out string
local function claim(claims, task, out)
  local earlier, workdir = claims.ids[task.id:lower()], task.given.cwd
  if earlier then
    failure.raise("config", "id: task %d is called %s too; give each its own", earlier, task.id)
  end
  claims.ids[task.id:lower()] = task.number

  local root = claims.roots[workdir]
  if not root then
    local real = files.resolve(workdir)
    root = repository.project_root(repository.find(real)) or real
  end
  local branch = task.given.branch
  if branch then
    local place = root .. "\0" .. branch
    local problem = "branch: another task makes %s too; give each its own"
    failure.unless("config", not claims.branches[place], problem:format(branch))
    claims.branches[place] = true
  end
  local is_in_place = not (task.given.copy or task.given.revision or branch)
  claims.roots[workdir] = root
  claim_project(claims, root, is_in_place)
  if path.within(root, out) or is_in_place and path.within(out, root) then
    failure.raise("config", "the task would work among the results; choose another --out")
  end
end

--- Runs a step, and returns the sentence of its rejection.
---@param step fun()
---@return string?
local function rejection_of(step)
  ---@type boolean, any
  local passed, raised = xpcall(step, failure.trace)
  if not passed and not failure.is(raised) then
    error(raised, 0)
  end
  return not passed and raised.detail or nil
end

--- Reads and checks every task, and raises all that is wrong at once.
---@param request agentrun.Request
---@param settings batch.Settings
---@param runs_here fun(task: batch.Task): boolean whether to check it against this machine
---@return batch.Plan
function plan.read(request, settings, runs_here)
  config.command_line(request.given)
  local spool, message = io.tmpfile()
  failure.unless("usage", spool, ("cannot make a temp file: %s"):format(message))
  ---@cast spool file*
  local maker, machine = tasks.maker(request, settings.file), preflight.new(settings)
  local claims = { ids = {}, roots = {}, branches = {}, in_place = {}, holds_in_place = {} }
  local out = files.resolve(settings.out)
  local count, problems, problem_count = 0, {}, 0

  source.each(settings.file, function(entry)
    local task
    count = count + 1
    local problem = rejection_of(function()
      task = maker:make(entry, count)
      claim(claims, task, out)
      if not assert(entry.fields).definition then
        machine:define(task)
      end
      if runs_here(task) then
        machine:check(task)
      end
    end)
    if problem then
      problem_count = problem_count + 1
      problems[problem_count] = problem_count <= MAX_SHOWN_PROBLEMS
          and (task and entry.place("id") .. ": " or "") .. problem
        or nil
    else
      message = select(2, spool:write(json.encode(task), "\n")) or message
    end
  end)

  if problem_count > 0 then
    local shown = problem_count > #problems and ("; the first %d"):format(#problems) or ""
    local head = ("%s in %s"):format(units.plural(problem_count, "mistake"), settings.file)
    failure.raise(
      "config",
      "nothing was started: %s%s\n%s",
      head,
      shown,
      table.concat(problems, "\n")
    )
  end
  failure.unless("config", count > 0, settings.file .. " has no tasks")
  message = select(2, spool:flush()) or message
  failure.unless("usage", not message, ("cannot write a temp file: %s"):format(message))
  return setmetatable({ count = count, spool = spool }, Plan)
end

return plan
