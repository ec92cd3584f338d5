-- Starts oauth_server.js, and plays its user.
local agentrun = require("support.agentrun")
local fs = require("support.fs")
local json = require("agentrun.core.json")
local need = require("support.need")
local process = require("support.process")
local shell = require("support.shell")
local tables = require("agentrun.base.tables")

local oauth = {}

--- Where an authorization server sends a browser.
function oauth.redirect_of(address)
  return shell.run("curl", "-sk", "-o", "/dev/null", "-w", "%{redirect_url}", address)
end

--- Starts `agentrun mcp login`, and gives the job and the address that it prints, if it does.
function oauth.begin(arguments, options)
  local words = tables.concat({ "mcp", "login" }, arguments)
  local job = agentrun.start(words, tables.merge(options, { stdin = true }))
  local address = process.wait_until("an address", function()
    return not job:running() or job:stderr():match("\n  (http%S+)\n")
  end)
  return job, address ~= true and address or nil
end

--- A whole sign-in, with curl as the browser.
function oauth.login(arguments, options)
  local job, address = oauth.begin(arguments, options)
  if address then
    shell.run("curl", "-skL", address)
  end
  return job:wait()
end

local Server = {}
Server.__index = Server

--- Changes the server's state, and returns it.
function Server:control(changes)
  return json.decode(
    shell.run("curl", "-s", "-d", json.encode(changes or {}), self.origin .. "/control")
  )
end

--- `issued` is from support.certificate, for `tls_port`.
function oauth.start(issued)
  local script, files = fs.root .. "/tests/support/oauth_server.js", issued or {}
  local job = process.start(
    { need("agents") .. "/node", script, files.certificate_file, files.key_file },
    {}
  )
  local line = job:wait_until("the server listened", function()
    return job:stdout():match("^.*\n")
  end)
  local origin, tls_port = line:match("(%S+) %D*(%d+)")
  return setmetatable({ origin = origin, url = origin .. "/mcp", tls_port = tls_port }, Server)
end

return oauth
