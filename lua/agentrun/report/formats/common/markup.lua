-- Builds HTML and XML. A string is always text: only what this module returns counts as markup.

local terminal = require("agentrun.base.text.terminal")

---@class formats.Markup
---@field source string
local Markup = {}

local ENTITIES = {
  ["&"] = "&amp;",
  ["<"] = "&lt;",
  [">"] = "&gt;",
  ['"'] = "&quot;",
  ["\n"] = "&#10;",
  ["\t"] = "&#9;",
}
local VOID = { input = true, link = true, meta = true }

---@param value string|number
---@param special string a pattern for the characters that become entities
---@return string
local function escape(value, special)
  -- XML allows neither U+FFFE nor U+FFFF.
  local text = terminal.clean(tostring(value)):gsub("\xef\xbf[\xbe\xbf]", "\u{fffd}")
  return (text:gsub(special, ENTITIES))
end

---@param item any
---@param content string[]
---@param attributes string[]
local function collect(item, content, attributes)
  if type(item) ~= "table" then
    content[#content + 1] = item and escape(item, "[&<>]") or nil
  elseif getmetatable(item) == Markup then
    content[#content + 1] = item.source
  elseif item[1] ~= nil then
    for _, child in ipairs(item) do
      collect(child, content, attributes)
    end
  else
    for name, value in pairs(item) do
      if value then
        local text = value == true and "" or escape(value, '[&<>"\n\t]')
        attributes[#attributes + 1] = (' %s="%s"'):format(name, text)
      end
    end
  end
end

local markup = {}

--- Marks the project's own text as markup.
---@param source string
---@return formats.Markup
function markup.trusted(source)
  return setmetatable({ source = source }, Markup)
end

--- An element. Each further argument is text, markup, a list of those, a table of attributes, or
--- nil or false for nothing.
---@param selector string the name, and any classes after dots: "div.card.wide"
---@param ... any
---@return formats.Markup
function markup.tag(selector, ...)
  local name, classes = selector:match("^([^.]+)%.?(.*)$")
  local content, attributes = { "" }, {} -- The first place is the opening tag's.
  if classes ~= "" then
    collect({ class = (classes:gsub("%.", " ")) }, content, attributes)
  end
  for index = 1, select("#", ...) do
    collect((select(index, ...)), content, attributes)
  end
  table.sort(attributes)
  content[1] = "<" .. name .. table.concat(attributes) .. ">"
  content[#content + 1] = "</" .. name .. ">"
  return markup.trusted(VOID[name] and content[1] or table.concat(content))
end

--- What `render` makes of each item, as a list for `tag`.
---@generic T
---@param items T[]
---@param render fun(item: T, index: integer): any
---@return any[]
function markup.each(items, render)
  local list = {}
  for index, item in ipairs(items) do
    list[index] = render(item, index) or false
  end
  return list
end

return markup
