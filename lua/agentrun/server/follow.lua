-- Sends a record's log to a client: as a list, or as server-sent events that go on.
--
-- Every reader reads from the store at its own pace, so a slow one loses nothing and slows nobody.

local async = require("agentrun.base.async")
local failure = require("agentrun.base.failure")
local json = require("agentrun.core.json")
local loop = require("agentrun.core.loop")
local problem = require("agentrun.server.problem")

local follow = {}

local HEARTBEAT_MS = 15000

---@class server.Reading
---@field record server.Record
---@field log string
---@field after integer the number of the last line that the client has
---@field limit? integer
---@field refine? fun(lines: string[]) changes the lines before they are sent
---@field is_first? fun(line: string): any a stream leaves out what comes before such a line
---@field is_last? fun(line: string): any the stream ends after such a line
---@field event_name? string

--- The lines after `reading.after`, which then moves past them.
---@param reading server.Reading
---@param most? integer
---@return string[]
local function take(reading, most)
  local lines = reading.record:read(reading.log, reading.after)
  lines = most and #lines > most and table.move(lines, 1, most, 1, {}) or lines
  reading.after = reading.after + #lines
  if reading.refine and lines[1] then
    reading.refine(lines)
  end
  return lines
end

--- Answers with the lines that are there now.
---@param request server.Request
---@param reading server.Reading
function follow.list(request, reading)
  local available = math.max(reading.record:count(reading.log) - reading.after, 0)
  local left, separator = math.min(reading.limit or available, available), ""
  local has_more = left < available
  request:begin("application/json")
  local is_heard = request:write('{"events":[')
  while is_heard and left > 0 do
    local lines = take(reading, left)
    failure.unless("session_not_found", lines[1], "the session has been deleted")
    is_heard = request:write(separator .. table.concat(lines, ","))
    left, separator = left - #lines, ","
  end
  request:write(('],"hasMore":%s}\n'):format(has_more))
  request:finish()
end

--- The number that a reconnecting client has seen last.
---@param request server.Request
---@return integer?
function follow.last_event_id(request)
  local text = request.headers["last-event-id"]
  return text
    and failure.unless(
      "invalid_request",
      text:find("^%d+$") and math.tointeger(tonumber(text)),
      "Last-Event-ID must be a whole number"
    )
end

---@param request server.Request
function follow.begin(request)
  request:watch_client()
  request.reply_headers["X-Accel-Buffering"] = "no"
  request:begin("text/event-stream")
end

--- Waits for a future, with heartbeats. False if the stream should end instead.
---@param server server.Server
---@param request server.Request
---@param wanted async.Future
---@return boolean
function follow.wait(server, request, wanted)
  while request.method ~= "HEAD" do
    local is_due = async.future()
    local _ <close> = loop.timer(HEARTBEAT_MS, function()
      is_due:resolve()
    end)
    local first = async.first(wanted, request.hung_up, server.stopped, is_due)
    if first ~= is_due or not request:write(": heartbeat\n\n") then
      return first == wanted
    end
  end
  return false
end

---@param reading server.Reading
---@param lines string[] the last of them is at `reading.after`
---@return string frames
---@return boolean has_last
local function frame(reading, lines)
  local opening = reading.event_name and ("event: %s\nid: "):format(reading.event_name) or "id: "
  local frames, before = {}, reading.after - #lines
  for index, line in ipairs(lines) do
    if not reading.is_first or reading.is_first(line) then
      reading.is_first = nil
      frames[#frames + 1] = opening .. json.encode(before + index) .. "\ndata: " .. line .. "\n\n"
      if reading.is_last and reading.is_last(line) then
        return table.concat(frames), true
      end
    end
  end
  return table.concat(frames), false
end

--- Goes on after `follow.begin`, until the client leaves, the record is removed or the server
--- stops. While the store fails, the client is told so once.
---@param server server.Server
---@param request server.Request
---@param reading server.Reading
function follow.stream(server, request, reading)
  local record, was_told, goes_on = reading.record, false, true
  while goes_on and not record.is_removed do
    local lines, fault = take(reading), server.store:fault_of(record)
    if lines[1] then
      local frames, has_last = frame(reading, lines)
      goes_on, was_told = request:write(frames) and not has_last, false
    elseif fault and not was_told then
      local body = json.encode(problem.body(fault))
      goes_on, was_told = request:write(("event: error\ndata: %s\n\n"):format(body)), true
    else
      goes_on = follow.wait(server, request, record:changed())
    end
  end
  request:finish()
end

return follow
