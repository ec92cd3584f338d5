-- Turns our events into the Agent Client Protocol's shapes, and its shapes into our commands.

local evidence = require("agentrun.report.formats.common.evidence")
local field = require("agentrun.runtime.kit.field")
local hosts = require("agentrun.report.formats.common.hosts")
local json = require("agentrun.core.json")
local peer = require("agentrun.client.acp.peer")
local system = require("agentrun.core.system")
local tables = require("agentrun.base.tables")
local units = require("agentrun.report.formats.common.units")

local translate = {}

local VERSION = 1
local STOP_REASONS = { turns = "max_turn_requests", tokens = "max_tokens", gave_up = "end_turn" }
local KINDS =
  { shell = "execute", read = "read", edit = "edit", search = "search", fetch = "fetch" }
local CHUNK_KINDS = { text_delta = "agent_message_chunk", reasoning = "agent_thought_chunk" }

--- Ends the run, so that its checks and its verdict are shown while the session is still open.
translate.VERDICT_COMMAND = "verdict"

--- Each id is the reply that it stands for.
translate.PERMISSION_OPTIONS = {
  { optionId = "once", kind = "allow_once", name = "Allow" },
  { optionId = "always", kind = "allow_always", name = "Always allow" },
  { optionId = "reject", kind = "reject_once", name = "Reject" },
}

translate.HOST_OPTIONS = {
  { optionId = "once", kind = "allow_once", name = "Allow once" },
  { optionId = "run", kind = "allow_always", name = "Allow for this run" },
  { optionId = "always", kind = "allow_always", name = "Always allow in this project" },
  { optionId = "reject", kind = "reject_always", name = "No" },
}

--- The result of `initialize`, and whether the client can show forms.
---@param params table
---@return table
---@return boolean has_forms
function translate.greeting(params)
  local result = {
    protocolVersion = VERSION,
    agentInfo = { name = "agentrun", version = system.version },
    authMethods = json.array(),
    agentCapabilities = {
      loadSession = true,
      promptCapabilities = { image = true, embeddedContext = true },
      mcpCapabilities = { http = false, sse = false },
      sessionCapabilities = { list = {}, resume = {}, close = {} },
    },
  }
  return result, field.table(field.table(params.clientCapabilities).elicitation).form ~= nil
end

--- The result of a `session/prompt` with this outcome, unless that is a failure.
---@param event table an event, or a verdict
---@param is_cancelled? boolean
---@return table
function translate.outcome(event, is_cancelled)
  if is_cancelled or event.status == "interrupted" then
    return { stopReason = "cancelled" }
  elseif event.type == "error" then
    peer.refuse(peer.INVALID_PARAMS, event.message)
  elseif event.status ~= "finished" and not STOP_REASONS[event.reason] then
    local data = { status = event.status, reason = event.reason }
    peer.refuse(peer.INTERNAL_ERROR, event.detail, data)
  end
  return { stopReason = STOP_REASONS[event.reason] or "end_turn" }
end

---@param kind string
---@param text string
---@return table
function translate.chunk(kind, text)
  return { sessionUpdate = kind, content = { type = "text", text = text } }
end

---@param text? string
---@return table[]?
local function tool_content(text)
  local block = { type = "text", text = text }
  return text and text ~= "" and { { type = "content", content = block } } or nil
end

--- The tool that a `tool_start` or a `permission_request` is about.
---@param event agentrun.Event
---@param status string
---@return table
function translate.tool_call(event, status)
  return {
    toolCallId = event.tool_id or event.id,
    title = event.summary,
    kind = KINDS[event.kind] or "other",
    status = status,
    rawInput = event.input,
  }
end

--- What agentrun itself has to say is shown as a tool's failure, apart from the agent's words.
---@param title string
---@param text? string
---@return table
function translate.warning(title, text)
  return {
    sessionUpdate = "tool_call",
    toolCallId = "agentrun-" .. system.random_hex(8),
    title = "agentrun: " .. title,
    kind = "other",
    status = "failed",
    content = tool_content(text),
  }
end

--- What judging has found. Editors read Markdown, and the agent chose the lines, so they are code.
---@param is_good any
---@param title string
---@param lines string[]
---@return table
local function finding(is_good, title, lines)
  local text = table.concat(lines, "\n")
  local code = text:find("%S") and "    " .. text:gsub("\r\n?", "\n"):gsub("\n", "\n    ")
  local status = is_good and "completed" or "failed"
  return tables.merge(translate.warning(title, code), { status = status })
end

---@type table<string, fun(event: agentrun.Event): table?>
local UPDATES = {
  start = function()
    local description = "Run the checks, and show the verdict on the changes so far"
    return {
      sessionUpdate = "available_commands_update",
      availableCommands = { { name = translate.VERDICT_COMMAND, description = description } },
    }
  end,
  check = function(event)
    local title = ("%s %s: %s"):format(
      event.kind,
      event.passed and "passed" or "failed",
      event.name
    )
    local names = evidence.test_lines(evidence.failing(event), "failed")
    return finding(event.passed, title, tables.concat(names, { event.detail }))
  end,
  tests = function(event)
    local shown = evidence.read(event, false)
    return finding(event.evidence, shown.summary, evidence.lines(shown))
  end,
  ["end"] = function(event)
    local cause = event.reason or event.evidence ~= "none" and event.evidence
    local title = units.join(" ", event.status, cause and "(" .. cause .. ")")
    local lines = { units.join("\n", event.detail, event.evidence_detail, event.advice) }
    return finding(event.status == "finished", title, lines)
  end,
  tool_start = function(event)
    return tables.merge(translate.tool_call(event, "in_progress"), { sessionUpdate = "tool_call" })
  end,
  tool = function(event)
    return {
      sessionUpdate = "tool_call_update",
      toolCallId = event.id,
      status = event.error == false and not event.denied and "completed" or "failed",
      content = tool_content(event.output),
    }
  end,
  subagent_start = function(event)
    return {
      sessionUpdate = "tool_call",
      toolCallId = event.id,
      title = ("%s: %s"):format(event.kind, event.description),
      kind = "think",
      status = "in_progress",
    }
  end,
  subagent_end = function(event)
    local status = event.status == "finished" and "completed" or "failed"
    return { sessionUpdate = "tool_call_update", toolCallId = event.id, status = status }
  end,
  network = function(event)
    if not event.allowed then
      local remedy = hosts.remedy(event)
      local command = hosts.live_remedy(event)
      local advice = remedy and units.join(", or now: ", "To allow it: " .. remedy, command)
      return translate.warning("refused " .. hosts.address(event), advice)
    end
  end,
  notice = function(event)
    return event.level ~= "info" and translate.warning(event.message) or nil
  end,
}

--- The kind of chunk that shows an event's `text`, if one does.
---@param event agentrun.Event
---@return string?
function translate.chunk_kind(event)
  return not event.parent and CHUNK_KINDS[event.type] or nil
end

--- The `session/update` for an event, if it has one.
---@param event agentrun.Event
---@return table?
function translate.update(event)
  local kind = translate.chunk_kind(event)
  if kind then
    return translate.chunk(kind, event.text)
  end
  return UPDATES[event.type] and UPDATES[event.type](event)
end

--- The form that asks a `question` event's questions. Each field's name is its position.
---@param event agentrun.Event
---@return table
function translate.form(event)
  local properties = {}
  for index, question in ipairs(event.questions) do
    local labels = tables.collect(question.options or {}, function(option)
      return option.label
    end)
    local one = { type = "string", enum = labels[1] and labels }
    local property = question.multiple and labels[1] and { type = "array", items = one } or one
    properties[tostring(index)] = tables.merge(property, { title = question.text })
  end
  return { type = "object", properties = properties }
end

--- The answers in a filled form, or nil if it was declined.
---@param event agentrun.Event
---@param result table
---@return string[][]?
function translate.answers(event, result)
  local answers = json.array()
  for index in ipairs(event.questions) do
    local value = field.table(result.content)[tostring(index)]
    answers[index] =
      json.array(tables.collect(type(value) == "table" and value or { value }, tostring))
  end
  return result.action == "accept" and answers or nil
end

--- The text that stands for a block of a prompt, by the block's type.
---@type table<string, fun(block: table): string?>
local BLOCK_TEXT = {
  text = function(block)
    return field.string(block.text)
  end,
  resource_link = function(block)
    return field.string(block.uri) and ("[%s](%s)"):format(block.name or block.uri, block.uri)
  end,
  resource = function(block)
    local resource = field.table(block.resource)
    local uri, text = field.string(resource.uri), field.string(resource.text)
    return uri and text and ("\n<file uri=%s>\n%s\n</file>\n"):format(json.encode(uri), text) or uri
  end,
}

--- The text and images in the blocks of a `session/prompt`.
---@param blocks any
---@return { text: string, images: table[] }
function translate.prompt(blocks)
  local parts, images = {}, json.array()
  for _, block in field.objects(blocks) do
    if block.type == "image" then
      images[#images + 1] = { media_type = block.mimeType, data = block.data }
    else
      local problem = ("a prompt cannot hold this %s block"):format(block.type)
      parts[#parts + 1] = BLOCK_TEXT[block.type] and BLOCK_TEXT[block.type](block)
        or peer.refuse(peer.INVALID_PARAMS, problem)
    end
  end
  local text = table.concat(parts, "\n")
  if not text:find("%S") then
    peer.refuse(peer.INVALID_PARAMS, "the prompt has no text; say what to do")
  end
  return { text = text, images = images }
end

--- The document for --mcp-config, or nil if there is no server. One that is reached by URL would
--- work for the agent outside the sandbox. Zed sends those whatever we declare, so they are left
--- out, not refused.
---@param servers any
---@return table?
---@return string[] left_out
function translate.mcp_config(servers)
  local by_name, left_out = {}, {}
  for _, server in field.objects(servers) do
    local name, env = tostring(server.name), {}
    for _, variable in field.objects(server.env) do
      env[tostring(variable.name)] = variable.value
    end
    if field.string(server.command) then
      by_name[name:gsub("[^%w_-]", "_")] =
        { command = server.command, args = server.args, env = env }
    else
      left_out[#left_out + 1] = name
    end
  end
  return next(by_name) and { mcpServers = by_name }, left_out
end

return translate
