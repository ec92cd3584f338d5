-- Decoding, mapping and encoding each runtime's real recording, beside a tool that only decodes and
-- encodes it.
local agentrun = require("support.agentrun")
local fs = require("support.fs")
local show = require("bench.show")
local timing = require("bench.timing")
local write_recording = require("bench.programs.recording")

local RUNTIMES = { "amp", "claude-code", "codex", "dsh", "gemini", "opencode", "pi" }
local TARGET_RATIO = 3

--- One run of each, which is long enough to need no other to warm the caches.
local function compare(runtime, size)
  local folder = fs.temp_dir()
  local path = folder .. "/recording.jsonl"
  local file = assert(io.open(path, "w"))
  local recording = fs.read(("%s/fixtures/%s/tools.raw.jsonl"):format(fs.root, runtime))
  write_recording(file, recording, function(_, bytes)
    return bytes >= size
  end)
  assert(file:close())

  local options = { cwd = folder, env = { HOME = folder, PATH = "/usr/bin:/bin" } }
  local ours = { label = runtime, agentrun.binary, "replay", runtime, path }
  local ours_ms = timing.command_ms(ours, 1, options)[1]
  local jq_ms = timing.command_ms({ label = "jq", "jq", "-c", ".", path }, 1, options)[1]
  os.remove(path)
  show.row("agentrun replay " .. runtime, "%.0f ms; jq -c . %.0f ms", ours_ms, jq_ms)
  return show.ratio("jq / agentrun, " .. runtime, jq_ms / ours_ms, "at least", TARGET_RATIO)
end

return function(scale)
  local size = scale.quick and 2e6 or 30e6
  show.title(
    "Replay of each runtime's recorded tool calls, repeated to %d MB, one run",
    size // 1e6
  )
  local are_met = true
  for _, runtime in ipairs(RUNTIMES) do
    are_met = compare(runtime, size) and are_met
  end
  return are_met
end
