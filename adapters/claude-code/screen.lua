-- Claude Code's own screen, with every question that it would open with already answered.

local json = require("agentrun.json")

local screen = {}

--- Claude Code remembers a key by its end.
local KEY_END_CHARACTERS = 20

--- The content of .claude.json.
---@param task agentrun.Task
---@return string
function screen.answers(task)
  local key = task.provider and task.provider.key
  return json.encode({
    hasCompletedOnboarding = true,
    bypassPermissionsModeAccepted = true,
    customApiKeyResponses = key and { approved = { key:sub(-KEY_END_CHARACTERS) } },
    projects = { [task.cwd] = { hasTrustDialogAccepted = true } },
  })
end

--- The arguments that end the command, if there is a first prompt.
---@param task agentrun.Task
---@return string[]
function screen.first_prompt(task)
  local prompt = task.prompt
  for _, image in ipairs(task.images) do
    prompt = ("%s @%s"):format(prompt, image.path)
  end
  return prompt ~= "" and { "--", prompt } or {}
end

return screen
