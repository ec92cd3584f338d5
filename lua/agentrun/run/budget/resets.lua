-- When a vendor's usage limit ends, in seconds since 1970.

local time = require("agentrun.base.time")

local resets = {}

local YEAR_3000 = 32503680000
local EXAMINED_BYTES = 2000
local MONTHS = "JanFebMarAprMayJunJulAugSepOctNovDec"
local SECONDS = { ms = 0.001, s = 1, m = 60, min = 60, h = 3600, d = 86400 }

--- What comes before a duration in an error's text.
local LEADS = { "retry in ", "try again in ~?", "reset after " }

---@param epoch_s? number
---@return integer? nil unless it can be written as a date
function resets.plausible(epoch_s)
  return epoch_s and epoch_s > 0 and epoch_s < YEAR_3000 and math.ceil(epoch_s) or nil
end

---@param duration? string as in 6m0s, 18.1s or 20 min
---@param now_s integer
---@return integer?
local function after(duration, now_s)
  local epoch_s
  for amount, unit in (duration or ""):gmatch("(%d+%.?%d*) ?(%l+)") do
    if not SECONDS[unit] then
      return nil
    end
    epoch_s = (epoch_s or now_s) + tonumber(amount) * SECONDS[unit]
  end
  return resets.plausible(epoch_s)
end

---@param value string a number of seconds, or an HTTP date
---@param now_s integer
---@return integer?
local function retry_after(value, now_s)
  local day, month, year, clock = value:match("^%a+, (%d%d) (%u%l%l) (%d+) ([%d:]+) GMT$")
  local place = month and MONTHS:find(month, 1, true)
  if place then
    return time.parse_s(("%s-%02d-%sT%sZ"):format(year, place // 3 + 1, day, clock))
  end
  return after(value:match("^%d[%d.]*$") and value .. "s", now_s)
end

--- The latest end of the limits that a 429 says are used up.
---@param lines string of "name: value", with the names in lower case
---@param now_s integer
---@return integer?
function resets.in_headers(lines, now_s)
  local headers, ends = {}, {}
  for name, value in lines:gmatch("([%l-]+): ([^\n]*)\n") do
    headers[name] = value
  end
  ends[#ends + 1] = retry_after(headers["retry-after"] or "", now_s)
  -- This one may come with any 429, and then tells of a window that is not used up.
  if not ends[1] then
    ends[1] = resets.plausible(tonumber(headers["anthropic-ratelimit-unified-reset"]))
  end
  for _, window in ipairs({ "x-codex-primary", "x-codex-secondary" }) do
    if (tonumber(headers[window .. "-used-percent"]) or 0) >= 100 then
      ends[#ends + 1] = resets.plausible(tonumber(headers[window .. "-reset-at"]))
    end
  end
  for _, kind in ipairs({ "requests", "tokens" }) do
    if headers["x-ratelimit-remaining-" .. kind] == "0" then
      ends[#ends + 1] = after(headers["x-ratelimit-reset-" .. kind], now_s)
    end
  end
  return ends[1] and math.max(table.unpack(ends))
end

---@param message string a runtime's account of the error
---@param now_s integer
---@return integer?
function resets.in_message(message, now_s)
  local text = message:sub(1, EXAMINED_BYTES):lower()
  for _, lead in ipairs(LEADS) do
    local found = after(text:match(lead .. "(%d[%w.]* ?%l*)"), now_s)
    if found then
      return found
    end
  end
  local day, clock = text:match("regain access on ([%d-]+) at ([%d:]+) utc")
  return day and time.parse_s(("%sT%s:00Z"):format(day, clock))
end

return resets
