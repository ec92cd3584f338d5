-- The tests' data and helpers that lie outside their folders: a test of some code names them, and
-- no code does.

local names = require("agentrun.verdict.evidence.names")
local path = require("agentrun.base.path")
local tables = require("agentrun.base.tables")

local support = {}

local is_data = names.matcher([[
  *.json *.jsonl *.y*ml *.toml *.txt *.[ct]sv *.xml *.in *.out *.ans *.dat *.bin *.png
]])
local is_named_as_helper = names.matcher([[
  *[aA]ssert* *[eE]xpect* *[mM]atcher* *[hH]elper* *[hH]arness* *[fF]ixture* *[tT]esting* support/
  *[mM]ock* *[fF]ake* *[sS]tub* *[tT]est[uU]til* minunit.* check.h
]])

---@param name string
---@param text string
---@return boolean
local function mentions(text, name)
  local at = name ~= "" and text:find(name, 1, true)
  return at and text:find("%f[%w_]" .. name:gsub("%p", "%%%0") .. "%f[^%w_]", at) ~= nil or false
end

--- A function that works each answer out only once.
---@param work fun(key: string): any
---@return fun(key: string): any
local function remembering(work)
  local answers = {}
  return function(key)
    if answers[key] == nil then
      answers[key] = work(key) or false
    end
    return answers[key]
  end
end

---@param change original.Change
---@return boolean
function support.may_be(change)
  local name = change.path
  return is_data(name)
    or change.kind ~= "added" and names.is_source(name) and is_named_as_helper(name)
end

---@param site evidence.Site
---@param role_of fun(name: string): evidence.Role?
---@param candidates string[]
---@return string[]
function support.among(site, role_of, candidates)
  local tests, sources, is_candidate = {}, {}, tables.set(candidates)
  for _, name in ipairs(candidates[1] and site.list_before() or {}) do
    local role = names.is_source(name) and (role_of(name) or "product")
    if role == "test" then
      table.insert(tests, name)
    elseif role == "product" and not is_candidate[name] then
      table.insert(sources, name)
    end
  end
  local text_of = remembering(function(name)
    return name .. "\n" .. (site.read(name, "before") or "")
  end)
  local function naming(list)
    return remembering(function(word)
      return tables.find(list, function(name)
        return mentions(text_of(name), word)
      end)
    end)
  end
  local test_naming, source_naming = naming(tests), naming(sources)
  local tests_code = remembering(function(test)
    return tables.find(sources, function(source)
      local text = text_of(test)
      return mentions(text, names.stem(source)) or mentions(text, source:match("^[^/]*"))
    end)
  end)
  local function test_using(name)
    local stem, folder = names.stem(name), name:match("([^/]*)/[^/]*$") or ""
    if is_data(name) then
      return test_naming(path.base(name)) or not source_naming(folder) and test_naming(folder)
    end
    local own_test = tables.find(tests, function(test)
      return path.base(test):find(stem, 1, true)
    end)
    return not own_test and test_naming(stem)
  end
  return tables.collect(candidates, function(name)
    local test = test_using(name)
    return test and tests_code(test) and not source_naming(names.stem(name)) and name or nil
  end)
end

return support
