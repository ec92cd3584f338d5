-- What comes from the user's terminal while a screen is open: keys, and replies to queries.

local async = require("agentrun.base.async")
local console = require("agentrun.base.console")
local stream = require("agentrun.base.stream")

local keyboard = {}

--- The filter keeps this query from the agent, so the reply can only be to ours.
local STATUS_QUERY, STATUS_REPLY = "\27[5n", "\27[0n"

--- For a terminal that does not reply.
local PATIENCE_MS = 2000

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
  repeat
    local count = #pieces
  until console.broken.done or replied:within(PATIENCE_MS) or #pieces == count
  self.listener = listener
  return (table.concat(pieces):gsub(STATUS_REPLY:gsub("%p", "%%%0"), ""))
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
  return bytes == "\26" or modifiers ~= nil and (tonumber(modifiers) - 1) & ~LOCKS == CONTROL
end

return keyboard
