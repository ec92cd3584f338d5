-- Times as they are written: in UTC, after RFC 3339.

local time = {}

local TO_THE_SECOND = "!%Y-%m-%dT%H:%M:%S"
local DAYS_TO_1970 = 719469

--- As in 2026-10-04T13:00:00Z.
---@param epoch_s? integer now by default
---@return string
function time.utc(epoch_s)
  return os.date(TO_THE_SECOND, epoch_s) .. "Z"
end

--- As in 2026-10-04T13:00:00.250Z.
---@param epoch_ms integer
---@return string
function time.utc_ms(epoch_ms)
  return ("%s.%03dZ"):format(os.date(TO_THE_SECOND, epoch_ms // 1000), epoch_ms % 1000)
end

--- Milliseconds since 1970, of a time in either form.
---@param stamp any
---@return integer?
function time.parse_ms(stamp)
  local year, month, day, hour, minute, second, fraction =
    tostring(stamp):match("^(%d%d%d%d)%-(%d%d)%-(%d%d)T(%d%d):(%d%d):(%d%d)%.?(%d*)Z$")
  if not year then
    return nil
  end
  -- os.time knows only the local zone. In years that begin with March, a leap day comes last.
  local years, months = year - (tonumber(month) < 3 and 1 or 0), (month + 9) % 12
  local days = years * 365 + years // 4 - years // 100 + years // 400 + (153 * months + 2) // 5
  local seconds = (((days + day - DAYS_TO_1970) * 24 + hour) * 60 + minute) * 60 + second
  return seconds * 1000 + tonumber((fraction .. "000"):sub(1, 3))
end

--- The same in whole seconds.
---@param stamp any
---@return integer?
function time.parse_s(stamp)
  local epoch_ms = time.parse_ms(stamp)
  return epoch_ms and epoch_ms // 1000
end

return time
