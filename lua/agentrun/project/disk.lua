--- The project's files as they are now, by absolute path. They are hostile: no link is followed,
--- and a mode that shuts out the owner is lifted for as long as it is in the way.
local failure = require("agentrun.base.failure")
local fs = require("agentrun.core.fs")
local listing = require("agentrun.project.listing")
local paths = require("agentrun.base.path")
local tables = require("agentrun.base.tables")
local tree = require("agentrun.core.tree")

local need = failure.need

local MAX_DEPTH = 200
local BATCH_FOLDERS = 256
local MAX_READ_BYTES = 1 << 30
local OWNER_READ, OWNER_ALL = tonumber("400", 8), tonumber("700", 8)

---@class project.Disk
---@field package roots string[] nothing outside these is unlocked
---@field package pause fun() lets signals be heard, and may raise
---@field package final_modes table<string, integer> of folders, set on closing
---@field package open_path? string
---@field package open_folder? core.Folder
local Disk = {}
Disk.__index = Disk

--- Gives the owner every right to a folder until the disk is closed.
---@param path string
---@return boolean? changed
function Disk:unlock(path)
  local is_ours = tables.find(self.roots, function(root)
    return paths.within(path, root)
  end)
  local parent <close> = is_ours and tree.open(paths.parent(path) or "/") or nil
  local mode = parent and parent:stat(paths.base(path))
  if not (parent and mode) or listing.kind(mode) ~= "folder" or mode & OWNER_ALL == OWNER_ALL then
    return false
  end
  local changed = parent:set_mode(paths.base(path), mode | OWNER_ALL)
  if changed then
    self.final_modes[path] = self.final_modes[path] or mode
  end
  return changed
end

--- Sets a folder's mode once nothing more has to be done in it.
---@param path string
---@param mode integer?
function Disk:set_final_mode(path, mode)
  self.final_modes[path] = mode
end

--- Call it when a folder has been made or removed.
function Disk:forget_folder()
  if self.open_folder then
    self.open_folder:close()
  end
  self.open_path, self.open_folder = nil, nil
end

--- Calls a method of the folder that holds a path, with the path's last name.
---@param method string of core.Folder
---@param path string
---@param ... any
---@return any, string?, integer?
function Disk:try(method, path, ...)
  local parent, name = path:match("^(.*)/([^/]*)$")
  local result, message, code
  for attempt = 1, 2 do
    if self.open_path ~= parent then
      self:forget_folder()
      self.open_folder, message, code = tree.open(parent .. "/")
      self.open_path = self.open_folder and parent
    end
    if self.open_folder then
      result, message, code = self.open_folder[method](self.open_folder, name, ...)
    end
    if result then
      return result
    elseif code ~= fs.EACCES or attempt == 2 then
      break
    end
    for _, folder in ipairs(paths.descent("/", parent)) do
      self:unlock(folder)
    end
  end
  return nil, ("%s: %s"):format(path, tostring(message):match("[^:]*$"):sub(2)), code
end

--- As `try`, but a failure is raised.
---@param method string
---@param path string
---@param ... any
---@return any
function Disk:call(method, path, ...)
  return (need(self:try(method, path, ...)))
end

---@param path string
---@return project.Entry?
function Disk:entry(path)
  local entry = listing.entries(self:try("record", path) or "")[1]
  if entry and entry.kind == "folder" then
    entry.mode = self.final_modes[path] or entry.mode
  end
  return entry
end

--- Opens a regular file for reading.
---@param path string
---@return file*?, string?, integer?
function Disk:open(path)
  local file, message, code = self:try("open_file", path)
  local entry = code == fs.EACCES and self:entry(path)
  if entry and self:try("set_mode", path, entry.mode | OWNER_READ) then
    file, message, code = self:try("open_file", path)
    self:call("set_mode", path, entry.mode)
  end
  return file, message, code
end

--- The content of a regular file, or the target of a link.
---@param path string
---@param max_bytes? integer
---@return string?, string?, integer?
function Disk:read(path, max_bytes)
  local content, message, code = self:try("read", path, max_bytes or MAX_READ_BYTES)
  local file <close> = code == fs.EACCES and self:open(path) or nil
  if file then
    return file:read(max_bytes or MAX_READ_BYTES) or ""
  end
  return content, message, code
end

--- As `read`, but a link has no content.
---@param path string
---@return string?
function Disk:read_file(path)
  local entry = self:entry(path)
  return entry and entry.kind == "file" and self:read(path) or nil
end

--- What `read_file` would give, as an open file and its size.
---@param path string
---@return file*?, integer?
function Disk:open_file(path)
  local entry = self:entry(path)
  local file = entry and entry.kind == "file" and self:open(path) or nil
  local size = file and file:seek("end")
  if file and size <= MAX_READ_BYTES and file:seek("set") then
    return file, size
  elseif file then
    file:close()
  end
end

--- A folder that a walk has yet to come to.
---@class project.Stop
---@field path string
---@field depth integer

--- Visits every stop in `queue`, to which `visit` may add. Many folders are listed at once.
--- `visit` gets no listing for another user's closed folder, or one that lies too deep. It ends
--- the walk by returning true.
---@generic Stop: project.Stop
---@param queue Stop[]
---@param visit fun(stop: Stop, packed: core.Listing?): boolean?
function Disk:walk(queue, visit)
  local top <close> = need(tree.open("/"))
  local done = 0
  while done < #queue do
    local batch = table.move(queue, done + 1, math.min(done + BATCH_FOLDERS, #queue), 1, {})
    local listings = need(top:list_all(tables.collect(batch, function(stop)
      return stop.path
    end)))
    for number, stop in ipairs(batch) do
      local packed = listings[number]
      if not packed and self:unlock(stop.path) then
        packed = need(top:list_all({ stop.path }))[1]
      end
      if visit(stop, stop.depth <= MAX_DEPTH and packed or nil) then
        return
      end
    end
    done = done + #batch
    self.pause()
  end
end

--- Lets signals be heard in the middle of long work.
function Disk:breathe()
  self.pause()
end

function Disk:close()
  self:forget_folder()
  local folders = tables.sorted_keys(self.final_modes)
  for number = #folders, 1, -1 do
    local path = folders[number]
    local parent <close> = tree.open(paths.parent(path) or "/")
    if parent then
      parent:set_mode(paths.base(path), self.final_modes[path])
    end
  end
  self.final_modes = {}
end
Disk.__close = Disk.close

---@param roots string[]
---@param pause? fun()
---@return project.Disk
local function open(roots, pause)
  return setmetatable({ roots = roots, pause = pause or function() end, final_modes = {} }, Disk)
end

return { open = open, MAX_DEPTH = MAX_DEPTH }
