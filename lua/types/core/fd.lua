---@meta agentrun.core.fd
-- Reads and writes that never wait. agentrun.stream adds the waiting.

local fd = {}

---@return integer? read_end
---@return integer|string write_end or the message
function fd.pipe() end

---@return integer? one
---@return integer|string other or the message
function fd.socket_pair() end

--- Up to 32 KiB; false if nothing is there yet; nil at the end, with a message after a failure.
---@param descriptor integer
---@return string|false|nil
---@return string?
function fd.read(descriptor) end

--- How many bytes were written; false if there is no room yet. It must be non-blocking.
---@param descriptor integer
---@param bytes string
---@param skipped? integer how many bytes are written already
---@return integer|false|nil
---@return string?
function fd.write(descriptor, bytes, skipped) end

---@param descriptor integer
function fd.set_nonblocking(descriptor) end

---@param descriptor integer
function fd.close(descriptor) end

---@param descriptor integer
---@return boolean
function fd.is_terminal(descriptor) end

---@param descriptor integer
---@return boolean
function fd.is_pipe(descriptor) end

---@param one integer
---@param other integer
---@return boolean
function fd.same_file(one, other) end

--- The real path of what it is open on, if that has one.
---@param descriptor integer
---@return string?
function fd.path(descriptor) end

--- Whether this many more can be opened.
---@param count integer at most 256
---@return boolean
function fd.has_spare(count) end

--- A descriptor that reads as inotify's events; nil where the system has none to give.
---@param kind "entries"|"writers" a folder's entry goes or is replaced; a writer closes a file
---@param paths string[]
---@return integer? descriptor
---@return table<integer, string> paths by the number that events name them with
function fd.watch(kind, paths) end

--- Ends what `watch` began. Closing the descriptor does that too, but then waits some 10 ms for the
--- kernel to forget the paths; a moment after this, it does not.
---@param descriptor integer
---@param paths table<integer, string>
function fd.unwatch(descriptor, paths) end

return fd
