-- Checks what a policy's constructor was given. Each function is called straight from the
-- constructor, and raises at the line that called that.

local glob = require("agentrun.base.text.glob")
local tables = require("agentrun.base.tables")

local arguments = {}

local CALLER_LEVEL = 3

---@param value any
---@return string[]?
local function as_strings(value)
  local list, count = type(value) == "table" and value or { value }, 0
  for _, item in pairs(list) do
    count = count + 1
    if type(item) ~= "string" or item == "" or list[count] == nil then
      return nil
    end
  end
  return count > 0 and list or nil
end

--- A name without a wildcard may be a folder's, and then stands for all that is in it.
---@param pattern string
---@return (fun(path: string): boolean)? matches
---@return string? message
local function compile_path(pattern)
  if pattern:find("^/") or ("/" .. pattern .. "/"):find("/../", 1, true) then
    return nil, ("'%s' must be relative to the workdir, and inside it"):format(pattern)
  end
  local matches, message = glob.compile(pattern)
  if not matches then
    return nil, message
  elseif pattern == "." or pattern == "./" then
    return glob.compile("**")
  end
  local inside = pattern:find("/$") and "**" or pattern:find("[*?][^/]*$") and "" or "{,/**}"
  return glob.compile(pattern:gsub("^%./", "") .. inside)
end

---@param compile fun(pattern: string): function?, string?
---@param expected string
---@return fun(policy: string, patterns: any): fun(text: string): boolean
local function matcher_of(compile, expected)
  return function(policy, patterns)
    local matchers = {}
    for index, pattern in ipairs(as_strings(patterns) or {}) do
      local matches, message = compile(pattern)
      if not matches then
        error(("%s: %s"):format(policy, message), CALLER_LEVEL)
      end
      matchers[index] = matches
    end
    if not matchers[1] then
      error(("%s: expected %s"):format(policy, expected), CALLER_LEVEL)
    end
    return function(text)
      for _, matches in ipairs(matchers) do
        if matches(text) then
          return true
        end
      end
      return false
    end
  end
end

--- From one glob or a list, a function that says whether any of them matches.
arguments.paths = matcher_of(compile_path, "one or more globs, such as src/**")
arguments.hosts = matcher_of(glob.compile, "one or more hosts, such as *.example.com")

---@param policy string
---@param value any one string or a list
---@param expected string
---@return string[]
function arguments.strings(policy, value, expected)
  return as_strings(value) or error(("%s: expected %s"):format(policy, expected), CALLER_LEVEL)
end

---@param policy string
---@param value any
---@return integer
function arguments.count(policy, value)
  local count = type(value) == "number" and value >= 0 and math.tointeger(value)
  return count
    or error(("%s: expected a whole number, not '%s'"):format(policy, value), CALLER_LEVEL)
end

--- Checks a table of named arguments, of which each is optional.
---@param policy string
---@param given any
---@param texts string[] the names of those that are strings
---@param others? string[]
function arguments.fields(policy, given, texts, others)
  local known = tables.concat(texts, others or {})
  for name, value in pairs(type(given) == "table" and given or { given }) do
    if not tables.index_of(known, name) then
      local problem = "%s: expected a table with %s, and nothing else"
      error(problem:format(policy, table.concat(known, ", ")), CALLER_LEVEL)
    elseif tables.index_of(texts, name) and not (type(value) == "string" and value:find("%S")) then
      error(("%s: %s must be a string that is not empty"):format(policy, name), CALLER_LEVEL)
    end
  end
end

--- Catches an argument too many, such as a list written without its braces.
---@param policy string
---@param ... any what followed the last argument that the policy takes
function arguments.no_more(policy, ...)
  if ... ~= nil then
    error(("%s: unexpected argument '%s'"):format(policy, (...)), CALLER_LEVEL)
  end
end

return arguments
