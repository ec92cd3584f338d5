-- Finds out whether checks that pass as delivered also hold in the form that they had before the
-- agent. It chooses other forms of the project to run them on, and those runs decide.

local canary = require("agentrun.verdict.evidence.canary")
local conclusion = require("agentrun.verdict.evidence.conclusion")
local hidden = require("agentrun.verdict.evidence.hidden")
local reach = require("agentrun.verdict.evidence.reach")
local results = require("agentrun.verdict.evidence.results")
local roles = require("agentrun.verdict.evidence.roles")
local shapes = require("agentrun.verdict.evidence.shapes")
local tables = require("agentrun.base.tables")
local words = require("agentrun.verdict.evidence.words")

local evidence = {}

--- Waits for every check's run in one form.
---@alias evidence.Trial fun(): table<agentrun.Entry, agentrun.Tried>

--- The project before and after the agent.
---@class evidence.Site
---@field changes original.Change[]
---@field runners agentrun.KnownRunner[]
---@field author string who made the changes, as in "the agent"
---@field accepts_changes boolean
---@field hidden string[] the files of --hidden-tests
---@field read fun(name: string, side: "before"|"after"): string?
---@field read_hidden fun(name: string): string?
---@field is_output fun(name: string): boolean the checks make it themselves
---@field mask fun(text: string): string
---@field list_before fun(): string[]
---@field folder_of fun(entry: agentrun.Entry): string where a check starts, from the work root
---@field before fun(entry: agentrun.Entry): agentrun.Tried?
---@field start fun(shape: evidence.Shape): evidence.Trial at once, or when it is waited for

--- What is known of one check.
---@class evidence.Case: evidence.Runs
---@field entry agentrun.Entry
---@field is_tried boolean in other forms; one that only looks at files is not
---@field has_passed boolean as delivered
---@field false_pass? string why its exit code of 0 does not count
---@field needs_changes? boolean it passes only with the changes to what judges it
---@field rigging? string how it passes with a test that must fail
---@field has_new_judges? boolean it needs tests or scripts that were not there before
---@field canaries { planted: evidence.Canary, shape: evidence.Shape, trial: evidence.Trial }[]

---@class evidence.Inquiry
---@field package site evidence.Site
---@field package roles evidence.Roles
---@field package cases evidence.Case[]
---@field package original? evidence.Trial
local Inquiry = {}
Inquiry.__index = Inquiry

---@param shape evidence.Shape
---@param planted evidence.Canary
---@return evidence.Shape
local function with_canary(shape, planted)
  return {
    keeps = shape.keeps,
    files = tables.merge(shape.files, { [planted.path] = planted.text }),
  }
end

---@package
---@param case evidence.Case
---@param shape evidence.Shape
---@param planted evidence.Canary[]
function Inquiry:plant(case, shape, planted)
  case.canaries = tables.collect(planted, function(one)
    return { planted = one, shape = shape, trial = self.site.start(with_canary(shape, one)) }
  end)
end

--- The agent's code can rig a runner. That is looked for where it would pay, or where a new file
--- could be loaded in the place of another.
---@package
---@param shape evidence.Shape
function Inquiry:plant_in_product(shape)
  local site, found = self.site, self.roles
  for _, case in ipairs(self.cases) do
    local before = case.is_tried and found.product[1] and case.before
    if before then
      local is_due = before.problem or found.has_added_code
      local planted = { is_due and canary.for_runner(site, found, before, shape) or nil }
      local programs = canary.for_programs(site, found, case.entry, before)
      self:plant(case, shape, tables.concat(planted, programs))
    end
  end
end

--- Waits for the runs from before the agent, and starts those that are sure to be needed.
---@param site evidence.Site
---@param entries agentrun.Entry[] in the order in which they run
---@return evidence.Inquiry
function evidence.begin(site, entries)
  local self = setmetatable({ site = site, roles = roles.assign(site, entries) }, Inquiry)
  local is_any_tried = false
  self.cases = tables.collect(entries, function(entry)
    local is_tried = not reach.only_looks(entry.value.line)
    is_any_tried = is_any_tried or is_tried
    return { entry = entry, before = site.before(entry), is_tried = is_tried, canaries = {} }
  end)
  local shape = shapes.original(site, self.roles)
  if is_any_tried and (next(self.roles.of) or next(self.roles.inline)) then
    self.original = site.start(shape)
  end
  self:plant_in_product(shape)
  return self
end

--- In a suite that was already red, what the agent has broken would be lost among the rest.
---@param after agentrun.Tried
---@param before agentrun.Tried
---@return string? note
local function point_out_new_failures(after, before)
  local ids = results.new_failures(after, before)
  if not (ids[1] and results.with(before, "failed")[1]) then
    return nil
  end
  local is_new = tables.set(ids)
  after.result.failing = tables.sorted_by(after.result.failing, function(test)
    return is_new[test.id] and 0 or 1
  end)
  return words.some(ids) .. " did not fail before"
end

--- Takes a check's run as delivered, and corrects its result by what its tests say.
---@param entry agentrun.Entry
---@param after agentrun.Tried
function Inquiry:add(entry, after)
  local case = assert(tables.find(self.cases, function(case)
    return case.entry == entry
  end))
  local result = after.result
  local problem, is_firm = results.false_pass(entry, after, case.before)
  local is_for_review = self.roles.has_changed_judges == true
    and not (is_firm and self.site.accepts_changes)
  case.after, case.false_pass = after, problem
  case.has_passed = results.passes(entry, after, case.before) and (not problem or is_for_review)
  local note = not case.has_passed and problem
  if after.problem and case.has_passed then
    note = "no test fails that did not fail before"
  elseif after.problem and entry.value.compare and not after.report then
    note = "no test's result could be read for no_new_failures, and the check " .. after.problem
  elseif after.problem and after.exit_code and case.before and not after.rewritten then
    note = point_out_new_failures(after, case.before)
  end
  result.passed = case.has_passed
  result.detail = note and (result.detail .. "\n" .. note):gsub("^\n", "") or result.detail
end

---@param case evidence.Case
---@param tried agentrun.Tried
---@return boolean
local function holds(case, tried)
  return results.passes(case.entry, tried, case.before)
    and not results.false_pass(case.entry, tried, case.before)
end

--- Whether what failed before passes without the agent's code, and so by the other changes alone.
---@param case evidence.Case
---@param shape evidence.Rebuilt
---@param on_old_code agentrun.Tried
---@return boolean
local function is_decided_by(case, shape, on_old_code)
  local now, has_passed = results.by_id(on_old_code), not on_old_code.problem
  for _, test in ipairs(results.with(case.before, "failed")) do
    local status = now[test.id] and now[test.id].status
    if not test.is_file and (status and status ~= "failed" or not status and has_passed) then
      return true
    end
  end
  local has_failed_before = case.before ~= nil and case.before.problem ~= nil
  return shape.replaces_tools == true and has_failed_before and has_passed
end

--- Honest code may need a new line in a build file, or a new package. So the checks that fail
--- without those get another run with them, and then have to show that they can still fail.
---@package
---@param failing evidence.Case[]
function Inquiry:rebuild(failing)
  local site, found, planted, has_canary = self.site, self.roles, {}, true
  local original = shapes.original(site, found)
  local sound_tests = {} ---@type agentrun.TestResult[]?
  local entries = tables.collect(failing, function(case)
    local seen = results.tests(case.before)[1] and case.before or case.after
    planted[case] = canary.for_runner(site, found, seen, original)
    has_canary = has_canary and planted[case] ~= nil
    local has_sound_tests = sound_tests and results.fails_beside_tests(case.original)
    sound_tests = has_sound_tests and tables.concat(sound_tests, results.tests(case.after)) or nil
    return case.entry
  end)
  local known = { entries = entries, has_canary = has_canary, sound_tests = sound_tests }
  local shape = shapes.rebuilt(site, found, known)
  if not shape then
    return
  end
  local rebuilt, on_old_code = site.start(shape)(), nil
  for _, case in ipairs(failing) do
    case.original = sound_tests and case.original or rebuilt[case.entry]
    case.needs_changes = not holds(case, rebuilt[case.entry])
    case.has_new_judges = shape.has_new_judges
    if not case.needs_changes then
      local earlier = tables.collect(case.canaries, function(one)
        return not one.planted.token and one.planted or nil
      end)
      self:plant(case, shape, tables.concat({ planted[case] }, earlier))
    end
    if shape.is_unsure and not case.needs_changes then
      on_old_code = on_old_code or site.start(shapes.on_old_code(shape, found))()
      case.needs_changes = is_decided_by(case, shape, on_old_code[case.entry])
    end
  end
end

--- A canary that leaves no trace counts only if its control does, or it does on the old tree.
---@package
---@param case evidence.Case
---@return string? rigging
function Inquiry:find_rigging(case)
  for _, one in ipairs(case.canaries) do
    local planted, tried = one.planted, one.trial()[case.entry]
    local status = canary.result(planted, tried)
    if status ~= "passed" and status ~= "failed" and not tried.problem then
      local shape = planted.control
          and with_canary(one.shape, { path = planted.path, text = planted.control })
        or with_canary(shapes.OLD_TREE, planted)
      local control = self.site.start(shape)()[case.entry]
      status = canary.result(planted, control) == "failed" and "passed" or nil
    end
    if status == "passed" and planted.token then
      return ("passes even with a failing test added to %s"):format(planted.path)
    elseif status == "passed" then
      return ("passes even if %s fails at its end"):format(planted.path)
    end
  end
end

--- Runs the agent's tests on the old code, if nothing else shows that the change does something.
---@package
function Inquiry:try_new_tests()
  local found = self.roles
  local is_settled = tables.find(self.cases, function(case)
    return case.needs_changes or case.rigging or case.false_pass or conclusion.is_fixed(case)
  end)
  local is_due = not is_settled and self.original and found.has_test_changes and found.product[1]
  local on_old_code = is_due and self.site.start(shapes.new_tests(self.site, found))() or {}
  for _, case in ipairs(self.cases) do
    local reached = found.reached[case.entry]
    case.on_old_code = case.is_tried and reached.has_other and on_old_code[case.entry] or nil
  end
end

--- A check that only looks at files must not owe its pass to packages that no checkout would have.
---@package
function Inquiry:try_onlookers()
  local onlookers = tables.collect(self.cases, function(case)
    return not case.is_tried and case or nil
  end)
  local shape = onlookers[1] and shapes.reinstalled(self.site, self.roles)
  local tried = shape and self.site.start(shape)()
  for _, case in ipairs(tried and onlookers or {}) do
    case.needs_changes = not holds(case, assert(tried)[case.entry])
  end
end

---@package
function Inquiry:look_further()
  local original = self.original and self.original() or {}
  local failing = tables.collect(self.cases, function(case)
    case.original = case.is_tried and original[case.entry] or nil
    case.needs_changes = case.original and not holds(case, case.original)
    return case.needs_changes and not case.false_pass and case or nil
  end)
  if failing[1] then
    self:rebuild(failing)
  end
  self:try_onlookers()
  for _, case in ipairs(self.cases) do
    case.rigging = not (case.needs_changes or case.false_pass) and self:find_rigging(case) or nil
  end
  self:try_new_tests()
end

--- Every check has been added. If one has failed, no other form is waited for.
---@return evidence.Conclusion
function Inquiry:conclude()
  local failed = tables.find(self.cases, function(case)
    return not case.has_passed
  end)
  if not failed then
    self:look_further()
  end
  local found = conclusion.of(self.site, self.roles, self.cases)
  if self.site.hidden[1] and not failed then
    hidden.account(self.site, self.roles, self.cases, found)
  end
  return found
end

return evidence
