-- Decides whether a run opens the agent's own screen, before the layers are merged.

local layer = require("agentrun.config.layer")
local tables = require("agentrun.base.tables")

--- Files set `attempts` and `timeout` with unattended runs in mind. Only an operator's rules may
--- cut a person's session short.
---@param project agentrun.Project
---@param layers agentrun.Layer[]
return function(project, layers)
  local typed = project.command_line.values
  local prompter = tables.find(layers, function(source)
    return source.values.prompt or source.values.prompt_file
  end)
  typed.interactive = typed.interactive or project.has_terminal and not prompter or nil
  for _, source in ipairs(typed.interactive and layers or {}) do
    if not source.is_command_line then
      source.values.attempts = nil
      source.values.timeout = source.rank > layer.RANK.operator and source.values.timeout or nil
    end
  end
end
