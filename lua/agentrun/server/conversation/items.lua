-- The content of Sandbox Agent's items, from our events.

local evidence = require("agentrun.report.formats.common.evidence")
local hosts = require("agentrun.report.formats.common.hosts")
local json = require("agentrun.core.json")
local tables = require("agentrun.base.tables")

local items = {}

local STATUS = json.shape({ "type", "label", "detail" })
local FILE = json.shape({ "type", "path", "action", "diff" })
local FILE_ACTIONS = { read = "read", edit = "patch" }

---@param text string
---@return table
function items.text(text)
  return { type = "text", text = text }
end

---@param text string
---@return table
function items.reasoning(text)
  return { type = "reasoning", text = text, visibility = "public" }
end

---@param name string
---@param action string
---@return table
local function file(name, action)
  return setmetatable({ type = "file_ref", path = name, action = action }, FILE)
end

---@param event agentrun.Event a `tool_start`
---@return table[]
function items.tool_call(event)
  local input = type(event.input) == "table" and event.input or {}
  local name, action = input.file_path or input.path, FILE_ACTIONS[event.kind]
  local arguments = json.encode(event.input or {})
  return {
    { type = "tool_call", name = event.name, arguments = arguments, call_id = event.id },
    action and type(name) == "string" and file(name, action) or nil,
  }
end

---@param event agentrun.Event a `subagent_start`
---@return table[]
function items.subagent_call(event)
  local arguments = json.encode({ kind = event.kind, description = event.description })
  return { { type = "tool_call", name = "subagent", arguments = arguments, call_id = event.id } }
end

---@param event agentrun.Event a `tool` or a `subagent_end`
---@return table[]
function items.tool_result(event)
  return { { type = "tool_result", call_id = event.id, output = event.output or "" } }
end

---@param label string
---@param detail? string
---@return table
local function status(label, detail)
  return setmetatable({ type = "status", label = label, detail = detail }, STATUS)
end

--- What agentrun itself has found, by the event's type: a status item's content, and whether it
--- is bad news.
---@type table<string, fun(event: agentrun.Event): table[]?, boolean?>
items.findings = {
  network = function(event)
    if not event.allowed then
      local host = { address = hosts.address(event), remedy = hosts.remedy(event) }
      return { status("network.refused", hosts.refusal(host)) }, true
    end
  end,
  notice = function(event)
    return { status("notice." .. event.code, event.message) }, event.level == "error"
  end,
  changes = function(event)
    local changed = tables.collect(event.files, function(change)
      if change.ignored then
        return status("changes.ignored", change.kind .. " " .. change.path)
      end
      return file(change.path, change.kind == "added" and "write" or "patch")
    end)
    return changed[1] and tables.concat({ status("changes") }, changed)
  end,
  check = function(event)
    local label = event.passed and "check.passed" or "check.failed"
    local names = evidence.test_lines(evidence.failing(event), "failed")
    local text = table.concat(tables.concat(names, { event.detail }), "\n")
    return { status(label, event.name), items.text(text) }, not event.passed
  end,
  tests = function(event)
    local lines = evidence.lines(evidence.read(event, false))
    local text = lines[1] and items.text(table.concat(lines, "\n"))
    return { status("tests", event.summary), text }, not event.evidence
  end,
  ["end"] = function(event)
    return { status("verdict." .. event.status, event.detail) }, event.status ~= "finished"
  end,
}

return items
