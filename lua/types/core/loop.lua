---@meta agentrun.core.loop
-- The event loop. agentrun.async turns its callbacks into waiting coroutines.

---@class core.loop
---@field SIGHUP integer
---@field SIGINT integer
---@field SIGQUIT integer
---@field SIGKILL integer
---@field SIGPIPE integer
---@field SIGTERM integer
---@field SIGWINCH integer
---@field SIGSTOP integer
---@field SIGCONT integer
local loop = {}

--- Keep it for as long as it should fire: collecting it closes it.
---@class core.Watch
local Watch = {}

function Watch:close() end

---@param delay_ms integer
---@param callback fun()
---@param repeats? boolean
---@return core.Watch
function loop.timer(delay_ms, callback, repeats) end

--- Fires once.
---@param fd integer
---@param callback fun()
---@return core.Watch
function loop.readable(fd, callback) end

--- Fires once.
---@param fd integer
---@param callback fun()
---@return core.Watch
function loop.writable(fd, callback) end

--- Gives nil for a SIGHUP that our parent told us to ignore.
---@param number integer
---@param callback fun()
---@return core.Watch?
function loop.signal(number, callback) end

--- Waits until something happens and runs its callbacks. Raises what they raised.
---@param without_waiting? boolean
---@return boolean watching false if nothing can ever happen
function loop.step(without_waiting) end

return loop
