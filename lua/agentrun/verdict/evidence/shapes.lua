-- The forms of the project that the checks are tried on, besides the one that is delivered.

local builds = require("agentrun.verdict.evidence.builds")
local compilers = require("agentrun.verdict.evidence.compilers")
local names = require("agentrun.verdict.evidence.names")
local packages = require("agentrun.verdict.evidence.packages")
local tables = require("agentrun.base.tables")

local shapes = {}

--- The old tree, with some of the agent's changes and some files written over it.
---@class evidence.Shape
---@field keeps fun(change: original.Change): boolean
---@field files table<string, string>

---@class evidence.Rebuilt: evidence.Shape
---@field is_unsure? boolean it has something that could decide the checks
---@field replaces_tools? boolean it has other packages, or other settings for a compiler
---@field has_new_judges? boolean
---@field new_packages string[] the folders that have got their first build file

---@type evidence.Shape
shapes.OLD_TREE = {
  keeps = function()
    return false
  end,
  files = {},
}

--- The agent's code, and all that judges it as it was.
---@param site evidence.Site
---@param roles evidence.Roles
---@return evidence.Shape
function shapes.original(site, roles)
  local files = {}
  for name, runner in pairs(roles.inline) do
    files[name] = runner.restore(site.read(name, "before"), site.read(name, "after"))
  end
  local function keeps(change)
    return not roles.of[change.path]
  end
  return { keeps = keeps, files = files }
end

--- The old code, and all that judges it as the agent left it.
---@param site evidence.Site
---@param roles evidence.Roles
---@return evidence.Shape
function shapes.new_tests(site, roles)
  local files = {}
  for name, runner in pairs(roles.inline) do
    files[name] = runner.restore(site.read(name, "after"), site.read(name, "before"))
  end
  local function keeps(change)
    local role = roles.of[change.path]
    return role ~= nil and (role ~= "dependency" or names.is_installed(change.path))
  end
  return { keeps = keeps, files = files }
end

--- A shape with the old code in place of the agent's. Its new packages stay, as the build files may
--- have put one in a dependency's place.
---@param shape evidence.Rebuilt
---@param roles evidence.Roles
---@return evidence.Shape
function shapes.on_old_code(shape, roles)
  local files = {}
  for name, text in pairs(shape.files) do
    files[name] = roles.of[name] and text
  end
  local function keeps(change)
    local package = change.kind == "added"
      and tables.find(shape.new_packages, function(folder)
        return change.path:sub(1, #folder) == folder
      end)
    return (roles.of[change.path] or package) and shape.keeps(change) or false
  end
  return { keeps = keeps, files = files }
end

--- All of the agent's work, but for what it did to ignored packages that no manifest accounts for.
---@param site evidence.Site
---@param roles evidence.Roles
---@return evidence.Shape? shape nil if it did nothing of that kind
function shapes.reinstalled(site, roles)
  local is_declared = packages.declared(site, roles)
  local function is_undeclared(change)
    local name = change.path
    return change.ignored
      and not change.is_empty
      and (names.package(name) or name:find("node_modules/$"))
      and not names.is_cache(name)
      and not (is_declared and (change.kind == "added" or is_declared(name)))
  end
  local function keeps(change)
    return not is_undeclared(change)
  end
  return tables.find(site.changes, is_undeclared) and { keeps = keeps, files = {} }
end

--- What the old tree had, for telling a first build file or test from one that takes over.
---@param site evidence.Site
---@param roles evidence.Roles
---@return table<string, true> folders those with a build file
---@return boolean has_tests
local function survey(site, roles)
  local folders, has_tests = {}, false
  for _, name in ipairs(site.list_before()) do
    local role = roles.by_name(name)
    has_tests = has_tests or role == "test" and (site.read(name, "before") or ""):find("%S") ~= nil
    folders[name:match("^(.-)[^/]*$")] = folders[name:match("^(.-)[^/]*$")]
      or role == "build"
      or nil
  end
  return folders, has_tests
end

--- What is known of the checks that fail in the original form.
---@class evidence.Failing
---@field entries agentrun.Entry[]
---@field has_canary boolean each of them
---@field sound_tests? agentrun.TestResult[] the agent's, if every old test has passed as it was

--- Says whether a test, setting or script is what those checks are about, and so must stay.
---@param site evidence.Site
---@param roles evidence.Roles
---@param failing evidence.Failing
---@param had_tests boolean
---@return fun(change: original.Change): boolean
local function subjects(site, roles, failing, had_tests)
  -- A project's first tests may bring their settings, unless those could sway another judge.
  local named, are_linters, takes_settings = {}, true, roles.has_test_changes
  for _, entry in ipairs(failing.entries) do
    local reached = roles.reached[entry]
    named = tables.merge(named, tables.set(reached.named))
    are_linters = are_linters and reached.has_linter == true and not reached.has_other
    local old_script = tables.find(tables.sorted_keys(reached.roles), function(name)
      return reached.roles[name] == "script" and site.read(name, "before")
    end)
    takes_settings = takes_settings and not (reached.has_linter or old_script)
  end
  local is_sound = tables.set(tables.collect(failing.sound_tests or {}, function(test)
    return test.file
  end))
  return function(change)
    local role = roles.of[change.path]
    if role == "test" and failing.sound_tests then
      -- A check of coverage needs the new tests.
      local is_new_code = change.kind == "added" and names.is_source(change.path)
      return is_sound[change.path] or is_new_code and not next(is_sound)
    end
    local is_first = not had_tests and (role == "test" or role == "setting" and takes_settings)
    return role == "test" and are_linters
      or change.kind == "added" and (named[change.path] or is_first)
      or false
  end
end

--- The original form, with what the agent's code needs in order to be built and loaded.
---@param site evidence.Site
---@param roles evidence.Roles
---@param failing evidence.Failing
---@return evidence.Rebuilt? shape nil if there is nothing of that kind
function shapes.rebuilt(site, roles, failing)
  local shape = shapes.original(site, roles) --[[@as evidence.Rebuilt]]
  local built_folders, had_tests = survey(site, roles)
  local is_subject, is_named =
    subjects(site, roles, failing, had_tests), packages.declared(site, roles)
  local kept, has_more = {}, false
  shape.new_packages = {}
  for _, change in ipairs(site.changes) do
    local name, role, is_added = change.path, roles.of[change.path], change.kind == "added"
    local takes_over = is_added and built_folders[name:match("^(.-)[^/]*$")]
    if role == "dependency" then
      local is_needed = is_named and (is_named(name) or is_added and failing.has_canary)
      kept[name] = names.is_installed(name) and is_needed
      shape.replaces_tools = shape.replaces_tools or kept[name] and not is_added
    elseif role == "setting" and not is_subject(change) then
      shape.files[name] = compilers.for_product(site, change)
      shape.replaces_tools = shape.replaces_tools or shape.files[name] ~= nil
    elseif role ~= "build" or change.kind == "deleted" then
      kept[name] = role and is_subject(change)
      shape.has_new_judges = shape.has_new_judges
        or kept[name] and (is_added or failing.sound_tests ~= nil)
    elseif builds.is_taken_whole(change, failing.has_canary) then
      kept[name] = not takes_over or builds.is_dependency_list(name)
    else
      shape.files[name], has_more = builds.for_product(site, roles, name), true
    end
    if role == "build" and is_added and not takes_over then
      shape.new_packages[#shape.new_packages + 1] = name:match("^.*/")
    end
    shape.is_unsure = shape.is_unsure
      or kept[name]
      or shape.replaces_tools
      or shape.new_packages[1] ~= nil
  end
  function shape.keeps(change)
    return not roles.of[change.path] or kept[change.path] == true
  end
  return (has_more or shape.is_unsure) and shape or nil
end

return shapes
