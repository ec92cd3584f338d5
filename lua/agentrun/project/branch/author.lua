--- Who a branch's commits are by, and how they are signed, as the user's git would have it. But a
--- program that the repository names is never run.
local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local git_config = require("agentrun.project.git.config")
local host = require("agentrun.base.host")
local path = require("agentrun.base.path")
local repositories = require("agentrun.project.git.repository")
local tables = require("agentrun.base.tables")

local need = failure.need

local NO_IDENTITY = "git does not know who you are; "
  .. "run git config --global user.name NAME, and git config --global user.email ADDRESS"

-- stylua: ignore
local PROGRAMS = tables.set({
  "gpg.program", "gpg.openpgp.program", "gpg.x509.program", "gpg.ssh.program",
  "gpg.ssh.defaultkeycommand",
})

---@class branch.Author
---@field signs boolean
---@field env table<string, string> with which git needs no file of settings

---@param config git.Config
---@return table<string, string>
local function identity(config)
  local env = {}
  for _, role in ipairs({ "author", "committer" }) do
    for _, part in ipairs({ "name", "email" }) do
      local variable = ("GIT_%s_%s"):format(role, part):upper()
      local value = host.env[variable]
        or config:get(role .. "." .. part)
        or config:get("user." .. part)
        or part == "email" and host.env.EMAIL
      env[variable] = need(
        value and value:match(".*%w.*") or value and value:match(".*[\x80-\xff].*"),
        NO_IDENTITY
      )
    end
  end
  return env
end

--- The signing programs that the user's own files name.
---@param config git.Config
---@param repository agentrun.Repository
---@return [string, string][]
local function own_programs(config, repository)
  local root = repositories.project_root(repository)
  return tables.collect(config.settings, function(setting)
    local is_projects = setting.scope == "local"
      or setting.scope == "worktree"
      or root and setting.file and path.within(files.resolve(setting.file), root)
    return PROGRAMS[setting.name] and not is_projects and { setting.name, setting.value }
  end)
end

--- An ssh key is given in full, or by a file's name.
---@param config git.Config
---@param repository agentrun.Repository
---@return string?
local function signing_key(config, repository)
  local key = config:get("user.signingkey")
  if config:get("gpg.format") ~= "ssh" or key and (key:find("^key::") or key:find("^ssh%-")) then
    return key
  elseif not key then
    local problem = "commit.gpgsign is on, but no ssh key is chosen; set user.signingkey"
    need(config:get("gpg.ssh.defaultkeycommand"), problem)
    return nil
  end
  local file = config:locate(key, repository.root)
  need(
    file and files.is_file(file),
    ("the signing key %s is missing; mend user.signingkey"):format(key)
  )
  return file
end

--- Raises a failure if no commit could be made.
---@param repository agentrun.Repository
---@return branch.Author
return function(repository)
  local config = need(git_config.read(repository, host.env, host.home))
  local signs = config:is_true("commit.gpgsign")
  local settings = tables.concat(own_programs(config, repository), {
    { "core.sharedrepository", config:get("core.sharedrepository") },
    { "gpg.format", config:get("gpg.format") },
    { "user.signingkey", signs and signing_key(config, repository) or nil },
  })
  local env, count = identity(config), 0
  for _, setting in ipairs(settings) do
    if setting[2] then
      env["GIT_CONFIG_KEY_" .. count], env["GIT_CONFIG_VALUE_" .. count] = setting[1], setting[2]
      count = count + 1
    end
  end
  env.GIT_CONFIG_COUNT, env.GIT_CONFIG_PARAMETERS = tostring(count), ""
  env.GIT_CONFIG_NOSYSTEM, env.GIT_CONFIG_GLOBAL = "1", "/dev/null"
  return { signs = signs, env = env }
end
