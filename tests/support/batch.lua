-- A place to run batches in: a repository, a home whose agentrun.lua has a runtime `shell`, and a
-- folder `$SHARED` that the agents and the spec can both write.
--
-- `shell` runs its prompt as a script, in which `spend DOLLARS TOKENS` reports a model call and
-- `fail REASON [MESSAGE]` ends the run for that reason. Each run adds a line to `$SHARED/runs`.
local agentrun = require("support.agentrun")
local cjson = require("cjson")
local fs = require("support.fs")
local git = require("support.git")
local need = require("support.need")
local process = require("support.process")
local shell = require("support.shell")
local tables = require("agentrun.base.tables")

local batch = {}

local CONFIG = [=[
local PRELUDE = [[
spend() { echo "{\"cost\":$1,\"tokens\":$2}"; }
fail() { echo "{\"failure\":\"$1\",\"message\":\"${2:-it went wrong}\"}"; exit 1; }
await() { until [ -e "$SHARED/$1" ]; do sleep 0.02; done; }
echo "${NAME:-}" >>"$SHARED/runs"
]]
return {
  allow_write = { %q },
  env = { SHARED = %q },
  adapters = {
    shell = {
      supports = { max_cost = true, max_tokens = true },
      command = function(task)
        return { "sh", "-ec", PRELUDE .. task.prompt .. '\necho \'{"done":"ok"}\'', stdin = "" }
      end,
      map = function(record, out)
        if record.cost then
          out:usage({ model = "small", output_tokens = record.tokens, cost_usd = record.cost })
        elseif record.failure then
          out:fail({ reason = record.failure, message = record.message })
        elseif record.done then
          out:result(record.done)
        end
      end,
    },
  },
}
]=]

local Place = {}
Place.__index = Place

--- Writes tasks.jsonl. The runtime is `shell` unless a task names another.
function Place:write(tasks)
  local lines = tables.collect(tasks, function(task)
    local defaults = { runtime = "shell", env = { NAME = task.id } }
    return cjson.encode(tables.merge(defaults, task)) .. "\n"
  end)
  fs.write(self.cwd .. "/tasks.jsonl", table.concat(lines))
  return self
end

--- `options` are those of support.agentrun.
function Place:command(arguments, options)
  local own = { cwd = self.cwd, home = self.home, env = self.env, path = self.path }
  return agentrun.start({ "batch", table.unpack(arguments) }, tables.merge(own, options or {}))
end

function Place:start(...)
  return self:command({ "tasks.jsonl", ... })
end

function Place:run(...)
  return self:start(...):wait()
end

--- A file of a task's.
function Place:read(id, name)
  return fs.read(("%s/tasks/%s/%s"):format(self.out, id, name))
end

function Place:result(id)
  local text = self:read(id, "result.json")
  return text and cjson.decode(text)
end

--- The ids of the runs whose agents have started, sorted.
function Place:runs()
  local ids = {}
  for id in (fs.read(self.shared .. "/runs") or ""):gmatch("[^\n]+") do
    ids[#ids + 1] = id
  end
  table.sort(ids)
  return ids
end

--- Lets the agents go on that `await` this name.
function Place:release(name)
  fs.write(self.shared .. "/" .. name, "")
end

function batch.place(tasks)
  need("sandbox")
  local cwd, shared = git.repository({ code = "old\n" }), fs.temp_dir()
  local home = fs.temp_dir({ [".config/agentrun/agentrun.lua"] = CONFIG:format(shared, shared) })
  local place = { cwd = cwd, home = home, shared = shared, out = cwd .. "/tasks.results" }
  return setmetatable(place, Place):write(tasks or {})
end

--- Ends a batch that has submitted its job as the loss of its machine would, with no cancelling.
function batch.lose(job)
  local guard = job:wait_until("its guard", function()
    return process.find("__guard")[1]
  end)
  shell.run("kill", "-KILL", tostring(guard))
  job:stop()
end

--- That many tasks with one prompt, called t1, t2 and so on.
function batch.alike(count, prompt)
  local tasks = {}
  for number = 1, count do
    tasks[number] = { id = "t" .. number, prompt = prompt }
  end
  return tasks
end

return batch
