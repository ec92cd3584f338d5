-- Reads the fields of a raw record. Any command in the sandbox can write one, so a field may be
-- missing, null or of any type; each function here gives a value of the expected type or nil.

local field = {}

local MAX_AMOUNT = 1000000000000

local tointeger, type = math.tointeger, type

local EMPTY = setmetatable({}, {
  __newindex = function()
    error("a missing field cannot be written to", 2)
  end,
})

---@param value any
---@return string?
function field.string(value)
  return type(value) == "string" and value or nil
end

--- The table, or an empty one, so that reading can go on.
---@param value any
---@return table
function field.table(value)
  return type(value) == "table" and value or EMPTY
end

--- A number that could be a price.
---@param value any
---@return number?
function field.amount(value)
  return type(value) == "number" and value >= 0 and value <= MAX_AMOUNT and value or nil
end

--- A number that could be a time since 1970, in seconds or milliseconds.
---@param value any
---@return number?
function field.time(value)
  return type(value) == "number" and value >= 0 and value < 2 ^ 53 and value or nil
end

--- A whole number that could be a count of tokens.
---@param value any
---@return integer?
function field.count(value)
  local whole = type(value) == "number" and tointeger(value)
  return whole and whole >= 0 and whole <= MAX_AMOUNT and whole or nil
end

---@param list table
---@param index integer
---@return integer?
---@return table?
local function next_object(list, index)
  for position = index + 1, #list do
    if type(list[position]) == "table" then
      return position, list[position]
    end
  end
end

--- Like ipairs, over those members of a list that are tables.
---@param value any
---@return fun(list: table, index: integer): integer?, table
---@return table
---@return integer
function field.objects(value)
  return next_object, field.table(value), 0
end

--- The keys of an object, sorted.
---@param value any
---@return string[]
function field.names(value)
  local names = {}
  for key in pairs(field.table(value)) do
    names[#names + 1] = field.string(key)
  end
  table.sort(names)
  return names
end

--- The choices that a question offers.
---@param value any
---@return agentrun.QuestionOption[]
function field.options(value)
  local options = {}
  for _, option in field.objects(value) do
    local label = field.string(option.label)
    options[#options + 1] = label
      and { label = label, description = field.string(option.description) }
  end
  return options
end

--- The text of a message's content, which is a string or a list of blocks.
---@param content any
---@return string
function field.text(content)
  if type(content) == "string" then
    return content
  end
  local parts = {}
  for _, block in field.objects(content) do
    if block.type == "text" then
      parts[#parts + 1] = field.string(block.text)
    end
  end
  return table.concat(parts, "\n")
end

return field
