-- For GitHub Actions: the text format with groups and annotations, a step summary, and outputs.

local evidence = require("agentrun.report.formats.common.evidence")
local field = require("agentrun.report.formats.common.field")
local hosts = require("agentrun.report.formats.common.hosts")
local markdown = require("agentrun.report.formats.markdown")
local summary = require("agentrun.report.formats.common.summary")
local transcript = require("agentrun.report.formats.common.transcript")
local units = require("agentrun.report.formats.common.units")

local MAX_ANNOTATION_BYTES = 2000
-- A step shows only ten annotations of a level.
local MAX_ANNOTATED_FILES = 8
local MAX_GROUP_BYTES = 64 * 1024

--- Clean text as whole lines that the runner takes for no command. It obeys "::" at the start of
--- a line and "##[" anywhere, and may skip invisible characters when it compares, so a visible
--- backslash breaks both, whatever lies between their characters.
---@param text string
---@return string
local function inert(text)
  local lines = ("\n" .. text)
    :gsub("(\n[ \t\x80-\xff]*):([\x80-\xff]*:)", "%1\\:%2")
    :gsub("(#[\x80-\xff]*#[\x80-\xff]*)%[", "%1\\[")
  return lines:sub(2) .. (lines:sub(-1) == "\n" and "" or "\n")
end

---@param character string
---@return string
local function percent_encoded(character)
  return ("%%%02X"):format(character:byte())
end

---@param key string
---@param value? string clean text
---@return string?
local function property(key, value)
  return value and key .. "=" .. inert(value):sub(1, -2):gsub("[%%\n:,]", percent_encoded)
end

---@param name string
---@param message string clean text
---@param title? string clean text
---@param place? { file: string, line?: integer }
---@return string
local function command(name, message, title, place)
  local properties = units.join(
    ",",
    property("title", title),
    place and property("file", place.file),
    place and property("line", place.line and tostring(place.line))
  )
  local data = inert(message):sub(1, -2):gsub("[%%\n]", percent_encoded)
  return ("::%s::%s\n"):format(units.join(" ", name, properties), data)
end

--- A line that can be opened to show `body`, if there is one.
---@param title string
---@param body string
---@return string
local function group(title, body)
  if not body:find("%S") then
    return inert(title)
  end
  return command("group", title) .. inert(field.head(body, MAX_GROUP_BYTES)) .. "::endgroup::\n"
end

---@param lines string[]
---@return string
local function plain(lines)
  return inert(table.concat(lines, "\n"))
end

---@type table<string, fun(event: agentrun.Event, lines: string[], run: formats.Summary): string>
local render = {}

function render.prompt(event, lines)
  local text = field.text(event.text)
  return group(lines[1], text:find("\n[^\n]") and text or "")
end

function render.tool(event, lines)
  return group(lines[1], field.text(event.output))
end

function render.network(event, lines)
  local message = hosts.refusal(summary.host(event))
  return plain(lines) .. command("warning", message, "agentrun: host refused")
end

function render.notice(event, lines)
  if event.level ~= "warning" and event.level ~= "error" then
    return plain(lines)
  end
  return command("warning", field.head(field.text(event.message), MAX_ANNOTATION_BYTES), "agentrun")
end

--- A failed check is not annotated until the end, since another attempt may yet pass it.
function render.check(event, lines)
  return event.passed and group(lines[1], field.text(event.detail)) or plain(lines)
end

function render.changes(_, lines)
  return group(lines[1], table.concat(lines, "\n", 2))
end

--- Marks the changed lines of what judges the work, which a pull request shows in its diff.
---@param run formats.Summary
---@param level string
---@return string
local function test_changes(run, level)
  local annotations, files = {}, run.evidence and run.evidence.files or {}
  for index = 1, math.min(#files, MAX_ANNOTATED_FILES) do
    local file, doubted = files[index], { total = 0 }
    for _, test in ipairs(run.evidence.doubted) do
      if test.file == file.path or index == 1 and not test.file then
        doubted.total = doubted.total + 1
        doubted[doubted.total] = test
      end
    end
    local names = table.concat(evidence.test_lines(doubted, "The test"), "\n")
    local message = field.head(units.join("\n", names, file.diff), MAX_ANNOTATION_BYTES)
    local title = ("agentrun: %s %s"):format(file.role, file.kind)
    local place = { file = file.path, line = evidence.first_line(file) }
    annotations[index] = command(level, message ~= "" and message or file.path, title, place)
  end
  return table.concat(annotations)
end

render["end"] = function(_, lines, run)
  local verdict, annotations = run.verdict, {}
  local level = (verdict.status == "finished" or verdict.status == "running") and "warning"
    or "error"
  if level == "error" then
    local title =
      units.join(" ", "agentrun:", verdict.status, verdict.reason and "(" .. verdict.reason .. ")")
    local message = units.join("\n", verdict.detail or verdict.title, verdict.shown, verdict.advice)
    annotations[1] = command(level, field.head(message, MAX_ANNOTATION_BYTES), title)
  elseif run.evidence and verdict.evidence then
    annotations[1] = command("notice", run.evidence.summary, "agentrun: " .. verdict.evidence)
  end
  for _, check in ipairs(run.failed) do
    local message = units.join("\n", check.name, evidence.failure(check, MAX_ANNOTATION_BYTES))
    annotations[#annotations + 1] = command(level, message, "agentrun: " .. check.kind .. " failed")
  end
  return table.concat(annotations) .. test_changes(run, level) .. plain(lines)
end

--- One entry of GITHUB_OUTPUT. Its delimiter is longer than anything like it in the value.
---@param name string
---@param value? string
---@return string
local function output(name, value)
  if not (value and value:find("\n", 1, true)) then
    return ("%s=%s\n"):format(name, value or "")
  end
  local length = 1
  for underscores in value:gmatch("END(_*)") do
    length = math.max(length, #underscores + 1)
  end
  local delimiter = "END" .. ("_"):rep(length)
  return ("%s<<%s\n%s\n%s\n"):format(name, delimiter, value, delimiter)
end

---@type agentrun.Format
return {
  wants_diff = true,

  event = function(event, view)
    local state = view.state
    state.transcript = state.transcript or transcript.new()
    -- This also keeps `state.summary` current.
    state.report = markdown.event(event, view)
    local lines = state.transcript:add(event)
    if not lines[1] then
      return nil
    end
    return render[event.type] and render[event.type](event, lines, state.summary) or plain(lines)
  end,

  guard_stderr = function(text)
    return inert(field.text(text))
  end,

  appendices = function(view)
    if not view.state.report then
      return {}
    end
    local run = view.state.summary
    local verdict = run.verdict
    return {
      GITHUB_STEP_SUMMARY = "\n" .. view.state.report,
      GITHUB_OUTPUT = output("status", verdict.status)
        .. output("reason", verdict.reason)
        .. output("evidence", verdict.evidence)
        .. output("summary", run.evidence and run.evidence.summary or verdict.shown)
        .. output("result", verdict.result)
        .. output("patch", view.patch_path)
        .. (run.commit and output("commit", run.commit) or ""),
    }
  end,
}
