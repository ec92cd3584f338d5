-- Asks about a host on a terminal: the agent's screen, or the one that a headless run came from.
--
-- A command may have had the terminal report something, and reports arrive as keys. So an answer
-- is a whole line, begun after the question has been up for a moment.

local async = require("agentrun.base.async")
local console = require("agentrun.base.console")
local fd = require("agentrun.core.fd")
local fs = require("agentrun.core.fs")
local output = require("agentrun.core.output")
local stream = require("agentrun.base.stream")

local keyboard = {}

local SETTLE_MS = 300
local CTRL_C = "\3"

--- Ends any control sequence, and undoes what could hide or disguise the text.
local PLAIN = "\24\27\\\27[0m\27(B\15\27[?7h\27[?25h"
local CHOICES = "[o] once  [r] for this run  [a] always in this project  [n] no; then Enter: "
local PAGE = [[

  agentrun: the sandbox asks to connect to

      %s

  [o] once   [r] for this run   [a] always in this project   [n] no
]]

--- By the key that gives it.
local REPLIES = { o = "once", r = "run", a = "always", n = "reject" }

--- Set while a question is up.
---@type fun(keys: string)?
local on_keys

--- Whoever else reads the terminal offers each piece here first.
---@param keys string from standard input
---@return boolean is_taken
function keyboard.takes(keys)
  if on_keys and fd.is_terminal(console.STDIN) then
    on_keys(keys)
    return true
  end
  return false
end

--- Nil unless we have a terminal, and are in its foreground.
---@return file*?
local function open_terminal()
  local terminal = io.open("/dev/tty", "r+b")
  if terminal and not output.is_foreground(fs.descriptor(terminal)) then
    terminal:close()
    return nil
  end
  return terminal
end

---@return boolean
function keyboard.is_there()
  local terminal <close> = open_terminal()
  return terminal ~= nil
end

---@param terminal file*
---@param withdrawn async.Future
---@return string? reply
local function read_reply(terminal, withdrawn)
  local answered, line = async.future(), ""
  local input <close> = stream.borrow(fs.descriptor(terminal))
  local function take(keys)
    for key in keys:gmatch(".") do
      if key == CTRL_C then
        answered:resolve("reject")
      elseif key ~= "\r" and key ~= "\n" then
        line = (line .. key):sub(-2)
      elseif REPLIES[line:lower()] then
        answered:resolve(REPLIES[line:lower()])
      elseif input.fd then
        line = ""
        terminal:write("\r\n", CHOICES)
        terminal:flush()
      end
    end
  end
  on_keys = take
  async.spawn(function()
    for keys in input:chunks() do
      take(keys)
    end
    answered:resolve()
  end)
  return async.first(withdrawn, answered) == answered and answered:await() or nil
end

--- Gives nothing if the question is withdrawn, or the terminal is gone.
---@param address string
---@param withdrawn async.Future
---@param is_at_line_start boolean nothing but a live panel follows the cursor
---@return string? reply
function keyboard.ask(address, withdrawn, is_at_line_start)
  local _ <close> = console.pause()
  console.flush(withdrawn)
  local terminal <close> = not withdrawn.done and open_terminal()
  if not terminal then
    return nil
  end
  on_keys = function() end
  terminal:write(PLAIN, is_at_line_start and "\r" or "\r\n", "\27[J")
  terminal:write(("agentrun: the sandbox asks to connect to %s\r\n"):format(address))
  terminal:flush()
  local reply
  if not withdrawn:within(SETTLE_MS) and output.is_foreground(fs.descriptor(terminal)) then
    output.discard_input(fs.descriptor(terminal))
    terminal:write(CHOICES)
    terminal:flush()
    reply = read_reply(terminal, withdrawn)
  end
  on_keys = nil
  terminal:write("\r\n")
  return reply
end

--- Asks on an agent's screen, where Escape means no.
---@param screen agentrun.Screen
---@param ended async.Future the agent's end
---@return hosts.Asker
function keyboard.on_screen(screen, ended)
  return function(address, withdrawn)
    local key = screen:ask(PAGE:format(address), "oran", withdrawn)
    return REPLIES[key] or not (withdrawn.done or ended.done) and "reject" or nil
  end
end

return keyboard
