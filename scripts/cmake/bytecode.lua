-- Lua 5.4's bytecode without the names of local variables and upvalues, which take a third of the
-- time to load it. `string.dump` can only drop them together with the files and lines that errors
-- need. The format is that of Lua's ldump.c.

local HEADER_BYTES, INSTRUCTION_BYTES, UPVALUE_BYTES, NUMBER_BYTES = 32, 4, 3, 8
local NUMBER_TAG, STRING_TAG = 3, 4
local EMPTY_LIST = "\x80"

---@class bytecode.Reader
---@field code string
---@field at integer
---@field kept_from integer
---@field kept string[]
local Reader = {}
Reader.__index = Reader

---@param count integer
function Reader:skip(count)
  self.at = self.at + count
end

---@return integer
function Reader:byte()
  self:skip(1)
  return self.code:byte(self.at - 1)
end

--- Seven bits to a byte; the last has its top bit set.
---@return integer
function Reader:size()
  local size = 0
  repeat
    local byte = self:byte()
    size = size << 7 | byte & 0x7f
  until byte >= 0x80
  return size
end

function Reader:string()
  self:skip(math.max(self:size() - 1, 0))
end

function Reader:constant()
  local tag = self:byte() & 0x0f
  if tag == NUMBER_TAG then
    self:skip(NUMBER_BYTES)
  elseif tag == STRING_TAG then
    self:string()
  end
end

--- Reads a count, and then so many times each of the fields.
---@param ... fun(self: bytecode.Reader): any
function Reader:list(...)
  for _ = 1, self:size() do
    for _, read in ipairs({ ... }) do
      read(self)
    end
  end
end

function Reader:prototype()
  self:string() -- the file
  self:size() -- the first line
  self:size() -- the last
  self:skip(3) -- the parameters and the stack
  self:skip(self:size() * INSTRUCTION_BYTES)
  self:list(self.constant)
  self:skip(self:size() * UPVALUE_BYTES)
  self:list(self.prototype)
  self:skip(self:size()) -- each instruction's line, from the one before
  self:list(self.size, self.size) -- some instructions' lines in full

  table.insert(self.kept, self.code:sub(self.kept_from, self.at - 1) .. EMPTY_LIST:rep(2))
  self:list(self.string, self.size, self.size) -- local variables
  self:list(self.string) -- upvalues
  self.kept_from = self.at
end

---@param chunk function
---@return string
return function(chunk)
  local code = string.dump(chunk)
  local reader = setmetatable({ code = code, at = HEADER_BYTES + 1, kept_from = 1 }, Reader)
  reader.kept = {}
  reader:prototype()
  assert(reader.at == #code + 1, "this Lua's bytecode is not that of Lua 5.4")
  return table.concat(reader.kept)
end
