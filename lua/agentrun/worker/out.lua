-- The `out` that an adapter is given. It collects calls for the supervisor's ledger.

local calls = require("agentrun.events.calls")
local json = require("agentrun.core.json")

local pack = calls.pack

---@class worker.Out: agentrun.Out
---@field private made any[]
local Out = {}
Out.__index = Out

--- The names of the fields that a method takes one by one. The other methods take a table.
local POSITIONAL = {
  prompt = { "text" },
  session = { "id" },
  turn = {},
  text = { "text", "parent" },
  text_delta = { "text", "parent" },
  reasoning = { "text", "parent" },
  withdraw = { "id" },
  subagent_end = { "id", "status" },
  total_usage = { "by_model" },
  notice = { "level", "code", "message" },
  result = { "text" },
  send = { "message" },
  done = {},
}

local NO_FIELDS = {}

for name in pairs(calls.FIELDS) do
  local names = POSITIONAL[name]
  local first_name, second_name, third_name = table.unpack(names or {})
  Out[name] = function(self, first, second, third)
    local fields = first
    if second_name then
      fields = { [first_name] = first, [second_name] = second, [third_name or 3] = third }
    elseif names then
      fields = first_name and { [first_name] = first } or NO_FIELDS
    end
    local is_packed, message = pack(self.made, name, fields)
    if not is_packed then
      error(("out:%s: %s"):format(name, message), 2)
    end
  end
end

--- The calls since the last time, for `calls.unpack`.
---@return any[]
function Out:take()
  local made = self.made
  self.made = json.array()
  return made
end

---@return worker.Out
return function()
  return setmetatable({ made = json.array() }, Out)
end
