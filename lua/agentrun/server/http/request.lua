-- One HTTP request, and its answer: whole, or in pieces.

local async = require("agentrun.base.async")
local failure = require("agentrun.base.failure")
local json = require("agentrun.core.json")
local problem = require("agentrun.server.problem")
local units = require("agentrun.base.text.units")

local request = {}

local PHRASES = { [200] = "OK", [202] = "Accepted", [204] = "No Content", [302] = "Found" }
local NO_CONTENT = 204

---@class server.Request
---@field method string
---@field path string as it was sent
---@field headers table<string, string> by lower-case name
---@field query table<string, any> the router gives those that it knows their types
---@field params table<string, string> the parts of the path that the route names
---@field body any the decoded JSON, for a route that takes some
---@field reply_headers table<string, string?>
---@field admit fun() says that the client has a right to its connection, until it is answered
---@field status? integer once the answer has begun
---@field hung_up? async.Future once `watch_client` has been called
---@field private connection server.Connection
---@field private head core.Head
---@field private is_cut? boolean the answer has begun, and has not ended
local Request = {}
Request.__index = Request

---@param text string
---@return string
function request.unescape(text)
  return (text:gsub("%%(%x%x)", function(code)
    return string.char(tonumber(code, 16))
  end))
end

---@param text string what follows a URL's "?"
---@return table<string, string>
function request.query_of(text)
  local query = {}
  for name, value in text:gsub("%+", " "):gmatch("([^&=]+)=?([^&]*)") do
    query[request.unescape(name)] = request.unescape(value)
  end
  return query
end

---@param connection server.Connection
---@param head core.Head
---@param admit? fun()
---@return server.Request
function request.new(connection, head, admit)
  local path, query_text = head.target:match("^([^?]*)%??(.*)$")
  return setmetatable({
    connection = connection,
    head = head,
    admit = admit,
    method = head.method,
    path = path,
    query = request.query_of(query_text),
    headers = head.headers,
    params = {},
    reply_headers = { ["Cache-Control"] = "no-store", ["X-Content-Type-Options"] = "nosniff" },
  }, Request)
end

--- The body's pieces, for a `for` loop.
---@param max_bytes integer
---@return fun(): string?
function Request:chunks(max_bytes)
  local function check(size)
    if size > max_bytes then
      local limit = units.format_size(max_bytes)
      failure.raise("payload_too_large", "the body may have at most %s; send less", limit)
    end
  end
  check(tonumber(self.headers["content-length"]) or 0)
  if self.head.body and (self.headers.expect or ""):lower() == "100-continue" then
    self.connection:write("HTTP/1.1 100 Continue\r\n\r\n")
  end
  local size = 0
  return function()
    if self.head.body then
      local content, is_last = self.connection:read_body(self.head.body)
      size = size + #content
      check(size)
      self.head.body = not is_last and self.head.body or nil
      return content
    end
  end
end

---@param max_bytes integer
---@return string
function Request:read(max_bytes)
  local chunks = {}
  for chunk in self:chunks(max_bytes) do
    chunks[#chunks + 1] = chunk
  end
  return table.concat(chunks)
end

--- Whether the connection can take another request after this one.
---@return boolean
function Request:keeps_alive()
  local head = self.head
  return head.keeps_alive and head.minor_version > 0 and not (head.body or self.hung_up)
end

---@private
---@param status integer
---@param content_type? string
---@param framing string a header line, or nothing
---@return string
function Request:head_text(status, content_type, framing)
  self.status, self.reply_headers["Content-Type"] = status, content_type
  self.reply_headers.Connection = not self:keeps_alive() and "close" or nil
  local lines = { ("HTTP/1.1 %d %s\r\n"):format(status, PHRASES[status] or "Error"), framing }
  for name, value in pairs(self.reply_headers) do
    lines[#lines + 1] = ("%s: %s\r\n"):format(name, value)
  end
  return table.concat(lines) .. "\r\n"
end

---@param status integer
---@param content_type? string
---@param body? string
function Request:reply(status, content_type, body)
  local length = status ~= NO_CONTENT and ("Content-Length: %d\r\n"):format(#(body or "")) or ""
  local head = self:head_text(status, content_type, length)
  self.connection:write(self.method ~= "HEAD" and body and head .. body or head)
end

---@param value any
function Request:reply_json(value)
  self:reply(200, "application/json", json.encode(value) .. "\n")
end

--- An answer that has begun can only be cut, which the client sees by its framing.
---@param found base.Failure
function Request:refuse(found)
  if not self.status then
    local body = problem.body(found)
    self:reply(body.status, "application/problem+json", json.encode(body) .. "\n")
  end
end

--- For an answer that may be long in coming. The connection ends with it.
function Request:watch_client()
  self.hung_up = self.hung_up or self.connection:ignore()
end

--- Begins an answer that `write` continues and `finish` ends.
---@param content_type string
function Request:begin(content_type)
  local framing = self.head.minor_version > 0 and "Transfer-Encoding: chunked\r\n" or ""
  self.is_cut = true
  self.connection:write(self:head_text(200, content_type, framing))
end

--- Waits for the client, and says whether it is still listening.
---@param text string
---@return boolean
function Request:write(text)
  if self.method == "HEAD" or text == "" then
    return self.method ~= "HEAD"
  elseif self.head.minor_version > 0 then
    text = ("%x\r\n"):format(#text) .. text .. "\r\n"
  end
  local is_taken = self.connection:write(text)
  async.sleep(0) -- A client that never makes us wait must not starve the others.
  return is_taken
end

function Request:finish()
  if self.method ~= "HEAD" and self.head.minor_version > 0 then
    self.connection:write("0\r\n\r\n")
  end
  self.is_cut = false
end

--- Whether the client has a whole answer.
---@return boolean
function Request:is_answered()
  return self.status ~= nil and not self.is_cut
end

return request
