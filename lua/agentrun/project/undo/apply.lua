--- Carries out a plan. Each file is replaced in one step, so at any moment it is old or new.
local failure = require("agentrun.base.failure")
local fs = require("agentrun.core.fs")
local listing = require("agentrun.project.listing")
local packs = require("agentrun.project.snapshot.packs")
local paths = require("agentrun.base.path")
local plans = require("agentrun.project.undo.plan")
local quote = require("agentrun.project.git.quote")
local states = require("agentrun.project.undo.state")
local system = require("agentrun.core.system")
local tables = require("agentrun.base.tables")
local tree = require("agentrun.core.tree")

local need = failure.need

local ORDINARY_FOLDER = tonumber("755", 8)

---@class undo.Applier
---@field disk project.Disk
---@field reader snapshot.Reader
---@field owners table<string, integer> of the folders that are known to be there
---@field restored table<string, string> a path for each file that is back, by its earlier identity
---@field notes string[]
local Applier = {}
Applier.__index = Applier

--- A folder holds at most pipes, sockets and a draft of ours by now.
---@param move undo.Move
function Applier:remove(move)
  local disk, path = self.disk, move.path
  if not move.is_folder then
    disk:call("remove", path)
    return
  end
  disk:forget_folder()
  disk:set_final_mode(path, nil)
  if not disk:try("remove", path, true) then
    -- Opening it has shown that no link lies on the way.
    disk:call("record", path)
    need(fs.remove_tree(path))
  end
end

---@param path string of a new file or folder
---@param attributes string?
---@param name string what the user knows it as
function Applier:set_attributes(path, attributes, name)
  if attributes and not self.disk:try("set_attributes", path, attributes) then
    table.insert(self.notes, quote(name) .. " is back without some of its extended attributes")
  end
end

--- Makes a folder that is missing, and returns its owner.
---@param path string
---@param state? undo.State
---@return integer
function Applier:provide_folder(path, state)
  if self.owners[path] then
    return self.owners[path]
  end
  local disk, entry = self.disk, self.disk:entry(path)
  local owner = entry and entry.owner
  if not owner then
    owner = state and state.owner or self:provide_folder(assert(paths.parent(path)))
    self:provide_folder(assert(paths.parent(path)))
    disk:try("remove", path)
    disk:call("make_folder", path)
    disk:try("set_owner", path, owner)
    self:set_attributes(path, state and state.attributes, path)
    disk:set_final_mode(path, ORDINARY_FOLDER)
  end
  self.owners[path] = owner
  return owner
end

--- Makes the draft another name of a file, which needs no room.
---@param file string
---@param draft string
---@return boolean
local function link_back(file, draft)
  local from <close> = tree.open(assert(paths.parent(file)))
  local to <close> = tree.open(assert(paths.parent(draft)))
  return from and to and from:hard_link(paths.base(file), to, plans.DRAFT) or false
end

---@param move undo.Move
---@param draft string
function Applier:fill(move, draft)
  local disk, content = self.disk, assert(move.before).content
  if move.text then
    local file <close> = disk:call("create", draft)
    need(file:write(move.text))
    need(file:flush())
  elseif listing.kind(move.before.mode) == "link" then
    disk:call("make_link", draft, self.reader:read(assert(content)))
  elseif not (assert(content).is_linked and link_back(assert(content).pack, draft)) then
    local file <close> = disk:call("create", draft)
    self.reader:copy(assert(content), file, disk, true)
    need(file:flush())
  end
end

--- A source file that is overwritten gets the present time, or a build would take it for done.
---@param move undo.Move
---@param draft string
function Applier:make_draft(move, draft)
  local disk, before, folder = self.disk, assert(move.before), assert(paths.parent(move.path))
  local owner = before.owner or self.owners[folder]
  local is_filled, message = failure.attempt("write " .. move.path, function()
    self:fill(move, draft)
    return true
  end)
  if not is_filled then
    disk:try("remove", draft)
    failure.raise(failure.SYSTEM, "%s", message)
  end
  if system.uid == 0 or owner ~= self.owners[folder] then
    disk:try("set_owner", draft, owner)
  end
  if listing.kind(before.mode) == "file" then
    -- Where a record does not have them, the file keeps those that it has now.
    local attributes = before.attributes or move.now and disk:try("attributes", move.path)
    self:set_attributes(draft, attributes, move.path)
    disk:call("set_mode", draft, before.mode)
  end
  local is_source = move.role == "file" and move.now and (before.size or 0) < packs.LARGE_BYTES
  if before.mtime_ns and not is_source then
    disk:call("set_time", draft, before.mtime_ns)
  end
end

--- A name that still has the file that is to come back. Its size and time could have been forged.
---@param move undo.Move
---@return string?
function Applier:intact_twin(move)
  local before, twin = assert(move.before), move.twin
  local is_intact = twin
    and before.content
    and self.reader:equals(before.content, self.disk, twin)
    and (not before.attributes or before.attributes == self.disk:try("attributes", twin))
  return is_intact and twin or nil
end

--- The names that one file had become names of one file again.
---@param move undo.Move
function Applier:restore(move)
  local folder, identity = assert(paths.parent(move.path)), states.identity(assert(move.before))
  local draft = paths.join(folder, plans.DRAFT)
  local twin = self.restored[identity] or self:intact_twin(move)
  self:provide_folder(folder)
  self.disk:try("remove", draft)
  if not (twin and link_back(twin, draft)) then
    self:make_draft(move, draft)
  end
  self.disk:call("rename", draft, paths.base(move.path))
  if identity then
    self.restored[identity] = move.path
  end
end

---@param moves undo.Move[]
---@param is_wanted fun(move: undo.Move): any
---@return undo.Move[]
local function those(moves, is_wanted)
  return tables.collect(moves, function(move)
    return is_wanted(move) and move
  end)
end

---@param plan undo.Plan
---@param reader snapshot.Reader
return function(plan, reader)
  local self = setmetatable({ disk = plan.disk, reader = reader, notes = plan.notes }, Applier)
  self.owners, self.restored = {}, {}
  local moves = tables.concat(plan.moves, plan.ref_moves)
  for _, is_folder in ipairs({ false, true }) do
    for _, move in ipairs(moves) do
      if not move.before and (move.is_folder == true) == is_folder then
        self:remove(move)
      end
    end
  end
  local folders = those(moves, function(move)
    return move.before and move.is_folder
  end)
  for number = #folders, 1, -1 do
    local move = folders[number]
    self:provide_folder(move.path, move.before)
    self.disk:set_final_mode(move.path, move.before.mode)
  end
  for _, move in ipairs(moves) do
    if move.role == "mode" then
      self.disk:call("set_mode", move.path, move.before.mode)
    elseif move.before and not move.is_folder then
      self:restore(move)
    end
  end
end
