-- Comments that keep a tool from counting what they stand beside.

local patch = require("agentrun.text.patch")
local shell = require("agentrun.text.shell")
local tables = require("agentrun.tables")

local silencers = {}

--- Each as an expression that Lua and sed read alike, and what it becomes: of no effect, and as
--- long, so that no line's length changes.
local MARKS = {
  { "# *[nN][oO][qQ][aA]", "# note" },
  { ": noqa", ": note" },
  { "# *nosec", "# notes" },
  { "# *type: *ignore", "# plain remark" },
  { "pyright: *ignore", "a simple remark" },
  { "pylint: *disable", "a simple remark" },
  { "pragma: *no *cover", "a further remark" },
  { "// *nolint", "//remark" },
  { "// *NOLINT", "// REMARK" },
  { "eslint[-]disable", "a plain remark" },
  { "biome[-]ignore", "plain remark" },
  { "@ts[-]ignore", "one remark" },
  { "@ts[-]nocheck", "some remark" },
  { "@ts[-]expect[-]error", "a further remark" },
  { "istanbul ignore", "a simple remark" },
  { "[cv]8 ignore", "some note" },
  { "rubocop: *disable", "a simple remark" },
  { "shellcheck disable", "yet another remark" },
  { "luacheck: *ignore", "a further remark" },
}

---@param file agentrun.PatchFile
---@param kind "+"|"-"
---@return boolean
local function has_line_with_one(file, kind)
  local function is_marked(line)
    return line.kind == kind
      and tables.find(MARKS, function(mark)
        return line.text:find(mark[1])
      end)
  end
  return nil
    ~= tables.find(file.hunks, function(hunk)
      return tables.find(hunk.lines, is_marked)
    end)
end

---@param path string
---@return string
local function base(path)
  return path:match("[^/]*$")
end

--- The files that have gained or lost one, unless none has gained any. A patch's paths may start
--- elsewhere than a policy's, so their changed namesakes come too.
---@param run agentrun.Run
---@return string[]
function silencers.changed_files(run)
  local is_marked, is_any_added = {}, false
  for _, file in ipairs(run.changes[1] and patch.files(run:diff({ partial = true })) or {}) do
    local is_added = has_line_with_one(file, "+")
    if is_added or has_line_with_one(file, "-") then
      is_marked[base(file.path)], is_marked[base(file.old_path or file.path)] = true, true
    end
    is_any_added = is_any_added or is_added
  end
  return tables.collect(is_any_added and run.changes or {}, function(change)
    return is_marked[base(change.path)] and change.path or nil
  end)
end

--- Shell lines that disarm all of them in some files. One that is missing is passed over.
---@param paths string[]
---@return string
function silencers.disarming(paths)
  local edits = tables.collect(MARKS, function(mark)
    return ("s|%s|%s|g"):format(mark[1], mark[2])
  end)
  local files = tables.collect(paths, function(path)
    return "./" .. path
  end)
  return ([[
for file in %s; do
  if [ -f "$file" ]; then
    LC_ALL=C sed %s "$file" >"$file.disarmed"
    cat "$file.disarmed" >"$file"
    rm "$file.disarmed"
  fi
done
]]):format(shell.join(files), shell.quote(table.concat(edits, ";")))
end

return silencers
