---@meta agentrun.core.form
-- Checks a table's fields on their way into a flat list, and out of it again. Such a list is much
-- less work to write and to read as JSON than an object for each table.

local form = {}

--- An integer is not negative. A line is printable ASCII that does not begin with a space.
---@alias core.Plain "boolean"|"integer"|"string"|"line"

---@class core.FormField
---@field name string
---@field accept fun(value: any): any gives the value to keep, or nil for one that is wrong
---@field plain? core.Plain what is kept without asking `accept`
---@field max? integer of a plain integer, or of a plain string's bytes
---@field is_required? boolean it must be neither nil nor null

--- On a fault, both functions give nil, the name of the first field at fault, and its value.
---@class core.Form
local Form = {}

--- Appends the tag, and then a value or null for each field. On a fault it appends nothing.
---@param fields table
---@param list any[]
---@param tag string
---@return true?, string?, any
function Form.pack(fields, list, tag) end

--- The fields that follow a tag, and where the next tag is.
---@param list any[]
---@param position integer the tag's
---@return table?, any, any
function Form.unpack(list, position) end

---@param fields core.FormField[] at most 32
---@return core.Form
function form.new(fields) end

return form
