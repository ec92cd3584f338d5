-- Saved transcripts on disk.
--
--   DIR/RUNTIME/ID/session.json   version, saved_ms, workdir, project, origin, folder, files
--   DIR/RUNTIME/ID/FOLDER/...     the runtime's files, as they lay in its private folder
--
-- A save fills a new FOLDER and then replaces session.json, so each is always whole. DIR may
-- be in the workdir, so no link in it is followed.

local files = require("agentrun.base.files")
local fs = require("agentrun.core.fs")
local json = require("agentrun.core.json")
local path = require("agentrun.base.path")
local record = require("agentrun.base.record")
local system = require("agentrun.core.system")
local tables = require("agentrun.base.tables")

local store = {}

local VERSION = 1
local INDEX = "session.json"
local MAX_INDEX_BYTES = 8 << 20
local MAX_NAME_BYTES = 128

store.MAX_BYTES = 512 << 20
store.TOO_LARGE = " makes the session larger than 512 MiB"

---@class transcripts.Index
---@field version integer
---@field saved_ms integer
---@field workdir string
---@field project? string
---@field origin? string
---@field folder string
---@field files string[]

---@class transcripts.Saved
---@field workdir string where the runtime worked
---@field project? string the project's root
---@field origin? string the address that its repository was cloned from
---@field contents table<string, string> by path

--- Whether this can name a transcript or a folder: it is one part of a path, and not a hidden one.
---@param name any
---@return boolean
function store.is_name(name)
  return type(name) == "string" and #name <= MAX_NAME_BYTES and name:find("^%w[%w_.-]*$") ~= nil
end

---@param name any
---@return boolean
local function is_inner_path(name)
  return type(name) == "string" and not name:find("%z") and path.absolute(name, "/") == "/" .. name
end

--- Reads a regular file through no link.
---@param root string
---@param name string
---@param max_bytes integer
---@return string?, string?
function store.read_file(root, name, max_bytes)
  local file <close>, message = fs.open_beneath(root, name)
  if not file then
    return nil, message
  elseif file:seek("end") > max_bytes then
    return nil, name .. store.TOO_LARGE
  end
  file:seek("set")
  return file:read("a")
end

---@param root string
---@param runtime string
---@param id string
---@return boolean
function store.has(root, runtime, id)
  return store.is_name(id) and fs.lstat(("%s/%s/%s/%s"):format(root, runtime, id, INDEX)) ~= nil
end

---@param root string
---@param runtime string
---@param id string
---@return transcripts.Index?, string?
local function read_index(root, runtime, id)
  local text, message =
    store.read_file(root, ("%s/%s/%s"):format(runtime, id, INDEX), MAX_INDEX_BYTES)
  local index, _, fault = record.decode(INDEX, text or "", VERSION)
  if fault == "newer" then
    return nil, "a newer agentrun saved it"
  end
  local is_sound = index
    and math.type(index.saved_ms)
    and type(index.workdir) == "string"
    and store.is_name(index.folder)
    and json.is_array(index.files)
    and #tables.collect(index.files, is_inner_path) == #index.files
  return is_sound and index or nil, message or INDEX .. " is damaged"
end

--- The id of the last saved transcript that fits. One that cannot be read is not passed over, since
--- going on with an older one in silence would be worse than an error.
---@param root string
---@param runtime string
---@param fits? fun(index: transcripts.Index): boolean
---@return string?
function store.latest(root, runtime, fits)
  local latest, latest_ms = nil, 0
  for _, id in ipairs(files.names(path.join(root, runtime))) do
    local index = read_index(root, runtime, id)
    local status = fs.lstat(("%s/%s/%s/%s"):format(root, runtime, id, INDEX))
    local saved_ms = index and index.saved_ms or status and status.modified_s * 1000 + 999
    if saved_ms and saved_ms >= latest_ms and (not (index and fits) or fits(index)) then
      latest, latest_ms = id, saved_ms
    end
  end
  return latest
end

---@param root string
---@param runtime string
---@param id string
---@return transcripts.Saved?, string?
function store.load(root, runtime, id)
  local index, problem = read_index(root, runtime, id)
  if not index then
    return nil, problem
  end
  local contents, bytes_left = {}, store.MAX_BYTES
  for _, name in ipairs(index.files) do
    local inner = ("%s/%s/%s/%s"):format(runtime, id, index.folder, name)
    local content, message = store.read_file(root, inner, bytes_left)
    if not content then
      return nil, message
    end
    contents[name], bytes_left = content, bytes_left - #content
  end
  return { workdir = index.workdir, contents = contents }
end

---@param root string
---@param name string
---@param content string
---@return true?, string?
local function write_durably(root, name, content)
  local file <close>, message = fs.open_beneath(root, name, "w")
  if not file then
    return nil, message
  end
  local written, failure = file:write(content)
  if written then
    written, failure = file:flush()
  end
  if not written then
    return nil, ("%s: %s"):format(name, failure)
  end
  local synced, problem = fs.sync(file)
  return synced, problem
end

---@param place string
---@param folder string
---@param saved transcripts.Saved
---@return true?, string?
local function fill(place, folder, saved)
  local names = json.array(tables.sorted_keys(saved.contents))
  for _, name in ipairs(names) do
    local written, message = write_durably(place, path.join(folder, name), saved.contents[name])
    if not written then
      return nil, message
    end
  end
  local index = {
    version = VERSION,
    saved_ms = system.wall_ms(),
    workdir = saved.workdir,
    project = saved.project,
    origin = saved.origin,
    folder = folder,
    files = names,
  }
  local draft = folder .. ".json"
  local written, message = write_durably(place, draft, json.encode(index) .. "\n")
  if not written then
    return nil, message
  end
  local renamed, failure = os.rename(path.join(place, draft), path.join(place, INDEX))
  return renamed or nil, failure
end

--- On failure, what was saved before stays as it was.
---@param root string a real path
---@param runtime string
---@param id string
---@param transcript transcripts.Saved
---@return true?, string?
function store.save(root, runtime, id, transcript)
  local place = ("%s/%s/%s"):format(root, runtime, id)
  if files.resolve(place) ~= place then
    return nil, ("a link is on the way to %s"):format(place)
  end
  local folder = "files-" .. system.random_hex(4)
  local saved, message = files.make_folders(place)
  if saved then
    saved, message = fill(place, folder, transcript)
  end
  for _, name in ipairs(files.names(place)) do
    local is_new = name:sub(1, #folder) == folder
    if name:find("^files%-%x+") and is_new ~= (saved == true) then
      fs.remove_tree(path.join(place, name))
    end
  end
  return saved, message
end

return store
