-- The server about itself.

local json = require("agentrun.core.json")
local lazy_require = require("agentrun.base.lazy_require")
local system = require("agentrun.core.system")

local openapi = lazy_require("agentrun.server.openapi")

---@type string?
local document

---@type server.Route[]
return {
  {
    method = "GET",
    path = "/v1/health",
    summary = "Whether the server takes work: not while it stops, or while its store fails.",
    is_open = true,
    replies = { [200] = "Health" },
    handle = function(server)
      server:check_taking_work()
      return server.store.fault and error(server.store.fault)
        or { status = "ok", version = system.version }
    end,
  },
  {
    method = "GET",
    path = "/v1/server",
    summary = "The server's version, and the folders that sessions may work in.",
    replies = { [200] = "ServerInfo" },
    handle = function(server)
      return { version = system.version, roots = server.options.roots }
    end,
  },
  {
    method = "GET",
    path = "/metrics",
    summary = "Figures for Prometheus.",
    replies = { [200] = "text/plain" },
    handle = function(server, request)
      request:reply(200, "text/plain; version=0.0.4", server.metrics:text(server))
    end,
  },
  {
    method = "GET",
    path = "/openapi.json",
    summary = "This document.",
    is_open = true,
    replies = { [200] = "application/json" },
    handle = function(server, request)
      document = document or json.encode(openapi(server.routes()))
      request:reply(200, "application/json", document .. "\n")
    end,
  },
}
