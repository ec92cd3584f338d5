-- agentrun exec: any command, in the sandbox that an agent would get.

local failure = require("agentrun.base.failure")
local layer = require("agentrun.config.layer")
local lazy_require = require("agentrun.base.lazy_require")
local refusals = require("agentrun.run.refusals")
local run_plain = require("agentrun.run.plain")
local scopes = require("agentrun.run.scope")
local tables = require("agentrun.base.tables")

local conduct = lazy_require("agentrun.run")

local TIMED_OUT, REFUSED = 124, 125

--- These judge or describe a run, and a command whose streams pass through is not one.
local NEED_FORMAT =
  { "setup", "setup_host", "checks", "clean_checks", "hidden_tests", "policies", "patch", "report" }

---@param request agentrun.Request
---@return string[]
local function command_of(request)
  local argv = tables.concat(request.words, request.args)
  return (failure.unless("usage", argv[1] and argv, "there is no command; put one after --"))
end

---@param scope agentrun.Scope
---@return integer
local function pass_through(scope)
  local command_line = scope:configure().command_line
  for _, key in ipairs(NEED_FORMAT) do
    if command_line.values[key] then
      layer.reject(command_line, key, "exec takes this only together with --format")
    end
  end
  return run_plain(scope, command_of(scope.request))
end

---@param request agentrun.Request
---@return integer
return function(request)
  if request.given.format then
    return conduct(request, function()
      return { argv = command_of(request) }
    end)
  end
  local scope = scopes.new(request)
  local exit_code = REFUSED
  scope:attempt(function()
    exit_code = pass_through(scope)
  end)
  refusals.tell(scope)

  local decided = scope.findings:decide()
  if decided.status == "interrupted" then
    exit_code = decided.exit_code
  elseif decided.status ~= "finished" then
    scope.log:stderr(("agentrun: %s\n"):format(decided.detail))
    exit_code = decided.status == "timeout" and TIMED_OUT or REFUSED
  end
  return scope:leave(exit_code)
end
