-- Writes a gzip stream piece by piece, each of which a client can read as soon as it arrives.
-- It uses deflate's fixed codes and no matches: the text gets no shorter, but it is unreadable.
local gzip = {}

local HEADER = "\31\139\8\0\0\0\0\0\0\3"
local EMPTY_BLOCK_LENGTHS = "\0\0\255\255"

local CRC, CODE, CODE_BITS = {}, {}, {}
for byte = 0, 255 do
  local crc = byte
  for _ = 1, 8 do
    crc = crc >> 1 ~ (crc & 1) * 0xedb88320
  end
  local code, bits = 0x30 + byte, 8
  if byte >= 144 then
    code, bits = 0x100 + byte, 9
  end
  local reversed = 0
  for bit = 0, bits - 1 do
    reversed = reversed << 1 | code >> bit & 1
  end
  CRC[byte], CODE[byte], CODE_BITS[byte] = crc, reversed, bits
end

local Packer = {}
Packer.__index = Packer

function gzip.new()
  return setmetatable({ header = HEADER, crc = 0xffffffff, length = 0 }, Packer)
end

--- A block with the text, then an empty one, which ends on a whole byte.
function Packer:pack(text)
  local bytes, pending, pending_bits = { self.header }, 0, 0
  local function put(value, bits)
    pending, pending_bits = pending | value << pending_bits, pending_bits + bits
    while pending_bits >= 8 do
      bytes[#bytes + 1] = string.char(pending & 255)
      pending, pending_bits = pending >> 8, pending_bits - 8
    end
  end
  put(2, 3) -- not the last block; fixed codes
  for index = 1, #text do
    local byte = text:byte(index)
    put(CODE[byte], CODE_BITS[byte])
    self.crc = CRC[(self.crc ~ byte) & 255] ~ self.crc >> 8
  end
  put(0, 7) -- the block's end
  put(0, 3) -- not the last block; stored
  put(0, -pending_bits % 8)
  self.header, self.length = "", self.length + #text
  return table.concat(bytes) .. EMPTY_BLOCK_LENGTHS
end

function Packer:finish()
  local trailer = string.pack("<I4I4", self.crc ~ 0xffffffff, self.length)
  return self.header .. "\1" .. EMPTY_BLOCK_LENGTHS .. trailer
end

return gzip
