local json = require("agentrun.core.json")
local peers = require("agentrun.client.acp.peer")
local translate = require("agentrun.client.acp.translate")

describe("an ACP peer", function()
  it("writes a piece of text as it would any message, whatever is in it", function()
    local lines = {}
    local peer = peers.new(function(line)
      table.insert(lines, line)
    end, {})
    local id, kind, text = 'a "session"', "agent_thought_chunk", '"}}\n%s\0\u{2028}\xff'
    local update = translate.chunk(kind, text)
    peer:send({ method = "session/update", params = { sessionId = id, update = update } })
    peer:update(id, update)
    peer:chunk(id, kind, text)
    assert.same({ lines[1], lines[1], lines[1] }, lines)
    assert.equal(id, json.decode(lines[3]).params.sessionId)
  end)
end)
