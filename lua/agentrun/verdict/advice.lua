-- What to try after a run that did not finish, by its reason. A rejection names its own remedy.

local shortage = require("agentrun.base.shortage")
local time = require("agentrun.base.time")

---@type table<agentrun.Reason, string>
local BY_REASON = {
  auth = "Check the key or login; agentrun doctor shows which one is used.",
  credit = "The account has no credit left: add some, or use another key.",
  rate_limit = "Wait a little and run it again, or use a key with a higher rate limit.",
  model = "Check --model and the provider's status page, then run it again.",
  network = "Check the connection to the provider, and --base-url or your proxy variables.",
  incomplete = "Run it again; if it keeps happening, save the runtime's output with --raw FILE.",
  crashed = "Try agentrun doctor, then run it again with --debug to keep the runtime's output.",
  executable = "Install the program, or add its folder with --path.",
  sandbox = "Run agentrun doctor, which tries the sandbox and names the fix.",
  setup = "Read what failed; agentrun doctor --checks tries the setup without a model.",
  check = "Read what failed, then sharpen the prompt and run it again.",
  script = "See the script that is named; agentrun replay tries a change without spending a token.",
  protected = "Look at the checkout before you use it; --allow-write lifts a protection.",
  autorun = "Read those files before you open the project; --allow-write PATH permits one.",
  tests_changed = "Read those changes; if the task calls for them, pass --accept-test-changes.",
  gave_up = "Read why in the agent's answer, then change the task or the checks and run it again.",
  timeout = "Raise --timeout, or split the task.",
  idle = "Raise --idle-timeout, or set it to off, if the task has long silent steps.",
  memory = "Raise --memory, or have the build and the tests run fewer jobs at once.",
  turns = "Raise --max-turns, or split the task.",
  cost = "Raise --max-cost, or split the task.",
  tokens = "Raise --max-tokens, or split the task.",
}

--- Where `agentrun judge` differs, as it has no prompt.
---@type table<agentrun.Reason, string>
local FOR_JUDGE = { check = "Read what failed, then mend the change and judge it again." }

--- Where it is better to go on with the run, if that can be done. Each takes its id.
local FOR_CONTINUING = {
  credit = "Add credit to the account, then: agentrun continue %s -p TEXT",
  rate_limit = "Wait a little, then: agentrun continue %s -p TEXT",
  check = "Read what failed, then tell the agent: agentrun continue %s -p TEXT",
  tests_changed = BY_REASON.tests_changed .. " If not, say so: agentrun continue %s -p TEXT",
  gave_up = "Read why in the agent's answer, then reply: agentrun continue %s -p TEXT",
  timeout = "To go on: agentrun continue %s -p TEXT, perhaps with a higher --timeout",
  idle = "To go on: agentrun continue %s -p TEXT, perhaps with a higher --idle-timeout",
  turns = "To go on: agentrun continue %s -p TEXT, perhaps with a higher --max-turns",
  cost = "To go on: agentrun continue %s -p TEXT, perhaps with a higher --max-cost",
  tokens = "To go on: agentrun continue %s -p TEXT, perhaps with a higher --max-tokens",
  interrupted = "To go on: agentrun continue %s -p TEXT",
}

---@param resets_at integer
---@param run_id? string
---@return string
local function after_reset(resets_at, run_id)
  local step = run_id
    and ("To go on then: agentrun continue %s --wait -p TEXT"):format(run_id:match("%x+$"))
  return ("The limit resets at %s. %s"):format(time.utc(resets_at), step or "Run it again then.")
end

--- Where the limit was a share of a batch's budget.
local FOR_SHARES = {
  cost = "That was its share of the budget: run the batch again with a higher --budget.",
  tokens = "That was its share of the budget: run the batch again with a higher --budget-tokens.",
}

---@class agentrun.Circumstances
---@field is_judge boolean
---@field run_id? string if the run can be continued
---@field batch_caps? string the keys of the limits that a batch's budget has set

---@param decided agentrun.Finding
---@param run agentrun.Circumstances
---@return string?
return function(decided, run)
  local run_id = run.run_id
  local onward = run_id and (FOR_CONTINUING[decided.reason] or FOR_CONTINUING[decided.status])
  local is_share = (run.batch_caps or ""):find("max_" .. tostring(decided.reason), 1, true)
  local usual = is_share and FOR_SHARES[decided.reason]
    or decided.advice
    or decided.resets_at and after_reset(decided.resets_at, run_id)
    or run.is_judge and FOR_JUDGE[decided.reason]
    or onward and onward:format(assert(run_id):match("%x+$"))
    or BY_REASON[decided.reason]
  local remedy = shortage.remedy(decided.detail)
  local has_own = not remedy
    or decided.detail:find(remedy, 1, true)
    or shortage.is_of_space(decided.detail) and decided.detail:find("make room in ", 1, true)
  if decided.status == "rejected" and has_own then
    return nil -- A rejection names its own remedy.
  elseif not remedy then
    return usual
  end
  local first = remedy:gsub("^.", string.upper) .. "."
  -- Whatever kept the audit from its end, the checkout has not been cleared.
  return decided.reason == "protected" and first .. " " .. usual or first
end
