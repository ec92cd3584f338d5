--- Copies folders for a draft. It lists and decides, and leaves the files to several threads.
local disks = require("agentrun.project.disk")
local failure = require("agentrun.base.failure")
local fs = require("agentrun.core.fs")
local listing = require("agentrun.project.listing")
local tree = require("agentrun.core.tree")

local need = failure.need

local copiers = {}

local PERMISSIONS, OWNER = tonumber("777", 8), tonumber("700", 8)
local ALL_READ = tonumber("444", 8)

--- Signals are heard between two rounds.
local ROUND_FILES, ROUND_BYTES = 4000, 256 << 20

--- The threads share the work by parcel, so a crowded folder makes several.
local PARCEL_FILES = 200

---@class draft.Stop: project.Stop
---@field to string
---@field choose? draft.Choose without it, everything is copied

--- Whether to copy an entry of a folder. For a folder it may give what chooses in there instead.
---@alias draft.Choose fun(entry: project.Entry, stop: draft.Stop): boolean|function

---@class draft.Copier
---@field files integer how many it has copied
---@field links string[] those among them
---@field package context project.Context
---@field package parcels core.Parcel[]
---@field package waiting_files integer
---@field package waiting_bytes integer
local Copier = {}
Copier.__index = Copier

--- Copies what is waiting.
function Copier:flush()
  need(tree.copy(self.parcels))
  self.files = self.files + self.waiting_files
  self.parcels, self.waiting_files, self.waiting_bytes = {}, 0, 0
  if self.context.on_copied then
    self.context.on_copied(self.files, false)
  end
  if self.context.pause then
    self.context.pause()
  end
end

--- Notes files and links of one folder, to be copied by the next `flush`.
---@param from string
---@param to string
---@param entries project.Entry[]
function Copier:add(from, to, entries)
  local stamps = {}
  for number, entry in ipairs(entries) do
    stamps[#stamps + 1] = entry.stamp
    if entry.kind == "link" then
      table.insert(self.links, to .. "/" .. entry.name)
    end
    self.waiting_files, self.waiting_bytes = self.waiting_files + 1, self.waiting_bytes + entry.size
    local is_due = self.waiting_files >= ROUND_FILES or self.waiting_bytes >= ROUND_BYTES
    if is_due or #stamps == PARCEL_FILES or number == #entries then
      table.insert(self.parcels, { from = from, to = to, listing = table.concat(stamps) })
      stamps = {}
    end
    if is_due then
      self:flush()
    end
  end
end

--- Makes a folder like another, but open to its owner. One that is there already will do.
---@param name string
---@param mode integer
function copiers.make_folder(name, mode)
  local made, message = fs.mkdir(name)
  need(made or (fs.lstat(name) or {}).type == "directory", message)
  need(fs.chmod(name, mode & PERMISSIONS | OWNER))
end

---@param entry project.Entry
---@param stop draft.Stop
---@return boolean
local function is_closed(entry, stop)
  if entry.kind ~= "file" or entry.mode & ALL_READ == ALL_READ then
    return false
  end
  local file <close>, _, code = fs.open_beneath(stop.path, entry.name)
  return not file and code == fs.EACCES
end

---@package
---@param stop draft.Stop
---@param packed core.Listing
---@param queue draft.Stop[]
function Copier:visit(stop, packed, queue)
  local chosen = {}
  for _, entry in ipairs(listing.entries(packed)) do
    local choice = not stop.choose or stop.choose(entry, stop)
    if choice and entry.kind == "folder" then
      local to = stop.to .. "/" .. entry.name
      copiers.make_folder(to, entry.mode)
      table.insert(queue, {
        path = stop.path .. "/" .. entry.name,
        to = to,
        depth = stop.depth + 1,
        choose = choice ~= true and choice or nil,
      })
    elseif choice and not (self.context.skips_closed and is_closed(entry, stop)) then
      chosen[#chosen + 1] = entry
    end
  end
  self:add(stop.path, stop.to, chosen)
end

--- Copies what a folder holds into another. A folder that is closed to us stays empty.
---@param from string
---@param to string
---@param choose? draft.Choose
---@param skips? fun(stop: draft.Stop, packed: core.Listing): boolean nothing there would be chosen
function Copier:copy(from, to, choose, skips)
  local disk <close> = disks.open({}, self.context.pause)
  ---@type draft.Stop[]
  local queue = { { path = from, to = to, depth = 0, choose = choose } }
  disk:walk(queue, function(stop, packed)
    if stop.depth > disks.MAX_DEPTH then
      failure.raise(failure.SYSTEM, "%s is over %d folders deep", from, disks.MAX_DEPTH)
    elseif not (packed and skips and skips(stop, packed)) then
      self:visit(stop, packed or "", queue)
    end
  end)
  self:flush()
end

--- Says that there is no more to copy for now.
function Copier:close()
  if self.context.on_copied then
    self.context.on_copied(self.files, true)
  end
end
Copier.__close = Copier.close

---@param context project.Context
---@return draft.Copier
function copiers.new(context)
  local self = { context = context, files = 0, links = {}, parcels = {} }
  self.waiting_files, self.waiting_bytes = 0, 0
  return setmetatable(self, Copier)
end

return copiers
