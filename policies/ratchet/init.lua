local arguments = require("agentrun.policy.arguments")
local number_in = require("agentrun.policies.ratchet.number")
local silencers = require("agentrun.policies.ratchet.silencers")
local usual_tools = require("agentrun.policies.ratchet.tools")

local SIGNS = { lower = 1, higher = -1 }

--- grep exits 1 when it counts nothing, which would hide how the command before it has ended.
local CALM_GREP = 'grep() { command grep "$@" || [ $? = 1 ]; }\n'

--- The other searches, and their exit codes for no match, alone and under xargs.
local SEARCHES = { "git grep", "xargs[^|]*grep", "[ef]grep", "%f[%w]rg%s" }
local NOTHING_FOUND = { [1] = true, [123] = true }

--- What is left of a failure whose exit code a script or a `$(…)` has dropped.
local MISSING = {
  ": not found",
  "command not found",
  "No such file",
  "No module named",
  "Cannot find module",
}

---@class agentrun.Ratchet
---@field run string a shell command that prints the number
---@field better? "lower"|"higher" lower by default
---@field name? string what the number is, such as "warnings"
---@field measured_by? string|string[] globs of the files that decide how it is measured

---@param text string
---@param patterns string[]
---@return boolean
local function mentions_any(text, patterns)
  for _, pattern in ipairs(patterns) do
    if text:find(pattern) then
      return true
    end
  end
  return false
end

--- Whether a failure is only that of a search that has found nothing.
---@param command string
---@param result agentrun.ExecResult
---@return boolean
local function has_found_nothing(command, result)
  local is_search = not command:find("|") or mentions_any(command, SEARCHES)
  return NOTHING_FOUND[result.exit_code] == true
    and is_search
    and result.stderr == ""
    and not command:find("2>")
end

--- A linter may fail for as long as it finds something. Any other failure may be why the number is
--- low, and a 0 from a command that fails is no measurement, even if it failed before too.
---@param command string
---@param result agentrun.ExecResult
---@param old_code? integer
---@return number?, string?
local function new_number(command, result, old_code)
  local number, problem = number_in(result)
  local code = result.exit_code
  if number == 0 then
    local has_failed = code ~= 0 and not has_found_nothing(command, result)
    if has_failed or mentions_any(result.stderr, MISSING) then
      local fault = "it exited with code %d and measured nothing\n%s"
      return nil, fault:format(code, result.stderr:sub(-300))
    end
  elseif number and code ~= 0 and code ~= old_code then
    return number, ("it exited with code %d, and with %d before"):format(code, old_code)
  end
  return number, problem
end

---@param run agentrun.Run
---@param is_tool fun(change: agentrun.Change): boolean
---@return string[]
local function changed_tools(run, is_tool)
  local paths = {}
  for _, changes in ipairs({ run.changes, run.ignored_changes }) do
    for _, change in ipairs(changes) do
      paths[#paths + 1] = is_tool(change) and change.path or nil
    end
  end
  return paths
end

---@param ratchet agentrun.Ratchet
---@param before agentrun.ExecResult
---@param after agentrun.ExecResult
---@param where string how they were measured, if not as delivered
---@return boolean, string?
local function compare(ratchet, before, after, where)
  local subject, old, problem = ("`%s`"):format(ratchet.run), number_in(before)
  if not old then
    -- No further attempt of the agent's could mend this.
    error(("ratchet: %s gives no number on the old tree%s: %s"):format(subject, where, problem), 0)
  end
  local new, fault = new_number(ratchet.run, after, before.exit_code)
  if new and (new - old) * SIGNS[ratchet.better or "lower"] > 0 then
    local worse = "%s got worse%s: from %.14g to %.14g"
    return false, worse:format(ratchet.name or subject, where, old, new)
  end
  return not fault, fault and ("%s gives no number%s: %s"):format(subject, where, fault)
end

--- A number must not hold only because a warning was switched off, or the script was edited.
---@param run agentrun.Run
---@param ratchet agentrun.Ratchet
---@param is_tool fun(change: agentrun.Change): boolean
---@return boolean, string?
local function check(run, ratchet, is_tool)
  local command, tools = CALM_GREP .. ratchet.run, changed_tools(run, is_tool)
  local function measure(script, without)
    return run:exec(script, { strict = true, without = without })
  end
  local before = run.before:exec(command, { strict = true })
  local has_held, detail = compare(ratchet, before, measure(command), "")
  if has_held and tools[1] then
    local named = table.concat(tools, ", ", 1, math.min(#tools, 3)) .. (tools[4] and ", …" or "")
    local where = " without the changes to " .. named
    has_held, detail = compare(ratchet, before, measure(command, tools), where)
  end
  local silenced = has_held and silencers.changed_files(run) or {}
  if silenced[1] then
    -- They are disarmed on the old tree too, so that one may move.
    local script = silencers.disarming(silenced) .. command
    local old, new = measure(script, { "/" }), measure(script, tools)
    return compare(ratchet, old, new, " without the comments that silence it")
  end
  return has_held, detail
end

--- Fails a run after which a command prints a worse number than it did on the old tree.
---@param given string|agentrun.Ratchet the command, if lower is better
---@return agentrun.Policy
return function(given, ...)
  arguments.no_more("ratchet", ...)
  local ratchet = type(given) == "table" and given or { run = given }
  arguments.fields("ratchet", ratchet, { "run", "better", "name" }, { "measured_by" })
  if not ratchet.run then
    error("ratchet: expected a command that prints a number", 2)
  elseif not SIGNS[ratchet.better or "lower"] then
    error(("ratchet: better is 'lower' or 'higher', not '%s'"):format(ratchet.better), 2)
  end
  local is_tool = usual_tools(ratchet.run)
  if ratchet.measured_by then
    local is_named = arguments.paths("ratchet", ratchet.measured_by)
    function is_tool(change)
      return is_named(change.path)
    end
  end

  return {
    name = "ratchet",
    check = function(run)
      return check(run, ratchet, is_tool)
    end,
  }
end
