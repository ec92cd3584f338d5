-- Refuses a run whose checks could never pass, because a program of theirs is not installed.

local failure = require("agentrun.base.failure")
local layer = require("agentrun.config.layer")
local lazy_require = require("agentrun.base.lazy_require")
local path = require("agentrun.base.path")
local shell = require("agentrun.base.text.shell")
local tables = require("agentrun.base.tables")

local causes = lazy_require("agentrun.verdict.causes")

local check_programs = {}

local PROBE_MS = 60 * 1000
local PROBE = 'for name; do command -v "$name" >/dev/null || { echo "$name"; break; }; done'

--- A line with one of these may do without a program, or find it in a way of its own.
-- stylua: ignore
local OWN_WAYS = {
  "||", "PATH", "!", "%(%s*%)", "%f[%w]if%s", "%f[%w]case%s", "%f[%w]while%s", "%f[%w]until%s",
  "%f[%w]for%s", "%f[%w]function%s", "%$%(", "`",
}

--- After a command with one of these words, more programs may be found than before.
-- stylua: ignore
local BRINGS_MORE = tables.set({
  "install", "add", "source", "eval", "alias", "set", "sh", "bash", "zsh", "sudo", "busybox",
})

--- The programs that a line cannot do without, and that no work in the project could bring.
---@param line string
---@param is_in_project fun(name: string): boolean
---@param search_path string
---@return string[]
local function needed_by(line, is_in_project, search_path)
  local has_own_way = tables.find(OWN_WAYS, function(pattern)
    return line:find(pattern)
  end)
  local searches_project = false
  for folder in search_path:gmatch("[^:]+") do
    searches_project = searches_project or is_in_project(folder)
  end
  local names = {}
  for _, words in ipairs(has_own_way and {} or shell.commands(line)) do
    local name = words[1] or ""
    local may_come = searches_project
    if name:find("/") then
      may_come = is_in_project(name)
    end
    names[#names + 1] = name:find("^[%w_/][%w_./+-]*$") and not may_come and name or nil
    local brings_more = tables.find(words, function(word)
      return BRINGS_MORE[word]
    end)
    if brings_more or name == "." then
      break
    end
  end
  return names
end

---@param confined agentrun.RunSandbox
---@param entry agentrun.Entry
---@return string?
local function missing_from(confined, entry)
  local box, environment = confined.box, confined.environment
  local env = entry.layer.rank > layer.RANK.project and environment.trusted or environment.variables
  local root = box:place_of(confined.guarded.layout.root)
  local names = needed_by(entry.value.line, function(name)
    return not name:find("^/") or path.within(name, root) or path.within(name, box.tmp)
  end, env.PATH or "")
  local probed = names[1]
    and box:capture({
      argv = tables.concat({ "/bin/sh", "-c", PROBE, "sh" }, names),
      env = env,
      timeout_ms = PROBE_MS,
    })
  return probed and probed.stdout:match("[^\n]+") or nil
end

--- Raises a failure. Call it when whatever installs programs has run.
---@param run agentrun.RunState
---@param confined agentrun.RunSandbox
function check_programs.expect(run, confined)
  for _, entry in ipairs(run.config.settings.entries.checks) do
    local name = entry.value.before ~= false and missing_from(confined, entry)
    run.stop:check()
    if name then
      local found = causes.find({ config = run.config, confined = confined }, {
        commands = { { name } },
        output = name .. ": not found",
        refused = {},
        is_not_found = true,
      })
      local check = entry.value.name or entry.value.line
      failure.raise("setup", "the check `%s` cannot run. %s", check, causes.advice(found))
    end
  end
end

return check_programs
