-- The user's terminal, lent to an agent. The agent has a terminal of the sandbox's: keys go in as
-- they are, and what it draws comes out through the filter.

local async = require("agentrun.base.async")
local console = require("agentrun.base.console")
local failure = require("agentrun.base.failure")
local fd = require("agentrun.core.fd")
local keyboard = require("agentrun.run.screen.keyboard")
local loop = require("agentrun.core.loop")
local output = require("agentrun.core.output")
local stream = require("agentrun.base.stream")
local tables = require("agentrun.base.tables")
local terminal = require("agentrun.base.text.terminal")

local screen = {}

local SAVE_TITLE, RESTORE_TITLE = "\27[22;0t", "\27[23;0t"
local OPEN_PAGE, CLOSE_PAGE = "\27[?1049h\27[2J\27[H\27[?2004h", "\27[?2004l\27[?1049l"

--- How long an agent gets to put its screen away after Ctrl-Z, or to notice a new size.
local REACTION_MS = 150

---@class agentrun.Screen
---@field private inner agentrun.Stream our end of the agent's terminal
---@field private theirs? integer its end, until it has started
---@field private filter core.TerminalFilter
---@field private show fun(text: string)
---@field private keyboard agentrun.Keyboard
---@field private resizes core.Watch
---@field private process agentrun.Process
---@field private farewell? string
---@field private taken? async.Future set while the agent does not have the terminal
---@field private is_closed? boolean
local Screen = {}
Screen.__index = Screen

--- Until it is closed, whatever else is written to the console waits.
---@param box agentrun.Box
---@return agentrun.Screen
function screen.open(box)
  local ours, theirs = failure.unless("sandbox", box.core:terminal())
  local self = setmetatable({
    inner = stream.own(ours),
    theirs = theirs,
    filter = output.terminal_filter(),
  }, Screen)
  Screen.connect(self)
  return self
end

---@package
function Screen:connect()
  output.copy_terminal_modes(console.STDIN, assert(self.theirs))
  self:fit()
  self.resizes = assert(loop.signal(loop.SIGWINCH, function()
    self:fit()
  end))
  output.take_terminal(console.STDIN, "raw")
  self.show = console.hold()
  self.show(SAVE_TITLE)
  self.keyboard = keyboard.open(function(bytes)
    self.inner:send(bytes)
    if keyboard.is_suspend(bytes) then
      async.spawn(self.suspend, self)
    end
  end)
end

---@private
---@param fewer_columns? integer
function Screen:fit(fewer_columns)
  if self.inner.fd then
    output.copy_terminal_size(console.STDOUT, self.inner.fd, fewer_columns)
  end
end

--- A change of size is the one request to draw everything anew that every program knows.
---@private
function Screen:redraw()
  self:fit(1)
  async.sleep(REACTION_MS)
  self:fit()
end

---@param box agentrun.Box
---@param launch agentrun.Launch
---@return agentrun.Process?, string?
function Screen:start(box, launch)
  local theirs = assert(self.theirs)
  local process, message =
    box:spawn(tables.merge(launch, { stdin = theirs, stdout = theirs, stderr = theirs }))
  fd.close(theirs)
  self.theirs = nil
  if process then
    self.process, process.stdout = process, self.inner
  end
  return process, message
end

---@private
function Screen:wait_until_free()
  while self.taken do
    self.taken:await()
  end
end

--- Shows what the agent draws, to its end.
function Screen:relay()
  for bytes in self.inner:chunks() do
    self:wait_until_free()
    self.show(self.filter:feed(bytes))
    local farewell = self.filter:undo()
    if farewell ~= self.farewell then
      self.farewell = farewell
      output.set_farewell(farewell)
    end
    console.wait_for_room(self.process.ended)
  end
end

--- Runs `use` with the terminal as a shell would have it, and holds the agent's output meanwhile.
---@private
---@param use fun(): string?
---@return string? result nil if the agent has ended
function Screen:take_back(use)
  self:wait_until_free()
  if self.is_closed or self.process.ended.done then
    return nil
  end
  local taken = async.future()
  self.taken = taken
  self.show(self.filter:undo())
  self.inner:send(self.keyboard:catch_up(self.show))
  local result = use()
  self.show(self.filter:redo())
  self.taken = nil
  taken:resolve()
  async.spawn(self.redraw, self)
  return result
end

--- The agent leads a session of its own, where the kernel ignores its attempt to suspend itself.
---@private
function Screen:suspend()
  async.sleep(REACTION_MS)
  self:take_back(function()
    self.process.job:signal(loop.SIGSTOP)
    console.flush(self.process.ended, console.PATIENCE_MS)
    output.suspend()
    output.set_farewell(self.filter:undo())
    self.process.job:signal(loop.SIGCONT)
  end)
end

--- Asks on a page of its own. The agent cannot draw on it, answer it, or see the answer.
---@param question string
---@param keys string the characters that are answers
---@param withdrawn? async.Future ends the question
---@return string? key nil if it was withdrawn, or the user pressed Escape or Ctrl-C
function Screen:ask(question, keys, withdrawn)
  return self:take_back(function()
    self.show(OPEN_PAGE .. terminal.clean(question):gsub("\n", "\r\n"))
    local key = self.keyboard:choose(keys, self.process.ended, withdrawn)
    self.show(CLOSE_PAGE)
    return key
  end)
end

--- Gives the terminal back. Replies that the agent has asked for must not reach the shell.
function Screen:close()
  self:wait_until_free()
  self.is_closed = true
  self.show(self.filter:undo() .. RESTORE_TITLE .. "\r\n")
  self.keyboard:catch_up(self.show)
  self.keyboard:close()
  self.resizes:close()
  self.inner:close()
  output.discard_input(console.STDIN)
  output.release_terminal()
  console.release()
end
Screen.__close = Screen.close

return screen
