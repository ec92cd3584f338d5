-- agentrun serve: conversations over HTTP, until a signal stops it.

local async = require("agentrun.base.async")
local console = require("agentrun.base.console")
local log = require("agentrun.client.log")
local options = require("agentrun.server.options")
local servers = require("agentrun.server")
local signals = require("agentrun.base.signals")

local READER_PATIENCE_MS = 1000

--- A server keeps little but its code, and all that it passes on becomes garbage. At Lua's 200,
--- the collector takes a quarter of its time in a burst.
local COLLECTOR_PAUSE_PERCENT = 300

--- The token goes in the link's fragment, which a browser sends nowhere.
---@param server server.Server
local function announce(server)
  local settled = server.options
  local name = settled.host:find(":") and "[" .. settled.host .. "]" or settled.host
  local url = ("http://%s:%d"):format(name, server.listener.port)
  log("sessions may work in %s", table.concat(settled.roots, ", "))
  log("the store is %s", server.store.folder)
  if settled.is_token_new then
    log("the token is %s", settled.token)
  elseif not settled.token then
    log("there is no token: whoever can connect can run agents with your keys")
  end
  log(
    "the inspector is at %s/ui/%s",
    url,
    settled.is_token_new and "#token=" .. settled.token or ""
  )
  log("listening on %s", url)
end

---@param request agentrun.Request
---@return integer
return function(request)
  local asked, insisted = async.future(), async.future()
  local _ <close> = signals.on_stop(function()
    (asked.done and insisted or asked):resolve()
  end)
  collectgarbage("incremental", COLLECTOR_PAUSE_PERCENT)
  local server = servers.start(options.read(request))
  announce(server)

  asked:await()
  local count = server.conversations:count_running()
  if count > 0 then
    log("stopping when %d runs have ended; another signal stops them at once", count)
  end
  server:drain(insisted)
  console.flush(asked, READER_PATIENCE_MS)
  return server.store.fault and 1 or 0
end
