-- A conversation as clients see it: Sandbox Agent's fields, and ours.

local logs = require("agentrun.server.store.logs")
local pending = require("agentrun.server.conversation.pending")
local tables = require("agentrun.base.tables")

---@param state server.State
---@param closing? string
---@return string
local function status_of(state, closing)
  local function has(entry_type)
    return tables.find(state.open, function(entry)
      return entry.type == entry_type and not entry.is_replied
    end)
  end
  if state.has_ended then
    return "ended"
  elseif has("permission_request") or has("question") then
    return "asking"
  elseif closing and has("start") then
    return closing
  elseif has("exchange_start") or has("waiting") then
    return "working"
  end
  return "idle"
end

---@param record server.Record
---@return table
return function(record)
  ---@type server.State
  local state = record.state
  return tables.merge(state.settings, {
    sessionId = record.name,
    title = state.settings.title or state.first_prompt,
    nativeSessionId = state.native_id,
    ended = state.has_ended == true,
    eventCount = record:count(logs.UNIVERSAL),
    createdAt = state.created_ms,
    updatedAt = record.updated_ms,
    status = status_of(state, record.owner and record.owner.driver:closing()),
    hasRun = pending.find(state.open, "start") ~= nil,
    runEventCount = record:count(logs.RUN),
    verdict = state.verdict and {
      status = state.verdict.status,
      reason = state.verdict.reason,
      evidence = state.verdict.evidence,
      evidenceDetail = state.verdict.evidence_detail,
    },
  })
end
