--- Compares a record with the project as it is now. Making a plan changes nothing.
---
--- Whatever is already as it should be is passed over, so an undo that was cut short can go on.
local doubts_about = require("agentrun.project.undo.doubts")
local listing = require("agentrun.project.listing")
local paths = require("agentrun.base.path")
local plan_refs = require("agentrun.project.undo.plan_refs")
local quote = require("agentrun.project.git.quote")
local states = require("agentrun.project.undo.state")
local tables = require("agentrun.base.tables")

local plans = {}

plans.DRAFT = ".agentrun-undo"

--- A step that is still to be taken.
---@class undo.Move: undo.Step
---@field now? project.Entry
---@field is_as_left? boolean it has not changed since the run
---@field text? string what to write, in place of saved content

---@class undo.Plan
---@field actions string[] what it will do, in words
---@field conflicts string[] what has changed since the run; any of these forbids the undo
---@field notes string[] what the user should know afterwards
---@field spared? { path: string, why: string }[] the user's own changes, which stay
---@field moves undo.Move[]
---@field ref_moves undo.Move[] the writes that move refs
---@field moved_refs undo.Ref[] those refs, with `after` as they are now
---@field kept_commits { folder: string, name: string, id: string }[]
---@field is_leaving table<string, true> the files and folders that are removed first
---@field record undo.Record
---@field disk project.Disk
---@field package reader snapshot.Reader
---@field package is_forced? boolean
---@field package is_conflict table<string, true>
local Plan = {}
Plan.__index = Plan

---@param path string
---@return string
function Plan:name_of(path)
  return quote(paths.relative(path, self.record.workdir) or path)
end

---@param verb string
---@param subject string
function Plan:announce(verb, subject)
  table.insert(self.actions, ("%-8s %s"):format(verb, subject))
end

--- Notes a later change, and says whether the undo goes over it all the same.
---@param text string
---@return boolean
function Plan:overrules(text)
  if not self.is_forced and not self.is_conflict[text] then
    self.is_conflict[text] = true
    table.insert(self.conflicts, text)
  end
  return self.is_forced == true
end

--- " in lib" for a repository inside the workdir.
---@param root string
---@return string
function Plan:where(root)
  return (paths.relative(root, self.record.workdir) or ".") == "." and ""
    or " in " .. self:name_of(root)
end

---@package
---@param step undo.Step
---@param now project.Entry?
---@return boolean is_due
function Plan:weigh_index(step, now)
  local staged = states.staged(step.path, step.hash or "sha1", self.disk)
  local before = step.before or { staged = states.NOTHING_STAGED }
  local after = step.after or { staged = states.NOTHING_STAGED }
  local repository = tables.find(self.record.repositories, function(candidate)
    return candidate.git_dir .. "/index" == step.path
  end)
  local name = repository and "the index" .. self:where(repository.root) or self:name_of(step.path)
  if
    staged ~= before.staged
    and staged ~= after.staged
    and not self:overrules(name .. " has changed")
  then
    return false
  end
  local is_due = (before.content or not step.before) ~= false
    and not states.matches(step.before, now, step.path, self.disk, self.reader)
  if is_due and repository and staged ~= before.staged then
    self:announce("restore", name)
  end
  return is_due
end

--- Whether a file's step is to be taken, and whether the file is as the run left it.
---@package
---@param step undo.Step
---@param now project.Entry?
---@return boolean, boolean?
function Plan:weigh_file(step, now)
  local function is(state)
    return states.matches(state, now, step.path, self.disk, self.reader)
  end
  if step.role == "index" then
    return self:weigh_index(step, now)
  elseif step.role == "mode" then
    return now ~= nil and now.mode ~= step.before.mode
  elseif is(step.after) then
    return true, true
  elseif is(step.before) then
    return false
  elseif step.role == "file" then
    return self:overrules(self:name_of(step.path) .. " has changed")
  end
  return step.role ~= "git" or not now
end

---@package
---@param step undo.Step
---@param now project.Entry?
---@param is_as_left? boolean
function Plan:add(step, now, is_as_left)
  table.insert(self.moves, tables.merge(step, { now = now, is_as_left = is_as_left }))
  if not step.before then
    self.is_leaving[step.path] = true
  end
end

---@package
---@param path string
---@return boolean
function Plan:will_be_empty(path)
  local is_empty = true
  self.disk:walk({ { path = path, depth = 0 } }, function(_, packed)
    is_empty = packed ~= nil
      and not tables.find(listing.entries(packed), function(entry)
        return not self.is_leaving[path .. "/" .. entry.name] and entry.name ~= plans.DRAFT
      end)
  end)
  return is_empty
end

--- The deepest come first. A new folder stays if something else has been put in it since.
---@package
---@param steps undo.Step[]
function Plan:choose_folders(steps)
  table.sort(steps, function(left, right)
    return left.path > right.path
  end)
  for _, step in ipairs(steps) do
    local now = states.entry(self.disk, step.path, true)
    if step.before then
      if not now or now.mode ~= step.before.mode then
        self:add(step, now)
      end
    elseif now and (step.role == "whole" or self:will_be_empty(step.path)) then
      self:add(step, now)
    end
  end
end

--- Makes sure that each path that comes back can be reached, and has its place to itself.
---@package
function Plan:check_ways()
  local is_checked = {}
  local function check_folder(path)
    if path and not is_checked[path] then
      is_checked[path] = true
      local entry = self.disk:entry(path)
      if not entry or self.is_leaving[path] then
        check_folder(paths.parent(path))
      elseif entry.kind ~= "folder" then
        table.insert(self.conflicts, self:name_of(path) .. " is in the way of a folder")
      end
    end
  end
  is_checked["/"] = true
  for _, move in ipairs(tables.concat(self.moves, self.ref_moves)) do
    if move.before then
      check_folder(move.is_folder and move.path or paths.parent(move.path))
      local is_taken = not (move.is_folder or move.now or self.is_leaving[move.path])
      if is_taken and self.disk:entry(move.path) then
        table.insert(
          self.conflicts,
          self:name_of(move.path) .. " is now a folder with other files in it"
        )
      end
    end
  end
end

--- Names each file, but only counts git's own. Settings are named, as they may be the user's.
---@package
function Plan:announce_moves()
  local named, git_count = {}, 0
  for _, move in ipairs(self.moves) do
    local is_gits = move.role ~= "file" and move.role ~= "ignored" and move.role ~= "whole"
    local is_settings = move.before and move.now and move.path:find("/%.git/config$")
    if (is_gits or move.path:find("/%.git/")) and not is_settings then
      git_count = git_count + (move.role == "index" and 0 or 1)
    else
      table.insert(named, move)
    end
  end
  table.sort(named, function(left, right)
    return left.path < right.path
  end)
  for _, move in ipairs(named) do
    local remark = ""
    if move.role == "whole" then
      remark = " (a tool rebuilds it, so it is not kept)"
    elseif move.now and not (move.is_as_left or move.is_folder) then
      remark = " (it has changed since the run)"
    end
    local name = self:name_of(move.path .. (move.is_folder and "/" or ""))
    self:announce(move.before and "restore" or "remove", (name == "" and "./" or name) .. remark)
  end
  if git_count > 0 then
    self:announce("restore", ("git's own files (%d)"):format(git_count))
  end
end

---@return boolean
function Plan:is_empty()
  return not (self.actions[1] or self.ref_moves[1])
end

---@param record undo.Record
---@param disk project.Disk
---@param reader snapshot.Reader
---@param options { id?: string, is_forced?: boolean } the run's id names the commits that are kept
---@return undo.Plan
function plans.make(record, disk, reader, options)
  local self = setmetatable({ record = record, disk = disk, reader = reader }, Plan)
  self.actions, self.conflicts, self.notes, self.is_leaving = {}, {}, {}, {}
  self.moves, self.ref_moves, self.moved_refs, self.kept_commits = {}, {}, {}, {}
  self.is_forced, self.is_conflict = options.is_forced, {}
  local folders = {}
  ---@type undo.Step[]
  local due = assert(record.steps)
  local doubts = not self.is_forced and doubts_about(self)
  if doubts then
    doubts:check_refs()
  end
  for _, step in ipairs(due) do
    local is_allowed = not doubts or doubts:allows(step)
    if is_allowed and step.is_folder then
      table.insert(folders, step)
    elseif is_allowed then
      local now = states.entry(disk, step.path)
      local is_due, is_as_left = self:weigh_file(step, now)
      if is_due then
        self:add(step, now, is_as_left)
      end
    end
  end
  plan_refs(self, options.id)
  self:choose_folders(folders)
  self:check_ways()
  self:announce_moves()
  return self
end

return plans
