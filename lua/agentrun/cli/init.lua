-- The command line: picks the command, and turns what it returns or raises into an exit code.

local async = require("agentrun.base.async")
local commands = require("agentrun.cli.commands")
local console = require("agentrun.base.console")
local failure = require("agentrun.base.failure")
local host = require("agentrun.base.host")
local lazy_require = require("agentrun.base.lazy_require")
local output = require("agentrun.core.output")
local parse = require("agentrun.cli.parse")
local system = require("agentrun.core.system")
local tables = require("agentrun.base.tables")
local workers = require("agentrun.worker.client")

local terminal = lazy_require("agentrun.base.text.terminal")

local FAILED, REJECTED = 1, 2
local MAX_HELP_COLUMNS = 100

local OVERVIEW = [[
Run a coding agent in a sandbox, and get one event stream and a verdict.

Usage: agentrun RUNTIME [options] [-- ARGS...]
       agentrun COMMAND [options]

Runtimes: %s, or an adapter from agentrun.lua

Commands:
%s
Example:
   agentrun claude-code --prompt "Fix the failing test" --check "make test"

agentrun run --help lists a run's options, and so does --help after any command.
]]

local VERBS = [[
Usage: agentrun %s

%s

Verbs:
%s
--help after a verb lists its options.
]]

---@param list agentrun.CommandSpec[]
---@return string
local function summaries(list)
  return table.concat(tables.collect(list, function(command)
    local row = ("   %-12s %s\n"):format(command.word or command.name, command.summary)
    return not command.is_hidden and row
  end))
end

---@return string
local function overview()
  return OVERVIEW:format(table.concat(require("agentrun.adapters"), ", "), summaries(commands))
end

--- The command that a verb chooses. Without one, the help is printed.
---@param parent agentrun.CommandSpec
---@param word? string
---@return agentrun.CommandSpec?
local function choose_verb(parent, word)
  local verbs = require(parent.verbs)
  if not word or word == "-h" or word == "--help" then
    (word and console.out or console.err)(
      VERBS:format(parent.usage, parent.summary, summaries(verbs))
    )
    return nil
  end
  local problem = "%s has no verb %s; see agentrun %s --help"
  return tables.find(verbs, function(verb)
    return verb.word == word
  end) or error(failure.new("usage", problem:format(parent.name, word, parent.name)))
end

---@param words string[]
---@return integer
local function dispatch(words)
  local first = words[1]
  if not first then
    console.err(overview())
    return REJECTED
  elseif first == "-h" or first == "--help" or first == "--version" then
    console.out(first == "--version" and ("agentrun %s\n"):format(system.version) or overview())
    return 0
  end

  local named = tables.find(commands, function(command)
    return command.name == first or tables.index_of(command.aliases or {}, first)
  end)
  local command, rest = named or commands[1], table.move(words, named and 2 or 1, #words, 1, {})
  if command.verbs then
    local verb = choose_verb(command, table.remove(rest, 1))
    if not verb then
      return words[2] and 0 or REJECTED
    end
    command = verb
  end
  local request = parse.request(command, rest)
  if request.wants_help then
    console.out(
      parse.help(command, math.min(output.terminal_size(console.STDOUT), MAX_HELP_COLUMNS))
    )
    return 0
  elseif request.mistake and not command.writes_events then
    error(failure.new("usage", request.mistake))
  end
  workers.is_sandbox_off = (request.given.sandbox or host.env.AGENTRUN_SANDBOX) == "off"
  return require(command.module or ("agentrun.cli." .. command.name))(request, command)
end

---@param words string[]
---@return integer
return function(words)
  return async.run(function()
    ---@type boolean, any
    local completed, result = xpcall(dispatch, failure.trace, words)
    if not completed and not failure.is(result) then
      error(result, 0)
    elseif not completed then
      console.err(("agentrun: %s\n"):format(terminal.clean(result.detail)))
    end
    console.flush()
    local loss = result == 0 and console.loss()
    if loss then
      console.err(("agentrun: cannot write the output: %s\n"):format(loss))
      console.flush()
      return FAILED
    end
    return completed and result or REJECTED
  end)
end
