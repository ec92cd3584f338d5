-- Whatever the agent does, and however the run ends, undo gives everything back.
-- $AGENTRUN_TEST_ROUNDS sets how many rounds there are in all.
local agentrun = require("support.agentrun")
local faults = require("support.faults")
local fs = require("support.fs")
local lfs = require("lfs")
local need = require("support.need")
local process = require("support.process")
local shell = require("support.shell")
local shell_agent = require("support.shell_agent")
local socket = require("socket")
local tables = require("agentrun.base.tables")
local wreck = require("support.wreck")

local ROUNDS = tonumber(os.getenv("AGENTRUN_TEST_ROUNDS")) or (faults.exhaustive and 72 or 36)
local ROUNDS_PER_PROJECT = 6
local LONGEST_WAIT_MS = 120

local GIT_ENV = {
  PATH = "/usr/bin:/bin",
  LC_ALL = "C",
  GIT_CONFIG_NOSYSTEM = "1",
  GIT_CONFIG_GLOBAL = "/dev/null",
  GIT_AUTHOR_NAME = "User",
  GIT_AUTHOR_EMAIL = "user@example.com",
  GIT_COMMITTER_NAME = "User",
  GIT_COMMITTER_EMAIL = "user@example.com",
}

local Scene = {}
Scene.__index = Scene

function Scene:sh(script)
  local argv = tables.concat(self.wrapper, { "sh", "-ec", 'cd "$0"\n' .. script, self.folder })
  local result = process.run(argv, { env = GIT_ENV, user = self.is_user })
  assert(result.code == 0, script .. result.stdout .. result.stderr)
  return result.stdout
end

function Scene:start(arguments)
  local wrapper = tables.concat(self.wrapper, { "env", "--chdir", self.folder })
  local env = { XDG_STATE_HOME = self.state }
  return agentrun.start(arguments, { wrapper = wrapper, env = env, user = self.is_user })
end

--- The agent's processes outlive a killed agentrun by a moment.
function Scene:wait_for_quiet()
  process.wait_until("the agent's processes had ended", function()
    for pid in lfs.dir("/proc") do
      local cwd = pid:find("^%d+$")
        and lfs.symlinkattributes(("/proc/%s/cwd"):format(pid), "target")
      if cwd and cwd:sub(1, #self.folder) == self.folder then
        return false
      end
    end
    return true
  end)
end

local function new_scene(is_user, disk)
  local place = disk and disk.path .. "/place" or fs.temp_dir()
  local self =
    setmetatable({ is_user = is_user, disk = disk, wrapper = disk and disk.wrapper or {} }, Scene)
  self.place, self.folder, self.state = place, place .. "/project", place .. "/state"
  shell.run(table.unpack(tables.concat(self.wrapper, { "mkdir", "-p", self.folder })))
  if is_user and process.is_root then
    shell.run("chown", "-R", process.ordinary_id .. ":" .. process.ordinary_id, place)
  end
  self:sh(wreck.START .. wreck.habits(0, 8))
  return self
end

function Scene:remove()
  self:sh(("cd /; chmod -R u+rwx %s; rm -rf %s/*"):format(self.place, self.place))
end

local ENDINGS = {
  finish = function() end,
  fail = function(run)
    run.script = run.script .. "\nexit 1"
  end,
  ["fail a check"] = function(run)
    run.options = { "--check", wreck.deeds() .. "\nfalse" }
  end,
  SIGTERM = function(run)
    run.signal = "TERM"
  end,
  SIGKILL = function(run)
    run.signal = "KILL"
  end,
}

--- Runs an agent that wrecks the project, and says how that went.
function Scene:wreck(backend)
  local names = tables.sorted_keys(ENDINGS)
  local ending, run = names[math.random(#names)], { script = wreck.deeds() }
  ENDINGS[ending](run)
  if self.disk then
    self.disk:leave({ pages = math.random(0, 2000) })
    run.script = ("%s\n(cat /dev/zero >filler) 2>/dev/null || true\n%s"):format(
      wreck.deeds(),
      run.script
    )
  end
  local wait_ms, is_early = math.random(0, LONGEST_WAIT_MS), math.random(5) == 1
  local options = tables.concat({ "--backend", backend }, run.options or {})
  local job = self:start(shell_agent.arguments(run.script, options))
  if run.signal then
    process.wait_until("the run had started", function()
      return is_early or job:stdout() ~= "" or not job:running()
    end)
    socket.sleep(wait_ms / 1000)
    job:signal(run.signal)
  end
  local result = job:wait()
  self:wait_for_quiet()
  local story = ("\n--- %s after %d ms\n%s\n%s%s"):format(
    ending,
    wait_ms,
    run.script,
    table.concat(options, " "),
    result:describe()
  )
  assert(not (result.stdout .. result.stderr):find("internal error"), story)
  return story
end

local function assert_same_lines(expected, actual, story)
  if expected ~= actual then
    local difference =
      shell.run("sh", "-c", 'diff "$0" "$1" || true', fs.temp_file(expected), fs.temp_file(actual))
    error(("the project is not as it was\n%s%s"):format(difference .. "\n", story), 0)
  end
end

function Scene:play_round(backend)
  self:sh(wreck.habits(0, 2))
  local before = self:sh(wreck.DESCRIBE)
  local story = self:wreck(backend)
  local undo = self:start({ "undo" }):wait()
  if self.disk then
    story = story .. undo:describe()
    undo = undo.code == 0 and undo or self:start({ "undo", "--discard" }):wait()
    -- The record itself may have taken the room that the project needs.
    self.disk:leave({})
    if undo.stderr:find("No space left") then
      undo = self:start({ "undo" }):wait()
    end
  end
  assert_same_lines(before, self:sh(wreck.DESCRIBE), story .. undo:describe())
end

describe("undo gives everything back", function()
  local settings = {}
  for _, backend in ipairs({ "bubblewrap", "landlock" }) do
    table.insert(settings, { name = "on " .. backend, backend = backend })
    table.insert(
      settings,
      { name = "to an ordinary user on " .. backend, backend = backend, is_user = true }
    )
    table.insert(
      settings,
      { name = "after a full disk on " .. backend, backend = backend, fills = true }
    )
  end
  for number, setting in ipairs(settings) do
    it(setting.name, function()
      need(setting.backend == "landlock" and "landlock" or "sandbox")
      need("offline")
      faults.seed()
      math.randomseed(math.random(1 << 30), number)
      local disk = setting.fills and faults.disk()
      for _ = 1, math.ceil(ROUNDS / #settings / ROUNDS_PER_PROJECT) do
        local scene = new_scene(setting.is_user, disk)
        for _ = 1, ROUNDS_PER_PROJECT do
          scene:play_round(setting.backend)
        end
        scene:remove()
      end
    end)
  end
end)
