-- The user's own git, outside any sandbox, for what needs their logins or keys. It only ever works
-- in a git folder of ours, so no setting or hook of the project's has a say.

local boxes = require("agentrun.sandbox.box")
local core = require("agentrun.core.sandbox")
local failure = require("agentrun.base.failure")
local git = require("agentrun.project.git.tools")
local host = require("agentrun.base.host")
local loop = require("agentrun.core.loop")
local path = require("agentrun.base.path")
local programs = require("agentrun.sandbox.programs")
local signals = require("agentrun.base.signals")
local system = require("agentrun.core.system")
local tables = require("agentrun.base.tables")
local trusted_path = require("agentrun.project.trusted_path")

local need = failure.need

local users_git = {}

--- Under a git hook these name the project's repository.
-- stylua: ignore
local LOCAL_VARIABLES = {
  "GIT_DIR", "GIT_COMMON_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY",
  "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_NAMESPACE", "GIT_SHALLOW_FILE", "GIT_QUARANTINE_PATH",
}

---@class git.UsersGit
---@field package program string
---@field package env table<string, string>
---@field package git_dir string
---@field package box agentrun.Box
---@field package timeout_s integer for all commands together
---@field package deadline_ms integer
---@field package listener table
---@field package running? agentrun.Process
---@field package is_interrupted? boolean
local UsersGit = {}
UsersGit.__index = UsersGit

--- Raises a failure if it is interrupted or the time is up.
---@param arguments git.Command
---@param max_bytes? integer of output
---@return agentrun.Captured?, string?
function UsersGit:capture(arguments, max_bytes)
  local result, message = self.box:capture({
    argv = { self.program, table.unpack(git.command(self.git_dir, arguments), 2) },
    env = tables.merge(self.env, arguments.env),
    cwd = self.git_dir,
    stdin = arguments.stdin,
    max_bytes = max_bytes,
    timeout_ms = math.max(self.deadline_ms - system.monotonic_ms(), 1),
    on_start = function(process)
      self.running = process
    end,
  })
  self.running = nil
  need(not self.is_interrupted, "it was interrupted")
  need(system.monotonic_ms() < self.deadline_ms, ("git took over %d s"):format(self.timeout_s))
  return result, message
end

function UsersGit:__close()
  local _ <close> = self.listener
  self.box.core:close()
end

--- Raises a failure.
---@param project_root string no program in it is run
---@param git_dir string a blank one
---@param timeout_s integer
---@return git.UsersGit
function users_git.open(project_root, git_dir, timeout_s)
  local distrusted = not path.within(host.home or "/", project_root) and project_root or nil
  local folders = programs.folders(table.concat(trusted_path(), ":"), distrusted)
  local env = tables.merge(host.env, {
    PATH = table.concat(folders, ":"),
    GIT_ALLOW_PROTOCOL = "https:http:ssh:git:file",
    GIT_TERMINAL_PROMPT = "0",
  })
  for _, name in ipairs(LOCAL_VARIABLES) do
    env[name] = nil
  end
  local program = need(programs.find("git", folders), "git is not installed")
  local opened = need(core.open({ backend = "none", workdir = git_dir, rules = {} }))
  local self = setmetatable({
    program = program,
    env = env,
    git_dir = git_dir,
    box = boxes.new({ core = opened, env = {} }),
    timeout_s = timeout_s,
    deadline_ms = system.monotonic_ms() + timeout_s * 1000,
  }, UsersGit)
  self.listener = signals.on_stop(function()
    self.is_interrupted = true
    if self.running then
      self.running.job:stop(loop.SIGKILL)
    end
  end)
  return self
end

return users_git
