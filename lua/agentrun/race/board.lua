-- A race as a table. On a terminal it is redrawn as the race goes; elsewhere each start and end is
-- a line on stderr.

local aligned = require("agentrun.base.text.aligned")
local console = require("agentrun.base.console")
local fd = require("agentrun.core.fd")
local frames = require("agentrun.batch.frames")
local looks = require("agentrun.batch.formats.looks")
local output = require("agentrun.core.output")
local screen = require("agentrun.report.formats.rich.screen")
local system = require("agentrun.core.system")
local tables = require("agentrun.base.tables")
local terminal = require("agentrun.base.text.terminal")
local units = require("agentrun.report.formats.common.units")

local boards = {}

local HEADINGS = { " ", "AGENT", "VERDICT", "CHANGE", "COST", "TIME" }
local MARKS = { good = "✓", bad = "✗", warn = "!", dim = "·" }
local WINNER = "★"
local MAX_COLUMNS = 200

---@class race.Board: batch.Watcher
---@field on_finish fun(contestant: race.Contestant)
---@field private contestants race.Contestant[]
---@field private clock? core.Watch set while it is drawn on a terminal
local Board = {}
Board.__index = Board

---@param contestant race.Contestant
---@return string?
local function time_of(contestant)
  if contestant.result then
    return units.duration(contestant.result.duration_ms)
  end
  return contestant.began_ms and units.clock(system.monotonic_ms() - contestant.began_ms)
end

---@param contestant race.Contestant
---@param mark string
---@param label string
---@param ... string further cells
---@return string[]
local function cells_of(contestant, mark, label, ...)
  local size, cost, time = contestant:size(), contestant:cost(), time_of(contestant)
  return { mark, contestant.name, label, size or "-", cost or "-", time or "-", ... }
end

---@param rows string[][] the headings first
---@param tones string[]
---@param descriptor integer
---@return string[]
local function lines_of(rows, tones, descriptor)
  local columns = fd.is_terminal(descriptor) and output.terminal_size(descriptor) - 1 or MAX_COLUMNS
  local lines = aligned(rows)
  for index, line in ipairs(lines) do
    line = terminal.truncate((line:gsub(" +$", "")), columns)
    lines[index] = looks.paint(line, tones[index], tones[index] and looks.has_color(descriptor))
  end
  return lines
end

---@private
function Board:draw()
  local rows, tones = { HEADINGS }, { "dim" }
  local spinner = frames.spinner()
  for index, contestant in ipairs(self.contestants) do
    local label, tone = contestant:verdict()
    if contestant.began_ms and not contestant.result then
      rows[index + 1] = cells_of(contestant, spinner, self.status or label, contestant.activity)
    else
      label = contestant.result and label or "waiting"
      rows[index + 1], tones[index + 1] =
        cells_of(contestant, MARKS[tone], label, contestant:why()), tone
    end
  end
  local _, height = output.terminal_size(console.STDERR)
  local lines = lines_of(rows, tones, console.STDERR)
  console.err(screen.update({}, table.move(lines, 1, math.min(#lines, height - 1), 1, {})))
end

---@private
---@param contestant race.Contestant
---@param ... string|nil
function Board:tell(contestant, ...)
  if not self.clock then
    local line = ("%s: %s"):format(contestant.name, units.join(", ", ...))
    console.err(terminal.truncate(terminal.clean(line), MAX_COLUMNS) .. "\n")
  end
end

---@param task batch.Task
---@return batch.Row
function Board:begin(task)
  return self.contestants[task.number]
end

---@param contestant race.Contestant
---@param event agentrun.Event
function Board:follow(contestant, event)
  if not contestant.began_ms then
    contestant.began_ms = system.monotonic_ms()
    self:tell(contestant, "started", event.run_id and "run " .. event.run_id)
  end
  contestant:follow(event)
end

--- Each row has its own cost.
function Board.charge() end

---@param result? batch.Result nil if it never started
---@param contestant race.Contestant
function Board:finish(result, contestant)
  contestant.result = result
  if result then
    local label = contestant:verdict()
    self:tell(contestant, label, time_of(contestant), contestant:cost(), contestant:why())
    self.on_finish(contestant)
  end
end

--- Starts drawing, until it is closed.
---@return race.Board
function Board:show()
  self.clock = frames.start(function()
    self:draw()
  end)
  return self
end

function Board:__close()
  if self.clock then
    frames.stop(self.clock, screen.restore)
    self.clock = nil
  end
end

---@param contestants race.Contestant[]
---@return race.Board
function boards.new(contestants)
  return setmetatable({ contestants = contestants }, Board)
end

--- The table at the end, with the winner marked and each run's id.
---@param sorted race.Contestant[]
---@param winner? race.Contestant
---@param descriptor integer where it is to be written
---@return string[] lines
function boards.final(sorted, winner, descriptor)
  local rows, tones = { tables.concat(HEADINGS, { "RUN" }) }, { "dim" }
  for index, contestant in ipairs(sorted) do
    local label, tone = contestant:verdict()
    local mark = contestant == winner and WINNER or MARKS[tone]
    local id = (contestant:id() or "-"):match("[^-]*.$")
    rows[index + 1], tones[index + 1] =
      cells_of(contestant, mark, label, id, contestant:why()), tone
  end
  return lines_of(rows, tones, descriptor)
end

return boards
