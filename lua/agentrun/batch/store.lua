-- The folder of results.
--
--   batch.jsonl        a header, then a line for each task of the whole file
--   batch.html         their summary, as of the last batch or shard to end
--   tasks/NAME/        a task's result and files. It appears whole, by a rename
--   .work/SHARD/       a shard's lock, and its runs that are under way; see agentrun.batch.pending

local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local fs = require("agentrun.core.fs")
local indexes = require("agentrun.project.git.index")
local json = require("agentrun.core.json")
local path = require("agentrun.base.path")
local record = require("agentrun.base.record")
local repository = require("agentrun.project.git.repository")
local results = require("agentrun.batch.result")
local tables = require("agentrun.base.tables")
local tasks = require("agentrun.batch.task")

local store = { RESULT = "result.json" }

local INDEX = "batch.jsonl"
local MAX_RESULT_BYTES = 1 << 20

--- What the index says of a task.
---@alias batch.Listed { id: string, definition: string, runtime: string, model?: string }

---@class batch.Store
---@field folder string a real path
local Store = {}
Store.__index = Store

--- Nil if it is damaged. What a newer agentrun wrote is rejected.
---@param name string
---@param text? string
---@return table?
local function decode(name, text)
  local found, _, fault = record.decode(name, text or "", results.VERSION)
  if fault == "newer" then
    failure.raise("usage", "a newer agentrun wrote %s; upgrade agentrun to read it", name)
  end
  return found or nil
end

--- A damaged result counts as none.
---@param name string
---@return batch.Result?
function store.read_result(name)
  local found = decode(name, (files.read(name, MAX_RESULT_BYTES)))
  return found and results.is_sound(found) and results.shaped(found) or nil
end

---@param task batch.Listed|batch.Task
---@return batch.Listed
function store.listed(task)
  local model = task.given and task.given.model
  return { id = task.id, definition = task.definition, runtime = task.runtime, model = model }
end

---@param id string
---@return string
function Store:task_folder(id)
  return ("%s/tasks/%s"):format(self.folder, tasks.folder_name(id))
end

--- The result of a task as it is defined now.
---@param task batch.Listed|batch.Task
---@return batch.Result?
function Store:result(task)
  local found = store.read_result(path.join(self:task_folder(task.id), store.RESULT))
  return found and found.definition == task.definition and found or nil
end

--- The batch's name and its tasks; nothing if this is no folder of results.
---@return string? name
---@return fun(): batch.Listed?
function Store:index()
  local name = path.join(self.folder, INDEX)
  local lines = (files.read(name) or ""):gmatch("[^\n]+")
  local header = decode(name, lines()) or {}
  local is_ours = math.type(header.tasks) == "integer"
  local left = is_ours and header.tasks or 0
  return is_ours and tostring(header.name) or nil,
    function()
      if left > 0 then
        local listed = json.decode(lines() or "", true)
        local is_sound = type(listed) == "table" and type(listed.id) == "string" and listed.runtime
        left = left - 1
        return (
          failure.unless("usage", is_sound and listed, name .. " is damaged; run the batch again")
        )
      end
    end
end

--- Whether git tracks more in a folder than the likes of a .gitkeep.
---@param folder string a real path
---@return boolean
local function holds_sources(folder)
  local names = files.names(folder)
  local found = names[1] and repository.find(folder)
  if not found then
    return false
  end
  local index = indexes.of(found)
  return tables.find(names, function(name)
    local inner = not name:find("^%.") and path.relative(path.join(folder, name), found.root)
    return inner and index:tracks(inner, true)
  end) ~= nil
end

--- Rejects a folder in which we would replace something that is not ours, or that the tasks' copies
--- could not do without.
function Store:expect_ours()
  -- In this order, since another shard may be making the folder: it writes the index first.
  local is_used = fs.lstat(path.join(self.folder, "tasks"))
    or fs.lstat(path.join(self.folder, INDEX))
  if not (is_used and self:index()) and (is_used or holds_sources(self.folder)) then
    failure.raise(
      "usage",
      "--out: %s holds other files than results; name a new folder",
      self.folder
    )
  end
end

--- The other folders of results beside this one.
---@return string[]
function Store:neighbours()
  local parent = path.parent(self.folder) or "/"
  return tables.collect(files.names(parent), function(name)
    local folder = path.join(parent, name)
    local is_results = fs.lstat(path.join(folder, INDEX)) and fs.lstat(path.join(folder, ".work"))
    return is_results and folder ~= self.folder and folder
  end)
end

--- Makes the folder. Git ignores it if it is new.
function Store:create()
  local is_new = not files.names(self.folder)[1]
  failure.unless("usage", files.make_folders(self.folder, files.ORDINARY_FOLDER))
  if is_new then
    files.write_atomic(path.join(self.folder, ".gitignore"), "*\n", files.ORDINARY_FILE)
  end
end

--- Notes which tasks the batch has now.
---@param name string
---@param plan batch.Plan
function Store:write_index(name, plan)
  local temp <close> = failure.unless("usage", io.tmpfile())
  temp:write(json.encode({ version = results.VERSION, name = name, tasks = plan.count }), "\n")
  for task in plan:tasks() do
    temp:write(json.encode(store.listed(task)), "\n")
  end
  failure.unless("usage", temp:seek("set"))
  failure.unless(
    "usage",
    files.write_atomic(path.join(self.folder, INDEX), temp, files.ORDINARY_FILE)
  )
  failure.unless(
    "usage",
    files.make_folders(path.join(self.folder, "tasks"), files.ORDINARY_FOLDER)
  )
end

--- Nothing is made or read yet.
---@param folder string absolute
---@return batch.Store
function store.at(folder)
  return setmetatable({ folder = files.resolve(folder) }, Store)
end

return store
