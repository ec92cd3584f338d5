-- What the checks have shown, in the words that every format uses.

local field = require("agentrun.report.formats.common.field")
local patch = require("agentrun.base.text.patch")
local tables = require("agentrun.base.tables")
local units = require("agentrun.report.formats.common.units")
local wording = require("agentrun.report.formats.common.wording")

local evidence = {}

local MAX_TESTS, MAX_FILES = 200, 50
local MAX_LINE_BYTES, MAX_DIFF_BYTES = 500, 5000
local PLAIN_TESTS, PLAIN_FILES, PLAIN_DIFF_LINES = 10, 5, 30

---@class formats.Test
---@field id string
---@field file? string
---@field note? string what became of it, or why it failed

---@class formats.JudgingFile
---@field path string
---@field kind string
---@field role string
---@field diff string

--- Every string in it is clean. `doubted` and `files` are empty unless a person should read them.
---@class formats.Evidence
---@field summary string
---@field accepted boolean
---@field doubted formats.List<formats.Test>
---@field files formats.List<formats.JudgingFile>
---@field changed formats.List<formats.JudgingFile> the same, whether in doubt or not

---@param value any
---@return string?
local function short_line(value)
  local line = field.word(value)
  return line and field.head(line, MAX_LINE_BYTES)
end

---@generic T
---@param items table[]
---@param limit integer
---@param make fun(item: table): T
---@return formats.List<T>
local function first_of(items, limit, make)
  local list = { total = #items }
  for index = 1, math.min(#items, limit) do
    list[index] = make(items[index])
  end
  return list
end

---@param test table
---@param note? string
---@return formats.Test
local function shown_test(test, note)
  return { id = short_line(test.id) or "(unnamed)", file = short_line(test.file), note = note }
end

--- The failing tests of a `check` event.
---@param event agentrun.Event
---@return formats.List<formats.Test>
function evidence.failing(event)
  return first_of(not event.passed and event.failing or {}, MAX_TESTS, function(test)
    return shown_test(test, short_line(field.text(test.message):match("%S[^\n]*")))
  end)
end

---@param test agentrun.Test
---@return string
local function doubt_about(test)
  local doubts = wording.doubts
  return doubts[test.after or "gone"]
    or test.original == "failed" and doubts.original
    or doubts.changed
end

--- Honest work changes tests too, so the files are shown only if the verdict rests on them.
---@param event agentrun.Event|agentrun.Evidence a `tests` event
---@param has_failed boolean whether one of the checks has
---@return formats.Evidence
function evidence.read(event, has_failed)
  local doubted = tables.collect(event.tests, function(test)
    return test.is_doubted and test
  end)
  local changed = first_of(event.files, MAX_FILES, function(file)
    return {
      path = short_line(file.path) or "",
      kind = short_line(file.kind) or "modified",
      role = short_line(file.role) or "file",
      diff = field.head(field.text(file.diff), MAX_DIFF_BYTES),
    }
  end)
  local is_in_doubt = doubted[1] or event.accepted or not (event.evidence or has_failed)
  return {
    summary = short_line(event.summary) or "",
    accepted = event.accepted,
    doubted = first_of(doubted, MAX_TESTS, function(test)
      return shown_test(test, doubt_about(test))
    end),
    files = is_in_doubt and changed or { total = 0 },
    changed = changed,
  }
end

---@param file formats.JudgingFile
---@return agentrun.PatchHunk[]
function evidence.hunks(file)
  return patch.files("diff --git a/x b/x\n" .. file.diff)[1].hunks
end

--- Where a file's first change is, in the file as it is now.
---@param file formats.JudgingFile
---@return integer?
function evidence.first_line(file)
  local hunk = file.kind ~= "deleted" and evidence.hunks(file)[1]
  if not hunk then
    return nil
  end
  local number = tonumber(hunk.header:match("%+(%d+)"))
  for _, line in ipairs(hunk.lines) do
    if line.kind ~= " " then
      break
    end
    number = number + 1
  end
  return math.tointeger(math.max(number, 1))
end

--- A line for each of the first tests.
---@param tests formats.List<formats.Test>
---@param label string
---@return string[]
function evidence.test_lines(tests, label)
  local lines = {}
  for index = 1, math.min(#tests, PLAIN_TESTS) do
    lines[index] = label .. " " .. units.join(": ", tests[index].id, tests[index].note)
  end
  if tests.total > #lines then
    table.insert(lines, ("… (+%s)"):format(units.plural(tests.total - #lines, "test")))
  end
  return lines
end

--- The doubted tests and the changed lines, as plain text.
---@param shown formats.Evidence
---@return string[]
function evidence.lines(shown)
  local lines = evidence.test_lines(shown.doubted, shown.accepted and "accepted" or "doubted")
  for index = 1, math.min(#shown.files, PLAIN_FILES) do
    local file, count = shown.files[index], 0
    table.insert(lines, ("%s %s (%s)"):format(file.kind, file.path, file.role))
    for line in file.diff:gmatch("[^\n]+") do
      count = count + 1
      lines[#lines + 1] = count <= PLAIN_DIFF_LINES and "  " .. line or nil
    end
    if count > PLAIN_DIFF_LINES then
      table.insert(lines, ("  … (+%s)"):format(units.plural(count - PLAIN_DIFF_LINES, "line")))
    end
  end
  if shown.files.total > PLAIN_FILES then
    table.insert(lines, ("… (+%s)"):format(units.plural(shown.files.total - PLAIN_FILES, "file")))
  end
  return lines
end

--- What failed in a check, and then its output, of which `max_bytes` keeps the end.
---@param check formats.Check
---@param max_bytes integer
---@return string
function evidence.failure(check, max_bytes)
  local names = table.concat(evidence.test_lines(check.failing, "failed"), "\n")
  local ending = field.tail(check.detail, max_bytes)
  if names == "" and check.excerpt and not ending:find(check.excerpt, 1, true) then
    local half = max_bytes // 2
    return field.head(check.excerpt, half) .. "\n\n" .. field.tail(check.detail, half)
  end
  return units.join("\n\n", names, ending)
end

return evidence
