-- The standard verdict on the runtime itself. Its exit code alone proves nothing: runtimes exit 0
-- after an API error, a cut stream or an empty reply.

local STDERR_CHARACTERS = 500

---@param run agentrun.Run
---@return string?
local function last_words(run)
  local text = run.stderr:sub(-4 * STDERR_CHARACTERS):match("^[%s\128-\191]*(.*%S)")
  local start = text and utf8.len(text) and utf8.offset(text, -STDERR_CHARACTERS)
  return text and text:sub(start or 1)
end

---@param reason agentrun.Reason
---@param detail string
---@param retryable? boolean
---@return agentrun.Verdict
local function failed(reason, detail, retryable)
  return { status = "failed", reason = reason, detail = detail, retryable = retryable }
end

---@param run agentrun.Run
---@return agentrun.Verdict
return function(run)
  if run.failure then
    return failed(run.failure.reason, run.failure.message, run.failure.retryable)
  elseif run.exit_code ~= 0 and not run.lingered then
    local how = run.exit_code and "failed without an error message" or "was killed by a signal"
    return failed("crashed", last_words(run) or ("%s %s"):format(run.runtime, how))
  elseif run.runtime == "exec" or run.runtime == "judge" then
    return { status = "finished" } -- A plain command or a patch owes no answer.
  elseif run.interactive then
    return { status = "finished" } -- The user has read its answers, and has left.
  elseif not run.answered then
    return failed("incomplete", last_words(run) or run.runtime .. " ended without a result")
  elseif not (run.result or ""):find("%S") then
    return failed("incomplete", run.runtime .. " gave an empty answer")
  end
  return { status = "finished" }
end
