-- Charts of what each model call read and wrote, and the totals for each model.

local field = require("agentrun.report.formats.common.field")
local markup = require("agentrun.report.formats.common.markup")
local parts = require("agentrun.report.formats.html.parts")
local units = require("agentrun.report.formats.common.units")

local tag = markup.tag

local MAX_BARS = 96
local MIN_SLOTS = 24
local MAX_MODELS = 20
local MAX_NAME_BYTES = 100

---@alias formats.Series { key: string, name: string, class: string }

---@type formats.Series[]
local INPUT = {
  { key = "cache_read_tokens", name = "cache read", class = "cache-read" },
  { key = "cache_write_tokens", name = "cache write", class = "cache-write" },
  { key = "input_tokens", name = "uncached", class = "uncached" },
}
---@type formats.Series[]
local OUTPUT = { { key = "output_tokens", name = "output", class = "output" } }
local COUNTERS = { "calls", INPUT[1].key, INPUT[2].key, INPUT[3].key, OUTPUT[1].key }

---@class formats.Usage
---@field bars table<string, number>[] the sums of each bar's calls
---@field calls integer
---@field calls_per_bar integer doubles whenever the bars run out
local Usage = {}
Usage.__index = Usage

---@param bar table<string, number>
---@param counts table
---@return table<string, number> bar
local function add_to(bar, counts)
  for _, key in ipairs(COUNTERS) do
    bar[key] = (bar[key] or 0.0) + (counts[key] or 0)
  end
  return bar
end

---@param event agentrun.Event
function Usage:add(event)
  if event.type ~= "usage" then
    return
  end
  if self.calls == MAX_BARS * self.calls_per_bar then
    local merged = {}
    for index = 1, MAX_BARS // 2 do
      merged[index] = add_to(self.bars[2 * index - 1], self.bars[2 * index])
    end
    self.bars, self.calls_per_bar = merged, self.calls_per_bar * 2
  end
  local index = self.calls // self.calls_per_bar + 1
  self.bars[index] = add_to(add_to(self.bars[index] or {}, event), { calls = 1 })
  self.calls = self.calls + 1
end

--- A round number that the tallest bar fits under. Nil if there is nothing to draw.
---@param bars table<string, number>[]
---@param series formats.Series[]
---@return number?
local function scale_for(bars, series)
  local tallest = 0
  for _, bar in ipairs(bars) do
    local height = 0
    for _, one in ipairs(series) do
      height = height + bar[one.key] / bar.calls
    end
    tallest = math.max(tallest, height)
  end
  local step = 2 * 10 ^ math.floor(math.log(math.max(tallest, 10) / 4, 10))
  return tallest > 0 and math.ceil(tallest / step) * step or nil
end

---@param state formats.Usage
---@param index integer
---@param series formats.Series[]
---@param scale number
---@return formats.Markup
local function bar_element(state, index, series, scale)
  local bar, first = state.bars[index], (index - 1) * state.calls_per_bar + 1
  local caption = {
    bar.calls == 1 and "call " .. first or ("calls %d–%d"):format(first, first + bar.calls - 1),
  }
  local top = 100
  local segments = markup.each(series, function(one)
    local mean = bar[one.key] / bar.calls
    local height = mean * 100 / scale
    top = top - height
    caption[#caption + 1] = one.name .. " " .. units.tokens(mean)
    local box =
      { x = index * 10 - 9, width = 8, y = ("%.2f"):format(top), height = ("%.2f"):format(height) }
    return height > 0 and tag("rect." .. one.class, box)
  end)
  return tag("g", tag("title", table.concat(caption, "\n")), segments)
end

---@param state formats.Usage
---@param title string
---@param series formats.Series[]
---@return formats.Markup?
local function chart(state, title, series)
  local scale = scale_for(state.bars, series)
  if not scale then
    return nil
  end
  local legend = markup.each(series, function(one)
    return series[2] and tag("span.legend." .. one.class, one.name)
  end)
  local bars = markup.each(state.bars, function(_, index)
    return bar_element(state, index, series, scale)
  end)
  local axis = markup.each({ scale, scale / 2, 0 }, function(value)
    return tag("span", units.tokens(value))
  end)
  local canvas = {
    viewBox = ("0 0 %d 100"):format(math.max(#bars, MIN_SLOTS) * 10),
    preserveAspectRatio = "none",
    role = "img",
    ["aria-label"] = title,
  }
  return tag(
    series[2] and "figure.chart" or "figure.chart.low",
    tag("figcaption", tag("b", title), legend),
    tag("div.axis", axis),
    tag("svg", canvas, bars)
  )
end

---@param by_model table
---@return any
local function model_table(by_model)
  local rows = {}
  for model, counts in pairs(by_model) do
    local figures, name = units.figures(counts), field.head(field.line(model), MAX_NAME_BYTES)
    rows[#rows + 1] = {
      name,
      figures.input or "–",
      figures.output or "–",
      figures.cached or "–",
      figures.cost or "–",
    }
  end
  table.sort(rows, function(a, b)
    return a[1] < b[1]
  end)
  local shown = table.move(rows, 1, math.min(#rows, MAX_MODELS), 1, {})
  return rows[1] ~= nil
    and {
      parts.table({ "Model", "In", "Out", "Cached", "Cost" }, shown),
      parts.left_out(#rows - #shown, "model"),
    }
end

---@param run formats.Summary
---@return formats.Section?
function Usage:section(run)
  local models = model_table(run.ending.usage.by_model)
  local input = chart(self, "Tokens in, per call", INPUT)
  local output = chart(self, "Tokens out, per call", OUTPUT)
  local charts = (input or output) and tag("div.card", input, output) or false
  local note = units.join(
    ", ",
    self.calls > 0 and units.plural(self.calls, "model call"),
    self.calls_per_bar > 1 and "each bar the mean of " .. self.calls_per_bar
  )
  return (charts or models)
      and { id = "usage", title = "Usage", note = note, content = { charts, models } }
    or nil
end

local usage = {}

---@return formats.Usage
function usage.new()
  return setmetatable({ bars = {}, calls = 0, calls_per_bar = 1 }, Usage)
end

return usage
