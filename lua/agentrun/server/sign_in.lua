-- A sign-in to an MCP server that waits for its user: on a port of the loopback, or for the
-- browser's last address to be pasted.

local async = require("agentrun.base.async")
local failure = require("agentrun.base.failure")
local flows = require("agentrun.runtime.mcp.flow")
local http = require("agentrun.server.http")
local logins = require("agentrun.runtime.mcp.logins")
local loop = require("agentrun.core.loop")
local requests = require("agentrun.server.http.request")
local url = require("agentrun.runtime.mcp.url")

local sign_in = {}

local LOOPBACK, CALLBACK = "127.0.0.1", "/callback"
local PATIENCE_MS = 10 * 60 * 1000
local MAX_CONNECTIONS, LAST_REPLY_MS = 16, 1000
local PLAIN_TEXT = "text/plain; charset=utf-8"

---@class server.SignIn
---@field address string where the user is to go
---@field ended async.Future with the problem, if there was one
---@field closed async.Future once its port is free again
---@field package flow mcp.Flow
---@field package redirect string
---@field private is_answered? boolean
local SignIn = {}
SignIn.__index = SignIn

--- Takes the redirect's parameters, and waits for the outcome.
---@package
---@param query table<string, string>
---@return string? problem
function SignIn:answer(query)
  if not (self.is_answered or self.ended.done) then
    self.is_answered = true
    self.ended:resolve(select(2, failure.catch(self.flow.finish, self.flow, query)))
  end
  return self.ended:await()
end

--- An address that is not this sign-in's leaves it waiting.
---@param text string
---@return string? problem
function SignIn:paste(text)
  local place, query_text = text:match("^%s*([^?%s]*)%?([^#%s]*)")
  local query = requests.query_of(query_text or "")
  if place ~= self.redirect or not self.flow:owns(query) then
    return ("that address is not this sign-in's, which begins with %s"):format(self.redirect)
  end
  return self:answer(query)
end

---@package
---@param request server.Request
function SignIn:handle(request)
  if request.path ~= CALLBACK or not self.flow:owns(request.query) then
    return request:reply(404, PLAIN_TEXT, "This is not the sign-in that agentrun waits for.\n")
  end
  request.admit()
  local problem = self:answer(request.query)
  local said = problem and "agentrun is not signed in: " .. problem
    or "agentrun is signed in. You can close this page."
  request:reply(problem and 400 or 200, PLAIN_TEXT, said .. "\n")
end

--- Raises a failure if the server cannot be signed in to.
---@param wish mcp.Wish
---@return server.SignIn
function sign_in.start(wish)
  failure.unless("auth", url.parse(wish.url), "the server has no plain http:// or https:// URL")
  local earlier = logins.read(wish.url)
  local port = wish.port or earlier and earlier.client.port or 0
  local listener = failure.catch(http.listen, LOOPBACK, port)
  if not listener then
    return failure.raise(
      "auth",
      "cannot listen on port %d; free it, or choose another --port",
      port
    )
  end
  local redirect = ("http://%s:%d%s"):format(LOOPBACK, listener.port, CALLBACK)
  local flow, problem = failure.catch(flows.begin, wish, redirect)
  if not flow then
    listener:close(0)
    return failure.raise("auth", "%s", problem)
  end
  local self = { flow = flow, address = flow.address, redirect = redirect, ended = async.future() }
  setmetatable(self, SignIn)
  listener:serve(MAX_CONNECTIONS, function(request)
    self:handle(request)
  end)
  self.closed = async.spawn(function()
    local _ <close> = loop.timer(PATIENCE_MS, function()
      self.ended:resolve("nobody signed in within ten minutes")
    end)
    self.ended:await()
    listener:close(LAST_REPLY_MS)
  end)
  return self
end

return sign_in
