-- The timeline: a row for each thing that happened, under a lane for each subagent.

local agents = require("agentrun.report.formats.common.agents")
local ends = require("agentrun.report.formats.html.ends")
local field = require("agentrun.report.formats.common.field")
local markup = require("agentrun.report.formats.common.markup")
local parts = require("agentrun.report.formats.html.parts")
local summary = require("agentrun.report.formats.common.summary")
local time = require("agentrun.base.time")
local units = require("agentrun.report.formats.common.units")

local tag = markup.tag

local MAX_ROWS = 8000
local MAX_BODIES_BYTES = 3 * 1024 * 1024
local MAX_FAILED_BODIES_BYTES = 1024 * 1024
local MAX_BODY_BYTES = 8 * 1024
local MAX_TITLE_BYTES = 240
local MAX_LANES = 50
local MAX_INPUT_FIELDS = 12
local MAX_DEPTH = 3
local COLORS = 6
-- The browser lays out only the groups that are in sight.
local GROUP_ROWS = 100

local FILTERS = { "All", "Messages", "Tools", "Problems" }
local MILD_PROBLEMS = { warning = true, interrupted = true }
local TOOL_KINDS =
  { shell = true, read = true, edit = true, search = true, fetch = true, mcp = true }

---@class formats.Row
---@field class "message"|"tool"|"event"
---@field kind string
---@field title string
---@field agent formats.Agent
---@field at_ms? number
---@field problem? string
---@field meta? string
---@field body? { source?: string } without its source once that is dropped

---@class formats.OpenTool
---@field row formats.Row
---@field input? string
---@field lacks_reply? boolean it has asked for permission, and nobody has replied

---@class formats.Lane
---@field agent formats.Agent
---@field start_ms number
---@field ending? agentrun.Event

---@class formats.Timeline
---@field agents formats.Agents
---@field rows formats.Ends
---@field bodies formats.Ends
---@field failed_bodies formats.Ends kept apart, so that routine output cannot crowd them out
---@field open_tools table<any, formats.OpenTool>
---@field lanes formats.Lane[]
---@field subagents integer
---@field colors table<formats.Agent, integer>
---@field first_ms? number
---@field now_ms number since the first event
local Timeline = {}
Timeline.__index = Timeline

--- A tool's plain arguments, one a line. A shell command stands alone.
---@param event agentrun.Event
---@return string?
local function input_of(event)
  local input, lines = type(event.input) == "table" and event.input or {}, {}
  local text = field.text(input.command or event.input)
  if text == "" then
    for key, value in pairs(input) do
      value = type(value) == "boolean" and tostring(value) or field.text(value)
      lines[#lines + 1] = value ~= "" and field.line(key) .. ": " .. value or nil
    end
    table.sort(lines)
    text = table.concat(lines, "\n", 1, math.min(#lines, MAX_INPUT_FIELDS))
  end
  return text ~= "" and field.head(text, MAX_BODY_BYTES) or nil
end

---@param state formats.Timeline
---@param agent_id any
---@param row table
---@return formats.Row
local function add_row(state, agent_id, row)
  row.agent, row.at_ms = state.agents:get(agent_id), state.first_ms and state.now_ms
  row.title = field.head(row.title, MAX_TITLE_BYTES)
  state.rows:add(row, 1)
  return row
end

---@param state formats.Timeline
---@param row formats.Row
---@param ... any
local function set_body(state, row, ...)
  row.body = { source = tag("div.body", ...).source }
  local bodies = row.problem and state.failed_bodies or state.bodies
  bodies:add(row.body, #row.body.source + MAX_TITLE_BYTES)
end

---@param state formats.Timeline
---@param kind string
---@param message any
---@param parent? string
local function add_message(state, kind, message, parent)
  local text = field.text(message)
  local first_line = text:match("%S[^\n]*")
  if first_line then
    local row = add_row(state, parent, { class = "message", kind = kind, title = first_line })
    if text:match("%S.*"):find("%S", #row.title + 1) or row.title ~= first_line then
      set_body(state, row, tag("p.prose", field.head(text, MAX_BODY_BYTES)))
    end
  end
end

---@type table<string, fun(state: formats.Timeline, event: agentrun.Event)>
local take = {}

function take.text(state, event)
  add_message(state, event.type, event.text, event.parent)
end

take.prompt = take.text

---@param state formats.Timeline
---@param event agentrun.Event
---@return formats.OpenTool
local function open_tool(state, event)
  local title = field.word(event.summary) or field.line(event.name)
  local row = { class = "tool", kind = "tool", title = title, meta = "running" }
  return { row = add_row(state, event.parent, row), input = input_of(event) }
end

function take.tool_start(state, event)
  state.open_tools[event.id] = open_tool(state, event)
end

function take.tool(state, event)
  local tool = state.open_tools[event.id] or open_tool(state, event)
  state.open_tools[event.id] = nil
  local row, output = tool.row, field.tail(field.text(event.output), MAX_BODY_BYTES)
  row.kind = TOOL_KINDS[event.kind] and event.kind or "tool"
  row.problem = event.denied and "denied"
    or tool.lacks_reply and "never ran"
    or event.cut_off and "cut off"
    or event.error and "error"
    or nil
  row.meta = not event.cut_off and units.duration(event.duration_ms) or nil
  if tool.input or output ~= "" then
    set_body(
      state,
      row,
      tool.input and tag("pre.input", tool.input),
      output ~= "" and tag("pre", output)
    )
  end
end

function take.subagent_start(state, event)
  local agent = state.agents:get(event.id)
  state.colors[agent], state.subagents = state.subagents % COLORS, state.subagents + 1
  if #state.lanes < MAX_LANES then
    table.insert(state.lanes, { agent = agent, start_ms = state.now_ms })
  end
  add_row(
    state,
    event.id,
    { class = "event", kind = "agent", title = agent.description or "started" }
  )
end

function take.subagent_end(state, event)
  for _, lane in ipairs(state.lanes) do
    lane.ending = lane.agent == state.agents:get(event.id) and event or lane.ending
  end
  add_row(state, event.id, {
    class = "event",
    kind = "agent",
    title = field.line(event.status),
    problem = event.status == "failed" and "failed" or nil,
    meta = units.duration(event.duration_ms),
  })
end

function take.network(state, event)
  if not event.allowed then
    local address = summary.host(event).address
    add_row(state, nil, { class = "event", kind = "host", title = address, problem = "refused" })
  end
end

function take.notice(state, event)
  local problem = (event.level == "warning" or event.level == "error") and event.level or nil
  local message = field.line(event.message)
  local row =
    add_row(state, nil, { class = "event", kind = "notice", title = message, problem = problem })
  if row.title ~= message then
    set_body(state, row, tag("p.prose", field.head(message, MAX_BODY_BYTES)))
  end
end

function take.permission_request(state, event)
  local tool = state.open_tools[event.tool_id]
  if tool then
    tool.lacks_reply = not event.reply
  end
end

function take.permission(state, event)
  take.permission_request(state, event)
  add_row(state, event.parent, {
    class = "event",
    kind = "permission",
    title = field.line(event.summary),
    problem = event.reply == "reject" and "refused" or nil,
    meta = (field.line(event.by):gsub("_", " ")),
  })
end

function take.question(state, event)
  for _, question in ipairs(event.questions) do
    add_message(state, "question", question.text)
  end
end

function take.answer(state, event)
  for _, answer in ipairs(event.answers) do
    for _, text in ipairs(answer) do
      add_message(state, "answer", text)
    end
  end
end

function take.exchange_end(state, event)
  if event.status ~= "finished" then
    local title, problem = field.line(event.detail), field.word(event.status)
    add_row(state, nil, { class = "event", kind = "exchange", title = title, problem = problem })
  end
end

function take.check(state, event)
  local check = summary.check(event)
  local row = add_row(state, nil, {
    class = "event",
    kind = check.kind,
    title = check.name,
    problem = not check.passed and "failed" or nil,
    meta = units.duration(check.duration_ms),
  })
  if check.detail ~= "" then
    set_body(state, row, tag("pre", check.detail))
  end
end

---@param event agentrun.Event
function Timeline:add(event)
  self.agents:add(event)
  if take[event.type] or event.type == "start" or event.type == "end" then
    local time_ms = time.parse_ms(event.time)
    self.first_ms = self.first_ms or time_ms
    self.now_ms = time_ms and math.max(self.now_ms, time_ms - self.first_ms) or self.now_ms
  end
  if take[event.type] then
    take[event.type](self, event)
  end
end

---@param state formats.Timeline
---@param agent formats.Agent
---@return formats.Markup?
local function label_of(state, agent)
  local color = state.colors[agent]
  return color and tag("span.agent.color-" .. color, field.head(agent.label, 40))
end

---@param state formats.Timeline
---@param row formats.Row
---@return formats.Markup
local function row_element(state, row)
  local depth = math.min(row.agent.depth, MAX_DEPTH)
  local classes = units.join(
    ".",
    row.class,
    row.problem and "problem",
    MILD_PROBLEMS[row.problem] and "mild",
    depth > 0 and "depth-" .. depth
  )
  return parts.row(classes, {
    tag("time", row.at_ms and units.clock(row.at_ms)),
    tag("span.kind", row.kind),
    tag("span.title", label_of(state, row.agent), row.title),
    row.problem and tag("span.badge", row.problem) or false,
    tag("span.meta", row.meta),
  }, row.body and row.body.source and markup.trusted(row.body.source))
end

---@param state formats.Timeline
---@param rows formats.Row[]
---@return formats.Markup[]
local function groups_of(state, rows)
  local groups = {}
  for first = 1, #rows, GROUP_ROWS do
    local elements = {}
    for index = first, math.min(first + GROUP_ROWS - 1, #rows) do
      elements[#elements + 1] = row_element(state, rows[index])
    end
    groups[#groups + 1] = tag(#rows > GROUP_ROWS and "div.group" or "div", elements)
  end
  return groups
end

---@param state formats.Timeline
---@param lane formats.Lane
---@return formats.Markup
local function lane_element(state, lane)
  local ending, total_ms = lane.ending or {}, math.max(state.now_ms, 1)
  local left = math.min(lane.start_ms * 100 / total_ms, 99)
  local width = math.max(1, math.min((ending.duration_ms or total_ms) * 100 / total_ms, 100 - left))
  local bar =
    { x = ("%.2f%%"):format(left), width = ("%.2f%%"):format(width), height = "100%", rx = 3 }
  local facts = units.join(
    "  ",
    lane.agent.model,
    units.duration(ending.duration_ms) or "running",
    ending.status == "failed" and "failed",
    units.usage(ending.usage)
  )
  return tag(
    "div.lane.color-" .. state.colors[lane.agent],
    tag(
      "span.title",
      label_of(state, lane.agent),
      field.head(lane.agent.description or "", MAX_TITLE_BYTES)
    ),
    tag("span.meta", field.head(facts, MAX_TITLE_BYTES)),
    tag("svg", { ["aria-hidden"] = "true" }, tag("rect", bar))
  )
end

---@return formats.Section?
function Timeline:section()
  local head, rest = self.rows.head, self.rows:rest()
  local lanes = markup.each(self.lanes, function(lane)
    return lane_element(self, lane)
  end)
  local filters = markup.each(FILTERS, function(name, index)
    local choice =
      { type = "radio", name = "show", id = "show-" .. name:lower(), checked = index == 1 }
    return { tag("input", choice), tag("label", { ["for"] = choice.id }, name) }
  end)
  local content = {
    lanes[1] and tag("div.card.lanes", lanes, parts.left_out(self.subagents - #lanes, "subagent"))
      or false,
    filters,
    tag(
      "div.card.rows",
      { tabindex = 0 },
      parts.left_out(self.bodies.dropped + self.failed_bodies.dropped, "output"),
      groups_of(self, head),
      parts.left_out(self.rows.dropped, "step"),
      groups_of(self, rest)
    ),
  }
  local note = units.plural(#head + self.rows.dropped + #rest, "step")
  return head[1] and { id = "timeline", title = "Timeline", note = note, content = content }
end

local timeline = {}

---@return formats.Timeline
function timeline.new()
  local function drop_body(body)
    body.source = nil
  end
  return setmetatable({
    agents = agents.new(),
    rows = ends.new(MAX_ROWS),
    bodies = ends.new(MAX_BODIES_BYTES, drop_body),
    failed_bodies = ends.new(MAX_FAILED_BODIES_BYTES, drop_body),
    open_tools = {},
    lanes = {},
    subagents = 0,
    colors = setmetatable({}, { __mode = "k" }),
    now_ms = 0,
  }, Timeline)
end

return timeline
