-- What comes from the user's terminal while a screen is open: keys, and replies to queries.

local async = require("agentrun.base.async")
local console = require("agentrun.base.console")
local loop = require("agentrun.core.loop")
local stream = require("agentrun.base.stream")

local keyboard = {}

--- The filter keeps this query from the agent, so the reply can only be to ours.
local STATUS_QUERY, STATUS_REPLY = "\27[5n", "\27[0n"

--- For a terminal that does not reply.
local PATIENCE_MS = 2000

--- Somebody who is typing when a question appears has not read it.
local PAUSE_MS = 600

local ESCAPE, CTRL_C, CTRL_Z = "\27", "\3", "\26"
local CONTROL, LOCKS = 4, 64 | 128

---@class agentrun.Keyboard
---@field listener fun(bytes: string)
---@field private input agentrun.Stream
local Keyboard = {}
Keyboard.__index = Keyboard

---@param listener fun(bytes: string) it must not wait
---@return agentrun.Keyboard
function keyboard.open(listener)
  local input = stream.borrow(console.STDIN)
  local self = setmetatable({ listener = listener, input = input }, Keyboard)
  async.spawn(function()
    for bytes in input:chunks() do
      self.listener(bytes)
    end
  end)
  return self
end

--- Waits until the terminal has replied to every query so far, and returns all that came meanwhile.
--- A terminal replies in order, so this asks last.
---@param show fun(text: string)
---@return string
function Keyboard:catch_up(show)
  local listener, replied, pieces, tail = self.listener, async.future(), {}, ""
  function self.listener(bytes)
    pieces[#pieces + 1], tail = bytes, tail:sub(-#STATUS_REPLY) .. bytes
    if tail:find(STATUS_REPLY, 1, true) then
      replied:resolve()
    end
  end
  show(STATUS_QUERY)
  console.flush(console.broken)
  repeat
    local count = #pieces
  until console.broken.done or replied:within(PATIENCE_MS) or #pieces == count
  self.listener = listener
  return (table.concat(pieces):gsub(STATUS_REPLY:gsub("%p", "%%%0"), ""))
end

--- Waits for one of the keys. It counts only if it comes alone, and after a pause.
---@param keys string
---@param ... async.Future each ends the wait
---@return string? key nil for Escape and Ctrl-C too
function Keyboard:choose(keys, ...)
  local listener, chosen, is_ready = self.listener, async.future(), false
  local function get_ready()
    is_ready = true
  end
  local pause = loop.timer(PAUSE_MS, get_ready)
  function self.listener(bytes)
    if is_ready and (bytes == ESCAPE or bytes == CTRL_C) then
      chosen:resolve(nil)
    elseif is_ready and #bytes == 1 and keys:find(bytes, 1, true) then
      chosen:resolve(bytes)
    end
    pause:close()
    is_ready, pause = false, loop.timer(PAUSE_MS, get_ready)
  end
  local first = async.first(chosen, ...)
  pause:close()
  self.listener = listener
  return first == chosen and chosen:await() or nil
end

function Keyboard:close()
  self.input:close()
end

--- Whether this is Ctrl-Z: plain, in kitty's protocol or in xterm's.
---@param bytes string
---@return boolean
function keyboard.is_suspend(bytes)
  local modifiers = bytes:match("^\27%[122[:%d]*;(%d%d?%d?)u")
    or bytes:match("^\27%[122[:%d]*;(%d%d?%d?):1u")
    or bytes:match("^\27%[27;(%d);122~$")
  return bytes == CTRL_Z or modifiers ~= nil and (tonumber(modifiers) - 1) & ~LOCKS == CONTROL
end

return keyboard
