-- What can be known to be wrong before a run is started. Each function raises the failure that
-- would get the run rejected. The configuration comes from config/preview.

local budget = require("agentrun.run.budget")
local environment = require("agentrun.config.environment")
local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local fs = require("agentrun.core.fs")
local host = require("agentrun.base.host")
local launch = require("agentrun.run.launch")
local options = require("agentrun.config.options")
local path = require("agentrun.base.path")
local paths = require("agentrun.config.paths")
local policies = require("agentrun.policies")
local runtimes = require("agentrun.runtime")

local preflight = {}

local INPUTS = { "prompt_file", "image", "skill", "output_schema", "mcp_config" }
local MAX_POLICY_FILE_BYTES = 1 << 20

---@param name string
---@return string?, string?
local function read_policy_file(name)
  return files.read(path.absolute(name, host.cwd), MAX_POLICY_FILE_BYTES)
end

--- Checks the adapter, the paths, the limits and the policies. The login is not known yet, so a
--- limit is rejected only if not even the gateway could enforce it.
---@param config agentrun.Configuration
---@param runtime agentrun.Runtime
---@param given table<string, any> the run's options, as they were typed
function preflight.check(config, runtime, given)
  runtimes.settle_model(runtime, config)
  runtimes.check(runtime, config.settings, { "command", "map" })
  paths.of(config)
  budget.check(config, runtime, "gateway")
  for _, text in ipairs(given.policies or {}) do
    failure.unless("usage", policies.parse(text, read_policy_file))
  end
end

--- Apart from `check`, since a server installs what is missing.
---@param config agentrun.Configuration
---@param runtime agentrun.Runtime
function preflight.check_program(config, runtime)
  launch.find_executable(runtime.adapter, environment.search_path(config), config.settings)
end

--- Checks that the files which the options name are there.
---@param given table<string, any>
function preflight.check_inputs(given)
  for _, key in ipairs(INPUTS) do
    local names = { given[key] }
    if options.by_key[key].list then
      names = given[key] or {}
    end
    for _, name in ipairs(names) do
      local status, message = fs.stat(name)
      failure.unless("usage", status, ("%s: cannot read %s"):format(key, message))
    end
  end
end

return preflight
