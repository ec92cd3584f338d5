-- Makes up a run, for tests of policies.

local change_list = require("agentrun.events.change_list")

--- Writes the fields over the defaults, and returns those.
---@param fields table
---@param defaults table
---@return table
local function with_defaults(fields, defaults)
  for key, value in pairs(fields) do
    defaults[key] = value
  end
  return defaults
end

--- A patch that adds each changed file whole.
---@param list agentrun.Change[]
---@param files table<string, string>
---@return string
local function patch_adding(list, files)
  local parts = {}
  for index, change in ipairs(list) do
    local lines, count = (files[change.path] or ""):gsub("\n?$", "\n", 1):gsub("[^\n]*\n", "+%0")
    local header = "diff --git a/%s b/%s\n--- /dev/null\n+++ b/%s\n@@ -0,0 +1,%d @@\n"
    parts[index] = header:format(change.path, change.path, change.path, count) .. lines
  end
  return table.concat(parts)
end

--- For each list of a run, the default entry, around the bare string that may stand for it.
---@type table<string, fun(text: string?, index: integer): table>
local ENTRIES = {
  changes = function(path)
    return { path = path, kind = "modified", added_lines = 1, removed_lines = 0 }
  end,
  ignored_changes = function(path)
    return { path = path, kind = "modified", ignored = true }
  end,
  checks = function(name)
    return { name = name, passed = true, detail = "", duration_ms = 0 }
  end,
  network = function(host)
    return { host = host, port = 443, allowed = true }
  end,
  tools = function(command, index)
    return {
      id = "tool-" .. index,
      name = "shell",
      kind = "shell",
      summary = command or "",
      input = command and { command = command },
      denied = false,
      error = false,
    }
  end,
}

---@param list string
---@param items? (string|table)[]
---@return table[]
local function entries_of(list, items)
  local entry, entries = ENTRIES[list], {}
  for index, given in ipairs(items or {}) do
    entries[index] = type(given) == "string" and entry(given, index)
      or with_defaults(given --[[@as table]], entry(nil, index))
  end
  return entries
end

--- A script of several lines is also known by its last.
---@param tree table gets `read` and `exec`
---@param fields { files?: table<string, string>, commands?: table<string, table> }
local function add_tree_methods(tree, fields)
  local files, commands = fields.files or {}, fields.commands or {}
  function tree.read(_, path)
    return files[path], not files[path] and path .. ": No such file or directory" or nil
  end
  function tree.exec(_, command)
    local last_line = command:match("[^\n]*$")
    local result = commands[command]
      or commands[last_line]
      or error(("the run's commands lack '%s'"):format(last_line), 2)
    return with_defaults(result, { exit_code = 0, stdout = "", stderr = "" })
  end
end

---@param checks agentrun.CheckResult[]
---@return boolean
local function all_passed(checks)
  for _, check in ipairs(checks) do
    if not check.passed then
      return false
    end
  end
  return #checks > 0
end

---@class agentrun.FakeRun: agentrun.Run
---@field stopped? string what `run:stop` was told

--- A run that finished, with these fields and defaults for the rest. `files` (content by path),
--- `patch` and `commands` (results by command) answer `run:read`, `run:diff` and `run:exec`;
--- `before` has those of `run.before`, and `answer` is that of `run:ask`.
---@param fields? table
---@return agentrun.FakeRun
return function(fields)
  fields = fields or {}
  local run = with_defaults(fields, {
    runtime = "test",
    answered = fields.result ~= nil,
    exit_code = 0,
    folder = ".",
    duration_ms = 0,
    usage = { by_model = {} },
  })
  for list in pairs(ENTRIES) do
    run[list] = entries_of(list, fields[list])
  end
  local work, ignored = change_list.split(run.changes)
  run.changes = work
  table.move(ignored, 1, #ignored, #run.ignored_changes + 1, run.ignored_changes)
  run.checks_passed = fields.checks_passed
    or (fields.checks_passed == nil and all_passed(run.checks))

  add_tree_methods(run, fields)
  local old = fields.before or {}
  run.before = { checks = entries_of("checks", old.checks) }
  add_tree_methods(run.before, old)
  function run.diff(_, options)
    change_list.expect_whole_patch(run.changes, options)
    return fields.patch or patch_adding(run.changes, fields.files or {})
  end
  function run.ask()
    return fields.answer or error("the run lacks a second agent's `answer`", 0)
  end
  function run.stop(_, message)
    run.stopped = message
  end
  return run
end
