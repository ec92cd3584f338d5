-- Lets a team test its policies with busted in a plain Lua 5.4, with no agent and no sandbox.
-- Require it before any other module of agentrun's: it makes them loadable.

local testing = {}

--- For what the executable does in C.
local STAND_INS = {
  ["agentrun.core.json"] = "verdict.policy.plain_json",
  ["agentrun.core.text"] = "verdict.policy.plain_text",
}

--- Finds what the executable has built in, where policies/ lies beside lua/.
---@param folder string the one that holds this file
---@return fun(name: string): function?, string?
local function checkout_searcher(folder)
  local templates = folder
    .. table.concat(
      { "?/init.lua", "?.lua", "../../?/init.lua", "../../?.lua", "../api/agentrun/?.lua" },
      ";" .. folder
    )
  return function(name)
    local inner = STAND_INS[name] or name:match("^agentrun%.(.+)")
    local file = inner and package.searchpath(inner, templates)
    return file and assert(loadfile(file)), file
  end
end

local own_file = select(2, ...)
if own_file and own_file:find("testing%.lua$") then
  table.insert(package.searchers, checkout_searcher((own_file:gsub("testing%.lua$", ""))))
end

local change_list = require("agentrun.events.change_list")
local encoding = require("agentrun.base.text.encoding")
local json = require("agentrun.core.json")
local made_up_run = require("agentrun.verdict.policy.made_up_run")
local policies = require("agentrun.policies")
local tables = require("agentrun.base.tables")

---@param path string
---@return string? content
---@return string? message
local function read_file(path)
  local file <close>, message = io.open(path, "rb")
  return file and file:read("a"), message
end

testing.run = made_up_run

---@param run table
---@param event agentrun.Event
---@param tools table<string, table> by id
local function record(run, event, tools)
  local kind = event.type
  event.schema, event.type, event.time = nil, nil, nil
  if kind == "start" then
    run.runtime = event.runtime
  elseif kind == "prompt" then
    run.prompt = event.text
  elseif kind == "tool_start" then
    tools[event.id] = event
    table.insert(run.tools, event)
  elseif kind == "tool" then
    for key, value in pairs(tools[event.id] and event or {}) do
      tools[event.id][key] = value
    end
  elseif kind == "network" then
    table.insert(run.network, event)
  elseif kind == "check" then
    table.insert(run.checks, event)
  elseif kind == "changes" then
    run.changes, run.ignored_changes = change_list.split(event.files)
  elseif kind == "end" then
    run.result, run.answered, run.exit_code = event.result, event.result ~= nil, event.exit_code
    run.duration_ms, run.usage = event.duration_ms, event.usage
  end
end

--- The run that a `--format jsonl` recording describes. A recording has no workdir, so `fields`
--- may add `files`, `patch` and `commands` as for `testing.run`.
---@param events string
---@param fields? table
---@return agentrun.FakeRun
function testing.recorded(events, fields)
  local run, tools, number = testing.run(fields), {}, 0
  for line in assert(encoding.decode(events)):gmatch("[^\n]*") do
    number = number + 1
    if line:find("%S") then
      local event = json.decode(line, true)
      if type(event) ~= "table" or not event.schema then
        error(("line %d is not one of agentrun's events"):format(number), 2)
      end
      record(run, event, tools)
    end
  end
  local failed = tables.find(run.checks, function(check)
    return not check.passed
  end)
  run.checks_passed = #run.checks > 0 and not failed
  if not (fields and (fields.patch or fields.files)) then
    -- An empty patch would let a policy pass on changes that it never saw.
    function run.diff()
      error("a recording holds no patch; give `patch` or `files` to testing.recorded", 2)
    end
  end
  return run
end

---@param policy agentrun.Policy|string
---@return agentrun.Policy
local function resolve(policy)
  if type(policy) == "string" then
    return (assert(policies.parse(policy, read_file)))
  end
  return policy
end

--- Applies one policy, which may be spelt as for --policy.
---@param policy agentrun.Policy|string
---@param run agentrun.Run
---@return boolean passed
---@return string? detail only for a failure
function testing.check(policy, run)
  local passed, detail = resolve(policy).check(run)
  if passed then
    return true
  end
  return false, detail or ""
end

--- Applies every policy of a configuration or a profile.
---@param config agentrun.Config
---@param run agentrun.Run
---@return table<string, string> details by the name of each policy that failed
function testing.failures(config, run)
  local failures = {}
  for _, given in ipairs(config.policies or {}) do
    local policy = resolve(given)
    local passed, detail = testing.check(policy, run)
    if not passed then
      local earlier = failures[policy.name]
      failures[policy.name] = earlier and earlier .. "\n" .. detail or detail
    end
  end
  return failures
end

--- Runs an agentrun.lua, unrestricted, with the .agentrun/ folder beside it open to `require`.
---@param path string
---@return agentrun.Config
function testing.load(path)
  local modules = (path:match("^.*/") or "./") .. ".agentrun/"
  package.path = ("%s?.lua;%s?/init.lua;%s"):format(modules, modules, package.path)
  local source = assert(encoding.decode(assert(read_file(path))))
  return assert(load(source, "@" .. path, "t"))()
end

return testing
