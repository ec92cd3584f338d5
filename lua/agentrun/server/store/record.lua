-- One thing in the store, such as a conversation: its state, and its logs of numbered lines.
--
-- Changes wait in memory until the store commits. Only what is committed can be read, so no client
-- ever sees a line that a crash could take back.

local async = require("agentrun.base.async")
local json = require("agentrun.core.json")
local lines = require("agentrun.base.text.lines")
local system = require("agentrun.core.system")

local record = {}

local WEAK = { __mode = "v" }

---@class server.Record
---@field key integer
---@field name string
---@field state table its owner's; `counts` in it has the length of each log
---@field updated_ms integer
---@field is_open? boolean something is under way that a restart must close
---@field is_removed? boolean
---@field owner? table whatever stands for it, which then lives as long as it does
---@field private store server.Store
---@field private unstored table<string, string[]> by log
---@field private latest table<string, string[]> by log, the lines of the last commit; weak
---@field private change? async.Future
local Record = {}
Record.__index = Record

---@param store server.Store
---@param row table
---@return server.Record
function record.from_row(store, row)
  return setmetatable({
    store = store,
    key = row.key,
    name = row.name,
    state = json.decode(row.state, true),
    updated_ms = row.updated_ms,
    is_open = row.is_open == 1,
    unstored = {},
    latest = setmetatable({}, WEAK),
  }, Record)
end

--- Says that the state has changed.
function Record:touch()
  self.store:schedule(self)
end

--- How many lines of a log are stored.
---@param log string
---@return integer
function Record:count(log)
  return self.state.counts[log] or 0
end

---@param log string
---@return integer
function Record:next_number(log)
  local waiting = self.unstored[log]
  return (self.state.counts[log] or 0) + (waiting and #waiting or 0) + 1
end

---@param log string
---@param line string
function Record:append(log, line)
  local waiting = self.unstored[log]
  if waiting then
    waiting[#waiting + 1] = line
  else
    self.unstored[log] = { line }
    self:touch()
  end
end

--- Some of the lines that follow a number; none only if there are none. A reader that keeps up
--- gets them from memory.
---@param log string
---@param after integer
---@return string[]
function Record:read(log, after)
  local latest = self.latest[log]
  if latest and after + #latest == self:count(log) then
    return table.move(latest, 1, #latest, 1, {})
  end
  local sql = "SELECT last, lines FROM pages WHERE record = ? AND log = ? AND last > ? "
    .. "ORDER BY last LIMIT 1"
  local page = after < self:count(log) and self.store:query(sql, self.key, log, after)[1]
  if not page then
    return {}
  end
  local all = lines.split(page.lines)
  local wanted = page.last - after
  return wanted >= #all and all or table.move(all, #all - wanted + 1, #all, 1, {})
end

--- The lines that a log has now, some at a time, for a `for` loop.
---@param log string
---@return fun(): string[]?
function Record:pages(log)
  local after, count = 0, self:count(log)
  return function()
    local page = after < count and self:read(log, after) or {}
    after = after + #page
    return page[1] and page
  end
end

--- Done when there is more to read, when storing has failed, or when the record is removed.
---@return async.Future
function Record:changed()
  self.change = self.change or async.future()
  return self.change
end

function Record:announce()
  local change = self.change
  self.change = nil
  if change then
    change:resolve()
  end
end

--- Writes the changes into the store's open transaction.
---@return fun() confirm to call once that is committed
function Record:write()
  local stored, counts, now_ms = self.state.counts, {}, system.wall_ms()
  for log in pairs(stored) do
    counts[log] = stored[log]
  end
  for log, waiting in pairs(self.unstored) do
    counts[log] = self:next_number(log) - 1
    local text = lines.join(waiting)
    self.store:query("INSERT INTO pages VALUES (?, ?, ?, ?)", self.key, log, counts[log], text)
  end
  self.state.counts = counts
  local state = json.encode(self.state)
  self.state.counts = stored
  local sql = "UPDATE records SET state = ?, is_open = ?, updated_ms = ? WHERE key = ?"
  self.store:query(sql, state, self.is_open == true, now_ms, self.key)
  return function()
    self.latest = setmetatable(self.unstored, WEAK)
    self.state.counts, self.unstored, self.updated_ms = counts, {}, now_ms
  end
end

return record
