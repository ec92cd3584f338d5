---@meta agentrun.core.fs
-- What Lua's io and os libraries lack. Failures return nil, a message and errno, as theirs do.

---@class core.fs
---@field ENOENT integer
---@field EACCES integer
---@field EXDEV integer
---@field ENOTDIR integer
---@field EEXIST integer
local fs = {}

---@class core.Status
---@field type "file"|"directory"|"link"|"socket"|"other"
---@field mode integer
---@field size integer
---@field uid integer
---@field inode integer
---@field modified_s integer
---@field modified_fraction_ns integer
---@field changed_ms integer which no program can set

---@param path string
---@return core.Status?, string?, integer?
function fs.stat(path) end

---@param path string
---@return core.Status?, string?, integer?
function fs.lstat(path) end

---@param path string
---@return string?, string?, integer?
function fs.realpath(path) end

---@param path string
---@return string?, string?, integer?
function fs.readlink(path) end

---@param path string
---@return boolean
function fs.is_executable(path) end

--- Whether an overlay has marked an upper folder as hiding the lower one.
---@param path string
---@return boolean
function fs.is_opaque(path) end

--- The names in a folder, in no order.
---@param path string
---@return string[]?, string?, integer?
function fs.list(path) end

--- The names in a folder, without the cost of a status for each; none if it cannot be read.
---@param path string
---@return string[] others links among them
---@return string[] folders
function fs.list_by_kind(path) end

--- Renames under `root`, through no link.
---@param root string
---@param from string relative, without ".."
---@param to string likewise
---@return true?, string?, integer?
function fs.rename_beneath(root, from, to) end

---@param path string
---@param mode? integer 0700 by default
---@return true?, string?, integer?
function fs.mkdir(path, mode) end

---@param path string
---@param mode integer
---@return true?, string?, integer?
function fs.chmod(path, mode) end

---@param target string
---@param path string
---@return true?, string?, integer?
function fs.symlink(target, path) end

--- Follows no link. The path need not exist.
---@param path string
---@return true?, string?
function fs.remove_tree(path) end

--- Copies a folder's contents, with modes, times and links as they are.
---@param from string
---@param to string
---@return true?, string?
function fs.copy_tree(from, to) end

--- Opens a regular file under `root` through no link. "w" makes a new file and its folders.
---@param root string
---@param path string relative, without ".."
---@param mode? "r"|"w"
---@param permissions? integer 0600 by default
---@return file*?, string?, integer?
function fs.open_beneath(root, path, mode, permissions) end

--- Removes a file or an empty folder under `root`, through no link.
---@param root string
---@param path string
---@return true?, string?, integer?
function fs.remove_beneath(root, path) end

---@param file file*
---@param modified_s integer
---@return true?, string?, integer?
function fs.set_modified(file, modified_s) end

---@param file file*
---@return integer
function fs.descriptor(file) end

--- As `io.tmpfile`, but no child inherits it.
---@return file*?, string?, integer?
function fs.temp_file() end

--- Takes a lock that lasts until the file is closed or the process ends.
---@param file file*
---@param shared? boolean exclusive by default
---@param is_inherited? boolean children hold it too, if the file stays open in them
---@return boolean taken
function fs.try_lock(file, shared, is_inherited) end

--- Waits until what was flushed is on the disk.
---@param file file*
---@return true?, string?, integer?
function fs.sync(file) end

return fs
