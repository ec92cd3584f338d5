-- The sign-ins that clients have started, at most one for each MCP server.

local failure = require("agentrun.base.failure")
local host = require("agentrun.base.host")
local sign_in = require("agentrun.server.sign_in")
local web = require("agentrun.runtime.mcp.web")

local mcp_sign_ins = {}

---@type table<string, server.SignIn>
local latest = {}

--- One that still waits is shared, so that every open page's link stays good.
---@param url string
---@return string address for the user to open
function mcp_sign_ins.start(url)
  if not latest[url] or latest[url].ended.done then
    latest[url] = failure.unless(
      "conflict",
      failure.catch(function()
        return sign_in.start({ url = url, way = web.way(host.env, {}) })
      end)
    )
  end
  return latest[url].address
end

---@param url string
---@param address string
function mcp_sign_ins.paste(url, address)
  local pending = failure.unless("conflict", latest[url], "no sign-in is under way; start one")
  local problem = pending:paste(address)
  failure.unless("invalid_request", not problem, problem)
end

return mcp_sign_ins
