-- What decides a task's verdict besides its own options: the configuration files that apply to it,
-- and the files that its options and theirs name.

local config = require("agentrun.config")
local env_file = require("agentrun.base.text.env_file")
local files = require("agentrun.base.files")
local fs = require("agentrun.core.fs")
local host = require("agentrun.base.host")
local path = require("agentrun.base.path")
local shell_reader = require("agentrun.base.text.shell_reader")
local skills = require("agentrun.run.inputs.skills")
local system = require("agentrun.core.system")
local tables = require("agentrun.base.tables")
local variables = require("agentrun.batch.variables")

local surroundings = {}

local MAX_FILE_BYTES = 32 << 20

--- A pipe is left for the run to read.
---@param name string
---@return string
local function content_of(name)
  return (fs.stat(name) or {}).type == "file" and files.read(name, MAX_FILE_BYTES) or ""
end

--- Keys change without changing the task.
---@param name string
---@return string
local function plain_variables(name)
  local found = tables.collect(env_file.parse(content_of(name), name) or {}, function(variable)
    local text = variable.name .. "=" .. variable.value
    return not variables.is_secret(text) and text
  end)
  return table.concat(found, "\0")
end

--- The scripts that a command starts, as in `./verify` or `sh verify.sh`.
---@param command { line: string, folder?: string }
---@param workdir string
---@return string[]
local function scripts_of(command, workdir)
  local names = {}
  for _, simple in ipairs(shell_reader.read(command.line)) do
    for index = 1, math.min(#simple.words, 2) do
      names[#names + 1] = path.absolute(simple.words[index], command.folder or workdir)
    end
  end
  return names
end

--- The files that a layer names. The task's definition already has those of its own prompt.
---@param source agentrun.Layer
---@param project agentrun.Project
---@param is_copy boolean otherwise the task itself may change the workdir's scripts
---@return string[]
local function named_files(source, project, is_copy)
  local values = source.values
  local names = {}
  for _, given in ipairs(values.skill or {}) do
    for _, folder in ipairs(skills.folders_in(given)) do
      names[#names + 1] = path.join(folder, "SKILL.md")
    end
  end
  names[#names + 1] = values.platform_config
  if source.is_command_line then
    for _, policy in ipairs(values.policies or {}) do
      local schema = policy:match("^result_json=([^{]+)$")
      names[#names + 1] = schema and path.absolute(schema, host.cwd)
    end
  else
    names = tables.concat(names, { values.prompt_file }, { values.output_schema })
    names = tables.concat(names, values.image or {}, values.mcp_config or {})
  end
  for _, command in ipairs(tables.concat(values.setup or {}, values.checks or {})) do
    for _, name in ipairs(scripts_of(command, project.workdir)) do
      if is_copy or not path.within(name, project.tree.root) then
        names[#names + 1] = not name:find("^/usr/") and not name:find("^/bin/") and name or nil
      end
    end
  end
  return names
end

--- Nothing, if there is no such file.
---@param project agentrun.Project
---@return string?
function surroundings.digest(project)
  local given, layers, texts = project.command_line.values, { project.command_line }, {}
  for _, source in ipairs(config.files(project)) do
    texts[#texts + 1], layers[#layers + 1] = source.script.sha256, source
    for _, name in ipairs(tables.sorted_keys(source.profiles)) do
      layers[#layers + 1] = source.profiles[name]
    end
  end
  for _, source in ipairs(layers) do
    local names = named_files(source, project, given.copy and not given.revision)
    local contents = tables.concat(
      tables.collect(names, content_of),
      tables.collect(source.values.env_file or {}, plain_variables)
    )
    for _, content in ipairs(contents) do
      texts[#texts + 1] = content ~= "" and system.sha256(content) or nil
    end
  end
  return texts[1] and system.sha256(table.concat(texts))
end

return surroundings
