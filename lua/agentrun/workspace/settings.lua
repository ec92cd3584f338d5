-- Reads a checkout's settings for a command that runs nothing in it.

local files = require("agentrun.base.files")
local mcp_config = require("agentrun.config.mcp")
local paths = require("agentrun.config.paths")
local preview = require("agentrun.config.preview")
local tables = require("agentrun.base.tables")

local settings = {}

local GROUPS = { "task", "limits", "sandbox", "network", "variables", "config" }

--- What a run without options of its own would get.
---@class workspace.Defaults
---@field mounts { path: string, access: "read"|"write" }[]
---@field variables string[] their names
---@field mcp_servers string[]

---@param settled agentrun.Configuration
---@return workspace.Defaults
local function defaults_of(settled)
  local asked, mounts, servers = paths.of(settled), {}, {}
  for _, access in ipairs({ "read", "write" }) do
    for _, entry in ipairs(asked["allow_" .. access]) do
      mounts[#mounts + 1] = { path = entry.value, access = access }
    end
  end
  for _, entry in ipairs(settled.settings.entries.mcp_config) do
    servers = tables.concat(servers, tables.sorted_keys(mcp_config.listed(entry)))
  end
  local names = tables.collect(settled.variables, function(variable)
    return variable.name
  end)
  return { mounts = mounts, variables = tables.unique(names), mcp_servers = tables.unique(servers) }
end

--- Whatever is wrong with them is rejected.
---@param given table<string, any> a command line's options
---@return agentrun.Configuration, workspace.Defaults
function settings.read(given)
  local settled = preview.configuration(tables.merge(given, { workspace = true }), GROUPS)
  return settled, defaults_of(settled)
end

--- The options that a workspace was made with. The workdir among them may have been removed since.
---@param record workspace.Record
---@param trust_config? boolean
---@return table<string, any>
function settings.given(record, trust_config)
  local has_workdir = files.resolve(record.given.cwd) == record.given.cwd
    and files.is_folder(record.given.cwd)
  return tables.merge(
    record.given,
    { cwd = not has_workdir and record.root or nil, trust_config = trust_config }
  )
end

return settings
