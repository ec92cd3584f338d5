-- Decides whether a run opens the agent's own screen, before the layers are merged.

local layer = require("agentrun.config.layer")
local tables = require("agentrun.base.tables")

--- Files set these with unattended runs in mind, and they would cut a person's session short.
local FOR_UNATTENDED = { "timeout", "attempts" }

---@param project agentrun.Project
---@param layers agentrun.Layer[]
return function(project, layers)
  local typed = project.command_line.values
  local prompter = tables.find(layers, function(source)
    return source.values.prompt or source.values.prompt_file
  end)
  typed.interactive = typed.interactive or project.has_terminal and not prompter or nil
  for _, source in ipairs(typed.interactive and layers or {}) do
    if not source.is_command_line and source.rank <= layer.RANK.operator then
      for _, key in ipairs(FOR_UNATTENDED) do
        source.values[key] = nil
      end
    end
  end
end
