---@meta agentrun.core.http
-- A server's requests. agentrun.server.http is the friendly side.

---@class core.http
---@field MAX_HEAD_BYTES integer a head that is incomplete by then stays so
local http = {}

---@class core.Head
---@field method string
---@field target string
---@field headers table<string, string> by lower-case name; a repeated one is joined with commas
---@field bytes integer its length
---@field minor_version integer
---@field keeps_alive boolean
---@field body? core.Body nil if the request has none

---@class core.Body
local Body = {}

--- Takes as much as belongs to the body. Gives nothing if its framing is invalid.
---@param bytes string
---@return string? content
---@return string rest
---@return boolean is_complete
function Body:take(bytes) end

--- Raises the limit on open descriptors to this, as far as the system allows.
---@param count integer
function http.reserve_descriptors(count) end

--- False if more must arrive; nil for whatever two servers might read differently.
---@param bytes string
---@return core.Head|false|nil
function http.parse_head(bytes) end

---@class core.ResponseHead: core.Head
---@field status integer in place of `method` and `target`

--- The same for the answer to any request but HEAD.
---@param bytes string
---@return core.ResponseHead|false|nil
function http.parse_response(bytes) end

--- Takes as long wherever the two differ.
---@param given string
---@param secret string
---@return boolean
function http.is_secret(given, secret) end

return http
