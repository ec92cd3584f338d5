-- A runtime called "talker" that speaks the Agent Client Protocol, and runs each prompt as Lua.
--
--   local options = talker.options("permission = function() … end,")  -- more keys of agentrun.lua
--   conversation.start({ "talker" }, options):say('say("Hello.")')
--
-- A prompt may call say(text), ask(command), which gives the chosen option's id, wait(), which
-- gives the next message, call(method) and update(fields).
-- `opened` has the latest request of each method.
local fs = require("support.fs")

local talker = {}

talker.program = [[
#!/usr/bin/env lua5.4
local cjson = require("cjson")
local count = 0
opened = {}
local function send(message)
  io.write(cjson.encode(message), "\n"):flush()
end
function update(fields)
  send({ method = "session/update", params = { sessionId = "s", update = fields } })
end
function wait()
  return cjson.decode(io.read() or os.exit(0))
end
function call(method, params)
  send({ id = 0, method = method, params = params })
  return wait()
end
function say(text)
  update({ sessionUpdate = "agent_message_chunk", content = { type = "text", text = text } })
end
function ask(command)
  count = count + 1
  local tool = { toolCallId = "t" .. count, kind = "execute", title = command }
  local options = {
    { optionId = "yes", kind = "allow_once" },
    { optionId = "no", kind = "reject_once" },
  }
  local reply = call("session/request_permission", { toolCall = tool, options = options })
  update({ sessionUpdate = "tool_call_update", toolCallId = tool.toolCallId, status = "completed" })
  return reply.result.outcome.optionId
end
while true do
  local request = wait()
  local result = { protocolVersion = 1, sessionId = "s" }
  result.agentCapabilities = { promptCapabilities = { image = true } }
  opened[request.method or ""] = request.params
  if request.method == "session/prompt" then
    local blocks = request.params.prompt
    local script = blocks[#blocks].text:gsub("\n# Your work will be checked.*", "")
    result = { stopReason = assert(load(script))() or "end_turn" }
  end
  if request.id and request.method then
    send({ id = request.id, result = result })
  end
end
]]

local CONFIG = [[
return {
  adapters = { talker = { protocol = "acp", command = function() return { "talker" } end } },
  %s
}
]]

function talker.options(keys)
  return {
    cwd = fs.temp_dir({ ["agentrun.lua"] = CONFIG:format(keys or "") }),
    programs = { talker = talker.program },
  }
end

return talker
