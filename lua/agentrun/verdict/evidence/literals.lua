-- Finds the object in a settings file that is written in JavaScript or JSON, without running it.

local lpeg = require("lpeg")

local C, Cp, Ct, P, R, S = lpeg.C, lpeg.Cp, lpeg.Ct, lpeg.P, lpeg.R, lpeg.S

local literals = {}

--- An object, an array, or any other expression.
---@class literal.Value
---@field text string as it is written
---@field tokens string[] without comments
---@field kind? "object"|"array"
---@field items literal.Value[] its members or elements; a member's text is only its value
---@field key? string if it is a member that is written as `key: value`

local MAX_BYTES, MAX_DEPTH = 64 << 10, 32
local KINDS = { ["{"] = "object", ["["] = "array" }

local function quoted(quote)
  return quote * ("\\" * P(1) + (1 - P(quote))) ^ 0 * quote
end
local blank = S(" \t\r\n") + "//" * (1 - S("\r\n")) ^ 0 + "/*" * (1 - P("*/")) ^ 0 * "*/"
local token = quoted('"') + quoted("'") + quoted("`") + (R("az", "AZ", "09") + S("_$")) ^ 1 + 1
local all_tokens = Ct((blank + Ct(Cp() * C(token))) ^ 0)

---@class literal.Source
---@field text string
---@field tokens string[]
---@field starts integer[] each token's place in the text
---@field closers table<integer, integer> by the token that opens

--- What a string token holds, unless it has escapes or could have code in it.
---@param text? string
---@return string?
function literals.string(text)
  return text and (text:match('^"([^\\\n]*)"$') or text:match("^'([^\\\n]*)'$"))
end

---@param text string
---@return literal.Source? source nil if its brackets do not pair up
local function scan(text)
  local source, open = { text = text, tokens = {}, starts = {}, closers = {} }, {}
  for index, found in ipairs(all_tokens:match(text)) do
    source.starts[index], source.tokens[index] = found[1], found[2]
    if found[2]:find("^[(%[{]") then
      table.insert(open, index)
    elseif found[2]:find("^[)%]}]") then
      source.closers[table.remove(open) or 0] = index
    end
    if #open > MAX_DEPTH then
      return nil
    end
  end
  return not (open[1] or source.closers[0]) and source or nil
end

---@param source literal.Source
---@param first integer
---@param last integer
---@return literal.Value
local function value_of(source, first, last)
  local tokens = source.tokens
  local value = {
    text = source.text:sub(source.starts[first], source.starts[last] + #tokens[last] - 1),
    tokens = table.move(tokens, first, last, 1, {}),
    kind = source.closers[first] == last and KINDS[tokens[first]] or nil,
    items = {},
  }
  local start = first + 1
  while value.kind and start < last do
    local stop = start
    while stop < last and tokens[stop] ~= "," do
      stop = (source.closers[stop] or stop) + 1
    end
    local has_key = value.kind == "object" and tokens[start + 1] == ":" and stop > start + 2
    local key = has_key and (literals.string(tokens[start]) or tokens[start]:match("^[%w_$]+$"))
    if stop > start then
      local item = value_of(source, key and start + 2 or start, stop - 1)
      item.key = key or nil
      table.insert(value.items, item)
    end
    start = stop + 1
  end
  return value
end

--- The last of a file's outermost objects, which is the one that it exports.
---@param text string
---@return literal.Value? object
---@return integer? start its place in the text
function literals.exported(text)
  local source = #text <= MAX_BYTES and scan(text)
  local object, start, index = nil, nil, 1
  while source and source.tokens[index] do
    local tokens, last = source.tokens, source.closers[index]
    -- Blocks and imports have braces too.
    if tokens[index] == "{" and (last == index + 1 or tokens[index + 2] == ":") then
      object, start, index = value_of(source, index, last), source.starts[index], last
    end
    index = index + 1
  end
  return object, start
end

return literals
