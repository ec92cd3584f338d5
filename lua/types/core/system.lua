---@meta agentrun.core.system
-- Facts about this process, clocks, randomness and hashing.

---@class core.system
---@field version string agentrun's
---@field platform "linux"|"macos"
---@field uid integer
---@field pid integer
local system = {}

---@param bytes integer
---@return string
function system.random_hex(bytes) end

--- If this many bytes are a lot, gives all garbage back to the system, so as not to add to it.
---@param bytes integer
function system.make_room(bytes) end

---@param bytes string
---@return string hex
function system.sha256(bytes) end

--- Only for the ids of git's objects.
---@param bytes string
---@return string hex
function system.sha1(bytes) end

--- A fresh copy of the inherited variables.
---@return table<string, string>
function system.environment() end

--- For agentrun's own commands that are started from now on.
---@param name string
---@param value string
function system.set_variable(name, value) end

---@return integer
function system.monotonic_ms() end

---@return integer
function system.wall_ms() end

--- The clock that stamps files: what is written from now on has no earlier time.
---@return integer
function system.file_clock_ms() end

return system
