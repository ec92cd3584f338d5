-- Our standard output and error. Writing never waits; whoever produces a lot asks for room.

local async = require("agentrun.base.async")
local fd = require("agentrun.core.fd")
local output = require("agentrun.core.output")
local stream = require("agentrun.base.stream")

local console = { STDIN = 0, STDOUT = 1, STDERR = 2 }

--- How long a reader may take nothing, once there is a reason to hurry.
console.PATIENCE_MS = 5000

local ROOM_BYTES = 256 * 1024

--- Resolves with the cause, and whether that is the reader leaving, if standard output fails.
console.broken = async.future()

---@type table<integer, core.Output>
local outputs = {}

--- Resolves, and is replaced, whenever something has been written.
local progress = async.future()

local is_given_up, is_paused = false, false

--- Without a thread or a descriptor to spare, the user must still be told. This output does wait.
---@param descriptor integer
---@return core.Output
local function open_directly(descriptor)
  local file, failure = descriptor == console.STDOUT and io.stdout or io.stderr, nil
  file:setvbuf("no")
  return {
    write = function(_, bytes)
      failure = failure or select(2, file:write(bytes))
      if failure and descriptor == console.STDOUT then
        console.broken:resolve(failure, false)
      end
    end,
    pending = function()
      return 0, failure, false
    end,
  }
end

---@param descriptor integer
---@return core.Output
local function open(descriptor)
  local opened = output.open(descriptor)
  if not opened then
    return open_directly(descriptor)
  end
  async.spawn(function()
    for _ in stream.borrow(opened:progress_fd()):chunks() do
      local _, failure, reader_left = opened:pending()
      if failure and descriptor == console.STDOUT then
        console.broken:resolve(failure, reader_left)
      end
      progress:resolve()
      progress = async.future()
    end
  end)
  return opened
end

--- Whether both streams go to one place, and so must keep their order.
console.is_joined = fd.same_file(console.STDOUT, console.STDERR)

--- Whether a person can both type and see.
---@return boolean
function console.is_terminal()
  return fd.is_terminal(console.STDIN) and fd.is_terminal(console.STDOUT)
end

--- What was written since `hold`.
---@type { descriptor: integer, text: string }[]?
local held

---@param descriptor integer
---@param text string
local function write_now(descriptor, text)
  outputs[descriptor] = outputs[descriptor] or open(descriptor)
  outputs[descriptor]:write(text)
end

---@param descriptor integer
---@param text? string
local function write(descriptor, text)
  if text and held then
    held[#held + 1] = { descriptor = descriptor, text = text }
  elseif text then
    write_now(descriptor, text)
  end
end

--- Keeps back all that is written until `release`, but for what goes through the result.
---@return fun(text: string)
function console.hold()
  held = {}
  return function(text)
    write_now(console.STDOUT, text)
  end
end

function console.release()
  for _, piece in ipairs(held or {}) do
    write_now(piece.descriptor, piece.text)
  end
  held = nil
end

---@param text? string
function console.out(text)
  write(console.STDOUT, text)
end

--- Whether the terminal is a command's, and so does not start a new line by itself.
console.is_raw = false

---@param text? string
function console.err(text)
  if text and console.is_raw and console.is_joined then
    text = text:gsub("\n", "\r\n")
  end
  write(console.is_joined and console.STDOUT or console.STDERR, text)
end

---@param most_bytes integer
---@return boolean
local function is_behind(most_bytes)
  for _, opened in pairs(outputs) do
    if opened:pending() > most_bytes then
      return true
    end
  end
  return false
end

--- Whether the reader is keeping up.
---@return boolean
function console.has_room()
  return not (is_paused or is_behind(ROOM_BYTES))
end

--- Holds all output, and those who wait for room, until the result is closed.
---@return table
function console.pause()
  console.hold()
  is_paused = true
  local function resume()
    is_paused = false
    console.release()
    progress:resolve()
    progress = async.future()
  end
  return setmetatable({}, { __close = resume })
end

--- Waits until the reader has nearly caught up, or until `unless` is done.
---@param unless async.Future
function console.wait_for_room(unless)
  while not console.has_room() and not unless.done do
    async.first(progress, unless)
  end
end

--- Waits until all is written. Once `hurry` is done, a reader that takes nothing for
--- `patience_ms` is given up.
---@param hurry? async.Future
---@param patience_ms? integer
---@return boolean written
function console.flush(hurry, patience_ms)
  while not is_given_up and is_behind(0) do
    if not (hurry and hurry.done) then
      async.first(progress, hurry)
    elseif not progress:within(patience_ms or 0) then
      is_given_up = true
    end
  end
  return not is_given_up
end

--- Why some of standard output was lost although it still had a reader, as on a full disk.
---@return string?
function console.loss()
  if outputs[console.STDOUT] then
    local _, failure, reader_left = outputs[console.STDOUT]:pending()
    return not reader_left and failure or nil
  end
end

return console
