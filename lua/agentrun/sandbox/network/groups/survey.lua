-- What a group's module reads the user's settings through, and reports its findings to.

local encoding = require("agentrun.base.text.encoding")
local files = require("agentrun.base.files")
local net = require("agentrun.core.net")
local path = require("agentrun.base.path")
local programs = require("agentrun.sandbox.programs")
local tables = require("agentrun.base.tables")

local survey = {}

local MAX_FILE_BYTES = 1 << 20

---@class agentrun.UserSetUp
---@field env table<string, string> never a project's
---@field home string
---@field etc string the system's folder of settings
---@field project string nothing in it counts

--- A header that the gateway adds to requests under a URL.
---@class agentrun.HostToken
---@field url string
---@field authorization string
---@field secrets string[] the parts of it that may be printed alone
---@field read_only? boolean it serves downloads only
---@field scope? core.Scope the only requests that it serves
---@field is_exclusive? boolean its host takes no request without a token
---@field for_setup? boolean it serves the setup commands only

---@class agentrun.Survey: agentrun.UserSetUp
---@field hosts string[] rules
---@field ports integer[] of mirrors on this machine
---@field tokens agentrun.HostToken[]
---@field home_files table<string, string> for the sandbox's home; they hold no token
---@field withheld string[] variables that stay out of the sandbox
---@field hidden string[] files that hold a token
---@field ca_files string[]
---@field problem? string
local Survey = {}
Survey.__index = Survey

---@param user agentrun.UserSetUp
---@return agentrun.Survey
function survey.new(user)
  local findings = { hosts = {}, ports = {}, tokens = {}, home_files = {} }
  return setmetatable(
    tables.merge(user, findings, { withheld = {}, hidden = {}, ca_files = {} }),
    Survey
  )
end

--- A login as a header's value.
---@param url string
---@param login string USER:PASSWORD
---@return agentrun.HostToken
function survey.basic_token(url, login)
  local encoded = encoding.base64(login)
  local secret = login:match(":(.+)") or login:match("^[^:]*")
  return { url = url, authorization = "Basic " .. encoded, secrets = { encoded, secret } }
end

--- The value of a variable, unless it is empty.
---@param name string
---@return string?
function Survey:variable(name)
  return self.env[name] ~= "" and self.env[name] or nil
end

---@return string
function Survey:config_home()
  return self:variable("XDG_CONFIG_HOME") or path.join(self.home, ".config")
end

--- Whether the project has no say in what a path leads to.
---@param name string
---@return boolean
function Survey:is_users(name)
  return name:find("^/") ~= nil
    and not path.within(path.absolute(name), self.project)
    and not path.within(files.resolve(name), self.project)
end

--- A file's text; empty if it is missing or the project's.
---@param name? string
---@return string
function Survey:read(name)
  local bytes = name and self:is_users(name) and files.read(name, MAX_FILE_BYTES)
  return bytes and encoding.decode(bytes) or ""
end

--- The real path of a program that the user has installed.
---@param name string
---@return string?
function Survey:program(name)
  local found = programs.find(name, programs.folders(self.env.PATH or "", self.project))
  return found and files.resolve(found)
end

---@param token agentrun.HostToken
function Survey:add_token(token)
  table.insert(self.tokens, tables.merge(token, { read_only = true }))
end

--- Has the gateway use the login that a file in the format of ~/.netrc holds for a URL.
---@param url string
---@param name string the file
function Survey:add_netrc_login(url, name)
  local origin, authority = url:match("^(https://([^/]*))")
  local text = " " .. self:read(name):gsub("%f[%S]default%f[%s].*", "")
  for entry in text:gsub("%smachine%s", "\0"):gmatch("%z([^%z]*)") do
    local machine, folder = entry:gsub("^%s*https://", ""):match("^%s*([^%s/]+)(%S*)")
    local user, password = entry:match("%slogin%s+(%S+)"), entry:match("%spassword%s+(%S+)")
    if origin and password and (machine == authority or machine == authority:match("^[^:]*")) then
      self:add_token(survey.basic_token(origin .. folder, (user or "") .. ":" .. password))
      table.insert(self.hidden, name)
    end
  end
end

---@param text string
---@return string
local function unescape(text)
  return (text:gsub("%%(%x%x)", function(hex)
    return string.char(tonumber(hex, 16))
  end))
end

--- Allows a URL's host, and has the gateway use the login in it. Returns the URL without that.
--- What is not an http(s) URL, such as a folder, is left as it is.
---@param url string
---@param origin? string the file or variable that it came from
---@return string
function Survey:allow(url, origin)
  local scheme, authority, rest = url:match("^(https?://)([^/]*)(.*)")
  if not scheme then
    return url
  end
  local login, address = authority:match("^(.*)@(.*)$")
  address = address or authority
  local rule = net.parse_rule(address)
  if not rule or rule.wildcard then
    self.problem = ("%s has a URL without a valid host; correct it"):format(origin)
    return url
  elseif rule.host == "localhost" or rule.host == "127.0.0.1" or rule.host == "::1" then
    table.insert(self.ports, rule.port or scheme == "https://" and 443 or 80)
  else
    table.insert(self.hosts, address)
  end
  if login then
    login = unescape(login:find(":") and login or login .. ":")
    self:add_token(survey.basic_token(scheme .. address, login))
    self:keep_out(origin)
  end
  return scheme .. address .. rest
end

--- Keeps a file or a variable out of the sandbox.
---@param origin? string
function Survey:keep_out(origin)
  if origin then
    table.insert(origin:find("^/") and self.hidden or self.withheld, origin)
  end
end

return survey
