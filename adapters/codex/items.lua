-- Describes Codex's tool calls, which it reports as items in both of its protocols.

local field = require("agentrun.adapter.field")
local lpeg = require("lpeg")
local tool = require("agentrun.adapter.tool")

local items = {}

-- Codex reports a command as `/bin/sh -c SCRIPT`, quoted for a shell. This captures the script.
local SHELL_SCRIPT
do
  local P, S = lpeg.P, lpeg.S
  local single = P("'") / "" * (1 - P("'")) ^ 0 * (P("'") / "")
  local escape = P("\\") / "" * S('$`"\\')
  local double = P('"') / "" * (escape + (1 - P('"'))) ^ 0 * (P('"') / "")
  local word = lpeg.Cs((single + double + (1 - S(" '\"\\"))) ^ 1)
  local shell = ((1 - S("/ ")) ^ 0 * "/") ^ 0 * (P("sh") + "bash" + "dash" + "zsh")
  SHELL_SCRIPT = shell * " -" * P("l") ^ -1 * "c " * word * -1
end

---@param line string
---@return string
function items.script(line)
  return SHELL_SCRIPT:match(line) or line
end

--- For each type of item that is a tool call: its kind, summary and input.
---@type table<string, fun(item: table, cwd?: string): agentrun.ToolKind, string, any>
local TOOLS = {}

function TOOLS.command_execution(item)
  local script = items.script(field.string(item.command) or "")
  return "shell", tool.summary("shell", script), { command = script }
end

function TOOLS.file_change(item, cwd)
  local paths = {}
  for _, change in field.objects(item.changes) do
    paths[#paths + 1] = tool.relative(field.string(change.path) or "", cwd)
  end
  return "edit", tool.summary("patch", table.concat(paths, ", ")), { changes = item.changes }
end

function TOOLS.mcp_tool_call(item)
  local name = ("%s.%s"):format(field.string(item.server) or "", field.string(item.tool) or "")
  return "mcp", tool.summary("mcp", name), item.arguments
end

function TOOLS.web_search(item)
  return "fetch", tool.summary("web_search", field.string(item.query)), { query = item.query }
end

-- What a subagent does is not in the output, so starting and awaiting one are plain tool calls.
function TOOLS.collab_tool_call(item)
  return "other", tool.summary("agents", field.string(item.tool)), { prompt = item.prompt }
end

---@param item table
---@return boolean
function items.is_tool(item)
  return TOOLS[item.type] ~= nil and field.string(item.id) ~= nil
end

---@param item table
---@param cwd? string
---@return agentrun.ToolStart
function items.describe(item, cwd)
  local kind, summary, input = TOOLS[item.type](item, cwd)
  return { id = item.id, name = item.type, kind = kind, summary = summary, input = input }
end

---@param item table
---@return agentrun.ToolEnd
function items.outcome(item)
  local outcome = {
    id = item.id,
    denied = item.status == "declined",
    output = field.string(item.aggregated_output)
      or field.string(field.table(item.error).message)
      or field.text(field.table(item.result).content),
  }
  if item.status == "failed" or type(item.exit_code) == "number" and item.exit_code ~= 0 then
    outcome.error = not outcome.denied
  elseif item.status == "completed" or item.exit_code == 0 or outcome.denied then
    outcome.error = false
  end
  return outcome
end

return items
