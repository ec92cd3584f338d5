-- Builds the `run` that policies and hooks see, from the events.

local change_list = require("agentrun.events.change_list")
local lazy_require = require("agentrun.base.lazy_require")
local usage = require("agentrun.events.usage")

local schema = lazy_require("agentrun.events.schema")

local summary = {}

---@class agentrun.Run
---@field tool_pages? agentrun.ToolPages only in the supervisor

--- The tools that have started and not ended, by id, for each run that keeps its tools.
---@type table<agentrun.Run, table<string, agentrun.Tool>>
local open_tools = setmetatable({}, { __mode = "k" })

---@return agentrun.Run
function summary.new()
  return {
    answered = false,
    stderr = "",
    duration_ms = 0,
    usage = usage.new(),
    tools = {},
    network = {},
    changes = {},
    ignored_changes = {},
    checks = {},
    tests = {},
    checks_passed = false,
  }
end

--- The list of tools grows with the run, so it is kept only for somebody who will look.
---@param run agentrun.Run
---@param pages? agentrun.ToolPages takes them in place of `run.tools`
---@return agentrun.Run
function summary.keep_tools(run, pages)
  open_tools[run], run.tool_pages = {}, pages
  return run
end

---@type table<string, fun(run: agentrun.Run, event: agentrun.Event)>
local ADD = {}

function ADD.start(run, event)
  run.runtime = event.runtime
end

--- A later prompt begins another attempt, which is checked anew.
function ADD.prompt(run, event)
  run.prompt, run.checks, run.checks_passed = run.prompt or event.text, {}, false
  run.evidence, run.tests = nil, {}
end

function ADD.text(run, event)
  if not event.parent and not run.answered then
    run.result = event.text
  end
end

function ADD.tool_start(run, event)
  if open_tools[run] then
    local tool = {
      id = event.id,
      parent = event.parent,
      name = event.name,
      kind = event.kind or "other",
      summary = event.summary,
      input = event.input,
    }
    open_tools[run][event.id] = tool
    if run.tool_pages then
      run.tool_pages:started(tool)
    else
      table.insert(run.tools, tool)
    end
  end
end

function ADD.tool(run, event)
  local tool = open_tools[run] and open_tools[run][event.id]
  if tool then
    tool.denied, tool.error = event.denied, event.error
    tool.output, tool.duration_ms = event.output, event.duration_ms
    open_tools[run][event.id] = nil
    if run.tool_pages then
      run.tool_pages:ended(tool)
    end
  end
end

function ADD.usage(run, event)
  usage.add(run.usage, event --[[@as agentrun.Counts]], event.model)
end

function ADD.changes(run, event)
  run.changes, run.ignored_changes = change_list.split(event.files)
end

function ADD.check(run, event)
  if event.kind == "setup" then
    return
  end
  table.insert(run.checks, {
    name = event.name,
    kind = event.kind,
    passed = event.passed,
    detail = event.detail,
    duration_ms = event.duration_ms,
  })
  local any_command, all_passed = false, true
  for _, check in ipairs(run.checks) do
    any_command, all_passed = any_command or check.kind ~= "policy", all_passed and check.passed
  end
  run.checks_passed = any_command and all_passed
end

function ADD.tests(run, event)
  run.tests = event.tests
  run.evidence = {
    summary = event.summary,
    evidence = event.evidence,
    counts = event.counts,
    tests = event.tests,
    files = event.files,
    accepted = event.accepted,
  }
end

function ADD.delivery(run, event)
  run.delivery = {
    branch = event.branch,
    commit = event.commit,
    base = event.base,
    commits = event.commits,
    kept_commits = event.kept_commits,
    signed = event.signed,
  }
end

ADD["end"] = function(run, event)
  run.result, run.exit_code, run.usage = event.result, event.exit_code, event.usage or run.usage
  run.duration_ms = event.duration_ms
end

---@param run agentrun.Run
---@param event agentrun.Event
function summary.add(run, event)
  local add = ADD[event.type]
  if add then
    return add(run, event)
  end
  local row = schema.row(event.type)
  if row.listed_in then
    local item = {}
    for _, field in ipairs(row.fields) do
      item[field.name] = event[field.name]
    end
    run[row.listed_in] = run[row.listed_in] or {}
    table.insert(run[row.listed_in], item)
  end
end

return summary
