--- Works out a three-way merge of a run's edits with a folder as it is now. It changes nothing.
---
--- "Base" is a file before the run, "theirs" is what the run made of it, and "ours" is what the
--- folder holds. The patch names the first two by their blobs' ids, and both are held to those.
local disks = require("agentrun.project.disk")
local edits = require("agentrun.project.merge.edits")
local failure = require("agentrun.base.failure")
local paths = require("agentrun.base.path")
local quote = require("agentrun.project.git.quote")
local renames = require("agentrun.project.merge.renames")
local states = require("agentrun.project.undo.state")
local system = require("agentrun.core.system")
local tables = require("agentrun.base.tables")

local need = failure.need

local merge = {}

local FILE, FOLDER, LINK = tonumber("100000", 8), tonumber("40000", 8), tonumber("120777", 8)
local READ, EXECUTE = tonumber("444", 8), tonumber("111", 8)
local LFS_POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %d\n"

--- What is to become of one path.
---@class merge.File
---@field path string
---@field former_name? string as in the edit
---@field now? project.Entry
---@field text? string none if it goes
---@field mode? integer
---@field is_merged? boolean it holds changes of both sides
---@field has_markers? boolean

---@class merge.Outcome
---@field root string
---@field files merge.File[] only those that are to change, some perhaps with conflict markers
---@field conflicts string[] in words
---@field folder_mode integer for a new one

--- A file that needs the run's hunks.
---@class merge.Job
---@field edit merge.Edit
---@field now? project.Entry
---@field ours? string
---@field base? string
---@field text? string the base as the hunks know it

---@class merge.Merger: merge.Outcome
---@field disk project.Disk
---@field texts merge.Texts
---@field bases table<string, string>
---@field jobs merge.Job[]
---@field new_modes table<project.Kind, integer>
local Merger = {}
Merger.__index = Merger

---@param text string
---@param id string
---@return boolean
local function has_id(text, id)
  local blob = ("blob %d\0"):format(#text) .. text
  return system.sha1(blob):sub(1, #id) == id or system.sha256(blob):sub(1, #id) == id
end

--- "\n" or "\r\n", for a text whose lines all end alike.
---@param text string
---@return string?
local function line_end(text)
  if text:find("\0", 1, true) or not text:find("\n", 1, true) then
    return nil
  elseif not text:find("\r\n", 1, true) then
    return "\n"
  end
  return not (text:find("^\n") or text:find("[^\r]\n")) and "\r\n" or nil
end

---@param text string
---@param ending string
---@return string
local function with_line_end(text, ending)
  return line_end(text) and (text:gsub("\r?\n", ending)) or text
end

--- The text itself or with the other line ends, as another checkout may have it, if it has this id.
---@param text string?
---@param id string
---@return string?
local function form_with_id(text, id)
  if not text or has_id(text, id) then
    return text
  end
  local other = with_line_end(text, line_end(text) == "\n" and "\r\n" or "\n")
  return other ~= text and has_id(other, id) and other or nil
end

--- If a text is the base: that, and what the hunks start from, which under LFS is its pointer.
---@param text string?
---@param id string
---@return string?, string?
local function as_base(text, id)
  local base = form_with_id(text, id)
  if base or not text then
    return base, base
  end
  local pointer = LFS_POINTER:format(system.sha256(text), #text)
  if has_id(pointer, id) then
    return text, pointer
  end
end

---@param mode integer
---@return integer
local function executable(mode)
  return mode | (mode & READ) >> 2
end

--- The user's permissions stay, but for what the run did to the right to execute.
---@param edit merge.Edit
---@param now project.Entry?
---@return integer
function Merger:mode_for(edit, now)
  local new = assert(edit.new)
  local kept = now and now.kind == new.kind and now.mode
  local mode = kept or self.new_modes[new.kind]
  if new.kind == "link" or kept and edit.old and edit.old.is_executable == new.is_executable then
    return mode
  end
  return new.is_executable and executable(mode) or mode & ~EXECUTE
end

---@param edit merge.Edit
---@param why string
function Merger:conflict(edit, why)
  table.insert(self.conflicts, ("%s %s"):format(quote(edit.name), why))
end

---@param job merge.Job
---@param text string?
---@param how? { is_merged: boolean?, has_markers: boolean? }
function Merger:settle(job, text, how)
  local now, mode = job.now, text and self:mode_for(job.edit, job.now)
  if text ~= job.ours or mode ~= (now and now.mode) then
    local path = paths.join(self.root, job.edit.name)
    local file = { path = path, now = now, text = text, mode = mode }
    file.former_name = job.edit.former_name
    table.insert(self.files, tables.merge(file, how or {}))
  end
end

--- Where the base is lost, the hunks' own context has to do.
---@param job merge.Job
function Merger:patch_ours(job)
  local edit, ours = job.edit, assert(job.ours)
  if edit.hunks:find(edits.MASK, 1, true) then
    edits.refuse_masked(edit.name)
  end
  local try = { { edit = edit, text = ours } }
  local patched = self.texts:patch(try, true) and { ours } or self.texts:patch(try)
  if patched then
    self:settle(job, patched[1], { is_merged = true })
  else
    self:conflict(edit, "has changed where the run changed it")
  end
end

--- Takes up a file that both sides have changed.
---@param job merge.Job
function Merger:find_base(job)
  local edit, id = job.edit, assert(assert(job.edit.old).id)
  local is_text = assert(job.now).kind == "file"
    and not edit.is_fresh
    and edit.hunks:find("^@@")
    and not assert(job.ours):find("\0", 1, true)
  if not is_text then
    return self:conflict(edit, "has changed, and cannot be merged line by line")
  end
  job.base, job.text = as_base(self.bases[edit.former_name or edit.name], id)
  if not job.base then
    job.base, job.text = as_base(self.texts:blob(id), id)
  end
  if job.base then
    table.insert(self.jobs, job)
  else
    self:patch_ours(job)
  end
end

---@param edit merge.Edit
function Merger:add(edit)
  local path, old, new = paths.join(self.root, edit.name), edit.old, edit.new
  local now = states.entry(self.disk, path)
  ---@type merge.Job
  local job = { edit = edit, now = now, ours = now and need(self.disk:read(path)) }
  if not now then
    if old and new then
      self:conflict(edit, "is gone, and the run changed it")
    elseif new then
      table.insert(self.jobs, job)
    end
    return
  elseif new and new.kind == now.kind then
    -- A run that only changed the line ends has not been applied just because the rest is alike.
    local is_theirs = not new.id
      or has_id(job.ours, new.id)
      or form_with_id(job.ours, new.id) and not (old and form_with_id(job.ours, assert(old.id)))
    if is_theirs then
      return self:settle(job, job.ours)
    end
  end
  if not old then
    return self:conflict(edit, "is there already, and the run made another")
  elseif old.kind ~= now.kind then
    return self:conflict(edit, "is now a " .. now.kind)
  end
  job.base, job.text = as_base(job.ours, assert(old.id))
  if new and job.base then
    table.insert(self.jobs, job)
  elseif new then
    self:find_base(job)
  elseif job.base then
    self:settle(job, nil)
  else
    self:conflict(edit, "has changed, and the run deleted it")
  end
end

--- The edits, each for its file's present name.
---@param list merge.Edit[]
---@param since_ns integer
---@return merge.Edit[]
function Merger:follow_renames(list, since_ns)
  local texts, is_taken = self.texts, {}
  if not texts.repository or texts.repository.root ~= self.root then
    return list
  end
  local gone = tables.collect(list, function(edit)
    is_taken[edit.name] = true
    return edit.old and not states.entry(self.disk, paths.join(self.root, edit.name)) and edit.name
  end)
  local moved = renames.find({
    repository = texts.repository,
    tools = texts.tools,
    folder = texts.folder,
    disk = self.disk,
    gone = gone,
    bases = self.bases,
    since_ns = since_ns,
  })
  return tables.collect(list, function(edit)
    local name = moved[edit.name]
    if not name or is_taken[name] then
      return edit
    elseif not edit.new then
      return self:conflict(edit, ("is now %s, and the run deleted it"):format(quote(name)))
    end
    is_taken[name] = true
    return tables.merge(edit, { name = name, former_name = edit.name })
  end)
end

--- Line ends count as one more thing that either side may have changed.
---@param job merge.Job
---@param theirs string
function Merger:combine(job, theirs)
  local ours, base = job.ours, job.base
  if not (ours and base) or ours == base or job.edit.is_fresh then
    return self:settle(job, theirs)
  end
  local our_end, base_end, their_end = line_end(ours), line_end(base), line_end(theirs)
  if our_end and base_end then
    local ending = our_end == base_end and their_end or our_end
    ours, base = with_line_end(ours, ending), with_line_end(base, ending)
    theirs = with_line_end(theirs, ending)
  end
  if ours == base then
    return self:settle(job, theirs)
  end
  local merged, is_clean = self.texts:merge(ours, base, theirs)
  self:settle(job, merged, { is_merged = true, has_markers = not is_clean })
  if not is_clean then
    self:conflict(job.edit, "has changed where the run changed it")
  end
end

---@param edit merge.Edit
local function refuse_untrue(edit)
  if edit.hunks:find(edits.MASK, 1, true) then
    edits.refuse_masked(edit.name)
  end
  edits.refuse("its patch is damaged at %s", edit.name)
end

function Merger:finish_jobs()
  local together = self.texts:patch(self.jobs)
  for number, job in ipairs(self.jobs) do
    local theirs = together and together[number] or (self.texts:patch({ job }) or {})[1]
    if not (theirs and has_id(theirs, assert(assert(job.edit.new).id))) then
      refuse_untrue(job.edit)
    end
    self:combine(job, theirs)
  end
end

--- Raises a failure if the patch could be merged nowhere.
---@param root string a real path
---@param list merge.Edit[]
---@param bases table<string, string>
---@param texts merge.Texts
---@param since_ns? integer when the base was taken from this folder's files, if it was
---@return merge.Outcome
function merge.work_out(root, list, bases, texts, since_ns)
  local disk <close> = disks.open({ root })
  local self = setmetatable({ root = root, disk = disk, bases = bases, texts = texts }, Merger)
  local permissions = texts:new_permissions()
  self.new_modes = { file = FILE | permissions, link = LINK }
  self.files, self.conflicts, self.jobs = {}, {}, {}
  for _, edit in ipairs(self:follow_renames(list, since_ns or 0)) do
    self:add(edit)
  end
  self:finish_jobs()
  local files = tables.sorted_by(self.files, function(file)
    return file.path
  end)
  local folder_mode = FOLDER | executable(permissions)
  return { root = root, files = files, conflicts = self.conflicts, folder_mode = folder_mode }
end

return merge
