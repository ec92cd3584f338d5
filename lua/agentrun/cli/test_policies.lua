-- agentrun test-policies: tries the policies and `verdict` hooks on made-up runs.

local cases = require("agentrun.verdict.cases")
local console = require("agentrun.base.console")
local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local host = require("agentrun.base.host")
local layer = require("agentrun.config.layer")
local outcome = require("agentrun.cli.outcome")
local path = require("agentrun.base.path")
local policies = require("agentrun.verdict.policies")
local scopes = require("agentrun.run.scope")
local script = require("agentrun.config.script")
local sources = require("agentrun.config.sources")
local tables = require("agentrun.base.tables")
local terminal = require("agentrun.base.text.terminal")

local CASES = sources.FOLDER .. "/cases.lua"

--- The machine's rules and the user's file would make the result differ from desk to desk.
---@param source agentrun.Layer
---@return boolean
local function is_tested(source)
  return source.is_command_line
    or source.rank == layer.RANK.project
    or source.rank == layer.RANK.rules
end

---@param scope agentrun.Scope
---@return agentrun.PolicyCase[]
local function read_cases(scope)
  local config = scope.config
  local name = path.join(config.own and config.own.folder or config.workdir, CASES)
  if scope.request.file then
    name = path.absolute(scope.request.file, host.cwd)
  end
  local missing = "there is no %s; write one that returns a list of cases, or name another file"
  failure.unless("usage", files.is_file(name), missing:format(name))
  local inside = path.within(name, config.tree.root)
  local source = inside and sources.in_tree(config.tree, name) or sources.file(name)
  local loaded, list = script.evaluate(source, scope.workers:start())
  return cases.read(loaded, list)
end

---@param line string
local function say(line)
  console.out(terminal.clean(line) .. "\n")
end

---@param scope agentrun.Scope
---@return boolean have_passed
local function test(scope)
  local config = scope:configure()
  local rules = tables.collect(
    policies.load(config.settings, scope.workers:starter()),
    function(policy)
      return is_tested(policy.layer) and policy
    end
  )
  local bench = {
    config = tables.merge(config, {
      layers = tables.collect(config.layers, function(source)
        return is_tested(source) and source
      end),
    }),
    policies = rules,
    redactor = scope.redactor,
    interrupted = scope.stop.interrupted,
    offer = function(answerers)
      scope.workers:offer(answerers)
    end,
  }
  local list, wrong = read_cases(scope), 0
  for _, case in ipairs(list) do
    local problems = cases.try(bench, case)
    scope.stop:check()
    say((problems[1] and "FAIL  " or "ok    ") .. case.name)
    for _, problem in ipairs(problems) do
      say("      " .. problem:gsub("\n", "\n      "))
    end
    wrong = wrong + (problems[1] and 1 or 0)
  end
  say(("%d of %d cases got their verdict"):format(#list - wrong, #list))
  return wrong == 0
end

---@param request agentrun.Request
---@return integer
return function(request)
  local scope = scopes.new(request)
  local completed, have_passed = scope:attempt(test, scope)
  if not completed then
    return scope:leave(outcome(scope))
  end
  return scope:leave(have_passed and 0 or 1)
end
