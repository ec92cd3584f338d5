--- Writes a merge as a redo would, with the way back on the disk before the first file changes.
local apply = require("agentrun.project.undo.apply")
local disks = require("agentrun.project.disk")
local failure = require("agentrun.base.failure")
local packs = require("agentrun.project.snapshot.packs")
local paths = require("agentrun.base.path")
local plans = require("agentrun.project.undo.plan")
local records = require("agentrun.project.undo.record")
local states = require("agentrun.project.undo.state")
local tables = require("agentrun.base.tables")
local turn = require("agentrun.project.undo.turn")

local need = failure.need

--- The steps that make the missing folders and, as git does, remove those that are left empty.
---@param outcome merge.Outcome
---@param disk project.Disk
---@return undo.Step[]
local function folder_steps(outcome, disk)
  local is_needed = {}
  for _, file in ipairs(outcome.files) do
    for _, name in ipairs(paths.folders_of(assert(paths.relative(file.path, outcome.root)))) do
      local path = paths.join(outcome.root, name)
      is_needed[path] = is_needed[path] or file.text ~= nil
    end
  end
  return tables.collect(tables.sorted_keys(is_needed), function(path)
    local now = states.entry(disk, path, true)
    local step = { path = path, role = "file", is_folder = true }
    step.before = is_needed[path] and { mode = outcome.folder_mode } or nil
    step.after = now and states.of(now)
    return is_needed[path] == (now == nil) and step
  end)
end

---@param outcome merge.Outcome
---@param folder string
---@return undo.Step[]
local function file_steps(outcome, folder)
  local writer <close> = packs.writer(paths.join(folder, "merged"))
  local steps = tables.collect(outcome.files, function(file)
    local step = { path = file.path, role = "file", after = file.now and states.of(file.now) }
    if file.text then
      step.before = { mode = file.mode, size = #file.text, content = writer:add_text(file.text) }
      step.before.owner = file.now and file.now.owner
    end
    return step
  end)
  writer:finish("whole", "")
  return steps
end

--- The record for as long as files are being written: it also clears away a half-written one.
---@param record undo.Record
---@return undo.Record
local function with_drafts(record)
  local drafts = tables.unique(tables.collect(assert(record.steps), function(step)
    return paths.join(assert(paths.parent(step.path)), plans.DRAFT)
  end))
  local steps = tables.collect(drafts, function(path)
    return { path = path, role = "ignored", after = { mode = 0 } }
  end)
  return tables.merge(record, { steps = tables.concat(record.steps, steps) })
end

--- Returns what stands in the way, in which case nothing has changed. Raises a failure.
---@param outcome merge.Outcome
---@param folder string a real path, for the undo's record
---@return string[] conflicts
return function(outcome, folder)
  local disk <close> = disks.open({ outcome.root })
  local reader <close> = packs.reader()
  local plan = plans.make({
    version = records.VERSION,
    workdir = outcome.root,
    is_undone = true,
    steps = tables.concat(file_steps(outcome, folder), folder_steps(outcome, disk)),
    refs = {},
    repositories = {},
  }, disk, reader, {})
  if plan.conflicts[1] then
    return plan.conflicts
  end
  turn(plan, folder)
  local way_back = assert(records.read(folder, records.NEXT))
  local whole = paths.join(folder, "whole.json")
  need(os.rename(paths.join(folder, records.NEXT), whole))
  records.write(folder, with_drafts(way_back))
  apply(plan, reader)
  need(os.rename(whole, paths.join(folder, records.NAME)))
  return {}
end
