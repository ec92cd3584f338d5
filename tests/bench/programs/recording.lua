-- Writes a real recording again and again, as if its run had gone on. The first and the last line
-- come once, and in each round the calls and messages have ids of their own.
local ID_KEYS = { "id", "callId", "callID", "toolCallId", "tool_id", "tool_use_id", "messageID" }

--- `is_enough(rounds, bytes)` says when to stop.
return function(file, recording, is_enough)
  local first, middle, last = recording:match("^(.-\n)(.*\n)(.-\n)$")
  for _, key in ipairs(ID_KEYS) do
    middle = middle:gsub(('("%s":"[^"]*)"'):format(key), '%1_\0"')
  end
  local pieces = {}
  for piece in middle:gmatch("[^\0]+") do
    table.insert(pieces, piece)
  end
  assert(file:write(first))
  local rounds, bytes = 0, 0
  repeat
    local lines = table.concat(pieces, tostring(rounds))
    assert(file:write(lines))
    rounds, bytes = rounds + 1, bytes + #lines
  until is_enough(rounds, bytes)
  assert(file:write(last))
end
