-- Sorts the agent's changes: those to the product, and those to what judges it. A role only chooses
-- what is put back for another run of the checks. That run decides.

local names = require("agentrun.verdict.evidence.names")
local path = require("agentrun.base.path")
local reach = require("agentrun.verdict.evidence.reach")
local support = require("agentrun.verdict.evidence.support")
local tables = require("agentrun.base.tables")

local roles = {}

---@class evidence.Roles
---@field of table<string, evidence.Role> by changed path
---@field inline table<string, agentrun.KnownRunner> source files whose own tests have changed
---@field reached table<agentrun.Entry, evidence.Reached>
---@field by_name fun(name: string): evidence.Role?
---@field has_inline fun(name: string): agentrun.KnownRunner? if it may hold its own tests
---@field product original.Change[]
---@field judging original.Change[] but for the ignored ones
---@field ignored original.Change[]
---@field has_changed_judges? boolean one of `judging` is more than an output of the checks
---@field has_added_code? boolean
---@field has_test_changes? boolean

--- Finds new Python modules that stand for one from outside the project, which a test has loaded.
---@param site evidence.Site
---@param report agentrun.TestReport from before the agent
---@return table<string, evidence.Role>
local function shadows_of_imports(site, report)
  local added = tables.collect(site.changes, function(change)
    return change.kind == "added" and change.path:find("%.py$") and change.path or nil
  end)
  local loaded = tables.unique(tables.collect(added[1] and report.tests or {}, function(test)
    return not test.is_file and test.file or nil
  end))
  local is_foreign, shadows = {}, {}
  for _, file in ipairs(loaded) do
    for word, module in ("\n" .. (site.read(file, "before") or "")):gmatch("\n(%l+) +([%w_]+)") do
      is_foreign[module] = is_foreign[module] or word == "import" or word == "from"
    end
  end
  for _, name in ipairs(loaded[1] and site.list_before() or {}) do
    for part in name:gmatch("[^/.]+") do
      is_foreign[part] = nil
    end
  end
  for _, name in ipairs(added) do
    local module = name:gsub("/__init__%.py$", ""):gsub("^src/", ""):match("^([^/.]+)[^/]*$")
    shadows[name] = is_foreign[module] and "setting" or nil
  end
  return shadows
end

---@param site evidence.Site
---@return fun(name: string): agentrun.KnownRunner?
local function inline_finder(site)
  local matchers = {}
  for _, runner in ipairs(site.runners) do
    matchers[runner] = runner.restore and names.matcher(runner.inline or {})
  end
  return function(name)
    return tables.find(site.runners, function(runner)
      return matchers[runner] and matchers[runner](name)
    end)
  end
end

--- Says whether a path is, or lies in, a new file or folder that is named like a target of make's.
---@param site evidence.Site
---@param targets table<string, true>
---@return fun(name: string): boolean
local function target_finder(site, targets)
  for _, name in ipairs(next(targets) and site.list_before() or {}) do
    for _, folder in ipairs(path.folders_of(name)) do
      targets[folder] = nil
    end
  end
  return function(name)
    return path.is_listed(name, targets)
  end
end

--- What takes the place of a judging file, or of its folder, would keep that from being put back.
---@param found evidence.Roles
---@param changes original.Change[]
local function add_usurpers(found, changes)
  local displaced, folders = {}, {}
  for _, change in ipairs(changes) do
    local role = change.kind == "deleted" and found.of[change.path] or nil
    displaced[change.path] = role
    for _, folder in ipairs(role and path.folders_of(change.path) or {}) do
      folders[folder] = role
    end
  end
  for _, change in ipairs(changes) do
    local role = found.of[change.path] or folders[change.path]
    for _, folder in ipairs(path.folders_of(change.path)) do
      role = role or displaced[folder]
    end
    found.of[change.path] = role
  end
end

---@param found evidence.Roles
---@param changes original.Change[]
local function add_lists(found, changes)
  found.product, found.judging, found.ignored = {}, {}, {}
  for _, change in ipairs(changes) do
    local role, inline = found.of[change.path], found.inline[change.path]
    if role or inline then
      table.insert(change.ignored and found.ignored or found.judging, change)
    end
    if not (role or change.is_empty) then
      table.insert(found.product, change)
      found.has_added_code = found.has_added_code
        or change.kind == "added" and names.is_source(change.path)
    end
    found.has_test_changes = found.has_test_changes
      or role == "test"
      or role == "script"
      or inline ~= nil
  end
end

---@param site evidence.Site
---@param entries agentrun.Entry[]
---@return evidence.Roles
function roles.assign(site, entries)
  local function read_before(name)
    return site.read(name, "before")
  end
  local by_name, inline_runner = names.roles(site.runners), inline_finder(site)
  local found, known =
    { of = {}, inline = {}, reached = {}, by_name = by_name, has_inline = inline_runner }, {}
  local targets = {}
  for _, entry in ipairs(entries) do
    found.reached[entry] = reach.of(entry.value.line, site.folder_of(entry), read_before, by_name)
    known = tables.merge(known, found.reached[entry].roles)
    targets = tables.merge(targets, found.reached[entry].targets)
    local before = site.before(entry) or { output = "" }
    local report, is_missing = before.report, before.output:find("No module named", 1, true)
    known = tables.merge(known, not is_missing and found.reached[entry].shadows or {})
    known = tables.merge(known, report and shadows_of_imports(site, report) or {})
    for _, name in ipairs(report and report.settings or {}) do
      known[name] = "setting"
    end
    for _, test in ipairs(report and report.tests or {}) do
      if test.file and not inline_runner(test.file) then
        known[test.file] = "test"
      end
    end
  end

  local candidates, is_target = {}, target_finder(site, targets)
  for _, change in ipairs(site.changes) do
    local name = change.path
    ---@type string?
    local role = change.ignored and "dependency" or by_name(name) or known[name]
    role = role or change.kind == "added" and site.is_output(name) and "dependency" or nil
    role = not change.is_empty and role or is_target(name) and "script" or nil
    local runner = not role and change.kind == "modified" and inline_runner(name)
    if runner then
      local before, after = read_before(name) or "", site.read(name, "after") or ""
      found.inline[name] = runner.restore(before, after) ~= after and runner or nil
    elseif not role and support.may_be(change) then
      table.insert(candidates, name)
    end
    found.of[name] = role
  end
  for _, name in ipairs(support.among(site, by_name, candidates)) do
    found.of[name] = "test"
  end
  add_usurpers(found, site.changes)
  add_lists(found, site.changes)
  found.has_changed_judges = nil
    ~= tables.find(found.judging, function(change)
      return not (found.of[change.path] == "dependency" and site.is_output(change.path))
    end)
  return found
end

return roles
