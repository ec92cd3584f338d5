local arguments = require("agentrun.policy.arguments")
local each_tool = require("agentrun.policy.each_tool")
local offences = require("agentrun.policy.offences")
local shell = require("agentrun.text.shell")
local shell_reader = require("agentrun.text.shell_reader")

--- Sorts a command's arguments into options, with -rf as -r and -f, and operands.
---@param words string[]
---@return { program: string, options: table<string, boolean>, operands: table[] }
local function dissect(words)
  local options, operands = {}, {}
  for index = 2, #words do
    local word = words[index]
    if word:find("^%-%a+$") then
      for letter in word:gmatch("%a") do
        options["-" .. letter] = true
      end
    elseif word:find("^%-.") then
      options[word], options[word:match("^[^=]*")] = true, true
    else
      local after_option = words[index - 1]:find("^%-[^=]*$") ~= nil
      operands[#operands + 1] = { word = word, after_option = after_option }
    end
  end
  return { program = shell.program(words), options = options, operands = operands }
end

--- Whether the command has the rule's options anywhere, and begins with its operands. One that
--- follows an option may be that option's value, as in `git -C repo push`, and is passed over.
---@param command table
---@param rule table
---@return boolean
local function breaks(command, rule)
  if command.program ~= rule.program then
    return false
  end
  for option in pairs(rule.options) do
    if not command.options[option] then
      return false
    end
  end
  local matched = 0
  for _, operand in ipairs(command.operands) do
    local wanted = rule.operands[matched + 1]
    if wanted and wanted.word == operand.word then
      matched = matched + 1
    elseif not operand.after_option then
      break
    end
  end
  return matched == #rule.operands
end

---@param tool agentrun.Tool
---@return string[][]
local function commands_of(tool)
  if tool.kind ~= "shell" then
    return {}
  end
  local line = type(tool.input) == "table" and tool.input.command
  return shell.commands(type(line) == "string" and line or tool.summary)
end

--- Fails a run in which the agent typed one of these commands. It is a tripwire and no guard: the
--- command has already run, and a script or a variable hides it.
---@param forbidden string|string[] such as "git push"
---@return agentrun.Policy
return function(forbidden, ...)
  arguments.no_more("forbid_commands", ...)
  local texts =
    arguments.strings("forbid_commands", forbidden, "one or more commands, such as 'git push'")
  local rules = {}
  for index, text in ipairs(texts) do
    local commands = shell_reader.read(text)
    if #commands ~= 1 then
      error(("forbid_commands: '%s' is not one simple command"):format(text), 2)
    end
    rules[index] = dissect(commands[1].words)
  end

  return {
    name = "forbid_commands",
    check = function(run)
      local broken = {}
      for _, tool in each_tool(run) do
        for _, words in ipairs(commands_of(tool)) do
          local command = dissect(words)
          for index, rule in ipairs(rules) do
            if breaks(command, rule) then
              broken[#broken + 1] = texts[index]
            end
          end
        end
      end
      return offences("the agent ran forbidden commands", broken)
    end,
  }
end
