-- Reads TOML. Numbers, booleans and dates stay text, unless the caller converts them.

local lpeg = require("lpeg")

local C, Cs, Ct, P, R, S, V = lpeg.C, lpeg.Cs, lpeg.Ct, lpeg.P, lpeg.R, lpeg.S, lpeg.V

local ESCAPES = { b = "\b", t = "\t", n = "\n", f = "\f", r = "\r", e = "\27" }

---@param digits string
---@return string
local function character(digits)
  return utf8.char(tonumber(digits, 16))
end

--- The table at the first `count` keys. Of a list of tables, the last is meant.
---@param node table
---@param keys string[]
---@param count integer
---@return table
local function descend(node, keys, count)
  for index = 1, count do
    local inner = node[keys[index]] or {}
    if type(inner) ~= "table" then
      error(("%s is set twice"):format(keys[index]), 0)
    end
    node[keys[index]], node = inner, inner[#inner] or inner
  end
  return node
end

---@param node table
---@param pair { keys: string[], value: any }
local function assign(node, pair)
  local parent, last = descend(node, pair.keys, #pair.keys - 1), pair.keys[#pair.keys]
  if parent[last] ~= nil then
    error(("%s is set twice"):format(last), 0)
  end
  parent[last] = pair.value
end

---@param list { keys: string[], value: any }[]
---@return table
local function table_of(list)
  local node = {}
  for _, pair in ipairs(list) do
    assign(node, pair)
  end
  return node
end

local hex, gap, comment = R("09", "af", "AF"), S(" \t") ^ 0, "#" * (1 - P("\n")) ^ 0
local space = (S(" \t\n") + comment) ^ 0
local code = "x" * C(hex * hex) + "u" * C(hex * hex ^ -3) + "U" * C(hex * hex ^ -7)
local escape = "\\" * code / character + "\\" * C(S("btnfre")) / ESCAPES + "\\" * C(S('"\\')) / "%1"
local line_break = "\\" * gap * "\n" * S(" \t\n") ^ 0 / ""
local basic = '"' * Cs((escape + (1 - S('"\\\n'))) ^ 0) * '"'
local literal = "'" * C((1 - S("'\n")) ^ 0) * "'"
local basic_end, literal_end = '"""' * -P('"'), "'''" * -P("'")
local long = '"""' * P("\n") ^ -1 * Cs((escape + line_break + (1 - basic_end)) ^ 0) * basic_end
  + "'''" * P("\n") ^ -1 * C((1 - literal_end) ^ 0) * literal_end
local word = (R("az", "AZ", "09") + S("_-+.:")) ^ 1
local key = gap * (basic + literal + C((R("az", "AZ", "09") + S("_-")) ^ 1)) * gap
local keys = Ct(key * ("." * key) ^ 0)

---@param text string
---@param convert fun(word: string): any
---@return any
local function converted(text, convert)
  return convert(text)
end

---@param item any
local function separated(item)
  return space * Ct((item * space * ("," * space + #S("]}"))) ^ 0)
end

local statement = P({
  Ct("[[" * lpeg.Cg(keys, "list") * "]]" + "[" * lpeg.Cg(keys, "header") * "]") + V("pair"),
  pair = Ct(lpeg.Cg(keys, "keys") * "=" * gap * lpeg.Cg(V("value"), "value")),
  value = long
    + basic
    + literal
    + C(word * (" " * word) ^ -1) * lpeg.Carg(1) / converted
    + "[" * separated(V("value")) * "]"
    + "{" * (separated(V("pair")) / table_of) * "}",
})
local document = space
  * Ct((statement * gap * comment ^ -1 * (P("\n") + -1) * space) ^ 0)
  * lpeg.Cp()

--- Raises if the text is not TOML.
---@param text string with \n for each line's end
---@param convert? fun(word: string): any gives the value of what has no quotes
---@return table
return function(text, convert)
  local statements, stop = document:match(text, 1, convert or tostring)
  if stop <= #text then
    error(("line %d is not TOML"):format(select(2, text:sub(1, stop - 1):gsub("\n", "")) + 1), 0)
  end
  local root = {}
  local current = root
  for _, found in ipairs(statements) do
    if found.header then
      current = descend(root, found.header, #found.header)
    elseif found.list then
      local parent, last = descend(root, found.list, #found.list - 1), found.list[#found.list]
      current, parent[last] = {}, parent[last] or {}
      table.insert(parent[last], current)
    else
      assign(current, found)
    end
  end
  return root
end
