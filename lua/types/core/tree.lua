---@meta agentrun.core.tree
-- Reads and changes a hostile folder quickly, through no link, and knows git's index.
-- Failures return nil, a message and errno.

---@class core.tree
local tree = {}

--- A folder's entries, sorted by name, each packed as "=i8i8i8i8i8i8z": mode, size, inode,
--- mtime_ns, ctime_ns, owner, name. An unchanged folder gives the same string.
---@alias core.Listing string

---@class core.Folder
local Folder = {}

---@param path string relative
---@return core.Folder?, string?, integer?
function Folder:open(path) end

---@return core.Listing?, string?, integer?
function Folder:list() end

--- Lists many folders, on several threads. One whose mode forbids it leaves a hole in the result,
--- and one that is no longer there is empty.
---@param paths string[] relative
---@return table<integer, core.Listing>?, string?, integer?
function Folder:list_all(paths) end

--- What is at a path. Nothing is, if it could only be reached through a link.
---@param path string relative
---@return integer? mode with the type bits
---@return integer mtime_ns
function Folder:stat(path) end

--- The content of a regular file, or the target of a link.
---@param path string relative
---@param max_bytes integer
---@return string? content
---@return string? message
function Folder:read(path, max_bytes) end

--- Whether its file system moves a file's ctime on every kind of write.
---@return boolean
function Folder:stamps_writes() end

--- The listing of one entry.
---@param name string
---@return core.Listing?, string?, integer?
function Folder:record(name) end

--- Opens a regular file for reading.
---@param name string
---@return file*?, string?, integer?
function Folder:open_file(name) end

--- Makes a private file, which must not exist.
---@param name string
---@return file*?, string?, integer?
function Folder:create(name) end

---@param name string
---@return true?, string?, integer?
function Folder:make_folder(name) end

---@param name string
---@param target string
---@return true?, string?, integer?
function Folder:make_link(name, target) end

--- Gives a file another name, in any folder of its file system.
---@param name string
---@param folder core.Folder
---@param new_name string
---@return true?, string?, integer?
function Folder:hard_link(name, folder, new_name) end

---@param name string
---@param new_name string
---@return true?, string?, integer?
function Folder:rename(name, new_name) end

---@param name string
---@param is_folder? boolean an empty one
---@return true?, string?, integer?
function Folder:remove(name, is_folder) end

---@param name string
---@param mode integer
---@return true?, string?, integer?
function Folder:set_mode(name, mode) end

---@param name string
---@param owner integer as in a listing
---@return true?, string?, integer?
function Folder:set_owner(name, owner) end

---@param name string
---@param mtime_ns integer
---@return true?, string?, integer?
function Folder:set_time(name, mtime_ns) end

--- Its extended attributes and ACLs, packed; empty if it has none.
---@param name string
---@return string
function Folder:attributes(name) end

--- Gives a new file or folder what `attributes` gave for another.
---@param name string
---@param packed string
---@return true?, string?, integer?
function Folder:set_attributes(name, packed) end

function Folder:close() end

---@param path string absolute, with no link in it
---@return core.Folder?, string?, integer?
function tree.open(path) end

---@param listing core.Listing
---@return string[] folders the names of the subfolders
---@return integer newest_ctime_ns
---@return integer bytes of the entries that are no folders
function tree.summarize(listing) end

---@class core.Index
local Index = {}

---@param path string
---@return string? id of the object
function Index:find(path) end

--- Whether any path begins like this.
---@param prefix string
---@return boolean
function Index:holds(prefix) end

--- The entries, other than folders, that may differ from what git recorded for them.
---@param prefix string the listed folder in the repository: "" or "src/"
---@param listing core.Listing
---@return core.Listing
function Index:unconfirmed(prefix, listing) end

--- All that is staged, without the cached file times. Each entry is packed as "=I4I4zz": mode,
--- flags, id, path.
---@param mode? integer only the entries with this one
---@return string
function Index:staged(mode) end

--- The SHA-256 of what `staged` gives.
---@return string hex
function Index:digest() end

--- Frees it, which leaves it empty.
function Index:close() end

--- The id of the shared part, if this is a split index and so incomplete.
---@return string?
function Index:shared_id() end

---@alias core.HashName "sha1"|"sha256"

---@param content string of a git index file
---@param hash core.HashName
---@param mtime_ns integer when the file was written
---@return core.Index? index
---@return string? message
function tree.parse_index(content, hash, mtime_ns) end

--- As `parse_index`, of a file's next bytes.
---@param file file*
---@param size integer
---@param hash core.HashName
---@param mtime_ns integer
---@return core.Index? index
---@return string? message
function tree.read_index(file, size, hash, mtime_ns) end

--- The SHA-256 of a file's next bytes.
---@param file file*
---@param size integer
---@return string? hex
---@return string? message
function tree.digest(file, size) end

--- Makes an empty file share all of another's blocks, if their file system can.
---@param from file*
---@param to file*
---@return boolean
function tree.clone(from, to) end

--- Some files and links of one folder, and the folder that they go to.
---@class core.Parcel
---@field from string
---@field to string
---@field listing core.Listing

--- Copies, or clones, on several threads. What has vanished since it was listed is left out.
---@param parcels core.Parcel[]
---@return true?, string?, integer?
function tree.copy(parcels) end

--- Whether a shell pattern matches a name.
---@param pattern string
---@param name string
---@return boolean
function tree.matches(pattern, name) end

return tree
