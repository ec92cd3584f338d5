-- The lines of the text format, which rich and github show too.

local agents = require("agentrun.report.formats.common.agents")
local evidence = require("agentrun.report.formats.common.evidence")
local field = require("agentrun.report.formats.common.field")
local hosts = require("agentrun.report.formats.common.hosts")
local schema = require("agentrun.events.schema")
local units = require("agentrun.report.formats.common.units")

local INDENT = "    "
local TEXT_LINES = 3
local CHECK_LINES = 20
local MAX_FILES = 20
local MAX_REMEDIES = 10
local SHORT_ID_BYTES = 12

---@class formats.Transcript
---@field agents formats.Agents
---@field remedies string[] the options that would allow the refused hosts
---@field has_remedy table<string, boolean>
---@field has_failed_check? boolean since the last `tests` event
---@field is_command boolean the texts are a command's output, not an agent's words
local Transcript = {}
Transcript.__index = Transcript

--- Iterates over the lines that are not blank.
---@param value? string
---@return fun(): string?
local function filled_lines(value)
  local next_line = field.text(value):gmatch("[^\n]+")
  return function()
    for line in next_line do
      if line:find("%S") then
        return line
      end
    end
  end
end

--- The first lines that are not blank, and how many follow them.
---@param value? string
---@param limit number
---@return string[] lines
---@return integer more
local function first_lines(value, limit)
  local lines, more = {}, 0
  for line in filled_lines(value) do
    if #lines < limit then
      lines[#lines + 1] = line
    else
      more = more + 1
    end
  end
  return lines, more
end

---@param count integer
---@param noun string
---@return string
local function omitted(count, noun)
  return ("%s… (+%s)"):format(INDENT, units.plural(count, noun))
end

---@param state formats.Transcript
---@param id? string
---@return string
local function tag(state, id)
  return "[" .. state.agents:get(id).label .. "]"
end

---@type table<string, fun(state: formats.Transcript, event: agentrun.Event): string[]?>
local lines_for = {}

function lines_for.start(state, event)
  state.is_command = event.runtime == "exec"
  local lines = {}
  for index, note in ipairs(event.notes) do
    lines[index] = "[note] " .. field.line(note)
  end
  return lines
end

function lines_for.prompt(_, event)
  local images = #event.images
  local suffix = images > 0 and "(+" .. units.plural(images, "image") .. ")"
  return { units.join(" ", "[main] prompt", filled_lines(event.text)(), suffix) }
end

function lines_for.tool(state, event)
  local outcome = event.denied and "(denied)"
    or event.cut_off and "(cut off)"
    or event.error and "(error)"
  local summary = field.word(event.summary) or field.line(event.name)
  return { units.join(" ", tag(state, event.parent), "tool", summary, outcome) }
end

function lines_for.text(state, event)
  local lines, more = first_lines(event.text, state.is_command and math.huge or TEXT_LINES)
  for index, line in ipairs(lines) do
    lines[index] = (index == 1 and tag(state, event.parent) .. " text " or INDENT) .. line
  end
  lines[#lines + 1] = more > 0 and omitted(more, "line") or nil
  return lines
end

function lines_for.subagent_start(state, event)
  local agent = state.agents:get(event.id)
  local who = units.join(" ", agent.label, agent.model and "(" .. agent.model .. ")")
  local launcher = tag(state, event.parent)
  return { ("%s agent start %s: %s"):format(launcher, who, agent.description or "") }
end

function lines_for.subagent_end(state, event)
  local status, duration = field.line(event.status), units.seconds(event.duration_ms)
  local model = state.agents:get(event.id).model
  local outcome = units.join(" ", tag(state, event.id), "agent", status, duration, model)
  return { units.join("  ", outcome, units.usage(event.usage)) }
end

function lines_for.network(state, event)
  if event.allowed then
    return nil
  end
  local remedy = hosts.remedy(event)
  if remedy and not state.has_remedy[remedy] and #state.remedies < MAX_REMEDIES then
    state.has_remedy[remedy] = true
    table.insert(state.remedies, remedy)
  end
  local reason = field.word(event.reason)
  return {
    units.join(" ", "[main] net denied", hosts.address(event), reason and "(" .. reason .. ")"),
  }
end

function lines_for.notice(_, event)
  local level = (event.level == "warning" or event.level == "error") and event.level or "note"
  return { ("[%s] %s"):format(level, field.line(event.message)) }
end

local REPLIES =
  { once = "allowed", run = "allowed for this run", always = "always allowed", reject = "refused" }

function lines_for.permission(state, event)
  local outcome, summary = REPLIES[event.reply] or "withdrawn", field.line(event.summary)
  local cause = event.reply and "(" .. field.line(event.by):gsub("_", " ") .. ")"
  return { units.join(" ", tag(state, event.parent), "permission", outcome, summary, cause) }
end

function lines_for.question(_, event)
  local lines = {}
  for _, question in ipairs(event.questions) do
    local text = field.line(question.text)
    lines[#lines + 1] = ("[main] question %s (%s)"):format(text, field.line(event.id))
    for _, option in ipairs(question.options) do
      lines[#lines + 1] = INDENT .. field.line(option.label)
    end
  end
  return lines
end

function lines_for.answer(_, event)
  local words = {}
  for _, answer in ipairs(event.answers) do
    for _, word in ipairs(answer) do
      words[#words + 1] = field.line(word)
    end
  end
  return { "[main] answer " .. (words[1] and table.concat(words, ", ") or "(none)") }
end

function lines_for.exchange_end(_, event)
  local outcome =
    units.join(" ", "[exchange]", field.line(event.status), units.seconds(event.duration_ms))
  return { units.join("  ", outcome, event.status ~= "interrupted" and field.word(event.detail)) }
end

---@param lines string[]
---@param more string[]
---@return string[] lines
local function add_indented(lines, more)
  for _, line in ipairs(more) do
    lines[#lines + 1] = INDENT .. line
  end
  return lines
end

--- A failure shows its failing tests, and the end of its output, where runners put their summary.
function lines_for.check(state, event)
  local kind = (event.kind == "setup" or event.kind == "policy") and event.kind or "check"
  local outcome = event.passed and "passed" or "failed"
  local duration = kind ~= "policy" and units.seconds(event.duration_ms)
  local lines = { units.join(" ", "[" .. kind .. "]", outcome, duration, field.line(event.name)) }
  state.has_failed_check = state.has_failed_check or kind == "check" and not event.passed
  add_indented(lines, evidence.test_lines(evidence.failing(event), "failed"))
  local output = event.passed and {} or first_lines(event.detail, math.huge)
  local skipped = math.max(0, #output - CHECK_LINES)
  local excerpt = not event.failing and first_lines(event.excerpt or "", CHECK_LINES) or {}
  if excerpt[1] and not table.concat(output, "\n", skipped + 1):find(excerpt[1], 1, true) then
    add_indented(lines, excerpt)
  end
  lines[#lines + 1] = skipped > 0 and omitted(skipped, "line") or nil
  for index = skipped + 1, #output do
    lines[#lines + 1] = INDENT .. output[index]
  end
  return lines
end

function lines_for.tests(state, event)
  local shown = evidence.read(event, state.has_failed_check == true)
  state.has_failed_check = false
  return add_indented({ "[tests] " .. shown.summary }, evidence.lines(shown))
end

function lines_for.changes(_, event)
  local files, count = units.changed_files(event.files)
  if #files == 0 then
    return nil
  end
  local totals = units.line_counts(units.line_totals(files))
  local lines = { ("[changes] %s  %s"):format(count, totals) }
  for index = 1, math.min(#files, MAX_FILES) do
    local file = files[index]
    local kind, path = field.line(file.kind), field.line(file.path)
    lines[index + 1] = ("%s%s %s  %s"):format(INDENT, kind, path, units.line_counts(file))
  end
  lines[#lines + 1] = #files > MAX_FILES and omitted(#files - MAX_FILES, "file") or nil
  return lines
end

function lines_for.delivery(_, event)
  local name, tip = field.line(event.branch), field.line(event.commit):sub(1, SHORT_ID_BYTES)
  local count = units.plural(event.commits, event.signed and "signed commit" or "commit")
  return { ("[branch] %s  %s  %s"):format(name, tip, count) }
end

---@param event agentrun.Event
---@return string
local function end_line(event)
  local status, detail = field.line(event.status), field.line(event.detail)
  if status == "rejected" then
    return units.join(" ", "[end]", status, detail)
  end
  local session = field.word(event.session_id)
  return units.join(
    "  ",
    units.join(" ", "[end]", status, units.seconds(event.duration_ms)),
    units.usage(event.usage),
    session and "session " .. session,
    detail
  )
end

lines_for["end"] = function(state, event)
  local lines = {}
  local _, more = first_lines(event.result, TEXT_LINES)
  if more > 0 and not state.is_command then
    lines = { "[result]", field.text(event.result):match("^.*[^\n]") }
  end
  if state.remedies[1] then
    lines[#lines + 1] = "[advice] To allow what was refused: " .. table.concat(state.remedies, " ")
  end
  local advice = field.word(event.advice)
  lines[#lines + 1] = advice and "[advice] " .. advice
  lines[#lines + 1] = end_line(event)
  return lines
end

--- Takes the next event and gives its lines: clean, without newlines at their ends, often none.
--- The whole answer under "[result]" counts as one line.
---@param event agentrun.Event
---@return string[]
function Transcript:add(event)
  self.agents:add(event)
  local render, line = lines_for[event.type], schema.row(event.type).line
  if render then
    return render(self, event) or {}
  elseif not line then
    return {}
  end
  local filled = line:gsub("{([%w_]+)}", function(name)
    return name == "agent" and self.agents:get(event.parent).label or field.line(event[name])
  end)
  return { filled }
end

local transcript = {}

---@return formats.Transcript
function transcript.new()
  local state = { agents = agents.new(), remedies = {}, has_remedy = {}, is_command = false }
  return setmetatable(state, Transcript)
end

return transcript
