---@meta agentrun.core.output
-- Standard output and error, and the terminal behind them.

local output = {}

--- Written by a thread of its own.
---@class core.Output
local Output = {}

--- Never waits.
---@param bytes string
function Output:write(bytes) end

---@return integer bytes not yet written
---@return string? failure what ended the output
---@return boolean reader_left whether that was its reader going away
function Output:pending() end

--- Becomes readable whenever `pending` has news.
---@return integer
function Output:progress_fd() end

---@param fd integer
---@return core.Output?, string?
function output.open(fd) end

--- "quiet" turns the echo off, "raw" passes every key on. It is undone however the process ends.
---@param fd integer
---@param mode "quiet"|"raw"
---@param farewell? string written if a signal ends or suspends the process first
function output.take_terminal(fd, mode, farewell) end

---@param farewell string
function output.set_farewell(farewell) end

function output.release_terminal() end

--- As Ctrl-Z does. It returns in the foreground, with the terminal taken again.
function output.suspend() end

---@param fd integer
function output.discard_input(fd) end

---@param fd integer
---@return boolean
function output.is_foreground(fd) end

--- Lets through only what cannot make a terminal type, or give anything away.
---@class core.TerminalFilter
local Filter = {}

---@param bytes string
---@return string passed
function Filter:feed(bytes) end

--- What takes back the modes that have passed.
---@return string
function Filter:undo() end

--- What sets them again.
---@return string
function Filter:redo() end

---@return core.TerminalFilter
function output.terminal_filter() end

---@param fd integer
---@return integer columns, integer rows
function output.terminal_size(fd) end

---@param from integer
---@param to integer
---@param fewer_columns? integer
function output.copy_terminal_size(from, to, fewer_columns) end

---@param from integer
---@param to integer
function output.copy_terminal_modes(from, to) end

return output
