-- Has the contestants run, on the batch's pool, from one tree.

local async = require("agentrun.base.async")
local boards = require("agentrun.race.board")
local checkouts = require("agentrun.run.checkout")
local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local frozen = require("agentrun.project.draft.frozen")
local loop = require("agentrun.core.loop")
local path = require("agentrun.base.path")
local pools = require("agentrun.batch.pool")
local runs = require("agentrun.batch.run")
local shards = require("agentrun.batch.shard")
local signals = require("agentrun.base.signals")
local stores = require("agentrun.batch.store")
local tables = require("agentrun.base.tables")

local heat = {}

local COMMAND = "__contestant"

--- These are the race's own, and go to no run.
local KEPT_BACK = { prompt_file = false, format = false, report = false, dry_run = false }

--- Gives each contestant its task.
---@param race race.Race
---@param prompt string
function heat.assign(race, prompt)
  local config = race.config
  local given =
    tables.merge(race.request.given, KEPT_BACK, { prompt = prompt, cwd = config.workdir })
  given.copy = true
  for _, contestant in ipairs(race.contestants) do
    contestant.task = {
      number = contestant.number,
      id = tostring(contestant.number),
      runtime = contestant.runtime,
      command = { COMMAND },
      given = tables.merge(given, { model = contestant.model }),
      args = {},
      definition = "",
      limits = { max_cost = config.values.max_cost, max_tokens = config.values.max_tokens },
    }
  end
end

--- A run knows its share of the budget only as a limit of its own, and blames that option.
---@param mistake string
---@param request agentrun.Request
---@return string
local function as_typed(mistake, request)
  if request.budget and not request.given.max_cost then
    mistake = mistake:gsub("%-%-max%-cost", "--budget")
  end
  if request.budget_tokens and not request.given.max_tokens then
    mistake = mistake:gsub("%-%-max%-tokens", "--budget-tokens")
  end
  return mistake
end

--- Why a contestant's run would be rejected, as its own dry run says.
---@param race race.Race
---@param contestant race.Contestant
---@return string?
local function find_mistake(race, contestant)
  local task, request, mistake = contestant.task, race.request, nil
  local folder = failure.unless("usage", race.scratch:folder("dry-" .. task.id))
  local _, ended = runs.start({
    task = tables.merge(task, { given = tables.merge(task.given, { dry_run = true }) }),
    caps = { max_cost = request.budget, max_tokens = request.budget_tokens },
    run_folder = folder,
    out = race.scratch.path,
    neighbours = {},
    on_event = function(event)
      mistake = event.type == "end" and event.detail and as_typed(event.detail, request) or mistake
    end,
  })
  if ended:await() ~= 0 then
    return mistake or files.read(path.join(folder, runs.STDERR)) or "its run could not be started"
  end
end

--- Raises all that would get a run rejected, so that no other is paid for in vain.
---@param race race.Race
function heat.rehearse(race)
  local searches = tables.collect(race.contestants, function(contestant)
    return (async.later(function()
      return find_mistake(race, contestant)
    end))
  end)
  local mistakes = {}
  for _, search in ipairs(searches) do
    mistakes[#mistakes + 1] = search()
  end
  race.stop:check()
  if mistakes[1] then
    failure.raise("usage", "%s", table.concat(tables.unique(mistakes), "\nagentrun: "))
  end
end

--- Settles the tree that all start from: a commit, or a copy of the project as it is now.
---@param race race.Race
function heat.freeze(race)
  local checkout = checkouts.new(race --[[@as agentrun.RunState]], nil, race.scratch)
  local values, command = race.config.values, { COMMAND }
  local commit = (values.revision or values.branch) and checkout:commit()
  if values.branch then
    table.insert(command, "--branch-from=" .. commit)
  elseif not commit then
    local name = path.join(race.scratch.path, "frozen.json")
    failure.unless("usage", frozen.write(checkout:copy_project(), name))
    table.insert(command, "--frozen=" .. name)
  end
  for _, contestant in ipairs(race.contestants) do
    contestant.task.command, contestant.task.given.revision = command, values.revision and commit
  end
end

---@param race race.Race
---@return batch.Work
local function work_of(race)
  local request, contestants = race.request, race.contestants
  local plan = { count = #contestants }
  function plan.tasks()
    local number = 0
    return function()
      number = number + 1
      return contestants[number] and contestants[number].task
    end
  end
  local settings = {
    name = "race",
    jobs = request.in_turn and 1 or #contestants,
    retries = 0,
    budget = { cost_usd = request.budget, tokens = request.budget_tokens },
  }
  return {
    settings = settings --[[@as batch.Settings]],
    plan = plan --[[@as batch.Plan]],
    shard = shards.WHOLE,
    store = stores.at(race.scratch.path),
    stopped = async.future(),
  }
end

--- Returns once every run that was started has ended.
---@param race race.Race
---@return boolean is_spent one has gone without, for want of budget
function heat.run(race)
  local request, work, board = race.request, work_of(race), boards.new(race.contestants)
  local pool = pools.open(work, board)
  function board.on_finish(contestant)
    contestant.folder = work.store:task_folder(contestant.task.id)
    if (request.first or request.in_turn) and contestant:has_passed() and not work.stopped.done then
      pool:stop(loop.SIGTERM)
    end
  end
  local _ <close> = signals.on_stop(function(signal)
    pool:stop(signal)
  end)
  race.stop:check()
  local _ <close> = board:show()
  return pool:run()
end

return heat
