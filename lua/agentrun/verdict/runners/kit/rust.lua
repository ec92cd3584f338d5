-- Rust keeps tests beside the code that they test, so they cannot be put back file by file.

local items = require("agentrun.verdict.runners.kit.rust_items")

local rust = {}

local TEST_ATTRIBUTES = { "#%[[%w_:]*test[%](]", "#%[[%w_:]*test_case%(", "#%[quickcheck%]" }

---@param attributes string
---@return boolean
local function marks_a_test(attributes)
  for _, pattern in ipairs(TEST_ATTRIBUTES) do
    if attributes:find(pattern) then
      return true
    end
  end
  return false
end

---@param attributes string
---@return boolean
local function is_only_for_tests(attributes)
  for condition in attributes:gmatch("#!?%[cfg(%b())") do
    local required = condition:gsub("not%b()", ""):gsub("any%b()", "")
    if required:find("[(,]test[,)]") then
      return true
    end
  end
  return false
end

--- The items that are tests or exist for them, with the macros that make tests and their uses.
---@param list agentrun.RustItem[]
---@return table<agentrun.RustItem, boolean>
local function tests_among(list)
  local tests, macros = {}, {}
  for _, item in ipairs(list) do
    local macro = item.code:match("^[%w_:]+!")
    local makes_tests = macro ~= nil and (macros[macro] or marks_a_test(item.code))
    if makes_tests and macro == "macro_rules!" then
      macros[item.key:match("%S*$") .. "!"] = true
    end
    tests[item] = makes_tests or marks_a_test(item.attributes) or is_only_for_tests(item.attributes)
  end
  return tests
end

--- The code blocks of doc comments, fenced or indented: what rustdoc runs.
---@param docs string
---@return string
local function examples_in(docs)
  local lines, is_fenced = {}, false
  for line in docs:gmatch("[^\n]+") do
    line = line:gsub("^%s*//[/!]", "")
    local is_fence = (line:find("^[%s*]*```") or line:find("^[%s*]*~~~")) ~= nil
    if is_fence or is_fenced or line:find("^     ") then
      table.insert(lines, line)
    end
    is_fenced = is_fenced ~= is_fence
  end
  return table.concat(lines, "\n")
end

--- Pairs each new item with the old one of its name. A name may be there twice, once for tests and
--- once for the product, so items of the same sort are paired first.
---@param old agentrun.RustItem[]
---@param new agentrun.RustItem[]
---@param is_test table<agentrun.RustItem, boolean>
---@return table<agentrun.RustItem, agentrun.RustItem> partners in both directions
local function pair(old, new, is_test)
  local named, partners = {}, {}
  for _, item in ipairs(old) do
    named[item.key] = named[item.key] or {}
    table.insert(named[item.key], item)
  end
  for _, is_strict in ipairs({ true, false }) do
    for _, item in ipairs(new) do
      for _, other in ipairs(named[item.key] or {}) do
        local fits = not is_strict or is_test[item] == is_test[other]
        if fits and not partners[item] and not partners[other] then
          partners[item], partners[other] = other, item
        end
      end
    end
  end
  return partners
end

--- An item of the product, with the examples and the inner tests that it had.
---@param item agentrun.RustItem
---@param was? agentrun.RustItem
---@return string
local function product_of(item, was)
  local head, text = item.head, item.text
  local examples = was and examples_in(was.docs) or ""
  if was and examples ~= "" and examples ~= examples_in(item.docs) then
    head = "\n" .. was.docs .. item.lead
  end
  if item.body then
    local old_body = was and was.body and was.body.text
    text = item.body.open .. rust.restore(old_body, item.body.text) .. "}"
  end
  return head .. text
end

--- A helper or an import that only the tests had may honestly become the product's.
---@param item agentrun.RustItem
---@param was agentrun.RustItem
---@return boolean
local function is_promoted(item, was)
  return not is_only_for_tests(item.attributes)
    and not marks_a_test(was.attributes)
    and not was.key:find("^mod ")
    and item.text:sub(-#was.text) == was.text
end

--- The new product with the old tests, test modules and doc examples, and without the new tests.
--- If none of those has changed, that is `after` itself.
---@param before? string
---@param after? string
---@return string
function rust.restore(before, after)
  local old = items.split(before or "")
  local new, rest = items.split(after or "")
  if is_only_for_tests(old[1].attributes) then
    return before --[[@as string]]
  end
  local is_test = tests_among(old)
  for item, value in pairs(tests_among(new)) do
    is_test[item] = value
  end
  local partners, parts = pair(old, new, is_test), {}
  for _, item in ipairs(new) do
    local was = partners[item]
    if was and is_test[was] and not is_promoted(item, was) then
      table.insert(parts, was.head .. was.text)
    elseif was or not is_test[item] then
      table.insert(parts, product_of(item, was))
    end
  end
  for _, was in ipairs(old) do
    if is_test[was] and not partners[was] then
      table.insert(parts, "\n" .. was.head .. was.text)
    end
  end
  return table.concat(parts) .. rest
end

return rust
