--- Takes a run's changes back, or brings back what that took, from the run's record alone.
local apply = require("agentrun.project.undo.apply")
local authors = require("agentrun.project.undo.authors")
local company = require("agentrun.project.undo.company")
local disks = require("agentrun.project.disk")
local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local find_twins = require("agentrun.project.undo.twins")
local fs = require("agentrun.core.fs")
local git = require("agentrun.project.git.tools")
local packs = require("agentrun.project.snapshot.packs")
local paths = require("agentrun.base.path")
local plans = require("agentrun.project.undo.plan")
local records = require("agentrun.project.undo.record")
local snapshots = require("agentrun.project.snapshot")
local spare = require("agentrun.project.undo.spare")
local steps = require("agentrun.project.undo.steps")
local tables = require("agentrun.base.tables")
local turn = require("agentrun.project.undo.turn")

local need = failure.need

local undos = {}

local PLANTED = "run %s, which this one joined, had written a protected path, and this undo could "
  .. "bring that back; `agentrun undo %s` goes back to before it"

---@class undo.Undo
---@field id string the run's
---@field record undo.Record
---@field is_of_apply boolean it takes back an `apply`, in which nobody else had a hand
---@field beside? string who else worked in the workdir during the run
---@field package planter? string a run that may have planted something in the snapshot
---@field was_cut_short boolean the run did not live to say what it had changed
---@field package folder string
---@field package open_box fun(workdir: string, paths: table): table?, string?
local Undo = {}
Undo.__index = Undo

--- Fills in the steps of a run that never ended, from the project as it is now.
---@param record undo.Record
---@param folder string
---@return boolean holds_only_copy
local function add_steps(record, folder)
  local snapshot <close> = snapshots.open(paths.join(folder, records.SNAPSHOT))
  local other <close> = record.git_base == records.GIT
      and snapshots.open(paths.join(folder, records.GIT))
    or nil
  local disk <close> = disks.open(snapshot:root_paths())
  local git_base = other or record.git_base and snapshot or nil
  local fields, holds_only_copy =
    steps.collect(snapshot, git_base, disk, { git = true, rebuilt = true })
  for name, value in pairs(fields) do
    record[name] = value
  end
  record.others = authors.find(record, folder, snapshot, disk)
  return holds_only_copy
end

--- What the user will have to put right themselves.
---@return undo.Unsaved[]
function Undo:losses()
  return tables.collect(self.record.unsaved or {}, function(item)
    return item.remedy and item
  end)
end

--- Whether the run changed anything that can be put back.
---@return boolean
function Undo:has_steps()
  return (self.record.steps[1] or self.record.refs[1]) ~= nil
end

--- Whether the run changed nothing but caches.
---@return boolean
function Undo:is_empty()
  return not (self:has_steps() or self:losses()[1])
end

---@package
---@return project.Disk
function Undo:open_disk()
  local roots = { self.record.workdir }
  local places = tables.concat(self.record.steps, self.record.refs) --[[@as table[] ]]
  for _, place in ipairs(places) do
    local path = place.path or place.folder
    if not paths.within(path, roots[#roots]) and not paths.within(path, roots[1]) then
      table.insert(roots, path:match("^(.*/%.git)/") or path)
    end
  end
  return disks.open(roots)
end

--- The record's steps, and those for objects that `git gc` has dropped since the run.
---@package
---@param disk project.Disk
---@return undo.Step[]
function Undo:all_steps(disk)
  local record, git_folders = self.record, {}
  if record.is_undone then
    return assert(record.steps)
  end
  for _, ref in ipairs(assert(record.refs)) do
    git_folders[ref.folder] = git_folders[ref.folder] or ref.before ~= ref.after or nil
  end
  for _, repository in ipairs(assert(record.repositories)) do
    local index = tables.find(record.steps, function(step)
      return step.path == repository.git_dir .. "/index"
    end)
    if git_folders[repository.git_dir] or index and (index.before or {}).content then
      git_folders[repository.common_dir] = true
    end
  end
  local all = tables.concat(record.steps)
  local is_listed = tables.set(tables.collect(all, function(step)
    return step.role == "object" and step.path
  end))
  for _, name in ipairs(next(git_folders) and { records.SNAPSHOT, records.GIT } or {}) do
    local folder = paths.join(self.folder, name)
    local snapshot <close> = files.is_folder(folder) and snapshots.open(folder) or nil
    for git_folder in pairs(snapshot and git_folders or {}) do
      for _, step in ipairs(steps.lost_objects(assert(snapshot), git_folder, disk)) do
        if not is_listed[step.path] then
          all[#all + 1] = step
        end
        is_listed[step.path] = true
      end
    end
  end
  return all
end

--- Compares the record with the project as it is now.
---@param is_forced? boolean whether later changes, and the user's own, are taken back too
---@return undo.Plan?, string?
function Undo:plan(is_forced)
  return failure.attempt("undo run " .. self.id, function()
    local disk <close> = self:open_disk()
    local reader <close> = packs.reader()
    local record = tables.merge(self.record, { steps = self:all_steps(disk) })
    local snapshot_folder = paths.join(self.folder, records.SNAPSHOT)
    if not record.is_undone and files.is_folder(snapshot_folder) then
      find_twins(record.steps, snapshot_folder, disk)
    end
    if is_forced then
      return plans.make(record, disk, reader, { id = self.id, is_forced = true })
    end
    local sparing = spare(record, function(repository, command)
      return self:ask_git(repository, command)
    end)
    local plan = plans.make(sparing.record, disk, reader, { id = self.id })
    plan.spared, plan.conflicts = sparing.spared, tables.concat(sparing.conflicts, plan.conflicts)
    if self.planter then
      table.insert(plan.conflicts, PLANTED:format(self.planter, self.planter))
    end
    return plan
  end)
end

--- As `plan`, for some files and folders alone.
---@param wanted string[] real paths
---@return undo.Plan?, string?
function Undo:plan_part(wanted)
  return failure.attempt("redo run " .. self.id, function()
    local part, is_found = { workdir = self.record.workdir, refs = {}, repositories = {} }, {}
    part.steps = tables.collect(assert(self.record.steps), function(step)
      local is_wanted = false
      for _, path in ipairs((step.role == "file" or step.role == "ignored") and wanted or {}) do
        if paths.within(step.path, path) then
          is_wanted, is_found[path] = true, true
        end
      end
      -- As a `file`, an ignored one is not overwritten if it has changed since.
      return is_wanted and tables.merge(step, { role = "file" })
    end)
    for _, path in ipairs(wanted) do
      need(is_found[path], ("the undo of run %s took nothing at %s"):format(self.id, path))
    end
    local disk <close> = self:open_disk()
    local reader <close> = packs.reader()
    return plans.make(part --[[@as undo.Record]], disk, reader, {})
  end)
end

--- Carries out a plan of `plan_part`. The run stays undone, and what the plan overwrites is still
--- in the snapshot.
---@param plan undo.Plan
---@return true?, string?
function Undo:apply_part(plan)
  return failure.attempt("redo run " .. self.id, function()
    local _ <close> = plan.disk
    local reader <close> = packs.reader()
    apply(plan, reader)
    return true
  end)
end

--- Runs git where it can read a repository and write nothing. Nil if it failed.
---@package
---@param repository undo.Repository
---@param command git.Command
---@return string?
function Undo:ask_git(repository, command)
  local tools <close> = git.tools(function(wanted)
    return self.open_box(self.record.workdir, wanted)
  end, { read = { repository.root } })
  return (failure.attempt("ask git", tools.try, tools, command))
end

--- Runs git on a repository, in a sandbox. Nil if it failed, and raises if it could not start.
---@package
---@param git_dir string
---@param command git.Command
---@return string?, string?
function Undo:run_git(git_dir, command)
  local tools <close> = git.tools(function(wanted)
    return self.open_box(self.record.workdir, wanted)
  end, { read = { self.folder }, write = { fs.realpath(git_dir) == git_dir and git_dir or nil } })
  return tools:try(command)
end

--- A name for a commit that the agent has left in pieces would only make git complain.
---@package
---@param plan undo.Plan
function Undo:confirm_kept_commits(plan)
  for _, kept in ipairs(plan.kept_commits) do
    local walk = { "rev-list", "--quiet", "--objects", kept.id, "--not", "--branches", "--tags" }
    local is_broken = failure.attempt("ask git", function()
      local _, message = self:run_git(kept.folder, git.command(kept.folder, walk))
      return message ~= nil and message:find("fatal: ") ~= nil and not message:find("not a git")
    end)
    if is_broken then
      local disk <close> = disks.open({})
      disk:try("remove", kept.folder .. "/" .. kept.name)
    else
      table.insert(plan.notes, "The commits that were left behind are kept as " .. kept.name)
    end
  end
end

--- Carries out a plan that has no conflicts.
---@param plan undo.Plan
---@param keeps_nothing? boolean there will be no way back
---@return true?, string?
function Undo:apply(plan, keeps_nothing)
  assert(not plan.conflicts[1], "the plan has conflicts")
  local record, folder = self.record, self.folder
  return failure.attempt(record.is_undone and "finish the redo" or "finish the undo", function()
    do
      local _ <close> = plan.disk
      local reader <close> = packs.reader()
      if not keeps_nothing then
        turn(plan, folder)
      end
      for _, repository in ipairs(record.repositories) do
        if repository.pack then
          local unpack = git.command(repository.git_dir, { "unpack-objects", "-q" })
          need(self:run_git(repository.common_dir, git.with_input(repository.pack, unpack)))
        end
      end
      apply(plan, reader)
    end
    self:confirm_kept_commits(plan)
    if keeps_nothing then
      local none = { steps = {}, refs = {}, repositories = {}, is_undone = not record.is_undone }
      records.write(
        folder,
        tables.merge(none, { version = records.VERSION, workdir = record.workdir })
      )
      os.remove(paths.join(folder, records.NEXT))
    else
      need(os.rename(paths.join(folder, records.NEXT), paths.join(folder, records.NAME)))
    end
    return true
  end)
end

--- When it was last undone or redone.
---@return number
function Undo:turned_at_s()
  local status = fs.stat(paths.join(self.folder, records.NAME))
  return status and status.modified_s + status.modified_fraction_ns / 1e9 or 0
end

---@param run { id: string, folder: string, applied?: string } one that is no longer running
---@param open_box fun(workdir: string, paths: table): table?, string?
---@return undo.Undo|false? undo false if the run was not one to undo
---@return string? message
function undos.open(run, open_box)
  return failure.attempt("undo run " .. run.id, function()
    local folder = files.resolve(records.folder(run.folder))
    local record = records.read(folder)
    if not record then
      return false
    end
    local id = run.applied or run.id
    local self = { id = id, record = record, folder = folder, open_box = open_box }
    self.was_cut_short, self.is_of_apply = not record.steps, run.applied ~= nil
    if not record.is_undone then
      self.beside, self.planter = company.beside(run.folder), company.planter(run.folder)
    end
    if self.was_cut_short then
      add_steps(record, folder)
    end
    setmetatable(self, Undo)
    if self.was_cut_short and self:is_empty() then
      -- So it stays, whatever the user does next.
      failure.attempt("settle the run", records.write, folder, record)
      records.mark_only_copy(folder, false)
    end
    return self
  end)
end

---@param run_folder string
---@return boolean
function undos.is_undone(run_folder)
  local record = failure.attempt("read it", records.read, files.resolve(records.folder(run_folder)))
  return record ~= nil and record.is_undone == true
end

--- Settles what a run that was killed has changed, before another run adds to it.
---@param run_folder string
function undos.settle(run_folder)
  failure.attempt("settle the run", function()
    local folder = files.resolve(records.folder(run_folder))
    local record = records.read(folder)
    if record and not record.steps then
      local holds_only_copy = add_steps(record, folder)
      records.write(folder, record)
      records.mark_only_copy(folder, holds_only_copy)
    end
    return true
  end)
end

return undos
