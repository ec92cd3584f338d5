-- The peak memory of agentrun's own processes while a fake runtime repeats a real recording.
local agentrun = require("support.agentrun")
local fs = require("support.fs")
local pss = require("bench.pss")
local show = require("bench.show")
local socket = require("socket")

local TARGET_MIB = 64
local SAMPLE_SECONDS = 0.02
local CALLS_IN_RECORDING = 3

--- It stays a little after its last line, so that even a short run is sampled.
local RUNTIME = [[
#!/bin/sh -e
lua5.4 -e 'dofile("recording.lua")(io.stdout, io.open("tools.jsonl"):read("a"), function(rounds)
  return rounds >= %d
end)'
sleep 0.2
]]

--- Both look at every call.
local POLICIES = { "--policy", "forbid_commands=git push", "--policy", "no_tool_errors=1000000" }

local OWN_POLICY = [[
return { policies = { { name = "busy", check = function(run) return #run.tools > 0 end } } }
]]

local function heaviest_moment(calls, script)
  local report = "html=" .. fs.temp_dir() .. "/report.html"
  local arguments = { "claude-code", "--prompt", "Work.", "--format", "jsonl", "--report", report }
  table.move(POLICIES, 1, #POLICIES, #arguments + 1, arguments)
  local job = agentrun.start(arguments, {
    cwd = fs.temp_dir({
      ["agentrun.lua"] = script,
      ["recording.lua"] = fs.read(fs.root .. "/tests/bench/programs/recording.lua"),
      ["tools.jsonl"] = fs.read(fs.root .. "/fixtures/claude-code/tools.raw.jsonl"),
    }),
    programs = { claude = RUNTIME:format(math.ceil(calls / CALLS_IN_RECORDING)) },
    env = { ANTHROPIC_API_KEY = "sk-ant-dummy-key-for-a-benchmark" },
    wrapper = { "sh", "-c", 'exec "$@" >/dev/null', "sh" },
  })
  local peak_mib = 0
  while job:running() do
    peak_mib = math.max(peak_mib, pss.own_mib(job.pid))
    socket.sleep(SAMPLE_SECONDS)
  end
  job:wait():expect(0)
  return peak_mib
end

return function(scale)
  local calls = scale.quick and 10000 or 100000
  show.title(
    "Memory of all of agentrun's own processes (PSS), with two policies and an HTML report"
  )
  show.row("100 tool calls", "%.1f MiB", heaviest_moment(100))
  local listed_mib = heaviest_moment(calls, OWN_POLICY)
  show.row(calls .. ", and a script that reads run.tools", "%.1f MiB", listed_mib)
  local peak_mib = heaviest_moment(calls)
  local figure, target = ("%.1f MiB"):format(peak_mib), "under " .. TARGET_MIB
  return show.verdict(calls .. " tool calls", figure, target, peak_mib < TARGET_MIB)
end
