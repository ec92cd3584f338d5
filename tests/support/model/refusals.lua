-- How each vendor refuses a call, by the step's `refuse` and then by protocol.
-- Each function takes the time at which a limit resets, and returns the status, body and headers.
local anthropic = require("support.model.anthropic")
local gemini = require("support.model.gemini")
local json = require("support.model.json")

local OVER_QUOTA = "You exceeded your current quota, please check your plan and billing details."

local function seconds_until(time)
  return math.max(time - os.time(), 0)
end

local function openai_error(kind, code, message)
  return { error = { message = message, type = kind, param = json.null, code = code } }
end

local function google_quota(quota_id, resets_at)
  local body = gemini.error(429, OVER_QUOTA)
  body.error.details = {
    {
      ["@type"] = "type.googleapis.com/google.rpc.QuotaFailure",
      violations = { { quotaId = quota_id } },
    },
    {
      ["@type"] = "type.googleapis.com/google.rpc.RetryInfo",
      retryDelay = seconds_until(resets_at) .. "s",
    },
  }
  return 429, body
end

local no_credit = {}

function no_credit.anthropic()
  local message = "Your credit balance is too low to access the Anthropic API. "
    .. "Please go to Plans & Billing to upgrade or purchase credits."
  return 400, anthropic.error(400, message)
end

function no_credit.chat()
  return 429, openai_error("insufficient_quota", "insufficient_quota", OVER_QUOTA)
end

function no_credit.gemini()
  return 429, gemini.error(429, "Your prepayment credits are depleted.")
end

--- A key's limit for each minute.
local rate_limit = {}

function rate_limit.anthropic(resets_at)
  local message = "This request would exceed the rate limit for your organization."
  return 429,
    anthropic.error(429, message),
    {
      ["retry-after"] = seconds_until(resets_at),
      ["anthropic-ratelimit-requests-remaining"] = 0,
      ["anthropic-ratelimit-requests-reset"] = os.date("!%Y-%m-%dT%H:%M:%SZ", resets_at),
    }
end

function rate_limit.chat(resets_at)
  local seconds = seconds_until(resets_at)
  local message = ("Rate limit reached for requests. Please try again in %ds."):format(seconds)
  return 429,
    openai_error("requests", "rate_limit_exceeded", message),
    {
      ["retry-after"] = seconds,
      ["x-ratelimit-remaining-requests"] = 0,
      ["x-ratelimit-reset-requests"] = seconds .. "s",
    }
end

function rate_limit.gemini(resets_at)
  return google_quota("GenerateRequestsPerMinutePerProjectPerModel", resets_at)
end

--- A plan's limit for some hours or a day. No plan speaks Chat Completions.
local usage_limit = { chat = rate_limit.chat }

function usage_limit.anthropic(resets_at)
  local message = "This request would exceed your account's rate limit. Please try again later."
  return 429,
    anthropic.error(429, message),
    {
      ["retry-after"] = seconds_until(resets_at),
      ["anthropic-ratelimit-unified-status"] = "rejected",
      ["anthropic-ratelimit-unified-representative-claim"] = "five_hour",
      ["anthropic-ratelimit-unified-reset"] = resets_at,
    }
end

function usage_limit.responses(resets_at)
  local problem = {
    type = "usage_limit_reached",
    message = "The usage limit has been reached",
    plan_type = "plus",
    resets_at = resets_at,
    resets_in_seconds = seconds_until(resets_at),
  }
  return 429,
    { error = problem },
    {
      ["x-codex-primary-used-percent"] = 100,
      ["x-codex-primary-window-minutes"] = 300,
      ["x-codex-primary-reset-at"] = resets_at,
    }
end

function usage_limit.gemini(resets_at)
  return google_quota("GenerateRequestsPerDayPerProjectPerModel", resets_at)
end

no_credit.responses, rate_limit.responses = no_credit.chat, rate_limit.chat

return { no_credit = no_credit, rate_limit = rate_limit, usage_limit = usage_limit }
