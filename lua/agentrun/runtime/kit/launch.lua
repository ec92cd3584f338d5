-- Helps to build a runtime's command from a task.

local tables = require("agentrun.base.tables")

local launch = {}

--- An adapter's `supports`: sessions, the inputs that every built-in one takes, and these.
---@param ... string
---@return agentrun.Supports
function launch.supports(...)
  local supports =
    { resume = true, system_prompt = true, skill = true, output_schema = true, mcp_config = true }
  for _, key in ipairs({ ... }) do
    supports[key] = true
  end
  return supports
end

--- Appends arguments.
---@param command agentrun.Command
---@param arguments string[]
function launch.append(command, arguments)
  table.move(arguments, 1, #arguments, #command + 1, command)
end

--- Appends an option, if it has a value.
---@param command agentrun.Command
---@param name string
---@param value? string
function launch.option(command, name, value)
  if value then
    launch.append(command, { name, value })
  end
end

--- Takes an argument out, and as many values after it as are given.
---@param command agentrun.Command
---@param name string
---@param values? integer
function launch.remove(command, name, values)
  local index = tables.index_of(command, name)
  for _ = 0, index and (values or 0) or -1 do
    table.remove(command, index)
  end
end

--- What the user has already said when the runtime's own screen opens.
---@param task agentrun.Task
---@return string?
function launch.first_prompt(task)
  return task.interactive and task.prompt ~= "" and task.prompt or nil
end

--- The instruction files as one document, for the runtime's private configuration.
---@param task { instructions: agentrun.Instructions[] }
---@param rewrite? fun(file: agentrun.Instructions): string gives the text in place of each file's
---@return string? text nil if there are none
function launch.instructions(task, rewrite)
  local parts = {}
  for index, file in ipairs(task.instructions) do
    local text = rewrite and rewrite(file) or file.text
    local owner = file.is_users and "The user's own" or "Project"
    parts[index] = ("%s instructions from %s:\n\n%s\n"):format(owner, file.path, text)
  end
  return parts[1] and table.concat(parts, "\n")
end

--- Why a runtime that reads an instruction file whatever it is told cannot do this task.
---@param task agentrun.Task
---@param runtime string
---@param file string
---@return string? refusal
function launch.context_refusal(task, runtime, file)
  local fact = ("%s always reads the workdir's %s, so it cannot honour "):format(runtime, file)
  if task.context == "none" then
    return fact .. "--context none; leave that out, and hide the file with --deny-read"
  elseif task.context == "instructions" and task.config_ref then
    return fact .. "--config-ref; accept what the workdir says with --context project"
  end
end

--- The images and the prompt as a message of Anthropic's Messages API.
---@param task agentrun.Task
---@return table
function launch.user_message(task)
  local content = {}
  for index, image in ipairs(task.images) do
    local source = { type = "base64", media_type = image.media_type, data = image.base64 }
    content[index] = { type = "image", source = source }
  end
  content[#content + 1] = { type = "text", text = task.prompt }
  return { role = "user", content = content }
end

--- The task's MCP servers by name, each in the runtime's own shape.
---@param task agentrun.Task
---@param reshape fun(server: agentrun.McpServer): table
---@return table<string, table>
function launch.mcp_servers(task, reshape)
  local servers = {}
  for _, server in ipairs(task.mcp_servers) do
    servers[server.name] = reshape(server)
  end
  return servers
end

return launch
