-- A terminal with lines that scroll away above a few rows that are redrawn.
--
-- Between writes the cursor rests on the first of the redrawn rows. A terminal keeps the cursor
-- with its text when a resize reflows the screen, so erasing from the cursor down removes exactly
-- those rows, however they were rewrapped.

local HIDE_CURSOR, SHOW_CURSOR = "\27[?25l", "\27[?25h"
local WRAP_OFF, WRAP_ON = "\27[?7l", "\27[?7h"
local BEGIN_UPDATE, END_UPDATE = "\27[?2026h", "\27[?2026l"
-- Erasing from the top left corner would make some terminals copy the screen into their history,
-- so the cursor first steps aside.
local ERASE = "\r\27[K\27[C\27[J\r"
local SPINNER = { "⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏" }

local screen = { FRAME_MS = 100 }

---@param time_ms integer
---@return string
function screen.spinner(time_ms)
  return SPINNER[time_ms // screen.FRAME_MS % #SPINNER + 1]
end

--- Leaves the terminal as it was found, wherever a write was cut off.
screen.restore = ERASE .. WRAP_ON .. END_UPDATE .. SHOW_CURSOR

--- Replaces the redrawn rows with `lines`, for good, and draws `rows` under them.
---@param lines string[]
---@param rows string[] fewer than the terminal has
---@return string
function screen.update(lines, rows)
  local parts = { BEGIN_UPDATE, HIDE_CURSOR, ERASE }
  for _, line in ipairs(lines) do
    parts[#parts + 1] = line .. "\r\n"
  end
  -- Without wrapping, a row is one row even where the terminal disagrees about a width.
  parts[#parts + 1] = WRAP_OFF .. table.concat(rows, "\r\n") .. WRAP_ON .. "\r"
  parts[#parts + 1] = #rows > 1 and ("\27[%dA"):format(#rows - 1) or ""
  return table.concat(parts) .. END_UPDATE
end

---@param text string
---@param view agentrun.View
---@return string
function screen.dim(text, view)
  return view.color and "\27[2m" .. text .. "\27[22m" or text
end

return screen
