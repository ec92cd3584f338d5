-- With `alias claude='agentrun claude'`, people type to agentrun what they typed to the runtime.

local console = require("agentrun.base.console")
local continuation = require("agentrun.run.continuation")
local shell = require("agentrun.base.text.shell")
local tables = require("agentrun.base.tables")

local RESUME = "to reopen a conversation, type agentrun continue, or find its ID with agentrun runs"
local AMBIGUOUS =
  "too many arguments; type -p %s for a prompt, or for a command of %s itself: command %s"
local PRINT = "give the prompt right after -p, or pipe it in without -p"

--- By what a mistake says. Each takes the runtime's name.
local HINTS = {
  { "^unknown option '%-%-version'", "type agentrun --version, or: command %s --version" },
  { "^unknown option '%-[vV]'", "type agentrun --version, or: command %s --version" },
  { "^unknown option '%-r'", RESUME },
  { "^%-%-resume needs a value", RESUME },
  { "^unknown option '%-%-agent%-dir'", RESUME },
  { "^unknown option '%-%-session'", RESUME },
  { "^unknown option '%-%-print'", PRINT },
  { "^%-%-prompt needs a value", PRINT },
  { "^unknown option '%-%-dangerously", "leave it out: in the sandbox, %s asks for no permission" },
  { "^unknown option", "an option of %s itself goes after --" },
}

--- Words after the runtime's name are the prompt, unless they may be one of its own commands.
---@param request agentrun.Request
---@return string? mistake
local function take_prompt(request)
  local words, given = request.words, request.given
  if words[1] == "resume" then
    return RESUME
  elseif given.prompt or given.prompt_file then
    return "too many arguments; put the whole prompt in quotes"
  elseif words[2] or not words[1]:find("%s") then
    return AMBIGUOUS:format(
      shell.join({ table.concat(words, " ") }),
      request.runtime,
      shell.join(tables.concat({ request.runtime }, words))
    )
  end
  given.prompt, given.interactive = words[1], given.interactive or given.has_terminal
end

--- As it leaves, a runtime says how to come back: `claude --resume ID`, `codex resume ID`.
---@param request agentrun.Request
local function take_resume(request)
  local given, words = request.given, request.words or {}
  local worded = words[1] == "resume" and words[2]
  local session_id = worded or given.resume
  local holder = session_id and not given.session_dir and continuation.holder_of(session_id)
  if holder then
    request.continue, request.id, given.resume = true, holder, nil
    request.words = { table.unpack(words, worded and 3 or 1) }
  end
end

--- Completes a request for a run, or its mistake.
---@param request agentrun.Request
return function(request)
  request.given.has_terminal = not request.input and console.is_terminal() or nil
  take_resume(request)
  local mistake = request.mistake
  if mistake and request.runtime then
    local hint = tables.find(HINTS, function(row)
      return mistake:find(row[1])
    end)
    request.mistake = hint and ("%s (%s)"):format(mistake, hint[2]:format(request.runtime))
      or mistake
  elseif not mistake and (request.words or {})[1] then
    request.mistake = take_prompt(request)
  end
end
