-- agentrun mcp login|logout|ls: OAuth logins for remote MCP servers.

local async = require("agentrun.base.async")
local child = require("agentrun.core.child")
local console = require("agentrun.base.console")
local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local host = require("agentrun.base.host")
local json = require("agentrun.core.json")
local logins = require("agentrun.runtime.mcp.logins")
local mcp_config = require("agentrun.config.mcp")
local net = require("agentrun.core.net")
local preview = require("agentrun.config.preview")
local print_table = require("agentrun.cli.print_table")
local programs = require("agentrun.sandbox.programs")
local sign_in = require("agentrun.server.sign_in")
local stream = require("agentrun.base.stream")
local system = require("agentrun.core.system")
local tables = require("agentrun.base.tables")
local terminal = require("agentrun.base.text.terminal")
local tokens = require("agentrun.runtime.mcp.tokens")
local trusted_path = require("agentrun.project.trusted_path")
local url = require("agentrun.runtime.mcp.url")
local web = require("agentrun.runtime.mcp.web")

local DONE, FAILED = 0, 1

local SHAPE = json.shape({ "name", "url", "state" })

local STATES = {
  signed_in = "signed in",
  signed_out = "not signed in",
  expired = "expired",
  unreadable = "unreadable",
  header = "has its own header",
}

local INVITATION = [[
To sign in, open this address:

  %s

If your browser is on another machine, it will end at a page that does not load.
Paste that page's address here.
]]

---@param format string
---@param ... any
local function tell(format, ...)
  console.err(terminal.clean(("agentrun: " .. format):format(...)) .. "\n")
end

---@param request table
---@return config.McpRemote[]
local function configured(request)
  return mcp_config.remotes(preview.configuration(request.given, { "task", "variables", "config" }))
end

--- The URL of the server that the command line names.
---@param request table
---@return string
local function address_of(request)
  local named = failure.unless("usage", request.server, "no server is named; give its name or URL")
  if named:find("://", 1, true) then
    failure.unless("usage", url.parse(named), "that is not a plain http:// or https:// URL")
    return named
  end
  local server = tables.find(configured(request), function(each)
    return each.name == named and url.parse(each.url) ~= nil
  end)
  local unknown = "no remote MCP server is named %s; give its URL, or see agentrun mcp ls"
  return failure.unless("usage", server, unknown:format(named)).url
end

--- The address is printed too, so nothing is lost if this fails.
---@param address string
local function open_browser(address)
  local has_display = host.env.DISPLAY or host.env.WAYLAND_DISPLAY
  local name = host.env.BROWSER
    or system.platform == "macos" and "open"
    or has_display and "xdg-open"
  local program = name and (name:find("^/") and name or programs.find(name, trusted_path()))
  if program then
    child.start({
      program = program,
      arguments = { address },
      folder = "/",
      inherits_variables = true,
      is_detached = true,
    })
  end
end

---@param pending server.SignIn
---@param input agentrun.Stream
local function read_pastes(pending, input)
  local unread = ""
  repeat
    local chunk = input:read()
    local lines
    lines, unread = (unread .. (chunk or "\n")):match("^(.-)([^\n]*)$")
    for line in lines:gmatch("%S[^\n]*") do
      local problem = pending:paste(line)
      if problem and not pending.ended.done then
        tell("%s", problem)
      end
    end
  until not chunk
end

local verbs = {}

---@param request table
---@return integer
function verbs.login(request)
  local address, secret = address_of(request), host.env.AGENTRUN_MCP_CLIENT_SECRET
  for _, rule in ipairs(request.allow_host or {}) do
    failure.unless("usage", net.parse_rule(rule))
  end
  local pending, problem = failure.catch(sign_in.start, {
    url = address,
    way = web.way(host.env, {}),
    allowed = request.allow_host,
    scopes = request.scope,
    client_id = request.client_id,
    client_secret = secret ~= "" and secret or nil,
    port = request.port,
  })
  if pending then
    console.err(INVITATION:format(pending.address))
    if not request.no_browser then
      open_browser(pending.address)
    end
    local input <close> = stream.borrow(console.STDIN)
    async.spawn(read_pastes, pending, input)
    problem = pending.ended:await()
    pending.closed:await()
  end
  if problem then
    tell("not signed in: %s", problem)
    return FAILED
  end
  console.out(("Signed in to %s\n"):format(address))
  return DONE
end

---@param request table
---@return integer
function verbs.logout(request)
  local address = address_of(request)
  local file = logins.file(address)
  failure.unless("usage", files.is_file(file), ("there is no login for %s"):format(address))
  local _ <close> = logins.lock(address)
  local login, unreadable, fault = logins.read(address)
  failure.unless("usage", fault ~= "newer", unreadable)
  failure.unless("auth", os.remove(file))
  local _, problem = failure.catch(function()
    return login and tokens.revoke(login, web.way(host.env, {}))
  end)
  if problem then
    tell("the tokens are forgotten, but their issuer has not revoked them: %s", problem)
  end
  console.out(("Signed out of %s\n"):format(address))
  return DONE
end

---@param request table
---@return integer
function verbs.ls(request)
  local servers, problem = failure.catch(configured, request)
  if problem then
    tell("%s", problem)
  end
  servers = servers or {}
  local named = tables.set(tables.collect(servers, function(server)
    return url.canonical(server.url)
  end))
  for _, address in ipairs(logins.addresses()) do
    servers[#servers + 1] = not named[address] and { url = address } or nil
  end
  local listed = tables.collect(servers, function(server)
    return setmetatable(
      { name = server.name, url = server.url, state = logins.state(server) },
      SHAPE
    )
  end)
  if request.json then
    console.out(json.encode(json.array(listed)) .. "\n")
  elseif listed[1] then
    local rows = tables.collect(listed, function(server)
      return { server.name or "-", STATES[server.state], terminal.clean(server.url) }
    end)
    print_table({ "NAME", "STATE", "URL" }, rows)
  else
    console.err("There is no remote MCP server yet; agentrun mcp login URL signs in to one.\n")
  end
  return problem and FAILED or DONE
end

---@param request table
---@param command agentrun.CommandSpec
---@return integer
return function(request, command)
  return verbs[command.word](request)
end
