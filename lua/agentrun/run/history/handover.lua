-- What a run leaves in its record for `agentrun continue`: where its transcript is, and the part of
-- its command line that outlasts one prompt. Files are read, and trusted, anew.

local drafting = require("agentrun.run.drafting")
local exact_json = require("agentrun.project.exact_json")
local files = require("agentrun.base.files")
local options = require("agentrun.config.options")
local path = require("agentrun.base.path")
local record = require("agentrun.base.record")
local secrets = require("agentrun.base.text.secrets")
local tables = require("agentrun.base.tables")
local values = require("agentrun.config.values")

local handover = {}

local VERSION = 1
local FILE = "continue.json"

--- Stands for what followed `--` among the keys.
handover.ARGS = "--"

-- stylua: ignore
local FOR_ONE_RUN = tables.set({
  "prompt", "prompt_file", "image", "session_dir", "resume", "cwd", "trust_config",
  "format", "report", "patch", "raw", "dry_run", "debug", "interactive",
})

local IS_PATH = { path = true, pattern = true }

---@alias agentrun.Place "workdir"|"copy"|"read_only"

---@class agentrun.Handover
---@field place agentrun.Place
---@field given table<string, any> as in a request, with whole paths
---@field args string[]
---@field withheld string[] the keys that are left out, since they held a secret
---@field session_dir? string if the transcript is not in the record
---@field session_id? string
---@field resets_at? integer when the usage limit that stopped it ends, in seconds since 1970
---@field can_resume boolean

---@param config agentrun.Configuration
---@return agentrun.Place
function handover.place(config)
  return config.values.copy and "copy" or config.values.read_only and "read_only" or "workdir"
end

--- A typed value as it may be stored. Of a secret variable that is the name.
---@param run agentrun.RunState
---@param option agentrun.Option
---@param typed any
---@return any
local function storable(run, option, typed)
  if IS_PATH[option.type] then
    return (values.parse[option.type](typed, run.config.command_line))
  elseif option.type == "variable" then
    local name, value = typed:match("^([^=]*)=(.*)$")
    local is_secret = name
      and (secrets.looks_secret(name, value) or run.redactor:blot(value) ~= value)
    return is_secret and name or typed
  end
  return typed
end

---@param run agentrun.RunState
---@param words any[]
---@return boolean
local function holds_secret(run, words)
  return nil
    ~= tables.find(words, function(word)
      return type(word) == "string" and (run.redactor:blot(word) ~= word or secrets.find(word))
    end)
end

---@param run agentrun.RunState
---@return table<string, any> given
---@return string[] withheld
local function lasting_options(run)
  local given, withheld = {}, {}
  for _, option in ipairs(options.list) do
    local typed = not FOR_ONE_RUN[option.key] and run.request.given[option.key]
    local stored = tables.collect(option.list and typed or { typed or nil }, function(item)
      return storable(run, option, item)
    end)
    if holds_secret(run, stored) then
      table.insert(withheld, option.key)
    elseif typed then
      given[option.key] = option.list and stored or stored[1]
    end
  end
  given.revision = drafting.selection(run.config).revision
  return given, withheld
end

---@param run agentrun.RunState
---@param job agentrun.Job
---@return agentrun.Handover
function handover.of(run, job)
  local given, withheld = lasting_options(run)
  local args = run.request.args
  if holds_secret(run, args) then
    args, withheld[#withheld + 1] = {}, handover.ARGS
  end
  return {
    place = handover.place(run.config),
    given = given,
    args = args,
    withheld = withheld,
    session_dir = job.transcript and job.transcript:outside_folder(),
    session_id = run.ledger.session_id,
    resets_at = run.findings.agent and run.findings.agent.resets_at,
    can_resume = (job.runtime.adapter.supports or {}).resume == true,
  }
end

---@param run_folder string
---@param left agentrun.Handover
---@return true?, string?
function handover.write(run_folder, left)
  local text = exact_json.encode(tables.merge(left, { version = VERSION }))
  return files.write_atomic(path.join(run_folder, FILE), text .. "\n")
end

--- Gives nothing at all if the run has left none.
---@param past agentrun.PastRun
---@return agentrun.Handover?, string?
function handover.read(past)
  local name = path.join(past.folder, FILE)
  local text = files.read(name)
  if not text then
    return nil
  end
  local read = exact_json.decode(text) or {}
  local is_known, message = record.check(name, read.version, VERSION)
  return is_known and read, --[[@as agentrun.Handover]]
    message
end

return handover
