-- Carries a runtime's transcript from one run to the next: in --session-dir, or in the history.

local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local fs = require("agentrun.core.fs")
local git_config = require("agentrun.project.git.config")
local glob = require("agentrun.base.text.glob")
local history = require("agentrun.run.history")
local json = require("agentrun.core.json")
local layer = require("agentrun.config.layer")
local lazy_require = require("agentrun.base.lazy_require")
local path = require("agentrun.base.path")
local store = require("agentrun.run.transcripts.store")
local tables = require("agentrun.base.tables")

local keep_oversized = lazy_require("agentrun.run.transcripts.oversized")

local transcripts = {}

local MAX_FILES = 10000
local TOO_MANY = ("it has more than %d files"):format(MAX_FILES)
local KEPT = "its files are kept, with no secret masked, in %s; move what you need out of there"
local WROTE_NONE = "%s wrote none of its files"

---@class agentrun.Transcript
---@field resumed? string the id of the transcript that this run goes on with
---@field package runtime string
---@field package run agentrun.RunState
---@field package root string
---@field package is_in_history boolean
---@field package project string its root
---@field package origin? string
---@field package resumes_in_place? boolean
---@field package id_pattern? string
---@field package old_lines? table<string, true> kept only for an adapter that maps its session
---@field package redactor agentrun.Redactor
---@field package globs string[] for its files
---@field package patterns (fun(name: string): boolean)[]
---@field package saved? transcripts.Saved that transcript, until it is restored
---@field package own_id? string the id that this run may save under
---@field private confined agentrun.RunSandbox the agent's first; later ones have the same folders
local Transcript = {}
Transcript.__index = Transcript

---@private
---@param name string
---@return boolean
function Transcript:belongs(name)
  return tables.find(self.patterns, function(matches)
    return matches(name)
  end) ~= nil
end

--- A runtime takes the folder that its transcript names for the one to work in, or will not resume
--- anywhere else. Only that field changes: what the model said may carry a signature.
---@param transcript string
---@param from string
---@param to string
---@return string
local function relocate(transcript, from, to)
  local old, new = '"cwd":' .. json.encode(from), '"cwd":' .. json.encode(to)
  return (transcript:gsub(old:gsub("%p", "%%%0"), (new:gsub("%%", "%%%%"))))
end

--- Rejects a transcript that the runtime would carry on in the folder where it began.
---@param workdir string as the runtime sees it
function Transcript:check_workdir(workdir)
  if self.saved and self.resumes_in_place and self.saved.workdir ~= workdir then
    local refusal = "%s can resume a session only where it began; run it with --cwd %s"
    failure.raise("usage", refusal, self.runtime, self.saved.workdir)
  end
end

--- Puts the resumed transcript in the runtime's private folder. Only its own files go there: a
--- settings file among them could start any program.
---@param confined agentrun.RunSandbox
function Transcript:restore(confined)
  local saved = self.saved or { workdir = "", contents = {} }
  self.confined, self.saved, self.own_id = confined, nil, self.resumed
  for name, content in pairs(saved.contents) do
    if self:belongs(name) then
      local file = failure.unless("sandbox", fs.open_beneath(confined.state_folder, name, "w"))
      local moved = name:find("%.jsonl$") and relocate(content, saved.workdir, confined.box.workdir)
      failure.unless("sandbox", files.fill(file, moved or content))
      for line in (self.old_lines and moved or ""):gmatch("[^\n]*\n") do
        self.old_lines[line] = true
      end
    end
  end
end

--- The transcript's regular files. The agent can write this folder, so links are passed over.
---@private
---@param max_files? number
---@return string[]?, string?
function Transcript:list(max_files)
  local found, folders, top = {}, { "" }, self.confined.state_folder
  for _, folder in ipairs(folders) do
    for _, base in ipairs(files.names(path.join(top, folder))) do
      local name = folder .. base
      local kind = (fs.lstat(path.join(top, name)) or {}).type
      if kind == "directory" then
        folders[#folders + 1] = name .. "/"
      elseif kind == "file" and self:belongs(name) then
        found[#found + 1] = name
      end
    end
    if #found + #folders > (max_files or MAX_FILES) then
      return nil, TOO_MANY
    end
  end
  if self.patterns[1] and not found[1] then
    return nil, WROTE_NONE:format(self.runtime)
  end
  return found
end

--- The conversation that was written last. On its own screen, a runtime may have begun several.
---@return string?
function Transcript:newest_id()
  local newest, newest_s = nil, 0
  for _, name in ipairs(self.id_pattern and self:list() or {}) do
    local id = name:match(self.id_pattern)
    local status = id and fs.lstat(path.join(self.confined.state_folder, name))
    if status and status.modified_s >= newest_s then
      newest, newest_s = id, status.modified_s
    end
  end
  return newest
end

--- The lines that have been added since it was restored, once each: a fork repeats its past.
---@return string
function Transcript:new_lines()
  local lines, confined, old_lines = {}, self.confined, assert(self.old_lines)
  local inner = assert(path.relative(confined.state_folder, confined.folder))
  local bytes_left = store.MAX_BYTES
  for _, name in ipairs(self:list() or {}) do
    local content = store.read_file(confined.folder, path.join(inner, name), bytes_left) or ""
    bytes_left = bytes_left - #content
    for line in content:gmatch("[^\n]*\n") do
      lines[#lines + 1] = not old_lines[line] and line or nil
      old_lines[line] = true
    end
  end
  return self.redactor:text(table.concat(lines))
end

---@package
---@param id string
---@return true?, string?
function Transcript:write(id)
  local confined, place = self.confined, ("%s/%s/%s"):format(self.root, self.runtime, id)
  if not store.is_name(id) or id == "last" then
    return nil, "its id cannot name a folder"
  elseif id ~= self.own_id and fs.lstat(place) then
    return nil, place .. " is already taken" -- The agent can forge the runtime's output.
  elseif files.resolve(confined.state_folder) ~= confined.state_folder then
    return nil, "its folder has been replaced by a link"
  end
  local names, problem = self:list()
  if not names then
    return nil, problem
  end
  -- A running agent can swap its folder for a link at any time, but not the folder above it.
  local inner = assert(path.relative(confined.state_folder, confined.folder))
  local contents, bytes_left = {}, store.MAX_BYTES
  for _, name in ipairs(names) do
    local content, message = store.read_file(confined.folder, path.join(inner, name), bytes_left)
    if not content then
      return nil, message
    end
    contents[name], bytes_left = self.redactor:blot(content), bytes_left - #content
  end
  self.own_id = id
  local saved = {
    workdir = confined.box.workdir,
    project = self.project,
    origin = self.origin,
    contents = contents,
  }
  return store.save(self.root, self.runtime, id, saved)
end

--- Saves a transcript that goes on, in case we are killed. If this fails, `save` will say why.
--- Where the agent can write, it could put a link in the way of a save, so that waits for its end.
---@param id? string
function Transcript:checkpoint(id)
  local folder = path.join(self.root, self.runtime)
  if id and not (self.is_in_history or self.confined.plan.rules:opens(folder)) then
    self:write(id)
  end
end

--- Saves the transcript as it stands. A failure costs a warning and the id, but never the run.
---@param id? string as the runtime has named it
---@param log agentrun.Log
---@return string? id under which it can be resumed
function Transcript:save(id, log)
  if not (id or self.run.request.earlier) then
    return self.resumed
  elseif self.is_in_history and not self.run.history then
    return nil
  end
  id = id or assert(self.resumed)
  local saved, message = self:write(id)
  if message and (message == TOO_MANY or message:find(store.TOO_LARGE, 1, true)) then
    local names, record = self:list(math.huge) or {}, self.run.history
    local kept, problem =
      keep_oversized(self.confined.state_folder, names, self.project, record and record.folder)
    message = ("%s; %s"):format(message, kept and KEPT:format(kept) or problem)
  end
  -- A runtime that stops early may have nothing to keep, and nobody has asked for it.
  if not (saved or self.is_in_history and message == WROTE_NONE:format(self.runtime)) then
    log:warn("session", "the session was not saved: " .. message)
  end
  return saved and id
end

--- The folder that holds it, unless that is the run's record.
---@return string?
function Transcript:outside_folder()
  return not self.is_in_history and self.root or nil
end

--- Where a transcript is being written, and what it would be saved with.
---@class transcripts.Whereabouts
---@field runtime string
---@field project string
---@field origin? string
---@field id_pattern? string
---@field resumed? string
---@field globs string[]
---@field confined { folder: string, state_folder: string, box: { workdir: string } }

--- Call it after `restore`.
---@return transcripts.Whereabouts
function Transcript:whereabouts()
  local confined = self.confined
  return {
    runtime = self.runtime,
    project = self.project,
    origin = self.origin,
    id_pattern = self.id_pattern,
    resumed = self.resumed,
    globs = self.globs,
    confined = {
      folder = confined.folder,
      state_folder = confined.state_folder,
      box = { workdir = confined.box.workdir },
    },
  }
end

---@param globs string[]
---@return (fun(name: string): boolean)[]
local function compile(globs)
  return tables.collect(globs, function(pattern)
    return (failure.unless("config", glob.compile(pattern)))
  end)
end

--- A link that came with the project must not choose where we write.
---@param config agentrun.Configuration
---@return string
local function settle_root(config)
  local folder, project = "/", config.tree.root
  for part in config.values.session_dir:gmatch("[^/]+") do
    local inner, is_in_project = path.join(folder, part), path.within(folder, project)
    folder = files.resolve(inner)
    if is_in_project and not path.within(folder, project) then
      local origin = config.settings:origin("session_dir")
      layer.reject(origin, "session_dir", "%s is a link that leaves the project; remove it", inner)
    end
  end
  return folder
end

--- The folder of a run's record that takes the place of --session-dir.
---@param run_id string
---@return string
local function folder_in_record(run_id)
  return ("%s/%s/transcript"):format(files.resolve(assert(history.folder)), run_id)
end

--- Where a repository was cloned from, without the login that a CI job puts in the address.
---@param repository? agentrun.Repository
---@return string?
local function origin_of(repository)
  local settings = repository and git_config.of_folder(repository.common_dir)
  local url = settings and settings:get("remote.origin.url")
  return url and url:gsub("^%a+://", ""):gsub("^[^/]*@", ""):gsub(":", "/"):gsub("%.git$", "")
end

--- The last transcript of this very folder, or else of another clone of its repository. Two
--- projects can have one path, as in CI, and then their origins differ.
---@param self agentrun.Transcript
---@return string?
local function own_latest(self)
  local function is_here(index)
    local is_other = index.origin and self.origin and index.origin ~= self.origin
    if not index.project then
      return path.within(index.workdir, self.project)
    end
    return index.project == self.project and not is_other
  end
  local function is_clone(index)
    return self.origin ~= nil and index.origin == self.origin
  end
  local id = store.latest(self.root, self.runtime, is_here)
    or store.latest(self.root, self.runtime, is_clone)
  local other = not id and store.latest(self.root, self.runtime)
  if other then
    local refusal = "no saved %s session of this project in %s; leave out --resume to begin one, "
      .. "or name another project's, as in --resume %s"
    failure.raise("usage", refusal, self.runtime, self.root, other)
  end
  return id
end

---@param self agentrun.Transcript
---@param root string
---@param id string
local function take_up(self, root, id)
  local saved, message = store.load(root, self.runtime, id)
  if not saved then
    failure.raise("usage", "the saved %s session %s cannot be read: %s", self.runtime, id, message)
  end
  self.resumed, self.saved = id, saved
end

---@param self agentrun.Transcript
---@param asked string
local function look_up(self, asked)
  local root, runtime = self.root, self.runtime
  local id = asked == "last" and own_latest(self) or asked
  if not store.has(root, runtime, id) then
    local holder = tables.find(files.names(root), function(other)
      return store.has(root, other, id)
    end)
    local missing = asked == "last" and "" or " " .. asked
    local hint = holder and ("it belongs to %s"):format(holder) or "leave out --resume to begin one"
    failure.raise("usage", "no saved %s session%s in %s; %s", runtime, missing, root, hint)
  end
  take_up(self, root, id)
end

---@param self agentrun.Transcript
---@param config agentrun.Configuration
local function create_folder(self, config)
  local folder = path.join(self.root, self.runtime)
  local made, message = files.make_folders(folder)
  if not made or files.resolve(folder) ~= folder then
    message = message or folder .. " is a link; remove it"
    layer.reject(config.settings:origin("session_dir"), "session_dir", "%s", message)
  end
end

---@param self agentrun.Transcript
---@param config agentrun.Configuration
local function use_session_dir(self, config)
  local values = config.values
  if values.resume and not self.resumed then
    look_up(self, values.resume)
  end
  if not values.dry_run then
    create_folder(self, config)
  end
  if path.within(self.root, config.workdir) and values.sandbox ~= "off" then
    local note = "--session-dir %s is inside the working directory, "
      .. "so the agent can read and change the saved sessions"
    table.insert(config.notes, note:format(self.root))
  end
end

--- Rejects a transcript that cannot be resumed, and a folder that cannot be made.
---@param run agentrun.RunState
---@param runtime agentrun.Runtime
---@return agentrun.Transcript? transcript none if there is nothing to resume and nothing to keep
function transcripts.open(run, runtime)
  local config, earlier, adapter = run.config, run.request.earlier, runtime.adapter
  local values = config.values
  if values.resume and not values.session_dir then
    local problem = "this needs --session-dir; add it, or use agentrun continue"
    layer.reject(config.settings:origin("resume"), "resume", problem)
  end
  local is_kept = (adapter.supports or {}).resume and history.folder and not values.no_history
  if not (values.session_dir or earlier or is_kept) then
    return nil
  end
  local self = setmetatable({
    run = run,
    runtime = runtime.name,
    root = values.session_dir and settle_root(config) or folder_in_record(assert(run.id)),
    is_in_history = not values.session_dir,
    project = config.tree.root,
    origin = origin_of(config.repository),
    resumes_in_place = adapter.resumes_in_place,
    id_pattern = adapter.session_pattern,
    old_lines = config.values.interactive and adapter.maps_session and {} or nil,
    redactor = run.redactor,
    globs = adapter.session_files or {},
    patterns = compile(adapter.session_files or {}),
  }, Transcript)
  if earlier then
    take_up(
      self,
      earlier.session_dir or folder_in_record(earlier.past.id),
      assert(earlier.session_id)
    )
  end
  if values.session_dir then
    use_session_dir(self, config)
  end
  return self
end

--- Saves in a killed run's record the transcript that its runtime has left.
---@param whereabouts transcripts.Whereabouts
---@param run_id string
---@param id? string as the runtime has named it
---@param redactor agentrun.Redactor
---@return string? id under which it can be resumed
---@return string? message why there is none, if it had one
function transcripts.rescue(whereabouts, run_id, id, redactor)
  local self = setmetatable(tables.merge(whereabouts), Transcript) --[[@as agentrun.Transcript]]
  self.root, self.redactor = folder_in_record(run_id), redactor
  self.patterns = compile(whereabouts.globs)
  self.own_id = id or self:newest_id() or self.resumed
  if not self.own_id then
    return nil
  end
  local saved, message = self:write(self.own_id)
  return saved and self.own_id, message
end

return transcripts
