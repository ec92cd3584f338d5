-- A web server that poses as some hosts, on port 443 with TLS and on `server.port` without.
-- That port is also a proxy whose every tunnel ends at the server itself.
--
--   local server = site.start({ "docs.example.com" }, { ["/a"] = { body = "text" } })
--
-- A page has `body` or `file`, and may have `type`, `status`, and the `authorization` it asks for.
-- Or it has `raw`, the whole response.
local certificate = require("support.certificate")
local cjson = require("cjson")
local fs = require("support.fs")
local hosts = require("support.hosts")
local process = require("support.process")

local site = {}

local Server = {}
Server.__index = Server

--- Every request so far: `method`, `path` and `headers` (in lower case).
function Server:requests()
  local requests = {}
  for line in (fs.read(self.log) or ""):gmatch("([^\n]*)\n") do
    table.insert(requests, cjson.decode(line))
  end
  return requests
end

--- With `options.unlisted`, the names do not resolve. With `options.plain`, port 443 stays free.
function site.start(names, pages, options)
  for _, name in ipairs((options or {}).unlisted and {} or names) do
    hosts.add(name)
  end
  local folder = fs.temp_dir({ ["pages.json"] = cjson.encode(pages) })
  local identity = certificate.issue(names)
  local server = setmetatable({ log = folder .. "/log", ca_file = identity.ca_file }, Server)
  local job = process.start({
    "lua5.4",
    fs.root .. "/tests/support/site_main.lua",
    folder .. "/pages.json",
    server.log,
    identity.certificate_file,
    identity.key_file,
    (options or {}).plain and "plain" or nil,
  }, {
    env = {
      PATH = os.getenv("PATH"),
      LUA_PATH = os.getenv("LUA_PATH"),
      LUA_CPATH = os.getenv("LUA_CPATH"),
    },
  })
  server.port = job:wait_until("the site listened", function()
    return tonumber(job:stdout():match("^(%d+)\n"))
  end)
  return server
end

return site
