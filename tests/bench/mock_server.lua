-- A server whose only agent is a mock that speaks ACP, and a client for it.
local cjson = require("cjson")
local fs = require("support.fs")
local http = require("socket.http")
local ltn12 = require("ltn12")
local process = require("support.process")
local socket = require("socket")

local PORT = 2468
local URL = "http://127.0.0.1:" .. PORT
http.TIMEOUT = 120

-- A prompt is how many pieces of text to send. After "hold", it never answers.
local AGENT = [[
#!/usr/bin/env lua5.4
local cjson = require("cjson")
local PIECE = '{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"s","update":'
  .. '{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"piece %d "}}}}\n'
for line in io.lines() do
  local request, result = cjson.decode(line), { protocolVersion = 1, sessionId = "s" }
  local text = request.method == "session/prompt" and table.remove(request.params.prompt).text
  for number = 1, text and (tonumber(text) or 1) or 0 do
    io.write(PIECE:format(number))
  end
  if request.id and text ~= "hold" then
    result = text and { stopReason = "end_turn" } or result
    io.write(cjson.encode({ jsonrpc = "2.0", id = request.id, result = result }), "\n")
  end
  io.flush()
end
]]
local CONFIG = [[
local mock = { protocol = "acp", command = function() return { "./mock" } end }
return { adapters = { mock = mock } }
]]

local function call(method, path, body)
  local text, chunks = body and cjson.encode(body) or "", {}
  local _, status = http.request({
    method = method,
    url = URL .. path,
    headers = { ["content-length"] = #text, ["content-type"] = "application/json" },
    source = ltn12.source.string(text),
    sink = ltn12.sink.table(chunks),
  })
  assert(
    math.type(status) and status < 300,
    ("%s: %s %s"):format(path, status, table.concat(chunks))
  )
  return chunks[1] and cjson.decode(table.concat(chunks))
end

--- Starts a server in a new home. Closing the result stops it.
local function start(binary, folder_count)
  local mock = ".local/share/sandbox-agent/bin/agent_processes/mock-acp"
  local home = fs.temp_dir({ [mock] = AGENT })
  local layout = { mock = AGENT, ["agentrun.lua"] = CONFIG }
  for number = 1, folder_count or 0 do
    layout[number .. "/mock"], layout[number .. "/agentrun.lua"] = AGENT, CONFIG
  end
  local cwd = fs.temp_dir(layout)
  local env = { HOME = home, PATH = "/usr/bin:/bin", SANDBOX_AGENT_LOG_HTTP = "0" }
  -- The shell waits for a line, so that the clock starts just before the server does.
  local job = process.start({
    "sh",
    "-c",
    'echo; read -r go; exec "$@"',
    "sh",
    binary,
    "server",
    "--no-token",
    "--no-telemetry",
  }, { cwd = cwd, env = env, stdin = "closable" })
  job:wait_until("the shell", function()
    return job:stdout() ~= ""
  end)
  local started = socket.gettime()
  job:close_stdin()
  while not pcall(call, "GET", "/v1/health") do
    assert(socket.gettime() < started + 30, job:stderr())
    socket.sleep(0.0002)
  end
  local server = { pid = job.pid, cwd = cwd, healthy_s = socket.gettime() - started }
  return setmetatable(server, {
    __close = function()
      job:stop()
    end,
  })
end

local function say(id, message, directory)
  call("POST", "/v1/sessions/" .. id, { agent = "mock", directory = directory })
  call("POST", ("/v1/sessions/%s/messages"):format(id), { message = tostring(message) })
end

return { URL = URL, call = call, say = say, start = start }
