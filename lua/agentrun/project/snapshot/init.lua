--- The project as it was before the agent: every entry's metadata, and the content of its files.
---
--- A snapshot is a folder of packs and a manifest. The manifest's first line is the header, and the
--- rest says where each folder's node lies. A node is that folder's listing, with the place of each
--- file's content. A write moves a file's ctime, which no unprivileged process can set back. So a
--- folder whose listing is the same later has the same files, and its node serves again.
local exact_json = require("agentrun.project.exact_json")
local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local fs = require("agentrun.core.fs")
local ignores = require("agentrun.project.ignores")
local listing = require("agentrun.project.listing")
local packs = require("agentrun.project.snapshot.packs")
local paths = require("agentrun.base.path")
local record = require("agentrun.base.record")
local tables = require("agentrun.base.tables")

local snapshots = {}

snapshots.VERSION = 1
snapshots.MANIFEST = "manifest"

--- A pack's name, which is empty where nothing was saved; an offset; a size.
snapshots.PLACE = "<zi8i8"

--- The listing; a place for each of its entries; the names of the packs in those.
snapshots.NODE = "<s4s4s4"

--- After those, a node may have the extended attributes: a run of names with theirs.
local ATTRIBUTES, NAMED_ATTRIBUTES = "<s4", "<zs4"

local MILLISECOND_NS, SECOND_NS = 1000000, 1000000000
local FINE_TICK_NS = 20 * MILLISECOND_NS
local COARSE_TICK_NS = 3000 * MILLISECOND_NS

--- An entry as it was.
---@class snapshot.Version: project.Entry
---@field content? snapshot.Content
---@field attributes? string as core.Folder packs them; nil if they are not known

---@class snapshot.Repository: agentrun.Repository
---@field hash core.HashName
---@field uses_lfs boolean

---@class snapshot.Header
---@field version integer
---@field workdir string
---@field roots { path: string, mode: integer, owner: integer }[] the workdir; git's folders
---@field repository? snapshot.Repository the one that the workdir is in
---@field nested snapshot.Repository[] those inside the workdir
---@field rule_files { path: string, text: string }[] those that lie outside the roots
---@field user_ignores? string
---@field excluded string[] agentrun's own files
---@field rebuilt string[] the folders that a tool can make again
---@field unsaved string[] the files and folders that are too large, or are closed to us
---@field started_ns integer
---@field ended_ns integer
---@field stamps_writes boolean whether every write moves a ctime

---@class project.Snapshot: snapshot.Header
---@field folder string
---@field nodes table<string, string> each folder's packed place, by path
---@field reader snapshot.Reader
---@field ignores project.Ignores as the rules stood then
---@field written_bytes? integer what taking it added to the disk
local Snapshot = {}
Snapshot.__index = Snapshot

--- A folder's node, as it is stored.
---@param path string
---@return string?
function Snapshot:node(path)
  local place = self.nodes[path]
  if not place then
    return nil
  end
  local name, offset, size = snapshots.PLACE:unpack(place)
  return self.reader:read({ pack = self.folder .. "/" .. name, offset = offset, size = size })
end

--- Two writes within one tick of a file system's clock leave the same ctime, so an entry that was
--- written just before it was listed may have changed unseen. A round ctime betrays a slow clock.
---@param ctime_ns integer
---@param listed_ns integer
---@return boolean
function snapshots.is_settled(ctime_ns, listed_ns)
  local tick_ns = ctime_ns % MILLISECOND_NS == 0 and COARSE_TICK_NS or FINE_TICK_NS
  return ctime_ns < listed_ns - tick_ns
end

--- Whether an entry that still has this ctime is unchanged.
---@param ctime_ns integer
---@return boolean
function Snapshot:trusts(ctime_ns)
  return self.stamps_writes and snapshots.is_settled(ctime_ns, self.started_ns)
end

--- The last part of a node.
---@param by_name table<string, string> of the entries that have any
---@return string
function snapshots.pack_attributes(by_name)
  return ATTRIBUTES:pack(table.concat(tables.collect(tables.sorted_keys(by_name), function(name)
    return NAMED_ATTRIBUTES:pack(name, by_name[name])
  end)))
end

---@param node string
---@param position integer where its last part would begin
---@return table<string, string>? by_name nil if it has none
local function unpack_attributes(node, position)
  if position > #node then
    return nil
  end
  local by_name, packed, at = {}, ATTRIBUTES:unpack(node, position), 1
  while at <= #packed do
    local name, attributes, following = NAMED_ATTRIBUTES:unpack(packed, at)
    by_name[name], at = attributes, following
  end
  return by_name
end

--- The entries of a folder, by name.
---@param path string
---@return table<string, snapshot.Version>
function Snapshot:versions(path)
  local versions, node = {}, self:node(path)
  if not node then
    return versions
  end
  local packed, places, _, rest = snapshots.NODE:unpack(node)
  local position, attributes = 1, unpack_attributes(node, rest)
  for _, entry in ipairs(listing.entries(packed)) do
    local version = entry --[[@as snapshot.Version]]
    local name, offset, size = "", 0, 0
    if position <= #places then
      name, offset, size, position = snapshots.PLACE:unpack(places, position)
    end
    if name ~= "" then
      version.content = { pack = self.folder .. "/" .. name, offset = offset, size = size }
    end
    version.attributes = attributes and (attributes[entry.name] or "")
    versions[entry.name] = version
  end
  return versions
end

--- The content of a version, be it only through a hard link that nothing has written to.
---@param version snapshot.Version
---@return snapshot.Content?
function Snapshot:content_of(version)
  if version.content or version.kind == "folder" then
    return version.content
  end
  local pack = paths.join(self.folder, packs.link_name(version))
  local status = fs.lstat(pack)
  local is_intact = status
    and status.size == version.size
    and status.modified_s * SECOND_NS + status.modified_fraction_ns == version.mtime_ns
  return is_intact and { pack = pack, offset = 0, size = version.size, is_linked = true } or nil
end

--- Where a regular file's content is saved.
---@package
---@param path string
---@return snapshot.Content?
function Snapshot:saved(path)
  local folder, name = assert(paths.parent(path)), paths.base(path)
  local node = self:node(folder)
  local version = node and listing.may_hold(node, name) and self:versions(folder)[name]
  return version and version.kind == "file" and version.content or nil
end

--- An open file whose next bytes are what a regular file held, and their number.
---@param path string
---@return file*?, integer?
function Snapshot:open_file(path)
  local content = self:saved(path)
  if content then
    return packs.reader():open(content), content.size
  end
end

--- What a regular file held.
---@param path string
---@return string?
function Snapshot:read(path)
  local content = self:saved(path)
  if content then
    return self.reader:read(content)
  end
  local outside = tables.find(self.rule_files, function(file)
    return file.path == path
  end)
  return outside and outside.text
end

---@return snapshot.Repository[]
function Snapshot:repositories()
  return tables.concat({ self.repository }, self.nested)
end

---@return string[]
function Snapshot:root_paths()
  return tables.collect(self.roots, function(root)
    return root.path
  end)
end

function Snapshot:close()
  self.reader:close()
end
Snapshot.__close = Snapshot.close

---@param folder string
---@param header snapshot.Header
---@param nodes table<string, string>
---@return project.Snapshot
function snapshots.new(folder, header, nodes)
  local self = tables.merge(header, { folder = folder, nodes = nodes, reader = packs.reader() })
  self.ignores = ignores.new(header, function(path)
    return self:read(path)
  end, self)
  return setmetatable(self, Snapshot)
end

---@param header snapshot.Header
---@param nodes table<string, string>
---@return string
function snapshots.manifest(header, nodes)
  local parts = { exact_json.encode(header), "\n" }
  for path, place in pairs(nodes) do
    parts[#parts + 1] = ("<zs1"):pack(path, place)
  end
  return table.concat(parts)
end

---@param text string
---@param position integer
---@return table<string, string>
local function parse_nodes(text, position)
  local nodes = {}
  while position <= #text do
    local path, place
    path, place, position = ("<zs1"):unpack(text, position)
    nodes[path] = place
  end
  return nodes
end

---@param folder string
---@return project.Snapshot
function snapshots.open(folder)
  local name = paths.join(folder, snapshots.MANIFEST)
  local text = failure.need(files.read(name))
  local line, position = text:match("^([^\n]*)\n()")
  local header = failure.need(exact_json.decode(line or ""), name .. " is damaged")
  failure.need(record.check(name, header.version, snapshots.VERSION))
  local is_whole, nodes = pcall(parse_nodes, text, position)
  failure.need(is_whole, name .. " is damaged")
  return snapshots.new(failure.need(fs.realpath(folder)), header, nodes)
end

return snapshots
