--- Where saved content lies. Small files go end to end into one pack, and a large one is a pack by
--- itself, so that it can be a clone. A pack never changes: a later snapshot that needs it takes a
--- hard link, so each record is whole by itself and the file system does the counting.
local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local fs = require("agentrun.core.fs")
local paths = require("agentrun.base.path")
local system = require("agentrun.core.system")
local tree = require("agentrun.core.tree")

local need = failure.need

local packs = {}

packs.LARGE_BYTES = 1 << 20

local CHUNK_BYTES = 256 << 10
local CHUNKS_PER_BREATH = 64
local NAME_BYTES = 8
local HOLE = ("\0"):rep(1024):rep(CHUNK_BYTES // 1024) -- `rep` makes a call for each piece.

--- Some bytes in a pack.
---@class snapshot.Content
---@field pack string its path
---@field offset integer
---@field size integer
---@field is_linked? true the pack is another name of the file itself

--- Copies the rest of a file, but no more than `size` bytes. A sparse file stays sparse.
---@param from file*
---@param to file*
---@param size integer
---@param disk project.Disk
---@return integer copied
function packs.copy(from, to, size, disk)
  local copied, chunks, ends_in_hole = 0, 0, false
  while copied < size do
    local chunk, message = from:read(math.min(CHUNK_BYTES, size - copied))
    if not chunk then
      need(not message, message)
      break
    end
    ends_in_hole = chunk == HOLE
    if ends_in_hole then
      need(to:seek("cur", #chunk))
    else
      need(to:write(chunk))
    end
    copied, chunks = copied + #chunk, chunks + 1
    if chunks % CHUNKS_PER_BREATH == 0 then
      disk:breathe()
    end
  end
  if ends_in_hole then
    need(to:seek("cur", -1))
    need(to:write("\0"))
  end
  return copied
end

---@class snapshot.Writer
---@field path string
---@field written_bytes integer
---@field package folder core.Folder
---@field package adopted table<string, boolean> by name
---@field package file? file* the pack of small files
---@field package pack string
---@field package offset integer
---@field package is_temporary? boolean
local Writer = {}
Writer.__index = Writer

---@package
---@param file file*
function Writer:sync(file)
  need(file:flush())
  if not self.is_temporary then
    need(fs.sync(file))
  end
end

---@package
---@return file* file
---@return string path
function Writer:new_pack()
  local name = system.random_hex(NAME_BYTES)
  return need(self.folder:create(name)), paths.join(self.path, name)
end

---@param text string
---@return snapshot.Content
function Writer:add_text(text)
  if not self.file then
    self.file, self.pack = self:new_pack()
  end
  need(self.file:write(text))
  self.offset, self.written_bytes = self.offset + #text, self.written_bytes + #text
  return { pack = self.pack, offset = self.offset - #text, size = #text }
end

--- Saves a file or a link. One that is gone, or is closed to us, gives nil and the reason.
---@param disk project.Disk
---@param path string
---@param entry project.Entry
---@return snapshot.Content?, string?, integer?
function Writer:add(disk, path, entry)
  local text = entry.size < packs.LARGE_BYTES and disk:read(path, packs.LARGE_BYTES)
  if text then
    return self:add_text(text)
  end
  local from <close>, message, code = disk:open(path)
  if not from then
    return nil, message, code
  end
  local size = need(from:seek("end"))
  need(from:seek("set"))
  local to <close>, pack = self:new_pack()
  if not tree.clone(from, to) then
    size = packs.copy(from, to, size, disk)
  end
  self:sync(to)
  self.written_bytes = self.written_bytes + size
  return { pack = pack, offset = 0, size = size }
end

--- Whether a file can be saved at no cost.
---@param disk project.Disk
---@param path string
---@return boolean
function Writer:can_clone(disk, path)
  local from <close> = disk:open(path)
  local to <close>, pack = self:new_pack()
  os.remove(pack)
  return from ~= nil and tree.clone(from, to)
end

--- The name of the hard link that `link` makes.
---@param entry project.Entry
---@return string
function packs.link_name(entry)
  return ("inode-%x"):format(entry.inode)
end

--- Writes a symbolic link's target as a file with the link's time. Another name for the link itself
--- would lead whoever opens that pack out of the project.
---@package
---@param disk project.Disk
---@param path string
---@param entry project.Entry
---@return true?, string?, integer?
function Writer:copy_target(disk, path, entry)
  local target, name = need(disk:read(path, entry.size)), packs.link_name(entry)
  local file <close>, message, code = self.folder:create(name)
  if not file then
    return nil, message, code
  end
  need(file:write(target))
  need(file:flush())
  return self.folder:set_time(name, entry.mtime_ns)
end

--- Gives the file itself a name here. That saves it from deletion, but not from a write.
---@param disk project.Disk
---@param path string
---@param entry project.Entry
---@return snapshot.Content?, string?, integer?
function Writer:link(disk, path, entry)
  local name = packs.link_name(entry)
  local linked, message, code
  if entry.kind == "link" then
    linked, message, code = self:copy_target(disk, path, entry)
  else
    linked, message, code = disk:try("hard_link", path, self.folder, name)
  end
  if not linked and code ~= fs.EEXIST then
    return nil, message, code
  end
  return { pack = paths.join(self.path, name), offset = 0, size = entry.size, is_linked = true }
end

--- Takes over another folder's pack, which fails if that has been removed meanwhile.
---@param folder string
---@param name string
---@return boolean
function Writer:adopt(folder, name)
  if self.adopted[name] == nil then
    local from <close> = tree.open(folder)
    self.adopted[name] = from ~= nil and from:hard_link(name, self.folder, name) == true
  end
  return self.adopted[name]
end

--- Waits until all is on the disk, then writes the file that describes it in one step.
---@param name string
---@param text string
function Writer:finish(name, text)
  if self.file then
    self:sync(self.file)
  end
  local file <close>, draft = self:new_pack()
  need(file:write(text))
  self:sync(file)
  need(self.folder:rename(paths.base(draft), name))
  self.written_bytes = self.written_bytes + #text
end

function Writer:close()
  if self.file then
    self.file:close()
    self.file = nil
  end
  self.folder:close()
end
Writer.__close = Writer.close

---@param path string
---@param is_temporary? boolean it need not outlast a power cut
---@return snapshot.Writer
function packs.writer(path, is_temporary)
  need(files.make_folders(path))
  local real = need(fs.realpath(path))
  local self = { path = real, written_bytes = 0, offset = 0, adopted = {} }
  self.folder, self.is_temporary = need(tree.open(real)), is_temporary
  return setmetatable(self, Writer)
end

--- Keeps the latest pack open, since neighbours mostly lie in the same one.
---@class snapshot.Reader
---@field package pack? string
---@field package file? file*
local Reader = {}
Reader.__index = Reader

--- The pack, at the start of the content. It stays open until the next call.
---@param content snapshot.Content
---@return file*
function Reader:open(content)
  if self.pack ~= content.pack then
    self:close()
    self.file = need(io.open(content.pack, "rb"))
    self.pack = content.pack
  end
  local file = assert(self.file)
  need(file:seek("set", content.offset))
  return file
end

---@param content snapshot.Content
---@return string
function Reader:read(content)
  system.make_room(content.size)
  local text = content.size > 0 and self:open(content):read(content.size) or ""
  need(#text == content.size, content.pack .. " is damaged")
  return text
end

---@param content snapshot.Content
---@param to file* empty, if it is to be a clone
---@param disk project.Disk
---@param may_clone? boolean
function Reader:copy(content, to, disk, may_clone)
  local from = self:open(content)
  local is_whole = may_clone
    and content.size >= packs.LARGE_BYTES
    and content.size == need(fs.stat(content.pack)).size
  if not (is_whole and tree.clone(from, to)) then
    need(packs.copy(from, to, content.size, disk) == content.size, content.pack .. " is damaged")
  end
end

--- Whether a file or link has this content now.
---@param content snapshot.Content
---@param disk project.Disk
---@param path string
---@return boolean
function Reader:equals(content, disk, path)
  if content.size < packs.LARGE_BYTES then
    return disk:read(path, content.size) == self:read(content)
  end
  local file <close> = disk:open(path)
  if not file then
    return false
  end
  local pack = self:open(content)
  for done = 0, content.size - 1, CHUNK_BYTES do
    local size = math.min(CHUNK_BYTES, content.size - done)
    if file:read(size) ~= pack:read(size) then
      return false
    end
  end
  return file:read(0) == nil
end

function Reader:close()
  if self.file then
    self.file:close()
  end
  self.pack, self.file = nil, nil
end
Reader.__close = Reader.close

---@return snapshot.Reader
function packs.reader()
  return setmetatable({}, Reader)
end

return packs
