-- What an agent is to do, as far as it can be settled before the sandbox opens.

local continuation = require("agentrun.run.continuation")
local environment = require("agentrun.config.environment")
local inputs = require("agentrun.run.inputs")
local launch = require("agentrun.run.launch")
local lazy_require = require("agentrun.base.lazy_require")
local modes = require("agentrun.run.conversation.mode")
local runtimes = require("agentrun.runtime")
local task = require("agentrun.run.task")
local transcripts = require("agentrun.run.transcripts")
local way_out = require("agentrun.verdict.way_out")

local screen_session = lazy_require("agentrun.run.screen.session")

local job = {}

---@class agentrun.Job
---@field runtime agentrun.Runtime
---@field executable? string
---@field login? agentrun.Login
---@field prompt string
---@field images { name: string, media_type: string, bytes: string }[]
---@field mode? agentrun.ConversationMode if it is a conversation
---@field transcript? agentrun.Transcript
---@field inputs agentrun.Inputs
---@field context? agentrun.Context from the first launch on
---@field resume? string the id of the runtime's transcript to go on with
---@field keep_session? boolean
---@field needs_session? boolean it is not kept just in case
---@field way_out? string tells the agent that it may give up

--- A conversation's first prompt may come later, and then a word stands in for it in `start.argv`.
---@param run agentrun.RunState
---@return string
local function first_prompt(run)
  local request = run.request
  local values = run.config.values
  if values.interactive and not (values.prompt or values.prompt_file) then
    return ""
  elseif request.input and not (request.given.prompt or request.given.prompt_file) then
    return "(a conversation)"
  end
  return task.prompt(run.config, run.stop)
end

--- Rejects a job that the runtime cannot do.
---@param run agentrun.RunState
---@param runtime agentrun.Runtime
---@return agentrun.Job
function job.read(run, runtime)
  local config = run.config
  runtimes.settle_model(runtime, config)
  local read = { runtime = runtime }
  if config.values.interactive then
    screen_session.check(run, runtime)
  else
    read.mode = modes.settle(config, run.request.input, runtime)
  end
  runtimes.check(runtime, config.settings, { "command", "map" })
  if run.request.earlier then
    continuation.check(run.request.earlier, config)
  end
  read.transcript = transcripts.open(run, runtime)
  read.resume = read.transcript and read.transcript.resumed
  read.prompt, read.images = first_prompt(run), task.images(config)
  read.inputs = inputs.read(run)
  run.may_give_up = config.settings.entries.checks[1] ~= nil and not config.values.interactive
  read.way_out = run.may_give_up and way_out.offer(read.inputs.schema ~= nil) or nil
  read.needs_session = (config.values.session_dir or read.resume) ~= nil
    or (config.values.attempts or 1) > 1
  read.keep_session = read.needs_session or read.transcript ~= nil
  read.executable =
    launch.find_executable(runtime.adapter, environment.search_path(config), config.settings)
  return read
end

--- Saves what a later run needs in order to go on. Only a session that is saved keeps its id.
---@param run agentrun.RunState
---@param done agentrun.Job
function job.conclude(run, done)
  local id = run.ledger.session_id
  run.ledger.session_id = done.transcript and done.transcript:save(id, run.log)
  if run.history then
    run.history:hand_over(done)
  end
end

return job
