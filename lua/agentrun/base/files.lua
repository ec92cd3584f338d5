-- Everyday work with files, over agentrun.core.fs.

local fs = require("agentrun.core.fs")
local path = require("agentrun.base.path")
local system = require("agentrun.core.system")

local files = {}

local MAX_SOCKET_PATH_BYTES = 100

local FIRST_READ_BYTES, CHUNK_BYTES = 1024, 64 * 1024
local MIB = 1 << 20

--- Permissions that leave it to the umask.
files.ORDINARY_FILE, files.ORDINARY_FOLDER = tonumber("666", 8), tonumber("777", 8)

---@param file file*
---@param name string
---@param max_bytes? integer
---@return string?, string?
local function read_and_close(file, name, max_bytes)
  local _ <close> = file
  local chunks, size = {}, 0
  while size <= (max_bytes or size) do
    -- Lua sets aside as much as it is asked for, and most files are small.
    local chunk, message = file:read(math.min(size + FIRST_READ_BYTES, 16 * CHUNK_BYTES))
    if message then
      return nil, name .. ": " .. message
    elseif not chunk then
      return table.concat(chunks)
    end
    chunks[#chunks + 1], size = chunk, size + #chunk
  end
  local is_round = max_bytes > 0 and max_bytes % MIB == 0
  local limit = is_round and max_bytes // MIB .. " MiB" or max_bytes .. " bytes"
  return nil, ("%s: it is larger than %s"):format(name, limit)
end

--- Reads a file that the user chose, wherever it leads.
---@param name string
---@param max_bytes? integer
---@return string?, string?, integer?
function files.read(name, max_bytes)
  local file, message, code = io.open(name, "rb")
  if not file then
    return nil, message, code
  end
  return read_and_close(file, name, max_bytes)
end

--- Reads a regular file in a hostile folder. Links count only while they stay inside it.
---@param root string a real path
---@param name string relative to it
---@param max_bytes? integer
---@return string?, string?, integer?
function files.read_beneath(root, name, max_bytes)
  local real, message, code = fs.realpath(path.join(root, name))
  if not real then
    return nil, message, code
  end
  local inside = path.relative(real, root)
  if not inside then
    return nil, ("%s is a link that leaves %s"):format(name, root)
  end
  local file, failure = fs.open_beneath(root, inside)
  if not file then
    return nil, failure
  end
  return read_and_close(file, name, max_bytes)
end

--- Writes text, or the rest of another file.
---@param file file*
---@param content string|file*
---@return true?, string?
function files.write_all(file, content)
  ---@type any, string?
  local written, message = true, nil
  if type(content) == "string" then
    written, message = file:write(content)
  else
    for chunk in content:lines(CHUNK_BYTES) do
      if written then
        written, message = file:write(chunk)
      end
    end
  end
  return written and true or nil, message
end

--- As `write_all`, and closes the file.
---@param file file*
---@param content string|file*
---@return true?, string?
function files.fill(file, content)
  local written, message = files.write_all(file, content)
  local closed, close_message = file:close()
  return written and closed or nil, message or close_message
end

--- Replaces a file in one step: a reader finds the old content or all of the new.
---@param name string absolute
---@param content string|file*
---@param permissions? integer private by default
---@return true?, string?
function files.write_atomic(name, content, permissions)
  local folder, draft = assert(path.parent(name)), ".agentrun-" .. system.random_hex(6)
  local file, message = fs.open_beneath(folder, draft, "w", permissions)
  local done
  if file then
    done, message = files.fill(file, content)
  end
  if done then
    done, message = os.rename(path.join(folder, draft), name)
  end
  if not done then
    os.remove(path.join(folder, draft))
    return nil, ("cannot write %s: %s"):format(name, files.cause(message))
  end
  return true
end

--- Listens at a unix socket, or connects to it. A path that is too long for a socket's address is
--- reached through the open folder.
---@param folder string
---@param name string
---@param open fun(name: string): integer?, string?
---@return integer?, string?
function files.at_socket(folder, name, open)
  if #path.join(folder, name) <= MAX_SOCKET_PATH_BYTES then
    return open(path.join(folder, name))
  end
  local opened <close>, message = io.open(folder)
  if not opened then
    return nil, message
  end
  return open(("/proc/self/fd/%d/%s"):format(fs.descriptor(opened), name))
end

--- The end of a message from io, os or fs, which comes after the file's name.
---@param message? string
---@return string
function files.cause(message)
  return (tostring(message):gsub("^.*: ", ""))
end

--- Makes a folder and those above it.
---@param name string absolute
---@param permissions? integer private by default
---@return true?, string?
function files.make_folders(name, permissions)
  local made, message, code = fs.mkdir(name, permissions)
  if code == fs.ENOENT and name ~= "/" then
    made, message = files.make_folders(assert(path.parent(name)), permissions)
    if not made then
      return nil, message
    end
    made, message = fs.mkdir(name, permissions)
  end
  if not made and not files.is_folder(name) then
    return nil, "cannot create " .. message
  end
  return true
end

---@param name string
---@return boolean
function files.is_folder(name)
  local status = fs.stat(name)
  return status ~= nil and status.type == "directory"
end

---@param name string
---@return boolean
function files.is_file(name)
  local status = fs.stat(name)
  return status ~= nil and status.type == "file"
end

--- The names in a folder, sorted; none if it cannot be read.
---@param folder string
---@return string[]
function files.names(folder)
  local names = fs.list(folder) or {}
  table.sort(names)
  return names
end

--- Resolves the links in as much of a path as exists.
---@param name string absolute
---@return string
function files.resolve(name)
  return fs.realpath(name) or path.join(files.resolve(path.parent(name) or "/"), path.base(name))
end

return files
