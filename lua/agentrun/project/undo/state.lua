--- Describes a file for a record, and tells whether it is still so.
local failure = require("agentrun.base.failure")
local indexes = require("agentrun.project.git.index")
local listing = require("agentrun.project.listing")
local packs = require("agentrun.project.snapshot.packs")
local paths = require("agentrun.base.path")
local system = require("agentrun.core.system")
local tree = require("agentrun.core.tree")

local states = {}

states.NOTHING_STAGED, states.DAMAGED = system.sha256(""), "damaged"

---@param entry project.Entry|snapshot.Version
---@return undo.State
function states.of(entry)
  return {
    mode = entry.mode,
    size = entry.size,
    inode = entry.inode,
    mtime_ns = entry.mtime_ns,
    ctime_ns = entry.ctime_ns,
    owner = entry.owner,
    attributes = entry.attributes,
  }
end

--- What the hard links to one file have in common at one time.
---@param state undo.State|project.Entry
---@return string?
function states.identity(state)
  return state.ctime_ns and table.concat({ state.inode, state.mtime_ns, state.ctime_ns }, " ")
end

---@param disk project.Disk
---@param path string
---@param entry project.Entry
---@return string?
function states.digest(disk, path, entry)
  local text = entry.size < packs.LARGE_BYTES and disk:read(path, packs.LARGE_BYTES)
  if text then
    return system.sha256(text)
  end
  local file <close> = disk:open(path)
  return file and failure.need(tree.digest(file, entry.size))
end

--- A digest of what an index file has staged.
---@param path string
---@param hash core.HashName
---@param source git.IndexSource
---@return string
function states.staged(path, hash, source)
  local index <close> = indexes.try(assert(paths.parent(path)), hash, source)
  return index and index:digest() or states.DAMAGED
end

--- Whether a file or link is as a state describes it. No state stands for no file.
---@param state undo.State?
---@param entry project.Entry?
---@param path string
---@param disk project.Disk
---@param reader snapshot.Reader
---@return boolean
function states.matches(state, entry, path, disk, reader)
  if not (state and entry) then
    return state == entry
  elseif state.mode ~= entry.mode or (state.size or entry.size) ~= entry.size then
    return false
  elseif state.inode == entry.inode and state.ctime_ns == entry.ctime_ns and not state.content then
    return true
  elseif state.digest then
    return states.digest(disk, path, entry) == state.digest
  elseif state.content and not state.content.is_linked then
    return reader:equals(state.content, disk, path)
  end
  return state.mtime_ns == entry.mtime_ns
end

--- What is at a path, if it is a folder or if it is not, as asked.
---@param disk project.Disk
---@param path string
---@param is_folder boolean?
---@return project.Entry?
function states.entry(disk, path, is_folder)
  local entry = disk:entry(path)
  return entry and (listing.kind(entry.mode) == "folder") == (is_folder == true) and entry or nil
end

return states
