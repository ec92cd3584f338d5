-- What agentrun itself says during a run, as events or on stderr, with secrets masked.

local console = require("agentrun.base.console")
local lazy_require = require("agentrun.base.lazy_require")
local tables = require("agentrun.base.tables")

local events = lazy_require("agentrun.events")
local terminal = lazy_require("agentrun.base.text.terminal")

local log = {}

---@class agentrun.Log
---@field private ledger agentrun.Ledger
---@field private publisher agentrun.Publisher
---@field private redactor agentrun.Redactor
---@field private connections table<string, true>
---@field private refused table<string, table> by address, since `watch_refusals`
---@field private record? agentrun.Recorder
local Log = {}
Log.__index = Log

---@param ledger agentrun.Ledger
---@param publisher agentrun.Publisher
---@param redactor agentrun.Redactor
---@return agentrun.Log
function log.new(ledger, publisher, redactor)
  local fields = { ledger = ledger, publisher = publisher, redactor = redactor, connections = {} }
  fields.refused = {}
  return setmetatable(fields, Log)
end

--- A log like this one, whose events go nowhere.
---@return agentrun.Log
function Log:muted()
  local nowhere = { record = function() end }
  return log.new(nowhere --[[@as agentrun.Ledger]], self.publisher, self.redactor)
end

--- Masks every string in a value; a table is changed in place.
---@param value any
---@return any
function Log:masked(value)
  if type(value) == "string" then
    return self.redactor:text(value)
  elseif type(value) == "table" then
    for key, item in pairs(value) do
      value[key] = self:masked(item)
    end
  end
  return value
end

---@param event_type string
---@param fields table
function Log:emit(event_type, fields)
  self.ledger:record(events.make(event_type, self:masked(fields)))
end

---@param level "info"|"warning"|"error"
---@param code string
---@param message string
function Log:notice(level, code, message)
  self:emit("notice", { level = level, code = code, message = message })
end

--- A warning that is to be seen whatever the format.
---@param code string
---@param message string
function Log:warn(code, message)
  self:notice("warning", code, message)
  self:stderr(("agentrun: %s\n"):format(message))
end

--- A run has several proxies, and reports each decision once.
---@param decision { host: string, port: integer, allowed: boolean, reason?: string }
function Log:connection(decision)
  local host, port, allowed = decision.host, decision.port, decision.allowed
  local key = ("%s %d %s"):format(host, port, allowed)
  if not allowed then
    self.refused[key] = decision
  end
  if not self.connections[key] then
    self.connections[key] = true
    self:emit("network", { host = host, port = port, allowed = allowed, reason = decision.reason })
  end
end

--- Returns a function that lists what has been refused from now on, reported before or not.
---@return fun(): table[]
function Log:watch_refusals()
  local refused = {}
  self.refused = refused
  return function()
    return tables.collect(tables.sorted_keys(refused), function(key)
      return refused[key]
    end)
  end
end

--- Writes to stderr, without secrets or control sequences.
---@param text string
function Log:stderr(text)
  text = terminal.clean(self.redactor:text(text))
  self.publisher:stderr(text)
  if self.record then
    self.record:stderr(text)
  end
end

---@param record agentrun.Recorder
function Log:copy_stderr_to(record)
  self.record = record
end

--- Waits until the output has caught up with the events, unless the wait has lost its point.
---@param unless async.Future
function Log:wait_for_output(unless)
  self.publisher:settle()
  console.wait_for_room(unless)
end

return log
