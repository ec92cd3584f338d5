-- The one thing that agentrun raises on purpose. Whatever else is raised is a bug.
--
-- A function that meets the world's failures returns nil and a message. A failure is raised only to
-- leave many calls at once, and whoever catches it turns its code into an exit code, a verdict's
-- reason, an HTTP status or a JSON-RPC error.

local failure = {}

--- Nothing is wrong, but the work is to stop, as after a signal.
failure.HALTED = "halted"

--- A file, a program or the kernel has let us down.
failure.SYSTEM = "system"

---@class base.Failure
---@field code string|integer
---@field detail string the cause and the remedy
---@field data? table more for a program that reads it
local Failure = {}

---@return string
function Failure:__tostring()
  return self.detail
end

---@param code string|integer
---@param detail string
---@param data? table
---@return base.Failure
function failure.new(code, detail, data)
  return setmetatable({ code = code, detail = detail, data = data }, Failure)
end

--- Whether something that was raised is a failure, and of this code if one is given.
---@param raised any
---@param code? string|integer
---@return boolean
function failure.is(raised, code)
  return getmetatable(raised) == Failure and (code == nil or raised.code == code)
end

---@param code string|integer
---@param format string
---@param ... any
---@return any never
function failure.raise(code, format, ...)
  error(failure.new(code, format:format(...)))
end

--- Like `assert`, for a call that returns nil and a message.
---@param code string|integer
---@param value any
---@param second? any
---@return any ...
function failure.unless(code, value, second)
  if not value then
    failure.raise(code, "%s", second)
  end
  return value, second
end

--- As `unless`, where the system is at fault.
---@generic T
---@param value T?
---@param message? any
---@return T
function failure.need(value, message)
  return (failure.unless(failure.SYSTEM, value, message))
end

--- A message handler that lets a failure pass, and gives a bug its traceback.
---@param raised any
---@return any
function failure.trace(raised)
  if failure.is(raised) or tostring(raised):find("\nstack traceback:", 1, true) then
    return raised
  end
  return debug.traceback(tostring(raised), 2)
end

--- Calls `body` and returns its result, or nil and what the system did wrong. All else is raised.
---@generic T
---@param doing string completes "cannot ..."
---@param body fun(...): T
---@param ... any
---@return T?, string?
function failure.attempt(doing, body, ...)
  local completed, result = xpcall(body, failure.trace, ...)
  if completed then
    return result
  elseif failure.is(result, failure.SYSTEM) then
    return nil, ("cannot %s: %s"):format(doing, result.detail)
  end
  error(result, 0)
end

--- Calls `body` and returns its result, or nil and the detail of any failure. A bug is raised.
---@generic T
---@param body fun(...): T
---@param ... any
---@return T?, string?
function failure.catch(body, ...)
  local completed, result = xpcall(body, failure.trace, ...)
  if completed then
    return result
  elseif failure.is(result) then
    return nil, result.detail
  end
  error(result, 0)
end

return failure
