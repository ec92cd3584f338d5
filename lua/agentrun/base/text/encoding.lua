-- Text files as editors save them, and base64.

local core = require("agentrun.core.text")

local encoding = { base64 = core.base64 }

local REMEDY = "; save it as UTF-8"

--- A file's text as UTF-8 without a byte order mark. The message follows the file's name and a
--- colon, and quotes nothing.
---@param bytes string UTF-8, or UTF-16 with a byte order mark
---@return string? text
---@return string? message
function encoding.decode(bytes)
  local mark = bytes:sub(1, 2)
  if mark == "\xFF\xFE" or mark == "\xFE\xFF" then
    local text = core.from_utf16(bytes:sub(3), mark == "\xFF\xFE")
    return text, not text and "the text is damaged UTF-16" .. REMEDY or nil
  elseif mark:find("\0", 1, true) then
    return nil, "the text begins with a NUL byte" .. REMEDY
  end
  local text = bytes:sub(1, 3) == "\u{FEFF}" and bytes:sub(4) or bytes
  local valid, stray = utf8.len(text)
  if not valid then
    local _, newlines = text:sub(1, stray):gsub("\n", "")
    return nil, ("line %d is not valid UTF-8%s"):format(newlines + 1, REMEDY)
  end
  return text
end

--- The beginning of a text, in whole characters.
---@param text string
---@param max_bytes integer
---@return string
function encoding.head(text, max_bytes)
  local length = math.min(#text, max_bytes)
  while length > 0 and text:find("^[\128-\191]", length + 1) do
    length = length - 1
  end
  return text:sub(1, length)
end

--- Reads either alphabet, with or without padding and line breaks.
---@param text string
---@return string? bytes nil if it is not base64
function encoding.from_base64(text)
  local digits = text:gsub("[%s=]", ""):gsub("[-_]", { ["-"] = "+", _ = "/" })
  local bytes = #digits % 4 ~= 1 and core.from_base64(digits .. ("A"):rep(-#digits % 4))
  return bytes and bytes:sub(1, #digits * 3 // 4) or nil
end

return encoding
