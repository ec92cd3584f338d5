-- Turns a past run and a new command line into the request for the run that continues it. It says
-- nothing of the prompt, so any kind of run can begin this way.

local console = require("agentrun.base.console")
local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local handover = require("agentrun.run.history.handover")
local history = require("agentrun.run.history")
local host = require("agentrun.base.host")
local layer = require("agentrun.config.layer")
local lazy_require = require("agentrun.base.lazy_require")
local options = require("agentrun.config.options")
local origin = require("agentrun.run.history.origin")
local runtimes = require("agentrun.runtime")
local tables = require("agentrun.base.tables")
local time = require("agentrun.base.time")

local applications = lazy_require("agentrun.run.history.applications")
local rescue = lazy_require("agentrun.run.rescue")
local undos = lazy_require("agentrun.project.undo")

local continuation = {}

--- Enough for a weekly limit. The time may come from any error's text.
local MAX_WAIT_DAYS = 8

--- Of the options that repeat, these replace the earlier run's. The others add to them.
local REPLACING = { checks = true, setup = true }

--- The earlier run has settled these.
local SETTLED = { "resume", "cwd", "copy", "revision", "read_only", "no_history" }

--- These do not follow a conversation onto the agent's own screen.
local FOR_UNATTENDED = { "attempts", "output_schema", "timeout" }

local ANEW = "start a new run with agentrun %s"

--- The run that a request continues.
---@class agentrun.Earlier: agentrun.Handover
---@field past agentrun.PastRun

---@param past agentrun.PastRun
---@param problem string
---@param ... any
---@return any never
local function refuse(past, problem, ...)
  return failure.raise("usage", "cannot continue run %s: %s", past.id, problem:format(...))
end

---@param past agentrun.PastRun
---@return agentrun.Handover
local function read_handover(past)
  local left, message = handover.read(past)
  local anew = ANEW:format(past.runtime)
  if past.status == "running" then
    return refuse(past, "it is still going; wait for it, or stop it")
  elseif message then
    return refuse(past, "%s", message)
  elseif not left and past.status == "killed" then
    return refuse(past, "it was killed before its transcript was saved; %s", anew)
  elseif not left then
    return refuse(past, "the agentrun that recorded it kept no transcripts; %s", anew)
  elseif not left.can_resume then
    return refuse(past, "%s cannot resume a session; %s", past.runtime, anew)
  elseif not left.session_id then
    return refuse(past, "no transcript of it was saved; %s", anew)
  elseif not files.is_folder(past.cwd) then
    return refuse(past, "its workdir %s is gone", past.cwd)
  end
  return left
end

--- The work of a run that has continued this one in place would pass for the user's own.
---@param past agentrun.PastRun
function continuation.refuse_overtaken(past)
  for _, id in ipairs(history.recorded_ids()) do
    local other = history.read(id)
    if other and other.continues == past.id and not undos.is_undone(other.folder) then
      refuse(past, "run %s has continued it; continue that one, or undo it first", id)
    end
  end
end

--- So would work that has not passed and is applied, as a race's winner under review is.
---@param past agentrun.PastRun
local function refuse_applied(past)
  local applied = applications.last_applied(past.id, origin.root(past))
  if applied and applied.status ~= "finished" then
    local problem = "run %s did not pass, and is applied here; first run agentrun undo %s"
    refuse(past, problem, applied.id, applied.id)
  end
end

---@param earlier agentrun.Earlier
---@param request agentrun.Request
local function expect_withheld(earlier, request)
  for _, key in ipairs(earlier.withheld) do
    local option = options.by_key[key]
    if not (request.given[key] or not option and request.args[1]) then
      local what = option and "its " .. option.flag or "what followed --"
      refuse(earlier.past, "%s held a secret, and so was not recorded; give it again", what)
    end
  end
end

--- The earlier variables, but for those that are given again.
---@param earlier string[]
---@param typed string[]
---@return string[]
local function other_variables(earlier, typed)
  return tables.collect(earlier, function(old)
    return not tables.find(typed, function(new)
      return new:match("^[^=]*") == old:match("^[^=]*")
    end) and old
  end)
end

---@param earlier agentrun.Earlier
---@param typed table<string, any>
---@return table<string, any>
local function merge_options(earlier, typed)
  local given = tables.merge(earlier.given, typed)
  for _, option in ipairs(options.list) do
    local old, new = earlier.given[option.key], typed[option.key]
    if old and new and option.list and not REPLACING[option.key] then
      old = option.type == "variable" and other_variables(old, new) or old
      given[option.key] = tables.unique(tables.concat(old, new))
    end
  end
  if typed.interactive or typed.has_terminal and not (typed.prompt or typed.prompt_file) then
    for _, key in ipairs(FOR_UNATTENDED) do
      given[key] = typed[key]
    end
  end
  given.cwd, given.branch = earlier.past.cwd, typed.branch or earlier.past.branch
  if earlier.place ~= "workdir" then
    given[earlier.place] = true
  end
  return given
end

--- With a runtime, as in `agentrun claude -c`, that is its newest run in which anything was said.
---@param request agentrun.Request
---@return agentrun.PastRun
local function find_past(request)
  for _, key in ipairs(SETTLED) do
    if request.given[key] then
      failure.raise("usage", "--continue takes no %s; leave it out", options.by_key[key].flag)
    end
  end
  local name = request.runtime and (runtimes.full_name(request.runtime, {}) or request.runtime)
  local function fits(past)
    return not name
      or past.runtime == name
        and (history.needs_rescue(past) or (handover.read(past) or {}).session_id ~= nil)
  end
  local past, problem = origin.find(request.id, host.cwd, fits)
  if not past and name then
    problem = ("there is no conversation with %s to continue here; leave out -c"):format(name)
  elseif past and history.needs_rescue(past) then
    past, problem = rescue(past)
  end
  return (failure.unless("usage", past, problem))
end

--- The newest run here whose record holds a runtime's session.
---@param session_id string
---@return string? run_id
function continuation.holder_of(session_id)
  local past = origin.find(nil, host.cwd, function(other)
    local left = handover.read(other)
    return left ~= nil and left.session_id == session_id and not left.session_dir
  end)
  return past and past.id
end

--- Raises a failure if the run cannot be continued.
---@param request agentrun.Request its `id` names the run; by default this project's newest
---@return agentrun.Request
function continuation.request(request)
  local past = find_past(request)
  local earlier = tables.merge(read_handover(past), { past = past }) --[[@as agentrun.Earlier]]
  if earlier.place == "workdir" then
    continuation.refuse_overtaken(past)
  elseif past.has_leak then
    local problem = "it wrote a secret into its changes; read agentrun diff %s, then %s"
    refuse(past, problem, past.id, ANEW:format(past.runtime))
  elseif earlier.place == "copy" and not origin.patch(past) then
    local remedy = past.continues and "continue run " .. past.continues or ANEW:format(past.runtime)
    refuse(past, "it ended before its changes were measured; %s", remedy)
  elseif not past.base then
    refuse_applied(past)
  end
  expect_withheld(earlier, request)
  local given = merge_options(earlier, request.given)
  return tables.merge(request, {
    earlier = earlier,
    runtime = past.runtime,
    given = given,
    branch_from = past.base,
    branch_tip = given.branch == past.branch and (past.commit or past.tip) or nil,
    args = request.args[1] and request.args or earlier.args,
  })
end

--- Under --wait, returns once the earlier run's usage limit has reset.
---@param run agentrun.RunState
function continuation.await_reset(run)
  local earlier = run.request.wait and not run.config.values.dry_run and run.request.earlier
  local resets_at = earlier and math.tointeger(earlier.resets_at) or 0
  if resets_at > os.time() + MAX_WAIT_DAYS * 86400 then
    local message = "--wait waits at most %d days, and the limit resets at %s; continue then"
    failure.raise("usage", message, MAX_WAIT_DAYS, time.utc(resets_at))
  elseif resets_at > os.time() then
    console.err(
      ("agentrun: waiting for the usage limit to reset at %s\n"):format(time.utc(resets_at))
    )
  end
  -- A timer stands still while the machine sleeps, so the clock is read again and again.
  while resets_at > os.time() do
    run.stop.halted:within(1000)
    run.stop:check()
  end
end

--- Rejects settings that would move the work, since its earlier part would not be judged there.
---@param earlier agentrun.Earlier
---@param config agentrun.Configuration
function continuation.check(earlier, config)
  local place = handover.place(config)
  if place ~= earlier.place then
    local key = config.values.branch and "branch" or place
    local asker, anew =
      layer.place(config.settings:origin(key), key), ANEW:format(earlier.past.runtime)
    refuse(earlier.past, "it ran without %s; remove that, or %s", asker, anew)
  end
end

return continuation
