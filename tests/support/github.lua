-- As much of GitHub's runner as it takes to carry out action.yml and the steps of a workflow.
--
--   local job = github.job(workspace, { HOME = ..., PATH = ... })
--   local result = job:step({ uses = "./", with = { prompt = "Go." } })
--
-- A result has `code`, `stdout`, `stderr` and `outputs`.
local fs = require("support.fs")
local lyaml = require("lyaml")
local process = require("support.process")
local tables = require("agentrun.base.tables")

local github = {}

function github.action()
  return lyaml.load(fs.read(fs.root .. "/action.yml"))
end

local function look_up(expression, context)
  local value = context
  for name in expression:gmatch("[^.]+") do
    value = assert(value, "unknown: " .. expression)[name]
  end
  return value or ""
end

--- Expressions are only names here, such as `steps.run.outputs.status`.
local function expand(text, context)
  return (
    tostring(text):gsub("%${{%s*(.-)%s*}}", function(expression)
      return look_up(expression, context)
    end)
  )
end

--- Whether a step or job runs. A condition is terms joined by &&: a name, a comparison,
--- startsWith(), always() or !cancelled().
function github.is_due(condition, context, has_failed)
  local holds = true
  condition = (condition or "success()"):gsub("^%${{(.*)}}$", "%1")
  for term in condition:gmatch("%s*([^&]*[^&%s])") do
    local name, text = term:match("^(%S+) == '(.*)'$")
    local subject, prefix = term:match("^startsWith%((%S+), '(.*)'%)$")
    if term == "always()" or term == "!cancelled()" then
      has_failed = false
    elseif name then
      holds = holds and look_up(name, context) == text
    elseif subject then
      holds = holds and look_up(subject, context):sub(1, #prefix) == prefix
    elseif term ~= "success()" then
      holds = holds and look_up(assert(term:match("^[%w._-]+$"), term), context) ~= ""
    end
  end
  return holds and not has_failed
end

local function expand_all(map, context)
  local expanded = {}
  for name, text in pairs(map or {}) do
    expanded[name] = expand(text, context)
  end
  return expanded
end

local function read_outputs(text)
  local outputs, lines = {}, text:gmatch("([^\n]*)\n")
  for line in lines do
    local name, sign, value = line:match("^([%w_-]+)([=<])<?(.*)$")
    if assert(sign, line) == "<" then
      local body = {}
      for inner in lines do
        if inner == value then
          break
        end
        table.insert(body, inner)
      end
      value = table.concat(body, "\n")
    end
    outputs[name] = value
  end
  return outputs
end

local Job = {}
Job.__index = Job

function Job:script(script, env)
  assert(not script:find("${{", 1, true), "a script's text holds an expression: " .. script)
  local files = { GITHUB_OUTPUT = fs.temp_file(""), GITHUB_PATH = fs.temp_file("") }
  local argv = { "bash", "--noprofile", "--norc", "-eo", "pipefail", fs.temp_file(script) }
  local result =
    process.run(argv, { cwd = self.workspace, env = tables.merge(self.env, env, files) })
  for folder in fs.read(files.GITHUB_PATH):gmatch("[^\n]+") do
    self.env.PATH = folder .. ":" .. self.env.PATH
  end
  result.outputs = read_outputs(fs.read(files.GITHUB_OUTPUT))
  return result
end

function Job:action(given, env)
  local action, context = github.action(), { inputs = {}, steps = {} }
  for name in pairs(given) do
    assert(action.inputs[name], "the action has no input " .. name)
  end
  for name, input in pairs(action.inputs) do
    context.inputs[name] = given[name] or input.default and expand(input.default, self.context)
  end
  env = tables.merge(env, { GITHUB_ACTION_PATH = self.action_path })
  local whole = { code = 0, stdout = "", stderr = "", outputs = {} }
  for _, step in ipairs(action.runs.steps) do
    local result = github.is_due(step["if"], context, whole.code ~= 0)
        and self:step(step, context, env)
      or { code = whole.code, stdout = "", stderr = "", outputs = {} }
    context.steps[step.id or ""] = result
    whole.code = whole.code ~= 0 and whole.code or result.code
    whole.stdout, whole.stderr = whole.stdout .. result.stdout, whole.stderr .. result.stderr
  end
  for name, output in pairs(action.outputs) do
    whole.outputs[name] = expand(output.value, context)
  end
  return whole
end

--- Carries out a step. Whichever action it uses is taken to be ours.
function Job:step(step, context, inherited)
  context = context or self.context
  local env = tables.merge(inherited or {}, expand_all(step.env, context))
  local result = step.run and self:script(step.run, env)
    or self:action(expand_all(step.with, context), env)
  context.steps[step.id or ""] = result
  return result
end

function github.job(workspace, env)
  local temp = fs.temp_dir({ summary = "" })
  local runner = { RUNNER_TEMP = temp, GITHUB_STEP_SUMMARY = temp .. "/summary" }
  return setmetatable({
    workspace = workspace,
    action_path = fs.root,
    env = tables.merge(runner, env),
    context = {
      steps = {},
      runner = { temp = temp },
      github = { sha = env.GITHUB_SHA, token = "dummy" },
      secrets = { ANTHROPIC_API_KEY = "dummy" },
    },
  }, Job)
end

return github
