-- Turns what a runtime says about a failed model call into a reason that scripts can branch on.

local failure = {}

-- Runtimes put the HTTP status first, or after one of these words.
local STATUS_PATTERNS = {
  "^([45]%d%d)%f[%D]",
  "status:? ([45]%d%d)%f[%D]",
  "error:? %(?([45]%d%d)%f[%D]",
  '"code": ?([45]%d%d)%f[%D]',
}

-- These outrank the status: for an empty account Anthropic sends 400, and OpenAI and Google 429.
-- Google words its rate limits as OpenAI does an empty account, and then says more.
local ACCOUNT_PHRASES = {
  { reason = "credit", "insufficient_quota", "credit balance", "insufficient balance" },
  { reason = "credit", "insufficient credits", "out of credits", "credits are depleted" },
  { reason = "rate_limit", retryable = false, "daily quota" },
  { reason = "rate_limit", "resource_exhausted", "/rate-limit", "quota exceeded for" },
  { reason = "rate_limit", "specified api usage limits" },
  { reason = "credit", "check your plan", "billing_hard_limit" },
}

-- For messages without a status. The first row with a matching phrase decides.
local PHRASES = {
  { reason = "auth", "authenticat", "unauthorized", "api key", "api_key", "not logged in" },
  { reason = "rate_limit", "rate limit", "rate_limit", "usage limit", "too many requests" },
  { reason = "rate_limit", "quota", "hit your limit" },
  { reason = "credit", "billing", "payment required" },
  { reason = "model", retryable = false, "content_filter" },
  { reason = "incomplete", "max_output_tokens", "output token" },
  { reason = "model", retryable = true, "overloaded", "high demand", "server_error", "api_error" },
  { reason = "network", "connect", "certificate", "timed out", "timeout", "fetch failed" },
  { reason = "network", "socket", "terminated", "stream ended", "stream closed" },
}

-- The cause comes early, and a message may quote a whole request after it.
local EXAMINED_BYTES = 1000

---@param status integer
---@return agentrun.Reason reason
---@return boolean retryable
local function judge_status(status)
  if status == 401 or status == 403 then
    return "auth", false
  elseif status == 402 then
    return "credit", false
  elseif status == 429 then
    return "rate_limit", true
  end
  return "model", status == 408 or status >= 500
end

---@param text string in lower case
---@return integer?
local function find_status(text)
  for _, pattern in ipairs(STATUS_PATTERNS) do
    local digits = text:match(pattern)
    if digits then
      return tonumber(digits, 10)
    end
  end
end

---@param rows table[]
---@param text string in lower case
---@return table?
local function find_row(rows, text)
  for _, row in ipairs(rows) do
    for _, phrase in ipairs(row) do
      if text:find(phrase, 1, true) then
        return row
      end
    end
  end
end

--- The failure that an error message describes.
---@param message string
---@param status? integer the HTTP status, if the runtime reports it apart from the message
---@return agentrun.Failure
function failure.classify(message, status)
  local text = message:sub(1, EXAMINED_BYTES):lower()
  status = status or find_status(text)
  local account = find_row(ACCOUNT_PHRASES, text)
  if status == 502 and text:find("agentrun: ", 1, true) then -- The gateway got no answer.
    return { reason = "network", message = message }
  elseif account then
    local retryable = account.reason ~= "credit" and account.retryable ~= false
    return { reason = account.reason, message = message, retryable = retryable }
  elseif status then
    local reason, retryable = judge_status(status)
    return { reason = reason, message = message, retryable = retryable }
  end
  local row = find_row(PHRASES, text) or { reason = "model", retryable = false }
  return { reason = row.reason, message = message, retryable = row.retryable }
end

--- Reports that the runtime will try a failed call again. A rejected credential or an empty account
--- stops the run instead: every try would fail, and some runtimes keep trying for minutes.
---@param out agentrun.Out
---@param cause agentrun.Failure
---@param attempt? integer
---@param limit? integer
function failure.retry(out, cause, attempt, limit)
  if cause.reason == "auth" or cause.reason == "credit" then
    cause.fatal = true
    return out:fail(cause)
  end
  local count = attempt and limit and (" (%d of %d)"):format(attempt, limit) or ""
  out:notice("warning", "retry", ("trying again%s: %s"):format(count, cause.message))
end

return failure
