---@meta agentrun.core.json
-- JSON with exact values: integers stay integers, [] stays [], and keys keep their order.

local json = {}

--- The same value as cjson.null.
---@type lightuserdata
json.null = nil

--- Marks a table as an array, which matters when it is empty.
---@generic T: table
---@param list? T
---@return T
function json.array(list) end

--- Whether the value is a decoded or a marked array.
---@param value any
---@return boolean
function json.is_array(value) end

--- A metatable for objects that are written with these keys first, in this order, a missing one
--- as null. Other keys follow, sorted.
---@param keys string[]
---@return table
function json.shape(keys) end

--- Always gives one line of valid UTF-8. Raises on what JSON cannot hold, such as a function,
--- NaN, a cycle, or a table that is neither a list nor keyed by strings. Tables are read raw. An
--- unmarked empty one is an object; keys that have no order follow `type`, sorted.
---@param value any
---@return string
function json.encode(value) end

--- Each value as `encode` writes it, and a newline.
---@param values any[]
---@return string
function json.encode_lines(values) end

--- Skips a byte order mark, and turns stray bytes and lone surrogates into U+FFFD. Values may nest
--- 1,000 deep.
---@param text string
---@param drop_nulls? boolean leave out the null members of objects
---@param max_values? integer for text from outside, since a value takes far more memory than text
---@return any value
---@return string? message with the position, when the text is not JSON
function json.decode(text, drop_nulls, max_values) end

--- Replaces each stray byte with U+FFFD.
---@param text string
---@return string
function json.repair_utf8(text) end

---@alias core.SkipCode "not_json"|"too_long"|"too_deep"|"truncated"

---@class core.JsonlReader
local Reader = {}

---@param bytes string
function Reader:feed(bytes) end

--- Says that the input has ended, so that a last line without a newline counts.
function Reader:finish() end

--- The next line's object; nil when more input is needed; false for a line that is skipped.
--- Blank lines, and stray or control bytes around an object, are passed over in silence.
---@param drop_nulls? boolean leave out the null members of objects
---@return table|false|nil record
---@return integer? line its number
---@return core.SkipCode? code
---@return string? excerpt how the skipped line begins
function Reader:next(drop_nulls) end

---@param max_line_bytes? integer 64 MiB by default
---@param max_depth? integer 500 by default, which leaves room to wrap a record; at most 1,000
---@param max_values? integer in one line, beyond which it is `too_long`; 2,000,000 by default
---@return core.JsonlReader
function json.reader(max_line_bytes, max_depth, max_values) end

return json
