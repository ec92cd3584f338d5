-- Redraws a live display on standard error, such as a batch's progress or a race's table.

local console = require("agentrun.base.console")
local fd = require("agentrun.core.fd")
local host = require("agentrun.base.host")
local loop = require("agentrun.core.loop")
local output = require("agentrun.core.output")
local screen = require("agentrun.report.formats.rich.screen")
local system = require("agentrun.core.system")

local frames = {}

---@return string
function frames.spinner()
  return screen.spinner(system.monotonic_ms())
end

---@param draw fun()
---@return core.Watch? clock none without a terminal that can show it
function frames.start(draw)
  if not fd.is_terminal(console.STDERR) or host.env.TERM == "dumb" then
    return nil
  end
  output.take_terminal(console.STDERR, "quiet", screen.restore)
  return loop.timer(screen.FRAME_MS, function()
    if console.has_room() then
      draw()
    end
  end, true)
end

---@param clock core.Watch
---@param farewell string what restores the terminal
function frames.stop(clock, farewell)
  clock:close()
  console.err(farewell)
  output.release_terminal()
end

return frames
