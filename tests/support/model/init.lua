-- A model that answers from a script, in whichever protocol it is asked.
-- script.lua lists the steps.
--
--   local server = model.start({ { shell = "ls" }, { say = "Done." } })
--
-- Options:
--   key       the only credential accepted; by default any is
--   port      for plain HTTP; by default a free one
--   tls       host names to pose as, on `server.tls_port` and through CONNECT on the plain port
--   tls_port  by default a free one
--
-- A TLS client must trust `server.ca_file`. main.lua runs the model as a program.
local certificate = require("support.certificate")
local cjson = require("cjson")
local fs = require("support.fs")
local process = require("support.process")

local model = {}

--- What every response bills. Anthropic Messages alone has cache writes and lacks reasoning.
model.usage = require("support.model.usage")

local Server = {}
Server.__index = Server

--- Every request so far: `method`, `path`, `headers` (in lower case), `text` (the body), `body`
--- (decoded, if it is JSON), and for a call of the model, `protocol` and `lane`.
function Server:requests()
  local requests = {}
  for line in (fs.read(self.log) or ""):gmatch("([^\n]*)\n") do
    local request = cjson.decode(line)
    local is_json, body = pcall(cjson.decode, request.text)
    request.body = is_json and body or nil
    table.insert(requests, request)
  end
  return requests
end

--- Only the requests that call the model.
function Server:calls()
  local calls = {}
  for _, request in ipairs(self:requests()) do
    if request.protocol then
      table.insert(calls, request)
    end
  end
  return calls
end

function Server:wait_for_calls(count)
  return self.job:wait_until(("call %d of the model"):format(count), function()
    local calls = self:calls()
    return #calls >= count and calls
  end)
end

function Server:stop()
  self.job:stop()
end

local function to_source(value)
  if type(value) ~= "table" then
    return ("%q"):format(value)
  end
  local fields = {}
  for key, field in pairs(value) do
    table.insert(fields, ("[%q] = %s"):format(key, to_source(field)))
  end
  return "{" .. table.concat(fields, ", ") .. "}"
end

--- Starts the model in a process that ends with the test. The result has `url` (with no path),
--- `port`, and with `tls` also `tls_port` and `ca_file`.
function model.start(steps, options)
  options = options or {}
  local folder = fs.temp_dir({ ["script.lua"] = "return " .. to_source(steps) })
  local server = setmetatable({ log = folder .. "/requests.jsonl" }, Server)
  local identity = options.tls and certificate.issue(options.tls) or {}

  local argv = { "lua5.4", fs.root .. "/tests/support/model/main.lua", folder .. "/script.lua" }
  for flag, value in pairs({
    ["--log"] = server.log,
    ["--key"] = options.key,
    ["--port"] = options.port,
    ["--tls-port"] = options.tls_port,
    ["--certificate"] = identity.certificate_file,
    ["--private-key"] = identity.key_file,
  }) do
    table.insert(argv, flag .. "=" .. value)
  end
  server.job = process.start(argv, {
    env = {
      PATH = os.getenv("PATH"),
      LUA_PATH = os.getenv("LUA_PATH"),
      LUA_CPATH = os.getenv("LUA_CPATH"),
    },
  })
  local ports = server.job:wait_until("the model listened", function()
    return server.job:stdout():match("^(.*)\n")
  end)

  server.port = tonumber(ports:match("^%d+"))
  server.tls_port = tonumber(ports:match(" (%d+)"))
  server.url = "http://127.0.0.1:" .. server.port
  server.ca_file = identity.ca_file
  return server
end

return model
