--- Takes a snapshot. Whatever an earlier one holds unchanged is shared with it, not copied.
local async = require("agentrun.base.async")
local disks = require("agentrun.project.disk")
local failure = require("agentrun.base.failure")
local fs = require("agentrun.core.fs")
local listing = require("agentrun.project.listing")
local packs = require("agentrun.project.snapshot.packs")
local paths = require("agentrun.base.path")
local snapshots = require("agentrun.project.snapshot")
local survey_project = require("agentrun.project.snapshot.survey")
local system = require("agentrun.core.system")
local tables = require("agentrun.base.tables")
local too_large = require("agentrun.project.snapshot.too_large")

local MAX_SAVED_BYTES = 4 << 30
local MILLISECOND_NS = 1000000
local FOLDERS_PER_BREATH = 32
local NOWHERE = snapshots.PLACE:pack("", 0, 0)

--- Each run adds a pack that later ones may link to. Past this many, a snapshot starts afresh.
local MAX_PACKS = 2000

---@class snapshot.Order
---@field folder string where it goes
---@field earlier? string[] the folders of snapshots that it may share content with
---@field roots? string[] in place of the workdir and its repository
---@field is_for_patch? boolean it will serve no undo, and needs no ignored folder's content
---@field keeps_objects? boolean git's, even so
---@field max_bytes? integer

---@class snapshot.Taker
---@field disk project.Disk
---@field writer snapshot.Writer
---@field header snapshot.Header
---@field earlier project.Snapshot[]
---@field is_for_patch? boolean
---@field pristine? draft.Pristine
---@field is_skipped table<string, true> the files and folders whose content is not saved
local Taker = {}
Taker.__index = Taker

---@param content snapshot.Content
---@return string
local function place_of(content)
  return snapshots.PLACE:pack(paths.base(content.pack), content.offset, content.size)
end

--- An earlier snapshot's content, if the file still has it.
---@param path string
---@param entry project.Entry
---@param version snapshot.Version?
---@param earlier project.Snapshot
---@return snapshot.Content?
function Taker:shared_content(path, entry, version, earlier)
  local content = version and version.kind == entry.kind and version.content
  if not (version and content) or content.size ~= entry.size then
    return nil
  end
  local is_same = version.stamp == entry.stamp and earlier:trusts(entry.ctime_ns)
    or earlier.reader:equals(content, self.disk, path)
  return is_same and self.writer:adopt(earlier.folder, paths.base(content.pack)) and content or nil
end

---@param path string
---@param entry project.Entry
---@return snapshot.Content?
function Taker:save(path, entry)
  local content, message, code = self.writer:add(self.disk, path, entry)
  if code == fs.EACCES then
    table.insert(self.header.unsaved, path)
  elseif not content and (self.disk:entry(path) or {}).stamp == entry.stamp then
    failure.raise(failure.SYSTEM, "%s", message)
  end
  return content
end

--- Nil if it has none. A change to them moves the ctime.
---@param path string
---@param entry project.Entry
---@param version snapshot.Version? in an earlier snapshot
---@return string?
function Taker:attributes_of(path, entry, version)
  local known = version and version.stamp == entry.stamp and version.attributes
  local attributes = known or not self.is_for_patch and self.disk:try("attributes", path)
  return attributes ~= "" and attributes or nil
end

---@param folder snapshot.Folder
---@param earlier project.Snapshot?
---@return string node
function Taker:make_node(folder, earlier)
  local wanted = self.pristine and self.pristine:to_save(folder, self.header)
  if self.is_skipped[folder.path] or wanted and not next(wanted) then
    return snapshots.NODE:pack(folder.listing, "", "-")
  end
  local versions = earlier and earlier:versions(folder.path) or {}
  local places, used, attributes = {}, {}, {}
  for number, entry in ipairs(listing.entries(folder.listing)) do
    local path, content = folder.path .. "/" .. entry.name, nil
    local is_wanted = not self.is_skipped[path] and (not wanted or wanted[entry.name])
    if entry.kind ~= "folder" and is_wanted then
      content = earlier and self:shared_content(path, entry, versions[entry.name], earlier)
        or self:save(path, entry)
    end
    attributes[entry.name] = self:attributes_of(path, entry, versions[entry.name])
    places[number] = content and place_of(content) or NOWHERE
    if entry.kind ~= "folder" then
      used[content and paths.base(content.pack) or "-"] = true
    end
  end
  local names = table.concat(tables.sorted_keys(used), " ")
  return snapshots.NODE:pack(folder.listing, table.concat(places), names)
    .. snapshots.pack_attributes(attributes)
end

--- Whether an earlier node is right without a look at the files. "-" names no pack, so a node
--- that lacks some content never is.
---@param folder snapshot.Folder
---@param node string
---@param earlier project.Snapshot
---@return boolean
function Taker:adopt_node(folder, node, earlier)
  local packed, _, names, rest = snapshots.NODE:unpack(node)
  local lacks_attributes = rest > #node
  if packed ~= folder.listing or lacks_attributes or not earlier:trusts(folder.newest_ctime_ns) then
    return false
  end
  for name in names:gmatch("%S+") do
    if not self.writer:adopt(earlier.folder, name) then
      return false
    end
  end
  return true
end

---@param folder snapshot.Folder
---@return string place
function Taker:save_folder(folder)
  local earlier = tables.find(self.earlier, function(snapshot)
    return snapshot.nodes[folder.path]
  end)
  local old = earlier and earlier:node(folder.path)
  local node = earlier and old and self:adopt_node(folder, old, earlier) and old
    or self:make_node(folder, earlier)
  if earlier and node == old then
    local place = earlier.nodes[folder.path]
    if self.writer:adopt(earlier.folder, (snapshots.PLACE:unpack(place))) then
      return place
    end
  end
  return place_of(self.writer:add_text(node))
end

function Taker:__close()
  for _, snapshot in ipairs(self.earlier) do
    snapshot:close()
  end
end

---@param folders string[]
---@return project.Snapshot[]
local function open_earlier(folders)
  return tables.collect(folders, function(folder)
    local is_tidy = #(fs.list(folder) or {}) <= MAX_PACKS
    return is_tidy and failure.attempt("open it", snapshots.open, folder) or nil
  end)
end

--- The workdir, and the git folders that lie outside it.
---@param context project.Context
---@return string[]
local function roots_of(context)
  local roots, repository = { context.workdir }, context.repository
  for _, folder in ipairs(repository and { repository.common_dir, repository.git_dir } or {}) do
    local is_covered = tables.find(roots, function(root)
      return paths.within(folder, root)
    end)
    if not is_covered then
      roots[#roots + 1] = folder
    end
  end
  return roots
end

--- In a rebuilt folder, any later ctime is a change. The clock that stamps files lags behind.
---@param header snapshot.Header
local function seal(header)
  local ended_ms = system.wall_ms() + 1
  header.ended_ns = ended_ms * MILLISECOND_NS
  while
    header.rebuilt[1]
    and system.file_clock_ms() < ended_ms
    and system.wall_ms() >= ended_ms - 1
  do
    async.sleep(1)
  end
end

---@param context project.Context
---@param order snapshot.Order
---@return project.Snapshot
return function(context, order)
  local roots = order.roots or roots_of(context)
  local disk <close> = disks.open(roots, context.pause)
  local writer <close> = packs.writer(order.folder, order.is_for_patch)
  local survey = survey_project(context, roots, disk)
  local header = survey.header

  local left_out
  if order.is_for_patch then
    left_out = too_large.beside_patch(survey, order.keeps_objects == true)
  else
    left_out = too_large.choose(survey, order.max_bytes or MAX_SAVED_BYTES, function(path)
      return writer:can_clone(disk, path)
    end)
    header.unsaved = tables.concat(header.unsaved, left_out)
  end
  if header.repository then
    survey.ignores:release_index(header.repository.git_dir)
  end
  local taker <close> = setmetatable({
    disk = disk,
    writer = writer,
    header = header,
    is_for_patch = order.is_for_patch,
    earlier = open_earlier(order.earlier or {}),
    pristine = context.pristine,
    is_skipped = tables.set(tables.concat(left_out, header.excluded)),
  }, Taker)

  local nodes = {}
  for number, folder in ipairs(survey.folders) do
    if folder.parent and taker.is_skipped[folder.parent.path] then
      taker.is_skipped[folder.path] = true
    end
    nodes[folder.path] = taker:save_folder(folder)
    if number % FOLDERS_PER_BREATH == 0 then
      disk:breathe()
    end
  end
  seal(header)
  writer:finish(snapshots.MANIFEST, snapshots.manifest(header, nodes))
  local snapshot = snapshots.new(writer.path, header, nodes)
  snapshot.written_bytes = writer.written_bytes
  return snapshot
end
