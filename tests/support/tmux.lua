-- A user's terminal: an interactive bash in tmux, whose prompt is "ready$ ".
local agentrun = require("support.agentrun")
local cleanup = require("support.cleanup")
local fs = require("support.fs")
local need = require("support.need")
local process = require("support.process")

local tmux = {}

local Terminal = {}
Terminal.__index = Terminal

function Terminal:tmux(...)
  local argv = { need("tmux"), "-S", self.socket, "-u", "-f", "/dev/null", ... }
  local result = process.run(argv, self.options)
  assert(result.code == 0, result.stderr)
  return result.stdout
end

--- What the terminal shows, with wrapped lines joined. Takes more flags of capture-pane.
function Terminal:text(...)
  return (self:tmux("capture-pane", "-p", "-J", ...):gsub(" +\n", "\n"):gsub("\n+$", "\n"))
end

--- A format of tmux's, such as "#{alternate_on}".
function Terminal:state(format)
  return (self:tmux("display-message", "-p", format):gsub("\n$", ""))
end

--- Returns the text, once it has the pattern.
function Terminal:wait_for(pattern)
  local text
  local found, message = pcall(process.wait_until, pattern, function()
    text = self:text()
    return text:find(pattern)
  end)
  assert(found, ("%s in:\n%s"):format(message, text))
  if os.getenv("AGENTRUN_TEST_SCREENS") then
    io.stderr:write(("--- %s\n%s"):format(pattern, text))
  end
  return text
end

--- Keys by tmux's names for them.
function Terminal:press(...)
  self:tmux("send-keys", ...)
end

function Terminal:type(text)
  self:tmux("send-keys", "-l", "--", text)
end

--- Types a command into the shell, on a cleared screen.
function Terminal:run(command)
  self:wait_for("ready%$\n$")
  self:press("C-l")
  self:wait_for("^ready%$\n$")
  self:type(command .. "\r")
end

--- Options: `cwd`, `home`, `env`, and `path`, a folder to put on PATH beside agentrun's.
function tmux.open(options)
  local path = { agentrun.binary:match("^(.*)/"), "/usr/bin:/bin" }
  table.insert(path, 1, options.path or fs.temp_dir())
  local env = {
    HOME = options.home or fs.temp_dir(),
    PATH = table.concat(path, ":"),
    TMPDIR = fs.temp_dir(),
    LANG = "C.UTF-8",
    SHELL = "/bin/bash",
  }
  for name, value in pairs(options.env or {}) do
    env[name] = value
  end
  local self = setmetatable({
    socket = fs.temp_dir() .. "/tmux",
    options = { env = env, cwd = options.cwd or fs.temp_dir() },
  }, Terminal)
  self:tmux("new-session", "-d", "-x", "100", "-y", "40", "env", "PS1=ready$ ", "bash", "--norc")
  cleanup.after_test(function()
    self:tmux("kill-server")
  end)
  return self
end

return tmux
