-- Cuts a stream into lines, for an adapter that reads text. core.json's reader does it for JSON.

local line_cutter = {}

--- A longer line is passed on in pieces, so that endless output cannot fill the memory here.
local MAX_LINE_BYTES = 64 << 20

---@class worker.LineCutter
---@field private pieces string[] of the line that has not ended yet
---@field private size integer
local Cutter = {}
Cutter.__index = Cutter

---@private
---@param last string the piece that ends the line
---@return string
function Cutter:take(last)
  table.insert(self.pieces, last)
  local line = table.concat(self.pieces)
  self.pieces, self.size = {}, 0
  return line
end

--- The lines that these bytes complete, without their newlines.
---@param bytes? string nil at the end of the stream
---@return string[]
function Cutter:cut(bytes)
  local lines, start = {}, 1
  local newline = bytes and bytes:find("\n", start, true)
  while bytes and newline do
    local piece = bytes:sub(start, newline - 1)
    lines[#lines + 1] = self.size > 0 and self:take(piece) or piece
    start = newline + 1
    newline = bytes:find("\n", start, true)
  end
  local rest = (bytes or ""):sub(start)
  if self.size + #rest > (bytes and MAX_LINE_BYTES or 0) then
    lines[#lines + 1] = self:take(rest)
  elseif rest ~= "" then
    self.pieces[#self.pieces + 1], self.size = rest, self.size + #rest
  end
  return lines
end

---@return worker.LineCutter
function line_cutter.new()
  return setmetatable({ pieces = {}, size = 0 }, Cutter)
end

return line_cutter
