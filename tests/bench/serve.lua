-- agentrun serve beside Sandbox Agent's own server. Both get the same ACP agent and client.
local agentrun = require("support.agentrun")
local mock_server = require("bench.mock_server")
local process = require("support.process")
local pss = require("bench.pss")
local shell = require("support.shell")
local show = require("bench.show")
local socket = require("socket")

local URL, call, say, start = mock_server.URL, mock_server.call, mock_server.say, mock_server.start

local function median(values)
  table.sort(values)
  return values[(#values + 1) // 2]
end

local function ends_with_result(name)
  local file <close> = assert(io.open(name, "rb"))
  file:seek("set", math.max(file:seek("end") - 200, 0))
  return file:read("a"):find("end_turn", 1, true)
end

--- How many events arrive in a second, and how many never do. A first prompt starts the agent.
local function burst(server, count)
  local route = "/v1/acp/bench?agent=mock"
  local function request(id, method, params)
    return { jsonrpc = "2.0", id = id, method = method, params = params }
  end
  call("POST", route, request(1, "initialize", { protocolVersion = 1 }))
  local session = call("POST", route, request(2, "session/new", { cwd = server.cwd })).result
  local function prompt(id, pieces)
    local blocks = { { type = "text", text = tostring(pieces) } }
    call(
      "POST",
      route,
      request(id, "session/prompt", { sessionId = session.sessionId, prompt = blocks })
    )
  end
  prompt(3, 1)
  local reader = process.start({ "curl", "--silent", "--no-buffer", URL .. "/v1/acp/bench" })
  local file = reader.folder .. "/stdout"
  reader:wait_until("the stream", function()
    return ends_with_result(file)
  end)

  local before, started = #reader:stdout(), socket.gettime()
  prompt(4, count)
  while not (require("lfs").attributes(file, "size") > before and ends_with_result(file)) do
    socket.sleep(0.002)
  end
  local seconds = socket.gettime() - started
  local _, arrived = reader:stop().stdout:sub(before):gsub('"piece %d+ "', "")
  return arrived / seconds, count - arrived
end

local function compare(scale)
  local peer = shell.run(
    "sh",
    "-c",
    'echo "$0"/node_modules/@sandbox-agent/cli-linux-*/bin/sandbox-agent',
    os.getenv("AGENTRUN_TEST_SANDBOX_AGENT")
  )
  local count = scale.quick and 10000 or 100000
  local sides = { { binary = agentrun.binary }, { binary = peer } }
  for round = 1, scale.rounds do
    for _, side in ipairs(sides) do
      side.healthy, side.idle, side.rate = side.healthy or {}, side.idle or {}, side.rate or {}
      local server <close> = start(side.binary)
      socket.sleep(0.3)
      side.healthy[round], side.idle[round] = server.healthy_s * 1000, pss.own_mib(server.pid)
      local rate, lost = burst(server, count)
      side.rate[round], side.lost = rate, (side.lost or 0) + lost
    end
  end

  local ours, theirs = table.unpack(sides)
  local function both(label, format, name, bound, limit)
    local own, other = median(ours[name]), median(theirs[name])
    show.row(label .. ", agentrun", format, own)
    show.row(label .. ", Sandbox Agent", format, other)
    return show.ratio("agentrun / Sandbox Agent", own / other, bound, limit)
  end
  show.title("The server, with bursts of %d events over ACP, median of %d", count, scale.rounds)
  local met = both("From start to healthy", "%.1f ms", "healthy", "at most", 0.2)
  met = both("PSS when idle", "%.1f MiB", "idle", "at most", 1) and met
  met = both("Events a second", "%.0f", "rate", "at least", 1) and met
  show.row("Lost in all bursts, Sandbox Agent", "%d", theirs.lost)
  return show.verdict("Lost in all bursts, agentrun", tostring(ours.lost), "none", ours.lost == 0)
    and met
end

--- Each agent has begun its answer and is still at work, in a folder of its own.
local function crowd(count)
  local server <close> = start(agentrun.binary, count)
  local started = socket.gettime()
  for number = 1, count do
    say(number, "hold", tostring(number))
  end
  local working = process.wait_until("every session to answer", function()
    socket.sleep(0.1)
    local answering = 0
    for _, session in ipairs(call("GET", "/v1/sessions").sessions) do
      assert(session.status == "working", "a session has stopped")
      answering = answering + (session.eventCount >= 6 and 1 or 0)
    end
    return answering == count and answering
  end)
  show.row("Starting them all", "%.1f s", socket.gettime() - started)
  show.row("PSS then, with all its runs' processes", "%.1f MiB", pss.own_mib(server.pid))
  return show.verdict(
    "Sandboxed sessions at work at once",
    tostring(working),
    tostring(count),
    true
  )
end

local function long_and_short(count, rounds)
  local _ <close> = start(agentrun.binary)
  local lengths, times = { long = count, short = 2000 }, { long = {}, short = {} }
  for id, length in pairs(lengths) do
    say(id, length)
    call("POST", ("/v1/sessions/%s/finish"):format(id))
    lengths[id] = call("GET", "/v1/sessions/" .. id).eventCount
  end
  for round = 1, 50 * rounds do
    for id, length in pairs(lengths) do
      -- The place moves, since the store's rows differ in size by how their events arrived.
      local offset, started = length - 200 - round * 37 % 800, socket.gettime()
      local read = call("GET", ("/v1/sessions/%s/events?offset=%d&limit=100"):format(id, offset))
      times[id][round] = (socket.gettime() - started) * 1000
      assert(#read.events == 100)
    end
  end
  local long, short = median(times.long), median(times.short)
  show.row(("100 of the last 1000 events of %d"):format(count), "%.2f ms", long)
  show.row("100 of the last 1000 events of 2000", "%.2f ms", short)
  return show.ratio("long / short", long / short, "at most", 1.1)
end

return function(scale)
  local met = compare(scale)
  show.title("The server with many sessions, and with a long one")
  met = crowd(scale.quick and 20 or 200) and met
  return long_and_short(scale.quick and 50000 or 1000000, scale.rounds) and met
end
