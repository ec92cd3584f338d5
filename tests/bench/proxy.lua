-- A large download and many new connections through CONNECT tunnels, on loopback and without TLS.
local agentrun = require("support.agentrun")
local fs = require("support.fs")
local peers = require("bench.peers")
local process = require("support.process")
local shell = require("support.shell")
local show = require("bench.show")
local timing = require("bench.timing")

--- Adds the port and the login of the sandbox's proxy to a command.
local THROUGH_PROXY = [[
login=${http_proxy#http://}
exec "$@" "${http_proxy##*:}" "$(printf %s "${login%@*}" | base64 -w 0)"
]]

local function start_server()
  local folder = fs.temp_dir()
  shell.run("cc", "-O2", "-o", folder .. "/traffic", fs.root .. "/tests/bench/programs/traffic.c")
  local job = process.start({ folder .. "/traffic", "serve" })
  local port = job:wait_until("the server listened", function()
    return job:stdout():match("^(%d+)\n")
  end)
  return { job = job, folder = folder, port = port }
end

--- Returns the medians of `figure(milliseconds)` for agentrun, a direct connection and srt.
local function compare(server, rounds, unit, load, figure)
  local get = { "./traffic", "get", server.port, load.bytes, load.connections }
  local proxied = { "sh", "-c", THROUGH_PROXY, "sh", table.unpack(get) }
  local ours = { agentrun.binary, "exec", "--allow-host", "127.0.0.1:" .. server.port, "--" }
  table.move(proxied, 1, #proxied, #ours + 1, ours)
  local srt = peers.srt(table.unpack(proxied))
  ours.label, get.label, srt.rounds = "through agentrun", "direct", rounds // 3

  local options = { cwd = server.folder, env = { HOME = fs.temp_dir(), PATH = peers.PATH } }
  return timing.alternate({ ours, get, srt }, rounds, unit, function(command)
    local result, samples = process.run(command, options), {}
    assert(result.code == 0, command.label .. ": " .. result.stderr)
    for line in result.stdout:gmatch("[^\n]+") do
      table.insert(samples, figure(tonumber(line)))
    end
    return samples
  end)
end

local function download(server, scale)
  local mebibytes = scale.quick and 64 or 1024
  local load = { bytes = mebibytes << 20, connections = 1 }
  show.title("A download of %d MiB, median of %d", mebibytes, scale.rounds)
  local ours, direct, srt = compare(server, scale.rounds, "MiB/s", load, function(ms)
    return mebibytes * 1000 / ms
  end)
  show.row("srt / direct", "%.2f x", srt / direct)
  return show.ratio("agentrun / direct", ours / direct, "at least", 0.7)
end

local function connect(server, scale)
  local load = { bytes = 100, connections = scale.quick and 100 or 500 }
  show.title("A new connection and 100 bytes, median of %d", scale.rounds * load.connections)
  local ours, direct, srt = compare(server, scale.rounds, "ms", load, tonumber)
  show.row("srt / direct", "%.1f x", srt / direct)
  show.row("agentrun / direct", "%.2f x", ours / direct)
end

return function(scale)
  local server = start_server()
  local met = download(server, scale)
  connect(server, scale)
  server.job:stop()
  return met
end
