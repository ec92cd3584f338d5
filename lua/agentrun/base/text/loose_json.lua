-- JSON as people write it in settings files: with comments and trailing commas.

local encoding = require("agentrun.base.text.encoding")
local json = require("agentrun.core.json")
local lpeg = require("lpeg")

local P, S = lpeg.P, lpeg.S

local loose_json = {}

--- Spaces in the place of what is dropped keep the positions in an error message right.
---@param text string
---@return string
local function blank(text)
  return (text:gsub("[^\n]", " "))
end

local quoted = '"' * ("\\" * P(1) + (1 - P('"'))) ^ 0 * '"'
local comment = "//" * (1 - P("\n")) ^ 0 + "/*" * (1 - P("*/")) ^ 0 * "*/"
local trailing_comma = "," * #((S(" \t\r\n") + comment) ^ 0 * S("]}"))
local strict = lpeg.Cs((quoted + (comment + trailing_comma) / blank + 1) ^ 0)

--- The text as strict JSON, and its value.
---@param bytes string in any encoding that agentrun.text.encoding reads
---@return string? text
---@return any value or what is wrong
function loose_json.read(bytes)
  local text, problem = encoding.decode(bytes)
  if not text then
    return nil, problem
  end
  local value, fault = json.decode(text)
  if fault then -- Most files are strict already, and some are megabytes long.
    text = strict:match(text)
    value, fault = json.decode(text)
  end
  if fault then
    return nil, "it is not JSON: " .. fault
  end
  return text, value
end

return loose_json
