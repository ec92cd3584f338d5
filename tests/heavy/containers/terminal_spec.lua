-- An agent's own screen in a container, with a shell script in the place of Claude Code.
local engines = require("support.engines")
local fs = require("support.fs")
local process = require("support.process")
local tmux = require("support.tmux")

if not process.is_root then
  return pending("the container back ends need root, to give the engines mounts of their own")
end

local CONFIG = [[
local script = 'echo up; while read -r line; do echo "$line on $(stty size)"; done'
return { adapters = { shell = {
  supports = { interactive = true },
  command = function() return { "sh", "-c", script } end,
  map = function() end,
} } }
]]

it("opens a screen in a container, and suspends it", function()
  local home = fs.temp_dir({ [".config/agentrun/agentrun.lua"] = CONFIG })
  local terminal = tmux.open({ home = home, env = engines.podman().env })
  terminal:run("agentrun shell --backend podman --container-image " .. engines.IMAGE)
  terminal:wait_for("up\n$")
  terminal:press("C-z")
  terminal:wait_for("Stopped")
  terminal:run("fg")
  process.wait_until("the size", function()
    terminal:type("this\r")
    return terminal:text():find("this on 40 100")
  end)
  terminal:press("C-d")
  terminal:wait_for("%[end%] finished")
end)
