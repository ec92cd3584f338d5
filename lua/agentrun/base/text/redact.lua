-- Masks known values in text and in streams.

local system = require("agentrun.core.system")

local redact = {}

local MASK = "[redacted]"
redact.MASK = MASK

local MAX_NAME_BYTES = 64
local SALT_BYTES, PRINT_ENDING_BYTES = 16, 2

local SHORT_ESCAPES = {
  ['"'] = '\\"',
  ["\\"] = "\\\\",
  ["/"] = "\\/",
  ["\b"] = "\\b",
  ["\f"] = "\\f",
  ["\n"] = "\\n",
  ["\r"] = "\\r",
  ["\t"] = "\\t",
}

-- What JSON writers escape: the least that they must, or also slashes, HTML, or all but ASCII.
local ESCAPED_CHARACTERS = {
  '[\0-\31"\\]',
  '[\0-\31"\\/]',
  '[\0-\31"\\<>&]',
  '[\0-\31"\\\127\xC2-\xF4][\x80-\xBF]*',
}

---@param character string
---@return string?
local function escape(character)
  if SHORT_ESCAPES[character] or utf8.len(character) ~= 1 then
    return SHORT_ESCAPES[character]
  end
  local code = utf8.codepoint(character)
  if code < 0x10000 then
    return ("\\u%04x"):format(code)
  end
  return ("\\u%04x\\u%04x"):format(0xD7C0 + (code >> 10), 0xDC00 + (code & 0x3FF))
end

--- One spelling of a value. A search stops at every copy of its first byte, so it looks for an
--- ending that begins with a rare one. A fingerprint has a salted digest in place of the text.
---@class redact.Needle
---@field size integer
---@field ending string
---@field text? string
---@field salt? string
---@field digest? string

--- A value as it may stand inside a JSON string.
---@alias redact.Spelling { text: string, value: string }

---@class agentrun.Redactor
---@field in_json redact.Spelling[] it only grows
---@field stand_ins table<string, string> what the model sees of each value that is withheld
---@field private name_counts table<string, integer>
---@field private needles redact.Needle[]
---@field private known table<string, boolean>
---@field private known_in_json table<string, boolean>
local Redactor = {}
Redactor.__index = Redactor

--- Masks the value from now on, also as JSON spells it, and JSON inside a JSON string.
---@param value string
function Redactor:add(value)
  local spellings = { value }
  for _, characters in ipairs(ESCAPED_CHARACTERS) do
    local escaped = value:gsub(characters, escape)
    spellings[#spellings + 1] = escaped
    spellings[#spellings + 1] = escaped:gsub(ESCAPED_CHARACTERS[1], escape)
  end
  for index, spelling in ipairs(spellings) do
    if index > 1 and spelling ~= "" and not self.known_in_json[spelling] then
      self.in_json[#self.in_json + 1] = { text = spelling, value = value }
      self.known_in_json[spelling] = true
    end
    if spelling ~= "" and not self.known[spelling] then
      local ending = spelling:match("[JKQXZjqz]....+") or spelling:match("[%u%d]....+") or spelling
      self.needles[#self.needles + 1] = { text = spelling, size = #spelling, ending = ending }
      self.known[spelling] = true
    end
  end
end

--- Masks the value, and has the gateway keep it from the model too.
---@param value string of 8 bytes or more
---@param name string of its variable
---@return string stand_in which no other value has
function Redactor:withhold(value, name)
  if not self.stand_ins[value] then
    self:add(value)
    name = name:gsub("[^%w_.-]", "_"):sub(1, MAX_NAME_BYTES)
    local count = (self.name_counts[name] or 0) + 1
    self.name_counts[name] = count
    self.stand_ins[value] = ("[redacted:%s%s]"):format(name, count > 1 and ":" .. count or "")
  end
  return self.stand_ins[value]
end

---@param needle redact.Needle
---@param text string
---@return boolean
local function is_needle(needle, text)
  if needle.digest then
    return needle.digest == system.sha256(needle.salt .. text)
  end
  return text == needle.text
end

--- Where the needles occur, in order, or nil if nowhere.
---@param needles redact.Needle[]
---@param text string
---@return { first: integer, last: integer }[]?
local function find_all(needles, text)
  local spans
  for index = 1, #needles do
    local needle = needles[index]
    local found, last = text:find(needle.ending, needle.size - #needle.ending + 1, true)
    while found do
      local first = last - needle.size + 1
      if is_needle(needle, text:sub(first, last)) then
        spans = spans or {}
        spans[#spans + 1] = { first = first, last = last }
      end
      found, last = text:find(needle.ending, found + 1, true)
    end
  end
  if spans then
    table.sort(spans, function(left, right)
      return left.first < right.first
    end)
  end
  return spans
end

--- Masks `text` up to `stop`. Values that overlap share one mask.
---@param needles redact.Needle[]
---@param text string
---@param masked integer how many leading bytes an earlier mask already stands for
---@param stop integer
---@param mark? string
---@return string output
---@return integer masked the last byte that a mask stands for, which may lie beyond `stop`
local function mask(needles, text, masked, stop, mark)
  local spans = find_all(needles, text)
  if not spans and masked == 0 and stop == #text then
    return text, 0
  end
  local parts = {}
  for _, span in ipairs(spans or {}) do
    if span.first > stop then
      break
    elseif span.first > masked then
      parts[#parts + 1] = text:sub(masked + 1, span.first - 1) .. (mark or MASK)
    end
    masked = math.max(masked, span.last)
  end
  parts[#parts + 1] = text:sub(masked + 1, stop)
  return table.concat(parts), masked
end

--- Where the longest ending of `text` starts that more input could complete to a needle.
---@param needles redact.Needle[]
---@param text string
---@return integer position one past the end if there is none
local function partial_start(needles, text)
  local start = #text + 1
  for _, needle in ipairs(needles) do
    local known = needle.text or "" -- Anything may begin a value of which there is only a digest.
    local initial = known:sub(1, 1)
    local at = text:find(initial, math.max(1, #text - needle.size + 2), true)
    while at and at < start do
      if known == "" or text:sub(at) == known:sub(1, #text - at + 1) then
        start = at
      end
      at = text:find(initial, at + 1, true)
    end
  end
  return start
end

---@param text string
---@return string
function Redactor:text(text)
  return (mask(self.needles, text, 0, #text))
end

--- Overwrites each value with as many asterisks, for a file whose offsets must hold.
---@param bytes string
---@return string
function Redactor:blot(bytes)
  local parts, done = {}, 0
  for _, span in ipairs(find_all(self.needles, bytes) or {}) do
    local first = math.max(span.first, done + 1)
    parts[#parts + 1] = bytes:sub(done + 1, first - 1) .. ("*"):rep(span.last - first + 1)
    done = math.max(done, span.last)
  end
  return table.concat(parts) .. bytes:sub(done + 1)
end

--- A filter for one stream. It holds back an ending that may be the start of a value; calling it
--- without a chunk gives that up.
---@param mark? string what stands for a value
---@return fun(chunk?: string): string
function Redactor:stream(mark)
  local needles, held, held_masked = self.needles, "", 0
  return function(chunk)
    local text = held .. (chunk or "")
    local stop = chunk and partial_start(needles, text) - 1 or #text
    local output, masked = mask(needles, text, held_masked, stop, mark)
    held, held_masked = text:sub(stop + 1), math.max(0, masked - stop)
    return output
  end
end

---@return boolean
function Redactor:is_empty()
  return not self.needles[1]
end

--- Whether some content holds a known value, also across two chunks. It reads no further than it
--- must, and keeps one chunk at a time.
---@param read_chunk fun(): string? gives nil at the end
---@return boolean
function Redactor:finds_in(read_chunk)
  if not self.needles[1] then
    return false
  end
  local held = ""
  for chunk in read_chunk do
    local text = held .. chunk
    if find_all(self.needles, text) then
      return true
    end
    held = text:sub(partial_start(self.needles, text))
  end
  return false
end

--- What a later process needs in order to mask the same values, without being told them.
---@return redact.Needle[]
function Redactor:fingerprints()
  local prints, salt = {}, system.random_hex(SALT_BYTES)
  for index, needle in ipairs(self.needles) do
    local text = assert(needle.text)
    local ending, digest = text:sub(-PRINT_ENDING_BYTES), system.sha256(salt .. text)
    prints[index] = { size = needle.size, ending = ending, salt = salt, digest = digest }
  end
  return prints
end

---@param values? string[]
---@param fingerprints? redact.Needle[] of further ones
---@return agentrun.Redactor
function redact.new(values, fingerprints)
  local redactor = setmetatable({
    needles = fingerprints or {},
    known = {},
    in_json = {},
    known_in_json = {},
    stand_ins = {},
    name_counts = {},
  }, Redactor)
  for _, value in ipairs(values or {}) do
    redactor:add(value)
  end
  return redactor
end

return redact
