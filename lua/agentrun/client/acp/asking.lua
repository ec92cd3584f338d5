-- Puts an agent's requests to an ACP client, and passes on what it says.

local async = require("agentrun.base.async")
local field = require("agentrun.runtime.kit.field")
local tables = require("agentrun.base.tables")
local translate = require("agentrun.client.acp.translate")

---@class acp.Asked
---@field peer acp.Peer
---@field has_forms? boolean
---@field session_id string
---@field reply fun(fields: table) gets those of a `permission` or an `answer` command

--- By the type of the event that asks.
---@type table<string, fun(client: acp.Asked, event: agentrun.Event)>
local asking = {}

function asking.permission_request(client, event)
  local call, options = translate.tool_call(event, "pending"), translate.PERMISSION_OPTIONS
  if event.kind == "host" then
    call.title, call.kind = ("agentrun: connect to `%s`"):format(event.summary), "fetch"
    options = translate.HOST_OPTIONS
  end
  local asked = client.peer:request("session/request_permission", {
    sessionId = client.session_id,
    toolCall = call,
    options = options,
  })
  async.spawn(function()
    local outcome = field.table(asked:await().outcome)
    local chosen = tables.find(options, function(option)
      return outcome.outcome == "selected" and option.optionId == outcome.optionId
    end)
    client.reply({ reply = chosen and chosen.optionId or "reject" })
  end)
end

-- Without forms the question is shown and declined, and the user's next prompt can answer it.
function asking.question(client, event)
  local texts = tables.collect(event.questions, function(question)
    return question.text
  end)
  local message = table.concat(texts, "\n")
  if not client.has_forms then
    local update = translate.chunk("agent_message_chunk", message .. "\n\n")
    client.peer:update(client.session_id, update)
    return client.reply({})
  end
  local asked = client.peer:request("elicitation/create", {
    sessionId = client.session_id,
    mode = "form",
    message = message,
    requestedSchema = translate.form(event),
  })
  async.spawn(function()
    client.reply({ answers = translate.answers(event, asked:await()) })
  end)
end

return asking
