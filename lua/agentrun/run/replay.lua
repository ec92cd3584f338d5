-- Judges a recording again, with today's scripts and no sandbox.

local access = require("agentrun.verdict.access")
local agent = require("agentrun.run.agent")
local announce = require("agentrun.run.announce")
local async = require("agentrun.base.async")
local budget = require("agentrun.run.budget")
local console = require("agentrun.base.console")
local ending = require("agentrun.run.ending")
local events = require("agentrun.events")
local failure = require("agentrun.base.failure")
local feeds = require("agentrun.run.feed")
local files = require("agentrun.base.files")
local fs = require("agentrun.core.fs")
local json = require("agentrun.core.json")
local judge = require("agentrun.verdict.judge")
local judging = require("agentrun.run.judging")
local outputs = require("agentrun.run.outputs")
local policies = require("agentrun.verdict.policies")
local recorded_patch = require("agentrun.run.recorded_patch")
local recordings = require("agentrun.run.recording")
local runtimes = require("agentrun.runtime")
local scopes = require("agentrun.run.scope")
local stream = require("agentrun.base.stream")
local tables = require("agentrun.base.tables")

---@param run agentrun.RunState
---@param name string
---@return agentrun.Stream
local function open_recording(run, name)
  local descriptor = console.STDIN
  if name ~= "-" then
    local file, message = io.open(name, "rb")
    local problem = message or name .. ": it is a folder"
    failure.unless("usage", file and not files.is_folder(name), "cannot read " .. problem)
    descriptor = fs.descriptor(run.closers:own(assert(file)))
  end
  local recording = run.closers:own(stream.borrow(descriptor))
  async.spawn(function()
    run.stop.interrupted:await()
    recording:close()
  end)
  return recording
end

---@param runtime agentrun.Runtime
---@param name? string
local function choose_protocol(runtime, name)
  if name and name ~= runtime.adapter.protocol then
    runtimes.use_two_way(runtime)
    local problem = ("--protocol: %s does not speak %s"):format(runtime.name, name)
    failure.unless("usage", name == runtime.adapter.protocol, problem)
  end
end

--- What is to be replayed.
---@class agentrun.ReplaySource
---@field file string
---@field runtime? string whose output the file holds; nil if it holds events
---@field diff? string a file with the run's patch
---@field protocol? string
---@field exit_code? integer the runtime's; nil if a signal ended it

---@param run agentrun.RunState
---@param source agentrun.ReplaySource
---@param changes? agentrun.Change[] a runtime's output does not tell them
local function replay_output(run, source, changes)
  local runtime, file = runtimes.find(assert(source.runtime), run.config.layers), source.file
  choose_protocol(runtime, source.protocol)
  runtimes.check(runtime, run.config.settings, { "map" })
  run.budget = budget.open(run, runtime)
  run.may_give_up = true -- The output does not say whether its run had checks.
  local recording, feed = open_recording(run, file), feeds.open(run, runtime)

  local function next_chunk()
    return recording:read()
  end
  if not (runtime.adapter.map_line or runtime.handles.map_line) then
    next_chunk = recordings.chunks(recording, file)
  end
  local chunk = next_chunk()
  announce.start(run, { runtime = runtime.name, protocol = runtime.adapter.protocol })
  while chunk do
    feed:push(chunk)
    run.log:wait_for_output(run.stop.interrupted)
    chunk = next_chunk()
  end
  feed:finish()
  feed:exited({ code = source.exit_code, stderr = "" })
  agent.judge(run, { exit_code = source.exit_code }, run.budget:crossed())
  if changes then
    local listed = tables.collect(changes, function(change)
      return events.part("change", change)
    end)
    run.log:emit("changes", { files = json.array(listed) })
  end
end

--- A policy that needs what a replay lacks keeps its recorded result, as a check does.
---@param run agentrun.RunState
---@param policy agentrun.OwnedPolicy
---@param earlier agentrun.Event[] the recorded policies' results
---@param message string what it has raised
---@return table?
local function recorded_answer(run, policy, earlier, message)
  local named = tables.collect(earlier, function(event)
    return event.name == policy.name and event
  end) --[[@as table[] ]]
  local result = tables.find(named, function(event)
    return not event.passed
  end) or named[1]
  if result then
    local notice = "%s keeps its recorded result: %s"
    run.log:notice("warning", "replay", notice:format(policy.name, message))
  end
  return result
end

--- What a replay has to go on.
---@class agentrun.ReplayKnowledge
---@field file string
---@field patch? string
---@field recorded? agentrun.Replayed once a file of events is read to its end
---@field has_lacked? boolean a script has asked for what is not there

--- Is read only for a script that asks.
---@param run agentrun.RunState
---@param known agentrun.ReplayKnowledge
---@return string?
local function patch_of(run, known)
  if known.recorded and not known.patch then
    local name = recorded_patch.find(known.file, known.recorded.run_id)
    if name then
      known.patch = recorded_patch.read(name).text
    elseif known.recorded.has_changes and not run.ledger.run.changes[1] then
      known.patch = ""
    end
  end
  return known.patch
end

---@param run agentrun.RunState
---@param rules agentrun.OwnedPolicy[]
---@param known agentrun.ReplayKnowledge
local function apply_policies(run, rules, known)
  for _, policy in ipairs(rules) do
    known.has_lacked = false
    function policy.recover(message)
      if known.has_lacked and known.recorded then
        return recorded_answer(run, policy, known.recorded.policies, message)
      end
    end
    judge.apply_policies(judging.case(run), { policy })
  end
end

---@param run agentrun.RunState
---@param choose fun(request: agentrun.Request): agentrun.ReplaySource
local function replay(run, choose)
  outputs.set_old_aside(run)
  run:configure()
  outputs.open(run)
  local rules = policies.load(run.config.settings, run.workers:starter())
  local source = choose(run.request)
  local given = source.diff and recorded_patch.read(source.diff)
  ---@type agentrun.ReplayKnowledge
  local known = { file = source.file, patch = given and given.text }
  run.workers:offer(access.replayed(function()
    return patch_of(run, known)
  end, function()
    known.has_lacked = true
  end))

  if source.runtime then
    replay_output(run, source, given and given.changes)
  else
    known.recorded = recordings.replay(run, open_recording(run, source.file), source.file)
    if given then
      recorded_patch.expect_all(assert(source.diff), given.changes, run.ledger.run.changes)
    end
  end
  run.publisher:settle()
  if not run.stop.halted.done then
    apply_policies(run, rules, known)
  end
  judging.apply_hooks(run)
end

---@param request agentrun.Request
---@param choose fun(request: agentrun.Request): agentrun.ReplaySource
---@return integer exit_code
return function(request, choose)
  local run = scopes.new(request) --[[@as agentrun.RunState]]
  run:attempt(replay, run, choose)
  return ending.conclude(run)
end
