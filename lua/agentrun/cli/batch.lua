-- agentrun batch FILE: many tasks, here or on a cluster.
-- agentrun batch report DIR...: what their results come to.

local batches = require("agentrun.batch")
local console = require("agentrun.base.console")
local engines = require("agentrun.batch.engines")
local failure = require("agentrun.base.failure")
local field = require("agentrun.report.formats.common.field")
local host = require("agentrun.base.host")
local outputs = require("agentrun.batch.output")
local path = require("agentrun.base.path")
local pool = require("agentrun.batch.pool")
local results = require("agentrun.batch.result")
local settings = require("agentrun.batch.settings")
local shell = require("agentrun.base.text.shell")
local signals = require("agentrun.base.signals")
local summaries = require("agentrun.batch.summary")
local tables = require("agentrun.base.tables")
local tasks = require("agentrun.batch.task")

---@param request agentrun.Request
---@return integer
local function report(request)
  local folders = tables.collect({ table.unpack(request.words, 2) }, function(name)
    return path.absolute(name, host.cwd)
  end)
  failure.unless("usage", folders[1], "no folder is named; give those that batches had as --out")
  local output = outputs.read(request)
  output:claim()
  return output:write(summaries.of_folders(tables.unique(folders)))
end

--- Lists each task with the command that it stands for, without the values of its variables.
---@param batch batch.Batch
local function show_tasks(batch)
  for task in batch.plan:tasks(batch.shard) do
    local names = tables.collect(task.given.env or {}, function(variable)
      return (variable:gsub("=.*", "=…"))
    end)
    local words = tasks.words(tables.merge(task.given, { env = names }))
    local command = tables.concat(
      { "agentrun", task.runtime },
      words,
      { task.args[1] and "--" },
      task.args
    )
    local is_done = results.is_done(batch.store:result(task), batch.settings)
    local line = ("%s  %s  %s"):format(is_done and "done" or "run ", task.id, shell.join(command))
    console.out(field.line(line) .. "\n")
  end
end

---@param batch batch.Batch
---@param engine batch.Engine
---@param output batch.Output
---@return integer
local function run_elsewhere(batch, engine, output)
  local state = engines.run(batch, engine)
  local summary = summaries.of_batch(batch)
  -- A folder here may be that of a batch which ran on this machine, and not the job's.
  local is_belied = state and state.has_passed and summary.totals.passed < summary.totals.tasks
  if state and engine.elsewhere and (is_belied or not batch.store:index()) then
    local verdict = state.has_passed and "Every task passed" or "Not every task passed"
    local message = "%s. This machine does not see the results: run agentrun batch report on %s\n"
    console.err(message:format(verdict, engine.elsewhere))
    return state.has_passed and 0 or 1
  end
  return output:write(summary)
end

---@param request agentrun.Request
---@return integer
return function(request)
  if request.words[1] == "report" then
    return report(request)
  end
  local chosen, output = settings.read(request), outputs.read(request)
  if not request.dry_run then
    output:claim()
  end
  local batch = batches.prepare(request, chosen)
  local engine = chosen.engine and engines.open(batch, request)
  if request.dry_run and engine then
    engines.show(batch, engine)
    return 0
  elseif request.dry_run then
    show_tasks(batch)
    return 0
  end
  output:discard_old()
  local exit_code
  if engine then
    exit_code = run_elsewhere(batch, engine, output)
  else
    pool.run(batch)
    exit_code = output:write(summaries.of_batch(batch))
  end
  if batch.store:index() then
    local is_whole = not engine and batch.shard.count == 1
    outputs.keep_page(
      is_whole and summaries.of_batch(batch) or summaries.of_folders({ batch.store.folder })
    )
  end
  return batch.stopped.done and signals.exit_code(batch.stopped:await()) or exit_code
end
