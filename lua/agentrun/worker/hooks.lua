-- Worker methods that call a script's hooks, policies and formats.

local json = require("agentrun.core.json")
local summary = require("agentrun.events.summary")
local tool_calls = require("agentrun.worker.tool_calls")
local with_methods = require("agentrun.worker.methods")

local hooks = {}

--- The run as it goes, for `on_event`; and as it has ended, for policies and `verdict`.
local live, judged

--- Each output of a script's format, by its number.
local views = {}

--- For each event: true to keep it, false to drop it, or the changed one.
---@param context worker.Context
---@param request { handle: integer, events: agentrun.Event[] }
---@return (boolean|table)[]
function hooks.on_event(context, request)
  live = live or with_methods(context, summary.keep_tools(summary.new()))
  local answers = {}
  for index, event in ipairs(request.events) do
    summary.add(live, event)
    context.begin_call()
    local changed = context.functions[request.handle](event, live)
    answers[index] = type(changed) == "table" and changed or changed ~= false
  end
  return answers
end

---@param context worker.Context
---@param request { handle: integer, events: agentrun.Event[], output: integer, view: table }
---@return string
function hooks.render(context, request)
  local view = views[request.output] or { state = {} }
  views[request.output] = view
  for key, value in pairs(request.view) do
    view[key] = value
  end
  local pieces = {}
  for _, event in ipairs(request.events) do
    context.begin_call()
    local text = context.functions[request.handle](event, view)
    if text and type(text) ~= "string" then
      error(("a format must return a string or nothing, not a %s"):format(type(text)), 0)
    end
    pieces[#pieces + 1] = text or nil
  end
  return table.concat(pieces)
end

--- Sets the run that policies see.
---@param context worker.Context
---@param request { fields: table, tool_pages?: integer }
function hooks.set_run(context, request)
  judged = with_methods(context, request.fields)
  if request.tool_pages then
    tool_calls.attach(context, judged, request.tool_pages)
  end
end

--- Brings that run up to date, with its checks so far.
---@param fields table
function hooks.update_run(_, fields)
  for key, value in pairs(fields) do
    judged[key] = value
  end
end

---@param context worker.Context
---@param request { handle: integer }
---@return { passed: boolean, detail: string }
function hooks.check(context, request)
  local passed, detail = context.functions[request.handle](judged)
  passed = passed ~= json.null and passed
  return { passed = not not passed, detail = not passed and detail and tostring(detail) or "" }
end

---@param context worker.Context
---@param request { handle: integer, proposed: agentrun.Verdict }
---@return any
function hooks.verdict(context, request)
  return context.functions[request.handle](judged, request.proposed)
end

---@param context worker.Context
---@param call { handle: integer, request: agentrun.PermissionRequest }
---@return { decision?: "allow"|"deny", message?: string }
function hooks.permission(context, call)
  local decision, message = context.functions[call.handle](call.request)
  if decision ~= nil and decision ~= "allow" and decision ~= "deny" then
    error(('it must return "allow", "deny" or nothing, not %s'):format(tostring(decision)), 0)
  end
  return { decision = decision, message = message and tostring(message) }
end

--- The place in the list of the run that the hook has picked; false for none.
---@param context worker.Context
---@param call { handle: integer, runs: agentrun.Contestant[] }
---@return { place?: integer|false }
function hooks.pick(context, call)
  ---@type table<any, integer|false>
  local places = { [false] = false }
  for place, run in ipairs(call.runs) do
    places[run] = place
  end
  local picked = context.functions[call.handle](call.runs)
  if picked ~= nil and places[picked] == nil then
    error(("it must return one of the runs, false or nothing, not a %s"):format(type(picked)), 0)
  end
  return { place = places[picked] }
end

return hooks
