-- The rows at the bottom: one for each running subagent, and the status bar.

local field = require("agentrun.report.formats.common.field")
local screen = require("agentrun.report.formats.rich.screen")
local terminal = require("agentrun.base.text.terminal")
local units = require("agentrun.report.formats.common.units")

local MARGIN_COLUMNS = 3
local GAP = "  "
local MIN_CELL_COLUMNS = 12
local COUNTERS = { "input_tokens", "cache_read_tokens", "cache_write_tokens" }

--- The events that may follow `changes` while the work is still being judged.
local OF_CHECKING = { check = true, tests = true, notice = true, network = true }

---@class formats.Panel
---@field private agents formats.Agents
---@field private open_tools { id: any, agent: formats.Agent, summary: string }[] oldest first
---@field private started_ms table<formats.Agent, integer>
---@field private counts table<string, number>
---@field private had_subagent boolean
---@field private is_checking boolean the agent has ended
local Panel = {}
Panel.__index = Panel

--- Takes an event that `agents` has already seen.
---@param event agentrun.Event
---@param elapsed_ms integer
function Panel:add(event, elapsed_ms)
  self.is_checking = event.type == "changes" or self.is_checking and OF_CHECKING[event.type] == true
  if event.type == "tool_start" then
    local summary = field.word(event.summary) or field.line(event.name)
    local agent = self.agents:get(event.parent)
    table.insert(self.open_tools, { id = event.id, agent = agent, summary = summary })
  elseif event.type == "tool" then
    for index, tool in ipairs(self.open_tools) do
      if tool.id == event.id then
        table.remove(self.open_tools, index)
        break
      end
    end
  elseif event.type == "subagent_start" then
    self.had_subagent = true
    self.started_ms[self.agents:get(event.id)] = elapsed_ms
  elseif event.type == "subagent_end" then
    self.started_ms[self.agents:get(event.id)] = nil
  elseif event.type == "usage" then
    for _, key in ipairs(COUNTERS) do
      if event[key] then
        self.counts[key] = (self.counts[key] or 0) + event[key]
      end
    end
  end
end

---@private
---@param agent formats.Agent
---@return string?
function Panel:open_tool(agent)
  for index = #self.open_tools, 1, -1 do
    if self.open_tools[index].agent == agent then
      return self.open_tools[index].summary
    end
  end
end

--- Lays out one row. Where it is too wide, the cells in the middle shrink and then go, from the
--- left. After them the figures go, from the right.
---@param head string
---@param middle (string|false)[]
---@param figures string cells that are already joined
---@param columns integer
---@return string
local function fit(head, middle, figures, columns)
  local cells = {}
  for _, cell in ipairs(middle) do
    cells[#cells + 1] = cell and terminal.truncate((cell:gsub("\t", " ")), columns) or nil
  end
  local function row()
    return (units.join(GAP, head, units.join(GAP, table.unpack(cells)), figures):gsub("\t", " "))
  end
  for index, cell in ipairs(cells) do
    local room = terminal.width(cell) + columns - terminal.width(row())
    cells[index] = terminal.truncate(cell, math.max(room, MIN_CELL_COLUMNS))
  end
  while figures ~= "" and terminal.width(row()) > columns do
    if cells[1] then
      table.remove(cells, 1)
    else
      figures = figures:match("^(.*)" .. GAP) or ""
    end
  end
  return terminal.truncate(row(), columns)
end

---@param agent formats.Agent
---@return string?
local function context_of(agent)
  return agent.context_tokens and "ctx " .. units.tokens(agent.context_tokens)
end

--- The panel as it is now, in at most `max_rows` rows, and always with the status bar.
---@param view agentrun.View
---@param max_rows integer
---@return string[]
function Panel:rows(view, max_rows)
  local columns = math.max(1, view.columns - MARGIN_COLUMNS)
  local spinner = screen.spinner(view.elapsed_ms)
  local main, running = self.agents.main, self.agents.running
  local rows = {}
  if self.had_subagent and max_rows > 1 then
    rows[1] = terminal.truncate(("subagent  %d running"):format(#running), columns)
  end
  for index = 1, math.min(#running, max_rows - 2) do
    local agent = running[index]
    local clock = units.clock(view.elapsed_ms - self.started_ms[agent])
    rows[#rows + 1] = fit(
      spinner .. " " .. agent.label,
      { agent.model or false, agent.description or false, self:open_tool(agent) or false },
      units.join(GAP, clock, context_of(agent)),
      columns
    )
  end
  local figures =
    units.join(GAP, units.clock(view.elapsed_ms), units.usage(self.counts), context_of(main))
  local middle = { main.model or false, self:open_tool(main) or false }
  rows[#rows + 1] = self.is_checking and fit(spinner .. " checking", {}, figures, columns)
    or fit(spinner .. " main", middle, figures, columns)
  return rows
end

local panel = {}

---@param agents formats.Agents
---@return formats.Panel
function panel.new(agents)
  return setmetatable({
    agents = agents,
    open_tools = {},
    started_ms = {},
    counts = {},
    had_subagent = false,
    is_checking = false,
  }, Panel)
end

return panel
