---@meta agentrun.core.machine
-- What the host has, and what is used of it.

local machine = {}

--- The volume that holds a path.
---@param path string
---@return integer? total_bytes
---@return integer|string free_bytes or the message
---@return integer free_files
---@return integer used_bytes without the blocks that are reserved
function machine.disk(path) end

--- The room that a folder takes, as far as it can be read. No link is followed, and a file with
--- several names counts once.
---@param path string
---@return integer
function machine.folder_bytes(path) end

--- What a process's descendants use at this moment. A page that they share counts once.
---@param pid integer
---@return integer
function machine.tree_memory_bytes(pid) end

return machine
