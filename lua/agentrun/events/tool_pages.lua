-- A run's tool calls for its policies, in pages of JSON. A full page whose calls have all ended
-- moves to a file with no name, so that a long run takes no more memory than a short one.

local json = require("agentrun.core.json")

local PAGE_SIZE = 256

---@class tool_pages.Page
---@field tools? agentrun.Tool[] until the page is in the file
---@field unended integer counts those still to start too
---@field offset? integer
---@field length? integer

---@class agentrun.ToolPages
---@field private pages tool_pages.Page[]
---@field private page_of table<agentrun.Tool, tool_pages.Page> for the calls that are running
---@field private file? file*
local ToolPages = {}
ToolPages.__index = ToolPages

---@param tool agentrun.Tool
function ToolPages:started(tool)
  local page = self.pages[#self.pages]
  if not (page and page.tools and #page.tools < PAGE_SIZE) then
    page = { tools = {}, unended = PAGE_SIZE }
    table.insert(self.pages, page)
  end
  table.insert(assert(page.tools), tool)
  self.page_of[tool] = page
end

--- A page that cannot be written stays in memory.
---@private
---@param page tool_pages.Page
function ToolPages:put_away(page)
  local file = self.file or io.tmpfile()
  self.file = file
  local text, offset = json.encode(page.tools), file and file:seek("end")
  if file and offset and file:write(text) and file:flush() then
    page.tools, page.offset, page.length = nil, offset, #text
  end
end

---@param tool agentrun.Tool
function ToolPages:ended(tool)
  local page = self.page_of[tool]
  self.page_of[tool], page.unended = nil, page.unended - 1
  if page.unended == 0 then
    self:put_away(page)
  end
end

---@return integer
function ToolPages:count()
  return #self.pages
end

--- One page, as a JSON array.
---@param number any
---@return string
function ToolPages:read(number)
  local page = assert(self.pages[number], "there is no such page of tool calls")
  if page.tools then
    return json.encode(page.tools)
  end
  local file = assert(self.file)
  assert(file:seek("set", page.offset))
  return (assert(file:read(assert(page.length))))
end

---@return agentrun.ToolPages
return function()
  return setmetatable({ pages = {}, page_of = {} }, ToolPages)
end
