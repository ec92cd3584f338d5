-- Opens what a run writes for the user: the console, the reports, the patch and --raw.

local config = require("agentrun.config")
local console = require("agentrun.base.console")
local failure = require("agentrun.base.failure")
local new_tool_pages = require("agentrun.events.tool_pages")
local path = require("agentrun.base.path")
local summary = require("agentrun.events.summary")

local outputs = {}

--- Comes before anything slow, so that a run that is killed leaves no old report in place.
---@param run agentrun.Scope
function outputs.set_old_aside(run)
  local given = run.request.given
  if not run.request.mistake and (given.report or given.patch) then
    run.outputs:set_old_aside(config.command_line(given).values)
  end
end

---@param run agentrun.RunState
function outputs.open(run)
  local values, layers = run.config.values, run.config.layers
  -- The panel of `rich` would be drawn over the agent's screen.
  local is_plain = values.interactive
    and console.is_terminal()
    and (values.format or "rich") == "rich"
  run.outputs:open_console(is_plain and "text" or values.format, layers)
  if not values.dry_run then
    for _, report in ipairs(values.report) do
      run.outputs:open_report(report, layers)
    end
    if values.patch then
      run.outputs:claim(values.patch, "--patch")
    end
  end
  if run.config.scripts[1] or values.policies[1] then
    summary.keep_tools(run.ledger.run, new_tool_pages())
  end
end

--- Comes before the sandbox, which keeps the agent from changing the file.
---@param run agentrun.RunState
---@return file*?
function outputs.open_raw(run)
  local values = run.config.values
  if values.raw and not values.dry_run then
    return run.closers:own(failure.unless("usage", run.outputs:claim(values.raw, "--raw"):open()))
  end
end

--- Under --debug the runtime's output is always kept, and stderr says where.
---@param run agentrun.RunState
---@param raw? file* that of --raw
---@param folder string
---@return file*?
function outputs.keep_raw_for_debug(run, raw, folder)
  local values = run.config.values
  if values.debug then
    local name = values.raw or path.join(folder, "raw.jsonl")
    raw = raw or run.closers:own(assert(io.open(name, "wb")))
    run.log:stderr(("[debug] raw: %s\n"):format(name))
  end
  return raw
end

return outputs
