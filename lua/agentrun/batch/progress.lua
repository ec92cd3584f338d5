-- What a batch says on stderr as it goes: a line for each result, and on a terminal, under those,
-- the running tasks and a bar with an estimate.

local base_units = require("agentrun.base.text.units")
local console = require("agentrun.base.console")
local field = require("agentrun.report.formats.common.field")
local frames = require("agentrun.batch.frames")
local looks = require("agentrun.batch.formats.looks")
local output = require("agentrun.core.output")
local screen = require("agentrun.report.formats.rich.screen")
local system = require("agentrun.core.system")
local tables = require("agentrun.base.tables")
local terminal = require("agentrun.base.text.terminal")
local units = require("agentrun.report.formats.common.units")

local progress = {}

local BAR_COLUMNS, MAX_ID_COLUMNS = 20, 32
local MAX_DETAIL_BYTES = 300

---@class batch.Row
---@field task batch.Task
---@field began_ms integer
---@field activity? string

---@class batch.Progress: batch.Watcher
---@field status? string shown after the figures
---@field private total integer
---@field private jobs integer
---@field private passed integer
---@field private failed integer
---@field private cost_usd number
---@field private is_cost_partial? boolean
---@field private timed { count: integer, sum_ms: number } the tasks that the estimate rests on
---@field private rows batch.Row[]
---@field private lines string[] settled, and not yet drawn
---@field private began_ms integer
---@field private color boolean
---@field private clock? core.Watch set while it is drawn on a terminal
local Progress = {}
Progress.__index = Progress

--- The work that is left, spread over the jobs; but no less than the youngest run still needs.
---@private
---@param now_ms integer
---@return string?
function Progress:estimate(now_ms)
  if self.timed.count == 0 then
    return nil
  end
  local mean_ms, longest_ms = self.timed.sum_ms / self.timed.count, 0
  local waiting = self.total - self.passed - self.failed - #self.rows
  local work_ms = waiting * mean_ms
  for _, row in ipairs(self.rows) do
    local needed_ms = math.max(0, mean_ms - (now_ms - row.began_ms))
    work_ms, longest_ms = work_ms + needed_ms, math.max(longest_ms, needed_ms)
  end
  local left_s =
    math.ceil(math.max(work_ms / self.jobs, waiting > 0 and mean_ms or longest_ms) / 1000)
  if left_s < 90 then
    return left_s > 0 and ("about %ds left"):format(left_s) or nil
  end
  return ("about %s left"):format(base_units.format_duration((left_s + 30) // 60 * 60000))
end

--- The bar goes first if the terminal is too narrow.
---@private
---@param now_ms integer
---@param columns integer
---@return string
function Progress:bar(now_ms, columns)
  local done = self.passed + self.failed
  local figures = units.join(
    "  ",
    ("%d/%d"):format(done, self.total),
    self.failed > 0 and self.failed .. " failed",
    self.cost_usd > 0 and looks.cost(self.cost_usd, self.is_cost_partial == true),
    units.clock(now_ms - self.began_ms),
    self:estimate(now_ms),
    self.status
  )
  if terminal.width(figures) + BAR_COLUMNS + 2 > columns then
    return terminal.truncate(figures, columns)
  end
  local filled = done * BAR_COLUMNS // self.total
  local bad = math.min(filled, math.ceil(self.failed * BAR_COLUMNS / self.total))
  return looks.paint(("━"):rep(filled - bad), "good", self.color)
    .. looks.paint(("━"):rep(bad), "bad", self.color)
    .. looks.paint(("─"):rep(BAR_COLUMNS - filled), "dim", self.color)
    .. "  "
    .. figures
end

---@private
function Progress:draw()
  local columns, height = output.terminal_size(console.STDERR)
  local now_ms, drawn, id_columns = system.monotonic_ms(), {}, 0
  local shown = table.move(self.rows, 1, math.min(#self.rows, height // 2), 1, {})
  for _, row in ipairs(shown) do
    id_columns = math.min(MAX_ID_COLUMNS, math.max(id_columns, terminal.width(row.task.id)))
  end
  for index, row in ipairs(shown) do
    local id = looks.pad(terminal.truncate(row.task.id, id_columns), id_columns)
    local text = units.join("  ", id, units.clock(now_ms - row.began_ms), row.activity)
    text = frames.spinner() .. " " .. text
    drawn[index] = looks.paint(terminal.truncate(text, columns - 1), "dim", self.color)
  end
  if #shown < #self.rows then
    drawn[#drawn + 1] =
      looks.paint(("  and %d more"):format(#self.rows - #shown), "dim", self.color)
  end
  drawn[#drawn + 1] = self:bar(now_ms, columns - 1)
  console.err(screen.update(self.lines, drawn))
  self.lines = {}
end

---@param line string clean
function Progress:say(line)
  if self.clock then
    table.insert(self.lines, line)
  else
    console.err(line .. "\n")
  end
end

---@private
---@param label string
---@param tone string
---@param result batch.Result
---@param ... string|false|nil what to say of it
function Progress:report(label, tone, result, ...)
  local line = units.join("  ", result.id, ...)
  local count = ("[%d/%d] "):format(self.passed + self.failed, self.total)
  if self.clock then
    count, line =
      "", terminal.truncate(line, math.max(20, output.terminal_size(console.STDERR) - 14))
  end
  self:say(("%s%s %s"):format(count, looks.paint(looks.pad(label, 11), tone, self.color), line))
end

---@private
---@param result batch.Result
---@param duration_ms number
function Progress:count(result, duration_ms)
  local outcome = looks.outcome(result)
  self.is_cost_partial = self.is_cost_partial or looks.is_unpriced(result)
  if outcome ~= "missing" then
    self[outcome] = self[outcome] + 1
  end
  if outcome ~= "missing" and result.status ~= "rejected" then
    self.timed.count, self.timed.sum_ms = self.timed.count + 1, self.timed.sum_ms + duration_ms
  end
end

--- Takes a result that an earlier batch has left.
---@param result batch.Result
---@param is_done boolean
function Progress:remember(result, is_done)
  self:charge(result.cost_usd)
  if is_done then
    self:count(result, result.duration_ms)
  end
end

---@param cost_usd? number
function Progress:charge(cost_usd)
  self.cost_usd = self.cost_usd + (cost_usd or 0)
end

---@param task batch.Task
---@return batch.Row
function Progress:begin(task)
  table.insert(self.rows, { task = task, began_ms = system.monotonic_ms() })
  return self.rows[#self.rows]
end

--- Notes what a task's run is doing.
---@param row batch.Row
---@param event agentrun.Event
function progress.follow(row, event)
  if event.type == "tool_start" then
    row.activity = (field.word(event.summary) or field.line(event.name)):gsub("\t", " ")
  elseif event.type == "tool" or event.type == "changes" then
    row.activity = event.type == "changes" and "checking" or nil
  end
end

---@param row batch.Row
---@param event agentrun.Event
function Progress.follow(_, row, event)
  progress.follow(row, event)
end

---@param result batch.Result
---@param delay? string
function Progress:retrying(result, delay)
  self:report("retrying", "warn", result, ("in %s, after %s"):format(delay, result.reason))
end

---@param result? batch.Result nil if the task never started
---@param row? batch.Row
function Progress:finish(result, row)
  if row then
    table.remove(self.rows, tables.index_of(self.rows, row))
  end
  if result then
    self:count(result, row and system.monotonic_ms() - row.began_ms or result.duration_ms)
    local why = field.head(looks.why(result), MAX_DETAIL_BYTES)
    local label = looks.label(result)
    local cost = result.cost_usd and looks.cost(result.cost_usd, looks.is_unpriced(result))
    self:report(label, looks.tone(result), result, units.duration(result.duration_ms), cost, why)
  end
end

--- Starts drawing, until it is closed.
---@return batch.Progress
function Progress:show()
  local done = self.passed + self.failed
  if done > 0 then
    self:say(("Done already: %d of %s."):format(done, units.plural(self.total, "task")))
  end
  if done < self.total then
    self.clock = frames.start(function()
      self:draw()
    end)
  end
  return self
end

function Progress:__close()
  if self.clock then
    frames.stop(self.clock, screen.update(self.lines, {}) .. screen.restore .. "\n")
    self.clock = nil
  end
end

---@param total integer
---@param jobs integer
---@return batch.Progress
function progress.new(total, jobs)
  return setmetatable({
    total = total,
    jobs = jobs,
    passed = 0,
    failed = 0,
    cost_usd = 0,
    timed = { count = 0, sum_ms = 0 },
    rows = {},
    lines = {},
    began_ms = system.monotonic_ms(),
    color = looks.has_color(console.STDERR),
  }, Progress)
end

return progress
