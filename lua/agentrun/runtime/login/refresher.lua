-- The process that refreshes a login: a runtime's through its own CLI, or an MCP server's. A
-- refresh token works once, so this goes on until the new one is saved, even if the run ends.

local async = require("agentrun.base.async")
local child = require("agentrun.core.child")
local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local json = require("agentrun.core.json")
local path = require("agentrun.base.path")
local scratches = require("agentrun.base.scratch")
local signals = require("agentrun.base.signals")
local store = require("agentrun.runtime.login.store")
local stream = require("agentrun.base.stream")
local system = require("agentrun.core.system")
local tables = require("agentrun.base.tables")
local tokens = require("agentrun.runtime.mcp.tokens")

local TIMEOUT_MS = 60000
local LOCK_PATIENCE_MS = TIMEOUT_MS + 10000
local LINGER_MS = 3000
local POLL_MS = 100

--- One line of JSON. The answer is one line of text, which says what went wrong or is empty.
---@class agentrun.Refresh
---@field store agentrun.Store
---@field field string[] the keys that lead to the access token
---@field stale_sha256 string of the access token that is to be replaced

---@class agentrun.OAuthRefresh: agentrun.Refresh
---@field way mcp.Way

---@class agentrun.RefreshCommand: agentrun.Refresh
---@field argv string[]
---@field env table<string, string>
---@field stdin? string
---@field authorities? string PEM

---@param command agentrun.Refresh
---@return boolean
local function has_changed(command)
  local document, unreadable = store.read(command.store)
  local token = store.field(document, command.field) or ""
  return not unreadable and system.sha256(token) ~= command.stale_sha256
end

--- A CLI that is given input may exit in mid-refresh when that ends, so it ends only afterwards.
---@param command agentrun.RefreshCommand
---@param process agentrun.Process
---@return core.Outcome
local function wait_for_token(command, process)
  process.job:set_clock("timeout", TIMEOUT_MS)
  local output = async.spawn(process.stdout.read_all, process.stdout, 1)
  if command.stdin then
    process.stdin:send(command.stdin)
    repeat
      local has_ended = process.ended:within(POLL_MS)
    until has_ended or has_changed(command)
    process.job:set_clock("linger", LINGER_MS)
  end
  process.stdin:finish()
  return process:wait(output)
end

--- Its output is not passed on, because it may quote a token.
---@param command agentrun.RefreshCommand
---@param scratch agentrun.Scratch
---@return string? problem
local function run_cli(command, scratch)
  local env = tables.merge(command.env, { TMPDIR = scratch:folder("tmp") })
  if command.authorities then
    local bundle = path.join(scratch.path, "ca-bundle.pem")
    files.write_atomic(bundle, command.authorities)
    env.SSL_CERT_FILE, env.NODE_EXTRA_CA_CERTS = bundle, bundle
  end
  local box <close>, unopened = store.open_box(assert(scratch:folder("empty")))
  if not box then
    return unopened
  end
  local process <close>, message = box:spawn({ argv = command.argv, env = env, stderr = "stdout" })
  if not process then
    return message
  end
  local outcome, name = wait_for_token(command, process), path.base(command.argv[1])
  if outcome.expired == "timeout" then
    return name .. " got no new token within a minute"
  end
  return name .. " got no new token"
end

--- Puts the old file back if the CLI has left a broken one.
---@param name string
---@param before? string
local function mend(name, before)
  local _, problem = store.decode(files.read(name), name)
  if before and problem then
    store.write(name, before)
  end
end

---@param command agentrun.RefreshCommand
---@return string? problem
local function refresh_by_cli(command)
  local scratch <close>, message = scratches.create("/nonexistent")
  if not scratch then
    return message
  end
  local before = files.read(command.store.file)
  local problem = run_cli(command, scratch)
  mend(command.store.file, before)
  return not has_changed(command) and problem or nil
end

---@param command any one of the two kinds
---@return string? problem
local function refresh(command)
  local lock <close>, locked_out = store.lock(command.store.file, LOCK_PATIENCE_MS)
  if not lock or has_changed(command) then
    return locked_out
  elseif not command.way then
    return refresh_by_cli(command)
  end
  local problem, raised = failure.catch(tokens.refresh, command.store.file, command.way)
  return problem or raised
end

local function serve()
  local socket <close>, line = stream.own(child.SOCKET), ""
  for chunk in socket:chunks() do
    line = line .. chunk
    if line:find("\n") then
      socket:send((refresh(json.decode(line)) or "") .. "\n"):await()
      return
    end
  end
end

--- The signals that end a whole job or session do not end this.
---@return integer
return function()
  local _ <close> = signals.on_stop(function() end)
  async.run(serve)
  return 0
end
