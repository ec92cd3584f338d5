-- Runs the user's npm for `agentrun install`, with nothing of the current folder in its way.

local host = require("agentrun.base.host")
local programs = require("agentrun.sandbox.programs")
local tables = require("agentrun.base.tables")
local trusted_path = require("agentrun.project.trusted_path")

local npm = {}

--- The user's variables, which may name a registry or a proxy. Under `npm run` and `npx`, those of
--- npm hold the project's settings instead.
---@return table<string, string>
function npm.environment()
  local env = {}
  for name, value in pairs(host.env) do
    env[name] = not (host.env.npm_execpath and name:find("^npm_")) and value or nil
  end
  env.PATH, env.PWD, env.NODE_PATH = table.concat(trusted_path(), ":"), nil, nil
  return env
end

---@return string?
function npm.find()
  return programs.find("npm", trusted_path())
end

--- Splits NAME[@VERSION], where a name may begin with @.
---@param text string
---@return string name
---@return string? version
function npm.split(text)
  local name, version = text:match("^(.[^@]*)@(.*)$")
  return name or text, version
end

--- A version or a tag. npm would also take a URL, a folder or another package there.
---@param text string
---@return boolean
function npm.is_version(text)
  return text:find("^%w[%w.+-]*$") ~= nil
end

--- Where a package with peers goes, under the prefix.
npm.PEERS_FOLDER = "lib"

--- A global install reads no project's .npmrc, and links only the package's own programs. But its
--- packages share nothing, so one with `peers` is a project, whose program is not linked.
---@param program string
---@param package { name: string, version: string, peers: string[]? }
---@param prefix string
---@return agentrun.Capture
function npm.install_command(program, package, prefix)
  local name, place = package.name, { "--global", "--prefix", prefix }
  if package.peers then
    local folder = ("%s/%s"):format(prefix, npm.PEERS_FOLDER)
    place = { "--global=false", "--prefix", folder, "--legacy-peer-deps", "--ignore-scripts" }
  end
  local argv = tables.concat(
    { program, "install", "--loglevel=error", "--no-audit", "--no-fund", "--no-update-notifier" },
    place,
    { ("%s@%s"):format(name, package.version) },
    package.peers or {}
  )
  -- Several runtimes put their native program in place with a script, which npm asks leave for.
  local leave = { npm_config_allow_scripts = not package.peers and name or nil }
  local env = tables.merge(leave, npm.environment())
  return { argv = argv, env = env, cwd = prefix }
end

return npm
