-- Splits Rust source into its items, far enough to tell tests from the product.

local items = {}

---@class agentrun.RustItem
---@field lead string the space, comments and attributes before it, but for its doc comments
---@field head string `lead`, with the doc comments in their places
---@field docs string its doc comments, a line each
---@field text string from its first keyword to its end
---@field key string what it is called: "fn add", "impl Display for Sum"
---@field attributes string without spaces, and with their strings blanked
---@field code string `text`, with its comments and strings blanked
---@field body? { open: string, text: string } of a module, `impl` or trait, up to its last brace

local NAMED = { "fn", "mod", "struct", "enum", "union", "trait", "macro_rules!" }
local QUALIFIERS = { pub = true, async = true, unsafe = true, default = true, extern = true }
local ENDS_AT_SEMICOLON = { use = true, static = true, const = true, type = true }
local HAS_ITEMS = { mod = true, impl = true, trait = true }
local BRACKETS = { ["("] = "^%b()()", ["["] = "^%b[]()", ["{"] = "^%b{}()" }

---@param text string
---@param at integer
---@return integer
local function end_of_block_comment(text, at)
  local depth = 0
  repeat
    local pair = text:sub(at, at + 1)
    if pair == "/*" or pair == "*/" then
      depth, at = depth + (pair == "/*" and 1 or -1), at + 2
    else
      at = text:find("[/*]", at + 1) or #text + 1
    end
  until depth == 0 or at > #text
  return at - 1
end

---@param text string
---@param at integer
---@return integer
local function end_of_string(text, at)
  local hashes = text:sub(math.max(1, at - 260), at - 1):match("%f[%w_][bc]?r(#*)$")
  if hashes then
    return select(2, text:find('"' .. hashes, at + 1, true)) or #text
  end
  at = text:find('["\\]', at + 1) or #text
  while at < #text and text:sub(at, at) == "\\" do
    at = text:find('["\\]', at + 2) or #text
  end
  return at
end

--- The last byte of the comment, string or character at `at`. A lifetime and a division have none.
---@param text string
---@param at integer
---@return integer?
local function end_of_literal(text, at)
  local pair = text:sub(at, at + 1)
  if pair == "//" then
    return text:find("\n", at, true) or #text
  elseif pair == "/*" then
    return end_of_block_comment(text, at)
  elseif pair:sub(1, 1) == '"' then
    return end_of_string(text, at)
  end
  return text:match("^'\\.[^']*()'", at) or text:match("^'[^\\][\x80-\xBF]*()'", at)
end

--- Returns the text with spaces for its comments and literals, and the end of each doc comment by
--- its start.
---@param text string
---@return string
---@return table<integer, integer>
local function blanked(text)
  local parts, docs, from = {}, {}, 1
  local at = text:find("[/\"']")
  while at do
    local last = end_of_literal(text, at)
    if last then
      table.insert(parts, text:sub(from, at - 1) .. (" "):rep(last - at + 1))
      from = last + 1
      if text:find("^/[/*]!", at) or text:find("^///[^/]", at) or text:find("^/%*%*[^*/]", at) then
        docs[at] = last
      end
    end
    at = text:find("[/\"']", (last or at) + 1)
  end
  return table.concat(parts) .. text:sub(from), docs
end

---@param code string
---@param at integer
---@return string kind
---@return integer at where that word starts
local function kind_at(code, at)
  while true do
    local word, after = code:match("^([%w_]+!?)%s*()", at)
    local is_const_fn = word == "const"
      and (code:find("^fn%s", after) or QUALIFIERS[code:match("^%w+", after)])
    if not (QUALIFIERS[word] or is_const_fn) then
      return word or "", at
    end
    at = code:match("^%b()%s*()", after) or after
  end
end

---@param code string
---@param at integer
---@param kind string
---@return integer last
---@return integer? brace the one that opens its body
local function end_of_item(code, at, kind)
  while true do
    local found, mark = code:match("()([;({%[])", at)
    if not found or mark == ";" then
      return found or #code
    end
    at = code:match(BRACKETS[mark], found) or #code + 1
    if mark == "{" and not ENDS_AT_SEMICOLON[kind] and not code:find("^%s*[>,]", at) then
      return at - 1, found
    end
  end
end

---@param kind string
---@param header string
---@return string
local function key_of(kind, header)
  local is_named = kind == "const" or kind == "static" or kind == "type"
  for _, named in ipairs(NAMED) do
    is_named = is_named or kind == named
  end
  if is_named then
    return kind .. " " .. (header:gsub("%smut%s", " "):match("^%s*([^%s<(:;={]*)", #kind + 1))
  end
  return (header:gsub("%s+", ""))
end

---@param text string
---@param docs table<integer, integer>
---@param from integer
---@param to integer
---@return string lead
---@return string docs
local function parted(text, docs, from, to)
  local lead, found = {}, {}
  for at = from, to do
    if docs[at] then
      table.insert(lead, text:sub(from, at - 1))
      table.insert(found, text:sub(at, docs[at]):match("^(.-)\n?$") .. "\n")
      from = docs[at] + 1
    end
  end
  return table.concat(lead) .. text:sub(from, to), table.concat(found)
end

--- Where the inner doc comments and attributes, which start a file or a module, end.
---@param text string
---@param code string
---@param docs table<integer, integer>
---@return integer
local function end_of_preamble(text, code, docs)
  local last = 0
  while code:find("^%s*#!%s*%b[]", last + 1) do
    last = code:match("^%s*#!%s*%b[]()", last + 1) - 1
  end
  for at = 1, code:find("%S", last + 1) or #code do
    if docs[at] and text:sub(at + 2, at + 2) == "!" then
      last = math.max(last, docs[at])
    end
  end
  return last
end

--- The `head` and `text` of all items, and then the rest, make up the text again. The first item
--- is the preamble, which has only a head.
---@param text string a file, or what is between a module's braces
---@return agentrun.RustItem[]
---@return string rest
function items.split(text)
  local code, docs = blanked(text)
  local found, from = {}, 1
  local function add(start, last, key)
    local item = { key = key, head = text:sub(from, start - 1), text = text:sub(start, last) }
    item.lead, item.docs = parted(text, docs, from, start - 1)
    item.attributes, item.code = code:sub(from, start - 1):gsub("%s+", ""), code:sub(start, last)
    table.insert(found, item)
    from = last + 1
    return item
  end
  local preamble_end = end_of_preamble(text, code, docs)
  add(preamble_end + 1, preamble_end, "#!")
  while code:find("%S", from) do
    local start = code:find("%S", from) --[[@as integer]]
    while code:find("^#%s*%b[]", start) do
      start = code:match("^#%s*%b[]%s*()", start)
    end
    local kind, at = kind_at(code, start)
    local last, brace = end_of_item(code, at, kind)
    local item = add(start, last, key_of(kind, code:sub(at, brace and brace - 1 or last)))
    if brace and HAS_ITEMS[kind] and code:sub(last, last) == "}" then
      item.body = { open = text:sub(start, brace), text = text:sub(brace + 1, last - 1) }
    end
  end
  return found, text:sub(from)
end

return items
