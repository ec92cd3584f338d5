-- What a batch's results come to. They are read again for each pass, and never all held.

local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local json = require("agentrun.core.json")
local looks = require("agentrun.batch.formats.looks")
local path = require("agentrun.base.path")
local results = require("agentrun.batch.result")
local stores = require("agentrun.batch.store")
local tables = require("agentrun.base.tables")
local tasks = require("agentrun.batch.task")

local summary = {}

local FIGURES = {
  "tasks",
  "passed",
  "failed",
  "missing",
  "pass_rate",
  "cost_usd",
  "tokens",
  "duration_ms",
  "proved",
  "review",
  "runs",
  "unpriced",
}
local TOTALS, GROUP =
  json.shape(FIGURES), json.shape(tables.concat({ "runtime", "model" }, FIGURES))

---@class batch.Tally
---@field runtime? string
---@field model? string
---@field tasks integer
---@field passed integer
---@field failed integer
---@field missing integer
---@field proved integer of those that passed
---@field review integer of those that failed
---@field pass_rate? number of the tasks that are not missing
---@field cost_usd? number of those whose cost is known
---@field unpriced integer the tasks that ran, and whose cost is not all known
---@field runs integer
---@field tokens integer
---@field duration_ms integer

---@class batch.Summary
---@field name string
---@field folders string[]
---@field totals batch.Tally
---@field groups batch.Tally[] by runtime and model
---@field group_of fun(result: batch.Result): batch.Tally
---@field results fun(): (fun(): batch.Result?) iterates over them, with those that are missing

---@param shape table
---@return batch.Tally
local function new_tally(shape)
  local tally = { tasks = 0, passed = 0, failed = 0, missing = 0, tokens = 0, duration_ms = 0 }
  tally.proved, tally.review, tally.runs, tally.unpriced = 0, 0, 0, 0
  return setmetatable(tally, shape)
end

---@param tally batch.Tally
---@param result batch.Result
local function add(tally, result)
  local outcome = looks.outcome(result)
  tally.tasks, tally[outcome] = tally.tasks + 1, tally[outcome] + 1
  tally.proved = tally.proved + (result.evidence == "proved" and 1 or 0)
  tally.review = tally.review + (result.status == "review" and 1 or 0)
  tally.runs = tally.runs + result.runs
  tally.unpriced = tally.unpriced + (looks.is_unpriced(result) and 1 or 0)
  tally.tokens = tally.tokens + result.tokens
  tally.duration_ms = tally.duration_ms + result.duration_ms
  tally.cost_usd = result.cost_usd and result.cost_usd + (tally.cost_usd or 0) or tally.cost_usd
  local judged = tally.passed + tally.failed
  tally.pass_rate = judged > 0 and tally.passed / judged or nil
end

--- The same for the results of one group.
---@param result batch.Result
---@return string
local function key_of(result)
  return ("%s\0%s"):format(result.runtime, result.model or "")
end

--- Tasks that ask for no model are one group, even those that never reached one. The group takes
--- the name of the model that answered, if that was always the same.
---@param name string
---@param folders string[]
---@param each fun(): (fun(): batch.Result?)
---@return batch.Summary
local function tally_up(name, folders, each)
  local totals, by_key, used = new_tally(TOTALS), {}, {}
  for result in each() do
    local key = key_of(result)
    by_key[key] = by_key[key] or new_tally(GROUP)
    local group = by_key[key]
    if result.used_model then
      used[key] = (used[key] == nil or used[key] == result.used_model) and result.used_model
    end
    group.runtime, group.model = result.runtime, result.model or used[key] or nil
    add(group, result)
    add(totals, result)
  end
  local groups = tables.collect(tables.sorted_keys(by_key), function(key)
    return by_key[key]
  end)
  return {
    name = name,
    folders = folders,
    totals = totals,
    groups = groups,
    results = each,
    group_of = function(result)
      return by_key[key_of(result)]
    end,
  }
end

--- The newest of the results that some folders have for a task.
---@param listed batch.Listed
---@param holders batch.Store[]
---@return batch.Result
local function result_of(listed, holders)
  local newest
  for _, store in ipairs(holders) do
    local found = store:result(listed)
    if found and not (newest and newest.time >= found.time) then
      newest, found.folder = found, store:task_folder(listed.id)
    end
  end
  return newest or results.missing(listed)
end

--- The summary of the batch, or the shard, that this process has run.
---@param batch batch.Batch
---@return batch.Summary
function summary.of_batch(batch)
  local shard, name = batch.shard, batch.settings.name
  name = shard.count > 1 and ("%s, shard %d/%d"):format(name, shard.number, shard.count) or name
  return tally_up(name, { batch.store.folder }, function()
    local next_task = batch.plan:tasks(shard)
    return function()
      local task = next_task()
      return task and result_of(stores.listed(task), { batch.store })
    end
  end)
end

--- The summary of every task that some folders list. One with a result in none of them is missing.
---@param folders string[] absolute
---@return batch.Summary
function summary.of_folders(folders)
  local names, all, seen, holders = {}, {}, {}, {}
  for _, folder in ipairs(folders) do
    local store = stores.at(folder)
    local name, next_listed = store:index()
    failure.unless("usage", name, folder .. " holds no batch's results; name the folder of --out")
    table.insert(names, name)
    for listed in next_listed do
      local first = seen[listed.id]
      if first and first.definition ~= listed.definition then
        local message = "%s and %s define the task %s differently; run the same file with the "
          .. "same options for both, or report on each alone"
        failure.raise("usage", message, first.folder, folder, listed.id)
      elseif not first then
        seen[listed.id], all[#all + 1] = { definition = listed.definition, folder = folder }, listed
      end
    end
    for _, held in ipairs(files.names(path.join(store.folder, "tasks"))) do
      holders[held] = tables.concat(holders[held] or {}, { store })
    end
  end
  return tally_up(table.concat(tables.unique(names), ", "), folders, function()
    local index = 0
    return function()
      index = index + 1
      return all[index] and result_of(all[index], holders[tasks.folder_name(all[index].id)] or {})
    end
  end)
end

return summary
