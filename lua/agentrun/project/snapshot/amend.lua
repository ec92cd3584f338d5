--- Takes somebody else's changes into a snapshot, as if they had been there from the start.
local packs = require("agentrun.project.snapshot.packs")
local paths = require("agentrun.base.path")
local snapshots = require("agentrun.project.snapshot")
local tables = require("agentrun.base.tables")

local MAX_COPIED_BYTES = 1 << 30

--- What a snapshot has besides its header.
local NOT_HEADER = { "folder", "nodes", "reader", "ignores", "written_bytes" }

---@param content snapshot.Content?
---@return string
local function place_of(content)
  if not content then
    return snapshots.PLACE:pack("", 0, 0)
  end
  return snapshots.PLACE:pack(paths.base(content.pack), content.offset, content.size)
end

---@param versions table<string, snapshot.Version>
---@return string
local function node_of(versions)
  local stamps, places, used, attributes = {}, {}, {}, {}
  for number, name in ipairs(tables.sorted_keys(versions)) do
    local version = versions[name]
    stamps[number], places[number] = version.stamp, place_of(version.content)
    attributes[name] = version.attributes ~= "" and version.attributes or nil
    if version.kind ~= "folder" then
      used[version.content and paths.base(version.content.pack) or "-"] = true
    end
  end
  local names = table.concat(tables.sorted_keys(used), " ")
  return snapshots.NODE:pack(table.concat(stamps), table.concat(places), names)
    .. snapshots.pack_attributes(attributes)
end

--- Returns the amended snapshot, and closes the old one.
---@param snapshot project.Snapshot
---@param differences project.Difference[] sorted; each new entry's folder is in one of the two
---@param disk project.Disk
---@return project.Snapshot
return function(snapshot, differences, disk)
  local writer <close> = packs.writer(snapshot.folder)
  local header, nodes, edited = tables.merge(snapshot), tables.merge(snapshot.nodes), {}
  header.rebuilt = tables.concat(header.rebuilt)
  for _, difference in ipairs(differences) do
    local path, after = difference.path, difference.after --[[@as snapshot.Version?]]
    local parent, name = assert(paths.parent(path)), paths.base(path)
    if nodes[parent] and not edited[parent] then
      edited[parent] = snapshot:versions(parent)
    end
    local versions = edited[parent] or {}
    if after then
      versions[name], after.attributes = after, disk:try("attributes", path)
    elseif versions[name] and (versions[name].kind == "folder") == difference.is_folder then
      versions[name] = nil
    end

    if after and not difference.is_folder then
      if after.size > MAX_COPIED_BYTES then
        writer:link(disk, path, after)
      else
        after.content = writer:add(disk, path, after)
      end
    elseif difference.is_folder and not after then
      nodes[path] = nil
    elseif difference.is_rebuilt then
      table.insert(header.rebuilt, path)
    elseif difference.is_folder and not (difference.before or difference.is_closed) then
      edited[path] = {}
    end
  end
  for path, versions in pairs(edited) do
    nodes[path] = place_of(writer:add_text(node_of(versions)))
  end
  for _, field in ipairs(NOT_HEADER) do
    header[field] = nil
  end
  writer:finish(snapshots.MANIFEST, snapshots.manifest(header, nodes))
  snapshot:close()
  return snapshots.new(snapshot.folder, header, nodes)
end
