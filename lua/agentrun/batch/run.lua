-- One run of one task: an ordinary run in a process of its own, which writes into a pending folder.

local async = require("agentrun.base.async")
local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local fs = require("agentrun.core.fs")
local path = require("agentrun.base.path")
local pending = require("agentrun.batch.pending")
local recording = require("agentrun.run.recording")
local scratches = require("agentrun.base.scratch")
local subcommand = require("agentrun.run.subcommand")
local tables = require("agentrun.base.tables")
local tasks = require("agentrun.batch.task")
local variables = require("agentrun.batch.variables")

local run = { PATCH = "changes.patch", REPORT = "report.html", STDERR = "stderr.log" }

---@class batch.RunSpec
---@field task batch.Task
---@field caps table<string, number> limits that replace the task's own
---@field run_folder string
---@field out string
---@field neighbours string[] the results of other batches
---@field on_event fun(event: agentrun.Event)

--- Moves the secrets of `env` to a private file, which lasts until the folder is closed.
---@param given table<string, any>
---@return agentrun.Scratch?
local function set_secrets_apart(given)
  local plain, text = variables.split(given.env or {})
  if not text then
    return nil
  end
  local scratch = failure.unless("usage", scratches.create(files.resolve(given.cwd)))
  local file = path.join(scratch.path, "env")
  failure.unless("usage", files.write_atomic(file, text))
  given.env, given.env_file = plain, tables.concat(given.env_file or {}, { file })
  return scratch
end

--- The results are hidden from the sandbox, where an agent could copy another's patch or forge a
--- pass.
---@param spec batch.RunSpec
---@return table<string, any>
local function options_of(spec)
  local task, caps, run_folder = spec.task, spec.caps, spec.run_folder
  local given =
    tables.merge(task.given, { format = "jsonl", patch = path.join(run_folder, run.PATCH) })
  if not task.command then
    given.report = tables.concat(given.report or {}, {
      "html=" .. path.join(run_folder, run.REPORT),
      "jsonl=" .. path.join(run_folder, pending.FINAL_EVENTS),
    })
  end
  given.prompt_file = given.prompt_file or "/dev/stdin"
  given.copy_except = tables.concat(given.copy_except or {}, { spec.out }, spec.neighbours)
  given.deny_read = tables.concat(given.deny_read or {}, { spec.out })
  given.max_cost = caps.max_cost and ("%.9f"):format(caps.max_cost) or given.max_cost
  given.max_tokens = caps.max_tokens and ("%d"):format(caps.max_tokens) or given.max_tokens
  return given
end

---@param run_folder string
---@param name string
---@return file*
local function create(run_folder, name)
  return (failure.unless("usage", fs.open_beneath(run_folder, name, "w", files.ORDINARY_FILE)))
end

--- Reads a stream of the run's, and keeps what passes in a file.
---@param from agentrun.Stream
---@param log file*
---@return fun(): string?
local function logged(from, log)
  log:setvbuf("no")
  return function()
    local chunk = from:read()
    if chunk then
      log:write(chunk)
    else
      log:close()
    end
    return chunk
  end
end

--- Starts the run. The future gives its exit code.
---@param spec batch.RunSpec
---@return agentrun.Subcommand
---@return async.Future
function run.start(spec)
  local events, errors =
    create(spec.run_folder, pending.EVENTS), create(spec.run_folder, run.STDERR)
  local task, given = spec.task, options_of(spec)
  local scratch = set_secrets_apart(given)
  local caps = next(spec.caps)
    and "--batch-caps=" .. table.concat(tables.sorted_keys(spec.caps), ",")
  local first = task.command or { "run", "--batch-task=" .. task.id, caps }
  local words = tables.concat(first, { task.runtime }, tasks.words(given), { "--" }, task.args)
  local process = failure.unless("usage", subcommand.start(words, true))
  process.input:send(given.prompt or "")
  process.input:finish()
  local complaints = async.spawn(function()
    local read = logged(process.errors, errors)
    repeat
    until not read()
  end)
  return process,
    async.spawn(function()
      local _ <close> = scratch
      recording.each_event(logged(process.output, events), function(event)
        if event then
          spec.on_event(event)
        end
      end)
      complaints:await()
      return process:close()
    end)
end

return run
