-- Writes GitHub's Markdown. Whatever agentrun did not write itself goes inside a code span or a
-- fenced block, where forges make no markup, mention, image or link of it.

local field = require("agentrun.report.formats.common.field")

local MAX_SPAN_BYTES = 200
local MAX_LIST_ITEMS = 25
local WRAP_COLUMNS = 100
-- Parsers stop counting backticks at some point, and then any long run of them ends the code.
local MAX_BACKTICKS = 16

local gfm = {}

--- Clean text that is safe between backticks, and a run of backticks that it does not hold.
---@param text string
---@param at_least integer
---@return string text
---@return string delimiter
local function quoted(text, at_least)
  text = text:gsub(("`"):rep(MAX_BACKTICKS), "%0\u{200b}")
  local length = at_least
  for run in text:gmatch("`+") do
    length = math.max(length, #run + 1)
  end
  return text, ("`"):rep(length)
end

---@param line string
---@return string
function gfm.span(line)
  local text, delimiter = quoted(field.head(line, MAX_SPAN_BYTES), 1)
  local padding = (text == "" or text:find("^[` ]") or text:find("[` ]$")) and " " or ""
  return delimiter .. padding .. text .. padding .. delimiter
end

--- The block is indented by a space, which readers do not see, so that no line can begin with
--- one of GitLab's slash commands.
---@param text string
---@param language? string
---@return string
function gfm.block(text, language)
  local content, fence = quoted(text:match("^.*[^\n]") or "", 3)
  return (" %s%s\n %s\n %s"):format(fence, language or "text", content:gsub("\n", "\n "), fence)
end

--- Breaks long lines at spaces, since a block does not wrap.
---@param text string
---@return string
function gfm.wrapped(text)
  return (
    text:gsub("[^\n]+", function(line)
      local row_start = 1
      return (
        line:gsub(" ()[^ ]+()", function(first, stop)
          if stop - row_start > WRAP_COLUMNS then
            row_start = first
            return "\n" .. line:sub(first, stop - 1)
          end
        end)
      )
    end)
  )
end

---@param title string
---@param body string
---@return string
function gfm.folded(title, body)
  return ("<details><summary>%s</summary>\n\n%s\n\n</details>"):format(title, body)
end

---@generic T
---@param items T[]
---@param total integer
---@param render fun(item: T): string
---@return string
function gfm.list(items, total, render)
  local lines = {}
  for index = 1, math.min(#items, MAX_LIST_ITEMS) do
    lines[index] = "- " .. render(items[index])
  end
  lines[#lines + 1] = total > #lines and ("- and %d more"):format(total - #lines) or nil
  return table.concat(lines, "\n")
end

return gfm
