--- Keeps what a plan is about to take away, and writes the record that leads back to it.
local failure = require("agentrun.base.failure")
local packs = require("agentrun.project.snapshot.packs")
local paths = require("agentrun.base.path")
local records = require("agentrun.project.undo.record")
local states = require("agentrun.project.undo.state")
local system = require("agentrun.core.system")
local tables = require("agentrun.base.tables")

local need = failure.need

--- A large file is about to lose its name, so another name is all that it needs.
---@param move undo.Move
---@param writer snapshot.Writer
---@param disk project.Disk
---@return snapshot.Content
local function keep(move, writer, disk)
  local now, after = assert(move.now), move.after
  if move.is_as_left and after and after.content and not after.content.is_linked then
    return after.content
  end
  local linked = now.size >= packs.LARGE_BYTES and writer:link(disk, move.path, now)
  return linked or need(writer:add(disk, move.path, now))
end

---@param move undo.Move
---@param writer snapshot.Writer
---@param disk project.Disk
---@return undo.Step?
local function turn_step(move, writer, disk)
  if move.role == "object" or move.role == "whole" then
    return nil
  end
  local now = move.now and states.of(move.now)
  if now then
    now.attributes = disk:try("attributes", move.path)
  end
  if now and not move.is_folder and move.role ~= "mode" then
    now.content = keep(move, writer, disk)
    now.size = now.content.size
  end
  if now and move.role == "index" then
    now.staged = states.staged(move.path, move.hash or "sha1", disk)
  end
  local role, is_folder = move.role, move.is_folder
  return {
    path = move.path,
    role = role,
    is_folder = is_folder,
    hash = move.hash,
    before = now,
    after = move.before,
  }
end

---@param ref undo.Ref
---@return string
local function key_of_ref(ref)
  return ref.folder .. "/" .. ref.name
end

--- The refs that move, and those that have not moved but are still a guard.
---@param plan undo.Plan
---@return undo.Ref[]
local function turn_refs(plan)
  local refs, is_moved =
    tables.concat(plan.moved_refs), tables.set(tables.collect(plan.moved_refs, key_of_ref))
  for _, ref in ipairs(assert(plan.record.refs)) do
    if ref.before == ref.after and not is_moved[key_of_ref(ref)] then
      table.insert(refs, ref)
    end
  end
  return tables.collect(refs, function(ref)
    local turned = { folder = ref.folder, name = ref.name, is_checked_out = ref.is_checked_out }
    turned.before, turned.after = ref.after, ref.before
    return turned
  end)
end

--- Adds those of an earlier try's items that this one has nothing to say about.
---@generic T
---@param items T[]
---@param earlier T[]?
---@param key_of fun(item: T): string
---@return T[]
local function with_earlier(items, earlier, key_of)
  local is_known = tables.set(tables.collect(earlier and items or {}, key_of))
  return tables.concat(
    items,
    tables.collect(earlier or {}, function(item)
      return not is_known[key_of(item)] and item
    end)
  )
end

--- Writes the turned record as `next.json`.
---@param plan undo.Plan
---@param folder string the record's
return function(plan, folder)
  local record, earlier = plan.record, records.read(folder, records.NEXT) or {}
  records.mark_only_copy(folder, true)
  local writer <close> = packs.writer(paths.join(folder, "kept-" .. system.random_hex(4)))
  local steps = tables.collect(plan.moves, function(move)
    return turn_step(move, writer, plan.disk)
  end)
  local refs = turn_refs(plan)
  writer:finish(
    records.NEXT,
    records.encode({
      version = records.VERSION,
      workdir = record.workdir,
      is_undone = not record.is_undone,
      steps = with_earlier(steps, earlier.steps, function(step)
        return step.path .. (step.is_folder and "/" or "")
      end),
      refs = with_earlier(refs, earlier.refs, key_of_ref),
      repositories = tables.collect(assert(record.repositories), function(repository)
        ---@cast repository undo.Repository
        local turned =
          tables.merge(repository, { before = repository.after, after = repository.before })
        turned.pack = nil
        return turned
      end),
    }, folder)
  )
  need(os.rename(paths.join(writer.path, records.NEXT), paths.join(folder, records.NEXT)))
end
