-- Entering a running workspace, against starting a fresh sandbox.
local agentrun = require("support.agentrun")
local fs = require("support.fs")
local git = require("support.git")
local process = require("support.process")
local shell = require("support.shell")
local show = require("bench.show")
local timing = require("bench.timing")

return function(scale)
  local starts = scale.quick and 3 or 30
  -- As on most machines, the checkout lies in the home.
  local home = fs.temp_dir()
  local cwd = fs.mkdir(home .. "/src") .. "/sample"
  shell.run("mv", git.repository({ ["README.md"] = "Sample\n" }), cwd)
  local function exec(label, ...)
    local command = { "env", "HOME=" .. home, agentrun.binary, "exec", ... }
    command.label, command[#command + 1] = label, "true"
    return command
  end
  local _ <close> = setmetatable({}, {
    __close = function()
      process.run({ agentrun.binary, "workspace", "rm" }, { cwd = cwd, env = { HOME = home } })
    end,
  })

  show.title("Workspace: median of %d runs", scale.rounds * starts)
  local entering, fresh = timing.compare({
    exec("agentrun exec --workspace -- true", "--workspace", "--"),
    exec("agentrun exec -- true", "--"),
  }, scale.rounds, starts, cwd)
  show.row("entering / a fresh sandbox", "%.2f x", entering / fresh)
  return true
end
