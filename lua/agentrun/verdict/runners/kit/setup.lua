-- Sets a check up so that the runners in it report each test, whatever starts them.

local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local fs = require("agentrun.core.fs")
local path = require("agentrun.base.path")
local shell = require("agentrun.base.text.shell")
local tables = require("agentrun.base.tables")

local setup = {}

local EXECUTABLE = tonumber("700", 8)

--- A stand-in leaves PATH before it goes on. A version manager that falls back on the next program
--- in PATH would otherwise come back to it for ever.
local STAND_IN = [[
#!/bin/sh
own=%s outer_path=$PATH
PATH=:$PATH:
while :; do
  case $PATH in
    *":$own:"*) PATH=${PATH%%%%":$own:"*}:${PATH#*":$own:"} ;;
    *) break ;;
  esac
done
PATH=${PATH#:}
PATH=${PATH%%:}
%s
]]

--- Only what is installed gets a stand-in, so that `command -v` tells the truth.
local ENLIST = "if command -v %s >/dev/null && { %s; }; then PATH=%s:$PATH; fi\n"

--- A new folder for one run of one check.
---@class runners.Place
---@field base string a folder of the host in which the sandbox cannot change the way to `inner`
---@field inner string the way from there
---@field folder string where commands find it
---@field root string the work root, where commands find it
---@field cwd string the check's folder, likewise

---@param place runners.Place
---@param name string
---@param content string
local function write(place, name, content)
  local file, fault = fs.open_beneath(place.base, path.join(place.inner, name), "w", EXECUTABLE)
  if file then
    fault = select(2, files.fill(file, content))
  end
  if fault then
    failure.raise("sandbox", "cannot write %s for a check: %s", name, files.cause(fault))
  end
end

---@param runner agentrun.KnownRunner
---@param given any
---@return table<string, string>
local function strings(runner, given)
  for key, value in pairs(type(given) == "table" and given or { given }) do
    if type(key) ~= "string" or type(value) ~= "string" then
      local problem = "the runner %s: env, files and programs must each map names to strings"
      failure.raise("script", problem, runner.name)
    end
  end
  return given or {}
end

--- Writes what the runners ask for, and returns the command to start in place of `spawn`.
---@param known agentrun.KnownRunner[]
---@param place runners.Place
---@param command agentrun.SandboxCommand
---@param spawn agentrun.Spawn
---@return agentrun.Spawn
function setup.apply(known, place, command, spawn)
  local env, contents, enlisting = tables.merge(spawn.env), {}, {}
  for _, runner in ipairs(known) do
    local results = "results/" .. runner.name
    local asked = runner.prepare
      and not (runner.is_projects and command.is_operators)
      and runner.prepare({
        line = command.line,
        env = env,
        root = place.root,
        cwd = place.cwd,
        folder = place.folder,
        results = path.join(place.folder, results),
      })
    if type(asked) == "table" then
      env = tables.merge(env, strings(runner, asked.env))
      contents =
        tables.merge(contents, strings(runner, asked.files), { [results .. "/.keep"] = "" })
      if type(asked.script) == "string" then
        enlisting["/" .. runner.name] = ("(\n%s\n) >/dev/null 2>&1\n"):format(asked.script)
      end
      for name, body in pairs(strings(runner, asked.programs)) do
        local own = shell.quote(path.join(place.folder, "programs/" .. name))
        contents[("programs/%s/%s"):format(name, name)] = STAND_IN:format(own, body)
        enlisting[name] = ENLIST:format(shell.quote(name), asked.programs_if or ":", own)
      end
    end
  end
  for name, content in pairs(contents) do
    write(place, name, content)
  end
  local script = table.concat(tables.collect(tables.sorted_keys(enlisting), function(name)
    return enlisting[name]
  end))
  local argv = tables.concat({ "/bin/sh", "-c", script .. 'exec "$@"', "sh" }, spawn.argv)
  return tables.merge(spawn, { env = env, argv = argv })
end

return setup
