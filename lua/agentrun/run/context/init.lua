-- What a runtime is given of the project's set-up and the user's. It is read once, before the agent
-- starts, so nothing that the agent does changes it for a later attempt.

local RANK = require("agentrun.config.layer").RANK
local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local fs = require("agentrun.core.fs")
local layer = require("agentrun.config.layer")
local levels = require("agentrun.config.context")
local preferences = require("agentrun.run.context.preferences")
local project = require("agentrun.run.context.project")
local readers = require("agentrun.run.context.reader")
local tables = require("agentrun.base.tables")
local tasks = require("agentrun.run.task")
local user = require("agentrun.run.context.user")

local contexts = {}

local PRIVATE_FILE, OWNER_RUNS = tonumber("600", 8), tonumber("100", 8)
local MAX_NAMED = 8

---@alias context.Copy { source?: string, text?: string, mode: integer }

---@class agentrun.Context
---@field has_user? boolean
---@field instructions agentrun.Instructions[]
---@field denials agentrun.Denial[]
---@field skills { name: string, description: string }[]
---@field copies table<string, context.Copy> by path in the state folder
---@field settings table<string, table> likewise
local Context = {}
Context.__index = Context

--- The one place where the user's preferences meet the adapter's own, which win. A file that
--- is copied whole, such as one of key bindings, replaces the adapter's.
---@param own table<string, string> the files of the adapter's command
---@return table<string, string>
function Context:with_preferences(own)
  local merged = tables.merge(own)
  for name, picked in pairs(self.settings) do
    merged[name] = preferences.lay_under(name, picked, own[name])
  end
  for name in pairs(self.copies) do
    merged[name] = nil
  end
  return merged
end

--- The agent gets copies, so the user's files are out of its reach.
---@param state_folder string the runtime's private folder, on the host
function Context:install(state_folder)
  for name, copy in pairs(self.copies) do
    local source <close> = not copy.text and failure.unless("usage", io.open(copy.source, "rb"))
      or nil
    fs.remove_beneath(state_folder, name)
    local mode = PRIVATE_FILE | copy.mode & OWNER_RUNS
    local file = failure.unless("sandbox", fs.open_beneath(state_folder, name, "w", mode))
    failure.unless("sandbox", files.fill(file, copy.text or assert(source)))
  end
end

--- On a terminal it comes unasked, unless the user or the rules have chosen a context.
---@param config agentrun.Configuration
---@param runtime agentrun.Runtime
---@return boolean
local function wants_user(config, runtime)
  local origin, is_able = config.settings:origin("context"), (runtime.adapter.context or {}).user
  local is_asked = levels.has_user(config.values.context)
  if is_asked and not is_able then
    layer.reject(origin, "context", "%s cannot bring your own set-up; leave user out", runtime.name)
  end
  return is_asked
    or is_able ~= nil and config.values.interactive == true and origin.rank == RANK.project
end

---@param left string[]
---@return string?
local function note_of(left)
  left = tables.unique(left)
  local named = table.concat(left, ", ", 1, math.min(#left, MAX_NAMED))
  local more = #left > MAX_NAMED and (", and %d more"):format(#left - MAX_NAMED) or ""
  return left[1] and "left behind: " .. named .. more
end

---@param config agentrun.Configuration
---@param job agentrun.Job
---@param guarded agentrun.GuardedWorkdir
---@return agentrun.Context
function contexts.read(config, job, guarded)
  local adapter, level = job.runtime.adapter, levels.level(config.values.context)
  local spec = adapter.context or {}
  local self = setmetatable(
    { instructions = {}, denials = {}, skills = {}, copies = {}, settings = {} },
    Context
  )
  local hidden =
    tables.concat(guarded.plan.denied, spec.user and user.settings_files(spec.user) or {})
  local reader = readers.new(config.tree.root, hidden)
  self.has_user = wants_user(config, job.runtime)
  if self.has_user then
    user.gather(self, spec, reader, job.inputs:skill_names())
  end
  if level == "instructions" then
    local more = project.instructions(config, spec.instructions or {}, reader)
    self.instructions =
      tables.concat(self.instructions, tasks.instructions(config, adapter, guarded, more))
  end
  -- A reviewer takes nothing from the project, or the agent could forbid it to look.
  local takes_nothing = level == "none" and config.values.no_config
  for _, denial in
    ipairs(spec.denials and not takes_nothing and project.denials(config, spec.denials) or {})
  do
    denial.folder = guarded.layout:as_shown(guarded:translate(denial.folder))
    table.insert(self.denials, denial)
  end
  config.notes[#config.notes + 1] = note_of(reader.left)
  return self
end

return contexts
