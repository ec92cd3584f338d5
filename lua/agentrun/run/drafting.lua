-- What a run asks of a draft, and what it shows while one is made.

local console = require("agentrun.base.console")
local fd = require("agentrun.core.fd")
local files = require("agentrun.base.files")
local host = require("agentrun.base.host")
local paths = require("agentrun.config.paths")
local system = require("agentrun.core.system")
local tables = require("agentrun.base.tables")

local drafting = {}

local STDERR = 2
local QUIET_MS = 1000
local CLEAR_LINE = "\r\27[K"

---@param config agentrun.Configuration
---@return draft.Selection
function drafting.selection(config)
  local values, asked = config.values, paths.of(config)
  local revision = values.revision
  if revision and not values.config_ref then
    revision = config.tree.commit or revision
  end
  local entries = tables.concat(asked.deny_read, asked.protect, asked.allow_write)
  local named = tables.collect(entries, function(entry)
    return entry.value
  end)
  named =
    tables.concat(named, values.env_file or {}, values.hidden_tests or {}, paths.of_scripts(config))
  return {
    revision = revision,
    is_sealed = revision ~= nil,
    except = tables.concat(values.copy_except or {}, { host.state_folder }),
    named = tables.collect(named, files.resolve),
  }
end

--- Untracked files that are no part of a change in the working tree: what is hidden or left out.
---@param config agentrun.Configuration
---@return string[]
function drafting.left_out(config)
  local hidden = tables.collect(paths.of(config).deny_read, function(entry)
    return entry.value
  end)
  local values = config.values
  return tables.collect(tables.concat(hidden, values.env_file, values.copy_except), files.resolve)
end

--- Counts the files on a terminal, once copying has taken a while.
---@return fun(files: integer, is_done: boolean)
function drafting.progress()
  local began_ms, is_shown = nil, false
  return function(count, is_done)
    began_ms = began_ms or system.monotonic_ms()
    if is_done then
      if is_shown then
        console.err(CLEAR_LINE)
      end
      began_ms, is_shown = nil, false
    elseif system.monotonic_ms() - began_ms > QUIET_MS and fd.is_terminal(STDERR) then
      console.err(("%sagentrun: copying the project: %d files"):format(CLEAR_LINE, count))
      is_shown = true
    end
  end
end

return drafting
