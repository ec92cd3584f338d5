-- What the model's own reason for stopping says of an answer that the runtime took for whole.

local stops = {}

-- stylua: ignore
local WITHHELD = {
  refusal = true, -- Anthropic
  content_filter = true, -- OpenAI
  SAFETY = true, RECITATION = true, LANGUAGE = true, BLOCKLIST = true, PROHIBITED_CONTENT = true,
  SPII = true, IMAGE_SAFETY = true, IMAGE_PROHIBITED_CONTENT = true, IMAGE_RECITATION = true,
}

--- Only Google's words. Other runtimes report such an end themselves, and their side calls, which
--- cannot always be told from turns, often end at a low limit.
local BROKEN = {
  MAX_TOKENS = "the answer was cut at the model's output limit",
  MALFORMED_FUNCTION_CALL = "the answer ended in a malformed tool call",
  UNEXPECTED_TOOL_CALL = "the answer ended in a call of a tool that was not offered",
  OTHER = "the model broke off its answer, and gave no reason",
}

---@param stop_reason? string
---@return agentrun.Finding?
function stops.judge(stop_reason)
  if WITHHELD[stop_reason] then
    return {
      status = "failed",
      reason = "model",
      detail = ("the provider stopped the answer before its end (%s)"):format(stop_reason),
      advice = "Reword the task, or try another model.",
    }
  elseif BROKEN[stop_reason] then
    return { status = "failed", reason = "incomplete", detail = BROKEN[stop_reason] }
  end
end

return stops
