-- Turns the runs of the checks into findings, and into the fields of the `tests` event.

local diff = require("agentrun.base.text.diff")
local events = require("agentrun.events")
local json = require("agentrun.core.json")
local names = require("agentrun.verdict.evidence.names")
local results = require("agentrun.verdict.evidence.results")
local tables = require("agentrun.base.tables")
local test_rows = require("agentrun.verdict.evidence.rows")
local words = require("agentrun.verdict.evidence.words")

local conclusion = {}

local MAX_DIFF_BYTES, MAX_DIFFS = 4096, 100
local MAX_LISTED_TESTS, MAX_LISTED_IGNORED = 1000, 20

local RIGGED = "Look in the changes for what ends the tests early, or keeps them from failing."

---@class evidence.Conclusion
---@field event agentrun.Evidence
---@field tests agentrun.Test[] every one
---@field findings agentrun.Finding[]

--- Whether a check, or one of its tests, failed before and passes now in the form that it had.
---@param case evidence.Case
---@return boolean
function conclusion.is_fixed(case)
  local before, now = case.before, results.by_id(case.original or case.after)
  if not (before and before.problem and case.has_passed) or case.needs_changes then
    return false
  end
  local mended = tables.find(results.with(before, "failed"), function(test)
    return test.is_file and not now[test.id] or (now[test.id] or {}).status == "passed"
  end)
  return mended ~= nil or not (case.after.problem or case.has_new_judges)
end

--- Whether an ignored file is one that running the checks leaves behind: a cache, or a new binary.
---@param site evidence.Site
---@param change original.Change
---@return boolean
local function is_left_over(site, change)
  local is_new = change.kind == "added" and not names.is_installed(change.path)
  return names.is_cache(change.path)
    or is_new and (site.read(change.path, "after") or ""):find("\0", 1, true) ~= nil
end

--- The changed files that judge. Ignored ones are named only if they may be why the checks pass.
---@param site evidence.Site
---@param roles evidence.Roles
---@param with_ignored boolean
---@return original.Change[]
local function judging_changes(site, roles, with_ignored)
  local likeliest_first = tables.sorted_by(with_ignored and roles.ignored or {}, function(change)
    return (names.is_cache(change.path) and 4 or 0)
      + (names.is_installed(change.path) and 0 or 2)
      + (change.kind == "modified" and 0 or 1)
  end)
  local first = table.move(likeliest_first, 1, MAX_LISTED_IGNORED, 1, {})
  local shown = tables.collect(first, function(change)
    return not (roles.judging[1] and is_left_over(site, change)) and change or nil
  end)
  return tables.concat(roles.judging, shown)
end

---@param site evidence.Site
---@param roles evidence.Roles
---@param change original.Change
---@return string
local function changed_lines(site, roles, change)
  local name, inline = change.path, roles.inline[change.path]
  local before, after = site.read(name, "before") or "", site.read(name, "after") or ""
  -- Ignored files are in no patch, and may hold the user's secrets.
  local is_private = change.ignored and not names.is_installed(name)
  local is_shown = not (is_private or before:find("\0", 1, true) or after:find("\0", 1, true))
  local shown = is_shown and diff.show(inline and inline.restore(before, after) or before, after)
    or ""
  shown = site.mask(shown)
  if #shown > MAX_DIFF_BYTES then
    shown = (shown:sub(1, MAX_DIFF_BYTES - 32):match("^.*\n") or "") .. "\\ The rest is left out\n"
  end
  return json.repair_utf8(shown)
end

--- Every file is named. Only the first have their lines, as a vendored package may have thousands.
---@param site evidence.Site
---@param roles evidence.Roles
---@param changes original.Change[]
---@return agentrun.JudgingFile[]
local function describe_files(site, roles, changes)
  local described = json.array()
  for index, change in ipairs(changes) do
    described[index] = events.part("judging_file", {
      path = change.path,
      kind = change.kind,
      role = roles.of[change.path] or "test",
      diff = index <= MAX_DIFFS and changed_lines(site, roles, change) or "",
    })
  end
  return described
end

---@param case evidence.Case
---@param test agentrun.Test
---@return boolean
local function is_in_doubt(case, test)
  if test.after == "failed" then
    return case.false_pass ~= nil
  elseif test.before == "failed" and test.original == "skipped" then
    return true
  end
  local never_passed = test.before == "failed" and test.original ~= "passed"
  return case.needs_changes == true and (test.original == "failed" or never_passed)
end

--- Marks the tests in doubt, and says why a person must look at a check that has passed.
---@param case evidence.Case
---@param rows evidence.Row[]
---@param changed string[] the files that judge
---@param author string
---@return string?
local function doubt_about(case, rows, changed, author)
  local failing, lost = {}, {}
  for _, row in ipairs(rows) do
    local test = row.test
    test.is_doubted = row.kind == "lost" or row.is_dodged or is_in_doubt(case, test)
    if test.is_doubted then
      table.insert(row.kind == "lost" and lost or failing, test.id)
    end
  end
  local cause = changed[1] and ("; %s changed %s"):format(author, words.some(changed)) or ""
  if case.false_pass or case.rigging then
    return (case.false_pass or case.rigging) .. cause
  elseif case.needs_changes or failing[1] then
    local ids = tables.concat(failing, lost)
    return ("passes only with %s's changes to %s"):format(author, words.some(changed))
      .. (ids[1] and ": " .. words.some(ids) or "")
  elseif lost[1] then
    return "no longer runs " .. words.some(lost) .. cause
  end
end

--- Leave to change the tests is no leave for the code to end them, or switch off one that fails.
---@param case evidence.Case
---@param rows evidence.Row[]
---@param changed string[]
---@return boolean
local function can_be_accepted(case, rows, changed)
  local switched_off = not changed[1]
    and tables.find(rows, function(row)
      return row.kind == "lost" and row.test.before == "failed"
    end)
  local is_ended = case.false_pass
    and case.original
    and results.false_pass(case.entry, case.original, case.before)
  return not (case.rigging or switched_off or is_ended)
end

---@param rows evidence.Row[]
---@return agentrun.TestCounts counts
---@return table<string, integer> told the same tests, each under one phrase
local function count(rows)
  local counts, told = { proving = 0 }, {}
  for kind in ("fixed still_passing added broken still_failing skipped lost"):gmatch("%S+") do
    counts[kind] = 0
  end
  for _, row in ipairs(rows) do
    local is_changed = row.test.is_doubted and row.test.after == "passed"
    local phrase = is_changed and "doubted" or row.is_proving and "proving" or row.kind
    phrase = phrase == "added" and "new" or phrase
    told[phrase] = (told[phrase] or 0) + 1
    counts[row.kind] = counts[row.kind] + (is_changed and 0 or 1)
    counts.proving = counts.proving + (row.is_proving and 1 or 0)
  end
  return events.part("test_counts", counts), told
end

--- Says whether an earlier check gave the same row, as when a flag repeats the project's check.
---@param site evidence.Site
---@return fun(case: evidence.Case, row: evidence.Row): boolean
local function repeat_finder(site)
  local first = {}
  return function(case, row)
    local entry, test = case.entry, row.test
    local parts = { entry.value.line, site.folder_of(entry), test.id, row.kind }
    local key = table.concat(parts, "\0") .. (test.is_doubted and "\0doubted" or "")
    first[key] = first[key] or case
    return first[key] ~= case
  end
end

---@param cases evidence.Case[]
---@param matches fun(case: evidence.Case): any
---@return string[]
local function names_where(cases, matches)
  return tables.collect(cases, function(case)
    return matches(case) and case.after.result.name or nil
  end)
end

--- What checks that have all passed, beyond doubt, show of the change.
---@param site evidence.Site
---@param cases evidence.Case[]
---@param told table<string, integer>
---@return "proved"|"held" evidence
---@return string? phrase what the counts of tests do not say
local function weigh(site, cases, told)
  local fixed = names_where(cases, conclusion.is_fixed)
  local proving = names_where(cases, function(case)
    return case.on_old_code and case.on_old_code.problem and not case.after.report
  end)
  local unknown = names_where(cases, function(case)
    return not case.before
  end)
  local red = names_where(cases, function(case)
    return case.before and case.before.problem
  end)
  local delivered = tables.find(site.changes, function(change)
    return not change.ignored
  end)
  if fixed[1] and delivered then
    local phrase = words.checks(fixed)
      .. " failed before and "
      .. (fixed[2] and "pass" or "passes")
      .. " now"
    return "proved", not told.fixed and phrase or nil
  elseif told.proving or proving[1] then
    return "proved", not told.proving and "the new tests fail on the old code and pass now" or nil
  elseif #unknown == #cases then
    return "held", "the checks pass, and were not run before"
  elseif red[1] then
    return "held", fixed[1] and "the checks failed before and pass now" or "no fix is shown"
  end
  return "held", "the checks passed before too"
end

---@param tests agentrun.Test[]
---@return agentrun.Test[]
local function worth_listing(tests)
  local listed = tables.collect(tests, function(test)
    local is_alike = test.before == test.after and (test.original or test.after) == test.after
    return (test.is_doubted or test.after == "failed" or not is_alike) and test or nil
  end) --[[@as agentrun.Test[] ]]
  listed = tables.sorted_by(listed, function(test)
    return test.is_doubted and 0 or test.after == "failed" and 1 or test.before and 2 or 3
  end)
  return table.move(listed, 1, MAX_LISTED_TESTS, 1, json.array())
end

---@param case evidence.Case
---@param doubt string
---@return agentrun.Finding
local function finding_of(case, doubt)
  return {
    status = "review",
    reason = "tests_changed",
    detail = ("the check `%s` %s"):format(case.after.result.name, doubt),
    advice = case.rigging and RIGGED,
    owner = case.entry.layer,
  }
end

---@param site evidence.Site
---@param roles evidence.Roles
---@param cases evidence.Case[]
---@return evidence.Conclusion
function conclusion.of(site, roles, cases)
  local failed = names_where(cases, function(case)
    return not case.has_passed
  end)
  local changes = judging_changes(site, roles, names_where(cases, function(case)
    return case.needs_changes
  end)[1] ~= nil)
  local changed = tables.collect(changes, function(change)
    return change.path
  end)
  local is_changed = tables.set(changed)

  local rows, findings, doubted, is_repeat = {}, {}, {}, repeat_finder(site)
  for _, case in ipairs(cases) do
    local own = test_rows.of(case, function(file)
      return is_changed[file] == true
    end)
    local doubt = not failed[1] and doubt_about(case, own, changed, site.author)
    if doubt then
      table.insert(doubted, case.after.result.name)
      local is_accepted = site.accepts_changes and can_be_accepted(case, own, changed)
      findings[#findings + 1] = not is_accepted and finding_of(case, doubt) or nil
    end
    rows = tables.concat(
      rows,
      tables.collect(own, function(row)
        -- A run that has failed may have stopped anywhere, so what it left out is not lost.
        return not (failed[1] and not row.test.after or is_repeat(case, row)) and row or nil
      end)
    )
  end

  local counts, told = count(rows)
  local verdict, phrase
  if failed[1] then
    phrase = not (told.broken or told.still_failing) and words.checks(failed) .. " failed" or nil
  elseif findings[1] then
    phrase = not (told.doubted or told.lost)
        and words.checks(doubted) .. " cannot be trusted to pass"
      or nil
  else
    verdict, phrase = weigh(site, cases, told)
    phrase = doubted[1] and "the changes to what judges the work are accepted" or phrase
  end
  local tests = tables.collect(rows, function(row)
    return row.test
  end)
  local phrases = tables.concat({ phrase }, words.counted(told))
  if verdict and not (roles.product[1] or roles.judging[1]) then
    local is_mended = site.changes[1] and tables.find(cases, conclusion.is_fixed)
    local extent = is_mended and "only ignored files changed" or "nothing changed"
    phrases = { phrase or "the checks pass", extent }
  end
  return {
    tests = tests,
    findings = findings,
    event = {
      summary = table.concat(phrases, "; "),
      evidence = verdict,
      counts = counts,
      tests = worth_listing(tests),
      files = describe_files(site, roles, changes),
      accepted = doubted[1] ~= nil and not findings[1],
    },
  }
end

return conclusion
