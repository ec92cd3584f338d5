--- What a run changed in the workdir, measured from outside.
---
--- The agent can write all of the workdir, .git too, so afterwards nothing in it is believed. The
--- earlier content, the ignore rules and the index all come from the snapshot.
local compare = require("agentrun.project.compare")
local disks = require("agentrun.project.disk")
local encoding = require("agentrun.base.text.encoding")
local failure = require("agentrun.base.failure")
local git = require("agentrun.project.git.tools")
local indexes = require("agentrun.project.git.index")
local overlaid = require("agentrun.project.draft.overlaid")
local patch = require("agentrun.project.patch")
local paths = require("agentrun.base.path")
local tables = require("agentrun.base.tables")

local need = failure.need

local changes = {}

changes.MAX_FILE_BYTES = 64 << 20

--- `git apply` takes no patch of 1 GiB or more, and a binary file grows by a quarter in one.
changes.MAX_PATCH_BYTES = 768 << 20

--- A new ignored folder with more files than this is listed as one entry.
local MAX_LISTED_NEW_FILES = 100
local CHUNK_BYTES = 256 << 10
local BINARY_PROBE_BYTES = 8000

---@alias project.FindsSecret fun(read_chunk: fun(): string?): boolean

---@class project.Measure
---@field excused? table<string, string> new files that do not count while they keep that stamp
---@field only? fun(path: string): boolean whether a change there can be the run's
---@field max_file_bytes? integer
---@field finds_secret? project.FindsSecret

---@class project.Changes
---@field files agentrun.Change[] sorted by path
---@field every_file agentrun.Change[] the same, with no new folder standing for its files
---@field patch_path string
---@field omitted string[] changed files that the patch has no room for, so that it will not apply
---@field leaks string[] the files to which a secret has been added
---@field shows_secret boolean the patch's text holds one, if only in a line that was there before
---@field lacks_git boolean
---@field differences project.Difference[] those of the files that are not ignored

---@class changes.Measurer
---@field snapshot project.Snapshot
---@field disk project.Disk
---@field options project.Measure
---@field staged table<snapshot.Repository, git.Index|false> the indexes as they are now
local Measurer = {}
Measurer.__index = Measurer

--- A new ignored entry still counts if the agent has staged it, since it would be committed.
---@param difference project.Difference
---@return boolean
function Measurer:is_ignored(difference)
  local ignores = self.snapshot.ignores
  if not ignores:is_ignored(difference.path, difference.is_folder) then
    return false
  end
  local scope, name = ignores:locate(difference.path)
  local repository = scope.repository
  if difference.before or scope.is_buried or not repository then
    return true
  elseif self.staged[repository] == nil then
    self.staged[repository] = indexes.try(repository.git_dir, repository.hash, self.disk) or false
  end
  local index = self.staged[repository]
  return not (index and index:tracks(scope.prefix .. name, difference.is_folder))
end

---@param difference project.Difference
---@return agentrun.Change
function Measurer:change_for(difference)
  local kind = "modified"
  if not (difference.before and difference.after) then
    kind = difference.after and "added" or "deleted"
  end
  local is_whole_folder = difference.is_folder and not difference.in_git
  return {
    path = paths.relative(difference.path, self.snapshot.workdir)
      .. (is_whole_folder and "/" or ""),
    kind = kind,
    ignored = difference.is_rebuilt or self:is_ignored(difference) or nil,
    rebuilt = difference.is_rebuilt,
  }
end

--- Whether a difference is listed at all.
---@param difference project.Difference
---@return boolean
function Measurer:counts(difference)
  local before, after = difference.before, difference.after
  if self.options.only and not self.options.only(difference.path) then
    return false
  elseif difference.in_git then
    return paths.base(difference.path) == ".git" and not (before and after)
  elseif difference.is_folder then
    return difference.is_rebuilt or difference.is_closed or false
  end
  return before ~= nil or (self.options.excused or {})[difference.path] ~= assert(after).stamp
end

---@param file patch.File
---@return boolean in_old
---@return boolean in_new
---@return boolean is_binary
function Measurer:look_for_secret(file)
  local finds, is_binary = assert(self.options.finds_secret), false
  local function holds(from, size)
    local is_first = true
    return finds(function()
      local chunk = size > 0 and from:read(math.min(size, CHUNK_BYTES)) or nil
      if chunk and is_first then
        is_binary = is_binary or chunk:sub(1, BINARY_PROBE_BYTES):find("\0", 1, true) ~= nil
      end
      size, is_first = size - #(chunk or ""), false
      return chunk
    end)
  end
  local old = file.before and self.snapshot:content_of(file.before)
  local in_old = old and holds(self.snapshot.reader:open(old), old.size)
  local new <close> = file.after and self.disk:open(file.path) or nil
  local in_new = file.after and holds(new, new and file.after.size or 0)
  return in_old or false, in_new or false, is_binary
end

--- Marks the files that the patch cannot hold.
---@param changed patch.File[]
---@param has_git boolean
function Measurer:choose_omitted(changed, has_git)
  local max_bytes = self.options.max_file_bytes or changes.MAX_FILE_BYTES
  local bytes_left = changes.MAX_PATCH_BYTES
  for _, file in ipairs(changed) do
    local old_bytes, new_bytes =
      (file.before or { size = 0 }).size, (file.after or { size = 0 }).size
    file.is_omitted = not has_git
      or math.max(old_bytes, new_bytes) > max_bytes
      or old_bytes + new_bytes > bytes_left
      or file.before ~= nil and not self.snapshot:content_of(file.before)
    bytes_left = bytes_left - (file.is_omitted and 0 or old_bytes + new_bytes)
  end
end

--- Whether the lines that a patch adds hold a secret.
---@param patch_path string
---@param finds project.FindsSecret
---@return boolean
local function adds_secret(patch_path, finds)
  local text <close> = need(io.open(patch_path, "rb"))
  local next_line = text:lines("L")
  return finds(function()
    for line in next_line do
      if line:find("^%+") then
        return line
      end
    end
  end)
end

--- Sorts out the files with secrets. One in a binary hunk could not be masked, so that is left out.
---@param changed patch.File[]
---@return patch.File[] leaks those that have gained a secret
---@return patch.File[] doubtful those that had one already
function Measurer:sort_secrets(changed)
  local leaks, doubtful, finds = {}, {}, self.options.finds_secret
  for _, file in ipairs(finds and changed or {}) do
    local names = { not file.before and file.name or nil }
    local in_old, in_new, is_binary = false, false, false
    if not file.is_omitted then
      in_old, in_new, is_binary = self:look_for_secret(file)
    end
    file.is_omitted = file.is_omitted or is_binary and (in_old or in_new)
    if
      in_new and not in_old
      or assert(finds)(function()
        return table.remove(names)
      end)
    then
      table.insert(leaks, file)
    elseif in_new then
      table.insert(doubtful, file)
    end
  end
  return leaks, doubtful
end

--- The topmost new ignored folder around each new ignored file.
---@param differences project.Difference[] sorted
---@return table<project.Difference, project.Difference>
function Measurer:new_ignored_folders(differences)
  local top_of, top_at = {}, {}
  for _, difference in ipairs(differences) do
    local top = top_at[paths.parent(difference.path)]
    if difference.is_folder and not (difference.before or difference.in_git) then
      top_at[difference.path] = top or self:is_ignored(difference) and difference or nil
    end
    top_of[difference] = top
  end
  return top_of
end

--- Lets a new ignored folder with many files, such as a build's output, stand for them.
---@param differences project.Difference[]
---@param change_of table<project.Difference, agentrun.Change>
---@return agentrun.Change[]
function Measurer:fold(differences, change_of)
  local top_of, counts = self:new_ignored_folders(differences), {}
  for difference, top in pairs(top_of) do
    counts[top] = (counts[top] or 0) + (change_of[difference] and 1 or 0)
  end
  return tables.collect(differences, function(difference)
    if (counts[difference] or 0) > MAX_LISTED_NEW_FILES then
      return self:change_for(difference)
    end
    return (counts[top_of[difference] or false] or 0) <= MAX_LISTED_NEW_FILES
      and change_of[difference]
  end)
end

---@param difference project.Difference
---@param workdir string
local function refuse_closed(difference, workdir)
  local name = assert(paths.relative(difference.path, workdir))
  if select(2, name:gsub("/", "")) >= disks.MAX_DEPTH then
    failure.raise(
      failure.SYSTEM,
      "%s/... is over %d folders deep",
      encoding.head(name, 60),
      disks.MAX_DEPTH
    )
  elseif not difference.before then
    failure.raise(failure.SYSTEM, "the folder %s is closed to us; see its owner and mode", name)
  end
end

--- Compares the workdir with the snapshot. The agent must not be running.
---@param snapshot project.Snapshot
---@param context project.Context
---@param options project.Measure
---@return project.Changes
function changes.measure(snapshot, context, options)
  local workdir = snapshot.workdir
  local disk <close> = disks.open({ workdir })
  local self = setmetatable({ snapshot = snapshot, disk = disk, options = options }, Measurer)
  self.staged = {}
  local differences = compare(snapshot, disk, {
    roots = { workdir },
    rebuilt = true,
    amend = function(found)
      if context.pristine then
        context.pristine:amend(snapshot, disk, found)
      end
      overlaid.amend(context.overlaid or {}, snapshot, found)
    end,
    is_wanted = function(folder)
      return not self:is_ignored(folder)
    end,
  })

  local change_of, changed, prefix = {}, {}, snapshot.ignores:scope(workdir).prefix
  for _, difference in ipairs(differences) do
    local change = self:counts(difference) and self:change_for(difference) or nil
    change_of[difference] = change
    if change and not change.ignored and difference.is_closed then
      refuse_closed(difference, workdir)
    elseif change and not (change.ignored or difference.in_git) then
      local file = difference --[[@as patch.File]]
      file.name = prefix .. change.path
      table.insert(changed, file)
    end
  end

  local has_git, output = git.is_installed(context.env), context.store .. "/patch"
  self:choose_omitted(changed, has_git)
  local leaks, doubtful = self:sort_secrets(changed)
  local counts, finds = patch.write(changed, snapshot, disk, context, output), options.finds_secret
  local text <close> = need(io.open(output, "rb"))
  local shows_secret = finds ~= nil and finds(text:lines(CHUNK_BYTES))
  if finds and shows_secret and not leaks[1] and adds_secret(output, finds) then
    leaks = doubtful
  end
  for _, file in ipairs(changed) do
    local change, count = change_of[file], counts[file.name] or { added = 0, removed = 0 }
    if file.is_omitted then
      change.unread = true
    else
      change.added_lines, change.removed_lines = count.added, count.removed
    end
  end
  local is_leak = tables.set(leaks)
  return {
    files = self:fold(differences, change_of),
    every_file = tables.collect(differences, function(difference)
      return change_of[difference]
    end),
    patch_path = output,
    omitted = tables.collect(changed, function(file)
      return file.is_omitted and not is_leak[file] and change_of[file].path
    end),
    leaks = tables.collect(leaks, function(file)
      return change_of[file].path
    end),
    shows_secret = shows_secret,
    lacks_git = not has_git,
    differences = changed,
  }
end

--- The stamps of the files that have appeared since a measurement, for `excused`.
---@param snapshot project.Snapshot
---@param measured project.Changes
---@return table<string, string>
function changes.new_since(snapshot, measured)
  local disk <close> = disks.open({ snapshot.workdir })
  local stamps = {}
  for _, difference in ipairs(compare(snapshot, disk, { roots = { snapshot.workdir } })) do
    if difference.after and not (difference.before or difference.is_folder) then
      stamps[difference.path] = difference.after.stamp
    end
  end
  for _, difference in ipairs(measured.differences) do
    stamps[difference.path] = nil
  end
  return stamps
end

return changes
