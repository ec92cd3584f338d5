-- A large file's content, kept in a temp file that has no name, so that no command can reach it.
-- The collector removes it.

local failure = require("agentrun.base.failure")
local fs = require("agentrun.core.fs")
local system = require("agentrun.core.system")

local spilled = {}

local CHUNK_BYTES = 64 << 10

---@class git.Spilled
---@field size integer
---@field package file file*
local Spilled = {}
Spilled.__index = Spilled

--- Iterates over a file's first bytes. It gives "" for those that it lacks.
---@param file file*
---@param size integer
---@return fun(): string?
local function chunks(file, size)
  local done = 0
  return function()
    if done < size then
      file:seek("set", done)
      local wanted = math.min(size - done, CHUNK_BYTES)
      done = done + wanted
      return file:read(wanted) or ""
    end
  end
end

--- Nil if there is no room for it, or if the file has shrunk.
---@param file file*
---@param size integer
---@return git.Spilled?
function spilled.copy(file, size)
  local copy = fs.temp_file()
  if not copy then
    return nil
  end
  local is_written = true
  for chunk in chunks(file, size) do
    is_written = is_written and copy:write(chunk) ~= nil
  end
  if not (is_written and copy:flush() and copy:seek("end") == size) then
    copy:close()
    return nil
  end
  return setmetatable({ file = copy, size = size }, Spilled)
end

--- Whether a file has this very content.
---@param file file*
---@param size integer
---@return boolean
function Spilled:is_in(file, size)
  local next_of_theirs = chunks(file, size)
  for chunk in chunks(self.file, self.size) do
    if chunk ~= next_of_theirs() then
      return false
    end
  end
  return size == self.size
end

--- The file, at its start. It is shared, so read it without waiting, and leave it open.
---@return file*
function Spilled:rewound()
  self.file:seek("set")
  return self.file
end

---@return string
function Spilled:text()
  system.make_room(self.size)
  return (failure.need(self:rewound():read(self.size)))
end

return spilled
