--- Runs git, and the few other programs that we need, in a sandbox that opens on first use.
local async = require("agentrun.base.async")
local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local fs = require("agentrun.core.fs")
local shortage = require("agentrun.base.shortage")
local tables = require("agentrun.base.tables")

local need = failure.need

local TIMEOUT_MS = 5 * 60 * 1000

-- The repository is hostile: nothing in it may start a program or stand in for an object.
local ENVIRONMENT = {
  GIT_CONFIG_NOSYSTEM = "1",
  GIT_CONFIG_GLOBAL = "/dev/null",
  GIT_NO_REPLACE_OBJECTS = "1",
  GIT_NO_LAZY_FETCH = "1",
  GIT_ALLOW_PROTOCOL = "none",
  GIT_LITERAL_PATHSPECS = "1",
  LC_ALL = "C",
  TZ = "UTC",
}
local SETTINGS = { "-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false" }

---@alias git.OpenBox fun(paths: { read: string[], write: string[] }): table?, string?

--- A program's arguments, and how to run it.
---@class git.Command
---@field [integer] string
---@field env? table<string, string>
---@field stdin? string
---@field stdout_path? string

---@class git.Tools
---@field package open_box git.OpenBox
---@field package paths { read: string[], write: string[] }
---@field package box? table
local Tools = {}
Tools.__index = Tools

---@param command git.Command
---@return string? stdout
---@return string? message
function Tools:try(command)
  self.box = self.box or need(self.open_box(self.paths))
  local result = need(self.box:capture({
    argv = tables.concat(command),
    env = tables.merge(ENVIRONMENT, command.env),
    stdin = command.stdin,
    stdout_path = command.stdout_path,
    timeout_ms = TIMEOUT_MS,
  }))
  if result.exit_code ~= 0 then
    local said = result.stderr:sub(-2000):gsub("Out of diskspace", "No space left on device")
    local reason = said:match("fatal: [^\n]+") or said:match("([^\n]+)\n*$")
    local message = "git failed: " .. (reason or "it gave no reason")
    return nil, shortage.with_cause(message, self.paths.write or {})
  end
  return result.stdout or ""
end

---@param command git.Command
---@return string stdout
function Tools:run(command)
  return (need(self:try(command)))
end

---@param commands git.Command[]
function Tools:run_all(commands)
  for _, command in ipairs(commands) do
    self:run(command)
  end
end

--- Runs commands side by side in a box that is open, and raises only when all have ended.
---@param commands git.Command[]
---@return string[] stdouts
function Tools:run_together(commands)
  local waits, tasks = {}, {}
  for index, command in ipairs(commands) do
    waits[index], tasks[index] = async.later(function()
      return self:run(command)
    end)
  end
  for _, task in ipairs(tasks) do
    task:await()
  end
  return tables.collect(waits, function(wait)
    return wait()
  end) --[[@as string[] ]]
end

function Tools:close()
  if self.box then
    self.box:close()
    self.box = nil
  end
end
Tools.__close = Tools.close

local git = {}

---@param open_box git.OpenBox
---@param paths? { read?: string[], write?: string[] } besides the workdir and its repository
---@return git.Tools
function git.tools(open_box, paths)
  paths = paths or {}
  return setmetatable({
    open_box = open_box,
    paths = { read = paths.read or {}, write = paths.write or {} },
  }, Tools)
end

---@param env table<string, string>
---@return boolean
function git.is_installed(env)
  for folder in (env.PATH or ""):gmatch("[^:]+") do
    if folder:sub(1, 1) == "/" and fs.is_executable(folder .. "/git") then
      return true
    end
  end
  return false
end

--- Makes a repository with no settings, in which git can be shown another's data.
---@param folder string
---@param hash core.HashName
---@return string folder
function git.make_blank(folder, hash)
  local config = "[core]\nrepositoryformatversion = 1\nlogAllRefUpdates = false\n"
    .. "[extensions]\nobjectformat = %s\n"
  need(fs.remove_tree(folder))
  need(files.make_folders(folder .. "/objects"))
  need(files.make_folders(folder .. "/refs"))
  need(files.write_atomic(folder .. "/HEAD", "ref: refs/heads/main\n"))
  need(files.write_atomic(folder .. "/config", config:format(hash)))
  return folder
end

--- A command that reads a file in place of a string.
---@param path string
---@param command git.Command
---@return git.Command
function git.with_input(path, command)
  return tables.concat({ "sh", "-c", 'exec "$@" <"$0"', path }, command)
end

--- Turns git's arguments into a command. Naming the folder keeps git from searching for one.
---@param git_dir string
---@param arguments git.Command
---@return git.Command
function git.command(git_dir, arguments)
  ---@type git.Command
  local command = tables.concat({ "git", "--git-dir=" .. git_dir }, SETTINGS, arguments)
  command.env, command.stdin = arguments.env, arguments.stdin
  command.stdout_path = arguments.stdout_path
  return command
end

return git
